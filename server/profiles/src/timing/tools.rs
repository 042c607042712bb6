//! The tools that print tables, and the rows that they print twice.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Nvprof,
    Nsys,
    Ncu,
}

/// Tells a table that was pasted again from another run: it repeats an earlier one from its first
/// row on.
#[derive(Default)]
pub(super) struct Repeats {
    /// The rows of each table, by its first row.
    pub(super) tables: FxHashMap<u64, Vec<u64>>,
    pub(super) first_row: Option<u64>,
    pub(super) position: usize,
}

impl Repeats {
    pub(super) fn start_table(&mut self) {
        self.first_row = None;
        self.position = 0;
    }

    pub(super) fn is_repeat(&mut self, name: &str, figures: impl Hash) -> bool {
        let mut hasher = FxHasher::default();
        // A web page may have lost the spaces and stars of one copy.
        name.bytes()
            .filter(u8::is_ascii_alphanumeric)
            .take(32)
            .for_each(|byte| hasher.write_u8(byte));
        figures.hash(&mut hasher);
        let row = hasher.finish();
        let rows = self
            .tables
            .entry(*self.first_row.get_or_insert(row))
            .or_default();
        let repeat = rows.get(self.position) == Some(&row);
        if !repeat {
            rows.truncate(self.position);
            rows.push(row);
        }
        self.position += 1;
        repeat
    }
}
