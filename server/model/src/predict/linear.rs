//! What a compiler can tell of a register for any launch: a sum of unknowns, a constant, and its
//! low bits.

use super::fingerprint::fingerprint;
use super::operation::Operation;
use super::program::{Program, Source, Step};
use crate::code::Operation as Integer;

/// Alignment is followed up to 2 to this power.
const MAX_ALIGNMENT: u32 = 12;
/// Loops settle in two or three.
const MAX_PASSES: usize = 8;

/// `sum + constant`, where the sum is a multiple of 2 to the power of `alignment`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Form {
    /// Each unknown stands for a random number, so equal sums are equal however they were added up.
    /// 0 for none.
    pub sum: u64,
    pub constant: i64,
    pub alignment: u32,
}

/// The form of each register at one point of a walk through the program.
pub struct Forms<'a> {
    program: &'a Program,
    /// With the block that wrote it.
    latest: Vec<Option<(usize, Form)>>,
    /// What all writes of a register have in common.
    common: Vec<Option<Form>>,
    writes: Vec<u32>,
    block: usize,
}

impl<'a> Forms<'a> {
    pub fn new(program: &'a Program) -> Self {
        let none = vec![None; program.registers.len()];
        Self {
            program,
            latest: vec![None; none.len()],
            common: none,
            writes: program.write_counts(),
            block: 0,
        }
    }

    /// Walks until the alignments hold for every round of every loop.
    pub fn settled(program: &'a Program) -> Option<Self> {
        let mut forms = Self::new(program);
        for _ in 0..MAX_PASSES {
            if !forms.walk(|_, _, _| {}) {
                return Some(forms);
            }
        }
        None
    }

    /// Visits each step by its block and index, before it has run. Says whether an alignment
    /// changed.
    pub fn walk(&mut self, mut visit: impl FnMut(&Self, (usize, usize), &Step)) -> bool {
        let mut has_changed = false;
        self.latest.fill(None);
        for (number, block) in self.program.blocks.iter().enumerate() {
            self.block = number;
            for (index, step) in block.steps.iter().enumerate() {
                visit(self, (number, index), step);
                let form = (step.results.len() == 1)
                    .then(|| self.result(step, (number, index)))
                    .flatten();
                for &register in step.results.iter().flatten() {
                    let unknown = Form::unknown((number, index, register), 0);
                    has_changed |= self.write(register, form.unwrap_or(unknown));
                    if step.guard.is_some() {
                        self.latest[register] = Some((
                            number,
                            Form {
                                sum: unknown.sum,
                                ..self.low_bits(register)
                            },
                        ));
                    }
                }
            }
        }
        has_changed
    }

    pub fn of(&self, source: Source) -> Form {
        match source {
            Source::Constant(constant) => Form {
                sum: 0,
                constant,
                alignment: MAX_ALIGNMENT,
            },
            Source::Variable(index, offset) => {
                let variable = self.program.variables[index];
                Form::unknown(Source::Variable(index, 0), variable.alignment)
                    .plus(variable.offset.wrapping_add(offset))
            }
            Source::Register(register, offset) => match self.latest[register] {
                Some((block, form)) if block == self.block || self.writes[register] == 1 => {
                    form.plus(offset)
                }
                _ => Form {
                    sum: Form::unknown((self.block, register), 0).sum,
                    ..self.low_bits(register)
                }
                .plus(offset),
            },
            _ => Form::unknown(source, 0),
        }
    }

    fn low_bits(&self, register: usize) -> Form {
        self.common[register].unwrap_or(Form::unknown(register, 0))
    }

    fn write(&mut self, register: usize, form: Form) -> bool {
        self.latest[register] = Some((self.block, form));
        let was = self.common[register];
        let common = was.map_or(form, |was| {
            let gap = was.constant.wrapping_sub(form.constant);
            Form {
                alignment: was.alignment.min(form.alignment).min(gap.trailing_zeros()),
                ..was
            }
        });
        self.common[register] = Some(common);
        was.is_some_and(|was| was.alignment != common.alignment)
    }

    fn result(&self, step: &Step, place: (usize, usize)) -> Option<Form> {
        let operand = |index: usize| Some(self.of(*step.sources.get(index)?));
        let unknown = |alignment| Form::unknown(place, alignment);
        let how = match step.operation {
            Operation::Move | Operation::ToAddress(_) => return operand(0),
            Operation::Select => {
                return Some(unknown(operand(0)?.zeros().min(operand(1)?.zeros())));
            }
            Operation::Integer(Integer::Convert(to, _), from)
                if !from.is_float() && to.bits().min(from.bits()) >= 32 =>
            {
                return operand(0);
            }
            Operation::Integer(how, _) => how,
            _ => return None,
        };
        let a = operand(0)?;
        let b = operand(1)?;
        Some(match how {
            Integer::Add => operand(2).map_or(a.add(b), |c| a.add(b).add(c)),
            Integer::Subtract => a.add(b.times(-1)),
            Integer::ShiftLeft => b
                .count()
                .map_or(unknown(a.zeros()), |count| a.times(1 << count)),
            Integer::ShiftRight => unknown(a.zeros().saturating_sub(b.count()?)),
            Integer::MultiplyAdd | Integer::MultiplyWide => {
                let product = match (a.sum, b.sum) {
                    (0, _) => b.times(a.constant),
                    (_, 0) => a.times(b.constant),
                    _ => unknown(a.zeros() + b.zeros()),
                };
                operand(2).map_or(product, |addend| product.add(addend))
            }
            Integer::AND => unknown(a.zeros().max(b.zeros())),
            Integer::OR | Integer::XOR if b.sum == 0 && b.constant >> a.zeros() == 0 => {
                a.plus(b.constant)
            }
            Integer::OR | Integer::XOR => unknown(a.zeros().min(b.zeros())),
            _ => return None,
        })
    }
}

impl Form {
    fn unknown(identity: impl std::hash::Hash, alignment: u32) -> Self {
        // The hash is nearly linear in small numbers, which would make different sums equal.
        let sum = fingerprint(fingerprint(identity).swap_bytes()).swap_bytes() | 1;
        Self {
            sum,
            constant: 0,
            alignment: alignment.min(MAX_ALIGNMENT),
        }
    }

    fn plus(self, constant: i64) -> Self {
        Self {
            constant: self.constant.wrapping_add(constant),
            ..self
        }
    }

    fn add(self, other: Self) -> Self {
        let sum = self.sum.wrapping_add(other.sum);
        let alignment = self.alignment.min(other.alignment);
        Self {
            sum,
            alignment,
            ..self.plus(other.constant)
        }
    }

    fn times(self, factor: i64) -> Self {
        Self {
            sum: self.sum.wrapping_mul(factor as u64),
            constant: self.constant.wrapping_mul(factor),
            alignment: (self.alignment + factor.trailing_zeros()).min(MAX_ALIGNMENT),
        }
    }

    /// The low bits of the whole that are 0.
    fn zeros(self) -> u32 {
        self.alignment.min(self.constant.trailing_zeros())
    }

    /// As the count of a shift.
    fn count(self) -> Option<u32> {
        (self.sum == 0 && (0..63).contains(&self.constant)).then_some(self.constant as u32)
    }
}
