//! What a front end that owns the process needs of the disk and of other programs: its queue of
//! jobs, clean-up on exit, and the loader and the watcher that a refresh loop drives.

pub use workspace::cuda::{Assembler, Assembly, MAX_STATEMENTS_OF_FUNCTION, Options};
pub use workspace::{
    CatalogLoader, Interest, PendingAssembly, binaries, cleanup, confinement, drafts, files,
    is_running, is_trace, jobs, kernel_search, ncu, recent, scratch, sources, watch,
};
