//! `--source`: the figures on the lines of the CUDA or Python that the PTX came from.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use base::{Line, SourceFile, is_named};
use ide::compiled::kernels;
use ide::items::LineItem;
use ide::program::Text;
use ide::projection::row::Row;
use ide::source::lines::SourceLines;
use ide::source::measured::{self, named_files, written_files};
use ropey::Rope;
use workspace::files::has_source_name;

use super::arguments::Format;
use super::listing::{by_line, print_line, print_lines};
use super::loading::Loaded;
use super::output::{self, BOLD, Output};

struct Listing {
    name: String,
    text: Option<Rope>,
    lines: Vec<LineItem>,
    /// What stands above each compiled kernel.
    headers: BTreeMap<Line, String>,
}

pub fn annotate(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(true);
    let listings = listings(loaded, false);
    if output.format == Format::Json {
        return output.json_with_lines(loaded.json(), listings.into_iter().flat_map(|it| it.lines));
    }
    for Listing {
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
        let marked = || hints.keys().chain(headers.keys()).copied();
        let shown = match marked().min().zip(marked().max()) {
            Some((first, last)) if loaded.kernel.is_some() => first.through(last),
            _ => Line::all_of(&text),
        };
        print_lines(&text, Line::each(shown), &hints, &headers, output)?;
    }
    Ok(())
}

/// With the name of each line's file.
pub fn lines(loaded: &Loaded) -> Vec<(String, LineItem)> {
    let of_file = |Listing { name, lines, .. }| {
        lines
            .into_iter()
            .map(move |line| (String::clone(&name), line))
    };
    listings(loaded, true)
        .into_iter()
        .flat_map(of_file)
        .collect()
}

fn listings(loaded: &Loaded, is_ranked: bool) -> Vec<Listing> {
    if let Some(lines) = loaded.source_lines() {
        return vec![of_given_file(loaded, &lines)];
    }
    let views = loaded.program.views();
    let given = loaded
        .path
        .file_name()
        .filter(|_| has_source_name(&loaded.path));
    let is_given = |file: &Arc<SourceFile>| {
        given.is_some_and(|name| is_named(&file.path, &name.to_string_lossy()))
    };
    let files = if given.is_some() {
        named_files(&views).into_iter().filter(is_given).collect()
    } else {
        written_files(&views)
    };
    let hides_wrappers = is_ranked && files.len() > 1;
    let mut listings = Vec::new();
    if files.is_empty() && given.is_none() && views.iter().any(|view| !view.joins.is_empty()) {
        output::note("the PTX does not name its source lines. Build it with -lineinfo");
    }
    let text_of = |file: &SourceFile| {
        let has_imported = |text: &&Text| {
            text.view
                .evidence
                .candidates
                .iter()
                .any(|it| it.recording.imported(file).is_some())
        };
        loaded
            .program
            .texts
            .iter()
            .find(has_imported)
            .unwrap_or(&loaded.program.texts[0])
    };
    for file in files {
        let is_file = |other: &Arc<SourceFile>| other.path == file.path;
        let projection = measured::project(&views, &is_file, loaded.kernel.as_deref());
        let (path, text) = loaded.source(&file, text_of(&file));
        let name = path.display().to_string();
        let text = text.filter(|text| measured::fits(&projection, text));
        let item = |rows: &[Row]| {
            let mut item = LineItem::of_source(rows[0].line, text.as_ref());
            item.file = Some(name.clone());
            item.with_figures(rows)
        };
        let lines: Vec<_> = projection
            .lines()
            .filter(|rows| !(hides_wrappers && rows[0].is_wrapper()))
            .filter_map(item)
            .collect();
        if text.is_none() && !lines.is_empty() {
            output::note(&format!(
                "{name} is missing or has changed since the run, so its lines have no text"
            ));
        }
        if !lines.is_empty() {
            listings.push(Listing {
                name,
                text,
                lines,
                headers: BTreeMap::new(),
            });
        }
    }
    listings
}

/// What an editor shows of the file.
fn of_given_file(loaded: &Loaded, source: &SourceLines) -> Listing {
    let name = output::relative(&loaded.path).display().to_string();
    let mut lines = source.items();
    for item in &mut lines {
        item.file = Some(name.clone());
    }
    let indent = " ".repeat(source.text.len_lines().to_string().len() + 2);
    let mut headers = BTreeMap::<Line, String>::new();
    for lens in kernels::lenses(&source.instances, usize::MAX) {
        let title = format!("{BOLD}{}{BOLD:#}", lens.title);
        headers
            .entry(lens.line)
            .and_modify(|all| *all += &format!("\n{indent}{title}"))
            .or_insert(title);
    }
    Listing {
        name,
        text: Some(source.text.clone()),
        lines,
        headers,
    }
}
