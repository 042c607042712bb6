//! The meaning of each operation.

use super::value::{LANES, Value, lanes_of, mix, stand_in};
use crate::code::{Exchange, Function, Operation, Rounding, Shuffle, Type};

pub fn compute(operation: Operation, ty: Type, sources: [&Value; 3], result: &mut Value) {
    result.is_uniform = sources.iter().all(|source| source.is_uniform);
    result.known = known_lanes(operation, ty, sources);
    let lanes = Lanes { sources, result };
    match operation {
        Operation::Move => lanes.map(|a, _, _| a & mask(ty)),
        Operation::Select => lanes.map(|a, b, c| (if c != 0 { a } else { b }) & mask(ty)),
        Operation::Opaque(tag) => {
            lanes.map(|a, b, c| stand_in(mix(mix(mix(tag.into()) ^ a) ^ b) ^ c) & mask(ty))
        }
        Operation::ToGeneric(space) => lanes.map(|a, _, _| a.wrapping_add(space.window())),
        Operation::FromGeneric(space) => lanes.map(|a, _, _| a.wrapping_sub(space.window())),
        Operation::Convert(to, rounding) => lanes.map(|a, _, _| convert(a, ty, to, rounding)),
        _ if ty == Type::F32 => compute_floats(
            operation,
            lanes,
            |bits| f32::from_bits(bits as u32).into(),
            single,
        ),
        _ if ty == Type::F64 => compute_floats(operation, lanes, f64::from_bits, f64::to_bits),
        _ => compute_integers(operation, ty, lanes),
    }
}

/// For sources whose bits are all known.
pub fn compute_known(operation: Operation, ty: Type, sources: [[u64; LANES]; 3]) -> [u64; LANES] {
    let sources = sources.map(|bits| Value::by_lane(|lane| bits[lane]));
    let mut result = Value::UNKNOWN;
    compute(operation, ty, sources.each_ref(), &mut result);
    result.bits
}

struct Lanes<'a> {
    sources: [&'a Value; 3],
    result: &'a mut Value,
}

impl Lanes<'_> {
    fn map(self, function: impl Fn(u64, u64, u64) -> u64) {
        let [a, b, c] = self.sources.map(|source| &source.bits);
        if self.result.is_uniform {
            self.result.bits.fill(function(a[0], b[0], c[0]));
            return;
        }
        for lane in 0..LANES {
            self.result.bits[lane] = function(a[lane], b[lane], c[lane]);
        }
    }
}

fn known_lanes(operation: Operation, ty: Type, [a, b, c]: [&Value; 3]) -> u32 {
    let all = a.known & b.known & c.known;
    match operation {
        Operation::Opaque(_) => 0,
        _ if all == u32::MAX => all,
        Operation::Select => c.known & (a.known & c.truth() | b.known & !c.truth()),
        // False and anything is false.
        Operation::Logic(table) if ty == Type::Predicate => {
            let mut can_be = [0, 0];
            for row in 0..8 {
                let allows = |source: &Value, bit: u8| {
                    !source.known | source.truth() ^ if row & bit == 0 { u32::MAX } else { 0 }
                };
                can_be[usize::from(table >> row & 1)] |= allows(a, 4) & allows(b, 2) & allows(c, 1);
            }
            can_be[0] ^ can_be[1]
        }
        _ => all,
    }
}

fn mask(ty: Type) -> u64 {
    u64::MAX >> (64 - ty.bits())
}

/// Extends a value of this type to 64 bits.
pub fn extender(ty: Type) -> impl Fn(u64) -> u64 + Copy {
    let mask = mask(ty);
    let sign = if matches!(ty, Type::Signed(_)) {
        1 << (ty.bits() - 1)
    } else {
        0
    };
    move |bits| (bits & mask ^ sign).wrapping_sub(sign)
}

