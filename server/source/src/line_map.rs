//! Where the lines of a compiled text are in the text that is being edited.

use std::ops::Range;

use base::Line;
use imara_diff::{Algorithm, Diff, InternedInput};

/// By default every line is where it was.
#[derive(Debug, Default)]
pub struct LineMap {
    /// The changed runs of lines, before and after, in order.
    changes: Vec<imara_diff::Hunk>,
}

impl LineMap {
    pub fn new(compiled: &str, present: &str) -> Self {
        fn lines(text: &str) -> impl Iterator<Item = &str> {
            base::text::without_byte_order_mark(text)
                .trim_end()
                .lines()
                .map(str::trim)
        }
        let mut input = InternedInput::default();
        input.update_before(lines(compiled));
        input.update_after(lines(present));
        Self {
            changes: Diff::compute(Algorithm::Histogram, &input)
                .hunks()
                .collect(),
        }
    }

    pub fn is_unchanged(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn changes_any(&self, compiled: Range<Line>) -> bool {
        let start = compiled.start.index() as u32;
        let end = compiled.end.index() as u32;
        self.changes
            .iter()
            .any(|change| change.before.start < end && start < change.before.end)
    }

    /// `None` for a line that was edited or deleted.
    pub fn present(&self, compiled: Line) -> Option<Line> {
        let index = compiled.index();
        let begun = self
            .changes
            .partition_point(|change| change.before.start as usize <= index);
        let Some(change) = self.changes[..begun].last() else {
            return Some(compiled);
        };
        let below = index.checked_sub(change.before.end as usize)?;
        Some(Line::from_index(change.after.end as usize + below))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_an_edit_unless_they_were_edited() {
        let map = LineMap::new("a\nb\nc\nd\n", "new\na\nB\n  c\nd");
        let present: Vec<_> = (0..4)
            .map(|index| map.present(Line::from_index(index)).map(Line::index))
            .collect();
        assert_eq!(present, [Some(1), None, Some(3), Some(4)]);
        assert!(LineMap::new("a\nb\n", "\u{feff}a\r\nb").is_unchanged());
    }
}
