//! The one queue for work that nobody waits for at once: compilers, ptxas and long reads.
//!
//! A job is named by all that goes into it, so those who ask for the same work share one run. It is
//! cancelled when its last [`Job`] handle is dropped, and in no other way.

use std::any::{Any, TypeId};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use base::cancellation::{self, Guard, Stopped};
use parking_lot::{Condvar, Mutex};
use profiles::traces::Progress;
use rustc_hash::FxHashMap;

/// What a job does, for a front end to show.
#[derive(Clone)]
pub enum Activity {
    Compiling(PathBuf),
    /// ptxas on a whole text, with the source file that the text was compiled from.
    Assembling(Option<PathBuf>),
    /// ptxas on the one function that the user is looking at.
    AssemblingFunction,
    /// The dry runs of one file's kernels.
    Estimating,
    /// The search for edits of a source file. Its compiles are jobs of their own.
    ProvingFixes(PathBuf),
    ReadingTrace(PathBuf, Arc<Progress>),
}

#[derive(Clone)]
pub struct Queue(Arc<Shared>);

/// A job that waits, runs or has ended.
pub struct Job<T>(Arc<Handle<T>>);

/// The jobs that one owner wants, each with what it was asked for.
pub struct JobSet<Request, T>(Vec<(Request, Job<T>)>);

type Work = Box<dyn FnOnce() + Send>;
type Runner = dyn Fn(&Activity, Work) + Send + Sync;

struct Shared {
    state: Mutex<State>,
    runner: Box<Runner>,
}

#[derive(Default)]
struct State {
    /// One for each kind of activity, so that a long compile does not hold up a hover. A lane has a
    /// thread for as long as it is listed here.
    lanes: FxHashMap<Lane, Vec<Waiting>>,
    /// The handles, by key.
    jobs: FxHashMap<u64, Weak<dyn Any + Send + Sync>>,
}

struct Waiting {
    activity: Activity,
    work: Work,
    /// Gone once the job is cancelled.
    rank: Weak<AtomicUsize>,
}

type Lane = std::mem::Discriminant<Activity>;

struct Handle<T> {
    outcome: Arc<Outcome<T>>,
    /// Of the jobs that wait in a lane, the first with the lowest runs next.
    rank: Arc<AtomicUsize>,
    guard: Guard,
}

struct Outcome<T> {
    /// The error is the message of a panic.
    result: OnceLock<Result<T, String>>,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Default for Queue {
    fn default() -> Self {
        Self::new(|_, work| work())
    }
}

impl Queue {
    /// `runner` is called on a job's thread and must call the work. Around that it can show
    /// progress, and afterwards wake whoever takes results.
    pub fn new(runner: impl Fn(&Activity, Work) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::default(),
            runner: Box::new(runner),
        }))
    }

    /// `key` is all that the result depends on. If a job with that key has not ended yet, this
    /// gives that job, and `work` is dropped.
    pub fn submit<T: Send + Sync + 'static>(
        &self,
        activity: Activity,
        key: impl Hash,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Job<T> {
        let lane = std::mem::discriminant(&activity);
        let mut hasher = DefaultHasher::new();
        (TypeId::of::<T>(), lane, key).hash(&mut hasher);
        let key = hasher.finish();

        let mut state = self.0.state.lock();
        state.jobs.retain(|_, job| job.strong_count() > 0);
        if let Some(known) = state.jobs.get(&key).and_then(Weak::upgrade)
            && let Ok(known) = known.downcast::<Handle<T>>()
            && known.outcome.result.get().is_none()
        {
            return Job(known);
        }
        let (job, work) = Job::new(work);
        let handle = Arc::downgrade(&job.0);
        state.jobs.insert(key, handle);
        if !state.lanes.contains_key(&lane) {
            let queue = self.clone();
            std::thread::spawn(move || queue.run_lane(lane));
        }
        let waiting = state.lanes.entry(lane).or_default();
        let rank = Arc::downgrade(&job.0.rank);
        waiting.push(Waiting {
            activity,
            work,
            rank,
        });
        job
    }

    fn run_lane(&self, lane: Lane) {
        while let Some(Waiting { activity, work, .. }) = self.next_in(lane) {
            let _ = cancellation::surviving("a job", || (self.0.runner)(&activity, work));
        }
    }

    fn next_in(&self, lane: Lane) -> Option<Waiting> {
        let mut state = self.0.state.lock();
        let waiting = state.lanes.get_mut(&lane)?;
        let ranks = waiting.iter().map(|it| it.rank.upgrade());
        // A cancelled job comes first, since it only has to be dropped.
        let ranks = ranks.map(|rank| Some(rank?.load(Ordering::Relaxed)));
        let next = ranks.zip(0..).min().map(|(_, index)| waiting.remove(index));
        if next.is_none() {
            state.lanes.remove(&lane);
        }
        next
    }
}

