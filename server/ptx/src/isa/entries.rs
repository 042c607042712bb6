//! The entries of the table.

use std::cmp::Reverse;

/// What the table says of anything that it lists.
pub struct Description {
    pub summary: &'static str,
    pub requires: Option<Requirement>,
    /// PTX, of one or more lines.
    pub example: Option<String>,
    /// Its section at docs.nvidia.com.
    pub url: Option<String>,
}

/// The least that `ptxas` needs for the oldest form. Some modifiers and types need more.
#[derive(Clone, Copy)]
pub struct Requirement {
    /// Such as `7.8`.
    pub version: &'static str,
    /// Such as `sm_80`; `sm_10` is every target. With a letter (`sm_90a`), later targets may lack
    /// the feature.
    pub target: &'static str,
}

pub struct Instruction {
    /// The opcode and the modifiers that choose the operation, such as `cp.async.bulk`.
    pub name: &'static str,
    pub description: Description,
    /// Never empty. An instruction without operands has one form with none.
    pub forms: Vec<Form>,
    /// The documented modifiers, types included. Not every combination is valid.
    pub modifiers: Vec<Modifier>,
    /// Modifiers of which one must be present for this entry to apply; empty for the general entry.
    pub(super) only_with: Vec<&'static str>,
}

pub struct Form {
    pub operands: Vec<Operand>,
}

pub struct Operand {
    /// As a signature shows it: `d`, `d|p`, `[map, coords]`.
    pub name: String,
    pub meaning: &'static str,
    pub optional: bool,
}

pub struct Modifier {
    /// With its dot.
    pub name: &'static str,
    pub meaning: &'static str,
}

pub struct Directive {
    /// With its dot.
    pub name: &'static str,
    pub description: Description,
}

pub struct SpecialRegister {
    /// Such as `%laneid`, `%tid.x` or `WARP_SZ`.
    pub name: &'static str,
    /// Such as `.u32` or `.v4 .u32`.
    pub type_name: &'static str,
    pub description: Description,
}

impl Instruction {
    /// What a modifier, named with its dot, means on this instruction.
    pub fn modifier(&self, name: &str) -> Option<&Modifier> {
        self.modifiers.iter().find(|modifier| modifier.name == name)
    }

    /// How well this entry describes a mnemonic: first by the words of its name, then by how early
    /// they come. They need not be adjacent, as in `ld.global.ca.nc` and `mad.lo.cc`.
    pub(super) fn fit(&self, words: &[&str]) -> Option<(usize, Reverse<usize>)> {
        let has = |modifier: &&str| words.contains(&&modifier[1..]);
        if !self.only_with.is_empty() && !self.only_with.iter().any(has) {
            return None;
        }
        // `mma.sp::ordered_metadata` is an `mma.sp`.
        let position = |wanted| {
            words
                .iter()
                .position(|word| word.split("::").next() == Some(wanted))
        };
        let lateness = self.name.split('.').map(position).sum::<Option<usize>>()?;
        Some((self.name.split('.').count(), Reverse(lateness)))
    }
}
