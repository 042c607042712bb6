//! `check`: errors and bugs.

use anyhow::Result;
use ide::diagnostics::Severity;
use ide::facade::{self, DiagnosticItem};
use ide::words;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::{self, Answer, Length};
use crate::mcp::arguments::{Launch, Subject};
use crate::mcp::session::{Call, Code};

pub const DESCRIPTION: &str = "Finds races, accesses out of bounds or misaligned, missed barriers, \
    uninitialised reads, wrong shuffle masks, launches that would fail, and errors in PTX. Says \
    what it could not check. Needs no GPU.";
const USUAL_ITEMS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    launch: Launch,
    #[serde(flatten)]
    length: Length,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    errors: usize,
    warnings: usize,
    /// Errors first.
    diagnostics: Vec<DiagnosticItem>,
    /// They tell what was not checked.
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

pub fn run(input: Input, call: &Call) -> Result<CallToolResult> {
    let options = call.options(&input.launch, None)?;
    let code = call.code(&input.subject, &options)?;
    let request = call.request(&code, &options)?;
    let mut checked = match code {
        Code::Variant(file, _) => call.load(&code, &request)?.check(file)?,
        _ => facade::check(&call.host, code.path(), &request)?,
    };
    let all = &mut checked.diagnostics;
    all.sort_by_key(|it| {
        (
            it.severity != Severity::Error,
            it.severity == Severity::Info,
        )
    });
    let count_of = |severity| all.iter().filter(|it| it.severity == severity).count();
    input.length.fit(call, USUAL_ITEMS, |count| {
        let mut more = 0;
        Checked {
            errors: count_of(Severity::Error),
            warnings: count_of(Severity::Warning),
            diagnostics: answer::first(all, count, &mut more),
            notes: answer::first_notes(&checked.notes, count, &mut more),
            more,
        }
    })
}

impl Answer for Checked {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!(
            "Found {} and {}.",
            words::counted(self.errors as u64, "error"),
            words::counted(self.warnings as u64, "warning")
        )];
        lines.extend(self.diagnostics.iter().map(answer::diagnostic));
        lines.extend(answer::closing(&self.notes, self.more));
        lines
    }
}
