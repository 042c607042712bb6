//! What the bits of one machine instruction tell without a disassembler. The encoding is that of
//! sm_70 and later.

use super::{CodeAddress, FIRST_DECODED_SM};
use crate::Value;

pub const INSTRUCTION_BYTES: u64 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instruction(pub u128);

/// The kinds of instruction that matter to a kernel's speed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Load(Memory),
    Store(Memory),
    /// Also a reduction, which returns nothing.
    Atomic(Memory),
    /// From global to shared memory, as `cp.async` and the tensor copies are.
    AsyncCopy,
    Fp64,
    /// To or from a 64-bit type, which the fp64 pipe does.
    WideConversion,
    /// A reciprocal, root, exponential, conversion or bit count, on the special function unit.
    SpecialFunction,
    Tensor,
    Shuffle,
    SpecialRegister,
    Barrier,
    Mbarrier,
    /// An arrival or a wait around `wgmma`.
    Warpgroup,
    /// A wait until few enough operations are pending, as `cp.async.wait_group` is.
    WaitForGroup,
    Fence,
    Branch,
    Call,
    Return,
    Exit,
    Nop,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Generic,
    Global,
    Shared,
    Local,
    Constant,
    Texture,
}

const NO_SCOREBOARD: u8 = 7;
const TRUE_PREDICATE: u64 = 7;
const BRANCH: u64 = 0x147;
const WAIT_FOR_GROUP: u64 = 0x11A;
const RELATIVE_CALL: u64 = 0x144;

impl Instruction {
    /// Stands for an instruction of an earlier GPU. It is of no kind and holds no scoreboard.
    pub(super) const UNDECODED: Self = Self(0b111_111 << 110);

    /// With the bits of its operation, its width and whether it addresses the stack frame. It holds
    /// no scoreboard, and a branch leads to the next instruction.
    pub(super) fn of_kind(text: &crate::Instruction) -> Self {
        let has = |modifiers: &[&str]| modifiers.iter().any(|modifier| text.has(modifier));
        let is_wide = has(&["F64", "S64", "U64"]);
        let mnemonic = match text.opcode.as_str() {
            "REDG" => "RED",
            other => other,
        };
        let all = (0..1 << 9).map(|opcode| Self(Self::UNDECODED.0 | opcode));
        let namesakes = all.filter(|it| it.mnemonic() == Some(mnemonic));
        let fits = |it: &Self| (it.operation() == Operation::WideConversion) == is_wide;
        let Some(Self(bits)) = namesakes.min_by_key(|it| !fits(it)) else {
            return Self::UNDECODED;
        };
        let widths: [(&[&str], u128); 4] = [
            (&["U8", "S8"], 0),
            (&["U16", "S16"], 2),
            (&["64"], 5),
            (&["128"], 6),
        ];
        let width = widths
            .iter()
            .find(|(names, _)| has(names))
            .map_or(4, |it| it.1);
        let is_in_frame = text.operands.iter().any(|operand| match &operand.value {
            Value::Memory(address) => {
                matches!(address.terms[..], [it] if it.register.index == Some(1))
            }
            _ => false,
        });
        Self(bits | width << 73 | u128::from(is_in_frame) << 24)
    }

    /// With their offsets. Before sm_70 each takes 8 bytes, and a word of control bits leads each
    /// group.
    pub fn all(code: &[u8], sm: u32) -> impl Iterator<Item = (u32, Self)> {
        let is_decoded = sm >= FIRST_DECODED_SM;
        let group_bytes = if sm >= 50 { 32 } else { 64 };
        let step = if is_decoded {
            INSTRUCTION_BYTES as usize
        } else {
            8
        };
        (0..code.len() as u32)
            .step_by(step)
            .filter_map(move |offset| match is_decoded {
                true => Some((offset, Self::at(code, offset)?)),
                false => (offset % group_bytes != 0).then_some((offset, Self::UNDECODED)),
            })
    }

