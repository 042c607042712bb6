//! Machine code: cubins, the files that hold them, and their line tables.
//!
//! It must not know profiles or PTX.

pub mod cubin;
pub mod images;
