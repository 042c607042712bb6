//! One fault of a kernel: where it is, how it shows, and what mends it.

use std::cmp::Ordering;
use std::sync::Arc;

use base::{Line, Occupancy, SourceFile};
use model::code::InstructionId;
use model::occupancy::Change;
use profiles::{CompilerWarning, HelperJob, WarningKind};
use serde::Serialize;
use source::cuda::SharedArray;

use super::grade::{Fault, Grade};
use crate::kernel::Refusal;

/// A smaller saving is lost in the spread between runs.
pub const MIN_SAVING: f64 = 0.02;

#[derive(Debug, Clone)]
pub struct Finding {
    pub evidence: Evidence,
    pub remedy: Remedy,
    pub basis: Basis,
    /// Of the PTX or the listing.
    pub line: Option<Line>,
    /// Every such line of the fault.
    pub lines: Vec<Line>,
    pub offset: Option<u64>,
    /// In the user's own code.
    pub source: Option<(Arc<SourceFile>, Line)>,
    /// The array or pointer that it is about.
    pub variable: Option<Variable>,
    /// Those of the kernel's model.
    pub instructions: Vec<InstructionId>,
    /// An estimate, as a share of the kernel's time.
    pub saving: Option<f64>,
    /// Stands in for the saving when findings are ranked, and is never shown.
    pub urgency: f64,
    /// Of all launches of the kernel.
    pub time: Option<Time>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    /// As the source has it.
    pub name: String,
    pub element_bytes: u64,
    /// For a shared array whose source is at hand.
    pub declaration: Option<SharedArray>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Time {
    Nanoseconds(u64),
    /// A simulator names no clock.
    Cycles(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Measured,
    Predicted,
    Compiler,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum Kind {
    Launch,
    DebugBuild,
    BankConflicts,
    Coalescing,
    Divergence,
    Occupancy,
    SmallGrid,
    Tail,
    Spills,
    LocalMemory,
    Fp64,
    SlowMath,
    Atomics,
    LoadLatency,
    Barriers,
    CompilerWarning,
    Reuse,
    Reduction,
    WorkPerThread,
    BlockShape,
    NarrowAccesses,
    Pipelining,
    TensorCores,
    Aliasing,
    ConstantMemory,
}

/// Each `share` is of the kernel's time, by its samples or else by the model.
#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    Refused(Refusal),
    DebugBuild,
    BankConflict(Waste, Spacing),
    Uncoalesced(Waste),
    /// With the share of the warps that split, where that is measured.
    Divergence(Option<f64>),
    LowOccupancy(Occupancy),
    SmallGrid {
        blocks: u64,
        sms: u32,
    },
    Tail {
        waves: f64,
        blocks_per_wave: u64,
    },
    SpillTraffic {
        bytes: u64,
    },
    SpilledRegisters {
        bytes: u64,
    },
    LocalArray {
        traffic_bytes: u64,
        stack_bytes: Option<u64>,
    },
    Doubles {
        is_accidental: bool,
        pipe_percent: Option<f64>,
    },
    SlowMath {
        kind: SlowMath,
        share: f64,
    },
    ContendedAtomic {
        lanes: u64,
        share: f64,
    },
    LoadWait {
        share: f64,
    },
    BarrierWait {
        share: f64,
    },
    Warning(CompilerWarning),
    /// Each byte from DRAM is loaded this many times.
    Reloaded {
        times: f64,
        words_per_operation: f64,
    },
    Tree {
        barriers: u32,
    },
    LittleWork {
        instructions: u32,
    },
    BadBlock {
        block: [u32; 3],
        fault: BlockFault,
    },
    NarrowAccesses {
        bytes: u32,
    },
    TileWait {
        share: f64,
    },
    /// Tensor cores have this many times the rate.
    PlainProduct {
        speed_up: f64,
    },
    /// Of each thread.
    SumInMemory {
        stores: f64,
    },
    ScatteredConstants {
        addresses: f64,
    },
    CopiedParameter {
        bytes: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BlockFault {
    PartlyEmptyWarps,
    ShortRows,
    TooSmall,
    FillsSm,
}

/// More passes or sectors than an access needs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Waste {
    /// `None` where the fault has both loads and stores.
    pub access: Option<Direction>,
    /// The other source lines that have the same fault.
    pub other_lines: usize,
    pub grade: Grade,
    /// Of all the kernel's passes or sectors. 0 for a prediction.
    pub share: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Load,
    Store,
    Copy,
}

/// How the lanes of a conflict lie, in bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spacing {
    Unknown,
    /// As in the rounds of a tree.
    Doubling,
    /// A narrow block's warp covers several rows.
    Tile(u64),
    /// Each lane gives a row of a matrix.
    Rows(u64),
    /// All lanes are in one bank.
    Column(u64),
    Strided(u64),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SlowMath {
    IntegerDivision,
    Exact(HelperJob),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    /// The refusal tells what to change.
    MendLaunch,
    Optimise,
    PadRows(Padding),
    Swizzle,
    /// Where the lanes' addresses are not known. A padding must be a multiple of these bytes.
    PadOrSwizzle {
        alignment: u64,
    },
    /// Each of these two with a padding that would also do.
    TakeOneRow(Option<Padding>),
    TakeNeighbours(Option<Padding>),
    AddressSequentially,
    /// Lanes are `stride` bytes apart and use `bytes` each.
    SplitFields {
        stride: u64,
        bytes: u32,
        vector_bytes: Option<u32>,
    },
    WidenBlock,
    UseWholeSectors,
    FollowContiguousDimension,
    AlignBranchWithWarps,
    /// With the percent of occupancy that it reaches.
    FitMoreWarps(Change, f64),
    AddBlocks {
        at_least: u32,
    },
    FillWaves {
        blocks_per_wave: u64,
    },
    ReduceRegisters(RegisterCap),
    IndexByConstants,
    UseFloats,
    MakeDivisorConstant,
    /// For doubles, which have no quick form.
    ComputeOnce(HelperJob),
    Approximate(HelperJob),
    CombineBeforeAtomic {
        is_shared: bool,
    },
    MoreLoadsInFlight,
    FewerBarriers,
    HeedWarning(WarningKind),
    WarpForEachRow,
    TileInSharedMemory {
        side: u32,
    },
    /// A square of results for each thread.
    TileInRegisters {
        side: u32,
    },
    ReduceWithShuffles,
    MoreElements(u32),
    UseBlock([u32; 3]),
    /// From elements of these bytes, to 16 bytes.
    Vectorise {
        bytes: u32,
    },
    TwoBuffers,
    UseTensorCores {
        is_half: bool,
    },
    SumInRegister,
    MoveTable,
    KeepParameterConstant,
    /// For counters that loaded data picks, as a histogram's.
    CountInSharedMemory,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Padding {
    pub row_bytes: u64,
    /// What is added to each row.
    pub bytes: u64,
    /// The worst conflict that any access of the array then has, if that is a finding.
    pub conflict_left: Option<f64>,
}

/// What holds a kernel that spills to its count of registers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RegisterCap {
    Hardware,
    /// It moves registers between its warps.
    WarpRoles,
    BlockSize(u32),
    LaunchBounds(u32),
    Unknown,
}

impl Finding {
    pub fn kind(&self) -> Kind {
        match self.evidence {
            Evidence::Refused(_) => Kind::Launch,
            Evidence::DebugBuild => Kind::DebugBuild,
            Evidence::BankConflict(..) => Kind::BankConflicts,
            Evidence::Uncoalesced(_) => Kind::Coalescing,
            Evidence::Divergence(_) => Kind::Divergence,
            Evidence::LowOccupancy(_) => Kind::Occupancy,
            Evidence::SmallGrid { .. } => Kind::SmallGrid,
            Evidence::Tail { .. } => Kind::Tail,
            Evidence::SpillTraffic { .. } | Evidence::SpilledRegisters { .. } => Kind::Spills,
            Evidence::LocalArray { .. } | Evidence::CopiedParameter { .. } => Kind::LocalMemory,
            Evidence::Doubles { .. } => Kind::Fp64,
            Evidence::SlowMath { .. } => Kind::SlowMath,
            Evidence::ContendedAtomic { .. } => Kind::Atomics,
            Evidence::LoadWait { .. } => Kind::LoadLatency,
            Evidence::BarrierWait { .. } => Kind::Barriers,
            Evidence::Warning(_) => Kind::CompilerWarning,
            Evidence::Reloaded { .. } => Kind::Reuse,
            Evidence::Tree { .. } => Kind::Reduction,
            Evidence::LittleWork { .. } => Kind::WorkPerThread,
            Evidence::BadBlock { .. } => Kind::BlockShape,
            Evidence::NarrowAccesses { .. } => Kind::NarrowAccesses,
            Evidence::TileWait { .. } => Kind::Pipelining,
            Evidence::PlainProduct { .. } => Kind::TensorCores,
            Evidence::SumInMemory { .. } => Kind::Aliasing,
            Evidence::ScatteredConstants { .. } => Kind::ConstantMemory,
        }
    }

    /// How many times the fewest passes, sectors or loads it takes.
    pub fn factor(&self) -> Option<f64> {
        match self.evidence {
            Evidence::BankConflict(waste, _) | Evidence::Uncoalesced(waste) => {
                Some(waste.grade.size)
            }
            Evidence::Reloaded { times, .. } => Some(times),
            Evidence::ScatteredConstants { addresses } => Some(addresses),
            _ => None,
        }
    }

    pub fn is_negligible(&self) -> bool {
        self.saving.is_some_and(|saving| saving < MIN_SAVING)
    }

    /// The more worthwhile comes first: a launch that fails, a debug build, and then by the time
    /// saved. Cycles cannot be held against nanoseconds, so they come after those, and kernels
    /// that have neither come last.
    pub fn rank(&self, other: &Self) -> Ordering {
        let worth = |finding: &Self| {
            let (unit, time) = match finding.time {
                Some(Time::Nanoseconds(time)) => (2, time),
                Some(Time::Cycles(time)) => (1, time),
                None => (0, 1),
            };
            let kind = finding.kind();
            let class = (
                kind == Kind::Launch,
                kind == Kind::DebugBuild,
                !finding.is_negligible(),
                unit,
            );
            (
                class,
                finding.saving.unwrap_or(finding.urgency) * time as f64,
            )
        };
        worth(other)
            .partial_cmp(&worth(self))
            .unwrap_or(Ordering::Equal)
    }
}

impl Kind {
    pub fn of(fault: Fault) -> Self {
        match fault {
            Fault::BankConflict => Self::BankConflicts,
            Fault::Uncoalesced => Self::Coalescing,
            Fault::Divergence => Self::Divergence,
        }
    }

    /// As the JSON output has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::DebugBuild => "debug-build",
            Self::BankConflicts => "bank-conflicts",
            Self::Coalescing => "coalescing",
            Self::Divergence => "divergence",
            Self::Occupancy => "occupancy",
            Self::SmallGrid => "small-grid",
            Self::Tail => "tail",
            Self::Spills => "spills",
            Self::LocalMemory => "local-memory",
            Self::Fp64 => "fp64",
            Self::SlowMath => "slow-math",
            Self::Atomics => "atomics",
            Self::LoadLatency => "load-latency",
            Self::Barriers => "barriers",
            Self::CompilerWarning => "compiler-warning",
            Self::Reuse => "reuse",
            Self::Reduction => "reduction",
            Self::WorkPerThread => "work-per-thread",
            Self::BlockShape => "block-shape",
            Self::NarrowAccesses => "narrow-accesses",
            Self::Pipelining => "pipelining",
            Self::TensorCores => "tensor-cores",
            Self::Aliasing => "aliasing",
            Self::ConstantMemory => "constant-memory",
        }
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::fixture::bare;

    fn ranked(findings: &[(f64, Option<Time>)]) -> Vec<f64> {
        let any = bare("").finding(
            Basis::Measured,
            Evidence::Divergence(None),
            Remedy::AlignBranchWithWarps,
        );
        let finding = |&(saving, time)| Finding {
            saving: Some(saving),
            time,
            ..any.clone()
        };
        let mut findings: Vec<_> = findings.iter().map(finding).collect();
        findings.sort_by(Finding::rank);
        findings
            .iter()
            .filter_map(|finding| finding.saving)
            .collect()
    }

    #[test]
    fn a_small_share_of_a_long_kernel_outranks_a_large_share_of_a_short_one() {
        let of = |time| Some(Time::Nanoseconds(time));
        let findings = [
            (0.01, of(1_000_000)),
            (0.5, None),
            (0.9, of(100)),
            (0.1, of(10_000)),
        ];
        assert_eq!(ranked(&findings), [0.1, 0.9, 0.5, 0.01]);
    }

    #[test]
    fn cycles_are_not_held_against_nanoseconds() {
        let findings = [
            (0.9, Some(Time::Cycles(1_000_000))),
            (0.1, Some(Time::Nanoseconds(10))),
        ];
        assert_eq!(ranked(&findings), [0.1, 0.9]);
    }
}
