//! `--format html`: one file that needs no network and no script. maud escapes every value put into
//! it.

mod advice;
mod answer;
mod charts;
mod comparison;
mod lines;
mod listing;
mod page;

pub use advice::{advice, annotation};
pub use comparison::comparison;
pub use page::MAX_SECTIONS;
