//! Which of the profiles on disk are read for a file.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use analysis::catalog::{Limit, ProfileFile};
use analysis::saved::{Stamp, distance, folder_of};
use analysis::selection::Choice;
use anyhow::Result;
use profiles::{Profile, ReferenceText, recovery};
use rustc_hash::FxHashSet;

use super::CatalogLoader;
use crate::store::Depth;
use crate::{binaries, discovery, files, traces};

/// The most discovered reports and stats, and bytes of them, that are read for one file.
const MAX_RUNS: usize = 128;
const MAX_RUN_BYTES: u64 = 4 << 30;
/// The same for traces. Only the first that has a kernel counts for it, and each can take seconds.
const MAX_TRACES: usize = 16;
const MAX_TRACE_BYTES: u64 = 2 << 30;
/// About a second of reading. A command waits for more only with a sign that it is of use.
const MAX_AWAITED_TRACE_BYTES: u64 = 256 << 20;
/// A glob is matched again after this long, or later if matching it is slow.
const GLOB_LIFE: Duration = Duration::from_secs(2);

impl CatalogLoader {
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

    /// Reads only a part of a binary, which is then all that is known of it. Says whether that has
    /// all the code of the wanted kernels.
    pub fn read_binary(&mut self, path: &Path, wanted: &binaries::Wanted) -> Result<bool> {
        let stamp = files::stamp(path);
        let (profile, is_whole) = binaries::read_part(path, wanted)?;
        if let Some(stamp) = stamp {
            self.store.replace(path, stamp, profile);
        }
        Ok(is_whole)
    }

    /// Gives a report the lines of a build, for the kernels that have none and whose machine code
    /// is the same.
    pub(crate) fn add_lines(&mut self, report: &Path, build: &Profile, label: &str) {
        let Some(recording) = self.store.read(report).recordings.first().cloned() else {
            return;
        };
        if let Some(merged) = recovery::with_lines_of(&recording.profile, build, label) {
            self.store.replace(report, recording.stamp, merged);
        }
    }

    pub(crate) fn forget_profile(&mut self, path: &Path) {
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

    pub(super) fn read_profiles_near(&mut self, path: Option<&Path>, choice: &Choice) {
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

    pub(super) fn nearest_runs(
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

    pub(super) fn request_traces(&mut self, near: &Path, is_wanted: impl Fn(&Path) -> bool) {
        let traces = self
            .store
            .traces()
            .filter(|(path, _)| is_wanted(folder_of(path)));
        for path in nearest(traces.collect(), near, MAX_TRACES, MAX_TRACE_BYTES).0 {
            match &mut self.held_traces {
                Some(held) if self.store.unread_long_trace(&path).is_some() => {
                    _ = held.insert(path)
                }
                _ => _ = self.store.request_trace(&path),
            }
        }
    }

    /// The long traces that are discovered from now on wait for [`Self::read_held_traces`].
    pub(crate) fn hold_long_traces(&mut self) {
        self.held_traces.get_or_insert_default();
    }

    /// Reads them all if that is quick, and else those in which a sample shows one of the kernels.
    /// It waits for all traces.
    pub(crate) fn read_held_traces(&mut self, kernels: impl FnOnce() -> FxHashSet<String>) {
        let mut held = self.held_traces.take().unwrap_or_default();
        let sizes = held
            .iter()
            .filter_map(|it| self.store.unread_long_trace(it));
        if sizes.sum::<u64>() > MAX_AWAITED_TRACE_BYTES {
            let kernels = kernels();
            let count = held.len();
            held.retain(|path| traces::sample_names_any(path, &kernels));
            if held.len() < count {
                self.note_limit(Limit::LongTraces(count - held.len()));
            }
        }
        for path in held {
            self.store.request_trace(&path);
        }
        self.store.wait_for_traces();
    }

    /// Without this, a long trace joins a later catalog.
    pub(crate) fn wait_for_traces(&mut self) {
        self.store.wait_for_traces();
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
