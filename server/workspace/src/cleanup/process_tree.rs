//! Signals a child that has no process group of its own, with all that it started. ncu is a script
//! that starts the real ncu, which starts the user's program.

use std::process::Child;

/// As Ctrl-C in a terminal would.
pub fn interrupt(child: &mut Child) {
    #[cfg(unix)]
    signal(child, rustix::process::Signal::INT);
    // A Windows console has told every process already.
    let _ = child;
}

/// Asks them to end, so that the user's program can still save its work.
pub fn end(child: &mut Child) {
    #[cfg(unix)]
    signal(child, rustix::process::Signal::TERM);
    #[cfg(not(unix))]
    let _ = child.kill();
}

#[cfg(unix)]
fn signal(child: &mut Child, signal: rustix::process::Signal) {
    use rustix::process::Pid;

    // The number of a process that has been waited for may be another's by now.
    if !matches!(child.try_wait(), Ok(None)) {
        return;
    }
    let mut unvisited = vec![Pid::from_child(child)];
    while let Some(process) = unvisited.pop() {
        // Only Linux lists them, and only there does ncu run among the systems that have signals.
        let threads = std::fs::read_dir(format!("/proc/{}/task", process.as_raw_nonzero()))
            .into_iter()
            .flatten();
        for list in threads
            .flatten()
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        {
            unvisited.extend(
                list.split_whitespace()
                    .filter_map(|number| Pid::from_raw(number.parse().ok()?)),
            );
        }
        let _ = rustix::process::kill_process(process, signal);
    }
}
