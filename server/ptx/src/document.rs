//! An immutable snapshot of a PTX text. An edit makes a new one that shares the chunks it did not
//! touch.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use base::{Line, cancellation};
use ropey::Rope;

use super::chunk::Chunk;
use super::items::Outline;
use super::scan::{self, MAX_INITIALIZER_BYTES, Window};
use super::scanned::{Mode, Scanned, Span, StatementKind};

pub struct Document {
    rope: Rope,
    pub(super) chunks: Vec<PlacedChunk>,
    pub(super) outline: Outline,
    /// Whether this is PTX at all.
    pub(super) is_ptx: OnceLock<bool>,
}

/// A chunk and where it starts in this snapshot.
#[derive(Clone)]
pub(super) struct PlacedChunk {
    pub chunk: Arc<Chunk>,
    pub byte: usize,
    pub line: usize,
    pub statement: usize,
}

/// An instruction, label, brace, declaration or directive, other than `.loc` and `.file`.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub(super) document: &'a Document,
    pub(super) placed: &'a PlacedChunk,
    pub(super) span: &'a Span,
    /// Its place among the document's statements.
    pub index: usize,
}

impl Document {
    pub fn new(text: &str) -> Self {
        let scan = || scan::scan_whole(text);
        let rope = || Rope::from_str(text);
        let (scanned, rope) = if text.len() < scan::LONG_BYTES {
            (scan(), rope())
        } else {
            base::parallel::both(scan, rope)
        };
        Self::from_chunks(rope, scanned.into_iter().map(new_chunk))
    }

    /// The range must lie on character boundaries.
    pub fn edit(&self, range: Range<usize>, text: &str) -> Self {
        let mut rope = self.rope.clone();
        let start = rope.byte_to_char(range.start);
        rope.remove(start..rope.byte_to_char(range.end));
        rope.insert(start, text);
        if self.chunks.is_empty() {
            return Self::new(text);
        }

        let moved = |byte: usize| byte + text.len() - range.len();
        let around = rope
            .bytes_at(range.start.saturating_sub(1))
            .take(text.len() + 2)
            .collect::<Vec<_>>();
        let first =
            self.first_to_rescan(range.start, memchr::memmem::find(&around, b"*/").is_some());
        let base = self.chunks[first].byte;
        let untouched = self.chunk_at(range.end) + 1;
        // The window grows until the scan reaches a boundary from which the old chunks still hold.
        let mut extra = 2;
        let scanned = loop {
            let (inside, outside) =
                self.chunks[untouched..].split_at(extra.min(self.chunks.len() - untouched));
            let end = outside
                .first()
                .map_or(rope.len_bytes(), |placed| moved(placed.byte));
            let stops: Vec<_> = inside
                .iter()
                .map(|p| (moved(p.byte) - base, p.chunk.scanned.start_mode))
                .collect();
            let window = Window {
                text: &Cow::from(rope.byte_slice(base..end)),
                mode: self.chunks[first].chunk.scanned.start_mode,
                stops: &stops,
                ends_document: outside.is_empty(),
                comment_end_follows: outside
                    .iter()
                    .any(|placed| placed.chunk.scanned.has_comment_end),
            };
            match scan::scan(&window) {
                Some(scanned) => break scanned,
                None => extra *= 4,
            }
        };

        let end = base
            + scanned
                .iter()
                .map(|chunk| chunk.bytes as usize)
                .sum::<usize>();
        let kept_after = self.chunks[untouched..]
            .iter()
            .skip_while(|placed| moved(placed.byte) < end);
        let mut scanned = scanned.into_iter().peekable();
        let is_unchanged = |placed: &&PlacedChunk| {
            let before_edit = placed.bytes().end <= range.start;
            placed.byte < base
                || before_edit
                    && scanned
                        .next_if(|new| *new == placed.chunk.scanned)
                        .is_some()
        };
        let kept_before = self.chunks.iter().take_while(is_unchanged).count();
        let old = |placed: &PlacedChunk| placed.chunk.clone();
        let chunks = self.chunks[..kept_before]
            .iter()
            .map(old)
            .chain(scanned.map(new_chunk))
            .chain(kept_after.map(old));
        Self::from_chunks(rope, chunks)
    }

