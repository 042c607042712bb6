//! What a step computes, as far as the symbolic run tells operations apart.

use super::number::{Base, Bitwise};
use crate::code::{self, Comparison, Exchange, Shuffle, Space, Type};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Move,
    Select,
    Integer(code::Operation, Type),
    /// An `or` of which only the sign is used.
    SignOfEither(Type),
    /// Of predicates.
    Logic(Bitwise),
    Not,
    Compare(Comparison, Type),
    ToAddress(Base),
    Load(Space, u32),
    Shuffle(Shuffle),
    ShuffleInRange(Shuffle),
    /// The mask of the lanes that run.
    ActiveLanes,
    /// Lanes with equal operands get equal results.
    Pure,
    /// All lanes get one result.
    Collective,
    Opaque,
}

impl Operation {
    /// With the number of sources that it reads.
    pub fn of(operation: code::Operation, ty: Type, sources: &[code::Source; 3]) -> (Self, usize) {
        use code::Operation as Code;
        let count = match operation {
            Code::Move | Code::NOT | Code::Convert(..) => 1,
            Code::ToGeneric(_) | Code::FromGeneric(_) => 1,
            Code::Select | Code::Extract => 3,
            _ if sources[2] == code::Source::ZERO => 2,
            _ => 3,
        };
        let own = match operation {
            Code::Move => Self::Move,
            Code::Select => Self::Select,
            Code::Compare(comparison) => Self::Compare(comparison, ty),
            Code::ToGeneric(space) | Code::FromGeneric(space) => {
                Base::of(space).map_or(Self::Opaque, Self::ToAddress)
            }
            Code::Opaque(_) if sources.contains(&code::Source::Special(code::Special::Lane)) => {
                Self::Opaque
            }
            Code::Opaque(_) => Self::Pure,
            Code::NOT if ty == Type::Predicate => Self::Not,
            _ if ty == Type::Predicate => Bitwise::of(operation).map_or(Self::Pure, Self::Logic),
            Code::Convert(to, _) if to.is_float() => Self::Pure,
            Code::Convert(to, _) if ty == Type::F32 && to.bits() == 32 => {
                Self::Integer(operation, ty)
            }
            _ if ty.is_float() => Self::Pure,
            _ => Self::Integer(operation, ty),
        };
        let is_blind = own == Self::Opaque;
        (own, if is_blind { 0 } else { count })
    }

    /// The same for an exchange between lanes.
    pub fn of_exchange(exchange: Exchange, first: code::Source) -> (Self, usize) {
        match exchange {
            Exchange::Shuffle(mode) => (Self::Shuffle(mode), 3),
            Exchange::ShuffleInRange(mode) => (Self::ShuffleInRange(mode), 3),
            Exchange::Ballot if first == code::Source::TRUE => (Self::ActiveLanes, 0),
            Exchange::Ballot | Exchange::Reduce(..) => (Self::Collective, 0),
            Exchange::Match => (Self::Opaque, 0),
        }
    }
}
