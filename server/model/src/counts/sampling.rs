//! Counts some blocks of a launch, and scales them to the grid.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::counter::Counter;
use super::{Basis, Counts, InstructionCounts};
use crate::code::{InstructionId, KernelCode};
use crate::dry_run::{DryRun, Loops, Observer, Step, Stop, Values, WORK_PER_MILLISECOND, sample};
use crate::launch::{Assumption, Launch};

/// Blocks that all do the same get this much work, and unequal ones more.
const USUAL_WORK: u64 = 10 * WORK_PER_MILLISECOND;
const UNEQUAL_WORK: u64 = 25 * WORK_PER_MILLISECOND;
const MOST_WORK: u64 = 500 * WORK_PER_MILLISECOND;
/// A block that needs more is run again with fewer trips.
const FINE_BLOCK_WORK: u64 = 40 * WORK_PER_MILLISECOND;
/// Few blocks of this cost can run, so many are first sorted by how they start.
const COSTLY_BLOCK_WORK: u64 = 5 * WORK_PER_MILLISECOND;
const OPENING_WORK_PER_WARP: u64 = 8000;
const USUAL_BLOCKS: usize = 16;
const SORTED_BLOCKS: usize = 48;
const MOST_BLOCKS: usize = 256;
const FINE: Loops = Loops::Sampled { stretches: 4 };
const COARSE: Loops = Loops::Sampled { stretches: 1 };
const FIRST_BLOCK: [u32; 3] = [0; 3];

pub struct Counted {
    pub counts: Counts,
    pub assumed: Vec<Assumption>,
}

/// Blocks that are likely to do the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// A hash of the ways that its warps take at first, or 0.
    opening: u64,
    /// Of [`sample::kind`].
    kind: usize,
}

struct Candidate {
    block: [u32; 3],
    group: Group,
    /// The blocks of the grid that it stands for.
    weight: f64,
}

/// The blocks of one group that have run.
#[derive(Default)]
struct Sum {
    blocks: f64,
    counts: Vec<InstructionCounts>,
}

struct Sampler<'a> {
    launch: &'a Launch,
    run: DryRun<'a>,
    counter: Counter,
    sums: BTreeMap<Group, Sum>,
    /// The executions and the sectors of each block that has run.
    totals: Vec<[f64; 2]>,
}

