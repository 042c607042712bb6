//! Test inputs with a cursor, written `‸`, and results drawn into them.

use std::ops::Range;

use ptx::Document;

pub fn with_cursor(text: &str) -> (Document, usize) {
    (
        Document::new(&text.replace('‸', "")),
        text.find('‸').expect("the input has a cursor"),
    )
}

/// One row for each range: its line's number and text, with the range in `«»`, then the note.
pub fn marked<N: AsRef<str>>(
    document: &Document,
    ranges: impl IntoIterator<Item = (Range<usize>, N)>,
) -> String {
    let row = |(range, note): (Range<usize>, N)| {
        let line = document.line_at(range.start);
        let whole = document.line_range(line);
        let [before, inside, after] = [
            whole.start..range.start,
            range.clone(),
            range.end..whole.end,
        ]
        .map(|part| document.text(part));
        format!(
            "{}: {}«{inside}»{after} {}",
            line,
            before.trim_start(),
            note.as_ref()
        )
        .trim_end()
        .to_owned()
            + "\n"
    };
    ranges.into_iter().map(row).collect()
}
