//! Why a sampled warp did not issue its next instruction.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

macro_rules! stall_reasons {
    ($($(#[$doc:meta])* $reason:ident $key:literal,)*) => {
        /// It is written and ordered as its key, which is Nsight Compute's name for it.
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub enum StallReason {
            $($(#[$doc])* $reason,)*
            Other(Arc<str>),
        }

        impl StallReason {
            pub fn named(key: &str) -> Self {
                match key {
                    $($key => Self::$reason,)*
                    other => Self::Other(other.into()),
                }
            }

            pub fn key(&self) -> &str {
                match self {
                    $(Self::$reason => $key,)*
                    Self::Other(key) => key,
                }
            }
        }
    };
}

stall_reasons! {
    Barrier "barrier",
    BranchResolving "branch_resolving",
    Dispatch "dispatch_stall",
    /// Stores finish before the warp exits.
    Drain "drain",
    ConstantMiss "imc_miss",
    /// The queue for local and global memory is full.
    GlobalQueue "lg_throttle",
    /// A result from global, local or texture memory, or from an mbarrier.
    LongScoreboard "long_scoreboard",
    MathPipe "math_pipe_throttle",
    Fence "membar",
    /// The queue for shared memory and special functions is full.
    SharedQueue "mio_throttle",
    NoInstructions "no_instructions",
    NotSelected "not_selected",
    /// No stall: the warp issued.
    Selected "selected",
    /// A result from shared memory or a special function.
    ShortScoreboard "short_scoreboard",
    Sleeping "sleeping",
    /// The queue for textures is full, which on some GPUs also feeds the fp64 pipe.
    TextureQueue "tex_throttle",
    /// A fixed latency.
    Wait "wait",
    WarpgroupArrive "warpgroup_arrive",
}

impl Deref for StallReason {
    type Target = str;

    fn deref(&self) -> &str {
        self.key()
    }
}

impl Ord for StallReason {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for StallReason {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for StallReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.key().fmt(formatter)
    }
}

impl serde::Serialize for StallReason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}
