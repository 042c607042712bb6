//! The files that may be profiles, each with its last good data. A file is read once for each
//! change.

mod entry;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::catalog::{Catalog, ProfileFile};
use analysis::recording::Recording;
use analysis::saved::Stamp;
use base::cancellation;
use profiles::Profile;
use profiles::traces::{Container, Progress};
use rustc_hash::FxHashMap;

pub use self::entry::Depth;
use self::entry::{Entry, has_log_name};
use super::files;
use super::jobs::{JobSet, Queue};
use super::reading;
use super::traces::{self, TraceRead};

/// A run that no open file wants is kept this long, since tabs come and go.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Store {
    entries: FxHashMap<PathBuf, Entry>,
    /// The few entries that were ever asked for or recognised, so that no round goes through all
    /// the files of a workspace.
    notable: BTreeSet<PathBuf>,
    pub queue: Queue,
    /// What another store has read, which this one need not read again.
    pub known: Arc<Catalog>,
    trace_reads: JobSet<TraceRead, Result<Profile, String>>,
    runs_nsys: bool,
    /// Whether [`Self::profiles`] has changed since this was last reset.
    pub has_changed: bool,
}

impl Store {
    /// Finds out whether the file is a profile, and reads it if it is a log.
    pub fn examine(&mut self, path: &Path, depth: Depth) {
        let Some(stamp) = files::stamp(path) else {
            return self.remove(path);
        };
        let entry = self.entry(path, Some(stamp));
        if entry.depth.is_none() {
            // A run or a trace stays one while it is rewritten.
            let glance = reading::glance(path);
            entry.is_run = entry.is_run && entry.is_profile || reading::is_run(&glance);
            let trace = traces::discover(path, &glance);
            if trace.is_some() || !entry.is_profile {
                entry.trace = trace;
            }
        }
        let is_known =
            entry.depth >= Some(depth) || entry.is_read || entry.is_run || entry.trace.is_some();
        entry.depth = entry.depth.max(Some(depth));
        if !is_known && entry.is_worth_reading(path, stamp, depth) {
            self.has_changed |= self.entry(path, Some(stamp)).read(path);
        }
        let entry = &self.entries[path];
        if entry.is_run || entry.is_profile || entry.trace.is_some() {
            self.notable.insert(path.into());
        }
    }

    /// Reads it whatever it looks like.
    pub fn read(&mut self, path: &Path) -> &ProfileFile {
        if self.request_trace(path) {
            self.wait_for_traces();
        }
        let entry = self.entry(path, files::stamp(path));
        entry.wanted_at = Instant::now();
        let is_news = !entry.is_read || !entry.is_profile;
        if !entry.is_read {
            entry.read(path);
        }
        entry.is_profile = true;
        self.has_changed |= is_news;
        &self.entries[path].file
    }

    /// Reads a short trace, and has a long one read as a job. Says whether that is still
    /// to come.
    pub fn request_trace(&mut self, path: &Path) -> bool {
        self.notable.insert(path.into());
        self.copy_if_known(path);
        let Some(stamp) = files::stamp(path) else {
            return false;
        };
        let entry = self.entry(path, Some(stamp));
        if entry.is_read && entry.is_profile {
            return false;
        }
        let was_trace = std::mem::replace(&mut entry.trace, traces::named(path)).is_some();
        let Some(container) = entry.trace else {
            // So that the user learns why its data is the last good one.
            let has_changed = was_trace && entry.read(path);
            self.has_changed |= has_changed;
            return false;
        };
        entry.is_read = false;
        let read = TraceRead {
            path: path.into(),
            stamp,
            runs_nsys: self.runs_nsys,
        };
        self.trace_reads
            .retain(|other| other.path != path || *other == read);
        if traces::is_quick(container, stamp.bytes) {
            let result =
                cancellation::surviving("reading a trace", || read.run(&Progress::default()));
            self.take_trace(path, stamp, result.and_then(|result| result));
            return false;
        }
        self.trace_reads.add(read, |read| read.submit(&self.queue));
        true
    }

    /// The unpacked size of a trace that would need a job.
    pub fn unread_long_trace(&mut self, path: &Path) -> Option<u64> {
        self.copy_if_known(path);
        let entry = self.entries.get(path).filter(|entry| !entry.is_read)?;
        let container = entry.trace?;
        let bytes = entry.stamp?.bytes;
        (!traces::is_quick(container, bytes)).then(|| traces::unpacked_bytes(container, bytes))
    }

    /// Takes in the long traces that have been read.
    pub fn take_finished_traces(&mut self) {
        for (read, result) in self.trace_reads.take_finished() {
            let result = result.and_then(|result| result);
            // If nsys was allowed while the job ran without it, the next request reads it again.
            if result.is_ok() || read.runs_nsys || !self.runs_nsys {
                self.take_trace(&read.path, read.stamp, result);
            }
        }
    }

    pub fn wait_for_traces(&mut self) {
        self.trace_reads.wait();
        self.take_finished_traces();
    }

    /// A report that was refused for want of nsys is tried again once that may run.
    pub fn allow_nsys(&mut self, is_allowed: bool) {
        if is_allowed && !self.runs_nsys {
            for entry in self.entries.values_mut() {
                if entry.trace == Some(Container::NsysReport) && entry.file.problem.is_some() {
                    entry.is_read = false;
                }
            }
        }
        self.runs_nsys = is_allowed;
    }

