//! The kernels of a Python file, and whether Triton's code fits their text. Python is never run.

mod constants;
pub mod helion;
mod kernels;
pub mod languages;

use std::hash::{Hash, Hasher};

use base::Line;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use tree_sitter::Node;

pub use self::kernels::{ArrayType, Kernel};
use super::definition::Definition;
use super::tree::{self, Unparsed, descendants, first_line, parts};

/// The calls that no optimisation removes.
const LASTING_CALLS: [&str; 3] = ["tl.store", "tl.atomic_add", "tl.atomic_max"];

#[derive(Debug, Default)]
pub struct Outline {
    /// Triton's.
    pub functions: Vec<Function>,
    /// Those of the other languages.
    pub kernels: Vec<Kernel>,
    /// The parser gave up, so nothing is known of the file's kernels.
    pub has_timed_out: bool,
    /// The positions that newer versions of Triton can give: where an operation starts, in bytes
    /// from 1.
    operations: FxHashSet<Position>,
    /// Those of older versions: where any expression starts, in bytes from the column of its `def`.
    expressions: FxHashSet<Position>,
}

#[derive(Debug)]
pub struct Function {
    pub definition: Definition,
    /// Of its text, and of the functions and constants of the file that it uses.
    pub fingerprint: u64,
    /// The statements that must have left code.
    stores: Vec<std::ops::Range<Line>>,
}

pub type Position = (Line, u32);

/// The first line below an edit, before and after it.
#[derive(Debug, Clone, Copy)]
pub struct Shift {
    compiled: Line,
    present: Line,
}

/// It costs next to nothing, so a file with no GPU code is never parsed.
pub fn may_have_kernels(text: &str) -> bool {
    let has_triton = text.contains("jit") && (text.contains("triton") || text.contains("gluon"));
    has_triton || !languages::imported_by(text).is_empty()
}

impl Outline {
    pub fn new(text: &str) -> Self {
        if !may_have_kernels(text) {
            return Self::default();
        }
        let tree = match tree::parse(&tree_sitter_python::LANGUAGE.into(), text) {
            Ok(tree) => tree,
            Err(cause) => {
                return Self {
                    has_timed_out: cause == Unparsed::TimedOut,
                    ..Self::default()
                };
            }
        };
        let lines = text.lines().collect::<Vec<_>>();
        let globals = globals(text, tree.root_node());
        let mut outline = Self {
            kernels: kernels::all(text, &lines, tree.root_node(), &globals),
            ..Self::default()
        };
        for decorated in descendants(tree.root_node()).filter(|node| is_jit_function(text, *node)) {
            let indent = decorated.start_position().column;
            for node in descendants(decorated).filter(Node::is_named) {
                let line = first_line(node);
                let column = node.start_position().column;
                outline
                    .expressions
                    .insert((line, column.saturating_sub(indent) as u32));
                if is_operation(node) {
                    outline.operations.insert((line, column as u32 + 1));
                }
            }
            outline
                .functions
                .extend(function(text, &lines, decorated, &globals));
        }
        outline
    }

    /// The innermost kernel of another language than Triton that has this line.
    pub fn kernel_at(&self, line: Line) -> Option<&Kernel> {
        let mut kernels = self.kernels.iter();
        kernels.rfind(|kernel| kernel.definition.lines.contains(&line))
    }

    /// Whether code with these `.loc` positions in this file, in their order, can be of the
    /// function as it stands.
    ///
    /// Triton gives each instruction the start of an expression, so nearly any edit leaves a
    /// position where none starts. An edit that moves nothing, such as `+` to `-`, is not seen.
    pub fn fits(&self, function: &Function, positions: &[Position]) -> bool {
        let definition = &function.definition;
        let header = definition.lines.start.through(definition.name_line);
        let starts_here = positions
            .first()
            .is_some_and(|(line, _)| header.contains(line));
        let has_code =
            |lines: &std::ops::Range<Line>| positions.iter().any(|(line, _)| lines.contains(line));
        let all_fit = |starts| are_among(positions, starts);
        starts_here
            && function.stores.iter().all(has_code)
            && (all_fit(&self.operations) || all_fit(&self.expressions))
    }

