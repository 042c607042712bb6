//! Compilers test `x < 0 || y < 0`, as at the edge of an image, by the sign of `x | y`.

use super::operation::Operation;
use super::program::{Program, Source, Step};
use crate::code;

/// Marks each `or` of which nothing but the sign is used.
pub fn mark_sign_tests(program: &mut Program) {
    let mut is_value_used = vec![false; program.registers.len()];
    let writes = program.write_counts();
    for block in &program.blocks {
        block
            .jump
            .iter()
            .flat_map(|jump| jump.reads())
            .for_each(|register| is_value_used[register] = true);
    }
    // Backwards, so that in `(x | y) | z` the outer one is known first.
    for step in program
        .blocks
        .iter_mut()
        .rev()
        .flat_map(|block| block.steps.iter_mut().rev())
    {
        if let (Operation::Integer(code::Operation::OR, ty), &[Some(result)]) =
            (step.operation, &step.results[..])
            && writes[result] == 1
            && !is_value_used[result]
        {
            step.operation = Operation::SignOfEither(ty);
        } else if !tests_sign(step) {
            step.reads()
                .for_each(|register| is_value_used[register] = true);
        }
    }
}

fn tests_sign(step: &Step) -> bool {
    let (Operation::Compare(how, of), [_, Source::Constant(bound)]) =
        (step.operation, &step.sources[..])
    else {
        return false;
    };
    // `x < 0` and `x >= 0`, or `x > -1` and `x <= -1`.
    let sign_bound = if how.greater == how.equal { 0 } else { -1 };
    of.is_signed() && how.less != how.greater && *bound == sign_bound
}
