//! A function's control flow, and the writes that can reach each read.

use std::ops::Range;
use std::sync::Arc;

use ptx::syntax::{Instruction, Operand, Syntax};
use ptx::{Binding, Document, Function, Scopes, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

/// Longer functions get no flow, since it keeps the syntax of every statement.
pub const MAX_STATEMENTS: usize = 50_000;

/// Statements are counted as in the document. One that does not parse does nothing.
pub struct Flow {
    first: usize,
    syntax: Vec<Arc<Syntax>>,
    scopes: Scopes,
    blocks: Vec<Block>,
    /// In order. Reaching writes are searched for when asked, since a table of them grows
    /// quadratically.
    writes: FxHashMap<Register, Vec<usize>>,
}

/// Statements that run one after another. The targets of a `brx.idx` hang on an empty block after
/// the last.
#[derive(Default)]
pub struct Block {
    pub statements: Range<usize>,
    /// Where the branch that ends it leads.
    pub targets: Vec<usize>,
    /// The next block, unless no lane gets past the last statement.
    pub next: Option<usize>,
    pub predecessors: Vec<usize>,
}

/// A fragment declares nothing, so there the name is the register.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Register {
    Declared(Binding),
    Undeclared(Box<str>),
}

impl Flow {
    /// `None` above [`MAX_STATEMENTS`].
    pub fn new(document: &Document, function: &Function) -> Option<Self> {
        Self::of_statements(document, function.statements.clone())
    }

    /// Also for a fragment that stands in no function.
    pub fn of_statements(document: &Document, statements: Range<usize>) -> Option<Self> {
        if statements.len() > MAX_STATEMENTS {
            return None;
        }
        let mut flow = Self {
            first: statements.start,
            syntax: document
                .statements(statements.clone())
                .map(|statement| statement.syntax())
                .collect(),
            scopes: Scopes::new(document.statements(statements.clone())),
            blocks: Vec::new(),
            writes: FxHashMap::default(),
        };
        let mut writes = FxHashMap::<_, Vec<_>>::default();
        for statement in statements {
            for name in flow
                .instruction(statement)
                .map(Instruction::writes)
                .unwrap_or_default()
            {
                writes
                    .entry(flow.register(statement, &name.text))
                    .or_default()
                    .push(statement);
            }
        }
        flow.writes = writes;
        flow.cut_blocks();
        flow.link_blocks(document);
        Some(flow)
    }

