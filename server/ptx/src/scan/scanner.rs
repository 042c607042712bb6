//! The state of a scan, and how it records a statement and a chunk.

use std::cell::OnceCell;
use std::mem::take;

use super::hash;
use crate::scanned::{Mode, Scanned, Span, StatementKind};

pub struct Scanner<'a> {
    pub text: &'a str,
    pub bytes: &'a [u8],
    pub at: usize,
    pub mode: Mode,
    pub chunk_start: usize,
    pub chunk: Scanned,
    /// Looked for at the first `/*`, since compilers write none and the search would cover all.
    pub last_comment_end: OnceCell<Option<usize>>,
    pub comment_end_follows: bool,
    /// A decision needed text past the window's end.
    pub needs_more_text: bool,
}

/// A statement being read.
pub struct PartialStatement {
    pub start: usize,
    /// After the last byte that is no comment or white space.
    pub end: usize,
    pub hash: u64,
}

impl PartialStatement {
    #[inline(always)]
    pub fn take(&mut self, byte: u8, at: usize) {
        self.hash = hash::add(self.hash, byte);
        self.end = at + 1;
    }
}

impl Scanner<'_> {
    pub fn cut(&mut self) -> Scanned {
        let chunk = take(&mut self.chunk).finish(&self.bytes[self.chunk_start..self.at]);
        self.chunk.spans.reserve(chunk.spans.len() + 32);
        self.chunk_start = self.at;
        self.chunk.start_mode = self.mode;
        chunk
    }

    pub fn token(&mut self, length: usize, kind: StatementKind) {
        let mut open = self.open();
        self.take_to(&mut open, self.at + length);
        self.close(open, kind, false);
    }

    pub fn open(&self) -> PartialStatement {
        PartialStatement {
            start: self.at,
            end: self.at,
            hash: 0,
        }
    }

    #[inline(always)]
    pub fn take_to(&mut self, open: &mut PartialStatement, end: usize) {
        while self.at < end {
            if self.bytes[self.at] > b' ' {
                open.take(self.bytes[self.at], self.at);
            }
            self.at += 1;
        }
        self.at = end;
    }

    pub fn close(&mut self, open: PartialStatement, kind: StatementKind, lacks_semicolon: bool) {
        let start = self.relative(open.start);
        let end = self.relative(open.end);
        self.chunk.spans.push(Span {
            hash: open.hash,
            start,
            end,
            line: 0,
            extra_lines: 0,
            kind,
            lacks_semicolon,
        });
    }

    pub fn relative(&self, at: usize) -> u32 {
        (at - self.chunk_start) as u32
    }
}
