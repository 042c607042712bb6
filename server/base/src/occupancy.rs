//! How many blocks of a launch an SM holds, and what limits that.

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Occupancy {
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    pub max_warps_per_sm: u32,
    pub percent: f64,
    /// All that tie for the fewest blocks.
    pub limiters: Vec<Limiter>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    Blocks,
    Registers,
    SharedMemory,
    Warps,
    Barriers,
}

impl Occupancy {
    /// From the blocks per SM that each resource allows.
    pub fn from_limits(
        limits: &[(Limiter, u32)],
        block_size: u32,
        max_warps_per_sm: u32,
    ) -> Option<Self> {
        let blocks_per_sm = limits.iter().map(|&(_, blocks)| blocks).min()?;
        let warps_per_sm = blocks_per_sm.saturating_mul(block_size.div_ceil(32));
        (max_warps_per_sm > 0).then(|| Self {
            blocks_per_sm,
            warps_per_sm,
            max_warps_per_sm,
            percent: 100.0 * f64::from(warps_per_sm) / f64::from(max_warps_per_sm),
            limiters: limits
                .iter()
                .filter(|limit| limit.1 == blocks_per_sm)
                .map(|limit| limit.0)
                .collect(),
        })
    }
}
