//! A build with `-G` is not optimised, so none of its figures hold for the real one.

use crate::findings::case::Case;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};

pub fn find(case: &Case) -> Option<Finding> {
    case.kernel
        .facts
        .resources
        .is_debug_build
        .then(|| case.finding(Basis::Compiler, Evidence::DebugBuild, Remedy::Optimise))
}

#[cfg(test)]
mod tests {
    use crate::findings::fixture::of_text;
    use crate::findings::{Kind, find};

    #[test]
    fn it_is_all_that_is_said() {
        let kinds = |target: &str| {
            let text =
                format!(".version 8.0\n.target {target}\n.entry k() {{ ld.local.f32 a, [b]; }}");
            find(&of_text(&text))
                .iter()
                .map(|it| it.kind())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [kinds("sm_80, debug"), kinds("sm_80")],
            [[Kind::DebugBuild], [Kind::LocalMemory]]
        );
    }
}
