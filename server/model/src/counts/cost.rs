//! What one warp's access costs.

use rustc_hash::FxHashMap;

use crate::code::Transfer;
use crate::dry_run::{LANES, lanes_of};
use crate::predict::{self, Memory, Pattern};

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

/// Remembers the costs of shared accesses. Each trip of a loop, each warp and each block repeats a
/// few patterns at other addresses.
#[derive(Default)]
pub struct KnownPasses(FxHashMap<Shape, (u32, u32)>);

/// The offsets from the row of banks that the first lane is in, the lanes, the bytes, and whether it
/// is a load.
type Shape = ([u32; LANES], u32, u32, bool);

impl KnownPasses {
    /// As [`passes`].
    pub fn get(
        &mut self,
        addresses: &[u64; LANES],
        lanes: u32,
        bytes: u32,
        transfer: Transfer,
        words: &mut Vec<u64>,
    ) -> (u32, u32) {
        const ROW_BYTES: u32 = 128;
        const MOST_SHAPES: usize = 4096;
        if transfer.is_atomic() || self.0.len() == MOST_SHAPES {
            return passes(addresses, lanes, bytes, transfer, words);
        }
        let row = addresses[0] as u32 / ROW_BYTES * ROW_BYTES;
        let offsets = addresses.map(|address| (address as u32).wrapping_sub(row));
        let known = self
            .0
            .entry((offsets, lanes, bytes, transfer == Transfer::Load));
        *known.or_insert_with(|| passes(addresses, lanes, bytes, transfer, words))
    }
}

/// The passes over the banks of shared memory, and those that the same lanes need with no conflict.
pub fn passes(
    addresses: &[u64; LANES],
    lanes: u32,
    bytes: u32,
    transfer: Transfer,
    words: &mut Vec<u64>,
) -> (u32, u32) {
    let pattern = Pattern {
        memory: Memory::Shared,
        transfer: if transfer == Transfer::Load {
            predict::Transfer::Load
        } else {
            predict::Transfer::Store
        },
        bytes: bytes.clamp(1, 128),
        lanes,
        offsets: addresses.map(|address| i64::from(address as u32)),
        alignment: 1,
    };
    let mut passes = (0, 0);
    for phase in pattern.phases() {
        let conflicts = pattern
            .words_per_bank(0, phase)
            .into_iter()
            .max()
            .unwrap_or(1);
        // Atomics on one word take turns.
        let turns = if transfer.is_atomic() {
            distinct(addresses, phase, 2, words)
        } else {
            1
        };
        passes.0 += conflicts.max(turns as u32);
        passes.1 += 1;
    }
    passes
}
