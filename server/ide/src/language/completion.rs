//! What can be typed at the cursor: opcodes, modifiers, directives and the names in scope.

use std::ops::Range;

use base::names;
use ptx::isa::{self, Description};
use ptx::{Document, Phrase, Resolver, Role, StatementKind, SymbolKind, Word};
use rustc_hash::FxHashSet;

use super::hover::footer;
use super::semicolon;
use super::signature::unfinished_before;
use super::target::declaration_text;
use super::tokens::{Class, is_type};

/// A scope can hold any number of names. The list is asked for again as more is typed.
const MAX_NAMES: usize = 500;
const MAX_OF_ONE_RANGE: usize = 100;
const VARIABLE_TYPES: [&str; 21] = [
    ".pred", ".b8", ".b16", ".b32", ".b64", ".b128", ".u8", ".u16", ".u32", ".u64", ".s8", ".s16",
    ".s32", ".s64", ".f16", ".f16x2", ".f32", ".f64", ".v2", ".v4", ".v8",
];

pub struct Completions {
    /// What has been typed of the word.
    pub replaces: Range<usize>,
    /// The likeliest first.
    pub items: Vec<Completion>,
    /// Whether typing on can bring others.
    pub is_partial: bool,
}

pub struct Completion {
    pub label: String,
    pub class: Class,
    pub detail: Option<String>,
    /// Markdown.
    pub documentation: Option<String>,
}

pub fn complete(document: &Document, offset: usize) -> Option<Completions> {
    let Some(mended) = semicolon::supplied(document, offset) else {
        return complete_statement(document, offset);
    };
    let found = complete_statement(&mended, offset + 1)?;
    Some(Completions {
        replaces: found.replaces.start - 1..offset,
        ..found
    })
}

fn complete_statement(document: &Document, offset: usize) -> Option<Completions> {
    let around = document.phrases(offset.saturating_sub(1)..offset).next();
    let before_cursor = |word: &&Word| word.range.start < offset && offset <= word.range.end;
    let typed = around
        .iter()
        .flat_map(|phrase| &phrase.words)
        .find(before_cursor);
    let typed = typed.filter(|word| !matches!(word.role, Role::Mark(_)));
    if !document.is_ptx()
        || typed
            .is_some_and(|word| matches!(word.role, Role::Comment | Role::String | Role::Number))
    {
        return None;
    }
    // A lone `%` is no name yet.
    let bare_start = offset - usize::from(offset > 0 && document.rope().byte(offset - 1) == b'%');
    let replaces = typed.map_or(bare_start, |word| word.range.start)..offset;
    let typed = document.text(replaces.clone());
    let phrase = unfinished_before(document, offset);
    let earlier: Vec<_> = phrase
        .iter()
        .flat_map(Phrase::code)
        .filter(|word| word.range.end <= replaces.start)
        .collect();
    let last = earlier.last().map(|word| word.role);
    let is_dotted = typed.starts_with('.');

    let mut is_partial = false;
    let mut names = |wanted: &[SymbolKind]| {
        is_partial = true;
        names_in_scope(document, replaces.start, &typed, wanted)
    };
    let items = match &phrase {
        Some(phrase) if phrase.statement?.kind() == StatementKind::Instruction => {
            let has_opcode = earlier.iter().any(|word| word.role == Role::Opcode);
            match last {
                Some(Role::Opcode | Role::Modifier) if is_dotted => {
                    modifiers(&phrase.statement?.phrase_before(replaces.start).mnemonic())
                }
                _ if is_dotted => components(phrase.text(earlier.last()?)),
                Some(Role::Mark(b'@' | b'!')) if !has_opcode => {
                    predicates(names(&[SymbolKind::Register]))
                }
                _ if !has_opcode => opcodes(),
                _ => match phrase.opcode()? {
                    "bra" => names(&[SymbolKind::Label]),
                    "brx" => names(&[SymbolKind::Register, SymbolKind::Label]),
                    "call" => names(&[
                        SymbolKind::Function,
                        SymbolKind::Parameter,
                        SymbolKind::Register,
                        SymbolKind::Label,
                    ]),
                    _ => {
                        let wanted = [
                            SymbolKind::Register,
                            SymbolKind::Parameter,
                            SymbolKind::Variable,
                            SymbolKind::Function,
                        ];
                        names(&wanted)
                            .into_iter()
                            .chain(special_registers())
                            .collect()
                    }
                },
            }
        }
        _ if is_dotted && earlier.is_empty() => directives().collect(),
        _ if is_dotted => VARIABLE_TYPES
            .iter()
            .map(|name| dotted(name, None))
            .chain(directives())
            .collect(),
        Some(phrase) => match phrase.text(earlier.first()?) {
            ".branchtargets" => names(&[SymbolKind::Label]),
            ".calltargets" | ".alias" => names(&[SymbolKind::Function]),
            _ => return None,
        },
        None if typed.is_empty() => opcodes().into_iter().chain(directives()).collect(),
        None => opcodes(),
    };
    Some(Completions {
        replaces,
        items,
        is_partial,
    })
}

