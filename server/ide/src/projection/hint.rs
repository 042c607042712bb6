//! The hint of a line, from its rows. A measurement wins over a prediction, until it is stale.

use std::cmp::Reverse;

use analysis::compilation::Freshness;
use analysis::measurement::Metric;

use super::row::{Estimated, PredictedAccess, Pressure, Row};
use crate::findings::Fault;
use crate::hints::{Earlier, Hint, MAX_HINTS, Part, PartKind};
use crate::settings::Hints;
use crate::words;

/// For rows in the order of their lines: the hints of all lines, or of the hottest [`MAX_HINTS`].
pub fn of_lines(
    rows: &[Row],
    earlier: impl Fn(&Row) -> Option<Earlier>,
    shown: &Hints,
) -> Vec<Hint> {
    let mut lines: Vec<_> = rows.chunk_by(|a, b| a.line == b.line).collect();
    let rank = |rows: &[Row]| rows[0].rank(Metric::Cost);
    lines.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let mut hints: Vec<_> = lines
        .into_iter()
        .filter_map(|rows| of_line(rows, earlier(&rows[0]).as_ref(), shown))
        .take(MAX_HINTS)
        .collect();
    hints.sort_by_key(|hint| hint.line);
    hints
}

/// `None` if the settings leave nothing to say.
pub fn of_line(rows: &[Row], earlier: Option<&Earlier>, shown: &Hints) -> Option<Hint> {
    let line = rows.first()?.line;
    let speaking = speaking(rows);
    let predicted = worst_predicted(rows);
    let measurement = rows[0].measurement();
    let measured = match measurement {
        Some(past) if past.stale => {
            let grade = predicted.iter().find_map(|(_, access)| access.grade());
            Hint::stale(line, past, grade, shown)
        }
        Some(measurement) => Hint::new(line, measurement, earlier, shown),
        None => None,
    };

    let mut parts = measured.map(|hint| hint.parts).unwrap_or_default();
    let mut named_builds = Vec::new();
    if parts.is_empty() && measurement.is_none_or(|it| it.stale) {
        for (row, access) in predicted {
            if let Some(mut part) = Part::of_prediction(&access.prediction, earlier, shown) {
                if let Some(build) = build_name(row, rows, |it| verdict(it, access.fault())) {
                    part.text += &format!(" in {build}");
                    named_builds.push(build);
                }
                parts.push(part);
            }
        }
    }
    let mut estimated_build = None;
    if let Some(row) = estimated(rows)
        && let Some(estimated) = row.estimated.as_deref()
    {
        let count = parts.len();
        add_estimate(&mut parts, estimated, shown);
        if parts.len() > count {
            estimated_build = build_name(row, rows, estimate_verdict);
        }
    }
    if let Some((row, pressure)) = worst_pressure(rows) {
        let mut added = pressure_parts(pressure);
        if let Some(last) = added.last_mut()
            && let Some(build) = build_name(row, rows, spill_verdict)
        {
            last.text += &format!(" in {build}");
            named_builds.push(build);
        }
        parts.extend(added);
        parts.sort_by_key(|part| part.kind == PartKind::Figure);
    }
    if let Some(build) = estimated_build {
        named_builds.dedup();
        if named_builds != [build.as_str()] {
            parts.push(Part::new(PartKind::Figure, format!("estimate for {build}")));
        }
    }

    let freshness = speaking.first()?.freshness();
    parts.last_mut()?.text += mark(freshness);
    if freshness == Freshness::Old {
        for part in &mut parts {
            part.kind = PartKind::Stale;
        }
    }
    Some(Hint { line, parts })
}

/// The row whose estimate is shown, unless the line has a current measurement: that of the line's
/// finding, so that a hint is about one build, or else the costliest.
pub fn estimated(rows: &[Row]) -> Option<&Row> {
    if rows.first()?.measurement().is_some_and(|it| !it.stale) {
        return None;
    }
    let predicted = worst_predicted(rows).into_iter();
    let faulty = predicted.filter(|(_, access)| access.is_finding());
    let spilling = worst_pressure(rows).filter(|(_, pressure)| pressure.has_spills());
    let with_findings = faulty.map(|it| it.0).chain(spilling.map(|it| it.0));
    let all = with_findings.chain(rows);
    all.filter(|row| row.estimated.is_some())
        .min_by_key(|row| row.freshness())
}

/// As in `~40%, DRAM ~1.2 MiB`. `None` without an estimate.
pub fn estimate_verdict(row: &Row) -> Option<String> {
    let estimated = row.estimated.as_ref()?;
    let mut text = format!("~{}", words::share(estimated.cost.share));
    if let Some(bytes) = estimated.dram_bytes() {
        text += &format!(", DRAM ~{}", words::bytes(bytes));
    }
    Some(text)
}

