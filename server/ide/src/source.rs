//! Measurements of PTX, summed on the lines of the CUDA or Python that it came from.

mod baseline;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use analysis::join::MeasuredLine;
use analysis::measurement::{Load, Measurement, Metric};
use analysis::recording::is_same_text;
use base::{Line, SourceChain, SourceFile, lacks_caller, names, own_frame};
use parking_lot::Mutex;
use ptx::Function;
use ropey::Rope;

use super::compare::Baseline;
use super::compiled::lines::CompiledLines;
use super::hints::{Earlier, Hint, MAX_HINTS};
use super::items::LineItem;
use super::program::Program;
use super::settings::Hints;
use super::{View, compiled, line_hover, words};

/// Measured lines are large, so a text is read this many statements at a time.
const WINDOW: usize = 10_000;

/// The measured lines of one source file, in order.
#[derive(Default)]
pub struct SourceLines(pub Vec<SourceLine>);

/// A source file as it was when its profiles were selected.
pub struct SourceView {
    pub program: Program,
    /// The text that `lines` count in. `None` if no run is of this text.
    text: Option<Rope>,
    lines: SourceLines,
    /// The same lines in the baseline.
    earlier: BTreeMap<Line, Earlier>,
    /// With the text that they were last asked for.
    compiled: Mutex<Option<(Rope, Arc<CompiledLines>)>>,
}

pub struct SourceLine {
    pub line: Line,
    /// The kernel that spends the most here. Shares of different kernels do not add up.
    pub kernel: Option<Arc<str>>,
    pub other_kernels: usize,
    pub measurement: Measurement,
    pub instructions: usize,
    /// Its costliest instruction: an index into the views, and its line.
    pub ptx: (usize, Line),
    ptx_cost: u64,
    /// The part of its cost that is in another of the author's files.
    passed_on: u64,
    is_in_kernels_file: bool,
}

impl SourceView {
    pub fn new(mut program: Program, text: &Rope, baseline: Option<Arc<Baseline>>) -> Self {
        for ptx in program.texts.iter_mut().filter(|_| baseline.is_some()) {
            ptx.view = Arc::new(ptx.view.with_baseline(baseline.clone()));
        }
        let found = program.source.as_ref().filter(|found| found.is_current);
        let is_file =
            |file: &Arc<SourceFile>| found.is_some_and(|found| found.recorded.contains(&file.path));
        let lines = found
            .map(|_| SourceLines::new(&program.views(), is_file, None))
            .filter(|lines| lines.fit(text));
        let earlier = lines
            .iter()
            .flat_map(|lines| baseline::earlier_lines(&program.views(), lines, is_file))
            .collect();
        let text = lines.is_some().then(|| text.clone());
        Self {
            text,
            lines: lines.unwrap_or_default(),
            earlier,
            program,
            compiled: Mutex::default(),
        }
    }

    /// The kernels of the PTX that the file became.
    pub fn entries(&self) -> impl Iterator<Item = (&View, &Function)> {
        self.program
            .texts
            .iter()
            .flat_map(|ptx| ptx.entries().map(|entry| (&*ptx.view, entry)))
    }

    /// A measurement wins over a prediction on its line.
    pub fn hints(&self, text: &Rope, lines: Range<Line>, shown: &Hints) -> Vec<Hint> {
        let inside = self
            .lines(text)
            .into_iter()
            .flat_map(|all| &all.0)
            .filter(|found| lines.contains(&found.line));
        let hint = |found: &SourceLine| {
            Hint::new(
                found.line,
                &found.measurement,
                self.earlier.get(&found.line),
                shown,
            )
        };
        let mut hints = self.compiled(text).hints(lines.clone(), shown);
        if let Some(measured) = self.lines(text) {
            hints.retain(|predicted| measured.on(predicted.line).is_none());
        }
        hints.extend(inside.filter_map(hint).take(MAX_HINTS));
        hints.sort_by_key(|hint| hint.line);
        hints
    }

    /// Markdown.
    pub fn explain(&self, text: &Rope, line: Line) -> Option<String> {
        let earlier = self.earlier.get(&line).and_then(Earlier::explain);
        match self.lines(text).and_then(|lines| lines.on(line)) {
            Some(measured) => Some(measured.explain() + &earlier.unwrap_or_default()),
            None => self.compiled(text).explain(line),
        }
    }