    pub fn rope(&self) -> &Rope {
        &self.rope
    }

    pub fn text(&self, range: Range<usize>) -> Cow<'_, str> {
        // Most ranges lie in one leaf, where slicing the rope would count characters and lines for
        // nothing.
        let (leaf, start, ..) = self.rope.chunk_at_byte(range.start);
        leaf.get(range.start - start..range.end - start)
            .map_or_else(|| self.rope.byte_slice(range).into(), Cow::from)
    }

    pub fn line_at(&self, offset: usize) -> Line {
        Line::of_byte(&self.rope, offset)
    }

    /// The bytes of a line without its line break.
    pub fn line_range(&self, line: Line) -> Range<usize> {
        let start = self.rope.line_to_byte(line.index());
        let mut end = self.rope.line_to_byte(line.down(1).index());
        while end > start && matches!(self.rope.byte(end - 1), b'\n' | b'\r') {
            end -= 1;
        }
        start..end
    }

    pub fn statement_count(&self) -> usize {
        self.chunks
            .last()
            .map_or(0, |placed| placed.statements().end)
    }

    pub fn statement(&self, index: usize) -> Statement<'_> {
        let placed = &self.chunks[self.chunk_of_statement(index)];
        Statement {
            document: self,
            placed,
            span: &placed.chunk.scanned.spans[index - placed.statement],
            index,
        }
    }

    pub fn statements(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Statement<'_>> + Clone {
        self.chunks_of(range.clone())
            .iter()
            .flat_map(move |placed| {
                cancellation::checkpoint();
                let own = placed.statements();
                (range.start.max(own.start)..range.end.min(own.end)).map(move |index| Statement {
                    document: self,
                    placed,
                    span: &placed.chunk.scanned.spans[index - own.start],
                    index,
                })
            })
    }

    /// The statements that have a byte in the range.
    pub fn statements_in(&self, bytes: Range<usize>) -> Range<usize> {
        let count = |byte: usize, is_before: fn(&Span, usize) -> bool| {
            self.chunks.get(self.chunk_at(byte)).map_or(0, |placed| {
                placed.statement
                    + placed
                        .chunk
                        .scanned
                        .spans
                        .partition_point(|span| is_before(span, byte - placed.byte))
            })
        };
        let start = count(bytes.start, |span, byte| span.end as usize <= byte);
        start..count(bytes.end, |span, byte| (span.start as usize) < byte).max(start)
    }

    /// The statements that have a byte on the lines. Lines past the end have none.
    pub fn statements_on(&self, lines: Range<Line>) -> Range<usize> {
        let byte = |line: Line| {
            self.rope
                .line_to_byte(line.index().min(self.rope.len_lines()))
        };
        self.statements_in(byte(lines.start)..byte(lines.end))
    }

    /// The statement that holds the offset or ends at it.
    pub fn statement_at(&self, offset: usize) -> Option<Statement<'_>> {
        self.statements(self.statements_in(offset.saturating_sub(1)..offset + 1))
            .next_back()
    }

    /// For each chunk that holds any of the statements, a cache key and all of the chunk's
    /// statements. The key's address stays the same until the chunk is edited, and is not reused
    /// while a clone of the key is held.
    pub fn pieces(
        &self,
        statements: Range<usize>,
    ) -> impl Iterator<Item = (&Arc<impl Send + Sync + use<>>, Range<usize>)> {
        self.chunks_of(statements)
            .iter()
            .map(|placed| (&placed.chunk, placed.statements()))
    }

    pub(super) fn chunks_of(&self, statements: Range<usize>) -> &[PlacedChunk] {
        if statements.is_empty() || self.chunks.is_empty() {
            return &[];
        }
        &self.chunks[self.chunk_of_statement(statements.start)
            ..=self.chunk_of_statement(statements.end - 1)]
    }

    pub(super) fn chunk_of_statement(&self, index: usize) -> usize {
        cancellation::checkpoint();
        self.chunks
            .partition_point(|placed| placed.statement <= index)
            .saturating_sub(1)
    }

    pub(super) fn chunk_at(&self, byte: usize) -> usize {
        cancellation::checkpoint();
        self.chunks
            .partition_point(|placed| placed.byte <= byte)
            .saturating_sub(1)
    }

    /// The scan looks ahead, so an edit can change how earlier text is cut.
    fn first_to_rescan(&self, byte: usize, adds_comment_end: bool) -> usize {
        let mut first = self.chunk_at(byte.saturating_sub(2 * MAX_INITIALIZER_BYTES));
        let is_blank =
            |scanned: &Scanned| scanned.spans.is_empty() && scanned.start_mode == Mode::Code;
        while first > 0 && is_blank(&self.chunks[first].chunk.scanned) {
            first -= 1;
        }
        let is_unclosed = |placed: &PlacedChunk| !placed.chunk.scanned.unclosed_comments.is_empty();
        if adds_comment_end && let Some(chunk) = self.chunks[..first].iter().position(is_unclosed) {
            return self.first_to_rescan(self.chunks[chunk].byte, false);
        }
        first
    }

    fn from_chunks(rope: Rope, chunks: impl Iterator<Item = Arc<Chunk>>) -> Self {
        let mut byte = 0;
        let mut line = 0;
        let mut statement = 0;
        let place = |chunk: Arc<Chunk>| {
            let placed = PlacedChunk {
                chunk,
                byte,
                line,
                statement,
            };
            byte = placed.bytes().end;
            statement = placed.statements().end;
            line += placed.chunk.scanned.line_breaks as usize;
            placed
        };
        Self {
            rope,
            chunks: chunks.map(place).collect(),
            outline: Outline::default(),
            is_ptx: OnceLock::new(),
        }
    }
}

