//! Runs a tool with no shell and under a time limit. A tool that is late, or whose caller is
//! cancelled, is killed with all that it started.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base::cancellation;

use crate::cleanup::Child;

/// The time that one or several runs may take together.
pub struct TimeLimit {
    started: Instant,
    time: Duration,
}

pub struct Finished {
    pub succeeded: bool,
    /// Both streams.
    pub output: String,
}

impl TimeLimit {
    pub fn from_now(time: Duration) -> Self {
        Self {
            started: Instant::now(),
            time,
        }
    }

    fn left(&self) -> Duration {
        self.time.saturating_sub(self.started.elapsed())
    }
}

pub fn run(tool: &Path, arguments: &[&str], folder: &Path, limit: &TimeLimit) -> Result<Finished> {
    let mut command = Command::new(tool);
    command.args(arguments).current_dir(folder);
    run_command(command, limit)
}

pub fn run_command(mut command: Command, limit: &TimeLimit) -> Result<Finished> {
    let tool = command.get_program().display().to_string();
    let arguments: Vec<_> = command.get_args().map(|it| it.to_string_lossy()).collect();
    let arguments = arguments.join(" ");

    let (sender, events) = mpsc::channel();
    let waker = sender.clone();
    cancellation::on_cancel(move || _ = waker.send(None));
    let (mut reader, writer) = std::io::pipe()?;
    command
        .stdin(Stdio::null())
        .stderr(writer.try_clone()?)
        .stdout(writer);
    let child = Child::spawn(command).with_context(|| format!("{tool} does not start"))?;
    // The pipe closes when the tool ends.
    std::thread::spawn(move || {
        let mut output = Vec::new();
        let read = reader.read_to_end(&mut output);
        let _ = sender.send(Some(read.map(|_| output)));
    });
    let event = events.recv_timeout(limit.left());
    cancellation::checkpoint();
    let Ok(Some(output)) = event else {
        let seconds = limit.time.as_secs();
        bail!("it took more than {seconds} s and was stopped");
    };
    let output = String::from_utf8_lossy(&output?).into_owned();
    let status = child.wait()?;
    let took = limit.started.elapsed();
    tracing::info!("ran {tool} {arguments} ({status}, {took:.1?})");
    Ok(Finished {
        succeeded: status.success(),
        output,
    })
}

#[cfg(all(test, unix))]
mod tests {
    use base::cancellation::{Guard, Stopped};

    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    fn run_in(folder: &Path, command: &[&str], time: Duration) -> Result<Finished> {
        let limit = TimeLimit::from_now(time);
        run(Path::new(command[0]), &command[1..], folder, &limit)
    }

    #[test]
    fn arguments_stay_text() {
        let finished = run_in(Path::new("."), &["echo", "$HOME; `id`"], LONG).unwrap();
        assert!(finished.succeeded);
        assert_eq!(finished.output, "$HOME; `id`\n");
    }

    #[test]
    fn a_late_tool_is_stopped() {
        let late = run_in(Path::new("."), &["sleep", "300"], Duration::ZERO);
        let error = late.err().unwrap().to_string();
        assert!(error.ends_with("was stopped"), "{error}");
    }

    #[test]
    fn a_cancelled_tool_is_killed_with_its_children() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_path_buf();
        assert!(run_in(&path, &["mkfifo", "pipe"], LONG).unwrap().succeeded);
        let guard = Guard::default();
        let token = guard.token();
        let driver = ["sh", "-c", "(sleep 300; echo survived) > pipe & wait"];
        let caller = std::thread::spawn(move || token.run(|| run_in(&path, &driver, LONG).is_ok()));

        // The pipe opens when the driver's child has started, and closes when that has ended.
        let mut pipe = std::fs::File::open(folder.path().join("pipe")).unwrap();
        drop(guard);
        let mut written = String::new();
        pipe.read_to_string(&mut written).unwrap();
        assert_eq!(written, "");
        assert_eq!(caller.join().unwrap(), Err(Stopped::Cancelled));
    }
}
