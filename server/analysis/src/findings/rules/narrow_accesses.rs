//! A warp that moves a byte or two for each lane uses a small part of each request to L1.
//!
//! The cure moves 16 bytes for each lane. It is tried only on accesses whose lanes are neighbours.

use model::code::{Class, InstructionId, Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::FINDING_FACTOR;
use crate::findings::trial::accesses;

const WIDEST_BYTES: u32 = 16;
/// Wider accesses gain too little to be worth a rewrite.
const MOST_BYTES: u32 = 4;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case
        .baseline
        .as_ref()
        .filter(|it| !it.has_unlikely_grid())?;
    let code = baseline.code();
    let width = |id: InstructionId| match code.instruction(id).class {
        Class::Memory { bytes, .. } => bytes,
        _ => 0,
    };
    let all = baseline.ids(|it| {
        [Transfer::Load, Transfer::Store]
            .iter()
            .any(|&how| accesses(it, Space::Global, how))
    });
    let is_narrow = |&id: &InstructionId| {
        let own = baseline.counts(id);
        let used = own.bytes / (32.0 * own.sectors).max(1.0);
        (1..=MOST_BYTES).contains(&width(id)) && used > 1.0 / FINDING_FACTOR && used <= 1.0
    };
    let narrow: Vec<_> = all.iter().copied().filter(is_narrow).collect();
    // Where other accesses need the present order of threads, the narrow ones cannot have another.
    if baseline.executions(&narrow) < 0.9 * baseline.executions(&all) {
        return None;
    }
    let bytes = width(baseline.costliest(&narrow)?);
    let widest = narrow.iter().map(|&id| width(id)).max()?;
    let elements = f64::from(WIDEST_BYTES / widest);
    let is_in_loops = narrow.iter().any(|&id| baseline.loop_of(id).is_some());
    let has_tiles = !baseline.ids(|it| it.class == Class::Barrier).is_empty();
    let saving = baseline.saving(|trial| {
        for &id in &narrow {
            let own = &mut trial.counts[id];
            own.executions /= elements;
            own.lines = own.executions.max(own.sectors / 4.0).min(own.lines);
        }
        trial.overlap(&narrow, elements);
        if !has_tiles {
            trial.scale(&baseline.overhead(), (1.0 / elements).max(0.5));
        }
        if !has_tiles && !is_in_loops && baseline.executions(&all) < 8.0 * baseline.warps() {
            trial.scale_grid(1.0 / elements);
        }
    });
    case.if_it_pays(
        &narrow,
        saving,
        Evidence::NarrowAccesses { bytes },
        Remedy::Vectorise { bytes },
    )
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    fn copy(bytes: u32, kind: &str) -> Case {
        let body = format!(
            "mul.wide.u32 %rd1, %i, {bytes}; add.u64 %rd2, %in, %rd1; add.u64 %rd3, %out, %rd1;
            ld.global.{kind} %r1, [%rd2]; st.global.{kind} [%rd3], %r1;"
        );
        launched(&body, 1 << 18, [256, 1, 1])
    }

    #[test]
    fn bytes_are_too_narrow_and_words_at_the_limit_of_dram_are_not() {
        expect![[r#"
            line 3, Predicted, saves 40%
            NarrowAccesses { bytes: 1 }
            Vectorise { bytes: 1 }
        "#]]
        .assert_eq(&shown(find(&copy(1, "u8"))));
        assert!(find(&copy(4, "u32")).is_none());
    }

    #[test]
    fn integer_work_on_the_data_is_not_spared_by_wider_accesses() {
        let body = format!(
            "ld.global.u32 %r1, [%from]; {} st.global.u32 [%to], %r1;",
            "shr.u32 %r2, %r1, 7; xor.b32 %r1, %r1, %r2;".repeat(200)
        );
        assert!(find(&launched(&body, 1 << 18, [256, 1, 1])).is_none());
    }
}