/// Around the findings, as in a measured line's hint. The latency leaves out all queues, so it is no
/// match for a simulator's cycles and only the hover has it.
fn add_estimate(parts: &mut Vec<Part>, estimated: &Estimated, shown: &Hints) {
    let cost = &estimated.cost;
    let is_notable = cost.share >= shown.min_share;
    let is_worth_a_hint = is_notable || !parts.is_empty();
    if shown.latency && is_notable {
        let share = format!("~{}", words::share(cost.share));
        parts.insert(0, Part::new(PartKind::Share, share));
    }
    if let Some(bytes) = estimated
        .dram_bytes()
        .filter(|_| shown.dram && is_worth_a_hint)
    {
        let text = format!("DRAM ~{}", words::bytes(bytes));
        parts.push(Part::new(PartKind::Figure, text));
    }
}

/// For each kind of fault that the code decides, the worst prediction. Findings come first.
pub fn worst_predicted(rows: &[Row]) -> Vec<(&Row, &PredictedAccess)> {
    let mut all = Vec::new();
    for row in speaking(rows) {
        let known = row.predicted.iter().filter(|it| !it.is_unknown());
        all.extend(known.map(|access| (row, access)));
    }
    all.sort_by(|(_, a), (_, b)| {
        let order = b.severity().partial_cmp(&a.severity());
        order.unwrap_or(std::cmp::Ordering::Equal)
    });
    let mut worst: Vec<(&Row, &PredictedAccess)> = Vec::new();
    for (row, access) in all {
        if worst.iter().all(|(_, it)| it.fault() != access.fault()) {
            worst.push((row, access));
        }
    }
    worst
}

pub fn worst_pressure(rows: &[Row]) -> Option<(&Row, &Pressure)> {
    speaking(rows)
        .into_iter()
        .filter_map(|row| Some((row, row.pressure.as_ref()?)))
        .min_by_key(|(_, pressure)| Reverse(pressure.moved_bytes()))
}

/// How a row fares on one fault, in words. `None` if that is not known.
pub fn verdict(row: &Row, fault: Fault) -> Option<String> {
    let mut known = row.predicted.iter().filter(|it| !it.is_unknown());
    let access = known.find(|access| access.fault() == fault)?;
    let part = Part::of_prediction(&access.prediction, None, &Hints::all());
    Some(part.map_or("clean".into(), |part| part.text))
}

/// As in `spills 4 B and reloads 8 B`. `None` if it does neither.
pub fn spill_verdict(row: &Row) -> Option<String> {
    let parts = pressure_parts(row.pressure.as_ref()?).into_iter();
    let findings = parts.filter(|part| part.kind == PartKind::Finding);
    let texts = findings.map(|part| part.text);
    texts.reduce(|spills, reloads| format!("{spills} and {reloads}"))
}

/// What follows a hint or a lens that may not be of the present text.
pub fn mark(freshness: Freshness) -> &'static str {
    match freshness {
        Freshness::Current => "",
        Freshness::Unconfirmed => " (may be old)",
        Freshness::Old => " (old)",
    }
}

/// The rows of the code that was measured, or else those that can be trusted most.
fn speaking(rows: &[Row]) -> Vec<&Row> {
    let measured = rows.first().filter(|row| row.measured.is_some());
    let best = rows.iter().map(Row::freshness).min();
    let speaks = |row: &&Row| match measured {
        Some(measured) => row.code == measured.code,
        None => Some(row.freshness()) == best,
    };
    rows.iter().filter(speaks).collect()
}

/// The name of the row's variant, unless all variants fare the same.
fn build_name(row: &Row, all: &[Row], verdict: impl Fn(&Row) -> Option<String>) -> Option<String> {
    let variant = row.variant.as_ref()?;
    let own = verdict(row)?;
    let verdicts: Vec<_> = all.iter().filter_map(verdict).collect();
    let differ = verdicts.len() < variant.count || verdicts.iter().any(|other| *other != own);
    differ.then(|| words::printable(&words::shortened(&variant.label, 40)))
}

fn pressure_parts(pressure: &Pressure) -> Vec<Part> {
    let mut parts = Vec::new();
    let moved = [
        ("spills", pressure.spilled_bytes),
        ("reloads", pressure.reloaded_bytes),
    ];
    for (verb, bytes) in moved {
        if bytes > 0 {
            let text = format!("{verb} {}", words::bytes(bytes));
            parts.push(Part::new(PartKind::Finding, text));
        }
    }
    if let Some(count) = pressure.live_registers {
        let peak = if pressure.is_peak { ", the peak" } else { "" };
        parts.push(Part::new(PartKind::Figure, format!("{count} live{peak}")));
    }
    parts
}

/// Why figures may not be of the present text.
pub fn caveat(freshness: Freshness) -> Option<&'static str> {
    match freshness {
        Freshness::Current => None,
        Freshness::Unconfirmed => Some(
            "The file was saved after Triton compiled this. The function's layout is the same, but an edit that moves \
             nothing, such as + to -, cannot be ruled out. To clear this, run it once with \
             TRITON_ALWAYS_COMPILE=1.",
        ),
        Freshness::Old => {
            Some("These figures are old: the file has changed since it was compiled.")
        }
    }
}
