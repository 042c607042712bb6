//! Races in shared memory.
//!
//! Each cell keeps at most the last access of each kind by each thread, so the memory that this
//! takes does not grow with the length of the run.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::Touch;
use super::order::{Order, Stamp};
use crate::dry_run::{LANES, lanes_of};

/// No kernel waits for a group of copies that is further back.
const MOST_GROUPS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub struct Data {
    pub bits: u32,
    /// If not, other bits may stand for the same value.
    pub is_modelled: bool,
}

/// What one thread does to a cell.
#[derive(Clone, Copy)]
pub struct Visit {
    /// Of one lane.
    pub stamp: Stamp,
    pub touch: Touch,
    /// What a write stores.
    pub data: Option<Data>,
}

/// An earlier access, cut down to the lanes that race with a visit.
pub type Rival = (Stamp, Touch);

#[derive(Default, Clone)]
struct Cell {
    /// Those that wrote the present value. A thread that has seen one may read it.
    writes: Vec<Stamp>,
    copies: Vec<Stamp>,
    reads: Vec<Stamp>,
    atomics: Vec<Stamp>,
    data: Option<Data>,
}

#[derive(Default)]
pub struct Races {
    cells: Vec<Cell>,
    /// For each warp, the cells that it is copying to.
    copying: Vec<FxHashSet<usize>>,
    /// For each thread, when it closed each group of copies that it has not waited for.
    groups: Vec<VecDeque<u32>>,
}

impl Races {
    pub fn start_block(&mut self, warps: usize) {
        for cell in &mut self.cells {
            cell.writes.clear();
            cell.copies.clear();
            cell.reads.clear();
            cell.atomics.clear();
            cell.data = None;
        }
        self.copying = vec![FxHashSet::default(); warps];
        self.groups = vec![VecDeque::new(); warps * LANES];
    }

    pub fn visit(&mut self, index: usize, visit: &Visit, order: &Order) -> Option<Rival> {
        if index >= self.cells.len() {
            self.cells.resize_with(index + 1, Cell::default);
        }
        let cell = &mut self.cells[index];
        if visit.touch == Touch::Copy {
            self.copying[visit.stamp.warp].insert(index);
        }
        match visit.touch {
            Touch::Read | Touch::Atomic => cell.read(visit, order),
            Touch::Write | Touch::Copy => cell.write(visit, order),
        }
    }

    pub fn commit_copies(&mut self, warp: usize, lanes: u32, order: &mut Order) {
        let now = order.tick();
        for lane in lanes_of(lanes) {
            let groups = &mut self.groups[warp * LANES + lane];
            if groups.len() == MOST_GROUPS {
                groups.pop_front();
            }
            groups.push_back(now);
        }
    }

    /// A finished copy is a write by its thread, at the time of the wait.
    pub fn wait_for_copies(&mut self, warp: usize, lanes: u32, pending: usize, order: &Order) {
        let mut done_before = [0; LANES];
        for lane in lanes_of(lanes) {
            let groups = &mut self.groups[warp * LANES + lane];
            let done = groups.len().saturating_sub(pending);
            done_before[lane] = groups.drain(..done).next_back().unwrap_or(0);
        }
        self.copying[warp].retain(|&index| {
            let Cell { copies, writes, .. } = &mut self.cells[index];
            for copy in copies.iter_mut().filter(|copy| copy.warp == warp) {
                for lane in lanes_of(copy.lanes).filter(|&lane| copy.time < done_before[lane]) {
                    copy.lanes &= !(1 << lane);
                    let write = Stamp {
                        lanes: 1 << lane,
                        time: order.now,
                        ..*copy
                    };
                    record(writes, write, 0);
                }
            }
            copies.retain(|copy| copy.lanes != 0);
            copies.iter().any(|copy| copy.warp == warp)
        });
    }
}

impl Cell {
    fn read(&mut self, visit: &Visit, order: &Order) -> Option<Rival> {
        let own = visit.stamp;
        let is_seen = |write: &Stamp| unordered(write, own, order) != write.lanes;
        let write = if self.writes.iter().any(is_seen) {
            None
        } else {
            let copy = self.copies.first().map(|&copy| (copy, Touch::Copy));
            rival(&self.writes, Touch::Write, own, order).or(copy)
        };
        let other = if visit.touch == Touch::Read {
            record(&mut self.reads, own, order.floor);
            rival(&self.atomics, Touch::Atomic, own, order)
        } else {
            self.data = None;
            record(&mut self.atomics, own, order.floor);
            rival(&self.reads, Touch::Read, own, order)
        };
        worst([write, other], own)
    }

    fn write(&mut self, visit: &Visit, order: &Order) -> Option<Rival> {
        let own = visit.stamp;
        let both = self.data.zip(visit.data);
        if both.is_some_and(|(old, new)| old.bits == new.bits) {
            // One write that all have seen says all there is to say.
            if self.writes.first().is_none_or(|it| it.time >= order.floor) {
                record(&mut self.writes, own, 0);
            }
            return None;
        }
        let differs = both.is_some_and(|(old, new)| old.is_modelled && new.is_modelled);
        let write = rival(&self.writes, Touch::Write, own, order).filter(|_| differs);
        let read = rival(&self.reads, Touch::Read, own, order);
        let atomic = rival(&self.atomics, Touch::Atomic, own, order);
        for earlier in &mut self.writes {
            earlier.lanes = unordered(earlier, own, order);
        }
        self.writes.retain(|earlier| earlier.lanes != 0 && !differs);
        self.data = visit.data;
        if visit.touch == Touch::Copy {
            record(&mut self.copies, own, 0);
        } else {
            record(&mut self.writes, own, 0);
        }
        worst([read, write, atomic], own)
    }
}

fn unordered(earlier: &Stamp, own: Stamp, order: &Order) -> u32 {
    order.unordered(earlier, own.warp, own.lanes.trailing_zeros() as usize)
}

fn rival(stamps: &[Stamp], touch: Touch, own: Stamp, order: &Order) -> Option<Rival> {
    let rivals = stamps.iter().map(|stamp| {
        let lanes = unordered(stamp, own, order);
        (lanes != 0).then_some((Stamp { lanes, ..*stamp }, touch))
    });
    worst(rivals, own)
}

/// One from another warp, which lockstep cannot excuse, or else the first.
fn worst(rivals: impl IntoIterator<Item = Option<Rival>>, own: Stamp) -> Option<Rival> {
    let rivals = rivals.into_iter().flatten();
    rivals.min_by_key(|(stamp, _)| stamp.warp == own.warp)
}

/// Replaces the thread's earlier access, and drops those from before `floor`.
fn record(stamps: &mut Vec<Stamp>, new: Stamp, floor: u32) {
    stamps.retain_mut(|stamp| {
        if stamp.warp == new.warp {
            stamp.lanes &= !new.lanes;
        }
        stamp.lanes != 0 && stamp.time >= floor
    });
    match stamps.last_mut() {
        Some(last) if (last.id, last.warp, last.time) == (new.id, new.warp, new.time) => {
            last.lanes |= new.lanes;
        }
        _ => stamps.push(new),
    }
}
