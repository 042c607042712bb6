//! The selection for a CUDA or Python file: every run that compiled it as it is, with each kernel
//! from the best one.

use std::path::Path;
use std::sync::Arc;

use profiles::ReferenceText;
use ropey::Rope;
use rustc_hash::FxHashSet;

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
        .filter(|candidate| candidate.recording.profile.has_lines())
        .cloned();
    let mut covering: Vec<_> = runs
        .filter_map(|run| Some((compiled_as(&run.recording, path, text)?, run)))
        .collect();
    let is_current = covering.iter().any(|(found, _)| found.is_current);
    // Runs of an earlier text count only where there is none of the present one.
    covering.retain(|(found, _)| found.is_current == is_current);

    let mut selection = Selection {
        problems,
        ..Selection::default()
    };
    let mut recorded = Vec::new();
    let mut taken = FxHashSet::default();
    for (found, mut candidate) in covering {
        recorded.extend(found.recorded);
        candidate
            .remarks
            .extend((!is_current).then_some(Remark::SourceChanged));
        let known = selection.texts.len();
        match candidate.recording.profile.reference_text {
            ReferenceText::Embedded => add_report(&mut selection, candidate, &taken),
            ReferenceText::OnDisk => selection
                .texts
                .extend(simulated_texts(catalog, &candidate, choice, &taken)),
        }
        taken.extend(selection.texts[known..].iter().flat_map(measured_kernels));
    }
    selection.source = (!selection.texts.is_empty()).then_some(SourceMatch {
        recorded,
        is_current,
    });

    let Some(code) = catalog.code.get(path) else {
        return selection;
    };
    let of_runs = selection.texts.len();
    compiled::add(
        &mut selection,
        code,
        &choice.code,
        &if is_current {
            taken
        } else {
            FxHashSet::default()
        },
    );
    // A run of an earlier text never hides what the present one is predicted to do.
    if !is_current && selection.texts.len() > of_runs {
        selection.texts.drain(..of_runs);
        selection.loose_kernels.clear();
        selection
            .profiles
            .iter_mut()
            .for_each(|run| run.is_used = false);
    }
    source_times::add(&mut selection, catalog, &candidates);
    selection
}

/// `None` if the run has no code of the file.
fn compiled_as(recording: &Recording, path: &Path, text: &Rope) -> Option<SourceMatch> {
    let mut current = Vec::new();
    let mut changed = Vec::new();
    for file in recording.sources_named(&path.file_name()?.to_string_lossy()) {
        let located = recording
            .sources
            .get(&file.path)
            .filter(|located| located.path == path);
        let compiled = recording.imported(&file).or_else(|| located?.text.clone());
        if compiled.is_some_and(|compiled| is_same_text(&compiled, text)) {
            current.push(file.path.clone());
        } else if located.is_some() {
            changed.push(file.path.clone());
        }
    }
    let is_current = !current.is_empty();
    let recorded = if is_current { current } else { changed };
    (!recorded.is_empty()).then_some(SourceMatch {
        recorded,
        is_current,
    })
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
        texts.extend((!measured_kernels(&text).is_empty()).then_some(text));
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
