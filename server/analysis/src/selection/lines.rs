//! Which run gives each kernel its lines. Two runs are never summed.

use std::path::Path;
use std::sync::Arc;

use base::file_name;
use profiles::{CostUnit, ReferenceText, SimulatedGpu};
use ptx::{Document, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::Catalog;
use crate::evidence::{Candidate, Loss, Proximity, Remark};
use crate::join::{Fit, Join, Match};
use crate::recording::{Recording, has_numbered_name, is_extracted};
use crate::reference::{Misfit, Reference};
use crate::run::Run;
use crate::saved::{SavedText, folder_of};

/// The PTX that figures are wanted for.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub path: Option<&'a Path>,
    pub document: &'a Arc<Document>,
    pub saved: Option<&'a SavedText>,
}

/// Candidates are known by their index.
#[derive(Default)]
pub struct Lines {
    /// Of each candidate whose run could be held against the text.
    pub joins: FxHashMap<usize, Join>,
    /// By a candidate and a kernel, why its lines are not shown.
    pub losses: FxHashMap<(usize, Arc<str>), Loss>,
    /// The candidates that have lines to show, the best first.
    pub shown: Vec<usize>,
}

/// Gives each candidate with line data its fit and its remarks.
pub fn choose(catalog: &Catalog, text: Text, candidates: &mut [Candidate]) -> Lines {
    let mut lines = Lines::default();
    let mut is_settled = false;
    for index in 0..candidates.len() {
        let candidate = &candidates[index];
        if !candidate.recording.profile.has_lines() || is_settled && !candidate.place.is_near() {
            continue;
        }
        let run = run(catalog, text, candidate, candidates);
        let candidate = &mut candidates[index];
        lines
            .joins
            .extend(join(text, candidate, run).map(|join| (index, join)));
        is_settled |= ends_search(candidate);
    }
    lines.assign_kernels(text, candidates);
    lines
}

/// Whether it is a run at hand that fits. Reports are large, so those elsewhere are then left
/// alone.
pub fn ends_search(candidate: &Candidate) -> bool {
    candidate.place.is_near()
        && candidate.is_match()
        && candidate.fit.as_ref().is_some_and(|fit| !fit.is_stale)
}

fn run(
    catalog: &Catalog,
    text: Text,
    candidate: &Candidate,
    all: &[Candidate],
) -> Result<Arc<Run>, Remark> {
    let recording = &candidate.recording;
    if recording.profile.reference_text == ReferenceText::Embedded {
        return Ok(recording.report_run(candidate.launch));
    }
    let mut references = Vec::new();
    let mut first_misfit = None;
    for (&measurements, found) in &recording.references {
        match found
            .clone()
            .or_else(|misfit| stand_in(text, candidate, measurements).unwrap_or(Err(misfit)))
        {
            Ok(reference) => references.push(reference),
            Err(misfit) => first_misfit = first_misfit.or(Some(misfit)),
        }
    }
    match first_misfit {
        Some(misfit) if references.is_empty() => Err(Remark::NoReference(misfit)),
        _ => Ok(recording.simulated_run(references, simulated_gpu(catalog, recording, all))),
    }
}

/// Where the simulated file is missing, the subject may be it: under that name elsewhere, or
/// renamed beside the stats.
fn stand_in(
    text: Text,
    stats: &Candidate,
    measurements: usize,
) -> Option<Result<Arc<Reference>, Misfit>> {
    let path = text.path?;
    let saved = text.saved?;
    let recording = &stats.recording;
    let simulated =
        &recording.profile.modules[recording.profile.measurements[measurements].module].name;
    let has_its_name = path.file_name()? == file_name(simulated);
    let is_beside = folder_of(path) == recording.folder();
    let may_stand_in = if has_its_name {
        !is_beside
    } else {
        is_beside && !is_extracted(path)
    };
    (may_stand_in || stats.place == Proximity::Named).then(|| {
        Reference::of_simulation(
            &recording.profile,
            measurements,
            recording.stamp,
            path,
            saved,
        )
        .map(Arc::new)
    })
}

