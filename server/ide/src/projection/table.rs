//! All that is known of the instructions of a PTX text or of machine code, as rows.

use std::ops::Range;
use std::sync::Arc;

use analysis::estimate::{KernelModel, LineCost, code_hash};
use analysis::join::MeasuredLine;
use analysis::kernel::Kernel;
use analysis::measurement::{Load, Metric};
use analysis::selection::machine_code::MachineKernel;
use base::Line;
use model::predict::Prediction;
use ptx::Function;
use sass::cubin::CodeAddress;

use super::row::{InstructionId, PredictedAccess, Row};
use crate::hints::MAX_HINTS;
use crate::predictions::{self, PredictedLine};
use crate::registers;
use crate::view::View;

/// The statements that are analysed before a reply: a few milliseconds' worth.
const PREDICTION_EFFORT: usize = 600;

/// What to do about predictions that take long.
#[derive(Clone, Copy, PartialEq)]
pub enum SlowWork {
    /// The caller works them out later, and has the client ask again.
    Defer,
    Do,
}

/// The rows on some lines, as soon as an editor needs them. Then the kernels whose predictions are
/// still to be worked out.
pub fn at_once(view: &View, lines: Range<Line>, slow: SlowWork) -> (Vec<Row>, Vec<Function>) {
    let statements = view.document.statements_on(lines.clone());
    let is_inside = |found: &MeasuredLine| lines.contains(&found.line);
    let mut found = if statements.len() <= 10 * MAX_HINTS {
        view.measured(statements.clone())
    } else {
        view.hottest(Metric::Cost, None, MAX_HINTS, is_inside)
    };
    found.retain(is_inside);
    let has_figures = found.iter().any(|found| !found.measurement.stale);
    let effort = match (slow, has_figures) {
        (SlowWork::Defer, true) => 0,
        (SlowWork::Defer, false) | (SlowWork::Do, true) => PREDICTION_EFFORT,
        (SlowWork::Do, false) => 100 * PREDICTION_EFFORT,
    };
    let (known, pending) = predictions::in_range(view, statements.clone(), effort);

    let mut rows: Vec<_> = found.into_iter().map(measured).collect();
    rows.extend(known.iter().map(|found| predicted(view, found)));
    rows.extend(estimated(view, statements.clone(), None));
    if !view.builds.builds.is_empty() {
        for function in view.document.functions_in(statements) {
            rows.extend(pressure(view, &function));
        }
    }
    rows.retain(|row| lines.contains(&row.line));
    (rows, pending)
}

/// All rows on some lines, with their sources.
pub fn of_lines(view: &View, lines: Range<Line>) -> Vec<Row> {
    let statements = view.document.statements_on(lines.clone());
    let found = view.measured(statements.clone()).into_iter();
    let mut rows: Vec<_> = found.map(|it| measured_with_source(view, it)).collect();
    rows.extend(estimated(view, statements.clone(), None));
    for function in view.document.functions_in(statements) {
        rows.extend(unmeasured(view, &function));
    }
    rows.retain(|row| lines.contains(&row.line));
    rows
}

/// All rows of a kernel and of the device functions that it ran, with their sources.
pub fn of_kernel(view: &View, entry: &Function) -> Vec<Row> {
    let found = view.measured_in_kernel(entry);
    let mut functions = predictions::functions_of(view, entry);
    for line in &found {
        let holds_line = |function: &Function| function.statements.contains(&line.statement);
        if !functions.iter().any(holds_line) {
            functions.extend(view.document.function_at(line.statement));
        }
    }
    let found = found.into_iter();
    let mut rows: Vec<_> = found.map(|it| measured_with_source(view, it)).collect();
    for function in &functions {
        rows.extend(unmeasured(view, function));
    }
    rows.extend(estimated(view, 0..usize::MAX, Some(entry)));
    for row in &mut rows {
        row.kernel.get_or_insert_with(|| entry.name.clone());
    }
    rows.retain(|row| row.measured.is_some() || row.kernel.as_ref() == Some(&entry.name));
    rows
}

/// The worst rows of one entry or of all, with their sources. A text may have millions of rows, so
/// these come from the run's own ranking.
pub fn hottest(view: &View, metric: Metric, entry: Option<&Function>, limit: usize) -> Vec<Row> {
    let found = view.hottest(metric, entry, limit, |_| true).into_iter();
    let rows: Vec<_> = found.map(|it| measured_with_source(view, it)).collect();
    if !rows.is_empty()
        || entry.is_none() && !view.hottest(Metric::Cost, None, 1, |_| true).is_empty()
    {
        return rows;
    }
    let mut rows = estimated(view, 0..usize::MAX, entry);
    rows.retain(|row| row.value(metric) > 0.0);
    rows.sort_by(|a, b| b.value(metric).total_cmp(&a.value(metric)));
    rows.truncate(limit);
    // Their faults are predicted only now, for the few that are left.
    for row in &mut rows {
        let line = row.line.alone();
        let others = of_lines(view, line)
            .into_iter()
            .filter(|it| it.kernel == row.kernel);
        row.predicted = others.flat_map(|it| it.predicted).collect();
    }
    rows
}

