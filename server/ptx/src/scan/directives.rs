//! Statements that start with a dot. Many end without a semicolon.

use std::mem::take;

use super::scanner::Scanner;
use super::statements::{LINKAGES, starts_statement};
use crate::characters::is_name_byte;
use crate::scanned::{Header, LineDirective, Mode, StatementKind};

const TUNING_DIRECTIVES: [&str; 5] = [
    ".maxnreg",
    ".maxntid",
    ".reqntid",
    ".minnctapersm",
    ".maxnctapersm",
];

impl Scanner<'_> {
    pub(super) fn directive(&mut self) {
        let mut word = self.directive_at(self.at);
        match word {
            ".loc" | ".file" | ".version" | ".target" | ".address_size" => {
                return self.line_directive(word);
            }
            ".loc_intermediate" => return self.line_directive(word),
            ".nv_intermediate_source_section" | ".metadata_section" => {
                return self.skip_nested_section();
            }
            ".section" => {
                self.at += word.len();
                self.mode = Mode::Section;
                return;
            }
            _ if TUNING_DIRECTIVES.contains(&word) => return self.line_directive(word),
            _ => {}
        }
        let mut at = self.at;
        let is_extern = word == ".extern";
        while LINKAGES.contains(&word) {
            at = self.after_blanks(at + word.len());
            word = self.directive_at(at);
        }
        match word {
            ".entry" | ".func" => self.header(word == ".entry"),
            _ => {
                if is_extern {
                    self.chunk.extern_spans.push(self.chunk.spans.len() as u32);
                }
                self.statement(StatementKind::Declaration);
            }
        }
    }

    /// These hold blocks, and raw text of other languages.
    fn skip_nested_section(&mut self) {
        let mut depth = 0;
        while let Some(byte) = self.peek(self.at) {
            depth += i64::from(byte == b'{') - i64::from(byte == b'}');
            self.at = match (byte, self.directive_at(self.at)) {
                (b'}', _) if depth <= 0 => {
                    self.at += 1;
                    return;
                }
                (b'"', _) => self.string_end(),
                (_, ".source_begin") => self.text[self.at..]
                    .find(".source_end")
                    .map_or(self.text.len(), |end| self.at + end),
                _ => self.at + 1,
            };
        }
    }

    /// These end where their operands do: another statement may follow on the line.
    fn line_directive(&mut self, name: &str) {
        if name == ".loc" && self.take_plain_loc() {
            return;
        }
        let mut open = self.open();
        self.take_to(&mut open, self.at + name.len());
        let mut wants_word = name == ".target";
        while let Some(byte) = self.peek(self.at) {
            match byte {
                b' ' | b'\t' => self.at += 1,
                b'\n' | b'\r' if self.bytes[open.end - 1] == b',' => self.at += 1,
                b'/' if self.peek(self.at + 1) == Some(b'*') && self.skip_comment() => {}
                b'"' => {
                    let end = self.string_end();
                    self.take_to(&mut open, end);
                }
                b',' | b'+' => {
                    self.take_to(&mut open, self.at + 1);
                    wants_word = true;
                }
                _ if byte.is_ascii_digit()
                    || wants_word && (is_name_byte(byte) || byte == b'.') =>
                {
                    let start = self.at;
                    let end = self.word_end(self.at);
                    self.take_to(&mut open, end);
                    wants_word = &self.bytes[start..end] == b"function_name";
                }
                _ => break,
            }
        }
        let range = self.relative(open.start)..self.relative(open.end);
        let directive = LineDirective {
            next_span: self.chunk.spans.len() as u32,
            range,
        };
        match name {
            ".loc" => return self.chunk.locs.push(directive),
            ".loc_intermediate" => return,
            ".file" => return self.chunk.module_directives.push(directive),
            ".version" | ".target" => self.chunk.module_directives.push(directive),
            _ => {}
        }
        self.close(open, StatementKind::Directive, false);
    }

    /// A fast path for `.loc` and three numbers, which may be a third of a file's lines.
    fn take_plain_loc(&mut self) -> bool {
        let end = self.run_end(self.at + ".loc".len(), |byte| {
            matches!(byte, b'0'..=b'9' | b' ' | b'\t')
        });
        let is_plain = matches!(
            self.bytes.get(end - 1..=end),
            Some([b'0'..=b'9', b'\n' | b'\r'])
        );
        if is_plain {
            let range = self.relative(self.at)..self.relative(end);
            self.chunk.locs.push(LineDirective {
                next_span: self.chunk.spans.len() as u32,
                range,
            });
            self.at = end;
        }
        is_plain
    }

    fn header(&mut self, is_entry: bool) {
        let mut open = self.open();
        let mut name = None;
        let mut depth = 0;
        let mut in_pragma = false;
        let has_body = loop {
            match self.peek(self.at) {
                None | Some(b'}') => break false,
                Some(b'{') => break true,
                Some(0..=b' ') => self.at += 1,
                Some(b'/') if self.skip_comment() => {}
                Some(b';') => {
                    self.take_to(&mut open, self.at + 1);
                    if !take(&mut in_pragma) {
                        break false;
                    }
                }
                Some(b'.') => {
                    let word = self.directive_at(self.at);
                    // Open64 ends prototypes with no semicolon, and a header being typed has no end
                    // at all.
                    let starts_function = matches!(word, ".visible" | ".entry" | ".func");
                    if name.is_some() && (starts_function || depth == 0 && starts_statement(word)) {
                        break false;
                    }
                    in_pragma |= word == ".pragma";
                    self.take_to(&mut open, self.at + word.len());
                }
                Some(byte) if name.is_none() && depth == 0 && is_name_byte(byte) => {
                    let range = self.at..self.word_end(self.at);
                    self.take_to(&mut open, range.end);
                    name = Some(range);
                }
                Some(byte) => {
                    depth += i64::from(byte == b'(') - i64::from(byte == b')');
                    let end = if byte == b'"' {
                        self.string_end()
                    } else {
                        self.at + 1
                    };
                    self.take_to(&mut open, end);
                }
            }
        };
        if let Some(name) = name {
            let span = self.chunk.spans.len() as u32;
            let name_start = self.relative(name.start);
            self.chunk.headers.push(Header {
                span,
                name: self.text[name].into(),
                name_start,
                is_entry,
                has_body,
            });
        }
        self.close(open, StatementKind::Header, false);
    }
}