    /// The statements, in order, whose value of the register `name` can still be there when
    /// `statement` starts.
    pub fn reaching_writes(&self, statement: usize, name: &str) -> Vec<usize> {
        let writes = self.writes.get(&self.register(statement, name));
        let (Some(writes), Some(own)) = (writes, self.block_of(statement)) else {
            return Vec::new();
        };
        let mut reaching = FxHashSet::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(own, statement)];
        while let Some((block, end)) = pending.pop().filter(|_| reaching.len() < writes.len()) {
            let block = &self.blocks[block];
            let earlier = writes[..writes.partition_point(|&write| write < end)]
                .iter()
                .rev();
            let is_killed = earlier
                .take_while(|&&write| write >= block.statements.start)
                .any(|&write| {
                    reaching.insert(write);
                    self.instruction(write)
                        .is_some_and(|instruction| instruction.guard.is_none())
                });
            if !is_killed {
                let unseen = block
                    .predecessors
                    .iter()
                    .filter(|&&block| seen.insert(block));
                pending.extend(unseen.map(|&block| (block, self.blocks[block].statements.end)));
            }
        }
        let mut reaching = Vec::from_iter(reaching);
        reaching.sort_unstable();
        reaching
    }

    /// The first is the entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    pub fn instruction(&self, statement: usize) -> Option<&Instruction> {
        match self.syntax(statement)? {
            Syntax::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }

    pub fn syntax(&self, statement: usize) -> Option<&Syntax> {
        Some(self.syntax.get(statement.checked_sub(self.first)?)?)
    }

    pub fn register(&self, statement: usize, name: &str) -> Register {
        self.scopes
            .resolve(name, statement)
            .map_or_else(|| Register::Undeclared(name.into()), Register::Declared)
    }

    fn block_of(&self, statement: usize) -> Option<usize> {
        let block = self
            .blocks
            .partition_point(|block| block.statements.end <= statement);
        self.blocks
            .get(block)?
            .statements
            .contains(&statement)
            .then_some(block)
    }

    fn cut_blocks(&mut self) {
        let mut start = self.first;
        let end = self.first + self.syntax.len();
        for statement in self.first..end {
            let precedes_label = matches!(self.syntax(statement + 1), Some(Syntax::Label(_)));
            if precedes_label
                || statement + 1 == end
                || self.instruction(statement).is_some_and(ends_block)
            {
                self.blocks.push(Block {
                    statements: start..statement + 1,
                    ..Block::default()
                });
                start = statement + 1;
            }
        }
    }

    fn link_blocks(&mut self, document: &Document) {
        let count = self.blocks.len();
        let end = self.first + self.syntax.len();
        let mut tables = FxHashMap::default();
        for block in 0..count {
            let last = self.blocks[block].statements.end - 1;
            let jump = self
                .instruction(last)
                .filter(|instruction| ends_block(instruction));
            let goes_on = block + 1 < count && jump.is_none_or(|jump| jump.guard.is_some());
            let label = jump.and_then(|jump| match jump.operands.last()? {
                Operand::Name(name) => self.label(last, &name.text),
                _ => None,
            });
            let target = label.and_then(|label| match self.syntax(label + 1) {
                Some(Syntax::Targets(_)) if jump?.mnemonic().opcode() == "brx" => {
                    Some(Err(label + 1))
                }
                _ => self.block_of(label).map(Ok),
            });
            let target = target.map(|target| {
                target.unwrap_or_else(|table| {
                    *tables.entry(table).or_insert_with(|| {
                        let targets = self.table_targets(document.statement(table));
                        self.blocks.push(Block {
                            statements: end..end,
                            targets,
                            ..Block::default()
                        });
                        self.blocks.len() - 1
                    })
                })
            });
            self.blocks[block].targets.extend(target);
            self.blocks[block].next = goes_on.then_some(block + 1);
        }
        for block in 0..self.blocks.len() {
            for successor in self.blocks[block].successors().collect::<Vec<_>>() {
                self.blocks[successor].predecessors.push(block);
            }
        }
    }

    fn table_targets(&self, table: Statement) -> Vec<usize> {
        let Some(Syntax::Targets(names)) = self.syntax(table.index) else {
            return Vec::new();
        };
        let block = |name: &str| self.block_of(self.label(table.index, name)?);
        let mut targets: Vec<_> = names.iter().filter_map(|name| block(&name.text)).collect();
        // `L<3>` stands for L0, L1 and L2.
        for (before, after) in table
            .text()
            .split(',')
            .filter_map(|item| item.split_once('<'))
        {
            let prefix = before.split_whitespace().next_back().unwrap_or_default();
            let count = after
                .split('>')
                .next()
                .and_then(|count| count.trim().parse().ok())
                .unwrap_or(0_usize);
            targets.extend((0..count).map_while(|number| block(&format!("{prefix}{number}"))));
        }
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn label(&self, statement: usize, name: &str) -> Option<usize> {
        let declaration =
            &self.scopes.declarations()[self.scopes.resolve(name, statement)?.declaration];
        declaration
            .variable
            .is_none()
            .then_some(declaration.statement)
    }
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> {
        self.targets.iter().copied().chain(self.next)
    }
}

fn ends_block(instruction: &Instruction) -> bool {
    matches!(
        instruction.mnemonic().opcode(),
        "bra" | "brx" | "ret" | "exit" | "trap"
    )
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
            "ret;\n".repeat(MAX_STATEMENTS)
        ));
        assert!(Flow::new(&document, &document.functions()[0]).is_none());
    }
}
