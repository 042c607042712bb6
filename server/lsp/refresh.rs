//! The one loop that keeps every open file up to date.
//!
//! What a file shows is a function of the catalog's revision, its text and the user's choices. Each round makes the next
//! catalog and selects again wherever one of the three has moved, so no change can be lost between two tasks.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use tower_lsp_server::ls_types::{MessageType, Uri};

use super::client::Progress;
use super::compiling::Compiler;
use super::lending::Lender;
use super::open_file::{Content, OpenFile};
use super::publishing::Shown;
use super::session::{Session, Wake};
use super::uris::name_of;
use crate::analysis::catalog::{Catalog, folder_of};
use crate::analysis::selection::Choice;
use crate::workspace::watch::{self, Watch};
use crate::workspace::{Interest, Keeper};
use crate::{cancellation, ptx};

/// Network drives and WSL may send no events, so the loop also polls.
const POLL: Duration = Duration::from_secs(1);
/// A writer or the user has paused when nothing has come for this long.
const QUIET: Duration = Duration::from_millis(150);
/// A file that is being opened is waited for this long. A round without it would read its text from the disk too.
const OPENING: Duration = Duration::from_secs(3);

struct Refresher {
    session: Arc<Session>,
    wakes: Receiver<Wake>,
    watch: Option<Watch>,
    compiler: Compiler,
    lender: Lender,
    /// By the file's id.
    shown: FxHashMap<u64, Shown>,
    /// The files that the local ptxas has news for.
    built: FxHashSet<Uri>,
    /// A long log that a running program appends to must not keep a core busy.
    rests_until: Instant,
    /// The long trace that the client has been told is being read.
    reading_trace: Option<(PathBuf, Progress)>,
    /// The catalog's revision when memory was last given back. `None` if anything has happened since.
    tidied_at: Option<u64>,
    was_woken: bool,
}

/// One open file in one round.
struct Task {
    uri: Uri,
    file: OpenFile,
    interest: Interest,
}

