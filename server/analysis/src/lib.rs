//! What follows from PTX and profiles together.
//!
//! It must not know the disk, a clock or text for people.

pub mod align;
pub mod attribution;
pub mod blame;
pub mod catalog;
pub mod compilation;
pub mod estimate;
pub mod evidence;
pub mod findings;
#[cfg(any(test, feature = "fixtures"))]
pub mod fixture;
pub mod join;
pub mod kernel;
pub mod kernel_code;
pub mod local_build;
pub mod local_code;
pub mod measurement;
pub mod names;
pub mod occupancy;
pub mod recording;
pub mod reference;
pub mod run;
pub mod saved;
pub mod scoreboards;
pub mod selection;
mod staleness;
pub mod waits;
