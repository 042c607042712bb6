//! What an instruction does, in a few operations on virtual registers that SASS and PTX both lower
//! to.

use super::{Space, Transfer};

/// Holds 64 bits in each lane. A narrower value has zeros above it, and a predicate is 0 or 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u32);

impl Register {
    /// The registers below this one hold a value only until the end of an instruction.
    pub const FIRST_LASTING: u32 = 64;

    pub fn is_temporary(self) -> bool {
        self.0 < Self::FIRST_LASTING
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Register(Register),
    /// Bits, also of a float.
    Immediate(u64),
    /// The address of one of the code's variables, in its space.
    Variable(usize),
    Special(Special),
    /// Up to 8 bytes of the kernel's parameters.
    Parameter {
        offset: u32,
        bytes: u32,
    },
    /// The same in all threads, and not known.
    Unknown,
}

impl Source {
    pub const ZERO: Self = Self::Immediate(0);
    pub const TRUE: Self = Self::Immediate(1);

    pub fn immediate(self) -> Option<u64> {
        match self {
            Self::Immediate(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(Axis),
    Block(Axis),
    BlockSize(Axis),
    GridSize(Axis),
    Lane,
    Warp,
    /// The bits of the lanes whose number compares so with this lane's.
    LaneMask(Comparison),
    DynamicSharedBytes,
    Cluster(Cluster),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cluster {
    /// Of the cluster in the grid.
    Index(Axis),
    Count(Axis),
    /// Of the block in its cluster, in all or on one axis.
    Rank,
    Size,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    Predicate,
    /// Of up to 64 bits.
    Unsigned(u8),
    Signed(u8),
    F32,
    F64,
}

impl Type {
    pub const U32: Self = Self::Unsigned(32);
    pub const S32: Self = Self::Signed(32);
    pub const U64: Self = Self::Unsigned(64);
    pub const S64: Self = Self::Signed(64);

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Unsigned(bits) | Self::Signed(bits) => u32::from(bits).clamp(1, 64),
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// The integer type of that width with the same sign.
    pub fn with_bits(self, bits: u32) -> Self {
        if self.is_signed() {
            Self::Signed(bits as u8)
        } else {
            Self::Unsigned(bits as u8)
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// On the sources `a`, `b` and `c`. Those that it does not name should be zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Move,
    /// `a + b + c`.
    Add,
    Subtract,
    /// `a * b + c`.
    MultiplyAdd,
    /// `a * b + c`, where `c` and the result have twice the type's bits.
    MultiplyWide,
    /// The upper half of `a * b`, plus `c`.
    MultiplyHigh,
    Divide,
    Remainder,
    Minimum,
    Maximum,
    Absolute,
    /// `a << b`. A shift by the type's bits or more leaves nothing.
    ShiftLeft,
    ShiftRight,
    /// Each bit by the table of `lop3`, in which `a` is 0xF0, `b` 0xCC and `c` 0xAA.
    Logic(u8),
    /// `a` if `c`, else `b`.
    Select,
    /// Gives a predicate.
    Compare(Comparison),
    /// `a | b << 32`.
    Pack,
    /// The `c` bits of `a` from bit `b` on, extended by the type's sign.
    Extract,
    /// The bytes of `a` and `b` that `c` names, as `prmt`.
    Permute,
    CountOnes,
    /// The number of the highest bit that differs from the sign, or -1.
    HighestBit,
    ReverseBits,
    /// From the effect's type to this one. From a float to its own type, it rounds to a whole
    /// number.
    Convert(Type, Rounding),
    Function(Function),
    /// From an address in this space to a generic one, and back.
    ToGeneric(Space),
    FromGeneric(Space),
    /// Not modelled. The result is unknown, but equal for equal sources and an equal tag.
    Opaque(u32),
}

impl Operation {
    pub const AND: Self = Self::Logic(0xF0 & 0xCC);
    pub const OR: Self = Self::Logic(0xF0 | 0xCC);
    pub const XOR: Self = Self::Logic(0xF0 ^ 0xCC);
    pub const NOT: Self = Self::Logic(!0xF0);
}

/// The outcomes for which a comparison holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    /// One of two floats is NaN.
    pub unordered: bool,
}

impl Comparison {
    pub const LESS: Self = Self::of(true, false, false);
    pub const EQUAL: Self = Self::of(false, true, false);
    pub const NOT_EQUAL: Self = Self::of(true, false, true);

    const fn of(less: bool, equal: bool, greater: bool) -> Self {
        Self {
            less,
            equal,
            greater,
            unordered: false,
        }
    }

    /// From `lt`, `GEU`, `nan` and the like. PTX and SASS have the same names.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let ordered = match name.trim_end_matches('u') {
            "lt" | "lo" => Self::LESS,
            "le" | "ls" => Self::of(true, true, false),
            "eq" => Self::EQUAL,
            "ne" => Self::NOT_EQUAL,
            "ge" | "hs" => Self::of(false, true, true),
            "gt" | "hi" => Self::of(false, false, true),
            "num" => Self::of(true, true, true),
            "nan" => Self::of(false, false, false),
            _ => return None,
        };
        Some(Self {
            unordered: name.ends_with('u') || name == "nan",
            ..ordered
        })
    }

    pub fn holds(self, ordering: Option<std::cmp::Ordering>) -> bool {
        match ordering {
            Some(std::cmp::Ordering::Less) => self.less,
            Some(std::cmp::Ordering::Equal) => self.equal,
            Some(std::cmp::Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// Of one float.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    Reciprocal,
    SquareRoot,
    ReciprocalRoot,
    Exp2,
    Log2,
    Sine,
    Cosine,
    Tanh,
}

/// An instruction's effects happen in order, in the lanes whose guard held when it started.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// The sources are read as `ty`, and the result is cut to it.
    Compute {
        to: Register,
        operation: Operation,
        ty: Type,
        sources: [Source; 3],
    },
    /// Reads other lanes. `members` is the mask of lanes that the code says take part.
    Exchange {
        to: Register,
        exchange: Exchange,
        sources: [Source; 3],
        members: Option<Source>,
    },
    Access(Access),
    /// The meaning of the sources is given with each kind.
    Synchronize {
        kind: Synchronization,
        sources: [Source; 2],
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    /// `a` of the lane that `b` and `c` name, as `shfl`.
    Shuffle(Shuffle),
    /// Whether that lane is in range.
    ShuffleInRange(Shuffle),
    /// A bit for each running lane whose `a` is true.
    Ballot,
    /// `a` of all running lanes, joined by the operation.
    Reduce(Operation, Type),
    /// A bit for each running lane with the same `a`.
    Match,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    pub space: Space,
    pub transfer: Transfer,
    /// For each lane. 0 for a tensor copy, whose size only its descriptor has.
    pub bytes: u32,
    pub address: Source,
    /// The lanes in which it is false take no part.
    pub condition: Source,
    /// Of each register or stored value. A signed one is extended to 64 bits when it is loaded.
    pub element: Type,
    /// One for each element that is read. The results of atomics and of matrix loads are unknown.
    pub results: Vec<Option<Register>>,
    /// One for each element that is written. With none, unknown data is written.
    pub values: Vec<Source>,
    /// Its sectors are not kept in L1.
    pub bypasses_l1: bool,
    pub form: AccessForm,
    /// A load or a store with a memory order, which is as good as an atomic. `volatile` has none.
    pub has_memory_order: bool,
    /// An atomic whose new value does not depend on the old one.
    pub is_swap: bool,
    /// An atomic that adds. Only PTX tells.
    pub is_sum: bool,
    /// The index in [`super::KernelCode::variables`] of the array that it means, if the front end
    /// can tell.
    pub variable: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessForm {
    Plain,
    /// PTX that is volatile or has a memory order, so that ptxas joins it with no neighbour.
    Ordered,
    /// One of the machine accesses that a `wmma` becomes.
    Fragment,
    /// It moves about the right bytes, but the lanes' addresses are not to be relied on.
    Approximate,
}

impl Access {
    /// Of 32-bit elements, in all lanes, with no result and no value yet.
    pub fn new(space: Space, transfer: Transfer, bytes: u32, address: Source) -> Self {
        Self {
            space,
            transfer,
            bytes,
            address,
            condition: Source::TRUE,
            element: Type::U32,
            results: Vec::new(),
            values: Vec::new(),
            bypasses_l1: false,
            form: AccessForm::Plain,
            has_memory_order: false,
            is_swap: false,
            is_sum: false,
            variable: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Synchronization {
    /// The barrier's number, and how many threads it waits for, or 0 for the whole block.
    Barrier,
    /// As `Barrier`, but the warp goes on.
    BarrierArrive,
    /// The mask of lanes.
    Warp,
    /// Closes a group of asynchronous copies.
    CommitCopies,
    /// How many groups may still be pending.
    WaitForCopies,
    /// The mbarrier's shared address, and its count.
    MbarrierInit,
    /// The address, and the bytes of copies that it is told to expect.
    MbarrierArrive,
    /// The address. The front end makes the wait succeed at once.
    MbarrierWait,
    /// A `wgmma` starts. It reads tiles of shared memory whose addresses are not modelled.
    StartProduct,
    Fence,
}

impl Effect {
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        let (listed, others): (&[Source], _) = match self {
            Self::Compute { sources, .. } => (sources, [None, None]),
            Self::Exchange {
                sources, members, ..
            } => (sources, [*members, None]),
            Self::Access(access) => (
                &access.values,
                [Some(access.address), Some(access.condition)],
            ),
            Self::Synchronize { sources, .. } => (sources, [None, None]),
        };
        listed.iter().copied().chain(others.into_iter().flatten())
    }

    pub fn results(&self) -> impl Iterator<Item = Register> {
        let (single, listed): (_, &[Option<Register>]) = match self {
            Self::Compute { to, .. } | Self::Exchange { to, .. } => (Some(*to), &[]),
            Self::Access(access) => (None, &access.results),
            Self::Synchronize { .. } => (None, &[]),
        };
        single.into_iter().chain(listed.iter().flatten().copied())
    }
}

/// Gathers the effects of one instruction, for a front end.
#[derive(Debug, Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    temporaries: u32,
}

impl Effects {
    /// They are reused in turn, so one must be read before 63 more are asked for.
    pub fn temporary(&mut self) -> Register {
        self.temporaries += 1;
        Register(self.temporaries % Register::FIRST_LASTING)
    }

    /// Missing sources are zero.
    pub fn assign(&mut self, to: Register, operation: Operation, ty: Type, sources: &[Source]) {
        let sources =
            std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Source::ZERO));
        self.list.push(Effect::Compute {
            to,
            operation,
            ty,
            sources,
        });
    }

    /// Into a new temporary.
    pub fn compute(&mut self, operation: Operation, ty: Type, sources: &[Source]) -> Source {
        let to = self.temporary();
        self.assign(to, operation, ty, sources);
        Source::Register(to)
    }

    /// Into a new temporary.
    pub fn exchange(
        &mut self,
        exchange: Exchange,
        sources: [Source; 3],
        members: Option<Source>,
    ) -> Source {
        let to = self.temporary();
        self.list.push(Effect::Exchange {
            to,
            exchange,
            sources,
            members,
        });
        Source::Register(to)
    }

    pub fn ballot(&mut self, predicate: Source, members: Option<Source>) -> Source {
        self.exchange(
            Exchange::Ballot,
            [predicate, Source::ZERO, Source::ZERO],
            members,
        )
    }

    /// True in the first running lane.
    pub fn elect(&mut self) -> Source {
        let running = self.ballot(Source::TRUE, None);
        let below = Source::Special(Special::LaneMask(Comparison::LESS));
        let earlier = self.compute(Operation::AND, Type::U32, &[running, below]);
        self.compute(Operation::Compare(Comparison::EQUAL), Type::U32, &[earlier])
    }

    /// An unknown value that depends on all the sources and on the name of what is not modelled.
    pub fn opaque(&mut self, name: &str, sources: &[Source]) -> Source {
        let tag = name.bytes().fold(0u32, |tag, byte| {
            tag.wrapping_mul(31).wrapping_add(byte.into())
        });
        let (first, rest) = sources.split_at(sources.len().min(3));
        let result = self.temporary();
        self.assign(result, Operation::Opaque(tag), Type::U64, first);
        for more in rest.chunks(2) {
            let sources = [&[Source::Register(result)], more].concat();
            self.assign(result, Operation::Opaque(tag), Type::U64, &sources);
        }
        Source::Register(result)
    }

    pub fn synchronize(&mut self, kind: Synchronization, first: Source, second: Source) {
        self.list.push(Effect::Synchronize {
            kind,
            sources: [first, second],
        });
    }
}
