//! Byte order marks, and two ways to fit names into a message.

/// Of UTF-8 or UTF-16.
pub fn has_byte_order_mark(start: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(start).is_some()
}

/// Files lose theirs when they are decoded, but an editor may send it as a part of the text.
pub fn without_byte_order_mark(text: &str) -> &str {
    let length = encoding_rs::Encoding::for_bom(text.as_bytes()).map_or(0, |(_, length)| length);
    &text[length..]
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
