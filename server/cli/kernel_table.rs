//! The table of kernels, with their sources and notes. It keeps only its text, since a library has
//! many thousands.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use ide::advice::limit;
use ide::estimate_words::Shown;
use ide::items::KernelItem;
use ide::words;

use super::output::{self, DIM, Output};

/// Of the notes, of the sources, and of the profiles that lost.
const MAX_LINES: usize = 8;
/// With more kernels than this a note gives their number. A line names as many sources.
const MAX_NAMED: usize = 2;

/// The figures that each source gave.
type Sources = BTreeMap<String, BTreeSet<&'static str>>;
type Cell = fn(&KernelItem) -> Option<String>;

/// A column that is empty for every kernel is left out.
const COLUMNS: [(&str, Cell); 23] = [
    ("Kernel", |item| Some(item.short_name.clone())),
    ("Build", |item| item.configuration.clone()),
    ("Limit", |item| limit::label(&item.kernel)),
    ("Line", |item| item.line.map(|line| line.to_string())),
    ("Arch", |item| item.arch.map(|arch| arch.to_string())),
    ("Warps", |item| item.warps.map(|warps| warps.to_string())),
    ("Stages", |item| {
        item.stages.map(|stages| stages.to_string())
    }),
    ("Regs", |item| {
        item.registers.map(|registers| registers.to_string())
    }),
    ("Shared", |item| item.shared_bytes.map(words::bytes)),
    ("Dynamic", |item| {
        item.dynamic_shared_bytes
            .filter(|&bytes| bytes > 0)
            .map(words::bytes)
    }),
    ("Spills", |item| {
        item.spill_store_bytes
            .filter(|&bytes| bytes > 0)
            .map(words::bytes)
    }),
    ("Block", |item| item.block_size.map(|size| size.to_string())),
    ("Occupancy", |item| {
        item.occupancy
            .as_ref()
            .map(|occupancy| words::percent(occupancy.percent))
    }),
    ("Limited by", |item| {
        item.occupancy
            .as_ref()
            .filter(|o| o.percent < 100.0)
            .map(|o| words::limiters(&o.limiters))
    }),
    ("Achieved", |item| {
        item.achieved_occupancy_percent.map(words::percent)
    }),
    ("Calls", |item| item.calls.map(words::grouped)),
    ("Time", |item| {
        item.total_time_ns
            .map(|time| past(item, words::duration(time)))
    }),
    ("Share", |item| {
        item.kernel
            .facts
            .timing
            .time_share_percent
            .map(words::percent)
    }),
    ("Each call", spread),
    ("Estimate", |item| Some(Shown::new(&item.kernel)?.brief())),
    ("On", |item| Some(Shown::new(&item.kernel)?.gpu_name())),
    ("Cycles", |item| {
        item.cycles.map(|cycles| past(item, words::grouped(cycles)))
    }),
    ("DRAM", |item| item.dram_bytes.map(words::bytes)),
];

#[derive(Default)]
pub struct KernelTable {
    /// The cells of each row, with a tab between them. An empty one is unknown.
    rows: Vec<String>,
    is_used: [bool; COLUMNS.len()],
    sources: Sources,
    passed_over: BTreeSet<String>,
    /// Each with the number of its kernels, and the names of the first.
    notes: BTreeMap<String, (usize, Vec<String>)>,
}

impl KernelTable {
    pub fn new(items: impl Iterator<Item: Borrow<KernelItem>>) -> Self {
        let mut table = Self::default();
        for item in items {
            table.add(item.borrow());
        }
        table
    }

    pub fn titles(&self) -> Vec<&'static str> {
        self.used(COLUMNS.iter().map(|column| column.0))
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<&str>> + Clone {
        self.rows.iter().map(|row| {
            self.used(
                row.split('\t')
                    .map(|cell| if cell.is_empty() { "-" } else { cell }),
            )
        })
    }

    pub fn print(&self, output: &mut Output) -> Result<()> {
        output.table(&self.titles(), self.rows())
    }

