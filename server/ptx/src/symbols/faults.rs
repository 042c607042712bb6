//! Finds undeclared names, duplicate definitions and unknown opcodes in a whole document.
//!
//! A chunk remembers the names that it uses and does not declare. While they still resolve, it is
//! not read again.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::resolver::Resolver;
use super::table::Table;
use crate::declarations::{ExternalName, ExternalUses, Key};
use crate::document::{Document, PlacedChunk};
use crate::isa;
use crate::scanned::StatementKind;
use crate::words::{Phrase, Role, Word};

/// Of each kind.
const MAX_FAULTS: usize = 100;
/// For names that differ only in their number, in one function: one missing `.reg` leaves
/// thousands.
const MAX_SIMILAR_FAULTS: usize = 5;
/// OptiX supplies these functions itself.
const PROVIDED_PREFIXES: [&str; 2] = ["_optix_", "_rt_"];

pub struct Fault {
    pub range: Range<usize>,
    pub kind: FaultKind,
}

pub enum FaultKind {
    Undeclared,
    Duplicate { other: Range<usize> },
    UnknownOpcode,
}

impl Document {
    /// In order. Nothing is reported that could follow from one of the `syntax_errors`.
    pub fn faults(&self, syntax_errors: impl Iterator<Item = usize>) -> Vec<Fault> {
        if !self.is_ptx() {
            return Vec::new();
        }
        let mut finder = FaultFinder::new(self, syntax_errors);
        let mut has_preprocessor = false;
        for placed in &self.chunks {
            base::cancellation::checkpoint();
            has_preprocessor |= finder.check_chunk(placed);
        }
        for module in self
            .modules()
            .iter()
            .filter(|module| module.version.is_some())
        {
            finder.report_duplicates(duplicates(&Table::new(self, None, module.statements.start)));
        }
        let FaultFinder {
            unknown_opcodes: mut faults,
            undeclared,
            duplicates,
            ..
        } = finder;
        if !has_preprocessor {
            faults.extend(undeclared);
            faults.extend(duplicates);
        }
        faults.sort_by_key(|fault| fault.range.start);
        faults
    }

    /// Does the slow part of [`Self::faults`] and [`Self::syntax_errors`] on two cores. Chunks keep
    /// the results.
    pub fn check_on_two_cores(&self) {
        let read = |chunks: &[PlacedChunk]| {
            let mut finder = FaultFinder::new(self, std::iter::empty());
            for placed in chunks {
                self.errors_in(placed);
                finder.check_chunk(placed);
            }
        };
        let (early, late) = self.chunks.split_at(self.chunks.len() / 2);
        base::parallel::both(|| read(early), || read(late));
    }
}

struct FaultFinder<'a> {
    document: &'a Document,
    resolver: Resolver<'a>,
    broken_statements: FxHashSet<usize>,
    /// Functions with a syntax error that may be in a declaration or a brace, so that their names
    /// cannot be checked.
    broken_functions: FxHashSet<usize>,
    /// How many undeclared names were reported, by function and prefix.
    reported: FxHashMap<(Option<usize>, u32), usize>,
    /// The last `{` whose block was searched for duplicates.
    searched_open: Option<usize>,
    undeclared: Vec<Fault>,
    duplicates: Vec<Fault>,
    unknown_opcodes: Vec<Fault>,
}

impl<'a> FaultFinder<'a> {
    fn new(document: &'a Document, syntax_errors: impl Iterator<Item = usize>) -> Self {
        let broken_statements: FxHashSet<_> = syntax_errors
            .flat_map(|offset| document.statements_in(offset..offset + 1))
            .collect();
        let may_declare = |&index: &usize| {
            !document
                .statement(index)
                .phrase()
                .opcode()
                .is_some_and(isa::is_opcode)
        };
        let broken_functions = (broken_statements.iter().copied().filter(may_declare))
            .filter_map(|index| function_of(document, index))
            .collect();
        Self {
            document,
            resolver: Resolver::new(document),
            broken_statements,
            broken_functions,
            reported: FxHashMap::default(),
            searched_open: None,
            undeclared: Vec::new(),
            duplicates: Vec::new(),
            unknown_opcodes: Vec::new(),
        }
    }

