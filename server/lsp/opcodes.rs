//! The quick fixes for an opcode that is mistyped, or that a simulator's fork has added.

use anyhow::Result;
use ide::language::diagnostics::{UNKNOWN_OPCODE, nearest_opcode};
use serde_json::json;
use tower_lsp_server::ls_types::*;

use super::capabilities::SAVE_OPCODE;
use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot};
use super::{notifications, to_proto};

/// A client that can write its settings is asked to. For any other the server remembers it until it
/// ends.
pub fn fixes(open: &Snapshot, diagnostics: Vec<Diagnostic>) -> Vec<CodeAction> {
    let Snapshot::Ptx(snapshot) = open else {
        return Vec::new();
    };
    let fix = |diagnostic: Diagnostic| {
        let (phrase, word) = snapshot
            .document()
            .word_at(snapshot.offset(diagnostic.range.start))?;
        let title = format!("Add {} to the opcodes setting", phrase.text(&word));
        let argument = json!({"opcode": phrase.text(&word)});
        let command = if open.session().client.capabilities().saves_opcodes {
            Command::new(title.clone(), SAVE_OPCODE.into(), Some(vec![argument]))
        } else {
            to_proto::command(title.clone(), "allowOpcode", argument)
        };
        let kind = Some(CodeActionKind::QUICKFIX);
        let diagnostics = Some(vec![diagnostic]);
        Some(CodeAction {
            title,
            kind,
            diagnostics,
            command: Some(command),
            ..Default::default()
        })
    };
    let code = Some(NumberOrString::String(UNKNOWN_OPCODE.into()));
    let mut actions = Vec::new();
    for diagnostic in diagnostics.into_iter().filter(|it| it.code == code) {
        actions.extend(correction(snapshot, &diagnostic));
        actions.extend(fix(diagnostic));
    }
    actions
}

fn correction(snapshot: &PtxSnapshot, diagnostic: &Diagnostic) -> Option<CodeAction> {
    let range = diagnostic.range;
    let bytes = snapshot.offset(range.start)..snapshot.offset(range.end);
    let written = snapshot
        .document()
        .rope()
        .get_byte_slice(bytes)?
        .to_string();
    let opcode = nearest_opcode(&written).filter(|&opcode| opcode != written)?;
    let edits = vec![TextEdit::new(range, opcode.into())];
    Some(CodeAction {
        title: format!("Change to `{opcode}`"),
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![diagnostic.clone()]),
        edit: Some(WorkspaceEdit::new([(snapshot.uri.clone(), edits)].into())),
        is_preferred: Some(true),
        ..Default::default()
    })
}

pub fn allow(session: &Session, opcode: &str) -> Result<()> {
    let settings = session.settings();
    let mut all = settings.accepted.as_object().cloned().unwrap_or_default();
    all.insert(
        "opcodes".into(),
        settings
            .opcodes
            .iter()
            .map(String::as_str)
            .chain([opcode])
            .collect(),
    );
    notifications::configure(session, &all.into());
    let message = format!(
        "{opcode} is accepted until the server stops. To keep it, name it in the opcodes setting."
    );
    session.client.show(MessageType::INFO, message);
    Ok(())
}
