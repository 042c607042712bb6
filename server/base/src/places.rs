//! Places in source files, as compilers record them.

use std::sync::Arc;

use crate::Line;

/// A source file as the compiler recorded it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: String,
    /// Unix time.
    pub modified: Option<u64>,
    pub size: Option<u64>,
}

/// Files and lines, from the innermost inlined function out to the line that the user wrote.
pub type SourceChain = Vec<(Arc<SourceFile>, Line)>;

/// Of a path from any system: a profile or a PTX file may come from another one.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Whether a recorded path ends in this name. On Windows letter case does not count, and compilers
/// there change it.
pub fn is_named(recorded: &str, name: &str) -> bool {
    let is_from_windows = recorded.contains('\\') || recorded.as_bytes().get(1) == Some(&b':');
    file_name(recorded) == name || is_from_windows && file_name(recorded).eq_ignore_ascii_case(name)
}
