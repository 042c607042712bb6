//! What `prof.key_averages().table()` prints. Kernels stand among the operators and labels that
//! launched them.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tally::{Launches, Setup, Tally};
use crate::namesakes::is_cut;
use crate::timing::Quantity;
use crate::{Format, Origin, Profile, TextReader};

pub const READER: TextReader = TextReader {
    format: Format {
        id: "pytorch-table",
        title: "PyTorch profiler table",
        origin: Origin::MeasuredLaunch,
    },
    recognises: |text| HEADER.is_match(text),
    read,
};

const IF_EMPTY: &str = "Profile with ProfilerActivity.CUDA, and print the table with sort_by=\"self_cuda_time_total\".";
/// The printed times are rounded.
const ROUNDING: f64 = 0.01;

/// With the dashes under it, which no mention of the columns has.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Name +Self CPU % +Self CPU +CPU total % +CPU total +CPU time avg [^\n]*# of Calls[^\n]*\s+---+ ")
        .unwrap()
});
/// Cells are told by what they hold, as pastes lose spaces. The four columns of memory are
/// optional.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let share = r"(?:[0-9.]+%?|nan%|NaN)";
    let time = r"[0-9.]+[mu]?s";
    let memory = r"-?[0-9.]+ [KMG]?[bB]";
    let on_cpu = format!(r"{share}\s+{time}\s+{share}\s+(?<cpu>{time})\s+{time}");
    let on_gpu = format!(r"(?<gpu>{time})\s+{share}\s+{time}\s+{time}");
    Regex::new(&format!(
        r"\s{on_cpu}\s+{on_gpu}(?:\s+{memory})*\s+(?<calls>[0-9]+)(?:\s|$)"
    ))
    .unwrap()
});

#[derive(Default, PartialEq)]
struct Table<'a> {
    rows: Vec<Row<'a>>,
    /// What its last line gives, which counts the rows that `row_limit` left out.
    gpu_time_ns: Option<u64>,
    unreadable_rows: usize,
}

#[derive(PartialEq)]
struct Row<'a> {
    name: &'a str,
    ran_on_cpu: bool,
    gpu_ns: u64,
    calls: u64,
}

fn read(text: &str) -> Result<Profile> {
    let mut tables: Vec<_> = HEADER.split(text).skip(1).map(Table::new).collect();
    // Tables in one log are other sortings of one run as often as they are other runs, so they are
    // never added up.
    tables.dedup();
    let count = tables.len();
    let table = tables
        .into_iter()
        .max_by_key(|table| !table.on_gpu().is_empty())
        .unwrap_or_default();
    let is_hip_call = |row: &Row| row.ran_on_cpu && row.name.starts_with("hip");
    ensure!(!table.rows.iter().any(is_hip_call), super::amd_refusal());

    let mut tally = Tally::default();
    for row in table.on_gpu() {
        if is_copy(row.name) {
            tally.add_copy(row.gpu_ns);
            continue;
        }
        // A whole name has several rows where they are grouped by shapes or stacks.
        let kernel = if is_cut(row.name) {
            tally.new_kernel(row.name)?
        } else {
            tally.kernel(row.name)?
        };
        tally.add(
            kernel,
            Setup::default(),
            Launches::several(row.calls, row.gpu_ns),
        )?;
    }
    tally.gpu_time_ns = table.gpu_time_ns;
    let notes = table.notes(tally.counted_ns(), count);
    let mut profile = tally.finish(READER.format, IF_EMPTY);
    profile.notes.extend(notes);
    let remedy = "Print it with a larger max_name_column_width, or use export_chrome_trace().";
    profile.note_names_cut_alike(remedy);
    Ok(profile)
}

impl<'a> Table<'a> {
    /// `text` starts in the dashes under the header.
    fn new(text: &'a str) -> Self {
        let mut table = Self::default();
        let mut lines = text
            .lines()
            .skip(1)
            .map(str::trim)
            .filter(|line| !line.is_empty());
        for line in lines.by_ref().take_while(|line| !line.starts_with("---")) {
            match Row::new(line) {
                Some(row) => table.rows.push(row),
                // The lines of a call stack have no share.
                None => table.unreadable_rows += usize::from(line.contains('%')),
            }
        }
        let total = lines
            .take(2)
            .find_map(|line| line.strip_prefix("Self CUDA time total:"));
        table.gpu_time_ns = total.and_then(nanoseconds);
        table
    }

    /// The kernels and copies.
    fn on_gpu(&self) -> Vec<&Row<'a>> {
        let mut on_cpu = FxHashMap::<_, FxHashSet<_>>::default();
        for row in self.rows.iter().filter(|row| row.ran_on_cpu) {
            on_cpu.entry(row.name).or_default().insert(row.gpu_ns);
        }
        // A label of record_function has a row for each side. So has a kernel of torch.compile, but
        // with equal times.
        let is_label = |row: &Row| {
            let has_other_twin = on_cpu
                .get(row.name)
                .is_some_and(|times| !times.contains(&row.gpu_ns));
            let outlasts_all = self.gpu_time_ns.is_some_and(|all| row.gpu_ns > all);
            has_other_twin && !row.name.starts_with("triton_")
                || outlasts_all
                || has_label_name(row.name)
        };
        self.rows
            .iter()
            .filter(|row| !row.ran_on_cpu && row.gpu_ns > 0 && !is_label(row))
            .collect()
    }

    fn notes(&self, counted_ns: u64, tables: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if tables > 1 {
            notes.push(format!(
                "It holds {tables} tables, and only the last one with kernels is read."
            ));
        }
        if self.unreadable_rows > 0 {
            notes.push(format!(
                "Rows that are cut off or damaged were left out: {}.",
                self.unreadable_rows
            ));
        }
        match self.gpu_time_ns.map(|all| counted_ns as f64 / all as f64) {
            _ if counted_ns == 0 => {}
            None => notes.push("Its last lines are cut off, so the shares are of the rows that are left.".into()),
            Some(part) if part < 1.0 - ROUNDING => notes.push(format!(
                "Its rows hold {:.0}% of the GPU time. Print it with row_limit=-1 for the rest.",
                100.0 * part
            )),
            Some(part) if part > 1.0 + ROUNDING => notes.push(
                "Its rows hold more than the GPU time, so some are labels of record_function and no kernels. \
                 export_chrome_trace() tells them apart."
                    .into(),
            ),
            Some(_) => {}
        }
        notes
    }
}

impl<'a> Row<'a> {
    fn new(line: &'a str) -> Option<Self> {
        let cells = ROW.captures(line)?;
        Some(Self {
            name: line[..cells.get(0)?.start()].trim_end(),
            ran_on_cpu: nanoseconds(&cells["cpu"])? > 0,
            gpu_ns: nanoseconds(&cells["gpu"])?,
            calls: cells["calls"].parse().ok()?,
        })
    }
}

fn nanoseconds(cell: &str) -> Option<u64> {
    Some(
        Quantity::new(cell, "")
            .filter(|time| time.has_unit())?
            .nanoseconds()?
            .round() as u64,
    )
}

fn is_copy(name: &str) -> bool {
    name.starts_with("Memcpy ") || name.starts_with("Memset ")
}

/// A kernel's name is an identifier up to its arguments, unlike `ProfilerStep*` and
/// `Optimizer.step#Adam.step`.
fn has_label_name(name: &str) -> bool {
    let kernel = name.trim_start_matches("void ").trim_end_matches("...");
    let start = kernel
        .split(['<', '('])
        .next()
        .unwrap_or(kernel)
        .trim_end_matches(':')
        .replace("::", "");
    !is_copy(name)
        && !start
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
}
