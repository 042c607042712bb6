//! The fast pass that cuts text into statements and chunks, without parsing it.
//!
//! What it finds must not depend on where chunks end, or an edited document would differ from a
//! fresh one.

mod directives;
mod hash;
mod lexing;
mod scanner;
mod statements;

use std::cell::OnceCell;

use base::parallel;
use scanner::Scanner;

use super::characters::is_name_byte;
use super::scanned::{Mode, Scanned, StatementKind};

pub use statements::MAX_INITIALIZER_BYTES;

/// Tiny in tests, so that every test crosses chunk boundaries.
const CHUNK_BYTES: usize = if cfg!(test) { 200 } else { 16 << 10 };
/// From this length on, a second thread saves more than it costs.
pub const LONG_BYTES: usize = if cfg!(test) { 2000 } else { 256 << 10 };

/// How the parts of cuobjdump's output begin.
const DUMP_STARTS: [&str; 8] = [
    "Fatbin ",
    "code for sm_",
    "arch = ",
    "member ",
    "64bit elf",
    "64-bit ELF",
    "32bit elf",
    "========",
];

pub struct Window<'a> {
    pub text: &'a str,
    pub mode: Mode,
    /// Offsets, ascending, at which the scan can stop if it is in the given mode: the earlier scan
    /// holds from there.
    pub stops: &'a [(usize, Mode)],
    pub ends_document: bool,
    pub comment_end_follows: bool,
}

/// The chunks of a whole text. The second half of a long one is scanned on another core, from a `}`
/// that seems to end a function. If the first half shows that it does not, as inside a comment,
/// that work is dropped.
pub fn scan_whole(text: &str) -> Vec<Scanned> {
    let scan_from = |start: usize, stops| {
        let window = Window {
            text: &text[start..],
            mode: Mode::Code,
            stops,
            ends_document: true,
            comment_end_follows: false,
        };
        scan(&window).unwrap_or_default()
    };
    let half = text.len() / 2;
    if text.len() < LONG_BYTES {
        return scan_from(0, &[]);
    }
    let Some(brace) = memchr::memmem::find(&text.as_bytes()[half..], b"\n}") else {
        return scan_from(0, &[]);
    };
    let middle = half + brace + 2;
    let stops = [(middle, Mode::Code)];
    let (mut chunks, rest) = parallel::both(|| scan_from(0, &stops), || scan_from(middle, &[]));
    if chunks
        .iter()
        .map(|chunk| chunk.bytes as usize)
        .sum::<usize>()
        == middle
    {
        chunks.extend(rest);
    }
    chunks
}

/// The chunks up to a stop or the document's end. `None` if the window is too short to tell.
pub fn scan(window: &Window) -> Option<Vec<Scanned>> {
    let mut scanner = Scanner {
        text: window.text,
        bytes: window.text.as_bytes(),
        at: 0,
        mode: window.mode,
        chunk_start: 0,
        chunk: Scanned {
            start_mode: window.mode,
            ..Scanned::default()
        },
        last_comment_end: OnceCell::new(),
        comment_end_follows: window.comment_end_follows,
        needs_more_text: false,
    };
    let mut chunks = Vec::new();
    let mut stops = window.stops;
    while scanner.at < window.text.len() {
        scanner.step();
        if scanner.needs_more_text && !window.ends_document {
            return None;
        }
        // Never inside `\r\n` or `*/`.
        if matches!(
            scanner.bytes[scanner.at.max(1) - 1],
            b'\n' | b';' | b',' | b'{' | b'}'
        ) {
            while stops.first().is_some_and(|stop| stop.0 < scanner.at) {
                stops = &stops[1..];
            }
            let stopped = stops.first() == Some(&(scanner.at, scanner.mode));
            if stopped || scanner.at - scanner.chunk_start >= CHUNK_BYTES {
                chunks.push(scanner.cut());
            }
            if stopped {
                return Some(chunks);
            }
        }
    }
    if scanner.at > scanner.chunk_start {
        chunks.push(scanner.cut());
    }
    window.ends_document.then_some(chunks)
}

impl Scanner<'_> {
    fn step(&mut self) {
        match (self.mode, self.bytes[self.at]) {
            (_, 0..=b' ') => self.at += 1,
            (Mode::Dump, _) if self.directive_at(self.at) == ".version" => self.mode = Mode::Code,
            (Mode::Dump, _) => self.at = self.line_end(self.at),
            (_, b'/') if self.skip_comment() => {}
            (Mode::Code, _) => self.code(),
            (Mode::Section | Mode::Initializer, _) => self.data(),
        }
    }

    fn code(&mut self) {
        let rest = &self.bytes[self.at..];
        match rest[0] {
            b'{' => self.token(1, StatementKind::Open),
            b'}' => self.token(1, StatementKind::Close),
            b';' => self.at += 1,
            b'.' => self.directive(),
            b'#' => self.skip_preprocessor_line(),
            b'@' if rest.starts_with(b"@@") => self.at = self.line_end(self.at),
            0xef if rest.starts_with("\u{feff}".as_bytes()) => self.at += 3,
            b'F' | b'c' | b'a' | b'm' | b'6' | b'3' | b'=' if self.starts_dump() => {
                self.mode = Mode::Dump
            }
            b'0'..=b'9' => self.statement(StatementKind::Unknown),
            first if first == b'@' || is_name_byte(first) => match self.label_end(self.at) {
                Some(end) => self.token(end - self.at, StatementKind::Label),
                None => self.statement(StatementKind::Instruction),
            },
            _ => self.statement(StatementKind::Unknown),
        }
    }

    fn starts_dump(&self) -> bool {
        let rest = &self.bytes[self.at..];
        // A quick way out for most instructions, which have a dot this early.
        !rest.iter().skip(3).take(2).any(|&byte| byte == b'.')
            && DUMP_STARTS
                .iter()
                .any(|start| rest.starts_with(start.as_bytes()))
    }

    /// Steps over one item of a section or a long initialiser.
    fn data(&mut self) {
        let last = if self.mode == Mode::Section {
            b'}'
        } else {
            b';'
        };
        let byte = self.bytes[self.at];
        match byte {
            b'"' => self.at = self.string_end(),
            _ if byte == last => {
                self.at += 1;
                self.mode = Mode::Code;
            }
            // Its end is missing, as while it is being typed.
            b'.' if matches!(self.directive_at(self.at), ".visible" | ".entry" | ".func") => {
                self.mode = Mode::Code
            }
            _ => {
                let rest = &self.bytes[self.at + 1..];
                let comma = || {
                    rest.get(256..rest.len().min(512))
                        .and_then(|piece| memchr::memchr(b',', piece))
                };
                let limit = if self.mode == Mode::Initializer {
                    comma().map(|at| 257 + at)
                } else {
                    None
                };
                let is_end =
                    |&byte: &u8| matches!(byte, b'\n' | b'\r' | b'/' | b'"') || byte == last;
                // A loop with no early exit is vectorised, so it is quicker on a short piece.
                let clear = limit.filter(|&limit| {
                    !rest[..limit]
                        .iter()
                        .fold(false, |any, byte| any | is_end(byte))
                });
                self.at += 1 + clear
                    .or_else(|| rest.iter().position(is_end))
                    .unwrap_or(rest.len());
            }
        }
    }
}
