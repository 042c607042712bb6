//! What a page opens with: the slowest kernel, what limits it, and the advice.

use ide::advice::{Advice, Basis, Report};
use ide::compare::Version;
use ide::items::LineItem;
use ide::words;
use maud::{Markup, html};

use super::lines::link;
use super::listing::Listings;

/// The page lists no more items than this, unless it is asked to.
const MAX_ITEMS: usize = 200;

/// `versions` are the slowest first, and `report` is of them.
pub fn answer(
    versions: &[Version],
    report: &Report,
    unfolded: usize,
    listings: &Listings,
) -> Markup {
    let shown = &report.advice[..report.advice.len().min(MAX_ITEMS.max(unfolded))];
    let (first, rest) = shown.split_at(shown.len().min(unfolded));
    let items = |items: &[Advice]| html! { @for item in items { (advice_item(item, versions.len() > 1, listings)) } };
    html! {
        @if let Some((slowest, verdict)) = versions.first().map(|it| &it.item).zip(report.kernels.first()) {
            .answer {
                p.lead {
                    @if versions.len() > 1 && verdict.time.is_some() { "Slowest kernel: " }
                    (link(Some("k0".into()), &slowest.short_name))
                    @if let Some(time) = &verdict.time { ", " (time) }
                }
                @if let Some(limit) = &verdict.limit { p { (prose(limit)) } }
                p.note { (slowest.summary) }
            }
        }
        h2 { "What to fix" }
        ol.advice { (items(first)) }
        @if !rest.is_empty() {
            details { summary { (rest.len()) " more" } ol.advice start=(first.len() + 1) { (items(rest)) } }
        }
        @for remark in report.closing(usize::MAX) { p.note { (prose(&remark)) } }
    }
}

/// Sets the words between backticks as code.
fn prose(text: &str) -> Markup {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

fn advice_item(item: &Advice, names_kernel: bool, listings: &Listings) -> Markup {
    let class = match item.basis {
        Basis::Predicted => "prediction",
        _ if item.saving.is_none() || item.is_negligible() => "figure",
        Basis::Measured | Basis::Compiler => "finding",
    };
    let anchor = |line| {
        listings.anchor(&LineItem {
            file: item.file.clone(),
            kernel: Some(item.kernel.clone()),
            line,
            ..LineItem::default()
        })
    };
    html! {
        li {
            b { (prose(&item.message)) }
            @if let Some(place) = &item.source { p.source { (listings.quote(&place.recorded, place.line)) } }
            p.places {
                span class=(class) { (item.worth_text()) }
                @if names_kernel { span { (words::kernel_name(&item.kernel, 40)) } }
                @if let Some(line) = item.finding.line { span { (link(anchor(line), &format!("PTX line {line}"))) } }
                @else if let Some(offset) = item.offset { span { (format!("instruction {offset:#06x}")) } }
            }
            p { (prose(&item.cure)) }
        }
    }
}
