//! A kernel's launches, and whether they pass one buffer twice.

use tree_sitter::Node;

use super::expression::{
    address_of, ancestors, callee, is_field, is_prefixed, operator_of, unwrapped,
};
use super::file::{File, Function, Obstacle};
use crate::cuda::syntax::{declared_name, last_name, parameters_of};
use crate::tree::{descendants, parts};

/// Through how many variables and calls a pointer is followed.
const MOST_STEPS: usize = 8;
/// How the names of library functions start that cannot change a pointer that they are given.
const READERS: [&str; 8] = [
    "cuda", "cublas", "cufft", "curand", "mem", "free", "printf", "assert",
];

/// A call or a launch.
#[derive(Clone, Copy)]
pub struct Launched<'a> {
    pub(super) file: &'a File<'a>,
    pub(super) call: Node<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// By the byte at which it is allocated.
    Allocated(usize),
    /// Of the function around, by its index.
    Parameter(usize),
}

impl Function<'_> {
    /// All of them, if there are any and the files do nothing else with the kernel's name.
    pub fn launches<'a>(&self, files: &[&'a File<'a>]) -> Result<Vec<Launched<'a>>, Obstacle> {
        let name = self.name().ok_or(Obstacle::Unparsed)?;
        let calls = calls_of(self.file.text(name), files).ok_or(Obstacle::HiddenLaunch)?;
        if calls.is_empty() || calls.iter().any(|it| it.shape().is_none()) {
            return Err(Obstacle::HiddenLaunch);
        }
        Ok(calls)
    }
}

impl<'a> Launched<'a> {
    /// What stands between `<<<` and `>>>`.
    pub(super) fn shape(&self) -> Option<Vec<Node<'a>>> {
        let mut all = parts(self.call).into_iter();
        all.find(|it| it.kind() == "kernel_call_syntax").map(parts)
    }

    fn argument(&self, index: usize) -> Option<Node<'a>> {
        parts(self.call.child_by_field_name("arguments")?)
            .get(index)
            .copied()
    }
}

/// `None` if the name is also used in another way, as for a pointer to the function.
fn calls_of<'a>(name: &str, files: &[&'a File<'a>]) -> Option<Vec<Launched<'a>>> {
    let mut calls = Vec::new();
    for &file in files {
        if file.macro_with(name).is_some() {
            return None;
        }
        let is_name = |it: &Node| it.kind().ends_with("identifier") && file.text(*it) == name;
        for mention in file.nodes().filter(is_name) {
            let wrappers = [
                "template_function",
                "qualified_identifier",
                "field_expression",
            ];
            let outer = ancestors(mention).take_while(|it| wrappers.contains(&it.kind()));
            let whole = outer.last().unwrap_or(mention);
            let user = whole.parent()?;
            if is_field(whole, "function") {
                calls.push(Launched { file, call: user });
            } else if user.kind() != "function_declarator" {
                return None;
            }
        }
    }
    Some(calls)
}

/// Of two arguments, by their indices. True also where that cannot be told. The parameters of a
/// function that none of the files calls are taken to differ.
pub fn may_share_buffer(launch: &Launched, arguments: [usize; 2], files: &[&File]) -> bool {
    are_apart(launch, arguments, files, MOST_STEPS).is_none()
}

fn are_apart(
    launch: &Launched,
    [first, second]: [usize; 2],
    files: &[&File],
    steps: usize,
) -> Option<()> {
    let file = launch.file;
    let steps = steps.checked_sub(1)?;
    let others = origins(file, launch.argument(second)?, MOST_STEPS)?;
    for own in origins(file, launch.argument(first)?, MOST_STEPS)? {
        for &other in &others {
            match (own, other) {
                _ if own == other => return None,
                (Origin::Parameter(own), Origin::Parameter(other)) => {
                    let node =
                        ancestors(launch.call).find(|it| it.kind() == "function_definition")?;
                    let name = file.text(Function { file, node }.name()?);
                    for call in calls_of(name, files)? {
                        are_apart(&call, [own, other], files, steps)?;
                    }
                }
                _ => {}
            }
        }
    }
    Some(())
}

/// All buffers that a pointer may lead into.
fn origins(file: &File, pointer: Node, steps: usize) -> Option<Vec<Origin>> {
    let steps = steps.checked_sub(1)?;
    if let Some(inner) = unwrapped(file, pointer) {
        return origins(file, inner, steps);
    }
    let field = |name| pointer.child_by_field_name(name);
    match pointer.kind() {
        "null" | "nullptr" => Some(Vec::new()),
        "number_literal" if file.text(pointer) == "0" => Some(Vec::new()),
        "identifier" => origins_of_variable(file, pointer, steps),
        _ if matches!(operator_of(pointer).map(|it| it.kind()), Some("+" | "-")) => {
            origins(file, field("left")?, steps)
        }
        _ if is_prefixed(pointer, "&") => {
            let element = field("argument").filter(|it| it.kind() == "subscript_expression")?;
            origins(file, element.child_by_field_name("argument")?, steps)
        }
        _ => None,
    }
}

/// By all that its function does with the name, in any order.
fn origins_of_variable(file: &File, variable: Node, steps: usize) -> Option<Vec<Origin>> {
    let function = ancestors(variable).find(|it| it.kind() == "function_definition")?;
    let name = file.text(variable);
    let mut found = Vec::new();
    let mut is_declared = false;
    for mention in file.mentions(function, name) {
        let parent = mention.parent()?;
        match parent.kind() {
            "pointer_declarator" => {
                is_declared = true;
                let holder = parent.parent()?;
                let mut parameters = parameters_of(function).into_iter();
                match holder.kind() {
                    "declaration" => {}
                    "init_declarator" => {
                        found.extend(origins(file, holder.child_by_field_name("value")?, steps)?);
                    }
                    _ => found.push(Origin::Parameter(parameters.position(|it| it == holder)?)),
                }
            }
            "assignment_expression"
                if mention.next_sibling().is_some_and(|it| it.kind() == "=") =>
            {
                found.extend(origins(file, parent.child_by_field_name("right")?, steps)?);
            }
            "argument_list" if may_change_arguments(file, parent.parent()?) => return None,
            "init_declarator" if file.text(parent.child(0)?).contains('&') => return None,
            "ERROR" => return None,
            _ if address_of(mention).is_some() => {
                let call = ancestors(mention)
                    .find(|it| it.kind() == "call_expression" && unwrapped(file, *it).is_none())?;
                if !callee(file, call).starts_with("cudaMalloc") {
                    return None;
                }
                found.push(Origin::Allocated(call.start_byte()));
            }
            _ => {}
        }
    }
    is_declared.then_some(found)
}

/// Only a reference can, as in `std::swap`. A function that the file does not declare may take one.
fn may_change_arguments(file: &File, call: Node) -> bool {
    let name = last_name(callee(file, call));
    let is_launch = parts(call)
        .iter()
        .any(|it| it.kind() == "kernel_call_syntax");
    if is_launch || name.ends_with("_cast") || READERS.iter().any(|it| name.starts_with(it)) {
        return false;
    }
    let is_its = |node: &Node| {
        node.kind() == "function_declarator"
            && declared_name(*node).is_some_and(|it| file.text(it) == name)
    };
    let declarators: Vec<_> = file.nodes().filter(is_its).collect();
    let has_reference =
        |it: &Node| descendants(*it).any(|it| it.kind().ends_with("reference_declarator"));
    declarators.is_empty() || declarators.iter().any(has_reference)
}
