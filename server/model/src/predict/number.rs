//! Integers as a known offset for each lane from an unknown that the whole warp shares.

use super::fingerprint::fingerprint;
use super::lanes::Lanes;
use super::prediction::Doubt;
use crate::code::{Operation, Space};

/// Pointer parameters are taken as aligned to 2 to this power.
const POINTER_ALIGNMENT: u32 = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Number {
    /// Meaningful only for the lanes that ran the write.
    pub offsets: Lanes,
    pub unknown: Option<Unknown>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unknown {
    /// Equal only for the same value. Later ones are larger.
    pub id: u32,
    /// Of how it was computed: equal in two warps only if they have the same value.
    pub history: u32,
    /// The statement that brought it in.
    pub origin: u32,
    /// It is a multiple of 2 to this power, not counting a [`Base::Parameter`].
    pub alignment: u32,
    /// The same if strides and offsets in bytes are round numbers.
    pub assumed: u32,
    /// It differs between lanes by multiples of a stride, which this entry of the arithmetic's rows
    /// tells.
    pub rows: Option<u32>,
    pub base: Base,
    /// No lane's whole number is negative.
    pub is_natural: bool,
    /// It follows from the launch's arguments and the block index alone, as the bound of an array
    /// does.
    pub is_size: bool,
    /// A loop counts it up or down by constants.
    pub is_counter: bool,
    /// The lanes share it only in a warp that no bounds check cuts in two.
    pub needs_whole_warp: bool,
}

/// What an address points into.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    None,
    /// A 64-bit parameter, which only its use as an address shows to be a pointer.
    Parameter,
    Global,
    Shared,
    Constant,
    /// The kernel's parameters themselves.
    Arguments,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bitwise {
    And,
    Or,
    Xor,
}

impl Base {
    /// `None` for memory that each lane has to itself, or that has no addresses.
    pub fn of(space: Space) -> Option<Self> {
        match space {
            Space::Global => Some(Self::Global),
            Space::Shared => Some(Self::Shared),
            Space::Constant => Some(Self::Constant),
            Space::Parameter => Some(Self::Arguments),
            Space::Local | Space::Generic | Space::Texture => None,
        }
    }
}

impl Bitwise {
    pub fn of(operation: Operation) -> Option<Self> {
        match operation {
            Operation::AND => Some(Self::And),
            Operation::OR => Some(Self::Or),
            Operation::XOR => Some(Self::Xor),
            _ => None,
        }
    }
}

impl Unknown {
    pub fn assuming(self, alignment: u32) -> Self {
        Self {
            assumed: alignment.clamp(self.alignment, 64),
            ..self
        }
    }
}

impl Number {
    pub fn id(&self) -> Option<u32> {
        self.unknown.map(|unknown| unknown.id)
    }

    pub fn base(&self) -> Base {
        self.unknown.map_or(Base::None, |unknown| unknown.base)
    }

    /// Of the unknown, as a plain integer.
    pub fn alignment(&self) -> u32 {
        self.unknown.map_or(64, |unknown| {
            if unknown.base == Base::Parameter {
                0
            } else {
                unknown.alignment
            }
        })
    }

    /// The same, if strides are round numbers.
    pub fn assumed(&self) -> u32 {
        self.unknown.map_or(64, |unknown| {
            if unknown.base == Base::Parameter {
                0
            } else {
                unknown.assumed
            }
        })
    }

    pub fn has_rows(&self) -> bool {
        self.unknown.is_some_and(|unknown| unknown.rows.is_some())
    }

    pub fn is_size(&self) -> bool {
        self.unknown.is_some_and(|unknown| unknown.is_size)
    }

    pub fn needs_whole_warp(&self) -> bool {
        self.unknown.is_some_and(|unknown| unknown.needs_whole_warp)
    }

    pub fn for_whole_warps(self) -> Self {
        Self {
            unknown: self.unknown.map(|unknown| Unknown {
                needs_whole_warp: true,
                ..unknown
            }),
            ..self
        }
    }

    /// Equal in two warps only if their first lanes have the same value.
    pub fn history(&self, live: u32) -> u64 {
        fingerprint((
            self.offsets.first(live),
            self.unknown.map(|unknown| unknown.history),
        ))
    }

    pub fn doubt(&self) -> Doubt {
        Doubt::Value(self.origin())
    }

    pub fn origin(&self) -> u32 {
        self.unknown.map_or(0, |unknown| unknown.origin)
    }

    /// The same number, now that it is known to be an address in `base`.
    pub fn pointing_into(mut self, base: Base) -> Self {
        if let Some(unknown) = &mut self.unknown {
            if unknown.base == Base::Parameter {
                let of_pointer = if base == Base::Global {
                    POINTER_ALIGNMENT
                } else {
                    0
                };
                unknown.alignment = unknown.alignment.min(of_pointer);
                unknown.assumed = unknown.assumed.min(of_pointer);
            }
            unknown.base = base;
        }
        self
    }

    /// With each offset at a multiple of this power of two.
    pub fn rounded_down(self, bytes: u32) -> Self {
        Self {
            offsets: self.offsets.map(|offset| offset & -i64::from(bytes)),
            ..self
        }
    }

    /// Keeps the low bits, extended by their sign.
    pub fn wrap(mut self, bits: u32) -> Self {
        if self.alignment() >= bits {
            self.unknown = None;
        }
        let wrap = |value: i64| value << (64 - bits) >> (64 - bits);
        let is_wrapped = match &self.offsets {
            _ if bits == 64 => true,
            Lanes::Same(value) => wrap(*value) == *value,
            Lanes::Each(values) => {
                values
                    .iter()
                    .fold(0, |all, value| all | value.wrapping_add(1 << (bits - 1)))
                    >> bits
                    == 0
            }
        };
        if is_wrapped {
            self
        } else {
            Self {
                offsets: self.offsets.map(wrap),
                ..self
            }
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Lanes::Same(value).into()
    }
}

impl From<Lanes> for Number {
    fn from(offsets: Lanes) -> Self {
        Self {
            offsets,
            unknown: None,
        }
    }
}

impl From<Unknown> for Number {
    fn from(unknown: Unknown) -> Self {
        Self {
            offsets: Lanes::Same(0),
            unknown: Some(unknown),
        }
    }
}
