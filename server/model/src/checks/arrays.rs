//! Which array each access means, from where its address comes from.

use rustc_hash::FxHashMap;

use crate::code::{Effect, InstructionId, KernelCode, Operation, Source};

/// Each pass carries addresses round one more loop.
const MOST_PASSES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Base {
    /// No write has been seen yet.
    Pending,
    Number,
    Array(usize),
    Mixed,
}

/// The variable of each access that has just one, by its instruction and its address.
pub type Arrays = FxHashMap<(InstructionId, Source), usize>;

pub fn arrays(code: &KernelCode) -> Arrays {
    let mut bases = vec![Base::Pending; code.register_count()];
    for _ in 0..MOST_PASSES {
        let mut arrays = Arrays::default();
        let mut has_changed = false;
        for (id, instruction) in code.iter() {
            for effect in &instruction.effects {
                let base_of = |source| match source {
                    Source::Register(register) => bases[register.0 as usize],
                    Source::Variable(index) => Base::Array(index),
                    _ => Base::Number,
                };
                if let Effect::Access(access) = effect
                    && let Base::Array(index) = base_of(access.address)
                {
                    arrays.insert((id, access.address), index);
                }
                let result = match effect {
                    Effect::Compute {
                        operation, sources, ..
                    } => base_after(*operation, sources.map(base_of)),
                    _ => Base::Number,
                };
                for register in effect.results() {
                    let base = &mut bases[register.0 as usize];
                    if register.is_temporary() {
                        *base = result;
                    } else if either(*base, result) != *base {
                        *base = either(*base, result);
                        has_changed = true;
                    }
                }
            }
        }
        if !has_changed {
            return arrays;
        }
    }
    Arrays::default()
}

fn base_after(operation: Operation, [a, b, c]: [Base; 3]) -> Base {
    // An address that is scaled, negated or masked no longer says where it points.
    let spoiled = |base| match base {
        Base::Array(_) => Base::Mixed,
        other => other,
    };
    match operation {
        Operation::Move
        | Operation::Convert(..)
        | Operation::ToGeneric(_)
        | Operation::FromGeneric(_) => a,
        Operation::Add => sum(sum(a, b), c),
        Operation::Subtract => sum(a, spoiled(b)),
        Operation::MultiplyAdd | Operation::MultiplyWide => sum(spoiled(sum(a, b)), c),
        Operation::Select => either(a, b),
        Operation::Compare(_) => Base::Number,
        _ => spoiled(sum(sum(a, b), c)),
    }
}

fn sum(a: Base, b: Base) -> Base {
    match (a, b) {
        (Base::Pending, _) | (_, Base::Pending) => Base::Pending,
        (Base::Number, other) | (other, Base::Number) => other,
        _ => Base::Mixed,
    }
}

fn either(a: Base, b: Base) -> Base {
    match (a, b) {
        (Base::Pending, other) | (other, Base::Pending) => other,
        _ if a == b => a,
        _ => Base::Mixed,
    }
}
