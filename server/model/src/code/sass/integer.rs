//! Integer, logic and predicate instructions.

use sass::{Operand, Value};

use super::Lowering;
use super::operands::{Roles, register_of, source_of};
use crate::code::{Comparison, Operation, Rounding, Source, Type};

impl Lowering<'_> {
    pub fn integer(&mut self) -> Option<()> {
        let roles = self.roles();
        match self.opcode {
            "ISETP" => return self.compare(self.integer_type()),
            "PLOP3" => return self.predicate_logic(),
            "R2P" => return self.unpack_predicates(&roles),
            _ => {}
        }
        let (&to, inputs) = roles.values.split_first()?;
        let ty = self.integer_type();
        let operation = match self.opcode {
            "IADD3" | "IADD" | "IADD32I" | "VIADD"
                if self
                    .modifiers()
                    .all(|it| ["X", "64", "U32", "S32"].contains(&it)) =>
            {
                return self.add(&roles);
            }
            "IMAD" => return self.multiply_add(&roles),
            "LEA" => return self.shift_add(&roles),
            "SHF" => return self.funnel_shift(to, inputs),
            "LOP3" => return self.logic(&roles),
            "IMNMX" | "VIMNMX" | "VIMNMX3" | "VIADDMNMX" if !self.is_packed() => {
                return self.extreme(&roles, ty);
            }
            "P2R" => return self.pack_predicates(to, inputs),
            "SEL" | "FSEL" => {
                let ty = if self.opcode == "FSEL" { Type::F32 } else { ty };
                let mut sources = self.read_all(inputs, ty);
                sources.push(self.predicate(roles.trailing.first()?));
                self.assign(to, Operation::Select, ty, &sources);
                return Some(());
            }
            "PRMT" if self.instruction.modifiers.is_empty() => {
                let [low, selector, high] = self.read_all(inputs, Type::U32)[..] else {
                    return None;
                };
                self.assign(to, Operation::Permute, Type::U32, &[low, high, selector]);
                return Some(());
            }
            "SGXT" => {
                let [value, bits] = self.read_all(inputs, ty)[..] else {
                    return None;
                };
                self.assign(to, Operation::Extract, ty, &[value, Source::ZERO, bits]);
                return Some(());
            }
            "BMSK" => {
                let [position, bits] = self.read_all(inputs, ty)[..] else {
                    return None;
                };
                let all = Source::Immediate(u32::MAX.into());
                let ones =
                    self.effects
                        .compute(Operation::Extract, Type::U32, &[all, Source::ZERO, bits]);
                self.assign(to, Operation::ShiftLeft, Type::U32, &[ones, position]);
                return Some(());
            }
            "FLO" if self.has("SH") => {
                let value = self.read(inputs.first()?, ty);
                let highest = self.effects.compute(Operation::HighestBit, ty, &[value]);
                let shift = self.effects.compute(
                    Operation::XOR,
                    Type::U32,
                    &[highest, Source::Immediate(31)],
                );
                let is_none = self.effects.compute(
                    Operation::Compare(Comparison::LESS),
                    Type::S32,
                    &[highest],
                );
                self.assign(to, Operation::Select, Type::U32, &[highest, shift, is_none]);
                return Some(());
            }
            "MOV" | "MOV32I" | "R2UR" => Operation::Move,
            "IABS" => Operation::Absolute,
            "POPC" => Operation::CountOnes,
            "FLO" => Operation::HighestBit,
            "BREV" => Operation::ReverseBits,
            _ => return None,
        };
        let source = self.read(inputs.first()?, ty);
        self.assign(to, operation, ty, &[source]);
        for predicate in &roles.leading {
            self.write(predicate, Source::Unknown);
        }
        Some(())
    }

    pub fn integer_type(&self) -> Type {
        let named = self.modifiers().find_map(|modifier| match modifier {
            "U32" => Some(Type::U32),
            "U64" | "64" => Some(Type::U64),
            "S64" => Some(Type::S64),
            _ => None,
        });
        named.unwrap_or(Type::S32)
    }

    fn is_packed(&self) -> bool {
        self.modifiers()
            .any(|modifier| modifier.contains('x') || modifier == "RELU")
    }

    fn add(&mut self, roles: &Roles) -> Option<()> {
        if self.has("64") {
            let terms = self.read_all(&roles.values[1..], Type::U64);
            return self.finish_sum(roles, terms, Type::U64);
        }
        let terms = roles.values[1..]
            .iter()
            .map(|operand| self.addend(operand, roles))
            .collect();
        self.finish_sum(roles, terms, Type::U32)
    }

    /// Where a carry is taken, `-R` is `~R + 1` in 33 bits.
    fn addend(&mut self, operand: &Operand, roles: &Roles) -> Source {
        if operand.is_negated && has_carry_out(roles) {
            let word = self.word(operand, 0);
            return self.effects.compute(
                Operation::Subtract,
                Type::U64,
                &[Source::Immediate(1 << 32), word],
            );
        }
        self.read(operand, Type::U32)
    }

    /// Adds the terms and the incoming carries, and writes the result and its carries.
    fn finish_sum(&mut self, roles: &Roles, mut terms: Vec<Source>, ty: Type) -> Option<()> {
        terms.extend(self.read_all(&roles.trailing, Type::Predicate));
        terms.retain(|&term| term != Source::ZERO);
        while terms.len() > 3 {
            let last = terms.split_off(terms.len() - 3);
            terms.push(self.effects.compute(Operation::Add, Type::U64, &last));
        }
        let to = roles.values.first()?;
        if !has_carry_out(roles) {
            self.assign(to, Operation::Add, ty, &terms);
            return Some(());
        }
        if ty != Type::U32 {
            return None;
        }
        let sum = self.effects.compute(Operation::Add, Type::U64, &terms);
        self.write(to, sum);
        for (carries, predicate) in (1..).zip(&roles.leading) {
            let most = Source::Immediate((carries << 32) - 1);
            self.assign(
                predicate,
                Operation::Compare(Comparison::LESS),
                Type::U64,
                &[most, sum],
            );
        }
        Some(())
    }

    fn multiply_add(&mut self, roles: &Roles) -> Option<()> {
        let [to, a, b, c] = roles.values[..] else {
            return None;
        };
        let ty = self.integer_type();
        let a = self.read(a, ty);
        let b = self.read(b, ty);
        if self.has("WIDE") || self.has("HI") {
            return self.multiply_wide(roles, [a, b], c);
        }
        let c = self.addend(c, roles);
        let product = match (a, b) {
            (Source::ZERO, _) | (_, Source::ZERO) => Source::ZERO,
            (_, Source::Immediate(1)) => a,
            _ if roles.leading.is_empty() && roles.trailing.is_empty() => {
                self.assign(to, Operation::MultiplyAdd, ty, &[a, b, c]);
                return Some(());
            }
            _ => self.effects.compute(Operation::MultiplyAdd, ty, &[a, b]),
        };
        self.finish_sum(roles, vec![product, c], Type::U32)
    }

    fn multiply_wide(
        &mut self,
        roles: &Roles,
        [a, b]: [Source; 2],
        addend: &Operand,
    ) -> Option<()> {
        let addend = self.read(addend, Type::U64);
        let mut sum = self.effects.compute(
            Operation::MultiplyWide,
            self.integer_type(),
            &[a, b, addend],
        );
        for carry in self.read_all(&roles.trailing, Type::Predicate) {
            sum = self
                .effects
                .compute(Operation::Add, Type::U64, &[sum, carry]);
        }
        if let Some(carry) = roles.leading.first() {
            self.assign(
                carry,
                Operation::Compare(Comparison::LESS),
                Type::U64,
                &[sum, addend],
            );
        }
        let to = roles.values.first()?;
        if self.has("HI") {
            let high = self.high_word(sum);
            self.write(to, high);
        } else {
            self.write_pair(to, sum);
        }
        Some(())
    }

    /// `LEA d, a, b, shift`. `LEA.HI` has the upper word of `a` before the shift, and adds the
    /// upper word of the result.
    fn shift_add(&mut self, roles: &Roles) -> Option<()> {
        let [_, a, b, .., shift] = roles.values[..] else {
            return None;
        };
        let shift = self.word(shift, 0);
        let low = self.word(a, 0);
        let mut shifted = if self.has("HI") {
            let wide = if self.has("SX32") {
                self.effects.compute(
                    Operation::Convert(Type::S64, Rounding::Zero),
                    Type::S32,
                    &[low],
                )
            } else {
                self.pack(low, self.word(roles.values[3], 0))
            };
            let wide = self
                .effects
                .compute(Operation::ShiftLeft, Type::U64, &[wide, shift]);
            self.high_word(wide)
        } else {
            self.effects
                .compute(Operation::ShiftLeft, Type::U32, &[low, shift])
        };
        if a.is_negated {
            shifted = self.effects.compute(
                Operation::Subtract,
                Type::U64,
                &[Source::Immediate(1 << 32), shifted],
            );
        } else if a.is_inverted {
            shifted = self.effects.compute(Operation::NOT, Type::U32, &[shifted]);
        }
        let addend = self.addend(b, roles);
        self.finish_sum(roles, vec![shifted, addend], Type::U32)
    }

    /// `SHF d, low, shift, high` shifts the pair, and keeps one word.
    fn funnel_shift(&mut self, to: &Operand, inputs: &[&Operand]) -> Option<()> {
        let [low, mut shift, high] = self.read_all(inputs, Type::U32)[..] else {
            return None;
        };
        let bits = u64::from(self.integer_type().bits());
        let is_signed = self.has("S32") || self.has("S64");
        let operation = if self.has("L") {
            Operation::ShiftLeft
        } else {
            Operation::ShiftRight
        };
        if self.has("W") {
            shift = self.effects.compute(
                Operation::AND,
                Type::U32,
                &[shift, Source::Immediate(bits - 1)],
            );
        }
        // The word that is kept takes no bits from the other one.
        if self.has("L") != self.has("HI") {
            let ty = if is_signed { Type::S32 } else { Type::U32 };
            self.assign(
                to,
                operation,
                ty,
                &[if self.has("HI") { high } else { low }, shift],
            );
            return Some(());
        }
        let shift = self.effects.compute(
            Operation::Minimum,
            Type::U32,
            &[shift, Source::Immediate(bits)],
        );
        let pair = self.pack(low, high);
        let mut result = self.effects.compute(
            operation,
            if is_signed { Type::S64 } else { Type::U64 },
            &[pair, shift],
        );
        if self.has("HI") {
            result = self.high_word(result);
        }
        self.write(to, result);
        Some(())
    }

    fn logic(&mut self, roles: &Roles) -> Option<()> {
        let [to, a, b, c, table] = roles.values[..] else {
            return None;
        };
        let operation = Operation::Logic(number(table)? as u8);
        let sources = self.read_all(&[a, b, c], Type::U32);
        let Some(predicate) = roles.leading.first() else {
            self.assign(to, operation, Type::U32, &sources);
            return Some(());
        };
        let result = self.effects.compute(operation, Type::U32, &sources);
        let is_set = self.effects.compute(
            Operation::Compare(Comparison::NOT_EQUAL),
            Type::U32,
            &[result],
        );
        let other = self.predicate(roles.trailing.first()?);
        let join = if self.has("PAND") {
            Operation::AND
        } else {
            Operation::OR
        };
        self.assign(predicate, join, Type::Predicate, &[is_set, other]);
        self.write(to, result);
        Some(())
    }

    /// The first trailing predicate picks the minimum.
    pub fn extreme(&mut self, roles: &Roles, ty: Type) -> Option<()> {
        let mut values = self.read_all(&roles.values[1..], ty);
        if self.opcode == "VIADDMNMX" {
            let [a, b, c] = values[..] else { return None };
            values = vec![self.effects.compute(Operation::Add, ty, &[a, b]), c];
        }
        let operation = match self.predicate(roles.trailing.first()?) {
            Source::TRUE => Operation::Minimum,
            Source::ZERO => Operation::Maximum,
            _ => return None,
        };
        let result = values
            .into_iter()
            .reduce(|a, b| self.effects.compute(operation, ty, &[a, b]))?;
        self.assign(roles.values[0], Operation::Move, ty, &[result]);
        for predicate in &roles.leading {
            self.write(predicate, Source::Unknown);
        }
        Some(())
    }

    /// `p, q, a, b, other`. With `.EX` a last predicate holds the outcome for the lower words.
    pub fn compare(&mut self, ty: Type) -> Option<()> {
        let [first, second, a, b, other, lower @ ..] = &self.instruction.operands[..] else {
            return None;
        };
        let comparison = self.modifiers().find_map(Comparison::named)?;
        let sources = self.read_all(&[a, b], ty);
        let mut holds = self
            .effects
            .compute(Operation::Compare(comparison), ty, &sources);
        if let Some(lower) = lower.first() {
            let is_tied = self
                .effects
                .compute(Operation::Compare(Comparison::EQUAL), ty, &sources);
            let lower = self.predicate(lower);
            holds =
                self.effects
                    .compute(Operation::Select, Type::Predicate, &[lower, holds, is_tied]);
        }
        let join = self.modifiers().find_map(bitwise)?;
        let other = self.predicate(other);
        let other = self.kept(other, second);
        if second.register()?.index.is_some() {
            let fails = self
                .effects
                .compute(Operation::NOT, Type::Predicate, &[holds]);
            self.assign(second, join, Type::Predicate, &[fails, other]);
        }
        self.assign(first, join, Type::Predicate, &[holds, other]);
        Some(())
    }

    /// A source that stays as it is when `written` is written.
    fn kept(&mut self, source: Source, written: &Operand) -> Source {
        let written = written.register().and_then(register_of);
        if written.is_some() && source.register() == written {
            return self.effects.compute(Operation::Move, Type::U64, &[source]);
        }
        source
    }

    /// `p, q, a, b, c`, and a table for each result. A register stands for its sign.
    fn predicate_logic(&mut self) -> Option<()> {
        let [first, second, a, b, c, first_table, second_table] = &self.instruction.operands[..]
        else {
            return None;
        };
        let sources = [a, b, c].map(|operand| {
            if operand.is_predicate() {
                let source = self.predicate(operand);
                return self.kept(source, second);
            }
            let word = self.word(operand, 0);
            self.effects
                .compute(Operation::Compare(Comparison::LESS), Type::S32, &[word])
        });
        self.assign(
            second,
            Operation::Logic(number(second_table)? as u8),
            Type::Predicate,
            &sources,
        );
        self.assign(
            first,
            Operation::Logic(number(first_table)? as u8),
            Type::Predicate,
            &sources,
        );
        Some(())
    }

    /// `P2R d, PR, a, mask` replaces the masked bits of one byte of `a`.
    fn pack_predicates(&mut self, to: &Operand, inputs: &[&Operand]) -> Option<()> {
        let [file, rest, mask] = inputs[..] else {
            return None;
        };
        let first_bit = self.modifiers().find_map(byte_shift).unwrap_or(0);
        let kept = Source::Immediate(!((number(mask)? & 0xFF) << first_bit));
        let rest = self.word(rest, 0);
        let mut packed = self
            .effects
            .compute(Operation::AND, Type::U32, &[rest, kept]);
        for (bit, predicate) in masked_predicates(file, number(mask)?) {
            let sources = [
                source_of(predicate),
                Source::Immediate(1 << (first_bit + bit)),
                packed,
            ];
            packed = self
                .effects
                .compute(Operation::MultiplyAdd, Type::U32, &sources);
        }
        self.write(to, packed);
        Some(())
    }

    fn unpack_predicates(&mut self, roles: &Roles) -> Option<()> {
        let [file, packed, mask] = roles.values[..] else {
            return None;
        };
        let first_bit = packed.selector.as_deref().and_then(byte_shift).unwrap_or(0);
        let packed = self.word(packed, 0);
        for (bit, predicate) in masked_predicates(file, number(mask)?) {
            let sources = [
                packed,
                Source::Immediate(first_bit + bit),
                Source::Immediate(1),
            ];
            self.effects.assign(
                register_of(predicate)?,
                Operation::Extract,
                Type::U32,
                &sources,
            );
        }
        Some(())
    }
}

