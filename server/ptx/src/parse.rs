//! Runs tree-sitter on a chunk when something needs it, and finds syntax errors.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use base::cancellation;
use parking_lot::Mutex;
use tree_sitter::{Node, Parser, Tree};

use super::document::{Document, PlacedChunk, Statement};
use super::lower::lower;
use super::scanned::{Scanned, Span, StatementKind};
use super::shapes::ValidShapes;
use super::syntax::{Parsed, Syntax, SyntaxError};

const MAX_STATEMENT_BYTES: u32 = 1 << 20;
/// The chunks whose syntax is kept, over all documents: half a megabyte of text.
const KEPT_CHUNKS: usize = 32;

static RECENTLY_PARSED: Mutex<VecDeque<Arc<Parsed>>> = Mutex::new(VecDeque::new());

/// Frees the syntax of chunks that an edit has replaced, or whose file is closed.
pub fn forget_unused_syntax() {
    // Only its chunk has a weak reference to it.
    RECENTLY_PARSED
        .lock()
        .retain(|parsed| Arc::weak_count(parsed) > 0);
}

impl Statement<'_> {
    /// Parses its whole chunk, which is the quicker way where neighbours are wanted too.
    pub fn syntax(&self) -> Arc<Syntax> {
        self.document.parsed(self.placed)[self.index - self.placed.statement].clone()
    }

    /// Parses no more than this statement.
    pub fn syntax_alone(&self) -> Arc<Syntax> {
        match self.placed.chunk.parsed.lock().upgrade() {
            Some(parsed) => parsed[self.index - self.placed.statement].clone(),
            None => Arc::new(parse_alone(&self.text(), self.span).0),
        }
    }
}

impl Document {
    /// In order.
    pub fn syntax_errors(&self) -> Vec<SyntaxError> {
        if !self.is_ptx() {
            return Vec::new();
        }
        let mut errors = self.brace_errors();
        for placed in &self.chunks {
            cancellation::checkpoint();
            errors.extend(
                self.errors_in(placed)
                    .iter()
                    .map(|error| error.clone().moved_by(placed.byte)),
            );
        }
        errors.sort_by_key(|error| error.range.start);
        errors
    }

    pub(super) fn errors_in<'a>(&self, placed: &'a PlacedChunk) -> &'a [SyntaxError] {
        placed
            .chunk
            .errors
            .get_or_init(|| errors_of(&self.text(placed.bytes()), &placed.chunk.scanned))
    }

    fn parsed(&self, placed: &PlacedChunk) -> Arc<Parsed> {
        let mut slot = placed.chunk.parsed.lock();
        slot.upgrade().unwrap_or_else(|| {
            let parsed = Arc::new(parse_chunk(
                &self.text(placed.bytes()),
                &placed.chunk.scanned,
            ));
            *slot = Arc::downgrade(&parsed);
            forget_unused_syntax();
            let mut kept = RECENTLY_PARSED.lock();
            kept.truncate(KEPT_CHUNKS - 1);
            kept.push_front(parsed.clone());
            parsed
        })
    }

    /// A fragment may be cut anywhere, so only a module with a header must balance.
    fn brace_errors(&self) -> Vec<SyntaxError> {
        if self.modules()[0].version.is_none() {
            return Vec::new();
        }
        let error = |index, message: &str| SyntaxError {
            range: self.statement(index).range(),
            message: message.into(),
        };
        let mut errors = Vec::new();
        let mut outside_start = 0;
        // An empty body at the end, so that the text after the last function is searched too.
        let end = self.statement_count()..self.statement_count();
        for (body, is_closed) in self
            .functions()
            .iter()
            .map(|f| (&f.statements, f.is_closed))
            .chain([(&end, true)])
        {
            let mut depth = 0;
            let stray = self
                .statements(outside_start..body.start)
                .find(|statement| {
                    depth += statement.kind().depth_change();
                    depth < 0
                });
            if let Some(brace) = stray {
                errors.push(error(brace.index, "this `}` closes nothing"));
            }
            if !is_closed {
                errors.push(error(body.start + 1, "this `{` is never closed"));
            }
            outside_start = body.end;
        }
        errors
    }
}

