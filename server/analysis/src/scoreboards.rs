//! Which machine instruction a stall waits for. The code says so itself: an instruction whose
//! result takes an unknown time holds one of six scoreboards, and the first to need the result
//! names that scoreboard.

use std::collections::BTreeMap;

use model::graph::Graph;
use profiles::{Row, StallReason};
use rustc_hash::{FxHashMap, FxHashSet};
use sass::cubin::{CodeAddress, Cubin, Instruction, Memory, Operation};

/// How many instructions are looked through for one scoreboard.
const MAX_STEPS: usize = 4096;

/// Samples that one instruction spent waiting for another.
#[derive(Debug, Clone, PartialEq)]
pub struct Wait {
    pub waiter: CodeAddress,
    pub cause: CodeAddress,
    pub operation: Operation,
    pub reason: StallReason,
    /// A wait for several instructions is split evenly.
    pub samples: u64,
}

/// `rows` are the counters of the instructions that ran.
pub fn waits(cubin: &Cubin, rows: &BTreeMap<CodeAddress, Row>) -> Vec<Wait> {
    let mut waits = Vec::new();
    let mut functions = FxHashMap::default();
    let knows_what_ran = rows.values().any(|row| row.executions > 0);
    for (&waiter, row) in rows {
        for (reason, samples) in row.detail.iter().flat_map(|detail| &detail.stalls) {
            let Some(latency) = Latency::of(reason) else {
                continue;
            };
            let code = functions.entry(waiter.section()).or_insert_with(|| {
                let all = cubin
                    .outermost_at(waiter)
                    .into_iter()
                    .flat_map(|function| cubin.instructions(function));
                FunctionCode::new(all.collect(), cubin.sm, |place| {
                    !knows_what_ran || rows.contains_key(&place)
                })
            });
            let causes = code.causes(waiter, latency);
            let samples = samples / causes.len().max(1) as u64;
            let wait = |(cause, it): (CodeAddress, Instruction)| Wait {
                waiter,
                cause,
                operation: it.operation(),
                reason: reason.clone(),
                samples,
            };
            waits.extend(causes.into_iter().map(wait));
        }
    }
    waits
}

/// The profiler tells waits for what leaves the SM from the others.
#[derive(Clone, Copy, PartialEq)]
enum Latency {
    Long,
    Short,
}

impl Latency {
    fn of(reason: &StallReason) -> Option<Self> {
        match reason {
            StallReason::LongScoreboard => Some(Self::Long),
            StallReason::ShortScoreboard => Some(Self::Short),
            _ => None,
        }
    }

    fn fits(self, operation: Operation) -> bool {
        match operation {
            Operation::Load(memory) | Operation::Store(memory) | Operation::Atomic(memory) => {
                match memory {
                    Memory::Generic => true,
                    Memory::Global | Memory::Local | Memory::Texture => self == Self::Long,
                    Memory::Shared | Memory::Constant => self == Self::Short,
                }
            }
            Operation::AsyncCopy | Operation::Mbarrier => true,
            _ => self == Self::Short,
        }
    }
}

/// One function's instructions, and the ways between them.
struct FunctionCode {
    instructions: Vec<(CodeAddress, Instruction)>,
    /// Each instruction is a block.
    graph: Graph,
    ran: Vec<bool>,
}

impl FunctionCode {
    fn new(
        instructions: Vec<(CodeAddress, Instruction)>,
        sm: u32,
        ran: impl Fn(CodeAddress) -> bool,
    ) -> Self {
        let mut successors = Vec::new();
        for (index, &(place, instruction)) in instructions.iter().enumerate() {
            let next = Some(index + 1)
                .filter(|&next| next < instructions.len() && instruction.falls_through());
            let target = instruction
                .target(place, sm)
                .and_then(|target| index_of(&instructions, target));
            successors.push(next.into_iter().chain(target).collect());
        }
        Self {
            ran: instructions.iter().map(|&(place, _)| ran(place)).collect(),
            instructions,
            graph: Graph::with_entries(successors, &[]),
        }
    }

    /// Waiting for a result comes first: operands are read long before a result is written.
    fn causes(&self, waiter: CodeAddress, latency: Latency) -> Vec<(CodeAddress, Instruction)> {
        let Some(waiter) = index_of(&self.instructions, waiter) else {
            return Vec::new();
        };
        let holders = |held: fn(Instruction) -> Option<u8>| -> Vec<_> {
            let of_scoreboard = |scoreboard| {
                self.holders(waiter, scoreboard, |it| {
                    held(it) == Some(scoreboard) && latency.fits(it.operation())
                })
            };
            self.instructions[waiter]
                .1
                .awaited_scoreboards()
                .flat_map(of_scoreboard)
                .collect()
        };
        let mut found = holders(Instruction::result_scoreboard);
        if found.is_empty() {
            found = holders(Instruction::operand_scoreboard);
        }
        found.sort_unstable();
        found.dedup();
        found
            .into_iter()
            .map(|index| self.instructions[index])
            .collect()
    }

