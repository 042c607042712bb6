//! From a syntax tree's expression to an [`Expression`], through the local variables that it names.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

use super::constant::{
    Conversion, Expression, OPERATORS, Variable, float_literal, integer_literal, size_of_type,
};
use super::syntax::{declared_name, last_name, parameters_of, text_of};
use crate::tree::{descendants, parts};

/// For one expression, with the variables that it is made of.
const MAX_NODES: u32 = 200;
const INTEGER_TYPES: [&str; 8] = [
    "int", "unsigned", "long", "short", "size_t", "bool", "uint", "const",
];
/// How the names of library functions start that take no reference.
const READERS: [&str; 6] = ["cuda", "cublas", "mem", "free", "assert", "srand"];

pub struct Lowering<'a> {
    text: &'a str,
    /// The functions that the file declares.
    declared: FxHashSet<&'a str>,
    /// Those of them with a reference parameter, through which they can change a variable.
    changers: FxHashSet<&'a str>,
    /// The first byte that may change a variable, by the byte of its declaration.
    first_writes: RefCell<FxHashMap<usize, Option<usize>>>,
    nodes: Cell<u32>,
}

/// A local variable or a parameter.
struct Declaration<'tree> {
    scope: Node<'tree>,
    whole: Node<'tree>,
    declarator: Node<'tree>,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, root: Node) -> Self {
        let can_change = |parameter: &Node| {
            let is_reference = parameter
                .child_by_field_name("declarator")
                .is_some_and(|it| it.kind() == "reference_declarator");
            is_reference && !is_constant(text, *parameter)
        };
        let mut declared = FxHashSet::default();
        let mut changers = FxHashSet::default();
        for function in descendants(root).filter(|it| it.kind() == "function_declarator") {
            let Some(name) = declared_name(function) else {
                continue;
            };
            declared.insert(text_of(text, name));
            let parameters = function.child_by_field_name("parameters");
            if parameters.is_some_and(|it| parts(it).iter().any(can_change)) {
                changers.insert(text_of(text, name));
            }
        }
        Self {
            text,
            declared,
            changers,
            first_writes: RefCell::default(),
            nodes: Cell::new(0),
        }
    }

    pub fn lower(&self, node: Node) -> Expression {
        self.nodes.set(0);
        self.expression(node)
    }

    /// What a declarator outside any function starts its constant with.
    pub fn constant(&self, declaration: Node, declarator: Node) -> Option<Expression> {
        self.nodes.set(0);
        self.initial_value(declaration, declarator)
    }

    /// What a pointer to a function, or an array of arguments, was started with. Any other node
    /// stands for itself.
    pub fn referent<'tree>(&self, node: Node<'tree>) -> Node<'tree> {
        let node = self.without_casts(node);
        let name = self.text(node);
        let mut scopes = std::iter::successors(node.parent(), Node::parent);
        let declaration = scopes.find_map(|scope| self.declaration_in(scope, name, node));
        declaration
            .filter(|it| node.kind() == "identifier" && !self.is_assigned(it, name))
            .and_then(|it| it.declarator.child_by_field_name("value"))
            .map_or(node, |value| self.without_casts(value))
    }

    /// The variable that an element of `void *args[] = {&a, &n}` points to, as it is at the launch.
    pub fn pointee(&self, element: Node, launch: Node) -> Expression {
        self.nodes.set(0);
        let variable = self.without_casts(element);
        if variable.kind() == "identifier" && self.text(element).contains('&') {
            self.variable(variable, launch)
        } else {
            Expression::Unknown
        }
    }

    fn without_casts<'tree>(&self, mut node: Node<'tree>) -> Node<'tree> {
        loop {
            let field = |name| node.child_by_field_name(name);
            let is_cast = |function| self.text(function).contains("_cast<");
            let inner = match node.kind() {
                "cast_expression" => field("value"),
                "parenthesized_expression" => parts(node).pop(),
                "pointer_expression" if self.text(node).starts_with('&') => field("argument"),
                "call_expression" if field("function").is_some_and(is_cast) => {
                    field("arguments").and_then(|list| parts(list).pop())
                }
                _ => None,
            };
            match inner {
                Some(inner) => node = inner,
                None => return node,
            }
        }
    }

    fn expression(&self, node: Node) -> Expression {
        self.nodes.set(self.nodes.get() + 1);
        if self.nodes.get() > MAX_NODES || node.has_error() {
            return Expression::Unknown;
        }
        self.try_expression(node).unwrap_or(Expression::Unknown)
    }

    fn initial_value(&self, declaration: Node, declarator: Node) -> Option<Expression> {
        let kind = self.text(declaration.child_by_field_name("type")?);
        if is_indirect(declarator) {
            return None;
        }
        let value = declarator
            .child_by_field_name("value")
            .or_else(|| declarator.child_by_field_name("default_value"));
        // `dim3 block(X, Y);` reads as the declaration of a function.
        let value = value.or_else(|| {
            if kind == "dim3" {
                declarator.child_by_field_name("parameters")
            } else {
                None
            }
        });
        let value = value.or_else(|| declaration.child_by_field_name("default_value"))?;
        let value = match value.kind() {
            "argument_list" | "parameter_list" | "initializer_list" => self.constructed(value)?,
            _ => self.expression(value),
        };
        converted(kind, value)
    }

    fn try_expression(&self, node: Node) -> Option<Expression> {
        let field = |name| node.child_by_field_name(name);
        let lowered = |name| field(name).map(|part| self.expression(part));
        match node.kind() {
            "number_literal" => integer_literal(self.text(node))
                .map(Expression::Number)
                .or_else(|| float_literal(self.text(node)).map(Expression::Float)),
            "null" => Some(Expression::Number(0)),
            "unary_expression" if self.text(node).starts_with('-') => {
                let sides = [Expression::Number(0), lowered("argument")?];
                Some(Expression::Binary("-", Arc::new(sides)))
            }
            "true" | "false" => Some(Expression::Number((node.kind() == "true").into())),
            "identifier" | "type_identifier" => Some(self.variable(node, node)),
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
            "cast_expression" => converted(self.text(field("type")?), lowered("value")?),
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
            .split_once("_cast<")
            .and_then(|(_, rest)| rest.strip_suffix('>'));
        let name = last_name(function);
        let rounded =
            |conversion, of| Expression::Convert(conversion, Arc::new(self.expression(of)));
        match (name, &parts(arguments)[..]) {
            ("min" | "max", &[left, right]) => self.binary(name, left, right),
            ("ceil" | "ceilf", &[only]) => Some(rounded(Conversion::Ceiling, only)),
            ("floor" | "floorf", &[only]) => Some(rounded(Conversion::Floor, only)),
            _ if cast_to.is_some() || converted(function, Expression::Unknown).is_some() => {
                converted(cast_to.unwrap_or(function), self.constructed(arguments)?)
            }
            // A method depends on its object.
            _ if function.contains('.') || function.contains("->") => None,
            (_, all) => {
                let all = all.iter().map(|part| self.expression(*part));
                Some(Expression::Call(name.into(), all.collect()))
            }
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

    /// By the nearest declaration before it, with the value that it has at `at`.
    fn variable(&self, used: Node, at: Node) -> Expression {
        let name = self.text(used);
        for scope in std::iter::successors(used.parent(), Node::parent) {
            if matches!(scope.kind(), "translation_unit" | "declaration_list") {
                break;
            }
            if let Some(found) = self.declared_in(scope, used, at) {
                return found;
            }
        }
        Expression::Global(name.into())
    }

    fn declared_in(&self, scope: Node, used: Node, at: Node) -> Option<Expression> {
        let name = self.text(used);
        let declared_at = |node: Node| Variable {
            name: name.into(),
            declared_at: node.start_byte(),
        };
        let open = |node| Expression::Local(declared_at(node), Arc::new(Expression::Unknown));
        let mention_in = |field| {
            let mut names = descendants(scope.child_by_field_name(field)?);
            names.find(|it| it.child_count() == 0 && self.text(*it) == name)
        };
        match scope.kind() {
            "template_declaration" => {
                mention_in("parameters").map(|_| Expression::TemplateParameter(name.into()))
            }
            "lambda_expression" | "for_range_loop" => mention_in("declarator").map(open),
            "function_definition" => {
                let declarator = mention_in("declarator")?;
                let parameters = parameters_of(scope);
                let holds = |it: &Node| it.byte_range().contains(&declarator.start_byte());
                let Some(index) = parameters.iter().position(holds) else {
                    return Some(Expression::Unknown);
                };
                let whole = parameters[index];
                let declaration = Declaration {
                    scope,
                    whole,
                    declarator,
                };
                let is_pointer = whole
                    .child_by_field_name("declarator")
                    .is_some_and(is_indirect);
                if (is_pointer || !is_constant(self.text, whole))
                    && self.may_have_changed(&declaration, name, at)
                {
                    return Some(open(declarator));
                }
                let parameter = Expression::Parameter(declared_at(declarator), index);
                let kind = whole.child_by_field_name("type").map(|it| self.text(it));
                Some(if !is_pointer && kind.is_some_and(is_float_type) {
                    Expression::Convert(Conversion::Float, Arc::new(parameter))
                } else {
                    parameter
                })
            }
            _ => {
                let declaration = self.declaration_in(scope, name, used)?;
                let Declaration {
                    whole, declarator, ..
                } = declaration;
                let is_certain = whole.parent() == Some(scope)
                    && (is_constant(self.text, whole)
                        || !self.may_have_changed(&declaration, name, at));
                let value = if is_certain {
                    self.initial_value(whole, declarator)
                } else {
                    None
                };
                let value = Arc::new(value.unwrap_or(Expression::Unknown));
                Some(Expression::Local(declared_at(declarator), value))
            }
        }
    }

    fn declaration_in<'tree>(
        &self,
        scope: Node<'tree>,
        name: &str,
        used: Node,
    ) -> Option<Declaration<'tree>> {
        let is_visible = |(_, it): &(Node, Node)| {
            it.end_byte() <= used.start_byte() || it.kind() == "field_identifier"
        };
        let (whole, declarator) = self
            .declarations_of(scope, name)
            .into_iter()
            .rfind(is_visible)?;
        Some(Declaration {
            scope,
            whole,
            declarator,
        })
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

    fn uses<'tree>(
        &self,
        declaration: &Declaration<'tree>,
        name: &str,
    ) -> impl Iterator<Item = Node<'tree>> {
        let start = declaration.declarator.end_byte();
        descendants(declaration.scope).filter(move |node| {
            node.start_byte() >= start && self.text(*node) == name && node.kind() == "identifier"
        })
    }

    fn is_assigned(&self, declaration: &Declaration, name: &str) -> bool {
        let is_target = |used: Node| {
            let parent = used.parent();
            parent.is_some_and(|it| it.child_by_field_name("left") == Some(used))
        };
        self.uses(declaration, name).any(is_target)
    }

    /// A write after the use counts only if a loop or a later call can bring the use round again.
    fn may_have_changed(&self, declaration: &Declaration, name: &str, at: Node) -> bool {
        if declaration.whole.kind() == "field_declaration" {
            return true;
        }
        let first_write = *self
            .first_writes
            .borrow_mut()
            .entry(declaration.declarator.start_byte())
            .or_insert_with(|| {
                let mut uses = self.uses(declaration, name);
                Some(uses.find(|used| self.is_written(*used))?.start_byte())
            });
        let Some(first_write) = first_write else {
            return false;
        };
        let mut reach = at.start_byte();
        for around in std::iter::successors(at.parent(), Node::parent) {
            match around.kind() {
                "for_statement" | "for_range_loop" | "while_statement" | "do_statement" => {
                    reach = around.end_byte()
                }
                "lambda_expression" => return true,
                _ => {}
            }
            if around == declaration.scope {
                break;
            }
        }
        first_write < reach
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
            "update_expression" | "ERROR" => true,
            // A list of addresses is how `cudaLaunchKernel` takes its arguments.
            "pointer_expression" => {
                let mut around = std::iter::successors(parent.parent(), Node::parent);
                let holder = around.find(|it| it.kind() != "cast_expression");
                let list = holder.filter(|it| it.kind() == "initializer_list");
                let declaration = list.and_then(|it| it.parent()?.parent());
                !declaration.is_some_and(|it| self.text(it).starts_with("void"))
            }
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
        let function = last_name(function);
        let only_reads = is_launch
            || function.ends_with("printf")
            || self.declared.contains(function)
            || READERS.iter().any(|start| function.starts_with(start));
        self.changers.contains(function) || is_statement && !only_reads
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

/// Whether a declarator is of a pointer, a reference or an array.
fn is_indirect(declarator: Node) -> bool {
    let inner = match declarator.kind() {
        "init_declarator" => declarator.child_by_field_name("declarator"),
        _ => Some(declarator),
    };
    let kinds = [
        "pointer_declarator",
        "reference_declarator",
        "array_declarator",
    ];
    inner.is_some_and(|it| kinds.contains(&it.kind()))
}

/// The value as one of this type. `None` for a type that is no number, `dim3` or pointer.
pub fn converted(kind: &str, value: Expression) -> Option<Expression> {
    if matches!(kind, "dim3" | "auto") || kind.ends_with('*') {
        Some(value)
    } else if is_integer_type(kind) {
        Some(Expression::Convert(Conversion::Integer, Arc::new(value)))
    } else if is_float_type(kind) {
        Some(Expression::Convert(Conversion::Float, Arc::new(value)))
    } else {
        None
    }
}

fn is_float_type(name: &str) -> bool {
    matches!(name, "float" | "double")
}

fn is_integer_type(name: &str) -> bool {
    let name = name.trim_start_matches("std::");
    let is_sized = name.trim_start_matches('u').starts_with("int") && name.ends_with("_t");
    is_sized
        || name
            .split_whitespace()
            .all(|word| INTEGER_TYPES.contains(&word))
}
