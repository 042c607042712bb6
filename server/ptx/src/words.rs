//! The words of a statement and the part that each plays, without a parse, so that half-typed code
//! has them too.

use std::borrow::Cow;
use std::ops::Range;

use super::characters::is_name_byte;
use super::declarations::SymbolKind;
use super::document::{Document, PlacedChunk, Statement};
use super::lower::integer_literal;
use super::mnemonic::Mnemonic;
use super::scanned::StatementKind;

const USUAL_WORDS: usize = 16;

/// A statement, or the text between two: comments, `.loc`, debug sections and long initialisers.
pub struct Phrase<'a> {
    pub statement: Option<Statement<'a>>,
    pub words: Vec<Word>,
    text: Cow<'a, str>,
    start: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    pub range: Range<usize>,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Comment,
    String,
    Number,
    Mark(u8),
    Opcode,
    Modifier,
    /// Any other word with a leading dot, types included.
    Directive,
    /// The `.x` of `%tid.x`.
    Member,
    /// A name that means no symbol, such as `_` and `sm_90`.
    Keyword,
    Read,
    Write,
    Declares(SymbolKind),
    /// A name outside any statement.
    Mention,
}

impl<'a> Statement<'a> {
    pub fn phrase(&self) -> Phrase<'a> {
        self.phrase_before(self.range().end)
    }

    /// As if the text ended at `end`.
    pub fn phrase_before(&self, end: usize) -> Phrase<'a> {
        let mut phrase = Phrase::new(self.document, self.range().start..end, Some(*self));
        match self.kind() {
            StatementKind::Instruction => phrase.read_instruction(),
            StatementKind::Declaration | StatementKind::DeclarationHead => {
                phrase.read_declaration()
            }
            StatementKind::Header => phrase.read_header(),
            StatementKind::Label => phrase.read_data(),
            _ => phrase.set_role_of_names(Role::Keyword),
        }
        phrase
    }
}

impl Document {
    /// The phrases that have a byte in the range.
    pub fn phrases(&self, bytes: Range<usize>) -> impl Iterator<Item = Phrase<'_>> {
        let mut at = bytes.start;
        std::iter::from_fn(move || {
            if at >= bytes.end {
                return None;
            }
            let phrase = self.phrase_from(at)?;
            at = phrase.range().end;
            Some(phrase)
        })
    }

    /// The word under a cursor, which may stand just after it. Punctuation is no word here.
    pub fn word_at(&self, offset: usize) -> Option<(Phrase<'_>, Word)> {
        [offset, offset.saturating_sub(1)]
            .into_iter()
            .find_map(|at| {
                let phrase = self.phrase_from(at)?;
                let word = phrase
                    .word(at)
                    .filter(|word| !matches!(word.role, Role::Mark(_)))?
                    .clone();
                Some((phrase, word))
            })
    }

    /// Visits each word that is `name` or, with `is_numbered`, `name` and any digits. Only those
    /// places are read.
    pub fn find_words<'a>(
        &'a self,
        name: &str,
        is_numbered: bool,
        bytes: Range<usize>,
        mut visit: impl FnMut(&Phrase<'a>, &Word),
    ) {
        let is_wanted = |rest: &str| {
            rest.bytes()
                .all(|byte| is_numbered && byte.is_ascii_digit())
        };
        let finder = memchr::memmem::Finder::new(name);
        let mut phrase: Option<Phrase> = None;
        for placed in self.chunks[self.chunk_at(bytes.start)..]
            .iter()
            .take_while(|placed| placed.byte < bytes.end)
        {
            let text = self.text(placed.bytes());
            for found in finder.find_iter(text.as_bytes()) {
                let at = placed.byte + found;
                let after = found + name.len();
                if !bytes.contains(&at)
                    || !is_wanted(&text[after..name_end(text.as_bytes(), after)])
                {
                    continue;
                }
                phrase = phrase
                    .filter(|phrase| phrase.range().contains(&at))
                    .or_else(|| self.phrase_from(at));
                if let Some(phrase) = &phrase
                    && let Some(word) = phrase.word(at)
                    && phrase.text(word).strip_prefix(name).is_some_and(is_wanted)
                {
                    visit(phrase, word);
                }
            }
        }
    }

    fn phrase_from(&self, byte: usize) -> Option<Phrase<'_>> {
        let placed: &PlacedChunk = self
            .chunks
            .get(self.chunk_at(byte))
            .filter(|placed| placed.bytes().contains(&byte))?;
        let spans = &placed.chunk.scanned.spans;
        let next = spans.partition_point(|span| placed.byte + span.end as usize <= byte);
        let end = spans
            .get(next)
            .map_or(placed.bytes().end, |span| placed.byte + span.start as usize);
        if end <= byte {
            return Some(
                Statement {
                    document: self,
                    placed,
                    span: &spans[next],
                    index: placed.statement + next,
                }
                .phrase(),
            );
        }
        let start = placed.byte + spans[..next].last().map_or(0, |span| span.end as usize);
        let mut phrase = Phrase::new(self, start..end, None);
        phrase.read_data();
        Some(phrase)
    }
}

