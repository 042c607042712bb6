//! What ptxas itself says will make a kernel slower than meant.

use profiles::{CompilerWarning, WarningKind};
use sass::cubin::Operation;

use crate::advice::case::Case;
use crate::advice::item::{Advice, Basis, Kind};
use crate::advice::site::Site;

pub fn find(case: &Case) -> Vec<Advice> {
    let item = |warning: &CompilerWarning| {
        let message = format!("ptxas warns: {}.", warning.text.trim_end_matches('.'));
        let (cure, urgency) = cure(warning.kind, case.is_triton);
        let item = Advice {
            urgency,
            ..case.item(Kind::CompilerWarning, Basis::Compiler, message, cure)
        };
        let is_cause = |operation| {
            warning.kind == WarningKind::SerializedWgmma && operation == Operation::Tensor
        };
        match case
            .sites
            .iter()
            .find(|site| is_cause(site.operation) || is_ignored(warning.kind, site))
        {
            Some(site) => Advice {
                line: site.line,
                source: site.source.clone(),
                lines: site.line.into_iter().collect(),
                ..item
            },
            None => item,
        }
    };
    case.kernel
        .facts
        .compiler_warnings
        .iter()
        .map(item)
        .collect()
}

fn is_ignored(kind: WarningKind, site: &Site) -> bool {
    kind == WarningKind::IgnoredSetmaxnreg && site.moves_registers
}

/// With how it ranks, as if it saved that share.
fn cure(kind: WarningKind, is_triton: bool) -> (&'static str, f64) {
    match kind {
        WarningKind::SerializedWgmma if is_triton => (
            "Leave the accumulator of tl.dot alone until the next tl.dot, or try other block sizes and num_stages.",
            0.4,
        ),
        WarningKind::SerializedWgmma => (
            "From wgmma.fence to wgmma.wait_group, let no other instruction touch the accumulator, and make no call. If the \
             reason is registers, use a smaller tile.",
            0.4,
        ),
        WarningKind::IgnoredSetmaxnreg => (
            "Give the kernel a known register count, with both arguments of __launch_bounds__ or with .maxnreg, and build it \
             without -rdc.",
            0.3,
        ),
        WarningKind::IgnoredLimit => (
            "Choose launch bounds and a register limit that this GPU can meet together.",
            0.1,
        ),
        WarningKind::Other => ("Remove the cause that the warning names.", 0.1),
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{bare, shown};

    #[test]
    fn serialised_wgmma_points_at_the_first_product() {
        let mut case = bare(
            "wgmma.fence.sync.aligned;\nwgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {a}, b, c;",
        );
        let text = "a made-up reason".into();
        let warning = CompilerWarning {
            kind: WarningKind::SerializedWgmma,
            text,
            line: None,
            is_certain: true,
        };
        case.kernel.facts.compiler_warnings.push(warning);
        expect![[r#"
            line 3, Compiler, no saving
            ptxas warns: a made-up reason.
            From wgmma.fence to wgmma.wait_group, let no other instruction touch the accumulator, and make no call. If the reason is registers, use a smaller tile.
        "#]].assert_eq(&shown(find(&case)));
    }
}
