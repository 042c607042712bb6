//! What every reader gives.

use std::sync::Arc;

use anyhow::Result;
use base::{Arch, Line, SourceFile};

use super::facts::Facts;
use super::gaps::Gaps;
use super::gpgpu_sim::SimulatedGpu;
use super::lines::{CostUnit, Measurements, Module, ReferenceText};
use super::machine_code::{MachineCode, Unattributed};
use super::traces::Trace;

/// What one reader found in one file.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub format: Format,
    pub kernels: Vec<KernelRecord>,
    /// The PTX texts that `measurements` refer to.
    pub modules: Vec<Module>,
    pub measurements: Vec<Measurements>,
    pub cost_unit: CostUnit,
    pub reference_text: ReferenceText,
    /// The paths and texts of the source files that a report has imported.
    pub sources: Vec<(String, Arc<str>)>,
    /// The lines that a page of a report shows of them.
    pub quoted_lines: Vec<QuotedLine>,
    pub simulated_gpu: Option<SimulatedGpu>,
    /// For a trace of a whole program.
    pub trace: Option<Trace>,
    /// What is missing or doubtful and what to do about it, as whole sentences.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct QuotedLine {
    pub file: Arc<SourceFile>,
    pub line: Line,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// The `format` field of the JSON output.
    pub id: &'static str,
    /// For people, as in "ptxas log".
    pub title: &'static str,
    pub origin: Origin,
}

/// Where facts disagree, the earlier origin wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    MeasuredLaunch,
    SavedLog,
    LocalBuild,
    /// A launch as its source file writes it.
    Source,
}

/// What a profile says of one kernel: of one launch, one table row or one compilation.
///
/// Records of one profile with the same name, architecture, module and unit are summed by
/// [`Facts::sum`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KernelRecord {
    /// The symbol, or the name as the tool printed it.
    pub name: String,
    pub arch: Option<Arch>,
    /// The launch's number in a report, from 0.
    pub launch: Option<usize>,
    /// Index into [`Profile::modules`] of the PTX that holds the kernel.
    pub module: Option<usize>,
    /// Tells apart different kernels of one name: the static kernels of several compiled files, or
    /// those whose names a table has cut alike.
    pub unit: usize,
    pub facts: Facts,
    /// Its instructions and their counters, where the profile holds a cubin.
    pub code: Option<Arc<MachineCode>>,
    /// Samples that belong to no PTX line, the most first.
    pub unattributed: Vec<(Unattributed, u64)>,
    /// What a report lacks about the launch. `notes` says so too.
    pub gaps: Gaps,
    /// What is missing or doubtful about this kernel alone.
    pub notes: Vec<String>,
}

impl Profile {
    pub fn has_lines(&self) -> bool {
        self.measurements
            .iter()
            .any(|measurements| !measurements.rows.is_empty())
    }

    pub fn new(format: Format) -> Self {
        Self {
            format,
            kernels: Default::default(),
            modules: Default::default(),
            measurements: Default::default(),
            cost_unit: Default::default(),
            reference_text: Default::default(),
            sources: Default::default(),
            quoted_lines: Vec::new(),
            simulated_gpu: None,
            trace: None,
            notes: Default::default(),
        }
    }
}

pub(crate) struct TextReader {
    pub(crate) format: Format,
    /// Must be quick, and must hold for a piece of a file that has the telling lines.
    pub(crate) recognises: fn(&str) -> bool,
    pub(crate) read: fn(&str) -> Result<Profile>,
}

impl Format {
    pub(crate) const fn of_launch(id: &'static str, title: &'static str) -> Self {
        Self {
            id,
            title,
            origin: Origin::MeasuredLaunch,
        }
    }

    pub(crate) const fn of_log(id: &'static str, title: &'static str) -> Self {
        Self {
            id,
            title,
            origin: Origin::SavedLog,
        }
    }
}
