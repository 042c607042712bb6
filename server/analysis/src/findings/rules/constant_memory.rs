//! Constant memory serves one address at a time, so lanes that read a table at different places
//! take turns.
//!
//! From global or shared memory they are served together.

use model::code::{Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::accesses;

const MIN_ADDRESSES: f64 = 2.0;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let addresses = |id| baseline.counts(id).passes / baseline.counts(id).executions;
    let mut reads = baseline.ids(|it| accesses(it, Space::Constant, Transfer::Load));
    reads.retain(|&id| addresses(id) >= MIN_ADDRESSES && baseline.counts(id).guessed == 0.0);
    let evidence = Evidence::ScatteredConstants {
        addresses: addresses(baseline.costliest(&reads)?),
    };
    let saving = baseline.saving(|trial| {
        for &id in &reads {
            trial.counts[id].passes = trial.counts[id].executions;
        }
    });
    case.if_it_pays(&reads, saving, evidence, Remedy::MoveTable)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    fn read_at(index: &str) -> Case {
        let body = format!(
            "mov.u64 %rd1, table; mul.wide.u32 %rd2, {index}, 4; add.u64 %rd1, %rd1, %rd2;
            ld.const.f32 %f1, [%rd1]; st.global.f32 [%to], %f1;"
        );
        launched(&body, 1 << 16, [256, 1, 1])
    }

    #[test]
    fn lanes_that_differ_take_turns_and_lanes_that_agree_do_not() {
        expect![[r#"
            line 3, Predicted, saves 40%
            ScatteredConstants { addresses: 32.0 }
            MoveTable
        "#]]
        .assert_eq(&shown(find(&read_at("%t"))));
        assert!(find(&read_at("3")).is_none());
    }
}
