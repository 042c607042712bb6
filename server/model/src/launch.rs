//! A launch: its shape, its arguments, and what had to be assumed about it.

use std::collections::BTreeMap;

use crate::code::slice::{Criterion, Slice};
use crate::code::{
    Effect, InstructionId, KernelCode, Operation, Parameter, ParameterKind, Source, Space,
    parameter_buffer,
};

/// No GPU takes more bytes of parameters.
const MOST_PARAMETER_BYTES: u32 = 32 << 10;
/// For a missing integer that is one of several, such as the side of a matrix.
pub const ASSUMED_SIDE: u32 = 4096;

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    /// By the parameter's index. A missing pointer gets a buffer of its own.
    pub arguments: BTreeMap<usize, Argument>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    Integer(i64),
    Float(f64),
    /// The same buffer as the pointer with this index.
    SameAs(usize),
}

/// Something that was not known, and that a result rests on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Assumption {
    Block([u32; 3]),
    Grid([u32; 3]),
    /// Only of an argument that reaches a branch or an address.
    Argument {
        index: usize,
        value: Argument,
    },
    /// Loaded data decides this branch, and made-up data stood in. Only the costliest is named.
    Branch(InstructionId),
    /// The same, of an address.
    Address(InstructionId),
}

impl Launch {
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            dynamic_shared_bytes: 0,
            arguments: BTreeMap::new(),
        }
    }

    pub fn blocks(&self) -> f64 {
        self.grid.iter().map(|&side| f64::from(side)).product()
    }

    pub fn threads_per_block(&self) -> u32 {
        self.block
            .iter()
            .fold(1, |threads, &side| side.saturating_mul(threads))
    }

    pub fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(32)
    }
}

/// The bytes that a kernel reads its parameters from.
pub(crate) struct ParameterBytes {
    bytes: Vec<u8>,
    is_known: Vec<bool>,
    pub assumed: Vec<Assumption>,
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
        };
        let bases = Slice::of_kernel(code, &AddressBases);
        let mut missing = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            if let Some(&argument) = launch
                .arguments
                .get(&index)
                .filter(|_| parameter.bytes <= 8)
            {
                own.put(
                    parameter.offset,
                    parameter.bytes,
                    bits_of(argument, parameter, code),
                    true,
                );
                continue;
            }
            for field in fields(parameter, &bases) {
                if field.kind == Some(ParameterKind::Pointer) {
                    own.put(
                        field.offset,
                        field.bytes,
                        parameter_buffer(field.offset),
                        true,
                    );
                } else if reads(steering, field.offset, field.bytes) {
                    missing.push((index, field));
                } else {
                    own.put(
                        field.offset,
                        field.bytes,
                        bits_of(Argument::Float(1.0), &field, code),
                        false,
                    );
                }
            }
        }

        let integers = missing
            .iter()
            .filter(|(_, field)| field.kind != Some(ParameterKind::Float))
            .count();
        let threads = i64::from(launch.grid[0]) * i64::from(launch.block[0]);
        let size = if integers == 1 && launch.grid[1] == 1 {
            threads
        } else {
            ASSUMED_SIDE.into()
        };
        for (index, field) in missing {
            let value = match field.kind {
                Some(ParameterKind::Float) => Argument::Float(1.0),
                _ if field.bytes < 4 => Argument::Integer(1),
                _ => Argument::Integer(size.min(i32::MAX.into())),
            };
            own.put(
                field.offset,
                field.bytes,
                bits_of(value, &field, code),
                true,
            );
            own.assumed.push(Assumption::Argument { index, value });
        }
        own.assumed.dedup();
        own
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

    fn put(&mut self, offset: u32, bytes: u32, bits: u64, is_known: bool) {
        let range = offset as usize..(offset + bytes) as usize;
        self.bytes[range.clone()].copy_from_slice(&bits.to_le_bytes()[..bytes as usize]);
        self.is_known[range].fill(is_known);
    }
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
    fn wants_control(&self, _: InstructionId) -> bool {
        false
    }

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
                Operation::Move | Operation::Subtract => &sources[..1],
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

    fn follows_guards(&self) -> bool {
        false
    }
}
