//! `annotate`: the lines that cost most or have a fault, with their hints.

use anyhow::Result;
use ide::items::LineItem;
use ide::system::files;
use ide::words;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advise;
use crate::mcp::answer::{self, Answer};
use crate::mcp::session::Call;

pub const DESCRIPTION: &str = "Gives the lines that have a fault or cost most, each with its share of \
    the kernel's time and what is wrong with its memory accesses or branches.";
const USUAL_ITEMS: usize = 25;
const CODE_CHARACTERS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    #[serde(flatten)]
    common: advise::Input,
    /// For PTX or a report: give the lines of the CUDA or Python source.
    source: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Annotated {
    /// Those with a fault first, then the costliest.
    lines: Vec<Hinted>,
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Hinted {
    file: String,
    line: u64,
    text: Option<String>,
    hint: String,
    /// Of its kernel's time.
    share: Option<f64>,
    /// `measured` or `predicted`.
    basis: &'static str,
}

pub fn run(Input { common, source }: Input, call: &Call) -> Result<CallToolResult> {
    let analysis = call.analyse(&common.subject, &common.launch, &common.profiles)?;
    let mut notes = analysis.notes();
    notes.extend(analysis.note_on_lines());
    let most = common.length.items(USUAL_ITEMS);
    let (items, others) = if source == Some(true) || files::has_source_name(&analysis.path) {
        let listings = analysis.annotate_source();
        notes.extend(listings.notes);
        worst(listings.files.into_iter().flat_map(|it| it.lines), most)
    } else {
        worst(analysis.annotate(), most)
    };
    let name = analysis.relative(&analysis.path).display().to_string();
    let lines: Vec<_> = items.into_iter().map(|it| Hinted::new(it, &name)).collect();
    common.length.fit(call, USUAL_ITEMS, |count| {
        let mut more = others;
        Annotated {
            lines: answer::first(&lines, count, &mut more),
            notes: answer::first_notes(&notes, count, &mut more),
            more,
        }
    })
}

/// With the count of the others. A library's lines are never all in memory.
fn worst(items: impl Iterator<Item = LineItem>, most: usize) -> (Vec<LineItem>, usize) {
    let weight = |item: &LineItem| f64::from(item.has_findings()) + item.share.unwrap_or(0.0);
    let mut kept = Vec::<LineItem>::new();
    let mut others = 0;
    for item in items.filter(|it| !it.hint.is_empty()) {
        let rank = kept.partition_point(|it| weight(it) >= weight(&item));
        kept.insert(rank, item);
        if kept.len() > most {
            kept.pop();
            others += 1;
        }
    }
    (kept, others)
}

impl Hinted {
    fn new(item: LineItem, file: &str) -> Self {
        let is_measured = item.measurement.is_some() && !item.is_stale();
        Self {
            file: item.file.unwrap_or_else(|| file.into()),
            line: item.line.number(),
            text: item.text.map(|it| words::shortened(&it, CODE_CHARACTERS)),
            hint: item.hint,
            share: item.share,
            basis: if is_measured { "measured" } else { "predicted" },
        }
    }
}

impl Answer for Annotated {
    fn lines(&self) -> Vec<String> {
        let lead = if self.lines.is_empty() && self.more == 0 {
            "No line has a figure."
        } else {
            "Faults first, then by share of the kernel's time. Figures after ~ are predicted."
        };
        let mut lines = vec![lead.to_string()];
        for Hinted {
            file,
            line,
            text,
            hint,
            ..
        } in &self.lines
        {
            let code = text.as_ref().map(|code| format!("\n   > {code}"));
            lines.push(format!("{file}:{line}: {hint}{}", code.unwrap_or_default()));
        }
        lines.extend(answer::closing(&self.notes, self.more));
        lines
    }
}
