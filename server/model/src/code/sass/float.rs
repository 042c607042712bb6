//! Floats and conversions. Integer division and many sizes pass through them.

use sass::{Operand, Value};

use super::Lowering;
use super::integer::byte_shift;
use crate::code::{Function, Operation, Rounding, Source, Type};

impl Lowering<'_> {
    pub fn float(&mut self) -> Option<()> {
        let ty = if self.opcode.starts_with('D') {
            Type::F64
        } else {
            Type::F32
        };
        let roles = self.roles();
        let (&to, inputs) = roles.values.split_first()?;
        let operation = match self.opcode {
            "FSETP" | "DSETP" => return self.compare(ty),
            "FMNMX" | "FMNMX3" => return self.extreme(&roles, ty),
            "MUFU" => return self.function(to, inputs.first()?),
            "I2F" | "I2FP" | "F2I" | "F2F" | "FRND" => return self.convert(to, inputs.first()?),
            "HFMA2" => return self.packed_constant(to, inputs),
            // It asks whether a division needs the slow way, which gives the same result.
            "FCHK" => {
                self.write(roles.leading.first()?, Source::ZERO);
                return Some(());
            }
            "FADD" | "FADD32I" | "DADD" => Operation::Add,
            "FMUL" | "FMUL32I" | "DMUL" | "FFMA" | "FFMA32I" | "DFMA" => Operation::MultiplyAdd,
            _ => return None,
        };
        let mut sources = self.read_all(inputs, ty);
        if let Some(scale) = self.modifiers().find_map(scale) {
            *sources.first_mut()? =
                self.effects
                    .compute(operation, ty, &[*sources.first()?, single(scale)]);
        }
        if self.has("SAT") {
            let result = self.effects.compute(operation, ty, &sources);
            let positive = self.effects.compute(Operation::Maximum, ty, &[result]);
            self.assign(to, Operation::Minimum, ty, &[positive, single(1.0)]);
        } else {
            self.assign(to, operation, ty, &sources);
        }
        Some(())
    }

    fn function(&mut self, to: &Operand, input: &Operand) -> Option<()> {
        let [name] = &self.instruction.modifiers[..] else {
            return None;
        };
        let function = match name.trim_end_matches("64H") {
            "RCP" => Function::Reciprocal,
            "RSQ" => Function::ReciprocalRoot,
            "SQRT" => Function::SquareRoot,
            "EX2" => Function::Exp2,
            "LG2" => Function::Log2,
            "SIN" => Function::Sine,
            "COS" => Function::Cosine,
            "TANH" => Function::Tanh,
            _ => return None,
        };
        let mut source = self.read(input, Type::F32);
        if name.ends_with("64H") {
            let double = match input.value {
                Value::Float(_) => self.pair(input),
                _ => self.pack(Source::ZERO, source),
            };
            let result = self
                .effects
                .compute(Operation::Function(function), Type::F64, &[double]);
            let high = self.high_word(result);
            self.write(to, high);
            return Some(());
        }
        // The unit takes its angle in turns.
        if matches!(function, Function::Sine | Function::Cosine) {
            source = self.effects.compute(
                Operation::MultiplyAdd,
                Type::F32,
                &[source, single(std::f32::consts::TAU)],
            );
        }
        self.assign(to, Operation::Function(function), Type::F32, &[source]);
        Some(())
    }

    fn convert(&mut self, to: &Operand, input: &Operand) -> Option<()> {
        let (result_type, source_type) = self.conversion_types()?;
        let mut source = self.read(input, source_type);
        if let Some(shift) = input.selector.as_deref().and_then(byte_shift) {
            source = self.effects.compute(
                Operation::ShiftRight,
                Type::U32,
                &[source, Source::Immediate(shift)],
            );
        }
        let rounding = self
            .modifiers()
            .find_map(rounding)
            .unwrap_or(Rounding::Nearest);
        let mut result = self.effects.compute(
            Operation::Convert(result_type, rounding),
            source_type,
            &[source],
        );
        if result_type.bits() == 64 {
            self.write_pair(to, result);
            return Some(());
        }
        if let Type::Signed(8 | 16) = result_type {
            result = self.effects.compute(
                Operation::Convert(Type::S32, Rounding::Zero),
                result_type,
                &[result],
            );
        }
        self.write(to, result);
        Some(())
    }

    /// Of the result and of the source. `None` where one is a half.
    pub fn conversion_types(&self) -> Option<(Type, Type)> {
        if self.modifiers().any(|modifier| modifier.contains("F16")) {
            return None;
        }
        let mut floats = self.modifiers().filter_map(|modifier| match modifier {
            "F32" => Some(Type::F32),
            "F64" => Some(Type::F64),
            _ => None,
        });
        let float = floats.next().unwrap_or(Type::F32);
        let integer = self.modifiers().find_map(integer_type).unwrap_or(Type::S32);
        match self.opcode {
            "I2F" | "I2FP" => Some((float, integer)),
            "F2I" => Some((integer, float)),
            "F2F" => floats
                .next()
                .filter(|&source| source != float)
                .map(|source| (float, source)),
            "FRND" => Some((float, float)),
            _ => None,
        }
    }

    /// ptxas moves an integer through the idle fp16 pipe as `-0 * 0` plus two halves.
    fn packed_constant(&mut self, to: &Operand, inputs: &[&Operand]) -> Option<()> {
        let [a, _, high, low] = inputs[..] else {
            return None;
        };
        let (Value::Float(high), Value::Float(low)) = (&high.value, &low.value) else {
            return None;
        };
        if self.word(a, 0) != Source::ZERO || self.has("BF16_V2") {
            return None;
        }
        self.write(
            to,
            Source::Immediate(half_bits(*high)? << 16 | half_bits(*low)?),
        );
        Some(())
    }
}

fn single(value: f32) -> Source {
    Source::Immediate(value.to_bits().into())
}

/// `FMUL.D2` halves its product, and `FMUL.M4` takes it four times.
fn scale(modifier: &str) -> Option<f32> {
    let factor: f32 = modifier.get(1..)?.parse().ok()?;
    match modifier.get(..1)? {
        "M" => Some(factor),
        "D" => Some(1.0 / factor),
        _ => None,
    }
}

fn rounding(modifier: &str) -> Option<Rounding> {
    match modifier {
        "RZ" | "TRUNC" => Some(Rounding::Zero),
        "RM" | "FLOOR" => Some(Rounding::Down),
        "RP" | "CEIL" => Some(Rounding::Up),
        _ => None,
    }
}

/// From `U8` to `S64`.
pub fn integer_type(modifier: &str) -> Option<Type> {
    let bits = modifier
        .get(1..)?
        .parse()
        .ok()
        .filter(|bits| [8, 16, 32, 64].contains(bits))?;
    match modifier.get(..1)? {
        "U" => Some(Type::Unsigned(bits)),
        "S" => Some(Type::Signed(bits)),
        _ => None,
    }
}

/// Of a value that a half holds exactly. The text of a NaN has lost its bits.
fn half_bits(value: f64) -> Option<u64> {
    let sign = u64::from(value.is_sign_negative()) << 15;
    if !value.is_finite() {
        return value.is_infinite().then_some(sign | 0x7C00);
    }
    let exponent = value.abs().log2().floor().clamp(-14.0, 15.0);
    let mantissa = (value.abs() / (exponent - 10.0).exp2()).round().min(2047.0);
    Some(sign | ((((exponent + 14.0) as u64) << 10) + mantissa as u64))
}
