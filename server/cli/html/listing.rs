//! A kernel's PTX with heat and hints, beside the source lines that it came from.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use ide::facade::ranges;
use ide::hints::{self, Part, PartKind};
use ide::items::LineItem;
use ide::program::Text;
use ide::types::{Function, Line, Metric, SourceFile, file_name};
use ide::{View, words};
use maud::{Markup, html};
use ropey::Rope;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines;
use crate::cli::listing::by_line;
use crate::cli::loading::Loaded;

/// Of a longer kernel, or once the page has its rows, only the surroundings of the hottest lines
/// are listed.
const MAX_KERNEL_ROWS: usize = 5_000;
const MAX_PAGE_ROWS: usize = 30_000;
const EXCERPTS: usize = 30;
const EXCERPT_REACH: usize = 3;

pub struct Listings<'a> {
    loaded: &'a Loaded,
    /// An index into the program's texts, and a line there.
    listed: FxHashSet<(usize, Line)>,
    sources: RefCell<FxHashMap<Arc<SourceFile>, Option<Rope>>>,
}

impl<'a> Listings<'a> {
    pub fn new(loaded: &'a Loaded) -> Self {
        Self {
            loaded,
            listed: FxHashSet::default(),
            sources: RefCell::default(),
        }
    }

    pub fn text(&self, index: usize) -> &'a Text {
        &self.loaded.program.texts[index]
    }

    pub fn text_of(&self, view: &Arc<View>) -> Option<&'a Text> {
        self.loaded
            .program
            .texts
            .iter()
            .find(|text| Arc::ptr_eq(&text.view, view))
    }

    /// If the line has been listed.
    pub fn anchor(&self, text: &Text, line: Line) -> Option<String> {
        let index = self.index_of(text);
        let is_listed = self.listed.contains(&(index, line));
        is_listed.then(|| anchor(index, line))
    }

    fn index_of(&self, text: &Text) -> usize {
        let mut texts = self.loaded.program.texts.iter();
        texts.position(|it| std::ptr::eq(it, text)).unwrap_or(0)
    }

    /// `tint` gives the class of a line's row.
    pub fn kernel(
        &mut self,
        text: &Text,
        entry: &Function,
        items: Vec<LineItem>,
        tint: impl Fn(&LineItem) -> String,
    ) -> Markup {
        let document = &text.view.document;
        let index = self.index_of(text);
        let hints = by_line(items);
        let ranges = ranges(document, entry, hints.values());
        let length: usize = ranges
            .iter()
            .map(|range| range.end.index() - range.start.index())
            .sum();
        let is_whole = length <= MAX_KERNEL_ROWS && self.listed.len() + length <= MAX_PAGE_ROWS;
        let mut lines: Vec<_> = if is_whole {
            ranges.into_iter().flat_map(Line::each).collect()
        } else {
            let mut hottest: Vec<_> = hints.iter().collect();
            hottest.sort_by(|a, b| b.1.value(Metric::Cost).total_cmp(&a.1.value(Metric::Cost)));
            let around = hottest.iter().take(EXCERPTS).flat_map(|(line, _)| {
                Line::each(line.up(EXCERPT_REACH).through(line.down(EXCERPT_REACH)))
            });
            around
                .filter(|&line| Line::all_of(document.rope()).contains(&line))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        };
        let code = |line| words::shortened(document.text(document.line_range(line)).trim(), 200);
        let gaps: FxHashSet<_> = lines
            .windows(2)
            .filter(|pair| pair[1] > pair[0].down(1))
            .map(|pair| pair[1])
            .collect();
        // The source column says what `.loc` does.
        lines.retain(|&line| {
            gaps.contains(&line)
                || !(code(line).is_empty() || code(line).split_whitespace().next() == Some(".loc"))
        });

        let mut previous = None;
        let mut row = |line: Line| {
            let place = self
                .place(text, line)
                .filter(|place| previous.replace(place.clone()).as_ref() != Some(place));
            let source = place.map(|(file, number)| self.quote(&file, number));
            let hint = hints.get(&line);
            let is_first = self.listed.insert((index, line));
            let parts = hint.map(quiet_parts).unwrap_or_default();
            let load = |part: &Part| match part.link {
                Some(line) if is_whole => Some(anchor(index, line)),
                _ => None,
            };
            html! {
                tr.(hint.map(&tint).unwrap_or_default()).gap[gaps.contains(&line)] id=[is_first.then(|| anchor(index, line))] {
                    td.number { (line) }
                    td.code colspan=[parts.is_empty().then_some(2)] { code { (code(line)) } }
                    @if !parts.is_empty() { td.hint { (lines::hint(&parts, load)) } }
                    td.source { @if let Some(source) = source { (source) } }
                }
            }
        };
        html! {
            h3 { "Listing" }
            @if !is_whole {
                p.note { "Only the surroundings of its hottest lines are listed. As text, annotate prints all." }
            }
            table.listing {
                thead { tr { th.number { "Line" } th { "PTX" } th { a href="#legend" { "Cost and findings" } } th { "Source" } } }
                @for line in lines { (row(line)) }
            }
        }
    }

    /// The line that the user wrote.
    fn place(&self, text: &Text, line: Line) -> Option<(Arc<SourceFile>, Line)> {
        let document = &text.view.document;
        let statement = document
            .statements(document.statements_on(line.alone()))
            .find(|it| it.is_instruction())?;
        text.view
            .measured_on(line)
            .map_or_else(|| statement.source(), |found| text.view.source_of(&found))
            .pop()
    }

    /// Empty without line information.
    pub fn source_of(&self, item: &LineItem) -> Markup {
        let place = item.source.as_ref();
        html! { @if let Some(place) = place { (self.quote(&place.recorded, place.line)) } }
    }

    /// The place of a source line, and its code if the page may hold that.
    pub fn quote(&self, file: &Arc<SourceFile>, line: Line) -> Markup {
        let loaded = self.loaded;
        let mut sources = self.sources.borrow_mut();
        let source = sources.entry(file.clone()).or_insert_with(|| {
            let evidence = loaded.program.evidence_for(file);
            loaded.source_to_embed(file, &evidence, loaded.embeds_any_source)
        });
        let code = source.as_ref().and_then(|source| line.text_in(source));
        html! {
            span { (file_name(&file.path)) ":" (line) } " "
            code { (words::shortened(code.unwrap_or_default().trim(), 200)) }
        }
    }
}

/// A cold line shows no figures, unless other lines wait for it.
fn quiet_parts(item: &LineItem) -> Vec<Part> {
    let waited_for = item
        .measurement
        .as_ref()
        .and_then(|it| Some(it.caused_samples? as f64 / it.context.kernel_cost as f64));
    let is_cold = item.heat() == 0 && hints::heat(waited_for.unwrap_or(0.0)) == 0;
    let is_figure = |part: &Part| matches!(part.kind, PartKind::Share | PartKind::Figure);
    item.parts
        .iter()
        .filter(|part| !(is_cold && is_figure(part)))
        .cloned()
        .collect()
}

fn anchor(text: usize, line: Line) -> String {
    format!("m{text}-{line}")
}
