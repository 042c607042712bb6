//! With few warps on an SM, nothing runs while they wait.
//!
//! It is worth saying only where the kernel waits, and where a small change that the code allows
//! would add warps.

use analysis::kernel::Kernel;
use analysis::occupancy::{ADVICE_PERCENT, Change};
use sass::cubin::Operation;

use crate::advice::case::Case;
use crate::advice::item::{Advice, Basis, Kind};
use crate::advice::{limit, saving};
use crate::words;

/// With no measure of the units, tiled kernels are often right to stay below `ADVICE_PERCENT`. Few
/// are below this.
const UNMEASURED_PERCENT: f64 = 30.0;
/// A deeper cut of registers spills, and a deeper cut of shared memory is another algorithm.
const MOST_REGISTERS_CUT: f64 = 0.2;
const MOST_SHARED_CUT: f64 = 0.5;
/// More warps hide waiting, and also compete. Half of the ideal gain is assumed.
const EFFICIENCY: f64 = 0.5;

pub fn find(case: &Case) -> Vec<Advice> {
    let kernel = &case.kernel;
    let facts = &case.kernel.facts;
    let Some((occupancy, (cure, reached))) =
        facts.occupancy.as_ref().zip(step(kernel, case.is_triton))
    else {
        return Vec::new();
    };
    let is_worth_it = match facts.utilisation {
        // Blocks that are never launched gain nothing from room for them.
        Some(_) => {
            limit::busiest(kernel).is_some_and(|it| it.percent < limit::IDLE_PERCENT)
                && facts.waves_per_sm.is_none_or(|waves| waves > 1.0)
        }
        None => {
            occupancy.percent < UNMEASURED_PERCENT
                && !case
                    .sites
                    .iter()
                    .any(|it| it.operation == Operation::Tensor)
        }
    };
    if !is_worth_it || case.is_pipelined() {
        return Vec::new();
    }
    let percent = words::percent(occupancy.percent);
    let limiters = words::limiters(&occupancy.limiters);
    let message = format!(
        "Occupancy is {percent}, limited by {limiters}, so few warps hide each other's waiting."
    );
    let basis = if kernel.timed_by.is_some() && !kernel.is_time_stale {
        Basis::Measured
    } else {
        Basis::Compiler
    };
    let gain = EFFICIENCY * (1.0 - occupancy.percent / reached);
    vec![Advice {
        saving: saving::of_waiting(case, gain),
        urgency: gain / 2.0,
        ..case.item(Kind::Occupancy, basis, message, cure)
    }]
}

/// The smallest change that raises a low occupancy and that the code allows.
pub fn cure(kernel: &Kernel) -> Option<String> {
    step(kernel, kernel.is_from_triton).map(|(cure, _)| cure)
}

/// With the percent that it reaches.
fn step(kernel: &Kernel, is_triton: bool) -> Option<(String, f64)> {
    let machine = kernel.machine.as_ref()?;
    let launch = kernel.launch?;
    let now = kernel.facts.occupancy.as_ref()?;
    // A measured launch may have run with a smaller carve-out than the calculator assumes.
    let is_understood = machine.occupancy(launch)?.blocks_per_sm == now.blocks_per_sm;
    if now.percent >= ADVICE_PERCENT
        || kernel.refusal.is_some()
        || !is_understood
        || kernel.bounds.is_warp_specialised
    {
        return None;
    }
    let (change, reached) = machine.next_step(launch, |change| is_allowed(kernel, change))?;
    let change = match change {
        Change::Registers(most) if is_triton => {
            format!("Use at most {most} registers, with smaller tiles or maxnreg={most}")
        }
        Change::Registers(most) => {
            format!("Use at most {most} registers, with __launch_bounds__ or __maxnreg__({most})")
        }
        Change::SharedBytes(most) => {
            let how = if is_triton {
                "smaller tiles or fewer num_stages"
            } else {
                "smaller tiles"
            };
            format!(
                "Use at most {} bytes of shared memory for each block, with {how}",
                words::grouped(most)
            )
        }
        Change::Barriers(most) => format!(
            "Use at most {}",
            words::counted(most.into(), "named barrier")
        ),
        Change::BlockSize(threads) => format!("Launch blocks of {threads} threads"),
    };
    Some((
        format!(
            "{change}. That gives {} occupancy.",
            words::percent(reached)
        ),
        reached,
    ))
}

