//! Why a GPU would refuse a kernel's launch.

#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    /// With the cause as a sentence, where that is known.
    NoCode(Option<String>),
    TooManyThreads(u32),
    TooDeep(u32),
    /// A side is over its limit.
    Grid([u32; 3]),
    /// It has no block, or no thread.
    Empty,
    NotOptedIn {
        bytes: u64,
    },
    OverBound {
        threads: u32,
        most: u64,
    },
    NotAsRequired {
        threads: u32,
        required: u64,
    },
    SharedMemory {
        bytes: u64,
        most: u64,
    },
    Registers {
        threads: u32,
        registers: u32,
    },
}
