//! Compares two kernels that may share out their work in different ways, on different grids.
//!
//! Small launches are run whole. Of large ones, some blocks of each version are held against the
//! blocks of the other that write the same addresses.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::writes::{Match, Writes};
use super::{Precision, Run, Side, Version};
use crate::code::{Effect, InstructionId, KernelCode};
use crate::dry_run::{Stop, WORK_PER_MILLISECOND, sample};

/// A long sum in another order is off by more than a single rounding.
pub const TOLERANCE: f64 = 1e-4;
/// For each version.
const MOST_WHOLE_WORK: f64 = 1500.0 * WORK_PER_MILLISECOND as f64;
const MOST_WHOLE_WORDS: f64 = 300_000.0;
/// After this, no blocks but the first and the last are sampled.
const ENOUGH_WORK: u64 = 1000 * WORK_PER_MILLISECOND;
const MOST_BLOCKS: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Same(Agreement),
    Differs(Difference),
    Unknown(Obstacle),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Agreement {
    /// How many were compared.
    pub words: usize,
    /// All blocks were run.
    pub is_whole: bool,
    /// The largest. `None` if each value comes from the same operations on the same operands.
    pub error: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Difference {
    pub address: u64,
    /// The last to write there in each version. `None` where a version does not.
    pub writers: [Option<InstructionId>; 2],
    /// Where both look like floats.
    pub values: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Obstacle {
    Stopped(Side, Stop),
    NothingWritten,
    /// Only this version was seen to write to this address, and not all blocks were run.
    Unmatched(Side, u64),
    /// Atomics add up the work of blocks, and not all of them were run.
    PartialSums,
    /// The result depends on the order of blocks, or on atomics that are no sums.
    Unordered,
}

/// Both versions have the same parameters, with the same arguments.
pub fn compare(before: Version, after: Version, is_cancelled: &dyn Fn() -> bool) -> Verdict {
    let attempt = |precision| {
        let comparison = Comparison::new([before, after], precision, is_cancelled);
        match comparison.and_then(Comparison::run) {
            Ok(agreement) => Verdict::Same(agreement),
            Err(verdict) => verdict,
        }
    };
    let may_round = has_floats(before.code) || has_floats(after.code);
    match attempt(Precision::Exact) {
        Verdict::Differs(_) | Verdict::Unknown(Obstacle::PartialSums | Obstacle::Unordered)
            if may_round =>
        {
            attempt(Precision::Rounded)
        }
        verdict => verdict,
    }
}

fn has_floats(code: &KernelCode) -> bool {
    let mut effects = code.instructions().iter().flat_map(|it| &it.effects);
    effects.any(|effect| match effect {
        Effect::Compute { ty, .. } => ty.is_float(),
        Effect::Access(access) => access.is_sum && access.element.is_float(),
        _ => false,
    })
}

/// An error is the verdict that ends it.
struct Comparison<'a> {
    grids: [Grid<'a>; 2],
    precision: Precision,
    agreement: Agreement,
}

/// One version, with what the blocks that were run have written.
struct Grid<'a> {
    run: Run<'a>,
    sides: [u32; 3],
    known: BTreeMap<[u32; 3], Rc<Writes>>,
}

impl From<(Side, Stop)> for Verdict {
    fn from((side, stop): (Side, Stop)) -> Self {
        Self::Unknown(Obstacle::Stopped(side, stop))
    }
}

impl<'a> Comparison<'a> {
    fn new(
        [before, after]: [Version<'a>; 2],
        precision: Precision,
        is_cancelled: &'a dyn Fn() -> bool,
    ) -> Result<Self, Verdict> {
        let grid = |version: Version<'a>, side| {
            Run::new(version, side, precision, is_cancelled).map(|run| Grid {
                run,
                sides: version.launch.grid,
                known: BTreeMap::new(),
            })
        };
        Ok(Self {
            grids: [grid(before, Side::Before)?, grid(after, Side::After)?],
            precision,
            agreement: Agreement {
                error: (precision == Precision::Rounded).then_some(0.0),
                ..Agreement::default()
            },
        })
    }

    fn run(mut self) -> Result<Agreement, Verdict> {
        if self.grids[0].is_small()? && self.grids[1].is_small()? {
            self.run_whole()?;
        } else {
            self.run_samples()?;
        }
        match self.agreement.words {
            0 => Err(Verdict::Unknown(Obstacle::NothingWritten)),
            _ => Ok(self.agreement),
        }
    }

    fn run_whole(&mut self) -> Result<(), Verdict> {
        let old = self.grids[0].whole()?;
        let new = self.grids[1].whole()?;
        self.agreement.is_whole = true;
        for address in old.addresses().chain(new.addresses()) {
            let writers = [old.writer(address), new.writer(address)];
            if writers.contains(&None) {
                return Err(Verdict::Differs(Difference {
                    address,
                    writers,
                    values: None,
                }));
            }
        }
        self.hold(&old, &new)
    }

    fn run_samples(&mut self) -> Result<(), Verdict> {
        let samples = self.grids.each_ref().map(Grid::sample);
        let mut pairs = Vec::new();
        for round in 0..MOST_BLOCKS {
            let work: u64 = self.grids.iter().map(|it| it.run.dry_run.work()).sum();
            if round >= 2 && work > ENOUGH_WORK {
                break;
            }
            for (own, sample) in samples.iter().enumerate() {
                let Some(&block) = sample.get(round) else {
                    continue;
                };
                for partner in self.partners(own, block)? {
                    let mut pair = [partner; 2];
                    pair[own] = block;
                    if !pairs.contains(&pair) {
                        pairs.push(pair);
                        self.hold_blocks(pair)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The blocks of the other version that write the two ends of what this one writes.
    fn partners(&mut self, own: usize, block: [u32; 3]) -> Result<Vec<[u32; 3]>, Verdict> {
        let side = self.grids[own].run.side;
        let writes = self.grids[own].block(block)?;
        let ends = [writes.addresses().next(), writes.addresses().next_back()];
        let mut partners = Vec::new();
        for address in ends.into_iter().flatten() {
            let partner = self.grids[1 - own].writer_of(address, block)?;
            partners.push(partner.ok_or(Verdict::Unknown(Obstacle::Unmatched(side, address)))?);
        }
        Ok(partners)
    }

    fn hold_blocks(&mut self, [before, after]: [[u32; 3]; 2]) -> Result<(), Verdict> {
        let old = self.grids[0].block(before)?;
        let new = self.grids[1].block(after)?;
        let held = self.hold(&old, &new);
        // Shares of a sum tell something only if there are as many, and they are equal.
        let are_alike = held.is_ok() && self.grids[0].sides == self.grids[1].sides;
        if (old.has_atomics() || new.has_atomics()) && !are_alike {
            return Err(Verdict::Unknown(Obstacle::PartialSums));
        }
        held
    }

    fn hold(&mut self, old: &Writes, new: &Writes) -> Result<(), Verdict> {
        for (address, found) in old.matches(new, self.precision) {
            let differs = |values| {
                Verdict::Differs(Difference {
                    address,
                    writers: [old.writer(address), new.writer(address)],
                    values,
                })
            };
            match found {
                Match::Equal => {}
                Match::Floats { error, .. } if error <= TOLERANCE => {
                    self.agreement.error = self.agreement.error.map(|it| it.max(error));
                }
                Match::Floats { values, .. } => return Err(differs(Some(values))),
                Match::Unequal => return Err(differs(None)),
                Match::Unknown => return Err(Verdict::Unknown(Obstacle::Unordered)),
            }
            self.agreement.words += 1;
        }
        Ok(())
    }
}

impl Grid<'_> {
    fn block(&mut self, block: [u32; 3]) -> Result<Rc<Writes>, Verdict> {
        if !self.known.contains_key(&block) {
            let writes = self.run.block(block)?;
            self.known.insert(block, writes.into());
        }
        Ok(self.known[&block].clone())
    }

    fn last(&self) -> [u32; 3] {
        self.sides.map(|side| side - 1)
    }

    /// As its first block suggests.
    fn is_small(&mut self) -> Result<bool, Verdict> {
        let words = self.block([0; 3])?.len() as f64;
        let work = self.run.dry_run.work() as f64;
        let blocks: f64 = self.sides.iter().map(|&side| f64::from(side)).product();
        Ok(blocks * work <= MOST_WHOLE_WORK && blocks * words <= MOST_WHOLE_WORDS)
    }

    fn whole(&mut self) -> Result<Writes, Verdict> {
        let [width, height, depth] = self.sides;
        let mut all = Writes::default();
        for index in 0..width * height * depth {
            // Later blocks may have more to do than the first.
            if self.run.dry_run.work() as f64 > 4.0 * MOST_WHOLE_WORK {
                return Err((self.run.side, Stop::TooLong).into());
            }
            let block = [
                index % width,
                index / width % height,
                index / width / height,
            ];
            if !all.absorb(&*self.block(block)?) {
                return Err(Verdict::Unknown(Obstacle::Unordered));
            }
            self.known.clear();
        }
        Ok(all)
    }

    fn sample(&self) -> Vec<[u32; 3]> {
        let mut blocks = vec![[0; 3], self.last()];
        blocks.extend(sample::blocks(self.sides, MOST_BLOCKS));
        blocks
    }

    /// `likely` is the block that writes there in the other version.
    fn writer_of(&mut self, address: u64, likely: [u32; 3]) -> Result<Option<[u32; 3]>, Verdict> {
        let mut known = self.known.iter();
        if let Some((&block, _)) = known.find(|(_, it)| it.writer(address).is_some()) {
            return Ok(Some(block));
        }
        let [x, y, z] = likely;
        let guesses = [likely, [y, x, z], self.last()];
        for block in self.extrapolated(address)?.into_iter().chain(guesses) {
            let is_inside = block.iter().zip(self.sides).all(|(&at, side)| at < side);
            if is_inside && self.block(block)?.writer(address).is_some() {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    /// The block that writes there, if each writes what the first does, moved by a stride along
    /// each axis.
    fn extrapolated(&mut self, address: u64) -> Result<Option<[u32; 3]>, Verdict> {
        let first = self.block([0; 3])?;
        let last = self.last();
        let mut strides = Vec::new();
        for axis in (0..3).filter(|&axis| last[axis] > 0) {
            let mut next = [0; 3];
            next[axis] = 1;
            let start = |writes: &Writes| writes.addresses_beside(address).next();
            let starts = start(&*self.block(next)?).zip(start(&first));
            if let Some((next, first)) = starts.filter(|(next, first)| next > first) {
                strides.push((next - first, axis));
            }
        }
        strides.sort_unstable_by(|a, b| b.cmp(a));
        let moved_from = |origin: u64| {
            let mut rest = address.checked_sub(origin)?;
            let mut block = [0; 3];
            for &(stride, axis) in &strides {
                let steps = (rest / stride).min(last[axis].into());
                block[axis] = steps as u32;
                rest -= steps * stride;
            }
            (rest == 0).then_some(block)
        };
        Ok(first.addresses_beside(address).find_map(moved_from))
    }
}
