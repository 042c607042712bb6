//! The one loop that keeps every open file up to date.
//!
//! What a file shows is a function of the catalog's revision, its text and the user's choices. Each
//! round makes the next catalog and selects again wherever one of the three has changed, so no
//! change can be lost between two tasks.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use analysis::catalog::{Catalog, folder_of};
use analysis::selection::Choice;
use base::cancellation;
use rustc_hash::{FxHashMap, FxHashSet};
use tower_lsp_server::ls_types::{MessageType, Uri};
use workspace::watch::{self, Watch};
use workspace::{Interest, Keeper};

use super::client::Progress;
use super::compiling::Compiler;
use super::line_info::LineInfoBuilder;
use super::open_file::{Content, OpenFile};
use super::publishing::PublishedFile;
use super::session::{Session, Wake};
use super::uris::name_of;

/// Network drives and WSL may send no events, so the loop also polls.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A writer or the user has paused when nothing has come for this long.
const DEBOUNCE: Duration = Duration::from_millis(150);
/// A file that is being opened is waited for this long. A round without it would read its text from
/// the disk too.
const OPENING_TIMEOUT: Duration = Duration::from_secs(3);

struct Refresher {
    session: Arc<Session>,
    wakes: Receiver<Wake>,
    watch: Option<Watch>,
    compiler: Compiler,
    line_info: LineInfoBuilder,
    /// By the file's id.
    published: FxHashMap<u64, PublishedFile>,
    /// The files for which the local ptxas has finished since the last round.
    built: FxHashSet<Uri>,
    /// Changes on disk start no round before this, so that a log that keeps growing does not keep a
    /// core busy.
    idle_until: Instant,
    /// The long trace that the client has been told is being read.
    reading_trace: Option<(PathBuf, Progress)>,
}

/// One open file in one round.
struct Task {
    uri: Uri,
    file: OpenFile,
    interest: Interest,
}

pub fn start(session: Arc<Session>, wakes: Receiver<Wake>) {
    let mut refresher = Refresher {
        session,
        wakes,
        watch: None,
        compiler: Compiler::default(),
        line_info: LineInfoBuilder::default(),
        published: FxHashMap::default(),
        built: FxHashSet::default(),
        idle_until: Instant::now(),
        reading_trace: None,
    };
    std::thread::spawn(move || {
        loop {
            // A round that failed is tried again at the next poll.
            let _ = cancellation::surviving("refreshing", || {
                refresher.wait();
                refresher.round();
            });
        }
    });
}

impl Refresher {
    /// Until the user waits, a burst of edits or writes has ended, or it is time to poll.
    fn wait(&mut self) {
        let mut timeout = POLL_INTERVAL;
        let mut debounce = DEBOUNCE;
        let mut is_urgent = false;
        // A file that is written without a pause must not hold the round back for ever.
        let mut deadline = None;
        while let Ok(wake) = self.wakes.recv_timeout(timeout) {
            let mut idle = Duration::ZERO;
            match wake {
                Wake::Requested | Wake::Built(_) => is_urgent = true,
                Wake::Opening(_) => debounce = OPENING_TIMEOUT,
                Wake::Touched(_) => {
                    deadline.get_or_insert(self.idle_until.max(Instant::now() + POLL_INTERVAL));
                    idle = self.idle_until - Instant::now();
                }
                Wake::Edited | Wake::Saved(_) => {}
            }
            timeout = if is_urgent {
                Duration::ZERO
            } else {
                debounce.max(idle)
            };
            self.handle(wake);
            if deadline.is_some_and(|deadline| deadline < Instant::now()) {
                break;
            }
        }
        self.session.signal.reset();
        ptx::forget_unused_syntax();
    }

    fn handle(&mut self, wake: Wake) {
        match wake {
            Wake::Requested | Wake::Edited => {}
            Wake::Opening(path) => {
                let choice = self.session.choice(Some(&path));
                self.session.keeper.lock().preload(&path, &choice);
            }
            Wake::Saved(path) => self.session.keeper.lock().saved_by_user(&path),
            Wake::Touched(path) => {
                if let Some(watch) = &mut self.watch {
                    watch.touch(&path);
                }
                self.session.keeper.lock().touch(&path);
            }
            Wake::Built(uri) => {
                self.built.insert(uri);
            }
        }
    }

    /// What lies beside the files comes first, so that the size of the workspace does not delay
    /// their hints.
    fn round(&mut self) {
        let started = Instant::now();
        let session = self.session.clone();
        let tasks = self.tasks();
        let awaited = tasks.iter().find(|task| task.file.has_pending_update());
        let _progress = awaited.map(|task| {
            session
                .client
                .progress("Reading profiles", name_of(&task.uri))
        });
        let near = near_folders(&tasks);

        let outcome = self.compiler.outcome();
        let catalog = self.next_catalog(|keeper| {
            if let Some(outcome) = outcome {
                keeper.finish(outcome);
            }
            keeper.poll(&near);
            for task in &tasks {
                keeper.read_near(&task.interest);
            }
            keeper.retain(
                &tasks
                    .iter()
                    .map(|task| task.interest.clone())
                    .collect::<Vec<_>>(),
            );
        });
        self.publish(&tasks, &catalog, false);
        for task in &tasks {
            let is_built = self.built.remove(&task.uri);
            if let Some(published) = self.published.get_mut(&task.file.id) {
                published.build_and_check(&session, &catalog, is_built);
            }
        }

        self.start_compiles(&tasks);

        let mut is_searched = true;
        let catalog = self.next_catalog(|keeper| {
            for task in &tasks {
                let wants_runs = !self.published[&task.file.id].has_near_run;
                if !keeper.read_far(&task.interest, wants_runs, &|| session.signal.is_pending()) {
                    is_searched = false;
                    break;
                }
            }
        });
        if is_searched {
            self.publish(&tasks, &catalog, true);
            self.start_compiles(&tasks);
            self.line_info.start_next(&session, &catalog);
            self.follow(&near, &catalog);
        }
        self.show_trace_progress();
        self.idle_until = Instant::now() + 2 * started.elapsed().min(POLL_INTERVAL);
    }

