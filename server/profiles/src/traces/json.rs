//! Walks a JSON text of any size. Its outer arrays and objects are stepped through, and serde
//! parses each small value from a buffer, which is several times as fast as from a reader.

use std::io::{ErrorKind, Read};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail, ensure};
use regex::bytes::Regex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

const PIECE_BYTES: usize = 1 << 20;
/// A value is parsed only with this much at hand, so that no number is taken for whole at the
/// buffer's end.
const LOOKAHEAD_BYTES: usize = 4 << 10;
const MAX_VALUE_BYTES: usize = 32 << 20;
/// A small packed file can unpack without end.
const MAX_TEXT_BYTES: u64 = 32 << 30;

/// In one value, which is parsed again after each.
const MAX_REPAIRS: usize = 16;

/// Of one value that is stepped over. A call stack in an event can be long.
const MAX_DAMAGE_BYTES: usize = 256 << 10;

static AFTER_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(?<after>\s*(?:,\s*"\w+"\s*:|\}\s*$))"#).unwrap());

const CUT_OFF: &str = "it is cut off. If the profiler has finished, record or copy it again";

pub struct Stream<R> {
    source: R,
    buffer: Vec<u8>,
    position: usize,
    /// The bytes before the buffer.
    dropped: u64,
    has_ended: bool,
}

/// The text is there, and is not what it should be.
#[derive(Debug)]
struct Damage {
    byte: u64,
    cause: String,
}

impl std::error::Error for Damage {}

impl std::fmt::Display for Damage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "it is damaged near byte {}: {}",
            self.byte, self.cause
        )
    }
}

/// A value and its length in the text.
pub type Parsed<T> = serde_json::Result<(T, usize)>;

/// The first value of the text.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Parsed<T> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    let value = values
        .next()
        .unwrap_or_else(|| serde_json::from_slice(text))?;
    Ok((value, values.byte_offset()))
}

