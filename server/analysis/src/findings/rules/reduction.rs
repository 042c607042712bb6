//! A tree in shared memory takes a barrier for each round, while ever fewer threads have work.
//!
//! Shuffles within each warp leave about a fifth of that: one round through shared memory.

use std::ops::RangeInclusive;

use model::code::{Class, InstructionId, Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::{Baseline, accesses, touches};

const MIN_ROUNDS: f64 = 4.0;
/// Over all rounds, each thread stores about twice. In a tiled loop it stores before each barrier.
/// After shuffles, or where tiles are copied asynchronously, it hardly stores at all.
const STORES_PER_BARRIER: RangeInclusive<f64> = 0.1..=0.45;
const MOST_LOADS_PER_STORE: f64 = 2.5;
const LEFT: f64 = 0.2;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let barriers = baseline.ids(|it| it.class == Class::Barrier);
    let lanes = |how| {
        baseline.sum(&baseline.ids(|it| accesses(it, Space::Shared, how)), |it| {
            it.lanes
        })
    };
    let arrivals = 32.0 * baseline.executions(&barriers);
    let stores = lanes(Transfer::Store);
    let rounds = baseline.executions(&barriers) / baseline.warps();
    if rounds < MIN_ROUNDS
        || baseline.uses_tensor_cores()
        || !STORES_PER_BARRIER.contains(&(stores / arrivals))
        || lanes(Transfer::Load) > MOST_LOADS_PER_STORE * stores
    {
        return None;
    }
    let tree = rounds_of_tree(baseline);
    let saving = baseline.saving(|trial| trial.scale(&tree, LEFT));
    let is_store = |&id: &InstructionId| {
        accesses(
            baseline.code().instruction(id),
            Space::Shared,
            Transfer::Store,
        )
    };
    let stores: Vec<_> = tree.iter().copied().filter(is_store).collect();
    let evidence = Evidence::Tree {
        barriers: rounds.round() as u32,
    };
    case.if_it_pays(&stores, saving, evidence, Remedy::ReduceWithShuffles)
}

/// The stretches that end in a barrier, and use shared memory but not global.
fn rounds_of_tree(baseline: &Baseline) -> Vec<InstructionId> {
    let code = baseline.code();
    let all = baseline.ids(|_| true);
    let stretches = all.split_inclusive(|&id| code.instruction(id).class == Class::Barrier);
    let has = |stretch: &[InstructionId], space| {
        stretch
            .iter()
            .any(|&id| touches(code.instruction(id), space))
    };
    let mut tree = Vec::new();
    for stretch in stretches.filter(|it| has(it, Space::Shared) && !has(it, Space::Global)) {
        tree.extend(stretch);
        // A round that is not unrolled also has the end of its loop.
        if let Some(index) = stretch.last().and_then(|&last| baseline.loop_of(last)) {
            let body = baseline.in_loop(index);
            if !has(&body, Space::Global) {
                tree.extend(body);
            }
        }
    }
    tree.sort_unstable();
    tree.dedup();
    tree
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    /// Eight rounds, in which `active` threads add.
    const FILL: &str = "st.shared.f32 [%own], %f1;";

    fn rounds(first: &str, active: &str) -> Case {
        let body = format!(
            "ld.global.f32 %f1, [%from]; {first} bar.sync 0; mov.u32 %r1, 128;
            again: setp.ge.u32 %p1, %t, {active}; @%p1 bra wait;
            mad.lo.u32 %r2, %r1, 4, %own; ld.shared.f32 %f1, [%own]; ld.shared.f32 %f2, [%r2];
            add.f32 %f1, %f1, %f2; st.shared.f32 [%own], %f1;
            wait: bar.sync 0; shr.u32 %r1, %r1, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra again;
            setp.eq.u32 %p1, %t, 0; @%p1 st.global.f32 [%to], %f1;"
        );
        launched(&body, 65_536, [256, 1, 1])
    }

    #[test]
    fn rounds_with_ever_fewer_threads_are_a_tree_and_rounds_of_all_are_not() {
        expect![[r#"
            line 5, Predicted, saves 25%
            Tree { barriers: 9 }
            ReduceWithShuffles
        "#]]
        .assert_eq(&shown(find(&rounds(FILL, "%r1"))));
        assert!(find(&rounds(FILL, "256")).is_none());
        assert!(find(&rounds("", "1")).is_none());
    }
}