    pub fn at(code: &[u8], offset: u32) -> Option<Self> {
        Some(Self(u128::from_le_bytes(
            *code.get(offset as usize..)?.first_chunk()?,
        )))
    }

    pub fn operation(self) -> Operation {
        self.known()
            .map_or(Operation::Other, |(_, operation)| operation)
    }

    /// Without its modifiers, as in `LDG`. Plain arithmetic is not known.
    pub fn mnemonic(self) -> Option<&'static str> {
        self.known().map(|(mnemonic, _)| mnemonic)
    }

    /// The cycles before the warp's next instruction may issue.
    pub fn stall(self) -> u8 {
        self.bits(105, 4) as u8
    }

    /// The scoreboard, 0 to 5, that it holds until its result is written.
    pub fn result_scoreboard(self) -> Option<u8> {
        Some(self.bits(110, 3) as u8).filter(|&scoreboard| scoreboard != NO_SCOREBOARD)
    }

    /// The scoreboard that it holds until its operands are read.
    pub fn operand_scoreboard(self) -> Option<u8> {
        Some(self.bits(113, 3) as u8).filter(|&scoreboard| scoreboard != NO_SCOREBOARD)
    }

    /// Whether it waits until nothing holds the scoreboard.
    pub fn frees(self, scoreboard: u8) -> bool {
        self.bits(116, 6) >> scoreboard & 1 == 1
    }

    /// A wait for a group names its scoreboard as an operand.
    pub fn awaited_scoreboards(self) -> impl Iterator<Item = u8> {
        let named = (self.opcode() == WAIT_FOR_GROUP).then(|| self.bits(44, 3) as u8);
        (0..6).filter(move |&scoreboard| self.frees(scoreboard) || named == Some(scoreboard))
    }

    /// The bytes that each thread moves in a load or a store.
    pub fn access_bytes(self) -> u64 {
        match self.bits(73, 3) {
            0 | 1 => 1,
            2 | 3 => 2,
            4 => 4,
            5 => 8,
            _ => 16,
        }
    }

    pub fn is_local_access(self) -> bool {
        matches!(
            self.operation(),
            Operation::Load(Memory::Local) | Operation::Store(Memory::Local)
        )
    }

    /// Whether a load or store is at a fixed distance from the stack pointer, which is R1.
    pub fn addresses_own_frame(self) -> bool {
        self.bits(24, 8) == 1
    }

    /// Whether the next instruction can run after this one.
    pub fn falls_through(self) -> bool {
        let is_guarded = self.bits(12, 4) != TRUE_PREDICATE;
        let has_predicate_operand = self.bits(87, 4) != TRUE_PREDICATE;
        match self.operation() {
            // Bits 32 and 33 make a branch depend on whether the warp has diverged.
            Operation::Branch => {
                is_guarded
                    || has_predicate_operand
                    || self.bits(32, 2) != 0
                    || !self.is_plain_form()
            }
            Operation::Exit | Operation::Return => is_guarded || has_predicate_operand,
            _ => true,
        }
    }

    /// Where a branch or a relative call that stands at `place` leads. `sm` is as in 90.
    pub fn target(self, place: CodeAddress, sm: u32) -> Option<CodeAddress> {
        if ![BRANCH, RELATIVE_CALL].contains(&self.opcode()) {
            return None;
        }
        let signed = (self.bits(34, 48) << 16) as i64 >> 16;
        let words = if sm >= 90 {
            signed << 8 | self.bits(16, 8) as i64
        } else {
            signed
        };
        place.plus(INSTRUCTION_BYTES as i64 + words * 4)
    }

    /// A function ends in a branch to itself and no-ops, which never run.
    pub fn is_padding(self, place: CodeAddress, sm: u32) -> bool {
        self.operation() == Operation::Nop || self.target(place, sm) == Some(place)
    }

    /// Equal for two instructions with one opcode and the same kinds of operand.
    pub fn form(self) -> u64 {
        self.bits(0, 12)
    }

    /// The other forms of a branch test a uniform predicate.
    fn is_plain_form(self) -> bool {
        self.bits(9, 3) == 4
    }

    fn opcode(self) -> u64 {
        self.bits(0, 9)
    }

    fn bits(self, first: u32, count: u32) -> u64 {
        (self.0 >> first) as u64 & ((1 << count) - 1)
    }

    /// The opcodes were read off nvdisasm's listings for sm_75 to sm_120.
    fn known(self) -> Option<(&'static str, Operation)> {
        use Memory::*;
        use Operation::*;
        Some(match self.opcode() {
            0x028 => ("DMUL", Fp64),
            0x029 => ("DADD", Fp64),
            0x02A => ("DSETP", Fp64),
            0x02B => ("DFMA", Fp64),
            0x037 => ("IMMA", Tensor),
            0x03B => ("LDSM", Load(Shared)),
            0x03C => ("HMMA", Tensor),
            0x100 => ("FLO", SpecialFunction),
            0x101 => ("BREV", SpecialFunction),
            0x102 => ("FCHK", SpecialFunction),
            0x104 => ("F2F", SpecialFunction),
            0x105 => ("F2I", SpecialFunction),
            0x106 => ("I2F", SpecialFunction),
            0x107 => ("FRND", SpecialFunction),
            0x108 => ("MUFU", SpecialFunction),
            0x109 => ("POPC", SpecialFunction),
            0x110 => ("F2F", WideConversion),
            0x111 => ("F2I", WideConversion),
            0x112 => ("I2F", WideConversion),
            0x113 => ("FRND", WideConversion),
            0x118 => ("NOP", Nop),
            0x119 => ("S2R", SpecialRegister),
            WAIT_FOR_GROUP => ("DEPBAR", WaitForGroup),
            0x11D => ("BAR", Barrier),
            0x143 | RELATIVE_CALL => ("CALL", Call),
            BRANCH => ("BRA", Branch),
            0x14D => ("EXIT", Exit),
            0x150 => ("RET", Return),
            0x160 => ("TEX", Load(Texture)),
            0x163 => ("TLD4", Load(Texture)),
            0x166 => ("TLD", Load(Texture)),
            0x180 => ("LD", Load(Generic)),
            0x181 => ("LDG", Load(Global)),
            0x182 => ("LDC", Load(Constant)),
            0x183 => ("LDL", Load(Local)),
            0x184 => ("LDS", Load(Shared)),
            0x185 => ("ST", Store(Generic)),
            0x186 => ("STG", Store(Global)),
            0x187 => ("STL", Store(Local)),
            0x188 => ("STS", Store(Shared)),
            0x189 => ("SHFL", Shuffle),
            0x18A | 0x18B | 0x1A2 => ("ATOM", Atomic(Generic)),
            0x18C | 0x18D => ("ATOMS", Atomic(Shared)),
            0x18E | 0x1A6 => ("RED", Atomic(Global)),
            0x192 => ("MEMBAR", Fence),
            0x199 => ("SULD", Load(Texture)),
            0x19D => ("SUST", Store(Texture)),
            0x1A1 => ("MATCH", Shuffle),
            0x1A3 | 0x1A8 | 0x1A9 => ("ATOMG", Atomic(Global)),
            0x1A7 | 0x1B2 => ("SYNCS", Mbarrier),
            0x1AC => ("LDCU", Load(Constant)),
            0x1AE => ("LDGSTS", AsyncCopy),
            0x1AF => ("LDGDEPBAR", AsyncCopy),
            0x1B4 => ("UTMALDG", AsyncCopy),
            0x1C3 => ("S2UR", SpecialRegister),
            0x1C4 => ("REDUX", Shuffle),
            0x1C5 => ("WARPGROUP", Warpgroup),
            0x1C6 => ("FENCE", Fence),
            0x1F0 => ("HGMMA", Tensor),
            _ => return None,
        })
    }
}
