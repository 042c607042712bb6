//! The first page of a report: its kernels by time, the advice, its hottest lines, its launches,
//! and what it lacks.

pub mod trace;

use analysis::measurement::Metric;
use analysis::run::total;
use base::{Line, SourceChain};
use serde::Serialize;

use super::advice::{Advice, Report};
use super::items::{KernelItem, LineItem};
use super::launches::{self, LaunchItem};
use super::line_map::LineMap;
use super::program::Program;
use super::words;

const HOT_LINES: usize = 10;
const MAX_ADVICE: usize = 50;

pub struct Overview {
    pub summary: String,
    pub kernels: Vec<Located<TimedKernel>>,
    pub advice: Vec<Located<Advice>>,
    /// What to say after the advice.
    pub remarks: Vec<String>,
    pub lines: Vec<Located<LineItem>>,
    pub launches: Vec<LaunchItem>,
    pub notes: Vec<String>,
    pub missing: Option<Missing>,
}

pub struct Located<T> {
    pub item: T,
    /// An index into the program's texts, and a line there.
    pub ptx: Option<(usize, Line)>,
    pub source: SourceChain,
}

#[derive(Serialize)]
pub struct TimedKernel {
    #[serde(flatten)]
    pub item: KernelItem,
    /// For people.
    pub time: Option<String>,
    /// Of all the report's kernels, from 0 to 1.
    pub time_share: Option<f64>,
}

#[derive(Serialize)]
pub struct Missing {
    pub message: String,
    pub commands: Vec<String>,
    /// The kernel's note that it is made from.
    #[serde(skip)]
    note: String,
}

impl Overview {
    pub fn new(program: &Program) -> Self {
        let items = program.kernel_items(None);
        let all_time = total(items.iter().filter_map(|item| item.total_time_ns));
        let launches: Vec<_> = program
            .profiles
            .iter()
            .flat_map(|report| launches::of_report(report, |_| true))
            .collect();
        let lines = hottest_lines(program);

        let count = |count: usize, noun: &str| words::counted(count as u64, noun);
        let launched = format!(
            "{} launch{}",
            launches.len(),
            if launches.len() == 1 { "" } else { "es" }
        );
        let mut summary = vec![count(items.len(), "kernel"), launched];
        if all_time > 0 {
            summary.push(words::duration(all_time));
        }
        summary.extend(
            items
                .iter()
                .find_map(|item| item.kernel.facts.timing.device.as_deref())
                .map(words::printable),
        );

        let missing = lines.is_empty().then(|| missing(&items));
        let mut notes: Vec<_> = program
            .profile_items()
            .into_iter()
            .flat_map(|profile| profile.notes)
            .collect();
        for note in items.iter().flat_map(|item| &item.kernel.notes) {
            let is_told =
                notes.contains(note) || missing.as_ref().is_some_and(|it| it.note == *note);
            if !is_told {
                notes.push(note.clone());
            }
        }
        let kernels = items
            .into_iter()
            .map(|item| kernel(program, item, all_time))
            .collect();
        let report = Report::of_program(program, None);
        let remarks = report.closing(usize::MAX);
        let advice = report
            .advice
            .into_iter()
            .take(MAX_ADVICE)
            .map(|item| advice_item(program, item))
            .collect();
        Self {
            summary: summary.join(" · "),
            kernels,
            advice,
            remarks,
            lines,
            launches,
            notes,
            missing,
        }
    }

    /// As one message, for a client that has no page for it.
    pub fn brief(&self) -> String {
        let slowest = self
            .kernels
            .iter()
            .take(3)
            .map(|it| format!("{}: {}.", it.item.item.short_name, it.item.item.summary));
        let missing = self
            .missing
            .iter()
            .map(|it| format!("{} {}", it.message, it.commands.join(" && ")));
        std::iter::once(format!("{}.", self.summary))
            .chain(slowest)
            .chain(missing)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl<T> Located<T> {
    /// At a line of a kernel's PTX, or else at its start.
    fn in_kernel(program: &Program, kernel: &str, line: Option<Line>, item: T) -> Self {
        for (index, text) in program.texts.iter().enumerate() {
            let Some(entry) = text.entries().find(|entry| &*entry.name == kernel) else {
                continue;
            };
            let document = &text.view.document;
            let line = line.unwrap_or_else(|| document.line_at(entry.name_range.start));
            let function = document.function_at(document.statements_on(line.alone()).start);
            let map = LineMap::of_function(&text.view, function.as_ref().unwrap_or(entry));
            return Self {
                item,
                ptx: Some((index, line)),
                source: map.source_near(line).cloned().unwrap_or_default(),
            };
        }
        Self {
            item,
            ptx: None,
            source: Vec::new(),
        }
    }
}

fn kernel(program: &Program, item: KernelItem, all_time: u64) -> Located<TimedKernel> {
    let time = item
        .total_time_ns
        .map(words::duration)
        .or(item.cycles.map(|cycles| words::counted(cycles, "cycle")));
    let time_share = match item.total_time_ns {
        Some(time) if all_time > 0 => Some(time as f64 / all_time as f64),
        _ => None,
    };
    Located::in_kernel(
        program,
        &item.name.clone(),
        None,
        TimedKernel {
            item,
            time,
            time_share,
        },
    )
}

/// The item itself knows which line of a chain of inlined calls is the user's.
fn advice_item(program: &Program, item: Advice) -> Located<Advice> {
    let mut located = Located::in_kernel(program, &item.kernel.clone(), item.line, item);
    if let Some(place) = &located.item.source {
        located
            .source
            .retain(|(file, line)| file.path == place.file && *line == place.line);
    }
    located
}

fn hottest_lines(program: &Program) -> Vec<Located<LineItem>> {
    let mut lines = Vec::new();
    for (index, view) in program.views().into_iter().enumerate() {
        for found in view.hottest(Metric::Cost, None, HOT_LINES, |_| true) {
            let ptx = Some((index, found.line));
            let source = view.source_of(&found);
            lines.push(Located {
                item: crate::ptx_lines::measured_item(view, found),
                ptx,
                source,
            });
        }
    }
    lines.sort_by(|a, b| {
        b.item
            .value(Metric::Cost)
            .total_cmp(&a.item.value(Metric::Cost))
    });
    lines.truncate(HOT_LINES);
    lines
}

fn missing(kernels: &[KernelItem]) -> Missing {
    let lacks = if kernels.iter().all(|kernel| kernel.line.is_none()) {
        "holds no PTX"
    } else {
        "has no hot lines"
    };
    let note = kernels.iter().find_map(|it| it.kernel.notes.first());
    let note = note.cloned().unwrap_or_default();
    // A note on what a report lacks ends in the one command that records it.
    let (reason, commands) = match note.strip_suffix("`.").and_then(|it| it.rsplit_once(" `")) {
        Some((reason, command)) => (format!("{reason}:"), vec![command.into()]),
        None => (note.clone(), Vec::new()),
    };
    Missing {
        message: format!("This report {lacks}. {reason}").trim_end().into(),
        commands,
        note,
    }
}
