//! What ptxas says of compiled kernels, on the lines of their source.

use std::ops::Range;

use analysis::compilation::CodeReport;
use base::Line;
use ropey::Rope;
use source::{CompilerError, LineMap};

use super::Instance;
use crate::diagnostics::{Diagnostic, MAX_DIAGNOSTICS, Severity};
use crate::local_build;
use crate::projection::hint::mark;

/// Each is at the line that its code came from, or else at its kernel. Ranges are in `text`.
pub fn diagnostics(instances: &[Instance], text: &Rope) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for of_text in instances.chunk_by(|a, b| a.text == b.text) {
        for message in local_build::diagnostics(&of_text[0].view, &[]) {
            if let Some(placed) = place(message, of_text, text)
                && found.len() < MAX_DIAGNOSTICS
                && !found.contains(&placed)
            {
                found.push(placed);
            }
        }
    }
    found.sort_by_key(|diagnostic| diagnostic.range.start);
    found
}

/// The compiler's first error. One in a header is at its `#include`, or else on the first line.
pub fn of_failed_build(code: &CodeReport, text: &Rope) -> Option<Diagnostic> {
    let failure = code.build.failure.as_ref()?;
    let saved = code.saved.as_ref()?;
    let present = text.to_string();
    let (line, message) = match CompilerError::parse(failure) {
        Some(error) if saved.path.ends_with(error.file) => {
            let line = LineMap::new(&saved.text, &present).present(error.line)?;
            (line, error.message)
        }
        Some(error) => {
            let header = base::file_name(error.file);
            let includes = |line: &str| line.contains("include") && line.contains(header);
            let index = present.lines().position(includes).unwrap_or(0);
            (Line::from_index(index), failure.as_str())
        }
        None => (Line::FIRST, failure.as_str()),
    };
    Some(Diagnostic {
        range: code_range(text, line),
        severity: Severity::Error,
        code: "build",
        related: None,
        message: message.into(),
    })
}

/// `instances` are those of the PTX text that the message is about.
fn place(message: Diagnostic, instances: &[Instance], text: &Rope) -> Option<Diagnostic> {
    if message.code != "ptxas" {
        return None;
    }
    let document = &instances[0].view.document;
    let statement = document.statement_at(message.range.start)?.index;
    let has_statement = |it: &&Instance| it.entry.statements.contains(&statement);
    let instance = instances.iter().find(has_statement)?;
    let own_line = instance.lines_of(statement).first().copied();
    Some(Diagnostic {
        range: code_range(text, own_line.or_else(|| instance.line())?),
        message: format!("{}{}", message.message, mark(instance.freshness())),
        ..message
    })
}

/// A line without its indentation and its line break.
pub fn code_range(text: &Rope, line: Line) -> Range<usize> {
    let Some(code) = line.text_in(text) else {
        return text.len_bytes()..text.len_bytes();
    };
    let start = text.line_to_byte(line.index());
    let end = start + code.trim_end().len();
    end - code.trim().len()..end
}
