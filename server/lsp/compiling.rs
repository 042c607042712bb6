//! Runs the compiler and ptxas for open source files, one job at a time.
//!
//! Each round of the refresh loop says which jobs it wants. One that is no longer wanted is
//! stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use base::cancellation;
use workspace::{Job, Outcome};

use super::session::{Session, Wake};

#[derive(Default)]
pub struct Compiler {
    running: Option<Running>,
}

struct Running {
    job: Job,
    cancelled: Arc<AtomicBool>,
    /// `None` for a job that was stopped.
    ended: Receiver<Option<Outcome>>,
}

impl Compiler {
    /// What the last job gave, once it has ended.
    pub fn outcome(&mut self) -> Option<Outcome> {
        let outcome = self.running.as_ref()?.ended.try_recv().ok()?;
        self.running = None;
        outcome
    }

    /// The first job is the most urgent. A compile stops a running ptxas, since the user waits for
    /// the compile's hints.
    pub fn want(&mut self, session: &Arc<Session>, jobs: &[Job]) {
        let has_compile = matches!(jobs.first(), Some(Job::Compile(_)));
        match (&self.running, jobs.first()) {
            (Some(running), _) => {
                let is_preempted = has_compile && matches!(running.job, Job::Assemble(..));
                if is_preempted || !jobs.contains(&running.job) {
                    running.cancelled.store(true, Ordering::Relaxed);
                }
            }
            (None, Some(job)) => self.running = Some(start(session.clone(), job.clone())),
            (None, None) => {}
        }
    }
}

fn start(session: Arc<Session>, job: Job) -> Running {
    let (sender, ended) = mpsc::channel();
    let running = Running {
        job: job.clone(),
        cancelled: Arc::default(),
        ended,
    };
    let cancelled = running.cancelled.clone();
    std::thread::spawn(move || {
        let (title, file) = job.title();
        let _progress = session.client.progress(title, file);
        let outcome = cancellation::surviving("compiling", || job.run(&cancelled))
            .unwrap_or_else(|cause| job.failure(cause));
        let _ = sender.send((!cancelled.load(Ordering::Relaxed)).then_some(outcome));
        session.signal.send(Wake::Requested);
    });
    running
}