    /// Tells whether the chunk uses the preprocessor.
    fn check_chunk(&mut self, placed: &PlacedChunk) -> bool {
        let kept = placed.chunk.external_uses.lock().clone();
        let uses = kept
            .filter(|uses| self.has_nothing_to_report(placed, uses))
            .unwrap_or_else(|| {
                let uses = Arc::new(self.read(placed));
                *placed.chunk.external_uses.lock() = Some(uses.clone());
                uses
            });
        self.search_open_blocks(placed.statements().end);
        uses.has_preprocessor
    }

    fn has_nothing_to_report(&mut self, placed: &PlacedChunk, uses: &ExternalUses) -> bool {
        if uses.has_unknown_opcode && self.unknown_opcodes.len() < MAX_FAULTS
            || uses.has_duplicate && self.duplicates.len() < MAX_FAULTS
        {
            return false;
        }
        let own = placed.statements();
        // A block that opens here may have its parameters in the chunk before.
        self.search_open_blocks((own.start + 1).min(own.end));
        let function = function_of(self.document, own.start)
            .filter(|&function| own.end <= self.document.functions()[function].statements.end);
        uses.names.iter().all(|name_use| {
            let statement = own.start + name_use.statement as usize;
            self.resolver.seek(statement);
            let declares_it = |table: &Table| {
                table.range_with(name_use.key).is_some()
                    || !name_use.wants_range && table.named(name_use.key).is_some()
            };
            self.resolver.tables().any(declares_it)
                || !self.reports_undeclared(statement)
                || function.is_some() && !self.may_report(function, name_use.key)
        })
    }

    fn read(&mut self, placed: &PlacedChunk) -> ExternalUses {
        let own = placed.statements();
        let mut uses = ExternalUses {
            has_preprocessor: has_preprocessor(&self.document.text(placed.bytes())),
            ..ExternalUses::default()
        };
        let mut names = FxHashMap::<_, ExternalName>::default();
        let mut follows_instruction = false;
        for statement in self.document.statements(own.clone()) {
            let is_in_same_block =
                std::mem::replace(&mut follows_instruction, statement.is_instruction());
            if statement.kind() == StatementKind::Open {
                self.search_open_blocks(statement.index + 1);
                uses.has_duplicate |= self
                    .resolver
                    .tables()
                    .next()
                    .is_some_and(|it| it.duplicates().next().is_some());
            }
            if !matches!(
                statement.kind(),
                StatementKind::Instruction | StatementKind::Declaration
            ) {
                continue;
            }
            let phrase = statement.phrase();
            if !is_in_same_block {
                self.resolver.seek(statement.index);
            }
            for word in &phrase.words {
                match word.role {
                    Role::Opcode if !isa::is_opcode(phrase.text(word)) => {
                        uses.has_unknown_opcode = true;
                        if self.unknown_opcodes.len() < MAX_FAULTS
                            && !self.broken_statements.contains(&statement.index)
                        {
                            self.unknown_opcodes.push(Fault {
                                range: word.range.clone(),
                                kind: FaultKind::UnknownOpcode,
                            });
                        }
                    }
                    Role::Read | Role::Write => {
                        let Some((block, name_use)) = self.check_name(placed, &phrase, word) else {
                            continue;
                        };
                        let identity = if name_use.wants_range {
                            name_use.key.prefix.into()
                        } else {
                            name_use.key.name
                        };
                        let key = name_use.key;
                        let kept = names.entry((block, identity)).or_insert(name_use);
                        kept.key.number = kept.key.number.max(key.number);
                    }
                    _ => {}
                }
            }
        }
        uses.names = names.into_values().collect();
        uses.names
            .sort_unstable_by_key(|name_use| name_use.statement);
        uses
    }

