//! What every layer needs: lines, places in source files, the names of symbols, and cancellation.
//!
//! It must not know any format.

mod arch;
pub mod cancellation;
mod front_end;
mod libraries;
mod line;
pub mod names;
mod occupancy;
pub mod parallel;
mod places;
pub mod text;

pub use arch::{Arch, ArchSuffix};
pub use front_end::{Control, FrontEnd};
pub use libraries::{is_inlined_library, lacks_caller, own_frame};
pub use line::Line;
pub use occupancy::{Limiter, Occupancy};
pub use places::{SourceChain, SourceFile, file_name, is_named};
