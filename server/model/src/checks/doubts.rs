//! What a check can no longer rely on, once loaded data has decided something or an instruction
//! that is not modelled has run.

use rustc_hash::FxHashMap;

use crate::code::slice::{Criterion, Slice};
use crate::code::{
    AccessForm, Class, Effect, Instruction, InstructionId, KernelCode, Register, Source, Space,
    Synchronization, Transfer,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Doubts {
    /// What shared memory holds, and whether it was written.
    pub shared: bool,
    pub local: bool,
    /// Which accesses are ordered, and which threads reach a barrier.
    pub order: bool,
    /// Which lanes take part in an exchange.
    pub lanes: bool,
}

impl Doubts {
    pub const NONE: Self = Self {
        shared: false,
        local: false,
        order: false,
        lanes: false,
    };
    /// After a wait that the run does not follow, it may be ahead of what it waited for.
    const WAIT: Self = Self {
        shared: true,
        order: true,
        ..Self::NONE
    };

    pub fn add(&mut self, other: Self) {
        self.shared |= other.shared;
        self.local |= other.local;
        self.order |= other.order;
        self.lanes |= other.lanes;
    }

    pub fn of_store(space: Space) -> Self {
        Self {
            shared: matches!(space, Space::Shared | Space::Generic),
            local: matches!(space, Space::Local | Space::Generic),
            ..Self::NONE
        }
    }

    /// Where it is not known whether the instruction runs.
    pub fn if_guessed(instruction: &Instruction) -> Self {
        let mut doubts = Self::if_run(instruction);
        for effect in &instruction.effects {
            match effect {
                Effect::Access(access) if access.transfer.writes() => {
                    doubts.add(Self::of_store(access.space));
                }
                Effect::Exchange { members, .. } => doubts.lanes |= members.is_some(),
                Effect::Synchronize { kind, .. } if *kind != Synchronization::Fence => {
                    doubts.add(Self::WAIT);
                    doubts.lanes = true;
                }
                _ => {}
            }
        }
        doubts
    }

    fn if_run(instruction: &Instruction) -> Self {
        let mut doubts = match instruction.class {
            Class::ExternalCall => Self {
                local: true,
                lanes: true,
                ..Self::WAIT
            },
            Class::Memory { transfer, .. } if transfer.is_bulk() => Self::of_store(Space::Shared),
            Class::Memory {
                space, transfer, ..
            } if transfer.writes() && instruction.accesses().next().is_none() => {
                Self::of_store(space)
            }
            Class::Other | Class::Synchronization if instruction.effects.is_empty() => {
                Self::of_store(Space::Shared)
            }
            _ => Self::NONE,
        };
        for effect in &instruction.effects {
            match effect {
                Effect::Access(it) if it.has_memory_order && it.transfer == Transfer::Load => {
                    doubts.add(Self::WAIT);
                }
                Effect::Access(it)
                    if it.form == AccessForm::Approximate && it.transfer.writes() =>
                {
                    doubts.add(Self::of_store(it.space));
                }
                Effect::Synchronize {
                    kind: Synchronization::MbarrierWait,
                    ..
                } => doubts.add(Self::WAIT),
                _ => {}
            }
        }
        doubts
    }

    /// For each instruction, what its running puts in doubt.
    pub fn of_instructions(code: &KernelCode) -> Vec<Self> {
        let mut all: Vec<_> = code.instructions().iter().map(Self::if_run).collect();
        let can_poll = |effect: &Effect| {
            matches!(effect, Effect::Access(it)
                if it.transfer.is_atomic() || it.transfer.reads() && it.form == AccessForm::Ordered)
        };
        if code.effects().any(can_poll) {
            // A loop that ends by such a load is a lock, or a wait for a flag.
            for (index, position) in Slice::of_kernel(code, &LoopExits(code)).effects {
                if can_poll(&code.instructions()[index].effects[position]) {
                    all[index].add(Self::WAIT);
                }
            }
        }
        all
    }
}

struct LoopExits<'a>(&'a KernelCode);

impl Criterion for LoopExits<'_> {
    fn wants_control(&self, id: InstructionId) -> bool {
        let graph = self.0.graph();
        let block = self.0.block_of(id);
        graph.loops_around(block).next().is_some_and(|index| {
            let mut successors = graph.successors(block).iter();
            successors.any(|&next| !graph.loop_contains(index, next))
        })
    }

    fn follows_guards(&self) -> bool {
        true
    }

    fn roots(&self, _: &Effect, _: &mut dyn FnMut(Source)) {}
}

/// What the code under each branch on loaded data may do.
#[derive(Default)]
pub struct Branches(FxHashMap<InstructionId, (Doubts, Vec<Register>)>);

impl Branches {
    /// With the registers that it writes.
    pub fn under(&mut self, code: &KernelCode, branch: InstructionId) -> &(Doubts, Vec<Register>) {
        self.0.entry(branch).or_insert_with(|| {
            let mut doubts = Doubts::NONE;
            let mut written = Vec::new();
            for instruction in code.instructions_under(code.block_of(branch)) {
                doubts.add(Doubts::if_guessed(instruction));
                written.extend(instruction.writes());
            }
            (doubts, written)
        })
    }
}
