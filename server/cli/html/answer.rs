//! What a page opens with: the slowest kernel, what limits it, and the advice.

use ide::advice::{Advice, Basis, Report, Verdict};
use ide::compare::Version;
use ide::items::KernelItem;
use ide::overview::trace::TraceAdvice;
use ide::words;
use maud::{Markup, html};

use super::lines::link;
use super::listing::Listings;
use super::page::{build_name, prose, section_anchor};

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
    let verdict = report.kernels.first();
    html! {
        @if let Some(((index, slowest), verdict)) = verdict.and_then(|it| slowest(versions, it)).zip(verdict) {
            .answer {
                p.lead {
                    @if versions.len() > 1 && verdict.time.is_some() { "Slowest kernel: " }
                    (link(section_anchor(index), &build_name(slowest)))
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

/// A trace tells which kernel to tune, and not how.
pub fn of_trace(advice: &TraceAdvice) -> Markup {
    html! {
        .answer {
            p.lead { (advice.overview) }
            p { (advice.next_step.purpose) }
            p { code { (advice.next_step.command) } }
        }
        h2 { "What to tune" }
        ol.advice {
            @for item in advice.items() {
                li { b { (item.title) } p { (prose(&item.message)) } p { (prose(&item.cure)) } }
            }
        }
    }
}

/// The kernel that the first verdict is about, and the index of its section.
fn slowest<'a>(versions: &'a [Version], verdict: &Verdict) -> Option<(usize, &'a KernelItem)> {
    let mut items = versions.iter().map(|it| &it.item).enumerate();
    items.find(|(_, it)| it.name == verdict.name && it.configuration == verdict.configuration)
}

fn advice_item(item: &Advice, names_kernel: bool, listings: &Listings) -> Markup {
    let class = match item.basis {
        Basis::Predicted => "prediction",
        _ if item.saving.is_none() || item.is_negligible() => "figure",
        Basis::Measured | Basis::Compiler => "finding",
    };
    let anchor = |line| listings.anchor(listings.text(item.text?), line);
    html! {
        li {
            b { (prose(&item.message)) }
            @if let Some(place) = &item.source { p.source { (listings.quote(&place.recorded, place.line)) } }
            p.places {
                span class=(class) { (item.worth_text()) }
                @if names_kernel { span { (words::build_name(&item.kernel, item.configuration.as_deref(), 40)) } }
                @if let Some(line) = item.finding.line { span { (link(anchor(line), &format!("PTX line {line}"))) } }
                @else if let Some(offset) = item.offset { span { (format!("instruction {offset:#06x}")) } }
            }
            p { (prose(&item.cure)) }
        }
    }
}