/// Kernels compare by measured time. One that a profile has not timed comes after those that it has.
fn weight_of(view: &View, entry: &Function, model: &KernelModel) -> f64 {
    const BELOW_ANY_MEASUREMENT: f64 = 1e-15;
    let records = view.evidence.records(&entry.name).iter();
    let measured = records.filter(|it| it.doubt.is_none()).find_map(|it| {
        let timing = &it.record.facts.timing;
        timing.total_time_ns.or(timing.cycles)
    });
    measured.map_or(model.estimate.time_ns * BELOW_ANY_MEASUREMENT, |time| {
        time as f64
    })
}

/// Of one entry or of all, unless its costs were measured.
pub fn estimated(view: &View, statements: Range<usize>, wanted: Option<&Function>) -> Vec<Row> {
    let mut rows = Vec::new();
    for (entry, model) in view
        .estimates
        .within(&view.document, statements.clone(), wanted)
    {
        if model.is_measured() || view.has_measured_costs(&entry) {
            continue;
        }
        let weight = weight_of(view, &entry, model);
        for (&statement, cost) in model.lines.range(statements.clone()) {
            if cost.share > 0.0 {
                let row = Row {
                    kernel: Some(entry.name.clone()),
                    ..of_statement(view, statement)
                };
                rows.push(row.with_estimate(*cost, weight, model.has_known_size()));
            }
        }
    }
    rows
}

/// The rows of a kernel's machine code. `line_of` says where each instruction is listed.
pub fn of_machine_code(
    kernel: &MachineKernel,
    line_of: impl Fn(CodeAddress) -> Option<Line>,
) -> Vec<Row> {
    let name: Arc<str> = kernel.record.name.as_str().into();
    let mut rows = Vec::new();
    for (place, mut found) in kernel.measured() {
        let Some(line) = line_of(place) else { continue };
        for (load, space) in found.waits_for {
            if let Some(line) = line_of(load) {
                let space = Some(space);
                found.measurement.waits_for.push(Load { line, space });
            }
        }
        let row = Row::new(InstructionId::Machine(place), line, Some(name.clone()));
        rows.push(row.with_measurement(found.measurement));
    }
    rows
}

/// The same from a dry run. `kernel` has the model, which counts only if it is of this very code.
pub fn estimated_machine_code(
    machine: &MachineKernel,
    kernel: &Kernel,
    line_of: impl Fn(CodeAddress) -> Option<Line>,
) -> Vec<Row> {
    let code = &machine.code;
    let is_of_code = |it: &&Arc<KernelModel>| it.code_hash == Some(code_hash(code));
    let Some(model) = kernel.model().filter(is_of_code) else {
        return Vec::new();
    };
    if model.is_measured() || code.counters.samples() > Some(0) {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for ((place, _), (id, _)) in code
        .cubin
        .body(code.function())
        .into_iter()
        .zip(model.code.iter())
    {
        let cost = LineCost::of(id, &model.code, &model.counts, &model.estimate);
        if let Some(line) = line_of(place).filter(|_| cost.share > 0.0) {
            let mut row = Row::new(
                InstructionId::Machine(place),
                line,
                Some(kernel.name.clone()),
            );
            let access = |prediction| PredictedAccess {
                statement: 0,
                prediction,
            };
            row.predicted
                .extend(model.prediction(&cost, None).map(access));
            rows.push(row.with_estimate(cost, model.estimate.time_ns, model.has_known_size()));
        }
    }
    rows
}

pub fn measured_with_source(view: &View, found: MeasuredLine) -> Row {
    let source = view.source_of(&found);
    Row {
        source,
        ..measured(found)
    }
}

fn measured(found: MeasuredLine) -> Row {
    let instruction = InstructionId::Statement(found.statement);
    Row::new(instruction, found.line, found.kernel).with_measurement(found.measurement)
}

/// What is known of a function without a run.
fn unmeasured(view: &View, function: &Function) -> Vec<Row> {
    let shown = predictions::shown(view, function);
    let mut rows: Vec<_> = shown.iter().map(|found| predicted(view, found)).collect();
    rows.extend(pressure(view, function));
    rows
}

fn predicted(view: &View, found: &PredictedLine) -> Row {
    let access = |side: &Prediction| PredictedAccess {
        statement: found.statement,
        prediction: Prediction {
            shared_side: None,
            ..side.clone()
        },
    };
    Row {
        kernel: Some(found.kernel.clone()),
        predicted: found.prediction.parts().map(access).collect(),
        ..of_statement(view, found.statement)
    }
}

fn pressure(view: &View, function: &Function) -> Vec<Row> {
    let mut rows = Vec::new();
    for pressure in registers::shown(view, function) {
        let row = of_statement(view, pressure.statement);
        rows.push(Row {
            kernel: function.is_entry.then(|| function.name.clone()),
            pressure: Some(pressure),
            ..row
        });
    }
    rows
}

fn of_statement(view: &View, index: usize) -> Row {
    let statement = view.document.statement(index);
    Row {
        source: statement.source(),
        ..Row::new(InstructionId::Statement(index), statement.last_line(), None)
    }
}