    /// The edit above the function after which the positions fit, if there is one.
    pub fn shift(&self, function: &Function, positions: &[Position]) -> Option<Shift> {
        let own = &function.definition;
        let (compiled_name_line, _) = positions.first()?;
        let lines = own.name_line.index() as isize - compiled_name_line.index() as isize;
        // The functions that it calls have moved with it, unless the edit is below them.
        let starts = self.functions.iter().map(|it| it.definition.lines.start);
        for present in starts.rev().filter(|&start| start <= own.lines.start) {
            let compiled = Line::from_index(present.index().checked_add_signed(-lines)?);
            let shift = Shift { compiled, present };
            let moved = |&(line, column): &Position| (shift.present_line(line), column);
            if self.fits(function, &positions.iter().map(moved).collect::<Vec<_>>()) {
                return Some(shift);
            }
        }
        None
    }
}

impl Shift {
    fn present_line(self, line: Line) -> Line {
        match line.index().checked_sub(self.compiled.index()) {
            Some(below) => self.present.down(below),
            None => line,
        }
    }

    /// For a line below the edit.
    pub fn compiled_line(self, line: Line) -> Line {
        self.compiled.down(line.index()).up(self.present.index())
    }

    /// A text with the functions where they were. Lines that the edit removed are blank.
    pub fn undo(self, text: &str) -> String {
        let above = text.lines().take(self.present.index());
        let above = above.chain(std::iter::repeat(""));
        let below = text.lines().skip(self.present.index());
        let lines = above.take(self.compiled.index()).chain(below);
        lines.collect::<Vec<_>>().join("\n")
    }
}

fn are_among(positions: &[Position], starts: &FxHashSet<Position>) -> bool {
    let mut previous = None;
    positions.iter().all(|&(line, column)| {
        // LLVM counts the lines of an inline assembly block as if they were the source's.
        let continues_assembly = previous.replace((line, column)) == Some((line.up(1), column));
        column == 0 || continues_assembly || starts.contains(&(line, column))
    })
}

fn is_operation(node: Node) -> bool {
    !matches!(
        node.kind(),
        "identifier" | "integer" | "float" | "true" | "false" | "none"
    )
}

fn text_of<'a>(text: &'a str, node: Node) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn is_jit_function(text: &str, node: Node) -> bool {
    is_decorated_with(text, node, &["@jit", "triton.jit", "gluon.jit"])
}

/// With a decorator whose name has one of these ends.
fn is_decorated_with(text: &str, node: Node, ends: &[&str]) -> bool {
    let is_wanted = |part: &Node| {
        let name = text_of(text, *part)
            .split(['(', '#'])
            .next()
            .unwrap_or_default()
            .trim_end();
        part.kind() == "decorator" && ends.iter().any(|end| name.ends_with(end))
    };
    node.kind() == "decorated_definition" && parts(node).iter().any(is_wanted)
}

fn function(
    text: &str,
    lines: &[&str],
    decorated: Node,
    globals: &FxHashMap<&str, Node>,
) -> Option<Function> {
    let own = decorated.child_by_field_name("definition")?;
    let name = own.child_by_field_name("name")?;
    let parameter_name = |parameter| {
        let name = descendants(parameter).find(|it| it.kind() == "identifier");
        name.map_or("", |name| text_of(text, name)).to_string()
    };
    let parameters = parts(own.child_by_field_name("parameters")?).into_iter();
    let passed = parameters.filter(|parameter| !text_of(text, *parameter).contains("constexpr"));
    let definition = Definition {
        name: text_of(text, name).into(),
        name_line: first_line(name),
        lines: tree::lines(decorated),
        parameters: passed.map(parameter_name).collect(),
        comment: tree::launch_comment(lines, first_line(decorated), first_line(name), "#"),
    };
    // After a `return`, a constant condition may have left the rest out.
    let may_return =
        |statement: &Node| descendants(*statement).any(|it| it.kind() == "return_statement");
    let is_store = |statement: &Node| {
        LASTING_CALLS
            .iter()
            .any(|call| text_of(text, *statement).starts_with(call))
    };
    let reached = parts(own.child_by_field_name("body")?)
        .into_iter()
        .take_while(|it| !may_return(it));
    let stores = reached.filter(is_store).map(tree::lines).collect();
    Some(Function {
        definition,
        fingerprint: fingerprint(text, own, globals),
        stores,
    })
}

