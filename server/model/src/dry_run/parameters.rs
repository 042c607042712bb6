//! Gives each parameter its argument, a buffer, or an assumed value.

use rustc_hash::FxHashMap;

use crate::code::slice::{Criterion, Slice};
use crate::code::{
    Effect, KernelCode, Operation, Parameter, ParameterKind, Source, Space, Special, Type,
    parameter_buffer,
};
use crate::launch::{ASSUMED_SIDE, Argument, Assumption, Field, Launch};

/// No GPU takes more bytes of parameters.
const MOST_PARAMETER_BYTES: u32 = 32 << 10;

/// The bytes that a kernel reads its parameters from.
pub struct ParameterBytes {
    bytes: Vec<u8>,
    is_known: Vec<bool>,
    pub assumed: Vec<Assumption>,
    /// The missing integers that may be sizes, each with its parameter's index.
    sizes: Vec<(usize, Parameter)>,
}

impl ParameterBytes {
    /// `steering` holds what branches and addresses depend on.
    pub fn new(code: &KernelCode, launch: &Launch, steering: &Slice) -> Self {
        let is_sound = |parameter: &Parameter| {
            parameter.offset.saturating_add(parameter.bytes) <= MOST_PARAMETER_BYTES
        };
        let parameters: Vec<_> = code
            .parameters
            .iter()
            .take_while(|it| is_sound(it))
            .collect();
        let length = parameters
            .iter()
            .map(|it| (it.offset + it.bytes) as usize)
            .max()
            .unwrap_or(0);
        let mut own = Self {
            bytes: vec![0; length],
            is_known: vec![false; length],
            assumed: Vec::new(),
            sizes: Vec::new(),
        };
        let bases = Slice::of_kernel(code, &AddressBases);
        let floats = Slice::of_kernel(code, &FLOATS);
        // Any of them may be read through an index, as in a debug build.
        let mut accesses = code.instructions().iter().flat_map(|it| it.accesses());
        let is_indexed = accesses.any(|access| access.space == Space::Parameter);
        let mut missing = Vec::new();
        let mut has_size = false;
        for (index, parameter) in parameters.iter().enumerate() {
            let argument = launch
                .arguments
                .get(&index)
                .filter(|_| parameter.bytes <= 8);
            for mut field in fields(parameter, &bases) {
                if field.kind.is_none() && is_indexed && field.bytes == 8 {
                    field.kind = Some(ParameterKind::Pointer);
                } else if field.kind.is_none() && reads(&floats, field.offset, field.bytes) {
                    field.kind = Some(ParameterKind::Float);
                }
                let described = code.fields.get(&(index, field.offset - parameter.offset));
                if let Some(&described) = described.filter(|_| field.bytes == 4) {
                    own.put(&field, word_of(described, launch), true);
                    let is_size = matches!(described, Field::Size(_));
                    has_size |= is_size && reads(steering, field.offset, field.bytes);
                } else if let Some(&argument) = argument {
                    own.put(&field, bits_of(argument, &field, code), true);
                } else if field.kind == Some(ParameterKind::Pointer) {
                    own.put(&field, parameter_buffer(field.offset), true);
                } else if is_indexed || reads(steering, field.offset, field.bytes) {
                    missing.push((index, field));
                } else {
                    own.put(&field, bits_of(Argument::Float(1.0), &field, code), false);
                }
            }
        }
        if !code.fields.is_empty() {
            own.assumed.push(Assumption::Arrays { has_size });
        }
        own.assume(&missing, code, launch);
        own
    }

