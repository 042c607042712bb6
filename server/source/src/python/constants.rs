//! The integers in a launch that the text alone decides.

use tree_sitter::Node;

use super::text_of;
use crate::tree::{descendants, parts};

/// Of names that stand for other names.
const MAX_DEPTH: usize = 16;

/// A number, or a tuple or list of up to three.
pub fn shape(text: &str, node: Node) -> Option<[u32; 3]> {
    let sides = match node.kind() {
        "tuple" | "list" => parts(node),
        _ => vec![node],
    };
    let mut shape = [1; 3];
    for (axis, side) in sides.into_iter().enumerate() {
        let side = u32::try_from(integer(text, side, 0)?).ok();
        *shape.get_mut(axis)? = side.filter(|&side| side > 0)?;
    }
    Some(shape)
}

fn integer(text: &str, node: Node, depth: usize) -> Option<i64> {
    if depth > MAX_DEPTH {
        return None;
    }
    let value = |node| integer(text, node, depth + 1);
    let field = |name| node.child_by_field_name(name);
    match node.kind() {
        "integer" => text_of(text, node).replace('_', "").parse().ok(),
        "parenthesized_expression" => value(*parts(node).first()?),
        "identifier" => value(only_value(text, node)?),
        "binary_operator" => {
            let left = value(field("left")?)?;
            let right = value(field("right")?)?;
            match field("operator")?.kind() {
                "+" => left.checked_add(right),
                "-" => left.checked_sub(right),
                "*" => left.checked_mul(right),
                "//" if right > 0 => Some(left.div_euclid(right)),
                _ => None,
            }
        }
        "call" => match (
            text_of(text, field("function")?),
            &parts(field("arguments")?)[..],
        ) {
            ("triton.cdiv" | "cute.ceil_div", &[left, right]) => {
                let right = value(right).filter(|&right| right > 0)?;
                Some(value(left)?.checked_add(right - 1)?.div_euclid(right))
            }
            ("tl.constexpr", &[only]) => value(only),
            _ => None,
        },
        _ => None,
    }
}

/// What a name is assigned, if the nearest scope that binds it does so once.
fn only_value<'tree>(text: &str, name: Node<'tree>) -> Option<Node<'tree>> {
    let ancestors = std::iter::successors(name.parent(), Node::parent);
    for scope in ancestors.filter(|it| matches!(it.kind(), "function_definition" | "module")) {
        let is_namesake =
            |it: &Node| it.kind() == "identifier" && text_of(text, *it) == text_of(text, name);
        let bindings: Vec<_> = descendants(scope)
            .filter(is_namesake)
            .filter(is_bound)
            .collect();
        match bindings[..] {
            [] => {}
            [only] => {
                let assignment = only.parent().filter(|it| it.kind() == "assignment");
                return assignment?.child_by_field_name("right");
            }
            _ => return None,
        }
    }
    None
}

fn is_bound(name: &Node) -> bool {
    name.parent().is_some_and(|parent| {
        let is_field = |field| parent.child_by_field_name(field) == Some(*name);
        match parent.kind() {
            "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause" => {
                is_field("left")
            }
            "default_parameter" | "typed_default_parameter" | "named_expression" => {
                is_field("name")
            }
            kind => {
                kind.contains("pattern") || kind.contains("parameter") || kind.contains("import")
            }
        }
    })
}
