//! `advise`: the time, the limit, and what to change first.

use anyhow::Result;
use ide::advice::{Advice, Report, Verdict};
use ide::estimate_words::EstimateItem;
use ide::facade::{self, Analysis};
use ide::overview::trace::{self, TraceAdvice};
use ide::words;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::{self, Answer, Length, NAME_CHARACTERS};
use crate::mcp::arguments::{Launch, Profiles, Subject};
use crate::mcp::session::Call;

pub const DESCRIPTION: &str = "Start here. Gives each GPU kernel's time and what limits it, and the \
    changes that would save most, each with its file:line. It uses a profile if it finds one, and \
    else estimates. Needs no GPU.";
const USUAL_ITEMS: usize = 5;
const CODE_CHARACTERS: usize = 120;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(flatten)]
    pub profiles: Profiles,
    #[serde(flatten)]
    pub length: Length,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Advised {
    /// Those with advice first.
    kernels: Vec<Kernel>,
    /// The most worthwhile first.
    advice: Vec<Item>,
    /// For a trace, which tells which kernel to tune and not how.
    trace: Option<Trace>,
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

#[derive(Serialize, JsonSchema)]
struct Kernel {
    name: String,
    /// Of one launch.
    time: Option<String>,
    /// Of the time: `measured` or `predicted`.
    basis: Option<&'static str>,
    limit: Option<String>,
    estimate: Option<EstimateItem>,
    /// Its index in the report.
    #[serde(skip)]
    build: usize,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    #[serde(flatten)]
    advice: Advice,
    /// The code on its line.
    text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Trace {
    overview: String,
    advice: Vec<trace::Item>,
    next_command: String,
}

pub fn run(input: Input, call: &Call) -> Result<CallToolResult> {
    let analysis = call.analyse(&input.subject, &input.launch, &input.profiles)?;
    let advised = analysis.advise(input.length.items(USUAL_ITEMS));
    input.length.fit(call, USUAL_ITEMS, |count| {
        let mut notes = Vec::new();
        let mut answer = match &advised {
            facade::Advised::Kernels(report) => {
                notes = report.closing(usize::MAX);
                Advised::of_kernels(&analysis, report, count)
            }
            facade::Advised::Trace(advice) => Advised::of_trace(advice, count),
        };
        notes.extend(analysis.notes());
        answer.notes = answer::first_notes(&notes, count, &mut answer.more);
        answer
    })
}

impl Advised {
    fn of_kernels(analysis: &Analysis, report: &Report, count: usize) -> Self {
        let mut answer = Self::default();
        let shown = answer::first(&report.advice, count, &mut answer.more);
        let with_advice = shown.iter().map(|item| item.build);
        let mut builds = Vec::new();
        for build in with_advice.chain(0..report.kernels.len()) {
            if builds.len() < count.max(1) && !builds.contains(&build) {
                builds.push(build);
            }
        }
        answer.more += report.kernels.len() - builds.len();
        let kernel = |build| Kernel::new(&report.kernels[build], build);
        answer.kernels = builds.into_iter().map(kernel).collect();
        answer.advice = shown
            .into_iter()
            .map(|it| Item::new(analysis, it))
            .collect();
        answer
    }

    fn of_trace(advice: &TraceAdvice, count: usize) -> Self {
        let mut answer = Self::default();
        let all: Vec<_> = advice.items().cloned().collect();
        answer.trace = Some(Trace {
            overview: advice.overview.clone(),
            advice: answer::first(&all, count, &mut answer.more),
            next_command: advice.next_step.command.clone(),
        });
        answer
    }
}

impl Answer for Advised {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(trace) = &self.trace {
            lines.push(trace.overview.clone());
            let item = |it: &trace::Item| format!("{}: {} Fix: {}", it.title, it.message, it.cure);
            lines.extend(trace.advice.iter().map(item));
            lines.push(format!("Next: {}", trace.next_command));
        }
        // Each kernel is introduced before its first item.
        let mut kernels = self.kernels.iter().peekable();
        for (index, item) in self.advice.iter().enumerate() {
            let kernel = kernels.next_if(|it| it.build == item.advice.build);
            lines.extend(kernel.map(Kernel::text));
            lines.push(format!("{}. {}", index + 1, item.text()));
        }
        lines.extend(kernels.map(Kernel::text));
        lines.extend(answer::closing(&self.notes, self.more));
        lines
    }
}

impl Kernel {
    fn new(verdict: &Verdict, build: usize) -> Self {
        let basis = if verdict.is_timed {
            "measured"
        } else {
            "predicted"
        };
        Self {
            name: words::kernel_name(&verdict.name, NAME_CHARACTERS),
            time: verdict.time.clone(),
            basis: verdict.time.is_some().then_some(basis),
            limit: verdict.limit.clone(),
            estimate: verdict.estimate.clone(),
            build,
        }
    }

    fn text(&self) -> String {
        let mut text = match self.time.as_ref().zip(self.basis) {
            Some((time, basis)) => format!("{}: {time}, {basis}.", self.name),
            None => format!("{}: time unknown.", self.name),
        };
        if let Some(limit) = &self.limit {
            text += &format!(" {limit}");
        }
        if let Some(estimate) = self.estimate.as_ref().filter(|it| !it.assumed.is_empty()) {
            text += &format!(" Assumed: {}.", words::list(estimate.assumed.clone()));
        }
        text
    }
}

impl Item {
    /// With one place, which is where a reader should look.
    fn new(analysis: &Analysis, mut advice: Advice) -> Self {
        let pointer = analysis.pointer(&advice);
        advice.source = None;
        advice.file = pointer.as_ref().map(|it| it.path.display().to_string());
        advice.line = pointer.as_ref().map(|it| it.line);
        let code = pointer.and_then(|it| it.code);
        let text = code.map(|code| words::shortened(&words::printable(&code), CODE_CHARACTERS));
        Self { advice, text }
    }

    fn text(&self) -> String {
        let advice = &self.advice;
        let place = match (advice.file.as_ref().zip(advice.line), advice.offset) {
            (Some((file, line)), _) => format!(" at {file}:{line}"),
            (None, Some(offset)) => format!(" at {offset:#06x}"),
            (None, None) => String::new(),
        };
        let mut kernel = words::kernel_name(&advice.kernel, NAME_CHARACTERS);
        if let Some(configuration) = &advice.configuration {
            kernel += &format!(" ({configuration})");
        }
        let code = self.text.as_ref().map(|code| format!("\n   > {code}"));
        format!(
            "{}{place} in {kernel}: {}{}\n   {}\n   Fix: {}",
            advice.kind.name(),
            advice.worth_text(),
            code.unwrap_or_default(),
            advice.message,
            advice.cure
        )
    }
}
