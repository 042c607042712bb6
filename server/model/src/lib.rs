//! What a kernel does when it runs, from its code alone.
//!
//! It must not know text for people.

pub mod flow;
pub mod occupancy;
pub mod predict;
