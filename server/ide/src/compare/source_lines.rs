//! The changed lines of a comparison, one for each source line, with those first that explain the
//! verdict.

use std::collections::BTreeMap;

use base::Line;
use rustc_hash::FxHashMap;

use super::{KernelDiff, LineDiff, MIN_WEIGHT, Quantity, Trend};
use crate::items::LineItem;

/// A finding whose size changed by less is the same.
const GROWTH: f64 = 1.1;

pub struct ChangedLine<'a> {
    pub kernel: &'a KernelDiff<'a>,
    /// Of the PTX lines that the source line became, the one that explains most.
    pub leading: &'a LineDiff,
    pub ptx_lines: usize,
    /// The source line's share of its kernel's cost, before and after.
    pub shares: [f64; 2],
    /// Its worst finding changed as the verdict did. Such a line is a cause, and others only wait.
    is_cause: bool,
    /// How much of the verdict it explains, as a share of the kernel. Negative against the verdict.
    explained: f64,
}

/// A source file, and a line of it.
type Place<'a> = (&'a str, Line);

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    New(&'a str, Line),
    /// None of its code is left.
    Old(&'a str, Line),
    /// Without line information, an index into the kernel's lines.
    Alone(usize),
}

pub fn changed_source_lines<'a>(kernels: &'a [KernelDiff], limit: usize) -> Vec<ChangedLine<'a>> {
    let mut all: Vec<_> = kernels.iter().flat_map(of_kernel).collect();
    all.sort_by(|a, b| b.explained.total_cmp(&a.explained));
    all.sort_by_key(|line| !line.is_cause);
    all.truncate(limit);
    all
}

fn of_kernel<'a>(kernel: &'a KernelDiff) -> Vec<ChangedLine<'a>> {
    let mut changed = Vec::new();
    for lines in by_source_line(&kernel.lines) {
        if lines.iter().map(|line| line.weight()).sum::<f64>() < MIN_WEIGHT {
            continue;
        }
        let explained = |line: &&LineDiff| explained(kernel, line);
        let worst = |side: fn(&LineDiff) -> &Option<LineItem>| {
            let sizes = lines.iter().map(|line| worst_finding(side(line)));
            sizes.fold(0.0, f64::max)
        };
        let sizes = [worst(|line| &line.before), worst(|line| &line.after)];
        let has_worst = |line: &&LineDiff| match kernel.verdict().0 {
            Trend::Worse => sizes[1] > GROWTH * sizes[0] && worst_finding(&line.after) == sizes[1],
            Trend::Better => {
                sizes[0] > GROWTH * sizes[1] && worst_finding(&line.before) == sizes[0]
            }
            Trend::Same => false,
        };
        let leading = lines.iter().max_by(|a, b| {
            let by_findings = has_worst(a).cmp(&has_worst(b));
            by_findings.then(explained(a).total_cmp(&explained(b)))
        });
        changed.extend(leading.map(|leading| ChangedLine {
            kernel,
            leading,
            is_cause: has_worst(leading),
            ptx_lines: lines.len(),
            shares: [
                lines.iter().map(|line| share(&line.before)).sum(),
                lines.iter().map(|line| share(&line.after)).sum(),
            ],
            explained: lines.iter().map(explained).sum(),
        }));
    }
    changed
}

fn by_source_line(lines: &[LineDiff]) -> Vec<Vec<&LineDiff>> {
    let moved: BTreeMap<_, _> = lines
        .iter()
        .filter_map(|line| place(&line.before).zip(place(&line.after)))
        .collect();
    let mut groups = Vec::<Vec<_>>::new();
    let mut indexes = FxHashMap::default();
    for (index, line) in lines.iter().enumerate() {
        let old = place(&line.before);
        let key = match (place(&line.after).or_else(|| new_place(&moved, old?)), old) {
            (Some((file, number)), _) => Key::New(file, number),
            (None, Some((file, number))) => Key::Old(file, number),
            (None, None) => Key::Alone(index),
        };
        let group = *indexes.entry(key).or_insert(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(line);
    }
    groups
}

/// A line with no paired code has moved as the nearest one above it did, unless another took its place.
fn new_place<'a>(moved: &BTreeMap<Place<'a>, Place<'a>>, old: Place<'a>) -> Option<Place<'a>> {
    let (above, &(file, line)) = moved.range(..=old).next_back()?;
    let new = (file, line.down(old.1.index().checked_sub(above.1.index())?));
    let is_free = || above.0 == old.0 && moved.values().all(|taken| *taken != new);
    (*above == old || is_free()).then_some(new)
}

/// By the line's part of each side's time, where that is known. Shares alone would blame the lines
/// that only kept their time while others got faster.
fn explained(kernel: &KernelDiff, line: &LineDiff) -> f64 {
    let mut changes = kernel.changes.iter();
    let time = changes.find(|it| it.quantity == Quantity::Time && it.trend() != Trend::Same);
    let shares = [share(&line.before), share(&line.after)];
    let growth = match time {
        Some(time) if shares != [0.0; 2] => {
            (shares[1] * time.after - shares[0] * time.before) / time.after.max(time.before)
        }
        _ => MIN_WEIGHT * (worst_finding(&line.after) - worst_finding(&line.before)).tanh(),
    };
    match kernel.verdict().0 {
        Trend::Worse => growth,
        Trend::Better => -growth,
        Trend::Same => line.weight().min(1.0),
    }
}

/// Its size, or 0 without one.
pub fn worst_finding(side: &Option<LineItem>) -> f64 {
    let grades = side.iter().flat_map(|item| &item.grades);
    let findings = grades.filter(|grade| grade.is_finding());
    findings.map(|grade| grade.size).fold(0.0, f64::max)
}

fn share(side: &Option<LineItem>) -> f64 {
    let share = |item: &LineItem| item.measurement.as_ref()?.share;
    side.as_ref().and_then(share).unwrap_or(0.0)
}

fn place(side: &Option<LineItem>) -> Option<Place<'_>> {
    let place = side.as_ref()?.source.as_ref()?;
    Some((&place.file, place.line))
}
