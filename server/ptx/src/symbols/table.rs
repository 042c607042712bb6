//! What one block or module declares. Names are kept as hashes, so that a table holds no text.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::declarations::{DeclaredNames, Entry, Identity, Key, SymbolKind};
use crate::document::{Document, Statement};
use crate::scanned::StatementKind;
use crate::words::Role;

/// A hover asks once or twice, and an index costs as much as dozens of searches.
const LOOKUPS_WITHOUT_INDEX: u32 = 8;

pub struct Table {
    pub statements: Range<usize>,
    pub is_module: bool,
    entries: Vec<Entry>,
    lookups: Cell<u32>,
    index: OnceCell<FxHashMap<Identity, u32>>,
}

impl Table {
    /// Of the block that starts at `open`, or else of the statement's module.
    pub fn new(document: &Document, open: Option<usize>, statement: usize) -> Self {
        let mut statements = document.module_of(statement).statements.clone();
        let mut entries = Vec::new();
        let mut inside = statements.clone();
        if let Some(open) = open {
            let header = open
                .checked_sub(1)
                .filter(|&header| document.header_with_body(header).is_some());
            if let Some(header) = header {
                entries = declared(document.statement(header), 0);
                entries.retain(|entry| entry.kind != SymbolKind::Function);
            }
            statements = header.unwrap_or(open)..document.body_end(open).0.min(statements.end);
            inside = open + 1..statements.end;
        }
        let mut depth = 0;
        for placed in document.chunks_of(inside.clone()) {
            let own = placed.statements();
            let part = inside.start.max(own.start)..inside.end.min(own.end);
            let read = || DeclaredNames::new(document.statements(part.clone()), placed.byte);
            let names_of_part = if part == own {
                placed.chunk.declared.get_or_init(read)
            } else {
                &read()
            };
            // A prototype inside a function declares it for the whole module.
            let belongs = |entry: &&Entry| {
                if entry.kind == SymbolKind::Function {
                    open.is_none()
                } else {
                    entry.closed >= depth
                }
            };
            let moved = |entry: &Entry| Entry {
                start: entry.start + placed.byte as u32,
                ..*entry
            };
            entries.extend(names_of_part.entries.iter().filter(belongs).map(moved));
            depth = depth.saturating_sub(names_of_part.closed) + names_of_part.opened;
        }
        Self {
            statements,
            is_module: open.is_none(),
            entries,
            lookups: Cell::new(0),
            index: OnceCell::new(),
        }
    }

    pub fn named(&self, key: Key) -> Option<&Entry> {
        self.lookup((false, key.name))
    }

    pub fn range(&self, key: Key) -> Option<&Entry> {
        self.lookup((true, key.prefix.into()))
    }

    pub fn range_with(&self, key: Key) -> Option<&Entry> {
        self.range(key)
            .filter(|range| key.number < range.key.number)
    }

    /// One for each name.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| {
            self.chosen(entry)
                .is_some_and(|chosen| chosen.start == entry.start)
        })
    }

    /// Pairs of a definition and an earlier one of the same name, or the range that holds its name.
    pub fn duplicates(&self) -> impl Iterator<Item = (&Entry, &Entry)> {
        self.entries
            .iter()
            .filter(|entry| !entry.is_tentative)
            .filter_map(|entry| {
                let is_variable = !entry.is_range
                    && !matches!(entry.kind, SymbolKind::Label | SymbolKind::Function);
                let in_range = || {
                    self.range_with(entry.key)
                        .filter(|range| is_variable && !range.is_tentative)
                };
                Some((
                    entry,
                    self.chosen(entry)
                        .filter(|chosen| chosen.start != entry.start)
                        .or_else(in_range)?,
                ))
            })
    }

    fn chosen(&self, entry: &Entry) -> Option<&Entry> {
        self.lookup(entry.identity())
    }

    /// The first definition, or else the first tentative declaration.
    fn lookup(&self, identity: Identity) -> Option<&Entry> {
        if self.lookups.get() < LOOKUPS_WITHOUT_INDEX {
            self.lookups.set(self.lookups.get() + 1);
            return self
                .entries
                .iter()
                .filter(|entry| entry.identity() == identity)
                .min_by_key(|it| it.is_tentative);
        }
        let index = self.index.get_or_init(|| {
            let mut index = FxHashMap::with_capacity_and_hasher(self.entries.len(), FxBuildHasher);
            for (entry, position) in self.entries.iter().zip(0..) {
                let first = index.entry(entry.identity()).or_insert(position);
                if !entry.is_tentative && self.entries[*first as usize].is_tentative {
                    *first = position;
                }
            }
            index
        });
        index
            .get(&identity)
            .map(|&position| &self.entries[position as usize])
    }
}

impl DeclaredNames {
    fn new<'a>(statements: impl Iterator<Item = Statement<'a>>, base: usize) -> Self {
        let mut result = Self::default();
        for statement in statements {
            match statement.kind() {
                StatementKind::Open => result.opened += 1,
                StatementKind::Close if result.opened > 0 => result.opened -= 1,
                StatementKind::Close => result.closed = result.closed.saturating_add(1),
                StatementKind::Header => {
                    if statement
                        .document
                        .header_with_body(statement.index)
                        .is_some()
                    {
                        result.closed = u32::MAX;
                        result.opened = 0;
                    }
                    let names = declared(statement, base).into_iter();
                    result
                        .entries
                        .extend(names.filter(|entry| entry.kind == SymbolKind::Function));
                }
                StatementKind::Label
                | StatementKind::Declaration
                | StatementKind::DeclarationHead
                    if result.opened == 0 =>
                {
                    let closed = result.closed;
                    result.entries.extend(
                        declared(statement, base)
                            .into_iter()
                            .map(|entry| Entry { closed, ..entry }),
                    );
                }
                _ => {}
            }
        }
        result.entries.shrink_to_fit();
        result
    }
}

fn declared(statement: Statement, base: usize) -> Vec<Entry> {
    let phrase = statement.phrase();
    let has = |wanted: &[&str]| {
        phrase
            .words
            .iter()
            .any(|word| wanted.contains(&phrase.text(word)))
    };
    let is_tentative = match statement.kind() {
        StatementKind::Header => statement
            .document
            .header_with_body(statement.index)
            .is_none(),
        StatementKind::Label => false,
        // Without a state space it is misspelt, or a directive of a later ISA.
        _ => {
            has(&[".extern"]) || !has(&[".reg", ".global", ".shared", ".const", ".local", ".param"])
        }
    };
    let entries = phrase.words.iter().filter_map(|word| {
        let Role::Declares(kind) = word.role else {
            return None;
        };
        let name = phrase.text(word);
        let count = phrase.count_after(word);
        Some(Entry {
            key: count.map_or_else(|| Key::of(name), |count| Key::of_range(name, count)),
            kind,
            is_range: count.is_some(),
            is_tentative,
            start: (word.range.start - base) as u32,
            length: name.len() as u32,
            closed: 0,
        })
    });
    entries.collect()
}
