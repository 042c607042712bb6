//! What a dry run tells those who watch it.

use super::Value;
use crate::code::{Access, Effect, Exchange, InstructionId, Space, Synchronization};

/// Events come in the order in which they happen. The warps of a block take turns at barriers and
/// at each trip of a loop.
#[allow(unused_variables)]
pub trait Observer {
    fn start_block(&mut self, block: [u32; 3]) {}

    /// Comes before the instruction's other events, even if its guard is false in every lane.
    fn instruction(&mut self, step: &Step) {}

    /// One for each side of a copy, and for each space that the lanes of a generic access reach.
    fn access(&mut self, step: &Step, event: &AccessEvent) {}

    /// Of a jump, a call, a return or an exit, with the lanes that take it.
    fn branch(&mut self, step: &Step, taken: u32, unknown: u32) {}

    /// Under [`super::Values::Steering`], only of those that steer something.
    fn exchange(
        &mut self,
        step: &Step,
        exchange: Exchange,
        sources: [&Value; 3],
        members: Option<&Value>,
    ) {
    }

    /// Of each computation and exchange that the run carries out.
    fn result(&mut self, step: &Step, effect: &Effect, sources: [&Value; 3], result: &Value) {}

    /// False makes what is loaded from this space unknown. The run itself does not notice a store
    /// that made-up data has kept from happening, or has sent elsewhere.
    fn trusts(&self, space: Space) -> bool {
        true
    }

    fn synchronize(&mut self, step: &Step, kind: Synchronization, sources: [&Value; 2]) {}

    /// A barrier lets its threads go on.
    fn release(&mut self, release: &Release) {}

    /// Does not come for a block that was stopped.
    fn end_block(&mut self) {}
}

/// One instruction in one warp. Masks have a bit for each lane.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub id: InstructionId,
    /// In its block.
    pub warp: usize,
    /// The lanes that have not exited.
    pub live: u32,
    /// The lanes that have come here.
    pub active: u32,
    /// Those of them whose guard holds. Under [`super::Values::Steering`], a guard that steers
    /// nothing always holds.
    pub lanes: u32,
    /// The lanes that unknown data brought here, or whose guard is unknown.
    pub guessed: u32,
    /// How many executions this one stands for: more than 1 in the sampled trips of a long loop.
    pub weight: f64,
    /// The instructions that the warp has run or skipped. A barrier brings it up to the slowest
    /// warp's.
    pub clock: f64,
}

pub struct AccessEvent<'a> {
    pub access: &'a Access,
    /// Never generic.
    pub space: Space,
    pub lanes: u32,
    /// In `space`. A local address counts in each thread's own memory.
    pub addresses: &'a Value,
    /// What is written, by element. Empty where the run does not need it.
    pub values: &'a [Value],
}

pub struct Release<'a> {
    pub barrier: u32,
    pub arrivals: &'a [Arrival],
    /// For each warp, the lanes that have not exited.
    pub live: &'a [u32],
    /// False if some threads could never come, so that a GPU might hang.
    pub is_complete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Arrival {
    pub id: InstructionId,
    pub warp: usize,
    pub lanes: u32,
    pub barrier: u32,
    /// Those that the barrier waits for, or 0 for all that have not exited.
    pub threads: u32,
    /// False for `bar.arrive`.
    pub waits: bool,
}
