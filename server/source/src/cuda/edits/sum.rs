//! Keeps in a register what a loop keeps updating in global memory.

use base::Line;
use tree_sitter::Node;

use super::expression::{
    address_of, ancestors, callee, is_field, is_pure, is_written, subscripted,
};
use super::file::{Edit, Function, has_word};
use crate::cuda::syntax::{declared_name, parameters_of};
use crate::tree::{descendants, first_line};

const NAMES: [&str; 4] = ["sum", "acc", "total", "running"];
/// Around these, another thread may count on seeing the element.
const ORDERING_CALLS: [&str; 4] = ["sync", "fence", "atomic", "wait"];

pub struct Sum<'a> {
    pub pointer: &'a str,
    /// The index of that parameter.
    pub parameter: usize,
    pub line: Line,
    pub edits: Vec<Edit>,
}

impl<'a> Function<'a> {
    /// Each is right only if no other pointer leads to the element.
    pub fn sums(&self) -> Vec<Sum<'a>> {
        let mut sums = Vec::new();
        for (index, parameter) in parameters_of(self.node).into_iter().enumerate() {
            sums.extend(self.sum_through(parameter, index));
        }
        sums
    }

    fn sum_through(&self, parameter: Node<'a>, index: usize) -> Option<Sum<'a>> {
        let file = self.file;
        let declarator = parameter.child_by_field_name("declarator")?;
        let name = declared_name(declarator)?;
        let is_plain_pointer =
            declarator.kind() == "pointer_declarator" && name.parent() == Some(declarator);
        if !is_plain_pointer || has_word(file.text(parameter), "volatile") {
            return None;
        }
        let pointer = file.text(name);
        let mut elements = Vec::new();
        for mention in file.mentions(self.node.child_by_field_name("body")?, pointer) {
            let (element, indices) = subscripted(mention);
            let is_element = indices.len() == 1 && address_of(element).is_none();
            // With a second pointer into the buffer, its other uses would be out of sight.
            if !is_element && !is_written(mention) {
                return None;
            }
            elements.push(element);
        }
        let (update, outer) = elements
            .iter()
            .find_map(|&it| Some((it, self.loop_around(it, &elements)?)))?;
        let kind = file.text(parameter.child_by_field_name("type")?);
        Some(Sum {
            pointer,
            parameter: index,
            line: first_line(update),
            edits: self.move_out_of(outer, update, &elements, kind)?,
        })
    }

    /// The outermost loop in which each trip updates this one element of its buffer.
    fn loop_around(&self, element: Node<'a>, elements: &[Node]) -> Option<Node<'a>> {
        let index = element.child_by_field_name("indices")?;
        let reads_memory = descendants(index)
            .any(|it| matches!(it.kind(), "subscript_expression" | "pointer_expression"));
        if !is_written(element) || !is_pure(index) || reads_memory {
            return None;
        }
        let statement = element
            .parent()?
            .parent()
            .filter(|it| it.kind() == "expression_statement")?;
        let unconditional =
            ancestors(statement).take_while(|it| is_loop(*it) || it.kind() == "compound_statement");
        unconditional
            .filter(|it| is_loop(*it))
            .take_while(|it| self.leaves_alone(*it, element, elements))
            .last()
    }

    fn leaves_alone(&self, outer: Node, element: Node, elements: &[Node]) -> bool {
        let file = self.file;
        let is_another = |other: &Node| {
            is_inside(*other, outer) && file.spelling(*other) != file.spelling(element)
        };
        let disturbs = |node: Node| match node.kind() {
            "return_statement" | "goto_statement" | "gnu_asm_expression" => true,
            "call_expression" => ORDERING_CALLS
                .iter()
                .any(|it| callee(file, node).contains(it)),
            "identifier" if has_word(file.text(element), file.text(node)) => {
                let place = node
                    .parent()
                    .filter(|it| it.kind() == "field_expression")
                    .unwrap_or(node);
                is_written(place) || is_field(node, "declarator") || address_of(place).is_some()
            }
            _ => false,
        };
        !elements.iter().any(is_another) && !descendants(outer).any(disturbs)
    }

    fn move_out_of(
        &self,
        outer: Node,
        update: Node,
        elements: &[Node],
        kind: &str,
    ) -> Option<Vec<Edit>> {
        let file = self.file;
        let is_taken = |name: &str| {
            !file.mentions(self.node, name).is_empty() || file.macro_with(name).is_some()
        };
        let name = NAMES.into_iter().find(|name| !is_taken(name))?;
        let element = file.text(update);
        let new_line = format!("{}{}", file.line_end(), file.indent(outer));
        let parent = outer.parent()?;
        let before = std::iter::successors(outer.prev_sibling(), Node::prev_sibling)
            .find(|it| !it.is_extra())?;
        let needs_braces = parent.kind() != "compound_statement";
        if !file.starts_line(outer) {
            return None;
        }

        let mut edits = Vec::new();
        if needs_braces {
            edits.push(Edit::insert(before.end_byte(), " {"));
        }
        let mut just_before = elements
            .iter()
            .filter(|it| !needs_braces && is_inside(**it, before));
        match (just_before.next(), just_before.next()) {
            (Some(&start), None)
                if is_plain_store(start, before)
                    && file.spelling(start) == file.spelling(update) =>
            {
                edits.push(Edit::replace(start, format!("{kind} {name}")));
            }
            _ => {
                let first = file
                    .pragma_above(outer)
                    .map_or(outer.start_byte(), |it| it.start);
                let text = format!(
                    "{}{kind} {name} = {element};{}",
                    file.indent(outer),
                    file.line_end()
                );
                edits.push(Edit::insert(file.line_start(first), text));
            }
        }
        let inside = elements.iter().filter(|it| is_inside(**it, outer));
        edits.extend(inside.map(|it| Edit::replace(*it, name)));
        let mut store = format!("{new_line}{element} = {name};");
        if needs_braces {
            store += &format!("{}{}}}", file.line_end(), file.indent(parent));
        }
        let comment = file.text[outer.end_byte()..]
            .lines()
            .next()
            .filter(|it| it.trim().starts_with("//"));
        edits.push(Edit::insert(
            outer.end_byte() + comment.map_or(0, str::len),
            store,
        ));
        Some(edits)
    }
}

fn is_loop(node: Node) -> bool {
    matches!(
        node.kind(),
        "for_statement" | "while_statement" | "do_statement"
    )
}

fn is_inside(node: Node, outer: Node) -> bool {
    outer.byte_range().contains(&node.start_byte())
}

/// Whether the statement is `element = ...;`.
fn is_plain_store(element: Node, statement: Node) -> bool {
    statement.kind() == "expression_statement"
        && statement.start_byte() == element.start_byte()
        && element.next_sibling().is_some_and(|it| it.kind() == "=")
}
