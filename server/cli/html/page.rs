//! What both pages have.

use ide::status::{HOW_TO_PROFILE, Status};
use ide::types::names;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::cli::loading::Loaded;

pub const HOT_LINES: usize = 20;
/// The slowest kernels get a section. A browser takes seconds to lay out many more.
pub const MAX_SECTIONS: usize = 100;

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                (body)
                footer { "Made by ptx-lsp " (env!("CARGO_PKG_VERSION")) "." }
            }
        }
    };
    page.into_string()
}

/// By file name alone: the page is made to be passed on.
pub fn profiles(loaded: &Loaded) -> Markup {
    let own = loaded
        .program
        .texts
        .iter()
        .filter(|text| text.module.is_none());
    html! {
        ul.facts {
            @for text in own { li { (Status::new(&text.view.evidence).summary) } }
            @for profile in loaded.program.profile_items() {
                @for note in &profile.notes { li.note { (ide::types::file_name(&profile.path)) ": " (note) } }
            }
            @if loaded.program.texts.is_empty() { li.note { (HOW_TO_PROFILE) } }
        }
    }
}

pub fn omitted(kernels: usize) -> Markup {
    html! {
        @if kernels > MAX_SECTIONS {
            p.note { "Only the first " (MAX_SECTIONS) " kernels have a section. For another, use --kernel." }
        }
    }
}

pub fn signature(name: &str) -> String {
    names::abbreviated(&names::signature(name), 160)
}
