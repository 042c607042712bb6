//! From the syntax of a kernel, and of the functions that it calls, to blocks of steps.

use std::ops::Range;

use ptx::syntax::{Instruction, Operand};
use ptx::{Function, Space};
use rustc_hash::FxHashMap;

use super::access;
use super::calls::Calls;
use super::decode::{self, Operation};
use super::program::{Block, END, Jump, MemoryUse, Source, Step};
use super::variables::{ModuleVariables, Outside, Variable};
use crate::flow::{Flow, Register};

pub struct Reader<'a> {
    pub module: &'a ModuleVariables<'a>,
    pub header: usize,
    has_ldmatrix: bool,
    /// The first is the kernel's entry.
    pub blocks: Vec<Block>,
    pub register_count: usize,
    pub variables: Vec<Variable>,
    pub outside: Outside,
    outside_sources: FxHashMap<Box<str>, Source>,
    /// The register that stands for each part of a call's parameter: by the parameter, offset and
    /// size.
    parts: FxHashMap<(usize, i64, u32), usize>,
    pub calls: Calls,
    /// The highest dimension of the block that the kernel asks about, from 0 for x.
    pub last_dimension: usize,
}

/// One function, as it is read for one call.
pub struct Frame<'f> {
    pub flow: &'f Flow,
    pub statements: Range<usize>,
    /// The number that its header has in predictions.
    pub first: u32,
    pub names: FxHashMap<Register, Source>,
    pub return_to: usize,
}

impl<'a> Reader<'a> {
    pub fn read(
        flow: &Flow,
        kernel: &Function,
        module: &'a ModuleVariables<'a>,
        calls: Calls,
    ) -> Self {
        let header = kernel.statements.start;
        let mut reader = Self {
            has_ldmatrix: has_ldmatrix(module, kernel),
            module,
            header,
            blocks: Vec::new(),
            register_count: 0,
            variables: Vec::new(),
            outside: Outside::default(),
            outside_sources: FxHashMap::default(),
            parts: FxHashMap::default(),
            calls,
            last_dimension: 0,
        };
        let statements = kernel.statements.clone();
        let names = FxHashMap::default();
        reader.function(&mut Frame {
            flow,
            statements,
            first: 0,
            names,
            return_to: END,
        });
        reader
    }

    /// Gives the block at which it starts.
    pub fn function(&mut self, frame: &mut Frame) -> usize {
        let entry = self.blocks.len();
        let count = frame.flow.blocks().len();
        self.blocks.resize_with(entry + count, Block::default);
        (0..count).for_each(|block| self.block(frame, entry, block));
        entry
    }

    /// A call that is followed cuts the block in two.
    fn block(&mut self, frame: &mut Frame, entry: usize, index: usize) {
        let flow = frame.flow;
        let own = &flow.blocks()[index];
        // An indexed branch goes straight to the targets of its table.
        let table = own
            .targets
            .first()
            .map(|&first| &flow.blocks()[first])
            .filter(|next| next.statements.is_empty());
        let targets: Vec<_> = table
            .unwrap_or(own)
            .targets
            .iter()
            .map(|target| entry + target)
            .collect();
        let is_last = own.statements.end == frame.statements.end;
        let next = own
            .next
            .map_or(if is_last { frame.return_to } else { END }, |next| {
                entry + next
            });
        let start = frame.number(own.statements.start.min(frame.statements.end - 1));
        let mut place = entry + index;
        let mut block = Block {
            start,
            next,
            ..Block::default()
        };
        for (index, instruction) in own
            .statements
            .clone()
            .filter_map(|index| Some((index, flow.instruction(index)?)))
        {
            let statement = frame.number(index);
            let mnemonic = instruction.mnemonic();
            let guard = instruction.guard.as_ref().map(|guard| {
                let predicate = self.named(frame, index, &guard.predicate.text);
                if guard.is_negated {
                    predicate.negated()
                } else {
                    predicate
                }
            });
            match mnemonic.opcode() {
                "trap" => block.is_doomed = guard.is_none(),
                opcode @ ("bra" | "brx" | "ret" | "exit") => {
                    let operand = instruction.operands.first().filter(|_| opcode == "brx");
                    let index = operand.map(|operand| self.source(frame, index, operand));
                    let is_branch = opcode == "bra";
                    let is_uniform = mnemonic.has("uni");
                    block.jump = Some(Jump {
                        statement,
                        guard,
                        index,
                        is_branch,
                        is_uniform,
                    });
                    block.targets = match opcode {
                        "ret" => vec![frame.return_to],
                        _ if targets.is_empty() => vec![END],
                        _ => targets.clone(),
                    };
                }
                "call" => match self.call(frame, index, instruction) {
                    Some((callee, after)) => {
                        let rest = Block {
                            start: statement,
                            next,
                            ..Block::default()
                        };
                        self.blocks[place] = Block {
                            next: callee,
                            ..std::mem::replace(&mut block, rest)
                        };
                        place = after;
                    }
                    None => block
                        .steps
                        .push(self.step(frame, index, instruction, guard)),
                },
                "ld" | "st" if mnemonic.space() == Some(Space::Parameter) => {
                    block
                        .steps
                        .extend(self.parameter_steps(frame, index, instruction, guard));
                }
                _ => block
                    .steps
                    .push(self.step(frame, index, instruction, guard)),
            }
        }
        self.blocks[place] = block;
    }

