//! How long a block takes with an SM to itself and no queue anywhere: a walk along its longest
//! warp.

use super::Machine;
use super::pipes::tensor_cycles;
use super::traffic::Traffic;
use crate::code::{
    Class, Effect, Instruction, InstructionId, KernelCode, Pipe, Source, Space, Synchronization,
    Transfer,
};
use crate::counts::{Counts, InstructionCounts};

const ARITHMETIC_CYCLES: f64 = 4.0;
const SPECIAL_CYCLES: f64 = 20.0;
/// For a barrier or a taken branch to fetch and issue the next instruction.
const BARRIER_CYCLES: f64 = 30.0;
const BRANCH_CYCLES: f64 = 8.0;
/// For each further pass or line of one access.
const REPLAY_CYCLES: f64 = 2.0;
/// Without a schedule, a warp is taken to issue this often.
const ISSUE_CYCLES: f64 = 2.0;
const SCOREBOARDS: usize = 6;

/// From an instruction's issue to its result.
pub fn result_cycles(
    instruction: &Instruction,
    counts: &InstructionCounts,
    traffic: Traffic,
    machine: &Machine,
) -> f64 {
    let generation = machine.generation;
    let replays = REPLAY_CYCLES
        * ((counts.passes + counts.lines) / counts.executions.max(1.0) - 1.0).max(0.0);
    match instruction.class {
        Class::Memory {
            space: Space::Texture,
            ..
        } => generation.l2_latency,
        Class::Memory { .. } if counts.sectors > 0.0 => {
            // One missing sector holds up its warp, and perhaps all others of the block. The counts
            // do not tell which.
            let chances = (counts.executions * longest_executions(counts, machine)).sqrt();
            let past_l1 = (traffic.l2 / chances.max(1.0)).min(1.0);
            let past_l2 = past_l1 * (traffic.dram / traffic.l2.max(1.0)).min(1.0);
            let hits = (1.0 - past_l1) * generation.l1_latency
                + (past_l1 - past_l2) * generation.l2_latency;
            hits + past_l2 * generation.dram_latency + replays
        }
        Class::Memory { .. } | Class::Shuffle => generation.shared_latency + replays,
        Class::Arithmetic(Pipe::Fp64) => generation.fp64_latency,
        Class::Arithmetic(Pipe::Special | Pipe::Tensor { .. })
        | Class::Other
        | Class::Synchronization => SPECIAL_CYCLES,
        Class::Free => 0.0,
        _ => ARITHMETIC_CYCLES,
    }
}

/// A profile does not tell, so there the executions are spread over each block's warps.
fn longest_executions(counts: &InstructionCounts, machine: &Machine) -> f64 {
    let even = counts.executions / f64::from(machine.launch.warps_per_block());
    let once_in_each_block = counts.executions.min(machine.launch.blocks());
    counts
        .longest_executions
        .unwrap_or(even.max(once_in_each_block))
}

/// A result on its way.
#[derive(Clone, Copy, Default)]
struct Pending {
    ready: f64,
    producer: usize,
}

struct Walk<'a> {
    code: &'a KernelCode,
    machine: &'a Machine<'a>,
    latencies: &'a [f64],
    /// The executions of each instruction in an average block's longest warp.
    runs: Vec<f64>,
    /// How many tiles of bulk copies shared memory holds at once.
    stages: f64,
    clock: f64,
    /// ptxas moves an instruction of PTX up to its operands, but not past a branch, a barrier or a
    /// store.
    earliest: f64,
    scoreboards: [Pending; SCOREBOARDS],
    registers: Vec<Pending>,
    /// The latest asynchronous copy.
    copy: Pending,
}

/// The cycles of an average block, by the instruction that causes them. A wait is its producer's.
pub fn block_cycles(
    code: &KernelCode,
    counts: &Counts,
    latencies: &[f64],
    machine: &Machine,
) -> Vec<f64> {
    let blocks = machine.launch.blocks();

    let tiles = code.iter().filter(|(_, it)| {
        matches!(
            it.class,
            Class::Memory {
                transfer: Transfer::BulkLoad,
                ..
            }
        )
    });
    let tile_bytes: f64 = tiles
        .map(|(id, _)| counts[id].bytes / counts[id].executions.max(1.0))
        .sum();
    let mut walk = Walk {
        code,
        machine,
        latencies,
        runs: counts
            .instructions
            .iter()
            .map(|own| longest_executions(own, machine) / blocks)
            .collect(),
        stages: (machine.shared_bytes / tile_bytes.max(1.0))
            .floor()
            .max(1.0),
        clock: 0.0,
        earliest: 0.0,
        scoreboards: Default::default(),
        registers: vec![Pending::default(); code.register_count()],
        copy: Pending::default(),
    };

    // Each loop is walked twice, so that a trip waits for what the trip before has started.
    let count = code.instructions().len();
    let mut waits = vec![(0, 0.0); count];
    let mut has_looped = vec![false; count];
    let mut index = 0;
    while index < count {
        let mut next = index + 1;
        if walk.runs[index] > 0.0 {
            waits[index] = walk.step(index);
            if let Some(head) = walk.loop_head(index).filter(|_| !has_looped[index]) {
                has_looped[index] = true;
                next = head;
            }
        }
        index = next;
    }
    let mut cycles: Vec<_> = (0..count)
        .map(|index| walk.runs[index] * walk.issue_cycles(index))
        .collect();
    for (index, (producer, wait)) in waits.into_iter().enumerate() {
        cycles[producer] += wait * walk.runs[index].min(walk.runs[producer]);
    }
    cycles
}

