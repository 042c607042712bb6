//! Messages as bytes. The library's codec ends the session at the first message that is not valid
//! UTF-8 or JSON, and Neovim sends the bytes of a buffer as they are. Here a message that cannot be
//! read costs only itself.

use std::io::{self, BufRead, Read, Write};

use ide::types::MAX_TEXT_BYTES;
use serde_json::Value;
use tower_lsp_server::ls_types::Uri;

use super::mending;

const MAX_HEADER_BYTES: u64 = 4 << 10;
const LONG_MESSAGE_BYTES: u64 = 128 << 10;
/// No more is allocated for a stated length before its bytes have come.
const MAX_RESERVED_BYTES: u64 = 128 << 20;

/// A message, or why it cannot be read.
///
/// `on_long_message` hears which document a long message is about before the rest has come. Reading that document's
/// profiles meanwhile brings the first hint of a 50 MB file about 10% sooner.
pub fn read(
    input: &mut impl BufRead,
    on_long_message: impl FnOnce(Uri),
) -> io::Result<Result<Value, String>> {
    let length = read_length(input)?;
    let mut rest = input.take(length);
    if length > MAX_TEXT_BYTES {
        io::copy(&mut rest, &mut io::sink())?;
        return Ok(Err("it is larger than the limit of 1 GiB".into()));
    }
    let mut body = Vec::with_capacity(length.min(MAX_RESERVED_BYTES) as usize);
    (&mut rest)
        .take(LONG_MESSAGE_BYTES)
        .read_to_end(&mut body)?;
    if length > LONG_MESSAGE_BYTES
        && let Some(uri) = named_document(&body)
    {
        on_long_message(uri);
    }
    rest.read_to_end(&mut body)?;
    Ok(mending::parse(&body).map_err(|error| error.to_string()))
}

pub fn write(output: &mut impl Write, body: &str) -> io::Result<()> {
    write!(output, "Content-Length: {}\r\n\r\n", body.len())?;
    output.write_all(body.as_bytes())?;
    output.flush()
}

fn read_length(input: &mut impl BufRead) -> io::Result<u64> {
    let mut length = None;
    loop {
        let mut header = Vec::new();
        if input
            .take(MAX_HEADER_BYTES)
            .read_until(b'\n', &mut header)?
            == 0
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let header = String::from_utf8_lossy(&header).to_ascii_lowercase();
        match (header.split_once("content-length:"), length) {
            (Some((_, number)), _) => length = number.trim().parse::<u64>().ok(),
            (None, Some(length)) if header.trim().is_empty() => return Ok(length),
            _ => {}
        }
    }
}

/// Most clients name the document before its text.
fn named_document(head: &[u8]) -> Option<Uri> {
    String::from_utf8_lossy(head)
        .split_once("\"uri\"")?
        .1
        .split('"')
        .nth(1)?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_long_message_names_its_document_ahead() {
        for (characters, expected) in [(10, None), (100_000, Some("file:///k.ptx"))] {
            let text = "é".repeat(characters);
            let mut bytes = Vec::new();
            write(
                &mut bytes,
                &format!(r#"{{"uri": "file:///k.ptx", "text": "{text}"}}"#),
            )
            .unwrap();
            let mut named = None;
            let message = read(&mut &bytes[..], |uri| named = Some(uri))
                .unwrap()
                .unwrap();
            assert_eq!(named.as_ref().map(|uri| uri.as_str()), expected);
            assert_eq!(message, json!({"uri": "file:///k.ptx", "text": text}));
        }
    }
}