    fn step(
        &mut self,
        frame: &mut Frame,
        index: usize,
        instruction: &Instruction,
        guard: Option<Source>,
    ) -> Step {
        let mut operation = decode::operation(instruction);
        let destination = instruction.destination();
        let parts = destination.map_or(&[][..], parts_of);
        if parts.iter().any(|part| matches!(part, Operand::Member(..))) {
            operation = Operation::Opaque;
        }
        let results = parts
            .iter()
            .map(|part| self.written(frame, index, part))
            .collect();
        let operands = match operation {
            Operation::Opaque | Operation::Collective | Operation::Elect => &[],
            _ => &instruction.operands[usize::from(destination.is_some())..],
        };
        let sources = operands
            .iter()
            .flat_map(parts_of)
            .map(|operand| self.source(frame, index, operand))
            .collect();
        Step {
            statement: frame.number(index),
            guard,
            operation,
            results,
            sources,
            memory: self.memory_use(frame, index, instruction),
            is_fence: access::is_fence(instruction.mnemonic()),
        }
    }

    /// One for each element. What passes between a caller and its callee is kept in registers.
    fn parameter_steps(
        &mut self,
        frame: &mut Frame,
        index: usize,
        instruction: &Instruction,
        guard: Option<Source>,
    ) -> Vec<Step> {
        let is_load = instruction.mnemonic().opcode() == "ld";
        let (values, address) = match &instruction.operands[..] {
            [values, address] if is_load => (parts_of(values), address),
            [address, values] => (parts_of(values), address),
            _ => return vec![self.step(frame, index, instruction, guard)],
        };
        let bytes = instruction.mnemonic().access_bytes().unwrap_or(0) / values.len().max(1) as u32;
        let is_of_call = address
            .names()
            .first()
            .is_some_and(|name| frame.is_declared_as(index, &name.text, ".param"));
        let start = self.source(frame, index, address);
        let mut steps = Vec::new();
        for (value, offset) in values.iter().zip((0..).step_by(bytes.max(1) as usize)) {
            let (operation, result, source) = match start.plus(offset) {
                Source::Register(parameter, offset) if is_of_call => {
                    let part = self.part(parameter, offset, bytes);
                    match is_load {
                        true => (
                            Operation::Move,
                            self.written(frame, index, value),
                            Source::Register(part, 0),
                        ),
                        false => (
                            Operation::Move,
                            Some(part),
                            self.source(frame, index, value),
                        ),
                    }
                }
                _ if !is_load => continue,
                address => (
                    Operation::Load(Space::Parameter, bytes),
                    self.written(frame, index, value),
                    address,
                ),
            };
            let statement = frame.number(index);
            let results = vec![result];
            let sources = vec![source];
            steps.push(Step {
                statement,
                guard,
                operation,
                results,
                sources,
                memory: None,
                is_fence: false,
            });
        }
        steps
    }

    fn memory_use(
        &mut self,
        frame: &mut Frame,
        index: usize,
        instruction: &Instruction,
    ) -> Option<MemoryUse> {
        let access = access::access(instruction, self.has_ldmatrix)?;
        let operands = &instruction.operands;
        let address = operands
            .iter()
            .rfind(|operand| matches!(operand, Operand::Address(_)));
        let address = address.map_or(Source::Constant(0), |address| {
            self.source(frame, index, address)
        });
        let mut memory = MemoryUse {
            access,
            address,
            row_stride: None,
            copy_to: None,
            copy_guard: None,
        };
        match instruction.mnemonic().opcode() {
            "wmma" => {
                memory.row_stride = operands
                    .get(2)
                    .map(|stride| self.source(frame, index, stride))
            }
            "cp" => {
                memory.copy_to = Some(self.source(frame, index, &operands[0]));
                memory.copy_guard = self.copy_guard(frame, index, instruction);
            }
            _ => {}
        }
        Some(memory)
    }

    /// The operand after the size is the bytes to read, or a predicate that says to read none.
    fn copy_guard(
        &mut self,
        frame: &mut Frame,
        index: usize,
        instruction: &Instruction,
    ) -> Option<Source> {
        let count = 4 + usize::from(instruction.mnemonic().has("L2::cache_hint"));
        let operand = instruction
            .operands
            .get(3)
            .filter(|_| instruction.operands.len() == count)?;
        let is_predicate = operand
            .names()
            .first()
            .is_some_and(|name| frame.is_declared_as(index, &name.text, ".pred"));
        let source = self.source(frame, index, operand);
        Some(if is_predicate {
            source.negated()
        } else {
            source
        })
    }

