//! Which accesses move doubles. Some compilers move them as bits, so their type is that of their
//! registers' other uses.

use ptx::syntax::{Instruction, Operand};
use rustc_hash::FxHashSet;

/// The registers that hold a double or half of one.
pub struct Doubles<'a>(FxHashSet<&'a str>);

impl<'a> Doubles<'a> {
    pub fn new(instructions: &[&'a Instruction]) -> Self {
        let mut doubles = Self(
            instructions
                .iter()
                .flat_map(|it| used_as_doubles(it))
                .collect(),
        );
        // Copies lead forwards to a store, and backwards to a load.
        for copy in instructions
            .iter()
            .chain(instructions.iter().rev())
            .filter(|it| is_copy(it))
        {
            let values = &copy.operands[..copy.operands.len().min(3)];
            if names(values).any(|name| doubles.0.contains(name)) {
                doubles.0.extend(names(values));
            }
        }
        doubles
    }

    pub fn are_moved_by(&self, access: &Instruction) -> bool {
        let mut values = access
            .operands
            .iter()
            .filter(|operand| !matches!(operand, Operand::Address(_)));
        let holds_double = |value: &Operand| {
            value
                .names()
                .iter()
                .any(|name| self.0.contains(&*name.text))
        };
        access.mnemonic().has("f64") || values.any(holds_double)
    }
}

fn used_as_doubles(instruction: &Instruction) -> impl Iterator<Item = &str> {
    let mnemonic = instruction.mnemonic();
    let operands = &instruction.operands[..];
    let (result, sources) = operands.split_at(operands.len().min(1));
    names(match mnemonic.opcode() {
        _ if !mnemonic.has("f64") => &[],
        "ld" | "st" | "atom" | "red" | "selp" => &[],
        "cvt" if mnemonic.0.ends_with(".f64") => sources,
        "cvt" => result,
        "setp" | "set" | "testp" => sources,
        _ => operands,
    })
}

fn is_copy(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic();
    matches!(mnemonic.opcode(), "mov" | "selp") && (mnemonic.has("b64") || mnemonic.has("f64"))
}

fn names(operands: &[Operand]) -> impl Iterator<Item = &str> {
    operands
        .iter()
        .flat_map(Operand::names)
        .map(|name| &*name.text)
}
