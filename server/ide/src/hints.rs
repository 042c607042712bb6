//! The text at the end of a measured or predicted line.

use std::ops::Range;

use analysis::measurement::{Measurement, Metric};
use base::Line;
use model::predict::Prediction;
use profiles::CostUnit;
use ptx::Function;
use serde::Serialize;

use super::findings::Grade;
use super::registers::{self, Pressure};
use super::settings::Hints;
use super::{View, line_hover, predictions, words};
use crate::findings::{FaultWords, GradeWords};

/// Neovim asks for the whole buffer after each edit, and takes half a second to draw 100,000 hints.
pub const MAX_HINTS: usize = 2000;
/// The statements that are analysed before a reply: a few milliseconds' worth.
const PREDICTION_EFFORT: usize = 600;
/// A share of fewer samples than this is within about a fifth of itself only by luck.
pub const FEW_SAMPLES: u64 = 25;

/// A stale line that cost less has nothing worth recalling.
const MIN_PAST_SHARE: f64 = 0.02;

#[derive(Debug, PartialEq, Serialize)]
pub struct Hint {
    pub line: Line,
    /// The share, then the findings, then the rest: a hint that an editor cuts keeps what matters.
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Part {
    pub kind: PartKind,
    pub text: String,
    /// The line that it leads to.
    pub link: Option<Line>,
}

/// What a part is, so that it can have a look of its own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PartKind {
    Share,
    /// A fault that was measured, or that the compiler reports.
    Finding,
    Prediction,
    /// A fault that the line had before.
    Gone,
    /// What was measured before the code changed.
    Stale,
    Figure,
}

/// The same line in a baseline.
pub struct Earlier {
    pub line: Line,
    pub measurement: Option<Measurement>,
    pub grades: Vec<Grade>,
}

/// In the order of the lines: all of them, or the hottest [`MAX_HINTS`]. Then the kernels whose
/// predictions are still to be worked out, which is left to the caller if it `can_refresh`.
pub fn hints(view: &View, lines: Range<Line>, can_refresh: bool) -> (Vec<Hint>, Vec<Function>) {
    let statements = view.document.statements_on(lines.clone());
    let shown = &view.settings.hints;
    let mut measured = if statements.len() <= 10 * MAX_HINTS {
        view.measured(statements.clone())
    } else {
        view.hottest(Metric::Cost, None, MAX_HINTS, |found| {
            lines.contains(&found.line)
        })
    };
    measured.retain(|found| lines.contains(&found.line));
    measured.sort_by(|a, b| {
        b.measurement
            .value(Metric::Cost)
            .total_cmp(&a.measurement.value(Metric::Cost))
    });
    let effort = match (
        can_refresh,
        measured.iter().all(|found| found.measurement.stale),
    ) {
        (true, true) => PREDICTION_EFFORT,
        (true, false) => 0,
        (false, true) => 100 * PREDICTION_EFFORT,
        (false, false) => PREDICTION_EFFORT,
    };
    let (predicted, pending) = predictions::in_range(view, statements, effort);

    let earlier = |statement| view.comparison.as_ref()?.earlier(view, statement);
    let predicted_on =
        |line| Grade::predicted(&predicted.iter().find(|it| it.line == line)?.prediction);
    let measured = measured.iter().map(|it| match it.measurement.stale {
        true => Hint::stale(it.line, &it.measurement, predicted_on(it.line), shown),
        false => Hint::new(
            it.line,
            &it.measurement,
            earlier(it.statement).as_ref(),
            shown,
        ),
    });
    let predicted = predicted
        .iter()
        .filter(|it| lines.contains(&it.line))
        .map(|it| {
            Hint::of_prediction(
                it.line,
                &it.prediction,
                earlier(it.statement).as_ref(),
                shown,
            )
        });
    let mut hints: Vec<_> = measured
        .chain(predicted)
        .flatten()
        .take(MAX_HINTS)
        .collect();
    hints.sort_by_key(|hint| hint.line);
    hints.dedup_by_key(|hint| hint.line);
    add_register_pressure(view, lines, &mut hints);
    (hints, pending)
}

/// `hints` are in the order of their lines, and stay so.
fn add_register_pressure(view: &View, lines: Range<Line>, hints: &mut Vec<Hint>) {
    for pressure in registers::shown_on(view, lines).iter().take(MAX_HINTS) {
        let index = hints
            .binary_search_by_key(&pressure.line, |hint| hint.line)
            .unwrap_or_else(|index| {
                hints.insert(
                    index,
                    Hint {
                        line: pressure.line,
                        parts: Vec::new(),
                    },
                );
                index
            });
        add_pressure(&mut hints[index].parts, pressure);
    }
}

/// Adds to the parts of a line's hint, with the findings ahead of the figures.
pub fn add_pressure(parts: &mut Vec<Part>, pressure: &Pressure) {
    parts.extend(pressure_parts(pressure));
    parts.sort_by_key(|part| part.kind == PartKind::Figure);
}

