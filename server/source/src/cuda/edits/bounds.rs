//! Sets a kernel's launch bounds.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::file::{Edit, Function, Obstacle, has_word};

/// A kernel's `__launch_bounds__` or `__maxnreg__`, or the place for one.
pub struct Bounds<'a> {
    range: Range<usize>,
    /// As it is written.
    pub threads: Option<&'a str>,
    /// It asks for a number of blocks, or of registers.
    pub caps_registers: bool,
}

impl<'a> Function<'a> {
    pub fn bounds(&self) -> Result<Bounds<'a>, Obstacle> {
        static ATTRIBUTE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"__(launch_bounds|maxnreg)__\s*\(").unwrap());
        let text = self.file.text;
        let field = |name| {
            self.node
                .child_by_field_name(name)
                .ok_or(Obstacle::Unparsed)
        };
        let start = self.node.prev_sibling().map_or(0, |it| it.end_byte());
        let header = &text[start..field("body")?.start_byte()];
        let Some(found) = ATTRIBUTE.captures(header) else {
            let at = field("declarator")?.start_byte();
            return Ok(Bounds {
                range: at..at,
                threads: None,
                caps_registers: false,
            });
        };
        let opening = found.get(0).ok_or(Obstacle::Unparsed)?;
        let (arguments, length) =
            split_arguments(&header[opening.end()..]).ok_or(Obstacle::Unparsed)?;
        let (threads, cap) = match (&found[1], &arguments[..]) {
            ("maxnreg", [registers]) => (None, Some(registers)),
            (_, [threads]) => (Some(*threads), None),
            (_, [threads, blocks]) => (Some(*threads), Some(blocks)),
            _ => return Err(Obstacle::Unparsed),
        };
        let parameters = self.template_names();
        if cap.is_some_and(|cap| {
            parameters
                .iter()
                .any(|name| !name.is_empty() && has_word(cap, name))
        }) {
            return Err(Obstacle::TemplateArgument);
        }
        Ok(Bounds {
            range: start + opening.start()..start + opening.end() + length,
            threads,
            caps_registers: cap.is_some(),
        })
    }
}

/// Up to the closing parenthesis, and the bytes with that.
fn split_arguments(text: &str) -> Option<(Vec<&str>, usize)> {
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ',' | ')' if depth == 0 => {
                arguments.push(text[start..at].trim());
                start = at + 1;
                if letter == ')' {
                    return Some((arguments, start));
                }
            }
            _ => {}
        }
    }
    None
}

impl Bounds<'_> {
    /// Its text is the new attribute, with a space after it if there was none.
    pub fn set(&self, threads: &str, blocks: Option<u32>) -> Edit {
        let blocks = blocks.map(|count| format!(", {count}")).unwrap_or_default();
        let space = if self.range.is_empty() { " " } else { "" };
        Edit {
            range: self.range.clone(),
            text: format!("__launch_bounds__({threads}{blocks}){space}"),
        }
    }
}
