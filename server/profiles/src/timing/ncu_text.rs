//! ncu's pages as text: a heading per launch, over lines of label, unit and value.

use std::sync::LazyLock;

use regex::Regex;

use super::metrics::{Launch, Launches, Metric};
use super::numbers::{self, Quantity};

/// What follows the kernel in the heading of one launch, or of `--print-summary per-kernel`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r", (?:Context [0-9]+, Stream [0-9]+|Device [0-9]+, CC [0-9.,]+ Invocations (?<calls>[0-9]+))").unwrap()
});
/// New versions put the launch's shape after the name, and old ones the date.
static AFTER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?: (\([0-9, ]+\))x(\([0-9, ]+\))|, [0-9]{4}-\S+ [0-9:]+)$").unwrap()
});
static PROCESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\[[0-9]+\] .*@").unwrap());

/// Call stacks and NVTX ranges stand between a heading and its first section.
const MAX_LINES_TO_METRICS: usize = 1000;

pub fn recognises(text: &str) -> bool {
    let has_metrics = |heading: regex::Match| {
        let mut below = text[heading.end()..]
            .lines()
            .skip(1)
            .take(MAX_LINES_TO_METRICS)
            .map(str::trim_start);
        below.any(|line| line.starts_with("Section:") || line.starts_with("-----"))
    };
    HEADING.find_iter(text).take(8).any(has_metrics)
}

pub fn read(text: &str, launches: &mut Launches) {
    let mut run = Vec::new();
    let mut is_summary = false;
    for line in text.lines().map(str::trim) {
        if let Some(heading) = HEADING.captures(line) {
            let calls = heading
                .name("calls")
                .and_then(|calls| calls.as_str().parse().ok());
            is_summary = calls.is_some();
            run.push(launch(
                line.split_at(heading.get_match().start()),
                calls.unwrap_or(1),
            ));
        } else if PROCESS.is_match(line) {
            launches.add_run(std::mem::take(&mut run));
        } else if let Some(launch) = run.last_mut() {
            read_metric(line, is_summary, launch);
        }
    }
    launches.add_run(run);
}

fn launch((kernel, place): (&str, &str), calls: u64) -> Launch {
    let after = AFTER_NAME.captures(kernel);
    let name = &kernel[..after
        .as_ref()
        .map_or(kernel.len(), |after| after.get_match().start())];
    let shape = |group| {
        after
            .as_ref()
            .and_then(|after| after.get(group))
            .map_or("", |shape| shape.as_str())
    };
    let capability = place
        .split(", ")
        .find_map(|item| item.strip_prefix("CC "))
        .unwrap_or("");
    Launch::new(
        name,
        calls,
        numbers::shape(shape(1)),
        numbers::shape(shape(2)),
        capability,
    )
}

fn read_metric(line: &str, is_summary: bool, launch: &mut Launch) -> Option<()> {
    let words: Vec<_> = line.split_whitespace().collect();
    let (label, values) = words.split_at(
        words
            .iter()
            .position(|word| word.starts_with(|c: char| c.is_ascii_digit()))?,
    );
    let (last, before) = label.split_last()?;
    let named = |words: &[&str]| Metric::named(&words.join(" "));
    let (metric, unit) = named(label)
        .map(|metric| (metric, ""))
        .or_else(|| Some((named(before)?, *last)))?;
    let value = |cell| Quantity::new(cell, unit);
    match values {
        [min, max, mean] if is_summary => launch.set(metric, value(mean), [value(min), value(max)]),
        _ if is_summary => {}
        // Some locales group digits with spaces.
        _ => launch.set(metric, Quantity::new(&values.concat(), unit), [None; 2]),
    }
    Some(())
}
