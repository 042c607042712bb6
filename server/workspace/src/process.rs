//! Runs a tool with no shell, and under limits on its time and its output. A tool that is late, or
//! whose caller is cancelled, is killed, and nothing that a tool started outlives it.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base::cancellation;

use crate::cleanup::Child;

/// ptxas prints 16 MB for 40,000 kernels.
const MAX_MESSAGE_BYTES: u64 = 32 << 20;
/// How often a tool is asked whether it has ended, while its output is open and after that.
const POLLS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(1)];

/// The time that one or several runs may take together.
pub struct TimeLimit {
    started: Instant,
    time: Duration,
}

pub struct Finished {
    pub succeeded: bool,
    /// Both streams.
    pub output: String,
    /// It printed more than is kept, and `output` has the first lines.
    pub is_cut: bool,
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

pub fn run_command(command: Command, limit: &TimeLimit) -> Result<Finished> {
    run_keeping(command, limit, MAX_MESSAGE_BYTES)
}

/// For a tool whose output is its result.
pub fn run_keeping(mut command: Command, limit: &TimeLimit, most_bytes: u64) -> Result<Finished> {
    let tool = command.get_program().display().to_string();
    let arguments: Vec<_> = command.get_args().map(|it| it.to_string_lossy()).collect();
    let arguments = arguments.join(" ");

    let (sender, events) = mpsc::channel();
    let waker = sender.clone();
    cancellation::on_cancel(move || _ = waker.send(None));
    let (reader, writer) = std::io::pipe()?;
    command
        .stdin(Stdio::null())
        .stderr(writer.try_clone()?)
        .stdout(writer);
    let child = Child::spawn(command).with_context(|| format!("{tool} does not start"))?;
    std::thread::spawn(move || _ = sender.send(Some(read_start(reader, most_bytes))));
    let mut printed = None;
    let mut ended = None;
    // Either can come first: a child of the tool may hold the pipe, and a tool may close it.
    let (status, (output, is_cut)) = loop {
        let poll = POLLS[usize::from(printed.is_some())];
        match events.recv_timeout(poll.min(limit.left())) {
            Ok(Some(read)) => printed = Some(read?),
            Err(mpsc::RecvTimeoutError::Disconnected) => std::thread::sleep(poll),
            _ => {}
        }
        cancellation::checkpoint();
        if ended.is_none() {
            ended = child.try_wait()?;
        }
        if let Some(status) = ended
            && let Some(printed) = printed.take()
        {
            break (status, printed);
        }
        let seconds = limit.time.as_secs();
        ensure!(
            !limit.left().is_zero(),
            "it took more than {seconds} s and was stopped"
        );
    };
    let took = limit.started.elapsed();
    tracing::info!("ran {tool} {arguments} ({status}, {took:.1?})");
    Ok(Finished {
        succeeded: status.success(),
        output,
        is_cut,
    })
}

/// With whether there was more. That is read too, so that the tool can go on.
fn read_start(mut pipe: impl Read, most_bytes: u64) -> std::io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    pipe.by_ref().take(most_bytes).read_to_end(&mut bytes)?;
    let is_cut = std::io::copy(&mut pipe, &mut std::io::sink())? > 0;
    // Half a line could have half a number.
    if is_cut && let Some(end) = memchr::memrchr(b'\n', &bytes) {
        bytes.truncate(end + 1);
    }
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok((text, is_cut))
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

    #[test]
    fn only_the_first_whole_lines_of_a_long_output_are_kept() {
        let mut command = Command::new("seq");
        command.args(["10", "100000"]);
        let finished = run_keeping(command, &TimeLimit::from_now(LONG), 7).unwrap();
        assert!(finished.succeeded && finished.is_cut);
        assert_eq!(finished.output, "10\n11\n");
    }

    #[test]
    fn a_tool_that_closes_its_output_is_still_stopped() {
        let silent = ["sh", "-c", "exec sleep 300 >&- 2>&-"];
        let late = run_in(Path::new("."), &silent, Duration::from_millis(200));
        assert!(late.is_err_and(|error| error.to_string().ends_with("was stopped")));
    }

    #[test]
    fn a_tool_that_another_kills_leaves_no_children() {
        // The child holds the tool's output, or has let go of it.
        for redirection in ["", ">&- 2>&-"] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().to_path_buf();
            assert!(run_in(&path, &["mkfifo", "pipe"], LONG).unwrap().succeeded);
            let child = format!("(sleep 300; echo survived >&3) {redirection}");
            let driver = format!("exec 3> pipe; {child} & kill -9 $$");
            let caller = std::thread::spawn(move || run_in(&path, &["sh", "-c", &driver], LONG));
            assert_eq!(std::fs::read(folder.path().join("pipe")).unwrap(), b"");
            assert!(!caller.join().unwrap().unwrap().succeeded);
        }
    }
}
