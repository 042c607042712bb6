//! Between the protocol's positions and byte offsets.

use std::ops::Range;

use ide::types::Line;
use ropey::Rope;
use tower_lsp_server::ls_types::{self, Position};

pub fn line_of(position: Position) -> Line {
    Line::from_index(position.line as usize)
}

pub fn line_start(line: Line) -> Position {
    Position::new(line.index() as u32, 0)
}

/// What a position's `character` counts.
#[derive(Debug, Clone, Copy, Default)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    /// A position past the end of its line or of the text means that end. One inside a character
    /// means its start.
    pub fn offset(self, rope: &Rope, position: Position) -> usize {
        let Some(line) = rope.get_line(position.line as usize) else {
            return rope.len_bytes();
        };
        let line_break = line
            .chars_at(line.len_chars())
            .reversed()
            .take_while(|c| matches!(c, '\n' | '\r'))
            .count();
        let line = line.slice(..line.len_chars() - line_break);
        let units = position.character as usize;
        let character = match self {
            Self::Utf8 => line.byte_to_char(units.min(line.len_bytes())),
            Self::Utf16 => line.utf16_cu_to_char(units.min(line.len_utf16_cu())),
        };
        rope.line_to_byte(position.line as usize) + line.char_to_byte(character)
    }

    pub fn position(self, rope: &Rope, offset: usize) -> Position {
        let line = rope.byte_to_line(offset);
        let start = rope.line_to_byte(line);
        let units = match self {
            Self::Utf8 => offset - start,
            Self::Utf16 => rope.byte_slice(start..offset).len_utf16_cu(),
        };
        Position::new(line as u32, units as u32)
    }

    pub fn range(self, rope: &Rope, bytes: Range<usize>) -> ls_types::Range {
        ls_types::Range::new(
            self.position(rope, bytes.start),
            self.position(rope, bytes.end),
        )
    }

    pub fn line_end(self, rope: &Rope, line: Line) -> Position {
        self.position(
            rope,
            self.offset(
                rope,
                Position {
                    character: u32::MAX,
                    ..line_start(line)
                },
            ),
        )
    }

    /// The bytes that an edit replaces; all of them without a range. The error says why the range
    /// is impossible.
    pub fn edited(
        self,
        rope: &Rope,
        range: Option<ls_types::Range>,
    ) -> Result<Range<usize>, String> {
        match range {
            None => Ok(0..rope.len_bytes()),
            Some(range) if range.start > range.end => Err("it ends before it starts".into()),
            Some(range) if range.start.line as usize > rope.len_lines() => Err(format!(
                "it starts on line {} of {}",
                u64::from(range.start.line) + 1,
                rope.len_lines()
            )),
            Some(range) => Ok(self.offset(rope, range.start)..self.offset(rope, range.end)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_in_the_agreed_units() {
        let rope = Rope::from_str("a\r\n// é😀 x\n");
        let x = rope.to_string().find('x').unwrap();
        for (encoding, character) in [(Encoding::Utf8, 10), (Encoding::Utf16, 7)] {
            assert_eq!(encoding.position(&rope, x), Position::new(1, character));
            assert_eq!(encoding.offset(&rope, Position::new(1, character)), x);
            assert_eq!(
                encoding.offset(&rope, Position::new(1, character - 2)),
                x - 5,
                "inside the emoji"
            );
            assert_eq!(
                encoding.offset(&rope, Position::new(0, 99)),
                1,
                "before the line break"
            );
            assert_eq!(
                encoding.offset(&rope, Position::new(99, 0)),
                rope.len_bytes()
            );
        }
    }
}
