//! The export of ncu's window: a metric in each row, with its unit in brackets, and a launch in
//! each column.

use std::sync::LazyLock;

use regex::Regex;

use super::metric_names::Metric;
use super::metrics::{Launch, Launches};
use super::numbers;

/// Of the same kernel. The first that is there is used.
const NAMES: [&str; 3] = ["mangled name", "demangled name", "function name"];

static NAME_ROW: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?mi)^"?(?:function|demangled|mangled) name"?(?<delimiter>[,;\t])"#).unwrap()
});
static METRIC_ROW: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?mi)^"?[a-z0-9]+__[a-z0-9_.]+(?: \[[^\]\n]*\])?"?[,;\t]"#).unwrap()
});

pub fn recognises(text: &str) -> bool {
    NAME_ROW.is_match(text) && METRIC_ROW.is_match(text)
}

pub fn read(text: &str, launches: &mut Launches) {
    if !recognises(text) {
        return;
    }
    let Some(name_row) = NAME_ROW.captures(text) else {
        return;
    };
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .delimiter(name_row["delimiter"].as_bytes()[0]);
    let rows: Vec<_> = builder
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
        .collect();
    let titled = |title: &str| {
        rows.iter()
            .find(|row| label(row).0.eq_ignore_ascii_case(title))
    };
    let Some(names) = NAMES.into_iter().find_map(titled) else {
        return;
    };
    let grids = titled("grid size");
    let blocks = titled("block size");
    let metrics: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((Metric::named(label(row).0)?, row)))
        .collect();

    let launch = |(column, name): (usize, &str)| {
        let cell = |row: Option<&csv::StringRecord>| {
            row.and_then(|row| row.get(column))
                .unwrap_or_default()
                .to_owned()
        };
        let mut launch = Launch::new(
            name,
            1,
            numbers::shape(&cell(grids)),
            numbers::shape(&cell(blocks)),
            "",
        );
        // `Block Size` is a shape here.
        for (metric, row) in metrics.iter().filter(|(_, row)| label(row).0.contains('_')) {
            let value = row.get(column).unwrap_or_default();
            launch.set(*metric, value, label(row).1, [""; 2]);
        }
        launch
    };
    launches.add_run(
        names
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(_, name)| !name.is_empty())
            .map(launch)
            .collect(),
    );
}

/// The title and the unit.
fn label(row: &csv::StringRecord) -> (&str, &str) {
    let cell = row.get(0).unwrap_or_default();
    cell.strip_suffix(']')
        .and_then(|cell| cell.split_once(" ["))
        .unwrap_or((cell, ""))
}