    pub fn source(&mut self, frame: &mut Frame, index: usize, operand: &Operand) -> Source {
        match operand {
            Operand::Name(name) => self.named(frame, index, &name.text),
            Operand::Member(name, member) => {
                let dimension = [".x", ".y", ".z"].iter().position(|own| **own == **member);
                dimension.map_or(Source::Opaque, |dimension| {
                    self.special_vector(&name.text, dimension)
                })
            }
            &Operand::Integer(value) => Source::Constant(value),
            Operand::Float(bits) => {
                bits.map_or(Source::Uniform, |bits| Source::Constant(bits as i64))
            }
            Operand::Not(inner) => self.source(frame, index, inner).negated(),
            Operand::Offset(inner, more) => self.source(frame, index, inner).plus(*more),
            Operand::Address(parts) if parts.len() == 1 => self.source(frame, index, &parts[0]),
            _ => Source::Opaque,
        }
    }

    fn special_vector(&mut self, name: &str, dimension: usize) -> Source {
        if matches!(name, "%tid" | "%ntid") {
            self.last_dimension = self.last_dimension.max(dimension);
        }
        match name {
            "%tid" => Source::ThreadIndex(dimension),
            "%ntid" => Source::BlockSize(dimension),
            "%ctaid" => Source::BlockIndex(dimension),
            "%nctaid" => Source::GridSize(dimension),
            "%clusterid" | "%nclusterid" | "%cluster_ctaid" | "%cluster_nctaid" => {
                Source::BlockWide
            }
            _ => Source::Opaque,
        }
    }

    fn written(&mut self, frame: &mut Frame, index: usize, operand: &Operand) -> Option<usize> {
        self.named(frame, index, &operand.names().first()?.text)
            .register()
    }

    fn named(&mut self, frame: &mut Frame, index: usize, name: &str) -> Source {
        let register = frame.flow.register(index, name);
        if let Some(&known) = frame.names.get(&register) {
            return known;
        }
        let source = match (&register, name) {
            (Register::Declared(binding), _) => self.declared(frame, binding.declaration),
            (_, "%laneid") => Some(Source::Lane),
            (_, "WARP_SZ") => Some(Source::Constant(32)),
            (_, "%dynamic_smem_size" | "%cluster_ctarank" | "%cluster_nctarank") => {
                Some(Source::BlockWide)
            }
            _ => self.of_module(name),
        };
        let source = source.unwrap_or_else(|| Source::Register(self.new_register(), 0));
        frame.names.insert(register, source);
        source
    }

    fn declared(&mut self, frame: &Frame, position: usize) -> Option<Source> {
        let declaration = &frame.flow.scopes().declarations()[position];
        let variable = Variable::new(
            declaration.variable.as_ref()?,
            declaration.statement == self.header,
        )?;
        let is_in_kernel = frame.statements.start == self.header;
        Some(self.new_variable(Variable {
            position: is_in_kernel.then_some(position),
            ..variable
        }))
    }

    fn of_module(&mut self, name: &str) -> Option<Source> {
        if !self.outside.contains_key(name) {
            let variable = self.module.find(name, self.header);
            self.outside.insert(name.into(), variable);
            let source = self.new_variable(variable?);
            self.outside_sources.insert(name.into(), source);
        }
        self.outside_sources.get(name).copied()
    }

    fn part(&mut self, parameter: usize, offset: i64, bytes: u32) -> usize {
        let unused = self.register_count;
        let part = *self
            .parts
            .entry((parameter, offset, bytes))
            .or_insert(unused);
        if part == unused {
            self.new_register()
        } else {
            part
        }
    }

    fn new_variable(&mut self, variable: Variable) -> Source {
        self.variables.push(variable);
        Source::Variable(self.variables.len() - 1, 0)
    }

    fn new_register(&mut self) -> usize {
        self.register_count += 1;
        self.register_count - 1
    }
}

impl Frame<'_> {
    fn number(&self, statement: usize) -> u32 {
        self.first + (statement - self.statements.start) as u32
    }

    /// With that state space or type.
    fn is_declared_as(&self, statement: usize, name: &str, word: &str) -> bool {
        let scopes = self.flow.scopes();
        let declaration = scopes
            .resolve(name, statement)
            .map(|binding| &scopes.declarations()[binding.declaration]);
        let variable = declaration.and_then(|declaration| declaration.variable.as_ref());
        variable.is_some_and(|variable| *variable.space == *word || *variable.element_type == *word)
    }
}

pub fn has_ldmatrix(module: &ModuleVariables, kernel: &Function) -> bool {
    let target = module.document.module_of(kernel.statements.start).target;
    !target.is_some_and(|arch| matches!(arch.number, 70 | 72))
}

fn parts_of(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(parts) | Operand::Pair(parts) | Operand::Arguments(parts) => parts,
        _ => std::slice::from_ref(operand),
    }
}
