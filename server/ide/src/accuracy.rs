//! Predictions held against measurements.

use analysis::estimate::Outcome;
use analysis::join::MeasuredLine;
use analysis::measurement::Measurement;
use base::Line;
use model::predict::{Doubt, Prediction};
use profiles::CostUnit;
use ptx::{Function, Mnemonic};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::findings::Fault;
use super::{View, predictions, words};

/// A mean over warps that is this close to the prediction agrees with it.
const TOLERANCE: f64 = 0.05;

/// One measured figure. For a branch, 1 if warps split there and else 0.
pub struct CheckedFigure {
    pub line: Line,
    pub text: String,
    pub fault: Fault,
    pub measured: f64,
    pub predicted: Result<f64, Silence>,
}

/// Why a measured figure has no prediction to be held against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    /// A range is given, since the lanes are a run-time stride apart.
    Range,
    /// ptxas left no branch instruction, so the GPU counts no split whatever the lanes do.
    Predicated,
    Value,
    Stride,
    Alignment,
    Lanes,
    Frequency,
    Hardware,
    BlockShape,
    NotFollowed,
}

#[derive(Clone, Copy, Serialize)]
pub struct Score {
    pub measured: usize,
    pub predicted: usize,
    pub right: usize,
    pub ranges: usize,
}

/// Of a kernel and the device functions that it ran.
pub fn checked_figures(view: &View, entry: &Function) -> Vec<CheckedFigure> {
    let lines = view.measured_in_kernel(entry);
    let all = if lines.is_empty() {
        Default::default()
    } else {
        // A figure for an assumed launch says nothing of the one that was measured.
        let is_assumed = |it: &Outcome| it.as_ref().is_ok_and(|model| !model.has_known_size());
        if view
            .estimates
            .of(&view.document, entry)
            .is_some_and(is_assumed)
        {
            predictions::of_kernel(&view.with_estimates(Default::default()), entry)
        } else {
            predictions::of_kernel(view, entry)
        }
    };
    // A profile counts lines, and inline assembly puts several statements on one.
    let mut by_line = FxHashMap::default();
    for (statement, prediction) in all.all(&view.document, entry) {
        let line = view.document.statement(statement).last_line();
        by_line
            .entry(line)
            .and_modify(|only| *only = None)
            .or_insert(Some(prediction));
    }
    let current = lines.iter().filter(|line| !line.measurement.stale);
    current
        .flat_map(|line| {
            of_line(
                view,
                line,
                by_line
                    .get(&view.document.statement(line.statement).last_line())
                    .copied()
                    .flatten(),
            )
        })
        .collect()
}

fn of_line(
    view: &View,
    found: &MeasuredLine,
    prediction: Option<&Prediction>,
) -> Vec<CheckedFigure> {
    let measurement = &found.measurement;
    let text = view.document.statement(found.statement).text();
    let is_branch = text.starts_with('@')
        && Mnemonic::of(&text).opcode() == "bra"
        && measurement.executions.is_some();
    let splits = (is_branch && measurement.counts_splits())
        .then(|| measurement.divergent_branches.is_some().into());
    // Only 32-byte transactions are sectors.
    let sectors = measurement
        .requested_bytes
        .and(measurement.transactions_per_warp);
    let check = |(fault, measured): (Fault, Option<f64>)| {
        let part = prediction
            .and_then(|whole| whole.parts().find(|part| Fault::of(part.subject) == fault));
        let predicted = match part {
            _ if fault == Fault::Divergence && is_predicated(measurement) => {
                Err(Silence::Predicated)
            }
            Some(part) => part.figure().ok_or_else(|| Silence::of(part)),
            None => Err(Silence::NotFollowed),
        };
        Some(CheckedFigure {
            line: found.line,
            text: words::printable(&text),
            fault,
            measured: measured?,
            predicted,
        })
    };
    Fault::ALL
        .into_iter()
        .zip([measurement.bank_conflict_factor, sectors, splits])
        .filter_map(check)
        .collect()
}

/// A simulator runs the PTX's own branches.
fn is_predicated(measurement: &Measurement) -> bool {
    let has_branch = measurement
        .raw
        .detail
        .as_ref()
        .is_some_and(|detail| detail.branch_instructions > 0);
    measurement.context.cost_unit == CostUnit::Samples && !has_branch
}

impl Silence {
    fn of(prediction: &Prediction) -> Self {
        match prediction.doubt {
            _ if prediction.stride.is_some() => Self::Range,
            Some(Doubt::Value(_)) => Self::Value,
            Some(Doubt::Stride(_)) => Self::Stride,
            Some(Doubt::Alignment(_)) => Self::Alignment,
            Some(Doubt::Lanes) => Self::Lanes,
            Some(Doubt::Frequency | Doubt::Guard) => Self::Frequency,
            Some(Doubt::Unrolling | Doubt::Arrival) => Self::Hardware,
            Some(Doubt::BlockShape) => Self::BlockShape,
            None => Self::NotFollowed,
        }
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Range => "a range is given, as the lanes are a run-time stride apart",
            Self::Predicated => "left out, as ptxas made the branch predication or an exit",
            Self::Value => "a run-time value decides",
            Self::Stride => "a run-time stride decides",
            Self::Alignment => "the start within a sector is not known",
            Self::Lanes => "it is not known which lanes take part",
            Self::Frequency => "it is not known how often each case occurs",
            Self::Hardware => "ptxas or the arrival of data decides",
            Self::BlockShape => "the block shape is not known",
            Self::NotFollowed => "the instruction or its function is not followed",
        }
    }
}

impl CheckedFigure {
    /// `None` without a prediction.
    pub fn is_right(&self) -> Option<bool> {
        self.predicted
            .ok()
            .map(|predicted| (predicted - self.measured).abs() <= TOLERANCE * self.measured)
    }
}

impl Score {
    pub fn new<'a>(figures: impl Iterator<Item = &'a CheckedFigure>) -> Self {
        let mut score = Self {
            measured: 0,
            predicted: 0,
            right: 0,
            ranges: 0,
        };
        for figure in figures.filter(|figure| figure.predicted != Err(Silence::Predicated)) {
            score.measured += 1;
            score.predicted += usize::from(figure.predicted.is_ok());
            score.right += usize::from(figure.is_right() == Some(true));
            score.ranges += usize::from(figure.predicted == Err(Silence::Range));
        }
        score
    }
}