impl<'a> Phrase<'a> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    #[inline(always)]
    pub fn text(&self, word: &Word) -> &str {
        &self.text[word.range.start - self.start..word.range.end - self.start]
    }

    /// Without the comments.
    pub fn code(&self) -> impl DoubleEndedIterator<Item = &Word> + Clone {
        self.words.iter().filter(|word| word.role != Role::Comment)
    }

    /// The opcode and its modifiers. Empty where there is no instruction.
    pub fn mnemonic(&self) -> String {
        let parts = self
            .words
            .iter()
            .filter(|word| matches!(word.role, Role::Opcode | Role::Modifier));
        parts.map(|word| self.text(word)).collect()
    }

    pub fn opcode(&self) -> Option<&str> {
        self.words
            .iter()
            .find(|word| word.role == Role::Opcode)
            .map(|word| self.text(word))
    }

    /// The `N` where the word is the `%r` of `%r<N>`. While that is being typed it has no bound.
    pub fn count_after(&self, word: &Word) -> Option<u32> {
        let later = &self.words[self
            .words
            .partition_point(|other| other.range.start <= word.range.start)..];
        let mut later = later.iter().filter(|word| word.role != Role::Comment);
        if later.next()?.role != Role::Mark(b'<') {
            return None;
        }
        let count = later
            .next()
            .and_then(|count| integer_literal(self.text(count))?.try_into().ok());
        Some(count.unwrap_or(u32::MAX))
    }

    fn word(&self, byte: usize) -> Option<&Word> {
        let word = self
            .words
            .get(self.words.partition_point(|word| word.range.end <= byte));
        word.filter(|word| word.range.start <= byte)
    }

    /// Names start as [`Role::Mention`] and dotted words as [`Role::Directive`], until a `read_`
    /// method knows better.
    fn new(document: &'a Document, range: Range<usize>, statement: Option<Statement<'a>>) -> Self {
        let start = range.start;
        let text = document.text(range);
        let mut words = Vec::with_capacity(USUAL_WORDS);
        let mut at = 0;
        while at < text.len() {
            let (length, role) = first_word(&text.as_bytes()[at..]);
            if let Some(role) = role {
                words.push(Word {
                    range: start + at..start + at + length,
                    role,
                });
            }
            at += length;
        }
        Self {
            statement,
            words,
            text,
            start,
        }
    }

    fn names(&mut self) -> impl Iterator<Item = &mut Word> {
        self.words
            .iter_mut()
            .filter(|word| word.role == Role::Mention)
    }

    fn set_role_of_names(&mut self, role: Role) {
        for word in self.names() {
            word.role = role;
        }
    }

    fn read_instruction(&mut self) {
        let guards = usize::from(self.text.starts_with('@'));
        let Some(opcode) = self.names().nth(guards).map(|word| word.range.start) else {
            self.set_role_of_names(Role::Read);
            return;
        };
        let mut operands = self.words.partition_point(|word| word.range.start < opcode);
        self.words[operands].role = Role::Opcode;
        for word in &mut self.words[operands..] {
            match word.role {
                Role::Directive => word.role = Role::Modifier,
                Role::Opcode | Role::Comment => {}
                _ => break,
            }
            operands += 1;
        }
        self.join_dots(operands);

        let mnemonic = self.mnemonic();
        let first = self.words.get(operands).map(|word| word.role);
        let is_call = Mnemonic(&mnemonic).opcode() == "call";
        let mut is_written =
            Mnemonic(&mnemonic).may_write() && is_call == (first == Some(Role::Mark(b'(')));
        // In `table[%r1]` the name before the bracket is an address too.
        is_written &= self
            .words
            .get(operands + 1)
            .is_none_or(|word| word.role != Role::Mark(b'['));
        let mut depth = 0;
        for (index, word) in self.words.iter_mut().enumerate() {
            depth += word.role.depth_change();
            match word.role {
                Role::Mark(b'[') => is_written = false,
                Role::Mark(b',') if depth == 0 => is_written = false,
                Role::Mention if is_written && index >= operands => word.role = Role::Write,
                Role::Mention => word.role = Role::Read,
                _ => {}
            }
        }
    }

    fn read_declaration(&mut self) {
        self.join_dots(0);
        let first = self.words.first().map_or("", |word| self.text(word));
        let only_role = match first {
            ".alias" | ".branchtargets" | ".calltargets" => Some(Role::Read),
            ".pragma" | ".callprototype" => Some(Role::Keyword),
            _ => None,
        };
        let mut kind = SymbolKind::Variable;
        let mut depth = 0;
        let mut in_initializer = false;
        for index in 0..self.words.len() {
            let is_beside_equals = |at| {
                self.words
                    .get(at)
                    .is_some_and(|word: &Word| word.role == Role::Mark(b'='))
            };
            let is_field =
                depth > 0 && (is_beside_equals(index + 1) || is_beside_equals(index - 1));
            let word = &self.words[index];
            depth += word.role.depth_change();
            match word.role {
                Role::Directive if self.text(word) == ".reg" => kind = SymbolKind::Register,
                Role::Directive if self.text(word).starts_with(".param") => {
                    kind = SymbolKind::Parameter
                }
                Role::Mark(b'=') => in_initializer = true,
                Role::Mark(b',') if depth == 0 => in_initializer = false,
                Role::Mention => {
                    self.words[index].role = match only_role {
                        // The `L` of `.branchtargets L<3>`.
                        Some(_) if self.count_after(word).is_some() => Role::Keyword,
                        Some(role) => role,
                        None if is_field || in_initializer && self.text(word) == "generic" => {
                            Role::Keyword
                        }
                        None if in_initializer => Role::Read,
                        None => Role::Declares(kind),
                    }
                }
                _ => {}
            }
        }
    }

    fn read_header(&mut self) {
        self.join_dots(0);
        let mut kind = SymbolKind::Parameter;
        let mut depth = 0;
        let mut is_named = false;
        for index in 0..self.words.len() {
            let word = &self.words[index];
            depth += word.role.depth_change();
            match word.role {
                Role::Directive if self.text(word) == ".reg" => kind = SymbolKind::Register,
                Role::Directive if self.text(word) == ".param" => kind = SymbolKind::Parameter,
                Role::Mention if depth == 0 && !is_named => {
                    self.words[index].role = Role::Declares(SymbolKind::Function);
                    is_named = true;
                }
                Role::Mention => self.words[index].role = Role::Declares(kind),
                _ => {}
            }
        }
    }

    fn read_data(&mut self) {
        self.join_dots(0);
        for index in 0..self.words.len() {
            if self.words[index].role != Role::Mention {
                continue;
            }
            if self
                .words
                .get(index + 1)
                .is_some_and(|next| next.role == Role::Mark(b':'))
            {
                self.words[index].role = Role::Declares(SymbolKind::Label);
            } else if matches!(
                self.text(&self.words[index]),
                "function_name" | "inlined_at" | "generic"
            ) {
                self.words[index].role = Role::Keyword;
            }
        }
    }

    /// From `first` on, a dot starts a member or a fraction, or lies inside a symbol, as old rustc
    /// leaves it.
    fn join_dots(&mut self, first: usize) {
        let mut kept = first;
        for index in first..self.words.len() {
            let mut word = self.words[index].clone();
            let name = self.words[first..kept]
                .last()
                .filter(|last| last.role == Role::Mention);
            match (
                word.role,
                name.filter(|name| name.range.end == word.range.start),
            ) {
                (Role::Directive, Some(name))
                    if self.text(name).starts_with('%') || is_member(self.text(&word)) =>
                {
                    word.role = Role::Member;
                }
                (Role::Directive, Some(_)) => {
                    self.words[kept - 1].range.end = word.range.end;
                    continue;
                }
                (Role::Directive, None)
                    if self.text(&word)[1..].starts_with(|c: char| c.is_ascii_digit()) =>
                {
                    word.role = Role::Number;
                }
                (Role::Mention, _) if matches!(self.text(&word), "_") => word.role = Role::Keyword,
                _ => {}
            }
            self.words[kept] = word;
            kept += 1;
        }
        self.words.truncate(kept);
    }
}

