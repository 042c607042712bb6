//! Why a kernel spills: the lines that spill and reload, the live registers of each line, and their
//! peak.

use std::cmp::Reverse;

use base::{Line, file_name};
use ptx::Function;

use super::projection::row::Pressure;
use super::{View, words};

/// Starts the target of a link to a line of the text itself. Whoever knows the text's address puts
/// that in.
pub const LINE_LINK: &str = "](#L";

/// The statements that have machine code, in order. Empty unless a local build has the function as
/// it stands.
pub fn of_function(view: &View, function: &Function) -> Vec<Pressure> {
    let Some(code) = view.builds.code_of(&view.document, function) else {
        return Vec::new();
    };
    let mut all = Vec::new();
    for (number, code) in code {
        all.push(Pressure {
            statement: function.statements.start + number,
            live_registers: code.live_registers,
            spilled_bytes: code.spilled_bytes,
            reloaded_bytes: code.reloaded_bytes,
            is_peak: false,
        });
    }
    let counted = all.iter_mut().filter(|it| it.live_registers.is_some());
    if let Some(peak) = counted.min_by_key(|it| Reverse(it.live_registers)) {
        peak.is_peak = true;
    }
    all
}

/// Those that get a hint: the spills and their peak, or with the setting every one.
pub fn shown(view: &View, function: &Function) -> Vec<Pressure> {
    let mut all = of_function(view, function);
    let has_spills = all.iter().any(Pressure::has_spills);
    let shows_all = view.settings.hints.live_registers;
    all.retain(|it| {
        it.has_spills() || it.is_peak && has_spills || shows_all && it.live_registers.is_some()
    });
    all
}

/// Markdown, for the kernel's hover. `line_of` gives a statement's line in the file that is shown.
pub fn summary(
    view: &View,
    entry: &Function,
    line_of: impl Fn(usize) -> Option<Line>,
) -> Vec<String> {
    let link = |line: Line| format!("[line {line}{LINE_LINK}{line})");
    let all = of_function(view, entry);
    let mut sentences = Vec::new();
    if let Some(peak) = all.iter().find(|it| it.is_peak)
        && let Some(count) = peak.live_registers
    {
        let statement = view.document.statement(peak.statement);
        let line = line_of(peak.statement);
        let mut place = String::new();
        if let Some(line) = line {
            place = format!(" on {}", link(line));
        }
        if line == Some(statement.last_line())
            && let Some((file, line)) = statement.source().pop()
        {
            place += &format!(" ({}:{line})", words::prose(file_name(&file.path)));
        }
        sentences.push(format!("Live registers peak at {count}{place}."));
    }
    let mut add = |verb: &str, bytes: fn(&Pressure) -> u64| {
        let moving = all.iter().filter(|it| bytes(it) > 0);
        let mut lines: Vec<_> = moving.filter_map(|it| line_of(it.statement)).collect();
        lines.sort_unstable();
        lines.dedup();
        if let Some(&first) = lines.first() {
            let count = words::counted(lines.len() as u64, "line");
            sentences.push(format!("It {verb} on {count}, first on {}.", link(first)));
        }
    };
    add("spills", |it| it.spilled_bytes);
    add("reloads", |it| it.reloaded_bytes);
    sentences
}

/// Sentences for a statement's hover.
pub fn explain(pressure: &Pressure) -> Option<String> {
    let mut sentences = Vec::new();
    if let Some(count) = pressure.live_registers {
        let peak = if pressure.is_peak {
            ", the most in this function"
        } else {
            ""
        };
        sentences.push(format!("Live registers: {count}{peak}."));
    }
    if pressure.has_spills() {
        let spilled = words::bytes(pressure.spilled_bytes);
        let reloaded = words::bytes(pressure.reloaded_bytes);
        sentences.push(format!(
            "For lack of registers, each thread spills {spilled} to local memory here and reloads \
             {reloaded}."
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