impl<T: Send + Sync + 'static> Job<T> {
    fn new(work: impl FnOnce() -> T + Send + 'static) -> (Self, Work) {
        let outcome = Arc::new(Outcome {
            result: OnceLock::new(),
            lock: Mutex::new(()),
            changed: Condvar::new(),
        });
        let handle = Handle {
            outcome: outcome.clone(),
            rank: Arc::default(),
            guard: Guard::default(),
        };
        let token = handle.guard.token();
        let run = move || {
            let result = match token.run(work) {
                Ok(value) => Ok(value),
                Err(Stopped::Cancelled) => return,
                Err(Stopped::Panicked(cause)) => {
                    tracing::error!("a job failed: {cause}");
                    Err(cause)
                }
            };
            outcome.result.get_or_init(|| result);
            outcome.wake_waiters();
        };
        (Self(Arc::new(handle)), Box::new(run))
    }

    /// `None` until it has ended. The error is the message of a panic.
    pub fn result(&self) -> Option<&Result<T, String>> {
        self.0.outcome.result.get()
    }

    /// Sleeps until it has ended, or until the caller's own work is cancelled.
    pub fn wait(&self) -> &Result<T, String> {
        let outcome = &self.0.outcome;
        let waker = Arc::downgrade(outcome);
        cancellation::on_cancel(move || {
            if let Some(outcome) = waker.upgrade() {
                outcome.wake_waiters();
            }
        });
        let mut lock = outcome.lock.lock();
        loop {
            cancellation::checkpoint();
            if let Some(result) = self.result() {
                return result;
            }
            outcome.changed.wait(&mut lock);
        }
    }
}

impl<T> Outcome<T> {
    fn wake_waiters(&self) {
        let _lock = self.lock.lock();
        self.changed.notify_all();
    }
}

impl<Request, T> Default for JobSet<Request, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Request: PartialEq, T: Clone + Send + Sync + 'static> JobSet<Request, T> {
    /// Cancels the jobs that are not among `wanted`, and submits those that are new. Those that
    /// have not started will run in this order.
    pub fn want(&mut self, wanted: Vec<Request>, submit: impl Fn(&Request) -> Job<T>) {
        self.retain(|request| wanted.contains(request));
        for (rank, request) in wanted.into_iter().enumerate() {
            self.add(request, &submit)
                .0
                .rank
                .store(rank, Ordering::Relaxed);
        }
    }

    pub fn add(&mut self, request: Request, submit: impl Fn(&Request) -> Job<T>) -> &Job<T> {
        let known = self.0.iter().position(|(known, _)| *known == request);
        let index = known.unwrap_or_else(|| {
            let job = submit(&request);
            self.0.push((request, job));
            self.0.len() - 1
        });
        &self.0[index].1
    }

    /// Cancels the others.
    pub fn retain(&mut self, is_wanted: impl Fn(&Request) -> bool) {
        self.0.retain(|(request, _)| is_wanted(request));
    }

    pub fn wait(&self) {
        for (_, job) in &self.0 {
            let _ = job.wait();
        }
    }

    pub fn take_finished(&mut self) -> Vec<(Request, Result<T, String>)> {
        let finished = self.0.extract_if(.., |(_, job)| job.result().is_some());
        finished
            .filter_map(|(request, job)| Some((request, job.result()?.clone())))
            .collect()
    }
}

#[cfg(test)]
mod tests;
