//! The profiles that come into question for a file, in the order in which they are preferred.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::Choice;
use crate::catalog::{Catalog, ProfileFile};
use crate::evidence::{Candidate, Problem, Proximity, Remark};
use crate::saved::{distance, folder_of};

/// The named ones as they were given, then the nearest, and among those the newest.
pub fn ranked(
    catalog: &Catalog,
    subject: Option<&Path>,
    choice: &Choice,
) -> (Vec<Candidate>, Vec<Problem>) {
    let mut files = Vec::<(&PathBuf, &ProfileFile, Proximity)>::new();
    let mut problems = Vec::new();
    for pattern in &choice.named {
        let paths = catalog.patterns.get(pattern).map_or(&[][..], Vec::as_slice);
        if paths.is_empty() {
            problems.push(Problem::NoMatch(pattern.clone()));
        }
        let first = files.len();
        for (path, file) in paths
            .iter()
            .filter_map(|path| catalog.files.get_key_value(path))
        {
            if files.iter().all(|(known, ..)| *known != path) {
                files.push((path, file, Proximity::Named));
            }
        }
        files[first..].sort_by_key(|(_, file, _)| newest_first(file));
    }
    if choice.discovers
        && let Some(near) = subject.map(folder_of)
    {
        let named = files.len();
        for (path, file) in &catalog.files {
            let is_named = files[..named].iter().any(|(known, ..)| *known == path);
            if !is_named && let Some(place) = place(catalog, near, folder_of(path)) {
                files.push((path, file, place));
            }
        }
        files[named..].sort_by_key(|(_, file, place)| (*place, newest_first(file)));
        problems.extend(catalog.limits.iter().copied().map(Problem::SearchLimit));
    }

    let mut candidates = Vec::new();
    for (_, file, place) in files {
        let is_of_note =
            place == Proximity::Named || place == Proximity::Beside && file.recordings.is_empty();
        if is_of_note && let Some(problem) = &file.problem {
            problems.push(Problem::Unreadable(problem.clone()));
        }
        candidates.extend(of_file(file, place, choice));
    }
    candidates.sort_by_key(|candidate| candidate.launch.is_none());
    (candidates, problems)
}

pub fn of_file(file: &ProfileFile, place: Proximity, choice: &Choice) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for recording in &file.recordings {
        let mut candidate = Candidate::new(recording.clone(), place);
        candidate
            .remarks
            .extend(file.problem.clone().map(Remark::LastGoodData));
        let this_report = Some((recording.path.clone(), recording.stamp));
        candidate.launch = choice
            .launch
            .as_ref()
            .filter(|it| it.report == this_report)
            .map(|it| it.number);
        candidates.push(candidate);
    }
    candidates
}

/// What another open file found beside itself, outside the workspace, has none.
fn place(catalog: &Catalog, near: &Path, folder: &Path) -> Option<Proximity> {
    if folder == near {
        return Some(Proximity::Beside);
    }
    catalog
        .is_in_workspace(folder)
        .then(|| Proximity::Elsewhere(distance(near, folder)))
}

fn newest_first(file: &ProfileFile) -> impl Ord + use<> {
    Reverse(
        file.recordings
            .first()
            .map(|recording| recording.stamp.modified),
    )
}