fn pressure_parts(pressure: &Pressure) -> Vec<Part> {
    let moved = [
        ("spills", pressure.spilled_bytes),
        ("reloads", pressure.reloaded_bytes),
    ];
    let finding =
        |(verb, bytes)| Part::new(PartKind::Finding, format!("{verb} {}", words::bytes(bytes)));
    let peak = if pressure.is_peak { ", the peak" } else { "" };
    let live = pressure
        .live_registers
        .map(|count| Part::figure(format!("{count} live{peak}")));
    moved
        .into_iter()
        .filter(|&(_, bytes)| bytes > 0)
        .map(finding)
        .chain(live)
        .collect()
}

impl Hint {
    /// `None` if the settings leave nothing to say.
    pub fn new(
        line: Line,
        measurement: &Measurement,
        earlier: Option<&Earlier>,
        shown: &Hints,
    ) -> Option<Self> {
        if measurement.stale {
            return Self::stale(line, measurement, None, shown);
        }
        let findings = findings(measurement, earlier, shown);
        let is_notable =
            measurement.share.unwrap_or(0.0) >= shown.min_share && measurement.cost > 0;
        let before = earlier.and_then(|earlier| earlier.measurement.as_ref());
        let before =
            before.filter(|before| before.context.cost_unit == measurement.context.cost_unit);
        let caused = measurement
            .caused_samples
            .map(|samples| samples as f64 / measurement.context.kernel_cost as f64);
        let caused = caused.filter(|&share| shown.latency && share >= shown.min_share.max(0.01));
        // A line that a change has made cheap is news too.
        let was_notable = before
            .and_then(|before| before.share)
            .is_some_and(|share| share >= shown.min_share);
        let has_news = is_notable || was_notable || !findings.is_empty();

        let mut parts = Vec::new();
        let shows_cost = shown.latency && (is_notable || was_notable && measurement.cost > 0);
        parts.extend(share(measurement, before).filter(|_| shows_cost));
        parts.extend(findings);
        if shows_cost {
            parts.extend(cycles(measurement, before));
            if measurement.context.cost_unit == CostUnit::Samples && measurement.cost < FEW_SAMPLES
            {
                parts.push(Part::figure(words::counted(measurement.cost, "sample")));
            }
            parts.extend(wait(measurement).filter(|_| is_notable));
        }
        parts.extend(
            caused.map(|share| Part::figure(format!("stalls others {}", words::share(share)))),
        );
        if shown.dram && (has_news || shown.min_share <= 0.0) {
            parts.extend(traffic(measurement).map(Part::figure));
        }
        parts.extend(idle_lanes(measurement).filter(|_| shown.divergence && is_notable));
        if measurement.approximate {
            parts.first_mut()?.text.insert_str(0, "≈ ");
        }
        (!parts.is_empty()).then_some(Self { line, parts })
    }

    /// For a line whose code has changed since the run. A prediction takes over, or else the past
    /// is shown as past.
    pub fn stale(
        line: Line,
        past: &Measurement,
        predicted: Option<Grade>,
        shown: &Hints,
    ) -> Option<Self> {
        let mut grades = Grade::measured(past);
        if let Some(hint) = predicted.and_then(|now| {
            // The figure that it had is not news beside a predicted fault.
            grades.retain(|grade| grade.fault == now.fault && !now.is_finding());
            let earlier = Earlier {
                line,
                measurement: None,
                grades: grades.clone(),
            };
            Self::predicted(line, now, Some(&earlier), shown)
        }) {
            return Some(hint);
        }
        let is_notable =
            |share: &f64| shown.latency && *share >= shown.min_share.max(MIN_PAST_SHARE);
        let share = past.share.filter(is_notable).map(words::share);
        let findings = grades
            .iter()
            .filter(|it| it.is_finding() && it.fault.is_shown(shown))
            .map(|it| it.text());
        let past: Vec<_> = share.into_iter().chain(findings).collect();
        let part = Part::new(PartKind::Stale, format!("was {}", past.join(", ")));
        (!past.is_empty()).then(|| Self {
            line,
            parts: vec![part],
        })
    }

    pub fn predicted(
        line: Line,
        grade: Grade,
        earlier: Option<&Earlier>,
        shown: &Hints,
    ) -> Option<Self> {
        let part = Part::of_grade(grade, earlier)?;
        grade.fault.is_shown(shown).then(|| Self {
            line,
            parts: vec![part],
        })
    }

