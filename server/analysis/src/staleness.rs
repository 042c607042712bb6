//! What decides a statement's figures: which lanes come to it, its guard, and the arithmetic of its
//! address.
//!
//! Each statement gets a fingerprint of all that. Names of registers and labels play no part, nor
//! does the order of independent instructions. A measurement holds for a statement of another
//! version only if the two fingerprints agree.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use model::body::{Body, Identity, Jump};
use ptx::StatementKind;
use ptx::syntax::{Instruction, Name, Operand, Syntax};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::align::{Alignment, Side, hash_without_names};

/// A longer function would take too long to parse after each edit.
const MAX_STATEMENTS: usize = 20_000;
/// Each round carries a change once more around the loops.
const ROUNDS: usize = 3;

/// Which statements of a function are decided by other code than their measured counterparts.
pub enum Changes {
    None,
    /// Those whose fingerprints differ, in the reference and in the buffer.
    Fingerprinted(Vec<u64>, Vec<u64>),
    /// In a function that is too long for fingerprints, all from the first edit on.
    From(usize),
}

/// An instruction whose names are indexes into the values.
struct Step {
    /// From the function's first statement.
    offset: usize,
    /// Its mnemonic and constants.
    shape: u64,
    guard: Option<usize>,
    address: Vec<usize>,
    reads: Vec<usize>,
    writes: Vec<usize>,
    /// For a jump, the statements that it makes lanes skip or repeat.
    governs: Option<Range<usize>>,
}

#[derive(Default)]
struct Values {
    indexes: FxHashMap<Identity, usize>,
    fingerprints: Vec<u64>,
    write_counts: Vec<usize>,
}

impl Changes {
    pub fn new(alignment: &Alignment, reference: &Side, buffer: &Side) -> Self {
        let has_code = |side: &Side, gap: &Range<usize>| {
            let mut kinds = side
                .document
                .statements(gap.clone())
                .map(|statement| statement.kind());
            kinds.any(|kind| {
                matches!(
                    kind,
                    StatementKind::Instruction | StatementKind::Declaration | StatementKind::Label
                )
            })
        };
        let first_edit = alignment
            .gaps(reference, buffer)
            .find(|[old, new]| has_code(reference, old) || has_code(buffer, new));
        // Statements that match with their registers ignored may still read other values.
        if first_edit.is_none() && !alignment.ignores_registers {
            return Self::None;
        }
        match fingerprints(reference).and_then(|before| Some((before, fingerprints(buffer)?))) {
            Some((before, now)) => Self::Fingerprinted(before, now),
            None => first_edit.map_or(Self::None, |[_, new]| {
                Self::From(new.start - buffer.statements.start)
            }),
        }
    }

    /// Both statements are counted from their function's first.
    pub fn affect(&self, measured: usize, own: usize) -> bool {
        match self {
            Self::None => false,
            Self::Fingerprinted(before, now) => before[measured] != now[own],
            Self::From(first) => own >= *first,
        }
    }
}

/// One for each statement of a function. `None` above [`MAX_STATEMENTS`].
fn fingerprints(function: &Side) -> Option<Vec<u64>> {
    let count = function.statements.len();
    if count > MAX_STATEMENTS {
        return None;
    }
    let body = Body::new(function.document, function.statements.clone())?;
    let mut values = Values::default();
    let steps = steps(function, &body, &mut values);

    let mut found = vec![0; count];
    // The sum of the jumps that govern a statement is kept as its changes from one statement to the
    // next.
    let mut from_loops = vec![0_u64; count + 1];
    for _ in 0..ROUNDS {
        let mut changes = std::mem::replace(&mut from_loops, vec![0; count + 1]);
        let mut lanes = 0_u64;
        let mut summed = 0;
        for step in &steps {
            lanes = changes[summed..=step.offset]
                .iter()
                .fold(lanes, |sum, change| sum.wrapping_add(*change));
            summed = step.offset + 1;
            let guard = step.guard.map(|guard| values.fingerprints[guard]);
            found[step.offset] = mix((lanes, guard, values.of(&step.address)));
            let result = mix((step.shape, values.of(&step.reads)));
            values.write(&step.writes, result, lanes);
            if let Some(governed) = &step.governs {
                let changes = if governed.start > step.offset {
                    &mut changes
                } else {
                    &mut from_loops
                };
                let jump = mix((result, lanes));
                changes[governed.start] = changes[governed.start].wrapping_add(jump);
                changes[governed.end] = changes[governed.end].wrapping_sub(jump);
            }
        }
    }
    Some(found)
}

fn steps(function: &Side, body: &Body, values: &mut Values) -> Vec<Step> {
    let first = function.statements.start;
    let end = function.statements.end;
    let mut steps = Vec::new();
    for (statement, instruction) in body.instructions() {
        let target = match Jump::of(instruction.mnemonic()) {
            Some(Jump::Branch) => body.target(statement).unwrap_or(end),
            _ => end,
        };
        let mut indexes = |names: Vec<&Name>| -> Vec<usize> {
            names
                .into_iter()
                .map(|name| values.index(body, statement, name))
                .collect()
        };
        let governed = if target > statement {
            statement + 1..target
        } else {
            target..statement + 1
        };
        let step = Step {
            offset: statement - first,
            shape: hash_without_names(function.document.statement(statement)),
            guard: indexes(
                instruction
                    .guard
                    .iter()
                    .map(|guard| &guard.predicate)
                    .collect(),
            )
            .pop(),
            address: indexes(address_names(instruction)),
            reads: indexes(instruction.reads()),
            writes: indexes(instruction.writes()),
            governs: Jump::ends_block(instruction.mnemonic())
                .then(|| governed.start - first..governed.end - first),
        };
        step.writes
            .iter()
            .for_each(|&written| values.write_counts[written] += 1);
        steps.push(step);
    }
    steps
}