impl PlacedChunk {
    pub fn bytes(&self) -> Range<usize> {
        self.byte..self.byte + self.chunk.scanned.bytes as usize
    }

    pub fn statements(&self) -> Range<usize> {
        self.statement..self.statement + self.chunk.scanned.spans.len()
    }

    pub fn absolute(&self, range: &Range<u32>) -> Range<usize> {
        self.byte + range.start as usize..self.byte + range.end as usize
    }
}

impl<'a> Statement<'a> {
    /// At most this many of the statements above it, the nearest first.
    pub fn preceding(&self, count: usize) -> impl Iterator<Item = Statement<'a>> + use<'a> {
        self.document
            .statements(self.index.saturating_sub(count)..self.index)
            .rev()
    }

    pub fn kind(&self) -> StatementKind {
        self.span.kind
    }

    pub fn is_instruction(&self) -> bool {
        self.span.kind == StatementKind::Instruction
    }

    /// Equal for statements that differ only in comments and white space.
    pub fn hash(&self) -> u64 {
        self.span.hash
    }

    pub fn range(&self) -> Range<usize> {
        self.placed.absolute(&(self.span.start..self.span.end))
    }

    pub fn line(&self) -> Line {
        Line::from_index(self.placed.line + self.span.line as usize)
    }

    pub fn last_line(&self) -> Line {
        self.line().down(self.span.extra_lines.into())
    }

    pub fn text(&self) -> Cow<'a, str> {
        self.document.text(self.range())
    }
}

fn new_chunk(scanned: Scanned) -> Arc<Chunk> {
    Arc::new(Chunk {
        scanned,
        ..Chunk::default()
    })
}

#[cfg(test)]
mod tests;
