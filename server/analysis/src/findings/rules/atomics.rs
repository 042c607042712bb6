//! Atomics on one address take turns, while every other unit waits.
//!
//! The cure ends the time that warps wait for them: on the atomic, for its result, and to drain it
//! before they exit.

use crate::findings::trial::accesses;
use crate::run::total;
use model::code::{Space, Transfer};
use model::time::Bound;
use profiles::{Pipe, StallReason};
use sass::cubin::{Memory, Operation};

use super::traffic;
use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::relief;
use crate::findings::site::Site;

const MIN_SHARE: f64 = 0.2;
/// Where no unit is busier than this, nothing but the atomics explains the waiting.
const IDLE_PERCENT: f64 = 10.0;

pub fn find(case: &Case) -> Vec<Finding> {
    let mut sites: Vec<_> = case
        .sites
        .iter()
        .filter(|site| site.is_atomic() && is_contended(site))
        .collect();
    sites.sort_by_key(|site| {
        std::cmp::Reverse((site.cost.saturating_add(site.caused), site.executions))
    });
    let Some(worst) = sites.first().filter(|_| case.has_samples()) else {
        return Vec::new();
    };
    let is_shared = worst.operation == Operation::Atomic(Memory::Shared);

    let own = total(sites.iter().flat_map(|site| {
        [
            site.cost
                .saturating_sub(site.stalled(&StallReason::LongScoreboard)),
            site.caused,
        ]
    }));
    let share = case
        .share(own.saturating_add(if is_shared {
            0
        } else {
            behind_global_atomics(case)
        }))
        .min(1.0);
    let lanes = total(sites.iter().map(|site| site.executions));
    let evidence = Evidence::ContendedAtomic { lanes, share };
    let relieved = if is_shared {
        Pipe::L1Wavefronts
    } else {
        Pipe::L2Atomics
    };
    let saving = relief::of_relief(case, |load| f64::from(load.pipe != relieved)).map(|relief| {
        relief
            .max(relief::of_waiting(case, share).unwrap_or(0.0))
            .min(share)
    });
    let item = Finding {
        saving,
        urgency: share,
        ..case.finding_at(&sites, evidence, Remedy::CombineBeforeAtomic { is_shared })
    };
    if share >= MIN_SHARE {
        vec![item]
    } else {
        Vec::new()
    }
}

/// From the code alone too, and for atomics that are merely very many.
pub fn find_in_model(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let atomics = baseline.ids(|it| accesses(it, Space::Global, Transfer::Atomic));
    let lanes = baseline.sum(&atomics, |it| it.lanes);
    let sectors = baseline.sum(&atomics, |it| it.sectors);
    let warps = f64::from(baseline.model.launch.warps_per_block());
    let share = baseline.share(&atomics);
    let evidence = Evidence::ContendedAtomic {
        lanes: lanes as u64,
        share,
    };
    let is_histogram = if baseline.is_measured() {
        // A report does not say which addresses meet. Where nearly none of the atomics' sectors
        // comes from DRAM, they are few.
        baseline.timing.dram_bytes < 0.25 * 32.0 * sectors
            && lanes > 2.0 * baseline.executions(&atomics)
    } else {
        let counts = &baseline.model.counts;
        atomics.iter().any(|&id| counts.adds_to_few_counters(id))
    };
    if is_histogram {
        // Each block still adds to every sector that it has touched, once.
        let touched = baseline.sum(&atomics, |it| {
            it.locality.as_ref().map_or(0.0, |it| it.fresh)
        });
        let left = (touched / sectors).max(1.0 / 32.0);
        let saving = baseline.saving(|trial| trial.scale(&atomics, left));
        return case.if_it_pays(&atomics, saving, evidence, Remedy::CountInSharedMemory);
    }
    let turns = baseline.timing.bounds[Bound::Atomics as usize];
    if baseline.is_measured() || turns < MIN_SHARE * baseline.timing.cycles {
        return None;
    }
    let saving = baseline.saving(|trial| {
        for &id in &atomics {
            let own = &mut trial.counts[id];
            own.collisions = own.collisions.min(own.executions);
        }
        trial.scale(&atomics, 1.0 / warps);
    });
    case.if_it_pays(
        &atomics,
        saving,
        evidence,
        Remedy::CombineBeforeAtomic { is_shared: false },
    )
}