fn address_names(instruction: &Instruction) -> Vec<&Name> {
    let addresses = instruction
        .operands
        .iter()
        .filter(|operand| matches!(operand, Operand::Address(_)));
    addresses.flat_map(Operand::names).collect()
}

impl Values {
    fn index(&mut self, body: &Body, statement: usize, name: &Name) -> usize {
        *self
            .indexes
            .entry(body.identity(statement, &name.text))
            .or_insert_with_key(|register| {
                self.fingerprints.push(initial(body, register, name));
                self.write_counts.push(0);
                self.fingerprints.len() - 1
            })
    }

    fn of(&self, indexes: &[usize]) -> u64 {
        indexes
            .iter()
            .fold(0, |sum, &index| mix((sum, self.fingerprints[index])))
    }

    fn write(&mut self, indexes: &[usize], result: u64, lanes: u64) {
        for (position, &index) in indexes.iter().enumerate() {
            // Which of several writes a lane sees depends on the way that it took.
            let earlier =
                (self.write_counts[index] > 1).then_some((self.fingerprints[index], lanes));
            self.fingerprints[index] = mix((result, position, earlier));
        }
    }
}

/// A parameter is known by its position, and an array by its size. Compilers name both anew in each
/// build.
fn initial(body: &Body, register: &Identity, name: &Name) -> u64 {
    let Identity::Declared(binding) = register else {
        return 0;
    };
    match body.syntax(body.declared_at(*binding)) {
        Some(Syntax::Function(signature)) => mix(signature
            .parameters
            .iter()
            .position(|it| it.name.text == name.text)),
        Some(Syntax::Variables(variables)) => {
            let array = variables
                .iter()
                .find(|it| it.name.text == name.text && !it.dimensions.is_empty());
            array.map_or(0, |array| mix(array.bytes()))
        }
        _ => 0,
    }
}

fn mix(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one((1_u8, value))
}

#[cfg(test)]
mod tests {
    use ptx::Document;

    use super::*;

    const KERNEL: &str = "\
.entry k(.param .u32 n, .param .u32 m) {
.shared .b8 tile[4096];
ld.param.u32 %r1, [n];
mov.u32 %r2, %tid.x;
mov.u32 %r3, tile;
mad.lo.u32 %r4, %r2, 128, %r3;
ld.shared.f32 %f1, [%r4];
add.f32 %f2, %f1, 0f3F800000;
setp.lt.u32 %p1, %r2, %r1;
@%p1 bra ELSE;
st.shared.f32 [%r3], %f2;
bra END;
ELSE: st.shared.f32 [%r3+4], %f2;
END: mov.u32 %r5, 0;
LOOP: ld.shared.f32 %f3, [%r5];
add.u32 %r5, %r5, 4;
setp.lt.u32 %p2, %r5, 64;
@%p2 bra LOOP;
st.shared.f32 [%r3+8], %f3;
}";

    /// The lines of the loads and stores of shared memory whose fingerprints an edit changes.
    fn changed_by(old: &str, new: &str) -> Vec<u64> {
        let [before, after] = [KERNEL.into(), KERNEL.replace(old, new)].map(|text: String| {
            let document = Document::new(&text);
            let statements = 0..document.statement_count();
            let found = fingerprints(&Side {
                document: &document,
                statements: statements.clone(),
            })
            .unwrap();
            let accesses = document
                .statements(statements)
                .filter(|it| it.text().contains(".shared.f32"));
            accesses
                .map(|it| (it.line().number(), found[it.index]))
                .collect::<Vec<_>>()
        });
        before
            .iter()
            .zip(after)
            .filter(|(old, new)| old.1 != new.1)
            .map(|(old, _)| old.0)
            .collect()
    }

    #[test]
    fn an_address_depends_on_its_arithmetic_and_its_array() {
        assert_eq!(changed_by("%r2, 128", "%r2, 132"), [7]);
        assert_eq!(changed_by("tile[4096]", "tile[4224]"), [7, 11, 13, 19]);
    }

    #[test]
    fn both_sides_of_a_branch_depend_on_its_condition_and_what_follows_does_not() {
        assert_eq!(changed_by("%r1, [n]", "%r1, [m]"), [11, 13]);
        assert_eq!(changed_by("@%p1", "@!%p1"), [11, 13]);
    }

    #[test]
    fn a_loop_depends_on_its_step_and_its_bound() {
        assert_eq!(changed_by("%r5, %r5, 4", "%r5, %r5, 8"), [15]);
        assert_eq!(changed_by("%r5, 64", "%r5, 96"), [15]);
    }

    #[test]
    fn a_new_exit_changes_all_that_follows() {
        assert_eq!(changed_by("END:", "END: @%p1 ret;"), [15, 19]);
    }

    #[test]
    fn stored_values_and_names_decide_nothing() {
        for (old, new) in [
            ("0f3F800000", "0f40000000"),
            ("%r4", "%r40"),
            ("LOOP", "$L__BB0_1"),
            ("tile", "other"),
        ] {
            assert_eq!(changed_by(old, new), [0; 0], "{new}");
        }
    }
}
