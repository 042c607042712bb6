//! Which array each access goes to: a variable, or a pointer that the kernel was given.

use rustc_hash::FxHashMap;

use super::number::Base;
use super::operation::Operation;
use super::prediction::Array;
use super::program::{Program, Source};

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    None,
    One(Array),
    Several,
}

/// By statement. For a `cp.async`, the array that it writes.
pub fn of_accesses(program: &Program) -> FxHashMap<u32, Array> {
    let mut origins = vec![Origin::None; program.registers.len()];
    let origin_of = |origins: &[Origin], source: Source| match source {
        Source::Register(register, _) => origins[register],
        Source::Variable(index, _) if program.variables[index].base != Base::Arguments => {
            Origin::One(Array::Variable(index))
        }
        Source::Parameter(index) if program.parameters[index].may_be_pointer => {
            Origin::One(Array::Parameter(index))
        }
        _ => Origin::None,
    };
    // The second pass carries what a loop's end gives to its start.
    for step in program.steps().chain(program.steps()) {
        let passes_address = matches!(
            step.operation,
            Operation::Move
                | Operation::Select
                | Operation::Integer(..)
                | Operation::SignOfEither(_)
                | Operation::ToAddress(_)
        );
        if let ([Some(result)], true) = (&step.results[..], passes_address) {
            let sources = step
                .sources
                .iter()
                .map(|&source| origin_of(&origins, source));
            origins[*result] = sources.fold(origins[*result], Origin::join);
        }
    }
    let mut arrays = FxHashMap::default();
    for step in program.steps() {
        let Some(memory) = &step.memory else { continue };
        if let Origin::One(array) = origin_of(&origins, memory.copy_to.unwrap_or(memory.address)) {
            arrays.insert(step.statement, array);
        }
    }
    arrays
}

impl Origin {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, either) | (either, Self::None) => either,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}