impl Walk<'_> {
    fn loop_head(&self, index: usize) -> Option<usize> {
        let head = *self.code.instructions()[index].targets().first()?;
        let graph = self.code.graph();
        let is_around = graph.loop_contains(
            graph.loop_at(self.code.block_of(head))?,
            self.code.block_of(InstructionId(index)),
        );
        (is_around && head.0 <= index).then_some(head.0)
    }

    fn issue_cycles(&self, index: usize) -> f64 {
        let instruction = &self.code.instructions()[index];
        let stall = instruction
            .schedule
            .map_or(ISSUE_CYCLES, |schedule| f64::from(schedule.stall.max(1)));
        match instruction.class {
            Class::Free => 0.0,
            Class::Barrier => stall + BARRIER_CYCLES,
            Class::Branch => stall + BRANCH_CYCLES,
            // A warp has a quarter of the SM's tensor cores.
            _ => stall.max(4.0 * tensor_cycles(instruction, self.machine)),
        }
    }

    /// Gives what the instruction waits for, and how long.
    fn step(&mut self, index: usize) -> (usize, f64) {
        let instruction = &self.code.instructions()[index];
        let awaited = self.awaited(instruction);
        let wait = (awaited.ready - self.clock).max(0.0);
        // Code that seldom runs hides little of a wait from the code after it.
        self.clock +=
            wait * (self.runs[index] / self.runs[awaited.producer].max(f64::MIN_POSITIVE)).min(1.0);
        let start = match instruction.schedule {
            Some(_) => self.clock,
            None => awaited.ready.max(self.earliest),
        };
        let result = Pending {
            ready: start + self.latencies[index],
            producer: index,
        };
        if let Some(scoreboard) = instruction
            .schedule
            .and_then(|schedule| schedule.result_scoreboard)
        {
            let held = &mut self.scoreboards[usize::from(scoreboard) % SCOREBOARDS];
            *held = later(*held, result);
        }
        for register in instruction.writes() {
            self.registers[register.0 as usize] = result;
        }
        if matches!(
            instruction.class,
            Class::Memory {
                transfer: Transfer::AsyncLoad | Transfer::BulkLoad,
                ..
            }
        ) {
            self.copy = result;
        }
        self.clock += self.issue_cycles(index);
        let writes = instruction
            .accesses()
            .any(|access| access.transfer.writes() && access.space != Space::Shared);
        if writes
            || matches!(
                instruction.class,
                Class::Branch | Class::Barrier | Class::Synchronization
            )
        {
            self.earliest = self.clock;
        }
        (awaited.producer, wait)
    }

    fn awaited(&self, instruction: &Instruction) -> Pending {
        let mut awaited = Pending::default();
        match instruction.schedule {
            Some(schedule) => {
                for scoreboard in
                    (0..SCOREBOARDS).filter(|scoreboard| schedule.awaited >> scoreboard & 1 == 1)
                {
                    awaited = later(awaited, self.scoreboards[scoreboard]);
                }
            }
            None => {
                for register in instruction.reads() {
                    awaited = later(awaited, self.registers[register.0 as usize]);
                }
            }
        }
        for effect in &instruction.effects {
            let in_flight = match *effect {
                Effect::Synchronize {
                    kind: Synchronization::WaitForCopies,
                    sources: [Source::Immediate(groups), _],
                } => groups as f64 + 1.0,
                Effect::Synchronize {
                    kind: Synchronization::MbarrierWait,
                    ..
                } => self.stages,
                _ => continue,
            };
            let hidden = self.latencies[self.copy.producer] * (1.0 - 1.0 / in_flight);
            awaited = later(
                awaited,
                Pending {
                    ready: self.copy.ready - hidden,
                    ..self.copy
                },
            );
        }
        awaited
    }
}

fn later(a: Pending, b: Pending) -> Pending {
    if b.ready > a.ready { b } else { a }
}
