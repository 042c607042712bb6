//! Which effects feed the things that someone asks about: a backward slice.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Control, Effect, Guard, Instruction, InstructionId, KernelCode, Register, Source, Space,
};

/// What a slice starts from, and what it follows.
pub trait Criterion {
    /// Whether it matters where this instruction leads.
    fn wants_control(&self, _: InstructionId) -> bool {
        false
    }

    /// The sources that matter even if nothing reads the effect's result.
    fn roots(&self, effect: &Effect, add: &mut dyn FnMut(Source));

    /// The sources that matter if its result does.
    fn follow(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        effect.sources().for_each(add);
    }

    /// Whether it matters in which lanes an effect happens.
    fn follows_guards(&self) -> bool {
        false
    }
}

pub struct Slice {
    /// The effects whose results matter, as an instruction's index and the effect's index in it.
    pub effects: FxHashSet<(usize, usize)>,
    /// What they read that is no register.
    pub inputs: FxHashSet<Source>,
    /// What matters at the start of each block: registers, and then shared and local memory as one
    /// bit each.
    live: FxHashMap<usize, FixedBitSet>,
    register_count: usize,
}

impl Slice {
    pub fn of_kernel(code: &KernelCode, criterion: &dyn Criterion) -> Self {
        Self::of_blocks(code, code.graph().reverse_postorder(), criterion)
    }

    /// Follows only the ways between these blocks, which should be in the order that they run.
    pub fn of_blocks(code: &KernelCode, blocks: &[usize], criterion: &dyn Criterion) -> Self {
        let empty = FixedBitSet::with_capacity(code.register_count() + 2);
        let mut slice = Self {
            effects: FxHashSet::default(),
            inputs: FxHashSet::default(),
            live: blocks.iter().map(|&block| (block, empty.clone())).collect(),
            register_count: code.register_count(),
        };
        let successors = successors_through_calls(code, blocks);
        let mut readers = FxHashMap::<usize, Vec<usize>>::default();
        for (position, targets) in successors.iter().enumerate() {
            for &target in targets {
                readers.entry(target).or_default().push(position);
            }
        }
        let mut pending: BTreeSet<_> = (0..blocks.len()).collect();
        while let Some(position) = pending.pop_last() {
            let block = blocks[position];
            let mut live = Live {
                bits: empty.clone(),
                only_under: FxHashMap::default(),
            };
            for later in successors[position]
                .iter()
                .filter_map(|next| slice.live.get(next))
            {
                live.bits.union_with(later);
            }
            for index in code.block(block).rev() {
                slice.step_back(index, &code.instructions()[index], criterion, &mut live);
            }
            if live.bits != slice.live[&block] {
                slice.live.insert(block, live.bits);
                pending.extend(readers.get(&block).into_iter().flatten());
            }
        }
        slice
    }

    pub fn needs_register(&self, block: usize, register: Register) -> bool {
        self.live
            .get(&block)
            .is_some_and(|live| live[register.0 as usize])
    }

    pub fn needs_memory(&self, block: usize, space: Space) -> bool {
        let Some(live) = self.live.get(&block) else {
            return false;
        };
        self.memory_bits(space).any(|bit| live[bit])
    }

    /// Loads from the other spaces give unknown data, so no store to them matters.
    fn memory_bits(&self, space: Space) -> std::ops::Range<usize> {
        let first = self.register_count;
        match space {
            Space::Shared => first..first + 1,
            Space::Local => first + 1..first + 2,
            Space::Generic => first..first + 2,
            _ => first..first,
        }
    }

    fn step_back(
        &mut self,
        index: usize,
        instruction: &Instruction,
        criterion: &dyn Criterion,
        live: &mut Live,
    ) {
        let guard = instruction.guard;
        let mut needs_guard = false;
        if instruction.control != Control::Next && criterion.wants_control(InstructionId(index)) {
            needs_guard = true;
            for source in instruction.conditions() {
                self.add(source, None, live);
            }
        }
        for (position, effect) in instruction.effects.iter().enumerate().rev() {
            let mut is_needed = false;
            for register in effect.results() {
                is_needed |= live.write(register, guard);
            }
            if let Effect::Access(access) = effect {
                let bits = self.memory_bits(access.space);
                if access.transfer.writes() {
                    is_needed |= live.bits.contains_any_in_range(bits);
                } else if is_needed {
                    live.bits.insert_range(bits);
                }
            }
            let mut add = |source| {
                needs_guard = true;
                self.add(source, guard, live);
            };
            criterion.roots(effect, &mut add);
            if is_needed {
                criterion.follow(effect, &mut add);
                self.effects.insert((index, position));
            }
        }
        if let Some(guard) = guard
            && needs_guard
            && criterion.follows_guards()
        {
            self.add(guard.predicate, None, live);
        }
    }

    fn add(&mut self, source: Source, guard: Option<Guard>, live: &mut Live) {
        match source {
            Source::Register(register) => live.read(register, guard),
            _ => _ = self.inputs.insert(source),
        }
    }
}

/// What matters at one point of a block.
struct Live {
    bits: FixedBitSet,
    /// The registers that matter only where a guard holds. ptxas reuses registers under guards, so
    /// without this an address would seem to depend on the data that its register held before.
    only_under: FxHashMap<Register, Guard>,
}

impl Live {
    fn read(&mut self, register: Register, guard: Option<Guard>) {
        let was_live = self.bits.put(register.0 as usize);
        match guard {
            Some(guard) if !was_live => _ = self.only_under.insert(register, guard),
            _ if self.only_under.get(&register) != guard.as_ref() => {
                _ = self.only_under.remove(&register)
            }
            _ => {}
        }
    }

    /// Whether the written value matters.
    fn write(&mut self, register: Register, guard: Option<Guard>) -> bool {
        let is_live = self.bits[register.0 as usize];
        let under = self.only_under.remove(&register);
        match guard.filter(|&guard| !register.is_temporary() && under != Some(guard)) {
            None => self.bits.remove(register.0 as usize),
            Some(guard) if is_live => {
                let otherwise = Guard {
                    is_negated: !guard.is_negated,
                    ..guard
                };
                self.only_under.insert(register, under.unwrap_or(otherwise));
            }
            Some(_) => {}
        }
        self.only_under
            .retain(|_, guard| guard.predicate != Source::Register(register));
        is_live
    }
}

/// A call leads into its callee, and a return to the instruction after any call.
fn successors_through_calls(code: &KernelCode, blocks: &[usize]) -> Vec<Vec<usize>> {
    let graph = code.graph();
    let calls = blocks
        .iter()
        .filter(|&&block| code.last_of(block).callee().is_some());
    let after_calls: Vec<_> = calls
        .flat_map(|&block| graph.successors(block))
        .copied()
        .collect();
    let successors = blocks.iter().map(|&block| {
        let mut successors = graph.successors(block).to_vec();
        match code.last_of(block).control {
            Control::Call(callee) => successors.push(code.block_of(callee)),
            Control::Return => successors.extend(&after_calls),
            _ => {}
        }
        successors
    });
    successors.collect()
}
