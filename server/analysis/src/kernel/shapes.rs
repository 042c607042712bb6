//! The shapes of a block and of a grid, as users write them.

use std::fmt;
use std::str::FromStr;

use crate::occupancy::MAX_BLOCK_SIZE;

pub(super) const MAX_BLOCK_DEPTH: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BlockShape(pub [u32; 3]);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GridShape(pub [u32; 3]);

impl BlockShape {
    pub fn threads(self) -> u32 {
        self.0.iter().product()
    }

    pub fn new(sides: &[u64]) -> Option<Self> {
        let threads = sides
            .iter()
            .try_fold(1u64, |threads, &side| threads.checked_mul(side))?;
        let is_valid =
            (1..=3).contains(&sides.len()) && (1..=MAX_BLOCK_SIZE.into()).contains(&threads);
        let is_valid = is_valid && sides.get(2).is_none_or(|&depth| depth <= MAX_BLOCK_DEPTH);
        is_valid.then(|| {
            Self(std::array::from_fn(|axis| {
                sides.get(axis).map_or(1, |&side| side as u32)
            }))
        })
    }
}

impl FromStr for BlockShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected =
            || format!("expected 1 to {MAX_BLOCK_SIZE} threads, as in 256, 16x16 or 8x8x4");
        match sides_in(text).as_deref() {
            Some([_, _, depth]) if *depth > MAX_BLOCK_DEPTH => {
                Err(format!("the third side is at most {MAX_BLOCK_DEPTH}"))
            }
            sides => sides.and_then(Self::new).ok_or_else(expected),
        }
    }
}

impl GridShape {
    /// `None` for one that no GPU launches.
    pub fn new(sides: &[u64]) -> Option<Self> {
        const LONGEST: [u64; 3] = [i32::MAX as u64, 65535, 65535];
        let fits = |(side, longest): (&u64, u64)| (1..=longest).contains(side);
        let is_valid = (1..=3).contains(&sides.len()) && sides.iter().zip(LONGEST).all(fits);
        let side = |axis| sides.get(axis).map_or(1, |&side: &u64| side as u32);
        is_valid.then(|| Self(std::array::from_fn(side)))
    }
}

impl FromStr for GridShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "expected blocks, as in 4096 or 128x128, and at most 65535 in y and in z";
        let grid = sides_in(text).as_deref().and_then(Self::new);
        grid.ok_or_else(|| expected.into())
    }
}

pub(super) fn sides_in(text: &str) -> Option<Vec<u64>> {
    let sides = text.split(['x', 'X', '×', ',']);
    sides.map(|side| side.trim().parse().ok()).collect()
}

/// As in `256` and `32×8`.
impl fmt::Display for BlockShape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(formatter, "{x}"),
            [x, y, 1] => write!(formatter, "{x}×{y}"),
            [x, y, z] => write!(formatter, "{x}×{y}×{z}"),
        }
    }
}

impl fmt::Display for GridShape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        BlockShape(self.0).fmt(formatter)
    }
}
