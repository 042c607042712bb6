//! The standard requests that show profiles: hints, their tooltips, hovers, lenses and code
//! actions.

use ide::compiled::recording;
use ide::hints::Hint;
use ide::projection::table::SlowWork;
use ide::registers::LINE_LINK;
use ide::types::{Line, Measurement, Metric, SourceFile, names};
use ide::{hover, launch_comment, lenses, ptx_lines, source, words};
use serde_json::json;
use tower_lsp_server::ls_types::*;

use super::positions::{line_of, line_start};
use super::snapshot::Snapshot;
use super::{background, places, to_proto};

pub fn hints(open: &Snapshot, range: Range) -> Vec<InlayHint> {
    // A hint sits at the end of its line, which a range that ends at the line's start does not
    // reach.
    let lines = line_of(range.start)..line_of(range.end).down((range.end.character > 0).into());
    let lines = lines.start..lines.end.max(lines.start.down(1));
    hints_on(open, lines)
        .into_iter()
        .map(|hint| to_proto::inlay_hint(open, hint))
        .collect()
}

pub fn hints_on(open: &Snapshot, lines: std::ops::Range<Line>) -> Vec<Hint> {
    match open {
        Snapshot::Ptx(snapshot) => {
            let slow = if snapshot.session.client.capabilities().refreshes_hints {
                SlowWork::Defer
            } else {
                SlowWork::Do
            };
            let (found, pending) = ptx_lines::hints(&snapshot.view, lines, slow);
            background::predict(snapshot, pending);
            found
        }
        Snapshot::Source(snapshot) => {
            let shown = &snapshot.session.settings().hints;
            snapshot.lines().hints(lines, shown)
        }
        Snapshot::Listing(snapshot) => snapshot.lines().hints(lines),
    }
}

pub fn tooltip(open: &Snapshot, position: Position) -> Option<InlayHintTooltip> {
    let text = match open {
        Snapshot::Ptx(snapshot) => hover::tooltip(&snapshot.view, line_of(position))?,
        Snapshot::Source(snapshot) => snapshot.lines().explain(line_of(position))?,
        Snapshot::Listing(snapshot) => snapshot.lines().explain(line_of(position))?,
    };
    Some(InlayHintTooltip::MarkupContent(to_proto::markdown(text)))
}

pub fn hover(open: &Snapshot, position: Position) -> Option<Hover> {
    let (text, range) = match open {
        Snapshot::Ptx(snapshot) => {
            let offset = snapshot.offset(position);
            let read_line = |source: &SourceFile, line: Line| {
                line.text_in(&places::compiled_text(
                    &snapshot.session,
                    &snapshot.view.evidence,
                    snapshot.path.as_deref(),
                    source,
                )?)
            };
            let view = background::build_function(snapshot, offset);
            let found = hover::hover(&view, offset, read_line)?;
            (
                found.markdown,
                found.range.map(|range| snapshot.range(range)),
            )
        }
        Snapshot::Source(snapshot) => {
            let offset = snapshot.session.encoding().offset(&snapshot.text, position);
            let program = &snapshot.view.as_ref()?.program;
            (
                source::kernels::hover(program, &snapshot.lines(), offset)?,
                None,
            )
        }
        Snapshot::Listing(snapshot) => {
            let evidence = &snapshot.view.evidence;
            let read_line = |source: &SourceFile, line: Line| {
                line.text_in(&places::compiled_text(
                    &snapshot.session,
                    evidence,
                    None,
                    source,
                )?)
            };
            (snapshot.lines().hover(line_of(position), read_line)?, None)
        }
    };
    let text = text.replace(LINE_LINK, &format!("]({}#L", open.uri().as_str()));
    Some(Hover {
        contents: HoverContents::Markup(to_proto::markdown(text)),
        range,
    })
}

pub fn lenses(open: &Snapshot) -> Option<Vec<CodeLens>> {
    let (found, recording) = match open {
        Snapshot::Ptx(snapshot) => {
            let found = lenses::of_ptx(&snapshot.view);
            let recording = recording::of_ptx(&found);
            (found, recording)
        }
        Snapshot::Source(snapshot) => {
            let view = snapshot.view.as_ref()?;
            let found = lenses::of_source(view, &snapshot.text);
            (found, recording::of_source(view, &snapshot.text))
        }
        Snapshot::Listing(snapshot) => {
            let found = Vec::from_iter(snapshot.lines().lens());
            let recording = recording::of_ptx(&found);
            (found, recording)
        }
    };
    let found = found
        .into_iter()
        .filter_map(|lens| to_proto::lens(open, lens));
    Some(
        found
            .chain(
                recording
                    .into_iter()
                    .filter_map(|lens| to_proto::record_lens(open, lens)),
            )
            .collect(),
    )
}

