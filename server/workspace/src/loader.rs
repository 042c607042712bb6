//! Makes the next catalog. It reads what the files of interest may need, and decides nothing about
//! who wins.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::catalog::{Catalog, Limit, ProfileFile};
use analysis::saved::{SavedText, Stamp, distance, folder_of};
use analysis::selection::{Choice, Subject};
use anyhow::Result;
use base::parallel;
use profiles::{Profile, ReferenceText, recovery};
use ptx::Document;
use rustc_hash::FxHashMap;

use super::code::{PendingAssembly, PtxFinder};
use super::cuda::Assembly;
use super::cuda::line_info::{BuildWithLines, MissingLines};
use super::discovery::{self, Discovery};
use super::jobs::{JobSet, Queue};
use super::references::References;
use super::store::{Depth, Store};
use super::{binaries, files, sources};

/// The most discovered reports and stats, and bytes of them, that are read for one file.
const MAX_RUNS: usize = 128;
const MAX_RUN_BYTES: u64 = 4 << 30;
/// The same for traces. Only the first that has a kernel counts for it, and each can take seconds.
const MAX_TRACES: usize = 16;
const MAX_TRACE_BYTES: u64 = 2 << 30;
/// The most profiles that each poll looks at.
const MAX_POLLED_FILES: usize = 512;
/// A glob is matched again after this long, or later if matching it is slow.
const GLOB_LIFE: Duration = Duration::from_secs(2);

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
    source_names: Vec<String>,
    draft: Catalog,
    has_changed: bool,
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
        }
    }

    /// Whether nsys may be run to export a report of Nsight Systems.
    pub fn allow_nsys(&mut self, is_allowed: bool) {
        self.store.allow_nsys(is_allowed);
    }

    /// Without this, a long trace joins a later catalog.
    pub(super) fn wait_for_traces(&mut self) {
        self.store.wait_for_traces();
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
                let name = path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                if !self.source_names.contains(&name) {
                    self.source_names.push(name);
                }
            }
            Subject::Profile(path) => {
                self.store.read(path);
                return;
            }
        }
        self.read_profiles_near(subject.path(), choice);
        self.read_code(subject, choice);
    }

    /// Starts the compiles that the source files need, and these runs of ptxas on what they were
    /// compiled to. Any others are cancelled.
    pub fn start_compiles(&mut self, assemblies: Vec<PendingAssembly>) {
        self.code.start_jobs(assemblies, &self.store.queue);
    }

    /// Has ptxas build the texts for the reports that lack lines, once for each text and report.
    /// Says whether any such build is still to end.
    pub fn start_line_builds(&mut self, texts: &[Assembly]) -> bool {
        let missing = texts
            .iter()
            .flat_map(|text| MissingLines::find(&self.published, text));
        let mut wanted: Vec<_> = missing.collect();
        self.tried_line_builds
            .retain(|tried| wanted.contains(tried));
        wanted.retain(|missing| !self.tried_line_builds.contains(missing));
        let is_any_wanted = !wanted.is_empty();
        self.line_builds
            .want(wanted, |missing| missing.submit(&self.store.queue));
        is_any_wanted
    }

    /// Takes in what compilers and ptxas have made since the last call.
    pub fn take_finished_jobs(&mut self) {
        self.code.take_finished_jobs();
        for (missing, builds) in self.line_builds.take_finished() {
            for build in builds.unwrap_or_default() {
                self.add_lines(&missing.report, &build.profile, &build.label);
            }
            self.tried_line_builds.push(missing);
        }
    }

    pub fn wait_for_jobs(&mut self) {
        self.code.wait_for_jobs();
        self.line_builds.wait();
        self.take_finished_jobs();
    }

    pub(super) fn read_code(&mut self, subject: &Subject, choice: &Choice) {
        let Subject::Source { path, .. } = subject else {
            return;
        };
        if choice.code.searches {
            self.discovery
                .scan(folder_of(path), Depth::Glance, &mut self.store);
        }
        self.take_folders();
        let code = self.code.read(path, &choice.code, &self.roots, &self.draft);
        self.has_changed |= self.draft.code.get(path) != Some(&code);
        self.draft.code.insert(path.clone(), code);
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
            if !self
                .draft
                .limits
                .iter()
                .any(|known| std::mem::discriminant(known) == std::mem::discriminant(&limit))
            {
                tracing::warn!(
                    "the search for profiles of {} met a limit: {limit:?}",
                    path.display()
                );
                self.draft.limits.push(limit);
                self.has_changed = true;
            }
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

    /// The traces in the folders that have been listed, the newest first.
    pub fn newest_traces(&self) -> Vec<PathBuf> {
        let mut traces: Vec<_> = self.store.traces().collect();
        traces.sort_by_key(|&(path, stamp)| (Reverse(stamp.modified), path));
        traces.into_iter().map(|(path, _)| path.clone()).collect()
    }

    /// Reads a file that the user gave, whatever it looks like.
    pub fn read_profile(&mut self, path: &Path) -> ProfileFile {
        let file = self.store.read(path).clone();
        // The simulator's configuration is beside its stats.
        if file
            .recordings
            .iter()
            .any(|recording| recording.profile.reference_text == ReferenceText::OnDisk)
        {
            self.discovery
                .scan(folder_of(path), Depth::Ends, &mut self.store);
        }
        file
    }

    /// Reads only a part of a binary, which is then all that is known of it.
    pub fn read_binary(&mut self, path: &Path, wanted: &binaries::Wanted) -> Result<()> {
        let stamp = files::stamp(path);
        let profile = binaries::read(path, wanted)?;
        if let Some(stamp) = stamp {
            self.store.replace(path, stamp, profile);
        }
        Ok(())
    }

    /// Gives a report the lines of a build, for the kernels that have none and whose machine code
    /// is the same.
    pub(super) fn add_lines(&mut self, report: &Path, build: &Profile, label: &str) {
        let Some(recording) = self.store.read(report).recordings.first().cloned() else {
            return;
        };
        if let Some(merged) = recovery::with_lines_of(&recording.profile, build, label) {
            self.store.replace(report, recording.stamp, merged);
        }
    }

    pub(super) fn forget_profile(&mut self, path: &Path) {
        self.store.remove(path);
    }

    /// A long trace is left out until it has been read.
    pub fn read_pattern(&mut self, pattern: &Path) -> Vec<ProfileFile> {
        if self
            .expanded
            .get(pattern)
            .is_none_or(|until| *until < Instant::now())
        {
            let started = Instant::now();
            let paths = discovery::expand(pattern, &mut self.store);
            self.expanded.insert(
                pattern.into(),
                Instant::now() + GLOB_LIFE + 50 * started.elapsed(),
            );
            self.has_changed |=
                self.draft.patterns.insert(pattern.into(), paths.clone()) != Some(paths);
        }
        let paths = self.draft.patterns[pattern].clone();
        let mut read = Vec::new();
        for path in &paths {
            if !self.store.request_trace(path) {
                read.push(self.read_profile(path));
            }
        }
        read
    }

    /// For a PTX file that is not open. `given` is how messages name it.
    pub fn read_ptx(&mut self, path: &Path, given: &Path) -> Result<Arc<Document>> {
        let stamp = files::stamp(path);
        if let Some(saved) = self
            .draft
            .texts
            .get(path)
            .filter(|saved| Some(saved.stamp) == stamp)
        {
            return Ok(saved.document.clone());
        }
        let document = Arc::new(Document::new(&files::read_text(given)?));
        self.set_saved_text(
            path,
            stamp.map(|stamp| SavedText {
                stamp,
                document: document.clone(),
            }),
        );
        Ok(document)
    }

    /// Takes note that a file or folder was written, made or removed.
    pub fn touch(&mut self, path: &Path) {
        self.discovery.touch(folder_of(path));
        self.discovery.touch(path);
        self.expanded
            .retain(|pattern, _| !path.starts_with(discovery::literal_start(pattern)));
    }

    pub fn saved_by_user(&mut self, path: &Path) {
        self.references.saved_by_user(path);
    }

    /// Looks for changes that no event told of, as on a network drive.
    pub fn poll(&mut self, near: &[PathBuf]) {
        let mut profiles: Vec<_> = self
            .store
            .profiles()
            .map(|(path, _)| path.clone())
            .collect();
        profiles.sort_by_key(|path| {
            near.iter()
                .map(|near| distance(near, folder_of(path)))
                .min()
        });
        profiles.truncate(MAX_POLLED_FILES);
        profiles.retain(|path| self.store.has_changed_on_disk(path));
        for path in profiles.iter() {
            self.touch(path);
        }
        for folder in near.iter() {
            self.discovery.poll(folder);
        }
    }

    /// Frees what none of these needs.
    pub fn retain(&mut self, interests: &[Interest]) {
        let paths = || {
            interests
                .iter()
                .filter_map(|interest| interest.subject.path())
        };
        let known = self.draft.texts.len();
        self.draft
            .texts
            .retain(|path, _| paths().any(|open| open == path));
        self.has_changed |= self.draft.texts.len() < known;
        self.draft
            .code
            .retain(|path, _| paths().any(|open| open == path));
        self.code.retain(&self.draft);
        self.source_names
            .retain(|name| paths().any(|open| open.ends_with(name)));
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
        if std::mem::take(&mut self.has_changed) {
            self.draft.revision += 1;
            self.published = Arc::new(self.draft.clone());
        }
        self.published.clone()
    }

    fn take_folders(&mut self) {
        if std::mem::take(&mut self.discovery.has_changed) {
            self.draft.folders = self
                .discovery
                .folders()
                .map(|(path, it)| (path.clone(), it.clone()))
                .collect();
            self.has_changed = true;
        }
    }

    fn read_profiles_near(&mut self, path: Option<&Path>, choice: &Choice) {
        for pattern in &choice.named {
            self.read_pattern(pattern);
        }
        if choice.discovers
            && let Some(near) = path.map(folder_of)
        {
            self.discovery.scan(near, Depth::Ends, &mut self.store);
            let (runs, _) = self.nearest_runs(near, |folder| folder == near);
            for run in runs {
                self.read_profile(&run);
            }
            self.request_traces(near, |folder| folder == near);
        }
    }

    fn nearest_runs(
        &self,
        near: &Path,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> (Vec<PathBuf>, Option<Limit>) {
        let runs = self
            .store
            .runs()
            .filter(|(path, _)| is_wanted(folder_of(path)));
        let (affordable, left) = nearest(runs.collect(), near, MAX_RUNS, MAX_RUN_BYTES);
        (affordable, (left > 0).then_some(Limit::Runs(left)))
    }

    fn request_traces(&mut self, near: &Path, is_wanted: impl Fn(&Path) -> bool) {
        let traces = self
            .store
            .traces()
            .filter(|(path, _)| is_wanted(folder_of(path)));
        for path in nearest(traces.collect(), near, MAX_TRACES, MAX_TRACE_BYTES).0 {
            self.store.request_trace(&path);
        }
    }

    /// It is the open snapshot itself where the file holds the same text.
    fn keep_saved_text(&mut self, path: &Path, open: &Arc<Document>) {
        let stamp = files::stamp(path);
        if self.draft.texts.get(path).map(|saved| saved.stamp) == stamp {
            return;
        }
        let read = || {
            files::read_text(path)
                .map(|text| Arc::new(Document::new(&text)))
                .unwrap_or_else(|_| open.clone())
        };
        // The list of functions is wanted next, and takes about as long as the comparison.
        let is_saved = || {
            parallel::both(
                || files::holds(path, open.rope().chunks()),
                || open.functions(),
            )
            .0
        };
        let document = || if is_saved() { open.clone() } else { read() };
        self.set_saved_text(
            path,
            stamp.map(|stamp| SavedText {
                stamp,
                document: document(),
            }),
        );
    }

    fn set_saved_text(&mut self, path: &Path, saved: Option<SavedText>) {
        match saved {
            Some(saved) => self.draft.texts.insert(path.into(), saved),
            None => self.draft.texts.remove(path),
        };
        self.has_changed = true;
    }

    /// Gives each run the PTX and source files that it measured. Says whether any has other ones
    /// than before.
    fn link(&mut self) -> bool {
        let mut has_changed = false;
        for run in self.store.recordings_with_lines() {
            let is_on_disk = run.profile.reference_text == ReferenceText::OnDisk;
            let with_texts = is_on_disk
                .then(|| self.references.link(run, &self.draft))
                .flatten();
            let with_sources = sources::link(
                with_texts.as_ref().unwrap_or(run),
                &self.source_names,
                &self.draft,
            );
            if let Some(linked) = with_sources.or(with_texts) {
                *run = Arc::new(linked);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// The nearest first, and among those the newest, as far as the limits go. Also gives how many are
/// left out.
fn nearest(
    mut files: Vec<(&PathBuf, Stamp)>,
    near: &Path,
    most: usize,
    most_bytes: u64,
) -> (Vec<PathBuf>, usize) {
    files.sort_by_cached_key(|(path, stamp)| {
        (distance(near, folder_of(path)), Reverse(stamp.modified))
    });
    let mut affordable = Vec::new();
    let mut bytes = 0;
    for (path, stamp) in &files {
        if affordable.len() == most || bytes >= most_bytes {
            break;
        }
        affordable.push(path.to_path_buf());
        bytes += stamp.bytes;
    }
    let left = files.len() - affordable.len();
    (affordable, left)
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
