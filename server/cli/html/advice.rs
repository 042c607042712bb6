//! The page of `advise` and `annotate`.

use std::path::Path;

use ide::advice::DEFAULT_ITEMS;
use ide::compare::Version;
use ide::facade::Advised;
use ide::instructions::InstructionItem;
use ide::items::LineItem;
use ide::kernel_words;
use ide::roofline;
use ide::status::{State, Status};
use ide::types::Metric;
use maud::{Markup, html};

use super::lines::{self, Row, Tint, link};
use super::listing::Listings;
use super::page::{
    HOT_LINES, MAX_SECTIONS, omitted, page, profiles, prose, section_anchor, signature,
};
use super::{answer, charts};
use crate::cli::kernel_table::KernelTable;
use crate::cli::loading::Loaded;
use crate::cli::{machine_code, output};

pub fn annotation(loaded: &Loaded) -> String {
    advice(loaded, DEFAULT_ITEMS)
}

/// The same page, with the advice folded away after this many items.
pub fn advice(loaded: &Loaded, items: usize) -> String {
    let mut versions = loaded
        .program
        .versions(|name| loaded.kernel.as_ref().is_none_or(|kernel| kernel == name));
    versions.sort_by_cached_key(|version| version.item.rank());
    let mut listings = Listings::new(loaded);
    let listed = versions.iter().enumerate().take(MAX_SECTIONS);
    let sections: Vec<_> = listed
        .map(|(index, version)| section(index, version, &mut listings))
        .collect();
    let hottest = loaded.hottest_ptx(Metric::Cost, HOT_LINES);
    let hot_rows = hottest.iter().map(|(name, item)| {
        let mut texts = loaded.program.texts.iter();
        let text = texts.find(|text| text.name == Path::new(name));
        let anchor = text.and_then(|text| listings.anchor(text, item.line));
        Row {
            item,
            class: heat_class(item),
            place: link(anchor, &item.line.to_string()),
            hint: lines::hint(&item.parts, |_| None),
            source: listings.source_of(item),
            configuration: text.and_then(|text| text.configuration.as_deref()),
        }
    });
    let has_several = versions.len() > 1;
    let advised = loaded.advise(items);
    let body = html! {
        (doubts(loaded))
        @match &advised {
            Advised::Kernels(report) => (answer::answer(&versions, report, items, &listings)),
            Advised::Trace(advice) => (answer::of_trace(advice)),
        }
        h2 { "Kernels" }
        (kernel_table(&versions))
        @if !hottest.is_empty() { h2 { "Hottest lines" } (lines::table(["Line", "Cost and findings"], hot_rows, has_several)) }
        (instructions(loaded, &hottest, &listings, has_several))
        (charts::roofline(roofline::marks(&versions, None)))
        @if matches!(advised, Advised::Kernels(_)) { (lines::legend(Tint::Heat)) }
        h2 { "Profiles" }
        (profiles(loaded))
        @for section in sections { (section) }
        (omitted(versions.len()))
    };
    page(&file_name(loaded), body)
}

/// Of the kernels that have no lines.
fn instructions(
    loaded: &Loaded,
    lines: &[(String, LineItem)],
    listings: &Listings,
    has_several: bool,
) -> Markup {
    let hottest = match machine_code::hottest(loaded, Some(lines), HOT_LINES, Metric::Cost) {
        Ok(hottest) => hottest,
        Err(error) => return html! { p.note { "No instructions can be shown: " (error) } },
    };
    let items: Vec<_> = hottest.iter().map(without_listing).collect();
    let rows = hottest.iter().zip(&items).map(|(instruction, item)| Row {
        item,
        class: heat_class(item),
        place: html! { (format!("{:#06x}", instruction.offset)) },
        hint: lines::hint(&item.parts, |_| None),
        source: listings.source_of(item),
        configuration: None,
    });
    html! {
        @if !hottest.is_empty() { h2 { "Hottest instructions" } (lines::table(["Offset", "Cost and findings"], rows, has_several)) }
    }
}

/// Its hint names other instructions by their offsets, and not by lines of a listing.
fn without_listing(instruction: &InstructionItem) -> LineItem {
    let mut item = instruction.shown.clone();
    item.text = Some(instruction.shown_text().into());
    let texts = instruction.hint.iter().flat_map(|hint| hint.split(" · "));
    for (part, text) in item.parts.iter_mut().zip(texts) {
        part.text = text.into();
    }
    item
}

fn kernel_table(versions: &[Version]) -> Markup {
    let items: Vec<_> = versions
        .iter()
        .map(|version| version.item.clone())
        .collect();
    let table = KernelTable::new(items.iter());
    let titles = table.titles();
    let rows = table.rows().collect::<Vec<_>>();
    let numeric = output::numeric_columns(titles.len(), rows.iter());
    // A narrow window cuts off the last columns.
    let mut columns: Vec<_> = (1..titles.len()).collect();
    columns
        .sort_by_key(|&column| !matches!(titles[column], "Build" | "Time" | "Cycles" | "Estimate"));
    html! {
        .scroll { table.kernels {
            thead { tr { th { "Kernel" } @for &column in &columns { th.number[numeric[column]] { (titles[column]) } } } }
            @for (index, row) in rows.iter().enumerate() {
                tr {
                    td { (link(section_anchor(index), row[0])) }
                    @for &column in &columns {
                        @let cell = &row[column];
                        td.number[numeric[column]].empty[matches!(&**cell, "" | "-")] data-title=(titles[column]) { (cell) }
                    }
                }
            }
        } }
    }
}

fn section(index: usize, version: &Version, listings: &mut Listings) -> Markup {
    let code = version
        .code
        .as_ref()
        .and_then(|(view, entry)| Some((listings.text_of(view)?, entry)));
    let lines = code
        .map(|(text, entry)| ide::ptx_lines::comparable_items(&text.view, entry))
        .unwrap_or_default();
    let kernel = &version.item.kernel;
    let second_opinions = kernel_words::second_opinions(kernel);
    html! {
        section id={ "k" (index) } {
            h2 { (signature(&version.item)) }
            ul.facts {
                @for fact in kernel_words::facts(kernel) { li { (fact) } }
                @for note in &version.item.notes { li.note { (prose(note)) } }
                @for (source, facts) in &kernel.provenance { li.note { "From " (source) ": " (facts.join(", ")) } }
            }
            @if !second_opinions.is_empty() {
                details {
                    summary { "Nsight Compute's findings" }
                    ul { @for finding in &second_opinions { li { (finding) } } }
                }
            }
            .charts { (charts::stalls(&lines)) (charts::occupancy(kernel, None)) }
            @if let Some((text, entry)) = code { (listings.kernel(text, entry, lines, heat_class)) }
        }
    }
}

fn heat_class(item: &LineItem) -> String {
    format!("h{}", item.heat())
}

/// A profile that fits badly must be known before its figures are read.
fn doubts(loaded: &Loaded) -> Markup {
    let own = loaded
        .program
        .texts
        .iter()
        .filter(|text| text.module.is_none());
    let statuses = own.map(|text| Status::new(&text.view.evidence));
    html! { @for status in statuses.filter(|it| matches!(it.state, State::Aligned | State::Refused)) { p.worse { (status.summary) } } }
}

fn file_name(loaded: &Loaded) -> String {
    loaded
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}
