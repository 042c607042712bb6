//! Diagnostics for names and opcodes.

pub use ptx::isa::nearest_opcode;
use ptx::{Document, Fault, FaultKind, Resolver, SymbolKind, SyntaxError};

use super::tokens::likely_kind;
use crate::diagnostic::{Diagnostic, Severity};

pub const UNKNOWN_OPCODE: &str = "unknown-opcode";

pub fn diagnose(document: &Document, syntax_errors: &[SyntaxError]) -> Vec<Diagnostic> {
    let faults = document.faults(syntax_errors.iter().map(|error| error.range.start));
    let mut resolver = Resolver::new(document);
    faults
        .into_iter()
        .map(|fault| describe(document, &mut resolver, fault))
        .collect()
}

fn describe(
    document: &Document,
    resolver: &mut Resolver,
    Fault { range, kind }: Fault,
) -> Diagnostic {
    let name = document.text(range.clone());
    let line_of = |offset| document.line_at(offset);
    let (severity, code, message) = match kind {
        FaultKind::UnknownOpcode => {
            let advice = nearest_opcode(&name)
                .map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            (
                Severity::Warning,
                UNKNOWN_OPCODE,
                format!("unknown opcode `{name}`{advice}"),
            )
        }
        FaultKind::Duplicate { other } => (
            Severity::Error,
            "duplicate",
            format!("`{name}` is also defined on line {}", line_of(other.start)),
        ),
        FaultKind::Undeclared => {
            let what = match document
                .word_at(range.start)
                .and_then(|(phrase, word)| likely_kind(&phrase, &word))
            {
                Some(SymbolKind::Register) => "register",
                Some(SymbolKind::Label) => "label",
                Some(SymbolKind::Function) => "function",
                _ => "symbol",
            };
            let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let too_short = resolver
                .resolve_range(prefix, range.start)
                .and_then(|symbol| {
                    let count = symbol.count?;
                    let line = line_of(symbol.range.start);
                    Some(format!(
                        "; `{prefix}<{count}>` on line {line} ends at `{prefix}{}`",
                        count.checked_sub(1)?
                    ))
                });
            (
                Severity::Error,
                "undeclared",
                format!(
                    "undeclared {what} `{name}`{}",
                    too_short.unwrap_or_default()
                ),
            )
        }
    };
    Diagnostic {
        range,
        severity,
        code,
        message,
        related: None,
    }
}

#[cfg(test)]
mod tests;