    /// With the name of the stride that it rests on, and both sides of a `cp.async`.
    pub fn of_prediction(
        line: Line,
        prediction: &Prediction,
        earlier: Option<&Earlier>,
        shown: &Hints,
    ) -> Option<Self> {
        let part = |own: &Prediction| {
            let mut part = Part::of_grade(
                Grade::of_part(own).filter(|grade| grade.fault.is_shown(shown))?,
                earlier,
            )?;
            if let Some(stride) = own
                .stride
                .as_ref()
                .filter(|_| part.kind == PartKind::Prediction)
            {
                part.text += &format!(
                    " (stride {})",
                    words::printable(&words::shortened(stride, 24))
                );
            }
            Some(part)
        };
        let parts: Vec<_> = prediction.parts().filter_map(part).collect();
        (!parts.is_empty()).then_some(Self { line, parts })
    }

    pub fn text(&self) -> String {
        self.parts
            .iter()
            .map(|part| part.text.as_str())
            .collect::<Vec<_>>()
            .join(" · ")
    }
}

impl Earlier {
    /// A paragraph to end a hover with.
    pub fn explain(&self) -> Option<String> {
        Some(format!(
            "\n\nIn the baseline, line {}: {}",
            self.line,
            text(self.measurement.as_ref()?)
        ))
    }
}

impl Part {
    pub fn new(kind: PartKind, text: String) -> Self {
        Self {
            kind,
            text,
            link: None,
        }
    }

    fn figure(text: String) -> Self {
        Self::new(PartKind::Figure, text)
    }

    /// `None` for a line that is clean, and was.
    fn of_grade(grade: Grade, earlier: Option<&Earlier>) -> Option<Self> {
        let kind = match (grade.is_finding(), grade.is_predicted) {
            (false, _) => PartKind::Gone,
            (true, true) => PartKind::Prediction,
            (true, false) => PartKind::Finding,
        };
        Some(Self::new(
            kind,
            grade.against(earlier.map_or(&[], |earlier| &earlier.grades))?,
        ))
    }
}

/// The whole hint, whatever the settings hide.
pub fn text(measurement: &Measurement) -> String {
    Hint::new(Line::FIRST, measurement, None, &Hints::all())
        .map(|hint| hint.text())
        .unwrap_or_default()
}

/// From 0 (cold) to 4.
pub fn heat(share: f64) -> usize {
    [0.02, 0.05, 0.15, 0.3]
        .iter()
        .filter(|&&step| share >= step)
        .count()
}

/// Against a baseline, a simulator's cycles compare, and a sampler's shares.
fn share(measurement: &Measurement, before: Option<&Measurement>) -> Option<Part> {
    let now = words::share(measurement.share?);
    let before = before
        .filter(|before| before.latency_cycles.is_none())
        .and_then(|before| before.share);
    Some(Part::new(
        PartKind::Share,
        format!("{now}{}", was(&now, before.map(words::share))),
    ))
}

fn cycles(measurement: &Measurement, before: Option<&Measurement>) -> Option<Part> {
    let whole = |cycles: f64| format!("{cycles:.0}");
    let now = whole(measurement.latency_cycles?);
    Some(Part::figure(format!(
        "{now} cy{}",
        was(&now, before.and_then(|it| it.latency_cycles).map(whole))
    )))
}

fn was(now: &str, before: Option<String>) -> String {
    before
        .filter(|before| before != now)
        .map(|before| format!(" (was {before})"))
        .unwrap_or_default()
}

fn findings(measurement: &Measurement, earlier: Option<&Earlier>, shown: &Hints) -> Vec<Part> {
    let grades = Grade::measured(measurement)
        .into_iter()
        .filter(|grade| grade.fault.is_shown(shown));
    grades
        .filter_map(|grade| Part::of_grade(grade, earlier))
        .collect()
}

fn idle_lanes(measurement: &Measurement) -> Option<Part> {
    let lanes = measurement
        .active_lanes
        .filter(|&lanes| lanes < 24.0 && measurement.share >= Some(0.01))?;
    Some(Part::figure(format!("{} of 32 lanes", words::short(lanes))))
}

fn wait(measurement: &Measurement) -> Option<Part> {
    let (reason, _) = measurement.stalls.first()?;
    let text = match &measurement.waits_for[..] {
        _ if !reason.ends_with("scoreboard") || measurement.awaited.is_some() => {
            return Some(Part::figure(line_hover::stall(measurement, reason)));
        }
        [] => line_hover::stall(measurement, reason),
        [load] => format!("waits for line {} ({})", load.line, words::load(load.space)),
        [first, second] => format!("waits for lines {} and {}", first.line, second.line),
        [first, others @ ..] => format!(
            "waits for line {} and {} more loads",
            first.line,
            others.len()
        ),
    };
    Some(Part {
        link: measurement.waits_for.first().map(|load| load.line),
        ..Part::figure(text)
    })
}

fn traffic(measurement: &Measurement) -> Option<String> {
    match measurement.context.cost_unit {
        CostUnit::Cycles => measurement
            .dram_bytes
            .map(|bytes| format!("DRAM {}", words::bytes(bytes))),
        CostUnit::Samples => measurement
            .requested_bytes
            .map(|bytes| format!("requests {}", words::bytes(bytes))),
    }
}

#[cfg(test)]
mod tests;
