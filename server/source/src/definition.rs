//! What both languages say of a kernel.

use std::ops::Range;

use base::Line;

/// A kernel as its author wrote it. A template is one, however many instances it has.
#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    /// Without namespaces and template arguments.
    pub name: String,
    pub name_line: Line,
    /// With its template header or decorators.
    pub lines: Range<Line>,
    /// Without Triton's `constexpr` ones, which are compiled in.
    pub parameters: Vec<String>,
    /// The `ptx-lsp:` comment above it.
    pub comment: Option<(Line, String)>,
}
