//! The files that may be profiles, each with its last good data. A file is read once for each
//! change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::catalog::{Catalog, ProfileFile};
use analysis::recording::Recording;
use analysis::saved::Stamp;
use base::cancellation;
use profiles::Profile;
use profiles::traces::{Container, Progress};

use super::files;
use super::jobs::{JobSet, Queue};
use super::reading::{self, LongLog};
use super::traces::{self, TraceRead};

/// A log of this size is searched whole before the first hints are shown.
const QUICK_LOG_BYTES: u64 = 4 << 20;
/// A run that no open file wants is kept this long, since tabs come and go.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Store {
    entries: BTreeMap<PathBuf, Entry>,
    pub queue: Queue,
    /// What another store has read, which this one need not read again.
    pub known: Arc<Catalog>,
    trace_reads: JobSet<TraceRead, Result<Profile, String>>,
    runs_nsys: bool,
    /// Whether [`Self::profiles`] has changed since this was last reset.
    pub has_changed: bool,
}

/// How closely a file is looked at. Runs and traces are only recognised; [`Store::read`] reads
/// them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Depth {
    /// Its first bytes, which tell a run or a trace.
    Glance,
    /// All of a short text, and both ends of a long one.
    Ends,
    Whole,
}

struct Entry {
    /// `None` for a named file that is missing.
    stamp: Option<Stamp>,
    depth: Option<Depth>,
    is_run: bool,
    trace: Option<Container>,
    /// Whether all of it has been read since it last changed.
    is_read: bool,
    /// Whether its problem is worth telling: it was named, or it looks like a profile.
    is_profile: bool,
    file: ProfileFile,
    log: Option<LongLog>,
    wanted_at: Instant,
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
    }

    /// Reads it whatever it looks like.
    pub fn read(&mut self, path: &Path) -> &ProfileFile {
        self.copy_if_known(path);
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
            .entries
            .iter()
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
        self.entries
            .iter()
            .filter(|(_, entry)| entry.is_run)
            .filter_map(|(path, entry)| Some((path, entry.stamp?)))
    }

    pub fn profiles(&self) -> impl Iterator<Item = (&PathBuf, &ProfileFile)> {
        self.entries
            .iter()
            .filter(|(_, entry)| entry.is_profile)
            .map(|(path, entry)| (path, &entry.file))
    }

    pub fn recordings_with_lines(&mut self) -> impl Iterator<Item = &mut Arc<Recording>> {
        let recordings = self
            .entries
            .values_mut()
            .flat_map(|entry| &mut entry.file.recordings);
        recordings.filter(|recording| recording.profile.has_any_lines())
    }

    pub fn has_changed_on_disk(&self, path: &Path) -> bool {
        self.entries
            .get(path)
            .is_some_and(|entry| entry.stamp != files::stamp(path))
    }

    pub fn remove(&mut self, path: &Path) {
        self.has_changed |= self
            .entries
            .remove(path)
            .is_some_and(|entry| entry.is_profile);
    }

    /// Frees the runs that nobody has asked for lately. What is still shown stays in memory with
    /// its users.
    pub fn forget_unwanted(&mut self) {
        for entry in self
            .entries
            .values_mut()
            .filter(|entry| entry.is_run && entry.is_profile)
        {
            if entry.wanted_at.elapsed() > KEPT_FOR {
                entry.file = ProfileFile::default();
                entry.is_read = false;
                entry.is_profile = false;
                self.has_changed = true;
            }
        }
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

impl Entry {
    fn new(stamp: Option<Stamp>) -> Self {
        Self {
            stamp,
            depth: None,
            is_run: false,
            trace: None,
            is_read: false,
            is_profile: false,
            file: ProfileFile::default(),
            log: None,
            wanted_at: Instant::now(),
        }
    }

    fn is_worth_reading(&self, path: &Path, stamp: Stamp, depth: Depth) -> bool {
        if self.is_profile || depth > Depth::Glance && self.log.is_some() {
            return true;
        }
        if depth == Depth::Glance || stamp.bytes == 0 || !reading::is_text(path) {
            return false;
        }
        let most = if depth == Depth::Whole {
            profiles::MAX_TEXT_BYTES
        } else {
            QUICK_LOG_BYTES
        };
        let is_affordable =
            stamp.bytes <= reading::PIECE_BYTES || has_log_name(path) && stamp.bytes <= most;
        is_affordable || reading::has_telling_end(path, stamp)
    }

    /// Says whether that changed what is known of a profile.
    fn read(&mut self, path: &Path) -> bool {
        let started = Instant::now();
        let result =
            cancellation::surviving("reading a profile", || reading::read(path, &mut self.log));
        self.take(
            path,
            result.and_then(|read| read.map_err(|error| format!("{error:#}"))),
            Some(started.elapsed()),
        );
        self.is_profile
    }

    fn take(&mut self, path: &Path, result: Result<Vec<Profile>, String>, took: Option<Duration>) {
        self.is_read = true;
        match (result, self.stamp) {
            (Ok(profiles), Some(stamp)) if !profiles.is_empty() => {
                let formats: Vec<_> = profiles.iter().map(|profile| profile.format.id).collect();
                let took = took
                    .map(|took| format!(" in {took:.1?}"))
                    .unwrap_or_default();
                tracing::info!("read {} as {}{took}", path.display(), formats.join(", "));
                self.is_run = profiles.iter().any(|profile| profile.has_any_lines())
                    || self.is_run && reading::is_run(&reading::glance(path));
                let recordings = profiles
                    .into_iter()
                    .map(|profile| Arc::new(Recording::new(path, stamp, profile)));
                self.file = ProfileFile {
                    recordings: recordings.collect(),
                    problem: None,
                };
                self.is_profile = true;
            }
            (Ok(_), _) => {
                tracing::debug!("{} is no profile", path.display());
                let formats = profiles::format_titles().join(", ");
                self.file.problem = Some(format!(
                    "{} is in none of the formats that are read: {formats}",
                    path.display()
                ));
            }
            (Err(cause), stamp) => {
                tracing::warn!("cannot read {}: {cause}", path.display());
                if stamp.is_none() {
                    self.file.recordings.clear();
                }
                self.file.problem = Some(format!("cannot read {}: {cause}", path.display()));
                self.is_profile |= stamp.is_some_and(|stamp| reading::has_telling_end(path, stamp));
            }
        }
    }
}

/// Tables and data sets are long too, and never have a profile in their middle. Batch systems
/// number their logs.
fn has_log_name(path: &Path) -> bool {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let word = extension.trim_end_matches(|c: char| c.is_ascii_digit());
    matches!(
        word,
        "" | "o" | "e" | "log" | "txt" | "out" | "err" | "stdout" | "stderr" | "output" | "ptxas"
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const STATS: &str = include_str!("../../../examples/tour/before/gpgpu_inst_stats.txt");

    /// A made-up log.
    fn build_log(registers: u32) -> String {
        format!(
            "ptxas info : Compiling entry function 'k' for 'sm_80'\nptxas info : Used {registers} \
             registers\n"
        )
    }

    fn recording(store: &Store) -> Option<Arc<Recording>> {
        store.profiles().next()?.1.recordings.first().cloned()
    }

    #[test]
    fn a_file_is_read_once_for_each_change_and_keeps_its_last_good_data() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::default();
        let path = folder.path().join("stats");
        let mut read = |text: &str| {
            std::fs::write(&path, text).unwrap();
            let file = store.read(&path).clone();
            assert!(Arc::ptr_eq(
                &file.recordings[0],
                &store.read(&path).recordings[0]
            ));
            (
                file.recordings[0].profile.measurements[0].rows.len(),
                file.problem.is_some(),
            )
        };
        assert_eq!(read(STATS), (116, false));
        assert_eq!(read(&STATS[..1020]), (116, true));
        assert_eq!(
            read(&STATS.split_inclusive('\n').take(6).collect::<String>()),
            (5, false)
        );
        std::fs::remove_file(&path).unwrap();
        assert!(store.read(&path).recordings.is_empty());
    }

    #[test]
    fn a_search_recognises_a_run_and_leaves_it_unread() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::default();
        for (name, text) in [
            ("stats", STATS),
            ("build.log", &build_log(8)),
            ("notes.txt", "nothing"),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
            store.examine(&folder.path().join(name), Depth::Glance);
        }
        assert_eq!((store.runs().count(), store.profiles().count()), (1, 0));
        for it in ["stats", "build.log", "notes.txt"].iter() {
            store.examine(&folder.path().join(it), Depth::Whole);
        }
        assert_eq!(
            store
                .profiles()
                .map(|(path, _)| path.file_name().unwrap())
                .collect::<Vec<_>>(),
            ["build.log"]
        );
    }

    #[test]
    fn a_log_that_grows_is_read_from_where_it_ended_and_a_new_one_from_its_start() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::default();
        let path = folder.path().join("build.log");
        let noise = "[ 42%] Building file.cpp.o\n".repeat(6000);
        let mut registers = || {
            store.examine(&path, Depth::Whole);
            recording(&store).unwrap().profile.kernels[0]
                .facts
                .resources
                .registers
                .unwrap()
        };
        std::fs::write(&path, format!("{noise}{}{noise}", build_log(11))).unwrap();
        assert_eq!(registers(), 11);

        // Only a read from the start would see this change.
        std::fs::write(&path, format!("{noise}{}{noise}more\n", build_log(22))).unwrap();
        assert_eq!(registers(), 11);
        std::fs::File::options()
            .append(true)
            .open(&path)
            .unwrap()
            .write_all(build_log(33).as_bytes())
            .unwrap();
        assert_eq!(registers(), 33);
        std::fs::write(&path, format!("{noise}{}{noise}{noise}", build_log(44))).unwrap();
        assert_eq!(registers(), 44);
    }

    #[test]
    fn a_report_that_was_refused_as_nsys_became_allowed_is_tried_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("made-up.nsys-rep");
        std::fs::write(&path, "NVIDIA Tegra Profiler Report 1.").unwrap();
        let mut store = Store::default();
        assert!(store.request_trace(&path));
        store.allow_nsys(true);
        store.wait_for_traces();
        let problem = store.read(&path).problem.clone().unwrap();
        assert!(!problem.contains("turned off"), "{problem}");
    }

    #[test]
    fn what_another_store_has_read_is_used_until_the_file_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("build.log");
        std::fs::write(&path, build_log(8)).unwrap();
        let file = Store::default().read(&path).clone();
        let mut known = Catalog::default();
        known.files.insert(path.clone(), file.clone());
        let mut store = Store {
            known: Arc::new(known),
            ..Store::default()
        };
        let mut is_shared = || Arc::ptr_eq(&store.read(&path).recordings[0], &file.recordings[0]);
        assert!(is_shared());
        std::fs::write(&path, build_log(128)).unwrap();
        assert!(!is_shared());
    }
}
