//! What changed in a kernel's machine code, with registers and addresses set aside.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use imara_diff::{Algorithm, Diff, InternedInput};
use regex::Regex;

use super::instructions::{InstructionItem, ListedKernel};

pub struct InstructionDiff {
    /// How many there are before and after.
    pub counts: [usize; 2],
    /// The opcodes that became more or fewer, the largest change first.
    pub opcodes: Vec<(String, i64)>,
    /// Each is what was removed at one place, and what was added there.
    pub hunks: Vec<[Vec<InstructionItem>; 2]>,
}

impl InstructionDiff {
    pub fn new(before: &ListedKernel, after: &ListedKernel) -> Self {
        let [old, new] = [before, after].map(ListedKernel::instructions);
        let has_text = old.iter().chain(&new).all(|item| item.text.is_some());
        let keys = |kernel: &ListedKernel, items: &[InstructionItem]| -> Vec<_> {
            match has_text {
                true => items
                    .iter()
                    .map(|item| outline(item.shown_text()))
                    .collect(),
                false => kernel
                    .listing
                    .instructions
                    .iter()
                    .map(|it| it.instruction.form().to_string())
                    .collect(),
            }
        };
        let mut input = InternedInput::default();
        input.update_before(keys(before, &old).into_iter());
        input.update_after(keys(after, &new).into_iter());
        let part = |items: &[InstructionItem], range: std::ops::Range<u32>| {
            items[range.start as usize..range.end as usize].to_vec()
        };
        let diff = Diff::compute(Algorithm::Myers, &input);
        let hunks = diff
            .hunks()
            .map(|hunk| [part(&old, hunk.before), part(&new, hunk.after)])
            .collect();
        Self {
            counts: [old.len(), new.len()],
            opcodes: opcode_changes(&old, &new),
            hunks,
        }
    }
}

fn opcode_changes(old: &[InstructionItem], new: &[InstructionItem]) -> Vec<(String, i64)> {
    let mut changes = BTreeMap::<_, i64>::new();
    for (item, step) in old
        .iter()
        .map(|item| (item, -1))
        .chain(new.iter().map(|item| (item, 1)))
    {
        *changes
            .entry(item.opcode.as_deref().unwrap_or("other"))
            .or_default() += step;
    }
    let mut changes: Vec<_> = changes
        .into_iter()
        .filter(|it| it.1 != 0)
        .map(|it| (it.0.to_string(), it.1))
        .collect();
    changes.sort_by_key(|(_, change)| -change.abs());
    changes
}

/// An instruction without the numbers of its registers, its offsets in memory, and where it jumps.
fn outline(text: &str) -> String {
    static REGISTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(U?[RP]|S?B)[0-9]+\b|\.reuse").unwrap());
    static OFFSET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\+?-?0x[0-9a-f]+\]").unwrap());
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b((?:BR[AX]|BSSY|CALL|JMP|RET|LEPC|WARPSYNC\.COLLECTIVE)\b.*)0x[0-9a-f]+$")
            .unwrap()
    });
    let text = REGISTER.replace_all(text, "$1");
    TARGET
        .replace(&OFFSET.replace_all(&text, "]"), "$1")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn registers_and_addresses_are_set_aside_but_not_modifiers_or_constants() {
        assert_eq!(
            outline("@P0 LDG.E R4, desc[UR4][R2.64+0x80]"),
            outline("@P3 LDG.E R17, desc[UR8][R6.64]")
        );
        assert_eq!(
            outline("FFMA R1, R2.reuse, c[0x0][0x160], R3"),
            outline("FFMA R9, R8, c[0x0][0x210], R7")
        );
        assert_eq!(outline("@!P0 BRA 0x120"), outline("@!P1 BRA 0x9f0"));
        assert_ne!(outline("LDG.E R4, [R2]"), outline("LDG.E.128 R4, [R2]"));
        assert_ne!(
            outline("IMAD R1, R2, 0x20, R3"),
            outline("IMAD R1, R2, 0x21, R3")
        );
    }
}
