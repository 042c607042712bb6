//! A grid with fewer blocks than SMs leaves some idle, and so does a last wave that is only partly
//! full.
//!
//! The cure saves the time in which SMs were measured to be idle.

use crate::findings::case::Case;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};
use crate::findings::{limit, relief};
use model::launch::Assumption;

/// With more waves, the last one is too small a part of the time.
const MOST_WAVES: f64 = 8.0;
/// A shorter kernel is mostly its launch and its first loads, however many blocks it has.
const SHORTEST_NS: u64 = 5000;
const MIN_TAIL: f64 = 0.1;
/// As a share of the grid.
const MIN_BLOCKS_IN_TAIL: f64 = 0.02;

pub fn find(case: &Case) -> Vec<Finding> {
    let facts = &case.kernel.facts;
    let is_brief = facts
        .timing
        .total_time_ns
        .is_some_and(|time| time / facts.timing.calls.unwrap_or(1).max(1) < SHORTEST_NS);
    if is_brief || facts.launch.launches_differ {
        Vec::new()
    } else {
        too_few_blocks(case)
            .or_else(|| tail(case))
            .into_iter()
            .collect()
    }
}

fn too_few_blocks(case: &Case) -> Option<Finding> {
    let measured = limit::small_grid(&case.kernel.facts);
    let (blocks, sms) = measured.or_else(|| modelled_grid(case))?;
    let basis = if measured.is_some() {
        Basis::Measured
    } else {
        Basis::Predicted
    };
    let evidence = Evidence::SmallGrid { blocks, sms };
    let idle = 1.0 - blocks as f64 / f64::from(sms);
    Some(with_saving(
        case,
        case.finding(basis, evidence, Remedy::AddBlocks { at_least: sms }),
        idle,
    ))
}

/// The blocks and the SMs, where the source has a grid that leaves some idle for long.
fn modelled_grid(case: &Case) -> Option<(u64, u32)> {
    let baseline = case
        .baseline
        .as_ref()
        .filter(|_| case.cost_unit.is_none())?;
    let model = &baseline.model;
    let is_assumed = model
        .assumed
        .iter()
        .any(|it| matches!(it, Assumption::Grid(_)));
    let is_small = model.launch.blocks() < f64::from(model.gpu.sms);
    let is_long = baseline.timing.time_ns >= 2.0 * SHORTEST_NS as f64;
    (is_small && is_long && !is_assumed).then_some((model.launch.blocks() as u64, model.gpu.sms))
}

fn tail(case: &Case) -> Option<Finding> {
    let facts = &case.kernel.facts;
    let waves = facts
        .launch
        .waves_per_sm
        .filter(|waves| (1.0..MOST_WAVES).contains(waves))?;
    let idle = (1.0 - waves / waves.ceil()).min(1.0 - facts.counters.sm_active_percent? / 100.0);
    let wave = u64::from(facts.launch.sm_count?)
        * u64::from(facts.launch.occupancy.as_ref()?.blocks_per_sm);
    // A few blocks that are left over have their SMs to themselves, and are soon done.
    let left_over = facts.launch.grid_blocks?.checked_rem(wave)?;
    if (left_over as f64) < MIN_BLOCKS_IN_TAIL * facts.launch.grid_blocks? as f64 {
        return None;
    }
    let evidence = Evidence::Tail {
        waves,
        blocks_per_wave: wave,
    };
    (idle >= MIN_TAIL).then(|| {
        with_saving(
            case,
            case.finding(
                Basis::Measured,
                evidence,
                Remedy::FillWaves {
                    blocks_per_wave: wave,
                },
            ),
            idle,
        )
    })
}

fn with_saving(case: &Case, item: Finding, idle: f64) -> Finding {
    Finding {
        saving: relief::of_waiting(case, idle),
        urgency: idle,
        ..item
    }
}

#[cfg(test)]
mod tests {
    use base::{Limiter, Occupancy};
    use expect_test::expect;
    use profiles::{CounterFacts, Facts, LaunchFacts, TimingFacts};

    use super::*;
    use crate::findings::fixture::{bare, shown};

    fn advice(blocks: u64, time: u64, active_percent: f64) -> String {
        let mut case = bare("").sampled();
        case.kernel.facts = Facts {
            launch: LaunchFacts {
                grid_blocks: Some(blocks),
                sm_count: Some(100),
                waves_per_sm: Some(blocks as f64 / 200.0),
                occupancy: Occupancy::from_limits(&[(Limiter::Warps, 2)], 1024, 64),
                ..case.kernel.facts.launch
            },
            timing: TimingFacts {
                total_time_ns: Some(time),
                ..case.kernel.facts.timing
            },
            counters: CounterFacts {
                sm_active_percent: Some(active_percent),
                ..case.kernel.facts.counters
            },
            ..case.kernel.facts
        };
        shown(find(&case))
    }

    #[test]
    fn finds_too_few_blocks_and_a_tail() {
        expect![[r#"
            line 1, Measured, saves 75%
            SmallGrid { blocks: 25, sms: 100 }
            AddBlocks { at_least: 100 }
        "#]]
        .assert_eq(&advice(25, 90_000, 25.0));
        expect![[r#"
            line 1, Measured, saves 30%
            Tail { waves: 1.1, blocks_per_wave: 200 }
            FillWaves { blocks_per_wave: 200 }
        "#]]
        .assert_eq(&advice(220, 90_000, 70.0));
    }

    #[test]
    fn a_brief_kernel_and_a_tail_that_left_no_sm_idle_are_left_alone() {
        assert_eq!(
            [advice(25, 2000, 25.0), advice(220, 90_000, 97.0)],
            ["", ""]
        );
    }

    #[test]
    fn four_blocks_of_a_thousand_are_no_tail() {
        assert_eq!(advice(1004, 90_000, 80.0), "");
    }
}
