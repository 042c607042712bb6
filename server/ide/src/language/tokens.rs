//! Semantic tokens: what each word is, for colour.

use std::ops::Range;

use ptx::{Document, Phrase, Resolver, Role, StatementKind, SymbolKind, Word, isa};

/// A larger document is coloured by range: its tokens would take longer to send than to scroll to.
pub const MAX_WHOLE_BYTES: usize = 4 << 20;

pub struct Token {
    /// Within one line.
    pub range: Range<usize>,
    pub class: Class,
    pub is_declaration: bool,
    pub is_written: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Comment,
    String,
    Number,
    Opcode,
    Modifier,
    Type,
    Directive,
    Member,
    SpecialRegister,
    Symbol(SymbolKind),
}

/// Those that have a byte in the range, in order.
pub fn tokens(document: &Document, bytes: Range<usize>) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut resolver = Resolver::new(document);
    for phrase in document
        .phrases(bytes.clone())
        .take_while(|_| document.is_ptx())
    {
        for word in &phrase.words {
            let Some(class) = class(&mut resolver, &phrase, word) else {
                continue;
            };
            let is_declaration = matches!(word.role, Role::Declares(_));
            let is_written = word.role == Role::Write;
            let mut start = word.range.start;
            for line in phrase.text(word).split(['\n', '\r']) {
                let range = start..start + line.len();
                start = range.end + 1;
                if range.start.max(bytes.start) < range.end.min(bytes.end) {
                    tokens.push(Token {
                        range,
                        class,
                        is_declaration,
                        is_written,
                    });
                }
            }
        }
    }
    tokens
}

/// Whether a dotted word is a type, as `.u32`, `.bf16x2`, `.e4m3` and `.pred` are.
pub(super) fn is_type(word: &str) -> bool {
    let bits = [".bf", ".tf", ".ue", ".b", ".s", ".u", ".f", ".e"]
        .iter()
        .find_map(|kind| word.strip_prefix(kind));
    bits.is_some_and(|bits| bits.starts_with(|c: char| c.is_ascii_digit()))
        || matches!(word, ".pred" | ".texref" | ".samplerref" | ".surfref")
}

fn class(resolver: &mut Resolver, phrase: &Phrase, word: &Word) -> Option<Class> {
    let text = phrase.text(word);
    Some(match word.role {
        Role::Comment => Class::Comment,
        _ if phrase
            .statement
            .is_some_and(|statement| statement.kind() == StatementKind::Unknown) =>
        {
            return None;
        }
        Role::Mark(_) => return None,
        Role::String => Class::String,
        Role::Number => Class::Number,
        Role::Opcode => Class::Opcode,
        Role::Modifier | Role::Directive if is_type(text) => Class::Type,
        Role::Modifier => Class::Modifier,
        Role::Directive | Role::Keyword => Class::Directive,
        Role::Member => Class::Member,
        Role::Declares(kind) => Class::Symbol(kind),
        Role::Read | Role::Write | Role::Mention => {
            match resolver.resolve(text, word.range.start) {
                Some(symbol) => Class::Symbol(symbol.kind),
                None if isa::special_register(text).is_some() => Class::SpecialRegister,
                None if word.role == Role::Mention => return None,
                None => Class::Symbol(likely_kind(phrase, word)?),
            }
        }
    })
}

/// What an undeclared name is, where its spelling or its place tells.
pub(super) fn likely_kind(phrase: &Phrase, word: &Word) -> Option<SymbolKind> {
    let is_guard = phrase
        .words
        .iter()
        .any(|other| other.role == Role::Opcode && word.range.start < other.range.start);
    match phrase.opcode() {
        _ if is_guard || phrase.text(word).starts_with('%') => Some(SymbolKind::Register),
        Some("bra") => Some(SymbolKind::Label),
        Some("call") => {
            (super::calls::callee(phrase) == Some(word)).then_some(SymbolKind::Function)
        }
        _ => (word.role == Role::Write).then_some(SymbolKind::Register),
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    const TEXT: &str = ".entry k(.param .u64 p) { /* é\r\nb */ .reg .pred q;\n.loc 1 2 3\n\
                        L: @q ld.param.u64 %rd1, [p+8]; // c\nmov.u32 x, %tid.x; bra L; call f, (y);\n}\n.file 1 \"a.cu\"";

    fn listed(bytes: Range<usize>) -> String {
        let row = |token: Token| {
            let flags = [
                (token.is_declaration, " declared"),
                (token.is_written, " written"),
            ];
            let flags: String = flags
                .iter()
                .filter(|flag| flag.0)
                .map(|flag| flag.1)
                .collect();
            format!("{} {:?}{flags}\n", &TEXT[token.range], token.class)
        };
        tokens(&Document::new(TEXT), bytes)
            .into_iter()
            .map(row)
            .collect()
    }

    #[test]
    fn classes_every_word() {
        expect![[r#"
            .entry Directive
            k Symbol(Function) declared
            .param Directive
            .u64 Type
            p Symbol(Parameter) declared
            /* é Comment
            b */ Comment
            .reg Directive
            .pred Type
            q Symbol(Register) declared
            .loc Directive
            1 Number
            2 Number
            3 Number
            L Symbol(Label) declared
            q Symbol(Register)
            ld Opcode
            .param Modifier
            .u64 Type
            %rd1 Symbol(Register) written
            p Symbol(Parameter)
            8 Number
            // c Comment
            mov Opcode
            .u32 Type
            x Symbol(Register) written
            %tid SpecialRegister
            .x Member
            bra Opcode
            L Symbol(Label)
            call Opcode
            f Symbol(Function)
            .file Directive
            1 Number
            "a.cu" String
        "#]]
        .assert_eq(&listed(0..TEXT.len()));
    }

    #[test]
    fn a_range_may_start_inside_a_comment() {
        assert_eq!(
            listed(TEXT.find("b */").unwrap()..TEXT.find(".pred").unwrap()),
            "b */ Comment\n.reg Directive\n"
        );
    }
}