    /// Markdown, for the name of a compiled kernel or else for the line.
    pub fn hover(&self, text: &Rope, offset: usize) -> Option<String> {
        let line = Line::of_byte(text, offset);
        let code = line.text_in(text)?;
        let (before, after) = code.split_at_checked(offset - text.line_to_byte(line.index()))?;
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let word = before.trim_end_matches(is_in_name).len()
            ..code.len() - after.trim_start_matches(is_in_name).len();
        compiled::kernels::explain(&self.compiled(text).instances, line, &code[word])
            .or_else(|| self.explain(text, line))
    }

    pub fn has_compiled(&self) -> bool {
        self.program
            .texts
            .iter()
            .any(|text| text.compiled.is_some())
    }

    /// What is predicted, on the lines that they have in `text`.
    pub fn compiled(&self, text: &Rope) -> Arc<CompiledLines> {
        if !self.has_compiled() {
            return Arc::default();
        }
        let mut known = self.compiled.lock();
        known.take_if(|(of, _)| of != text);
        let make = || {
            Arc::new(CompiledLines::new(compiled::instances(
                &self.program,
                &text.to_string(),
            )))
        };
        known
            .get_or_insert_with(|| (text.clone(), make()))
            .1
            .clone()
    }

    /// Only while `text` is the text that was measured.
    pub fn lines(&self, text: &Rope) -> Option<&SourceLines> {
        self.text
            .as_ref()
            .is_some_and(|measured| is_same_text(measured, text))
            .then_some(&self.lines)
    }
}

impl SourceLines {
    /// Inlined code counts on its own line and on each line of the file that calls it.
    pub fn new(
        views: &[&View],
        is_file: impl Fn(&Arc<SourceFile>) -> bool,
        kernel: Option<&str>,
    ) -> Self {
        let mut sums = BTreeMap::<_, SourceLine>::new();
        for (index, view) in views.iter().enumerate() {
            for found in all_measured(view)
                .filter(|found| kernel.is_none() || found.kernel.as_deref() == kernel)
            {
                let lines = lines_in_file(view, &found, &is_file);
                if lines.is_empty() {
                    continue;
                }
                let loads = loads_in_file(view, &found, &is_file);
                let chain = view.source_of(&found);
                let is_own = own_frame(&chain).is_some_and(|(file, _)| is_file(file));
                let passed_on = if is_own { 0 } else { found.measurement.cost };
                let is_in_kernels_file = chain.last().is_some_and(|(file, _)| is_file(file));
                for &line in &lines {
                    let waits_for = loads
                        .iter()
                        .filter(|load| !lines.contains(&load.line))
                        .cloned()
                        .collect();
                    let approximate = found.measurement.approximate
                        || lacks_caller(&view.recorded_source(&found));
                    let measurement = Measurement {
                        waits_for,
                        approximate,
                        caused_samples: None,
                        ..found.measurement.clone()
                    };
                    let own = SourceLine {
                        passed_on,
                        is_in_kernels_file,
                        ..SourceLine::new(line, &found, measurement, index)
                    };
                    let key = (line, index, found.kernel.clone());
                    let sum = match sums.remove(&key) {
                        Some(sum) => sum.plus(own),
                        None => own,
                    };
                    sums.insert(key, sum);
                }
            }
        }
        let mut lines: Vec<_> = sums.into_values().collect();
        lines.sort_by(|a, b| {
            a.line
                .cmp(&b.line)
                .then(b.value(Metric::Cost).total_cmp(&a.value(Metric::Cost)))
        });
        lines.dedup_by(|other, kept| {
            kept.other_kernels += usize::from(other.line == kept.line);
            other.line == kept.line
        });
        Self(lines)
    }

    pub fn on(&self, line: Line) -> Option<&SourceLine> {
        self.0
            .binary_search_by_key(&line, |found| found.line)
            .ok()
            .map(|index| &self.0[index])
    }

    /// Worst first. Ties go to the lower line.
    pub fn hottest(&self, metric: Metric) -> Vec<&SourceLine> {
        let mut lines: Vec<_> = self
            .0
            .iter()
            .filter(|found| found.value(metric) > 0.0)
            .collect();
        lines.sort_by(|a, b| b.value(metric).total_cmp(&a.value(metric)));
        lines
    }

    /// A text in which a measured line is blank or missing is not the one that was compiled.
    pub fn fit(&self, text: &Rope) -> bool {
        let has_code = |line: Line| {
            line.text_in(text)
                .is_some_and(|code| !code.trim().is_empty())
        };
        self.0.iter().all(|found| has_code(found.line))
    }
}

