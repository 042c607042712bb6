//! What ptxas says about code that will be slower than its author meant.

use std::sync::LazyLock;

use base::Line;
use regex::Regex;

use super::{QUOTE, SYMBOL};
use crate::{CompilerWarning, WarningKind};

/// The words with which such a message starts, as a pattern.
pub const STARTS: &str = concat!(
    r"Potential\s+Performance\s+Loss:|Advisory:\s",
    r"|Value\s+of\s+[a-zA-Z. ]{1,40}\sfor\s+entry\s|Too\s+many\s+[a-zA-Z. ]{1,40}\sspecified\s+for\s+entry\s",
    r"|\.m(?:in|ax)nctapersm\s+is\s+ignored|Too\s+big\s+maxrregcount",
);

/// A symbol in it can take several KB.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"function\s+{QUOTE}({SYMBOL}){QUOTE}|for\s+entry\s+{QUOTE}?({SYMBOL})"
    ))
    .unwrap()
});
static LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r",\s+line\s+([0-9]+);|\sin\s+line\s+([0-9]+)\s*$").unwrap());

/// A warning, before it is known which kernel it is about.
pub struct Warning {
    pub function: Option<String>,
    pub warning: CompilerWarning,
}

/// Reads the message whose telling words start at this offset of the log.
pub fn read(log: &str, start: usize) -> Warning {
    let bytes = log.as_bytes();
    let ahead = &bytes[start..bytes.len().min(start + MAX_MESSAGE_BYTES)];
    let ahead = &ahead[..memchr::memchr(b'\n', ahead).unwrap_or(ahead.len())];
    // A paste may have lost its line breaks.
    let length = memchr::memmem::find(ahead, b" ptxas ").unwrap_or(ahead.len());
    let text = String::from_utf8_lossy(&ahead[..length])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");

    // As in `ptxas k.ptx, line 12; warning : `.
    let behind = &bytes[start.saturating_sub(40)..start];
    let behind = String::from_utf8_lossy(
        behind
            .rsplit(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default(),
    );
    let line = [&*behind, &text]
        .into_iter()
        .find_map(|part| Line::from_number(captured(&LINE, part)?.parse().ok()?));
    let function = captured(&FUNCTION, &text).map(String::from);
    let warning = CompilerWarning {
        kind: kind_of(&text),
        text,
        line,
        is_certain: function.is_some(),
    };
    Warning { function, warning }
}

fn captured<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    Some(
        pattern
            .captures(text)?
            .iter()
            .skip(1)
            .flatten()
            .next()?
            .as_str(),
    )
}

fn kind_of(text: &str) -> WarningKind {
    if text.contains("instructions are serialized") {
        WarningKind::SerializedWgmma
    } else if text.contains("setmaxnreg") {
        WarningKind::IgnoredSetmaxnreg
    } else if text.contains("ignored") {
        WarningKind::IgnoredLimit
    } else {
        WarningKind::Other
    }
}
