//! Built PTX as a file of its own, which has no source to tell it the launches.

use base::Line;

use crate::{View, words};

/// The text with a `ptx-lsp:` comment above each kernel whose launch is known, and where `line` is
/// in it.
pub fn with_launches(view: &View, line: Line) -> (String, Line) {
    let mut text = view.document.rope().clone();
    let mut moved = line;
    for entry in view
        .document
        .functions()
        .iter()
        .rev()
        .filter(|function| function.is_entry)
    {
        let facts = view.kernel(entry).facts;
        let block = facts.launch.block_shape.map(|shape| {
            format!(
                "block={}",
                words::shape(shape.map(u64::from)).replace('×', "x")
            )
        });
        let shared = facts
            .resources
            .dynamic_shared_bytes
            .map(|bytes| format!("shared={bytes}"));
        let comment = view
            .evidence
            .kernels
            .get(&entry.name)
            .and_then(|kernel| kernel.declared.comment.as_ref());
        let arguments = comment.iter().flat_map(|(_, launch)| &launch.arguments);
        let arguments =
            arguments.map(|argument| format!("{}={}", argument.parameter, argument.value));
        let items: Vec<_> = block.into_iter().chain(shared).chain(arguments).collect();
        let header = view.document.statement(entry.statements.start).line();
        if !items.is_empty() {
            text.insert(
                text.line_to_char(header.index()),
                &format!("// ptx-lsp: {}\n", items.join(" ")),
            );
            moved = moved.down((header <= line).into());
        }
    }
    (text.into(), moved)
}
