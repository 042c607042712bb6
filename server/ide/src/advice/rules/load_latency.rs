//! A load whose result is used at once leaves its warp waiting for memory. The stall counts against
//! the load.
//!
//! With twice the loads in flight, half of that waiting ends.

use analysis::run::total;
use sass::cubin::{Memory, Operation};

use crate::advice::case::Case;
use crate::advice::item::{Advice, Kind};
use crate::advice::saving;
use crate::advice::site::Site;
use crate::findings::Fault;
use crate::words;

const MIN_SHARE: f64 = 0.15;
const REMOVED: f64 = 0.5;
const CURE: &str = "Put more loads in flight before the first use: let each thread load several elements or a float4, unroll \
    the loop, or fetch the next round's data before using this round's.";
const TRITON_CURE: &str =
    "Put more loads in flight: use a larger block for each program, or more num_stages.";

pub fn find(case: &Case) -> Vec<Advice> {
    if !case.has_samples() || !saving::is_latency_bound(case) {
        return Vec::new();
    }
    let item = |sites: &Vec<&Site>| {
        let share = case.share(total(sites.iter().map(|site| site.caused)));
        let message = format!(
            "Warps wait for this load in {} of the samples.",
            words::share(share)
        );
        let item = case.item_at(
            sites,
            Kind::LoadLatency,
            message,
            if case.is_triton { TRITON_CURE } else { CURE },
        );
        (share >= MIN_SHARE).then(|| Advice {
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
    use crate::advice::fixture::{bare, shown};

    #[test]
    fn points_at_the_load_unless_a_unit_is_busy() {
        let mut case = bare("ld.global.f32 a, [p];\nadd.f32 b, a, a;").sampled();
        case.sites[0].caused = 600;
        expect![[r#"
            line 2, Measured, saves about 30%
            Warps wait for this load in 60% of the samples.
            Put more loads in flight before the first use: let each thread load several elements or a float4, unroll the loop, or fetch the next round's data before using this round's.
        "#]].assert_eq(&shown(find(&case)));
        assert!(find(&case.busy(&[("dram", 85.0), ("lts__", 9.0)])).is_empty());
    }
}