impl Role {
    /// Whether the word stands for a symbol.
    pub fn is_name(self) -> bool {
        matches!(
            self,
            Self::Read | Self::Write | Self::Declares(_) | Self::Mention
        )
    }

    pub fn depth_change(self) -> i32 {
        match self {
            Self::Mark(b'(' | b'[' | b'{') => 1,
            Self::Mark(b')' | b']' | b'}') => -1,
            _ => 0,
        }
    }
}

/// The length of what the text starts with, and its role unless it is white space or outside ASCII.
fn first_word(text: &[u8]) -> (usize, Option<Role>) {
    let line_end = || memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let (length, role) = match text {
        [b'/', b'/', ..] | [b'#', ..] => (line_end(), Role::Comment),
        [b'/', b'*', rest @ ..] => (
            memchr::memmem::find(rest, b"*/").map_or_else(line_end, |at| at + 4),
            Role::Comment,
        ),
        [b'"', ..] => {
            let mut at = 1;
            while text
                .get(at)
                .is_some_and(|byte| !matches!(byte, b'"' | b'\n' | b'\r'))
            {
                at += if matches!(text[at..], [b'\\', b'"' | b'\\', ..]) {
                    2
                } else {
                    1
                };
            }
            (at + usize::from(text.get(at) == Some(&b'"')), Role::String)
        }
        [b'0'..=b'9', ..] => {
            let is_decimal = !matches!(text.get(1), Some(b'x' | b'X' | b'f' | b'F' | b'd' | b'D'));
            let is_sign = |pair: &[u8]| is_decimal && matches!(pair, [b'e' | b'E', b'+' | b'-']);
            let goes_on =
                |pair: &&[u8]| pair[1].is_ascii_alphanumeric() || pair[1] == b'.' || is_sign(pair);
            (
                1 + text.windows(2).take_while(goes_on).count(),
                Role::Number,
            )
        }
        [b'.', ..] => {
            let mut at = name_end(text, 1);
            // `.L2::128B` and `.sp::2:4`.
            while text.get(at) == Some(&b':') {
                at = name_end(text, at + 1);
            }
            (at, Role::Directive)
        }
        [b'%', b'\0'..=b' ' | b'(', ..] => (1, Role::Mark(b'%')),
        [first, ..] if is_name_byte(*first) => (name_end(text, 1), Role::Mention),
        [first, ..] if first.is_ascii_graphic() => (1, Role::Mark(*first)),
        _ => return (1, None),
    };
    (length, Some(role))
}