    /// A scoreboard counts its holders, so the wait is for all that took it since it was last free.
    fn holders(
        &self,
        waiter: usize,
        scoreboard: u8,
        is_holder: impl Fn(Instruction) -> bool,
    ) -> Vec<usize> {
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending = self.graph.predecessors(waiter).to_vec();
        while seen.len() < MAX_STEPS
            && let Some(index) = pending.pop()
        {
            let instruction = self.instructions[index].1;
            if !seen.insert(index) {
                continue;
            }
            if self.ran[index] && is_holder(instruction) {
                found.push(index);
            }
            if !instruction.frees(scoreboard) {
                pending.extend(self.graph.predecessors(index));
            }
        }
        found
    }
}

fn index_of(instructions: &[(CodeAddress, Instruction)], place: CodeAddress) -> Option<usize> {
    instructions
        .binary_search_by_key(&place, |&(place, _)| place)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LDG: u128 = 0x981;
    const LDS: u128 = 0x984;
    const STG: u128 = 0x986;
    const FADD: u128 = 0x221;

    fn instruction(opcode: u128, result: u128, operands: u128, mask: u128) -> u128 {
        opcode | 7 << 12 | 7 << 87 | result << 110 | operands << 113 | mask << 116
    }

    fn holds(opcode: u128, scoreboard: u128) -> u128 {
        instruction(opcode, scoreboard, 7, 0)
    }

    fn waits(mask: u128) -> u128 {
        instruction(FADD, 7, 7, mask)
    }

    /// Over this many instructions, counted from the next.
    fn branch(over: i64, is_guarded: bool) -> u128 {
        let always =
            instruction(0x947, 7, 7, 0) | u128::from((over * 4) as u64 & ((1 << 48) - 1)) << 34;
        if is_guarded {
            always & !(7 << 12)
        } else {
            always
        }
    }

    fn causes(code: &[u128], waiter: usize, latency: Latency) -> Vec<u32> {
        let place = |index: usize| CodeAddress::UNKNOWN.plus(16 * index as i64).unwrap();
        let instructions = code
            .iter()
            .enumerate()
            .map(|(index, &bits)| (place(index), Instruction(bits)))
            .collect();
        let found = FunctionCode::new(instructions, 80, |_| true).causes(place(waiter), latency);
        found
            .into_iter()
            .map(|(place, _)| place.offset() / 16)
            .collect()
    }

    #[test]
    fn each_reason_has_its_own_cause() {
        let code = [holds(LDG, 2), holds(LDS, 1), holds(LDG, 3), waits(0b110)];
        assert_eq!(
            (
                causes(&code, 3, Latency::Long),
                causes(&code, 3, Latency::Short)
            ),
            (vec![0], vec![1])
        );
    }

    #[test]
    fn loads_that_share_a_scoreboard_are_all_waited_for() {
        let code = [
            holds(LDG, 2),
            waits(0b100),
            holds(LDG, 2),
            holds(LDG, 2),
            waits(0b100),
        ];
        assert_eq!(causes(&code, 4, Latency::Long), [2, 3]);
    }

    #[test]
    fn a_result_comes_before_an_operand() {
        let code = [
            holds(LDG, 2),
            instruction(STG, 7, 0, 0),
            waits(0b101),
            instruction(STG, 7, 0, 0),
            waits(0b101),
        ];
        assert_eq!(
            (
                causes(&code, 2, Latency::Long),
                causes(&code, 4, Latency::Long)
            ),
            (vec![0], vec![3])
        );
    }

    #[test]
    fn a_loop_waits_for_the_load_of_its_last_round() {
        let code = [holds(LDG, 0), waits(1), holds(LDG, 0), branch(-3, true)];
        assert_eq!(causes(&code, 1, Latency::Long), [0, 2]);
    }

    #[test]
    fn the_other_side_of_a_branch_is_no_cause() {
        let code = [
            holds(LDG, 0),
            branch(2, true),
            holds(LDG, 0),
            branch(1, false),
            waits(1),
            waits(0),
        ];
        assert_eq!(causes(&code, 4, Latency::Long), [0]);
    }
}
