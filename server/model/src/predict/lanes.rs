//! An integer for each lane of a warp.

use std::rc::Rc;

pub use crate::dry_run::lanes_of;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lanes {
    Same(i64),
    Each(Rc<[i64; 32]>),
}

impl Lanes {
    pub fn from_fn(value: impl FnMut(usize) -> i64) -> Self {
        Self::Each(Rc::new(std::array::from_fn(value)))
    }

    pub fn get(&self, lane: usize) -> i64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[lane % 32],
        }
    }

    pub fn to_array(&self) -> [i64; 32] {
        match self {
            Self::Same(value) => [*value; 32],
            Self::Each(values) => **values,
        }
    }

    pub fn first(&self, live: u32) -> i64 {
        self.get(live.trailing_zeros() as usize)
    }

    pub fn uniform(&self, live: u32) -> Option<i64> {
        let first = self.first(live);
        self.all(live, |value| value == first).then_some(first)
    }

    pub fn all(&self, live: u32, test: impl Fn(i64) -> bool) -> bool {
        match self {
            Self::Same(value) => test(*value),
            Self::Each(values) if live == u32::MAX => values.iter().all(|&value| test(value)),
            Self::Each(values) => lanes_of(live).all(|lane| test(values[lane])),
        }
    }

    /// The least and the greatest.
    pub fn range(&self, live: u32) -> (i64, i64) {
        let first = self.first(live);
        lanes_of(live)
            .map(|lane| self.get(lane))
            .fold((first, first), |(low, high), own| {
                (low.min(own), high.max(own))
            })
    }

    /// The low bits that are 0 in all.
    pub fn zeros(&self, live: u32) -> u32 {
        self.union(live).trailing_zeros()
    }

    /// The bits that are 1 in any.
    pub fn union(&self, live: u32) -> i64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) if live == u32::MAX => {
                values.iter().fold(0, |all, value| all | value)
            }
            Self::Each(values) => lanes_of(live).fold(0, |all, lane| all | values[lane]),
        }
    }

    pub fn mask(&self, test: impl Fn(i64) -> bool) -> u32 {
        match self {
            Self::Same(value) => u32::MAX * u32::from(test(*value)),
            Self::Each(values) => values
                .iter()
                .rev()
                .fold(0, |mask, &value| mask << 1 | u32::from(test(value))),
        }
    }

    pub fn map(&self, change: impl Fn(i64) -> i64) -> Self {
        match self {
            Self::Same(value) => Self::Same(change(*value)),
            Self::Each(values) => Self::from_fn(|lane| change(values[lane])),
        }
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        match (self, other) {
            (_, Self::Same(b)) => self.map(|a| combine(a, *b)),
            (Self::Same(a), _) => other.map(|b| combine(*a, b)),
            (Self::Each(a), Self::Each(b)) => Self::from_fn(|lane| combine(a[lane], b[lane])),
        }
    }

    /// Its own value in the lanes of the mask, and the other's elsewhere.
    pub fn select(&self, mask: u32, other: &Self) -> Self {
        if mask == u32::MAX || self == other {
            return self.clone();
        }
        Self::from_fn(|lane| {
            if mask >> lane & 1 == 1 {
                self.get(lane)
            } else {
                other.get(lane)
            }
        })
    }
}
