//! What CUDA.jl's `@profile` prints: a summary with a row for each kernel, or a trace with a row
//! for each launch.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::Activity;
use super::tally::{Launches, Setup, Tally};
use crate::timing::Quantity;
use crate::{Format, Origin, Profile, TextReader};

pub const READER: TextReader = TextReader {
    format: Format {
        id: "julia-table",
        title: "CUDA.jl profiler table",
        origin: Origin::MeasuredLaunch,
    },
    recognises: |text| TITLE.is_match(text),
    read,
};

const IF_EMPTY: &str = "Only copies ran inside CUDA.@profile.";
const WHOLE_TABLE: &str =
    "Print it whole with `show(IOContext(stdout, :limit => false), CUDA.@profile ...)`";

/// The host's table, which comes before, has the same columns.
static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Device-side activity: GPU was busy for (?<busy>[^(\n]+)\((?<share>[0-9.]+)% of the trace\)\s+┌")
        .unwrap()
});

#[derive(PartialEq)]
struct Table<'a> {
    titles: Vec<&'a str>,
    rows: Vec<Vec<&'a str>>,
    /// It has its bottom line, and the terminal left out no rows.
    is_whole: bool,
    activity: Option<Activity>,
}

fn read(text: &str) -> Result<Profile> {
    let titles = TITLE.captures_iter(text);
    let mut tables: Vec<_> = titles
        .zip(TITLE.split(text).skip(1))
        .map(|(it, text)| Table::new(&it, text))
        .collect();
    // The first run in a session also compiles, so the last one counts.
    tables.dedup();
    let count = tables.len();
    let Some(table) = tables.pop() else {
        return Ok(Profile::new(READER.format));
    };
    ensure!(
        table.titles.contains(&"Name"),
        "the terminal has cut off its column of names. {WHOLE_TABLE}"
    );

    let mut tally = Tally::default();
    let mut unreadable_rows = 0;
    for row in &table.rows {
        let cell = |title: &str| {
            row.get(table.titles.iter().position(|own| *own == title)?)
                .copied()
        };
        let name = row_name(&table.titles, row);
        match name.zip(launches(&cell)) {
            Some((name, launches)) if name.starts_with('[') => tally.add_copy(launches.total_ns),
            Some((name, launches)) => {
                let kernel = tally.kernel(&name)?;
                tally.add(kernel, setup(&cell), launches)?;
            }
            None => unreadable_rows += 1,
        }
    }
    let is_part = !table.is_whole || unreadable_rows > 0;
    tally.gpu_time_ns = match table.activity {
        Some(activity) if is_part => Some(activity.busy_ns),
        _ => None,
    };
    let mut profile = tally.finish(READER.format, IF_EMPTY);
    profile.trace.get_or_insert_default().activity = table.activity;
    if is_part {
        profile.notes.push(format!(
            "Some of its rows are cut off or damaged, and are not counted. {WHOLE_TABLE}."
        ));
    }
    if count > 1 {
        profile.notes.push(format!(
            "It holds {count} runs, and only the last one is read."
        ));
    }
    Ok(profile)
}

impl<'a> Table<'a> {
    /// `text` starts in the table's top line.
    fn new(title: &regex::Captures, text: &'a str) -> Self {
        let lines = text
            .lines()
            .skip(1)
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let lines: Vec<_> = lines
            .take_while(|line| line.starts_with(['│', '├', '└']))
            .collect();
        let bottom = lines.iter().position(|line| line.starts_with('└'));
        let cells = |line: &&'a str| {
            Some(
                line.strip_prefix('│')?
                    .split('│')
                    .map(str::trim)
                    .collect::<Vec<_>>(),
            )
        };
        let mut rows = lines[..bottom.unwrap_or(lines.len())]
            .iter()
            .filter_map(cells);
        let titles = rows
            .next()
            .unwrap_or_default()
            .into_iter()
            .map(|it| it.trim_end_matches(['⋯', ' ']))
            .collect();

