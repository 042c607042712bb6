//! Hints, lenses, the status, commands and diagnostics in the protocol's types. Nothing here has an
//! effect.

use ide::compiled::recording::{INVITATION, RecordLens};
use ide::diagnostics::{self, Severity};
use ide::hints::Hint;
use ide::lenses::{Action, Lens};
use ide::modes::{Kind, Mode, modes};
use ide::types::Line;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::*;

use super::capabilities::{ASK_BLOCK_SIZE, ASK_BUILD, ASK_PAIR, ASK_RECORD};
use super::positions::line_start;
use super::snapshot::Snapshot;
use super::uris::path_of;

pub fn diagnostic(open: &Snapshot, found: diagnostics::Diagnostic) -> Diagnostic {
    let range = |bytes| open.session().encoding().range(open.rope(), bytes);
    let related = found.related.map(|related| DiagnosticRelatedInformation {
        location: Location::new(open.uri().clone(), range(related.range)),
        message: related.message,
    });
    Diagnostic {
        range: range(found.range),
        related_information: related.map(|related| vec![related]),
        severity: Some(match found.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Info => DiagnosticSeverity::INFORMATION,
        }),
        code: Some(NumberOrString::String(found.code.into())),
        source: Some("ptx-lsp".into()),
        message: found.message,
        ..Default::default()
    }
}

pub fn markdown(value: String) -> MarkupContent {
    MarkupContent {
        kind: MarkupKind::Markdown,
        value,
    }
}

pub fn command(title: String, name: &str, argument: Value) -> Command {
    Command::new(title, format!("ptx-lsp.{name}"), Some(vec![argument]))
}

/// `None` for a lens that asks the user something, where the client cannot.
pub fn lens(
    open: &Snapshot,
    Lens {
        kernel,
        name_range,
        line,
        title,
        action,
    }: Lens,
) -> Option<CodeLens> {
    let mut argument = json!({"uri": open.uri(), "kernel": kernel});
    let command = match action {
        Action::GoToHottest => command(title, "gotoHottest", argument),
        Action::PickBuild(_, builds) if open.session().client.capabilities().picks_builds => {
            let argument = json!({"uri": open.uri(), "line": line, "builds": builds});
            Command::new(title, ASK_BUILD.into(), Some(vec![argument]))
        }
        Action::ShowPtx(instance) | Action::PickBuild(instance, _) => command(
            title,
            "gotoPtx",
            json!({"uri": open.uri(), "line": line, "instance": instance}),
        ),
        _ if !open.session().client.capabilities().prompts => return None,
        Action::Pair => Command::new(title, ASK_PAIR.into(), Some(vec![argument])),
        Action::SetBlockSize(size) => {
            argument["size"] = json!(size.unwrap_or_default());
            Command::new(title, ASK_BLOCK_SIZE.into(), Some(vec![argument]))
        }
    };
    let range = match name_range {
        Some(bytes) => open.session().encoding().range(open.rope(), bytes),
        None => Range::new(line_start(line), line_start(line)),
    };
    Some(CodeLens {
        range,
        command: Some(command),
        data: None,
    })
}

/// A client that cannot record gets the time alone, as a lens that does nothing.
pub fn record_lens(
    open: &Snapshot,
    RecordLens { line, kernel, time }: RecordLens,
) -> Option<CodeLens> {
    let command = if open.session().client.capabilities().records {
        let title = time.map_or(INVITATION.into(), |time| format!("{time} · {INVITATION}"));
        Command::new(
            title,
            ASK_RECORD.into(),
            Some(vec![json!({"uri": open.uri(), "kernel": kernel})]),
        )
    } else {
        Command::new(time?, String::new(), None)
    };
    // Editors order the lenses of a line by their columns, and this one comes last.
    let end = open.rope().line_to_byte(line.index()) + line.text_in(open.rope())?.trim_end().len();
    Some(CodeLens {
        range: open.session().encoding().range(open.rope(), end..end),
        command: Some(command),
        data: None,
    })
}

/// With the user's choices, and how to undo each.
pub fn status(open: &Snapshot) -> Value {
    let session = open.session();
    let uri = open.uri();
    let mode = |Mode { label, kind }| {
        let (name, argument) = match kind {
            Kind::Setting(key) => return json!({"label": label, "setting": key}),
            Kind::Launch => ("selectLaunch", json!({"uri": uri})),
            Kind::Baseline => ("setBaseline", json!({"uri": uri})),
            Kind::Pair(kernel) => ("pairKernel", json!({"uri": uri, "kernel": kernel})),
            Kind::KernelBlock(kernel) => ("setBlockSize", json!({"uri": uri, "kernel": kernel})),
        };
        json!({"label": label, "clear": {"command": format!("ptx-lsp.{name}"), "arguments": [argument]}})
    };
    let baseline = session.state.lock().baselines.get(uri).cloned();
    let origin = path_of(uri).and_then(|path| session.scratch.origin_of(&path));

    let mut status = json!(open.status());
    let launch = open.report().and_then(|report| report.launch);
    status["modes"] = modes(
        &open.views(),
        launch,
        baseline.as_deref(),
        &session.settings(),
    )
    .into_iter()
    .map(mode)
    .collect();
    status["read_only"] =
        json!(origin.map(|origin| format!("Read-only: this text is from {}.", origin.display())));
    status
}

pub fn inlay_hint(open: &Snapshot, hint: Hint) -> InlayHint {
    let label = if hint.parts.iter().all(|part| part.link.is_none()) {
        InlayHintLabel::String(hint.text())
    } else {
        let plain = |value: &str| InlayHintLabelPart {
            value: value.into(),
            ..Default::default()
        };
        let parts = hint.parts.iter().flat_map(|part| {
            let command = part.link.map(|line| {
                command(
                    "Go to the load".into(),
                    "gotoLine",
                    json!({"uri": open.uri(), "line": line}),
                )
            });
            [
                plain(" · "),
                InlayHintLabelPart {
                    command,
                    location: part.link.and_then(|line| link(open, line)),
                    ..plain(&part.text)
                },
            ]
        });
        InlayHintLabel::LabelParts(parts.skip(1).collect())
    };
    InlayHint {
        position: open.session().encoding().line_end(open.rope(), hint.line),
        label,
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: Some(true),
        padding_right: None,
        data: Some(json!(open.uri())),
    }
}

/// Editors follow a link by asking for the definition there. On a source file another server would
/// answer.
fn link(open: &Snapshot, line: Line) -> Option<Location> {
    let Snapshot::Ptx(snapshot) = open else {
        return None;
    };
    let mut on_line = snapshot
        .document()
        .statements(snapshot.document().statements_on(line.alone()));
    let start = on_line
        .find(|statement| statement.is_instruction())?
        .range()
        .start;
    Some(snapshot.location(start..start))
}
