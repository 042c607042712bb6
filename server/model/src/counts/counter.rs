//! Counts sampled blocks of a dry run, and scales them to the grid.

use super::reuse::{Buffer, Reuse};
use super::{Basis, Counts, InstructionCounts, SECTOR_BYTES, cost};
use crate::code::{BUFFER_BITS, InstructionId, KernelCode, Space, Synchronization};
use crate::dry_run::{
    AccessEvent, DryRun, LANES, Loops, Observer, Step, Stop, Value, Values, WORK_PER_MILLISECOND,
    lanes_of, sample,
};
use crate::launch::{Assumption, Launch};

/// Blocks that all do the same get this much work, and unequal ones more.
const USUAL_WORK: u64 = 15 * WORK_PER_MILLISECOND;
const UNEQUAL_WORK: u64 = 40 * WORK_PER_MILLISECOND;
/// A block that needs more is run again with fewer trips.
const FINE_BLOCK_WORK: u64 = 100 * WORK_PER_MILLISECOND;
const MOST_WORK: u64 = 500 * WORK_PER_MILLISECOND;
const USUAL_BLOCKS: usize = 16;
const MOST_BLOCKS: usize = 256;
const FINE: Loops = Loops::Sampled { stretches: 4 };
const COARSE: Loops = Loops::Sampled { stretches: 1 };
/// For a bulk copy whose size no mbarrier is told.
const USUAL_TILE_BYTES: f64 = 8192.0;

pub struct Counted {
    pub counts: Counts,
    pub assumed: Vec<Assumption>,
}

