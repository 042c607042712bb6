//! The page of `diff`.

use std::collections::BTreeMap;

use ide::compare::gate::Outcome;
use ide::compare::source_lines::{changed_source_lines, worst_finding};
use ide::compare::{self, KernelDiff, LineDiff, Quantity, Trend};
use ide::items::LineItem;
use ide::roofline::Mark;
use ide::types::CostUnit;
use ide::words;
use maud::{Markup, html};

use super::charts;
use super::lines::{self, Row, Tint, link};
use super::listing::Listings;
use super::page::{HOT_LINES, MAX_SECTIONS, build_name, omitted, page, profiles, signature};
use crate::cli::changes::{describe, findings};
use crate::cli::loading::Loaded;

const COLUMNS: [(Quantity, &str); 5] = [
    (Quantity::Time, "Time or cycles"),
    (Quantity::Registers, "Registers"),
    (Quantity::Spills, "Spills"),
    (Quantity::Occupancy, "Occupancy"),
    (Quantity::Dram, "DRAM"),
];
/// The opening names this many of the kernels that changed. The table has all.
const LEADING_KERNELS: usize = 8;
/// A line whose cycles changed by less of its kernel's cost gets no tint.
const MIN_TINTED_WEIGHT: f64 = 0.02;

pub fn comparison(
    before: &Loaded,
    after: &Loaded,
    kernels: &[KernelDiff],
    gates: &[Outcome],
) -> String {
    let mut listings = Listings::new(after);
    let paired = kernels
        .iter()
        .take_while(|kernel| kernel.is_paired())
        .count();
    let listed = kernels.iter().enumerate().take(paired.min(MAX_SECTIONS));
    let sections: Vec<_> = listed
        .map(|(index, kernel)| section(index, kernel, &mut listings))
        .collect();
    let name = |index: usize| {
        link(
            (index < sections.len()).then(|| format!("k{index}")),
            &build_name(kernels[index].item()),
        )
    };
    let changed = kernels[..paired]
        .iter()
        .enumerate()
        .filter(|(_, kernel)| !what_changed(kernel).is_empty());
    let body = html! {
        .answer {
            p.lead { (headline(kernels)) }
            @for caveat in caveats(&kernels[..paired]) { p.caveat { (caveat) } }
            ul {
                @for outcome in gates {
                    @for regression in &outcome.regressions { li.worse { "Regression in " (regression) } }
                    @if outcome.checked == 0 { li.worse { "No data to check " (outcome.gate.name()) } }
                }
                @for (index, kernel) in changed.take(LEADING_KERNELS) {
                    li {
                        b { (name(index)) } " " (verdict(kernel)) " "
                        @for (trend, text) in what_changed(kernel) { span.change.(class(trend)) { (text) } " " }
                    }
                }
            }
        }
        @if !kernels.is_empty() { h2 { "Kernels" } (kernel_table(kernels, name)) }
        @if paired > 0 { h2 { "Lines that changed most" } (changed_lines(kernels, &Listings::new(before), &listings)) }
        (charts::roofline(kernels.iter().filter_map(|it| Mark::new(it.after?, it.before))))
        (lines::legend(Tint::Change))
        h2 { "Profiles" }
        .charts { div { h3 { "Before" } (profiles(before)) } div { h3 { "After" } (profiles(after)) } }
        @for section in &sections { (section) }
        (omitted(paired))
    };
    page(
        &format!(
            "{} → {}",
            short_name(before, after),
            short_name(after, before)
        ),
        body,
    )
}

/// The result in a sentence or, where there is none, why not.
fn headline(kernels: &[KernelDiff]) -> String {
    let paired: Vec<_> = kernels.iter().filter(|kernel| kernel.is_paired()).collect();
    if paired.is_empty() {
        return "No kernel is on both sides, so nothing was compared. Name a renamed one with --pair OLD=NEW.".into();
    }
    if paired.iter().all(|kernel| {
        kernel.changes.is_empty() && kernel.faults.is_empty() && kernel.failure.is_none()
    }) {
        return "No figure is known on both sides, so nothing was compared. Give each side a profile, or let ptxas build both.".into();
    }
    let mut counts = BTreeMap::<_, u64>::new();
    for kernel in kernels {
        let (trend, verdict) = kernel.verdict();
        *counts
            .entry((trend != Trend::Worse, trend != Trend::Better, verdict))
            .or_default() += 1;
    }
    let counts = counts.iter().map(|(&(.., verdict), count)| match verdict {
        compare::NO_VERDICT => format!("{count} with {verdict}"),
        compare::DOES_NOT_ASSEMBLE if *count > 1 => format!("{count} do not assemble"),
        _ => format!("{count} {verdict}"),
    });
    format!(
        "{}: {}.",
        words::counted(kernels.len() as u64, "kernel"),
        words::list(counts)
    )
}

