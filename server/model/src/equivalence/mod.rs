//! Whether two versions of a kernel write the same values to the same global addresses.
//!
//! Both are dry-run on the same made-up data, a block at a time, and what each block leaves in
//! global memory is compared. Which thread wrote it, how often, and what passed through shared or
//! local memory does not count. It is a test on sampled blocks, and no proof for all inputs.

pub mod rewritten;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::BTreeSet;

use self::writes::{Recorder, Writes};
use crate::code::{InstructionId, KernelCode};
use crate::dry_run::{Data, DryRun, Loops, Stop, Values, WORK_PER_MILLISECOND, sample};
use crate::launch::Launch;

const MOST_BLOCKS: usize = 32;
/// For one block, and after which no more than the fewest blocks are run.
const MOST_BLOCK_WORK: u64 = 3000 * WORK_PER_MILLISECOND;
const ENOUGH_WORK: u64 = 200 * WORK_PER_MILLISECOND;
/// A sample starts with an inner block, those on the edges, and the first.
const FEWEST_BLOCKS: usize = 5;
/// Of a value, or of the usual size of the block's results if that is larger.
pub const TOLERANCE: f64 = 1e-5;

/// The code must be from PTX, with its tables. Both launches have the same grid.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub code: &'a KernelCode,
    pub launch: &'a Launch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Each value must come from the same operations on the same operands.
    Exact,
    /// Values are really computed, and a `float` may be off by [`TOLERANCE`].
    Rounded,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// With the instructions of the first version that some thread ran.
    Same(BTreeSet<InstructionId>),
    Differs(Witness),
    /// The blocks that were run write nothing, so they tell nothing.
    NothingWritten,
    Stopped(Side, Stop),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Witness {
    pub block: [u32; 3],
    pub address: u64,
    /// The last to write there. `None` where a version does not.
    pub before: Option<InstructionId>,
    pub after: Option<InstructionId>,
}

pub fn compare(
    before: Version,
    after: Version,
    precision: Precision,
    is_cancelled: &dyn Fn() -> bool,
) -> Outcome {
    try_compare(before, after, precision, is_cancelled)
        .unwrap_or_else(|(side, stop)| Outcome::Stopped(side, stop))
}

fn try_compare(
    before: Version,
    after: Version,
    precision: Precision,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Outcome, (Side, Stop)> {
    let mut old = Run::new(before, Side::Before, precision, is_cancelled)?;
    let mut new = Run::new(after, Side::After, precision, is_cancelled)?;
    let mut has_written = false;
    let blocks = sample::blocks(before.launch.grid, MOST_BLOCKS);
    for (finished, block) in blocks.into_iter().enumerate() {
        if finished >= FEWEST_BLOCKS && old.dry_run.work() > ENOUGH_WORK {
            break;
        }
        let expected = old.block(block)?;
        let found = new.block(block)?;
        if let Some(address) = expected.first_difference(&found, precision) {
            return Ok(Outcome::Differs(Witness {
                block,
                address,
                before: expected.writer(address),
                after: found.writer(address),
            }));
        }
        has_written |= !expected.is_empty();
    }
    Ok(if has_written {
        Outcome::Same(old.recorder.reached())
    } else {
        Outcome::NothingWritten
    })
}

struct Run<'a> {
    side: Side,
    dry_run: DryRun<'a>,
    recorder: Recorder<'a>,
}

impl<'a> Run<'a> {
    fn new(
        Version { code, launch }: Version<'a>,
        side: Side,
        precision: Precision,
        is_cancelled: &'a dyn Fn() -> bool,
    ) -> Result<Self, (Side, Stop)> {
        let data = match precision {
            Precision::Exact => Data::Hashed,
            Precision::Rounded => Data::Varied,
        };
        let dry_run = DryRun::new(code, launch, Values::All, Loops::Whole, is_cancelled);
        Ok(Self {
            side,
            dry_run: dry_run.map_err(|stop| (side, stop))?.with_data(data),
            recorder: Recorder::new(code),
        })
    }

    fn block(&mut self, block: [u32; 3]) -> Result<Writes, (Side, Stop)> {
        self.dry_run
            .run_block(block, MOST_BLOCK_WORK, &mut self.recorder)
            .and_then(|()| self.recorder.take_writes())
            .map_err(|stop| (self.side, stop))
    }
}
