//! A line of any text. Ropes and the protocol count from 0; people, compilers and profilers count
//! from 1.

use std::fmt;
use std::ops::Range;

use ropey::Rope;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// It is shown, written and read as its number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line(u32);

impl Line {
    pub const FIRST: Self = Self(0);

    /// Counted from 0. An index that no text can reach stays past the end of every text.
    pub fn from_index(index: usize) -> Self {
        Self(u32::try_from(index).unwrap_or(u32::MAX))
    }

    /// Counted from 1. Compilers give 0 to code that has no line.
    pub fn from_number(number: u32) -> Option<Self> {
        number.checked_sub(1).map(Self)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn number(self) -> u64 {
        u64::from(self.0) + 1
    }

    pub fn down(self, lines: usize) -> Self {
        Self::from_index(self.index().saturating_add(lines))
    }

    /// It stops at the first line.
    pub fn up(self, lines: usize) -> Self {
        Self::from_index(self.index().saturating_sub(lines))
    }

    /// From this line to `last`, with both.
    pub fn through(self, last: Self) -> Range<Self> {
        self..last.down(1)
    }

    pub fn alone(self) -> Range<Self> {
        self.through(self)
    }

    pub fn each(lines: Range<Self>) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (lines.start.0..lines.end.0).map(Self)
    }

    /// The line of a text that holds the byte.
    pub fn of_byte(text: &Rope, offset: usize) -> Self {
        Self::from_index(text.byte_to_line(offset))
    }

    pub fn all_of(text: &Rope) -> Range<Self> {
        Self::FIRST..Self::from_index(text.len_lines())
    }

    /// With its line break. `None` past the end of the text.
    pub fn text_in(self, text: &Rope) -> Option<String> {
        text.get_line(self.index()).map(String::from)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.number().fmt(formatter)
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.number())
    }
}

impl<'de> Deserialize<'de> for Line {
    /// A client's 0 is taken for the first line.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        usize::deserialize(deserializer).map(|number| Self::from_index(number.saturating_sub(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_see_the_number_and_ropes_the_index() {
        let text = Rope::from_str("a\nb\n");
        let second = Line::of_byte(&text, 2);
        assert_eq!(
            (
                second.index(),
                second.to_string(),
                serde_json::json!(second)
            ),
            (1, "2".into(), 2.into())
        );
        assert_eq!(Line::from_number(2), Some(second));
        assert_eq!(Line::from_number(0), None);
        assert_eq!(
            (
                second.text_in(&text).as_deref(),
                second.down(9).text_in(&text)
            ),
            (Some("b\n"), None)
        );
    }
}
