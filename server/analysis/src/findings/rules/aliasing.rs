//! A sum that is kept in memory is stored in every round, since the compiler cannot tell that the
//! loop's other pointers lead elsewhere. The next round's loads then wait for that store.
//!
//! The cure stores it once.

use model::code::{Effect, Instruction, InstructionId, Register, Space, Transfer};
use rustc_hash::FxHashSet;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::{Baseline, accesses};

const MIN_ROUNDS: f64 = 8.0;
/// The loads of about this many unrolled rounds can then be in flight together.
const ROUNDS_IN_FLIGHT: f64 = 4.0;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let mut stores = baseline.ids(|it| accesses(it, Space::Global, Transfer::Store));
    stores.retain(|&id| has_fixed_address(baseline, id));
    let worst = baseline.costliest(&stores)?;
    let rounds = baseline.executions(&stores) / baseline.warps();
    if rounds < MIN_ROUNDS {
        return None;
    }
    let mut loads = baseline.in_loop(baseline.loop_of(worst)?);
    loads.retain(|&id| {
        accesses(
            baseline.code().instruction(id),
            Space::Global,
            Transfer::Load,
        )
    });
    let (reloads, loads): (Vec<_>, Vec<_>) = loads
        .iter()
        .partition(|&&id| has_fixed_address(baseline, id));
    let saving = baseline.saving(|trial| {
        trial.scale(&stores, 1.0 / rounds);
        trial.scale(&reloads, 1.0 / rounds);
        trial.overlap(&loads, ROUNDS_IN_FLIGHT);
    });
    case.if_it_pays(
        &stores,
        saving,
        Evidence::SumInMemory { stores: rounds },
        Remedy::SumInRegister,
    )
}

/// In all rounds of its loop.
fn has_fixed_address(baseline: &Baseline, access: InstructionId) -> bool {
    let Some(index) = baseline.loop_of(access) else {
        return false;
    };
    let code = baseline.code();
    let address = address_registers(code.instruction(access));
    let mut written = baseline
        .in_loop(index)
        .into_iter()
        .flat_map(|id| code.instruction(id).writes());
    !written.any(|register| address.contains(&register))
}

/// An instruction may put its address together from several.
fn address_registers(instruction: &Instruction) -> FxHashSet<Register> {
    let mut registers: FxHashSet<_> = instruction
        .accesses()
        .filter_map(|it| it.address.register())
        .collect();
    for effect in instruction
        .effects
        .iter()
        .rev()
        .filter(|it| matches!(it, Effect::Compute { .. }))
    {
        if effect.results().any(|result| registers.contains(&result)) {
            registers.extend(effect.sources().filter_map(|source| source.register()));
        }
    }
    registers
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    fn sum(step_of_result: &str) -> Case {
        let body = format!(
            "mov.u32 %r1, 0;
            again: ld.global.f32 %f1, [%in]; add.f32 %f2, %f2, %f1;
            st.global.f32 [%to], %f2;
            {step_of_result} add.u64 %in, %in, 4; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 512;
            @%p1 bra again;"
        );
        launched(&body, 1024, [256, 1, 1])
    }

    #[test]
    fn a_store_to_one_address_in_every_round_is_a_sum_and_one_that_moves_on_is_not() {
        expect![[r#"
            line 4, Predicted, saves 72%
            SumInMemory { stores: 511.99 }
            SumInRegister
        "#]]
        .assert_eq(&shown(find(&sum(""))));
        assert!(find(&sum("add.u64 %to, %to, 1048576;")).is_none());
    }
}
