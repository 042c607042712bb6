//! What a check finds, each with its witness.

use crate::code::{InstructionId, Space};
use crate::dry_run::Stop;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    Race,
    OutOfBounds,
    Misaligned,
    Barrier,
    Uninitialised,
    ShuffleMask,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bug {
    pub at: Actor,
    pub fault: Fault,
}

/// A thread at an instruction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Actor {
    pub id: InstructionId,
    pub block: [u32; 3],
    /// In its block, with x counting fastest.
    pub thread: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// In shared memory.
    Race {
        place: Place,
        touch: Touch,
        other: Actor,
        other_touch: Touch,
    },
    /// Both threads load, add to and store one global address.
    LostUpdate { place: Place, other: Actor },
    /// `limit` is the bytes of the array, or of all shared memory if the array is not known.
    OutOfBounds {
        place: Place,
        touch: Touch,
        limit: u64,
    },
    Misaligned {
        place: Place,
        touch: Touch,
        bytes: u32,
    },
    /// The other thread waits at another barrier.
    Barrier { other: Actor },
    /// The other thread runs code after the barrier, and exits.
    SkippedBarrier { other: Actor },
    /// The value reaches global memory at `result`.
    Uninitialised { place: Place, result: Actor },
    /// The thread's own lane is not in its mask.
    NotInMask { mask: u32 },
    /// The mask names the other thread, which goes on to wait for something else.
    AbsentFromMask { mask: u32, other: Actor },
    /// It reads a lane that takes no part, and the value reaches global memory at `result`.
    ReadsAbsentLane { lane: u32, result: Actor },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    Atomic,
    /// A `cp.async` that its thread has not waited for.
    Copy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place {
    pub space: Space,
    /// An index into the code's variables. In global memory it may be the pointer's parameter.
    pub variable: Option<usize>,
    /// In bytes from the start of the variable, or else of the space.
    pub offset: i64,
    /// Of one scalar of the access.
    pub element_bytes: u32,
}

/// Why a part of a kernel was not checked.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unchecked {
    /// Loaded data decides this access or branch.
    Data(InstructionId),
    /// This instruction may order threads or write memory in a way that is not modelled.
    Unmodelled(InstructionId),
    /// A block did not run to its end.
    Stopped(Stop),
    /// What was found depends on a part of the launch that is not known.
    Launch,
}

impl Bug {
    pub fn code(&self) -> Code {
        match self.fault {
            Fault::Race { .. } | Fault::LostUpdate { .. } => Code::Race,
            Fault::OutOfBounds { .. } => Code::OutOfBounds,
            Fault::Misaligned { .. } => Code::Misaligned,
            Fault::Barrier { .. } | Fault::SkippedBarrier { .. } => Code::Barrier,
            Fault::Uninitialised { .. } => Code::Uninitialised,
            Fault::NotInMask { .. }
            | Fault::AbsentFromMask { .. }
            | Fault::ReadsAbsentLane { .. } => Code::ShuffleMask,
        }
    }

    /// The second half of the witness.
    pub fn other(&self) -> Option<Actor> {
        match self.fault {
            Fault::Race { other, .. }
            | Fault::LostUpdate { other, .. }
            | Fault::Barrier { other }
            | Fault::SkippedBarrier { other }
            | Fault::AbsentFromMask { other, .. } => Some(other),
            Fault::Uninitialised { result, .. } | Fault::ReadsAbsentLane { result, .. } => {
                Some(result)
            }
            Fault::OutOfBounds { .. } | Fault::Misaligned { .. } | Fault::NotInMask { .. } => None,
        }
    }

    pub fn place(&self) -> Option<Place> {
        match self.fault {
            Fault::Race { place, .. }
            | Fault::LostUpdate { place, .. }
            | Fault::OutOfBounds { place, .. }
            | Fault::Misaligned { place, .. }
            | Fault::Uninitialised { place, .. } => Some(place),
            _ => None,
        }
    }

    /// A race that does no harm while the lanes of a warp run each instruction together.
    pub fn relies_on_lockstep(&self) -> bool {
        let Fault::Race {
            touch,
            other,
            other_touch,
            ..
        } = self.fault
        else {
            return false;
        };
        let is_one_store = self.at.id == other.id && touch == other_touch;
        self.at.thread / 32 == other.thread / 32 && other_touch != Touch::Copy && !is_one_store
    }
}
