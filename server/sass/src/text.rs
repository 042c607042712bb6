//! One instruction, from nvdisasm's text and its own control bits.

use crate::cubin;
use crate::operand::{Operand, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    /// In bytes from the start of its section.
    pub offset: u32,
    pub guard: Option<Operand>,
    /// As in `LDG`.
    pub opcode: String,
    /// As in `E` and `128`.
    pub modifiers: Vec<String>,
    pub operands: Vec<Operand>,
    pub schedule: Schedule,
}

/// When ptxas lets an instruction and the next one issue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Schedule {
    /// Cycles before the warp's next instruction.
    pub stall: u8,
    /// The scoreboard, 0 to 5, that it holds until its result is written.
    pub result_scoreboard: Option<u8>,
    /// The scoreboard that it holds until its operands are read.
    pub operand_scoreboard: Option<u8>,
    /// A bit for each scoreboard that it waits for.
    pub awaited: u8,
}

impl Schedule {
    pub fn of(bits: cubin::Instruction) -> Self {
        let awaited = (0..6).filter(|&scoreboard| bits.frees(scoreboard));
        Self {
            stall: bits.stall(),
            result_scoreboard: bits.result_scoreboard(),
            operand_scoreboard: bits.operand_scoreboard(),
            awaited: awaited.map(|scoreboard| 1 << scoreboard).sum(),
        }
    }
}

impl Instruction {
    /// From text such as `@!P0 LDG.E R2, [R4.64+0x10]`. An operand of an unknown form becomes a
    /// name.
    pub fn parse(offset: u32, text: &str, schedule: Schedule) -> Option<Self> {
        let mut rest = text.trim().trim_end_matches(';').trim_end();
        let mut guard = None;
        if let Some(guarded) = rest.strip_prefix('@') {
            let (predicate, after) = guarded.split_once(' ')?;
            guard = Some(Operand::parse(predicate));
            rest = after.trim_start();
        }
        let (mnemonic, operands) = rest.split_once(' ').unwrap_or((rest, ""));
        if !mnemonic.starts_with(|first: char| first.is_ascii_uppercase()) {
            return None;
        }
        let mut words = mnemonic.split('.').map(String::from);
        Some(Self {
            offset,
            guard,
            opcode: words.next()?,
            modifiers: words.collect(),
            operands: split_operands(operands).map(Operand::parse).collect(),
            schedule,
        })
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|own| own == modifier)
    }

    /// The offset that a branch or a call names.
    pub fn target(&self) -> Option<u32> {
        match self.operands.last()?.value {
            Value::Integer(offset) => offset.try_into().ok(),
            _ => None,
        }
    }
}

/// `RET` and `BRX` part their operands with a space, and old versions write `c[0x0] [0x8]`.
fn split_operands(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .flat_map(|part| {
            let has_address = part.contains('[');
            part.split(move |letter| letter == ' ' && !has_address)
        })
        .map(str::trim)
        .filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Instruction> {
        Instruction::parse(0, text, Schedule::default())
    }

    #[test]
    fn an_instruction_has_its_guard_modifiers_and_operands() {
        let load = parse("@!P1  LDG.E.128 R4, desc[UR4][R2.64+0x10] ;").unwrap();
        assert_eq!(load.opcode, "LDG");
        assert_eq!(load.modifiers, ["E", "128"]);
        assert!(load.guard.unwrap().is_inverted);
        assert_eq!(load.operands.len(), 2);
    }

    #[test]
    fn a_target_is_the_last_operand() {
        assert_eq!(parse("@P0 BRA P1, 0x2d0").unwrap().target(), Some(0x2d0));
        assert_eq!(parse("RET.REL.NODEC R2 0x0").unwrap().operands.len(), 2);
        assert_eq!(parse("CALL.REL.NOINC twice").unwrap().target(), None);
    }

    #[test]
    fn other_text_is_no_instruction() {
        for text in ["", "@P0", ".L_x_0:", "// remark"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn control_bits_give_the_stall_and_the_scoreboards() {
        let bits = 4 << 105 | 2 << 110 | 7 << 113 | 0b100001 << 116;
        let expected = Schedule {
            stall: 4,
            result_scoreboard: Some(2),
            operand_scoreboard: None,
            awaited: 0b100001,
        };
        assert_eq!(Schedule::of(cubin::Instruction(bits)), expected);
    }
}
