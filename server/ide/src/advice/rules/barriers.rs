//! At a barrier every warp of a block waits for the slowest. Its samples land on the instruction
//! after it.
//!
//! Half of that waiting is assumed to end with the cure.

use profiles::StallReason;
use sass::cubin::Operation;

use crate::advice::case::Case;
use crate::advice::item::{Advice, Kind};
use crate::advice::saving;
use crate::advice::site::Site;
use crate::words;

const MIN_SHARE: f64 = 0.2;
const REMOVED: f64 = 0.5;
const CURE: &str = "Do more work between barriers, with larger tiles or two buffers, and finish a reduction with warp shuffles. \
    Smaller blocks let other blocks run meanwhile.";
const TRITON_CURE: &str =
    "Use a smaller num_warps, so that reductions and changes of layout cross fewer warps.";

pub fn find(case: &Case) -> Vec<Advice> {
    if !case.has_samples() || !saving::is_latency_bound(case) || case.is_pipelined() {
        return Vec::new();
    }
    let mut barriers = Vec::<(&Site, u64)>::new();
    for site in &case.sites {
        if let Some((_, waited)) = barriers.last_mut() {
            *waited = waited.saturating_add(site.stalled(&StallReason::Barrier));
        }
        barriers.extend((site.operation == Operation::Barrier).then_some((site, 0)));
    }
    barriers.sort_by_key(|(_, waited)| std::cmp::Reverse(*waited));
    let share = case.share(case.stalled(&StallReason::Barrier));
    if barriers.is_empty() || share < MIN_SHARE {
        return Vec::new();
    }
    let sites: Vec<_> = barriers.iter().map(|(site, _)| *site).collect();
    let message = format!(
        "Warps wait at barriers in {} of the samples, and longest at this one.",
        words::share(share)
    );
    let item = case.item_at(
        &sites,
        Kind::Barriers,
        message,
        if case.is_triton { TRITON_CURE } else { CURE },
    );
    vec![Advice {
        saving: saving::of_waiting(case, REMOVED * share),
        ..item
    }]
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{bare, shown};

    #[test]
    fn a_stall_counts_against_the_barrier_before_it() {
        let mut case = bare("bar.sync 0;\nadd.f32 a, a, a;\nbar.sync 0;\nret;").sampled();
        case.sites[1].stall(StallReason::Barrier, 100);
        case.sites[3].stall(StallReason::Barrier, 300);
        expect![[r#"
            line 4, Measured, saves about 20%
            Warps wait at barriers in 40% of the samples, and longest at this one.
            Do more work between barriers, with larger tiles or two buffers, and finish a reduction with warp shuffles. Smaller blocks let other blocks run meanwhile.
        "#]].assert_eq(&shown(find(&case)));
    }
}
