//! Keeps the local builds of open documents, and makes new ones without holding up any request.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use analysis::local_build::{LocalBuild, LocalBuilds};
use parking_lot::Mutex;
use ptx::{Document, Function};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::build::{Assembly, MAX_STATEMENTS_BUILT_WHOLE, TIME_LIMIT, depth_for};
use super::ptxas::{Depth, Options, PtxasRun, Scope};
use super::tools::Tools;
use crate::jobs::{Activity, Job, Queue};
use crate::process::TimeLimit;

const MAX_FUNCTION_BUILDS: usize = 64;

pub struct Assembler<Key> {
    files: Mutex<FxHashMap<Key, File>>,
    queue: Queue,
}

#[derive(Default)]
struct File {
    module_builds: Vec<HashedBuild>,
    /// The oldest first.
    function_builds: Vec<HashedBuild>,
    file_job: Option<BuildJob>,
    function_job: Option<FunctionJob>,
    unavailable: Option<String>,
    has_new_builds: bool,
}

#[derive(Clone)]
struct HashedBuild {
    /// Of all that went into it.
    hash: u64,
    build: Arc<LocalBuild>,
}

/// The error says why no ptxas can be run.
type BuildJob = Job<Result<Vec<HashedBuild>, String>>;

struct FunctionJob {
    document: Arc<Document>,
    function: Function,
    job: BuildJob,
}

impl<Key: Clone + Eq + Hash> Assembler<Key> {
    pub fn new(queue: Queue) -> Self {
        Self {
            files: Mutex::default(),
            queue,
        }
    }

    pub fn builds(&self, key: &Key) -> LocalBuilds {
        let builds = self.with_file(key, |file| LocalBuilds {
            builds: file.builds().rev().map(|it| it.build.clone()).collect(),
            is_running: file.file_job.is_some() || file.function_job.is_some(),
            unavailable: file.unavailable.clone(),
            ..LocalBuilds::default()
        });
        builds.unwrap_or_default()
    }

    /// Whether a job of the file has ended since this was last asked.
    pub fn take_news(&self, key: &Key) -> bool {
        self.with_file(key, |file| std::mem::take(&mut file.has_new_builds)) == Some(true)
    }

    /// For a file that was opened or saved.
    pub fn build_file(&self, key: &Key, document: &Arc<Document>, options: &Options) {
        let job = self.submit(key, document, None, options);
        self.files.lock().entry(key.clone()).or_default().file_job = Some(job);
    }

    /// For a function that is being looked at. Does nothing if it has a build or will soon have
    /// one.
    pub fn build_function(
        &self,
        key: &Key,
        document: &Arc<Document>,
        function: Function,
        options: &Options,
    ) {
        if self.with_file(key, |file| file.is_building(document, &function)) != Some(false) {
            return;
        }
        let builds = self.builds(key);
        if builds.unavailable.is_some() || builds.of(document, &function).is_some() {
            return;
        }
        let job = FunctionJob {
            job: self.submit(key, document, Some(function.clone()), options),
            document: document.clone(),
            function,
        };
        self.with_file(key, |file| file.function_job = Some(job));
    }

    /// Cancels the file's jobs and drops its builds.
    pub fn forget(&self, key: &Key) {
        self.files.lock().remove(key);
    }

    fn with_file<T>(&self, key: &Key, work: impl FnOnce(&mut File) -> T) -> Option<T> {
        let mut files = self.files.lock();
        let file = files.get_mut(key)?;
        file.take_finished_jobs();
        Some(work(file))
    }

    fn submit(
        &self,
        key: &Key,
        document: &Arc<Document>,
        function: Option<Function>,
        options: &Options,
    ) -> BuildJob {
        let activity = match function {
            Some(_) => Activity::AssemblingFunction,
            None => Activity::Assembling(None),
        };
        let assembly = Assembly {
            document: document.clone(),
            options: options.clone(),
        };
        let statements = function.as_ref().map(|it| it.statements.clone());
        let known = self.with_file(key, |file| file.builds().cloned().collect::<Vec<_>>());
        self.queue
            .submit(activity, (assembly.clone(), statements), move || {
                let tools = Tools::find(assembly.options.path.as_deref())
                    .map_err(|error| format!("{error:#}"))?;
                Ok(build_unknown(
                    &tools,
                    &assembly,
                    function,
                    &known.unwrap_or_default(),
                ))
            })
    }
}

/// ptxas runs only for what is not among the `known` builds.
fn build_unknown(
    tools: &Tools,
    Assembly { document, options }: &Assembly,
    function: Option<Function>,
    known: &[HashedBuild],
) -> Vec<HashedBuild> {
    let (scopes, depth) = match (function, depth_for(document, Depth::MachineCode)) {
        (Some(function), _) => (vec![Scope::Function(function)], Depth::MachineCode),
        (None, Some(depth)) => (Scope::modules(document), depth),
        (None, None) => return Vec::new(),
    };
    let limit = TimeLimit::from_now(TIME_LIMIT);
    let mut builds = Vec::new();
    for scope in scopes {
        let run = PtxasRun {
            document: document.clone(),
            scope,
            options: options.clone(),
            depth,
        };
        let input = run.input();
        let hash = FxBuildHasher.hash_one((&input, run.statements(), depth, options));
        let build = match known.iter().find(|known| known.hash == hash) {
            Some(known) => known.build.clone(),
            None => Arc::new(run.run(tools, &input, &limit)),
        };
        builds.push(HashedBuild { hash, build });
    }
    builds
}

impl File {
    fn builds(&self) -> impl DoubleEndedIterator<Item = &HashedBuild> {
        self.module_builds.iter().chain(&self.function_builds)
    }

    fn is_building(&self, document: &Arc<Document>, function: &Function) -> bool {
        if self.file_job.is_some() && document.statement_count() <= MAX_STATEMENTS_BUILT_WHOLE {
            return true;
        }
        let job = self.function_job.as_ref();
        job.is_some_and(|job| Arc::ptr_eq(&job.document, document) && job.function == *function)
    }

    fn take_finished_jobs(&mut self) {
        if let Some(job) = self.file_job.take_if(|job| job.result().is_some()) {
            let made = self.take_result(&job);
            let hashes = |builds: &[HashedBuild]| Vec::from_iter(builds.iter().map(|it| it.hash));
            let earlier = hashes(&self.module_builds);
            // What a function needs may have changed, or the options.
            if made.is_empty() || !earlier.is_empty() && earlier != hashes(&made) {
                self.function_builds.clear();
            }
            self.module_builds = made;
        }
        if let Some(ended) = self.function_job.take_if(|it| it.job.result().is_some()) {
            let made = self.take_result(&ended.job);
            self.function_builds.extend(made);
            let excess = self
                .function_builds
                .len()
                .saturating_sub(MAX_FUNCTION_BUILDS);
            self.function_builds.drain(..excess);
        }
    }

    fn take_result(&mut self, job: &BuildJob) -> Vec<HashedBuild> {
        let made = match job.result() {
            Some(Ok(made)) => made.clone(),
            Some(Err(panic)) => Err(panic.clone()),
            None => return Vec::new(),
        };
        self.has_new_builds = true;
        self.unavailable = made.as_ref().err().cloned();
        made.unwrap_or_default()
    }
}
