//! Makes the next catalog. It reads what the files of interest may need, and decides nothing about
//! who wins.

mod builds;
mod reports;
mod texts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use analysis::catalog::{Catalog, Limit};
use analysis::saved::{distance, folder_of};
use analysis::selection::{Choice, Subject};
use profiles::ReferenceText;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::PtxFinder;
use super::cuda::line_info::{BuildWithLines, MissingLines};
use super::discovery::{self, Discovery};
use super::jobs::{JobSet, Queue};
use super::references::References;
use super::sources;
use super::store::{Depth, Store};

/// The most profiles that each poll looks at.
const MAX_POLLED_FILES: usize = 512;

#[derive(Default)]
pub struct CatalogLoader {
    roots: Vec<PathBuf>,
    discovery: Discovery,
    store: Store,
    references: References,
    code: PtxFinder,
    line_builds: JobSet<MissingLines, Vec<BuildWithLines>>,
    /// Those of them that have ended.
    tried_line_builds: Vec<MissingLines>,
    /// Until when each pattern's matches hold.
    expanded: FxHashMap<PathBuf, Instant>,
    /// The names of the source files of interest.
    source_names: BTreeSet<String>,
    /// The long traces that were discovered, where they are not read at once.
    held_traces: Option<BTreeSet<PathBuf>>,
    draft: Catalog,
    /// In anything but the code of source files.
    has_changed: bool,
    has_other_code: bool,
    published: Arc<Catalog>,
}

/// A file that figures are wanted for.
#[derive(Clone)]
pub struct Interest {
    pub subject: Subject,
    pub choice: Choice,
}

impl CatalogLoader {
    /// Profiles that `known` has are not read again.
    pub fn new(queue: Queue, known: Arc<Catalog>) -> Self {
        let mut loader = Self::default();
        loader.store.queue = queue;
        loader.store.known = known;
        loader
    }

    /// The roots have no links in them.
    pub fn set_roots(&mut self, roots: &[PathBuf]) {
        if self.roots != roots {
            self.roots = roots.to_vec();
            self.discovery.forget_walks();
            self.code.read_all_again();
        }
    }

    /// Whether nsys may be run to export a report of Nsight Systems.
    pub fn allow_nsys(&mut self, is_allowed: bool) {
        self.store.allow_nsys(is_allowed);
    }

    /// Reads what is named and what lies beside the file, which is all that most files need.
    pub fn read_near(&mut self, Interest { subject, choice }: &Interest) {
        match subject {
            Subject::Ptx { path, document } => {
                if let Some(path) = path {
                    self.keep_saved_text(path, document);
                }
            }
            Subject::Source { path, .. } => {
                let name = path.file_name().unwrap_or_default();
                self.source_names.insert(name.to_string_lossy().into());
            }
            Subject::Profile(path) => {
                self.store.read(path);
                return;
            }
        }
        self.read_profiles_near(subject.path(), choice);
        self.read_code(subject, choice);
    }

    /// The part of [`Self::read_near`] that can be done while a PTX file's text is still being
    /// scanned.
    pub fn preload(&mut self, path: &Path, choice: &Choice) {
        self.discovery.touch(folder_of(path));
        self.read_profiles_near(Some(path), choice);
    }

    /// Searches the workspace. False if it was interrupted; the next call goes on from there.
    pub fn read_far(
        &mut self,
        interest: &Interest,
        wants_runs: bool,
        is_interrupted: &dyn Fn() -> bool,
    ) -> bool {
        let Some(path) = interest.subject.path() else {
            return true;
        };
        if !interest.choice.discovers {
            return true;
        }
        let start = (folder_of(path), depth(&interest.subject));
        let Some(mut limits) =
            self.discovery
                .walk(&self.roots, start, &mut self.store, is_interrupted)
        else {
            return false;
        };
        if self.discovery.has_changed {
            self.read_code(&interest.subject, &interest.choice);
        }
        if wants_runs {
            self.request_traces(folder_of(path), |_| true);
            let (runs, limit) = self.nearest_runs(folder_of(path), |_| true);
            limits.extend(limit);
            for run in runs {
                if is_interrupted() {
                    return false;
                }
                self.read_profile(&run);
            }
        }
        for limit in limits {
            self.note_limit(limit);
        }
        true
    }

    /// Lists the workspace for its source files alone.
    pub fn list_workspace(&mut self, near: &Path) {
        self.discovery
            .walk(&self.roots, (near, Depth::Glance), &mut self.store, &|| {
                false
            });
    }

