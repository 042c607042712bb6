//! Where a report's counters would mislead without the instructions around them: waits on Hopper,
//! and uniform branches.

use std::collections::BTreeMap;

use base::Line;
use model::body::Jump;
use profiles::{Row, StallReason};
use ptx::{Document, Mnemonic, Statement};

/// Inline assembly hands the answer of `try_wait` to its branch through a `selp` and a `setp`.
const MAX_INSTRUCTIONS_TO_BRANCH: usize = 4;

/// What a warp waits for where the stall's own name says otherwise.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Awaited {
    /// Counted as a wait for memory.
    Mbarrier,
    /// Counted as a wait at a barrier.
    Warpgroup,
}

impl Awaited {
    pub fn of(statement: Statement) -> Option<Self> {
        match Mnemonic::of(&statement.text()).opcode() {
            "wgmma" => Some(Self::Warpgroup),
            "mbarrier" => Some(Self::Mbarrier),
            _ => follows_mbarrier(statement).then_some(Self::Mbarrier),
        }
    }

    pub fn explains(self, reason: &StallReason) -> bool {
        *reason
            == if self == Self::Mbarrier {
                StallReason::LongScoreboard
            } else {
                StallReason::Barrier
            }
    }
}

/// ptxas merges `@p bra A; bra.uni B;` into one branch on the second line, whose splits are the
/// first one's. A loop that spins on an mbarrier splits as lanes see it flip, which is no
/// divergence.
pub fn settle_splits(rows: &mut BTreeMap<Line, Row>, text: &Document) {
    let splits = |row: &Row| {
        row.detail
            .as_ref()
            .map_or(0, |detail| detail.divergent_branches)
    };
    let lines: Vec<_> = rows
        .values()
        .filter(|row| splits(row) > 0)
        .map(|row| row.line)
        .collect();
    for line in lines {
        let Some(branch) = text
            .statements(text.statements_on(line.alone()))
            .find(is_branch)
        else {
            continue;
        };
        let is_spin = follows_mbarrier(branch);
        if !is_spin && can_split(&branch) {
            continue;
        }
        let Some(row) = rows.get_mut(&line) else {
            continue;
        };
        let count = std::mem::take(&mut row.detail.get_or_insert_default().divergent_branches);
        let executions = row.executions;
        if let Some(condition) = before(branch)
            .next()
            .filter(|it| !is_spin && is_branch(it) && can_split(it))
        {
            let line = condition.last_line();
            let row = rows.entry(line).or_insert_with(|| Row {
                line,
                executions,
                ..Row::default()
            });
            let detail = row.detail.get_or_insert_default();
            detail.divergent_branches = detail.divergent_branches.saturating_add(count);
        }
    }
}

fn is_branch(statement: &Statement) -> bool {
    Jump::of(Mnemonic::of(&statement.text())) == Some(Jump::Branch)
}

fn can_split(branch: &Statement) -> bool {
    let text = branch.text();
    text.starts_with('@') && !Mnemonic::of(&text).has("uni")
}

/// Whether nothing but the test of its answer lies between an mbarrier's instruction and this one.
fn follows_mbarrier(statement: Statement) -> bool {
    let passes_answer = |it: &Statement| {
        matches!(
            Mnemonic::of(&it.text()).opcode(),
            "selp" | "setp" | "not" | "bra"
        )
    };
    let is_wait = |it: Statement| {
        let text = it.text();
        let mnemonic = Mnemonic::of(&text);
        mnemonic.opcode() == "mbarrier" && !mnemonic.has("init")
    };
    passes_answer(&statement)
        && before(statement)
            .take(MAX_INSTRUCTIONS_TO_BRANCH)
            .find(|it| !passes_answer(it))
            .is_some_and(is_wait)
}

/// The instructions just above, the nearest first.
fn before(statement: Statement<'_>) -> impl Iterator<Item = Statement<'_>> {
    const MAX_STATEMENTS: usize = 12;
    statement
        .preceding(MAX_STATEMENTS)
        .filter(Statement::is_instruction)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPIN: &str = "mbarrier.try_wait.shared.b64 p, [a], b;\nselp.b32 r, 1, 0, p;\nsetp.eq.s32 q, r, 0;\n@q bra L;";

    /// The lines that split, once the last one has.
    fn splitting(text: &str) -> Vec<u64> {
        let line = Line::from_index(text.lines().count() - 1);
        let mut row = Row {
            line,
            ..Row::default()
        };
        row.detail.get_or_insert_default().divergent_branches = 9;
        let mut rows = BTreeMap::from([(line, row)]);
        settle_splits(&mut rows, &Document::new(text));
        let splits = |row: &&Row| row.detail.as_ref().unwrap().divergent_branches == 9;
        rows.values()
            .filter(splits)
            .map(|row| row.line.number())
            .collect()
    }

    #[test]
    fn only_a_branch_on_a_condition_of_its_own_splits() {
        assert_eq!(splitting("add.s32 a, a, 1;\n@p bra A;"), [2]);
        assert_eq!(splitting("@p bra A;\nbra.uni B;"), [1]);
        assert!(splitting("add.s32 a, a, 1;\nbra.uni B;").is_empty() && splitting(SPIN).is_empty());
    }

    #[test]
    fn a_wait_is_named_after_its_cause() {
        let last = |text: &str| {
            let document = Document::new(text);
            Awaited::of(document.statement(document.statement_count() - 1))
        };
        assert_eq!(last(SPIN), Some(Awaited::Mbarrier));
        assert_eq!(
            last("wgmma.wait_group.sync.aligned 0;"),
            Some(Awaited::Warpgroup)
        );
        assert_eq!(last(&SPIN.replace("selp.b32", "ld.global.b32")), None);
    }
}
