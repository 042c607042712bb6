//! What ptxas itself says will make a kernel slower than meant.

use profiles::{CompilerWarning, WarningKind};
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};
use crate::findings::site::Site;

pub fn find(case: &Case) -> Vec<Finding> {
    let finding = |warning: &CompilerWarning| {
        let evidence = Evidence::Warning(warning.clone());
        let remedy = Remedy::HeedWarning(warning.kind);
        let finding = match case.sites.iter().find(|site| is_cause(warning.kind, site)) {
            Some(site) => case.finding_at(&[site], evidence, remedy),
            None => case.finding(Basis::Compiler, evidence, remedy),
        };
        Finding {
            basis: Basis::Compiler,
            urgency: urgency(warning.kind),
            ..finding
        }
    };
    case.kernel
        .facts
        .resources
        .compiler_warnings
        .iter()
        .map(finding)
        .collect()
}

fn is_cause(kind: WarningKind, site: &Site) -> bool {
    match kind {
        WarningKind::SerializedWgmma => site.operation == Operation::Tensor,
        WarningKind::IgnoredSetmaxnreg => site.moves_registers,
        WarningKind::IgnoredLimit | WarningKind::Other => false,
    }
}

/// How it ranks, as if it saved that share. The code is not what its author meant, so a rewrite
/// should wait.
fn urgency(kind: WarningKind) -> f64 {
    match kind {
        WarningKind::SerializedWgmma => 0.9,
        WarningKind::IgnoredSetmaxnreg => 0.8,
        WarningKind::IgnoredLimit | WarningKind::Other => 0.1,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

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
        case.kernel.facts.resources.compiler_warnings.push(warning);
        expect![[r#"
            line 3, Compiler, no saving
            Warning(CompilerWarning { kind: SerializedWgmma, text: "a made-up reason", line: None, is_certain: true })
            HeedWarning(SerializedWgmma)
        "#]].assert_eq(&shown(find(&case)));
    }
}
