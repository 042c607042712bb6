//! From the effects of one instruction to steps.

use super::memory::{Access, Memory, Merging, Transfer};
use super::operation::Operation;
use super::program::{MemoryUse, Source, Step};
use crate::code::{
    self, AccessForm, Class, Control, Effect, Instruction, InstructionId, KernelCode, Register,
    Space, Special, Synchronization,
};

pub struct Steps<'a> {
    code: &'a KernelCode,
    /// What each of the code's registers stands for now. A temporary is new at each write.
    registers: Vec<Option<Source>>,
    pub register_count: usize,
    /// The highest axis of the block that the kernel asks about, from 0 for x.
    pub last_dimension: usize,
    /// The latest call that is not followed.
    skipped_call: Option<InstructionId>,
}

impl<'a> Steps<'a> {
    pub fn new(code: &'a KernelCode) -> Self {
        Self {
            code,
            registers: vec![None; code.register_count()],
            register_count: 0,
            last_dimension: 0,
            skipped_call: None,
        }
    }

    pub fn rename(&mut self, registers: impl Iterator<Item = Register>) {
        for register in registers {
            self.registers[register.0 as usize] = None;
        }
    }

    pub fn skip_call(&mut self, call: InstructionId) {
        self.skipped_call = Some(call);
    }

    pub fn add(&mut self, id: InstructionId, statement: u32, steps: &mut Vec<Step>) {
        let instruction = self.code.instruction(id);
        let guard = self.guard(instruction);
        let step = |operation| Step::new(statement, guard, operation);
        if self.skipped_call == Some(id) {
            steps.push(Step {
                is_fence: true,
                ..step(Operation::Opaque)
            });
            return;
        }
        let follows_skipped_call = self.skipped_call.take().is_some();
        let takes_results =
            instruction.place.statement.is_none() && instruction.control == Control::Next;
        // The code lets a wait succeed at once, which tells nothing of how the lanes branch on it.
        let stand_in = match instruction.class {
            Class::Synchronization => Some(Operation::Opaque),
            Class::Barrier => Some(Operation::Collective),
            _ if follows_skipped_call && takes_results => Some(Operation::Opaque),
            _ => None,
        };
        if is_fence(instruction) {
            steps.push(Step {
                is_fence: true,
                ..step(Operation::Opaque)
            });
        }
        for effect in &instruction.effects {
            let (to, (operation, count), sources) = match *effect {
                Effect::Compute {
                    to,
                    operation,
                    ty,
                    ref sources,
                } => (to, Operation::of(operation, ty, sources), sources),
                Effect::Exchange {
                    to,
                    exchange,
                    ref sources,
                    ..
                } => (to, Operation::of_exchange(exchange, sources[0]), sources),
                Effect::Access(ref access) => {
                    self.add_access(access, step(Operation::Opaque), steps);
                    // The others are copies of the first with the same conflicts.
                    if is_of_matrix(access) {
                        break;
                    }
                    continue;
                }
                Effect::Synchronize {
                    kind: Synchronization::StartProduct,
                    ..
                } => {
                    steps.push(Step {
                        memory: Some(MemoryUse::of_tiles()),
                        ..step(Operation::Opaque)
                    });
                    continue;
                }
                Effect::Synchronize { .. } => continue,
            };
            let (operation, count) = stand_in.map_or((operation, count), |other| (other, 0));
            let mut own = step(operation);
            own.sources = sources[..count].iter().map(|&it| self.source(it)).collect();
            if let (Operation::Move, code::Source::Parameter { bytes, .. }) =
                (operation, sources[0])
            {
                own.operation = Operation::Load(Space::Parameter, bytes);
            }
            if to.is_temporary() {
                if let Some(source) = as_source(&own, instruction.class) {
                    self.registers[to.0 as usize] = Some(source);
                    continue;
                }
                self.rename([to].into_iter());
                own.guard = None;
            }
            own.results = vec![self.register(to).register()];
            steps.push(own);
        }
    }

    pub fn guard(&mut self, instruction: &Instruction) -> Option<Source> {
        let guard = instruction.guard?;
        let predicate = self.source(guard.predicate);
        Some(if guard.is_negated {
            predicate.negated()
        } else {
            predicate
        })
    }

