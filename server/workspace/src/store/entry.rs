//! One file of the store: how far it has been looked at, and what came of that.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use analysis::catalog::ProfileFile;
use analysis::recording::Recording;
use analysis::saved::Stamp;
use base::cancellation;
use profiles::Profile;
use profiles::traces::Container;

use crate::reading::{self, LongLog};

/// A log of this size is searched whole before the first hints are shown.
const QUICK_LOG_BYTES: u64 = 4 << 20;

/// How closely a file is looked at. Runs and traces are only recognised; `Store::read` reads
/// them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Depth {
    /// Its first bytes, which tell a run or a trace.
    Glance,
    /// All of a short text, and both ends of a long one.
    Ends,
    Whole,
}

pub struct Entry {
    /// `None` for a named file that is missing.
    pub stamp: Option<Stamp>,
    pub depth: Option<Depth>,
    pub is_run: bool,
    pub trace: Option<Container>,
    /// Whether all of it has been read since it last changed.
    pub is_read: bool,
    /// Whether its problem is worth telling: it was named, or it looks like a profile.
    pub is_profile: bool,
    pub file: ProfileFile,
    pub log: Option<LongLog>,
    pub wanted_at: Instant,
}

impl Entry {
    pub fn new(stamp: Option<Stamp>) -> Self {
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

    pub fn is_worth_reading(&self, path: &Path, stamp: Stamp, depth: Depth) -> bool {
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
    pub fn read(&mut self, path: &Path) -> bool {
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

    pub fn take(
        &mut self,
        path: &Path,
        result: Result<Vec<Profile>, String>,
        took: Option<Duration>,
    ) {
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
pub fn has_log_name(path: &Path) -> bool {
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
