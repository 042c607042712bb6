//! Why a kernel spills: the lines that spill and reload, the live registers of each line, and their
//! peak.

use std::cmp::Reverse;
use std::ops::Range;

use analysis::local_code::StatementCode;
use base::{Line, file_name};
use ptx::Function;

use super::{View, words};

/// Starts the target of a link to a line of the text itself. Whoever knows the text's address puts
/// that in.
pub const LINE_LINK: &str = "](#L";

/// One statement of the buffer, as a local ptxas built it.
#[derive(Debug, Clone, PartialEq)]
pub struct Pressure {
    pub statement: usize,
    pub line: Line,
    /// `None` without nvdisasm.
    pub live_registers: Option<u32>,
    pub spilled_bytes: u64,
    pub reloaded_bytes: u64,
    /// Whether it is the first of its function with the most live registers.
    pub is_peak: bool,
}

/// The statements that have machine code, in order. Empty unless a local build has the function as
/// it stands.
pub fn of_function(view: &View, function: &Function) -> Vec<Pressure> {
    let Some(code) = view.builds.code_of(&view.document, function) else {
        return Vec::new();
    };
    let pressure = |(
        number,
        &StatementCode {
            live_registers,
            spilled_bytes,
            reloaded_bytes,
            ..
        },
    )| {
        let statement = function.statements.start + number;
        let line = view.document.statement(statement).last_line();
        Pressure {
            statement,
            line,
            live_registers,
            spilled_bytes,
            reloaded_bytes,
            is_peak: false,
        }
    };
    let mut all: Vec<_> = code.map(pressure).collect();
    if let Some(peak) = all
        .iter_mut()
        .filter(|it| it.live_registers.is_some())
        .min_by_key(|it| Reverse(it.live_registers))
    {
        peak.is_peak = true;
    }
    all
}

/// Those that get a hint: the spills and their peak, or with the setting every one.
pub fn shown_on(view: &View, lines: Range<Line>) -> Vec<Pressure> {
    if view.builds.builds.is_empty() {
        return Vec::new();
    }
    let functions = view
        .document
        .functions_in(view.document.statements_on(lines.clone()));
    functions
        .flat_map(|function| shown(view, &function))
        .filter(|it| lines.contains(&it.line))
        .collect()
}

fn shown(view: &View, function: &Function) -> Vec<Pressure> {
    let mut all = of_function(view, function);
    let has_spills = all.iter().any(Pressure::has_spills);
    let shows_all = view.settings.hints.live_registers;
    all.retain(|it| {
        it.has_spills() || it.is_peak && has_spills || shows_all && it.live_registers.is_some()
    });
    all
}

/// Markdown, for the kernel's hover.
pub fn summary(view: &View, entry: &Function) -> Vec<String> {
    let link = |line: Line| format!("[line {line}{LINE_LINK}{line})");
    let all = of_function(view, entry);
    let peak = all.iter().find(|it| it.is_peak).and_then(|peak| {
        let source = view.document.statement(peak.statement).source().pop();
        let source =
            source.map(|(file, line)| format!(" ({}:{line})", words::prose(file_name(&file.path))));
        Some(format!(
            "Live registers peak at {} on {}{}.",
            peak.live_registers?,
            link(peak.line),
            source.unwrap_or_default()
        ))
    });
    let first = |verb: &str, bytes: fn(&Pressure) -> u64| {
        let lines: Vec<_> = all.iter().filter(|it| bytes(it) > 0).collect();
        Some(format!(
            "It {verb} on {}, first on {}.",
            words::counted(lines.len() as u64, "line"),
            link(lines.first()?.line)
        ))
    };
    let spills = first("spills", |it| it.spilled_bytes);
    let reloads = first("reloads", |it| it.reloaded_bytes);
    peak.into_iter().chain(spills).chain(reloads).collect()
}

impl Pressure {
    pub fn has_spills(&self) -> bool {
        self.spilled_bytes > 0 || self.reloaded_bytes > 0
    }

    /// A sentence for its hover.
    pub fn explain(&self) -> Option<String> {
        let peak = if self.is_peak {
            ", the most in this function"
        } else {
            ""
        };
        let live = self
            .live_registers
            .map(|count| format!("Live registers: {count}{peak}."));
        let spills = self.has_spills().then(|| {
            let spilled = words::bytes(self.spilled_bytes);
            let reloaded = words::bytes(self.reloaded_bytes);
            format!("For lack of registers, each thread spills {spilled} to local memory here and reloads {reloaded}.")
        });
        live.into_iter()
            .chain(spills)
            .reduce(|live, spills| format!("{live} {spills}"))
    }
}
