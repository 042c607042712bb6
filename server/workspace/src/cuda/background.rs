//! Keeps the local builds of open documents, and makes new ones without holding up any request.

use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use analysis::local_build::{LocalBuild, LocalBuilds};
use base::cancellation;
use parking_lot::Mutex;
use profiles::listing::is_listing;
use ptx::{Document, Function};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::build::{Depth, Job, Scope};
use super::process::Limit;
use super::tools::Tools;
use super::{MAX_STATEMENTS_BUILT_WHOLE, Options, TIME_LIMIT, depth_for, modules};

const MAX_FUNCTION_BUILDS: usize = 64;

pub struct Assembler<Key> {
    files: Mutex<FxHashMap<Key, File>>,
    /// By the setting that they were found with.
    tools: Mutex<Option<(Option<PathBuf>, Arc<Tools>)>>,
    /// One ptxas at a time for each [`Lane`], so that a long check does not hold up a hover.
    turns: [Mutex<()>; 2],
    on_change: Box<dyn Fn(&Key) + Send + Sync>,
}

#[derive(Clone, Copy)]
enum Lane {
    File,
    Function,
}

#[derive(Default)]
struct File {
    /// For each lane, the oldest first, with the hash of all that went into each.
    builds: [Vec<(u64, Arc<LocalBuild>)>; 2],
    runs: [Option<Run>; 2],
    unavailable: Option<String>,
}

/// Dropping it stops the run.
struct Run {
    cancelled: Arc<AtomicBool>,
    function: Option<(Arc<Document>, Function)>,
}

