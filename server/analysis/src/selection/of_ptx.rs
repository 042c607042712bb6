//! The selection for a PTX text: runs for its lines, records for its kernels, and what of it the
//! user is told.

use std::path::Path;
use std::sync::Arc;

use profiles::ReferenceText;
use ptx::Document;
use rustc_hash::FxHashSet;

use super::lines::{self, Text};
use super::{Choice, candidates, records};
use crate::catalog::Catalog;
use crate::evidence::{Candidate, Evidence, Proximity, Remark};

pub fn select(
    catalog: &Catalog,
    path: Option<&Path>,
    document: &Arc<Document>,
    choice: &Choice,
) -> Evidence {
    let text = Text {
        path,
        document,
        saved: path.and_then(|path| catalog.texts.get(path)),
    };
    let (mut candidates, problems) = candidates::ranked(catalog, path, choice);
    let lines = lines::choose(catalog, text, &mut candidates);
    let kernels = records::choose(catalog, text, &candidates, &lines);

    let used: FxHashSet<_> = kernels
        .values()
        .flat_map(|it| &it.records)
        .map(|it| (&it.path, it.format.id))
        .collect();
    let lost: FxHashSet<_> = kernels
        .values()
        .flat_map(|it| &it.passed_over)
        .map(|it| &it.path)
        .collect();
    for candidate in &mut candidates {
        let path = &candidate.recording.path;
        let profile = &candidate.recording.profile;
        candidate.is_used |= used.contains(&(path, profile.format.id));
        let knows_no_kernel =
            !candidate.is_used && !lost.contains(path) && !profile.kernels.is_empty();
        if knows_no_kernel && candidate.fit.is_none() {
            candidate.remarks.push(Remark::NamesNoKernel);
        }
    }
    let joins = lines.into_joins();
    candidates.retain(|candidate| is_worth_listing(candidate, !joins.is_empty()));
    candidates.sort_by_key(|it| {
        (
            !it.is_used,
            it.fit.is_none(),
            it.recording.profile.format.origin,
        )
    });

    let mut logs = candidates
        .iter()
        .filter(|candidate| candidate.is_used)
        .map(|it| &it.recording.profile);
    let of_run = joins.iter().find_map(|join| join.run.gpu.clone());
    let simulated_gpu = of_run.or_else(|| logs.find_map(|log| log.simulated_gpu.clone()));
    Evidence {
        candidates,
        joins,
        kernels,
        simulated_gpu,
        problems,
    }
}

/// What is used or named is listed. Where no line is shown, so is each run that the user may have
/// expected lines from.
fn is_worth_listing(candidate: &Candidate, has_lines: bool) -> bool {
    let is_run = candidate.fit.is_some()
        || candidate.recording.profile.reference_text == ReferenceText::OnDisk;
    let has_namesakes = candidate
        .fit
        .as_ref()
        .is_some_and(|fit| !fit.differing.is_empty());
    let was_expected = has_namesakes || is_run && candidate.place == Proximity::Beside;
    candidate.is_used || candidate.place == Proximity::Named || was_expected && !has_lines
}
