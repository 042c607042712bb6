//! What an instruction computes, as far as predictions care.

use ptx::syntax::{Instruction, Operand};
use ptx::{Mnemonic, Space};

use super::number::{Base, Bitwise};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Move,
    Select,
    Integer(Integer, Type),
    Logic(Bitwise),
    Not,
    /// `None` for a comparison of floats. The last operand joins the result by the [`Bitwise`].
    Compare(Option<(Comparison, Type)>, Option<Bitwise>),
    ToAddress(Base),
    Load(Space, u32),
    Shuffle(Shuffle),
    Elect,
    /// Lanes with equal operands get equal results.
    Pure,
    /// All lanes get one result.
    Collective,
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Integer {
    Add,
    Subtract,
    Negate,
    /// With the addend of a `mad`, if there is one.
    Multiply(Product),
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Bitwise(Bitwise),
    /// An `or` of which only the sign is used.
    SignOfEither,
    Not,
    Extract,
    Insert,
    Convert(Type),
    TruncateFloat,
    Minimum,
    Maximum,
    Absolute,
    CountOnes,
    LeadingZeros,
    Reverse,
    Table,
    Permute,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Product {
    Low,
    Low24,
    Wide,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Type {
    pub bits: u32,
    pub is_signed: bool,
}

/// `a == b` or `a < b`, with the operands swapped or the result negated for the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison {
    pub is_equality: bool,
    pub is_swapped: bool,
    pub is_negated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

const PURE: &[&str] = &[
    "abs", "add", "and", "bfe", "bfi", "bfind", "bmsk", "brev", "clz", "cnot", "copysign", "cos",
    "cvt", "cvta", "div", "dp2a", "dp4a", "ex2", "fma", "fns", "isspacep", "lg2", "lop3", "mad",
    "mad24", "max", "min", "mov", "mul", "mul24", "neg", "not", "or", "popc", "prmt", "rcp", "rem",
    "rsqrt", "sad", "set", "shf", "shl", "shr", "sin", "slct", "sqrt", "sub", "szext", "tanh",
    "testp", "xor",
];

pub fn operation(instruction: &Instruction) -> Operation {
    let mnemonic = instruction.mnemonic();
    let is_scalar = !instruction
        .operands
        .iter()
        .any(|operand| matches!(operand, Operand::Vector(_) | Operand::Pair(_)));
    let is_predicate = mnemonic.has("pred");
    match mnemonic.opcode() {
        "mov" if is_scalar => Operation::Move,
        "selp" => Operation::Select,
        "not" if is_predicate => Operation::Not,
        "setp" if !mnemonic.0.ends_with("x2") => {
            let operands = mnemonic
                .modifiers()
                .find_map(comparison)
                .zip(mnemonic.modifiers().find_map(integer_type));
            Operation::Compare(operands, mnemonic.modifiers().find_map(bitwise))
        }
        "cvta" => Operation::ToAddress(
            match mnemonic.modifiers().find(|&modifier| modifier != "to") {
                Some("global") => Base::Global,
                Some("shared" | "shared::cta") => Base::Shared,
                Some("const") => Base::Constant,
                Some("param" | "param::entry") => Base::Arguments,
                _ => return Operation::Opaque,
            },
        ),
        "ld" | "ldu" => {
            let bytes = mnemonic
                .modifiers()
                .rev()
                .find_map(ptx::type_bytes)
                .unwrap_or(0);
            Operation::Load(mnemonic.space().unwrap_or(Space::Generic), bytes)
        }
        "shfl" => mnemonic
            .modifiers()
            .find_map(shuffle)
            .map_or(Operation::Opaque, Operation::Shuffle),
        "elect" => Operation::Elect,
        "vote" | "redux" | "activemask" | "bar" | "barrier" => Operation::Collective,
        opcode => match (bitwise(opcode), integer(mnemonic)) {
            (Some(how), _) if is_predicate => Operation::Logic(how),
            (_, Some((how, operands))) if is_scalar => Operation::Integer(how, operands),
            _ if PURE.contains(&opcode) => Operation::Pure,
            _ => Operation::Opaque,
        },
    }
}

fn integer(mnemonic: Mnemonic) -> Option<(Integer, Type)> {
    let mut modifiers = mnemonic.modifiers();
    let last = modifiers.next_back()?;
    let mode = modifiers.next_back();
    let extra = modifiers.next_back();
    if let ("cvt", Some("rzi"), "f32") = (mnemonic.opcode(), extra, last) {
        return Some((
            Integer::TruncateFloat,
            integer_type(mode?).filter(|result| result.bits == 32)?,
        ));
    }
    let how = match (mnemonic.opcode(), mode.filter(|&mode| mode != "cc")) {
        _ if extra.is_some() => return None,
        ("add", None) => Integer::Add,
        ("sub", None) => Integer::Subtract,
        ("neg", None) => Integer::Negate,
        ("mul" | "mad", Some("lo")) => Integer::Multiply(Product::Low),
        ("mul" | "mad", Some("wide")) if !last.ends_with("64") => Integer::Multiply(Product::Wide),
        ("mul" | "mad", Some("hi")) => Integer::Multiply(Product::High),
        ("mul24" | "mad24", Some("lo")) => Integer::Multiply(Product::Low24),
        ("div", None) => Integer::Divide,
        ("rem", None) => Integer::Remainder,
        ("shl", None) => Integer::ShiftLeft,
        ("shr", None) => Integer::ShiftRight,
        ("not", None) => Integer::Not,
        ("bfe", None) => Integer::Extract,
        ("bfi", None) => Integer::Insert,
        ("cvt", Some(result)) => Integer::Convert(integer_type(result)?),
        ("min", None) => Integer::Minimum,
        ("max", None) => Integer::Maximum,
        ("abs", None) => Integer::Absolute,
        ("popc", None) => Integer::CountOnes,
        ("clz", None) => Integer::LeadingZeros,
        ("brev", None) => Integer::Reverse,
        ("lop3", None) => Integer::Table,
        ("prmt", None) => Integer::Permute,
        (opcode, None) => Integer::Bitwise(bitwise(opcode)?),
        _ => return None,
    };
    Some((how, integer_type(last)?))
}

fn integer_type(name: &str) -> Option<Type> {
    let bits = name
        .strip_prefix(['s', 'u', 'b'])?
        .parse()
        .ok()
        .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    Some(Type {
        bits,
        is_signed: name.starts_with('s'),
    })
}

fn comparison(name: &str) -> Option<Comparison> {
    let (is_equality, is_swapped, is_negated) = match name {
        "eq" => (true, false, false),
        "ne" => (true, false, true),
        "lt" | "lo" => (false, false, false),
        "ge" | "hs" => (false, false, true),
        "gt" | "hi" => (false, true, false),
        "le" | "ls" => (false, true, true),
        _ => return None,
    };
    Some(Comparison {
        is_equality,
        is_swapped,
        is_negated,
    })
}

fn bitwise(name: &str) -> Option<Bitwise> {
    [
        ("and", Bitwise::And),
        ("or", Bitwise::Or),
        ("xor", Bitwise::Xor),
    ]
    .iter()
    .find(|row| row.0 == name)
    .map(|row| row.1)
}

fn shuffle(name: &str) -> Option<Shuffle> {
    let modes = [
        ("up", Shuffle::Up),
        ("down", Shuffle::Down),
        ("bfly", Shuffle::Butterfly),
        ("idx", Shuffle::Index),
    ];
    modes.iter().find(|row| row.0 == name).map(|row| row.1)
}
