//! What a block leaves in global memory.

mod matching;

use std::collections::{BTreeMap, BTreeSet};

pub use self::matching::Match;
use self::matching::Total;
use super::{Precision, TOLERANCE};
use crate::code::{
    AccessForm, Class, Effect, Instruction, InstructionId, KernelCode, Pipe, Source, Space,
    Synchronization, Transfer,
};
use crate::dry_run::{AccessEvent, Observer, Step, Stop, lanes_of};

/// By the address of each 4-byte word.
#[derive(Default)]
pub struct Writes(BTreeMap<u64, Word>);

#[derive(Clone, Copy)]
struct Word {
    content: Content,
    /// It was stored as a whole value of 4 bytes, so it may be a float.
    may_be_float: bool,
    /// The same, of 8 bytes and a double.
    may_be_double: bool,
    /// What the atomics on it come to.
    total: Total,
    writer: InstructionId,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Content {
    bytes: [Option<u8>; 4],
    /// The operands of the atomics on it, counted and summed, since they have no order.
    atomics: (u64, u64),
}

pub struct Recorder<'a> {
    code: &'a KernelCode,
    is_reached: Vec<bool>,
    writes: Writes,
}

impl<'a> Recorder<'a> {
    pub fn new(code: &'a KernelCode) -> Self {
        Self {
            code,
            is_reached: vec![false; code.instructions().len()],
            writes: Writes::default(),
        }
    }

    pub fn reached(&self) -> BTreeSet<InstructionId> {
        let ids = self.code.iter().map(|(id, _)| id);
        ids.filter(|id| self.is_reached[id.0]).collect()
    }

    /// Those since the last call, unless an instruction ran whose data cannot be followed.
    pub fn take_writes(&mut self) -> Result<Writes, Stop> {
        let mut instructions = self.code.iter();
        match instructions.find(|(id, it)| self.is_reached[id.0] && hides_data(it)) {
            Some((id, _)) => Err(Stop::Unmodelled(id)),
            None => Ok(std::mem::take(&mut self.writes)),
        }
    }
}

/// Two versions could differ in what it does, and a dry run would not show it.
fn hides_data(instruction: &Instruction) -> bool {
    let is_hiding = |effect: &Effect| match effect {
        Effect::Access(access) => {
            let elements = access.results.len().max(access.values.len()) as u32;
            let is_plain = matches!(
                access.transfer,
                Transfer::Load | Transfer::Store | Transfer::Atomic
            );
            !is_plain
                || !matches!(access.form, AccessForm::Plain | AccessForm::Ordered)
                || elements * access.element.bits() != 8 * access.bytes
        }
        Effect::Synchronize { kind, .. } => *kind == Synchronization::MbarrierWait,
        _ => effect.sources().any(|source| source == Source::Unknown),
    };
    let is_exchange = |effect: &Effect| matches!(effect, Effect::Exchange { .. });
    match instruction.class {
        Class::ExternalCall | Class::Trap | Class::Arithmetic(Pipe::Tensor { .. }) => true,
        Class::Memory { .. } if instruction.accesses().next().is_none() => true,
        Class::Other | Class::Shuffle if !instruction.effects.iter().any(is_exchange) => true,
        _ => instruction.effects.iter().any(is_hiding),
    }
}

impl Observer for Recorder<'_> {
    fn instruction(&mut self, step: &Step) {
        self.is_reached[step.id.0] |= step.lanes != 0;
    }

    fn access(&mut self, step: &Step, event: &AccessEvent) {
        if event.space != Space::Global {
            return;
        }
        let width = u64::from(event.access.element.bits().div_ceil(8));
        for (element, value) in (0..).zip(event.values) {
            for lane in lanes_of(event.lanes) {
                let start = event.addresses.bits[lane].wrapping_add(element * width);
                let bits = value.bits[lane] & u64::MAX >> (64 - 8 * width);
                if event.access.transfer.is_atomic() {
                    let total = Total::of(event.access, bits);
                    self.writes.add_atomic(start, bits, total, step.id);
                } else {
                    self.writes.store(start, width, bits, step.id);
                }
            }
        }
    }
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn writer(&self, address: u64) -> Option<InstructionId> {
        self.0.get(&address).map(|word| word.writer)
    }

    pub fn first_difference(&self, other: &Self, precision: Precision) -> Option<u64> {
        let usual_sizes = self.usual_sizes();
        let agree = |address: &u64| {
            let (Some(old), Some(new)) = (self.0.get(address), other.0.get(address)) else {
                return false;
            };
            match (precision, old.float(), new.float()) {
                (Precision::Rounded, Some(old), Some(new)) => {
                    let usual = usual_sizes.get(&buffer_of(*address)).unwrap_or(&0.0);
                    (old - new).abs() <= TOLERANCE * old.abs().max(*usual)
                }
                (Precision::Rounded, None, None) if old.is_nan() && new.is_nan() => true,
                _ => old.content == new.content,
            }
        };
        let mut addresses = self.0.keys().chain(other.0.keys());
        addresses.find(|address| !agree(address)).copied()
    }

    /// The median of each buffer's floats. A result near zero has the errors of the larger terms
    /// that it is the difference of.
    fn usual_sizes(&self) -> BTreeMap<u64, f64> {
        let mut sizes = BTreeMap::<u64, Vec<f64>>::new();
        for (&address, word) in &self.0 {
            if let Some(value) = word.float().filter(|&value| value != 0.0) {
                sizes
                    .entry(buffer_of(address))
                    .or_default()
                    .push(value.abs());
            }
        }
        let median = |(buffer, mut sizes): (u64, Vec<f64>)| {
            sizes.sort_by(f64::total_cmp);
            (buffer, sizes[sizes.len() / 2])
        };
        sizes.into_iter().map(median).collect()
    }

    fn store(&mut self, start: u64, width: u64, bits: u64, writer: InstructionId) {
        for (offset, byte) in (0..width).zip(bits.to_le_bytes()) {
            let address = start.wrapping_add(offset);
            let word = self.word(address, writer);
            word.content.bytes[address as usize % 4] = Some(byte);
            word.may_be_float = width == 4;
            word.may_be_double = width == 8;
        }
    }

    fn add_atomic(&mut self, address: u64, bits: u64, total: Total, writer: InstructionId) {
        let word = self.word(address, writer);
        word.total = word.total.plus(total);
        let (count, sum) = word.content.atomics;
        word.content.atomics = (count + 1, sum.wrapping_add(bits));
        word.may_be_float = false;
    }

    fn word(&mut self, address: u64, writer: InstructionId) -> &mut Word {
        let word = self.0.entry(address & !3).or_insert(Word {
            content: Content::default(),
            may_be_float: false,
            may_be_double: false,
            total: Total::Nothing,
            writer,
        });
        word.writer = writer;
        word
    }
}

fn buffer_of(address: u64) -> u64 {
    address >> crate::code::BUFFER_BITS
}

impl Word {
    fn as_float(&self) -> Option<f32> {
        let [a, b, c, d] = self.content.bytes;
        let value = f32::from_le_bytes([a?, b?, c?, d?]);
        (self.may_be_float && self.content.atomics.0 == 0).then_some(value)
    }

    /// Read as a float, a small integer is subnormal, and a small negative one is NaN.
    fn float(&self) -> Option<f64> {
        let value = self.as_float()?;
        (value.is_normal() || value == 0.0).then_some(value.into())
    }

    /// The NaN that arithmetic makes, as of the root of a negative number.
    fn is_nan(&self) -> bool {
        self.as_float()
            .is_some_and(|value| value.abs().to_bits() == f32::NAN.to_bits())
    }
}
