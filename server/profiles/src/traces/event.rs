//! One event in Chrome's trace format, with the arguments that profilers of GPUs give it.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Texts stay bytes: they are compared more often than kept, and a user's label need not be UTF-8.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
pub struct Event<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, [u8]>,
    #[serde(borrow)]
    pub cat: Cow<'a, [u8]>,
    #[serde(borrow)]
    pub name: Cow<'a, [u8]>,
    pub pid: Field,
    pub tid: Field,
    pub ts: Field,
    pub dur: Field,
    #[serde(borrow)]
    pub args: Option<Arguments<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event's arguments")]
pub struct Arguments<'a> {
    pub device: Field,
    pub correlation: Field,
    pub grid: Field,
    pub block: Field,
    #[serde(rename = "registers per thread")]
    pub registers: Field,
    #[serde(rename = "shared memory")]
    pub shared_bytes: Field,
    #[serde(borrow)]
    pub kernel_file: Cow<'a, [u8]>,
    /// This and the rest are XLA's, which JAX and TensorFlow record through.
    #[serde(borrow)]
    pub kernel_details: Option<Text<'a>>,
    #[serde(borrow)]
    pub hlo_op: Option<Text<'a>>,
    pub memcpy_details: Option<IgnoredAny>,
    pub memset_details: Option<IgnoredAny>,
}

/// serde borrows for a `Cow` only where it is a field's whole type.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// One key has different types in different events: `grid` is a list for a kernel and a text for an
/// operator.
#[derive(Default, Clone, Copy)]
pub enum Field {
    Number(f64),
    Shape([u64; 3]),
    /// Its hash.
    Text(u64),
    #[default]
    Other,
}

impl Event<'_> {
    /// Its start and its duration.
    pub fn span_ns(&self) -> Option<(u64, u64)> {
        self.ts.nanoseconds().zip(self.dur.nanoseconds())
    }

    /// It differs between the processes of a trace that was merged from several.
    pub fn thread(&self) -> u64 {
        FxBuildHasher.hash_one((self.pid.identity(), self.tid.identity()))
    }
}

impl Field {
    fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) if number >= 0.0 => Some(number),
            _ => None,
        }
    }

    pub fn count<T: TryFrom<u64>>(self) -> Option<T> {
        T::try_from(self.number()? as u64).ok()
    }

    /// From microseconds. A time since 1970 would lose digits if it were scaled whole.
    pub fn nanoseconds(self) -> Option<u64> {
        let time = self.number()?;
        (time as u64)
            .checked_mul(1000)?
            .checked_add((time.fract() * 1000.0).round() as u64)
    }

    pub fn shape(self) -> Option<[u64; 3]> {
        if let Self::Shape(sides) = self {
            Some(sides)
        } else {
            None
        }
    }

    pub fn identity(self) -> u64 {
        match self {
            Self::Number(number) => number.to_bits(),
            Self::Text(hash) => hash,
            _ => 0,
        }
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor)
    }
}

/// An untagged enum would do the same, and copy each value first.
struct FieldVisitor;

impl<'de> Visitor<'de> for FieldVisitor {
    type Value = Field;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Field, E> {
        Ok(Field::Number(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Field, E> {
        Ok(Field::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Field, E> {
        Ok(Field::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Field, E> {
        Ok(Field::Text(FxBuildHasher.hash_one(text)))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Field, E> {
        Ok(Field::Other)
    }

    fn visit_unit<E>(self) -> Result<Field, E> {
        Ok(Field::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Field, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Field::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Field, A::Error> {
        let mut sides = [None; 3];
        let mut length = 0;
        while let Some(item) = items.next_element::<Field>()? {
            if let Some(side) = sides.get_mut(length) {
                *side = item.count();
            }
            length += 1;
        }
        Ok(match (sides, length) {
            ([Some(x), Some(y), Some(z)], 3) => Field::Shape([x, y, z]),
            _ => Field::Other,
        })
    }
}
