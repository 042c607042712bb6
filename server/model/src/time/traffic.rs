//! What gets past L1 and past L2. The caches start empty, as they do under a profiler.

use super::Machine;
use crate::code::{Class, Instruction, KernelCode, Transfer};
use crate::counts::{Basis, Counts, InstructionCounts, Locality, SECTOR_BYTES, Stream};

/// The part of L2 that is still unwritten when a kernel ends.
const DIRTY_SHARE: f64 = 0.5;

/// Of one instruction, in sectors.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    pub l2: f64,
    pub dram: f64,
    /// The part of `dram` that no cache could save.
    pub least_dram: f64,
    /// How many different ones the blocks that run together touch in its buffer.
    pub spread: f64,
}

/// A stream with the totals of its instructions.
struct Flow<'a> {
    stream: &'a Stream,
    /// The different sectors of an average block.
    per_block: f64,
    /// That the lanes ask for, over the grid.
    bytes: f64,
}

pub fn traffic(code: &KernelCode, counts: &Counts, machine: &Machine) -> Vec<Traffic> {
    let blocks = machine.launch.blocks();
    let grid = machine.launch.grid.map(f64::from);
    let mut flows: Vec<_> = counts
        .streams
        .iter()
        .map(|stream| Flow {
            stream,
            per_block: 0.0,
            bytes: 0.0,
        })
        .collect();
    for own in &counts.instructions {
        if let Some(locality) = &own.locality
            && let Some(flow) = flows.get_mut(locality.stream)
        {
            flow.per_block += locality.fresh.min(own.sectors) / blocks;
            flow.bytes += own.bytes;
        }
    }
    let l2_sectors = machine.gpu.l2_bytes as f64 / SECTOR_BYTES;
    let wave = machine.wave();
    let footprint = |blocks: f64| {
        flows
            .iter()
            .map(|flow| flow.sectors(blocks, grid, wave))
            .sum::<f64>()
    };
    // Blocks start in order. If a row of them fits in L2, the next row finds what it shares with
    // that one.
    let mut sharing_blocks = wave.max(grid[0]);
    for (fitting, next) in [(grid[0], grid[0] * grid[1]), (grid[0] * grid[1], blocks)] {
        if footprint(fitting) <= l2_sectors {
            sharing_blocks = next.max(wave);
        }
    }
    let l1_reach = machine.l1_bytes() / machine.resident_blocks;
    let l2_reach = machine.gpu.l2_bytes as f64 * footprint(1.0) / footprint(wave).max(1.0);

    let of_instruction = |(instruction, own): (&Instruction, &InstructionCounts)| {
        let transfer = transfer(instruction);
        let followed = own
            .locality
            .as_ref()
            .and_then(|locality| Some((locality, flows.get(locality.stream)?)));
        let mut traffic = Traffic {
            l2: own.sectors,
            dram: own.sectors,
            least_dram: 0.0,
            spread: l2_sectors,
        };
        if let Some((locality, flow)) = followed {
            let fresh = locality.fresh.min(own.sectors);
            let kept = |blocks: f64| {
                flow.sectors(blocks, grid, wave) / (blocks * flow.per_block).max(f64::MIN_POSITIVE)
            };
            if !transfer.writes() && !instruction.accesses().any(|access| access.bypasses_l1) {
                traffic.l2 = (fresh + beyond(locality, l1_reach)).min(own.sectors);
            }
            traffic.spread = flow.sectors(wave, grid, wave);
            traffic.least_dram = if flow.stream.is_local {
                0.0
            } else {
                fresh * kept(blocks)
            };
            let first_uses = if flow.stream.is_local {
                0.0
            } else {
                fresh * kept(sharing_blocks)
            };
            traffic.dram = (first_uses + beyond(locality, l2_reach) * kept(wave)).min(traffic.l2);
            // A sector that is only partly written must be read first.
            if transfer == Transfer::Store {
                let filled =
                    flow.bytes / (flow.sectors(blocks, grid, wave) * SECTOR_BYTES).max(1.0);
                traffic.dram *= 1.0 + (2.0 - 2.0 * filled).clamp(0.0, 1.0);
            }
        }
        traffic
    };
    let mut all: Vec<_> = code
        .instructions()
        .iter()
        .zip(&counts.instructions)
        .map(of_instruction)
        .collect();
    leave_dirty(code, &mut all, DIRTY_SHARE * l2_sectors);
    for (traffic, own) in all.iter_mut().zip(&counts.instructions) {
        traffic.l2 = own
            .l2_bytes
            .map_or(traffic.l2, |bytes| bytes / SECTOR_BYTES);
        traffic.dram = own
            .dram_bytes
            .map_or(traffic.dram, |bytes| bytes / SECTOR_BYTES);
        // A report does not tell what was fetched twice, only what was fetched and not used.
        if counts.basis == Basis::Measured {
            traffic.least_dram = own.ideal_sectors;
        }
        traffic.least_dram = traffic.least_dram.min(traffic.dram);
    }
    all
}

pub fn transfer(instruction: &Instruction) -> Transfer {
    match instruction.class {
        Class::Memory { transfer, .. } => transfer,
        _ => Transfer::Load,
    }
}

/// The last writes stay in L2. An atomic also reads.
fn leave_dirty(code: &KernelCode, all: &mut [Traffic], room: f64) {
    let transfers = || code.instructions().iter().map(transfer);
    let written: f64 = transfers()
        .zip(&*all)
        .filter(|(it, _)| it.writes())
        .map(|(_, traffic)| traffic.dram)
        .sum();
    let leaving = (1.0 - room / written.max(1.0)).max(0.0);
    for (transfer, traffic) in transfers().zip(all).filter(|(it, _)| it.writes()) {
        let factor = leaving + f64::from(transfer.reads());
        traffic.dram *= factor;
        traffic.least_dram *= factor;
    }
}

/// The sectors that are used again only after the block has touched more than `reach` bytes.
/// Distances are rough and no cache evicts in strict order, so the step is spread over a factor of
/// two.
fn beyond(locality: &Locality, reach: f64) -> f64 {
    let missed = |class: usize| ((Locality::distance(class) / reach).log2() + 0.5).clamp(0.0, 1.0);
    let used = locality
        .reused
        .iter()
        .enumerate()
        .filter(|(_, sectors)| **sectors > 0.0);
    used.map(|(class, sectors)| sectors * missed(class)).sum()
}

impl Flow<'_> {
    /// The different sectors of this many blocks that follow each other.
    fn sectors(&self, blocks: f64, grid: [f64; 3], wave: f64) -> f64 {
        if self.stream.is_local {
            return self.per_block * blocks.min(wave);
        }
        let mut sectors = self.per_block;
        let mut rest = blocks;
        for (side, overlap) in grid.into_iter().zip(self.stream.overlap) {
            sectors *= 1.0 + (rest.clamp(1.0, side) - 1.0) * (1.0 - overlap);
            rest /= side;
        }
        let overlaps = self.stream.overlap;
        let Some(range) = self.stream.range_bytes.map(|bytes| bytes / SECTOR_BYTES) else {
            // Blocks along one axis that share whole tiles are taken to stand for a square of them.
            let is_folded = overlaps[0] > 0.25 && grid[1] == 1.0;
            return if is_folded {
                self.per_block * blocks.sqrt()
            } else {
                sectors
            };
        };
        // Neighbours may share all their sectors, and yet the grid goes on through the buffer.
        if overlaps.iter().any(|&overlap| overlap > 0.9) {
            sectors =
                sectors.max((range / grid.iter().product::<f64>()).min(self.per_block) * blocks);
        }
        sectors.min(range)
    }
}
