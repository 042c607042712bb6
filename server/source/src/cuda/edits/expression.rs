//! The forms of expressions that edits look for.

use tree_sitter::Node;

use super::file::File;
use crate::tree::{descendants, parts};

pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

pub fn is_field(node: Node, field: &str) -> bool {
    node.parent().and_then(|it| it.child_by_field_name(field)) == Some(node)
}

/// Of a binary expression.
pub fn operator_of(node: Node<'_>) -> Option<Node<'_>> {
    let is_binary = node.kind() == "binary_expression";
    is_binary.then(|| node.child_by_field_name("operator"))?
}

/// `a`, `b` and `c` of `a + b + c`. Anything else is its own only operand.
pub fn operands<'tree>(node: Node<'tree>, sign: &str) -> Vec<Node<'tree>> {
    if operator_of(node).is_none_or(|operator| operator.kind() != sign) {
        return vec![node];
    }
    parts(node)
        .into_iter()
        .flat_map(|side| operands(side, sign))
        .collect()
}

/// The whole of `name[i][j]`, and its indices. With no subscript it is the name itself.
pub fn subscripted(name: Node<'_>) -> (Node<'_>, Vec<Node<'_>>) {
    let mut whole = name;
    let mut indices = Vec::new();
    while let Some(parent) = whole.parent()
        && parent.kind() == "subscript_expression"
        && is_field(whole, "argument")
        && let Some([index]) = parent.child_by_field_name("indices").map(parts).as_deref()
    {
        indices.push(*index);
        whole = parent;
    }
    (whole, indices)
}

/// The `&x` around an expression, through parentheses.
pub fn address_of(node: Node<'_>) -> Option<Node<'_>> {
    let outer = ancestors(node).find(|it| it.kind() != "parenthesized_expression")?;
    is_prefixed(outer, "&").then_some(outer)
}

/// Whether it is `*x` or `&x`.
pub fn is_prefixed(node: Node, sign: &str) -> bool {
    node.kind() == "pointer_expression" && node.child(0).is_some_and(|it| it.kind() == sign)
}

/// What is inside parentheses or a cast.
pub fn unwrapped<'tree>(file: &File, node: Node<'tree>) -> Option<Node<'tree>> {
    match node.kind() {
        "parenthesized_expression" => parts(node).pop(),
        "cast_expression" => node.child_by_field_name("value"),
        "call_expression" if callee(file, node).contains("_cast<") => {
            parts(node.child_by_field_name("arguments")?).pop()
        }
        _ => None,
    }
}

/// Of a call, as it is written.
pub fn callee<'a>(file: &File<'a>, call: Node) -> &'a str {
    call.child_by_field_name("function")
        .map_or("", |it| file.text(it))
}

/// Whether it may be written twice.
pub fn is_pure(node: Node) -> bool {
    let acts = [
        "assignment_expression",
        "update_expression",
        "call_expression",
    ];
    !descendants(node).any(|it| acts.contains(&it.kind()))
}

pub fn is_written(node: Node) -> bool {
    node.parent().is_some_and(|parent| match parent.kind() {
        "assignment_expression" => is_field(node, "left"),
        kind => kind == "update_expression",
    })
}

pub fn is_primary(node: Node) -> bool {
    let kinds = [
        "identifier",
        "number_literal",
        "field_expression",
        "parenthesized_expression",
        "subscript_expression",
        "call_expression",
    ];
    kinds.contains(&node.kind())
}

/// Whether ` + 1` can follow it.
pub fn binds_as_sum(node: Node) -> bool {
    let signs = ["+", "-", "*", "/", "%"];
    is_primary(node) || operator_of(node).is_some_and(|it| signs.contains(&it.kind()))
}

/// Its text, in parentheses unless it is one piece.
pub fn enclosed(file: &File, node: Node) -> String {
    if is_primary(node) {
        file.text(node).into()
    } else {
        format!("({})", file.text(node))
    }
}