    /// Reports the name if it is undeclared. Unless the chunk itself declares it, gives the block
    /// to look it up in.
    fn check_name(
        &mut self,
        placed: &PlacedChunk,
        phrase: &Phrase,
        word: &Word,
    ) -> Option<(usize, ExternalName)> {
        let name = phrase.text(word);
        let key = Key::of(phrase.text(word));
        let statement = phrase.statement?;
        let symbol = self.resolver.find(key, word.range.start);
        match &symbol {
            Some(symbol) if !symbol.is_global && placed.bytes().contains(&symbol.range.start) => {
                return None;
            }
            Some(_) => {}
            None if needs_no_declaration(name) => return None,
            None => {
                let function = function_of(self.document, statement.index);
                // An instruction outside any function follows from a stray brace or a broken
                // header.
                if self.reports_undeclared(statement.index)
                    && self.may_report(function, key)
                    && (function.is_some() || !statement.is_instruction())
                    && !self.broken_statements.contains(&statement.index)
                {
                    *self.reported.entry((function, key.prefix)).or_default() += 1;
                    self.undeclared.push(Fault {
                        range: word.range.clone(),
                        kind: FaultKind::Undeclared,
                    });
                }
            }
        }
        let own = placed.statements();
        let mut from = statement.index;
        // The innermost block that reaches outside the chunk.
        let mut block = None;
        for table in self.resolver.tables() {
            let is_within = !table.is_module
                && own.start < table.statements.start
                && table.statements.end < own.end;
            if !is_within {
                block = Some(table.statements.start);
                break;
            }
            from = table.statements.start;
        }
        let wants_range = symbol.map_or(key.number != Key::NO_NUMBER, |symbol| {
            symbol.number.is_some()
        });
        Some((
            block.unwrap_or(from),
            ExternalName {
                key,
                statement: (from - own.start) as u32,
                wants_range,
            },
        ))
    }

    fn reports_undeclared(&self, statement: usize) -> bool {
        self.undeclared.len() < MAX_FAULTS
            && self.document.module_of(statement).version.is_some()
            && !self.resolver.is_too_deep()
    }

    fn may_report(&self, function: Option<usize>, key: Key) -> bool {
        function.is_none_or(|function| !self.broken_functions.contains(&function))
            && self
                .reported
                .get(&(function, key.prefix))
                .is_none_or(|&count| count < MAX_SIMILAR_FAULTS)
    }

    fn search_open_blocks(&mut self, statement: usize) {
        self.resolver.seek(statement);
        let blocks = if self.resolver.is_too_deep() {
            &[]
        } else {
            &self.resolver.blocks[..]
        };
        let is_intact = |open| {
            function_of(self.document, open).is_some_and(|it| !self.broken_functions.contains(&it))
        };
        let unsearched = blocks
            .iter()
            .filter(|block| block.open > self.searched_open && block.open.is_some_and(is_intact));
        let found: Vec<_> = unsearched
            .flat_map(|block| duplicates(self.resolver.table(block)))
            .collect();
        self.searched_open = self
            .searched_open
            .max(blocks.last().and_then(|block| block.open));
        self.report_duplicates(found);
    }

    fn report_duplicates(&mut self, found: Vec<Fault>) {
        self.duplicates.extend(found);
        self.duplicates.truncate(MAX_FAULTS);
    }
}

fn duplicates(table: &Table) -> Vec<Fault> {
    let pairs = table.duplicates().take(MAX_FAULTS);
    pairs
        .map(|(entry, other)| Fault {
            range: entry.range(),
            kind: FaultKind::Duplicate {
                other: other.range(),
            },
        })
        .collect()
}

/// An index into [`Document::functions`].
fn function_of(document: &Document, statement: usize) -> Option<usize> {
    let functions = document.functions();
    let index = functions.partition_point(|function| function.statements.end <= statement);
    functions
        .get(index)
        .filter(|function| function.statements.contains(&statement))
        .map(|_| index)
}

/// A name with a dot is left alone: where it ends is a guess.
fn needs_no_declaration(name: &str) -> bool {
    isa::special_register(name).is_some()
        || name.contains('.')
        || PROVIDED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

fn has_preprocessor(text: &str) -> bool {
    memchr::memchr_iter(b'#', text.as_bytes()).any(|at| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        let after = text[at + 1..].trim_start();
        (before.is_empty() || before.ends_with(['\n', '\r']))
            && ["define", "include", "if"]
                .iter()
                .any(|word| after.starts_with(word))
    })
}
