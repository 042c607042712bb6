//! The effects that a run needs, with each register and constant given a slot.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Values;
use crate::code::slice::{Criterion, Slice};
use crate::code::{
    Access, Control, Effect, Exchange, InstructionId, KernelCode, Operation, Register, Source,
    Space, Synchronization, Transfer, Type,
};

/// An index into a warp's values. The temporaries keep their numbers.
pub type Slot = usize;

pub struct Program<'a> {
    pub instructions: Vec<Prepared>,
    pub actions: Vec<Action<'a>>,
    pub blocks: Vec<BlockPlan>,
    pub loops: Vec<LoopPlan>,
    /// The slots that a warp starts with a value in.
    pub inputs: Vec<(Slot, Source)>,
    pub slot_count: usize,
    slots: FxHashMap<Source, Slot>,
}

pub struct Prepared {
    pub guard: Option<(Slot, bool)>,
    pub actions: Range<usize>,
    /// Of a jump, a switch or an exit.
    pub condition: Slot,
}

pub enum Action<'a> {
    Compute {
        effect: &'a Effect,
        to: Slot,
        operation: Operation,
        ty: Type,
        sources: [Slot; 3],
    },
    /// How far apart the two sides of a comparison are that can end a loop.
    Measure {
        to: Slot,
        ty: Type,
        is_equality: bool,
        sources: [Slot; 2],
    },
    Exchange {
        effect: &'a Effect,
        to: Slot,
        exchange: Exchange,
        sources: [Slot; 3],
        members: Option<Slot>,
    },
    Access(PreparedAccess<'a>),
    Synchronize {
        kind: Synchronization,
        sources: [Slot; 2],
    },
}

pub struct PreparedAccess<'a> {
    pub access: &'a Access,
    pub address: Slot,
    pub condition: Slot,
    /// Whether its data matters. If not, it has no results and no values.
    pub moves_data: bool,
    pub results: Vec<Option<Slot>>,
    pub values: Vec<Slot>,
}

#[derive(Clone, Default)]
pub struct BlockPlan {
    /// The lanes with the lowest rank run first, so that they catch up with the others.
    pub rank: u64,
    pub work: u64,
}

#[derive(Default)]
pub struct LoopPlan {
    /// The rank of lanes that go round again: after all of the loop's blocks.
    pub repeat_rank: u64,
    /// With those of inner loops.
    pub instructions: usize,
    pub has_inner_loop: bool,
    /// It tries a compare-and-swap until that succeeds.
    pub is_retry: bool,
    /// The registers that one trip hands to the next, and whether the loop's end depends on each.
    pub carried: Vec<(Slot, bool)>,
    /// The results of [`Action::Measure`]. Empty if no trip can be skipped.
    pub distances: Vec<Slot>,
}

/// The work of each thing that a warp does, in about a nanosecond each.
const BLOCK_WORK: u64 = 60;
const INSTRUCTION_WORK: u64 = 6;
const COMPUTE_WORK: u64 = 40;
const ACCESS_WORK: u64 = 200;
const ELEMENT_WORK: u64 = 400;

/// Branches, addresses and synchronization.
pub struct Steering(pub Values);

impl Criterion for Steering {
    fn wants_control(&self, _: InstructionId) -> bool {
        true
    }

    fn follows_guards(&self) -> bool {
        true
    }

    fn roots(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        match effect {
            Effect::Access(access) => [access.address, access.condition].into_iter().for_each(add),
            Effect::Synchronize { .. } => effect.sources().for_each(add),
            Effect::Exchange {
                sources, members, ..
            } if self.0 != Values::Steering => {
                sources[1..].iter().chain(members).copied().for_each(add);
            }
            _ => {}
        }
    }
}

/// The branches that leave one loop.
struct Exits<'a> {
    code: &'a KernelCode,
    index: usize,
}

