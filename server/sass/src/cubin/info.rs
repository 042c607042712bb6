//! The records of `.nv.info` and its kin, in which ptxas notes what a function needs.

/// What a record is about.
#[derive(Clone, Copy, PartialEq)]
pub struct Attribute(u8);

impl Attribute {
    /// In the module's section: pairs of a symbol and a value.
    pub const REGISTERS: Self = Self(0x2F);
    pub const FRAME_BYTES: Self = Self(0x11);
    /// With its callees. Only linked code has it.
    pub const STACK_BYTES: Self = Self(0x12);
    /// In a kernel's section.
    pub const MAX_THREADS: Self = Self(0x05);
    pub const REQUIRED_THREADS: Self = Self(0x10);
    pub const BARRIERS: Self = Self(0x4C);
    pub const PARAMETER_BANK: Self = Self(0x0A);
    pub const PARAMETER: Self = Self(0x17);
    /// In its place where the parameters take over 4 KB.
    pub const LARGE_PARAMETER: Self = Self(0x45);
    /// In `.nv.compat`: 1 for a target such as `sm_90a`.
    pub const IS_A_TARGET: Self = Self(0x09);
    /// In a function's section: pairs of a kind and an offset in its code.
    pub const ANNOTATIONS: Self = Self(0x55);
}

/// Only records of this format have bytes after their header. The others hold their value in its
/// last two bytes.
const SIZED: u8 = 4;
const SPILL: u32 = 1;

/// The values of one attribute's records. A record that is cut short ends the list.
pub fn values(mut section: &[u8], wanted: Attribute) -> impl Iterator<Item = &[u8]> {
    let records = std::iter::from_fn(move || {
        let (header, rest) = section.split_first_chunk::<4>()?;
        let length = if header[0] == SIZED {
            u16::from_le_bytes([header[2], header[3]])
        } else {
            0
        };
        let (bytes, rest) = rest.split_at_checked(length.into())?;
        section = rest;
        Some((
            Attribute(header[1]),
            if header[0] == SIZED {
                bytes
            } else {
                &header[2..]
            },
        ))
    });
    records
        .filter(move |(attribute, _)| *attribute == wanted)
        .map(|(_, value)| value)
}

/// The pairs of 32-bit numbers in one attribute's records.
pub fn pairs(section: &[u8], wanted: Attribute) -> impl Iterator<Item = (u32, u32)> {
    let pairs = values(section, wanted).flat_map(|value| value.as_chunks::<8>().0);
    pairs
        .map(|pair| u64::from_le_bytes(*pair))
        .map(|pair| (pair as u32, (pair >> 32) as u32))
}

/// The offsets of a function's spill stores and reloads. Older versions of ptxas list none.
pub fn spills(section: &[u8]) -> impl Iterator<Item = u32> {
    pairs(section, Attribute::ANNOTATIONS)
        .filter(|&(kind, _)| kind == SPILL)
        .map(|(_, offset)| offset)
}
