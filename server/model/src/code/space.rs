//! The kinds of memory, and the ways to access them.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    /// The address tells which it is.
    Generic,
    Global,
    Shared,
    Local,
    Constant,
    /// The kernel's own, with addresses from 0.
    Parameter,
    Texture,
}

impl Space {
    pub(super) const WINDOWED: [Self; 4] =
        [Self::Shared, Self::Local, Self::Constant, Self::Parameter];

    /// The generic address of its address 0.
    pub fn window(self) -> u64 {
        let index = Self::WINDOWED.iter().position(|&space| space == self);
        index.map_or(0, |index| (0xF1 + index as u64) << 32)
    }

    /// The space that a generic address lies in.
    pub fn of_generic(address: u64) -> Self {
        let holds = |space: &Self| space.window() >> 32 == address >> 32;
        Self::WINDOWED
            .into_iter()
            .find(holds)
            .unwrap_or(Self::Global)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Transfer {
    Load,
    Store,
    /// Also a reduction, which returns nothing.
    Atomic,
    CompareAndSwap,
    /// `ldmatrix` and `stmatrix`: each lane gives a row of 16 bytes.
    MatrixLoad,
    MatrixStore,
    /// The two sides of a `cp.async`.
    AsyncLoad,
    AsyncStore,
    /// The global side of a bulk or tensor copy. For a tensor copy, the address only tells tiles
    /// apart.
    BulkLoad,
    BulkStore,
}

impl Transfer {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::CompareAndSwap)
    }

    pub fn is_bulk(self) -> bool {
        matches!(self, Self::BulkLoad | Self::BulkStore)
    }

    pub fn reads(self) -> bool {
        self.is_atomic() || !self.writes()
    }

    pub fn writes(self) -> bool {
        !matches!(
            self,
            Self::Load | Self::MatrixLoad | Self::AsyncLoad | Self::BulkLoad
        )
    }
}
