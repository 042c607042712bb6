//! Skips parsing a statement that differs from an accepted one only in its names and numbers.
//!
//! A shape is a statement's text with each register, identifier and number replaced by its kind of
//! token. Only shapes in which the grammar found no error are remembered, so the grammar alone
//! decides what is valid.

use rustc_hash::FxHashSet;

use super::characters::is_name_byte;

/// The set starts again at this size. A library of real kernels has a few thousand shapes.
const MAX_REMEMBERED_BYTES: usize = 256 << 10;
const MAX_STATEMENT_BYTES: usize = 8 << 10;
/// The grammar's keywords that look like identifiers.
const KEYWORDS: [&[u8]; 2] = [b"function_name", b"inlined_at"];

/// The values are outside ASCII, so they cannot be confused with the bytes that a shape keeps.
#[derive(Clone, Copy)]
enum Token {
    Register = 0x80,
    Name,
    Decimal,
    Hexadecimal,
    Float,
}

#[derive(Default)]
pub struct ValidShapes {
    known: FxHashSet<Box<[u8]>>,
    bytes: usize,
    shape: Vec<u8>,
}

impl ValidShapes {
    /// Gives the statement's error. `parse` is asked only about a shape that is not known to be
    /// valid.
    pub fn check<E>(&mut self, statement: &str, parse: impl FnOnce() -> Option<E>) -> Option<E> {
        if !write_shape(statement.as_bytes(), &mut self.shape) {
            return parse();
        }
        if self.known.contains(&self.shape[..]) {
            return None;
        }
        let error = parse();
        if error.is_none() {
            self.remember();
        }
        error
    }

    fn remember(&mut self) {
        if self.bytes > MAX_REMEMBERED_BYTES {
            self.known.clear();
            self.bytes = 0;
        }
        self.bytes += self.shape.len();
        self.known.insert(self.shape[..].into());
    }
}

/// False for a text that has no shape: inside comments and strings, words are no tokens.
fn write_shape(text: &[u8], shape: &mut Vec<u8>) -> bool {
    shape.clear();
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if !is_name_byte(byte) && byte != b'.' {
            if matches!(byte, b'/' | b'"' | b'#' | 0x80..) {
                return false;
            }
            shape.push(byte);
            at += 1;
            continue;
        }
        let end = word_end(text, at);
        match token_of(&text[at..end]) {
            Some(token) => shape.push(token as u8),
            None => shape.extend_from_slice(&text[at..end]),
        }
        at = end;
    }
    text.len() <= MAX_STATEMENT_BYTES
}

/// Dots and colons join, as in `ld.L2::128B`, so that the parts of such a word stay as they are. A
/// label's colon is last.
fn word_end(text: &[u8], start: usize) -> usize {
    let text = text.strip_suffix(b":").unwrap_or(text);
    start
        + text[start..]
            .iter()
            .take_while(|&&byte| is_name_byte(byte) || matches!(byte, b'.' | b':'))
            .count()
}

/// `None` for a word whose exact spelling may matter to the grammar.
fn token_of(word: &[u8]) -> Option<Token> {
    let is_name = |bytes: &[u8]| bytes.iter().all(|&byte| is_name_byte(byte) && byte != b'%');
    let is_hexadecimal =
        |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit);
    match word {
        [b'%', rest @ ..] => (!rest.is_empty() && is_name(rest)).then_some(Token::Register),
        [b'0', b'x', digits @ ..] => is_hexadecimal(digits).then_some(Token::Hexadecimal),
        [b'0', b'f', digits @ ..] => {
            (digits.len() == 8 && is_hexadecimal(digits)).then_some(Token::Float)
        }
        [b'0', b'd', digits @ ..] => {
            (digits.len() == 16 && is_hexadecimal(digits)).then_some(Token::Float)
        }
        [b'0'..=b'9', ..] => word
            .iter()
            .all(u8::is_ascii_digit)
            .then_some(Token::Decimal),
        [_, _, ..]
            if is_name(word)
                && !word.iter().all(u8::is_ascii_alphabetic)
                && !KEYWORDS.contains(&word) =>
        {
            Some(Token::Name)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(text: &str) -> Option<Vec<u8>> {
        let mut shape = Vec::new();
        write_shape(text.as_bytes(), &mut shape).then_some(shape)
    }

    #[test]
    fn names_and_numbers_are_set_aside_and_nothing_else() {
        let same = [
            ("ld.u32 %r1, [k_param_0+4];", "ld.u32 %rd77, [_Z1f+4096];"),
            ("$L__BB0_1:", "L2:"),
            ("mov.f32 %f1, 0f3F800000;", "mov.f32 %f2, 0f00000000;"),
        ];
        assert!(
            same.iter()
                .all(|(a, b)| shape(a).is_some() && shape(a) == shape(b))
        );
        let different = [
            ("mov.f32 %f1, 0f3F800000;", "mov.f32 %f1, 0f3F8;"),
            ("mov.b32 %r1, a_;", "mov.b32 %r1, _;"),
            ("call (r0), f1;", "calm (r0), f1;"),
            ("mma.sp::2:4 a;", "mma.sp::2:a4 a;"),
            (
                ".loc 1 2 3, inlined_at 1 2 3",
                ".loc 1 2 3, inlined_in 1 2 3",
            ),
        ];
        assert!(different.iter().all(|(a, b)| shape(a) != shape(b)));
        assert_eq!(
            [shape("add a, /* 1 */ b;"), shape(".pragma \"a1\";")],
            [None, None]
        );
    }

    #[test]
    fn only_a_valid_shape_is_remembered() {
        let mut shapes = ValidShapes::default();
        assert_eq!(shapes.check("bra L1 L2;", || Some(1)), Some(1));
        assert_eq!(shapes.check("bra L3 L4;", || Some(2)), Some(2));
        assert_eq!(shapes.check("bra L1;", || None::<u8>), None);
        assert_eq!(shapes.check("bra L2;", || Some(3)), None);
    }
}
