//! Barriers that some live threads do not reach.

use rustc_hash::{FxHashMap, FxHashSet};

use super::found::Found;
use super::{Actor, Fault};
use crate::code::{InstructionId, KernelCode};
use crate::dry_run::{Arrival, Release};

pub struct Barriers<'a> {
    code: &'a KernelCode,
    /// Those that have not been released.
    waiting: Vec<(InstructionId, usize, u32)>,
    leads_to: FxHashMap<(InstructionId, InstructionId), bool>,
}

impl<'a> Barriers<'a> {
    pub fn new(code: &'a KernelCode) -> Self {
        Self {
            code,
            waiting: Vec::new(),
            leads_to: FxHashMap::default(),
        }
    }

    pub fn start_block(&mut self) {
        self.waiting.clear();
    }

    pub fn wait(&mut self, id: InstructionId, warp: usize, lanes: u32) {
        self.waiting.push((id, warp, lanes));
    }

    /// Gives a thread that waits, and one that is at another barrier.
    pub fn release(&mut self, release: &Release, found: &Found) -> Option<(Actor, Fault)> {
        let arrivals = release.arrivals;
        let parts = |it: &Arrival| (it.id, it.warp, it.lanes);
        self.waiting
            .retain(|own| arrivals.iter().all(|it| parts(it) != *own));
        let (own, other) = if release.is_complete {
            let (own, other) = self.mismatch(release)?;
            (parts(own), parts(other))
        } else {
            // With nobody waiting elsewhere, the rest have exited, which frees a barrier.
            let own = arrivals.iter().find(|it| it.waits)?;
            (parts(own), *self.waiting.first()?)
        };
        let actor =
            |(id, warp, lanes): (_, _, u32)| found.actor(id, warp, lanes.trailing_zeros() as usize);
        let other = actor(other);
        Some((actor(own), Fault::Barrier { other }))
    }

    /// Warps with different jobs may meet from different places, and named barriers are for that.
    /// But none may pass a `__syncthreads` by, and no warp may part at one.
    fn mismatch<'r>(&mut self, release: &Release<'r>) -> Option<(&'r Arrival, &'r Arrival)> {
        let arrivals = release.arrivals;
        let is_plain = |it: &Arrival| it.barrier == 0 && it.threads == 0;
        if !arrivals.iter().all(is_plain) || arrivals.iter().all(|it| it.id == arrivals[0].id) {
            return None;
        }
        for own in arrivals {
            for other in arrivals.iter().filter(|other| other.id != own.id) {
                let is_aligned = self.code.instruction(own.id).is_aligned;
                let is_passed = self.leads_to(own.id, other.id);
                let is_parted = own.warp == other.warp && !self.leads_to(other.id, own.id);
                if is_passed || is_aligned && is_parted {
                    return Some((own, other));
                }
            }
        }
        None
    }

    /// Within one trip of the loops around both.
    fn leads_to(&mut self, from: InstructionId, to: InstructionId) -> bool {
        let code = self.code;
        *self.leads_to.entry((from, to)).or_insert_with(|| {
            let graph = code.graph();
            let start = code.block_of(from);
            let goal = code.block_of(to);
            if start == goal {
                return from < to;
            }
            let common = graph.loops_around(start);
            let common = common.filter(|&index| graph.loop_contains(index, goal));
            let mut seen: FxHashSet<_> = common.map(|index| graph.loops()[index].head).collect();
            let mut pending = vec![start];
            while let Some(block) = pending.pop() {
                if block == goal {
                    return true;
                }
                let successors = graph.successors(block).iter();
                pending.extend(successors.filter(|&&next| seen.insert(next)));
            }
            false
        })
    }
}
