//! The kernels, launches and constants of a CUDA file.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Tree};

use super::constant::Expression;
use super::declarations::{self, Declaration};
use super::host::{Call, LaunchSite};
use super::lower::Lowering;
use super::syntax::{declared_name, text_of};
use crate::definition::Definition;
use crate::tree::{self, Unparsed, descendants, first_line, parts};

#[derive(Debug, Default)]
pub struct Outline {
    pub kernels: Vec<Definition>,
    /// The parser gave up, so nothing is known of the file's kernels.
    pub has_timed_out: bool,
    pub(super) sites: Vec<LaunchSite>,
    pub(super) calls: Vec<Call>,
    pub(super) globals: Vec<Global>,
    pub(super) arrays: Vec<Declaration>,
    pub(super) divisions: Vec<base::Line>,
}

/// A macro, a constant outside any function, or a function that only returns a value.
#[derive(Debug)]
pub(super) struct Global {
    pub(super) name: String,
    pub(super) value: Expression,
    pub(super) condition: Condition,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Condition {
    Always,
    /// Under `#ifndef` of its own name: a default, which the compile command may replace.
    UnlessDefined,
}

impl Outline {
    pub fn new(text: &str) -> Self {
        let tree = match parse(text) {
            Ok(tree) => tree,
            Err(cause) => {
                return Self {
                    has_timed_out: cause == Unparsed::TimedOut,
                    ..Self::default()
                };
            }
        };
        let lines = text.lines().collect::<Vec<_>>();
        let lowering = Lowering::new(text, tree.root_node());
        let mut outline = Self::default();
        let mut device_code_end = 0;
        for node in descendants(tree.root_node()) {
            match node.kind() {
                "function_definition" => {
                    outline.kernels.extend(kernel(text, &lines, node));
                    outline.globals.extend(formula(text, &lowering, node));
                    if is_device_code(text, node) {
                        device_code_end = node.end_byte();
                    }
                }
                "call_expression" => match LaunchSite::new(text, &lowering, node) {
                    Some(site) => outline.sites.push(site),
                    None if node.start_byte() < device_code_end => {}
                    None if outline.calls.len() > super::host::MAX_CALLS => {}
                    None => outline.calls.extend(Call::new(text, &lowering, node)),
                },
                "declaration" if node.start_byte() < device_code_end => outline
                    .arrays
                    .extend(declarations::arrays_in(text, &lowering, node)),
                "binary_expression" | "assignment_expression"
                    if node.start_byte() < device_code_end =>
                {
                    outline.divisions.extend(super::divisions::line_of(node))
                }
                "preproc_def" | "preproc_function_def" => {
                    outline.globals.extend(macro_definition(text, node))
                }
                "declaration" | "enumerator" if node.start_byte() >= device_code_end => outline
                    .globals
                    .extend(global_constants(text, &lowering, node)),
                _ => {}
            }
        }
        outline
    }
}

/// The files that a text includes, as written, or names in a macro that may be included. It is
/// quick enough to ask of every file in a project.
pub fn includes(text: &str) -> impl Iterator<Item = &str> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        let named = r#"include[ \t]*["<]([^">\n]+)"#;
        let in_macro = r#"define[ \t]+[A-Za-z0-9_]+[ \t]+(["<][^">\n]+[">])"#;
        Regex::new(&format!(r"(?m)^[ \t]*#[ \t]*(?:{named}|{in_macro})")).unwrap()
    });
    INCLUDE
        .captures_iter(text)
        .filter_map(|found| match found.get(1) {
            Some(name) => Some(name.as_str()),
            None => header_name(found.get(2)?.as_str()),
        })
}

/// Of a macro's text such as `"config.h"`.
pub fn header_name(text: &str) -> Option<&str> {
    let name = text.trim_matches(['"', '<', '>', '\\']);
    [".h", ".hh", ".hpp", ".cuh", ".inl", ".inc", ".cu"]
        .iter()
        .any(|end| name.ends_with(end))
        .then_some(name)
}

pub(super) fn parse(text: &str) -> Result<Tree, Unparsed> {
    tree::parse(
        &tree_sitter_cuda::LANGUAGE.into(),
        &without_attributes(text),
    )
}

