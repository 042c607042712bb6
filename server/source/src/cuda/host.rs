//! The launches in host code, and the calls that lead to them.

use std::ops::RangeInclusive;

use base::Line;
use tree_sitter::Node;

use super::constant::Expression;
use super::lower::Lowering;
use super::syntax::{declared_name, last_name, parameters_of, text_of};
use crate::tree::{descendants, first_line, parts};

/// Of one file. With more, no function's callers are known.
pub const MAX_CALLS: usize = 5000;
/// They take the kernel, the grid, the block, the arguments and the shared bytes.
const LAUNCHERS: [&str; 2] = ["cudaLaunchKernel", "cudaLaunchCooperativeKernel"];

/// One `name<arguments><<<grid, block, shared>>>(...)`, or the same by `cudaLaunchKernel`.
#[derive(Debug)]
pub struct LaunchSite {
    pub line: Line,
    pub within: Option<HostFunction>,
    /// With the namespaces that are written.
    pub name: String,
    /// The host function's parameter that holds the kernel, in place of a name.
    pub passed_as: Option<usize>,
    pub template_arguments: Vec<(String, Expression)>,
    pub grid: Expression,
    pub block: Expression,
    pub shared_bytes: Expression,
    /// It is under a condition or in a loop, or its function may have left before it.
    pub may_be_skipped: bool,
    pub arguments: Vec<Expression>,
}

#[derive(Debug)]
pub struct Call {
    pub callee: String,
    pub within: Option<HostFunction>,
    pub arguments: Vec<Expression>,
}

#[derive(Debug)]
pub struct HostFunction {
    pub name: String,
    /// How many arguments a call can have.
    pub arity: RangeInclusive<usize>,
}

impl LaunchSite {
    pub fn new(text: &str, lowering: &Lowering, call: Node) -> Option<Self> {
        let function = call.child_by_field_name("function")?;
        let given = parts(call.child_by_field_name("arguments")?);
        let chevrons = parts(call)
            .into_iter()
            .find(|it| it.kind() == "kernel_call_syntax");
        let lowered = |node: &Node| lowering.lower(*node);
        let (kernel, shape, arguments) = match (chevrons, &given[..]) {
            (Some(chevrons), _) => (
                function,
                parts(chevrons),
                given.iter().map(lowered).collect(),
            ),
            (None, [kernel, grid, block, rest @ ..])
                if LAUNCHERS.contains(&last_name(text_of(text, function))) =>
            {
                let list = lowering.referent(*rest.first()?);
                let mut arguments = Vec::new();
                if list.kind() == "initializer_list" {
                    arguments.extend(parts(list).iter().map(|it| lowering.pointee(*it, call)));
                }
                let shape = [*grid, *block].into_iter().chain(rest.get(1).copied());
                (*kernel, shape.collect(), arguments)
            }
            _ => return None,
        };
        let kernel = lowering.referent(kernel);
        let list = descendants(kernel).find(|it| it.kind() == "template_argument_list");
        let argument = |node: Node| (text_of(text, node).to_string(), lowered(&node));
        Some(Self {
            line: first_line(chevrons.unwrap_or(call)),
            within: HostFunction::around(text, call),
            name: text_of(text, kernel)
                .split('<')
                .next()?
                .split_whitespace()
                .collect(),
            passed_as: match lowered(&kernel) {
                Expression::Parameter(_, index) => Some(index),
                _ => None,
            },
            template_arguments: list.into_iter().flat_map(parts).map(argument).collect(),
            grid: lowered(shape.first()?),
            block: lowered(shape.get(1)?),
            may_be_skipped: may_be_skipped(text, call),
            shared_bytes: shape.get(2).map_or(Expression::Number(0), lowered),
            arguments,
        })
    }
}

impl Call {
    pub fn new(text: &str, lowering: &Lowering, call: Node) -> Option<Self> {
        let callee = last_name(text_of(text, call.child_by_field_name("function")?));
        if callee.ends_with("printf") {
            return None;
        }
        let arguments = parts(call.child_by_field_name("arguments")?);
        Some(Self {
            callee: callee.into(),
            within: HostFunction::around(text, call),
            arguments: arguments.into_iter().map(|it| lowering.lower(it)).collect(),
        })
    }
}

impl HostFunction {
    fn around(text: &str, node: Node) -> Option<Self> {
        let mut around = std::iter::successors(node.parent(), Node::parent);
        let function = around.find(|it| it.kind() == "function_definition")?;
        let name = declared_name(function.child_by_field_name("declarator")?)?;
        let parameters = parameters_of(function);
        let required = parameters
            .iter()
            .filter(|it| it.kind() == "parameter_declaration" && text_of(text, **it) != "void");
        Some(Self {
            name: text_of(text, name).into(),
            arity: required.count()..=parameters.len(),
        })
    }
}

fn may_be_skipped(text: &str, call: Node) -> bool {
    let mut around = std::iter::successors(call.parent(), Node::parent);
    let is_plain = |it: &Node| matches!(it.kind(), "expression_statement" | "compound_statement");
    let Some(function) = around.find(|it| !is_plain(it)) else {
        return true;
    };
    let before = text.get(function.start_byte()..call.start_byte());
    let leaves = |before: &str| ["return", "goto"].iter().any(|word| before.contains(word));
    function.kind() != "function_definition" || before.is_none_or(leaves)
}