/// From a named file or one beside the stats. A log shows the options that were in force, so it
/// comes first.
fn simulated_gpu(
    catalog: &Catalog,
    stats: &Recording,
    candidates: &[Candidate],
) -> Option<SimulatedGpu> {
    let named = candidates
        .iter()
        .filter(|it| it.place == Proximity::Named)
        .map(|it| &it.recording);
    let below = catalog
        .files
        .range(stats.folder().to_path_buf()..)
        .take_while(|it| it.0.starts_with(stats.folder()));
    let mut beside: Vec<_> = below
        .flat_map(|it| &it.1.recordings)
        .filter(|it| it.folder() == stats.folder())
        .collect();
    beside.sort_by_cached_key(|recording| std::cmp::Reverse(recording.stamp.modified));
    let profiles = named
        .chain(beside)
        .map(|it| &it.profile)
        .filter(|profile| profile.simulated_gpu.is_some());
    profiles
        .min_by_key(|profile| profile.kernels.is_empty())?
        .simulated_gpu
        .clone()
}

fn join(text: Text, candidate: &mut Candidate, run: Result<Arc<Run>, Remark>) -> Option<Join> {
    let joined = run.and_then(|run| {
        let join = Join::new(run, text.document.clone());
        let fit = join.fit();
        let is_sibling = text
            .path
            .is_some_and(|path| is_unused_sibling(path, &join.run, &fit));
        if is_sibling {
            Err(Remark::RanSibling)
        } else {
            Ok((join, fit))
        }
    });
    let (join, fit) = match joined {
        Ok(joined) => joined,
        Err(remark) => {
            candidate.fit = Some(Fit::REFUSED);
            candidate.remarks.push(remark);
            return None;
        }
    };
    let run = &join.run;
    let is_match = fit.quality != Match::Refused;
    let rewritten = run
        .references
        .iter()
        .find_map(|reference| reference.rewritten_file());
    let remarks = [
        (!is_match && fit.differing.is_empty()).then_some(Remark::NoKernelInCommon),
        (!fit.differing.is_empty()).then(|| Remark::OtherCode(fit.differing.clone())),
        match rewritten {
            Some(path) if fit.is_stale => Some(Remark::SavedAfterRun(path.into())),
            _ => None,
        },
        fit.is_approximate.then_some(Remark::Approximate),
        (is_match && run.profile.cost_unit == CostUnit::Cycles && run.gpu.is_none())
            .then_some(Remark::Unconfigured),
    ];
    candidate.remarks.extend(remarks.into_iter().flatten());
    candidate.fit = Some(fit);
    Some(join)
}

/// The simulator extracts the PTX of every architecture, and runs one.
fn is_unused_sibling(path: &Path, run: &Run, fit: &Fit) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_named_by_run = run
        .profile
        .modules
        .iter()
        .any(|module| module.name.ends_with(&*name));
    let was_run = is_named_by_run || has_numbered_name(path) && fit.quality == Match::Exact;
    let is_reference = run
        .references
        .iter()
        .any(|it| it.file.as_ref().is_some_and(|file| file.path == path));
    let is_beside = run.profile.reference_text == ReferenceText::OnDisk
        && folder_of(path) == folder_of(&run.path);
    is_beside && is_extracted(path) && !was_run && !is_reference
}

impl Lines {
    /// The candidate that a kernel's lines are from.
    pub fn winner(&self, entry: &Function) -> Option<usize> {
        self.shown
            .iter()
            .copied()
            .find(|&index| self.offers(index, entry))
    }

    fn offers(&self, index: usize, entry: &Function) -> bool {
        !self.losses.contains_key(&(index, entry.name.clone()))
            && self.joins[&index].pairing(entry).is_some()
    }