/// What a reader must know before trusting the verdict.
fn caveats(paired: &[KernelDiff]) -> Vec<String> {
    let mut caveats = Vec::new();
    for (old, new) in paired.iter().filter_map(|it| it.before.zip(it.after)) {
        let devices = [old, new].map(|it| it.item.kernel.facts.timing.device.as_ref());
        if let [Some(old), Some(new)] = devices
            && old != new
        {
            caveats.push(format!(
                "The GPUs differ: {old} before, {new} after. So measured times do not compare."
            ));
        }
        let [old, new] = [old, new].map(|it| build_name(&it.item));
        if old != new {
            caveats.push(format!("{new} is compared with {old}."));
        }
    }
    caveats.sort();
    caveats.dedup();
    caveats.truncate(LEADING_KERNELS);
    caveats
}

fn what_changed(kernel: &KernelDiff) -> Vec<(Trend, String)> {
    let figures = kernel
        .changes
        .iter()
        .filter(|change| change.trend() != Trend::Same);
    let failure = kernel
        .failure
        .iter()
        .map(|cause| (Trend::Worse, cause.clone()));
    failure
        .chain(figures.map(|change| (change.merit(), change.text())))
        .chain(findings(kernel))
        .collect()
}

fn verdict(kernel: &KernelDiff) -> Markup {
    let (trend, verdict) = kernel.verdict();
    html! { span.verdict.(class(trend)) { (verdict) } }
}

fn kernel_table(kernels: &[KernelDiff], name: impl Fn(usize) -> Markup) -> Markup {
    let has = |quantity| {
        kernels
            .iter()
            .flat_map(|kernel| &kernel.changes)
            .any(|change| change.quantity == quantity)
    };
    let columns: Vec<_> = COLUMNS
        .into_iter()
        .filter(|(quantity, _)| has(*quantity))
        .collect();
    html! {
        .scroll { table.kernels {
            thead { tr { th { "Kernel" } th { "Verdict" } @for (_, title) in &columns { th.number { (title) } } } }
            @for (index, kernel) in kernels.iter().enumerate() {
                tr class=(tint(kernel.verdict().0)) {
                    td { (name(index)) }
                    td { (verdict(kernel)) }
                    @for (quantity, title) in &columns {
                        @match kernel.changes.iter().find(|change| change.quantity == *quantity) {
                            Some(change) => td.number.(class(change.merit())) data-title=(title) { (change.figures()) },
                            None => td.number.empty { "-" },
                        }
                    }
                }
            }
        } }
    }
}

fn changed_lines(kernels: &[KernelDiff], old: &Listings, listings: &Listings) -> Markup {
    let changed = changed_source_lines(kernels, HOT_LINES);
    if changed.is_empty() {
        let has_lines = kernels.iter().any(|kernel| !kernel.lines.is_empty());
        let no_lines = "There are no lines to compare. That takes PTX on both sides, or reports of a -lineinfo build.";
        return html! { p { @if has_lines { "No line changed its findings, or 1% of its kernel's cost." } @else { (no_lines) } } };
    }
    let rows = changed.into_iter().filter_map(|changed| {
        let line = changed.leading;
        let item = line.after.as_ref().or(line.before.as_ref())?;
        let (place, _) = describe(line);
        let anchor = || {
            let (view, _) = changed.kernel.after?.code.as_ref()?;
            listings.anchor(listings.text_of(view)?, line.after.as_ref()?.line)
        };
        let place = link(anchor(), &place);
        let hint = html! {
            @if line.after.is_none() { span.figure { "was" } " " }
            @if item.parts.is_empty() { span.figure { "clean" } " " }
            (lines::hint(&item.parts, |_| None))
            @if changed.ptx_lines > 1 && changed.shares != [0.0; 2] {
                @let [before, after] = changed.shares.map(words::share);
                span.figure { "its " (changed.ptx_lines) " PTX lines: " (before) " → " (after) }
            }
        };
        let side = if line.after.is_some() { listings } else { old };
        Some(Row {
            item,
            class: tint(line_trend(line)).into(),
            place,
            hint,
            source: side.source_of(item),
            configuration: changed.kernel.item().configuration.as_deref(),
        })
    });
    lines::table(["Line", "What changed"], rows, kernels.len() > 1)
}

