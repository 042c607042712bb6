//! What is known of the code that some languages' compilers write.

use super::operation::Operation;
use super::predictions::Predictions;
use super::program::{Program, Step};
use crate::code;
use crate::launch::Fields;

/// Warp reads even the stride between neighbouring elements from its arguments. So a stride tells
/// of a fault only in an array whose innermost one is known.
pub fn forget_warps_strides(predictions: &mut Predictions, fields: &Fields) {
    let is_described = |name: &str| {
        let mut indexes = fields.keys().map(|(index, _)| index);
        indexes.any(|index| name.starts_with(&format!("param_{index}+")))
    };
    let own = predictions.by_statement.values_mut();
    for prediction in own.chain(predictions.in_callees.values_mut()) {
        prediction.stride.take_if(|name| !is_described(name));
    }
}

/// CuTe DSL tells its compiler the size of the grid, which then joins the parts of an index with
/// `or`. Without that size they cannot be seen to lie apart.
pub fn add_parts_of_addresses(program: &mut Program) {
    let mut is_in_address = vec![false; program.registers.len()];
    let blocks = program.blocks.iter_mut().rev();
    for step in blocks.flat_map(|block| block.steps.iter_mut().rev()) {
        let is_needed = step.results.iter().flatten().any(|&it| is_in_address[it]);
        if is_needed && let Operation::Integer(code::Operation::OR, ty) = step.operation {
            step.operation = Operation::Integer(code::Operation::Add, ty);
        }
        for register in inputs_of_addresses(step, is_needed) {
            is_in_address[register] = true;
        }
    }
}

fn inputs_of_addresses(step: &Step, is_needed: bool) -> Vec<usize> {
    match (&step.memory, step.operation) {
        (Some(memory), _) => Vec::from_iter(memory.address.register()),
        (None, Operation::Compare(..)) => Vec::new(),
        (None, _) if is_needed => step.reads().collect(),
        (None, _) => Vec::new(),
    }
}
