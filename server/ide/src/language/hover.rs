//! Explains the word under the cursor, and shows the source line that its statement came from.

use std::ops::Range;

use base::{Line, SourceChain, SourceFile, file_name, names};
use ptx::isa::{self, Description, Instruction, Requirement};
use ptx::syntax::Syntax;
use ptx::{Document, Phrase, Role, Symbol, SymbolKind, Word};

use super::definition::source_lines;
use super::outline::function_of;
use super::target::{Target, declaration_text};
use super::{literal, signature};
use crate::words::{self, code, code_block};

/// Of a deep chain of inlined calls, the innermost ones and the line that the user wrote are shown.
const MAX_SOURCE_LINES: usize = 4;
const MAX_SOURCE_CHARACTERS: usize = 200;

pub struct Hover {
    pub range: Range<usize>,
    pub markdown: String,
}

pub fn hover(document: &Document, offset: usize) -> Option<Hover> {
    if !document.is_ptx() {
        return None;
    }
    let (phrase, word) = document.word_at(offset)?;
    let text = phrase.text(&word);
    let markdown = match word.role {
        Role::Opcode | Role::Modifier => instruction(&phrase, &word)?,
        Role::Directive => directive(text)?,
        Role::Number
            if source_lines(document, offset).is_some()
                || phrase.text(&phrase.words[0]) == ".version" =>
        {
            return None;
        }
        Role::Number => {
            let mut before = phrase
                .code()
                .rev()
                .skip_while(|other| **other != word)
                .skip(1)
                .map(|other| other.role);
            let is_negated = before.next() == Some(Role::Mark(b'-'))
                && matches!(before.next(), Some(Role::Mark(mark)) if mark != b')');
            literal::describe(text, is_negated, &phrase.mnemonic())?
        }
        Role::Member => name(&Target::at(document, word.range.start - 1)?, text)?,
        _ => {
            let member = phrase
                .words
                .iter()
                .find(|it| it.role == Role::Member && it.range.start == word.range.end);
            name(
                &Target::at(document, offset)?,
                member.map_or("", |member| phrase.text(member)),
            )?
        }
    };
    Some(Hover {
        range: word.range,
        markdown,
    })
}

/// The source lines that an instruction came from. `read_line` counts from 1.
pub fn source(
    chain: SourceChain,
    read_line: impl Fn(&SourceFile, Line) -> Option<String>,
) -> Option<String> {
    let mut parts = Vec::new();
    for (depth, (file, line)) in chain.iter().enumerate() {
        let is_last = depth + 1 == chain.len();
        if depth + 1 >= MAX_SOURCE_LINES && !is_last {
            continue;
        }
        let lead = match depth {
            0 => "From".into(),
            _ if depth < MAX_SOURCE_LINES => "inlined at".into(),
            _ => format!("inlined, through {} more, at", depth + 1 - MAX_SOURCE_LINES),
        };
        let name = file_name(&file.path);
        let mut part = format!("{lead} {}", code(&format!("{name}:{line}")));
        if let Some(text) = read_line(file, *line).filter(|text| !text.trim().is_empty()) {
            let shown = words::shortened(&words::printable(&text), MAX_SOURCE_CHARACTERS);
            part += &format!(
                "\n{}",
                code_block(
                    if name.ends_with(".py") {
                        "python"
                    } else {
                        "cpp"
                    },
                    &shown
                )
            );
        }
        parts.push(part);
    }
    Some(parts.join("\n\n")).filter(|text| !text.is_empty())
}

/// The least version and target, and the link to the manual.
pub(super) fn footer(description: &Description) -> Option<String> {
    footer_with(
        description
            .requires
            .map(|least| format!("Since {}", requirement(least))),
        description,
    )
}

/// The table knows an instruction's oldest form, and the modifiers that came later.
fn footer_of_form(entry: &Instruction, mnemonic: &str) -> Option<String> {
    let requires = match (
        entry.later_requirement(mnemonic),
        entry.description.requires,
    ) {
        (Some(least), _) => format!("This form needs at least {}", requirement(least)),
        (None, Some(oldest)) if !entry.is_oldest_form(mnemonic) => {
            format!("Since {} in its oldest form", requirement(oldest))
        }
        _ => return footer(&entry.description),
    };
    footer_with(Some(requires), &entry.description)
}

fn requirement(least: Requirement) -> String {
    match least.target {
        "sm_10" => format!("PTX ISA {}", least.version),
        target => format!("PTX ISA {}, {target}", least.version),
    }
}

fn footer_with(requires: Option<String>, description: &Description) -> Option<String> {
    let link = description
        .url
        .as_ref()
        .map(|url| format!("[PTX manual]({url})"));
    Some(
        requires
            .into_iter()
            .chain(link)
            .collect::<Vec<_>>()
            .join(" · "),
    )
    .filter(|text| !text.is_empty())
}

