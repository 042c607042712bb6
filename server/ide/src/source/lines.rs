//! The projection onto a source file as it is now: measurements and predictions, moved through the
//! edits since they were made.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ::source::{LineMap, has_same_code};
use analysis::measurement::Metric;
use base::{Line, SourceFile, names};
use ropey::Rope;

use super::{baseline, measured};
use crate::compiled::{self, Instance};
use crate::diagnostics::Diagnostic;
use crate::hints::{self, Earlier, Hint};
use crate::line_item::{LineItem, SourcePlace};
use crate::program::Program;
use crate::projection::row::{InstructionId, Row};
use crate::projection::{Projection, hint};
use crate::settings::Hints;
use crate::words;

/// The text that a run measured, with the figures on its lines.
pub struct MeasuredText {
    text: String,
    /// The paths under which compilers recorded the file.
    recorded: Vec<String>,
    lines: Projection,
    /// The same lines in the baseline.
    earlier: BTreeMap<Line, Earlier>,
}

/// How the text differs from the one that was measured.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Change {
    None,
    /// Only in comments and blank space, so the figures hold.
    Layout,
    /// The figures are shown as past ones.
    Code,
    /// The measured text is unknown or too unlike, so no figure is shown.
    #[default]
    Unknown,
}

#[derive(Default)]
pub struct SourceLines {
    pub text: Rope,
    pub instances: Vec<Instance>,
    pub change: Change,
    /// From the measured text to this one.
    edits: LineMap,
    recorded: Vec<String>,
    measured: Projection,
    earlier: BTreeMap<Line, Earlier>,
    /// With the predictions, which take time and which a status does not need.
    all: OnceLock<Projection>,
}

impl MeasuredText {
    /// Of all kernels, or of the one with this symbol. `None` if no run's text is known.
    pub fn new(program: &Program, kernel: Option<&str>) -> Option<Self> {
        let found = program.source.as_ref()?;
        let text = found.text.as_ref()?;
        let views = program.views();
        let is_file = |file: &Arc<SourceFile>| found.recorded.contains(&file.path);
        let lines = measured::project(program, &is_file, kernel);
        if !measured::fits(&lines, text) {
            return None;
        }
        Some(Self {
            text: text.to_string(),
            recorded: found.recorded.clone(),
            earlier: baseline::earlier_lines(&views, &lines, is_file),
            lines,
        })
    }

    fn change(&self, present: &str, edits: &LineMap) -> Change {
        let path = self.recorded.first().map_or("", String::as_str);
        if has_same_code(path, &self.text, present) {
            return if edits.is_unchanged() {
                Change::None
            } else {
                Change::Layout
            };
        }
        // In another text, lines such as `}` would still find a match.
        let count = self.text.trim_end().lines().count();
        let kept = (0..count).filter_map(|index| edits.present(Line::from_index(index)));
        if 2 * kept.count() >= count {
            Change::Code
        } else {
            Change::Unknown
        }
    }
}

impl SourceLines {
    /// Of all kernels, or of the one with this symbol.
    pub fn new(
        program: &Program,
        measured: Option<&MeasuredText>,
        text: &Rope,
        kernel: Option<&str>,
    ) -> Self {
        let mut lines = Self {
            text: text.clone(),
            ..Self::default()
        };
        if program.texts.is_empty() && measured.is_none() {
            return lines;
        }
        let present = text.to_string();
        lines.instances = compiled::instances(program, &present);
        if let Some(kernel) = kernel {
            lines.instances.retain(|it| &*it.entry.name == kernel);
        }
        if let Some(measured) = measured {
            lines.follow(measured, &present);
        }
        lines
    }

    fn follow(&mut self, measured: &MeasuredText, present: &str) {
        self.edits = LineMap::new(&measured.text, present);
        self.change = measured.change(present, &self.edits);
        if self.change == Change::Unknown {
            return;
        }
        self.recorded.clone_from(&measured.recorded);
        self.measured = measured.lines.following(&self.edits);
        if self.change == Change::Code {
            self.measured.mark_stale();
            return;
        }
        for (&line, earlier) in &measured.earlier {
            if let Some(line) = self.edits.present(line) {
                self.earlier.insert(line, earlier.clone());
            }
        }
    }

    pub fn measured(&self) -> &Projection {
        &self.measured
    }

    pub fn all(&self) -> &Projection {
        if self.instances.is_empty() {
            return &self.measured;
        }
        self.all.get_or_init(|| {
            let mut rows = self.measured.rows().to_vec();
            rows.extend(compiled::rows(&self.instances));
            Projection::new(rows)
        })
    }

