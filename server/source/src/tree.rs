//! What the readers of both languages need of a syntax tree.

use std::ops::Range;
use std::time::{Duration, Instant};

use base::Line;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// A larger file is generated, and is not parsed.
pub const MAX_PARSED_BYTES: usize = 4 << 20;
/// Recovery from errors can take quadratic time.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Why a text has no tree.
#[derive(Debug, PartialEq)]
pub enum Unparsed {
    TooLarge,
    /// A busy or sleeping machine is enough for that, so another try may succeed.
    TimedOut,
}

pub fn parse(language: &Language, text: &str) -> Result<Tree, Unparsed> {
    parse_within(language, text, TIME_LIMIT)
}

fn parse_within(language: &Language, text: &str, time: Duration) -> Result<Tree, Unparsed> {
    if text.len() > MAX_PARSED_BYTES {
        return Err(Unparsed::TooLarge);
    }
    let mut parser = Parser::new();
    parser
        .set_language(language)
        .expect("the grammar fits the library");
    let started = Instant::now();
    let mut is_late = |_: &ParseState| started.elapsed() >= time;
    let options = ParseOptions::new().progress_callback(&mut is_late);
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    parser
        .parse_with_options(&mut read, None, Some(options))
        .ok_or(Unparsed::TimedOut)
}

/// The node and all below it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut is_done = false;
    std::iter::from_fn(move || {
        let found = (!is_done).then(|| cursor.node())?;
        if !cursor.goto_first_child() {
            while !is_done && !cursor.goto_next_sibling() {
                is_done = !cursor.goto_parent();
            }
        }
        Some(found)
    })
}

/// Without punctuation and comments.
pub fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|part| !part.is_extra())
        .collect()
}

pub fn first_line(node: Node) -> Line {
    Line::from_index(node.start_position().row)
}

pub fn lines(node: Node) -> Range<Line> {
    first_line(node).through(Line::from_index(node.end_position().row))
}

/// Among the comment lines just above a definition, or between its first line and its name.
pub fn launch_comment(
    text: &[&str],
    first: Line,
    name: Line,
    opener: &str,
) -> Option<(Line, String)> {
    let comment_on =
        |line: Line| Some((line, text.get(line.index())?.trim().strip_prefix(opener)?));
    let inside = Line::each(first..name).filter_map(comment_on);
    let above = Line::each(Line::FIRST..first).rev().map_while(comment_on);
    let (line, comment) = inside
        .chain(above)
        .find(|(_, comment)| comment.to_lowercase().contains("ptx-lsp:"))?;
    Some((line, format!("{opener}{comment}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parse_that_is_cut_short_says_so() {
        let language = tree_sitter_python::LANGUAGE.into();
        let text = "x = 1\n".repeat(1000);
        let cut_short = parse_within(&language, &text, Duration::ZERO);
        assert_eq!(cut_short.err(), Some(Unparsed::TimedOut));
        assert!(parse_within(&language, &text, Duration::MAX).is_ok());
    }
}
