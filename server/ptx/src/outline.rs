//! The modules and functions of a document, from the scan alone.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use base::Arch;
use rustc_hash::FxHashMap;

use super::document::{Document, PlacedChunk, Statement};
use super::items::{Function, ModuleHeader};
use super::scanned::{Header, StatementKind};
use super::source_file::parse_file_directive;

const SEARCHES_WITHOUT_INDEX: usize = 8;

impl Document {
    /// The functions that have a body.
    pub fn functions(&self) -> &[Function] {
        self.outline
            .functions
            .get_or_init(|| self.functions_in(0..self.statement_count()).collect())
    }

    /// One for each module that defines the name.
    pub fn functions_named<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = &'a Function> + use<'a> {
        self.indexes_of(name)
            .iter()
            .map(|&index| &self.functions()[index as usize])
    }

    pub fn has_function(&self, name: &str) -> bool {
        !self.indexes_of(name).is_empty()
    }

    fn indexes_of(&self, name: &str) -> &[u32] {
        let by_name = self.outline.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::<_, Vec<_>>::default();
            for (function, index) in self.functions().iter().zip(0..) {
                by_name
                    .entry(function.name.clone())
                    .or_default()
                    .push(index);
            }
            by_name
        });
        by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// As [`Self::functions_named`]. The first few searches of a snapshot go without the index,
    /// which an edit discards.
    pub fn find_functions(&self, name: &str) -> Vec<Function> {
        if self.outline.by_name.get().is_some()
            || self.outline.searches.fetch_add(1, Ordering::Relaxed) >= SEARCHES_WITHOUT_INDEX
        {
            return self.functions_named(name).cloned().collect();
        }
        let named = self
            .headers(0..self.statement_count())
            .filter(|(_, header)| header.has_body && &*header.name == name);
        named
            .map(|(placed, header)| self.function(placed, header))
            .collect()
    }

    /// The functions with a body that hold any of the statements.
    pub fn functions_in(&self, statements: Range<usize>) -> impl Iterator<Item = Function> {
        let first = if statements.is_empty() {
            None
        } else {
            self.function_at(statements.start)
        };
        let later = self
            .headers(statements.start + 1..statements.end)
            .filter(|(_, header)| header.has_body);
        first
            .into_iter()
            .chain(later.map(|(placed, header)| self.function(placed, header)))
    }

    pub fn function_at(&self, statement: usize) -> Option<Function> {
        let (placed, header) = self
            .headers(0..statement + 1)
            .rfind(|(_, header)| header.has_body)?;
        Some(self.function(placed, header))
            .filter(|function| function.statements.contains(&statement))
    }

    /// Of the function that the statement is in or follows. Unlike [`Self::function_at`], it need
    /// not find the end.
    pub(super) fn last_function_start(&self, statement: usize) -> Option<usize> {
        let (placed, header) = self
            .headers(0..statement + 1)
            .rfind(|(_, header)| header.has_body)?;
        Some(placed.statement + header.span as usize)
    }

    /// The functions declared without a body.
    pub fn prototypes(&self, statements: Range<usize>) -> impl Iterator<Item = Function> {
        self.headers(statements)
            .filter(|(_, header)| !header.has_body)
            .map(|(placed, header)| self.function(placed, header))
    }

    pub fn modules(&self) -> &[ModuleHeader] {
        self.outline.modules.get_or_init(|| {
            let mut modules = Vec::new();
            let mut module = ModuleHeader::default();
            for placed in &self.chunks {
                for directive in &placed.chunk.scanned.module_directives {
                    let text = self.text(placed.absolute(&directive.range));
                    if let Some(version) = text.strip_prefix(".version") {
                        let start = placed.statement + directive.next_span as usize;
                        if module.version.is_some() {
                            module.statements.end = start;
                            modules.push(std::mem::take(&mut module));
                            module.statements.start = start;
                        }
                        module.version = Some(version.trim().into());
                    } else if let Some(targets) = text.strip_prefix(".target") {
                        module.target = module
                            .target
                            .or(targets.split(',').find_map(|it| Arch::from_name(it.trim())));
                        module.is_debug |=
                            targets.split(',').any(|option| option.trim() == "debug");
                    } else if let Some((index, file)) = parse_file_directive(&text) {
                        module.files.insert(index, Arc::new(file));
                    }
                }
            }
            module.statements.end = self.statement_count();
            modules.push(module);
            modules
        })
    }

    pub fn module_of(&self, statement: usize) -> &ModuleHeader {
        let modules = self.modules();
        &modules[modules.partition_point(|module| module.statements.start <= statement) - 1]
    }

    /// The declarations of `.extern` variables.
    pub fn extern_declarations(
        &self,
        statements: Range<usize>,
    ) -> impl Iterator<Item = Statement<'_>> {
        let chunks = self.chunks_of(statements.clone()).iter();
        let indexes = chunks.flat_map(|p| {
            p.chunk
                .scanned
                .extern_spans
                .iter()
                .map(|&span| p.statement + span as usize)
        });
        indexes
            .filter(move |index| statements.contains(index))
            .map(|index| self.statement(index))
    }

    /// False for other formats with the extension `.ptx`, such as PreTeXt books and point clouds.
    pub fn is_ptx(&self) -> bool {
        *self.is_ptx.get_or_init(|| {
            let mut whole = 0;
            let mut broken = 0;
            for statement in self.statements(0..self.statement_count().min(200)) {
                match statement.kind() {
                    StatementKind::Header | StatementKind::Directive => return true,
                    StatementKind::Instruction | StatementKind::Declaration
                        if !statement.span.lacks_semicolon =>
                    {
                        whole += 1
                    }
                    StatementKind::Instruction | StatementKind::Unknown => broken += 1,
                    _ => {}
                }
            }
            broken <= 2 * whole + 1 || self.modules()[0].version.is_some()
        })
    }

    /// The name of the function whose body follows this statement.
    pub(super) fn header_with_body(&self, statement: usize) -> Option<Range<usize>> {
        let placed = self.chunks.get(self.chunk_of_statement(statement))?;
        let headers = &placed.chunk.scanned.headers;
        let found = headers.binary_search_by_key(&(statement - placed.statement), |header| {
            header.span as usize
        });
        let header = Some(&headers[found.ok()?]).filter(|header| header.has_body)?;
        Some(placed.absolute(&(header.name_start..header.name_start + header.name.len() as u32)))
    }

    fn headers(
        &self,
        statements: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&PlacedChunk, &Header)> {
        self.chunks_of(statements.clone())
            .iter()
            .flat_map(move |placed| {
                let statements = statements.clone();
                let is_inside = move |header: &&Header| {
                    statements.contains(&(placed.statement + header.span as usize))
                };
                placed
                    .chunk
                    .scanned
                    .headers
                    .iter()
                    .filter(is_inside)
                    .map(move |header| (placed, header))
            })
    }

    fn function(&self, placed: &PlacedChunk, header: &Header) -> Function {
        let start = placed.statement + header.span as usize;
        let name_start = placed.byte + header.name_start as usize;
        let (end, is_closed) = if header.has_body {
            self.body_end(start + 1)
        } else {
            (start + 1, true)
        };
        Function {
            name: header.name.clone(),
            name_range: name_start..name_start + header.name.len(),
            is_entry: header.is_entry,
            statements: start..end,
            is_closed,
        }
    }

    /// The statement after the block that starts at `open`, and whether a brace closes that block.
    pub(super) fn body_end(&self, open: usize) -> (usize, bool) {
        let mut depth = 0;
        for placed in &self.chunks[self.chunk_of_statement(open)..] {
            let scanned = &placed.chunk.scanned;
            let from = open.saturating_sub(placed.statement);
            let next = scanned
                .headers
                .iter()
                .find(|header| header.has_body && header.span as usize >= from);
            if next.is_none() && depth + scanned.least_depth > 0 {
                depth += scanned.net_depth;
                continue;
            }
            let until = next.map_or(scanned.spans.len(), |header| header.span as usize);
            for index in from..until {
                depth += scanned.spans[index].kind.depth_change();
                if depth == 0 {
                    return (placed.statement + index + 1, true);
                }
            }
            if next.is_some() {
                return (placed.statement + until, false);
            }
        }
        (self.statement_count(), false)
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn finds_functions_in_every_module() {
        let document = Document::new(
            ".version 1.4 .target sm_13, map_f64_to_f32\n.extern .func die()\n.visible .func (.param.u32 r) a.b(.param.u32 x) { ret; }\n\
             .entry open .maxntid 1,1,1 .pragma \"nounroll\"; { { ret; }\n.entry k { exit; }\n\
             Fatbin ptx code:\n.version 9.0\n.target sm_90a\n.entry k() { }",
        );
        let describe = |f: &Function| {
            let target = document
                .module_of(f.statements.start)
                .target
                .map(|it| it.to_string());
            format!(
                "{} entry={} {:?} closed={} {target:?}\n",
                document.text(f.name_range.clone()),
                f.is_entry,
                f.statements,
                f.is_closed
            )
        };
        expect![[r#"
            a.b entry=false 3..7 closed=true Some("sm_13")
            open entry=true 7..12 closed=false Some("sm_13")
            k entry=true 12..16 closed=true Some("sm_13")
            k entry=true 18..21 closed=true Some("sm_90a")
        "#]]
        .assert_eq(
            &document
                .functions()
                .iter()
                .map(describe)
                .collect::<String>(),
        );
        assert_eq!(document.indexes_of("k"), [2, 3]);
        assert_eq!(
            document
                .prototypes(0..9)
                .map(|f| f.name)
                .collect::<Vec<_>>(),
            ["die".into()]
        );
    }

    #[test]
    fn tells_ptx_from_its_namesakes() {
        assert!(Document::new("add.u32 %r1, %r1, 1;\nmov").is_ptx());
        assert!(
            !Document::new("<?xml?>\n<book>\n<p>Some words; more words</p>\n</book>\n<x/>\n<y/>")
                .is_ptx()
        );
        assert!(!Document::new(&"0.5 1.5 2.5\n".repeat(9)).is_ptx());
    }
}
