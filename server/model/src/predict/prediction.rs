//! What is predicted of one statement.

use std::sync::Arc;

use super::memory::{Memory, Pattern};

#[derive(Debug, Clone)]
pub struct Prediction {
    pub subject: Event,
    /// Passes or sectors for each warp. For a branch, 1 if any warp splits and else 0.
    pub count: Bounds,
    /// The count over the fewest possible.
    pub factor: Bounds,
    /// Why the bounds differ, if they do.
    pub doubt: Option<Doubt>,
    /// The name of the run-time stride that lies between the lanes, where that alone decides the
    /// factor.
    pub stride: Option<Arc<str>>,
    /// It leaves out the warps that a check such as `i < n` cuts in two.
    pub assumes_whole_warps: bool,
    /// It takes the rows of an array to start on sectors, and not to overlap.
    pub assumes_round_strides: bool,
    /// It is judged as part of the access of this width that ptxas makes of it and its neighbours.
    pub merged_bytes: Option<u32>,
    /// The sum of the different powers of two that lie between its first two lanes, in bytes, over
    /// all executions.
    pub lane_gaps: u64,
    /// The branch sets one lane of each row or group apart, or splits only one warp of the block.
    pub is_cheap_split: bool,
    /// The branch only lets some lanes store a result that they hold.
    pub is_leaders_store: bool,
    pub example: Option<Example>,
    /// For a `cp.async`, of its write. The rest is of its read.
    pub shared_side: Option<Box<Prediction>>,
    /// Where the figure is a dry run's, what that had to assume.
    pub by_dry_run: Option<Assumed>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Assumed {
    Nothing,
    Block([u32; 3]),
    Size,
}

/// What a prediction is about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    Access(Memory),
    Branch,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    pub least: f64,
    pub most: f64,
}

/// What only the run decides. The numbers are statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Value(u32),
    /// The distance between lanes is a multiple of this value.
    Stride(u32),
    /// Where in a sector the access starts depends on this value.
    Alignment(u32),
    /// Which lanes come here.
    Lanes,
    /// How often each of several patterns occurs.
    Frequency,
    /// How often the guard is off for a whole warp.
    Guard,
    /// Whether ptxas unrolls the loop and joins the accesses of its rounds.
    Unrolling,
    /// How the cache lines that a `cp.async` reads arrive.
    Arrival,
    BlockShape,
}

/// The warp that fares worst.
#[derive(Debug, Clone)]
pub struct Example {
    pub shape: [u32; 3],
    pub number: u32,
    pub warp: Warp,
    /// For an access, the known part of its first lane's address.
    pub start: i64,
}

#[derive(Debug, Clone)]
pub enum Warp {
    Access(Box<Pattern>),
    /// As masks of lanes.
    Branch {
        taken: u32,
        rest: u32,
    },
}

impl Prediction {
    /// For an access. `count` is in passes or sectors for each warp.
    pub fn of_dry_run(memory: Memory, count: f64, factor: f64, assumed: Assumed) -> Self {
        let exactly = |value| Bounds {
            least: value,
            most: value,
        };
        Self {
            subject: Event::Access(memory),
            count: exactly(count),
            factor: exactly(factor),
            doubt: None,
            stride: None,
            assumes_whole_warps: false,
            assumes_round_strides: false,
            merged_bytes: None,
            lane_gaps: 0,
            is_cheap_split: false,
            is_leaders_store: false,
            example: None,
            shared_side: None,
            by_dry_run: Some(assumed),
        }
    }

    /// The figure that the JSON output gives: a bank conflict factor, sectors for each warp, or
    /// whether it splits.
    pub fn figure(&self) -> Option<f64> {
        if self.subject == Event::Access(Memory::Shared) {
            self.factor.exact()
        } else {
            self.count.exact()
        }
    }

    /// Itself, and the shared side of a `cp.async`.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.shared_side.as_deref())
    }

    /// The statement that brought in the stride which alone decides the factor.
    pub(super) fn deciding_stride(&self) -> Option<u32> {
        match self.doubt {
            Some(Doubt::Stride(origin)) if self.factor.most.is_finite() => Some(origin),
            _ => None,
        }
    }

    /// Widens it to hold for another block shape too.
    pub(super) fn add_shape(&mut self, other: Self) {
        let is_range = |prediction: &Self| prediction.deciding_stride().is_some();
        if self.figure().is_some() || is_range(self) && !is_range(&other) {
            self.doubt = if other.figure().is_some() || is_range(&other) {
                Some(Doubt::BlockShape)
            } else {
                other.doubt
            };
        }
        let is_alike = self.subject == other.subject;
        self.count = if is_alike {
            self.count.union(other.count)
        } else {
            Bounds::ANY
        };
        self.factor = if is_alike {
            self.factor.union(other.factor)
        } else {
            Bounds::ANY
        };
        self.assumes_whole_warps |= other.assumes_whole_warps;
        self.assumes_round_strides |= other.assumes_round_strides;
        if let (Some(own), Some(other)) = (&mut self.shared_side, other.shared_side) {
            own.add_shape(*other);
        }
    }
}

impl Bounds {
    pub(super) const ANY: Self = Self {
        least: 0.0,
        most: f64::INFINITY,
    };

    pub fn exact(self) -> Option<f64> {
        (self.least == self.most).then_some(self.least)
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
}
