//! The selection for a CUDA or Python file: every run that compiled it as it is, or else as it
//! was, with each kernel from the best one.

use std::path::Path;
use std::sync::Arc;

use profiles::ReferenceText;
use ropey::Rope;
use rustc_hash::FxHashSet;
use source::has_same_code;

use super::{
    Choice, SelectedText, Selection, SourceMatch, candidates, compiled, of_profile, of_ptx,
    source_times,
};
use crate::catalog::Catalog;
use crate::evidence::{Candidate, Evidence, Remark};
use crate::recording::{Recording, is_same_text};

pub fn select(catalog: &Catalog, path: &Path, text: &Rope, choice: &Choice) -> Selection {
    let (candidates, problems) = candidates::ranked(catalog, Some(path), choice);
    let runs = candidates
        .iter()
        .filter(|candidate| candidate.recording.profile.has_any_lines())
        .cloned();
    let mut covering: Vec<_> = runs
        .filter_map(|run| Some((compiled_as(&run.recording, path, text)?, run)))
        .collect();
    let is_baseline = |run: &Candidate| choice.baseline.as_deref() == Some(&*run.recording.path);
    if !covering.iter().all(|(_, run)| is_baseline(run)) {
        covering.retain(|(_, run)| !is_baseline(run));
    }
    // Runs of an earlier text count only where there is none of the present one. Lines count in
    // one text, so the runs must agree on it.
    let best = covering
        .iter()
        .map(|(found, _)| found)
        .min_by_key(|found| (!found.is_current, found.text.is_none()));
    let is_current = best.is_some_and(|best| best.is_current);
    let measured_text = best.and_then(|best| best.text.clone());
    covering.retain(|(found, _)| is_same_version(&found.text, &measured_text));
    let is_measured = |code: &str| {
        let path = path.to_string_lossy();
        let measured = measured_text.as_ref();
        measured.is_some_and(|measured| has_same_code(&path, &measured.to_string(), code))
    };
    let has_measured_code = is_current || is_measured(&text.to_string());

    let mut selection = Selection {
        problems,
        ..Selection::default()
    };
    let mut recorded = Vec::new();
    let mut taken = FxHashSet::default();
    for (found, mut candidate) in covering {
        recorded.extend(found.recorded);
        if !has_measured_code {
            candidate.remarks.push(Remark::SourceChanged);
        }
        let known = selection.texts.len();
        let records = candidate.recording.profile.kernels.iter();
        let without_ptx: Vec<Arc<str>> = records
            .filter(|it| candidate.launch.is_none() || it.launch == candidate.launch)
            .filter(|it| it.has_only_source_lines())
            .map(|it| it.name.as_str().into())
            .collect();
        match candidate.recording.profile.reference_text {
            ReferenceText::Embedded => add_report(&mut selection, candidate, &taken),
            ReferenceText::OnDisk => selection
                .texts
                .extend(simulated_texts(catalog, &candidate, choice, &taken)),
        }
        taken.extend(selection.texts[known..].iter().flat_map(measured_kernels));
        taken.extend(without_ptx);
    }
    if !selection.texts.is_empty() || !taken.is_empty() {
        selection.source = Some(SourceMatch {
            recorded,
            is_current,
            text: measured_text.clone(),
        });
    }

    let Some(code) = catalog.code.get(path) else {
        return selection;
    };
    // A run of an earlier text never hides what a newer one is predicted to do. An edit that is
    // not saved has not been compiled either.
    let is_saved_as_measured = || code.saved.as_ref().is_some_and(|it| is_measured(&it.text));
    let is_outdated = !has_measured_code && !is_saved_as_measured();
    if is_outdated {
        taken.clear();
    }
    let of_runs = selection.texts.len();
    compiled::add(&mut selection, code, &choice.code, &taken);
    if is_outdated && selection.texts.len() > of_runs {
        selection.texts.drain(..of_runs);
        selection.loose_kernels.clear();
        for run in &mut selection.profiles {
            run.is_used = false;
        }
        if let Some(source) = &mut selection.source {
            source.text = None;
        }
    }
    source_times::add(&mut selection, catalog, &candidates);
    selection
}

/// `None` if the run has no code of the file.
fn compiled_as(recording: &Recording, path: &Path, text: &Rope) -> Option<SourceMatch> {
    let mut best: Option<SourceMatch> = None;
    for file in recording.sources_named(&path.file_name()?.to_string_lossy()) {
        let located = recording
            .sources
            .get(&file.path)
            .filter(|located| located.path == path);
        let compiled = recording.imported(&file).or_else(|| located?.text.clone());
        let is_current = compiled.as_ref().is_some_and(|it| is_same_text(it, text));
        if !is_current && located.is_none() {
            continue;
        }
        match &mut best {
            Some(best) if is_same_version(&best.text, &compiled) => {
                best.recorded.push(file.path.clone())
            }
            Some(_) if !is_current => {}
            _ => {
                best = Some(SourceMatch {
                    recorded: vec![file.path.clone()],
                    is_current,
                    text: compiled,
                })
            }
        }
    }
    best
}

fn is_same_version(a: &Option<Rope>, b: &Option<Rope>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => is_same_text(a, b),
        _ => a.is_none() && b.is_none(),
    }
}

fn add_report(selection: &mut Selection, report: Candidate, taken: &FxHashSet<Arc<str>>) {
    of_profile::add(selection, report, taken);
    if let Some(report) = selection
        .profiles
        .last_mut()
        .filter(|report| !report.is_used)
    {
        report.remarks.push(Remark::LinesOutranked);
    }
}

/// The PTX files that a simulation ran, each with the logs that go with it.
fn simulated_texts(
    catalog: &Catalog,
    stats: &Candidate,
    choice: &Choice,
    taken: &FxHashSet<Arc<str>>,
) -> Vec<SelectedText> {
    let mut texts = Vec::new();
    for reference in stats.recording.references.values().flatten() {
        let (Some(file), document) = (&reference.file, reference.text.clone()) else {
            continue;
        };
        let evidence = of_ptx::select(catalog, Some(&file.path), &document, choice);
        let joins = evidence.joins.iter().map(|join| {
            let mut join = join.for_buffer(document.clone());
            join.passed_over.extend(taken.iter().cloned());
            join
        });
        let evidence = Arc::new(Evidence {
            joins: joins.collect(),
            ..evidence
        });
        let text = SelectedText {
            name: file.path.clone(),
            document,
            evidence,
            module: None,
            compiled: None,
        };
        if !measured_kernels(&text).is_empty() {
            texts.push(text);
        }
    }
    texts
}

fn measured_kernels(text: &SelectedText) -> Vec<Arc<str>> {
    let entries = text
        .document
        .functions()
        .iter()
        .filter(|function| function.is_entry);
    let measured = entries.filter(|entry| {
        text.evidence
            .joins
            .iter()
            .any(|join| join.pairing(entry).is_some())
    });
    measured.map(|entry| entry.name.clone()).collect()
}