pub fn actions(open: &Snapshot, position: Position) -> Vec<CodeAction> {
    let uri = open.uri();
    let line = line_of(position);
    let mut commands = Vec::new();
    let to_ptx = || {
        to_proto::command(
            "Go to this line's PTX".into(),
            "gotoPtx",
            json!({"uri": uri, "line": line}),
        )
    };
    let to_source = || {
        to_proto::command(
            "Go to this line's source".into(),
            "gotoSource",
            json!({"uri": uri, "line": line}),
        )
    };
    let hottest = || {
        to_proto::command(
            "Go to the hottest line".into(),
            "gotoHottest",
            json!({"uri": uri}),
        )
    };
    match open {
        Snapshot::Ptx(snapshot) => {
            let view = &snapshot.view;
            let statements = snapshot.document().statements_on(line..line.down(1));
            let has_lines = |entry| !ptx_lines::hottest(view, Metric::Cost, entry, 1).is_empty();
            let entry = view
                .document
                .function_at(statements.start)
                .filter(|function| function.is_entry);
            if let Some(found) = view.measured_on(line) {
                commands.extend(to_loads(uri, &found.measurement));
            }
            let has_source = view
                .measured_on(line)
                .is_some_and(|found| !view.source_of(&found).is_empty())
                || view
                    .document
                    .statements(statements)
                    .any(|it| it.is_instruction() && !it.source().is_empty());
            if has_source {
                commands.push(to_source());
            }
            if has_lines(None) {
                commands.push(hottest());
            }
            if let Some(entry) = entry.as_ref().filter(|&entry| has_lines(Some(entry))) {
                let name =
                    words::printable(&words::shortened(&names::qualified_name(&entry.name), 60));
                let argument = json!({"uri": uri, "kernel": entry.name});
                commands.push(to_proto::command(
                    format!("Go to the hottest line of {name}"),
                    "gotoHottest",
                    argument,
                ));
            }
        }
        Snapshot::Source(snapshot) if !snapshot.lines().measured().on(line).is_empty() => {
            commands.push(to_ptx());
            commands.push(hottest());
        }
        Snapshot::Source(snapshot) if snapshot.lines().explain(line).is_some() => {
            commands.push(to_ptx());
            if !snapshot.lines().hottest(Metric::Cost, None, 1).is_empty() {
                commands.push(hottest());
            }
        }
        Snapshot::Source(_) => {}
        Snapshot::Listing(snapshot) => {
            let lines = snapshot.lines();
            let rows = lines.projection().on(line);
            if let Some(measurement) = rows.first().and_then(|row| row.measurement()) {
                commands.extend(to_loads(uri, measurement));
            }
            if lines.sources().any(|(own, _)| own == line) {
                commands.push(to_source());
            }
            if !lines.hottest(Metric::Cost, 1).is_empty() {
                commands.push(hottest());
            }
        }
    }
    let action = |command: Command| CodeAction {
        title: command.title.clone(),
        command: Some(command),
        ..Default::default()
    };
    let mut actions = Vec::from_iter(give_launch(open, line));
    actions.extend(commands.into_iter().map(action));
    actions
}

fn give_launch(open: &Snapshot, line: Line) -> Option<CodeAction> {
    let (line, comment) = match open {
        Snapshot::Ptx(snapshot) => launch_comment::in_ptx(&snapshot.view, line)?,
        Snapshot::Source(snapshot) => launch_comment::in_source(&snapshot.lines().instances, line)?,
        Snapshot::Listing(_) => return None,
    };
    let start = line_start(line);
    let edit = TextEdit::new(Range::new(start, start), comment + "\n");
    Some(CodeAction {
        title: "Give the launch in a comment, to get a time".into(),
        edit: Some(WorkspaceEdit::new(
            [(open.uri().clone(), vec![edit])].into(),
        )),
        ..Default::default()
    })
}

fn to_loads(uri: &Uri, measurement: &Measurement) -> Vec<Command> {
    let mut commands = Vec::new();
    for load in measurement.waits_for.iter().take(4) {
        let kind = words::load(load.space);
        let title = format!("Go to the {kind} that this waits for (line {})", load.line);
        let argument = json!({"uri": uri, "line": load.line});
        commands.push(to_proto::command(title, "gotoLine", argument));
    }
    commands
}
