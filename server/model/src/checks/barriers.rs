//! Barriers that some live threads do not reach.

use rustc_hash::{FxHashMap, FxHashSet};

use super::found::Found;
use super::{Actor, Fault};
use crate::code::{InstructionId, KernelCode, Register, Source, Space};
use crate::dry_run::{Arrival, LANES, Release, Step, lanes_of};

pub struct Barriers<'a> {
    code: &'a KernelCode,
    /// Those that have not been released.
    waiting: Vec<(InstructionId, usize, u32)>,
    /// For each thread, its last shared access or global store since the last barrier.
    last_access: Vec<Option<InstructionId>>,
    last_barrier: Option<InstructionId>,
    /// The registers that more than one instruction writes.
    merged: FxHashSet<Register>,
    leads_to: FxHashMap<(InstructionId, InstructionId), bool>,
}

impl<'a> Barriers<'a> {
    pub fn new(code: &'a KernelCode) -> Self {
        let mut written = FxHashSet::default();
        let writes = code.instructions().iter().flat_map(|it| it.writes());
        Self {
            code,
            last_access: Vec::new(),
            last_barrier: None,
            merged: writes.filter(|&it| !written.insert(it)).collect(),
            waiting: Vec::new(),
            leads_to: FxHashMap::default(),
        }
    }

    pub fn start_block(&mut self, warps: usize) {
        self.waiting.clear();
        self.last_access = vec![None; warps * LANES];
        self.last_barrier = None;
    }

    pub fn access(&mut self, step: &Step, lanes: u32) {
        for lane in lanes_of(lanes) {
            self.last_access[step.warp * LANES + lane] = Some(step.id);
        }
    }

    pub fn wait(&mut self, id: InstructionId, warp: usize, lanes: u32) {
        self.waiting.push((id, warp, lanes));
    }

    pub fn release(&mut self, release: &Release, found: &Found) -> Option<(Actor, Fault)> {
        let bug = self
            .waits_elsewhere(release, found)
            .or_else(|| self.has_gone_past(release, found));
        self.last_access.fill(None);
        self.last_barrier = release.arrivals.first().map(|it| it.id);
        bug
    }

    /// A thread may exit before a barrier, but not run the code after it first.
    fn has_gone_past(&mut self, release: &Release, found: &Found) -> Option<(Actor, Fault)> {
        let own = release.arrivals.first().filter(|it| is_plain(it))?;
        for (warp, live) in release.live.iter().enumerate() {
            for lane in lanes_of(!live) {
                if let Some(access) = self.last_access[warp * LANES + lane]
                    && self.leads_to(own.id, access)
                    && !self.may_be_of_early_return(access, own.id)
                {
                    let at = found.actor(own.id, own.warp, own.lanes.trailing_zeros() as usize);
                    let other = found.actor(access, warp, lane);
                    return Some((at, Fault::SkippedBarrier { other }));
                }
            }
        }
        None
    }

    /// Compilers merge the store before an early return with the kernel's last one. A thread that
    /// leaves a loop with barriers before the others has made no such return.
    fn may_be_of_early_return(&self, access: InstructionId, barrier: InstructionId) -> bool {
        let code = self.code;
        let graph = code.graph();
        let has_left_loop = self.last_barrier.is_some_and(|last| {
            let mut loops = graph.loops_around(code.block_of(barrier));
            loops.any(|index| graph.loop_contains(index, code.block_of(last)))
        });
        let is_merged = |it: &Source| it.register().is_some_and(|it| self.merged.contains(&it));
        let mut accesses = code.instruction(access).accesses();
        !has_left_loop
            && accesses.any(|it| it.space != Space::Shared && it.values.iter().any(is_merged))
    }

    fn waits_elsewhere(&mut self, release: &Release, found: &Found) -> Option<(Actor, Fault)> {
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

/// As that of `__syncthreads`.
fn is_plain(arrival: &Arrival) -> bool {
    arrival.barrier == 0 && arrival.threads == 0
}
