//! Runs a tool with no shell, under a time limit, in a temporary folder.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::cleanup::Child;

pub struct Limit<'a> {
    pub started: Instant,
    pub time: Duration,
    pub cancelled: &'a AtomicBool,
}

pub struct Finished {
    pub succeeded: bool,
    /// Both streams.
    pub output: String,
}

pub fn run(tool: &Path, arguments: &[&str], folder: &Path, limit: &Limit) -> Result<Finished> {
    run_command(
        Command::new(tool).args(arguments).current_dir(folder),
        folder,
        limit,
    )
}

/// Its output is kept in `folder`.
pub fn run_command(command: &mut Command, folder: &Path, limit: &Limit) -> Result<Finished> {
    // A file cannot fill up and block the tool, as a pipe can.
    let path = folder.join("output.txt");
    let output = File::create(&path)?;
    let tool = Path::new(command.get_program()).to_path_buf();
    command
        .stdin(Stdio::null())
        .stderr(output.try_clone()?)
        .stdout(output);
    let child =
        Child::spawn(command).with_context(|| format!("{} does not start", tool.display()))?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if limit.cancelled.load(Ordering::Relaxed) || limit.started.elapsed() >= limit.time {
            bail!(
                "it took more than {} s and was stopped",
                limit.time.as_secs()
            );
        }
        std::thread::sleep(Duration::from_millis(4));
    };
    let arguments: Vec<_> = command
        .get_args()
        .map(|argument| argument.to_string_lossy())
        .collect();
    tracing::info!(
        "ran {} {} ({status}, {:.1?})",
        tool.display(),
        arguments.join(" "),
        limit.started.elapsed()
    );
    let output = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    Ok(Finished {
        succeeded: status.success(),
        output,
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn run_with(
        tool: &str,
        arguments: &[&str],
        time: Duration,
        cancelled: bool,
    ) -> Result<Finished> {
        let limit = Limit {
            started: Instant::now(),
            time,
            cancelled: &AtomicBool::new(cancelled),
        };
        run(
            Path::new(tool),
            arguments,
            tempfile::tempdir().unwrap().path(),
            &limit,
        )
    }

    #[test]
    fn arguments_stay_text() {
        let finished = run_with("echo", &["$HOME; `id`"], Duration::from_secs(60), false).unwrap();
        assert_eq!(
            (finished.succeeded, finished.output.as_str()),
            (true, "$HOME; `id`\n")
        );
    }

    #[test]
    fn a_tool_is_stopped_when_late_or_cancelled() {
        for (time, cancelled) in [(Duration::ZERO, false), (Duration::from_secs(600), true)] {
            let error = run_with("sleep", &["300"], time, cancelled).err().unwrap();
            assert!(error.to_string().ends_with("was stopped"), "{error}");
        }
    }
}