pub fn count(
    code: &KernelCode,
    launch: &Launch,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Counted, Stop> {
    let mut sampler = Sampler {
        launch,
        run: DryRun::new(code, launch, Values::Steering, FINE, is_cancelled)?,
        counter: Counter::new(code, launch),
        sums: BTreeMap::new(),
        totals: Vec::new(),
    };
    sampler.run_first_block()?;
    let candidates = sampler.candidates()?;
    sampler.run_candidates(&candidates)?;
    sampler.run_neighbours()?;
    let counts = sampler.scaled(&candidates, code.instructions().len());
    let mut assumed = sampler.run.assumed().to_vec();
    let (accesses, branches): (Vec<_>, Vec<_>) = code
        .iter()
        .map(|(id, _)| id)
        .filter(|&id| counts[id].guessed > 0.0)
        .partition(|&id| code.instruction(id).accesses().next().is_some());
    let most_guessed = |ids: Vec<InstructionId>| {
        ids.into_iter()
            .max_by(|&a, &b| counts[a].guessed.total_cmp(&counts[b].guessed))
    };
    assumed.extend(most_guessed(branches).map(Assumption::Branch));
    assumed.extend(most_guessed(accesses).map(Assumption::Address));
    Ok(Counted { counts, assumed })
}

impl Sampler<'_> {
    fn run_first_block(&mut self) -> Result<(), Stop> {
        if !self.try_block(FIRST_BLOCK, FINE_BLOCK_WORK)? {
            self.run.loops = COARSE;
            self.run
                .run_block(FIRST_BLOCK, MOST_WORK - FINE_BLOCK_WORK, &mut self.counter)?;
        }
        if self.counter.learn_tile_bytes() && !self.try_block(FIRST_BLOCK, MOST_WORK)? {
            return Err(Stop::TooLong);
        }
        self.counter.reuse.keep_as_reference();
        Ok(())
    }

    /// False if the work ran out.
    fn try_block(&mut self, block: [u32; 3], most_work: u64) -> Result<bool, Stop> {
        let work = most_work.min(MOST_WORK.saturating_sub(self.run.work()));
        has_finished(self.run.run_block(block, work, &mut self.counter))
    }

    /// The first block comes first.
    fn candidates(&mut self) -> Result<Vec<Candidate>, Stop> {
        let grid = self.launch.grid;
        let is_costly = self.run.work() > COSTLY_BLOCK_WORK;
        let mut blocks = sample::blocks(
            grid,
            if is_costly {
                SORTED_BLOCKS
            } else {
                MOST_BLOCKS
            },
        );
        blocks.sort_by_key(|&block| block != FIRST_BLOCK);
        let mut drawn = [0.0; sample::KINDS];
        for &block in &blocks {
            drawn[sample::kind(block, grid)] += 1.0;
        }
        let mut candidates = Vec::new();
        for block in blocks {
            let mut opening = Opening::default();
            if is_costly {
                let work = OPENING_WORK_PER_WARP * u64::from(self.launch.warps_per_block());
                has_finished(self.run.run_block(block, work, &mut opening))?;
            }
            let kind = sample::kind(block, grid);
            let group = Group {
                opening: opening.0.finish(),
                kind,
            };
            candidates.push(Candidate {
                block,
                group,
                weight: sample::population(kind, grid) / drawn[kind],
            });
        }
        Ok(candidates)
    }

    /// The counter still holds the first block.
    fn run_candidates(&mut self, candidates: &[Candidate]) -> Result<(), Stop> {
        let Some((first, others)) = candidates.split_first() else {
            return Ok(());
        };
        self.add_block(first.group);
        let start = self.run.work();
        for (index, candidate) in others.iter().enumerate() {
            let is_due = |trait_of: fn(Group) -> u64| {
                let is_alike = |other: Group| trait_of(other) == trait_of(candidate.group);
                let alike = candidates.iter().filter(|other| is_alike(other.group));
                let is_common =
                    alike.map(|other| other.weight).sum::<f64>() > 0.02 * self.launch.blocks();
                is_common && !self.sums.keys().any(|&other| is_alike(other))
            };
            let is_due = is_due(|group| group.opening) || is_due(|group| group.kind as u64);
            let work = self.run.work() - start;
            let is_affordable = if self.are_blocks_unequal() {
                work < UNEQUAL_WORK
            } else {
                work < USUAL_WORK && index < USUAL_BLOCKS
            };
            if !is_due && !is_affordable {
                continue;
            }
            if self.try_block(candidate.block, MOST_WORK)? {
                self.add_block(candidate.group);
            } else if index == 0 {
                // The first block alone may be nothing like the others.
                return Err(Stop::TooLong);
            }
        }
        Ok(())
    }

    fn run_neighbours(&mut self) -> Result<(), Stop> {
        for axis in (0..3).filter(|&axis| self.launch.grid[axis] > 1) {
            self.counter.reuse.compare_along(axis);
            self.try_block(
                std::array::from_fn(|other| u32::from(other == axis)),
                MOST_WORK,
            )?;
        }
        Ok(())
    }

    fn add_block(&mut self, group: Group) {
        let block = &self.counter.block;
        let sum = self.sums.entry(group).or_default();
        sum.blocks += 1.0;
        sum.counts.resize(block.len(), InstructionCounts::default());
        let mut totals = [0.0; 2];
        for (sum, own) in sum
            .counts
            .iter_mut()
            .zip(block)
            .filter(|(_, own)| own.executions > 0.0)
        {
            sum.add(own, 1.0);
            totals[0] += own.executions;
            totals[1] += own.sectors;
        }
        self.totals.push(totals);
    }

    fn are_blocks_unequal(&self) -> bool {
        let differs = |own: &[f64; 2]| {
            (0..2).any(|it| (own[it] - self.totals[0][it]).abs() > 0.02 * self.totals[0][it])
        };
        self.totals.iter().any(differs)
    }

    /// A candidate whose group has not run is taken to be like the nearest group that has.
    fn scaled(&self, candidates: &[Candidate], instructions: usize) -> Counts {
        let mut weights = BTreeMap::<Group, f64>::new();
        for Candidate { group, weight, .. } in candidates {
            let likeness = |other: &&Group| {
                (
                    other.opening == group.opening,
                    other.kind == group.kind,
                    std::cmp::Reverse(other.kind),
                )
            };
            if let Some(&nearest) = self.sums.keys().max_by_key(likeness) {
                *weights.entry(nearest).or_default() += weight;
            }
        }
        let mut counts = Counts::new(Basis::Predicted, instructions);
        for (group, weight) in weights {
            let sum = &self.sums[&group];
            for (total, own) in counts.instructions.iter_mut().zip(&sum.counts) {
                total.add(own, weight / sum.blocks);
            }
        }
        let heaviest = self
            .totals
            .iter()
            .map(|totals| totals[0])
            .fold(0.0, f64::max);
        counts.heaviest_block =
            heaviest * self.launch.blocks() / counts.total(|own| own.executions).max(1.0);
        counts.streams = self.counter.reuse.streams();
        counts
    }
}

fn has_finished(outcome: Result<(), Stop>) -> Result<bool, Stop> {
    match outcome {
        Ok(()) => Ok(true),
        Err(Stop::TooLong) => Ok(false),
        Err(other) => Err(other),
    }
}

#[derive(Default)]
struct Opening(FxHasher);

impl Observer for Opening {
    fn branch(&mut self, step: &Step, taken: u32, _: u32) {
        (step.id, step.warp, taken).hash(&mut self.0);
    }
}
