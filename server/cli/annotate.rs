//! `annotate`: the listing with hints beside it.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use base::{Line, names};
use ide::items::LineItem;
use ide::program::Text;
use ide::{kernel_hover, ptx_lines, words};
use ptx::Function;
use rustc_hash::FxHashSet;

use super::arguments::Format;
use super::kernel_table::KernelTable;
use super::listing::{by_line, print_line, print_lines, ranges};
use super::loading::Loaded;
use super::output::{self, BOLD, Output};

/// The lines whose items are in memory at once.
const WINDOW: usize = 10_000;

pub fn run(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(true);
    if output.format == Format::Html {
        return Ok(output.write_all(super::html::annotation(loaded).as_bytes())?);
    }
    if output.format == Format::Json {
        let of_text = |(text, entry)| pieces(text, entry).flat_map(|(_, lines)| lines);
        let lines = loaded
            .selection()
            .into_iter()
            .flat_map(of_text)
            .chain(loaded.program.loose_lines());
        return output.json_with_lines(loaded.json(), lines);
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
        KernelTable::new(loaded.program.each_kernel_item(loaded.kernel.as_deref()))
            .print(output)?;
    }
    Ok(())
}

/// One kernel, or the whole text some lines at a time: the lines to list, and their items.
fn pieces<'a>(
    text: &'a Text,
    entry: Option<&'a Function>,
) -> impl Iterator<Item = (Vec<Range<Line>>, Vec<LineItem>)> {
    let view = &text.view;
    let all = Line::all_of(text.view.document.rope());
    let of_kernel = entry.map(|entry| {
        let lines = ptx_lines::items_of_kernel(view, entry);
        (ranges(&view.document, entry, lines.iter()), lines)
    });
    let windows = Line::each(all.clone())
        .step_by(WINDOW)
        .map(move |start| start..all.end.min(start.down(WINDOW)));
    let of_text = windows
        .filter(move |_| entry.is_none())
        .map(|lines| (vec![lines.clone()], ptx_lines::items(view, lines)));
    // A report's text also holds kernels that were not launched.
    let launched: FxHashSet<_> = text.entries().map(|entry| &entry.name).collect();
    of_kernel
        .into_iter()
        .chain(of_text)
        .map(move |(ranges, mut lines)| {
            lines.retain(|line| {
                line.measurement.is_some()
                    || line.kernel.as_ref().is_some_and(|it| launched.contains(it))
            });
            if text.module.is_some() {
                for line in &mut lines {
                    line.file = Some(text.name.display().to_string());
                }
            }
            (ranges, lines)
        })
}

pub fn print_listing(text: &Text, entry: Option<&Function>, output: &mut Output) -> Result<()> {
    let document = &text.view.document;
    let header = |entry: &Function| {
        let name = words::printable(&words::shortened(&names::signature(&entry.name), 200));
        let summary = kernel_hover::summary(&text.view.kernel(entry));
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
    pieces(text, entry).try_for_each(|(ranges, lines)| {
        print_lines(
            document.rope(),
            ranges.into_iter().flat_map(Line::each),
            &by_line(lines),
            &headers,
            output,
        )
    })
}