impl<Key: Clone + Eq + Hash + Send + Sync + 'static> Assembler<Key> {
    /// `on_change` is called from another thread when a file has new builds.
    pub fn new(on_change: impl Fn(&Key) + Send + Sync + 'static) -> Arc<Self> {
        let (files, tools, turns) = Default::default();
        Arc::new(Self {
            files,
            tools,
            turns,
            on_change: Box::new(on_change),
        })
    }

    pub fn builds(&self, key: &Key) -> LocalBuilds {
        self.files
            .lock()
            .get(key)
            .map_or_else(LocalBuilds::default, |file| LocalBuilds {
                builds: file
                    .builds
                    .iter()
                    .flatten()
                    .rev()
                    .map(|(_, build)| build.clone())
                    .collect(),
                is_running: file.runs.iter().any(Option::is_some),
                is_too_large: false,
                unavailable: file.unavailable.clone(),
                is_broken: false,
            })
    }

    /// For a file that was opened or saved.
    pub fn build_file(self: &Arc<Self>, key: &Key, document: &Arc<Document>, options: &Options) {
        self.start(key, document, None, options);
    }

    /// For a function that is being looked at. Does nothing if it has a build or will soon have
    /// one.
    pub fn build_function(
        self: &Arc<Self>,
        key: &Key,
        document: &Arc<Document>,
        function: Function,
        options: &Options,
    ) {
        let is_this = |(built, its): &(Arc<Document>, Function)| {
            Arc::ptr_eq(built, document) && *its == function
        };
        let is_coming = |file: &File| {
            let [whole, single] = &file.runs;
            whole.is_some() && document.statement_count() <= MAX_STATEMENTS_BUILT_WHOLE
                || single
                    .as_ref()
                    .is_some_and(|run| run.function.as_ref().is_some_and(is_this))
        };
        let builds = self.builds(key);
        let is_needed = builds.unavailable.is_none() && builds.of(document, &function).is_none();
        if is_needed
            && self
                .files
                .lock()
                .get(key)
                .is_some_and(|file| !is_coming(file))
        {
            self.start(key, document, Some(function), options);
        }
    }

    /// Stops the file's runs and drops its builds.
    pub fn forget(&self, key: &Key) {
        self.files.lock().remove(key);
    }

    /// Returns when no tool runs and no temporary folder is left.
    pub fn stop(&self) {
        self.files.lock().clear();
        self.turns.iter().for_each(|turn| drop(turn.lock()));
    }

    fn start(
        self: &Arc<Self>,
        key: &Key,
        document: &Arc<Document>,
        function: Option<Function>,
        options: &Options,
    ) {
        if is_listing(document) {
            return;
        }
        let lane = if function.is_some() {
            Lane::Function
        } else {
            Lane::File
        };
        let cancelled = Arc::<AtomicBool>::default();
        let run = Run {
            cancelled: cancelled.clone(),
            function: function.clone().map(|f| (document.clone(), f)),
        };
        self.files.lock().entry(key.clone()).or_default().runs[lane as usize] = Some(run);
        let this = self.clone();
        let key = key.clone();
        let document = document.clone();
        let options = options.clone();
        std::thread::spawn(move || {
            let turn = this.turns[lane as usize].lock();
            let made = cancellation::surviving("ptxas", || {
                this.make(&key, &document, function, &options, &cancelled)
            });
            let made = made.unwrap_or_else(|panic| Err(anyhow::anyhow!(panic)));
            drop(turn);
            let mut files = this.files.lock();
            // The lock keeps a run from being cancelled between this test and its result.
            if let Some(file) = files
                .get_mut(&key)
                .filter(|_| !cancelled.load(Ordering::Relaxed))
            {
                file.finish(lane, made);
                drop(files);
                (this.on_change)(&key);
            }
        });
    }

    fn make(
        &self,
        key: &Key,
        document: &Arc<Document>,
        function: Option<Function>,
        options: &Options,
        cancelled: &AtomicBool,
    ) -> anyhow::Result<Vec<(u64, Arc<LocalBuild>)>> {
        let tools = self.tools(options)?;
        let (scopes, depth) = match (function, depth_for(document, Depth::MachineCode)) {
            (Some(function), _) => (vec![Scope::Function(function)], Depth::MachineCode),
            (None, Some(depth)) => (modules(document), depth),
            (None, None) => (Vec::new(), Depth::Errors),
        };
        let limit = Limit {
            started: Instant::now(),
            time: TIME_LIMIT,
            cancelled,
        };
        let build = |scope| {
            let job = Job {
                document: document.clone(),
                scope,
                options: options.clone(),
                depth,
            };
            let input = job.input();
            let hash = FxBuildHasher.hash_one((&input, job.statements(), depth, options));
            let cached = |file: &File| {
                file.builds
                    .iter()
                    .flatten()
                    .find(|(known, _)| *known == hash)
                    .cloned()
            };
            let cached = self.files.lock().get(key).and_then(cached);
            cached.unwrap_or_else(|| (hash, Arc::new(job.run(&tools, &input, &limit))))
        };
        Ok(scopes
            .into_iter()
            .take_while(|_| !cancelled.load(Ordering::Relaxed))
            .map(build)
            .collect())
    }

    /// A failure is not kept, so that a ptxas installed since is found on the next save.
    fn tools(&self, options: &Options) -> anyhow::Result<Arc<Tools>> {
        let mut known = self.tools.lock();
        if let Some((_, tools)) = known.as_ref().filter(|(path, _)| *path == options.path) {
            return Ok(tools.clone());
        }
        let tools = Arc::new(Tools::find(options.path.as_deref())?);
        Ok(known.insert((options.path.clone(), tools)).1.clone())
    }
}

impl File {
    fn finish(&mut self, lane: Lane, made: anyhow::Result<Vec<(u64, Arc<LocalBuild>)>>) {
        self.runs[lane as usize] = None;
        self.unavailable = made.as_ref().err().map(|error| format!("{error:#}"));
        let made = made.unwrap_or_default();
        let [whole, singles] = &mut self.builds;
        match lane {
            Lane::File => {
                // What a function needs may have changed, or the options.
                if made.is_empty()
                    || !whole.is_empty() && made.iter().map(|b| b.0).ne(whole.iter().map(|b| b.0))
                {
                    singles.clear();
                }
                *whole = made;
            }
            Lane::Function => {
                singles.extend(made);
                singles.drain(..singles.len().saturating_sub(MAX_FUNCTION_BUILDS));
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}
