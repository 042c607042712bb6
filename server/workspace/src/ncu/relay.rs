//! Passes on what ncu and the program write, and keeps ncu's errors and warnings to explain a
//! failure.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cleanup::Pipes;

const MAX_LINE_BYTES: usize = 4 << 10;
const MAX_MESSAGES: usize = 200;
/// A process that the program left running may hold the pipes open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

pub struct Relay {
    messages: Messages,
    threads: Vec<JoinHandle<()>>,
    log: PathBuf,
    open_log: Option<(File, MessageScanner)>,
}

#[derive(Clone, Default)]
pub struct Messages(Arc<Mutex<Vec<String>>>);

/// Picks ncu's messages from one stream.
struct MessageScanner {
    line: Vec<u8>,
    messages: Messages,
}

impl Relay {
    pub fn new(pipes: Pipes, log: PathBuf, diverts_output: bool) -> Self {
        let mut relay = Self {
            messages: Messages::default(),
            threads: Vec::new(),
            log,
            open_log: None,
        };
        match pipes.output {
            Some(output) if diverts_output => relay.pass_on(output, std::io::stderr()),
            Some(output) => relay.pass_on(output, std::io::stdout()),
            None => {}
        }
        if let Some(errors) = pipes.errors {
            relay.pass_on(errors, std::io::stderr());
        }
        relay
    }

    /// Shows what ncu has added to its log.
    pub fn follow_log(&mut self) {
        if self.open_log.is_none() {
            self.open_log = File::open(&self.log)
                .ok()
                .map(|file| (file, MessageScanner::new(&self.messages)));
        }
        if let Some((file, scanner)) = &mut self.open_log {
            scanner.copy(file, std::io::stderr());
        }
    }

    pub fn finish(mut self) -> Messages {
        self.follow_log();
        let started = Instant::now();
        while self.threads.iter().any(|thread| !thread.is_finished())
            && started.elapsed() < LAST_OUTPUT
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.messages
    }

    fn pass_on(&mut self, source: impl Read + Send + 'static, sink: impl Write + Send + 'static) {
        let mut scanner = MessageScanner::new(&self.messages);
        self.threads
            .push(std::thread::spawn(move || scanner.copy(source, sink)));
    }
}

impl Messages {
    pub fn text(&self) -> String {
        self.0.lock().join("\n")
    }
}

impl MessageScanner {
    fn new(messages: &Messages) -> Self {
        Self {
            line: Vec::new(),
            messages: messages.clone(),
        }
    }

    /// Until the source has no more, or the sink is closed.
    fn copy(&mut self, mut source: impl Read, mut sink: impl Write) {
        let mut buffer = [0; 8 << 10];
        while let Ok(count @ 1..) = source.read(&mut buffer) {
            self.scan(&buffer[..count]);
            if sink
                .write_all(&buffer[..count])
                .and_then(|()| sink.flush())
                .is_err()
            {
                return;
            }
        }
    }

    fn scan(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.line.extend_from_slice(piece);
            if matches!(piece.last(), Some(b'\n' | b'\r')) || self.line.len() > MAX_LINE_BYTES {
                self.end_line();
            }
        }
    }

    /// The program may have left its own last line open, so a message need not start one.
    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        if let Some(start) = line.find("==ERROR==").or_else(|| line.find("==WARNING==")) {
            let mut messages = self.messages.0.lock();
            let message = line[start..].trim_end().to_string();
            if messages.len() < MAX_MESSAGES && !messages.contains(&message) {
                messages.push(message);
            }
        }
        self.line.clear();
    }
}

impl Drop for MessageScanner {
    fn drop(&mut self) {
        self.end_line();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_passes_unchanged_and_messages_are_kept_across_pieces() {
        let messages = Messages::default();
        let mut passed = Vec::new();
        let pieces: [&[u8]; 3] = [
            b"step 1\xff==ERR",
            b"OR== one\r\n==PROF== Connected\n",
            b"==WARNING== two",
        ];
        MessageScanner::new(&messages)
            .copy(pieces[0].chain(pieces[1]).chain(pieces[2]), &mut passed);
        assert_eq!(passed, pieces.concat());
        assert_eq!(messages.text(), "==ERROR== one\n==WARNING== two");
    }
}
