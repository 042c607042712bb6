//! What the selection found for one PTX text: who speaks for each kernel, and why the others do
//! not.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiles::{Format, KernelRecord, SimulatedGpu};
use ptx::Document;
use rustc_hash::FxHashMap;

use super::attribution::{Attribution, Doubt};
use super::catalog::Limit;
use super::compilation::Declared;
use super::join::{Fit, Join, Match};
use super::recording::Recording;
use super::reference::Misfit;
use super::run::Run;

#[derive(Default)]
pub struct Evidence {
    /// The profiles that are used, and those that the user would expect to be. The best first.
    pub candidates: Vec<Candidate>,
    /// One for each run whose lines are shown. No two have the same kernel.
    pub joins: Arc<[Join]>,
    /// By the name of the text's entry.
    pub kernels: FxHashMap<Arc<str>, KernelEvidence>,
    pub simulated_gpu: Option<SimulatedGpu>,
    pub problems: Vec<Problem>,
}

/// A profile that was considered.
#[derive(Clone)]
pub struct Candidate {
    pub recording: Arc<Recording>,
    pub place: Proximity,
    /// The one launch that is shown, where the user chose it in this report.
    pub launch: Option<usize>,
    /// For a profile with line data.
    pub fit: Option<Fit>,
    /// Whether any figure comes from it.
    pub is_used: bool,
    pub remarks: Vec<Remark>,
}

/// The better first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proximity {
    Named,
    Beside,
    /// So many folders away.
    Elsewhere(usize),
}

#[derive(Default)]
pub struct KernelEvidence {
    /// The weightiest first.
    pub records: Vec<Attribution>,
    /// The nearest first.
    pub passed_over: Vec<PassedOver>,
    /// For a kernel that was compiled from an open source file.
    pub declared: Declared,
}

/// A profile that knows a kernel of this name, and lost.
#[derive(Debug, Clone, PartialEq)]
pub struct PassedOver {
    pub path: Arc<Path>,
    pub format: Format,
    pub place: Proximity,
    pub loss: Loss,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Loss {
    /// This profile is a better match, nearer or newer.
    Outranked(Arc<Path>),
    /// Its kernel has the name and nothing else in common.
    OtherCode,
    /// It ran another version of the kernel, which is in its own folder.
    OtherVersion,
    /// It is part of a simulation whose lines are not shown.
    OtherRun,
    /// It lies with this other PTX file.
    BelongsTo(PathBuf),
    Outdated(Doubt),
    Contradicts(Contradiction),
    /// It has several kernels of the name, and nothing tells which this one is.
    Namesakes,
}

/// What a record says and the PTX rules out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Contradiction {
    BlockSize {
        recorded: u32,
        directive: &'static str,
    },
    Registers {
        recorded: u32,
        most: u32,
    },
    SharedBytes {
        recorded: u64,
        declared: u64,
    },
}

/// What the user should know of a candidate as a whole.
#[derive(Debug, Clone, PartialEq)]
pub enum Remark {
    /// With why the file as it is now cannot be read.
    LastGoodData(String),
    NoReference(Misfit),
    /// The simulator wrote this text too, and ran another.
    RanSibling,
    NoKernelInCommon,
    /// For these kernels.
    OtherCode(Vec<Arc<str>>),
    OtherVersion(Vec<Arc<str>>),
    Approximate,
    /// The simulated GPU is unknown.
    Unconfigured,
    /// The measured PTX file was written again after the run, and its earlier text is unknown.
    SavedAfterRun(PathBuf),
    LinesOutranked,
    NamesNoKernel,
    /// Stats were given without their PTX.
    NeedsText,
    SourceChanged,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Problem {
    /// The message names the file.
    Unreadable(String),
    NoMatch(PathBuf),
    SearchLimit(Limit),
}

impl Evidence {
    pub fn runs(&self) -> impl Iterator<Item = &Arc<Run>> {
        self.joins.iter().map(|join| &join.run)
    }

    pub fn records(&self, kernel: &str) -> &[Attribution] {
        self.kernels
            .get(kernel)
            .map_or(&[], |kernel| &kernel.records)
    }

    /// The same choice of runs, for the text after an edit.
    pub fn joins_for(&self, document: &Arc<Document>) -> Arc<[Join]> {
        self.joins
            .iter()
            .map(|join| join.for_buffer(document.clone()))
            .collect()
    }

    /// Whether both give the same figures and the same reasons.
    pub fn is_same(&self, other: &Self) -> bool {
        let has_same_runs =
            |(a, b): (&Join, &Join)| Arc::ptr_eq(&a.run, &b.run) && a.passed_over == b.passed_over;
        let has_same_facts = |(name, own): (&Arc<str>, &KernelEvidence)| {
            other
                .kernels
                .get(name)
                .is_some_and(|it| it.records == own.records && it.passed_over == own.passed_over)
        };
        (self.joins.len(), self.kernels.len()) == (other.joins.len(), other.kernels.len())
            && self.joins.iter().zip(other.joins.iter()).all(has_same_runs)
            && self.kernels.iter().all(has_same_facts)
    }
}

impl Candidate {
    pub fn new(recording: Arc<Recording>, place: Proximity) -> Self {
        Self {
            recording,
            place,
            launch: None,
            fit: None,
            is_used: false,
            remarks: Vec::new(),
        }
    }

    /// Whether it has lines for any function of the text.
    pub fn is_match(&self) -> bool {
        self.fit
            .as_ref()
            .is_some_and(|fit| fit.quality != Match::Refused)
    }

    pub fn attribution(
        &self,
        record: KernelRecord,
        entries: usize,
        doubt: Option<Doubt>,
    ) -> Attribution {
        let path = self.recording.path.clone();
        let profile = &self.recording.profile;
        let is_simulated = profile.simulated_gpu.is_some();
        Attribution {
            path,
            format: profile.format,
            is_simulated,
            record: Arc::new(record),
            entries,
            doubt,
        }
    }

    pub fn passed_over(&self, loss: Loss) -> PassedOver {
        PassedOver {
            path: self.recording.path.clone(),
            format: self.recording.profile.format,
            place: self.place,
            loss,
        }
    }
}

impl Proximity {
    pub fn is_near(self) -> bool {
        self <= Self::Beside
    }
}
