//! `--source`: the figures on the lines of the CUDA or Python that the PTX came from.

use std::io::Write;

use anyhow::Result;
use ide::facade::SourceListing;
use ide::types::Line;

use super::arguments::Format;
use super::listing::{by_line, print_line, print_lines};
use super::loading::Loaded;
use super::output::{self, BOLD, Output};

pub fn annotate(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(true);
    let listings = loaded.annotate_source();
    output::notes(&listings.notes);
    let listings = listings.files;
    if output.format == Format::Json {
        return output.json_with_lines(loaded.json(), listings.into_iter().flat_map(|it| it.lines));
    }
    print_listings(loaded, listings, output)
}

pub fn print_listings(
    loaded: &Loaded,
    listings: Vec<SourceListing>,
    output: &mut Output,
) -> Result<()> {
    for SourceListing {
        name,
        text,
        lines,
        headers,
    } in listings
    {
        let Some(text) = text else {
            lines
                .iter()
                .try_for_each(|line| print_line(line, &name, output))?;
            continue;
        };
        writeln!(output, "{BOLD}{}{BOLD:#}", output::plain(&name))?;
        let hints = by_line(lines);
        let indent = " ".repeat(text.len_lines().to_string().len() + 2);
        let separator = format!("{BOLD:#}\n{indent}{BOLD}");
        let headers: std::collections::BTreeMap<_, _> = headers
            .into_iter()
            .map(|(line, titles)| (line, format!("{BOLD}{}{BOLD:#}", titles.join(&separator))))
            .collect();
        let marked = || hints.keys().chain(headers.keys()).copied();
        let shown = match marked().min().zip(marked().max()) {
            Some((first, last)) if loaded.kernel.is_some() => first.through(last),
            _ => Line::all_of(&text),
        };
        print_lines(&text, Line::each(shown), &hints, &headers, output)?;
    }
    Ok(())
}
