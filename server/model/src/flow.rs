//! The writes that can reach each read of a register, also in a fragment or in half-typed code.

use std::ops::Range;

use ptx::syntax::Syntax;
use ptx::{Document, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Body, Identity, Jump};
use crate::graph::Graph;

/// A statement that does not parse does nothing.
pub struct Flow {
    pub body: Body,
    /// The statements of each block. Each table of an indexed branch is an empty block at the end.
    blocks: Vec<Range<usize>>,
    graph: Graph,
    /// In order. Reaching writes are searched for when asked, since a table of them grows
    /// quadratically.
    writes: FxHashMap<Identity, Vec<usize>>,
}

impl Flow {
    /// `None` above [`crate::body::MAX_STATEMENTS`].
    pub fn new(document: &Document, function: &Function) -> Option<Self> {
        Self::of_statements(document, function.statements.clone())
    }

    /// Also for a fragment that stands in no function.
    pub fn of_statements(document: &Document, statements: Range<usize>) -> Option<Self> {
        let body = Body::new(document, statements)?;
        let mut writes = FxHashMap::<_, Vec<_>>::default();
        for (statement, instruction) in body.instructions() {
            for name in instruction.writes() {
                let register = body.identity(statement, &name.text);
                writes.entry(register).or_default().push(statement);
            }
        }
        let mut blocks = cut_blocks(&body);
        let successors = link_blocks(document, &body, &blocks);
        blocks.resize(successors.len(), body.statements.end..body.statements.end);
        Some(Self {
            graph: Graph::new(successors),
            body,
            blocks,
            writes,
        })
    }

    /// The statements, in order, whose value of the register `name` can still be there when
    /// `statement` starts.
    pub fn reaching_writes(&self, statement: usize, name: &str) -> Vec<usize> {
        let Some(writes) = self.writes.get(&self.body.identity(statement, name)) else {
            return Vec::new();
        };
        if !self.body.statements.contains(&statement) {
            return Vec::new();
        }
        let mut reaching = FxHashSet::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(block_of(&self.blocks, statement), statement)];
        'blocks: while reaching.len() < writes.len()
            && let Some((block, end)) = pending.pop()
        {
            let first = writes.partition_point(|&write| write < self.blocks[block].start);
            let last = writes.partition_point(|&write| write < end);
            for &write in writes[first..last].iter().rev() {
                reaching.insert(write);
                if self
                    .body
                    .instruction(write)
                    .is_some_and(|it| it.guard.is_none())
                {
                    continue 'blocks;
                }
            }
            for &earlier in self.graph.predecessors(block) {
                if seen.insert(earlier) {
                    pending.push((earlier, self.blocks[earlier].end));
                }
            }
        }
        let mut reaching = Vec::from_iter(reaching);
        reaching.sort_unstable();
        reaching
    }
}

fn block_of(blocks: &[Range<usize>], statement: usize) -> usize {
    blocks.partition_point(|block| block.end <= statement)
}

fn cut_blocks(body: &Body) -> Vec<Range<usize>> {
    let mut starts = vec![body.statements.start, body.statements.end];
    for statement in body.statements.clone() {
        match body.syntax(statement) {
            Some(Syntax::Label(_)) => starts.push(statement),
            Some(Syntax::Instruction(it)) if Jump::ends_block(it.mnemonic()) => {
                starts.push(statement + 1)
            }
            _ => {}
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// The successors of each block, and then those of each table.
fn link_blocks(document: &Document, body: &Body, blocks: &[Range<usize>]) -> Vec<Vec<usize>> {
    let mut successors = vec![Vec::new(); blocks.len()];
    let mut tables = FxHashMap::default();
    for (index, block) in blocks.iter().enumerate() {
        let last = block.end - 1;
        let instruction = body.instruction(last);
        let goes_on =
            instruction.is_none_or(|it| it.guard.is_some() || !Jump::ends_block(it.mnemonic()));
        if goes_on && index + 1 < blocks.len() {
            successors[index].push(index + 1);
        }
        let jump = instruction.and_then(|it| Jump::of(it.mnemonic()));
        let target = match (jump, body.target(last)) {
            (Some(Jump::Branch), Some(label)) => block_of(blocks, label),
            (Some(Jump::Indexed), Some(label)) => *tables.entry(label).or_insert_with(|| {
                let labels = body.table(document, label).into_iter();
                successors.push(labels.map(|label| block_of(blocks, label)).collect());
                successors.len() - 1
            }),
            _ => continue,
        };
        successors[index].push(target);
    }
    successors
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines whose writes of `a` reach the line with `use`.
    fn reaching(text: &str) -> Vec<u64> {
        let document = Document::new(text);
        let flow = Flow::of_statements(&document, 0..document.statement_count()).unwrap();
        let read = document
            .statement_at(text.find("use").unwrap())
            .unwrap()
            .index;
        flow.reaching_writes(read, "a")
            .into_iter()
            .map(|write| document.statement(write).line().number())
            .collect()
    }

    #[test]
    fn only_an_unguarded_write_kills() {
        assert_eq!(
            reaching(
                "mov.u32 a, 0;\nmov.u32 a, 1;\n@p mov.u32 a, 2;\nmov.u32 use, a;\nmov.u32 a, 3;"
            ),
            [2, 3]
        );
    }

    #[test]
    fn writes_come_round_loops_but_not_past_exits() {
        let text = "mov.u32 a, 0;\nL: mov.u32 use, a;\nadd.u32 a, a, 1;\n@p bra L;\nmov.u32 a, 2;\nret;\nbra L;";
        assert_eq!(reaching(text), [1, 3]);
    }

    #[test]
    fn an_indexed_branch_reaches_its_table_alone() {
        let text = "T: .branchtargets A, B<2>;\nmov.u32 a, 0;\nbrx.idx i, T;\nmov.u32 a, 1;\nA: mov.u32 a, 2; bra E;\n\
                    B0: mov.u32 a, 3; bra E;\nB1:\nE: mov.u32 use, a;";
        assert_eq!(reaching(text), [2, 5, 6]);
    }

    #[test]
    fn nested_scopes_have_their_own_labels_and_registers() {
        let text = ".entry k() { .reg .b32 a;\nmov.u32 a, 0;\n{ bra W;\nmov.u32 a, 1; ret;\nW: }\n\
                    { .reg .b32 a; bra W;\nW: mov.u32 a, 2; }\nmov.u32 use, a; }";
        assert_eq!(reaching(text), [2]);
    }

    #[test]
    fn half_typed_code_is_passed_over() {
        assert_eq!(
            reaching(
                ".entry k() {\nmov.u32 a, 0;\n@p bra nowhere;\nadd.u32 a,, ;\nmov.u32 use, a;"
            ),
            [2]
        );
    }

    #[test]
    fn a_function_past_the_limit_has_no_flow() {
        let document = Document::new(&format!(
            ".entry k() {{\n{}}}",
            "ret;\n".repeat(crate::body::MAX_STATEMENTS)
        ));
        assert!(Flow::new(&document, &document.functions()[0]).is_none());
    }
}
