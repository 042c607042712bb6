//! A file as it was saved: its stamp, its text, and where it lies.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ptx::Document;

/// A checkout or a copy writes files in any order. Only a larger gap tells which of two came first.
pub(crate) const COPYING_TIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct SavedText {
    pub stamp: Stamp,
    pub document: Arc<Document>,
}

/// Changes when a file's content does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub modified: SystemTime,
    pub bytes: u64,
}

impl Stamp {
    /// Whether it was written after the other, by more than the order of a checkout explains.
    pub fn is_clearly_after(self, other: Self) -> bool {
        self.modified
            .duration_since(other.modified)
            .is_ok_and(|gap| gap > COPYING_TIME)
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The folders to leave and enter on the way from one to the other.
pub fn distance(a: &Path, b: &Path) -> usize {
    let shared = a
        .components()
        .zip(b.components())
        .take_while(|(a, b)| a == b)
        .count();
    a.components().count() + b.components().count() - 2 * shared
}
