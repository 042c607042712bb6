//! PTX's integer instructions, over numbers that may be partly unknown.

use super::arithmetic::{Arithmetic, Outcome};
use super::lanes::Lanes;
use super::number::{Base, Bitwise, Number, Unknown};
use super::prediction::Doubt;
use crate::code::{Operation as Integer, Type};
use crate::dry_run::compute_known;

fn keeps_rows(how: Integer) -> bool {
    use Integer::{Add, Convert, MultiplyAdd, MultiplyWide, ShiftLeft, Subtract};
    matches!(
        how,
        Add | Subtract | MultiplyAdd | MultiplyWide | ShiftLeft | Convert(..) | Integer::NOT
    ) || Bitwise::of(how).is_some()
}

impl Arithmetic {
    pub fn integer(&mut self, how: Integer, of: Type, operands: &[Number]) -> Outcome {
        let bits = of.bits();
        let is_signed = of.is_signed();
        if let Some(number) = operands
            .iter()
            .find(|number| number.has_rows() && !keeps_rows(how))
        {
            return Err(self.doubt_of(number));
        }
        if let (Some(how), [a, b]) = (Bitwise::of(how), operands) {
            let result = self.bitwise(how, &a.clone().wrap(bits), &b.clone().wrap(bits))?;
            return Ok(result.wrap(bits));
        }
        let result = match (how, operands) {
            (Integer::Add, [a, b]) => self.add(a, b)?,
            (Integer::Subtract, [a, b]) => self.subtract(a, b)?,
            (Integer::NOT, [a]) => self.subtract(&(-1).into(), a)?,
            (Integer::MultiplyAdd | Integer::MultiplyWide, [a, b, addend @ ..]) => {
                let result = match how {
                    Integer::MultiplyWide => {
                        self.multiply(&self.read(a, of)?, &self.read(b, of)?)?
                    }
                    _ => self.multiply(&a.clone().wrap(bits), &b.clone().wrap(bits))?,
                };
                let sum = addend
                    .iter()
                    .try_fold(result, |sum, addend| self.add(&sum, addend))?;
                return Ok(sum.wrap(if how == Integer::MultiplyWide {
                    2 * bits
                } else {
                    bits
                }));
            }
            (Integer::ShiftLeft, [a, count]) => self.shift_left(a, count)?,
            (Integer::ShiftRight, [a, count]) => {
                self.shift_right(&self.read(a, of)?, count, bits, is_signed)?
            }
            (Integer::Divide | Integer::Remainder, [a, b]) => self.divide(how, of, a, b)?,
            (Integer::Extract, [a, position, length]) => {
                let (position, length) = self.field(position, length, bits)?;
                let shifted =
                    self.shift_right(&self.read(a, of)?, &position.into(), bits, is_signed)?;
                let field = self.bitwise(Bitwise::And, &shifted, &(!(-1_i64 << length)).into())?;
                if is_signed {
                    self.convert(&field, of.with_bits(length), of)?
                } else {
                    field
                }
            }
            (Integer::Convert(to, _), [a]) if !of.is_float() => return self.convert(a, of, to),
            _ => self.of_known(how, of, operands)?,
        };
        Ok(result.wrap(bits))
    }

    pub fn read(&self, number: &Number, of: Type) -> Outcome {
        self.extend(number.clone(), of.bits(), of.is_signed())
    }

    fn convert(&mut self, number: &Number, from: Type, to: Type) -> Outcome {
        let result = self.read(&self.read(number, from)?, to)?;
        let unknown = result.unknown.map(|unknown| Unknown {
            base: if unknown.base == Base::Parameter {
                Base::None
            } else {
                unknown.base
            },
            is_natural: unknown.is_natural && from.bits().min(to.bits()) >= 32,
            is_counter: unknown.is_counter,
            rows: unknown.rows,
            ..self
                .derived(result.alignment(), &[&result])
                .assuming(result.assumed())
        });
        Ok(Number { unknown, ..result })
    }

    fn divide(&mut self, how: Integer, of: Type, a: &Number, b: &Number) -> Outcome {
        let a = self.read(a, of)?;
        let b = self.read(b, of)?;
        let power = self
            .constant(&b)
            .filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        let is_natural = !of.is_signed() || self.is_natural(&a);
        match power {
            Some(power) if is_natural && how == Integer::Remainder => {
                self.bitwise(Bitwise::And, &a, &(power - 1).into())
            }
            Some(power) if is_natural => self.shift_right(
                &a,
                &i64::from(power.trailing_zeros()).into(),
                of.bits(),
                false,
            ),
            _ if b.unknown.is_none() && !b.offsets.all(self.live, |divisor| divisor != 0) => {
                Err(self.own_doubt())
            }
            _ => self.of_known(how, of, &[a, b]),
        }
    }

    /// The position and length of a bit field that lies inside its register.
    fn field(&self, position: &Number, length: &Number, bits: u32) -> Result<(i64, u32), Doubt> {
        match (self.constant(position), self.constant(length)) {
            (Some(position @ 0..64), Some(length @ 1..64))
                if position + length <= i64::from(bits) =>
            {
                Ok((position, length as u32))
            }
            _ => Err(self.own_doubt()),
        }
    }

    /// The operations that need every bit of their operands.
    fn of_known(&self, how: Integer, of: Type, operands: &[Number]) -> Outcome {
        if let Some(unknown) = operands
            .iter()
            .rev()
            .find(|operand| operand.unknown.is_some())
        {
            return Err(unknown.doubt());
        }
        let sources = std::array::from_fn(|index| {
            let lanes = operands
                .get(index)
                .map(|operand| operand.offsets.to_array());
            lanes.unwrap_or_default().map(|value| value as u64)
        });
        let result = compute_known(how, of, sources);
        let is_same = |operand: &Number| matches!(operand.offsets, Lanes::Same(_));
        Ok(if operands.iter().all(is_same) {
            (result[0] as i64).into()
        } else {
            Lanes::from_fn(|lane| result[lane] as i64).into()
        })
    }

    fn own_doubt(&self) -> Doubt {
        Doubt::Value(self.statement)
    }
}