    /// The side of a matrix is multiplied or divided by. Without one, the first integer is taken
    /// for the number of elements, of which each thread has one. So is one that only bounds the
    /// threads of a flat grid.
    fn assume(&mut self, missing: &[(usize, Parameter)], code: &KernelCode, launch: &Launch) {
        let is_size =
            |field: &Parameter| field.kind != Some(ParameterKind::Float) && field.bytes >= 4;
        let sizes: Vec<_> = missing
            .iter()
            .map(|(_, field)| field)
            .filter(|field| is_size(field))
            .collect();
        let is_flat = launch.grid[1] == 1;
        let factors = (is_flat && sizes.len() > 1).then(|| Slice::of_kernel(code, &FACTORS));
        let is_side = |field: &Parameter| {
            !is_flat
                || factors
                    .as_ref()
                    .is_some_and(|it| reads(it, field.offset, field.bytes))
        };
        let elements = if sizes.iter().any(|field| is_side(field)) {
            let bounds = bounds_of_threads(code);
            let mut others = sizes.iter().filter(|field| !is_side(field));
            others.find(|field| bounds.contains(&field.offset))
        } else {
            sizes.first()
        };
        let threads = i64::from(launch.grid[0]) * i64::from(launch.block[0]);
        for &(index, ref field) in missing {
            let value = match field.kind {
                Some(ParameterKind::Float) => Argument::Float(1.0),
                _ if !is_size(field) => Argument::Integer(1),
                _ if elements == Some(&field) => Argument::Integer(threads.min(i32::MAX.into())),
                _ => Argument::Integer(ASSUMED_SIDE.into()),
            };
            self.put(field, bits_of(value, field, code), true);
            self.assumed.push(Assumption::Argument { index, value });
            if is_size(field) {
                self.sizes.push((index, *field));
            }
        }
        self.assumed.dedup();
    }

    pub fn assume_sizes(&mut self, size: i64) {
        for (own, field) in self.sizes.clone() {
            self.put(&field, size as u64, true);
            for assumption in &mut self.assumed {
                if let Assumption::Argument { index, value } = assumption
                    && *index == own
                {
                    *value = Argument::Integer(size);
                }
            }
        }
        self.assumed.dedup();
    }

    /// The bits, and whether all are known.
    pub fn read(&self, offset: u64, bytes: u32) -> (u64, bool) {
        let mut bits = 0;
        let mut is_known = true;
        for byte in (0..bytes.min(8) as usize).rev() {
            let index = (offset as usize).saturating_add(byte);
            bits = bits << 8 | u64::from(self.bytes.get(index).copied().unwrap_or(0));
            is_known &= self.is_known.get(index) == Some(&true);
        }
        (bits, is_known)
    }

    fn put(&mut self, &Parameter { offset, bytes, .. }: &Parameter, bits: u64, is_known: bool) {
        let range = offset as usize..(offset + bytes) as usize;
        self.bytes[range.clone()].copy_from_slice(&bits.to_le_bytes()[..bytes as usize]);
        self.is_known[range].fill(is_known);
    }
}

/// The offsets of the parameters that are compared with something that grows with `blockIdx`. The
/// code is read from top to bottom, which is enough for a guard at a kernel's start.
fn bounds_of_threads(code: &KernelCode) -> Vec<u32> {
    #[derive(Clone, Copy, PartialEq)]
    enum Holds {
        Parameter(u32),
        Index,
        Other,
    }
    let mut registers = FxHashMap::default();
    let mut bounds = Vec::new();
    for effect in code.instructions().iter().flat_map(|it| &it.effects) {
        let holds = |source| match source {
            Source::Parameter { offset, .. } => Holds::Parameter(offset),
            Source::Special(Special::Block(_)) => Holds::Index,
            Source::Register(register) => *registers.get(&register).unwrap_or(&Holds::Other),
            _ => Holds::Other,
        };
        let mut result = Holds::Other;
        if let Effect::Compute {
            operation, sources, ..
        } = effect
        {
            result = match (operation, sources.map(holds)) {
                (
                    Operation::Compare(_),
                    [Holds::Index, Holds::Parameter(offset), _]
                    | [Holds::Parameter(offset), Holds::Index, _],
                ) => {
                    bounds.push(offset);
                    Holds::Other
                }
                (_, sources) if sources.contains(&Holds::Index) => Holds::Index,
                (Operation::Move | Operation::Convert(..), [first, ..]) => first,
                _ => Holds::Other,
            };
        }
        registers.extend(effect.results().map(|register| (register, result)));
    }
    bounds
}