    fn start_compiles(&mut self, tasks: &[Task]) {
        let keeper = self.session.keeper.lock();
        let mut jobs: Vec<_> = tasks
            .iter()
            .flat_map(|task| &task.file.path)
            .flat_map(|it| keeper.compile_jobs(it))
            .collect();
        drop(keeper);
        jobs.extend(
            tasks
                .iter()
                .flat_map(|task| self.published[&task.file.id].unassembled.iter().cloned()),
        );
        self.compiler.want(&self.session, &jobs);
    }

    fn show_trace_progress(&mut self) {
        let trace = self
            .session
            .keeper
            .lock()
            .trace_meter()
            .now()
            .map(|(path, _)| path);
        if self.reading_trace.as_ref().map(|(path, _)| path) == trace.as_ref() {
            return;
        }
        self.reading_trace = None;
        if let Some(path) = trace {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            self.reading_trace =
                Some((path, self.session.client.progress("Reading a trace", name)));
        }
    }

    fn tasks(&mut self) -> Vec<Task> {
        let files = self.session.state.lock().files.clone();
        for (_, closed) in self
            .published
            .extract_if(|id, _| files.values().all(|file| file.id != *id))
        {
            closed.close(&self.session, !files.contains_key(&closed.uri));
        }
        let mut tasks = Vec::new();
        for (uri, file) in files {
            let published = self
                .published
                .entry(file.id)
                .or_insert_with(|| PublishedFile::new(uri.clone(), file.id));
            let mut choice = Choice {
                launch: file.launch.clone(),
                ..self.session.choice(file.path.as_deref())
            };
            if !published.may_have_gpu_code(&file) {
                choice.discovers = false;
                choice.code.searches = false;
            }
            if matches!(file.content, Content::Source { .. })
                && !self.session.settings().hints.source
            {
                choice = Choice::default();
            }
            tasks.push(Task {
                uri,
                interest: Interest {
                    subject: file.subject(),
                    choice,
                },
                file,
            });
        }
        tasks
    }

    fn next_catalog(&self, read: impl FnOnce(&mut Keeper)) -> Arc<Catalog> {
        let roots: Vec<_> = self
            .session
            .state
            .lock()
            .roots
            .iter()
            .map(|root| root.real.clone())
            .collect();
        let runs_tools = self.session.settings().ptxas.enabled;
        let mut keeper = self.session.keeper.lock();
        keeper.set_roots(&roots);
        keeper.allow_nsys(runs_tools);
        read(&mut keeper);
        let catalog = keeper.catalog();
        parking_lot::MutexGuard::unlock_fair(keeper);
        self.session.state.lock().catalog = catalog.clone();
        catalog
    }

    fn publish(&mut self, tasks: &[Task], catalog: &Catalog, is_searched: bool) {
        for Task {
            uri,
            file,
            interest,
        } in tasks
        {
            let Some(published) = self.published.get_mut(&file.id) else {
                continue;
            };
            let selected = cancellation::surviving("selecting", || {
                published.select(&self.session, file, interest, catalog)
            });
            if let Err(cause) = selected {
                let message = format!("Cannot match profiles to {}: {cause}", name_of(uri));
                self.session.client.show(MessageType::ERROR, message);
            }
            published.finish_update(&self.session, file.requested_updates, is_searched);
        }
    }

    /// The system's watcher is not started before a file needs it.
    fn follow(&mut self, near: &[PathBuf], catalog: &Catalog) {
        if self.watch.is_none() && !near.is_empty() {
            let signal = self.session.signal.clone();
            self.watch = Some(Watch::new(move |path| signal.send(Wake::Touched(path))));
        }
        let Some(watch) = &mut self.watch else { return };
        for folder in watch.follow(near, catalog) {
            self.session.signal.send(Wake::Touched(folder.join("any")));
        }
    }
}

/// Where the open files are, and where their named profiles will appear.
fn near_folders(tasks: &[Task]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for Task {
        file,
        interest: Interest { choice, .. },
        ..
    } in tasks
    {
        folders.extend(
            choice
                .named
                .iter()
                .filter_map(|pattern| watch::folder_for(pattern)),
        );
        if choice.discovers
            && let Some(path) = &file.path
        {
            folders.push(folder_of(path).to_path_buf());
        }
    }
    folders.sort_unstable();
    folders.dedup();
    folders
}
