//! A loop that loads a tile, waits at a barrier and then computes leaves the whole block waiting
//! for memory in each round.
//!
//! With two buffers, the next tile loads while this one is used.

use model::code::{Class, InstructionId, Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::{Baseline, accesses};

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref().filter(|_| !case.is_pipelined())?;
    let mut loads = baseline.ids(|it| accesses(it, Space::Global, Transfer::Load));
    loads.retain(|&load| fills_tile(baseline, load));
    let rounds = baseline.counts(baseline.costliest(&loads)?).executions / baseline.warps();
    let saving = baseline.saving(|trial| {
        // Only the first round still waits.
        trial.overlap(&loads, rounds.max(1.0));
        trial.code.to_mut().resources.static_shared_bytes *= 2;
        trial.launch.dynamic_shared_bytes *= 2;
    });
    case.if_it_pays(
        &loads,
        saving,
        Evidence::TileWait {
            share: baseline.share(&loads),
        },
        Remedy::TwoBuffers,
    )
}

fn fills_tile(baseline: &Baseline, load: InstructionId) -> bool {
    let Some(index) = baseline.loop_of(load) else {
        return false;
    };
    let body = baseline.in_loop(index);
    let mut after = body
        .iter()
        .filter(|&&id| id > load)
        .map(|&id| baseline.code().instruction(id));
    // Where it computes between the load and the store, it already fetches ahead.
    let is_stored_at_once = after
        .by_ref()
        .take_while(|it| it.flops == 0)
        .any(|it| accesses(it, Space::Shared, Transfer::Store));
    is_stored_at_once && after.any(|it| it.class == Class::Barrier)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    fn tiles(blocks: u32) -> Case {
        let body = format!(
            "mov.u32 %r1, 0;
            again: ld.global.f32 %f1, [%from]; st.shared.f32 [%own], %f1; bar.sync 0;
            ld.shared.f32 %f2, [%own]; fma.rn.f32 %f3, %f2, %f2, %f3; bar.sync 0;
            add.u64 %from, %from, {}; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 256;
            @%p1 bra again; st.global.f32 [%to], %f3;",
            blocks * 512
        );
        launched(&body, blocks, [128, 1, 1])
    }

    #[test]
    fn it_pays_only_where_too_few_blocks_hide_each_others_waiting() {
        expect![[r#"
            line 3, Predicted, saves 75%
            TileWait { share: 0.80 }
            TwoBuffers
        "#]]
        .assert_eq(&shown(find(&tiles(68))));
        assert!(find(&tiles(68 * 48)).is_none());
    }
}
