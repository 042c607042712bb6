//! What one compiled kernel has to say: its predictions and its spills.

use std::collections::BTreeMap;

use base::Line;
use model::predict::Prediction;

use super::Instance;
use crate::findings::FaultWords;
use crate::findings::{Fault, Grade};
use crate::hints::{self, Hint, Part, PartKind};
use crate::predictions::{self, Predicted};
use crate::registers::{self, Pressure};
use crate::settings::Hints;

#[derive(Clone)]
pub struct Found {
    /// An index into the instances.
    pub instance: usize,
    pub kind: Kind,
    pub size: f64,
    pub statement: usize,
    /// `None` where the instruction is clean.
    pub part: Option<Part>,
    pub grade: Option<Grade>,
    pub predicted: Option<Predicted>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Predicted(Fault),
    Spills,
}

impl Found {
    pub fn is_finding(&self) -> bool {
        self.part.is_some()
    }

    pub fn is_shown(&self, shown: &Hints) -> bool {
        match self.kind {
            Kind::Predicted(fault) => fault.is_shown(shown),
            Kind::Spills => true,
        }
    }
}

/// One for each side of each predicted instruction.
pub fn predicted(instance: &Instance, index: usize) -> Vec<Found> {
    let view = &instance.view;
    let mut found = Vec::new();
    let functions = predictions::functions_of(view, &instance.entry);
    for line in functions
        .iter()
        .flat_map(|function| predictions::shown(view, function))
    {
        for side in line.prediction.parts() {
            let side = Prediction {
                shared_side: None,
                ..side.clone()
            };
            let (grade, Some(predicted)) = (Grade::of_part(&side), Predicted::new(&side)) else {
                continue;
            };
            found.push(Found {
                instance: index,
                kind: Kind::Predicted(Fault::of(side.subject)),
                size: grade.map_or(0.0, |grade| grade.size),
                statement: line.statement,
                part: Hint::of_prediction(line.line, &side, None, &Hints::all())
                    .and_then(|mut hint| hint.parts.pop()),
                grade,
                predicted: Some(predicted),
            });
        }
    }
    found
}

/// The statements that the code alone does not decide, each with the kind of finding that it could
/// be.
pub fn unjudged(instance: &Instance) -> Vec<(usize, Kind)> {
    let view = &instance.view;
    let mut open = Vec::new();
    for function in predictions::functions_of(view, &instance.entry) {
        for line in predictions::shown(view, &function) {
            let sides = line
                .prediction
                .parts()
                .filter(|side| side.figure().is_none() && Grade::of_part(side).is_none());
            open.extend(
                sides.map(|side| (line.statement, Kind::Predicted(Fault::of(side.subject)))),
            );
        }
    }
    open
}

/// The sum for each source line, at the first statement of it that spills or reloads.
pub fn spills(instance: &Instance, index: usize) -> Vec<(Line, Found)> {
    let mut sums = BTreeMap::<Line, Pressure>::new();
    for own in registers::of_function(&instance.view, &instance.entry)
        .into_iter()
        .filter(Pressure::has_spills)
    {
        for line in instance.lines_of(own.statement) {
            let empty = Pressure {
                spilled_bytes: 0,
                reloaded_bytes: 0,
                live_registers: None,
                ..own.clone()
            };
            let sum = sums.entry(line).or_insert(empty);
            sum.spilled_bytes += own.spilled_bytes;
            sum.reloaded_bytes += own.reloaded_bytes;
        }
    }
    let found = |sum: Pressure| {
        let mut parts = Vec::new();
        hints::add_pressure(&mut parts, &sum);
        let texts: Vec<_> = parts.into_iter().map(|part| part.text).collect();
        Found {
            instance: index,
            kind: Kind::Spills,
            size: (sum.spilled_bytes + sum.reloaded_bytes) as f64,
            statement: sum.statement,
            part: Some(Part::new(PartKind::Finding, texts.join(", "))),
            grade: None,
            predicted: None,
        }
    };
    sums.into_iter()
        .map(|(line, sum)| (line, found(sum)))
        .collect()
}

pub fn keep_worst(line: &mut Vec<Found>, found: Found) {
    match line
        .iter_mut()
        .find(|known| known.instance == found.instance && known.kind == found.kind)
    {
        Some(known) if (known.is_finding(), known.size) < (found.is_finding(), found.size) => {
            *known = found
        }
        Some(_) => {}
        None => line.push(found),
    }
}