fn has_carry_out(roles: &Roles) -> bool {
    roles
        .leading
        .iter()
        .any(|predicate| predicate.register().and_then(register_of).is_some())
}

pub fn number(operand: &Operand) -> Option<u64> {
    match operand.value {
        Value::Integer(value) => Some(value as u64),
        _ => None,
    }
}

pub fn bitwise(modifier: &str) -> Option<Operation> {
    match modifier {
        "AND" => Some(Operation::AND),
        "OR" => Some(Operation::OR),
        "XOR" => Some(Operation::XOR),
        _ => None,
    }
}

/// The first bit of the part that `B2` or `H1` names.
pub fn byte_shift(selector: &str) -> Option<u64> {
    match selector {
        "B1" => Some(8),
        "B2" | "H1" => Some(16),
        "B3" => Some(24),
        _ => None,
    }
}

fn masked_predicates(file: &Operand, mask: u64) -> impl Iterator<Item = (u64, sass::Register)> {
    let is_uniform = matches!(&file.value, Value::Name(name) if name == "UPR");
    let file = if is_uniform {
        sass::File::UniformPredicate
    } else {
        sass::File::Predicate
    };
    let bits = (0..7u8).filter(move |bit| mask >> bit & 1 == 1);
    bits.map(move |bit| {
        (
            bit.into(),
            sass::Register {
                file,
                index: Some(bit),
            },
        )
    })
}
