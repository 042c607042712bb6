//! A kernel in plain text, for hovers, lenses, pages and the terminal.

mod facts;
mod notes;
mod summary;

pub use facts::facts;
pub use notes::{notes, second_opinions};
pub use summary::summary;

fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(separator)
}
