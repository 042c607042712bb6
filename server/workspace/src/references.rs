//! Finds on disk the PTX that a simulation measured, and decides when a rewritten file takes its
//! place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::recording::{Recording, has_numbered_name};
use analysis::reference::{Misfit, Reference};
use analysis::saved::{SavedText, Stamp};
use base::file_name;
use ptx::Document;
use rustc_hash::FxHashMap;

use super::files;
use super::scratch::Scratch;

type Found = Result<Arc<Reference>, Misfit>;

/// By the path of the stats.
#[derive(Default)]
pub struct References(FxHashMap<Arc<Path>, BTreeMap<String, Attempt>>);

/// The last search for one of a run's texts.
struct Attempt {
    files: Vec<(PathBuf, Stamp)>,
    /// The stats were replaced and their PTX was not, as in the middle of a copy.
    may_be_ahead: bool,
}

impl References {
    /// Gives the stats their texts. `None` if they have the right ones already.
    pub fn link(&mut self, stats: &Recording, catalog: &Catalog) -> Option<Recording> {
        let attempts = self.0.entry(stats.path.clone()).or_default();
        let mut linked = None;
        for (index, measurements) in stats
            .profile
            .measurements
            .iter()
            .enumerate()
            .filter(|it| !it.1.rows.is_empty())
        {
            let name = &stats.profile.modules[measurements.module].name;
            let files = possible_files(stats.folder(), file_name(name), catalog);
            let known = stats.references.get(&index);
            let earlier = attempts.get(name);
            let has_same_files = earlier.is_some_and(|earlier| earlier.files == files);
            if known.is_some() && has_same_files {
                continue;
            }
            let may_be_ahead = earlier.is_some_and(|earlier| earlier.may_be_ahead);
            if known.is_none_or(|known| is_replaceable(known, stats.stamp, &files, may_be_ahead)) {
                let found = find(stats, index, &files, catalog);
                if found.is_ok() || known.is_none_or(Result::is_err) {
                    linked
                        .get_or_insert_with(|| stats.clone())
                        .references
                        .insert(index, found);
                }
            } else if let Some(Ok(known)) = known {
                keep_for_later_sessions(stats, known, &files);
            }
            attempts.insert(
                name.clone(),
                Attempt {
                    files,
                    may_be_ahead: has_same_files,
                },
            );
        }
        linked
    }

    /// What the user saves in an editor is an edit, however soon after a run it comes.
    pub fn saved_by_user(&mut self, path: &Path) {
        for attempt in self.0.values_mut().flat_map(BTreeMap::values_mut) {
            attempt.may_be_ahead &= attempt.files.iter().all(|(file, _)| file != path);
        }
    }
}

/// A text that was measured stays, whatever is saved since. Only the rest of the same run or copy
/// replaces it.
fn is_replaceable(
    known: &Found,
    run: Stamp,
    files: &[(PathBuf, Stamp)],
    may_be_ahead: bool,
) -> bool {
    let Some(file) = known
        .as_ref()
        .ok()
        .filter(|it| it.rewritten_file().is_none())
        .and_then(|it| it.file.as_ref())
    else {
        return true;
    };
    let is_of_run =
        |now: Stamp| now.modified <= run.modified || may_be_ahead && !now.is_clearly_after(run);
    files
        .iter()
        .any(|(path, now)| *path == file.path && *now != file.stamp && is_of_run(*now))
}

/// Once the file has been saved over, the disk no longer has what the run measured.
fn keep_for_later_sessions(stats: &Recording, known: &Reference, files: &[(PathBuf, Stamp)]) {
    let Some(file) = &known.file else { return };
    if files.contains(&(file.path.clone(), file.stamp)) {
        return;
    }
    let text = known.text.rope().to_string();
    if let Err(error) = Scratch::default().remember(&stats.path, (stats.stamp, &file.path), &text) {
        tracing::warn!("cannot keep the text of {}: {error:#}", file.path.display());
    }
}

fn kept_text(stats: &Recording, path: &Path, stamp: Stamp) -> Option<SavedText> {
    if stamp.modified <= stats.stamp.modified {
        return None;
    }
    let text = Scratch::default().recall(&stats.path, (stats.stamp, path))?;
    Some(SavedText {
        stamp: stats.stamp,
        document: Arc::new(Document::new(&text)),
    })
}

fn possible_files(folder: &Path, name: &str, catalog: &Catalog) -> Vec<(PathBuf, Stamp)> {
    let mut paths = vec![folder.join(name)];
    if has_numbered_name(&paths[0]) {
        let beside = catalog
            .folders
            .get(folder)
            .into_iter()
            .flat_map(|it| &it.code)
            .map(|name| folder.join(name));
        paths.extend(beside.filter(|path| has_numbered_name(path)));
    }
    paths
        .into_iter()
        .filter_map(|path| Some((path.clone(), files::stamp(&path)?)))
        .collect()
}

fn find(
    stats: &Recording,
    measurements: usize,
    files: &[(PathBuf, Stamp)],
    catalog: &Catalog,
) -> Found {
    let mut first_misfit = None;
    for (path, stamp) in files {
        let kept = kept_text(stats, path, *stamp);
        let saved = kept.map_or_else(|| text(path, *stamp, catalog), Ok);
        let found = saved.and_then(|text| {
            Reference::of_simulation(&stats.profile, measurements, stats.stamp, path, &text)
        });
        match found {
            Ok(reference) => return Ok(Arc::new(reference)),
            Err(misfit) => first_misfit = first_misfit.or(Some(misfit)),
        }
    }
    let name = &stats.profile.modules[stats.profile.measurements[measurements].module].name;
    Err(first_misfit.unwrap_or_else(|| Misfit::Missing(file_name(name).into())))
}

/// An open file's own snapshot where there is one: that saves a copy, and makes the join free.
fn text(path: &Path, stamp: Stamp, catalog: &Catalog) -> Result<SavedText, Misfit> {
    if let Some(saved) = catalog.texts.get(path).filter(|saved| saved.stamp == stamp) {
        return Ok(saved.clone());
    }
    match files::read_text(path) {
        Ok(text) => Ok(SavedText {
            stamp,
            document: Arc::new(Document::new(&text)),
        }),
        Err(error) => Err(Misfit::OtherBuild {
            path: path.into(),
            cause: format!("{error:#}"),
        }),
    }
}
