//! From a kernel's code to blocks of steps. Each call gets its own copy of the function.

use std::ops::Range;

use super::program::{Block, END, Jump};
use super::steps::Steps;
use crate::code::{Class, Control, InstructionId, KernelCode};

/// Over all calls of one kernel.
pub const MAX_FOLLOWED: usize = 10_000;
const MAX_DEPTH: usize = 8;

pub struct Reader<'a> {
    code: &'a KernelCode,
    /// By instruction, the number of its statement in predictions.
    numbers: &'a [u32],
    /// The first block of each function, in order.
    entries: Vec<usize>,
    /// The first is the kernel's entry.
    pub blocks: Vec<Block>,
    pub steps: Steps<'a>,
    /// The entries of the functions that are being read.
    open: Vec<usize>,
    instructions_left: usize,
}

impl<'a> Reader<'a> {
    pub fn read(code: &'a KernelCode, numbers: &'a [u32]) -> Self {
        let callees = code.instructions().iter().filter_map(|it| it.callee());
        let mut entries: Vec<_> = callees.map(|callee| code.block_of(callee)).collect();
        entries.sort_unstable();
        let mut reader = Self {
            code,
            numbers,
            entries,
            blocks: Vec::new(),
            steps: Steps::new(code),
            open: Vec::new(),
            instructions_left: MAX_FOLLOWED,
        };
        reader.function(reader.blocks_from(0), END);
        reader
    }

    /// Those of the function that starts there.
    fn blocks_from(&self, entry: usize) -> Range<usize> {
        let next = self.entries.partition_point(|&other| other <= entry);
        let end = self.entries.get(next).copied();
        entry..end.unwrap_or(self.code.graph().block_count())
    }

    /// Gives the block at which it starts.
    fn function(&mut self, blocks: Range<usize>, return_to: usize) -> usize {
        let first = self.blocks.len();
        self.blocks
            .resize_with(first + blocks.len(), Block::default);
        let copy_of = |block: usize| first + block - blocks.start;
        for index in blocks.clone() {
            let range = self.code.block(index);
            let last = self.code.last_of(index);
            let is_last = index + 1 == blocks.end;
            let mut block = Block {
                start: self.numbers[range.start],
                next: if is_last { END } else { copy_of(index + 1) },
                is_doomed: last.class == Class::Trap && last.guard.is_none(),
                ..Block::default()
            };
            let id = InstructionId(range.end - 1);
            let callee = self.followed_callee(id);
            for own in range {
                self.steps
                    .add(InstructionId(own), self.numbers[own], &mut block.steps);
            }
            if let Some(callee) = callee {
                self.open.push(callee.start);
                block.next = self.function(callee, block.next);
                self.open.pop();
            }
            let targets = last.targets().into_iter();
            block.targets = targets.map(|it| copy_of(self.code.block_of(it))).collect();
            match last.control {
                Control::Next | Control::Call(_) => {}
                // No run that succeeds takes it.
                _ if last.class == Class::Trap && last.guard.is_some() => {}
                _ => {
                    block.targets.sort_unstable();
                    block.targets.dedup();
                    if block.targets.is_empty() {
                        let returns = last.control == Control::Return;
                        block.targets.push(if returns { return_to } else { END });
                    }
                    block.jump = Some(self.jump(id));
                }
            }
            self.blocks[copy_of(index)] = block;
        }
        first
    }

    fn jump(&mut self, id: InstructionId) -> Jump {
        let instruction = self.code.instruction(id);
        Jump {
            statement: self.numbers[id.0],
            guard: self.steps.guard(instruction),
            index: match instruction.control {
                Control::Switch { key, .. } => Some(self.steps.source(key)),
                _ => None,
            },
            is_branch: matches!(instruction.control, Control::Jump { .. }),
            is_uniform: instruction.guard.is_some_and(|guard| guard.is_uniform),
        }
    }

    /// The blocks of the function that an instruction calls, which get new registers. The results
    /// of a call that is not followed become unknown.
    fn followed_callee(&mut self, id: InstructionId) -> Option<Range<usize>> {
        let code = self.code;
        let call = code.instruction(id);
        let blocks = self.blocks_from(code.block_of(call.callee()?));
        let body =
            &code.instructions()[code.block(blocks.start).start..code.block(blocks.end - 1).end];
        let is_followed = call.guard.is_none()
            && !self.open.contains(&blocks.start)
            && self.open.len() < MAX_DEPTH
            && body.len() <= self.instructions_left;
        if !is_followed {
            self.steps.skip_call(id);
            return None;
        }
        self.instructions_left -= body.len();
        for instruction in body.iter().chain([call]) {
            self.steps.rename(instruction.writes());
        }
        Some(blocks)
    }
}