    fn assign_kernels(&mut self, text: Text, candidates: &mut [Candidate]) {
        let mut matches: Vec<_> = (0..candidates.len())
            .filter(|&index| candidates[index].is_match())
            .collect();
        for &index in &matches {
            self.refuse_other_versions(text, index, &mut candidates[index]);
        }
        matches.retain(|&index| candidates[index].is_match());
        // The usual case needs no look at any kernel, of which there may be 40,000.
        if matches.len() > 1 {
            let winners = self.compete(text.document, &matches, candidates);
            let first = matches[0];
            for index in matches.extract_if(.., |index| {
                !winners.contains(index) && (*index != first || !winners.is_empty())
            }) {
                candidates[index].remarks.push(Remark::LinesOutranked);
            }
        }
        matches
            .iter()
            .for_each(|&index| candidates[index].is_used = true);
        self.shown = matches;
    }

    /// Gives the candidates that win any kernel.
    fn compete(
        &mut self,
        document: &Document,
        matches: &[usize],
        candidates: &[Candidate],
    ) -> FxHashSet<usize> {
        let mut winners = FxHashSet::default();
        for entry in document
            .functions()
            .iter()
            .filter(|function| function.is_entry)
        {
            let rivals: Vec<_> = matches
                .iter()
                .copied()
                .filter(|&index| self.offers(index, entry))
                .collect();
            // Among equals the first wins, which is the nearest and then the newest.
            let rank = |&index: &usize| {
                let candidate = &candidates[index];
                let join = &self.joins[&index];
                (
                    candidate.launch.is_none(),
                    candidate.place != Proximity::Named,
                    join.likeness(entry),
                )
            };
            let Some(winner) = rivals.iter().copied().min_by_key(rank) else {
                continue;
            };
            winners.insert(winner);
            for loser in rivals.into_iter().filter(|&index| index != winner) {
                let loss = Loss::Outranked(candidates[winner].recording.path.clone());
                self.losses.insert((loser, entry.name.clone()), loss);
            }
        }
        winners
    }

    /// A simulation elsewhere has its own PTX beside it. Where that differs in more than names from
    /// the file as it is saved, the two are versions, and one's figures would hide the other's
    /// faults.
    fn refuse_other_versions(&mut self, text: Text, index: usize, candidate: &mut Candidate) {
        let run = &self.joins[&index].run;
        if candidate.place.is_near() || run.profile.reference_text == ReferenceText::Embedded {
            return;
        }
        let saved = text.saved.map_or(text.document, |saved| &saved.document);
        let join = Join::new(run.clone(), saved.clone());
        let paired = saved
            .functions()
            .iter()
            .filter(|it| it.is_entry && join.pairing(it).is_some());
        let (changed, unchanged): (Vec<_>, Vec<_>) =
            paired.partition(|entry| join.has_other_accesses(entry));
        if changed.is_empty() {
            return;
        }
        let names: Vec<_> = changed.iter().map(|entry| entry.name.clone()).collect();
        self.losses.extend(
            names
                .iter()
                .map(|name| ((index, name.clone()), Loss::OtherVersion)),
        );
        if unchanged.is_empty() {
            candidate.fit = Some(Fit {
                differing: names.clone(),
                ..Fit::REFUSED
            });
            candidate
                .remarks
                .retain(|remark| matches!(remark, Remark::OtherCode(_)));
        }
        candidate.remarks.push(Remark::OtherVersion(names));
    }

    /// The joins that are shown, each without the kernels that it lost.
    pub fn into_joins(mut self) -> Arc<[Join]> {
        for (index, kernel) in self.losses.into_keys() {
            self.joins
                .entry(index)
                .and_modify(|join| _ = join.passed_over.insert(kernel));
        }
        self.shown
            .iter()
            .filter_map(|index| self.joins.remove(index))
            .collect()
    }
}
