//! The text at the end of a measured or predicted line.

use analysis::measurement::Measurement;
use base::Line;
use model::predict::{Assumed, Prediction};
use profiles::CostUnit;
use serde::Serialize;

use super::findings::Grade;
use super::line_hover::{self, FEW_SAMPLES};
use super::settings::Hints;
use super::words;
use crate::findings::{FaultWords, GradeWords};

/// Neovim asks for the whole buffer after each edit, and takes half a second to draw 100,000 hints.
pub const MAX_HINTS: usize = 2000;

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
#[derive(Clone)]
pub struct Earlier {
    pub line: Line,
    pub measurement: Option<Measurement>,
    pub grades: Vec<Grade>,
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
        // A line that a change has made cheap is worth a hint too.
        let was_notable = before
            .and_then(|before| before.share)
            .is_some_and(|share| share >= shown.min_share);
        let is_worth_a_hint = is_notable || was_notable || !findings.is_empty();

        let mut parts = Vec::new();
        let shows_cost = shown.latency && (is_notable || was_notable && measurement.cost > 0);
        if shows_cost {
            parts.extend(share(measurement, before));
        }
        parts.extend(findings);
        if shows_cost {
            parts.extend(cycles(measurement, before));
            if measurement.context.cost_unit == CostUnit::Samples && measurement.cost < FEW_SAMPLES
            {
                parts.push(Part::figure(words::counted(measurement.cost, "sample")));
            }
            if is_notable {
                parts.extend(wait(measurement));
            }
        }
        if let Some(share) = caused {
            let share = words::share(share);
            parts.push(Part::figure(format!("stalls others {share}")));
        }
        if shown.dram && (is_worth_a_hint || shown.min_share <= 0.0) {
            parts.extend(traffic(measurement).map(Part::figure));
        }
        if shown.divergence && is_notable {
            parts.extend(idle_lanes(measurement));
        }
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
        if let Some(now) = predicted {
            // Beside a predicted fault, the figure that it had is not worth showing.
            grades.retain(|grade| grade.fault == now.fault && !now.is_finding());
            let earlier = Earlier {
                line,
                measurement: None,
                grades: grades.clone(),
            };
            if let Some(hint) = Self::predicted(line, now, Some(&earlier), shown) {
                return Some(hint);
            }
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

    /// With the name of the stride that it rests on. The shared side of a `cp.async` is left out.
    pub fn of_prediction(
        prediction: &Prediction,
        earlier: Option<&Earlier>,
        shown: &Hints,
    ) -> Option<Self> {
        let grade = Grade::of_part(prediction).filter(|grade| grade.fault.is_shown(shown))?;
        let mut part = Self::of_grade(grade, earlier)?;
        if part.kind == PartKind::Prediction
            && let Some(stride) = &prediction.stride
        {
            let stride = words::printable(&words::shortened(stride, 24));
            part.text += &format!(" (stride {stride})");
        }
        match prediction
            .by_dry_run
            .filter(|_| part.kind == PartKind::Prediction)
        {
            Some(Assumed::Block(block)) => {
                part.text += &format!(" (assumed block {})", words::shape(block.map(u64::from)))
            }
            Some(Assumed::Size) => part.text += " (assumed size)",
            Some(Assumed::Nothing) | None => {}
        }
        Some(part)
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

/// Markdown: the whole hint, and what it means.
pub fn explain(measurement: &Measurement) -> String {
    let explanation = line_hover::explain(measurement);
    let hint = text(measurement);
    if hint.is_empty() {
        return explanation;
    }
    format!("**{hint}**\n{explanation}")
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
