//! What the handlers and the refresh loop share: the state, the client, the jobs, and the ways to
//! wake each other.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use ide::facade::{Fixes, Host};
use ide::line_map::LineMap;
use ide::system::jobs::{Activity, Job, Queue};
use ide::system::scratch::Scratch;
use ide::system::{Assembler, cleanup};
use ide::types::Choice;
use ide::{Settings, View};
use parking_lot::Mutex;
use tower_lsp_server::ls_types::Uri;

use super::client::{Client, Progress};
use super::positions::Encoding;
use super::state::State;

pub type FixJob = Job<Result<Fixes, String>>;

pub struct Session {
    pub client: Arc<Client>,
    /// Never held across an `await`.
    pub state: Mutex<State>,
    pub jobs: Queue,
    pub scratch: Scratch,
    pub assembler: Assembler<Uri>,
    pub signal: RefreshSignal,
    /// Fires whenever the refresh loop has brought a file up to date, or a file is closed.
    pub updates: tokio::sync::watch::Sender<()>,
    /// Held while a command runs. It is granted in the order asked.
    pub command_lock: tokio::sync::Mutex<()>,
    /// Held while predictions are worked out in the background, so that a second request does not
    /// repeat them.
    pub prediction_lock: Mutex<()>,
    /// The last one that was asked for, with its view.
    pub line_map: Mutex<Option<(Weak<View>, Arc<LineMap>)>>,
    /// The last search for fixes, by a hash of all that went into it. A new one cancels it.
    pub fixing: Mutex<Option<(u64, Arc<FixJob>)>>,
    pub no_ptxas: bool,
}

/// Why the refresh loop should run. It compares all its inputs each time, so these say only how
/// soon.
pub enum Wake {
    /// The user waits for the result.
    Requested,
    JobEnded,
    Edited,
    /// A PTX file is about to be opened.
    Opening(PathBuf),
    Saved(PathBuf),
    /// On disk.
    Touched(PathBuf),
}

/// Wakes the refresh loop.
#[derive(Clone)]
pub struct RefreshSignal {
    sender: Sender<Wake>,
    /// While this is set, a search of the workspace stops early so that the next round can start.
    is_pending: Arc<AtomicBool>,
}

impl RefreshSignal {
    pub fn send(&self, wake: Wake) {
        if !matches!(wake, Wake::Touched(_)) {
            self.is_pending.store(true, Ordering::Relaxed);
        }
        let _ = self.sender.send(wake);
    }

    pub fn is_pending(&self) -> bool {
        self.is_pending.load(Ordering::Relaxed)
    }

    pub fn reset(&self) {
        self.is_pending.store(false, Ordering::Relaxed);
    }
}

impl Session {
    /// The receiver is for the refresh loop.
    pub fn new(client: tower_lsp_server::Client, no_ptxas: bool) -> (Arc<Self>, Receiver<Wake>) {
        let (sender, receiver) = mpsc::channel();
        let signal = RefreshSignal {
            sender,
            is_pending: Arc::default(),
        };
        let client = Arc::new(Client::new(client));
        let jobs = job_queue(client.clone(), signal.clone());
        let session = Self {
            client,
            state: Mutex::default(),
            scratch: Scratch::default(),
            assembler: Assembler::new(jobs.clone()),
            jobs,
            signal,
            updates: Default::default(),
            command_lock: Default::default(),
            prediction_lock: Mutex::default(),
            line_map: Mutex::default(),
            fixing: Mutex::default(),
            no_ptxas,
        };
        (Arc::new(session), receiver)
    }

    pub fn end(&self) {
        cleanup::before_exit();
    }

    pub fn encoding(&self) -> Encoding {
        self.client.capabilities().encoding
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.state.lock().settings.clone()
    }

    /// Changes the state in a way that the user wants to see at once.
    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.signal.send(Wake::Requested);
        result
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.state
            .lock()
            .roots
            .iter()
            .map(|root| root.real.clone())
            .collect()
    }

    /// For a request that reads files which are not open. It shares no lock with the refresh loop.
    pub fn host(&self) -> Host {
        let known = self.state.lock().catalog.clone();
        Host {
            roots: self.roots(),
            jobs: self.jobs.clone(),
            known,
            ..Host::default()
        }
    }

    /// Which profiles are wanted for a file.
    pub fn choice(&self, file: Option<&Path>) -> Choice {
        if let Some(file) = file.filter(|file| self.scratch.holds(file)) {
            // PTX that was built from a source file has that as its origin, which is no profile.
            let origin = self.scratch.origin_of(file);
            let profile = origin.filter(|origin| !ide::system::files::has_source_name(origin));
            let named: Vec<_> = profile.into_iter().collect();
            return Choice {
                discovers: named.is_empty(),
                named,
                ..Choice::default()
            };
        }
        let state = self.state.lock();
        let patterns = &state.settings.profiles;
        let mut named = state.loaded_profiles.clone();
        named.extend(
            patterns
                .iter()
                .map(|pattern| state.absolute(Path::new(pattern), file)),
        );
        let mut code = state
            .settings
            .code_choice(|path| state.absolute(path, file));
        let build = &state.settings.build;
        let holds_file = |folder: &PathBuf| {
            file.is_some_and(|file| folder.is_absolute() && is_inside(file, folder))
        };
        let may_build = !self.no_ptxas && (build.enabled || build.folders.iter().any(holds_file));
        if !may_build {
            code.build = None;
        }
        Choice {
            named,
            discovers: state.settings.discovery && patterns.is_empty(),
            baseline: None,
            launch: None,
            code,
        }
    }
}

/// Each job shows its progress, and wakes the refresh loop at its end.
fn job_queue(client: Arc<Client>, signal: RefreshSignal) -> Queue {
    Queue::new(move |activity, work| {
        let _progress = progress(&client, activity);
        work();
        signal.send(Wake::JobEnded);
    })
}

fn progress(client: &Client, activity: &Activity) -> Option<Progress> {
    let (title, path) = match activity {
        Activity::Compiling(path) => ("Compiling", path),
        Activity::Assembling(Some(path)) => ("Running ptxas", path),
        Activity::ProvingFixes(path) => ("Proving a fix", path),
        Activity::ReadingTrace(path, _) => ("Reading a trace", path),
        Activity::Assembling(None) | Activity::AssemblingFunction | Activity::Estimating => {
            return None;
        }
    };
    Some(client.progress(title, path.file_name()?.to_string_lossy().into()))
}

fn is_inside(file: &Path, folder: &Path) -> bool {
    dunce::canonicalize(folder).is_ok_and(|folder| file.starts_with(folder))
}
