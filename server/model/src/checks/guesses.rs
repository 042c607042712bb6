//! Keeps a wrong guess at a launch from raising an alarm.
//!
//! A sound kernel overruns its arrays under a block or a size that it was not written for. So a
//! kind of bug counts only if it shows under each of several other guesses too.

use std::collections::BTreeSet;

use super::trial::Trial;
use super::{Checked, Code, Unchecked};
use crate::code::{Source, Special};
use crate::dry_run::Stop;
use crate::estimate::last_axis;
use crate::launch::{Argument, Assumption};

/// By how many axes of the block a kernel reads, which need not all be in use. The cheapest come
/// first.
const OTHER_BLOCKS: [&[[u32; 3]]; 3] = [
    &[
        [16, 1, 1],
        [32, 1, 1],
        [64, 1, 1],
        [128, 1, 1],
        [256, 1, 1],
        [512, 1, 1],
        [1024, 1, 1],
    ],
    &[
        [4, 4, 1],
        [8, 8, 1],
        [32, 4, 1],
        [16, 16, 1],
        [32, 8, 1],
        [256, 1, 1],
        [32, 32, 1],
    ],
    &[
        [4, 4, 4],
        [32, 2, 2],
        [8, 8, 4],
        [16, 16, 1],
        [256, 1, 1],
        [8, 8, 8],
    ],
];
/// A radius or a count that fits any array. A loop this short may hide a race.
const SMALL_SIZE: i64 = 2;
/// Of the first guess's work, for each other one.
const WORK_DIVISOR: u64 = 4;

/// `first` is what `trial` found.
pub fn confirm(trial: &Trial, first: Checked, is_block_assumed: bool) -> Checked {
    let mut agreed = codes(&first);
    let mut work = first.work;
    let others = other_trials(trial, &first, is_block_assumed);
    let mut results = vec![first];
    for other in others {
        if agreed.is_empty() {
            break;
        }
        let checked = other.run();
        let mut own = codes(&checked);
        work += checked.work;
        if other.sizes == Some(SMALL_SIZE) {
            own.insert(Code::Race);
        } else {
            results.push(checked);
        }
        agreed.retain(|code| own.contains(code));
    }
    // A guess under which the kernel has further bugs is not the launch that it was written for.
    let fits = |checked: &Checked| codes(checked) == agreed;
    let best = if agreed.is_empty() {
        None
    } else if fits(&results[0]) {
        Some(0)
    } else {
        results.iter().rposition(fits)
    };
    let mut checked = results.swap_remove(best.unwrap_or(0));
    let has_bugs = !checked.bugs.is_empty();
    if best.is_none() {
        checked.bugs.clear();
    }
    // Fewer threads may not reach a bug, but a bug that as many lack is the guess's own.
    let threads = checked.launch.threads_per_block();
    let is_cut_short = |it: &Checked| it.unchecked.contains(&Unchecked::Stopped(Stop::TooLong));
    for other in results.iter().filter(|it| fits(it) && !is_cut_short(it)) {
        if other.launch.block != checked.launch.block && other.launch.threads_per_block() >= threads
        {
            checked.bugs.retain(|bug| other.has(bug));
        }
    }
    if has_bugs && checked.bugs.is_empty() {
        checked.unchecked.push(Unchecked::Launch);
    }
    Checked { work, ..checked }
}

fn codes(checked: &Checked) -> BTreeSet<Code> {
    checked.bugs.iter().map(|bug| bug.code()).collect()
}

fn other_trials<'a>(trial: &Trial<'a>, first: &Checked, is_block_assumed: bool) -> Vec<Trial<'a>> {
    let same = Trial {
        most_work: trial.most_work / WORK_DIVISOR,
        ..trial.clone()
    };
    let mut others = Vec::new();
    let is_size = |it: &Assumption| matches!(it, Assumption::Argument { value: Argument::Integer(size), .. } if *size != 1);
    if first.assumed.iter().any(is_size) {
        let threads = i64::from(trial.launch.threads_per_block());
        for size in [SMALL_SIZE, threads] {
            others.push(Trial {
                sizes: Some(size),
                ..same.clone()
            });
        }
    }
    if is_block_assumed {
        let most = trial.code.resources.most_threads.unwrap_or(u32::MAX);
        for &block in OTHER_BLOCKS[last_axis(trial.code, Special::Thread)] {
            if block != trial.launch.block && block.iter().product::<u32>() <= most {
                let mut other = same.clone();
                other.launch.block = block;
                others.push(other);
            }
        }
    }
    let is_grid_size = |source| matches!(source, Source::Special(Special::GridSize(_)));
    let mut sources = trial.code.effects().flat_map(|effect| effect.sources());
    if !trial.is_grid_known && sources.any(is_grid_size) {
        let mut other = same;
        other.launch.grid = [1; 3];
        others.push(other);
    }
    others
}
