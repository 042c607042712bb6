//! The PTX inside a cubin. A cubin keeps its source lines in a table, so they are written back as
//! `.loc`.

use std::io::Read;
use std::path::Path;

use base::{Line, SourceChain};
use ptx::Document;
use rustc_hash::FxHashMap;
use sass::cubin::{Cubin, Text};

use crate::files;

/// Of the first cubin that a file holds. `in_source` gives the line of `source` that a place
/// stands for.
pub fn ptx_in(
    path: &Path,
    source: &Path,
    in_source: impl Fn(&str, Line) -> Option<Line>,
) -> Option<String> {
    let mut bytes = Vec::new();
    files::open(path).ok()?.read_to_end(&mut bytes).ok()?;
    let mut starts = memchr::memmem::find_iter(&bytes, b"\x7fELF");
    let text = starts.find_map(|start| Cubin::read(&bytes[start..]).ok()?.1.into_iter().next())?;

    let chains = chains_by_line(&text);
    let mut files = vec![source.to_string_lossy().into_owned()];
    let mut ptx = String::new();
    for (index, code) in text.ptx.lines().enumerate() {
        if let Some(chain) = chains.get(&index) {
            let own = chain
                .iter()
                .find_map(|(file, line)| in_source(&file.path, *line));
            let (file, line) = match own {
                Some(line) => (0, line),
                // A language's own macro may have lost the line that called it.
                None => {
                    let (file, line) = chain.last()?;
                    if !files.contains(&file.path) {
                        files.push(file.path.clone());
                    }
                    (files.iter().position(|it| *it == file.path)?, *line)
                }
            };
            ptx += &format!(".loc {} {line} 0\n", file + 1);
        }
        ptx += code;
        ptx.push('\n');
    }
    for (index, file) in files.iter().enumerate() {
        ptx += &format!("{}\n", file_directive(index + 1, file));
    }
    Some(ptx)
}

pub fn file_directive(number: usize, path: &str) -> String {
    format!(".file {number} \"{}\"", path.replace('\\', r"\\"))
}

/// By the index of the line above which a `.loc` can stand: one that an instruction starts.
fn chains_by_line(text: &Text) -> FxHashMap<usize, &SourceChain> {
    let document = Document::new(&text.ptx);
    let mut places = text.source_lines.iter().peekable();
    let mut pending = None;
    let mut last_line = None;
    let mut chains = FxHashMap::default();
    for statement in document.statements(0..document.statement_count()) {
        while let Some(place) = places.next_if(|it| it.ptx_line <= statement.line()) {
            pending = Some(&place.chain);
        }
        let starts_line = last_line.replace(statement.last_line()) < Some(statement.line());
        if statement.is_instruction()
            && starts_line
            && let Some(chain) = pending.take()
        {
            chains.insert(statement.line().index(), chain);
        }
    }
    chains
}