/// Blanks the attributes with arguments, which the grammar knows in some places only. Every offset
/// stays.
fn without_attributes(text: &str) -> String {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"__(launch_bounds|cluster_dims|maxnreg|block_size|align)__\s*\(").unwrap()
    });
    const MAX_ATTRIBUTE_BYTES: usize = 1000;
    let mut bytes = text.as_bytes().to_vec();
    for found in ATTRIBUTE.find_iter(text) {
        let mut depth = 1;
        let length = bytes[found.end()..]
            .iter()
            .take(MAX_ATTRIBUTE_BYTES)
            .position(|byte| {
                depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
                depth == 0
            });
        let Some(length) = length else { continue };
        for it in bytes[found.start()..=found.end() + length]
            .iter_mut()
            .filter(|byte| **byte != b'\n')
        {
            *it = b' ';
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn kernel(text: &str, lines: &[&str], function: Node) -> Option<Definition> {
    let declarator = function.child_by_field_name("declarator")?;
    if !text
        .get(function.start_byte()..declarator.start_byte())?
        .contains("__global__")
    {
        return None;
    }
    let signature = descendants(declarator).find(|it| it.kind() == "function_declarator")?;
    let name = declared_name(signature)?;
    let parameter_name = |parameter: Node| {
        let name = parameter
            .child_by_field_name("declarator")
            .and_then(declared_name);
        name.map_or("", |name| text_of(text, name)).to_string()
    };
    let whole = function
        .parent()
        .filter(|it| it.kind() == "template_declaration")
        .unwrap_or(function);
    Some(Definition {
        name: text_of(text, name).into(),
        name_line: first_line(name),
        lines: tree::lines(whole),
        parameters: parts(signature.child_by_field_name("parameters")?)
            .into_iter()
            .map(parameter_name)
            .collect(),
        comment: tree::launch_comment(lines, first_line(whole), first_line(name), "//"),
    })
}

fn is_device_code(text: &str, function: Node) -> bool {
    let end = function.child_by_field_name("declarator");
    let head = end.and_then(|end| text.get(function.start_byte()..end.start_byte()));
    head.is_some_and(|head| head.contains("__global__") || head.contains("__device__"))
}

/// A function such as `int blocks_for(int n) { return (n + 255) / 256; }`. Any other function is
/// unknown, so that it is not taken for a library's of its name.
fn formula(text: &str, lowering: &Lowering, function: Node) -> Option<Global> {
    let name = declared_name(function.child_by_field_name("declarator")?)?;
    let value = match parts(function.child_by_field_name("body")?)[..] {
        [only] if only.kind() == "return_statement" => lowering.lower(parts(only).pop()?),
        _ => Expression::Unknown,
    };
    let result = text_of(text, function.child_by_field_name("type")?);
    Some(Global {
        name: text_of(text, name).into(),
        value: super::lower::converted(result, value.clone()).unwrap_or(value),
        condition: Condition::Always,
    })
}

fn macro_definition(text: &str, definition: Node) -> Option<Global> {
    let name = text_of(text, definition.child_by_field_name("name")?);
    let body = text_of(text, definition.child_by_field_name("value")?);
    let value = match definition.child_by_field_name("parameters") {
        Some(list) => {
            let names: Vec<_> = parts(list).iter().map(|it| text_of(text, *it)).collect();
            macro_formula(&names, body).unwrap_or(Expression::Unknown)
        }
        None => macro_value(body),
    };
    let guard = definition.parent().and_then(|it| {
        it.child_by_field_name("name")
            .or(it.child_by_field_name("condition"))
    });
    let is_default =
        guard.is_some_and(|guard| descendants(guard).any(|it| text_of(text, it) == name));
    Some(Global {
        name: name.into(),
        value,
        condition: if is_default {
            Condition::UnlessDefined
        } else {
            Condition::Always
        },
    })
}

/// The grammar leaves a macro's text unparsed.
pub(super) fn macro_value(body: &str) -> Expression {
    let text = format!(
        "int _ = {}\n;",
        body.replace("\\\r\n", " ").replace("\\\n", " ")
    );
    let tree = parse(&text)
        .ok()
        .filter(|tree| !tree.root_node().has_error());
    let Some(root) = tree.as_ref().map(Tree::root_node) else {
        return Expression::Unknown;
    };
    let declarator = root
        .child(0)
        .and_then(|it| it.child_by_field_name("declarator"));
    match declarator.and_then(|it| it.child_by_field_name("value")) {
        // Pasted into a product, `A + B` would not be one value.
        Some(value) if value.kind() == "binary_expression" && !is_product(&text, value) => {
            Expression::Unknown
        }
        Some(value) => Lowering::new(&text, root).lower(value),
        None => Expression::Unknown,
    }
}

/// A macro with parameters, read as the function that it is meant as.
fn macro_formula(parameters: &[&str], body: &str) -> Option<Expression> {
    if body.contains([';', '{']) {
        return None;
    }
    let mut body = body.replace("\\\r\n", " ").replace("\\\n", " ");
    for name in parameters {
        // Or `(n) - 1` reads as a cast.
        let wrapped = Regex::new(&format!(r"(^|[^\w>])\({}\)", regex::escape(name))).ok()?;
        body = wrapped.replace_all(&body, format!("$1 {name} ")).into();
    }
    let list: Vec<_> = parameters.iter().map(|it| format!("int {it}")).collect();
    let text = format!("auto f({}) {{ return {body}\n; }}", list.join(", "));
    let tree = parse(&text).ok()?;
    let root = tree.root_node();
    Some(formula(&text, &Lowering::new(&text, root), root.child(0)?)?.value)
}

fn is_product(text: &str, value: Node) -> bool {
    value
        .child_by_field_name("operator")
        .is_some_and(|operator| text_of(text, operator) == "*")
}

fn global_constants(text: &str, lowering: &Lowering, declaration: Node) -> Vec<Global> {
    let mut scopes = std::iter::successors(declaration.parent(), Node::parent);
    if scopes.any(|scope| {
        matches!(
            scope.kind(),
            "compound_statement" | "field_declaration_list"
        )
    }) {
        return Vec::new();
    }
    let global = |name: Option<Node>, value: Option<Expression>| {
        let value = value.unwrap_or(Expression::Unknown);
        Some(Global {
            name: text_of(text, name?).into(),
            value,
            condition: Condition::Always,
        })
    };
    if declaration.kind() == "enumerator" {
        let value = declaration
            .child_by_field_name("value")
            .map(|value| lowering.lower(value));
        return global(declaration.child_by_field_name("name"), value)
            .into_iter()
            .collect();
    }
    let is_constant = super::lower::is_constant(text, declaration);
    let mut cursor = declaration.walk();
    let declarators = declaration.children_by_field_name("declarator", &mut cursor);
    let value = |declarator| {
        is_constant
            .then(|| lowering.constant(declaration, declarator))
            .flatten()
    };
    // A prototype says nothing of the function's value.
    let is_dim3 = text_of(text, declaration).contains("dim3");
    declarators
        .filter(|declarator| is_dim3 || declarator.kind() != "function_declarator")
        .filter_map(|declarator| global(declared_name(declarator), value(declarator)))
        .collect()
}
