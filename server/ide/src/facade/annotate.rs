//! `annotate`: the lines of PTX or source with their hints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use base::{Line, SourceFile, is_named};
use ptx::{Document, Function};
use ropey::Rope;
use rustc_hash::FxHashSet;

use super::analysis::Analysis;
use crate::compiled::kernels;
use crate::items::LineItem;
use crate::program::Text;
use crate::ptx_lines;
use crate::source::lines::SourceLines;
use crate::source::measured::{self, named_files, written_files};

/// The lines whose items are in memory at once.
const WINDOW: usize = 10_000;

/// A piece of a PTX text.
pub struct Annotated {
    /// The lines to list.
    pub ranges: Vec<Range<Line>>,
    pub items: Vec<LineItem>,
}

#[derive(Default)]
pub struct SourceListings {
    pub files: Vec<SourceListing>,
    pub notes: Vec<String>,
}

pub struct SourceListing {
    pub name: String,
    /// `None` if the file is missing, or is not the one that was measured.
    pub text: Option<Rope>,
    pub lines: Vec<LineItem>,
    /// What stands above each compiled kernel.
    pub headers: BTreeMap<Line, Vec<String>>,
}

impl Annotated {
    /// One kernel, or the whole text some lines at a time.
    pub fn pieces<'a>(text: &'a Text, entry: Option<&'a Function>) -> impl Iterator<Item = Self> {
        let view = &text.view;
        let of_kernel = entry.map(|entry| {
            let items = ptx_lines::items_of_kernel(view, entry);
            let ranges = ranges(&view.document, entry, items.iter());
            Self { ranges, items }
        });
        let all = match entry {
            Some(_) => Line::FIRST..Line::FIRST,
            None => Line::all_of(view.document.rope()),
        };
        let windows = Line::each(all.clone()).step_by(WINDOW).map(move |start| {
            let lines = start..all.end.min(start.down(WINDOW));
            Self {
                items: ptx_lines::items(view, lines.clone()),
                ranges: vec![lines],
            }
        });
        // A report's text also holds kernels that were not launched.
        let launched: FxHashSet<_> = text.entries().map(|entry| &entry.name).collect();
        of_kernel.into_iter().chain(windows).map(move |mut piece| {
            piece.items.retain(|item| {
                item.measurement.is_some()
                    || item.kernel.as_ref().is_some_and(|it| launched.contains(it))
            });
            for item in &mut piece.items {
                item.file = text.module.map(|_| text.name.display().to_string());
            }
            piece
        })
    }
}

impl Analysis {
    /// Every line of PTX that has a figure. They are never all in memory.
    pub fn annotate(&self) -> impl Iterator<Item = LineItem> {
        self.selection()
            .into_iter()
            .flat_map(|(text, entry)| Annotated::pieces(text, entry))
            .flat_map(|piece| piece.items)
            .chain(self.program.loose_lines())
    }

    /// The figures on the lines of the CUDA or Python that the PTX came from.
    pub fn annotate_source(&self) -> SourceListings {
        self.source_listings(false)
    }

    pub(super) fn source_listings(&self, is_ranked: bool) -> SourceListings {
        if let Some(lines) = self.source_lines()
            && has_figures(lines)
        {
            return SourceListings {
                files: vec![self.own_listing(lines)],
                notes: Vec::new(),
            };
        }
        let views = self.program.views();
        let files = self.listed_files();
        let hides_wrappers = is_ranked && files.len() > 1;
        let mut listings = SourceListings::default();
        let is_measured = views.iter().any(|view| !view.joins.is_empty());
        if files.is_empty() && self.source_text.is_none() && is_measured {
            let note = "the PTX does not name its source lines. Build it with -lineinfo";
            listings.notes.push(note.into());
        }
        for file in files {
            let is_file = |other: &Arc<SourceFile>| other.path == file.path;
            let summed = measured::project(&self.program, &is_file, self.kernel.as_deref());
            let (path, text) = self.source(&file, &self.program.evidence_for(&file));
            let name = path.display().to_string();
            let text = text.filter(|text| measured::fits(&summed, text));
            let items = summed
                .lines()
                .filter(|rows| !(hides_wrappers && rows[0].is_wrapper()))
                .filter_map(|rows| {
                    LineItem::of_source(rows[0].line, text.as_ref()).with_figures(rows)
                });
            let lines = with_file(items, &name);
            if lines.is_empty() {
                continue;
            }
            if text.is_none() {
                listings.notes.push(format!(
                    "{name} is missing or has changed since the run, so its lines have no text"
                ));
            }
            listings.files.push(SourceListing {
                name,
                text,
                lines,
                headers: BTreeMap::new(),
            });
        }
        listings
    }

    fn listed_files(&self) -> Vec<Arc<SourceFile>> {
        if self.source_text.is_none() {
            return written_files(&self.program);
        }
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let mut files = named_files(&self.program);
        files.retain(|file| is_named(&file.path, &name));
        files
    }

    /// What an editor shows of the file.
    fn own_listing(&self, source: &SourceLines) -> SourceListing {
        let name = self.relative(&self.path).display().to_string();
        let headers = kernels::headers(&source.instances);
        SourceListing {
            lines: with_file(source.items().into_iter(), &name),
            name,
            text: Some(source.text.clone()),
            headers,
        }
    }
}

pub(super) fn has_figures(lines: &SourceLines) -> bool {
    !lines.instances.is_empty() || !lines.measured().rows().is_empty()
}

fn with_file(items: impl Iterator<Item = LineItem>, name: &str) -> Vec<LineItem> {
    items
        .map(|item| LineItem {
            file: Some(name.into()),
            ..item
        })
        .collect()
}

/// An entry, and the device functions that have hints.
pub fn ranges<'a>(
    document: &Document,
    entry: &Function,
    items: impl Iterator<Item = &'a LineItem>,
) -> Vec<Range<Line>> {
    let mut functions = vec![entry.clone()];
    for item in items {
        if !functions
            .iter()
            .any(|function| function.statements.contains(&item.statement))
        {
            functions.extend(document.function_at(item.statement));
        }
    }
    let line = |statement| document.statement(statement);
    functions
        .iter()
        .map(|it| {
            line(it.statements.start)
                .line()
                .through(line(it.statements.end - 1).last_line())
        })
        .collect()
}
