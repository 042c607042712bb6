//! Our own Markdown as plain text, for a client that shows no Markdown.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// Users' text is always in code blocks or code spans, and comes through as it is.
pub fn of_markdown(markdown: &str) -> String {
    let mut text = String::new();
    let mut address = None;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Text(piece)
            | Event::Code(piece)
            | Event::Html(piece)
            | Event::InlineHtml(piece) => text += &piece,
            Event::SoftBreak | Event::HardBreak => text.push('\n'),
            Event::Start(Tag::Item) => {
                let marker = markdown[range].split_whitespace().next().unwrap_or("-");
                end_with_newlines(&mut text, 1);
                text += &format!("{marker} ");
            }
            Event::Start(Tag::Link { dest_url, .. }) if dest_url.starts_with("https:") => {
                address = Some(dest_url)
            }
            Event::End(TagEnd::Link) => {
                if let Some(address) = address.take() {
                    text += &format!(": {address}");
                }
            }
            Event::End(
                TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::List(_),
            ) => {
                end_with_newlines(&mut text, 2);
            }
            _ => {}
        }
    }
    text.trim_end().into()
}

fn end_with_newlines(text: &mut String, count: usize) {
    while !text.is_empty() && !text.ends_with(&"\n".repeat(count)) {
        text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_go_and_code_stays_as_it_is() {
        let markdown = "````ptx\nld a, **b**;\n```\n````\n\n---\n\n**27%** on [line 3](file:///k.ptx#L3), `f(T**)` and `` a`b ``\n\
            [Manual](https://docs.nvidia.com)";
        assert_eq!(
            of_markdown(markdown),
            "ld a, **b**;\n```\n\n27% on line 3, f(T**) and a`b\nManual: https://docs.nvidia.com"
        );
    }

    #[test]
    fn a_list_keeps_its_markers_and_its_lines() {
        assert_eq!(
            of_markdown("**Cost**\n\n- `a`\n- b\n\nThen\n\n1. c\n2. d"),
            "Cost\n\n- a\n- b\n\nThen\n\n1. c\n2. d"
        );
    }
}