    /// Takes note that a file or folder was written, made or removed.
    pub fn touch(&mut self, path: &Path) {
        self.discovery.touch(folder_of(path));
        self.discovery.touch(path);
        self.code.read_all_again();
        self.expanded
            .retain(|pattern, _| !path.starts_with(discovery::literal_start(pattern)));
    }

    pub fn saved_by_user(&mut self, path: &Path) {
        self.references.saved_by_user(path);
        self.code.read_all_again();
    }

    /// Looks for changes that no event told of, as on a network drive. The interests that the user
    /// has looked at last come first.
    pub fn poll(&mut self, near: &[PathBuf], interests: &[Interest]) {
        let mut profiles: Vec<_> = self
            .store
            .profiles()
            .map(|(path, _)| path.clone())
            .collect();
        if profiles.len() > MAX_POLLED_FILES {
            let distances = |path: &Path| near.iter().map(|it| distance(it, path)).min();
            profiles.sort_by_cached_key(|path| distances(folder_of(path)));
            profiles.truncate(MAX_POLLED_FILES);
        }
        profiles.retain(|path| self.store.has_changed_on_disk(path));
        for path in profiles.iter() {
            self.touch(path);
        }
        for folder in near.iter() {
            self.discovery.poll(folder);
        }
        self.code
            .poll(interests.iter().filter_map(|it| it.subject.path()));
    }

    /// Frees what none of these needs.
    pub fn retain(&mut self, interests: &[Interest]) {
        let paths = interests.iter().filter_map(|it| it.subject.path());
        let paths: FxHashSet<_> = paths.map(Path::as_os_str).collect();
        let is_open = |path: &Path| paths.contains(path.as_os_str());
        let texts = self.draft.texts.len();
        self.draft.texts.retain(|path, _| is_open(path));
        self.has_changed |= self.draft.texts.len() < texts;
        let sources = self.draft.code.len();
        self.draft.code.retain(|path, _| is_open(path));
        self.has_other_code |= self.draft.code.len() < sources;
        if self.has_other_code {
            self.code.retain(&self.draft);
            let names = self.draft.code.keys().filter_map(|it| it.file_name());
            let names: FxHashSet<_> = names.map(|it| it.to_string_lossy()).collect();
            self.source_names.retain(|name| names.contains(&**name));
        }
        self.store.forget_unwanted();
    }

    /// The same one as last time if nothing has changed.
    pub fn catalog(&mut self) -> Arc<Catalog> {
        self.store.take_finished_traces();
        self.take_folders();
        if std::mem::take(&mut self.store.has_changed) | self.link() {
            self.draft.files = self
                .store
                .profiles()
                .map(|(path, file)| (path.clone(), file.clone()))
                .collect();
            self.has_changed = true;
        }
        let has_changed = std::mem::take(&mut self.has_changed);
        if std::mem::take(&mut self.has_other_code) || has_changed {
            self.draft.revision += 1;
            self.draft.shared_revision += u64::from(has_changed);
            self.published = Arc::new(self.draft.clone());
        }
        self.published.clone()
    }

    /// Of each kind, the first is told.
    fn note_limit(&mut self, limit: Limit) {
        let kind = std::mem::discriminant(&limit);
        let mut known = self.draft.limits.iter().map(std::mem::discriminant);
        if known.all(|known| known != kind) {
            tracing::warn!("the search for profiles met a limit: {limit:?}");
            self.draft.limits.push(limit);
            self.has_changed = true;
        }
    }

    fn take_folders(&mut self) {
        if std::mem::take(&mut self.discovery.has_changed) {
            self.code.read_all_again();
            self.draft.folders = self
                .discovery
                .folders()
                .map(|(path, it)| (path.clone(), it.clone()))
                .collect();
            self.has_changed = true;
        }
    }

    /// Gives each run the PTX and source files that it measured. Says whether any has other ones
    /// than before.
    fn link(&mut self) -> bool {
        self.store.renew_recordings(|run| {
            let is_on_disk = run.profile.reference_text == ReferenceText::OnDisk;
            let with_texts = is_on_disk
                .then(|| self.references.link(run, &self.draft))
                .flatten();
            let run = with_texts.as_ref().unwrap_or(run);
            sources::link(run, &self.source_names, &self.draft).or(with_texts)
        })
    }
}

/// From other folders a source file needs only runs and traces, which a glance tells from other
/// files.
fn depth(subject: &Subject) -> Depth {
    if matches!(subject, Subject::Ptx { .. }) {
        Depth::Whole
    } else {
        Depth::Glance
    }
}
