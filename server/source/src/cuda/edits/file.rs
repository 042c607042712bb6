//! A parsed file and its functions, with the style that an edit should follow.

use std::ops::Range;
use std::sync::LazyLock;

use base::Line;
use regex::{Captures, Regex};
use tree_sitter::{Node, Tree};

use super::expression::{ancestors, operator_of};
use crate::cuda::outline::parse;
use crate::cuda::syntax::{declared_name, text_of};
use crate::tree::{self, descendants, parts};

/// Replaces some bytes of a text.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// Why there is no edit.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// The parser does not understand all of the function.
    Unparsed,
    /// The kernel does not declare the array once, with a fixed size.
    NotDeclared,
    /// On this line the name is used in a way that an edit cannot follow.
    OtherUse(Line),
    /// No index of a flat array multiplies by the length of a row.
    NoRows,
    /// A template's argument decides what would have to change.
    TemplateArgument,
    /// The function names `double`, so its doubles are meant.
    DeclaresDoubles,
    /// The host runs the function too.
    AlsoOnHost,
    /// Not every launch is in sight, or can be read.
    HiddenLaunch,
    NothingToChange,
}

pub struct File<'a> {
    pub(super) text: &'a str,
    tree: Tree,
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub(super) file: &'a File<'a>,
    pub(super) node: Node<'a>,
}

impl Edit {
    pub(super) fn replace(node: Node, text: impl Into<String>) -> Self {
        Self {
            range: node.byte_range(),
            text: text.into(),
        }
    }

    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self {
            range: at..at,
            text: text.into(),
        }
    }
}

/// `None` if two of the edits overlap. Those that start at one place keep their order.
pub fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    let mut sorted: Vec<_> = edits.iter().collect();
    sorted.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut edited = String::new();
    let mut copied = 0;
    for edit in sorted {
        edited += text.get(copied..edit.range.start)?;
        edited += &edit.text;
        copied = edit.range.end;
    }
    Some(edited + text.get(copied..)?)
}

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Option<Self> {
        // The grammar takes no pragma between a loop's head and its body.
        static PRAGMA: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^[ \t]*#[ \t]*pragma[^\r\n\\]*\r?$").unwrap());
        let blanked = PRAGMA.replace_all(text, |found: &Captures| " ".repeat(found[0].len()));
        Some(Self {
            text,
            tree: parse(&blanked).ok()?,
        })
    }

    pub fn function_on(&self, line: Line) -> Result<Function<'_>, Obstacle> {
        let mut functions = self.nodes().filter(|it| it.kind() == "function_definition");
        let node = functions.find(|it| tree::lines(*it).contains(&line));
        match node {
            Some(node) if !node.has_error() => Ok(Function { file: self, node }),
            _ => Err(Obstacle::Unparsed),
        }
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        descendants(self.root())
    }

    pub(super) fn text(&self, node: Node) -> &'a str {
        text_of(self.text, node)
    }

    /// Without white space, to compare with another.
    pub(super) fn spelling(&self, node: Node) -> String {
        self.text(node).split_whitespace().collect()
    }

    /// The identifiers below a node that spell the name.
    pub(super) fn mentions<'tree>(&self, scope: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
        let is_name = |node: &Node| node.kind() == "identifier" && self.text(*node) == name;
        descendants(scope).filter(is_name).collect()
    }

    /// The text of a macro that has the name as a word. The grammar leaves it unparsed.
    pub(super) fn macro_with(&self, name: &str) -> Option<Node<'_>> {
        let mut bodies = self.nodes().filter(|it| it.kind() == "preproc_arg");
        bodies.find(|body| has_word(self.text(*body), name))
    }

    pub(super) fn line_start(&self, byte: usize) -> usize {
        self.text[..byte].rfind('\n').map_or(0, |end| end + 1)
    }

    pub(super) fn indent(&self, node: Node) -> &'a str {
        let line = &self.text[self.line_start(node.start_byte())..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub(super) fn starts_line(&self, node: Node) -> bool {
        self.line_start(node.start_byte()) + self.indent(node).len() == node.start_byte()
    }

    pub(super) fn line_end(&self) -> &'static str {
        if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// The bytes of the `#pragma` on the line above a statement, from its `#` on.
    pub(super) fn pragma_above(&self, statement: Node) -> Option<Range<usize>> {
        let above = self.text[..statement.start_byte()].trim_end();
        let line = above[self.line_start(above.len())..].trim_start();
        let is_pragma = line.strip_prefix('#')?.trim_start().starts_with("pragma");
        is_pragma.then(|| above.len() - line.len()..above.len())
    }
}

impl<'a> Function<'a> {
    pub fn lines(&self) -> Range<Line> {
        tree::lines(self.node)
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        descendants(self.node)
    }

    pub(super) fn name(&self) -> Option<Node<'a>> {
        declared_name(self.node.child_by_field_name("declarator")?)
    }

    pub(super) fn template_parameters(&self) -> Vec<Node<'a>> {
        let template = self
            .node
            .parent()
            .filter(|it| it.kind() == "template_declaration");
        let list = template.and_then(|it| it.child_by_field_name("parameters"));
        list.map(parts).unwrap_or_default()
    }

    pub(super) fn template_names(&self) -> Vec<&'a str> {
        let name = |parameter: Node| {
            let named = ["declarator", "name"].map(|field| parameter.child_by_field_name(field));
            let name = named
                .into_iter()
                .flatten()
                .next()
                .or(parts(parameter).pop());
            name.map_or("", |name| self.file.text(name))
        };
        self.template_parameters().into_iter().map(name).collect()
    }

    /// With spaces around it, unless most of the function's sums have none.
    pub(super) fn operator(&self, sign: &str) -> String {
        let sums = self
            .nodes()
            .filter_map(operator_of)
            .filter(|it| it.kind() == "+");
        let is_spaced = |plus: &Node| self.file.text[..plus.start_byte()].ends_with(' ');
        let (spaced, tight): (Vec<_>, Vec<_>) = sums.partition(is_spaced);
        if spaced.len() >= tight.len() {
            format!(" {sign} ")
        } else {
            sign.into()
        }
    }

    /// Each array that it declares: the declaration, and the declarator with all its sides.
    pub(super) fn arrays(&self) -> Vec<(Node<'a>, Node<'a>)> {
        let is_array = |node: &Node| node.kind() == "array_declarator";
        let outermost = self
            .nodes()
            .filter(is_array)
            .filter(|it| !it.parent().is_some_and(|it| is_array(&it)));
        let with_declaration = |declarator: Node<'a>| {
            let whole = ancestors(declarator).find(|it| it.kind() != "init_declarator")?;
            (whole.kind() == "declaration").then_some((whole, declarator))
        };
        outermost.filter_map(with_declaration).collect()
    }
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|own| own == word)
}
