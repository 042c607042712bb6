//! Code that does not assemble has no figures, and must not pass for code that did not change.

use analysis::kernel::Kernel;
use analysis::local_build::{Ending, Level, LocalBuild};
use ptx::{Function, Mnemonic};

use crate::View;

/// Why ptxas refused the code, as a sentence. It cannot know the opcodes of a simulator's fork, so
/// those excuse it.
pub fn rejection<'a>(view: &View, build: &'a LocalBuild) -> Option<&'a str> {
    let is_users_opcode = |statement: usize| {
        view.settings
            .accepts_opcode(Mnemonic::of(&build.document.statement(statement).text()).opcode())
    };
    let is_rejected = build.ending == Ending::Rejected && !errors(build).any(is_users_opcode);
    if is_rejected {
        build.failure.as_deref()
    } else {
        None
    }
}

/// Why a kernel does not assemble, as a sentence.
pub fn failure(kernel: &Kernel, code: Option<(&View, &Function)>) -> Option<String> {
    if kernel.facts.resources.failed_to_build {
        return Some("Its compiler's log has an error for it.".into());
    }
    // What has run was assembled, by a tool that knows more than the local one.
    let (view, entry) = code.filter(|(view, entry)| !view.is_measured_as_it_stands(entry))?;
    let (build, built) = view.builds.of(&view.document, entry)?;
    let cause = rejection(view, build)?;
    let mut messages = build
        .messages
        .iter()
        .filter(|message| message.level == Level::Error);
    if let Some(own) = messages.find(|message| built.statements.contains(&message.statement)) {
        return Some(format!(
            "{} made no code: {}.",
            build.label,
            own.text.trim_end_matches('.')
        ));
    }
    let is_in_kernel = |statement| {
        build
            .document
            .function_at(statement)
            .is_some_and(|function| function.is_entry)
    };
    let is_of_other_kernels = errors(build).next().is_some() && errors(build).all(is_in_kernel);
    (!is_of_other_kernels).then(|| cause.into())
}

/// Their statements.
fn errors(build: &LocalBuild) -> impl Iterator<Item = usize> {
    build
        .messages
        .iter()
        .filter(|message| message.level == Level::Error)
        .map(|message| message.statement)
}
