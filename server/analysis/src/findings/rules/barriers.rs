//! At a barrier every warp of a block waits for the slowest. Its samples land on the instruction
//! after it.
//!
//! Half of that waiting is assumed to end with the cure.

use profiles::StallReason;
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::relief;
use crate::findings::site::Site;

const MIN_SHARE: f64 = 0.2;
const REMOVED: f64 = 0.5;

pub fn find(case: &Case) -> Vec<Finding> {
    if !case.has_samples() || !relief::is_latency_bound(case) || case.is_pipelined() {
        return Vec::new();
    }
    let mut barriers = Vec::<(&Site, u64)>::new();
    for site in &case.sites {
        if let Some((_, waited)) = barriers.last_mut() {
            *waited = waited.saturating_add(site.stalled(&StallReason::Barrier));
        }
        if site.operation == Operation::Barrier {
            barriers.push((site, 0));
        }
    }
    barriers.sort_by_key(|(_, waited)| std::cmp::Reverse(*waited));
    let share = case.share(case.stalled(&StallReason::Barrier));
    if barriers.is_empty() || share < MIN_SHARE {
        return Vec::new();
    }
    let sites: Vec<_> = barriers.iter().map(|(site, _)| *site).collect();
    let item = case.finding_at(
        &sites,
        Evidence::BarrierWait { share },
        Remedy::FewerBarriers,
    );
    vec![Finding {
        saving: relief::of_waiting(case, REMOVED * share),
        ..item
    }]
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    #[test]
    fn a_stall_counts_against_the_barrier_before_it() {
        let mut case = bare("bar.sync 0;\nadd.f32 a, a, a;\nbar.sync 0;\nret;").sampled();
        case.sites[1].stall(StallReason::Barrier, 100);
        case.sites[3].stall(StallReason::Barrier, 300);
        expect![[r#"
            line 4, Measured, saves 20%
            BarrierWait { share: 0.4 }
            FewerBarriers
        "#]]
        .assert_eq(&shown(find(&case)));
    }
}
