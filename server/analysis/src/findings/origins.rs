//! Which variable or parameter each address of a kernel's PTX comes from.

use ptx::syntax::{Instruction, Operand};
use rustc_hash::{FxHashMap, FxHashSet};
use sass::cubin::{Memory, Operation};

use super::site::Site;

/// The symbol for each register, or `None` where several meet in it.
pub struct Origins<'a> {
    registers: FxHashMap<&'a str, Option<&'a str>>,
    written: FxHashSet<&'a str>,
}

impl<'a> Origins<'a> {
    pub fn new(code: &[(&Site, &'a Instruction)]) -> Self {
        let written = code
            .iter()
            .flat_map(|(_, it)| it.writes())
            .map(|name| &*name.text)
            .collect();
        let mut origins = Self {
            registers: FxHashMap::default(),
            written,
        };
        // The second pass carries what a loop's end gives to its start.
        for &(site, instruction) in code.iter().chain(code) {
            let loads_pointer =
                site.operation == Operation::Load(Memory::Constant) && site.bytes == Some(8);
            let [result] = instruction.writes()[..] else {
                continue;
            };
            if site.operation != Operation::Other && !loads_pointer {
                continue;
            }
            for name in instruction.operands[1..].iter().flat_map(Operand::names) {
                if let Some(origin) = origins.of_name(&name.text) {
                    let known = origins.registers.entry(&result.text).or_insert(origin);
                    if *known != origin {
                        *known = None;
                    }
                }
            }
        }
        origins
    }

    /// For a copy, that of where it writes.
    pub fn of_access(&self, access: &'a Instruction) -> Option<&'a str> {
        let address = access
            .operands
            .iter()
            .find(|it| matches!(it, Operand::Address(_)))?;
        self.of_name(&address.names().first()?.text)?
    }

    /// A name that nothing writes is a symbol, unless it is a special register.
    fn of_name(&self, name: &'a str) -> Option<Option<&'a str>> {
        if self.written.contains(name) || name.starts_with('%') {
            self.registers.get(name).copied()
        } else {
            Some(Some(name))
        }
    }
}
