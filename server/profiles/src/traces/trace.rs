//! What a trace says of a whole program.

use std::collections::BTreeMap;

/// What a trace says beyond its kernels' records.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trace {
    /// `None` where timestamps are missing.
    pub activity: Option<Activity>,
    /// The time of copies and fills.
    pub copy_ns: u64,
    /// By the kernel's name.
    pub callers: BTreeMap<String, Caller>,
}

/// Both are summed over the GPUs that did any work.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Activity {
    /// The time in which a kernel or a copy ran.
    pub busy_ns: u64,
    /// From the start of the first of them to the end of the last.
    pub span_ns: u64,
}

/// Where a kernel of a PyTorch or JAX program comes from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Caller {
    /// As in `aten::mm`. Only the first launches are followed, so there may be more.
    pub operators: Vec<String>,
    /// The file in which torch.compile wrote the kernel, on the machine that ran it.
    pub generated_file: Option<String>,
    pub is_written_by_xla: bool,
}

pub(super) fn amd_refusal() -> anyhow::Error {
    anyhow::anyhow!(
        "it was recorded on an AMD GPU, and only NVIDIA's are supported. ROCm's rocprof tools read it"
    )
}
