//! A load whose result is used at once leaves its warp waiting for memory. The stall counts against
//! the load.
//!
//! With twice the loads in flight, half of that waiting ends.

use crate::run::total;
use sass::cubin::{Memory, Operation};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::Fault;
use crate::findings::saving;
use crate::findings::site::Site;

const MIN_SHARE: f64 = 0.15;
const REMOVED: f64 = 0.5;

pub fn find(case: &Case) -> Vec<Finding> {
    if !case.has_samples() || !saving::is_latency_bound(case) {
        return Vec::new();
    }
    let item = |sites: &Vec<&Site>| {
        let share = case.share(total(sites.iter().map(|site| site.caused)));
        let item = case.finding_at(
            sites,
            Evidence::LoadWait { share },
            Remedy::MoreLoadsInFlight,
        );
        (share >= MIN_SHARE).then(|| Finding {
            saving: saving::of_waiting(case, REMOVED * share),
            ..item
        })
    };
    case.faults(|site| is_plain_load(site).then_some(site.caused))
        .iter()
        .filter_map(item)
        .collect()
}

/// An uncoalesced load has its own item.
fn is_plain_load(site: &Site) -> bool {
    let is_far = matches!(
        site.operation,
        Operation::Load(Memory::Global | Memory::Generic | Memory::Texture)
    );
    is_far && site.caused > 0 && site.finding(Fault::Uncoalesced).is_none()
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
