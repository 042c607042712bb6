//! A kernel cut down to the instructions that decide its addresses and branches.

use super::loops::Loops;
use super::memory::{Access, Memory, Transfer};
use super::operation::Operation;
use super::variables::Variable;
use crate::code::Special;
use crate::graph::Graph;

pub struct Program {
    pub loops: Loops,
    /// In the order of `loops`.
    pub blocks: Vec<Block>,
    pub registers: Vec<RegisterStorage>,
    pub carried_count: usize,
    pub variables: Vec<Variable>,
    pub parameters: Vec<Parameter>,
}

/// A parameter, a field of one, or a value in constant memory.
#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    /// For an integer that is a whole parameter.
    pub index: Option<usize>,
    pub may_be_pointer: bool,
    /// An index is multiplied by it, or a loop advances by it, as with the length of a row.
    pub is_stride: bool,
}

/// Stands for the block that lanes go to when they end.
pub const END: usize = usize::MAX;

#[derive(Default)]
pub struct Block {
    /// Its first statement.
    pub start: u32,
    pub steps: Vec<Step>,
    pub jump: Option<Jump>,
    /// Where lanes go that take the jump. With several, its index chooses.
    pub targets: Vec<usize>,
    pub next: usize,
    /// Every way from here ends in a `trap`, so no run that succeeds comes here.
    pub is_doomed: bool,
}

pub struct Step {
    /// Counted from the kernel's header, as everywhere in predictions. Those of its callees follow
    /// its own.
    pub statement: u32,
    pub guard: Option<Source>,
    pub operation: Operation,
    /// Empty where no result is needed.
    pub results: Vec<Option<usize>>,
    pub sources: Vec<Source>,
    pub memory: Option<MemoryUse>,
    /// No shared access is moved past it.
    pub is_fence: bool,
}

pub struct MemoryUse {
    pub access: Access,
    /// For a `cp.async`, that of the read.
    pub address: Source,
    /// Where a `cp.async` writes.
    pub copy_to: Option<Source>,
    /// False for the lanes in which it reads nothing, or gives no address.
    pub condition: Option<Source>,
}

pub struct Jump {
    pub statement: u32,
    pub guard: Option<Source>,
    pub index: Option<Source>,
    pub is_branch: bool,
    /// `.uni` promises that the lanes agree.
    pub is_uniform: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// With a constant that is added.
    Register(usize, i64),
    Not(usize),
    Constant(i64),
    /// Its address, with a constant that is added.
    Variable(usize, i64),
    Parameter(usize),
    Special(Special),
    /// The addresses of rows of 16 bytes that lie side by side.
    PackedRows,
    /// A constant whose bits are not read.
    Uniform,
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RegisterStorage {
    /// It has one write, which every read follows in the same round of a loop, so all paths can
    /// share it.
    Shared,
    /// Each path has its own, at this index.
    Carried(usize),
}

impl Program {
    /// The first block is the entry. `None` if its loops cannot be followed.
    pub fn new(
        mut unordered: Vec<Block>,
        registers: usize,
        variables: Vec<Variable>,
    ) -> Option<Self> {
        let successors = |block: &Block| block.successors().filter(|&next| next != END).collect();
        let graph = Graph::new(unordered.iter().map(successors).collect());
        let order = graph.reverse_postorder().iter();
        let mut blocks: Vec<_> = order
            .map(|&block| std::mem::take(&mut unordered[block]))
            .collect();
        for next in blocks
            .iter_mut()
            .flat_map(|block| block.targets.iter_mut().chain([&mut block.next]))
        {
            if *next != END {
                *next = graph.position(*next).unwrap_or(END);
            }
        }
        for number in (0..blocks.len()).rev() {
            let is_doomed =
                |next: usize| next > number && blocks.get(next).is_some_and(|next| next.is_doomed);
            let is_led_there = blocks[number].successors().all(is_doomed);
            blocks[number].is_doomed |= is_led_there;
        }
        let registers = vec![RegisterStorage::Shared; registers];
        Some(Self {
            loops: Loops::new(graph)?,
            blocks,
            registers,
            carried_count: 0,
            variables,
            parameters: Vec::new(),
        })
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.iter().flat_map(|block| &block.steps)
    }

