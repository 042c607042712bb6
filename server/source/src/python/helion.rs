//! The Triton that Helion writes, whose comments quote the lines that it came from.

use std::sync::LazyLock;

use base::Line;
use regex::Regex;

use super::{constants, text_of};
use crate::tree::{self, descendants, parts};

pub struct Generated {
    /// For each of its lines, the user's line, if that is in the wanted file.
    pub origins: Vec<Option<Line>>,
    pub quotes: Vec<(Line, String)>,
}

impl Generated {
    /// `file` is the name of the user's file, which is all that the comments tell of it.
    pub fn new(text: &str, file: &str) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*# src\[(.+?):([0-9]+)(-[0-9]+)?\]:(.*)").unwrap());
        let mut origins = Vec::new();
        let mut quotes = Vec::new();
        let mut origin = None;
        let mut is_in_comments = false;
        for line in text.lines() {
            let comment = COMMENT.captures(line);
            if let Some(found) = &comment {
                let number = found[2].parse().ok().filter(|_| &found[1] == file);
                let own = number.and_then(Line::from_number);
                // A range stands for lines that are left out.
                if let Some(own) = own.filter(|_| found.get(3).is_none()) {
                    quotes.push((own, found[4].to_string()));
                }
                // The comments after the first quote the rest of one statement.
                if !is_in_comments {
                    origin = own;
                }
            } else if line.starts_with("def ") {
                origin = None;
            }
            is_in_comments = comment.is_some();
            origins.push(origin);
        }
        Self { origins, quotes }
    }
}

/// Known where the kernel was compiled for fixed shapes.
pub fn grid(text: &str, kernel: &str) -> Option<[u32; 3]> {
    let tree = tree::parse(&tree_sitter_python::LANGUAGE.into(), text).ok()?;
    let mut calls = descendants(tree.root_node()).filter(|it| it.kind() == "call");
    calls.find_map(
        |call| match parts(call.child_by_field_name("arguments")?)[..] {
            [launched, grid, ..] if text_of(text, launched) == kernel => {
                constants::shape(text, grid)
            }
            _ => None,
        },
    )
}
