//! The observer that counts one block.

use super::reuse::{Buffer, Reuse};
use super::{InstructionCounts, SECTOR_BYTES, cost};
use crate::code::{BUFFER_BITS, KernelCode, Space, Synchronization, Transfer};
use crate::dry_run::{AccessEvent, LANES, Observer, Step, Value, lanes_of};
use crate::launch::Launch;

/// For a bulk copy whose size no mbarrier is told.
const USUAL_TILE_BYTES: f64 = 8192.0;

pub struct Counter {
    /// Of the latest block.
    pub block: Vec<InstructionCounts>,
    /// For each warp, its executions and lanes by instruction.
    warps: Vec<Vec<[f64; 2]>>,
    pub reuse: Reuse,
    tiles: f64,
    expected_bytes: f64,
    tile_bytes: f64,
    passes: cost::KnownPasses,
    scratch: Vec<u64>,
}

impl Counter {
    pub fn new(code: &KernelCode, launch: &Launch) -> Self {
        let instructions = code.instructions().len();
        Self {
            block: vec![InstructionCounts::default(); instructions],
            warps: vec![vec![[0.0; 2]; instructions]; launch.warps_per_block() as usize],
            reuse: Reuse::default(),
            tiles: 0.0,
            expected_bytes: 0.0,
            tile_bytes: USUAL_TILE_BYTES,
            passes: Default::default(),
            scratch: Vec::new(),
        }
    }

    /// Takes the size of a bulk copy from the bytes that mbarriers have expected. False if there
    /// were none.
    pub fn learn_tile_bytes(&mut self) -> bool {
        let has_tiles = self.tiles > 0.0 && self.expected_bytes > 0.0;
        if has_tiles {
            self.tile_bytes = self.expected_bytes / self.tiles;
        }
        has_tiles
    }

    fn count_tile(&mut self, step: &Step, event: &AccessEvent) {
        let counts = &mut self.block[step.id.0];
        let sectors = self.tile_bytes / SECTOR_BYTES;
        counts.bytes += step.weight * self.tile_bytes;
        counts.sectors += step.weight * sectors;
        counts.ideal_sectors += step.weight * sectors;
        counts.lines += step.weight * sectors / 4.0;
        let writes = event.access.transfer.writes();
        if !writes {
            self.tiles += step.weight;
        }
        cost::distinct(&event.addresses.bits, event.lanes, 0, &mut self.scratch);
        self.reuse
            .touch(step, Buffer::Unknown, writes, &self.scratch, sectors);
    }

    fn count_sectors(&mut self, step: &Step, event: &AccessEvent) {
        let counts = &mut self.block[step.id.0];
        let bytes = u64::from(event.access.bytes.max(1));
        let first = lanes_of(event.lanes).next().unwrap_or(0);
        let mut addresses = event.addresses.bits;
        let is_guessed = event.lanes & !event.addresses.known != 0;
        let buffer = if event.space == Space::Local {
            // The lanes' words lie side by side.
            let element = bytes.max(4);
            let start = Space::Local.window() << 24 | (step.warp as u64) << 40;
            for (lane, address) in addresses.iter_mut().enumerate() {
                *address = start
                    + ((*address & 0xFFFF_FFFF) / element * LANES as u64 + lane as u64) * element;
            }
            Buffer::Local
        } else if is_guessed && event.access.transfer.is_atomic() {
            Buffer::Counters
        } else if is_guessed {
            // A loaded pointer is taken to be aligned.
            let misalignment = addresses[first] % 128;
            addresses = addresses.map(|address| address.wrapping_sub(misalignment));
            Buffer::Unknown
        } else {
            Buffer::Global(addresses[first].wrapping_add(1 << (BUFFER_BITS - 1)) >> BUFFER_BITS)
        };
        let collisions = cost::distinct(&addresses, event.lanes, 0, &mut self.scratch);
        let ideal = (self.scratch.len() as u64 * bytes).div_ceil(32);
        for address in &mut self.scratch {
            *address /= 32;
        }
        self.scratch.dedup();
        counts.sectors += step.weight * self.scratch.len() as f64;
        counts.ideal_sectors += step.weight * ideal.min(self.scratch.len() as u64) as f64;
        counts.lines += step.weight * self.scratch.chunk_by(|a, b| a / 4 == b / 4).count() as f64;
        if event.access.transfer.is_atomic() {
            // Made-up data repeats itself for no reason, as in the top bytes of its floats.
            let is_by_chance = is_guessed && self.scratch.len() > 1;
            counts.collisions += step.weight * if is_by_chance { 1.0 } else { collisions as f64 };
        }
        self.reuse.touch(
            step,
            buffer,
            event.access.transfer.writes(),
            &self.scratch,
            1.0,
        );
    }
}

impl Observer for Counter {
    fn start_block(&mut self, _: [u32; 3]) {
        self.block.fill(InstructionCounts::default());
        for warp in &mut self.warps {
            warp.fill([0.0; 2]);
        }
        self.reuse.start_block();
    }

    fn instruction(&mut self, step: &Step) {
        let [executions, lanes] = &mut self.warps[step.warp][step.id.0];
        *executions += step.weight;
        *lanes += step.weight * f64::from(step.lanes.count_ones());
    }

    fn access(&mut self, step: &Step, event: &AccessEvent) {
        let access = event.access;
        if access.transfer.is_bulk() {
            return self.count_tile(step, event);
        }
        let counts = &mut self.block[step.id.0];
        if access.transfer != Transfer::AsyncStore {
            counts.bytes += step.weight * f64::from(event.lanes.count_ones() * access.bytes);
        }
        if event.lanes & !event.addresses.known != 0 {
            counts.guessed += step.weight;
        }
        let addresses = &event.addresses.bits;
        let (passes, ideal) = match event.space {
            Space::Shared => self.passes.get(
                addresses,
                event.lanes,
                access.bytes,
                access.transfer,
                &mut self.scratch,
            ),
            Space::Constant | Space::Parameter => {
                cost::distinct(addresses, event.lanes, 0, &mut self.scratch);
                (self.scratch.len() as u32, 1)
            }
            _ => return self.count_sectors(step, event),
        };
        counts.passes += step.weight * f64::from(passes);
        counts.ideal_passes += step.weight * f64::from(ideal);
    }

    fn branch(&mut self, step: &Step, taken: u32, unknown: u32) {
        let counts = &mut self.block[step.id.0];
        if taken != 0 && taken != step.active {
            counts.divergent += step.weight;
        }
        if unknown != 0 {
            counts.guessed += step.weight;
        }
    }

    fn synchronize(&mut self, step: &Step, kind: Synchronization, [_, bytes]: [&Value; 2]) {
        if kind == Synchronization::MbarrierArrive {
            let expected: f64 = lanes_of(step.lanes & bytes.known)
                .map(|lane| bytes.bits[lane] as f64)
                .sum();
            self.expected_bytes += step.weight * expected;
        }
    }

    fn end_block(&mut self) {
        for warp in &self.warps {
            for (counts, &[executions, lanes]) in self.block.iter_mut().zip(warp) {
                counts.executions += executions;
                counts.lanes += lanes;
                counts.longest_executions = Some(
                    counts
                        .longest_executions
                        .map_or(executions, |it| it.max(executions)),
                );
            }
        }
        self.reuse.end_block(&mut self.block);
    }
}