        let busy_ns = nanoseconds(&title["busy"]);
        let share = title["share"].parse::<f64>().ok();
        let activity = busy_ns.zip(share.filter(|&share| share > 0.0));
        let activity = activity.map(|(busy_ns, share)| Activity {
            busy_ns,
            span_ns: (busy_ns as f64 * 100.0 / share.min(100.0)).round() as u64,
        });
        Self {
            titles,
            rows: rows.collect(),
            is_whole: bottom.is_some(),
            activity,
        }
    }
}

/// A name that the terminal has cut ends in `…`, as other tools' do.
fn row_name(titles: &[&str], row: &[&str]) -> Option<String> {
    let column = titles.iter().position(|title| *title == "Name")?;
    let cell = *row.get(column)?;
    let name = match cell.strip_suffix('⋯') {
        // Padding before the mark shows that only the column is cut.
        Some(start) if start.ends_with("  ") => start.trim_end().to_string(),
        Some(start) => format!("{}…", start.trim_end()),
        // With no bar after it, the file ends in the name.
        None if column + 1 == row.len() => return None,
        None => cell.to_string(),
    };
    (!name.trim_end_matches('…').is_empty()).then_some(name)
}

fn launches<'a>(cell: &impl Fn(&str) -> Option<&'a str>) -> Option<Launches> {
    let total_ns = nanoseconds(cell("Total time").or_else(|| cell("Time"))?)?;
    let Some(calls) = cell("Calls") else {
        return Some(Launches::one(total_ns, cell("Blocks").and_then(shape)));
    };
    let launches = Launches::several(calls.parse().ok()?, total_ns);
    let columns = || nanoseconds(cell("Min time")?).zip(nanoseconds(cell("Max time")?));
    let range_ns = launches
        .range_ns
        .or_else(columns)
        .or_else(|| distribution(cell("Time distribution")?));
    Some(Launches {
        range_ns,
        ..launches
    })
}

/// The shortest and the longest in `3.5 µs ± 0.6 ( 3.1 ‥ 15.0)`, where all are in the first one's
/// unit.
fn distribution(cell: &str) -> Option<(u64, u64)> {
    let unit = cell.split_whitespace().nth(1)?;
    let (least, most) = cell
        .split_once('(')?
        .1
        .trim_end_matches(')')
        .split_once('‥')?;
    let time = |number: &str| nanoseconds(&format!("{} {unit}", number.trim()));
    time(least).zip(time(most))
}

fn setup<'a>(cell: &impl Fn(&str) -> Option<&'a str>) -> Setup {
    let block = cell("Threads").and_then(shape);
    // As in `256 bytes static, 1.5 KiB dynamic`. The column, or a cell, is left out where both are
    // 0.
    let shared = |kind: &str| match cell("Shared Mem") {
        None | Some("-") => block.map(|_| 0),
        Some(sizes) => {
            let size = sizes
                .split(',')
                .find_map(|size| size.trim().strip_suffix(kind));
            size.map_or(Some(0), |size| {
                Some(Quantity::new(size, "")?.bytes()?.round() as u64)
            })
        }
    };
    Setup {
        block,
        registers: cell("Regs").and_then(|registers| registers.parse().ok()),
        static_shared_bytes: shared("static"),
        dynamic_shared_bytes: shared("dynamic"),
        ..Setup::default()
    }
}

/// As in `256` and `16×16`.
fn shape<T: std::str::FromStr + From<u8> + Copy>(cell: &str) -> Option<[T; 3]> {
    let mut shape = [T::from(1); 3];
    for (axis, side) in cell.split('×').enumerate() {
        *shape.get_mut(axis)? = side.trim().parse().ok()?;
    }
    Some(shape)
}

/// Julia writes a decimal point in every locale, also in `953.674 ns`.
fn nanoseconds(cell: &str) -> Option<u64> {
    let (number, unit) = cell.trim().split_once(' ')?;
    let unit_ns = Quantity::new("1", unit.trim())?.nanoseconds()?;
    number
        .parse::<f64>()
        .ok()
        .filter(|time| time.is_finite())
        .map(|time| (time * unit_ns).round() as u64)
}
