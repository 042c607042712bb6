//! Unrolls the loops whose counters index a thread's own arrays.

use base::Line;
use tree_sitter::Node;

use super::expression::{ancestors, is_written, subscripted};
use super::file::{Edit, Function, has_word};
use crate::cuda::syntax::declared_name;
use crate::tree::{descendants, first_line};

const PRAGMA: &str = "#pragma unroll";

impl<'a> Function<'a> {
    /// The arrays of each thread that these lines name.
    pub fn local_arrays(&self, lines: &[Line]) -> Vec<&'a str> {
        let file = self.file;
        let mut names = Vec::new();
        for (whole, declarator) in self.arrays() {
            let Some(name) = declared_name(declarator).map(|it| file.text(it)) else {
                continue;
            };
            let is_named = file
                .mentions(self.node, name)
                .iter()
                .any(|it| lines.contains(&first_line(*it)));
            if is_named && !has_word(file.text(whole), "__shared__") && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    pub fn unroll_loops_over(&self, arrays: &[&str]) -> Vec<Edit> {
        let mut loops = Vec::new();
        for mention in arrays
            .iter()
            .flat_map(|name| self.file.mentions(self.node, name))
        {
            let indices = subscripted(mention).1;
            for outer in ancestors(mention).filter(|it| it.kind() == "for_statement") {
                if !loops.contains(&outer) && indices.iter().any(|it| self.follows(*it, outer)) {
                    loops.push(outer);
                }
            }
        }
        loops.into_iter().filter_map(|it| self.unroll(it)).collect()
    }

    /// Whether an index names the loop's counter, or a variable of its body that does.
    fn follows(&self, index: Node, outer: Node) -> bool {
        let file = self.file;
        let update = outer
            .child_by_field_name("update")
            .into_iter()
            .flat_map(descendants);
        let mut names: Vec<_> = update
            .filter(|it| is_written(*it) && it.is_named())
            .map(|it| file.text(it))
            .collect();
        for declarator in descendants(outer).filter(|it| it.kind() == "init_declarator") {
            if names
                .iter()
                .any(|name| has_word(file.text(declarator), name))
            {
                names.extend(declared_name(declarator).map(|it| file.text(it)));
            }
        }
        names.iter().any(|name| has_word(file.text(index), name))
    }

    fn unroll(&self, outer: Node) -> Option<Edit> {
        let file = self.file;
        if let Some(range) = file.pragma_above(outer) {
            let pragma = &file.text[range.clone()];
            let code = pragma.split('/').next()?.trim_end();
            let count = code.split_once("unroll")?.1;
            let end = range.start + code.len();
            return (!count.is_empty()).then(|| Edit {
                range: end - count.len()..end,
                text: String::new(),
            });
        }
        let line_end = file.line_end();
        let indent = file.indent(outer);
        let own_indent = if file.text.contains(&format!("\n{PRAGMA}")) {
            ""
        } else {
            indent
        };
        Some(if file.starts_line(outer) {
            let start = file.line_start(outer.start_byte());
            Edit::insert(start, format!("{own_indent}{PRAGMA}{line_end}"))
        } else {
            Edit {
                range: file.text[..outer.start_byte()].trim_end().len()..outer.start_byte(),
                text: format!("{line_end}{own_indent}{PRAGMA}{line_end}{indent}"),
            }
        })
    }
}
