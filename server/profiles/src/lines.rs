//! Raw counters per line of a reference text.

use std::sync::Arc;

use base::Line;
use sass::cubin::SourceLine;

use super::StallReason;

/// What the cost of a line counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum CostUnit {
    /// Of latency, summed over threads, as a simulator gives them.
    Cycles,
    /// Of the warps' program counters, as hardware gives them.
    #[default]
    Samples,
}

/// Where the PTX is whose lines a profile counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ReferenceText {
    /// The profile holds it, and so vouches for it.
    #[default]
    Embedded,
    /// The profile only names a file, which may have changed since.
    OnDisk,
}

/// A PTX text that a profiler measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Module {
    /// The file name that the simulator gives, or a name for a report's embedded text.
    pub name: String,
    /// The text itself, where the profile holds it. Lines end in `\n`.
    pub text: Option<Arc<str>>,
    /// Stands in for the `.loc` lines that an embedded text lacks. Sorted by `ptx_line`.
    pub source_lines: Vec<SourceLine>,
}

impl Module {
    pub fn embedded(name: String, text: Arc<str>, source_lines: Vec<SourceLine>) -> Self {
        Self {
            name,
            text: Some(text),
            source_lines,
        }
    }
}

/// The rows of one module: of one launch, or of a whole simulator run.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurements {
    /// Index into [`super::Profile::modules`].
    pub module: usize,
    /// Index into [`super::Profile::kernels`] of the launch. `None` for a run that sums all
    /// launches.
    pub kernel: Option<usize>,
    /// Sorted by line, one per line.
    pub rows: Vec<Row>,
}

/// Kept small, since a large run has millions and most are arithmetic with no [`Detail`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    pub line: Line,
    /// In the profile's [`CostUnit`].
    pub cost: u64,
    /// Thread executions; 0 if unknown.
    pub executions: u64,
    pub detail: Option<Box<Detail>>,
}

/// Counters that add up over addresses and launches. 0 means none or not measured.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Detail {
    pub dram_bytes: u64,
    /// In bank passes.
    pub shared: Accesses,
    /// In transactions, which on hardware are 32-byte sectors.
    pub global: Accesses,
    pub local_sectors: u64,
    pub divergent_branches: u64,
    /// The machine instructions at which a GPU counts splits. An exit or a predicated instruction
    /// is none.
    pub branch_instructions: u64,
    pub exposed_latency: u64,
    /// Machine instructions run by warps, and by their active threads. The ratio is the active
    /// lanes.
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    /// Samples by stall reason.
    pub stalls: Vec<(StallReason, u64)>,
    /// Titles of the profiler's own findings that point at this line.
    pub markers: Vec<Arc<str>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Accesses {
    pub warps: u64,
    pub actual: u64,
    /// 0 where the profiler does not say.
    pub fewest: u64,
}

impl Row {
    pub fn add(&mut self, other: &Row) {
        add(&mut self.cost, other.cost);
        add(&mut self.executions, other.executions);
        if let Some(detail) = &other.detail {
            self.detail.get_or_insert_default().add(detail);
        }
    }

    /// A line becomes several instructions, each of which runs whenever the line does.
    pub fn add_instruction(&mut self, instruction: &Row) {
        let executions = self.executions.max(instruction.executions);
        self.add(instruction);
        self.executions = executions;
    }

    /// Sorts rows by line and sums those of one line.
    pub fn merge(rows: &mut Vec<Row>) {
        rows.sort_unstable_by_key(|row| row.line);
        rows.dedup_by(|row, kept| {
            let same_line = row.line == kept.line;
            if same_line {
                kept.add(row);
            }
            same_line
        });
        rows.shrink_to_fit();
    }
}

impl Detail {
    pub fn add_stall(&mut self, reason: &StallReason, samples: u64) {
        match self.stalls.iter_mut().find(|(known, _)| known == reason) {
            Some((_, total)) => add(total, samples),
            None => self.stalls.push((reason.clone(), samples)),
        }
    }

    fn add(&mut self, other: &Detail) {
        add(&mut self.dram_bytes, other.dram_bytes);
        self.shared.add(other.shared);
        self.global.add(other.global);
        add(&mut self.local_sectors, other.local_sectors);
        add(&mut self.divergent_branches, other.divergent_branches);
        add(&mut self.branch_instructions, other.branch_instructions);
        add(&mut self.exposed_latency, other.exposed_latency);
        add(&mut self.warp_instructions, other.warp_instructions);
        add(&mut self.thread_instructions, other.thread_instructions);
        for (reason, samples) in &other.stalls {
            self.add_stall(reason, *samples);
        }
        for marker in &other.markers {
            if !self.markers.contains(marker) {
                self.markers.push(marker.clone());
            }
        }
    }
}

impl Accesses {
    pub fn add(&mut self, other: Accesses) {
        add(&mut self.warps, other.warps);
        add(&mut self.actual, other.actual);
        add(&mut self.fewest, other.fewest);
    }
}

fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}