/// A scalar is one field. A structure is taken as its pointers, and words between them.
fn fields(parameter: &Parameter, bases: &Slice) -> Vec<Parameter> {
    let end = parameter.offset + parameter.bytes;
    let is_pointer = |offset| offset % 8 == 0 && offset + 8 <= end && reads(bases, offset + 4, 4);
    if parameter.bytes <= 8 {
        let used_as = is_pointer(parameter.offset).then_some(ParameterKind::Pointer);
        return vec![Parameter {
            kind: parameter.kind.or(used_as),
            ..*parameter
        }];
    }
    let mut fields = Vec::new();
    let mut offset = parameter.offset;
    while offset < end {
        let kind = is_pointer(offset).then_some(ParameterKind::Pointer);
        let bytes = if kind.is_some() {
            8
        } else {
            (end - offset).min(4)
        };
        fields.push(Parameter {
            offset,
            bytes,
            kind,
        });
        offset += bytes;
    }
    fields
}

fn reads(slice: &Slice, first: u32, length: u32) -> bool {
    slice.inputs.iter().any(|input| match *input {
        Source::Parameter { offset, bytes } => {
            offset < first + length && first < offset.saturating_add(bytes)
        }
        _ => false,
    })
}

fn word_of(field: Field, launch: &Launch) -> u64 {
    let threads = launch.blocks() * f64::from(launch.threads_per_block());
    match field {
        Field::Fixed(word) | Field::Size(word) | Field::Unimportant(word) => word.into(),
        Field::Threads => (threads as u32).into(),
    }
}

fn bits_of(argument: Argument, parameter: &Parameter, code: &KernelCode) -> u64 {
    let float = |value: f64| {
        if parameter.bytes == 8 {
            value.to_bits()
        } else {
            (value as f32).to_bits().into()
        }
    };
    match argument {
        Argument::Integer(value) if parameter.kind == Some(ParameterKind::Float) => {
            float(value as f64)
        }
        Argument::Integer(value) => value as u64,
        Argument::Float(value) => float(value),
        Argument::SameAs(index) => {
            parameter_buffer(code.parameters.get(index).unwrap_or(parameter).offset)
        }
    }
}

/// What is only added to a global address, and never scaled. That tells a pointer from a 64-bit
/// size.
struct AddressBases;

impl Criterion for AddressBases {
    fn roots(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        match effect {
            Effect::Access(access) if matches!(access.space, Space::Global | Space::Generic) => {
                add(access.address)
            }
            _ => {}
        }
    }

    fn follow(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        let added = match effect {
            Effect::Compute {
                operation,
                ty,
                sources,
                ..
            } => match operation {
                Operation::Add | Operation::Pack | Operation::Logic(_) | Operation::Opaque(_) => {
                    &sources[..]
                }
                Operation::Select => &sources[..2],
                Operation::Move
                | Operation::Subtract
                | Operation::ToGeneric(_)
                | Operation::FromGeneric(_) => &sources[..1],
                // How a pair's upper word is taken.
                Operation::ShiftRight if ty.bits() == 64 && sources[1] == Source::Immediate(32) => {
                    &sources[..1]
                }
                Operation::MultiplyAdd | Operation::MultiplyWide => &sources[2..],
                _ => &[],
            },
            Effect::Access(access) => &access.values,
            Effect::Exchange { sources, .. } => &sources[..1],
            Effect::Synchronize { .. } => &[],
        };
        added.iter().copied().for_each(add);
    }
}

/// What is moved, with at most a change of sign, into the first operands of some operations.
struct Operands(fn(Operation, Type) -> usize);

const FLOATS: Operands = Operands(|operation, ty| {
    if ty.is_float() && operation != Operation::Select {
        3
    } else {
        0
    }
});
/// A division starts with a conversion to a float.
const FACTORS: Operands = Operands(|operation, _| match operation {
    Operation::MultiplyAdd | Operation::MultiplyWide | Operation::Divide | Operation::Remainder => {
        2
    }
    Operation::Convert(to, _) => to.is_float().into(),
    _ => 0,
});

impl Criterion for Operands {
    fn roots(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        if let Effect::Compute {
            operation,
            ty,
            sources,
            ..
        } = effect
        {
            sources[..self.0(*operation, *ty)]
                .iter()
                .copied()
                .for_each(add);
        }
    }

    fn follow(&self, effect: &Effect, add: &mut dyn FnMut(Source)) {
        if let Effect::Compute {
            operation: Operation::Move | Operation::Pack | Operation::Absolute | Operation::XOR,
            ..
        } = effect
        {
            effect.sources().for_each(add);
        }
    }
}
