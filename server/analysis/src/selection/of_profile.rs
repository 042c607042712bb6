//! The selection for a profile that stands alone: the PTX that it holds, and its other kernels.

use std::path::Path;
use std::sync::Arc;

use profiles::ReferenceText;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Choice, SelectedText, Selection, candidates, records};
use crate::attribution::Attribution;
use crate::catalog::Catalog;
use crate::evidence::{Candidate, Evidence, KernelEvidence, Proximity, Remark};
use crate::join::Join;

pub fn select(catalog: &Catalog, path: &Path, choice: &Choice) -> Selection {
    let mut selection = Selection::default();
    let all = catalog
        .files
        .get(path)
        .into_iter()
        .flat_map(|file| candidates::of_file(file, Proximity::Named, choice));
    for candidate in all {
        add(&mut selection, candidate, &FxHashSet::default());
    }
    selection
}

/// Adds all of a profile but the kernels that are `taken`.
pub fn add(selection: &mut Selection, mut candidate: Candidate, taken: &FxHashSet<Arc<str>>) {
    let recording = candidate.recording.clone();
    let profile = &recording.profile;
    let texts = recording.embedded_texts();
    let mut in_texts = vec![Vec::new(); texts.len()];
    let mut loose = Vec::new();
    for group in records::grouped(profile, candidate.launch)
        .iter()
        .filter(|it| !taken.contains(&*it[0].name))
    {
        let module = group[0]
            .module
            .filter(|&module| texts[module].has_function(&group[0].name));
        let list = module.map_or(&mut loose, |module| &mut in_texts[module]);
        list.push(candidate.attribution(records::summed(group), 1, None));
    }
    candidate.is_used = !loose.is_empty() || in_texts.iter().any(|records| !records.is_empty());

    let run = (!texts.is_empty()).then(|| recording.report_run(candidate.launch));
    for (module, (document, records)) in texts.iter().zip(in_texts).enumerate() {
        let run = run.clone().filter(|run| {
            run.references
                .iter()
                .any(|reference| reference.module == module)
        });
        let mut join = run.map(|run| Join::new(run, document.clone()));
        if let Some(join) = &mut join {
            candidate.fit.get_or_insert_with(|| join.fit());
            join.passed_over.clone_from(taken);
        }
        if records.is_empty() && (join.is_none() || !candidate.is_used) {
            continue;
        }
        // A binary has a record for each architecture that was built from the text.
        let mut kernels = FxHashMap::<Arc<str>, KernelEvidence>::default();
        for record in records {
            kernels
                .entry(record.record.name.as_str().into())
                .or_default()
                .records
                .push(record);
        }
        let evidence = Evidence {
            candidates: vec![candidate.clone()],
            kernels,
            joins: join.into_iter().collect(),
            ..Evidence::default()
        };
        let name = profile.modules[module].name.clone().into();
        let document = document.clone();
        let evidence = Arc::new(evidence);
        selection.texts.push(SelectedText {
            name,
            document,
            evidence,
            module: Some(module),
            compiled: None,
        });
    }

    if profile.reference_text == ReferenceText::OnDisk && profile.has_lines() {
        candidate.remarks.push(Remark::NeedsText);
    }
    add_loose(&mut selection.loose_kernels, loose);
    selection.profiles.push(candidate);
}

/// Several readers of one file may know the same kernel.
fn add_loose(kernels: &mut Vec<Vec<Attribution>>, records: Vec<Attribution>) {
    let key = |it: &Attribution| {
        (
            it.record.name.clone(),
            it.record.arch,
            it.record.module,
            it.record.unit,
        )
    };
    let places: FxHashMap<_, _> = kernels
        .iter()
        .map(|records| key(&records[0]))
        .zip(0_usize..)
        .collect();
    for record in records {
        match places.get(&key(&record)) {
            Some(&place) => kernels[place].push(record),
            None => kernels.push(vec![record]),
        }
    }
}
