//! The symbols of a document, by their demangled names.

use std::ops::Range;

use base::names::{abbreviated, qualified_name, signature};
use ptx::{Document, Function, Resolver, Role, StatementKind, Symbol, SymbolKind};

use super::target::{bytes_of, declaration_text};
use crate::words;

/// Past this many statements the outline lists no members of functions: editors ask for it after
/// each edit.
const MAX_STATEMENTS_WITH_MEMBERS: usize = 100_000;
const MAX_MATCHES: usize = 256;
/// CUTLASS has names of thousands of characters and kernels of thousands of labels. Either freezes
/// an editor's outline.
const MAX_NAME_CHARACTERS: usize = 100;
/// More members of one kind are listed in groups, of which there are no more than this either.
const MAX_ROWS_OF_KIND: usize = 50;
/// With more members of one kind, a group leads to its first and does not list them.
const MAX_GROUPED: usize = 1000;
/// Labels that compilers add for debug sections. Nothing jumps to them.
const DEBUG_LABELS: [&str; 3] = ["tmp", "func_begin", "func_end"];

pub struct Item {
    pub name: String,
    pub detail: String,
    pub kind: SymbolKind,
    pub range: Range<usize>,
    pub name_range: Range<usize>,
    pub members: Vec<Item>,
}

/// Functions and global variables, and in each function its parameters, variables and labels.
pub fn outline(document: &Document) -> Vec<Item> {
    let mut items: Vec<_> = globals(document)
        .filter_map(|symbol| item(document, &symbol))
        .collect();
    if document.statement_count() <= MAX_STATEMENTS_WITH_MEMBERS {
        for function in items
            .iter_mut()
            .filter(|item| item.kind == SymbolKind::Function)
        {
            function.members = grouped(members(document, function.range.clone()));
        }
    }
    items
}

/// The functions and global variables whose name, mangled or not, holds the query's letters in
/// order. Those that hold the query unbroken come first.
pub fn search(document: &Document, query: &str) -> Vec<Item> {
    let query = query.to_lowercase();
    let mut unbroken = Vec::new();
    let mut scattered = Vec::new();
    for symbol in globals(document) {
        let mangled = document.text(symbol.range.clone());
        let name = qualified_name(&mangled).to_lowercase();
        let mut letters = name.chars();
        if name.contains(&query) || mangled.to_lowercase().contains(&query) {
            unbroken.push(symbol);
        } else if query
            .chars()
            .all(|wanted| letters.any(|letter| letter == wanted))
        {
            scattered.push(symbol);
        }
        if unbroken.len() == MAX_MATCHES {
            break;
        }
    }
    unbroken
        .iter()
        .chain(&scattered)
        .take(MAX_MATCHES)
        .filter_map(|symbol| item(document, symbol))
        .collect()
}

pub(super) fn function_item(document: &Document, function: &Function) -> Item {
    let directive = if function.is_entry { ".entry" } else { ".func" };
    let name = qualified_name(&function.name);
    let whole = signature(&function.name);
    let parameters = whole
        .split_once(&*name)
        .map_or("", |(_, parameters)| parameters);
    Item {
        detail: abbreviated(
            format!("{directive} {parameters}").trim_end(),
            MAX_NAME_CHARACTERS,
        ),
        name: abbreviated(&name, MAX_NAME_CHARACTERS),
        kind: SymbolKind::Function,
        range: bytes_of(document, function.statements.clone()),
        name_range: function.name_range.clone(),
        members: Vec::new(),
    }
}

/// The function or prototype whose name this is.
pub(super) fn function_of(document: &Document, name: &Range<usize>) -> Option<Function> {
    let header = document.statement_at(name.start)?.index;
    document
        .prototypes(header..header + 1)
        .next()
        .or_else(|| document.function_at(header))
}

fn globals(document: &Document) -> impl Iterator<Item = Symbol> {
    let modules = document
        .modules()
        .iter()
        .filter(|module| document.is_ptx() && !module.statements.is_empty());
    modules.flat_map(|module| {
        let start = document.statement(module.statements.start).range().start;
        let is_listed = |symbol: &Symbol| symbol.is_global && symbol.kind != SymbolKind::Register;
        Resolver::new(document)
            .visible(start)
            .filter(is_listed)
            .collect::<Vec<_>>()
    })
}

fn item(document: &Document, symbol: &Symbol) -> Option<Item> {
    match symbol.kind {
        SymbolKind::Function => Some(function_item(
            document,
            &function_of(document, &symbol.range)?,
        )),
        kind => Some(member(document, kind, symbol.range.clone())),
    }
}

fn members(document: &Document, function: Range<usize>) -> Vec<Item> {
    let mut members = Vec::new();
    let mut depth = 0;
    for statement in document.statements(document.statements_in(function)) {
        depth += statement.kind().depth_change();
        if statement.kind() == StatementKind::Instruction {
            continue;
        }
        let phrase = statement.phrase();
        for word in &phrase.words {
            let Role::Declares(kind) = word.role else {
                continue;
            };
            let bare = phrase
                .text(word)
                .trim_start_matches(['$', 'L', '_'])
                .trim_end_matches(|c: char| c.is_ascii_digit());
            let is_listed = match kind {
                SymbolKind::Label => !DEBUG_LABELS.contains(&bare),
                SymbolKind::Variable => true,
                // Not those of calls and prototypes.
                SymbolKind::Parameter | SymbolKind::Register => depth == 0,
                SymbolKind::Function => false,
            };
            if is_listed {
                members.push(member(document, kind, word.range.clone()));
            }
        }
    }
    members
}

