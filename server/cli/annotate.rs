//! `annotate`: the listing with hints beside it.

use std::io::Write;

use anyhow::Result;
use ide::facade::Annotated;
use ide::program::Text;
use ide::types::{Function, Line, names};
use ide::{kernel_words, words};

use super::arguments::Format;
use super::kernel_table::KernelTable;
use super::listing::{by_line, print_line, print_lines};
use super::loading::Loaded;
use super::output::{self, BOLD, Output};

pub fn run(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(true);
    if output.format == Format::Html {
        return Ok(output.write_all(super::html::annotation(loaded).as_bytes())?);
    }
    if output.format == Format::Json {
        return output.json_with_lines(loaded.json(), loaded.annotate());
    }
    for (text, entry) in loaded.selection() {
        if text.module.is_some() {
            writeln!(
                output,
                "{BOLD}{}{BOLD:#}",
                output::plain(&text.name.display().to_string())
            )?;
        }
        print_listing(text, entry, output)?;
    }
    for line in loaded.program.loose_lines() {
        print_line(&line, "", output)?;
    }
    if loaded.program.texts.is_empty() && loaded.program.loose_lines().next().is_none() {
        KernelTable::new(loaded.kernels()).print(output)?;
    }
    Ok(())
}

fn print_listing(text: &Text, entry: Option<&Function>, output: &mut Output) -> Result<()> {
    let document = &text.view.document;
    let header = |entry: &Function| {
        let name = words::printable(&words::shortened(&names::signature(&entry.name), 200));
        let summary = kernel_words::summary(&text.view.kernel(entry));
        (
            document.statement(entry.statements.start).line(),
            format!("{BOLD}{name}{BOLD:#}  {summary}"),
        )
    };
    let headers = text
        .entries()
        .filter(|own| entry.is_none_or(|entry| entry == *own))
        .map(header)
        .collect();
    for piece in Annotated::pieces(text, entry) {
        let lines = piece.ranges.into_iter().flat_map(Line::each);
        print_lines(
            document.rope(),
            lines,
            &by_line(piece.items),
            &headers,
            output,
        )?;
    }
    Ok(())
}
