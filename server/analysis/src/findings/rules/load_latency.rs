//! A load whose result is used at once leaves its warp waiting for memory. The stall counts against
//! the load.
//!
//! With twice the loads in flight, half of that waiting ends.

use sass::cubin::{Memory, Operation};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::Fault;
use crate::findings::relief;
use crate::findings::site::Site;
use model::time::Bound;

const MIN_SHARE: f64 = 0.15;
const REMOVED: f64 = 0.5;

pub fn find(case: &Case) -> Vec<Finding> {
    let is_waiting = match &case.baseline {
        _ if case.has_samples() => relief::is_latency_bound(case),
        Some(baseline) => baseline.timing.limit == Bound::Latency,
        None => false,
    };
    if !is_waiting {
        return Vec::new();
    }
    let finding = |sites: Vec<&Site>| {
        let share = sites
            .iter()
            .map(|site| waited_share(case, site))
            .sum::<f64>();
        let item = case.finding_at(
            &sites,
            Evidence::LoadWait { share },
            Remedy::MoreLoadsInFlight,
        );
        let saving = relief::of_waiting(case, REMOVED * share);
        (share >= MIN_SHARE).then_some(Finding { saving, ..item })
    };
    by_loop(case).into_iter().filter_map(finding).collect()
}

fn waited_share(case: &Case, site: &Site) -> f64 {
    match &case.baseline {
        Some(baseline) if !case.has_samples() => baseline.share(&site.instructions),
        _ => case.share(site.caused),
    }
}

/// The loads of one loop are one fault, however the waiting is spread over them.
fn by_loop(case: &Case) -> Vec<Vec<&Site>> {
    let loop_of = |site: &Site| case.baseline.as_ref()?.loop_of(*site.instructions.first()?);
    let weight = |site: &Site| is_plain_load(site).then(|| (1e6 * waited_share(case, site)) as u64);
    let mut groups = Vec::<Vec<&Site>>::new();
    for fault in case.faults(|site| weight(site).filter(|&weight| weight > 0)) {
        let own = loop_of(fault[0]);
        match groups
            .iter_mut()
            .find(|group| own.is_some() && loop_of(group[0]) == own)
        {
            Some(group) => group.extend(fault),
            None => groups.push(fault),
        }
    }
    groups
}

/// An uncoalesced load has its own item.
fn is_plain_load(site: &Site) -> bool {
    let is_far = matches!(
        site.operation,
        Operation::Load(Memory::Global | Memory::Generic | Memory::Texture)
    );
    is_far && site.finding(Fault::Uncoalesced).is_none()
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    #[test]
    fn points_at_the_load_unless_a_unit_is_busy() {
        let mut case = bare("ld.global.f32 a, [p];\nadd.f32 b, a, a;").sampled();
        case.sites[0].caused = 600;
        expect![[r#"
            line 2, Measured, saves 30%
            LoadWait { share: 0.6 }
            MoreLoadsInFlight
        "#]]
        .assert_eq(&shown(find(&case)));
        assert!(find(&case.busy(&[("dram", 85.0), ("lts__", 9.0)])).is_empty());
    }
}
