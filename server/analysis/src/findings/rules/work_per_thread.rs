//! A thread that does very little costs more to start than to run, and has one load in flight.
//!
//! With several elements for each thread, a part of the blocks share the work of finding their
//! place, and their loads overlap.

use std::ops::RangeInclusive;

use model::code::{Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::accesses;

const ELEMENTS: u32 = 4;
/// With fewer, most threads have no element at all.
const LOADS: RangeInclusive<f64> = 0.5..=2.5;
const MOST_INSTRUCTIONS: f64 = 64.0;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case
        .baseline
        .as_ref()
        .filter(|it| !it.has_unlikely_grid())?;
    let loads = baseline.ids(|it| accesses(it, Space::Global, Transfer::Load));
    let instructions = baseline.timing.instructions / baseline.warps();
    if instructions > MOST_INSTRUCTIONS
        || baseline.uses_tensor_cores()
        || !LOADS.contains(&(baseline.executions(&loads) / baseline.warps()))
    {
        return None;
    }
    let elements = f64::from(ELEMENTS);
    let saving = baseline.saving(|trial| {
        trial.scale_grid(1.0 / elements);
        // Each element still needs its own address.
        trial.scale(&baseline.overhead(), 2.0 / elements);
        trial.overlap(&loads, elements);
    });
    let evidence = Evidence::LittleWork {
        instructions: instructions.round() as u32,
    };
    case.if_it_pays(&loads, saving, evidence, Remedy::MoreElements(ELEMENTS))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    #[test]
    fn it_pays_only_where_dram_is_not_the_limit() {
        let bytes = "cvt.u64.u32 %rd1, %i; add.u64 %rd2, %in, %rd1; add.u64 %rd3, %out, %rd1;
            ld.global.u8 %r1, [%rd2]; st.global.u8 [%rd3], %r1;";
        expect![[r#"
            line 3, Predicted, saves 38%
            LittleWork { instructions: 9 }
            MoreElements(4)
        "#]]
        .assert_eq(&shown(find(&launched(bytes, 1 << 18, [256, 1, 1]))));
        let words = "ld.global.f32 %f1, [%from]; st.global.f32 [%to], %f1;";
        assert!(find(&launched(words, 1 << 18, [256, 1, 1])).is_none());
    }
}
