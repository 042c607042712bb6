//! The launch's arguments as symbols: one for each parameter, however often and by whatever address
//! it is loaded.

use rustc_hash::FxHashMap;

use super::linear::Forms;
use super::number::Base;
use super::operation::Operation;
use super::program::{Parameter, Program, Source, Step};
use crate::code::{Operation as Integer, Space};
use crate::launch::{Field, Fields};

/// What a register has to do with the parameters.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Constant,
    /// A 64-bit parameter as it is, which may be a pointer.
    Wide(usize),
    /// A parameter times a constant.
    Multiple(usize),
    /// It is computed from parameters alone.
    Size,
    /// Something that has advanced by a multiple of a parameter.
    Advanced(usize),
    Other,
}

/// Turns each load of a parameter into a move of its symbol, or of its value if `fields` fix that.
pub fn name_parameters(program: &mut Program, fields: &Fields) {
    let mut forms = Forms::new(program);
    let holds_arguments = |index: &usize| {
        matches!(
            program.variables[*index].base,
            Base::Arguments | Base::Constant
        )
    };
    let holders = (0..program.variables.len()).filter(holds_arguments);
    let by_sum: FxHashMap<_, _> = holders
        .map(|index| (forms.of(Source::Variable(index, 0)).sum, index))
        .collect();
    let mut parameters = Vec::new();
    let mut numbers = FxHashMap::default();
    let mut loads = Vec::new();
    forms.walk(|forms, place, step| {
        let (
            Operation::Load(Space::Parameter | Space::Constant | Space::Generic, bytes),
            [_],
            [address, ..],
        ) = (step.operation, &step.results[..], &step.sources[..])
        else {
            return;
        };
        let address = forms.of(*address);
        let Some(&holder) = by_sum.get(&address.sum) else {
            return;
        };
        if let Some(value) = fixed_value(fields, holder, address.constant, bytes) {
            loads.push((place, Source::Constant(value)));
            return;
        }
        let number = *numbers
            .entry((holder, address.constant, bytes))
            .or_insert_with(|| {
                let variable = program.variables[holder];
                let is_argument = variable.base == Base::Arguments;
                let is_whole = variable.is_integer_parameter && address.constant == 0;
                let index = is_whole.then_some(holder);
                parameters.push(Parameter {
                    index,
                    may_be_pointer: is_argument && bytes == 8,
                    is_stride: false,
                });
                parameters.len() - 1
            });
        loads.push((place, Source::Parameter(number)));
    });
    for ((block, index), source) in loads {
        let step = &mut program.blocks[block].steps[index];
        step.operation = Operation::Move;
        step.sources = vec![source];
        step.memory = None;
    }
    program.parameters = parameters;
    for stride in strides(program) {
        let parameter = &mut program.parameters[stride];
        parameter.is_stride = true;
        parameter.may_be_pointer = false;
    }
}

fn fixed_value(fields: &Fields, parameter: usize, offset: i64, bytes: u32) -> Option<i64> {
    let word = |offset: i64| match fields.get(&(parameter, offset.try_into().ok()?))? {
        Field::Fixed(word) => Some(i64::from(*word)),
        _ => None,
    };
    match bytes {
        4 => word(offset),
        8 => Some(word(offset)? | word(offset.checked_add(4)?)? << 32),
        _ => None,
    }
}

fn strides(program: &Program) -> Vec<usize> {
    let writes = program.write_counts();
    let mut roles = vec![Role::Other; program.registers.len()];
    let mut strides = Vec::new();
    for (number, block) in program.blocks.iter().enumerate() {
        let is_in_loop = program.loops.around(number).next().is_some();
        for step in &block.steps {
            let [Some(result)] = step.results[..] else {
                continue;
            };
            let role = |index: usize| match step.sources.get(index) {
                Some(&Source::Register(register, 0)) => roles[register],
                Some(&Source::Parameter(number)) if program.parameters[number].may_be_pointer => {
                    Role::Wide(number)
                }
                Some(&Source::Parameter(number)) => Role::Multiple(number),
                Some(Source::Constant(_)) | None => Role::Constant,
                Some(_) => Role::Other,
            };
            let operands = [0, 1, 2].map(role);
            if matches!(
                step.operation,
                Operation::Integer(Integer::MultiplyAdd | Integer::MultiplyWide, _)
            ) {
                strides.extend(multiplies_index(operands[0], operands[1]));
            }
            let role = role_of(step, operands);
            match role {
                _ if writes[result] == 1 => roles[result] = role,
                Role::Advanced(parameter) if is_in_loop => strides.push(parameter),
                _ => {}
            }
        }
    }
    strides
}

fn multiplies_index(a: Role, b: Role) -> Option<usize> {
    match (a, b) {
        (Role::Multiple(parameter) | Role::Wide(parameter), Role::Other | Role::Advanced(_))
        | (Role::Other | Role::Advanced(_), Role::Multiple(parameter) | Role::Wide(parameter)) => {
            Some(parameter)
        }
        _ => None,
    }
}

fn role_of(step: &Step, [a, b, c]: [Role; 3]) -> Role {
    let is_size = |role| {
        matches!(
            role,
            Role::Constant | Role::Wide(_) | Role::Multiple(_) | Role::Size
        )
    };
    let product = |a, b| match (a, b) {
        (Role::Constant, Role::Wide(parameter)) | (Role::Wide(parameter), Role::Constant) => {
            Role::Multiple(parameter)
        }
        (Role::Constant, role) | (role, Role::Constant) if is_size(role) => role,
        _ if is_size(a) && is_size(b) => Role::Size,
        _ => Role::Other,
    };
    let sum = |a, b| match (a, b) {
        (Role::Constant, Role::Constant) => Role::Constant,
        _ if is_size(a) && is_size(b) => Role::Size,
        (Role::Multiple(parameter), _) | (_, Role::Multiple(parameter)) => {
            Role::Advanced(parameter)
        }
        _ => Role::Other,
    };
    match step.operation {
        Operation::Move | Operation::Integer(Integer::Convert(..), _) => a,
        Operation::Integer(Integer::ShiftLeft | Integer::ShiftRight, _) => product(a, b),
        Operation::Integer(Integer::MultiplyAdd | Integer::MultiplyWide, _)
            if step.sources.len() == 2 =>
        {
            product(a, b)
        }
        Operation::Integer(Integer::MultiplyAdd | Integer::MultiplyWide, _) => {
            sum(product(a, b), c)
        }
        Operation::Integer(Integer::Add, _) => sum(a, b),
        _ => Role::Other,
    }
}
