//! From a syntax tree's expression to an [`Expression`], through the local variables that it names.

use std::cell::Cell;
use std::sync::Arc;

use tree_sitter::Node;

use super::constant::{Expression, OPERATORS, integer_literal, size_of_type};
use super::{declared_name, text_of};
use crate::tree::{descendants, parts};

/// For one expression, with the variables that it is made of.
const MAX_NODES: u32 = 200;
const INTEGER_TYPES: [&str; 9] = [
    "int", "unsigned", "long", "short", "size_t", "dim3", "auto", "bool", "uint",
];

pub struct Lowering<'a> {
    text: &'a str,
    /// The functions of the file that have a reference parameter, through which they can change a
    /// variable.
    changers: &'a [&'a str],
    nodes: Cell<u32>,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, changers: &'a [&'a str]) -> Self {
        Self {
            text,
            changers,
            nodes: Cell::new(0),
        }
    }

    pub fn expression(&self, node: Node) -> Expression {
        self.nodes.set(self.nodes.get() + 1);
        if self.nodes.get() > MAX_NODES || node.has_error() {
            return Expression::Unknown;
        }
        self.try_expression(node).unwrap_or(Expression::Unknown)
    }

    /// What a declarator starts its variable with.
    pub fn initial_value(&self, declaration: Node, declarator: Node) -> Option<Expression> {
        let kind = self.text(declaration.child_by_field_name("type")?);
        if !is_integer_type(kind) {
            return None;
        }
        let value = declarator
            .child_by_field_name("value")
            .or_else(|| declarator.child_by_field_name("default_value"));
        // `dim3 block(X, Y);` reads as the declaration of a function.
        let value = value.or_else(|| {
            declarator
                .child_by_field_name("parameters")
                .filter(|_| kind == "dim3")
        });
        let value = value.or_else(|| declaration.child_by_field_name("default_value"))?;
        match value.kind() {
            "argument_list" | "parameter_list" | "initializer_list" => self.constructed(value),
            _ => Some(self.expression(value)),
        }
    }

    fn try_expression(&self, node: Node) -> Option<Expression> {
        let field = |name| node.child_by_field_name(name);
        let lowered = |name| field(name).map(|part| self.expression(part));
        match node.kind() {
            "number_literal" => integer_literal(self.text(node)).map(Expression::Number),
            "true" | "false" => Some(Expression::Number((node.kind() == "true").into())),
            "identifier" | "type_identifier" => Some(self.variable(node)),
            // In a template's arguments and in `dim3 block(X)`, a name reads as a type.
            "parenthesized_expression" | "type_descriptor" | "parameter_declaration" => {
                match parts(node)[..] {
                    [only] => Some(self.expression(only)),
                    _ => None,
                }
            }
            "binary_expression" => self.binary(
                self.text(field("operator")?),
                field("left")?,
                field("right")?,
            ),
            "conditional_expression" => {
                let all = [
                    lowered("condition")?,
                    lowered("consequence")?,
                    lowered("alternative")?,
                ];
                Some(Expression::Conditional(Arc::new(all)))
            }
            "cast_expression" if is_integer_type(self.text(field("type")?)) => lowered("value"),
            "field_expression" => {
                let index = ["x", "y", "z"]
                    .iter()
                    .position(|name| Some(*name) == field("field").map(|it| self.text(it)))?;
                Some(Expression::Dimension(Arc::new(lowered("argument")?), index))
            }
            "sizeof_expression" => {
                let name = self
                    .text(field("type").or(field("value"))?)
                    .trim_matches(['(', ')', ' ']);
                Some(
                    size_of_type(name)
                        .map_or_else(|| Expression::SizeOf(name.into()), Expression::Number),
                )
            }
            "initializer_list" => self.constructed(node),
            "compound_literal_expression" if self.text(field("type")?) == "dim3" => {
                self.constructed(field("value")?)
            }
            "call_expression" => self.call(self.text(field("function")?), field("arguments")?),
            _ => None,
        }
    }

    fn binary(&self, operator: &str, left: Node, right: Node) -> Option<Expression> {
        let operator = OPERATORS.iter().find(|known| **known == operator)?;
        Some(Expression::Binary(
            operator,
            Arc::new([self.expression(left), self.expression(right)]),
        ))
    }

    fn call(&self, function: &str, arguments: Node) -> Option<Expression> {
        let function = function.trim_start_matches("std::");
        let cast_to = function
            .strip_prefix("static_cast<")
            .and_then(|rest| rest.strip_suffix('>'));
        match parts(arguments)[..] {
            [left, right] if function == "min" || function == "max" => {
                self.binary(function, left, right)
            }
            _ if is_integer_type(cast_to.unwrap_or(function)) => self.constructed(arguments),
            _ => None,
        }
    }

    fn constructed(&self, list: Node) -> Option<Expression> {
        match parts(list)[..] {
            [only] => Some(self.expression(only)),
            [x, y] => Some(Expression::Dim3(Arc::new([
                self.expression(x),
                self.expression(y),
                Expression::Number(1),
            ]))),
            [x, y, z] => Some(Expression::Dim3(Arc::new(
                [x, y, z].map(|part| self.expression(part)),
            ))),
            _ => None,
        }
    }

    /// By the nearest declaration before it.
    fn variable(&self, used: Node) -> Expression {
        let name = self.text(used);
        for scope in std::iter::successors(used.parent(), Node::parent) {
            if matches!(scope.kind(), "translation_unit" | "declaration_list") {
                break;
            }
            if let Some(found) = self.declared_in(scope, name, used) {
                return found;
            }
        }
        Expression::Global(name.into())
    }

    fn declared_in(&self, scope: Node, name: &str, used: Node) -> Option<Expression> {
        let names_it = |field| {
            let list = scope.child_by_field_name(field);
            list.is_some_and(|list| {
                descendants(list).any(|it| it.child_count() == 0 && self.text(it) == name)
            })
        };
        match scope.kind() {
            "template_declaration" => {
                names_it("parameters").then(|| Expression::TemplateParameter(name.into()))
            }
            "function_definition" | "lambda_expression" | "for_range_loop" => {
                names_it("declarator").then_some(Expression::Unknown)
            }
            _ => {
                let mut declarations = self.declarations_of(scope, name);
                declarations.retain(|(_, it)| {
                    it.end_byte() <= used.start_byte() || it.kind() == "field_identifier"
                });
                let (declaration, declarator) = declarations.pop()?;
                let is_certain = declaration.parent() == Some(scope)
                    && (is_constant(self.text, declaration)
                        || !self.may_change(scope, name, declaration));
                Some(
                    is_certain
                        .then(|| self.initial_value(declaration, declarator))
                        .flatten()
                        .unwrap_or(Expression::Unknown),
                )
            }
        }
    }

    /// With those under an `#if`, each with its declarator.
    fn declarations_of<'tree>(
        &self,
        scope: Node<'tree>,
        name: &str,
    ) -> Vec<(Node<'tree>, Node<'tree>)> {
        let mut found = Vec::new();
        let mut unread = parts(scope);
        while let Some(node) = unread.pop() {
            if node.kind().starts_with("preproc_") {
                unread.extend(parts(node));
            } else if matches!(node.kind(), "declaration" | "field_declaration") {
                let mut cursor = node.walk();
                let declarators = node.children_by_field_name("declarator", &mut cursor);
                let own = declarators
                    .filter(|it| declared_name(*it).is_some_and(|it| self.text(it) == name));
                found.extend(own.map(|declarator| (node, declarator)));
            }
        }
        found.reverse();
        found
    }

    fn may_change(&self, scope: Node, name: &str, declaration: Node) -> bool {
        let is_use = |node: &Node| node.kind() == "identifier" && self.text(*node) == name;
        let mut uses = descendants(scope)
            .filter(is_use)
            .filter(|it| it.start_byte() >= declaration.end_byte());
        declaration.kind() == "field_declaration" || uses.any(|used| self.is_written(used))
    }

    fn is_written(&self, used: Node) -> bool {
        let place = used
            .parent()
            .filter(|it| it.kind() == "field_expression")
            .unwrap_or(used);
        let Some(parent) = place.parent() else {
            return false;
        };
        let is_field = |name| parent.child_by_field_name(name) == Some(place);
        match parent.kind() {
            "assignment_expression" => is_field("left"),
            "update_expression" | "pointer_expression" | "ERROR" => true,
            // As in `std::cin >> threads`.
            "binary_expression" => is_field("right") && self.text(parent).contains("cin"),
            "init_declarator" => parent
                .named_child(0)
                .is_some_and(|it| it.kind() == "reference_declarator"),
            "argument_list" => parent
                .parent()
                .is_some_and(|call| self.may_change_arguments(call)),
            _ => false,
        }
    }

    /// A function from another file is taken to change its arguments if it is not called for its
    /// result.
    fn may_change_arguments(&self, call: Node) -> bool {
        let Some(function) = call.child_by_field_name("function").map(|it| self.text(it)) else {
            return false;
        };
        let is_launch = parts(call)
            .iter()
            .any(|it| it.kind() == "kernel_call_syntax");
        let is_statement = call
            .parent()
            .is_some_and(|it| it.kind() == "expression_statement");
        let only_reads = is_launch || function.ends_with("printf");
        self.changers.contains(&function) || is_statement && !only_reads
    }

    fn text(&self, node: Node) -> &'a str {
        text_of(self.text, node)
    }
}

pub fn is_constant(text: &str, declaration: Node) -> bool {
    parts(declaration)
        .iter()
        .any(|part| matches!(text_of(text, *part), "const" | "constexpr"))
}

fn is_integer_type(name: &str) -> bool {
    let name = name.trim_start_matches("std::");
    let is_sized = name.trim_start_matches('u').starts_with("int") && name.ends_with("_t");
    is_sized
        || name
            .split_whitespace()
            .all(|word| INTEGER_TYPES.contains(&word))
}
