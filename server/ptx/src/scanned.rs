//! What the scan finds in one chunk. Offsets count from the chunk's start.

use std::ops::Range;
use std::sync::Arc;

/// The kind of text that the scan is in.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Code,
    /// In a `.section` of debug data.
    Section,
    /// In a long initialiser.
    Initializer,
    /// In what cuobjdump prints around a module.
    Dump,
}

#[derive(Debug, Default, PartialEq)]
pub struct Scanned {
    pub start_mode: Mode,
    pub bytes: u32,
    pub line_breaks: u32,
    pub spans: Vec<Span>,
    pub headers: Vec<Header>,
    /// The spans that declare `.extern` variables.
    pub extern_spans: Vec<u32>,
    /// `.version`, `.target` and `.file`.
    pub module_directives: Vec<LineDirective>,
    /// Apart from the statements, so that builds with and without line info have the same ones.
    pub locs: Vec<LineDirective>,
    /// Offsets of each `/*` that nothing closes.
    pub unclosed_comments: Vec<u32>,
    pub has_comment_end: bool,
    /// The change in brace depth over the chunk, and the lowest that it gets on the way.
    pub net_depth: i64,
    pub least_depth: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    /// Of the text without comments and white space.
    pub hash: u64,
    pub start: u32,
    pub end: u32,
    pub line: u32,
    pub extra_lines: u16,
    pub kind: StatementKind,
    pub lacks_semicolon: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatementKind {
    Instruction,
    Label,
    Open,
    Close,
    /// Variables, and the other directives that end in a semicolon.
    Declaration,
    /// A variable up to the `=` of an initialiser too long to be worth reading.
    DeclarationHead,
    /// A function up to its body, or a prototype.
    Header,
    /// A directive that takes no semicolon.
    Directive,
    /// Text that starts as no statement does.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    pub span: u32,
    pub name: Arc<str>,
    pub name_start: u32,
    pub is_entry: bool,
    pub has_body: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LineDirective {
    /// The span after it.
    pub next_span: u32,
    pub range: Range<u32>,
}

impl Scanned {
    /// Adds what follows from the text and the spans.
    pub fn finish(mut self, text: &[u8]) -> Self {
        let is_break = |&at: &usize| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n');
        let mut breaks = memchr::memchr2_iter(b'\n', b'\r', text).filter(is_break);
        let mut line = 0;
        let mut next_break = breaks.next();
        let mut line_at = |offset: u32| {
            while next_break.is_some_and(|at| at < offset as usize) {
                line += 1;
                next_break = breaks.next();
            }
            line
        };
        for span in &mut self.spans {
            span.line = line_at(span.start);
            span.extra_lines = (line_at(span.end) - span.line)
                .try_into()
                .unwrap_or(u16::MAX);
            self.net_depth += span.kind.depth_change();
            self.least_depth = self.least_depth.min(self.net_depth);
        }
        self.bytes = text.len() as u32;
        self.line_breaks = line_at(self.bytes);
        self.has_comment_end = memchr::memmem::find(text, b"*/").is_some();
        self.spans.shrink_to_fit();
        self.locs.shrink_to_fit();
        self
    }
}

impl StatementKind {
    pub fn depth_change(self) -> i64 {
        i64::from(self == Self::Open) - i64::from(self == Self::Close)
    }
}
