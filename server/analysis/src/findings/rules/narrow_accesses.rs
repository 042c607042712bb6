//! A warp that moves a byte or two for each lane uses a small part of each request to L1.
//!
//! The cure moves 16 bytes for each lane. It is tried only on accesses whose lanes are neighbours.

use model::code::{Class, InstructionId, Space, Transfer};

use crate::findings::case::{Case, Language};
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::FINDING_FACTOR;
use crate::findings::trial::accesses;

const WIDEST_BYTES: u32 = 16;
/// Wider accesses gain too little to be worth a rewrite.
const MOST_BYTES: u32 = 4;
/// Triton's usual `num_stages`.
const STAGES: f64 = 3.0;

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
    // In Triton the cure also aligns the rows, and turns a tile's loads into asynchronous copies.
    let is_triton = case.language() == Language::Triton;
    let least_used = if is_triton { 0.5 } else { 1.0 / FINDING_FACTOR };
    let is_narrow = |&id: &InstructionId| {
        let own = baseline.counts(id);
        let used = own.bytes / (32.0 * own.sectors).max(1.0);
        (1..=MOST_BYTES).contains(&width(id)) && used > least_used && used <= 1.0
    };
    let narrow: Vec<_> = all.iter().copied().filter(is_narrow).collect();
    // Where other accesses need the present order of threads, the narrow ones cannot have another.
    if !is_triton && baseline.executions(&narrow) < 0.9 * baseline.executions(&all) {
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
        if is_triton && has_tiles && is_in_loops {
            let mut stores = baseline.ids(|it| accesses(it, Space::Shared, Transfer::Store));
            stores.retain(|&id| baseline.loop_of(id).is_some() && width(id) == bytes);
            trial.scale(&stores, 1.0 / elements);
            trial.overlap(&narrow, STAGES);
        }
        if is_triton || !has_tiles {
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
        let hash = "shr.u32 %r2, %r1, 7; xor.b32 %r1, %r1, %r2;".repeat(200);
        for start in ["ld.global.u32 %r1, [%from];", "mov.u32 %r1, %i;"] {
            let body = format!("{start} {hash} st.global.u32 [%to], %r1;");
            assert!(find(&launched(&body, 1 << 18, [256, 1, 1])).is_none());
        }
    }

    #[test]
    fn tritons_narrow_tile_loads_count_also_beside_wide_ones() {
        let body = "mov.u32 %r1, 0; mad.wide.u32 %rd1, %i, 2, %in; mad.wide.u32 %rd2, %t, 16, %out;
            again: ld.global.u16 %r2, [%rd1]; st.shared.u16 [%own], %r2;
            ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%rd2]; bar.sync 0;
            add.u64 %rd1, %rd1, 65536; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 256;
            @%p1 bra again;";
        let mut case = launched(body, 68, [128, 1, 1]);
        assert!(find(&case).is_none());
        case.kernel.is_from_triton = true;
        assert_eq!(find(&case).unwrap().remedy, Remedy::Vectorise { bytes: 2 });
    }
}
