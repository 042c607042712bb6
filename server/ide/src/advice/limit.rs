//! One sentence on what limits a kernel.

use analysis::kernel::Kernel;
use profiles::{CostUnit, Facts, PipeLoad, Unit};
use sass::cubin::{Memory, Operation};
use serde::Serialize;

use super::case::Case;
use super::saving::BUSY_PERCENT;
use crate::words;

/// From here on nothing but less work for that unit helps.
const SATURATED_PERCENT: f64 = 80.0;
/// Below this no unit is worth naming first.
pub const IDLE_PERCENT: f64 = 60.0;

/// The `busiest` field of a kernel item.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Busiest {
    pub unit: Unit,
    pub percent: f64,
}

enum Limit {
    DebugBuild,
    SmallGrid { blocks: u64, sms: u32 },
    Unit(PipeLoad),
    Latency(PipeLoad),
}

pub fn busiest(kernel: &Kernel) -> Option<Busiest> {
    kernel
        .facts
        .utilisation
        .as_ref()?
        .busiest()
        .map(|PipeLoad { unit, percent, .. }| Busiest { unit, percent })
}

/// The blocks and the SMs, where the grid leaves some SMs with nothing to do.
pub fn small_grid(facts: &Facts) -> Option<(u64, u32)> {
    facts
        .grid_blocks
        .zip(facts.sm_count)
        .filter(|&(blocks, sms)| blocks < sms.into())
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

/// A simulator measures no units, but its lines tell where the latency is.
pub fn of_case(case: &Case) -> Option<String> {
    sentence(&case.kernel).or_else(|| {
        let latency = |memory| {
            case.share(case.sum(|site| {
                if accesses(site.operation, memory) {
                    site.cost
                } else {
                    0
                }
            }))
        };
        let global = latency(Memory::Global);
        let shared = latency(Memory::Shared);
        let kinds = [
            ("global memory", global),
            ("shared memory", shared),
            ("arithmetic and branches", 1.0 - global - shared),
        ];
        let (kind, share) = kinds.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_simulated =
            case.cost_unit == Some(CostUnit::Cycles) && case.cost > 0 && !case.kernel.is_time_stale;
        is_simulated.then(|| {
            format!(
                "{} of its simulated latency is in {kind}.",
                words::share(share)
            )
        })
    })
}

fn accesses(operation: Operation, wanted: Memory) -> bool {
    let (Operation::Load(memory) | Operation::Store(memory) | Operation::Atomic(memory)) =
        operation
    else {
        return false;
    };
    memory == wanted
        || wanted == Memory::Global
            && matches!(memory, Memory::Generic | Memory::Local | Memory::Texture)
}

fn limit(kernel: &Kernel) -> Option<Limit> {
    let facts = &kernel.facts;
    if facts.is_debug_build {
        return Some(Limit::DebugBuild);
    }
    let busiest = facts
        .utilisation
        .as_ref()
        .filter(|_| !kernel.is_time_stale)?
        .busiest()?;
    Some(match (busiest, small_grid(facts)) {
        (load, _) if load.percent >= BUSY_PERCENT => Limit::Unit(load),
        (_, Some((blocks, sms))) => Limit::SmallGrid { blocks, sms },
        (load, _) if load.percent >= IDLE_PERCENT => Limit::Unit(load),
        _ => Limit::Latency(busiest),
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
    use crate::advice::fixture::bare;

    #[test]
    fn names_a_busy_unit_then_a_small_grid_then_latency() {
        let of = |dram, blocks| {
            let mut case = bare("").busy(&[("l1tex__", 5.0), ("dram", dram)]);
            (case.kernel.facts.grid_blocks, case.kernel.facts.sm_count) = (Some(blocks), Some(80));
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
