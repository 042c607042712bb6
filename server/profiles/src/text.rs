//! From the bytes of a file to plain text.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};

/// The largest text file that is read, PTX or profile. Offsets into a text are 32 bits wide.
pub const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Decodes by the byte order mark, else as UTF-8.
pub fn read_text(source: impl Read, expected_bytes: u64) -> Result<String> {
    let mut bytes = Vec::with_capacity(expected_bytes.min(MAX_TEXT_BYTES) as usize + 1);
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_TEXT_BYTES,
        "it is larger than the limit of 1 GiB"
    );
    match encoding_rs::UTF_8.decode(&bytes).0 {
        text if text.is_empty() => bail!("it is empty"),
        Cow::Borrowed(text) if text.len() == bytes.len() => Ok(String::from_utf8(bytes)?),
        text => Ok(text.into_owned()),
    }
}

/// Without what terminals and web pages add: colours, no-break spaces and other line ends.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    static ADDED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]|\u{a0}|\r+\n?").unwrap());
    if memchr::memchr3(0x1b, 0xa0, b'\r', text.as_bytes()).is_none() {
        return text.into();
    }
    ADDED.replace_all(text, |added: &Captures| match added[0].as_bytes()[0] {
        0x1b => "",
        b'\r' => "\n",
        _ => " ",
    })
}