impl Criterion for Exits<'_> {
    fn wants_control(&self, id: InstructionId) -> bool {
        let graph = self.code.graph();
        let leaves = |&next: &usize| !graph.loop_contains(self.index, next);
        matches!(
            self.code.instruction(id).control,
            Control::Exit(_) | Control::Return
        ) || graph.successors(self.code.block_of(id)).iter().any(leaves)
    }

    fn follows_guards(&self) -> bool {
        true
    }

    fn roots(&self, _: &Effect, _: &mut dyn FnMut(Source)) {}
}

impl<'a> Program<'a> {
    pub fn new(code: &'a KernelCode, steering: &Slice, values: Values) -> Self {
        let mut program = Self {
            instructions: Vec::new(),
            actions: Vec::new(),
            blocks: vec![BlockPlan::default(); code.graph().block_count()],
            loops: Vec::new(),
            inputs: Vec::new(),
            slot_count: Register::FIRST_LASTING as usize,
            slots: FxHashMap::default(),
        };
        let order = code.graph().nested_order();
        for (position, &block) in order.iter().enumerate() {
            program.blocks[block].rank = (position as u64) << 32;
        }
        let mut members = vec![Vec::new(); code.graph().loops().len()];
        for &block in &order {
            for index in code.graph().loops_around(block) {
                members[index].push(block);
            }
        }
        let mut measured = FxHashMap::default();
        for (index, blocks) in members.iter().enumerate() {
            let plan = program.plan_loop(code, index, blocks, steering, &mut measured);
            program.loops.push(plan);
        }
        for (id, instruction) in code.iter() {
            let first = program.actions.len();
            for (position, effect) in instruction.effects.iter().enumerate() {
                let is_needed = match (values, effect) {
                    (Values::All, _) | (Values::Masks, Effect::Exchange { .. }) => true,
                    _ => steering.effects.contains(&(id.0, position)),
                };
                program.add_effect(effect, is_needed, measured.get(&(id.0, position)).copied());
            }
            let actions = first..program.actions.len();
            let needs_guard = !actions.is_empty() || instruction.control != Control::Next;
            let guard = instruction.guard.filter(|_| needs_guard);
            let condition = instruction
                .conditions()
                .nth(instruction.guard.iter().count());
            let prepared = Prepared {
                guard: guard.map(|guard| (program.slot(guard.predicate), guard.is_negated)),
                condition: program.slot(condition.unwrap_or(Source::TRUE)),
                actions: actions.clone(),
            };
            program.instructions.push(prepared);
            let actions = program.actions[actions].iter();
            let work: u64 = actions.map(|action| action.work(values)).sum();
            program.blocks[code.block_of(id)].work += INSTRUCTION_WORK + work;
        }
        for block in &mut program.blocks {
            block.work += BLOCK_WORK;
        }
        program
    }

    pub fn slot_of(&self, register: Register) -> Option<Slot> {
        self.slots.get(&Source::Register(register)).copied()
    }

    fn slot(&mut self, source: Source) -> Slot {
        if let Some(register) = source.register().filter(|register| register.is_temporary()) {
            return register.0 as Slot;
        }
        *self.slots.entry(source).or_insert_with(|| {
            if source.register().is_none() {
                self.inputs.push((self.slot_count, source));
            }
            self.slot_count += 1;
            self.slot_count - 1
        })
    }