fn grouped(mut members: Vec<Item>) -> Vec<Item> {
    let kinds = [
        (SymbolKind::Parameter, "parameter"),
        (SymbolKind::Variable, "variable"),
        (SymbolKind::Label, "label"),
    ];
    for (kind, noun) in kinds {
        let count = members.iter().filter(|member| member.kind == kind).count();
        if count <= MAX_ROWS_OF_KIND {
            continue;
        }
        let mut rest: Vec<_> = members
            .extract_if(.., |member| member.kind == kind)
            .collect();
        let size = count.div_ceil(MAX_ROWS_OF_KIND).max(MAX_ROWS_OF_KIND);
        while !rest.is_empty() {
            let run = rest.drain(..size.min(rest.len())).collect();
            members.push(group(run, noun, count <= MAX_GROUPED));
        }
    }
    members.sort_by_key(|member| member.range.start);
    members
}

fn group(run: Vec<Item>, noun: &str, lists_members: bool) -> Item {
    let first = &run[0];
    let last = &run[run.len() - 1];
    Item {
        name: abbreviated(
            &format!("{} to {}", first.name, last.name),
            MAX_NAME_CHARACTERS,
        ),
        detail: words::counted(run.len() as u64, noun),
        kind: first.kind,
        range: first.range.start..last.range.end,
        name_range: first.name_range.clone(),
        members: if lists_members { run } else { Vec::new() },
    }
}

fn member(document: &Document, kind: SymbolKind, name_range: Range<usize>) -> Item {
    let symbol = document.text(name_range.clone());
    let declaration = match kind {
        SymbolKind::Label => None,
        _ => declaration_text(document, &name_range),
    };
    let detail = declaration.map_or(String::new(), |text| {
        text.replace(&format!(" {symbol}"), "")
    });
    Item {
        name: abbreviated(&qualified_name(&symbol), MAX_NAME_CHARACTERS),
        detail: abbreviated(&detail, MAX_NAME_CHARACTERS),
        kind,
        range: name_range.clone(),
        name_range,
        members: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    const TEXT: &str = ".version 8.0
        .extern .func (.param .b32 r) vprintf(.param .b64 format);
        .func _ZN2ns4stepILi4EEEvPf(.param .u64 p);
        .const .align 4 .b8 weights[64];
        .entry _Z6smoothPfPKf(.param .u64 out, .param .u64 .ptr .global in) {
            .reg .b32 %r<4>;
            .shared .f32 _ZZ6smoothPfPKfE4tile[32];
            $L__tmp0: $L__BB0_1: { .param .b32 argument; }
        }
        .func _ZN2ns4stepILi4EEEvPf(.param .u64 p) { ret; }
        .entry half_typed(";

    fn listed(document: &Document, items: &[Item], indent: &str) -> String {
        let row = |item: &Item| {
            let [first, last] =
                [item.range.start, item.range.end].map(|at| document.rope().byte_to_line(at) + 1);
            let row = format!(
                "{indent}{first}-{last} {:?} {} {}",
                item.kind, item.name, item.detail
            );
            format!(
                "{}\n{}",
                row.trim_end(),
                listed(document, &item.members, "  ")
            )
        };
        items.iter().map(row).collect()
    }

    #[test]
    fn lists_functions_with_their_members() {
        let document = Document::new(TEXT);
        expect![[r#"
            2-2 Function vprintf .func
              2-2 Parameter r .param .b32
              2-2 Parameter format .param .b64
            4-4 Variable weights .const .align 4 .b8[64]
            5-9 Function smooth .entry (float*, float const*)
              5-5 Parameter out .param .u64
              5-5 Parameter in .param .u64 .ptr .global
              7-7 Variable smooth(float*, float const*)::tile .shared .f32[32]
              8-8 Label $L__BB0_1
            10-10 Function ns::step<4> .func (float*)
              10-10 Parameter p .param .u64
            11-11 Function half_typed .entry
        "#]]
        .assert_eq(&listed(&document, &outline(&document), ""));
    }

    #[test]
    fn many_labels_are_grouped_and_long_names_shortened() {
        let kernel = |labels: usize| {
            let body: String = (0..labels)
                .map(|number| format!("B{number}: ret;\n"))
                .collect();
            let name = "k".repeat(4500);
            outline(&Document::new(&format!(
                ".version 8.0\n.entry {name}(.param .u64 {name}_param_0) {{\n{body}}}"
            )))
            .remove(0)
        };
        let rows = |kernel: &Item| {
            let row = |item: &Item| {
                format!(
                    "{}: {}, {} listed",
                    item.name,
                    item.detail,
                    item.members.len()
                )
            };
            kernel.members[1..].iter().map(row).collect::<Vec<_>>()
        };
        assert_eq!(
            rows(&kernel(60)),
            [
                "B0 to B49: 50 labels, 50 listed",
                "B50 to B59: 10 labels, 10 listed"
            ]
        );
        let large = kernel(5132);
        assert_eq!(
            (rows(&large).len(), &*rows(&large)[0]),
            (50, "B0 to B102: 103 labels, 0 listed")
        );
        assert_eq!(large.name.chars().count(), MAX_NAME_CHARACTERS + 1);
        assert!(large.members[0].name.ends_with("kk_param_0"));
    }

    #[test]
    fn finds_symbols_by_part_of_either_name() {
        let document = Document::new(TEXT);
        let names = |query| {
            search(&document, query)
                .into_iter()
                .map(|item| item.name)
                .collect::<Vec<_>>()
        };
        assert_eq!(names("NS::step"), ["ns::step<4>"]);
        assert_eq!(names("_Z6"), ["smooth"]);
        assert_eq!(names("th"), ["smooth"]);
        assert_eq!(names("ht"), ["weights", "half_typed"]);
    }
}
