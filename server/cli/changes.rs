//! What changed between two versions, in the words that the terminal and the page share.

use ide::compare::{FaultChange, KernelDiff, LineDiff, Place, Trend, Version};
use ide::findings::Grade;
use ide::findings::GradeWords;
use ide::items::SourcePlace;
use ide::types::{Line, file_name};
use ide::words;

/// What changed in a kernel, and whether for the better.
pub fn findings(kernel: &KernelDiff) -> Vec<(Trend, String)> {
    let mut found = Vec::new();
    for change in &kernel.faults {
        if let Some(text) = placed(&change.gone, kernel.before) {
            found.push((Trend::Better, format!("gone: {text}")));
        }
        if let Some(text) = milder(change, kernel.after) {
            found.push((Trend::Better, format!("smaller: {text}")));
        }
        if let Some(text) = placed(&change.new, kernel.after) {
            found.push((Trend::Worse, format!("new: {text}")));
        }
    }
    found
}

/// As in `16-way bank conflict (PTX line 68) at k.cu:5, was 32-way bank conflict`.
fn milder(change: &FaultChange, version: Option<&Version>) -> Option<String> {
    let lines: Vec<_> = change
        .milder
        .iter()
        .map(|&(line, now, _)| (line, now))
        .collect();
    let (worst, _) = FaultChange::worst(&lines)?;
    let (.., was) = change.milder.iter().find(|(line, ..)| *line == worst)?;
    Some(format!("{}, was {}", placed(&lines, version)?, was.text()))
}

fn placed(lines: &[(Line, Grade)], version: Option<&Version>) -> Option<String> {
    let (line, _) = FaultChange::worst(lines)?;
    let at = version
        .and_then(|version| Place::new(version, Some(line)))
        .map(|place| place.in_source());
    Some(FaultChange::describe(lines)? + &at.unwrap_or_default())
}

/// Where the line is, and what it shows.
pub fn describe(line: &LineDiff) -> (String, String) {
    let hint = |hint: &str| {
        if hint.is_empty() {
            "clean".into()
        } else {
            hint.to_string()
        }
    };
    match (&line.before, &line.after) {
        (Some(before), Some(after)) => (
            format!("{} → {}", before.line, after.line),
            hint(&after.hint),
        ),
        (Some(before), None) => (
            format!("{} → gone", before.line),
            format!("was {}", hint(&before.hint)),
        ),
        (None, after) => after
            .as_ref()
            .map(|it| (format!("new → {}", it.line), hint(&it.hint)))
            .unwrap_or_default(),
    }
}

/// As in `tour.cu:20 → 16`. Empty without line information.
pub fn source_lines(line: &LineDiff) -> String {
    let text = |place: &SourcePlace| words::source_line(&place.file, place.line);
    match [&line.before, &line.after].map(|item| item.as_ref()?.source.as_ref()) {
        [Some(old), Some(new)] if file_name(&old.file) != file_name(&new.file) => {
            format!("{} → {}", text(old), text(new))
        }
        [Some(old), Some(new)] if old.line != new.line => format!("{} → {}", text(old), new.line),
        [old, new] => new.or(old).map(text).unwrap_or_default(),
    }
}