pub fn count(
    code: &KernelCode,
    launch: &Launch,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Counted, Stop> {
    let mut run = DryRun::new(code, launch, Values::Steering, FINE, is_cancelled)?;
    let mut counter = Counter::new(code, launch);
    match run.run_block([0; 3], FINE_BLOCK_WORK, &mut counter) {
        Err(Stop::TooLong) => {
            run.loops = COARSE;
            run.run_block([0; 3], MOST_WORK - FINE_BLOCK_WORK, &mut counter)?;
        }
        other => other?,
    }
    // The size of a tile is known only once a block has run.
    if counter.tiles > 0.0 && counter.expected_bytes > 0.0 {
        counter.tile_bytes = counter.expected_bytes / counter.tiles;
        try_block(&mut run, [0; 3], &mut counter)?;
    }
    let mut kinds = Kinds::default();
    kinds.add([0; 3], launch, &counter.block);
    counter.reuse.keep_as_reference();

    for (index, block) in sample::blocks(launch.grid, MOST_BLOCKS)
        .into_iter()
        .enumerate()
    {
        let is_enough = match kinds.are_unequal {
            _ if index < kinds_that_matter(launch) => false,
            true => run.work() > UNEQUAL_WORK,
            false => run.work() > USUAL_WORK || index >= USUAL_BLOCKS,
        };
        if is_enough || block != [0; 3] && !try_block(&mut run, block, &mut counter)? {
            // The first block alone may be nothing like the others.
            if index == 0 && block != [0; 3] {
                return Err(Stop::TooLong);
            }
            break;
        }
        if block != [0; 3] {
            kinds.add(block, launch, &counter.block);
        }
    }
    for axis in (0..3).filter(|&axis| launch.grid[axis] > 1) {
        counter.reuse.compare_along(Some(axis));
        try_block(
            &mut run,
            std::array::from_fn(|other| u32::from(other == axis)),
            &mut counter,
        )?;
    }

    let counts = Counts {
        streams: counter.reuse.streams(),
        ..kinds.scaled(launch, code.instructions().len())
    };
    let mut assumed = run.assumed().to_vec();
    assumed.extend(most_guessed(code, &counts, false).map(Assumption::Branch));
    assumed.extend(most_guessed(code, &counts, true).map(Assumption::Address));
    Ok(Counted { counts, assumed })
}

/// False if the work ran out.
fn try_block(run: &mut DryRun, block: [u32; 3], counter: &mut Counter) -> Result<bool, Stop> {
    match run.run_block(block, MOST_WORK.saturating_sub(run.work()), counter) {
        Ok(()) => Ok(true),
        Err(Stop::TooLong) => Ok(false),
        Err(other) => Err(other),
    }
}

/// Those that hold over 2% of the grid.
fn kinds_that_matter(launch: &Launch) -> usize {
    (0..sample::KINDS)
        .filter(|&kind| sample::population(kind, launch.grid) > 0.02 * launch.blocks())
        .count()
}

fn most_guessed(code: &KernelCode, counts: &Counts, is_access: bool) -> Option<InstructionId> {
    let candidates = code.iter().filter(|(id, it)| {
        counts[*id].guessed > 0.0 && it.accesses().next().is_some() == is_access
    });
    candidates
        .map(|(id, _)| id)
        .max_by(|&a, &b| counts[a].guessed.total_cmp(&counts[b].guessed))
}

/// The sums over the sampled blocks of each kind.
#[derive(Default)]
struct Kinds {
    sums: [Vec<InstructionCounts>; sample::KINDS],
    blocks: [f64; sample::KINDS],
    /// The executions and the sectors of the first block.
    first: Option<[f64; 2]>,
    are_unequal: bool,
}

impl Kinds {
    fn add(&mut self, block: [u32; 3], launch: &Launch, counts: &[InstructionCounts]) {
        let kind = sample::kind(block, launch.grid);
        self.blocks[kind] += 1.0;
        self.sums[kind].resize(counts.len(), InstructionCounts::default());
        let mut totals = [0.0; 2];
        for (sum, own) in self.sums[kind]
            .iter_mut()
            .zip(counts)
            .filter(|(_, own)| own.executions > 0.0)
        {
            sum.add(own, 1.0);
            totals[0] += own.executions;
            totals[1] += own.sectors;
        }
        let first = *self.first.get_or_insert(totals);
        self.are_unequal |=
            (0..2).any(|index| (totals[index] - first[index]).abs() > 0.02 * first[index]);
    }

    /// The commonest kind that was sampled stands for those that were not.
    fn scaled(&self, launch: &Launch, instructions: usize) -> Counts {
        let population = |kind| sample::population(kind, launch.grid);
        let (sampled, missed): (Vec<_>, Vec<_>) =
            (0..sample::KINDS).partition(|&kind| self.blocks[kind] > 0.0);
        let commonest = sampled
            .iter()
            .copied()
            .max_by(|&a, &b| population(a).total_cmp(&population(b)));
        let mut counts = Counts::new(Basis::Predicted, instructions);
        for kind in sampled {
            let mut blocks = population(kind);
            if Some(kind) == commonest {
                blocks += missed.iter().map(|&kind| population(kind)).sum::<f64>();
            }
            for (total, sum) in counts.instructions.iter_mut().zip(&self.sums[kind]) {
                total.add(sum, blocks / self.blocks[kind]);
            }
        }
        counts
    }
}

struct Counter {
    block: Vec<InstructionCounts>,
    /// For each warp, its executions and lanes by instruction.
    warps: Vec<Vec<[f64; 2]>>,
    reuse: Reuse,
    tiles: f64,
    expected_bytes: f64,
    tile_bytes: f64,
    scratch: Vec<u64>,
}

impl Counter {
    fn new(code: &KernelCode, launch: &Launch) -> Self {
        let instructions = code.instructions().len();
        Self {
            block: vec![InstructionCounts::default(); instructions],
            warps: vec![vec![[0.0; 2]; instructions]; launch.warps_per_block() as usize],
            reuse: Reuse::default(),
            tiles: 0.0,
            expected_bytes: 0.0,
            tile_bytes: USUAL_TILE_BYTES,
            scratch: Vec::new(),
        }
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
        let buffer = if event.space == Space::Local {
            // The lanes' words lie side by side.
            let element = bytes.max(4);
            let start = Space::Local.window() << 24 | (step.warp as u64) << 40;
            for (lane, address) in addresses.iter_mut().enumerate() {
                *address = start
                    + ((*address & 0xFFFF_FFFF) / element * LANES as u64 + lane as u64) * element;
            }
            Buffer::Local
        } else if event.lanes & !event.addresses.known != 0 {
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
            counts.collisions += step.weight * collisions as f64;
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
        if access.transfer != crate::code::Transfer::AsyncStore {
            counts.bytes += step.weight * f64::from(event.lanes.count_ones() * access.bytes);
        }
        if event.lanes & !event.addresses.known != 0 {
            counts.guessed += step.weight;
        }
        let addresses = &event.addresses.bits;
        let (passes, ideal) = match event.space {
            Space::Shared => cost::passes(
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
