//! What both pages have.

use ide::compiled;
use ide::items::KernelItem;
use ide::status::Status;
use ide::types::{file_name, names};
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
    let program = &loaded.program;
    let mut origins = Vec::new();
    for text in &program.texts {
        if text.compiled.is_some() {
            origins.extend(compiled::status::summary(program));
        } else if text.module.is_none() {
            origins.push(Status::new(&text.view.evidence).summary);
        }
    }
    origins.dedup();
    let profiles = program.profile_items();
    if origins.is_empty() {
        origins.extend(profiles.iter().map(|it| file_name(&it.path).to_string()));
    }
    html! {
        ul.facts {
            @for origin in origins { li { (origin) } }
            @for profile in &profiles {
                @for note in &profile.notes { li.note { (file_name(&profile.path)) ": " (prose(note)) } }
            }
        }
    }
}

/// Sets the words between backticks as code.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

/// `None` for a kernel that has no section.
pub fn section_anchor(index: usize) -> Option<String> {
    (index < MAX_SECTIONS).then(|| format!("k{index}"))
}

pub fn omitted(kernels: usize) -> Markup {
    html! {
        @if kernels > MAX_SECTIONS {
            p.note { "Only the first " (MAX_SECTIONS) " kernels have a section. For another, use --kernel." }
        }
    }
}

/// The title of a kernel's section.
pub fn signature(kernel: &KernelItem) -> String {
    let signature = names::abbreviated(&names::signature(&kernel.name), 160);
    with_configuration(signature, kernel)
}

pub fn build_name(kernel: &KernelItem) -> String {
    with_configuration(kernel.short_name.clone(), kernel)
}

fn with_configuration(name: String, kernel: &KernelItem) -> String {
    match &kernel.configuration {
        Some(configuration) => format!("{name} · {configuration}"),
        None => name,
    }
}
