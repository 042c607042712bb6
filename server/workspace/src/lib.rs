//! The disk and other programs. The loader turns the disk into catalogs, and no other layer reads a
//! profile.
//!
//! It must not know how anything is worded.

pub mod binaries;
pub mod cleanup;
mod code;
pub mod confinement;
pub mod cuda;
mod discovery;
pub mod drafts;
pub mod files;
pub mod jobs;
pub mod kernel_search;
mod loader;
mod loading;
pub mod ncu;
pub mod process;
mod reading;
pub mod recent;
mod references;
pub mod rewrite;
pub mod scratch;
pub mod sources;
mod store;
mod traces;
pub mod watch;

pub use code::{PendingAssembly, Trial, TrialBuild};
pub use loader::{CatalogLoader, Interest};
pub use traces::is_trace;

/// False also where that cannot be told.
pub fn is_running(process: u32) -> bool {
    #[cfg(unix)]
    if let Some(process) = i32::try_from(process)
        .ok()
        .and_then(rustix::process::Pid::from_raw)
    {
        return rustix::process::test_kill_process(process) != Err(rustix::io::Errno::SRCH);
    }
    let _ = process;
    false
}
