//! Which accesses of a block happen before which: vector clocks.
//!
//! A barrier takes whole warps, so there is one clock over the warps, and one over the lanes of
//! each warp.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::code::InstructionId;
use crate::dry_run::{LANES, Release, lanes_of};

/// For each warp or lane, the time before which all its accesses are known to be done.
type Clock = [u32; LANES];

/// An access by some lanes of a warp.
#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    pub id: InstructionId,
    pub warp: usize,
    pub lanes: u32,
    pub time: u32,
}

#[derive(Default)]
pub struct Order {
    pub now: u32,
    /// All threads have seen what happened before this time.
    pub floor: u32,
    of_warps: Vec<Clock>,
    of_threads: Vec<Clock>,
    /// What a warp knew when it arrived at a barrier without waiting, by the warp and the barrier.
    arrived: FxHashMap<(usize, u32), VecDeque<Clock>>,
    /// A bit for each warp whose lanes may have met in a way that the run does not follow.
    doubted_warps: u32,
}

impl Order {
    pub fn new(warps: usize) -> Self {
        Self {
            of_warps: vec![Clock::default(); warps],
            of_threads: vec![Clock::default(); warps * LANES],
            ..Self::default()
        }
    }

    pub fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }

    /// The lanes of an earlier access that nothing orders before what a thread does now.
    pub fn unordered(&self, earlier: &Stamp, warp: usize, lane: usize) -> u32 {
        if earlier.time < self.of_warps[warp][earlier.warp] {
            return 0;
        }
        if earlier.warp != warp {
            return earlier.lanes;
        }
        if self.doubted_warps >> warp & 1 == 1 {
            return 0;
        }
        let seen = &self.of_threads[warp * LANES + lane];
        lanes_of(earlier.lanes & !(1 << lane))
            .filter(|&other| earlier.time >= seen[other])
            .fold(0, |lanes, other| lanes | 1 << other)
    }

    /// As at a `__syncwarp`.
    pub fn meet(&mut self, warp: usize, lanes: u32, live: u32) {
        let now = self.tick();
        if lanes == live {
            self.of_warps[warp][warp] = now;
            return;
        }
        let clocks = &mut self.of_threads[warp * LANES..];
        let mut joined = Clock::default();
        for lane in lanes_of(lanes) {
            join(&mut joined, &clocks[lane]);
            joined[lane] = now;
        }
        for lane in lanes_of(lanes) {
            clocks[lane] = joined;
        }
    }

    /// Until the whole block meets.
    pub fn doubt_warp(&mut self, warp: usize) {
        self.doubted_warps |= 1 << warp;
    }

    pub fn arrive(&mut self, warp: usize, barrier: u32) {
        let mut clock = self.of_warps[warp];
        clock[warp] = self.tick();
        let queue = self.arrived.entry((warp, barrier)).or_default();
        queue.push_back(clock);
    }

    /// Says whether the whole block has met. Threads that have exited count as arrived.
    pub fn release(&mut self, release: &Release) -> bool {
        let now = self.tick();
        let mut joined = Clock::default();
        let mut waiting = [0; LANES];
        for arrival in release.arrivals {
            if arrival.waits {
                waiting[arrival.warp] |= arrival.lanes;
                join(&mut joined, &self.of_warps[arrival.warp]);
                joined[arrival.warp] = now;
            } else if let Some(queue) = self.arrived.get_mut(&(arrival.warp, arrival.barrier)) {
                join(&mut joined, &queue.pop_front().unwrap_or_default());
            }
        }
        // A barrier with a count that it has reached did not wait for anyone to exit.
        let is_counted = release.is_complete && release.arrivals.iter().any(|it| it.threads != 0);
        let lacks_warp = waiting[..release.live.len()].contains(&0);
        let is_whole = waiting.starts_with(release.live) && !(is_counted && lacks_warp);
        if is_whole {
            joined.fill(now);
            self.floor = now;
            self.doubted_warps = 0;
        }
        for (clock, lanes) in self.of_warps.iter_mut().zip(waiting) {
            if lanes != 0 {
                *clock = joined;
            }
        }
        is_whole
    }
}

fn join(clock: &mut Clock, other: &Clock) {
    for (own, other) in clock.iter_mut().zip(other) {
        *own = (*own).max(*other);
    }
}
