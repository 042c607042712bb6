//! What stands in for the data that a kernel loads, and how it is computed with.

use super::value::{LANES, Value, mix, stand_in};
use crate::code::{Operation, Type};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Data {
    /// Floats from 1 to 2, on which library functions take their usual way.
    #[default]
    Usual,
    /// Floats of both signs from 1/8 to 8, so that branches on them go both ways.
    Varied,
    /// The same, but arithmetic on them gives a hash of the operation and its operands. So no
    /// difference is lost to rounding, an overflow or a maximum.
    Hashed,
}

impl Data {
    /// One word of it.
    pub(super) fn word(self, seed: u64) -> u32 {
        match self {
            Self::Usual => stand_in(seed) as u32,
            Self::Varied | Self::Hashed => varied(seed, Type::F32) as u32,
        }
    }
}

fn varied(seed: u64, ty: Type) -> u64 {
    let (fraction_bits, bias) = match ty {
        Type::F64 => (52, 1023),
        _ => (23, 127),
    };
    let bits = mix(seed);
    let exponent = bias - 3 + mix(bits) % 6;
    bits & (sign(ty) | ((1 << fraction_bits) - 1)) | exponent << fraction_bits
}

fn sign(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

/// Replaces the unknown lanes of a float's result. Moves, comparisons and conversions stay real.
pub(super) fn hash_unknown(
    operation: Operation,
    ty: Type,
    sources: [&Value; 3],
    result: &mut Value,
) {
    if !ty.is_float() {
        return;
    }
    let width = u64::MAX >> (64 - ty.bits());
    for lane in (0..LANES).filter(|lane| result.known >> lane & 1 == 0) {
        match hash(operation, ty, sources.map(|it| it.bits[lane] & width)) {
            Some(bits) => result.bits[lane] = bits,
            None => return,
        }
        result.is_uniform = false;
    }
}

/// Forms that a GPU computes to the same bits have one hash: operands in either order, a moved
/// sign, and an added zero. A fused product is not the same as a rounded one.
fn hash(operation: Operation, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    let sign = sign(ty);
    let of =
        |tag: u64, parts: &[u64]| varied(parts.iter().fold(tag, |hash, part| mix(hash) ^ part), ty);
    let sum = |a: u64, b: u64| match (a & !sign, b & !sign) {
        (_, 0) => a,
        (0, _) => b,
        _ => of(1, &[a.min(b), a.max(b)]),
    };
    Some(match operation {
        Operation::Add => sum(a, b),
        Operation::Subtract => sum(a, b ^ sign),
        Operation::MultiplyAdd => {
            let factors = [a & !sign, b & !sign];
            let product = of(2, &[factors[0].min(factors[1]), factors[0].max(factors[1])]);
            let product = product ^ (a ^ b) & sign;
            if c & !sign == 0 {
                product
            } else {
                of(3, &[product, c])
            }
        }
        Operation::Divide => of(4, &[a, b]),
        Operation::Minimum => of(5, &[a.min(b), a.max(b)]),
        Operation::Maximum => of(6, &[a.min(b), a.max(b)]),
        Operation::Function(function) => of(7, &[function as u64, a]),
        _ => return None,
    })
}
