//! What a name means at one place, at a cost that does not follow the size of the function or the
//! file.
//!
//! A block's table is put together from what each chunk declares, which lasts as long as the chunk
//! does.

use std::cell::OnceCell;
use std::ops::Range;

use super::table::Table;
use crate::declarations::{Entry, Key, SymbolKind};
use crate::document::Document;
use crate::scanned::StatementKind;

/// Names in blocks nested deeper are not looked up, which bounds a lookup.
const MAX_DEPTH: usize = 128;

/// A label, variable, register or function. Equal symbols are the same thing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    pub kind: SymbolKind,
    /// Of the declared name, or of the `%r` in `%r<N>`. A definition wins over a prototype or an
    /// `.extern`.
    pub range: Range<usize>,
    /// The `N` of `%r<N>`.
    pub count: Option<u32>,
    /// The 7 of `%r7`, where `%r<N>` declares it.
    pub number: Option<u32>,
    /// The statements of its block or module.
    pub scope: Range<usize>,
    pub is_global: bool,
}

/// Quickest when asked about statements in ascending order.
pub struct Resolver<'a> {
    document: &'a Document,
    statement: usize,
    /// Around that statement, from the module inwards.
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Block {
    /// `None` for the module.
    pub open: Option<usize>,
    table: OnceCell<Box<Table>>,
}

impl<'a> Resolver<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            statement: 0,
            blocks: vec![Block::new(None)],
        }
    }

    /// What `name` means at a byte. An inner variable hides an outer one only from its declaration
    /// on.
    pub fn resolve(&mut self, name: &str, offset: usize) -> Option<Symbol> {
        self.seek_byte(offset);
        self.find(Key::of(name), offset)
    }

    /// The `%r<N>` that a byte can see, by its `%r`.
    pub fn resolve_range(&mut self, prefix: &str, offset: usize) -> Option<Symbol> {
        self.seek_byte(offset);
        self.tables()
            .find_map(|table| Some(table.symbol(table.range(Key::of_range(prefix, 0))?, None)))
    }

    /// All that the blocks around a byte declare, the innermost first.
    pub fn visible(&mut self, offset: usize) -> impl Iterator<Item = Symbol> {
        self.seek_byte(offset);
        self.tables()
            .flat_map(|table| table.entries().map(|entry| table.symbol(entry, None)))
    }

    pub(super) fn find(&self, key: Key, offset: usize) -> Option<Symbol> {
        let mut later = None;
        for symbol in self.tables().filter_map(|table| table.find(key)) {
            if symbol.kind == SymbolKind::Label || symbol.range.start <= offset {
                return Some(symbol);
            }
            later = later.or(Some(symbol));
        }
        later
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> {
        let blocks = if self.is_too_deep() {
            &[]
        } else {
            &self.blocks[..]
        };
        blocks.iter().rev().map(|block| self.table(block))
    }

    pub(super) fn table<'b>(&self, block: &'b Block) -> &'b Table {
        block
            .table
            .get_or_init(|| Box::new(Table::new(self.document, block.open, self.statement)))
    }

    pub(super) fn is_too_deep(&self) -> bool {
        self.blocks.len() > MAX_DEPTH
    }

    fn seek_byte(&mut self, offset: usize) {
        let statement = self.document.statements_in(offset..offset).start;
        // A function's parameters belong to its body, and its name to the module.
        let in_parameters = self
            .document
            .header_with_body(statement)
            .is_some_and(|name| {
                !name.contains(&offset)
                    && self.document.statement(statement).range().start <= offset
            });
        self.seek(if in_parameters {
            statement + 2
        } else {
            statement
        });
    }

    /// Goes to the blocks that are open just before the statement.
    pub(super) fn seek(&mut self, statement: usize) {
        let module = self.document.module_of(statement).statements.start;
        if module != self.document.module_of(self.statement).statements.start {
            self.statement = module;
            self.blocks = vec![Block::new(None)];
        }
        let from = if self.statement <= statement {
            self.statement
        } else {
            module
        };
        let (closed, opens) = match self.document.header_with_body(statement) {
            Some(_) => (usize::MAX, Vec::new()),
            None => self.document.unmatched_braces(from..statement),
        };
        let outer = if from == self.statement {
            self.blocks.len().saturating_sub(closed).max(1)
        } else {
            1
        };
        let same = self.blocks[outer..]
            .iter()
            .zip(&opens)
            .take_while(|(block, open)| block.open == Some(**open))
            .count();
        self.blocks.truncate(outer + same);
        self.blocks
            .extend(opens[same..].iter().map(|&open| Block::new(Some(open))));
        self.statement = statement;
    }
}

impl Block {
    fn new(open: Option<usize>) -> Self {
        Self {
            open,
            table: OnceCell::new(),
        }
    }
}

impl Document {
    /// How many earlier blocks the statements close, and the blocks that they leave open. A
    /// function closes all.
    fn unmatched_braces(&self, statements: Range<usize>) -> (usize, Vec<usize>) {
        let mut closed = 0;
        let mut opens = Vec::new();
        'chunks: for placed in self.chunks_of(statements.clone()).iter().rev() {
            let scanned = &placed.chunk.scanned;
            let own = placed.statements();
            let is_whole = statements.start <= own.start && own.end <= statements.end;
            if is_whole
                && scanned.headers.is_empty()
                && (scanned.net_depth - scanned.least_depth) as usize <= closed
            {
                closed = closed.saturating_add_signed(-scanned.net_depth as isize);
                continue;
            }
            for index in (statements.start.max(own.start)..statements.end.min(own.end)).rev() {
                match scanned.spans[index - own.start].kind {
                    StatementKind::Close => closed += 1,
                    StatementKind::Open if closed > 0 => closed -= 1,
                    StatementKind::Open => opens.push(index),
                    StatementKind::Header if self.header_with_body(index).is_some() => {
                        closed = usize::MAX;
                        break 'chunks;
                    }
                    _ => {}
                }
            }
        }
        opens.reverse();
        (closed, opens)
    }
}

impl Table {
    fn symbol(&self, entry: &Entry, number: Option<u32>) -> Symbol {
        Symbol {
            kind: entry.kind,
            range: entry.range(),
            count: entry.is_range.then_some(entry.key.number),
            number,
            scope: self.statements.clone(),
            is_global: self.is_module,
        }
    }

    fn find(&self, key: Key) -> Option<Symbol> {
        let in_range = || Some(self.symbol(self.range_with(key)?, Some(key.number)));
        self.named(key)
            .map(|entry| self.symbol(entry, None))
            .or_else(in_range)
    }
}
