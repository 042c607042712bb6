//! The commands that move the cursor.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use ide::hottest;
use ide::items::LineItem;
use ide::overview::Overview;
use ide::types::{Choice, ChosenLaunch, Line, Metric};
use tower_lsp_server::ls_types::{MessageType, Position, Range, ShowDocumentParams, Uri};

use super::places::{self, FileLine};
use super::positions::{line_of, line_start};
use super::requests::{hot_items, program_at};
use super::session::Session;
use super::snapshot::Snapshot;
use super::uris::name_of;
use super::{counterparts, machine_code};

/// Next and previous step through this many of the hottest lines.
const MAX_STEPS: usize = 1000;

/// `rank` counts from 1. With no measured line, it goes to the kernel of that rank by time.
pub fn hottest(open: &Snapshot, metric: Metric, kernel: Option<&str>, rank: usize) -> Result<()> {
    let lines = hot_items(open, metric, kernel, rank)?;
    if let Some(line) = lines.get(rank.wrapping_sub(1)) {
        to_item(open, line);
        return Ok(());
    }
    let wants_slowest = kernel.is_none() && metric == Metric::Cost && lines.is_empty();
    let slowest = match open {
        _ if !wants_slowest => None,
        Snapshot::Ptx(snapshot) => hottest::entry_by_time(&snapshot.view, rank)
            .map(|entry| snapshot.range(entry.name_range.clone()).start),
        Snapshot::Source(_) | Snapshot::Listing(_) => {
            let mut timed = open.analysis().kernels().collect::<Vec<_>>();
            timed.retain(|item| hottest::time(&item.kernel).is_some());
            let item = timed.get(rank.wrapping_sub(1));
            item.and_then(|item| item.line).map(line_start)
        }
    };
    match slowest {
        Some(position) => show(open.session(), open.uri().clone(), position),
        None if lines.is_empty() => explain_no_lines(open),
        None => open.session().client.show(
            MessageType::INFO,
            format!("There is no rank {rank}: the last is {}.", lines.len()),
        ),
    }
    Ok(())
}

/// To the line of the next rank, around the end. From a line with no rank, to the hottest.
pub fn step(open: &Snapshot, metric: Metric, from: Option<Line>, is_forward: bool) -> Result<()> {
    let mut lines: Vec<LineItem> = Vec::new();
    for item in hot_items(open, metric, None, MAX_STEPS)? {
        if lines.iter().all(|known| known.line != item.line) {
            lines.push(item);
        }
    }
    let rank = lines.iter().position(|item| Some(item.line) == from);
    let next = match rank {
        Some(rank) if is_forward => (rank + 1) % lines.len(),
        Some(rank) => (rank + lines.len() - 1) % lines.len(),
        None => 0,
    };
    match lines.get(next) {
        Some(line) => to_item(open, line),
        None => explain_no_lines(open),
    }
    Ok(())
}

/// To the first word of a line.
pub fn to_line(open: &Snapshot, line: Line) {
    let text = open.rope().get_line(line.index());
    let indent = text
        .iter()
        .flat_map(|text| text.chars())
        .take_while(|c| matches!(c, ' ' | '\t'))
        .count();
    show(
        open.session(),
        open.uri().clone(),
        Position::new(line.index() as u32, indent as u32),
    );
}

/// From PTX to its source, or the other way.
pub fn to_counterpart(open: &Snapshot, line: Line, instance: Option<usize>) -> Result<()> {
    let FileLine { uri, line } = counterparts::counterpart(open, line, instance)?;
    show(open.session(), uri, line_start(line));
    Ok(())
}

/// Shows the hottest line of one kernel or of the slowest, in all launches or in one. A report
/// without PTX shows its machine code, or else a summary.
pub fn to_report(
    session: &Session,
    report: &Path,
    kernel: Option<&str>,
    launch: Option<usize>,
) -> Result<()> {
    let launch = launch.map(|number| ChosenLaunch {
        number,
        report: None,
    });
    let program = program_at(
        session,
        report,
        &Choice {
            launch: launch.clone(),
            ..Choice::default()
        },
    )?;
    if program
        .profiles
        .iter()
        .all(|it| !it.recording.has_launches())
    {
        bail!(
            "{} holds no PTX. Only Nsight Compute reports do",
            report.display()
        );
    }
    let name = kernel.map(|name| program.find_kernel(name)).transpose()?;
    let place = program
        .kernel_items(name.as_deref())
        .iter()
        .find_map(|item| {
            program.texts.iter().find_map(|text| {
                let entry = text.entries().find(|entry| entry.name == item.name)?;
                let hottest = text
                    .view
                    .hottest(Metric::Cost, Some(entry), 1, |_| true)
                    .pop();
                Some((text, hottest.map(|found| found.line).or(item.line)?))
            })
        });
    let Some((text, line)) = place else {
        let mut records = program
            .profiles
            .iter()
            .flat_map(|it| &it.recording.profile.kernels);
        if records.any(|record| {
            record.code.is_some() && name.as_ref().is_none_or(|name| *name == record.name)
        }) {
            let (path, line) = machine_code::of_program(session, &program, name.as_deref(), None)?;
            return show_file(session, &path, line);
        }
        ensure!(
            program.texts.is_empty(),
            "{} holds no PTX of that kernel",
            report.display()
        );
        session
            .client
            .show(MessageType::INFO, Overview::new(&program).brief());
        return Ok(());
    };
    let path = places::ptx_path(session, text)?;
    let stamp = program
        .profiles
        .first()
        .map(|it| (it.recording.path.clone(), it.recording.stamp));
    let launch = launch.map(|launch| ChosenLaunch {
        report: stamp,
        ..launch
    });
    session.change(|state| state.choose_launch(&path, launch));
    show_file(session, &path, line)
}

pub fn show_file(session: &Session, path: &Path, line: Line) -> Result<()> {
    let uri = session.state.lock().uri_of(path)?;
    show(session, uri, line_start(line));
    Ok(())
}

fn show(session: &Session, uri: Uri, position: Position) {
    if !session.client.capabilities().shows_documents {
        return session.client.show(
            MessageType::INFO,
            format!("Go to {}:{}", name_of(&uri), line_of(position)),
        );
    }
    let selection = Some(Range::new(position, position));
    let params = ShowDocumentParams {
        uri,
        external: None,
        take_focus: Some(true),
        selection,
    };
    session.client.show_document(params);
}

fn to_item(open: &Snapshot, item: &LineItem) {
    let rope = open.rope();
    let offset = rope.char_to_byte(rope.line_to_char(item.line.index()) + item.column - 1);
    show(
        open.session(),
        open.uri().clone(),
        open.session().encoding().position(rope, offset),
    );
}

fn explain_no_lines(open: &Snapshot) {
    let has_lines = match open {
        Snapshot::Ptx(snapshot) => !snapshot.view.joins.is_empty(),
        Snapshot::Source(snapshot) => !snapshot.lines().measured().rows().is_empty(),
        Snapshot::Listing(snapshot) => !snapshot.lines().projection().rows().is_empty(),
    };
    let message = if has_lines {
        "No line has any of that.".into()
    } else {
        open.status().summary
    };
    open.session().client.show(MessageType::INFO, message);
}
