//! What a statement says, kept without its parse tree.

use std::ops::Range;
use std::sync::Arc;

use super::mnemonic::Mnemonic;

#[derive(Debug, Clone, PartialEq)]
pub enum Syntax {
    Instruction(Instruction),
    Label(Name),
    Variables(Vec<Variable>),
    Function(Signature),
    /// The names in `.branchtargets` and `.calltargets`; `L<3>` is left out.
    Targets(Vec<Name>),
    Tuning(Tuning),
    /// Braces, and directives that name nothing.
    Other,
    /// It has a syntax error.
    Broken,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    pub text: Box<str>,
    /// From the start of the statement.
    pub offset: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub guard: Option<Guard>,
    /// The opcode with its modifiers, as in `ld.global.f32`.
    pub name: Name,
    pub operands: Vec<Operand>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Guard {
    pub predicate: Name,
    pub is_negated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    Name(Name),
    /// `%tid.x`, with the member's dot.
    Member(Name, Box<str>),
    /// A literal or a constant expression.
    Integer(i64),
    /// The bits of an `0f` or `0d` literal; `None` for a decimal one.
    Float(Option<u64>),
    Sink,
    Not(Box<Operand>),
    /// `base + constant`.
    Offset(Box<Operand>, i64),
    Address(Vec<Operand>),
    Vector(Vec<Operand>),
    /// `%r1|%p1`.
    Pair(Vec<Operand>),
    /// A call's results or arguments.
    Arguments(Vec<Operand>),
    /// Any other expression or an initialiser list, by its parts.
    Other(Vec<Operand>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    pub name: Name,
    /// Each with its dot, as in `.shared` and `.b8`.
    pub space: Box<str>,
    pub element_type: Box<str>,
    /// 1 for a scalar.
    pub vector_length: u32,
    pub alignment: Option<u64>,
    pub is_extern: bool,
    /// The `N` of `%r<N>`.
    pub count: Option<u64>,
    /// `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    pub initializer: Option<Operand>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Signature {
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    pub tunings: Vec<Tuning>,
}

/// As in `.reqntid 16, 16`.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuning {
    pub name: Box<str>,
    pub values: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SyntaxError {
    pub range: Range<usize>,
    pub message: String,
}

impl SyntaxError {
    pub(super) fn moved_by(self, bytes: usize) -> Self {
        Self {
            range: self.range.start + bytes..self.range.end + bytes,
            ..self
        }
    }
}

/// One item for each of a chunk's statements.
pub type Parsed = Vec<Arc<Syntax>>;

impl Name {
    /// Its bytes in the document, for the statement that starts at `statement_start`.
    pub fn range(&self, statement_start: usize) -> Range<usize> {
        let start = statement_start + self.offset as usize;
        start..start + self.text.len()
    }
}

impl Instruction {
    pub fn mnemonic(&self) -> Mnemonic<'_> {
        Mnemonic(&self.name.text)
    }

    /// The operand that is written. All others, and the guard, are read.
    pub fn destination(&self) -> Option<&Operand> {
        let mnemonic = self.mnemonic();
        let first = self.operands.first()?;
        let is_written = match mnemonic.opcode() {
            "call" => matches!(first, Operand::Arguments(_)),
            _ => {
                mnemonic.may_write() && !matches!(first, Operand::Address(_) | Operand::Integer(_))
            }
        };
        is_written.then_some(first)
    }

    pub fn writes(&self) -> Vec<&Name> {
        self.destination().map(Operand::names).unwrap_or_default()
    }

    pub fn reads(&self) -> Vec<&Name> {
        // wgmma accumulates into its destination.
        let skipped =
            usize::from(self.destination().is_some() && self.mnemonic().opcode() != "wgmma");
        let guard = self.guard.iter().map(|guard| &guard.predicate);
        guard
            .chain(self.operands[skipped..].iter().flat_map(Operand::names))
            .collect()
    }
}

impl Operand {
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Name(name) | Self::Member(name, _) => vec![name],
            Self::Integer(_) | Self::Float(_) | Self::Sink => Vec::new(),
            Self::Not(inner) | Self::Offset(inner, _) => inner.names(),
            Self::Address(parts)
            | Self::Vector(parts)
            | Self::Pair(parts)
            | Self::Arguments(parts)
            | Self::Other(parts) => parts.iter().flat_map(Self::names).collect(),
        }
    }
}

impl Variable {
    /// One whole number, and no array or vector.
    pub fn is_integer(&self) -> bool {
        let has_integer_type = self.element_type[1..].starts_with(['u', 's', 'b']);
        has_integer_type
            && !self.element_type.contains('f')
            && self.dimensions.is_empty()
            && self.vector_length == 1
    }

    /// `None` for an unsized array or an opaque type.
    pub fn bytes(&self) -> Option<u64> {
        let element =
            u64::from(super::mnemonic::type_bytes(&self.element_type[1..])? * self.vector_length);
        self.dimensions
            .iter()
            .try_fold(element, |bytes, dimension| bytes.checked_mul((*dimension)?))
    }
}
