//! PTX's integer instructions, over numbers that may be partly unknown.

use super::Doubt;
use super::arithmetic::{Arithmetic, Outcome};
use super::decode::{Integer, Product, Type};
use super::lanes::Lanes;
use super::number::{Base, Bitwise, Number, Unknown};

fn keeps_rows(how: Integer) -> bool {
    use Integer::*;
    matches!(
        how,
        Add | Subtract | Negate | Not | Multiply(_) | ShiftLeft | Bitwise(_) | Convert(_)
    )
}

impl Arithmetic {
    pub fn integer(&mut self, how: Integer, of: Type, operands: &[Number]) -> Outcome {
        let Type { bits, is_signed } = of;
        if let Some(number) = operands
            .iter()
            .find(|number| number.has_rows() && !keeps_rows(how))
        {
            return Err(self.doubt_of(number));
        }
        let result = match (how, operands) {
            (Integer::Add, [a, b]) => self.add(a, b)?,
            (Integer::Subtract, [a, b]) => self.subtract(a, b)?,
            (Integer::Negate, [a]) => self.subtract(&0.into(), a)?,
            (Integer::Not, [a]) => self.subtract(&(-1).into(), a)?,
            (Integer::Multiply(product), [a, b, addend @ ..]) => {
                let result = self.product(product, of, a, b)?;
                let sum = addend
                    .iter()
                    .try_fold(result, |sum, addend| self.add(&sum, addend))?;
                return Ok(sum.wrap(if product == Product::Wide {
                    2 * bits
                } else {
                    bits
                }));
            }
            (Integer::ShiftLeft, [a, count]) => self.shift_left(a, count)?,
            (Integer::ShiftRight, [a, count]) => {
                self.shift_right(&self.read(a, of)?, count, bits, is_signed)?
            }
            (Integer::Bitwise(how), [a, b]) => {
                self.bitwise(how, &a.clone().wrap(bits), &b.clone().wrap(bits))?
            }
            (Integer::SignOfEither, _) => {
                self.integer(Integer::Bitwise(Bitwise::Or), of, operands)?
            }
            (Integer::Divide | Integer::Remainder, [a, b]) => self.divide(how, of, a, b)?,
            (Integer::Extract, [a, position, length]) => {
                let (position, length) = self.field(position, length, bits)?;
                let shifted =
                    self.shift_right(&self.read(a, of)?, &position.into(), bits, is_signed)?;
                let field = self.bitwise(Bitwise::And, &shifted, &(!(-1_i64 << length)).into())?;
                if is_signed {
                    self.convert(
                        &field,
                        Type {
                            bits: length,
                            is_signed,
                        },
                        of,
                    )?
                } else {
                    field
                }
            }
            (Integer::Insert, [field, into, position, length]) => {
                let (position, length) = self.field(position, length, bits)?;
                let mask = !(-1_i64 << length) << position;
                let field = self.shift_left(field, &position.into())?;
                let field =
                    self.integer(Integer::Bitwise(Bitwise::And), of, &[field, mask.into()])?;
                let rest = self.integer(
                    Integer::Bitwise(Bitwise::And),
                    of,
                    &[into.clone(), (!mask).into()],
                )?;
                self.add(&field, &rest)?
            }
            (Integer::Convert(to), [a]) => return self.convert(a, of, to),
            _ => self.of_known(how, of, operands)?,
        };
        Ok(result.wrap(bits))
    }

    pub fn read(&self, number: &Number, of: Type) -> Outcome {
        self.extend(number.clone(), of.bits, of.is_signed)
    }

    fn convert(&mut self, number: &Number, from: Type, to: Type) -> Outcome {
        let result = self.read(&self.read(number, from)?, to)?;
        let unknown = result.unknown.map(|unknown| Unknown {
            base: if unknown.base == Base::Parameter {
                Base::None
            } else {
                unknown.base
            },
            is_natural: unknown.is_natural && from.bits.min(to.bits) >= 32,
            is_counter: unknown.is_counter,
            rows: unknown.rows,
            ..self
                .derived(result.alignment(), &[&result])
                .assuming(result.assumed())
        });
        Ok(Number { unknown, ..result })
    }

