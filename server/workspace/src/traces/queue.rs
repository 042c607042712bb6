//! Reads long traces one at a time on another thread, so that no hint waits for one.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use analysis::catalog::Stamp;
use base::cancellation;
use parking_lot::Mutex;
use profiles::Profile;
use profiles::traces::Progress;

#[derive(Default)]
pub struct Queue {
    pub runs_nsys: bool,
    pub meter: Meter,
    waiting: VecDeque<(PathBuf, Stamp)>,
    running: Option<Job>,
}

/// Tells other threads which trace is being read.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Option<Reading>>>);

type Reading = (PathBuf, Arc<Progress>);

struct Job {
    path: PathBuf,
    stamp: Stamp,
    runs_nsys: bool,
    progress: Arc<Progress>,
    thread: JoinHandle<Result<Profile, String>>,
}

pub struct Finished {
    pub path: PathBuf,
    /// Of the file when it was asked for.
    pub stamp: Stamp,
    pub result: Result<Profile, String>,
}

impl Queue {
    /// An earlier version of the file is given up.
    pub fn push(&mut self, path: &Path, stamp: Stamp) {
        match self.running.as_ref().filter(|job| job.path == path) {
            Some(job) if job.stamp == stamp => return,
            Some(job) => job.progress.cancel(),
            None => {}
        }
        match self.waiting.iter_mut().find(|(own, _)| own == path) {
            Some((_, own)) => *own = stamp,
            None => self.waiting.push_back((path.into(), stamp)),
        }
        self.start_next();
    }

    /// `None` if there is no more to read or, unless it `waits`, if nothing has ended yet.
    pub fn take_finished(&mut self, waits: bool) -> Option<Finished> {
        let Job {
            path,
            stamp,
            runs_nsys,
            thread,
            ..
        } = self
            .running
            .take_if(|job| waits || job.thread.is_finished())?;
        let result = thread
            .join()
            .unwrap_or_else(|_| Err("its reader failed".into()));
        // nsys may have been allowed while the job ran without it.
        if result.is_err() && self.runs_nsys && !runs_nsys {
            self.push(&path, stamp);
            return self.take_finished(waits);
        }
        self.start_next();
        Some(Finished {
            path,
            stamp,
            result,
        })
    }

    /// For a trace that is quick to read.
    pub fn read_now(&self, path: &Path) -> Result<Profile, String> {
        read(path, self.runs_nsys, &Progress::default())
    }

    fn start_next(&mut self) {
        if self.running.is_some() {
            return;
        }
        self.running = self.waiting.pop_front().map(|(path, stamp)| {
            let progress = Arc::new(Progress::default());
            let file = path.clone();
            let runs_nsys = self.runs_nsys;
            let shared = progress.clone();
            let thread = std::thread::spawn(move || read(&file, runs_nsys, &shared));
            Job {
                path,
                stamp,
                runs_nsys,
                progress,
                thread,
            }
        });
        *self.meter.0.lock() = self
            .running
            .as_ref()
            .map(|job| (job.path.clone(), job.progress.clone()));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.running.iter().for_each(|job| job.progress.cancel());
    }
}

impl Meter {
    /// The trace, and the percentage of it that has been read.
    pub fn now(&self) -> Option<(PathBuf, u32)> {
        self.0
            .lock()
            .as_ref()
            .map(|(path, progress)| (path.clone(), progress.percent()))
    }
}

fn read(path: &Path, runs_nsys: bool, progress: &Progress) -> Result<Profile, String> {
    let result =
        cancellation::surviving("reading a trace", || super::read(path, runs_nsys, progress))?;
    result.map_err(|error| format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn a_report_that_was_refused_as_nsys_became_allowed_is_tried_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("made-up.nsys-rep");
        std::fs::write(&path, "NVIDIA Tegra Profiler Report 1.").unwrap();
        let mut queue = Queue::default();
        queue.push(&path, files::stamp(&path).unwrap());
        queue.runs_nsys = true;
        let problem = queue.take_finished(true).unwrap().result.unwrap_err();
        assert!(!problem.contains("turned off"), "{problem}");
    }
}
