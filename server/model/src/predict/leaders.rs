//! Branches that let the leader of each group store the group's result, as in
//! `if (lane % 8 == 0) out[i / 8] = sum`.
//!
//! The lanes split there, but the result is in the leader's registers, so no other thread could
//! take the work.

use rustc_hash::FxHashSet;

use super::memory::Transfer;
use super::operation::Operation;
use super::program::{END, Program, Step};

/// More is work of its own, and not the storing of a result.
const MAX_STEPS: usize = 48;

/// Their statements.
pub fn branches(program: &Program) -> FxHashSet<u32> {
    let is_data = data_registers(program);
    let mut found = FxHashSet::default();
    for block in &program.blocks {
        let (Some(jump), &[target]) = (&block.jump, &block.targets[..]) else {
            continue;
        };
        let side = only_side(program, block.next, target)
            .or_else(|| only_side(program, target, block.next));
        if jump.is_branch && side.is_some_and(|steps| stores_a_result(&steps, &is_data)) {
            found.insert(jump.statement);
        }
    }
    found
}

/// The steps from `start` to `join`, if they are few and the other lanes have nothing to do
/// meanwhile.
fn only_side(program: &Program, start: usize, join: usize) -> Option<Vec<&Step>> {
    let mut steps = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![start];
    while let Some(number) = pending.pop() {
        if number == join || !seen.insert(number) {
            continue;
        }
        // Lanes that end here would skip what follows the join.
        if number == END {
            if only_ends(program, join) {
                continue;
            } else {
                return None;
            }
        }
        let block = &program.blocks[number];
        steps.extend(&block.steps);
        if steps.len() + seen.len() > MAX_STEPS
            || block
                .successors()
                .any(|next| next <= number && next != join)
        {
            return None;
        }
        pending.extend(block.successors());
    }
    Some(steps)
}

fn only_ends(program: &Program, block: usize) -> bool {
    program
        .blocks
        .get(block)
        .is_none_or(|block| block.steps.is_empty() && block.successors().all(|next| next == END))
}

/// It writes to memory, and either loads nothing or uses data from before the branch.
fn stores_a_result(steps: &[&Step], is_data: &[bool]) -> bool {
    let has = |wanted: &[Transfer]| {
        steps
            .iter()
            .filter_map(|step| step.memory.as_ref())
            .any(|memory| wanted.contains(&memory.access.transfer))
    };
    let written: FxHashSet<_> = steps
        .iter()
        .flat_map(|step| step.results.iter().flatten().copied())
        .collect();
    let mut reads = steps.iter().flat_map(|step| step.reads());
    let uses_earlier_data = reads.any(|register| is_data[register] && !written.contains(&register));
    has(&[Transfer::Store, Transfer::Atomic]) && (uses_earlier_data || !has(&[Transfer::Load]))
}

/// Those that hold what was loaded or shuffled, as opposed to an index.
fn data_registers(program: &Program) -> Vec<bool> {
    let mut is_data = vec![false; program.registers.len()];
    for step in program.steps().chain(program.steps()) {
        let brings_data = step.memory.is_some() || matches!(step.operation, Operation::Shuffle(_));
        if brings_data || step.reads().any(|register| is_data[register]) {
            for &register in step.results.iter().flatten() {
                is_data[register] = true;
            }
        }
    }
    is_data
}
