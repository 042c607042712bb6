//! A line's hint with the look of each of its parts, tables of lines, and the legend of all that.

use ide::hints::{Part, PartKind};
use ide::items::LineItem;
use ide::words;
use maud::{Markup, html};

/// What the colour of a row stands for.
#[derive(Clone, Copy)]
pub enum Tint {
    Heat,
    Change,
}

pub struct Row<'a> {
    pub item: &'a LineItem,
    pub class: String,
    pub place: Markup,
    pub hint: Markup,
    pub source: Markup,
    /// Which of Triton's configurations it is of.
    pub configuration: Option<&'a str>,
}

/// `anchor` gives the place on the page of a line that a part leads to.
pub fn hint(parts: &[Part], anchor: impl Fn(&Part) -> Option<String>) -> Markup {
    html! { @for part in parts { span class=(class(part.kind)) { (link(anchor(part), &part.text)) } " " } }
}

/// `titles` are those of the places and of the hints. `names_kernels` if the page has several.
pub fn table<'a>(
    titles: [&str; 2],
    rows: impl Iterator<Item = Row<'a>>,
    names_kernels: bool,
) -> Markup {
    let rows: Vec<_> = rows.collect();
    let has_sources = rows.iter().any(|row| row.item.source.is_some());
    html! {
        table.lines {
            thead { tr {
                th.number { (titles[0]) } th { (titles[1]) }
                @if has_sources { th { "Source" } }
                th { "Code" }
                @if names_kernels { th { "Kernel" } }
            } }
            @for Row { item, class, place, hint, source, configuration } in rows {
                tr class=(class) {
                    td.number { (place) }
                    td.hint { (hint) }
                    @if has_sources { td.source { (source) } }
                    td.code { code { (words::shortened(item.text.as_deref().unwrap_or_default(), 70)) } }
                    @if names_kernels {
                        td.kernel { @if let Some(name) = &item.kernel { (words::build_name(name, configuration, 40)) } }
                    }
                }
            }
        }
    }
}

pub fn link(anchor: Option<String>, text: &str) -> Markup {
    html! { @if let Some(anchor) = anchor { a href={ "#" (anchor) } { (text) } } @else { (text) } }
}

pub fn legend(tint: Tint) -> Markup {
    let example = |kind, text: &str| html! { dt.hint { span class=(class(kind)) { (text) } } };
    html! {
        h2 #legend { "Legend" }
        dl.legend {
            (example(PartKind::Share, "N%")) dd { "The line's share of its kernel's cost, estimated if it follows a ~. In a listing, a line under 2% shows only its findings." }
            (example(PartKind::Finding, "finding")) dd { "A fault that was measured, or that the compiler reports." }
            (example(PartKind::Prediction, "~prediction")) dd { "A fault that is predicted from the code, and was not measured." }
            (example(PartKind::Figure, "cy, DRAM")) dd { "Cycles of latency for each execution, and the bytes that reached DRAM." }
            @match tint {
                Tint::Heat => {
                    dt { @for heat in 1..=4 { span.swatch.{ "h" (heat) } {} } }
                    dd { "A line with at least 2%, 5%, 15% and 30% of the cost." }
                }
                Tint::Change => {
                    (example(PartKind::Gone, "… gone")) dd { "A fault that the line had before." }
                    dt { span.swatch.improved {} span.swatch.regressed {} }
                    dd { "A line that got better, and one that got worse: by its findings, or else by its cycles." }
                }
            }
        }
    }
}

fn class(kind: PartKind) -> &'static str {
    match kind {
        PartKind::Share => "share",
        PartKind::Finding => "finding",
        PartKind::Prediction => "prediction",
        PartKind::Gone => "gone",
        PartKind::Stale => "stale",
        PartKind::Figure => "figure",
    }
}