/// The functions and variables at the top of the file. Decorators are left out: they choose
/// configurations.
fn globals<'a, 'tree>(text: &'a str, module: Node<'tree>) -> FxHashMap<&'a str, Node<'tree>> {
    let named = |statement: Node<'tree>| {
        let own = statement
            .child_by_field_name("definition")
            .or_else(|| statement.named_child(0))?;
        let name = own
            .child_by_field_name("name")
            .or_else(|| own.child_by_field_name("left"))?;
        Some((text_of(text, name), own))
    };
    parts(module).into_iter().filter_map(named).collect()
}

fn fingerprint(text: &str, function: Node, globals: &FxHashMap<&str, Node>) -> u64 {
    let mut hasher = FxHasher::default();
    let mut unread = vec![function];
    let mut seen = FxHashSet::default();
    while let Some(node) = unread.pop() {
        for token in descendants(node).filter(|it| it.child_count() == 0 && !it.is_extra()) {
            let word = text_of(text, token);
            (word, token.start_position().column).hash(&mut hasher);
            if let Some(&global) = globals.get(word)
                && seen.insert(word)
            {
                unread.push(global);
            }
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "import triton\nSCALE = 2\n\n# ptx-lsp: n=64\n@triton.autotune(configs=[], key=[])\n@triton.jit  # noqa\n\
                        def scale(X, n: int, B: tl.constexpr = 8):\n    i = tl.arange(0, B)\n    \
                        tl.store(X + i, tl.load(X + i * n) * SCALE)\n\n@numba.jit\ndef host(): pass\n";

    fn fits(text: &str, positions: &[(u32, u32)]) -> bool {
        let outline = Outline::new(text);
        let positions: Vec<_> = positions
            .iter()
            .map(|&(line, column)| (Line::from_number(line).unwrap(), column))
            .collect();
        outline.fits(&outline.functions[0], &positions)
    }

    #[test]
    fn only_tritons_functions_are_listed() {
        let [function] = &Outline::new(TEXT).functions[..] else {
            panic!()
        };
        let Definition {
            name,
            name_line,
            lines,
            parameters,
            comment,
        } = &function.definition;
        let found = format!("{name} {name_line} {lines:?} {parameters:?} {comment:?}");
        assert_eq!(
            found,
            r##"scale 7 5..10 ["X", "n"] Some((4, "# ptx-lsp: n=64"))"##
        );
    }

    #[test]
    fn positions_fit_only_the_text_that_they_are_of() {
        let positions = [(7, 0), (8, 9), (9, 33), (9, 21), (10, 21), (9, 5)];
        assert!(fits(TEXT, &positions));
        assert!(fits(&TEXT.replace('\n', "\r\n"), &positions));
        assert!(fits(TEXT, &[(7, 0), (8, 21), (9, 4)]), "columns from 0");
        assert!(
            fits(&TEXT.replace("pass", "return 1"), &positions),
            "another function changed"
        );

        assert!(!fits(&TEXT.replace("i * n", "i"), &positions));
        assert!(!fits(&format!("import os\n\n\n{TEXT}"), &positions));
        assert!(!fits(
            &TEXT.replace("SCALE)\n", "SCALE)\n    pass\n    tl.store(X, 0)\n"),
            &positions
        ));
    }

    #[test]
    fn the_fingerprint_follows_what_the_function_uses() {
        let of = |from, to| Outline::new(&TEXT.replace(from, to)).functions[0].fingerprint;
        let own = of("", "");
        assert_eq!(
            [
                of("pass", "return 1"),
                of("key=[]", "key=['n']"),
                of("(0, B)", "(0, B) # all")
            ],
            [own; 3]
        );
        assert_ne!(of("i * n", "i + n"), own);
        assert_ne!(of("SCALE = 2", "SCALE = 3"), own);
    }
}