    /// For each register. A guarded write counts twice, since the value from before it may stay.
    pub fn write_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.registers.len()];
        for step in self.steps() {
            step.results
                .iter()
                .flatten()
                .for_each(|&register| counts[register] += 1 + u32::from(step.guard.is_some()));
        }
        counts
    }

    /// Makes it ready to run.
    pub fn trim(&mut self) {
        self.drop_unneeded();
        self.place_registers();
    }

    fn drop_unneeded(&mut self) {
        let mut writers = vec![Vec::new(); self.registers.len()];
        let mut pending = Vec::new();
        for block in &self.blocks {
            pending.extend(block.jump.iter().flat_map(Jump::reads));
            for step in &block.steps {
                step.results
                    .iter()
                    .flatten()
                    .for_each(|&register| writers[register].push(step));
                if let Some(memory) = &step.memory {
                    pending.extend(
                        step.guard
                            .iter()
                            .chain(memory.sources())
                            .filter_map(Source::register),
                    );
                }
            }
        }
        let mut is_needed = vec![false; self.registers.len()];
        while let Some(register) = pending.pop() {
            if !std::mem::replace(&mut is_needed[register], true) {
                pending.extend(writers[register].iter().flat_map(|step| step.reads()));
            }
        }
        for block in &mut self.blocks {
            for step in &mut block.steps {
                for result in &mut step.results {
                    result.take_if(|register| !is_needed[*register]);
                }
                if step.results.iter().all(Option::is_none) {
                    step.results = Vec::new();
                    step.sources = Vec::new();
                }
            }
            block
                .steps
                .retain(|step| step.memory.is_some() || !step.results.is_empty());
        }
    }

    fn place_registers(&mut self) {
        let mut written_in = vec![None; self.registers.len()];
        let mut is_carried = vec![false; self.registers.len()];
        for (number, block) in self.blocks.iter().enumerate() {
            let follows = |write: usize| {
                let is_inside = |head| self.loops.around(number).any(|own| own == head);
                self.loops.dominates(write, number)
                    && self.loops.around(write).next().is_none_or(is_inside)
            };
            for step in &block.steps {
                step.reads().for_each(|register| {
                    is_carried[register] |= !written_in[register].is_some_and(follows)
                });
                for &register in step.results.iter().flatten() {
                    is_carried[register] |=
                        written_in[register].replace(number).is_some() || step.guard.is_some();
                }
            }
            for register in block.jump.iter().flat_map(Jump::reads) {
                is_carried[register] |= !written_in[register].is_some_and(follows);
            }
        }
        for (place, _) in self
            .registers
            .iter_mut()
            .zip(is_carried)
            .filter(|(_, is_carried)| *is_carried)
        {
            *place = RegisterStorage::Carried(self.carried_count);
            self.carried_count += 1;
        }
    }
}

impl Step {
    /// With no result, source or access yet.
    pub fn new(statement: u32, guard: Option<Source>, operation: Operation) -> Self {
        Self {
            statement,
            guard,
            operation,
            results: Vec::new(),
            sources: Vec::new(),
            memory: None,
            is_fence: false,
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = usize> {
        let of_memory = self.memory.iter().flat_map(MemoryUse::sources);
        self.guard
            .iter()
            .chain(&self.sources)
            .chain(of_memory)
            .filter_map(Source::register)
    }
}

impl MemoryUse {
    /// `wgmma` reads rows that are packed or swizzled, so that eight of them always cover the banks.
    pub fn of_tiles() -> Self {
        let rows = Access::plain(Some(Memory::Shared), Transfer::Matrix, 16);
        Self {
            access: Access {
                is_fragment: true,
                ..rows
            },
            address: Source::PackedRows,
            copy_to: None,
            condition: None,
        }
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.address)
            .chain(&self.copy_to)
            .chain(&self.condition)
    }
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> {
        let can_go_on = self.jump.as_ref().is_none_or(|jump| jump.guard.is_some());
        self.targets
            .iter()
            .copied()
            .chain(can_go_on.then_some(self.next))
    }
}

impl Jump {
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.guard
            .iter()
            .chain(&self.index)
            .filter_map(Source::register)
    }
}

impl Source {
    pub fn plus(self, more: i64) -> Self {
        match self {
            Self::Register(register, offset) => Self::Register(register, offset.wrapping_add(more)),
            Self::Variable(variable, offset) => Self::Variable(variable, offset.wrapping_add(more)),
            Self::Constant(value) => Self::Constant(value.wrapping_add(more)),
            _ => Self::Opaque,
        }
    }

    pub fn negated(self) -> Self {
        self.register().map_or(Self::Opaque, Self::Not)
    }

    pub fn register(&self) -> Option<usize> {
        match *self {
            Self::Register(register, _) | Self::Not(register) => Some(register),
            _ => None,
        }
    }
}