fn is_allowed(kernel: &Kernel, change: Change) -> bool {
    let (bounds, Some(launch)) = (&kernel.bounds, kernel.launch) else {
        return false;
    };
    let cut = |to: u64, from: u64| 1.0 - to as f64 / from as f64;
    match change {
        Change::Registers(most) => {
            let spills = kernel
                .facts
                .spill_store_bytes
                .is_some_and(|bytes| bytes > 0);
            !spills && cut(most.into(), launch.registers.into()) <= MOST_REGISTERS_CUT
        }
        Change::SharedBytes(most) => {
            launch.shared_bytes > 0 && cut(most, launch.shared_bytes) <= MOST_SHARED_CUT
        }
        Change::Barriers(_) => true,
        // A tile in shared memory is sized for its block.
        Change::BlockSize(threads) => {
            let is_free = bounds.required_threads.is_none()
                && launch.shared_bytes == 0
                && !kernel.is_from_triton;
            is_free
                && threads.is_power_of_two()
                && bounds
                    .most_threads
                    .is_none_or(|most| u64::from(threads) <= most)
        }
    }
}

#[cfg(test)]
mod tests {
    use analysis::occupancy::LaunchShape;
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{shown, with_header};

    fn launched(
        directives: &str,
        body: &str,
        [block_size, registers, shared_bytes]: [u32; 3],
    ) -> Case {
        let mut case = with_header(directives, body);
        let launch = LaunchShape {
            block_size,
            registers,
            shared_bytes: shared_bytes.into(),
            barriers: 1,
        };
        case.kernel.facts.occupancy = case.kernel.machine.as_ref().unwrap().occupancy(launch);
        case.kernel.launch = Some(launch);
        case
    }

    #[test]
    fn names_the_smallest_change() {
        expect![[r#"
            line 1, Compiler, no saving
            Occupancy is 25%, limited by shared memory, so few warps hide each other's waiting.
            Use at most 76,800 bytes of shared memory for each block, with smaller tiles. That gives 37.5% occupancy.
        "#]]
        .assert_eq(&shown(find(&launched("", "", [256, 16, 80_000]))));
        expect![[r#"
            line 1, Compiler, saves about 12%
            Occupancy is 37.5%, limited by registers, so few warps hide each other's waiting.
            Use at most 64 registers, with __launch_bounds__ or __maxnreg__(64). That gives 50% occupancy.
        "#]]
        .assert_eq(&shown(find(&launched("", "", [256, 72, 0]).sampled())));
    }

    #[test]
    fn a_busy_kernel_needs_no_more_warps() {
        assert!(
            find(&launched("", "", [256, 72, 0]).busy(&[("dram", 85.0), ("lts__", 9.0)]))
                .is_empty()
        );
    }

    #[test]
    fn says_nothing_that_cannot_be_followed() {
        let cure = |directives, body, launch| cure(&launched(directives, body, launch).kernel);
        assert_eq!(cure(".reqntid 3", "", [3, 8, 0]), None);
        assert_eq!(cure(".maxntid 32", "", [32, 8, 0]), None);
        assert_eq!(
            cure("", "setmaxnreg.inc.sync.aligned.u32 232;", [256, 72, 0]),
            None
        );
        assert_eq!(
            cure(".maxntid 256", "", [256, 8, 196_608]).filter(|cure| cure.contains("threads")),
            None
        );
        assert_eq!(
            cure("", "", [32, 8, 0]).unwrap(),
            "Launch blocks of 64 threads. That gives 100% occupancy."
        );
    }
}