fn section(index: usize, kernel: &KernelDiff, listings: &mut Listings) -> Markup {
    let side = |of: fn(&LineDiff) -> &Option<LineItem>| {
        kernel
            .lines
            .iter()
            .filter_map(|it| of(it).clone())
            .collect()
    };
    let old: Vec<_> = side(|line| &line.before);
    let new: Vec<_> = side(|line| &line.after);
    let trends = kernel
        .lines
        .iter()
        .filter_map(|line| Some((line.after.as_ref()?.line, line_trend(line))));
    let trends: BTreeMap<_, _> = trends.collect();
    let code = kernel.after.and_then(|version| version.code.as_ref());
    let code = code.and_then(|(view, entry)| Some((listings.text_of(view)?, entry)));
    let row_class =
        |item: &LineItem| tint(trends.get(&item.line).copied().unwrap_or(Trend::Same)).into();
    html! {
        section id={ "k" (index) } {
            h2 { (signature(kernel.item())) " " (verdict(kernel)) }
            ul.facts {
                @for change in &kernel.changes { li class=(class(change.merit())) { (change.text()) } }
                @for (trend, text) in findings(kernel) { li class=(class(trend)) { (text) } }
                @for note in &kernel.notes { li.note { (note) } }
            }
            .charts {
                (charts::titled_stalls("Stalls before", &old)) (charts::titled_stalls("Stalls after", &new))
                (charts::occupancy(&kernel.item().kernel, kernel.before.map(|version| &version.item.kernel)))
            }
            @if let Some((text, entry)) = code { (listings.kernel(text, entry, new, row_class)) }
        }
    }
}

/// By its findings, or else by its cycles. A sampled line's share also rises when other lines get
/// faster, so it tells nothing.
fn line_trend(line: &LineDiff) -> Trend {
    let cycles = |side: &Option<LineItem>| {
        let measurement = side.as_ref()?.measurement.as_ref()?;
        (measurement.context.cost_unit == CostUnit::Cycles).then_some(measurement.cost as f64)
    };
    let is_unjudged = line
        .after
        .as_ref()
        .is_some_and(|item| item.grades.is_empty());
    let by_findings = if is_unjudged {
        Trend::Same
    } else {
        trend(worst_finding(&line.before), worst_finding(&line.after))
    };
    match cycles(&line.before).zip(cycles(&line.after)) {
        Some((before, after))
            if by_findings == Trend::Same && line.weight() >= MIN_TINTED_WEIGHT =>
        {
            trend(before, after)
        }
        _ => by_findings,
    }
}

/// For a figure of which less is better. A tenth either way is no change.
fn trend(before: f64, after: f64) -> Trend {
    match (after > 1.1 * before, before > 1.1 * after) {
        (true, _) => Trend::Worse,
        (_, true) => Trend::Better,
        _ => Trend::Same,
    }
}

fn class(trend: Trend) -> &'static str {
    match trend {
        Trend::Better => "better",
        Trend::Same => "same",
        Trend::Worse => "worse",
    }
}

fn tint(trend: Trend) -> &'static str {
    match trend {
        Trend::Better => "improved",
        Trend::Same => "",
        Trend::Worse => "regressed",
    }
}

/// Its file's name. If the other side has the same, the nearest folder that differs is added.
fn short_name(side: &Loaded, other: &Loaded) -> String {
    let name = side.path.file_name().unwrap_or_default().display();
    let mut from_ends = side
        .path
        .iter()
        .rev()
        .zip(other.path.iter().rev())
        .enumerate();
    match from_ends.find(|(_, (own, other))| own != other) {
        None | Some((0, _)) => name.to_string(),
        Some((1, (folder, _))) => format!("{}/{name}", folder.display()),
        Some((_, (folder, _))) => format!("{}/…/{name}", folder.display()),
    }
}
