//! Rename, completion, signature help and semantic tokens in the protocol's types.

use anyhow::{Error, Result};
use ide::language::tokens::{self, Class, MAX_WHOLE_BYTES};
use ide::language::{completion, rename, signature};
use ide::types::SymbolKind as Kind;
use tower_lsp_server::ls_types::*;

use super::snapshot::PtxSnapshot;
use super::to_proto::markdown;

const TOKEN_TYPES: [&str; 12] = [
    "comment",
    "string",
    "number",
    "keyword",
    "modifier",
    "type",
    "macro",
    "property",
    "variable",
    "parameter",
    "label",
    "function",
];
const TOKEN_MODIFIERS: [&str; 5] = [
    "declaration",
    "modification",
    "defaultLibrary",
    "readonly",
    "static",
];

pub fn prepare_rename(snapshot: &PtxSnapshot, position: Position) -> Result<PrepareRenameResponse> {
    let range =
        rename::prepare(snapshot.document(), snapshot.offset(position)).map_err(Error::msg)?;
    Ok(PrepareRenameResponse::Range(snapshot.range(range)))
}

pub fn rename(snapshot: &PtxSnapshot, position: Position, name: &str) -> Result<WorkspaceEdit> {
    let edits =
        rename::rename(snapshot.document(), snapshot.offset(position), name).map_err(Error::msg)?;
    let edits = edits
        .into_iter()
        .map(|edit| TextEdit::new(snapshot.range(edit.range), edit.text))
        .collect();
    Ok(WorkspaceEdit::new([(snapshot.uri.clone(), edits)].into()))
}

pub fn complete(snapshot: &PtxSnapshot, offset: usize) -> Option<CompletionResponse> {
    let found = completion::complete(snapshot.document(), offset)?;
    let range = snapshot.range(found.replaces);
    let item = |(rank, item): (usize, completion::Completion)| CompletionItem {
        kind: Some(match item.class {
            Class::Symbol(Kind::Function) => CompletionItemKind::FUNCTION,
            Class::Symbol(Kind::Label) => CompletionItemKind::REFERENCE,
            Class::Symbol(_) => CompletionItemKind::VARIABLE,
            Class::SpecialRegister => CompletionItemKind::CONSTANT,
            Class::Type => CompletionItemKind::TYPE_PARAMETER,
            Class::Modifier | Class::Member => CompletionItemKind::PROPERTY,
            _ => CompletionItemKind::KEYWORD,
        }),
        detail: item.detail,
        documentation: item
            .documentation
            .map(|text| Documentation::MarkupContent(markdown(text))),
        sort_text: Some(format!("{rank:04}")),
        text_edit: Some(TextEdit::new(range, item.label.clone()).into()),
        label: item.label,
        ..Default::default()
    };
    let items = found.items.into_iter().enumerate().map(item).collect();
    Some(
        CompletionList {
            is_incomplete: found.is_partial,
            items,
        }
        .into(),
    )
}

pub fn signature_help(snapshot: &PtxSnapshot, offset: usize) -> Option<SignatureHelp> {
    let help = signature::help(snapshot.document(), offset)?;
    let documentation = |text: &str| Some(Documentation::MarkupContent(markdown(text.into())));
    let information = |signature: &signature::Signature| {
        let units = |byte: usize| signature.label[..byte].encode_utf16().count() as u32;
        let parameter = |(bytes, meaning): &(std::ops::Range<usize>, &str)| ParameterInformation {
            label: ParameterLabel::LabelOffsets([units(bytes.start), units(bytes.end)]),
            documentation: documentation(meaning),
        };
        SignatureInformation {
            label: signature.label.clone(),
            documentation: documentation(help.summary),
            parameters: Some(signature.operands.iter().map(parameter).collect()),
            active_parameter: Some(signature.active_operand as u32),
        }
    };
    Some(SignatureHelp {
        signatures: help.signatures.iter().map(information).collect(),
        active_signature: Some(help.active as u32),
        active_parameter: help
            .signatures
            .get(help.active)
            .map(|signature| signature.active_operand as u32),
    })
}

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: TOKEN_TYPES.map(SemanticTokenType::new).into(),
        token_modifiers: TOKEN_MODIFIERS.map(SemanticTokenModifier::new).into(),
    }
}

/// `None` for too much text, so that the client goes on asking by range.
pub fn tokens(snapshot: &PtxSnapshot, range: Option<Range>) -> Option<SemanticTokens> {
    let rope = snapshot.document().rope();
    let bytes = range.map_or(0..rope.len_bytes(), |range| {
        snapshot.offset(range.start)..snapshot.offset(range.end)
    });
    if bytes.len() > MAX_WHOLE_BYTES {
        return None;
    }
    let tokens = tokens::tokens(snapshot.document(), bytes);
    let mut previous = Position::default();
    let encode = |token: tokens::Token| {
        let Range { start, end } = snapshot.range(token.range);
        let (name, of_class): (_, &[_]) = match token.class {
            Class::Comment => ("comment", &[]),
            Class::String => ("string", &[]),
            Class::Number => ("number", &[]),
            Class::Opcode => ("keyword", &[]),
            Class::Modifier => ("modifier", &[]),
            Class::Type => ("type", &[]),
            Class::Directive => ("macro", &[]),
            Class::Member => ("property", &[]),
            Class::SpecialRegister => ("variable", &["defaultLibrary", "readonly"]),
            Class::Symbol(Kind::Register) => ("variable", &[]),
            Class::Symbol(Kind::Variable) => ("variable", &["static"]),
            Class::Symbol(Kind::Parameter) => ("parameter", &[]),
            Class::Symbol(Kind::Label) => ("label", &[]),
            Class::Symbol(Kind::Function) => ("function", &[]),
        };
        let has = |modifier: &str| match modifier {
            "declaration" => token.is_declaration,
            "modification" => token.is_written,
            _ => of_class.contains(&modifier),
        };
        let before = std::mem::replace(&mut previous, start);
        SemanticToken {
            delta_line: start.line - before.line,
            delta_start: start.character
                - if start.line == before.line {
                    before.character
                } else {
                    0
                },
            length: end.character - start.character,
            token_type: TOKEN_TYPES
                .iter()
                .take_while(|known| **known != name)
                .count() as u32,
            token_modifiers_bitset: (0..)
                .zip(TOKEN_MODIFIERS)
                .map(|(bit, it)| u32::from(has(it)) << bit)
                .sum(),
        }
    };
    Some(SemanticTokens {
        result_id: None,
        data: tokens.into_iter().map(encode).collect(),
    })
}
