//! Source files as `.file` directives name them.

use std::sync::Arc;

use super::line::Line;

/// A source file as the compiler recorded it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: String,
    /// Unix time.
    pub modified: Option<u64>,
    pub size: Option<u64>,
}

/// Files and lines, from the innermost inlined function out to the line that the user wrote.
pub type SourceChain = Vec<(Arc<SourceFile>, Line)>;

/// Of a path from any system: a profile or a PTX file may come from another one.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Whether a recorded path ends in this name. On Windows letter case does not count, and compilers there change it.
pub fn is_named(recorded: &str, name: &str) -> bool {
    let is_from_windows = recorded.contains('\\') || recorded.as_bytes().get(1) == Some(&b':');
    file_name(recorded) == name || is_from_windows && file_name(recorded).eq_ignore_ascii_case(name)
}

pub fn parse_file_directive(text: &str) -> Option<(u32, SourceFile)> {
    let (index, rest) = text.strip_prefix(".file")?.split_once('"')?;
    let (quoted, rest) = rest.rsplit_once('"')?;
    // Old LLVM gives the folder and the name as two strings.
    let parts: Vec<_> = quoted.split('"').step_by(2).collect();
    let path = match parts[..] {
        [folder, name] if !name.starts_with('/') => format!("{folder}/{name}"),
        _ => parts.last()?.to_string(),
    };
    let mut numbers = rest.split(',').skip(1).map(|number| number.trim().parse().ok().filter(|&number| number > 0));
    let file = SourceFile { path: unescape(&path), modified: numbers.next().flatten(), size: numbers.next().flatten() };
    Some((index.trim().parse().ok()?, file))
}

/// Compilers double backslashes, and write bytes outside ASCII in octal.
fn unescape(path: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = path.as_bytes();
    while let [first, after @ ..] = rest {
        let (byte, after) = match rest {
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = after;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
