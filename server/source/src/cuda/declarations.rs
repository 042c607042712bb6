//! The declarations of shared arrays, as they are written.

use base::Line;
use tree_sitter::Node;

use super::constant::Expression;
use super::lower::Lowering;
use super::syntax::{declared_name, text_of};
use crate::tree::{first_line, parts};

#[derive(Debug)]
pub(super) struct Declaration {
    pub name: String,
    pub line: Line,
    pub element_type: String,
    /// Each as it is written, and as a value.
    pub sides: Vec<(String, Expression)>,
    /// The function that it stands in, and the names of that one's template parameters.
    pub function: Option<String>,
    pub template_parameters: Vec<String>,
}

pub(super) fn arrays_in(text: &str, lowering: &Lowering, declaration: Node) -> Vec<Declaration> {
    let Some(element_type) = declaration.child_by_field_name("type") else {
        return Vec::new();
    };
    let qualifies = |part: &Node| text_of(text, *part) == "__shared__";
    if !parts(declaration).iter().any(qualifies) {
        return Vec::new();
    }
    let around = |kind| {
        std::iter::successors(declaration.parent(), Node::parent).find(|it| it.kind() == kind)
    };
    let function = around("function_definition")
        .and_then(|it| declared_name(it.child_by_field_name("declarator")?));
    let parameters =
        around("template_declaration").and_then(|it| it.child_by_field_name("parameters"));
    let last_word = |parameter: Node| {
        let head = text_of(text, parameter)
            .split('=')
            .next()
            .unwrap_or_default();
        head.split_whitespace()
            .next_back()
            .unwrap_or_default()
            .to_string()
    };
    let array = |mut declarator: Node| {
        let mut sides = Vec::new();
        while declarator.kind() == "array_declarator" {
            let size = declarator.child_by_field_name("size")?;
            sides.insert(0, (text_of(text, size).to_string(), lowering.lower(size)));
            declarator = declarator.child_by_field_name("declarator")?;
        }
        (!sides.is_empty()).then(|| Declaration {
            name: text_of(text, declarator).into(),
            line: first_line(declarator),
            element_type: text_of(text, element_type).into(),
            sides,
            function: function.map(|name| text_of(text, name).into()),
            template_parameters: parameters
                .map(parts)
                .unwrap_or_default()
                .into_iter()
                .map(last_word)
                .collect(),
        })
    };
    let mut cursor = declaration.walk();
    declaration
        .children_by_field_name("declarator", &mut cursor)
        .filter_map(array)
        .collect()
}