    pub fn source(&mut self, source: code::Source) -> Source {
        let variables = &self.code.variables;
        match source {
            code::Source::Register(register) => self.register(register),
            code::Source::Immediate(bits) => Source::Constant(bits as i64),
            code::Source::Variable(index) if variables[index].space == Space::Local => {
                Source::Opaque
            }
            code::Source::Variable(index) => Source::Variable(index, 0),
            // Its address, from which a step loads it.
            code::Source::Parameter { offset, .. } => {
                let parameters = &self.code.parameters;
                let index = parameters
                    .partition_point(|it| it.offset <= offset)
                    .saturating_sub(1);
                Source::Variable(
                    index,
                    i64::from(offset) - i64::from(parameters[index].offset),
                )
            }
            code::Source::Special(special) => {
                if let Special::Thread(axis) | Special::BlockSize(axis) = special {
                    self.last_dimension = self.last_dimension.max(axis as usize);
                }
                Source::Special(special)
            }
            code::Source::Unknown => Source::Uniform,
        }
    }

    fn register(&mut self, register: Register) -> Source {
        *self.registers[register.0 as usize].get_or_insert_with(|| {
            self.register_count += 1;
            Source::Register(self.register_count - 1, 0)
        })
    }

    fn add_access(&mut self, access: &code::Access, mut step: Step, steps: &mut Vec<Step>) {
        let address = self.source(access.address);
        if access.transfer == code::Transfer::AsyncStore {
            if let Some(read) = steps.last_mut().and_then(|step| step.memory.as_mut()) {
                read.copy_to = Some(address);
            }
            return;
        }
        let results = access.results.iter();
        step.results = results.map(|&it| self.register(it?).register()).collect();
        let bytes = access.element.bits() / 8;
        if access.transfer == code::Transfer::Load && !is_of_matrix(access) {
            step.operation = Operation::Load(access.space, bytes);
            step.sources = vec![address];
        }
        if access.space == Space::Parameter {
            // Each element is a parameter of its own.
            for (index, &result) in (0..).zip(&step.results) {
                steps.push(Step {
                    results: vec![result],
                    sources: vec![address.plus(index * i64::from(bytes))],
                    ..Step::new(step.statement, step.guard, step.operation)
                });
            }
            return;
        }
        let has_condition = access.condition != code::Source::TRUE;
        step.memory = judged(access).map(|judged| MemoryUse {
            access: judged,
            address,
            copy_to: None,
            condition: has_condition.then(|| self.source(access.condition)),
        });
        steps.push(step);
    }
}

fn is_of_matrix(access: &code::Access) -> bool {
    matches!(access.form, AccessForm::Fragment | AccessForm::Approximate)
}

/// A negated predicate, and an address with an offset, need no step of their own.
fn as_source(step: &Step, class: Class) -> Option<Source> {
    match (step.operation, &step.sources[..], class) {
        (Operation::Not, &[predicate @ Source::Register(..)], _) => Some(predicate.negated()),
        (
            Operation::Integer(code::Operation::Add, _),
            &[base, Source::Constant(offset)],
            Class::Memory { .. } | Class::Free,
        ) => Some(base.plus(offset)),
        _ => None,
    }
}

/// `None` for an access that gets no prediction.
fn judged(access: &code::Access) -> Option<Access> {
    let memory = match access.space {
        _ if access.form == AccessForm::Approximate => return None,
        Space::Global => Some(Memory::Global),
        Space::Shared => Some(Memory::Shared),
        Space::Generic => None,
        _ => return None,
    };
    let transfer = match access.transfer {
        code::Transfer::Load | code::Transfer::AsyncLoad => Transfer::Load,
        code::Transfer::Store | code::Transfer::AsyncStore => Transfer::Store,
        code::Transfer::Atomic | code::Transfer::CompareAndSwap => Transfer::Atomic,
        code::Transfer::MatrixLoad | code::Transfer::MatrixStore => Transfer::Matrix,
        code::Transfer::BulkLoad | code::Transfer::BulkStore => return None,
    };
    let may_merge = memory == Some(Memory::Shared)
        && access.form == AccessForm::Plain
        && matches!(transfer, Transfer::Load | Transfer::Store);
    Some(Access {
        merging: if may_merge {
            Merging::Allowed
        } else {
            Merging::Never
        },
        is_fragment: access.form == AccessForm::Fragment,
        ..Access::plain(memory, transfer, access.bytes)
    })
}

/// Whether ptxas keeps every shared access on its own side of the instruction.
fn is_fence(instruction: &Instruction) -> bool {
    let is_apart = |effect: &Effect| match effect {
        Effect::Access(access) => {
            access.form == AccessForm::Fragment
                || access.transfer == code::Transfer::AsyncLoad
                || access.transfer.is_bulk()
        }
        other => matches!(other, Effect::Synchronize { .. }),
    };
    matches!(
        instruction.class,
        Class::Barrier | Class::Synchronization | Class::ExternalCall
    ) || instruction.effects.iter().any(is_apart)
}