/// Each statement is parsed alone, so that its error cannot spread to its neighbours.
fn errors_of(text: &str, scanned: &Scanned) -> Vec<SyntaxError> {
    thread_local! {
        static VALID_SHAPES: RefCell<ValidShapes> = RefCell::default();
    }
    let unclosed = |&at: &u32| SyntaxError {
        range: at as usize..at as usize + 2,
        message: "this comment is never closed".into(),
    };
    let mut errors: Vec<_> = scanned.unclosed_comments.iter().map(unclosed).collect();
    VALID_SHAPES.with_borrow_mut(|shapes| {
        for span in scanned
            .spans
            .iter()
            .copied()
            .chain(debug_spans(text, scanned))
        {
            let statement = &text[bytes(&span)];
            let parse = || parse_alone(statement, &span).1;
            let error = if span.lacks_semicolon {
                parse()
            } else {
                shapes.check(statement, parse)
            };
            if let Some(error) = error {
                errors.push(error.moved_by(span.start as usize));
            }
        }
    });
    errors
}

/// `.loc` and `.file`, which are no statements of the document.
fn debug_spans<'a>(text: &'a str, scanned: &'a Scanned) -> impl Iterator<Item = Span> + 'a {
    let is_file = |range: &&Range<u32>| text[range.start as usize..].starts_with(".file");
    let files = scanned
        .module_directives
        .iter()
        .map(|directive| &directive.range)
        .filter(is_file);
    scanned
        .locs
        .iter()
        .map(|loc| &loc.range)
        .chain(files)
        .map(|range| Span {
            hash: 0,
            start: range.start,
            end: range.end,
            line: 0,
            extra_lines: 0,
            kind: StatementKind::Directive,
            lacks_semicolon: false,
        })
}

fn parse_chunk(text: &str, scanned: &Scanned) -> Parsed {
    // With braces blanked a chunk is a flat list of statements, wherever in a function it starts.
    let mut flat = vec![b' '; text.len()];
    for span in scanned
        .spans
        .iter()
        .filter(|span| is_whole(span, &text[bytes(span)]))
    {
        flat[bytes(span)].copy_from_slice(text[bytes(span)].as_bytes());
    }
    let tree = parse(&flat);
    let nodes: Vec<_> = tree.root_node().children(&mut tree.walk()).collect();
    let read = |span: &Span| {
        let found = nodes
            .binary_search_by_key(&(span.start as usize), Node::start_byte)
            .map(|index| nodes[index]);
        match found
            .ok()
            .filter(|node| node.byte_range() == bytes(span) && !node.has_error())
        {
            Some(node) => lower(node, text),
            None => parse_alone(&text[bytes(span)], span).0,
        }
    };
    scanned.spans.iter().map(read).map(Arc::new).collect()
}

/// Whether it can stand in a flat list without swallowing what follows.
fn is_whole(span: &Span, text: &str) -> bool {
    use StatementKind::*;
    let ends_itself = matches!(span.kind, Instruction | Declaration | Label | Directive)
        || span.kind == Header && text.ends_with(';');
    ends_itself && !span.lacks_semicolon && span.end - span.start <= MAX_STATEMENT_BYTES
}

fn parse_alone(text: &str, span: &Span) -> (Syntax, Option<SyntaxError>) {
    let error = |range, message: String| Some(SyntaxError { range, message });
    let first_character = 0..text.chars().next().map_or(0, char::len_utf8);
    let last_character =
        text.len() - text.chars().next_back().map_or(0, char::len_utf8)..text.len();
    match span.kind {
        StatementKind::Open | StatementKind::Close => return (Syntax::Other, None),
        _ if span.end - span.start > MAX_STATEMENT_BYTES => {
            return (
                Syntax::Broken,
                error(
                    first_character,
                    "this statement is longer than the limit of 1 MiB".into(),
                ),
            );
        }
        _ => {}
    }
    let closed = format!("{text}\n;");
    let tree = parse(closed.as_bytes());
    let root = tree.root_node();
    if let Some(fault) = first_fault(root) {
        let range = fault.start_byte()..fault.end_byte().min(text.len());
        if !range.is_empty() && !fault.is_missing() {
            let shown: String = text[range.clone()]
                .chars()
                .take_while(|c| !c.is_whitespace())
                .take(40)
                .collect();
            return (
                Syntax::Broken,
                error(
                    range.start..range.start + shown.len(),
                    format!("unexpected `{shown}`"),
                ),
            );
        }
        let at = fault.start_byte().min(last_character.start);
        let range = at..at + text[at..].chars().next().map_or(0, char::len_utf8);
        let what = if fault.is_named() {
            "an operand or name".into()
        } else {
            format!("`{}`", fault.kind())
        };
        return (Syntax::Broken, error(range, format!("expected {what}")));
    }
    let syntax = root
        .named_child(0)
        .map_or(Syntax::Other, |node| lower(node, &closed));
    if span.lacks_semicolon {
        return (syntax, error(last_character, "expected `;`".into()));
    }
    (syntax, None)
}

