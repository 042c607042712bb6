//! How much of a kernel is run, and why a run stops.

use crate::code::InstructionId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Values {
    /// Only those that reach a branch, an address or a barrier.
    Steering,
    /// Also the masks of all exchanges, and the lanes that they read.
    Masks,
    /// Also the data.
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    /// Every trip runs.
    Whole,
    /// A few trips in each of this many stretches stand for a long loop. Memory, and registers that
    /// do not move evenly, miss the skipped trips. So this is for counting, and not for finding
    /// faults.
    Sampled { stretches: u64 },
}

/// Why a run gave no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cancelled,
    /// Loaded data, or an instruction that is not modelled, decides at this branch whether a loop
    /// goes on.
    DataSteersLoop(InstructionId),
    /// Loaded data decides the addresses of this access, and they matter for the time.
    DataSteersAccess(InstructionId),
    /// The work of this instruction is not modelled, as that of `printf`, a texture or
    /// `tcgen05.mma`.
    Unmodelled(InstructionId),
    /// A jump or a call leads where the code does not tell.
    UnknownTarget(InstructionId),
    Recursion(InstructionId),
    /// The allowed work was not enough.
    TooLong,
    /// The kernel has too many blocks and registers, or no instruction.
    UnsuitableCode,
    /// No GPU would run it: it has no thread, or its block is too large or needs too much.
    ImpossibleLaunch,
}

impl Stop {
    pub fn instruction(self) -> Option<InstructionId> {
        match self {
            Self::DataSteersLoop(id)
            | Self::DataSteersAccess(id)
            | Self::Unmodelled(id)
            | Self::UnknownTarget(id)
            | Self::Recursion(id) => Some(id),
            _ => None,
        }
    }
}