/// On the opcode every modifier is explained; on a modifier, that one, first.
fn instruction(phrase: &Phrase, word: &Word) -> Option<String> {
    let mnemonic = phrase.mnemonic();
    let entry = isa::instruction(&mnemonic)?;
    let meaning = |word: &Word| {
        if word.role != Role::Modifier {
            return None;
        }
        let modifier = entry.modifier(phrase.text(word))?;
        Some(format!("`{}`: {}", modifier.name, modifier.meaning))
    };
    let parts = match meaning(word) {
        Some(meaning) => vec![
            meaning,
            format!("`{}`: {}", entry.name, entry.description.summary),
        ],
        None => {
            let forms: Vec<_> = entry
                .forms
                .iter()
                .map(|form| signature::of_form(entry.name, form).label)
                .collect();
            let mut meanings: Vec<_> = phrase
                .words
                .iter()
                .filter_map(meaning)
                .map(|it| format!("- {it}"))
                .collect();
            meanings.dedup();
            vec![
                code_block("ptx", &forms.join("\n")),
                entry.description.summary.into(),
                meanings.join("\n"),
            ]
        }
    };
    Some(paragraphs(
        parts.into_iter().chain(footer_of_form(entry, &mnemonic)),
    ))
}

fn directive(name: &str) -> Option<String> {
    let Some(entry) = isa::directive(name.split("::").next()?) else {
        // Types and vector sizes mean in a declaration what they mean on a load or a move.
        let is_type = super::tokens::is_type(name) || matches!(name, ".v2" | ".v4" | ".v8");
        let modifier = ["ld", "mov", "cvt"]
            .iter()
            .find_map(|opcode| isa::instruction(opcode)?.modifier(name));
        if !is_type {
            return None;
        }
        return modifier.map(|modifier| format!("`{name}`: {}", modifier.meaning));
    };
    let example = entry
        .description
        .example
        .as_ref()
        .map(|example| code_block("ptx", example));
    let summary = format!("`{}`: {}", entry.name, entry.description.summary);
    Some(paragraphs(
        [summary]
            .into_iter()
            .chain(example)
            .chain(footer(&entry.description)),
    ))
}

fn name(target: &Target, member: &str) -> Option<String> {
    let document = target.document;
    let Some(symbol) = &target.symbol else {
        let whole = isa::special_register(&format!("{}{member}", target.name));
        let Some(register) = whole.or_else(|| isa::special_register(&target.name)) else {
            return demangled(&target.name);
        };
        let declaration = code_block("ptx", &format!("{} {}", register.type_name, register.name));
        let parts = [declaration, register.description.summary.into()];
        return Some(paragraphs(
            parts.into_iter().chain(footer(&register.description)),
        ));
    };
    let line = document.rope().byte_to_line(symbol.range.start) + 1;
    let parts = match symbol.kind {
        SymbolKind::Label => vec![format!("Label {}, on line {line}", code(&target.name))],
        SymbolKind::Function => {
            let header = signature::of_function(document, &function_of(document, &symbol.range)?);
            vec![demangled(&target.name).unwrap_or_else(|| code_block("ptx", &header.label))]
        }
        _ => {
            let mut declaration = declaration_text(document, &symbol.range)?;
            if symbol.number.is_some() {
                declaration = format!("{} {}", declaration.rsplit_once(' ')?.0, target.name);
            }
            let facts = [
                extent(target, symbol),
                Some(format!("declared on line {line}")),
            ];
            let mut facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
            facts[..1].make_ascii_uppercase();
            vec![
                code_block("ptx", &declaration),
                demangled(&target.name).unwrap_or_default(),
                facts,
            ]
        }
    };
    Some(paragraphs(parts))
}

/// How many registers a range has, or how many bytes a variable.
fn extent(target: &Target, symbol: &Symbol) -> Option<String> {
    let statement = target.document.statement_at(symbol.range.start)?;
    if target.is_range() {
        let last = symbol
            .count
            .filter(|&count| count != u32::MAX)?
            .checked_sub(1)?;
        return Some(format!("`{0}0` to `{0}{last}`", target.name));
    }
    if symbol.kind == SymbolKind::Register {
        return None;
    }
    let syntax = statement.syntax_alone();
    let (first, second): (&[_], &[_]) = match &*syntax {
        Syntax::Variables(variables) => (variables, &[]),
        Syntax::Function(signature) => (&signature.results, &signature.parameters),
        _ => return None,
    };
    let variable = first
        .iter()
        .chain(second)
        .find(|it| it.name.range(statement.range().start) == symbol.range)?;
    Some(match variable.bytes() {
        None if variable.is_extern && &*variable.space == ".shared" => "sized at the launch".into(),
        Some(1) => "1 byte".into(),
        bytes => format!("{} bytes", bytes?),
    })
}

fn demangled(symbol: &str) -> Option<String> {
    Some(names::signature(symbol))
        .filter(|name| name != symbol)
        .map(|name| code_block("cpp", &name))
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

#[cfg(test)]
mod tests;
