//! Edits that mend a kernel, each proven before it is offered. See docs/fixing.md.
//!
//! The file is built as it is, and its faults are read off the time model's counts. Each fault has
//! a few candidates. One is offered only if its build is faster, has nothing new wrong with it, and
//! writes the same results.

mod build;
mod candidate;
mod diff;
mod faults;
mod history;
pub(crate) mod launches;
mod layouts;
mod proof;
pub(crate) mod reasons;
mod search;

pub(crate) use build::{Builder, code_with_tables, program_of};
pub use candidate::{Fix, Rejected, TextEdit};
pub use diff::unified_diff;
pub use faults::KINDS;
pub(crate) use search::{Found, Search};