    /// What the figures are from, and which profiles lost.
    pub fn print_sources(&self, output: &mut Output) -> Result<()> {
        let used = source_lines(&self.sources).into_iter();
        let lost = self
            .passed_over
            .iter()
            .map(|loser| format!("Not used: {loser}"));
        for line in used.take(MAX_LINES).chain(lost.take(MAX_LINES)) {
            writeln!(output, "{DIM}{}{DIM:#}", output::plain(&line))?;
        }
        Ok(())
    }

    pub fn print_notes(&self) {
        for (note, (count, names)) in self.notes.iter().take(MAX_LINES) {
            match *count {
                count if count == self.rows.len() => output::note(note),
                ..=MAX_NAMED => output::note(&format!("{}: {note}", words::list(names))),
                count => output::note(&format!("{count} kernels: {note}")),
            }
        }
    }

    fn add(&mut self, item: &KernelItem) {
        let cells = COLUMNS.map(|(_, cell)| {
            cell(item)
                .map(|text| words::printable(&text))
                .unwrap_or_default()
        });
        for (is_used, cell) in self.is_used.iter_mut().zip(&cells) {
            *is_used |= !cell.is_empty();
        }
        self.rows.push(cells.join("\t"));
        for source in &item.sources {
            self.sources
                .entry(source.source.clone())
                .or_default()
                .extend(&source.figures);
        }
        self.passed_over
            .extend(item.passed_over.iter().map(|loser| loser.text()));
        for note in &item.notes {
            let (count, names) = self.notes.entry(note.clone()).or_default();
            *count += 1;
            if *count <= MAX_NAMED {
                names.push(item.short_name.clone());
            }
        }
    }

    fn used<T>(&self, cells: impl Iterator<Item = T>) -> Vec<T> {
        cells
            .zip(self.is_used)
            .filter_map(|(cell, is_used)| is_used.then_some(cell))
            .collect()
    }
}

/// Sources of the same figures share a line, or the launches of a file would crowd out the profile.
fn source_lines(sources: &Sources) -> Vec<String> {
    let mut groups = Vec::<(&BTreeSet<&str>, Vec<String>)>::new();
    for (source, figures) in sources {
        match groups.iter_mut().find(|(own, _)| *own == figures) {
            Some((_, names)) => names.push(source.clone()),
            None => groups.push((figures, vec![source.clone()])),
        }
    }
    let line = |(figures, mut names): (&BTreeSet<&str>, Vec<String>)| {
        let others = names.split_off(names.len().min(MAX_NAMED)).len() as u64;
        if others > 0 {
            names.push(words::counted(others, "other"));
        }
        match sources.len() {
            1 => format!("All from {}", names[0]),
            _ => format!(
                "From {}: {}",
                words::list(names),
                Vec::from_iter(figures.iter().copied()).join(", ")
            ),
        }
    };
    groups.into_iter().map(line).collect()
}

/// From the shortest launch to the longest. Only a profile of the whole program has enough launches
/// for it to tell.
fn spread(item: &KernelItem) -> Option<String> {
    let facts = &item.kernel.facts;
    let is_telling = facts.timing.calls > Some(1) && facts.timing.time_share_percent.is_some();
    if !is_telling {
        return None;
    }
    let (least, most) = facts.timing.min_time_ns.zip(facts.timing.max_time_ns)?;
    let least = words::duration(least);
    let most = words::duration(most);
    Some(if least == most {
        least
    } else {
        format!("{least} to {most}")
    })
}

fn past(item: &KernelItem, time: String) -> String {
    if item.stale {
        format!("{time} (stale)")
    } else {
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_of_the_same_figures_share_a_line() {
        let launches = (1..5).map(|line| (format!("k.cu:{line}"), BTreeSet::from(["block size"])));
        let sources = launches
            .chain([("ptxas".into(), BTreeSet::from(["registers"]))])
            .collect();
        assert_eq!(
            source_lines(&sources),
            [
                "From k.cu:1, k.cu:2 and 2 others: block size",
                "From ptxas: registers"
            ]
        );
    }
}