pub fn start(session: Arc<Session>, wakes: Receiver<Wake>) {
    let (watch, compiler, lender, shown, built) = Default::default();
    let mut refresher = Refresher {
        session,
        wakes,
        watch,
        compiler,
        lender,
        shown,
        built,
        rests_until: Instant::now(),
        reading_trace: None,
        tidied_at: None,
        was_woken: false,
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
        let (mut patience, mut latest, mut is_urgent, mut quiet) = (POLL, None, false, QUIET);
        while let Ok(wake) = self.wakes.recv_timeout(patience) {
            is_urgent |= matches!(wake, Wake::Asked | Wake::Built(_));
            if matches!(wake, Wake::Opening(_)) {
                quiet = OPENING;
            }
            if matches!(wake, Wake::Touched(_)) {
                latest = latest.or(Some(self.rests_until.max(Instant::now() + POLL)));
            }
            let rest =
                if matches!(wake, Wake::Touched(_)) { self.rests_until - Instant::now() } else { Duration::ZERO };
            patience = if is_urgent { Duration::ZERO } else { quiet.max(rest) };
            self.note(wake);
            if latest.is_some_and(|latest| latest < Instant::now()) {
                break;
            }
        }
        self.session.alarm.silence();
        self.tidy();
    }

    /// In the first quiet second after some work.
    fn tidy(&mut self) {
        let revision = self.session.state.lock().catalog.revision;
        if std::mem::take(&mut self.was_woken) {
            self.tidied_at = None;
        } else if self.tidied_at.replace(revision) != Some(revision) {
            ptx::forget_unused_syntax();
        }
    }

    fn note(&mut self, wake: Wake) {
        self.was_woken = true;
        match wake {
            Wake::Asked | Wake::Edited => {}
            Wake::Opening(path) => {
                let choice = self.session.choice(Some(&path));
                self.session.keeper.lock().preload(&path, &choice);
            }
            Wake::Saved(path) => self.session.keeper.lock().saved_by_user(&path),
            Wake::Touched(path) => {
                self.watch.iter_mut().for_each(|watch| watch.touch(&path));
                self.session.keeper.lock().touch(&path);
            }
            Wake::Built(uri) => drop(self.built.insert(uri)),
        }
    }

    /// What lies beside the files comes first, so that the size of the workspace does not delay their hints.
    fn round(&mut self) {
        let (started, session, tasks) = (Instant::now(), self.session.clone(), self.tasks());
        let awaited = tasks.iter().find(|task| task.file.is_awaited());
        let _progress = awaited.map(|task| session.client.progress("Reading profiles", name_of(&task.uri)));
        let near = near_folders(&tasks);

        let outcome = self.compiler.outcome();
        let catalog = self.next_catalog(|keeper| {
            outcome.into_iter().for_each(|outcome| keeper.finish(outcome));
            keeper.poll(&near);
            tasks.iter().for_each(|task| keeper.read_near(&task.interest));
            keeper.retain(&tasks.iter().map(|task| task.interest.clone()).collect::<Vec<_>>());
        });
        self.publish(&tasks, &catalog, false);
        for task in &tasks {
            let is_built = self.built.remove(&task.uri);
            self.shown.entry(task.file.id).and_modify(|shown| shown.build_and_check(&session, is_built));
        }

        self.start_compiles(&tasks);

        let mut is_searched = true;
        let catalog = self.next_catalog(|keeper| {
            for task in &tasks {
                let wants_runs = !self.shown[&task.file.id].has_near_run;
                is_searched =
                    is_searched && keeper.read_far(&task.interest, wants_runs, &|| session.alarm.is_ringing());
            }
        });
        if is_searched {
            self.publish(&tasks, &catalog, true);
            self.start_compiles(&tasks);
            self.lender.want(&session, &catalog);
            self.follow(&near, &catalog);
        }
        self.show_trace_progress();
        self.rests_until = Instant::now() + 2 * started.elapsed().min(POLL);
    }

    fn start_compiles(&mut self, tasks: &[Task]) {
        let keeper = self.session.keeper.lock();
        let mut jobs: Vec<_> =
            tasks.iter().flat_map(|task| &task.file.path).flat_map(|it| keeper.compile_jobs(it)).collect();
        drop(keeper);
        jobs.extend(tasks.iter().flat_map(|task| self.shown[&task.file.id].unassembled.iter().cloned()));
        self.compiler.want(&self.session, &jobs);
    }

    fn show_trace_progress(&mut self) {
        let trace = self.session.keeper.lock().trace_meter().now().map(|(path, _)| path);
        self.reading_trace.take_if(|(shown, _)| Some(&*shown) != trace.as_ref());
        if let Some(path) = trace.filter(|_| self.reading_trace.is_none()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.reading_trace = Some((path, self.session.client.progress("Reading a trace", name)));
        }
    }

    fn tasks(&mut self) -> Vec<Task> {
        let files = self.session.state.lock().files.clone();
        for (_, closed) in self.shown.extract_if(|id, _| files.values().all(|file| file.id != *id)) {
            closed.close(&self.session, !files.contains_key(&closed.uri));
        }
        let mut tasks = Vec::new();
        for (uri, file) in files {
            let shown = self.shown.entry(file.id).or_insert_with(|| Shown::new(uri.clone(), file.id));
            let mut choice = Choice { launch: file.launch.clone(), ..self.session.choice(file.path.as_deref()) };
            choice.discovers &= shown.may_have_gpu_code(&file);
            choice.code.searches &= shown.may_have_gpu_code(&file);
            if matches!(file.content, Content::Source { .. }) && !self.session.settings().hints.source {
                choice = Choice::default();
            }
            tasks.push(Task { uri, interest: Interest { subject: file.subject(), choice }, file });
        }
        tasks
    }

    fn next_catalog(&self, read: impl FnOnce(&mut Keeper)) -> Arc<Catalog> {
        let roots: Vec<_> = self.session.state.lock().roots.iter().map(|root| root.real.clone()).collect();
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
        for Task { uri, file, interest } in tasks {
            let Some(shown) = self.shown.get_mut(&file.id) else { continue };
            let selected =
                cancellation::surviving("selecting", || shown.select(&self.session, file, interest, catalog));
            if let Err(cause) = selected {
                let message = format!("Cannot match profiles to {}: {cause}", name_of(uri));
                self.session.client.show(MessageType::ERROR, message);
            }
            shown.answer(&self.session, file.asked, is_searched);
        }
    }

    /// The system's watcher is not started before a file needs it.
    fn follow(&mut self, near: &[PathBuf], catalog: &Catalog) {
        if self.watch.is_none() && !near.is_empty() {
            let alarm = self.session.alarm.clone();
            self.watch = Some(Watch::new(move |path| alarm.ring(Wake::Touched(path))));
        }
        for folder in self.watch.iter_mut().flat_map(|watch| watch.follow(near, catalog)) {
            self.session.alarm.ring(Wake::Touched(folder.join("any")));
        }
    }
}

/// Where the open files are, and where their named profiles will appear.
fn near_folders(tasks: &[Task]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for Task { file, interest: Interest { choice, .. }, .. } in tasks {
        folders.extend(choice.named.iter().filter_map(|pattern| watch::folder_for(pattern)));
        folders.extend(file.path.as_deref().filter(|_| choice.discovers).map(|path| folder_of(path).to_path_buf()));
    }
    folders.sort_unstable();
    folders.dedup();
    folders
}
