//! A fault with the edits that may mend it, and what comes of trying them.

use std::ops::Range;
use std::sync::Arc;

use analysis::findings::Kind;
use base::Line;
use schemars::JsonSchema;
use serde::Serialize;
use source::cuda::edits::Edit;

pub struct Fault {
    pub kind: Kind,
    pub variable: Option<String>,
    pub lines: Vec<Line>,
    /// The one that a colleague would try first comes first. The error says why there is none.
    pub candidates: Result<Vec<Candidate>, String>,
}

pub struct Candidate {
    /// As in "Pad `tile` to `[32][33]`".
    pub action: String,
    pub edits: Vec<Edit>,
    /// Its form shows that it is right also on the lines that a test does not reach.
    pub is_right_by_form: bool,
    /// It swaps the width and the height of the block.
    pub turns_block: bool,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Fix {
    #[schemars(with = "String")]
    pub kind: Kind,
    /// The instance that gains most.
    pub kernel: Arc<str>,
    pub variable: Option<String>,
    /// An estimate, as a share of the kernel's time on a full GPU.
    pub saving: f64,
    /// False if it changes rounding.
    pub exact: bool,
    pub title: String,
    pub edits: Vec<TextEdit>,
}

/// Columns count characters from 1, and the end is the first that stays.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TextEdit {
    pub file: String,
    #[schemars(with = "u32")]
    pub line: Line,
    pub column: usize,
    #[schemars(with = "u32")]
    pub end_line: Line,
    pub end_column: usize,
    pub text: String,
    #[serde(skip)]
    pub bytes: Range<usize>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Rejected {
    #[schemars(with = "String")]
    pub kind: Kind,
    pub kernel: Arc<str>,
    pub variable: Option<String>,
    pub reason: String,
}

impl Fault {
    pub fn new(
        kind: Kind,
        variable: Option<String>,
        lines: Vec<Line>,
        candidates: Result<Vec<Candidate>, String>,
    ) -> Self {
        Self {
            kind,
            variable,
            lines,
            candidates,
        }
    }
}

impl Candidate {
    pub fn new(action: String, edits: Vec<Edit>) -> Self {
        Self {
            action,
            edits,
            is_right_by_form: false,
            turns_block: false,
        }
    }

    /// One that only tells the compiler how to build the same code.
    pub fn directive(action: String, edits: Vec<Edit>) -> Self {
        Self {
            is_right_by_form: true,
            ..Self::new(action, edits)
        }
    }
}

impl TextEdit {
    pub fn new(file: &str, text: &ropey::Rope, edit: &Edit) -> Self {
        let place = |byte| {
            let line = Line::of_byte(text, byte);
            (
                line,
                text.byte_to_char(byte) - text.line_to_char(line.index()) + 1,
            )
        };
        let (line, column) = place(edit.range.start);
        let (end_line, end_column) = place(edit.range.end);
        Self {
            file: file.into(),
            line,
            column,
            end_line,
            end_column,
            text: edit.text.clone(),
            bytes: edit.range.clone(),
        }
    }
}
