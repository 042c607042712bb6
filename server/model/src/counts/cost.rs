//! What one warp's access costs.

use crate::code::Transfer;
use crate::dry_run::{LANES, lanes_of};

/// The different values of `address >> shift` among the lanes, sorted, with how many lanes have the
/// commonest.
pub fn distinct(addresses: &[u64; LANES], lanes: u32, shift: u32, into: &mut Vec<u64>) -> usize {
    into.clear();
    into.extend(lanes_of(lanes).map(|lane| addresses[lane] >> shift));
    into.sort_unstable();
    let most = into
        .chunk_by(|a, b| a == b)
        .map(<[u64]>::len)
        .max()
        .unwrap_or(0);
    into.dedup();
    most
}

/// The passes over the banks of shared memory, and those that the same lanes need with no conflict.
pub fn passes(
    addresses: &[u64; LANES],
    lanes: u32,
    bytes: u32,
    transfer: Transfer,
    words: &mut Vec<u64>,
) -> (u32, u32) {
    let shares_with = |distance: usize| {
        lanes_of(lanes).all(|lane| {
            lanes >> (lane ^ distance) & 1 == 0 || addresses[lane] == addresses[lane ^ distance]
        })
    };
    let is_paired = bytes > 4 && transfer == Transfer::Load && (shares_with(1) || shares_with(2));
    let size = ((128 / bytes.clamp(1, 128)) << u32::from(is_paired)).min(32);
    let phases = (0..32 / size).map(|index| u32::MAX >> (32 - size) << (index * size) & lanes);
    let mut passes = (0, 0);
    for phase in phases.filter(|&phase| phase != 0) {
        let collisions = distinct(addresses, phase, 2, words);
        let mut banks = [0; 32];
        for &word in words.iter() {
            banks[word as usize % 32] += 1;
        }
        let conflicts = banks.into_iter().max().unwrap_or(1);
        passes.0 += if transfer.is_atomic() {
            conflicts.max(collisions as u32)
        } else {
            conflicts
        };
        passes.1 += 1;
    }
    passes
}
