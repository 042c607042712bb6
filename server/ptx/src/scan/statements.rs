//! Where an instruction or a declaration ends, even if its semicolon is missing.

use super::hash;
use super::scanner::{PartialStatement, Scanner};
use crate::characters::is_name_byte;
use crate::scanned::{Mode, StatementKind};

/// A longer initialiser is skipped.
pub const MAX_INITIALIZER_BYTES: usize = if cfg!(test) { 100 } else { 4 << 10 };

pub const LINKAGES: [&str; 5] = [".visible", ".extern", ".weak", ".common", ".hidden"];
const STATEMENT_DIRECTIVES: [&str; 11] = [
    ".entry", ".func", ".reg", ".global", ".shared", ".const", ".local", ".param", ".section",
    ".loc", ".file",
];

/// Where a declaration's `=` is, and the state to go back to if the initialiser turns out to be too
/// long.
#[derive(Clone, Copy)]
struct Initializer {
    equals: usize,
    hash: u64,
    unclosed_comments: usize,
}

impl Scanner<'_> {
    /// Up to the semicolon or, where that is missing, to the line on which the next statement
    /// plainly starts.
    pub(super) fn statement(&mut self, kind: StatementKind) {
        let mut open = self.open();
        let mut braces = 0;
        let mut parentheses = 0;
        let mut initializer: Option<Initializer> = None;
        loop {
            // Bounded, so that a long initialiser is noticed.
            let rest =
                &self.bytes[self.at..self.bytes.len().min(self.at + MAX_INITIALIZER_BYTES / 2)];
            let length = hash::add_plain(&mut open.hash, rest);
            // Most statements end without a blank, and need no search.
            let blanks = match &rest[..length] {
                [.., b'!'..=u8::MAX] => 0,
                plain => plain.iter().rev().take_while(|&&byte| byte <= b' ').count(),
            };
            if blanks < length {
                open.end = self.at + length - blanks;
            }
            self.at += length;
            if let Some(Initializer {
                equals,
                hash,
                unclosed_comments,
            }) = initializer
                && self.at - equals > MAX_INITIALIZER_BYTES
            {
                self.chunk.unclosed_comments.truncate(unclosed_comments);
                self.at = equals;
                self.mode = Mode::Initializer;
                return self.close(
                    PartialStatement {
                        end: equals,
                        hash,
                        ..open
                    },
                    StatementKind::DeclarationHead,
                    false,
                );
            }
            let Some(byte) = self.peek(self.at) else {
                break;
            };
            match byte {
                b'\n' | b'\r' if kind == StatementKind::Unknown => break,
                b'\n' | b'\r' => {
                    self.at = self.after_blanks(self.at);
                    if self.next_line_starts_statement(&open, kind, parentheses) {
                        break;
                    }
                }
                0..=b' ' => self.at += 1,
                b'/' if self.skip_comment() => {}
                b'}' if braces == 0 => break,
                b';' => {
                    self.take_to(&mut open, self.at + 1);
                    return self.close(open, kind, false);
                }
                _ => {
                    braces += i64::from(byte == b'{') - i64::from(byte == b'}');
                    parentheses += i64::from(byte == b'(') - i64::from(byte == b')');
                    if byte == b'=' && kind == StatementKind::Declaration && initializer.is_none() {
                        initializer = Some(Initializer {
                            equals: self.at,
                            hash: open.hash,
                            unclosed_comments: self.chunk.unclosed_comments.len(),
                        });
                    }
                    let end = if byte == b'"' {
                        self.string_end()
                    } else {
                        self.at + 1
                    };
                    self.take_to(&mut open, end);
                }
            }
        }
        self.close(open, kind, true);
    }

    fn next_line_starts_statement(
        &mut self,
        open: &PartialStatement,
        kind: StatementKind,
        parentheses: i64,
    ) -> bool {
        let so_far = &self.bytes[open.start..open.end.min(open.start + 256)];
        let mut words = so_far
            .split(|&byte| byte <= b' ')
            .filter(|word| !matches!(*word, [] | b"@" | b"!" | b"@!"));
        match self.peek(self.at) {
            Some(b'@') => true,
            Some(b'.') => {
                let has_name = kind == StatementKind::Instruction
                    || words.any(|w| is_name_byte(w[0]) && w[0] > b'9' || w[0] == b'%');
                parentheses == 0 && has_name && starts_statement(self.directive_at(self.at))
            }
            // A guard may stand on a line of its own.
            Some(_) if so_far[0] == b'@' && words.nth(1).is_none() => false,
            Some(first) if is_name_byte(first) && self.label_end(self.at).is_some() => true,
            Some(b'a'..=b'z') => {
                let end = self.run_end(self.at, |byte| {
                    is_name_byte(byte) || matches!(byte, b'.' | b':')
                });
                let word = &self.text[self.at..end];
                let operand = self.run_end(end, |byte| matches!(byte, b' ' | b'\t'));
                match self.peek(operand) {
                    Some(b';') => matches!(word, "ret" | "ret.uni" | "exit" | "trap"),
                    Some(b'[' | b'{' | b'(') => operand > end && word.contains('.'),
                    next => operand > end && next.is_some_and(is_name_byte),
                }
            }
            _ => false,
        }
    }
}

pub fn starts_statement(directive: &str) -> bool {
    LINKAGES.contains(&directive)
        || STATEMENT_DIRECTIVES.contains(&directive)
        || directive == ".version"
}