fn compute_integers(operation: Operation, ty: Type, lanes: Lanes) {
    let bits = ty.bits();
    let mask = mask(ty);
    let extend = extender(ty);
    let is_signed = matches!(ty, Type::Signed(_));
    let number = move |value| {
        if is_signed {
            i128::from(extend(value) as i64)
        } else {
            extend(value).into()
        }
    };
    // Orders the values of the type as unsigned numbers.
    let rank = move |value: u64| value & mask ^ u64::from(is_signed) << (bits - 1);
    let amount = |value: u64| (value as u32).min(64);
    match operation {
        Operation::Add => lanes.map(|a, b, c| a.wrapping_add(b).wrapping_add(c) & mask),
        Operation::Subtract => lanes.map(|a, b, _| a.wrapping_sub(b) & mask),
        Operation::MultiplyAdd => lanes.map(|a, b, c| a.wrapping_mul(b).wrapping_add(c) & mask),
        Operation::MultiplyWide => {
            let wide = u64::MAX >> 64u32.saturating_sub(2 * bits);
            lanes.map(|a, b, c| extend(a).wrapping_mul(extend(b)).wrapping_add(c) & wide);
        }
        Operation::MultiplyHigh => {
            lanes.map(|a, b, c| {
                ((number(a).wrapping_mul(number(b)) >> bits) as u64).wrapping_add(c) & mask
            });
        }
        Operation::Divide => {
            lanes.map(|a, b, _| number(a).checked_div(number(b)).unwrap_or(-1) as u64 & mask)
        }
        Operation::Remainder => {
            lanes.map(|a, b, _| number(a).checked_rem(number(b)).unwrap_or(-1) as u64 & mask)
        }
        Operation::Minimum => lanes.map(|a, b, _| (if rank(a) < rank(b) { a } else { b }) & mask),
        Operation::Maximum => lanes.map(|a, b, _| (if rank(a) < rank(b) { b } else { a }) & mask),
        Operation::Absolute => lanes.map(|a, _, _| number(a).unsigned_abs() as u64 & mask),
        Operation::ShiftLeft => lanes.map(|a, b, _| a.unbounded_shl(amount(b)) & mask),
        Operation::ShiftRight if is_signed => {
            lanes.map(|a, b, _| (extend(a) as i64 >> amount(b).min(63)) as u64 & mask)
        }
        Operation::ShiftRight => lanes.map(|a, b, _| (a & mask).unbounded_shr(amount(b))),
        Operation::Logic(table) => {
            let rows: [u64; 8] = std::array::from_fn(|row| u64::from(table >> row & 1) * mask);
            let pick = |by: u64, zero: u64, one: u64| zero ^ by & (zero ^ one);
            lanes.map(|a, b, c| {
                let half = |row: usize| {
                    pick(
                        b,
                        pick(c, rows[row], rows[row + 1]),
                        pick(c, rows[row + 2], rows[row + 3]),
                    )
                };
                pick(a, half(0), half(4))
            });
        }
        Operation::Compare(comparison) => lanes.map(|a, b, _| {
            let (a, b) = (rank(a), rank(b));
            u64::from(
                comparison.less & (a < b)
                    | comparison.equal & (a == b)
                    | comparison.greater & (a > b),
            )
        }),
        Operation::Pack => lanes.map(|a, b, _| a & 0xFFFF_FFFF | b << 32),
        Operation::Extract => lanes.map(|a, b, c| {
            let field = (number(a) >> amount(b & 0xFF)) as u64;
            match amount(c & 0xFF) as u8 {
                0 => 0,
                length if is_signed => extender(Type::Signed(length))(field) & mask,
                length => extender(Type::Unsigned(length))(field),
            }
        }),
        Operation::Permute => lanes.map(permute),
        Operation::CountOnes => lanes.map(|a, _, _| (a & mask).count_ones().into()),
        Operation::HighestBit => lanes.map(|a, _, _| {
            let magnitude = if number(a) < 0 { !a } else { a };
            (magnitude & mask)
                .checked_ilog2()
                .unwrap_or(u32::MAX)
                .into()
        }),
        Operation::ReverseBits => lanes.map(|a, _, _| a.reverse_bits() >> (64 - bits)),
        _ => *lanes.result = Value::UNKNOWN,
    }
}

fn permute(low: u64, high: u64, selectors: u64) -> u64 {
    let bytes = (low & 0xFFFF_FFFF | high << 32).to_le_bytes();
    let chosen = [0, 4, 8, 12].map(|shift| {
        let selector = selectors >> shift;
        let byte = bytes[selector as usize & 7];
        if selector & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        }
    });
    u32::from_le_bytes(chosen).into()
}

fn single(value: f64) -> u64 {
    (value as f32).to_bits().into()
}

fn compute_floats(
    operation: Operation,
    lanes: Lanes,
    read: impl Fn(u64) -> f64,
    write: impl Fn(f64) -> u64,
) {
    match operation {
        Operation::Add => lanes.map(|a, b, _| write(read(a) + read(b))),
        Operation::Subtract => lanes.map(|a, b, _| write(read(a) - read(b))),
        Operation::MultiplyAdd => lanes.map(|a, b, c| write(read(a).mul_add(read(b), read(c)))),
        Operation::Divide => lanes.map(|a, b, _| write(read(a) / read(b))),
        Operation::Minimum => lanes.map(|a, b, _| write(read(a).min(read(b)))),
        Operation::Maximum => lanes.map(|a, b, _| write(read(a).max(read(b)))),
        Operation::Absolute => lanes.map(|a, _, _| write(read(a).abs())),
        Operation::Compare(comparison) => {
            lanes.map(|a, b, _| comparison.holds(read(a).partial_cmp(&read(b))).into())
        }
        Operation::Function(function) => lanes.map(|a, _, _| write(apply(function, read(a)))),
        _ => *lanes.result = Value::UNKNOWN,
    }
}

