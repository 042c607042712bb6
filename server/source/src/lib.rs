//! What the text of a CUDA or Python file says about its kernels. Nothing here reads the disk or
//! runs a compiler.
//!
//! It must not know PTX.

pub mod cuda;
mod line_map;
pub mod python;
mod tree;

use std::ops::Range;

use base::Line;

pub use line_map::LineMap;

/// A larger file is generated, and is not parsed.
pub const MAX_PARSED_BYTES: usize = 4 << 20;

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