    fn add_effect(&mut self, effect: &'a Effect, is_needed: bool, distance: Option<Slot>) {
        let action = match *effect {
            Effect::Compute { .. } | Effect::Exchange { .. } if !is_needed => return,
            Effect::Compute {
                to,
                operation,
                ty,
                sources,
            } => {
                let sources = sources.map(|source| self.slot(source));
                if let (Some(to), Operation::Compare(comparison)) = (distance, operation) {
                    let is_equality = comparison.less == comparison.greater;
                    self.actions.push(Action::Measure {
                        to,
                        ty,
                        is_equality,
                        sources: [sources[0], sources[1]],
                    });
                }
                Action::Compute {
                    effect,
                    to: self.slot(Source::Register(to)),
                    operation,
                    ty,
                    sources,
                }
            }
            Effect::Exchange {
                to,
                exchange,
                sources,
                members,
            } => Action::Exchange {
                effect,
                to: self.slot(Source::Register(to)),
                exchange,
                sources: sources.map(|source| self.slot(source)),
                members: members.map(|source| self.slot(source)),
            },
            Effect::Access(ref access) => {
                let mut prepared = PreparedAccess {
                    access,
                    address: self.slot(access.address),
                    condition: self.slot(access.condition),
                    moves_data: is_needed,
                    results: Vec::new(),
                    values: Vec::new(),
                };
                if is_needed {
                    let results = access
                        .results
                        .iter()
                        .map(|result| Some(self.slot(Source::Register((*result)?))));
                    prepared.results = results.collect();
                    prepared.values = access
                        .values
                        .iter()
                        .map(|&value| self.slot(value))
                        .collect();
                }
                Action::Access(prepared)
            }
            Effect::Synchronize { kind, sources } => Action::Synchronize {
                kind,
                sources: sources.map(|source| self.slot(source)),
            },
        };
        self.actions.push(action);
    }

    fn plan_loop(
        &mut self,
        code: &KernelCode,
        index: usize,
        blocks: &[usize],
        steering: &Slice,
        measured: &mut FxHashMap<(usize, usize), Slot>,
    ) -> LoopPlan {
        let head = code.graph().loops()[index].head;
        let instructions = || {
            blocks
                .iter()
                .flat_map(|&block| &code.instructions()[code.block(block)])
        };
        let accesses = || instructions().flat_map(|instruction| instruction.accesses());
        let has_inner_loop = blocks
            .iter()
            .any(|&block| code.graph().loops_around(block).next() != Some(index));
        let last_rank = blocks.last().map_or(0, |&last| self.blocks[last].rank);
        let mut plan = LoopPlan {
            // Of two loops that end together, the inner one goes first.
            repeat_rank: last_rank + u64::from(u32::MAX) - (self.blocks[head].rank >> 32),
            instructions: instructions().count(),
            has_inner_loop,
            is_retry: !has_inner_loop
                && accesses().any(|access| access.transfer == Transfer::CompareAndSwap),
            ..LoopPlan::default()
        };

        let exits = Slice::of_blocks(code, blocks, &Exits { code, index });
        let written: FxHashSet<_> = instructions()
            .flat_map(|instruction| instruction.writes())
            .collect();
        for register in written
            .into_iter()
            .filter(|&register| steering.needs_register(head, register))
        {
            plan.carried.push((
                self.slot(Source::Register(register)),
                exits.needs_register(head, register),
            ));
        }
        let counts_in = |space: Space| exits.needs_memory(head, space);
        if accesses().any(|access| access.transfer.writes() && counts_in(access.space)) {
            return plan;
        }
        for &(instruction, position) in &exits.effects {
            let effect = &code.instructions()[instruction].effects[position];
            if matches!(effect, Effect::Compute { operation: Operation::Compare(_), ty, .. } if !ty.is_float())
            {
                plan.distances
                    .push(*measured.entry((instruction, position)).or_insert_with(|| {
                        self.slot_count += 1;
                        self.slot_count - 1
                    }));
            }
        }
        plan
    }
}

impl Action<'_> {
    fn work(&self, values: Values) -> u64 {
        // Those who ask for more than steering look at each word of shared memory.
        let is_watched = |space| values != Values::Steering && space == Space::Shared;
        match self {
            Self::Access(access) if access.moves_data || is_watched(access.access.space) => {
                ACCESS_WORK + ELEMENT_WORK * u64::from(access.access.bytes.div_ceil(4))
            }
            Self::Access(_) | Self::Exchange { .. } => ACCESS_WORK,
            Self::Compute {
                operation: Operation::Convert(..) | Operation::Function(_),
                ..
            } => ACCESS_WORK,
            Self::Compute { ty, .. } if ty.is_float() => 2 * COMPUTE_WORK,
            _ => COMPUTE_WORK,
        }
    }
}