fn opcodes() -> Vec<Completion> {
    isa::instructions()
        .map(|entry| described(entry.name, Class::Opcode, &entry.description))
        .collect()
}

fn directives() -> impl Iterator<Item = Completion> {
    isa::directives().map(|entry| described(entry.name, Class::Directive, &entry.description))
}

fn special_registers() -> impl Iterator<Item = Completion> {
    isa::special_registers().map(|entry| Completion {
        detail: Some(entry.type_name.into()),
        ..described(entry.name, Class::SpecialRegister, &entry.description)
    })
}

fn components(register: &str) -> Vec<Completion> {
    let component = |item: Completion| {
        let label = item
            .label
            .strip_prefix(register)
            .filter(|rest| rest.starts_with('.'))?
            .into();
        Some(Completion {
            label,
            class: Class::Member,
            ..item
        })
    };
    special_registers().filter_map(component).collect()
}

/// Those of the instruction so far, and the next word of each longer instruction that it may
/// become.
fn modifiers(mnemonic: &str) -> Vec<Completion> {
    let words: Vec<_> = mnemonic.split('.').collect();
    let own = isa::instruction(mnemonic)
        .into_iter()
        .flat_map(|entry| &entry.modifiers);
    let mut items: Vec<_> = own
        .map(|modifier| dotted(modifier.name, Some(modifier.meaning)))
        .collect();
    let mut longer: Vec<_> = isa::instructions()
        .filter(|entry| entry.name.split('.').next() == Some(words[0]))
        .collect();
    // A word is described by the shortest instruction that it leads to.
    longer.sort_by_key(|entry| entry.name.len());
    let current = isa::instruction(mnemonic).map_or(words[0], |entry| entry.name);
    for entry in longer
        .into_iter()
        .filter(|entry| entry.name.starts_with(current))
    {
        let next = entry.name.split('.').find(|word| !words.contains(word));
        items.extend(next.map(|next| dotted(&format!(".{next}"), Some(entry.description.summary))));
    }
    // Types can be repeated, as in `cvt.f32.f32`.
    let mut seen: FxHashSet<_> = words
        .iter()
        .map(|word| format!(".{word}"))
        .filter(|word| !is_type(word))
        .collect();
    items.retain(|item| seen.insert(item.label.clone()));
    items
}

fn names_in_scope(
    document: &Document,
    offset: usize,
    typed: &str,
    wanted: &[SymbolKind],
) -> Vec<Completion> {
    let typed_lower = typed.to_ascii_lowercase();
    let mut seen = FxHashSet::default();
    let mut items = Vec::new();
    let mut resolver = Resolver::new(document);
    for symbol in resolver
        .visible(offset)
        .filter(|symbol| wanted.contains(&symbol.kind))
    {
        let name = document.text(symbol.range.clone());
        let matches = name.to_ascii_lowercase().contains(&typed_lower);
        let labels: Vec<_> = match symbol.count {
            None => matches.then(|| name.to_string()).into_iter().collect(),
            Some(count) => {
                let digits = typed
                    .strip_prefix(&*name)
                    .and_then(|digits| digits.parse().ok());
                let numbers = numbers_starting_with(digits, count)
                    .take_while(|_| matches || digits.is_some());
                numbers
                    .take(MAX_OF_ONE_RANGE)
                    .map(|number| format!("{name}{number}"))
                    .collect()
            }
        };
        let detail = match symbol.kind {
            _ if labels.is_empty() => continue,
            SymbolKind::Label => None,
            SymbolKind::Function => {
                Some(names::signature(&name).into_owned()).filter(|signature| *signature != name)
            }
            _ => declaration_text(document, &symbol.range),
        };
        let item = |label| Completion {
            label,
            class: Class::Symbol(symbol.kind),
            detail: detail.clone(),
            documentation: None,
        };
        items.extend(
            labels
                .into_iter()
                .filter(|label| seen.insert(label.clone()))
                .map(item),
        );
        if items.len() >= MAX_NAMES {
            break;
        }
    }
    items.sort_by_key(|item| {
        wanted
            .iter()
            .position(|&kind| item.class == Class::Symbol(kind))
    });
    items
}

fn predicates(mut registers: Vec<Completion>) -> Vec<Completion> {
    registers.retain(|register| {
        register
            .detail
            .as_ref()
            .is_some_and(|detail| detail.contains(".pred "))
    });
    registers
}

/// Ascending and below `count`. For 7 they are 7, 70 to 79, 700 to 799 and so on.
fn numbers_starting_with(digits: Option<u64>, count: u32) -> impl Iterator<Item = u64> {
    let first = digits.map_or(0..count.into(), |digits| digits..digits.saturating_add(1));
    let longer = |run: &Range<u64>| {
        (run.start > 0).then(|| run.start.saturating_mul(10)..run.end.saturating_mul(10))
    };
    let runs =
        std::iter::successors(Some(first), longer).take_while(move |run| run.start < count.into());
    runs.flatten()
        .take_while(move |&number| number < count.into())
}

