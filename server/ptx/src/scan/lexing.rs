//! Where comments, strings, words and lines end. Looking past the window's end sets
//! `needs_more_text`.

use super::scanner::Scanner;
use crate::characters::is_name_byte;

impl<'a> Scanner<'a> {
    /// An unclosed `/*` is an error that ends with its line, so that typing one does not blank the
    /// file.
    pub(super) fn skip_comment(&mut self) -> bool {
        match self.peek(self.at + 1) {
            Some(b'/') => self.at = self.line_end(self.at),
            Some(b'*') if self.has_comment_end_from(self.at + 2) => {
                self.at +=
                    4 + memchr::memmem::find(&self.bytes[self.at + 2..], b"*/").unwrap_or_default();
            }
            Some(b'*') => {
                self.needs_more_text |= self.comment_end_follows;
                self.chunk.unclosed_comments.push(self.relative(self.at));
                self.at = self.line_end(self.at);
            }
            _ => return false,
        }
        true
    }

    fn has_comment_end_from(&self, start: usize) -> bool {
        let find = || memchr::memmem::rfind(self.bytes, b"*/");
        *self.last_comment_end.get_or_init(find) >= Some(start)
    }

    pub(super) fn skip_preprocessor_line(&mut self) {
        self.at = self.line_end(self.at);
        while self.bytes[self.at - 1] == b'\\' && self.at < self.bytes.len() {
            let next = self.after_blanks(self.at);
            self.at = self.line_end(next);
        }
    }

    pub(super) fn label_end(&mut self, start: usize) -> Option<usize> {
        let name_end = self.run_end(start, is_name_byte);
        let colon = self.run_end(name_end, |byte| matches!(byte, b' ' | b'\t'));
        (name_end > start && self.peek(colon) == Some(b':') && self.peek(colon + 1) != Some(b':'))
            .then_some(colon + 1)
    }

    /// A string ends with its line at the latest.
    pub(super) fn string_end(&mut self) -> usize {
        let mut at = self.at + 1;
        loop {
            match self.peek(at) {
                None | Some(b'\n' | b'\r') => return at,
                Some(b'"') => return at + 1,
                Some(b'\\') if matches!(self.peek(at + 1), Some(b'"' | b'\\')) => at += 2,
                Some(_) => at += 1,
            }
        }
    }

    /// The dot and name at `start`, or nothing.
    pub(super) fn directive_at(&mut self, start: usize) -> &'a str {
        match self.peek(start) {
            Some(b'.') => &self.text[start..self.run_end(start + 1, is_name_byte)],
            _ => "",
        }
    }

    pub(super) fn word_end(&mut self, start: usize) -> usize {
        self.run_end(start, |byte| is_name_byte(byte) || byte == b'.')
    }

    pub(super) fn after_blanks(&mut self, start: usize) -> usize {
        self.run_end(start, |byte| byte <= b' ')
    }

    pub(super) fn line_end(&mut self, start: usize) -> usize {
        let length = memchr::memchr2(b'\n', b'\r', &self.bytes[start..]);
        self.needs_more_text |= length.is_none();
        length.map_or(self.bytes.len(), |length| start + length)
    }

    #[inline(always)]
    pub(super) fn run_end(&mut self, mut at: usize, belongs: impl Fn(u8) -> bool) -> usize {
        while self.bytes.get(at).is_some_and(|&byte| belongs(byte)) {
            at += 1;
        }
        self.needs_more_text |= at >= self.bytes.len();
        at
    }

    #[inline(always)]
    pub(super) fn peek(&mut self, at: usize) -> Option<u8> {
        let byte = self.bytes.get(at).copied();
        self.needs_more_text |= byte.is_none();
        byte
    }
}
