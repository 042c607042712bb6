//! Profiles, kernels and lines as the JSON output and the protocol's own requests give them.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use analysis::compilation::{Compiled, Currency};
use analysis::evidence::Candidate;
use analysis::join::{Match, MeasuredLine};
use analysis::kernel::{Assumptions, Kernel};
use analysis::measurement::{Measurement, Metric};
use analysis::run::total;
use base::{Arch, Line, Occupancy, SourceChain, SourceFile, names, own_frame};
use profiles::RuleResult;
use ptx::Function;
use ropey::Rope;
use serde::Serialize;
use serde_json::Value;

use super::advice::limit::{self, Busiest};
use super::advice::{Coverage, Kind};
use super::findings::Grade;
use super::hints::{self, Earlier, Hint, Part};
use super::predictions::{self, Predicted, PredictedLine};
use super::provenance::{self, PassedOverItem};
use super::settings::Hints;
use super::{View, compiled, hottest, kernel_hover, launch_choice, registers, words};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ProfileItem {
    pub path: String,
    pub format: &'static str,
    #[serde(rename = "match")]
    pub quality: Option<Match>,
    pub coverage: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct KernelItem {
    pub name: Arc<str>,
    pub display_name: String,
    /// Without parameters, and short enough for a list.
    pub short_name: String,
    pub line: Option<Line>,
    pub arch: Option<Arch>,
    pub registers: Option<u32>,
    pub shared_bytes: Option<u64>,
    pub dynamic_shared_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    pub cumulative_stack_bytes: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown_stack: bool,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub block_size: Option<u32>,
    /// Of a configuration in Triton's cache.
    pub warps: Option<u32>,
    pub stages: Option<u32>,
    pub occupancy: Option<Occupancy>,
    pub achieved_occupancy_percent: Option<f64>,
    pub calls: Option<u64>,
    pub total_time_ns: Option<u64>,
    pub cycles: Option<u64>,
    pub dram_bytes: Option<u64>,
    pub bank_conflicts: Option<u64>,
    pub cost: Option<u64>,
    pub unattributed_cost: Option<u64>,
    /// Its instructions that go to global or shared memory, and those with a measurement or a
    /// prediction.
    pub accesses: Option<usize>,
    pub judged_accesses: Option<usize>,
    /// The time was measured, or the code compiled, before the kernel may have changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    pub busiest: Option<Busiest>,
    /// One sentence on what limits it.
    pub limit: Option<String>,
    /// Those of Nsight Compute.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub second_opinions: Vec<RuleResult>,
    pub summary: String,
    pub notes: Vec<String>,
    pub sources: Vec<SourceItem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOverItem>,
    #[serde(skip)]
    pub kernel: Kernel,
}

pub type Rank = (
    Reverse<(Option<(Option<u64>, Option<u64>)>, Option<u64>)>,
    Option<Line>,
);

/// Where some of a kernel's figures are from.
#[derive(Debug, Clone, Serialize)]
pub struct SourceItem {
    pub source: String,
    pub figures: Vec<&'static str>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct LineItem {
    /// The text that `line` counts in, where a profile alone has several.
    pub file: Option<String>,
    pub line: Line,
    /// In characters, from 1.
    pub column: usize,
    pub kernel: Option<Arc<str>>,
    pub text: Option<String>,
    pub source: Option<SourcePlace>,
    #[serde(flatten)]
    pub measurement: Option<Measurement>,
    pub predicted: Option<Predicted>,
    /// These three are from a local build.
    pub live_registers: Option<u32>,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub hint: String,
    /// Those of `hint`.
    #[serde(skip)]
    pub parts: Vec<Part>,
    #[serde(rename = "findings", serialize_with = "as_kinds")]
    pub grades: Vec<Grade>,
    #[serde(skip)]
    pub statement: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SourcePlace {
    pub file: String,
    pub line: Line,
    #[serde(skip)]
    pub recorded: Arc<SourceFile>,
}

fn as_kinds<S: serde::Serializer>(grades: &[Grade], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(
        grades
            .iter()
            .filter(|grade| grade.is_finding())
            .map(|grade| Kind::of(grade.fault)),
    )
}

/// An unknown value is left out, never written as null.
pub fn without_unknowns(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

/// One item for each entry and architecture, the slowest first.
pub fn kernels(view: &View, keep: impl Fn(&Function) -> bool) -> Vec<KernelItem> {
    let mut items = Vec::new();
    for entry in view.entries().filter(|entry| keep(entry)) {
        let mut item = KernelItem::of_entry(view, entry);
        let other_archs = if view.settings.arch.is_none() {
            item.kernel.other_archs.clone()
        } else {
            Vec::new()
        };
        if !other_archs.is_empty() {
            item.kernel.other_archs.clear();
            item.notes = kernel_hover::notes(&item.kernel);
        }
        let line = item.line;
        items.push(item);
        for arch in other_archs {
            let kernel = view.kernel_assuming(
                entry,
                &Assumptions {
                    arch: Some(arch),
                    ..launch_choice::assumptions(view, entry)
                },
            );
            items.push(KernelItem {
                line,
                ..KernelItem::new(Kernel {
                    other_archs: Vec::new(),
                    ..kernel
                })
            });
        }
    }
    // A dump repeats an entry in each module. The measured copy stays.
    let mut seen = rustc_hash::FxHashSet::default();
    items.sort_by_key(|item| item.cost.is_none());
    items.retain(|item| seen.insert((item.name.clone(), item.arch)));
    items.sort_by_cached_key(KernelItem::rank);
    items
}

/// Every line of a kernel with a measurement or a prediction, in order, with the device functions
/// that it ran.
pub fn lines_of_kernel(view: &View, entry: &Function) -> Vec<LineItem> {
    with_predicted(
        view,
        view.measured_in_kernel(entry),
        predictions::functions_of(view, entry).into_iter(),
    )
}

/// The same for some lines of the text.
pub fn lines_in(view: &View, lines: Range<Line>) -> Vec<LineItem> {
    let statements = view.document.statements_on(lines.clone());
    let mut items = with_predicted(
        view,
        view.measured(statements.clone()),
        view.document.functions_in(statements),
    );
    items.retain(|item| lines.contains(&item.line));
    items
}

/// Adds the spills and live registers on some lines to their items, which are in order and stay so.
pub fn add_register_pressure(view: &View, lines: Range<Line>, items: &mut Vec<LineItem>) {
    for pressure in registers::shown_on(view, lines) {
        let index = items
            .binary_search_by_key(&pressure.line, |item| item.line)
            .unwrap_or_else(|index| {
                let statement = pressure.statement;
                let function = view.document.function_at(pressure.statement);
                let item = LineItem::of_statement(
                    view,
                    statement,
                    pressure.line,
                    view.document.statement(statement).source(),
                );
                items.insert(
                    index,
                    LineItem {
                        kernel: function.filter(|it| it.is_entry).map(|it| it.name),
                        ..item
                    },
                );
                index
            });
        let item = &mut items[index];
        let known = |bytes| Some(bytes).filter(|&bytes| bytes > 0);
        item.spill_store_bytes = known(pressure.spilled_bytes);
        item.spill_load_bytes = known(pressure.reloaded_bytes);
        item.live_registers = pressure.live_registers;
        let mut parts = std::mem::take(&mut item.parts);
        hints::add_pressure(&mut parts, &pressure);
        item.set_hint(Some(Hint {
            line: item.line,
            parts,
        }));
    }
}

fn with_predicted(
    view: &View,
    measured: Vec<MeasuredLine>,
    functions: impl Iterator<Item = Function>,
) -> Vec<LineItem> {
    let mut lines: Vec<_> = measured
        .into_iter()
        .map(|found| LineItem::new(view, found))
        .collect();
    for function in functions {
        lines.extend(
            predictions::shown(view, &function)
                .iter()
                .filter_map(|found| LineItem::predicted(view, found)),
        );
    }
    lines.sort_by_key(|line| line.line);
    lines.dedup_by(|predicted, past| {
        let takes_over =
            predicted.line == past.line && predicted.measurement.is_none() && past.is_stale();
        if takes_over {
            past.take_over(predicted);
        }
        takes_over
    });
    lines
}

impl SourcePlace {
    pub fn new((file, line): &(Arc<SourceFile>, Line)) -> Self {
        Self {
            file: file.path.clone(),
            line: *line,
            recorded: file.clone(),
        }
    }
}

impl ProfileItem {
    pub fn new(candidate: &Candidate) -> Self {
        let fit = candidate.fit.as_ref();
        Self {
            path: candidate.recording.path.display().to_string(),
            format: candidate.recording.profile.format.id,
            quality: fit.map(|fit| fit.quality),
            coverage: fit.and_then(|fit| fit.coverage),
            stale: fit.is_some_and(|fit| fit.is_stale),
            notes: provenance::remarks(candidate),
        }
    }
}

pub fn rank(kernel: &Kernel, cost: Option<u64>, line: Option<Line>) -> Rank {
    (Reverse((hottest::time(kernel), cost)), line)
}

/// The signature of a kernel, and its name for a list.
pub fn shown_names(symbol: &str) -> [String; 2] {
    [
        names::signature(symbol).into(),
        words::kernel_name(symbol, 60),
    ]
}

impl KernelItem {
    /// Sorts the slowest first.
    pub fn rank(&self) -> Rank {
        rank(&self.kernel, self.cost, self.line)
    }

    /// With its line in the source file that it was compiled from.
    pub fn in_source(mut self, compiled: &Compiled) -> Self {
        self.line = compiled
            .kernel(&self.name)
            .and_then(|kernel| Some(kernel.definition.as_ref()?.name_line));
        if let Some(configuration) = compiled.compilation.configuration() {
            self.warps = configuration.warps;
            self.stages = configuration.stages;
        }
        self.notes
            .extend(compiled::caveat(compiled.currency).map(String::from));
        self.stale |= compiled.currency != Currency::Current;
        self
    }

    pub fn set_coverage(&mut self, coverage: Option<&Coverage>) {
        self.accesses = coverage.map(|coverage| coverage.accesses);
        self.judged_accesses = coverage.map(|coverage| coverage.judged);
    }

    pub fn of_entry(view: &View, entry: &Function) -> Self {
        let cost = view.kernel_cost(entry);
        Self {
            line: Some(view.document.line_at(entry.name_range.start)),
            cost: cost.map(|cost| cost.cost),
            unattributed_cost: cost
                .map(|cost| total(cost.unattributed.iter().map(|bucket| bucket.1))),
            ..Self::new(view.kernel(entry))
        }
    }

    pub fn new(kernel: Kernel) -> Self {
        Self::named(shown_names(&kernel.name), kernel)
    }

    pub fn named([display_name, short_name]: [String; 2], kernel: Kernel) -> Self {
        let facts = &kernel.facts;
        Self {
            name: kernel.name.clone(),
            display_name,
            short_name,
            line: None,
            arch: kernel.arch,
            registers: facts.resources.registers,
            shared_bytes: facts.resources.shared_bytes,
            dynamic_shared_bytes: facts.resources.dynamic_shared_bytes,
            stack_bytes: facts.resources.stack_bytes,
            cumulative_stack_bytes: facts.resources.cumulative_stack_bytes,
            unknown_stack: facts.resources.unknown_stack,
            spill_store_bytes: facts.resources.spill_store_bytes,
            spill_load_bytes: facts.resources.spill_load_bytes,
            block_size: facts.launch.block_size,
            warps: None,
            stages: None,
            occupancy: facts.launch.occupancy.clone(),
            achieved_occupancy_percent: facts.launch.achieved_occupancy_percent,
            calls: facts.timing.calls,
            total_time_ns: facts.timing.total_time_ns,
            cycles: facts.timing.cycles,
            dram_bytes: facts.counters.dram_bytes,
            bank_conflicts: facts.counters.bank_conflicts,
            cost: None,
            unattributed_cost: None,
            accesses: None,
            judged_accesses: None,
            stale: kernel.is_time_stale,
            sources: kernel
                .provenance
                .iter()
                .cloned()
                .map(|(source, figures)| SourceItem { source, figures })
                .collect(),
            passed_over: PassedOverItem::list(&kernel.passed_over),
            busiest: limit::busiest(&kernel),
            limit: limit::sentence(&kernel),
            second_opinions: facts.counters.rule_results.clone(),
            summary: kernel_hover::summary(&kernel),
            notes: kernel_hover::notes(&kernel),
            kernel,
        }
    }
}

impl LineItem {
    pub fn new(view: &View, found: MeasuredLine) -> Self {
        let item = Self::of_statement(view, found.statement, found.line, view.source_of(&found));
        Self {
            kernel: found.kernel,
            ..item.with(found.measurement)
        }
    }

    /// A line of a source file, with no figures yet.
    pub fn of_source(line: Line, text: Option<&Rope>) -> Self {
        let code = text.and_then(|text| line.text_in(text));
        let indent = code
            .iter()
            .flat_map(|code| code.chars())
            .take_while(|c| c.is_whitespace())
            .count();
        Self {
            line,
            column: 1 + indent,
            text: code.as_deref().map(words::printable),
            ..Self::default()
        }
    }

    pub fn with(mut self, measurement: Measurement) -> Self {
        let hint = Hint::new(self.line, &measurement, None, &Hints::all());
        self.set_hint(hint);
        Self {
            grades: Grade::current(&measurement),
            measurement: Some(measurement),
            ..self
        }
    }

    pub fn set_hint(&mut self, hint: Option<Hint>) {
        (self.hint, self.parts) = hint
            .map(|hint| (hint.text(), hint.parts))
            .unwrap_or_default();
    }

    /// Puts what changed into the hint.
    pub fn compare_with(&mut self, before: &Self) {
        let earlier = Earlier {
            line: before.line,
            measurement: before.measurement.clone().filter(|it| !it.stale),
            grades: before.grades.clone(),
        };
        let earlier = Some(&earlier);
        let shown = &Hints::all();
        let hint = match self
            .measurement
            .as_ref()
            .filter(|measurement| !measurement.stale)
        {
            Some(measurement) => Hint::new(self.line, measurement, earlier, shown),
            None => self
                .grades
                .first()
                .and_then(|&grade| Hint::predicted(self.line, grade, earlier, shown)),
        };
        self.set_hint(hint);
    }

    pub fn value(&self, metric: Metric) -> f64 {
        self.measurement
            .as_ref()
            .map_or(0.0, |measurement| measurement.value(metric))
    }

    /// From 0 (cold) to 4.
    pub fn heat(&self) -> usize {
        hints::heat(
            self.measurement
                .as_ref()
                .filter(|it| !it.stale)
                .and_then(|it| it.share)
                .unwrap_or(0.0),
        )
    }

    pub fn is_stale(&self) -> bool {
        self.measurement
            .as_ref()
            .is_some_and(|measurement| measurement.stale)
    }

    /// Gives a stale line the prediction that speaks for it now.
    fn take_over(&mut self, predicted: &Self) {
        let grade = predicted.grades.first().copied();
        let hint = self
            .measurement
            .as_ref()
            .and_then(|past| Hint::stale(self.line, past, grade, &Default::default()));
        self.set_hint(hint);
        self.predicted = predicted.predicted.clone();
        self.grades = predicted.grades.clone();
    }

    pub fn has_findings(&self) -> bool {
        self.grades.iter().any(|grade| grade.is_finding())
            || self.spill_store_bytes.or(self.spill_load_bytes).is_some()
    }

    fn predicted(view: &View, found: &PredictedLine) -> Option<Self> {
        let mut item = Self {
            kernel: Some(found.kernel.clone()),
            predicted: Some(Predicted::new(&found.prediction)?),
            grades: Grade::all_predicted(&found.prediction),
            ..Self::of_statement(
                view,
                found.statement,
                found.line,
                view.document.statement(found.statement).source(),
            )
        };
        item.set_hint(Hint::of_prediction(
            found.line,
            &found.prediction,
            None,
            &Hints::all(),
        ));
        Some(item)
    }

    fn of_statement(view: &View, index: usize, line: Line, chain: SourceChain) -> Self {
        let statement = view.document.statement(index);
        let rope = view.document.rope();
        let start = rope
            .byte_to_char(statement.range().start)
            .saturating_sub(rope.line_to_char(line.index()));
        Self {
            line,
            column: start + 1,
            statement: index,
            text: Some(words::printable(&statement.text())),
            source: own_frame(&chain).map(SourcePlace::new),
            ..Self::default()
        }
    }
}
