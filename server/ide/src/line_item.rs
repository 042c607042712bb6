//! A line with its figures, as the JSON output and the protocol's own requests give it.

use std::sync::Arc;

use analysis::findings::Kind;
use analysis::measurement::{Measurement, Metric};
use base::{Line, SourceFile, own_frame};
use ptx::Document;
use ropey::Rope;
use serde::Serialize;

use crate::findings::Grade;
use crate::hints::{self, Earlier, Hint, Part};
use crate::predictions::Predicted;
use crate::projection::hint;
use crate::projection::row::Row;
use crate::settings::Hints;
use crate::words;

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
    /// What `Row::share` gave.
    #[serde(skip)]
    pub share: Option<f64>,
    /// What `Row::value` gave for the cost.
    #[serde(skip)]
    pub cost: f64,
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

impl SourcePlace {
    pub fn new((file, line): &(Arc<SourceFile>, Line)) -> Self {
        Self {
            file: file.path.clone(),
            line: *line,
            recorded: file.clone(),
        }
    }
}

impl LineItem {
    /// A statement of PTX, with no figures yet.
    pub fn of_statement(document: &Document, index: usize, row: &Row) -> Self {
        let statement = document.statement(index);
        let rope = document.rope();
        let line_start = rope.line_to_char(row.line.index());
        let start = rope.byte_to_char(statement.range().start);
        Self {
            line: row.line,
            column: start.saturating_sub(line_start) + 1,
            statement: index,
            text: Some(words::printable(&statement.text())),
            source: own_frame(&row.source).map(SourcePlace::new),
            ..Self::default()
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

    /// With the figures of the rows on its line. `None` if they have none that is known.
    pub fn with_figures(mut self, rows: &[Row]) -> Option<Self> {
        let first = rows.first()?;
        self.kernel = first.kernel.clone();
        self.measurement = first.measurement().cloned();
        self.share = first.share();
        self.cost = first.value(Metric::Cost);
        if let Some(current) = self.measurement.as_ref().filter(|it| !it.stale) {
            self.grades = Grade::measured(current);
        } else {
            let worst = hint::worst_predicted(rows);
            self.predicted = Predicted::new(worst.iter().map(|(_, it)| &it.prediction));
            self.grades = worst.iter().filter_map(|(_, it)| it.grade()).collect();
            if let Some((row, _)) = worst.first() {
                self.kernel = row.kernel.clone();
            }
            if let Some(row) = hint::estimated(rows) {
                self.add_estimate(row);
            }
        }
        let pressure = hint::worst_pressure(rows);
        if let Some((_, pressure)) = pressure {
            let known = |bytes: u64| (bytes > 0).then_some(bytes);
            self.spill_store_bytes = known(pressure.spilled_bytes);
            self.spill_load_bytes = known(pressure.reloaded_bytes);
            self.live_registers = pressure.live_registers;
        }
        self.set_hint(hint::of_line(rows, None, &Hints::all()));
        let has_figures =
            self.measurement.is_some() || self.predicted.is_some() || pressure.is_some();
        has_figures.then_some(self)
    }

    fn add_estimate(&mut self, row: &Row) {
        let Some(estimated) = &row.estimated else {
            return;
        };
        let predicted = self.predicted.get_or_insert_default();
        predicted.share = Some(estimated.cost.share);
        predicted.executions = estimated.executions();
        predicted.latency_cycles = estimated.cost.latency_cycles.map(f64::round);
        predicted.dram_bytes = estimated.dram_bytes();
        self.share = row.share();
    }

    /// For a row of stats whose PTX is unknown.
    pub fn with(mut self, measurement: Measurement) -> Self {
        self.set_hint(Hint::new(self.line, &measurement, None, &Hints::all()));
        Self {
            grades: Grade::current(&measurement),
            share: measurement.share,
            cost: measurement.value(Metric::Cost),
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
        match metric {
            Metric::Cost => self.cost,
            Metric::Dram if self.measurement.is_none() => {
                let predicted = self.predicted.as_ref();
                predicted.and_then(|it| it.dram_bytes).unwrap_or(0) as f64
            }
            _ => self.measurement.as_ref().map_or(0.0, |it| it.value(metric)),
        }
    }

    /// From 0 (cold) to 4.
    pub fn heat(&self) -> usize {
        hints::heat(self.share.unwrap_or(0.0))
    }

    pub fn is_stale(&self) -> bool {
        self.measurement
            .as_ref()
            .is_some_and(|measurement| measurement.stale)
    }

    pub fn has_findings(&self) -> bool {
        self.grades.iter().any(|grade| grade.is_finding())
            || self.spill_store_bytes.or(self.spill_load_bytes).is_some()
    }
}