fn described(label: &str, class: Class, description: &Description) -> Completion {
    let footer = footer(description).map_or(String::new(), |footer| format!("\n\n{footer}"));
    Completion {
        label: label.into(),
        class,
        detail: None,
        documentation: Some(description.summary.to_owned() + &footer),
    }
}

fn dotted(label: &str, meaning: Option<&str>) -> Completion {
    let class = if is_type(label) {
        Class::Type
    } else {
        Class::Modifier
    };
    Completion {
        label: label.into(),
        class,
        detail: None,
        documentation: meaning.map(Into::into),
    }
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::super::fixture::with_cursor;
    use super::*;

    /// Each line is typed into a kernel. As an editor does, this keeps what starts with the typed
    /// text.
    fn check(lines: &[&str], expected: Expect) {
        let row = |line: &&str| {
            let (document, offset) = with_cursor(&format!(
                ".func helper();\n.entry k(.param .u64 out) {{\n.reg .pred %p<2>, ok;\n.reg .b32 %r<112>;\n\
                 {{ .reg .b32 hidden; inner: }}\nstart:\n{line}\nadd.u32 %r1, %r1, 1;\ndone: ret;\n}}"
            ));
            let Some(found) = complete(&document, offset) else {
                return format!("{line}  nothing\n");
            };
            let typed = document.text(found.replaces);
            let labels = found
                .items
                .iter()
                .map(|item| &*item.label)
                .filter(|label| label.starts_with(&*typed));
            format!("{line}  {}", labels.take(8).collect::<Vec<_>>().join(" "))
                .trim_end()
                .to_owned()
                + "\n"
        };
        expected.assert_eq(&lines.iter().map(row).collect::<String>());
    }

    #[test]
    fn opcodes_and_their_modifiers() {
        check(
            &[
                "sh‸",
                "@ok br‸",
                "ld.sh‸",
                "ld.global.n‸ %r1, [out];",
                "wgmma.‸",
                "cp.async.b‸",
                "ld.L2::1‸",
                "cvt.f32.f3‸",
            ],
            expect![[r#"
                sh‸  shl shr shf shfl shfl.sync
                @ok br‸  brev bra brx.idx brkpt
                ld.sh‸  .shared .shared::cta .shared::cluster
                ld.global.n‸ %r1, [out];  .nc
                wgmma.‸  .fence .mma_async .wait_group .commit_group
                cp.async.b‸  .bulk
                ld.L2::1‸  .L2::128B
                cvt.f32.f3‸  .f32
            "#]],
        );
    }

    #[test]
    fn names_that_fit_the_place() {
        check(
            &[
                "bra ‸",
                "@‸",
                "@!%‸ bra done;",
                "call h‸",
                "mov.u32 %r11‸",
                "ld.param.u64 %r1, [o‸];",
                "mov.u32 %r1, h‸",
                "mov.u32 %r1, %ti‸",
                "mov.u32 %r1, %tid.‸",
                "t: .branchtargets start, d‸",
            ],
            expect![[r#"
                bra ‸  start done
                @‸  %p0 %p1 ok
                @!%‸ bra done;  %p0 %p1
                call h‸  helper
                mov.u32 %r11‸  %r11 %r110 %r111
                ld.param.u64 %r1, [o‸];  ok out
                mov.u32 %r1, h‸  helper
                mov.u32 %r1, %ti‸  %tid %tid.x %tid.y %tid.z
                mov.u32 %r1, %tid.‸  .x .y .z
                t: .branchtargets start, d‸  done
            "#]],
        );
    }

    #[test]
    fn a_missing_semicolon_above_does_not_matter() {
        check(
            &[
                "mov.u32 %r1, 1\nsh‸",
                "ld.u32 %r1, [out] // x\nld.sh‸",
                "ret\nsh‸",
                ".reg .b32 %x<4>\nld.sh‸",
                "mov.u32 %r1,\n%ti‸",
                "call.uni\nh‸",
            ],
            expect![[r#"
                mov.u32 %r1, 1
                sh‸  shl shr shf shfl shfl.sync
                ld.u32 %r1, [out] // x
                ld.sh‸  .shared .shared::cta .shared::cluster
                ret
                sh‸  shl shr shf shfl shfl.sync
                .reg .b32 %x<4>
                ld.sh‸  .shared .shared::cta .shared::cluster
                mov.u32 %r1,
                %ti‸  %tid %tid.x %tid.y %tid.z
                call.uni
                h‸  helper
            "#]],
        );
    }

    #[test]
    fn directives_and_types() {
        check(
            &[".re‸", ".loc‸", ".reg .f‸"],
            expect![[r#"
            .re‸  .reqntid .reqnctapercluster .reg
            .loc‸  .loc .loc_intermediate .local
            .reg .f‸  .f16 .f16x2 .f32 .f64 .func .file
        "#]],
        );
    }

    #[test]
    fn nothing_in_comments_numbers_and_new_names() {
        check(
            &["// ld.‸", "mov.f32 %r1, 1.‸", ".reg .b32 ne‸"],
            expect![[r#"
            // ld.‸  nothing
            mov.f32 %r1, 1.‸  nothing
            .reg .b32 ne‸  nothing
        "#]],
        );
    }
}
