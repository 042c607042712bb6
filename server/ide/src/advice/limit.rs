//! One sentence on what limits a kernel.

use analysis::findings::Case;
use analysis::findings::limit::{self, BUSY_PERCENT, Limit, limit};
use analysis::kernel::Kernel;
use profiles::{PipeLoad, Unit};
use sass::cubin::Memory;
use serde::Serialize;

use crate::words;

/// From here on nothing but less work for that unit helps.
const SATURATED_PERCENT: f64 = 80.0;

/// The `busiest` field of a kernel item.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Busiest {
    pub unit: Unit,
    pub percent: f64,
}

pub fn busiest(kernel: &Kernel) -> Option<Busiest> {
    limit::busiest(kernel).map(|PipeLoad { unit, percent, .. }| Busiest { unit, percent })
}

/// `None` unless a report tells.
pub fn sentence(kernel: &Kernel) -> Option<String> {
    Some(match limit(kernel)? {
        Limit::DebugBuild => {
            "This is a debug build (-G): its figures are not those of real code.".into()
        }
        Limit::SmallGrid { blocks, sms } => {
            format!(
                "Too small a grid: {} for {sms} SMs, so part of the GPU is idle.",
                words::counted(blocks, "block")
            )
        }
        Limit::Unit(load) if load.percent >= SATURATED_PERCENT => {
            format!(
                "{} of its peak: only {} will help.",
                capitalised(&at(load)),
                remedy(load.unit)
            )
        }
        Limit::Unit(load) if load.percent >= BUSY_PERCENT => {
            format!(
                "{} of its peak: {} will help most.",
                capitalised(&at(load)),
                remedy(load.unit)
            )
        }
        Limit::Unit(load) => format!(
            "{} of its peak: both that and latency limit it.",
            capitalised(&at(load))
        ),
        Limit::Latency(load) => {
            format!(
                "Latency: warps mostly wait, and the busiest unit is {} of its peak.",
                at(load)
            )
        }
    })
}

/// As in `DRAM at 88%`, for a lens or a table.
pub fn label(kernel: &Kernel) -> Option<String> {
    Some(match limit(kernel)? {
        Limit::DebugBuild => "debug build".into(),
        Limit::SmallGrid { .. } => "small grid".into(),
        Limit::Unit(load) => at(load),
        Limit::Latency(_) => "latency-bound".into(),
    })
}

/// For a simulator's run too.
pub fn of_case(case: &Case) -> Option<String> {
    sentence(&case.kernel).or_else(|| {
        let (memory, share) = limit::simulated(case)?;
        let kind = match memory {
            Some(Memory::Shared) => "shared memory",
            Some(_) => "global memory",
            None => "arithmetic and branches",
        };
        Some(format!(
            "{} of its simulated latency is in {kind}.",
            words::share(share)
        ))
    })
}

fn at(load: PipeLoad) -> String {
    let unit = match load.unit {
        Unit::Dram => "DRAM",
        Unit::L2 => "L2",
        Unit::L1 => "L1/shared",
        Unit::Compute => "compute",
        Unit::Fp64 => "fp64 pipe",
        Unit::Tensor => "tensor pipe",
    };
    format!("{unit} at {:.0}%", load.percent)
}

fn remedy(unit: Unit) -> &'static str {
    match unit {
        Unit::Dram => "moving fewer bytes",
        Unit::L2 => "asking it for fewer sectors",
        Unit::L1 => "making fewer, wider or conflict-free accesses",
        Unit::Compute => "running fewer instructions",
        Unit::Fp64 => "doing less in double precision",
        Unit::Tensor => "doing less matrix work, or doing it in a narrower type,",
    }
}

fn capitalised(text: &str) -> String {
    if text.contains(" pipe") {
        format!("The {text}")
    } else {
        text[..1].to_uppercase() + &text[1..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use analysis::findings::fixture::bare;

    #[test]
    fn names_a_busy_unit_then_a_small_grid_then_latency() {
        let of = |dram, blocks| {
            let mut case = bare("").busy(&[("l1tex__", 5.0), ("dram", dram)]);
            (
                case.kernel.facts.launch.grid_blocks,
                case.kernel.facts.launch.sm_count,
            ) = (Some(blocks), Some(80));
            sentence(&case.kernel).unwrap()
        };
        assert_eq!(
            of(88.4, 8),
            "DRAM at 88% of its peak: only moving fewer bytes will help."
        );
        assert_eq!(
            of(30.0, 8),
            "Too small a grid: 8 blocks for 80 SMs, so part of the GPU is idle."
        );
        assert_eq!(
            of(30.0, 800),
            "Latency: warps mostly wait, and the busiest unit is DRAM at 30% of its peak."
        );
        assert_eq!(sentence(&bare("").kernel), None);
    }
}
