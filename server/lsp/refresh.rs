//! The one loop that keeps every open file up to date.
//!
//! What a file shows is a function of its part of the catalog, its text and the user's choices.
//! Each round makes the next catalog and selects again wherever one of the three has changed, so no
//! change can be lost between two tasks.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use ide::system::watch::Watch;
use ide::system::{Assembly, CatalogLoader, Interest, watch};
use ide::types::{Catalog, Choice, cancellation, folder_of};
use rustc_hash::{FxHashMap, FxHashSet};
use tower_lsp_server::ls_types::{MessageType, Uri};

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
/// A round takes longer with more files, and those have more jobs. So after one, the jobs that end
/// within this time for each open file share the next.
const PAUSE_PER_FILE: Duration = Duration::from_micros(500);

struct Refresher {
    session: Arc<Session>,
    wakes: Receiver<Wake>,
    watch: Option<Watch>,
    loader: CatalogLoader,
    /// By the file's id.
    published: FxHashMap<u64, PublishedFile>,
    /// Changes on disk start no round before this, so that a log that keeps growing does not keep a
    /// core busy.
    idle_until: Instant,
    /// The same for the ends of jobs.
    paused_until: Instant,
}

/// One open file in one round.
struct Task {
    uri: Uri,
    file: OpenFile,
    interest: Interest,
}

pub fn start(session: Arc<Session>, wakes: Receiver<Wake>) {
    let mut refresher = Refresher {
        loader: session.host().loader(&session.settings()),
        session,
        wakes,
        watch: None,
        published: FxHashMap::default(),
        idle_until: Instant::now(),
        paused_until: Instant::now(),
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
        let mut has_results = false;
        // A file that is written without a pause must not hold the round back for ever.
        let mut deadline = None;
        while let Ok(wake) = self.wakes.recv_timeout(timeout) {
            let mut idle = Duration::ZERO;
            match wake {
                Wake::Requested => is_urgent = true,
                Wake::JobEnded => has_results = true,
                Wake::Opening(_) => debounce = OPENING_TIMEOUT,
                Wake::Touched(_) => {
                    deadline.get_or_insert(self.idle_until.max(Instant::now() + POLL_INTERVAL));
                    idle = self.idle_until - Instant::now();
                }
                Wake::Edited | Wake::Saved(_) => {}
            }
            timeout = if is_urgent {
                Duration::ZERO
            } else if has_results {
                self.paused_until - Instant::now()
            } else {
                debounce.max(idle)
            };
            self.handle(wake);
            if deadline.is_some_and(|deadline| deadline < Instant::now()) {
                break;
            }
        }
        self.session.signal.reset();
        ide::types::forget_unused_syntax();
    }

    fn handle(&mut self, wake: Wake) {
        match wake {
            Wake::Requested | Wake::JobEnded | Wake::Edited => {}
            Wake::Opening(path) => {
                let choice = self.session.choice(Some(&path));
                self.loader.preload(&path, &choice);
            }
            Wake::Saved(path) => self.loader.saved_by_user(&path),
            Wake::Touched(path) => {
                if let Some(watch) = &mut self.watch {
                    watch.touch(&path);
                }
                self.loader.touch(&path);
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

        self.read_near(&tasks, &near);
        let catalog = self.next_catalog();
        self.publish(&tasks, &catalog, false);
        for task in &tasks {
            if let Some(published) = self.published.get_mut(&task.file.id) {
                published.build_and_check(&session, &catalog);
                published.estimate(&session, &catalog);
            }
        }
        self.start_compiles(&tasks);

        let is_searched = self.read_far(&tasks);
        let catalog = self.next_catalog();
        if is_searched {
            self.publish(&tasks, &catalog, true);
            self.start_compiles(&tasks);
            self.loader
                .start_line_builds(&texts_for_reports(&session, &catalog));
            self.follow(&near, &catalog);
        }
        self.idle_until = Instant::now() + 2 * started.elapsed().min(POLL_INTERVAL);
        self.paused_until = Instant::now() + PAUSE_PER_FILE * tasks.len() as u32;
    }

    fn read_near(&mut self, tasks: &[Task], near: &[PathBuf]) {
        self.loader.set_roots(&self.session.roots());
        self.loader
            .allow_nsys(self.session.settings().ptxas.enabled);
        self.loader.take_finished_jobs();
        let interests: Vec<_> = tasks.iter().map(|task| task.interest.clone()).collect();
        self.loader.poll(near, &interests);
        for interest in &interests {
            self.loader.read_near(interest);
        }
        self.loader.retain(&interests);
    }

    /// False if it stopped early for the next round.
    fn read_far(&mut self, tasks: &[Task]) -> bool {
        let is_interrupted = || self.session.signal.is_pending();
        tasks.iter().all(|task| {
            let wants_runs = !self.published[&task.file.id].has_near_run;
            self.loader
                .read_far(&task.interest, wants_runs, &is_interrupted)
        })
    }

    fn start_compiles(&mut self, tasks: &[Task]) {
        let sources = tasks.iter().filter_map(|task| task.interest.subject.path());
        let published = tasks.iter().map(|task| &self.published[&task.file.id]);
        let assemblies = published.flat_map(|file| &file.unassembled);
        self.loader
            .start_compiles(sources, assemblies.cloned().collect());
    }

    /// The file that the user has looked at last comes first.
    fn tasks(&mut self) -> Vec<Task> {
        let files = self.session.state.lock().files.clone();
        let open: FxHashSet<_> = files.values().map(|file| file.id).collect();
        for (_, closed) in self.published.extract_if(|id, _| !open.contains(id)) {
            closed.close(&self.session, !files.contains_key(&closed.uri));
        }
        let mut tasks = Vec::new();
        for (uri, file) in files {
            let published = self
                .published
                .entry(file.id)
                .or_insert_with(|| PublishedFile::new(uri.clone(), file.id));
            let baseline = self.session.state.lock().baselines.get(&uri).cloned();
            let mut choice = Choice {
                baseline: baseline.and_then(|it| it.path.clone()),
                launch: file.launch.clone(),
                ..self.session.choice(file.path.as_deref())
            };
            if !published.may_have_gpu_code(&file) {
                choice.discovers = false;
                choice.code.searches = false;
            }
            if matches!(file.content, Content::Listing { .. }) {
                choice.discovers = false;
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
        tasks.sort_by_key(|task| std::cmp::Reverse(task.file.used_at));
        tasks
    }

    fn next_catalog(&mut self) -> Arc<Catalog> {
        let catalog = self.loader.catalog();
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
            published.estimate(&self.session, catalog);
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

/// The texts that may give lines to a report without any: the open PTX files as they were saved,
/// and what open source files were compiled to.
fn texts_for_reports(session: &Session, catalog: &Catalog) -> Vec<Assembly> {
    let settings = session.settings();
    let mut texts = Vec::new();
    if !settings.ptxas.enabled {
        return texts;
    }
    for saved in catalog.texts.values() {
        texts.push(Assembly {
            document: saved.document.clone(),
            options: settings.ptxas_options(),
        });
    }
    for file in session.state.lock().files.values() {
        if let Content::Source {
            view: Some(view), ..
        } = &file.content
        {
            texts.extend(ide::facade::texts_for_reports(&view.program));
        }
    }
    texts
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