fn apply(function: Function, value: f64) -> f64 {
    match function {
        Function::Reciprocal => value.recip(),
        Function::SquareRoot => value.sqrt(),
        Function::ReciprocalRoot => value.sqrt().recip(),
        Function::Exp2 => value.exp2(),
        Function::Log2 => value.log2(),
        Function::Sine => value.sin(),
        Function::Cosine => value.cos(),
        Function::Tanh => value.tanh(),
    }
}

fn convert(bits: u64, from: Type, to: Type, rounding: Rounding) -> u64 {
    let mut value = match from {
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits),
        _ if !to.is_float() => return extender(from)(bits) & mask(to),
        Type::Signed(_) => extender(from)(bits) as i64 as f64,
        _ => extender(from)(bits) as f64,
    };
    if from == to || !to.is_float() {
        value = match rounding {
            Rounding::Nearest => value.round_ties_even(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        };
    }
    match to {
        Type::F64 => value.to_bits(),
        Type::F32 => narrow(value, rounding).to_bits().into(),
        Type::Signed(_) => {
            let most = (mask(to) >> 1) as i64;
            (value as i64).clamp(-most - 1, most) as u64 & mask(to)
        }
        _ => (value as u64).min(mask(to)),
    }
}

fn narrow(value: f64, rounding: Rounding) -> f32 {
    let nearest = value as f32;
    let goes_up = rounding == Rounding::Up || rounding == Rounding::Zero && value < 0.0;
    match rounding {
        Rounding::Nearest => nearest,
        _ if goes_up && f64::from(nearest) < value => nearest.next_up(),
        _ if !goes_up && f64::from(nearest) > value => nearest.next_down(),
        _ => nearest,
    }
}

/// Among the running `lanes`. A lane that reads one that does not run gets an unknown value.
pub fn exchange(exchange: Exchange, [a, b, c]: [&Value; 3], lanes: u32) -> Value {
    let all_known = if lanes & !a.known == 0 { u32::MAX } else { 0 };
    let partner = |mode, lane| shuffle_source(mode, lane, b.bits[lane], c.bits[lane]);
    match exchange {
        Exchange::Shuffle(mode) => {
            let mut known = 0;
            let value = Value::by_lane(|lane| {
                let source = partner(mode, lane).unwrap_or(lane);
                known |= ((a.known & lanes) >> source & 1) << lane;
                a.bits[source]
            });
            Value {
                known: known & b.known & c.known,
                ..value
            }
        }
        Exchange::ShuffleInRange(mode) => Value {
            known: b.known & c.known,
            ..Value::by_lane(|lane| partner(mode, lane).is_some().into())
        },
        Exchange::Ballot => Value::uniform((a.truth() & lanes).into(), all_known),
        Exchange::Reduce(operation, ty) => {
            let joined = lanes_of(lanes)
                .map(|lane| a.bits[lane])
                .reduce(|left, right| {
                    let mut result = Value::UNKNOWN;
                    compute(
                        operation,
                        ty,
                        [
                            &Value::uniform(left, 0),
                            &Value::uniform(right, 0),
                            &Value::UNKNOWN,
                        ],
                        &mut result,
                    );
                    result.bits[0]
                });
            Value::uniform(joined.unwrap_or(0), all_known)
        }
        Exchange::Match => {
            let equals = |own: usize| {
                lanes_of(lanes)
                    .filter(|&lane| a.bits[lane] == a.bits[own])
                    .map(|lane| 1 << lane)
                    .sum()
            };
            Value {
                known: all_known,
                ..Value::by_lane(equals)
            }
        }
    }
}

/// The lane that `lane` reads, by the rule of `shfl`. `None` if that is out of range.
pub fn shuffle_source(mode: Shuffle, lane: usize, distance: u64, clamp: u64) -> Option<usize> {
    let distance = distance as usize & 31;
    let segment = clamp as usize >> 8 & 31;
    let bound = lane & segment | clamp as usize & 31 & !segment;
    match mode {
        Shuffle::Up => lane.checked_sub(distance).filter(|&source| source >= bound),
        Shuffle::Down => Some(lane + distance).filter(|&source| source <= bound),
        Shuffle::Butterfly => Some(lane ^ distance).filter(|&source| source <= bound),
        Shuffle::Index => {
            Some(lane & segment | distance & !segment).filter(|&source| source <= bound)
        }
    }
}
