//! Names and text in the CUDA grammar's trees.

use tree_sitter::Node;

use crate::tree::{descendants, parts};

/// The name inside pointers, references, namespaces and template arguments.
pub fn declared_name(declarator: Node<'_>) -> Option<Node<'_>> {
    let inner = |node: &Node<'_>| node.kind().ends_with("identifier") && node.child_count() == 0;
    let mut node = declarator;
    while !inner(&node) {
        let named = node
            .child_by_field_name("declarator")
            .or_else(|| node.child_by_field_name("name"));
        node = named.or_else(|| {
            if node.kind().ends_with("declarator") {
                parts(node).pop()
            } else {
                None
            }
        })?;
    }
    Some(node)
}

/// `run` of `ns::run<4>` and of `runner.run`.
pub fn last_name(callee: &str) -> &str {
    let plain = callee.split('<').next().unwrap_or_default();
    plain
        .rsplit([':', '.', '>'])
        .next()
        .unwrap_or_default()
        .trim()
}

pub fn parameters_of(function: Node<'_>) -> Vec<Node<'_>> {
    let declarator = function.child_by_field_name("declarator");
    let signature =
        declarator.and_then(|it| descendants(it).find(|it| it.kind() == "function_declarator"));
    let list = signature.and_then(|it| it.child_by_field_name("parameters"));
    list.map(parts).unwrap_or_default()
}

pub fn text_of<'a>(text: &'a str, node: Node) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
