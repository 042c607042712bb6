//! Shows a spinner on a terminal once the work has taken a moment.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ide::progress::Progress;
use ide::system::jobs::{Activity, Queue};
use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::output;

const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// The spinner tells what the jobs of the work's queue are doing, or else its progress.
pub fn around<T>(file: &Path, progress: &Progress, work: impl FnOnce(Queue) -> T) -> T {
    let current = Arc::new(Mutex::new(None));
    let shared = current.clone();
    let jobs = Queue::new(move |activity, work| {
        *shared.lock() = Some(activity.clone());
        work();
        *shared.lock() = None;
    });
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let spinner = ProgressBar::new_spinner();
            let mut wait = DELAY;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                spinner.set_message(output::plain(&message(file, &current.lock(), progress)));
                spinner.tick();
                wait = TICK;
            }
            spinner.finish_and_clear();
        });
        let _working = working;
        work(jobs)
    })
}

fn message(file: &Path, activity: &Option<Activity>, progress: &Progress) -> String {
    match activity {
        Some(Activity::ReadingTrace(trace, progress)) => {
            let trace = output::relative(trace).display();
            format!("reading {trace}: {}%", progress.percent())
        }
        Some(Activity::Compiling(source)) => {
            format!("compiling {}", output::relative(source).display())
        }
        _ => progress
            .text()
            .unwrap_or_else(|| format!("reading {} and its profiles", file.display())),
    }
}
