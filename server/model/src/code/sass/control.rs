//! Branches, calls and exits.

use sass::{File, Value};

use super::Lowering;
use super::integer::number;
use super::operands::register_of;
use crate::code::{Comparison, Control, InstructionId, Operation, Source, Type};

const INSTRUCTION_BYTES: u32 = 16;
/// Those in which the calling convention returns a result.
const RESULT_REGISTERS: [u8; 2] = [4, 5];

impl Lowering<'_> {
    /// `None` for an instruction that is not about control.
    pub fn control(&mut self, index: usize) -> Option<Control> {
        Some(match self.opcode {
            // The way for a warp that has diverged, which gives the same results.
            "BRA" if self.has("DIV") => Control::Next,
            "BRA" | "JMP" => self.jump(),
            "CALL" if self.has("ABS") => self.external_call(),
            "CALL" if self.is_real_call(index) => {
                self.target().map_or(Control::Unknown, Control::Call)
            }
            "CALL" => self.jump(),
            "RET" => Control::Return,
            "EXIT" | "KILL" => Control::Exit(self.condition()),
            "BPT" if self.has("TRAP") => Control::Exit(Source::TRUE),
            "BRX" | "BRXU" => self.switch().unwrap_or(Control::Unknown),
            "JMX" | "JMXU" => Control::Unknown,
            _ => return None,
        })
    }

    fn target(&self) -> Option<InstructionId> {
        self.instruction_at(self.instruction.target()?)
    }

    /// `BRX R, distance` adds both to the next offset. R comes from a table among the literals, so
    /// each of those that leads to an instruction may be a target.
    fn switch(&mut self) -> Option<Control> {
        let distance = self.operand(1).and_then(number).unwrap_or(0) as u32;
        let base = self
            .instruction
            .offset
            .wrapping_add(INSTRUCTION_BYTES)
            .wrapping_add(distance);
        let words = self
            .code
            .literals
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word));
        let targets = words
            .filter_map(|key| Some((key.into(), self.instruction_at(base.wrapping_add(key))?)));
        let targets = targets
            .filter(|&(_, target)| target != InstructionId(0))
            .collect();
        Some(Control::Switch {
            key: self.word(self.operand(0)?, 0),
            targets,
        })
    }

    fn instruction_at(&self, offset: u32) -> Option<InstructionId> {
        let found = self
            .code
            .instructions
            .binary_search_by_key(&offset, |instruction| instruction.offset);
        found.ok().map(InstructionId)
    }

    /// A predicate among the operands must hold as well as the guard.
    fn condition(&mut self) -> Source {
        match self.operand(0).filter(|operand| operand.is_predicate()) {
            Some(predicate) => self.predicate(predicate),
            None => Source::TRUE,
        }
    }

    fn jump(&mut self) -> Control {
        let Some(target) = self.target() else {
            return Control::Unknown;
        };
        let mut condition = self.condition();
        if self.has("ANY") {
            let votes = self.effects.ballot(condition, None);
            condition = self.effects.compute(
                Operation::Compare(Comparison::NOT_EQUAL),
                Type::U32,
                &[votes],
            );
        }
        Control::Jump { target, condition }
    }

    /// ptxas also leaves long loops by a guarded call that never returns. A real one has its return
    /// offset set first.
    fn is_real_call(&self, index: usize) -> bool {
        let after =
            Value::Integer(i64::from(self.instruction.offset) + i64::from(INSTRUCTION_BYTES));
        let mut earlier = self.code.instructions[..index]
            .iter()
            .rev()
            .take_while(|it| it.opcode != "BRA");
        self.instruction.guard.is_none()
            || earlier.any(|it| {
                it.opcode == "MOV" && it.operands.last().is_some_and(|last| last.value == after)
            })
    }

    fn external_call(&mut self) -> Control {
        for index in RESULT_REGISTERS {
            if let Some(register) = register_of(sass::Register {
                file: File::General,
                index: Some(index),
            }) {
                self.effects
                    .assign(register, Operation::Move, Type::U32, &[Source::Unknown]);
            }
        }
        Control::Next
    }
}
