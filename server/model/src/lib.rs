//! What a kernel does when it runs, from its code alone.
//!
//! It must not know text for people, so its reasons are enums. It reads no disk and no clock.

pub mod body;
pub mod checks;
pub mod code;
pub mod counts;
pub mod dry_run;
pub mod equivalence;
mod estimate;
#[cfg(test)]
mod fixture;
pub mod flow;
pub mod gpu;
pub mod graph;
pub mod launch;
pub mod layout;
pub mod occupancy;
pub mod predict;
pub mod time;

pub use estimate::{Estimate, KnownLaunch, estimate};
