//! A warp whose lanes split at a branch runs both sides in turn, with the other lanes idle.
//!
//! The cure takes the instructions of those idle lanes off the schedulers.

use profiles::{CostUnit, Unit};
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::Fault;
use crate::findings::relief::{self, part_left};
use crate::findings::site::Site;

/// A bounds check or an elected lane splits few of the warps that pass it.
const MIN_SPLIT_RATE: f64 = 0.25;
/// How a branch at which every warp splits ranks where its cost is not known.
const URGENCY: f64 = 0.1;

pub fn find(case: &Case) -> Vec<Finding> {
    let faults = case.faults(|site| splits_often(site).then_some(site.counts.divergent_branches));
    let idle = idle_instructions(case);
    let item = |sites: &Vec<&Site>| {
        let evidence = Evidence::Divergence(split_rate(sites[0]));
        let item = case.finding_at(sites, evidence, Remedy::AlignBranchWithWarps);
        let is_own = |branch: &Site| sites.iter().any(|site| std::ptr::eq(*site, branch));
        let idle = idle
            .iter()
            .filter(|(branch, _)| is_own(branch))
            .map(|(_, idle)| idle)
            .sum::<f64>();
        let left = part_left(idle as u64, case.sum(|site| site.counts.warp_instructions));
        let relief = relief::of_relief(case, |load| {
            if load.unit == Unit::Compute {
                left
            } else {
                1.0
            }
        });
        let saving = if case.cost_unit == Some(CostUnit::Samples) {
            relief
        } else {
            None
        };
        Finding {
            saving,
            urgency: URGENCY * split_rate(sites[0]).unwrap_or(1.0),
            ..item
        }
    };
    faults.iter().map(item).collect()
}

fn splits_often(site: &Site) -> bool {
    let is_finding =
        site.operation == Operation::Branch && site.finding(Fault::Divergence).is_some();
    is_finding
        && !site.is_meant_to_split
        && !site.is_libdevice
        && split_rate(site).is_none_or(|rate| rate >= MIN_SPLIT_RATE)
}

fn split_rate(branch: &Site) -> Option<f64> {
    let warps = branch.executions.div_ceil(32);
    (warps > 0).then(|| (branch.counts.divergent_branches as f64 / warps as f64).min(1.0))
}

fn lanes(site: &Site) -> Option<f64> {
    let counts = &site.counts;
    (counts.warp_instructions > 0)
        .then(|| counts.thread_instructions as f64 / counts.warp_instructions as f64)
}

/// For each branch that splits, the warp instructions that packing its lanes would spare. Its sides
/// last until as many lanes are active again. A side that one lane takes alone cannot be packed.
fn idle_instructions(case: &Case) -> Vec<(&Site, f64)> {
    let mut found = Vec::<(&Site, f64)>::new();
    let mut open = None;
    for (site, active) in case
        .sites
        .iter()
        .filter_map(|site| Some((site, lanes(site)?)))
    {
        open = open.filter(|at_branch| active < 0.95 * at_branch);
        match (open, found.last_mut()) {
            (Some(at_branch), Some((_, idle))) if active > 1.0 => {
                *idle += site.counts.warp_instructions as f64 * (1.0 - active / at_branch);
            }
            (None, _) if splits_often(site) => {
                open = Some(active);
                found.push((site, 0.0));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown, with_header};
    use crate::findings::grade::Grade;

    fn measured(splits: u64, lanes_inside: u64) -> Case {
        let mut case = bare("@p bra L;\nadd.f32 a, a, a;\nadd.f32 a, a, a;\nL: ret;").sampled();
        case.sites[0].counts.divergent_branches = splits;
        case.sites[0].grades = vec![Grade::of_measurement(Fault::Divergence, splits as f64)];
        case.sites[1..3]
            .iter_mut()
            .for_each(|site| site.counts.thread_instructions = 100 * lanes_inside);
        case.busy(&[("sm__issue_active.", 80.0), ("dram", 9.0)])
    }

    #[test]
    fn the_saving_is_that_of_the_idle_lanes() {
        expect![[r#"
            line 2, Measured, saves 25%
            Divergence(Some(1.0))
            AlignBranchWithWarps
        "#]]
        .assert_eq(&shown(find(&measured(100, 16))));
    }

    #[test]
    fn a_bounds_check_is_no_fault_and_one_elected_lane_saves_nothing() {
        assert!(find(&measured(2, 31)).is_empty());
        assert!(find(&measured(100, 1))[0].is_negligible());
    }

    fn guarded(condition: &str, body: &str) -> usize {
        let code = format!(
            "mov.u32 t, %tid.x; mul.wide.u32 q, t, 4; ld.global.f32 v, [q]; {condition} @p bra L;\n{body}\nL: bar.sync 0;"
        );
        find(&with_header(".reqntid 16, 16", &code)).len()
    }

    #[test]
    fn a_leader_that_stores_its_result_and_the_first_thread_of_a_row_are_no_fault() {
        let every_eighth = "and.b32 m, t, 7; setp.ne.u32 p, m, 0;";
        let round_of_a_tree = "ld.shared.f32 a, [t]; add.f32 b, a, a; st.shared.f32 [t], b;";
        assert_eq!(guarded(every_eighth, round_of_a_tree), 1);
        assert_eq!(guarded(every_eighth, "st.global.f32 [q], v;"), 0);
        assert_eq!(
            guarded(
                every_eighth,
                "ld.global.f32 a, [q]; add.f32 b, a, v; st.global.f32 [q], b;"
            ),
            0
        );
        assert_eq!(guarded("setp.ne.u32 p, t, 0;", round_of_a_tree), 0);
    }

    #[test]
    fn a_split_inside_a_toolkits_header_is_not_the_users() {
        let items = |path: &str| {
            let body = format!(
                "mov.u32 t, %tid.x; and.b32 m, t, 1; setp.eq.u32 p, m, 0;\n.loc 1 5 1\n\
                 .loc 2 9 1, function_name f, inlined_at 1 5 1\n@p bra L; add.f32 a, a, a;\nL: ret; }}\n\
                 .file 2 \"{path}\"\n.func unused() {{"
            );
            find(&bare(&body)).len()
        };
        assert_eq!(
            [
                items("own.cuh"),
                items("/usr/local/cuda/include/cooperative_groups/details/reduce.h")
            ],
            [1, 0]
        );
    }
}
