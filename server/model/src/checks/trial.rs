//! Checks the telling blocks of one launch.

use super::checker::Checker;
use super::{Checked, Unchecked};
use crate::code::KernelCode;
use crate::dry_run::{DryRun, Loops, Stop, Values, sample};
use crate::launch::Launch;

/// Besides the first, its neighbours and the last.
const SAMPLED_BLOCKS: usize = 6;
/// Slicing and preparing, for each instruction.
const SETUP_WORK: u64 = 2000;

#[derive(Clone)]
pub struct Trial<'a> {
    pub code: &'a KernelCode,
    pub launch: Launch,
    pub dynamic_shared_bytes: Option<u64>,
    /// In a grid that is only assumed, no block but the first is sure to exist.
    pub is_grid_known: bool,
    /// For the missing sizes, in place of the dry run's own choice.
    pub sizes: Option<i64>,
    pub most_work: u64,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl Trial<'_> {
    /// Computing the data takes several times as long, so it is done only to settle a suspicion.
    pub fn run(&self) -> Checked {
        let (first, needs_data) = self.run_with(Values::Masks);
        if !needs_data {
            return first;
        }
        let (mut second, _) = self.run_with(Values::All);
        second.work += first.work;
        // The slower run may not have come as far.
        for bug in first.bugs {
            if !second.has(&bug) {
                second.bugs.push(bug);
            }
        }
        second.bugs.sort_by_key(|bug| bug.at.id);
        second
    }

    fn run_with(&self, values: Values) -> (Checked, bool) {
        let code = self.code;
        let launch = &self.launch;
        let mut checked = Checked::empty(launch.clone());
        checked.work = SETUP_WORK * code.instructions().len() as u64;
        let mut run = match DryRun::new(code, launch, values, Loops::Whole, self.is_cancelled) {
            Ok(run) => run,
            Err(stop) => {
                checked.unchecked.push(Unchecked::Stopped(stop));
                return (checked, false);
            }
        };
        run.drop_global_stores();
        if let Some(size) = self.sizes {
            run.assume_sizes(size);
        }
        let warps = launch.warps_per_block() as usize;
        let mut checker = Checker::new(code, warps, self.dynamic_shared_bytes, values);
        let blocks = self.blocks();
        for (index, &block) in blocks.iter().enumerate() {
            let left = self.most_work.saturating_sub(run.work());
            // A long first block leaves some work for the last.
            let share = if index == 0 && blocks.len() > 1 {
                left / 4 * 3
            } else {
                left
            };
            match run.run_block(block, share, &mut checker) {
                Ok(()) => checked.blocks += 1,
                // The sample is only smaller.
                Err(Stop::TooLong) if index > 1 => break,
                Err(stop) => checker.found.leave_out(Unchecked::Stopped(stop)),
            }
            if checker.found.needs_data && values != Values::All {
                break;
            }
        }
        let found = checker.found;
        checked.bugs = found.bugs();
        checked.unchecked = found.unchecked;
        checked.assumed = run.assumed().to_vec();
        checked.work += run.work();
        (checked, found.needs_data)
    }

    /// Many bugs are only in the first block or at an edge. Neighbours may share an address.
    fn blocks(&self) -> Vec<[u32; 3]> {
        let mut blocks = vec![[0; 3]];
        if !self.is_grid_known {
            return blocks;
        }
        let grid = self.launch.grid;
        let last = grid.map(|side| side.saturating_sub(1));
        let neighbour = |axis| std::array::from_fn(|it| u32::from(it == axis).min(last[it]));
        let others = [last, neighbour(0), neighbour(1), neighbour(2)];
        for block in others
            .into_iter()
            .chain(sample::blocks(grid, SAMPLED_BLOCKS))
        {
            if !blocks.contains(&block) {
                blocks.push(block);
            }
        }
        blocks
    }
}