    /// Puts a profile in place of what the file itself gives, until the file changes.
    pub fn replace(&mut self, path: &Path, stamp: Stamp, profile: Profile) {
        let entry = self.entry(path, files::stamp(path));
        if entry.stamp == Some(stamp) {
            entry.take(path, Ok(vec![profile]), None);
            self.notable.insert(path.into());
            self.has_changed = true;
        }
    }

    pub fn is_profile(&self, path: &Path) -> bool {
        let is_known = |entry: &Entry| {
            entry.is_run || entry.trace.is_some() || !entry.file.recordings.is_empty()
        };
        self.entries.get(path).is_some_and(is_known)
    }

    /// The traces, read or not.
    pub fn traces(&self) -> impl Iterator<Item = (&PathBuf, Stamp)> {
        let traces = self
            .notable()
            .filter(|(path, entry)| entry.trace.is_some() && !traces::has_export(path));
        traces.filter_map(|(path, entry)| Some((path, entry.stamp?)))
    }

    /// The bytes that a search of the whole file would still take.
    pub fn unsearched_bytes(&self, path: &Path) -> u64 {
        if !has_log_name(path) {
            return 0;
        }
        let entry = self
            .entries
            .get(path)
            .filter(|entry| !entry.is_read && !entry.is_run && entry.log.is_none());
        let bytes = entry
            .and_then(|entry| entry.stamp)
            .map_or(0, |stamp| stamp.bytes);
        // Programs and objects are named as logs are.
        if bytes > reading::PIECE_BYTES && !reading::is_text(path) {
            0
        } else {
            bytes
        }
    }

    /// The reports and stats, read or not.
    pub fn runs(&self) -> impl Iterator<Item = (&PathBuf, Stamp)> {
        self.notable()
            .filter(|(_, entry)| entry.is_run)
            .filter_map(|(path, entry)| Some((path, entry.stamp?)))
    }

    pub fn profiles(&self) -> impl Iterator<Item = (&PathBuf, &ProfileFile)> {
        self.notable()
            .filter(|(_, entry)| entry.is_profile)
            .map(|(path, entry)| (path, &entry.file))
    }

    /// Puts what `renew` gives in place of each recording that has lines. Says whether it gave any.
    pub fn renew_recordings(
        &mut self,
        mut renew: impl FnMut(&Recording) -> Option<Recording>,
    ) -> bool {
        let mut has_changed = false;
        for path in &self.notable {
            let entry = self.entries.get_mut(path).into_iter();
            for recording in entry.flat_map(|entry| &mut entry.file.recordings) {
                if recording.profile.has_any_lines()
                    && let Some(renewed) = renew(recording)
                {
                    *recording = Arc::new(renewed);
                    has_changed = true;
                }
            }
        }
        has_changed
    }

    pub fn has_changed_on_disk(&self, path: &Path) -> bool {
        self.entries
            .get(path)
            .is_some_and(|entry| entry.stamp != files::stamp(path))
    }

    pub fn remove(&mut self, path: &Path) {
        self.notable.remove(path);
        self.has_changed |= self
            .entries
            .remove(path)
            .is_some_and(|entry| entry.is_profile);
    }

    /// Frees the runs that nobody has asked for lately. What is still shown stays in memory with
    /// its users.
    pub fn forget_unwanted(&mut self) {
        for path in &self.notable {
            if let Some(entry) = self.entries.get_mut(path)
                && entry.is_run
                && entry.is_profile
                && entry.wanted_at.elapsed() > KEPT_FOR
            {
                entry.file = ProfileFile::default();
                entry.is_read = false;
                entry.is_profile = false;
                self.has_changed = true;
            }
        }
    }

    fn notable(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        let paths = self.notable.iter();
        paths.filter_map(|path| self.entries.get_key_value(path))
    }

    fn copy_if_known(&mut self, path: &Path) {
        let Some(file) = self.known.files.get(path).cloned() else {
            return;
        };
        let stamp = files::stamp(path);
        let is_current = file
            .recordings
            .first()
            .is_some_and(|it| Some(it.stamp) == stamp);
        let entry = self.entry(path, stamp);
        if is_current && file.problem.is_none() && !entry.is_read {
            entry.file = file;
            entry.is_read = true;
            entry.is_profile = true;
            self.has_changed = true;
        }
    }

    /// What was read of an earlier version of the file is dropped.
    fn take_trace(&mut self, path: &Path, stamp: Stamp, result: Result<Profile, String>) {
        if let Some(entry) = self
            .entries
            .get_mut(path)
            .filter(|entry| entry.stamp == Some(stamp))
        {
            entry.take(path, result.map(|profile| vec![profile]), None);
            entry.is_profile = true;
            self.has_changed = true;
        }
    }

    fn entry(&mut self, path: &Path, stamp: Option<Stamp>) -> &mut Entry {
        let entry = self
            .entries
            .entry(path.into())
            .or_insert_with(|| Entry::new(stamp));
        if entry.stamp != stamp {
            entry.stamp = stamp;
            entry.depth = None;
            entry.is_read = false;
        }
        entry
    }
}

#[cfg(test)]
mod tests;