    /// Where a place in the measured text is now. `None` if it is edited, or in another file.
    pub fn present_line(&self, place: &SourcePlace) -> Option<Line> {
        if !self.recorded.contains(&place.file) {
            return None;
        }
        self.edits.present(place.line)
    }

    /// Where a line is now that a kernel was compiled from. `None` if it is edited.
    pub fn moved_line(&self, symbol: &str, compiled: Line) -> Option<Line> {
        match self.instances.iter().find(|it| &*it.entry.name == symbol) {
            Some(instance) => instance.map.present(compiled),
            None => self.edits.present(compiled),
        }
    }

    pub fn hints(&self, lines: Range<Line>, shown: &Hints) -> Vec<Hint> {
        let earlier = |row: &Row| self.earlier.get(&row.line).cloned();
        hint::of_lines(self.all().within(lines), earlier, shown)
    }

    /// One for each line that has a figure.
    pub fn items(&self) -> Vec<LineItem> {
        let lines = self.all().lines();
        lines.filter_map(|rows| self.item(rows)).collect()
    }

    /// The worst lines of all kernels, or of the one with this symbol.
    pub fn hottest(&self, metric: Metric, kernel: Option<&str>, limit: usize) -> Vec<LineItem> {
        let rows = self.all().hottest(metric, kernel).into_iter().take(limit);
        rows.filter_map(|row| self.item(std::slice::from_ref(row)))
            .collect()
    }

    /// What ptxas says of the code.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        compiled::diagnostics::diagnostics(&self.instances, &self.text)
    }

    /// Markdown.
    pub fn explain(&self, line: Line) -> Option<String> {
        let Some(mut text) = explain_measured(self.measured.on(line)) else {
            return compiled::line_hover::explain(&self.instances, self.all().on(line));
        };
        text.extend(self.earlier.get(&line).and_then(Earlier::explain));
        Some(text)
    }

    /// The instance and the PTX line that a source line leads to: its kernel, its worst
    /// instruction, or its first. `wanted` picks one of a kernel's instances.
    pub fn compiled_ptx(&self, line: Line, wanted: Option<usize>) -> Option<(&Instance, Line)> {
        let wanted = wanted.and_then(|index| self.instances.get(index));
        let mut instances = wanted.into_iter().chain(&self.instances);
        if let Some(instance) = instances.find(|instance| instance.line() == Some(line)) {
            let document = &instance.view.document;
            return Some((instance, document.line_at(instance.entry.name_range.start)));
        }
        if let Some((row, statement)) = worst_statement(self.all().on(line))
            && let Some(variant) = &row.variant
        {
            let instance = &self.instances[variant.index];
            let statement = instance.view.document.statement(statement);
            return Some((instance, statement.last_line()));
        }
        let instances = self.instances.iter();
        let firsts = instances.filter_map(|it| Some((it.first_code_from(line)?, it)));
        let ((_, ptx_line), instance) = firsts.min_by_key(|((own, _), _)| *own)?;
        Some((instance, ptx_line))
    }

    fn item(&self, rows: &[Row]) -> Option<LineItem> {
        LineItem::of_source(rows.first()?.line, Some(&self.text)).with_figures(rows)
    }
}

/// A predicted fault, or else a spill, or else a clean access.
fn worst_statement(rows: &[Row]) -> Option<(&Row, usize)> {
    let predicted = hint::worst_predicted(rows).into_iter().next();
    match (predicted, hint::worst_pressure(rows)) {
        (Some((row, access)), _) if access.is_finding() => Some((row, access.statement)),
        (_, Some((row, pressure))) => Some((row, pressure.statement)),
        (predicted, None) => predicted.map(|(row, access)| (row, access.statement)),
    }
}

/// Markdown, from the measured rows of one line.
fn explain_measured(rows: &[Row]) -> Option<String> {
    let (first, others) = rows.split_first()?;
    let measured = first.measured.as_ref()?;
    let noun = match first.instruction {
        InstructionId::Statement(_) => "PTX line",
        InstructionId::Machine(_) => "instruction",
    };
    let count = words::counted(measured.instructions as u64, noun);
    let mut text = format!("The sum of {count}");
    if let Some(symbol) = &first.kernel {
        let name = words::shortened(&names::qualified_name(symbol), 80);
        text += &format!(" in {}", words::code(&name));
    }
    text += ", with the worst findings.";
    if !others.is_empty() {
        let others = words::counted(others.len() as u64, "other kernel");
        text += &format!(" It costs less in {others}.");
    }
    let figures = hints::explain(&measured.measurement);
    Some(format!("{figures}\n\n{text}"))
}