/// The first missing token, or the token at which an erroneous stretch went wrong.
fn first_fault(root: Node) -> Option<Node> {
    if !root.has_error() {
        return None;
    }
    let mut node = root;
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    // An error node that covers the statement from its start holds the good tokens, then the bad
    // one.
    let last = || {
        node.children(&mut node.walk())
            .filter(|child| child.end_byte() < root.end_byte())
            .last()
    };
    Some(if node.start_byte() == 0 {
        last().unwrap_or(node)
    } else {
        node
    })
}

fn parse(text: &[u8]) -> Tree {
    thread_local! {
        static PARSER: RefCell<Parser> = {
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_ptx::LANGUAGE.into()).expect("the grammar is built for this tree-sitter");
            RefCell::new(parser)
        };
    }
    PARSER
        .with_borrow_mut(|parser| parser.parse(text, None))
        .expect("the parser has a language and no time limit")
}

fn bytes(span: &Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::*;

    fn check_errors(text: &str, expected: Expect) {
        let document = Document::new(text);
        let describe = |error: SyntaxError| {
            let line = document.rope().byte_to_line(error.range.start) + 1;
            format!(
                "{line} {:?}: {}\n",
                document.text(error.range),
                error.message
            )
        };
        expected.assert_eq(
            &document
                .syntax_errors()
                .into_iter()
                .map(describe)
                .collect::<String>(),
        );
    }

    #[test]
    fn the_tour_has_no_error() {
        check_errors(
            include_str!("../../../examples/tour/before/tour.sm_70.ptx"),
            expect![""],
        );
    }

    #[test]
    fn each_mistake_is_reported_on_its_line_alone() {
        check_errors(
            ".version 8.0\n.entry k() {\nadd.u32 %r1,, %r2, 1;\nmov.u32 %r1, 2\nld.u32 %r1, [%rd1;\nadd.u32 %r1 %r2, 1;\n\
             mov.u32 %r1,\n.reg .b32;\n.loc 1\n?!\nret; /* never\n}\n}\n.entry open() {",
            expect![[r#"
                3 ",": unexpected `,`
                4 "2": expected `;`
                5 ";": expected `]`
                6 "%r2": unexpected `%r2`
                7 ",": unexpected `,`
                8 ";": expected an operand or name
                9 "1": expected an operand or name
                10 "!": unexpected `!`
                11 "/*": this comment is never closed
                13 "}": this `}` closes nothing
                14 "{": this `{` is never closed
            "#]],
        );
    }

    #[test]
    fn a_remembered_shape_hides_no_error() {
        const WORDS: &str = "%r1 %p % %1 a ab a1 _ _a $ $a call generic inlined_at function_name 0 17 1e 1.5 0x 0xF 0f3F800000 \
            0f3F 0d0000000000000000 0b1 .x .b0 .u32 .const .sp::2 .loc : :: , [ ] ( ) { } + - | ! @ < > = ? ;";
        let words: Vec<_> = WORDS.split(' ').chain([" "]).collect();
        let tour = Document::new(include_str!("../../../examples/tour/before/tour.sm_70.ptx"));
        let mut random = fastrand::Rng::with_seed(1);
        let mut shapes = ValidShapes::default();
        let mut spared = 0;
        for _ in 0..20_000 {
            let statement = tour.statement(random.usize(..30));
            let phrase = statement.phrase();
            let mut text = statement.text().into_owned();
            let start = statement.range().start;
            let word = &phrase.words[random.usize(..phrase.words.len())];
            let other: String = (0..random.usize(1..3))
                .map(|_| words[random.usize(..words.len())])
                .collect();
            text.replace_range(word.range.start - start..word.range.end - start, &other);
            let error = parse_alone(&text, statement.span).1;
            spared += 1;
            let remembered = shapes.check(&text, || {
                spared -= 1;
                error.clone()
            });
            assert_eq!(remembered, error, "{text}");
        }
        assert!(spared > 1000, "{spared}");
    }

    #[test]
    fn syntax_is_freed_once_its_document_is_gone() {
        let document = Document::new("ret;");
        let syntax = Arc::downgrade(&document.statement(0).syntax());
        drop(document);
        forget_unused_syntax();
        assert_eq!(syntax.strong_count(), 0);
    }

    #[test]
    fn a_file_that_is_not_ptx_has_no_errors() {
        check_errors(&"<p>A chapter</p>\n".repeat(20), expect![""]);
    }
}
