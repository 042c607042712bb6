//! Holds single words against each other, where different blocks may have written them.

use std::collections::BTreeMap;

use super::{Word, Writes, buffer_of};
use crate::code::{Access, Type};
use crate::equivalence::Precision;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Total {
    Nothing,
    Integer(u64),
    Float(f64),
    /// Some atomic was no sum.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Match {
    Equal,
    /// Both look like floats. The error is a share of the value, or of the usual size of the
    /// buffer's values if that is larger.
    Floats {
        values: [f64; 2],
        error: f64,
    },
    Unequal,
    /// Atomics were at work whose result is not known.
    Unknown,
}

impl Total {
    pub(super) fn of(access: &Access, bits: u64) -> Self {
        match access.element {
            _ if !access.is_sum => Self::Unknown,
            Type::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Type::F64 => Self::Float(f64::from_bits(bits)),
            // At the top, so that the sum wraps as it does in memory.
            Type::Unsigned(width @ (32 | 64)) | Type::Signed(width @ (32 | 64)) => {
                Self::Integer(bits << (64 - width))
            }
            _ => Self::Unknown,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, total) | (total, Self::Nothing) => total,
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a.wrapping_add(b)),
            (Self::Float(a), Self::Float(b)) => Self::Float(a + b),
            _ => Self::Unknown,
        }
    }
}

impl Writes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The lowest first.
    pub fn addresses(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.0.keys().copied()
    }

    /// Those in the same buffer as `address`.
    pub fn addresses_beside(&self, address: u64) -> impl Iterator<Item = u64> {
        self.addresses()
            .filter(move |&own| buffer_of(own) == buffer_of(address))
    }

    pub fn has_atomics(&self) -> bool {
        self.0.values().any(|word| word.total != Total::Nothing)
    }

    /// Adds those of another block. False if the result depends on which of them runs first.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let mut is_settled = true;
        for (&address, new) in &other.0 {
            let Some(own) = self.0.get_mut(&address) else {
                self.0.insert(address, *new);
                continue;
            };
            is_settled &= (own.total == Total::Nothing) == (new.total == Total::Nothing);
            for (own, new) in own.content.bytes.iter_mut().zip(new.content.bytes) {
                is_settled &= own.is_none() || new.is_none() || *own == new;
                *own = own.or(new);
            }
            let (count, sum) = own.content.atomics;
            let (more, added) = new.content.atomics;
            own.content.atomics = (count + more, sum.wrapping_add(added));
            own.total = own.total.plus(new.total);
        }
        is_settled
    }

    /// For each address that both have written.
    pub fn matches(&self, other: &Self, precision: Precision) -> Vec<(u64, Match)> {
        let usual_sizes = self.usual_sizes();
        let common = self.addresses().filter(|it| other.0.contains_key(it));
        let with_match = |address| {
            let found = self.match_at(other, address, precision, &usual_sizes);
            (address, found)
        };
        common.map(with_match).collect()
    }

    fn match_at(
        &self,
        other: &Self,
        address: u64,
        precision: Precision,
        usual_sizes: &BTreeMap<u64, f64>,
    ) -> Match {
        let old = &self.0[&address];
        let new = &other.0[&address];
        let floats = |old: f64, new: f64| {
            let usual = usual_sizes.get(&buffer_of(address)).unwrap_or(&0.0);
            Match::Floats {
                values: [old, new],
                error: (old - new).abs() / old.abs().max(*usual).max(f64::MIN_POSITIVE),
            }
        };
        let has_same_bytes = old.content.bytes == new.content.bytes;
        match (old.total, new.total) {
            (Total::Nothing, Total::Nothing) if has_same_bytes => Match::Equal,
            (Total::Nothing, Total::Nothing) if precision == Precision::Exact => Match::Unequal,
            (Total::Nothing, Total::Nothing) if old.is_nan() && new.is_nan() => Match::Equal,
            (Total::Nothing, Total::Nothing) => {
                match self.number_at(address).zip(other.number_at(address)) {
                    Some((old, new)) => floats(old, new),
                    None => Match::Unequal,
                }
            }
            _ if !has_same_bytes => Match::Unknown,
            (Total::Integer(old), Total::Integer(new)) if old == new => Match::Equal,
            (Total::Integer(_), Total::Integer(_)) => Match::Unequal,
            (Total::Float(_), Total::Float(_)) if old.content == new.content => Match::Equal,
            (Total::Float(old), Total::Float(new)) if precision == Precision::Rounded => {
                floats(old, new)
            }
            _ => Match::Unknown,
        }
    }

    /// The float there, or the double that it is a half of.
    fn number_at(&self, address: u64) -> Option<f64> {
        let half = |address| {
            let word: &Word = self.0.get(&address).filter(|it| it.may_be_double)?;
            let [a, b, c, d] = word.content.bytes;
            Some(u64::from(u32::from_le_bytes([a?, b?, c?, d?])))
        };
        self.0[&address].float().or_else(|| {
            let value = f64::from_bits(half(address & !7)? | half(address | 4)? << 32);
            (value.is_normal() || value == 0.0).then_some(value)
        })
    }
}
