//! Which declaration a name means, in nested blocks and with `%r<N>` ranges.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::document::Statement;
use super::scanned::StatementKind;
use super::syntax::{Syntax, Variable};

/// Blocks nested deeper share the scope at this depth, which bounds a lookup.
const MAX_DEPTH: usize = 128;

/// The labels, variables and parameters declared in a stretch of statements. Instructions are not
/// parsed for it.
#[derive(Default)]
pub struct Scopes {
    blocks: Vec<Block>,
    /// The innermost block from each of these statements on.
    changes: Vec<(usize, usize)>,
    declarations: Vec<Declaration>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub statement: usize,
    /// Of the name, or of the `%r` in `%r<N>`.
    pub range: Range<usize>,
    /// `None` for a label.
    pub variable: Option<Variable>,
}

/// One label, variable or register. Equal bindings are the same thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Binding {
    /// Index into [`Scopes::declarations`].
    pub declaration: usize,
    /// The 7 of `%r7`, where `%r<N>` declares it.
    pub number: Option<u64>,
}

#[derive(Default)]
struct Block {
    parent: Option<usize>,
    names: FxHashMap<Box<str>, usize>,
    ranges: FxHashMap<Box<str>, usize>,
}

impl Scopes {
    /// Give a function's statements for its parameters and locals, or those between functions for a
    /// module's variables.
    pub fn new<'a>(statements: impl Iterator<Item = Statement<'a>>) -> Self {
        let mut scopes = Self {
            blocks: vec![Block::default()],
            ..Self::default()
        };
        let mut block = 0;
        let mut depth = 0;
        for statement in statements {
            match statement.kind() {
                StatementKind::Open => {
                    depth += 1;
                    if depth <= MAX_DEPTH {
                        scopes.blocks.push(Block {
                            parent: Some(block),
                            ..Block::default()
                        });
                        block = scopes.blocks.len() - 1;
                        scopes.changes.push((statement.index, block));
                    }
                }
                StatementKind::Close if depth > 0 => {
                    if depth <= MAX_DEPTH {
                        block = scopes.blocks[block].parent.unwrap_or(0);
                        scopes.changes.push((statement.index, block));
                    }
                    depth -= 1;
                }
                StatementKind::Label => {
                    let text = statement.text();
                    let name = text.trim_end_matches([':', ' ', '\t']);
                    let start = statement.range().start;
                    let range = start..start + name.len();
                    scopes.declare(
                        block,
                        name,
                        Declaration {
                            statement: statement.index,
                            range,
                            variable: None,
                        },
                    );
                }
                StatementKind::Declaration
                | StatementKind::DeclarationHead
                | StatementKind::Header => {
                    scopes.declare_variables(block, statement);
                }
                _ => {}
            }
        }
        scopes
    }

    pub fn declarations(&self) -> &[Declaration] {
        &self.declarations
    }

    /// What `name` means in a statement. An inner variable hides an outer one only from its
    /// declaration on.
    pub fn resolve(&self, name: &str, statement: usize) -> Option<Binding> {
        let innermost =
            self.changes[..self.changes.partition_point(|change| change.0 <= statement)].last();
        let blocks =
            std::iter::successors(Some(innermost.map_or(0, |change| change.1)), |&block| {
                self.blocks[block].parent
            });
        let mut later = None;
        for binding in blocks.filter_map(|block| self.find(&self.blocks[block], name)) {
            let declaration = &self.declarations[binding.declaration];
            if declaration.variable.is_none() || declaration.statement <= statement {
                return Some(binding);
            }
            later = later.or(Some(binding));
        }
        later
    }

    fn find(&self, block: &Block, name: &str) -> Option<Binding> {
        if let Some(&declaration) = block.names.get(name) {
            return Some(Binding {
                declaration,
                number: None,
            });
        }
        // The prefix may itself end in digits, as in `%r1<4>`.
        let digits = name
            .bytes()
            .rev()
            .take(20)
            .take_while(u8::is_ascii_digit)
            .count();
        (name.len() - digits..name.len()).find_map(|split| {
            let declaration = *block.ranges.get(&name[..split])?;
            let number = name[split..].parse().ok()?;
            let count = self.declarations[declaration].variable.as_ref()?.count?;
            (number < count).then_some(Binding {
                declaration,
                number: Some(number),
            })
        })
    }

    fn declare_variables(&mut self, block: usize, statement: Statement) {
        let syntax = statement.syntax_alone();
        let (first, second): (&[_], &[_]) = match &*syntax {
            Syntax::Variables(variables) => (variables, &[]),
            Syntax::Function(signature) => (&signature.results, &signature.parameters),
            _ => return,
        };
        for variable in first.iter().chain(second) {
            let range = variable.name.range(statement.range().start);
            let declaration = Declaration {
                statement: statement.index,
                range,
                variable: Some(variable.clone()),
            };
            self.declare(block, &variable.name.text, declaration);
        }
    }

    /// Of two declarations in one block the first counts.
    fn declare(&mut self, block: usize, name: &str, declaration: Declaration) {
        let is_range = declaration
            .variable
            .as_ref()
            .is_some_and(|variable| variable.count.is_some());
        let block = &mut self.blocks[block];
        let names = if is_range {
            &mut block.ranges
        } else {
            &mut block.names
        };
        names.entry(name.into()).or_insert(self.declarations.len());
        self.declarations.push(declaration);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn names_resolve_to_the_innermost_declaration() {
        let document = Document::new(
            ".global .u32 g;\n.entry k(.param .u64 p) {\n.reg .b32 %r<4>;\n{ bra w;\nw: }\n{ bra w;\n.reg .b32 %r1;\nw: ret; }\n}",
        );
        let scopes = Scopes::new(document.statements(document.functions()[0].statements.clone()));
        let declared_on = |name, line| {
            let statement = document
                .statements_on(base::Line::from_number(line).unwrap().alone())
                .start
                + 1;
            let binding = scopes.resolve(name, statement)?;
            Some(
                document
                    .statement(scopes.declarations()[binding.declaration].statement)
                    .line()
                    .number(),
            )
        };
        assert_eq!(
            [
                declared_on("w", 4),
                declared_on("w", 6),
                declared_on("p", 6)
            ],
            [Some(5), Some(8), Some(2)]
        );
        assert_eq!(
            [
                declared_on("%r1", 6),
                declared_on("%r1", 8),
                declared_on("%r4", 8)
            ],
            [Some(3), Some(7), None]
        );
        assert_eq!(declared_on("g", 4), None);
    }
}