impl<R: Read> Stream<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            position: 0,
            dropped: 0,
            has_ended: false,
        }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<u8> {
        self.next_byte()?.ok_or_else(|| anyhow!(CUT_OFF))
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        ensure!(
            self.takes(byte)?,
            self.damage(&format!("expected `{}`", char::from(byte)))
        );
        Ok(())
    }

    /// Steps to the next item of an array or object, or past its closing bracket.
    pub fn has_item(&mut self, closing: u8) -> Result<bool> {
        // Some versions of Kineto leave a comma before the bracket.
        self.takes(b',')?;
        Ok(!self.takes(closing)?)
    }

    /// The next key of an object, or `None` past its end.
    pub fn key(&mut self) -> Result<Option<String>> {
        if !self.has_item(b'}')? {
            return Ok(None);
        }
        let key = self.value()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.value_with(|text| parse(text))
    }

    /// For a value that borrows from the text. `read` is called again with more text if it meets
    /// the end.
    pub fn value_with<T>(&mut self, mut read: impl FnMut(&[u8]) -> Parsed<T>) -> Result<T> {
        self.peek()?;
        if self.buffer.len() - self.position < LOOKAHEAD_BYTES {
            self.fill()?;
        }
        let mut repairs = 0;
        loop {
            match read(&self.buffer[self.position..]) {
                Ok((value, length)) => {
                    self.position += length;
                    return Ok(value);
                }
                Err(error) if error.is_eof() => ensure!(self.fill()?, CUT_OFF),
                Err(error) if repairs < MAX_REPAIRS && self.blanks_non_number(&error) => {
                    repairs += 1
                }
                Err(error) => {
                    let error = error.to_string();
                    bail!(
                        self.damage(
                            error
                                .rsplit_once(" at line ")
                                .map_or(&error, |(cause, _)| cause)
                        )
                    );
                }
            }
        }
    }

    /// Goes item by item through an array or object, which may be as large as the events.
    pub fn skip_value(&mut self) -> Result<()> {
        if self.takes(b'[')? {
            while self.has_item(b']')? {
                self.value::<IgnoredAny>()?;
            }
        } else if self.takes(b'{')? {
            while self.key()?.is_some() {
                self.value::<IgnoredAny>()?;
            }
        } else if let Err(error) = self.value::<IgnoredAny>() {
            // Kineto writes the trace's own path with the bare backslashes of Windows.
            self.skip_damage(error, &AFTER_TEXT, |text| {
                text.starts_with(b"\"") && !text.contains(&b'\n')
            })?;
        }
        Ok(())
    }

    /// The text that comes next, or at least its start.
    pub fn upcoming(&mut self) -> Result<&[u8]> {
        self.peek()?;
        Ok(&self.buffer[self.position..])
    }

    /// Steps over a value that gave `error`, up to the group `after` of the first match of `end`,
    /// and gives its text. The error stands unless that text `is_one_value`.
    pub fn skip_damage(
        &mut self,
        error: anyhow::Error,
        end: &Regex,
        is_one_value: impl Fn(&[u8]) -> bool,
    ) -> Result<&[u8]> {
        if !error.is::<Damage>() {
            return Err(error);
        }
        if self.buffer.len() - self.position < MAX_DAMAGE_BYTES {
            self.fill()?;
        }
        let rest = &self.buffer[self.position..];
        let after = end.captures(rest).and_then(|found| found.name("after"));
        match after.map(|after| &rest[..after.start()]) {
            Some(text) if text.len() < MAX_DAMAGE_BYTES && is_one_value(text) => {
                self.position += text.len();
                Ok(text)
            }
            _ => Err(error),
        }
    }

    /// Reading to the end also has a packed file's checksum tested.
    pub fn end(&mut self) -> Result<()> {
        ensure!(
            self.next_byte()?.is_none(),
            self.damage("more text follows its end")
        );
        Ok(())
    }

    /// C++ and Python write a rate over no time as a bare `inf` or `NaN`, which JSON lacks. It
    /// becomes an empty text.
    fn blanks_non_number(&mut self, error: &serde_json::Error) -> bool {
        let text = &mut self.buffer[self.position..];
        let lines = text
            .split_inclusive(|&byte| byte == b'\n')
            .take(error.line().saturating_sub(1));
        let at = (lines.map(<[u8]>::len).sum::<usize>() + error.column()).min(text.len());
        let is_in_word = |byte: &&u8| byte.is_ascii_alphabetic() || **byte == b'-';
        let start = at - text[..at].iter().rev().take_while(is_in_word).count();
        let end = at + text[at..].iter().take_while(is_in_word).count();
        let word = &mut text[start..end];
        let unsigned = word.strip_prefix(b"-").unwrap_or(word);
        let is_non_number = ["inf", "infinity", "nan"]
            .iter()
            .any(|it| unsigned.eq_ignore_ascii_case(it.as_bytes()));
        if is_non_number {
            word.fill(b' ');
            word[..2].fill(b'"');
        }
        is_non_number
    }

    fn takes(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == byte;
        self.position += usize::from(is_next);
        Ok(is_next)
    }

    fn next_byte(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.buffer[self.position..].trim_ascii_start();
            let next = rest.first().copied();
            self.position = self.buffer.len() - rest.len();
            if next.is_some() || !self.fill()? {
                return Ok(next);
            }
        }
    }

    /// False at the end of the text.
    fn fill(&mut self) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        self.buffer.drain(..self.position);
        self.dropped += std::mem::take(&mut self.position) as u64;
        ensure!(
            self.buffer.len() < MAX_VALUE_BYTES,
            self.damage("one value is larger than the limit of 32 MiB")
        );
        ensure!(
            self.dropped < MAX_TEXT_BYTES,
            "it is larger than the limit of 32 GiB, unpacked"
        );
        // Doubling keeps the tries at one long value few.
        let wanted = PIECE_BYTES.max(self.buffer.len());
        let count = self
            .source
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer);
        let count = count.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!(CUT_OFF),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => anyhow!("it is damaged: {error}"),
            _ => error.into(),
        })?;
        self.has_ended = count < wanted;
        Ok(count > 0)
    }

    fn damage(&self, cause: &str) -> Damage {
        Damage {
            byte: self.dropped + self.position as u64,
            cause: cause.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_whole_wherever_the_buffer_ends() {
        for padding in PIECE_BYTES - 24..PIECE_BYTES {
            let text = format!("[{}123456, {{\"a\": -1.5e3}}]", " ".repeat(padding));
            let mut stream = Stream::new(text.as_bytes());
            stream.expect(b'[').unwrap();
            assert_eq!(stream.value::<u64>().unwrap(), 123_456);
            assert!(stream.has_item(b']').unwrap());
            assert_eq!(stream.value::<serde_json::Value>().unwrap()["a"], -1500.0);
        }
    }

    #[test]
    fn a_value_may_be_longer_than_a_piece_but_not_endless() {
        let text = format!("\"{}\"", "a".repeat(2 * PIECE_BYTES));
        assert_eq!(
            Stream::new(text.as_bytes())
                .value::<String>()
                .unwrap()
                .len(),
            2 * PIECE_BYTES
        );
        let endless = b"\"".chain(std::io::repeat(b'a'));
        assert!(
            Stream::new(endless)
                .value::<IgnoredAny>()
                .unwrap_err()
                .to_string()
                .contains("limit of 32 MiB")
        );
    }
}