    fn product(&mut self, product: Product, of: Type, a: &Number, b: &Number) -> Outcome {
        let of = match product {
            Product::Low => {
                return self.multiply(&a.clone().wrap(of.bits), &b.clone().wrap(of.bits));
            }
            Product::High => {
                return self.of_known(Integer::Multiply(product), of, &[a.clone(), b.clone()]);
            }
            Product::Low24 => Type { bits: 24, ..of },
            Product::Wide => of,
        };
        self.multiply(&self.read(a, of)?, &self.read(b, of)?)
    }

    fn divide(&mut self, how: Integer, of: Type, a: &Number, b: &Number) -> Outcome {
        let a = self.read(a, of)?;
        let b = self.read(b, of)?;
        let power = self
            .constant(&b)
            .filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        match power.filter(|_| !of.is_signed || self.is_natural(&a)) {
            Some(power) if how == Integer::Remainder => {
                self.bitwise(Bitwise::And, &a, &(power - 1).into())
            }
            Some(power) => self.shift_right(
                &a,
                &i64::from(power.trailing_zeros()).into(),
                of.bits,
                false,
            ),
            None if b.unknown.is_none() && !b.offsets.all(self.live, |divisor| divisor != 0) => {
                Err(self.own_doubt())
            }
            None => self.of_known(how, of, &[a, b]),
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
        let unused = 64 - of.bits;
        let lane = |lane: usize| {
            let [a, b, c, d] = std::array::from_fn(|index| {
                let top = operands
                    .get(index)
                    .map_or(0, |operand| operand.offsets.get(lane))
                    << unused;
                if of.is_signed {
                    i128::from(top >> unused)
                } else {
                    i128::from(top as u64 >> unused)
                }
            });
            Some(match (how, operands.len()) {
                (Integer::Multiply(_), 2) => a.wrapping_mul(b) >> of.bits,
                (Integer::Divide, 2) => a.checked_div(b).unwrap_or(0),
                (Integer::Remainder, 2) => a.checked_rem(b).unwrap_or(0),
                (Integer::Minimum, 2) => a.min(b),
                (Integer::Maximum, 2) => a.max(b),
                (Integer::Absolute, 1) => a.abs(),
                (Integer::CountOnes, 1) => a.count_ones().into(),
                (Integer::LeadingZeros, 1) => {
                    i128::from((a as u64).leading_zeros()) - i128::from(unused)
                }
                (Integer::Reverse, 1) => ((a as u64).reverse_bits() >> unused).into(),
                (Integer::TruncateFloat, 1) if of.is_signed => {
                    (f32::from_bits(a as u32) as i32).into()
                }
                (Integer::TruncateFloat, 1) => (f32::from_bits(a as u32) as u32).into(),
                (Integer::Table, 4) => {
                    (0..8)
                        .filter(|row| d >> row & 1 == 1)
                        .fold(0, |result, row| {
                            let term =
                                |value: i128, bit: i32| if row & bit == 0 { !value } else { value };
                            result | term(a, 4) & term(b, 2) & term(c, 1)
                        })
                }
                (Integer::Permute, 3) => (0..4).fold(0, |result, place| {
                    let selector = c >> (4 * place);
                    let byte = (b << 32 | a) >> (8 * (selector & 7)) & 0xff;
                    result
                        | (if selector & 8 == 0 {
                            byte
                        } else {
                            (byte >> 7) * 0xff
                        }) << (8 * place)
                }),
                _ => return None,
            } as i64)
        };
        let first = lane(0).ok_or(self.own_doubt())?;
        let is_same = operands
            .iter()
            .all(|operand| matches!(operand.offsets, Lanes::Same(_)));
        Ok(if is_same {
            first.into()
        } else {
            Lanes::from_fn(|index| lane(index).unwrap_or(first)).into()
        })
    }

    fn own_doubt(&self) -> Doubt {
        Doubt::Value(self.statement)
    }
}
