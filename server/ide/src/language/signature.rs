//! Signature help: the operands of the instruction being typed, or the parameters of the function
//! that it calls.

use std::ops::Range;

use base::names::qualified_name;
use ptx::{Document, Function, Phrase, Resolver, Role, StatementKind, SymbolKind, isa};

use super::calls::callee;
use super::outline::function_of;
use super::semicolon;
use super::target::declaration_text;

pub struct Help {
    pub signatures: Vec<Signature>,
    pub active: usize,
    /// Markdown.
    pub summary: &'static str,
}

#[derive(Default)]
pub struct Signature {
    pub label: String,
    /// Bytes of the label, and the meaning in Markdown.
    pub operands: Vec<(Range<usize>, &'static str)>,
    /// Past the last operand where there are too many.
    pub active_operand: usize,
}

pub fn help(document: &Document, offset: usize) -> Option<Help> {
    let mended = semicolon::supplied(document, offset);
    let (document, offset) = mended
        .as_ref()
        .map_or((document, offset), |mended| (mended, offset + 1));
    let phrase = unfinished_before(document, offset)?;
    let mnemonic = phrase.mnemonic();
    let entry = isa::instruction(&mnemonic)?;
    let last_part = phrase
        .words
        .iter()
        .rfind(|word| matches!(word.role, Role::Opcode | Role::Modifier))?;
    if last_part.range.end == offset {
        return None;
    }
    // The commas so far, at the top and within each open bracket.
    let mut commas = vec![0];
    for word in &phrase.words {
        match word.role.depth_change() {
            1 => commas.push(0),
            -1 => commas.truncate((commas.len() - 1).max(1)),
            _ => *commas.last_mut()? += usize::from(word.role == Role::Mark(b',')),
        }
    }
    if let [_, argument] = commas[..]
        && let Some(name) = callee(&phrase)
        && let Some(symbol) = Resolver::new(document).resolve(phrase.text(name), name.range.start)
        && symbol.kind == SymbolKind::Function
    {
        let signature = Signature {
            active_operand: argument,
            ..of_function(document, &function_of(document, &symbol.range)?)
        };
        return Some(Help {
            signatures: vec![signature],
            active: 0,
            summary: "",
        });
    }

    let first = phrase
        .code()
        .find(|word| word.range.start >= last_part.range.end);
    let starts_with_list = first.is_some_and(|word| word.role == Role::Mark(b'('));
    let fits = |form: &isa::Form| {
        form.operands.get(commas[0]).is_some()
            && form.operands[0].name.starts_with('(') == starts_with_list
    };
    let signature = |form| Signature {
        active_operand: commas[0],
        ..of_form(&mnemonic, form)
    };
    Some(Help {
        signatures: entry.forms.iter().map(signature).collect(),
        active: entry.forms.iter().position(fits).unwrap_or(0),
        summary: entry.description.summary,
    })
}

/// The part before the cursor of the statement that is being typed there.
pub(super) fn unfinished_before(document: &Document, offset: usize) -> Option<Phrase<'_>> {
    let statement = document.statement(document.statements_in(0..offset).end.checked_sub(1)?);
    let end = statement.range().end;
    let phrase = statement.phrase_before(end.min(offset));
    let last = phrase.code().next_back()?.role;
    let is_open = match statement.kind() {
        StatementKind::Open | StatementKind::Close | StatementKind::Label => false,
        _ if offset < end => true,
        _ => match last {
            Role::Mark(b';') => false,
            Role::Mark(b',' | b'(') => true,
            _ => document.line_at(offset) == statement.last_line(),
        },
    };
    is_open.then_some(phrase)
}

/// An optional operand ends in `?`.
pub(super) fn of_form(mnemonic: &str, form: &isa::Form) -> Signature {
    let mut signature = Signature {
        label: format!("{mnemonic} "),
        ..Signature::default()
    };
    for operand in &form.operands {
        signature.push(
            &format!(
                "{}{}",
                operand.name,
                if operand.optional { "?" } else { "" }
            ),
            operand.meaning,
        );
    }
    signature.label.truncate(signature.label.trim_end().len());
    signature
}

pub(super) fn of_function(document: &Document, function: &Function) -> Signature {
    let header = document.statement(function.statements.start).phrase();
    let variables = header
        .words
        .iter()
        .filter(|word| word.role.is_name() && word.range != function.name_range);
    let (results, parameters): (Vec<_>, Vec<_>) =
        variables.partition(|word| word.range.start < function.name_range.start);
    let results: Vec<_> = results
        .iter()
        .filter_map(|word| declaration_text(document, &word.range))
        .collect();
    let directive = if function.is_entry { ".entry" } else { ".func" };
    let results = if results.is_empty() {
        String::new()
    } else {
        format!("({}) ", results.join(", "))
    };
    let label = format!("{directive} {results}{}(", qualified_name(&function.name));
    let mut signature = Signature {
        label,
        ..Signature::default()
    };
    for text in parameters
        .iter()
        .filter_map(|word| declaration_text(document, &word.range))
    {
        // Compilers put the function's name, however long, before each parameter's.
        signature.push(
            &text.replace(&format!(" {}_param", function.name), " param"),
            "",
        );
    }
    signature.label.push(')');
    signature
}

impl Signature {
    fn push(&mut self, operand: &str, meaning: &'static str) {
        self.label += if self.operands.is_empty() { "" } else { ", " };
        self.operands
            .push((self.label.len()..self.label.len() + operand.len(), meaning));
        self.label += operand;
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::super::fixture::with_cursor;
    use super::*;

    fn shown(text: &str) -> String {
        let (document, offset) = with_cursor(text);
        let Some(mut help) = help(&document, offset) else {
            return "nothing".into();
        };
        let Signature {
            mut label,
            operands,
            active_operand,
        } = help.signatures.remove(help.active);
        if let Some((range, _)) = operands.get(active_operand) {
            label.insert(range.end, '»');
            label.insert(range.start, '«');
        }
        label
    }

    #[test]
    fn marks_the_operand_being_typed() {
        let inputs = [
            "fma.rn.f32 ‸",
            "@p fma.rn.f32 a, b, ‸\nret;",
            "ld.global.v2.f32 {a, ‸b}, [p];",
            "ld.global.v2.f32 {a, b},\n‸",
            "call (r), ‸",
            "call f‸",
            ".func (.param .b32 r) f(.param .b64 f_param_0, .reg .f32 x);\ncall (r), f, (a, ‸",
            "add.u3‸",
            "add.u32 a, b, c; ‸",
            "add.u32 a, b, c\n‸",
        ];
        expect![[r#"
            "fma.rn.f32 ‸": fma.rn.f32 «d», a, b, c
            "@p fma.rn.f32 a, b, ‸\nret;": fma.rn.f32 d, a, «b», c
            "ld.global.v2.f32 {a, ‸b}, [p];": ld.global.v2.f32 «d», [address], policy?
            "ld.global.v2.f32 {a, b},\n‸": ld.global.v2.f32 d, «[address]», policy?
            "call (r), ‸": call (results), «function», (arguments)?, callees?
            "call f‸": call «function», (arguments)?, callees?
            ".func (.param .b32 r) f(.param .b64 f_param_0, .reg .f32 x);\ncall (r), f, (a, ‸": .func (.param .b32 r) f(.param .b64 param_0, «.reg .f32 x»)
            "add.u3‸": nothing
            "add.u32 a, b, c; ‸": nothing
            "add.u32 a, b, c\n‸": nothing
        "#]].assert_eq(&inputs.map(|input| format!("{input:?}: {}\n", shown(input))).concat());
    }
}
