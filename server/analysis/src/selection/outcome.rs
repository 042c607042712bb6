//! What a selection gives.

use std::path::PathBuf;
use std::sync::Arc;

use ptx::Document;
use ropey::Rope;

use crate::attribution::Attribution;
use crate::compilation::{CodeReport, Compiled};
use crate::evidence::{Candidate, Evidence, Problem};

use super::lines;
use source::Definition;

#[derive(Default)]
pub struct Selection {
    /// The subject itself, or the PTX that was measured.
    pub texts: Vec<SelectedText>,
    /// The profiles that bring their own texts, or none.
    pub profiles: Vec<Candidate>,
    /// What those say of each kernel that is in no text.
    pub loose_kernels: Vec<Vec<Attribution>>,
    /// For a source file that some profile names.
    pub source: Option<SourceMatch>,
    pub code: CodeReport,
    /// What traces say of the kernels that a source file defines.
    pub times: Vec<KernelTime>,
    pub problems: Vec<Problem>,
}

pub struct SelectedText {
    /// Its path, or the name that `extract` gives it.
    pub name: PathBuf,
    pub document: Arc<Document>,
    pub evidence: Arc<Evidence>,
    /// Index into the report's modules, for an embedded text.
    pub module: Option<usize>,
    /// For PTX that speaks for a source file in place of a run.
    pub compiled: Option<Arc<Compiled>>,
}

#[derive(Clone)]
pub struct SourceMatch {
    /// The paths under which compilers recorded the file.
    pub recorded: Vec<String>,
    /// False if every run is of an earlier text.
    pub is_current: bool,
    /// The text that the runs compiled, where it is known.
    pub text: Option<Rope>,
}

impl Selection {
    /// The best first.
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        let of_files = self.texts.iter().filter(|text| text.module.is_none());
        self.profiles
            .iter()
            .chain(of_files.flat_map(|text| &text.evidence.candidates))
    }

    /// The best profile that has launches to choose from.
    pub fn report(&self) -> Option<&Candidate> {
        let reports = self
            .candidates()
            .filter(|candidate| candidate.recording.has_launches());
        reports.min_by_key(|report| (report.launch.is_none(), !report.is_used))
    }

    /// Whether a run at hand settles the lines of a PTX file, so that no report elsewhere needs to
    /// be read.
    pub fn has_near_run(&self) -> bool {
        self.source.is_none() && self.candidates().any(lines::ends_search)
    }
}

#[derive(Clone)]
pub struct KernelTime {
    pub definition: Definition,
    /// How many instances, configurations or blocks are summed.
    pub variants: usize,
    pub source: Attribution,
}
