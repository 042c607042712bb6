//! The plain types that answers and requests hold, with their helpers, for front ends to name.

pub use analysis::catalog::Catalog;
pub use analysis::compilation::SourceCode;
pub use analysis::evidence::Evidence;
pub use analysis::evidence::{Candidate, Problem};
pub use analysis::join::MeasuredLine;
pub use analysis::kernel::{Argument, BlockShape, GridShape, Kernel};
pub use analysis::local_build::LocalBuilds;
pub use analysis::measurement::Measurement;
pub use analysis::measurement::Metric;
pub use analysis::names::find_kernel;
pub use analysis::occupancy::{
    Architecture, Change, LaunchShape, MAX_BLOCK_SIZE, MAX_REGISTERS, Machine,
};
pub use analysis::recording::is_same_text;
pub use analysis::saved::{Stamp, folder_of};
pub use analysis::selection::machine_code::MachineKernel;
pub use analysis::selection::{Choice, ChosenLaunch, CodeChoice, Selection, Subject};
pub use base::{
    Arch, Control, FrontEnd, Line, SourceFile, cancellation, file_name, is_named, names,
};
pub use model::gpu::{GPUS, Gpu};
pub use profiles::listing;
pub use profiles::{
    CostUnit, Facts, KernelRecord, LaunchFacts, MAX_TEXT_BYTES, NcuOptions, function_name,
    is_library_kernel, shell_words,
};
pub use ptx::{Document, Function, SymbolKind, forget_unused_syntax};