/// Many lanes of a warp in few sectors, or in more bank passes than they need.
fn is_contended(site: &Site) -> bool {
    let global = site.counts.global;
    let shared = site.counts.shared;
    let sectors_for_distinct_words = site
        .executions
        .saturating_mul(site.bytes.unwrap_or(4).into())
        / 32;
    let is_crowded =
        global.actual > 0 && global.actual.saturating_mul(2) <= sectors_for_distinct_words;
    is_crowded || traffic::excess(shared) >= shared.fewest.max(1)
}

/// Atomics that take turns fill the queue to memory, so that every other access waits too.
fn behind_global_atomics(case: &Case) -> u64 {
    let waits = [
        StallReason::Drain,
        StallReason::GlobalQueue,
        StallReason::LongScoreboard,
    ];
    let others = |reason: &StallReason| {
        case.sum(|site| {
            if site.is_atomic() {
                0
            } else {
                site.stalled(reason)
            }
        })
    };
    let is_alone = case
        .kernel
        .facts
        .counters
        .utilisation
        .as_ref()
        .and_then(|it| it.busiest())
        .is_none_or(|load| load.pipe == Pipe::L2Atomics || load.percent < IDLE_PERCENT);
    if is_alone {
        case.cost
            .min(total(waits.iter().map(others)).saturating_add(case.sum(waits_in_atomic)))
    } else {
        others(&waits[0])
    }
}

fn waits_in_atomic(site: &Site) -> u64 {
    if site.is_atomic() {
        site.stalled(&StallReason::LongScoreboard)
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use profiles::Accesses;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    fn with_sectors(sectors: u64) -> Case {
        let mut case = bare("red.global.add.f32 [p], a;\nret;").sampled();
        case.sites[0].counts.global = Accesses {
            warps: 100,
            actual: sectors,
            fewest: 400,
        };
        case.sites[1].stall(StallReason::Drain, 700);
        case
    }

    #[test]
    fn lanes_on_one_address_contend_and_lanes_on_their_own_do_not() {
        expect![[r#"
            line 2, Measured, saves 70%
            ContendedAtomic { lanes: 3200, share: 0.7 }
            CombineBeforeAtomic { is_shared: false }
        "#]]
        .assert_eq(&shown(find(&with_sectors(100))));
        assert!(find(&with_sectors(400)).is_empty());
    }

    #[test]
    fn the_code_alone_shows_an_atomic_on_one_address() {
        let add_to = |address: &str| {
            let body = format!("ld.global.f32 %f1, [%from];\nred.global.add.f32 [{address}], %f1;");
            find_in_model(&crate::findings::fixture::launched(
                &body,
                1 << 16,
                [256, 1, 1],
            ))
        };
        expect![[r#"
            line 3, Predicted, saves 100%
            ContendedAtomic { lanes: 16777215, share: 0.99 }
            CombineBeforeAtomic { is_shared: false }
        "#]]
        .assert_eq(&shown(add_to("%out")));
        assert!(add_to("%to").is_none());
    }

    #[test]
    fn the_code_alone_shows_a_histogram() {
        let body = "ld.global.u32 %r1, [%from]; and.b32 %r1, %r1, 255;
            mad.wide.u32 %rd1, %r1, 4, %out; red.global.add.u32 [%rd1], 1;";
        let case = crate::findings::fixture::launched(body, 1 << 16, [256, 1, 1]);
        let finding = find_in_model(&case).unwrap();
        assert_eq!(finding.remedy, Remedy::CountInSharedMemory);
        assert!(finding.saving > Some(0.5));
    }
}
