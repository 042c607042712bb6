//! The names that a chunk declares, and those that it uses from outside. Names are kept as hashes.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    Register,
    Parameter,
    Variable,
    Label,
    Function,
}

/// Whether it is a range, and the hash of its name.
pub type Identity = (bool, u64);

#[derive(Clone, Copy)]
pub struct Key {
    pub name: u64,
    /// The name without the digits that end it. As in ptxas, `%r12` is never a member of `%r1<4>`.
    pub prefix: u32,
    /// What those digits say, or [`Key::NO_NUMBER`]; for a range, its count.
    pub number: u32,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub key: Key,
    pub kind: SymbolKind,
    pub is_range: bool,
    /// A prototype or an `.extern`, which may be repeated.
    pub is_tentative: bool,
    pub start: u32,
    pub length: u32,
    /// How many outer blocks were closed between the first of the statements and this name.
    pub closed: u32,
}

/// What some statements declare outside the blocks that they open, with offsets from their chunk's
/// start.
#[derive(Default)]
pub struct DeclaredNames {
    pub entries: Vec<Entry>,
    pub closed: u32,
    pub opened: u32,
}

/// What checking a chunk found, kept so that an edit elsewhere need not check it again.
#[derive(Default)]
pub struct ExternalUses {
    pub names: Vec<ExternalName>,
    pub has_duplicate: bool,
    pub has_unknown_opcode: bool,
    /// `#define`, `#include` or `#if`: names may come from anywhere, or be defined in two branches.
    pub has_preprocessor: bool,
}

pub struct ExternalName {
    pub key: Key,
    /// The statement to look the name up from, counted from the chunk's start. It is outside the
    /// chunk's own blocks.
    pub statement: u32,
    /// The key has the highest number that is used, as in `%r9`, so only a `%r<N>` declares all the
    /// uses.
    pub wants_range: bool,
}

impl Key {
    pub const NO_NUMBER: u32 = u32::MAX;

    pub fn of(name: &str) -> Self {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse().unwrap_or(Self::NO_NUMBER);
        Self {
            name: FxBuildHasher.hash_one(name),
            ..Self::of_range(prefix, number)
        }
    }

    pub fn of_range(prefix: &str, number: u32) -> Self {
        Self {
            name: 0,
            prefix: FxBuildHasher.hash_one(prefix) as u32,
            number,
        }
    }
}

impl Entry {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }

    pub fn identity(&self) -> Identity {
        (
            self.is_range,
            if self.is_range {
                self.key.prefix.into()
            } else {
                self.key.name
            },
        )
    }
}
