//! Compilers test `x < 0 || y < 0`, as at the edge of an image, by the sign of `x | y`.

use super::decode::{Integer, Operation};
use super::number::Bitwise;
use super::program::{Program, Source, Step};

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
        if let (Operation::Integer(how @ Integer::Bitwise(Bitwise::Or), _), &[Some(result)]) =
            (&mut step.operation, &step.results[..])
            && writes[result] == 1
            && !is_value_used[result]
        {
            *how = Integer::SignOfEither;
        } else if !tests_sign(step) {
            step.reads()
                .for_each(|register| is_value_used[register] = true);
        }
    }
}

fn tests_sign(step: &Step) -> bool {
    let (Operation::Compare(Some((how, of)), None), [_, Source::Constant(bound)]) =
        (step.operation, &step.sources[..])
    else {
        return false;
    };
    // `x < 0` and `x >= 0`, or `x > -1` and `x <= -1`.
    of.is_signed && !how.is_equality && *bound == if how.is_swapped { -1 } else { 0 }
}
