//! The questions that every front end asks, with typed answers.
//!
//! An [`Analysis`] is made from a path, or from a file that is open in an editor. Its methods do not
//! know which, so all front ends give the same kernels, lines and advice.

mod advise;
mod analysis;
mod annotate;
mod check;
pub(crate) mod completing;
mod diff;
mod extract;
mod fix;
mod hot;
mod kernels;
mod load;
mod notes;
mod soundness;
mod sources;
mod variant;

pub use advise::{Advised, Pointer};
pub use analysis::Analysis;
pub use annotate::{Annotated, SourceListing, SourceListings, ranges};
pub use check::{Checked, DiagnosticItem, check};
pub use completing::Effort;
pub use diff::{DiffOptions, Differences, Sides};
pub use extract::extract;
pub use fix::{FixOptions, Fixes, fix};
pub use hot::{Hot, HotLine};
pub use load::{Host, Request, select_logged, texts_for_reports};
pub use soundness::Soundness;
pub use workspace::binaries::Extent;
