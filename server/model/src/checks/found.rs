//! Gathers what the checks of one run find.

use std::collections::BTreeMap;
use std::mem::discriminant;

use super::{Actor, Bug, Code, Fault, Unchecked};
use crate::code::InstructionId;
use crate::dry_run::{LANES, Step};

/// For each code. An unrolled loop repeats one bug many times.
const MOST_BUGS: usize = 256;

#[derive(Default)]
pub struct Found {
    /// The one that runs.
    pub block: [u32; 3],
    /// One for each reason.
    pub unchecked: Vec<Unchecked>,
    /// Something was seen that only the data can show to be a bug.
    pub needs_data: bool,
    bugs: BTreeMap<Code, BTreeMap<InstructionId, Bug>>,
}

impl Found {
    pub fn actor(&self, id: InstructionId, warp: usize, lane: usize) -> Actor {
        Actor {
            id,
            block: self.block,
            thread: (warp * LANES + lane) as u32,
        }
    }

    /// The first of some lanes.
    pub fn first_of(&self, step: &Step, lanes: u32) -> Actor {
        self.actor(step.id, step.warp, lanes.trailing_zeros() as usize)
    }

    /// An instruction keeps its first witness, unless a later one is worse.
    pub fn add(&mut self, at: Actor, fault: Fault) {
        let bug = Bug { at, fault };
        let of_code = self.bugs.entry(bug.code()).or_default();
        if of_code.len() < MOST_BUGS {
            let kept = of_code.entry(at.id).or_insert(bug);
            if kept.relies_on_lockstep() && !bug.relies_on_lockstep() {
                *kept = bug;
            }
        }
    }

    pub fn leave_out(&mut self, reason: Unchecked) {
        let mut known = self.unchecked.iter();
        if !known.any(|it| discriminant(it) == discriminant(&reason)) {
            self.unchecked.push(reason);
        }
    }

    /// In the order of the code. A read that came too early is a race, and no more than that.
    pub fn bugs(&self) -> Vec<Bug> {
        let all = || self.bugs.values().flat_map(BTreeMap::values);
        let array = |bug: &Bug| bug.place().map(|place| place.variable);
        let races = all().filter(|bug| bug.code() == Code::Race);
        let raced: Vec<_> = races.map(array).collect();
        let follows = |bug: &Bug| bug.code() == Code::Uninitialised && raced.contains(&array(bug));
        let mut bugs: Vec<_> = all().copied().filter(|bug| !follows(bug)).collect();
        bugs.sort_by_key(|bug| bug.at.id);
        bugs
    }
}
