//! A launch: its shape, its arguments, and what had to be assumed about it.

use std::collections::BTreeMap;

use crate::code::InstructionId;

/// For a missing integer that is one of several, such as the side of a matrix.
pub const ASSUMED_SIDE: u32 = 4096;

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    /// By the parameter's index. A missing pointer gets a buffer of its own.
    pub arguments: BTreeMap<usize, Argument>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    Integer(i64),
    Float(f64),
    /// The same buffer as the pointer with this index.
    SameAs(usize),
}

/// The 4-byte words of parameters that are structures, by the parameter's index and the offset.
pub type Fields = BTreeMap<(usize, u32), Field>;

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub enum Field {
    /// It has this value whatever the sizes, if arrays are contiguous.
    Fixed(u32),
    /// An assumed size, or what follows from one.
    Size(u32),
    /// An assumed size that is read, but changes no cost.
    Unimportant(u32),
    /// The number of threads in the grid.
    Threads,
}

/// Something that was not known, and that a result rests on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Assumption {
    Block([u32; 3]),
    Grid([u32; 3]),
    /// Only of an argument that reaches a branch or an address.
    Argument {
        index: usize,
        value: Argument,
    },
    /// Loaded data decides this branch, and made-up data stood in. Only the costliest is named.
    Branch(InstructionId),
    /// The same, of an address.
    Address(InstructionId),
    /// Loaded data picks which of a few counters this atomic adds to, and that takes much of the
    /// time. Made-up data picks them evenly, which is the best case.
    EvenCounts(InstructionId),
    /// The [`Fields`] that describe arrays.
    Arrays {
        has_size: bool,
    },
}

impl Assumption {
    /// Whether the kernel's time could be any multiple of what it is with this.
    pub fn is_of_size(self) -> bool {
        match self {
            Self::Block(_) | Self::Grid(_) | Self::EvenCounts(_) => true,
            Self::Argument { value, .. } => matches!(value, Argument::Integer(_)),
            Self::Arrays { has_size } => has_size,
            Self::Branch(_) | Self::Address(_) => false,
        }
    }
}

impl Launch {
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            dynamic_shared_bytes: 0,
            arguments: BTreeMap::new(),
        }
    }

    pub fn blocks(&self) -> f64 {
        self.grid.iter().map(|&side| f64::from(side)).product()
    }

    pub fn threads_per_block(&self) -> u32 {
        self.block
            .iter()
            .fold(1, |threads, &side| side.saturating_mul(threads))
    }

    pub fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(32)
    }
}