impl SourceLine {
    /// Markdown.
    pub fn explain(&self) -> String {
        let kernel = self
            .kernel
            .as_ref()
            .map(|name| words::shortened(&names::qualified_name(name), 80));
        let kernel = kernel
            .map(|name| format!(" in {}", words::code(&name)))
            .unwrap_or_default();
        let others = match self.other_kernels {
            0 => String::new(),
            count => format!(
                " It costs less in {}.",
                words::counted(count as u64, "other kernel")
            ),
        };
        let lines = words::counted(self.instructions as u64, "PTX line");
        format!(
            "The sum of {lines}{kernel}, with the worst findings.{others}\n\n{}",
            line_hover::explain(&self.measurement)
        )
    }

    /// A call that only leads to another file, where the hot lines are. A kernel's own calls are
    /// news unless one is all of it.
    pub fn is_wrapper(&self) -> bool {
        const WHOLE_KERNEL: f64 = 0.9;
        let is_call = self.passed_on > self.measurement.cost / 2;
        is_call && (!self.is_in_kernels_file || self.measurement.share >= Some(WHOLE_KERNEL))
    }

    pub fn item(&self, text: Option<&Rope>) -> LineItem {
        let item = LineItem {
            kernel: self.kernel.clone(),
            ..LineItem::of_source(self.line, text)
        };
        item.with(self.measurement.clone())
    }

    fn new(line: Line, found: &MeasuredLine, measurement: Measurement, view: usize) -> Self {
        let kernel = found.kernel.clone();
        let ptx = (view, found.line);
        let ptx_cost = measurement.cost;
        Self {
            line,
            kernel,
            other_kernels: 0,
            measurement,
            instructions: 1,
            ptx,
            ptx_cost,
            passed_on: 0,
            is_in_kernels_file: false,
        }
    }

    fn plus(self, other: Self) -> Self {
        let measurement = self.measurement.plus(&other.measurement);
        let instructions = self.instructions + 1;
        let passed_on = self.passed_on.saturating_add(other.passed_on);
        Self {
            measurement,
            instructions,
            passed_on,
            ..if other.ptx_cost > self.ptx_cost {
                other
            } else {
                self
            }
        }
    }

    fn value(&self, metric: Metric) -> f64 {
        self.measurement.value(metric)
    }
}

/// The files of the kernels, and the headers of their authors that hold measured lines.
pub fn written_files(views: &[&View]) -> Vec<Arc<SourceFile>> {
    files_of(views, |chain| {
        own_frame(&chain)
            .into_iter()
            .chain(chain.last())
            .cloned()
            .collect()
    })
}

/// A library's files too.
pub fn named_files(views: &[&View]) -> Vec<Arc<SourceFile>> {
    files_of(views, |chain| chain)
}

fn files_of(views: &[&View], frames: impl Fn(SourceChain) -> SourceChain) -> Vec<Arc<SourceFile>> {
    let mut files = BTreeMap::new();
    for view in views {
        for (file, _) in all_measured(view).flat_map(|found| frames(view.source_of(&found))) {
            if !files.contains_key(&file.path) {
                files.insert(file.path.clone(), file);
            }
        }
    }
    files.into_values().collect()
}

fn all_measured(view: &View) -> impl Iterator<Item = MeasuredLine> {
    let count = view.document.statement_count();
    (0..count)
        .step_by(WINDOW)
        .flat_map(move |start| view.measured(start..count.min(start + WINDOW)))
}

/// The innermost first.
fn lines_in_file(
    view: &View,
    found: &MeasuredLine,
    is_file: &impl Fn(&Arc<SourceFile>) -> bool,
) -> Vec<Line> {
    let mut lines = Vec::new();
    for (_, line) in view
        .source_of(found)
        .iter()
        .filter(|(file, _)| is_file(file))
    {
        lines.extend(Some(*line).filter(|line| !lines.contains(line)));
    }
    lines
}

fn loads_in_file(
    view: &View,
    found: &MeasuredLine,
    is_file: &impl Fn(&Arc<SourceFile>) -> bool,
) -> Vec<Load> {
    let in_file = |load: &Load| {
        let line = *lines_in_file(view, &view.measured_on(load.line)?, is_file).first()?;
        Some(Load {
            line,
            space: load.space,
        })
    };
    found
        .measurement
        .waits_for
        .iter()
        .filter_map(in_file)
        .collect()
}
