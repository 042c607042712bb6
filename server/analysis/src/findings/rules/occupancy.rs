//! With few warps on an SM, nothing runs while they wait.
//!
//! It is worth saying only where the kernel waits, and where a small change that the code allows
//! would add warps.

use crate::kernel::Kernel;
use crate::occupancy::{ADVICE_PERCENT, Change};
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};
use crate::findings::{limit, relief};

/// With no measure of the units, tiled kernels are often right to stay below `ADVICE_PERCENT`. Few
/// are below this.
const UNMEASURED_PERCENT: f64 = 30.0;
/// A deeper cut of registers spills, and a deeper cut of shared memory is another algorithm.
const MOST_REGISTERS_CUT: f64 = 0.2;
const MOST_SHARED_CUT: f64 = 0.5;
/// More warps hide waiting, and also compete. Half of the ideal gain is assumed.
const EFFICIENCY: f64 = 0.5;

pub fn find(case: &Case) -> Vec<Finding> {
    let kernel = &case.kernel;
    let facts = &case.kernel.facts;
    let (Some(occupancy), Some((change, reached))) = (&facts.launch.occupancy, step(kernel)) else {
        return Vec::new();
    };
    let is_worth_it = match facts.counters.utilisation {
        // Blocks that are never launched gain nothing from room for them.
        Some(_) => {
            limit::busiest(kernel).is_some_and(|it| it.percent < limit::IDLE_PERCENT)
                && facts.launch.waves_per_sm.is_none_or(|waves| waves > 1.0)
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
    let evidence = Evidence::LowOccupancy(occupancy.clone());
    let basis = if kernel.timed_by.is_some() && !kernel.is_time_stale {
        Basis::Measured
    } else {
        Basis::Compiler
    };
    let gain = EFFICIENCY * (1.0 - occupancy.percent / reached);
    vec![Finding {
        saving: relief::of_waiting(case, gain),
        urgency: gain / 2.0,
        ..case.finding(basis, evidence, Remedy::FitMoreWarps(change, reached))
    }]
}

/// The smallest change that raises a low occupancy and that the code allows, with the percent that
/// it reaches.
pub fn step(kernel: &Kernel) -> Option<(Change, f64)> {
    let machine = kernel.machine.as_ref()?;
    let launch = kernel.launch?;
    let now = kernel.facts.launch.occupancy.as_ref()?;
    // A measured launch may have run with a smaller carve-out than the calculator assumes.
    let is_understood = machine.occupancy(launch)?.blocks_per_sm == now.blocks_per_sm;
    if now.percent >= ADVICE_PERCENT
        || kernel.refusal.is_some()
        || !is_understood
        || kernel.bounds.is_warp_specialised
    {
        return None;
    }
    machine.next_step(launch, |change| is_allowed(kernel, change))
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
                .resources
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
    use crate::occupancy::LaunchShape;
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{shown, with_header};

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
        case.kernel.facts.launch.occupancy =
            case.kernel.machine.as_ref().unwrap().occupancy(launch);
        case.kernel.launch = Some(launch);
        case
    }

    #[test]
    fn names_the_smallest_change() {
        expect![[r#"
            line 1, Compiler, no saving
            LowOccupancy(Occupancy { blocks_per_sm: 2, warps_per_sm: 16, max_warps_per_sm: 64, percent: 25.0, limiters: [SharedMemory] })
            FitMoreWarps(SharedBytes(76800), 37.5)
        "#]]
        .assert_eq(&shown(find(&launched("", "", [256, 16, 80_000]))));
        expect![[r#"
            line 1, Compiler, saves 12%
            LowOccupancy(Occupancy { blocks_per_sm: 3, warps_per_sm: 24, max_warps_per_sm: 64, percent: 37.5, limiters: [Registers] })
            FitMoreWarps(Registers(64), 50.0)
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
        let cure = |directives, body, launch| step(&launched(directives, body, launch).kernel);
        assert_eq!(cure(".reqntid 3", "", [3, 8, 0]), None);
        assert_eq!(cure(".maxntid 32", "", [32, 8, 0]), None);
        assert_eq!(
            cure("", "setmaxnreg.inc.sync.aligned.u32 232;", [256, 72, 0]),
            None
        );
        assert_eq!(
            cure(".maxntid 256", "", [256, 8, 196_608])
                .filter(|step| matches!(step.0, Change::BlockSize(_))),
            None
        );
        assert_eq!(
            cure("", "", [32, 8, 0]).unwrap(),
            (Change::BlockSize(64), 100.0)
        );
    }
}
