//! A build with `-G` is not optimised, so none of its figures hold for the real one.

use crate::advice::case::Case;
use crate::advice::item::{Advice, Basis, Kind};

const MESSAGE: &str =
    "This is a debug build (-G). It is not optimised, so its figures are not those of real code.";
const CURE: &str = "Build with -lineinfo in place of -G, and profile again.";

pub fn find(case: &Case) -> Option<Advice> {
    case.kernel
        .facts
        .is_debug_build
        .then(|| case.item(Kind::DebugBuild, Basis::Compiler, MESSAGE, CURE))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::View;
    use crate::advice::{Case, Kind, of_case};

    #[test]
    fn it_is_all_that_is_said() {
        let kinds = |target: &str| {
            let text =
                format!(".version 8.0\n.target {target}\n.entry k() {{ ld.local.f32 a, [b]; }}");
            let view = View::of_text(&text, Arc::default());
            let entry = view.entries().next().unwrap();
            of_case(&Case::new(view.kernel(entry), Some((&view, entry))))
                .iter()
                .map(|it| it.kind)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [kinds("sm_80, debug"), kinds("sm_80")],
            [[Kind::DebugBuild], [Kind::LocalMemory]]
        );
    }
}
