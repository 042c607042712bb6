//! `fix`: proven edits, as a diff. Nothing is written.

use anyhow::{Result, bail};
use ide::facade::{self, FixOptions};
use ide::fix::{Fix, Rejected};
use ide::words;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cli;
use crate::mcp::answer::{self, Answer, Length, NAME_CHARACTERS};
use crate::mcp::arguments::{Launch, Subject};
use crate::mcp::session::{Call, Code};

pub const DESCRIPTION: &str = "Gives a unified diff of small edits to CUDA, each compiled, found \
    faster by the model, and tested to give the same results. It changes no file: apply the diff \
    yourself. For larger changes, use `advise`.";
const USUAL_ITEMS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    launch: Launch,
    /// Also allow edits that change rounding.
    inexact: Option<bool>,
    #[serde(flatten)]
    length: Length,
}

#[derive(Serialize, JsonSchema)]
pub struct Fixed {
    fixes: Vec<Fix>,
    rejected: Vec<Rejected>,
    /// Of all fixes. It is left out if it would make the answer too long.
    diff: Option<String>,
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

pub fn run(input: Input, call: &Call) -> Result<CallToolResult> {
    let options = call.options(&input.launch, None)?;
    let code = call.code(&input.subject, &options)?;
    let name = match &code {
        Code::File(file) => cli::fix::name_in_diff(file),
        Code::Draft(file) => call.tidy(&file.to_string_lossy()),
        Code::Variant(..) => bail!("fix takes file or text, and not both"),
    };
    let wanted = FixOptions {
        inexact: input.inexact.unwrap_or(false),
        at: None,
    };
    let request = call.request(&code, &options)?;
    let found = facade::fix(&call.host, code.path(), &request, &wanted)?;
    let diff = String::from_utf8_lossy(&found.diff(&name)?).into_owned();
    input.length.fit(call, USUAL_ITEMS, |count| {
        let mut more = 0;
        let mut notes = cli::fix::notes(&found);
        // A part of a diff is of no use.
        let has_room = count > 1 || input.length.is_given();
        if !has_room && !found.fixes.is_empty() {
            notes.insert(
                0,
                "The diff is long. Give a limit to get it, or one kernel.".into(),
            );
        }
        Fixed {
            fixes: answer::first(&found.fixes, count, &mut more),
            // Each has a note, which is counted.
            rejected: answer::first(&found.rejected, count, &mut 0),
            diff: (has_room && !found.fixes.is_empty()).then(|| diff.clone()),
            notes: answer::first_notes(&notes, count, &mut more),
            more,
        }
    })
}

impl Answer for Fixed {
    fn lines(&self) -> Vec<String> {
        let title = |fix: &Fix| {
            let kernel = words::kernel_name(&fix.kernel, NAME_CHARACTERS);
            let place = fix
                .edits
                .first()
                .map(|it| format!(" at {}:{}", it.file, it.line));
            format!("In {kernel}{}: {}", place.unwrap_or_default(), fix.title)
        };
        let mut lines: Vec<_> = self.fixes.iter().map(title).collect();
        lines.push(match self.fixes.len() {
            0 => "There is no edit.".into(),
            _ => "Savings are estimates. No file was changed.".into(),
        });
        lines.extend(answer::closing(&self.notes, self.more));
        lines.extend(self.diff.iter().map(|diff| format!("\n{diff}")));
        lines
    }
}