fn name_end(text: &[u8], start: usize) -> usize {
    start
        + text[start..]
            .iter()
            .take_while(|&&byte| is_name_byte(byte) && byte != b'%')
            .count()
}

/// A vector's component, or the bytes or halves that a video instruction selects.
fn is_member(word: &str) -> bool {
    match word.as_bytes() {
        [b'.'] | [b'.', b'x' | b'y' | b'z' | b'w' | b'r' | b'g' | b'a'] => true,
        [b'.', b'b' | b'h', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn names_get_their_roles_without_a_parse() {
        let document = Document::new(
            "@!p shfl.sync.down.b32 a|q, /* c */ v.x, 1.5e-3, .5;\nst.u32 [p+4], {a, _};\ncall (r), a.b$c, (x);\n\
             mov.u32 %r1,, %tid.x\nL: .branchtargets A, B<2>;\n.global .u64 t[2] = {generic(g), f}, u;\n\
             .global .samplerref s = {filter_mode = nearest};\n.func (.reg .u32 r) f(.param .u64 .ptr .global p);\n\
             .section .debug_str { $s: .b64 t }",
        );
        let mut lines = String::new();
        for phrase in document.phrases(0..document.rope().len_bytes()) {
            let names = phrase
                .words
                .iter()
                .filter(|word| word.role.is_name() || word.role == Role::Number);
            let names: Vec<_> = names
                .map(|word| format!("{}={:?}", phrase.text(word), word.role))
                .collect();
            if !names.is_empty() {
                lines += &(names.join(" ") + "\n");
            }
        }
        expect![[r#"
            p=Read a=Write q=Write v=Read 1.5e-3=Number .5=Number
            p=Read 4=Number a=Read
            r=Write a.b$c=Read x=Read
            %r1=Write %tid=Read
            L=Declares(Label)
            A=Read 2=Number
            t=Declares(Variable) 2=Number g=Read f=Read u=Declares(Variable)
            s=Declares(Variable)
            r=Declares(Register) f=Declares(Function) p=Declares(Parameter)
            $s=Declares(Label) t=Mention
        "#]]
        .assert_eq(&lines);
    }
}
