//! Machine code, and one of its instructions on its way to effects.

use super::super::{Effects, Parameter, Resources};

/// A kernel's section with what its cubin says about it.
#[derive(Debug, Clone, Default)]
pub struct MachineCode {
    /// As in 86.
    pub sm: u32,
    /// In the order of their offsets, with the callees that ptxas appended.
    pub instructions: Vec<sass::Instruction>,
    /// Where the parameters start in constant bank 0.
    pub parameter_base: u32,
    pub parameters: Vec<Parameter>,
    /// Constant bank 2, in which ptxas keeps literals and jump tables.
    pub literals: Vec<u8>,
    pub resources: Resources,
}

/// One instruction on its way to effects.
pub(super) struct Lowering<'a> {
    pub(super) code: &'a MachineCode,
    pub(super) instruction: &'a sass::Instruction,
    /// A uniform opcode is named as its plain twin.
    pub(super) opcode: &'a str,
    /// Whether each word of the stack frame stands for a register.
    pub(super) has_plain_frame: bool,
    pub(super) effects: Effects,
}

impl<'a> Lowering<'a> {
    /// Each family gives `None` for an opcode that is not its own, or for a form that it does not
    /// know.
    pub(super) fn lower_effects(&mut self) {
        let families = [Self::integer, Self::float, Self::memory, Self::warp];
        for family in families {
            if family(self).is_some() {
                return;
            }
            self.effects = Effects::default();
        }
        self.unmodelled();
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.instruction.has(modifier)
    }

    pub(super) fn modifiers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.instruction.modifiers.iter().map(String::as_str)
    }
}
