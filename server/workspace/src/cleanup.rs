//! Child processes and temporary folders. All are listed here, so that none is left when a signal
//! ends the program.

mod process_tree;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use process_wrap::std::{ChildWrapper, CommandWrap};

/// What shells report for a program that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;
const TIME_TO_SAVE: Duration = Duration::from_secs(5);

static LIVE: Mutex<Live> = Mutex::new(Live {
    children: Vec::new(),
    folders: Vec::new(),
    foreground: None,
    was_interrupted: false,
});

struct Live {
    children: Vec<Arc<Mutex<ProcessGroup>>>,
    folders: Vec<PathBuf>,
    foreground: Option<Arc<Mutex<std::process::Child>>>,
    was_interrupted: bool,
}

/// Removed when it is dropped.
pub struct TempFolder(tempfile::TempDir);

/// Stopped when it is dropped, with the processes that it started.
pub struct Child(Arc<Mutex<ProcessGroup>>);

/// `None` once it has ended, since its number may then be another's.
type ProcessGroup = Option<Box<dyn ChildWrapper>>;

/// The user's own program. It stays in the terminal's process group, so it can read the keyboard
/// and gets Ctrl-C itself. While it lives, Ctrl-C does not end us.
pub struct Foreground(Arc<Mutex<std::process::Child>>);

/// Those of a child's streams that were asked for.
pub struct Pipes {
    pub output: Option<ChildStdout>,
    pub errors: Option<ChildStderr>,
}

/// On SIGINT, SIGTERM and SIGHUP.
#[cfg(unix)]
pub fn on_signals() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    match signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]) {
        Ok(mut signals) => {
            std::thread::spawn(move || {
                for signal in signals.forever() {
                    on_signal(signal == SIGINT);
                }
            });
        }
        Err(error) => tracing::warn!("signals are not caught: {error}"),
    }
}

#[cfg(not(unix))]
pub fn on_signals() {
    if let Err(error) = ctrlc::set_handler(|| on_signal(true)) {
        tracing::warn!("signals are not caught: {error}");
    }
}

fn on_signal(is_interrupt: bool) {
    let foreground = {
        let mut live = LIVE.lock();
        live.was_interrupted = true;
        live.foreground.clone()
    };
    match foreground {
        Some(child) if is_interrupt => {
            // A terminal sends Ctrl-C to the whole group. Any other sender may know only of us.
            if !(io::stdin().is_terminal()
                || io::stdout().is_terminal()
                || io::stderr().is_terminal())
            {
                process_tree::interrupt(&mut child.lock());
            }
            return;
        }
        Some(child) => {
            process_tree::end(&mut child.lock());
            // Its last output may pass through us, and a closed pipe would kill it while it saves
            // its work.
            std::thread::sleep(TIME_TO_SAVE);
        }
        None => {}
    }
    before_exit();
    std::process::exit(INTERRUPTED.into());
}

/// Stops every child and removes every folder. Nothing new can start after it.
pub fn before_exit() {
    let live = LIVE.lock();
    for child in &live.children {
        stop(&mut child.lock());
    }
    if let Some(child) = &live.foreground {
        process_tree::end(&mut child.lock());
    }
    for folder in &live.folders {
        let _ = std::fs::remove_dir_all(folder);
    }
    std::mem::forget(live);
}

/// Whether a path without links is in a [`TempFolder`].
pub(crate) fn is_temporary(real: &Path) -> bool {
    let live = LIVE.lock();
    let mut folders = live.folders.iter().flat_map(dunce::canonicalize);
    folders.any(|folder| real.starts_with(folder))
}

impl TempFolder {
    pub fn new() -> io::Result<Self> {
        let mut live = LIVE.lock();
        let folder = tempfile::Builder::new().prefix("ptx-lsp-").tempdir()?;
        live.folders.push(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.path());
        LIVE.lock().folders.retain(|folder| folder != self.path());
    }
}

impl Child {
    pub fn spawn(command: Command) -> io::Result<Self> {
        // A compiler driver has children of its own.
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let mut live = LIVE.lock();
        let child = Arc::new(Mutex::new(Some(command.spawn()?)));
        live.children.push(child.clone());
        Ok(Self(child))
    }

    /// Once it has ended, by itself or by another's signal, what it has left running is stopped.
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        let mut group = self.0.lock();
        let leader = group
            .as_mut()
            .ok_or_else(|| io::Error::other("it was stopped"))?;
        let status = leader.inner_mut().try_wait()?;
        if status.is_some() {
            stop(&mut group);
        }
        Ok(status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        stop(&mut self.0.lock());
        LIVE.lock()
            .children
            .retain(|child| !Arc::ptr_eq(child, &self.0));
    }
}

impl Foreground {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let mut live = LIVE.lock();
        let mut child = command.spawn()?;
        let pipes = Pipes {
            output: child.stdout.take(),
            errors: child.stderr.take(),
        };
        Ok((
            Self(live.foreground.insert(Arc::new(Mutex::new(child))).clone()),
            pipes,
        ))
    }

    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.0.lock().try_wait()
    }

    pub fn was_interrupted(&self) -> bool {
        LIVE.lock().was_interrupted
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        LIVE.lock().foreground = None;
        process_tree::end(&mut self.0.lock());
    }
}

fn stop(group: &mut ProcessGroup) {
    if let Some(mut group) = group.take() {
        // A group that cannot be killed has ended already.
        let _ = group.start_kill();
        let _ = group.inner_mut().wait();
    }
}
