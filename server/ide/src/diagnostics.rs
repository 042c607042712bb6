//! What is wrong with a text.

use std::ops::Range;

use ptx::Document;

use super::language::diagnostics::UNKNOWN_OPCODE;
use super::{View, language, launch_choice, local_build, register_budget};

pub use super::diagnostic::{Diagnostic, MAX_DIAGNOSTICS, Related, Severity};

/// In the order of the text.
pub fn diagnose(view: &View) -> Vec<Diagnostic> {
    let errors = view.document.syntax_errors();
    let mut found = language::diagnostics::diagnose(&view.document, &errors);
    found.extend(
        errors
            .into_iter()
            .take(MAX_DIAGNOSTICS)
            .map(|error| Diagnostic {
                range: error.range,
                severity: Severity::Error,
                code: "syntax",
                message: error.message,
                related: None,
            }),
    );
    found.extend(
        launch_choice::mistakes(&view.document).map(|(range, message)| Diagnostic {
            range,
            severity: Severity::Warning,
            code: "launch-comment",
            message,
            related: None,
        }),
    );
    found.extend(local_build::diagnostics(view, &found));
    let is_accepted = |range: &Range<usize>| {
        view.settings
            .accepts_opcode(&view.document.text(range.clone()))
    };
    found.retain(|diagnostic| diagnostic.code != UNKNOWN_OPCODE || !is_accepted(&diagnostic.range));
    found.extend(register_budget::diagnostics(&view.document));
    found.extend(trailing_nul(&view.document));
    found.sort_by_key(|diagnostic| diagnostic.range.start);
    found.truncate(MAX_DIAGNOSTICS);
    found
}

/// NVRTC counts the end of its string as part of the PTX, and programs save it so.
fn trailing_nul(document: &Document) -> Option<Diagnostic> {
    let rope = document.rope();
    let from_end = rope
        .bytes_at(rope.len_bytes())
        .reversed()
        .take(16)
        .take_while(|byte| *byte <= b' ')
        .position(|byte| byte == 0)?;
    let at = rope.len_bytes() - from_end - 1;
    let message =
        "The file ends with a NUL byte, which ptxas rejects. Save one byte less than nvrtcGetPTXSize gives.".into();
    Some(Diagnostic {
        range: at..at + 1,
        severity: Severity::Warning,
        code: "trailing-nul",
        message,
        related: None,
    })
}
