//! ncu's pages as text: a heading per launch, over lines of label, unit and value.

use std::sync::LazyLock;

use regex::Regex;

use super::metrics::{Launch, Launches};
use super::numbers;

/// What follows the kernel in the heading of one launch, or of `--print-summary per-kernel`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r", (?:Context [0-9]+, Stream [0-9]+|Device [0-9]+, CC [0-9.,]+ Invocations (?<calls>[0-9]+))").unwrap()
});
/// New versions put the launch's shape after the name, and old ones the date.
static AFTER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?: (\([0-9, ]+\))x(\([0-9, ]+\))|, [0-9]{4}-\S+ [0-9:]+)$").unwrap()
});
static PROCESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\[[0-9]+\] .*@").unwrap());

/// People often paste the first table alone, with or without its title.
static FIRST_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    let rule = r"(?:[ \t]*(?:---|Metric Name).*\n)+";
    let first_row = r"[ \t]*(?:(?:DRAM|Memory|SM) Frequency|Elapsed Cycles|Memory Throughput +%) ";
    Regex::new(&format!(r"{rule}{first_row}.*[0-9n][ \t]*\n")).unwrap()
});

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
    HEADING.find_iter(text).take(8).any(has_metrics) || FIRST_TABLE.is_match(text)
}

pub fn read(text: &str, launches: &mut Launches) {
    if !HEADING.is_match(text) {
        return read_unnamed(text, launches);
    }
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

fn read_unnamed(text: &str, launches: &mut Launches) {
    let mut starts: Vec<_> = FIRST_TABLE.find_iter(text).map(|it| it.start()).collect();
    starts.push(text.len());
    let mut run = Vec::new();
    for bounds in starts.windows(2) {
        let mut launch = Launch::unnamed(run.len() + 1);
        for line in text[bounds[0]..bounds[1]].lines() {
            read_metric(line, false, &mut launch);
        }
        run.push(launch);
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
    // `(!)` marks a value that ncu doubts, and bars are those of a table in Markdown.
    let words = line
        .split_whitespace()
        .filter(|word| !matches!(*word, "(!)" | "|"));
    let words: Vec<_> = words.collect();
    let is_value = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit()) || numbers::is_not_a_number(word)
    };
    let (label, values) = words.split_at(words.iter().position(is_value)?);
    let (mean, range) = match values {
        [min, max, mean] if is_summary => (mean.to_string(), [*min, *max]),
        _ if is_summary => return None,
        // Some locales group digits with spaces.
        _ => (values.concat(), [""; 2]),
    };
    let (unit, before) = label.split_last()?;
    if *unit == "%" || !launch.set_by_label(&label.join(" "), &mean, "", range) {
        launch.set_by_label(&before.join(" "), &mean, unit, range);
    }
    Some(())
}
