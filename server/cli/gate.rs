//! What `diff --fail-on` found, for a terminal and for a pull request.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ide::compare::Place;
use ide::compare::gate::Outcome;
use ide::types::Line;
use ide::words;
use rustc_hash::FxHashSet;

use super::github::{Annotation, Level};
use super::loading::Loaded;
use super::output::{self, Output};

const MAX_NAMED: usize = 8;

/// Writes to standard error, and gives the exit status.
pub fn report(outcome: &Outcome, is_strict: bool) -> u8 {
    if outcome.checked == 0 {
        output::error(&no_data(outcome));
        return 2;
    }
    for regression in &outcome.regressions {
        output::error(&format!("regression in {regression}"));
    }
    let fails_on_gaps = is_strict && outcome.has_gaps;
    let fails = fails_on_gaps || !outcome.regressions.is_empty();
    if !fails {
        let kernels = words::counted(outcome.checked as u64, "kernel");
        output::note(&format!(
            "--fail-on {} passed for {kernels}",
            outcome.gate.name()
        ));
    }
    match unchecked(outcome) {
        Some(text) if fails_on_gaps => {
            output::error(&format!("{text}, which --strict does not allow"))
        }
        Some(text) => output::note(&text),
        None => {}
    }
    if outcome.lacks_kernel_data {
        output::note(outcome.gate.remedy());
    }
    fails.into()
}

/// One annotation for each source line, however often the compiler has unrolled it.
pub fn annotate(
    outcome: &Outcome,
    after: &Loaded,
    is_strict: bool,
    output: &mut Output,
) -> Result<()> {
    let title = format!("ptx-lsp: {}", outcome.gate.name());
    if outcome.checked == 0 {
        return Annotation {
            level: Level::Error,
            place: None,
            title: &title,
            message: &no_data(outcome),
        }
        .print(output);
    }
    let mut seen = FxHashSet::default();
    for cause in &outcome.causes {
        let place = cause
            .place
            .as_ref()
            .and_then(|place| file_and_line(place, after));
        if seen.insert((&cause.kernel, place.clone())) {
            let place = place.as_ref().map(|(file, line)| (file.as_path(), *line));
            let message = format!("Regression in {}: {}", cause.kernel, cause.message);
            Annotation {
                level: Level::Error,
                place,
                title: &title,
                message: &message,
            }
            .print(output)?;
        }
    }
    let level = if is_strict && outcome.has_gaps {
        Level::Error
    } else {
        Level::Notice
    };
    let gaps = unchecked(outcome);
    gaps.iter().try_for_each(|message| {
        Annotation {
            level,
            place: None,
            title: &title,
            message,
        }
        .print(output)
    })
}

/// In the source where that is known, else in the PTX if that is a file.
fn file_and_line(place: &Place, after: &Loaded) -> Option<(PathBuf, Line)> {
    let text = after
        .program
        .texts
        .iter()
        .find(|text| Arc::ptr_eq(&text.view, &place.view))?;
    match &place.source {
        Some((file, line)) => Some((after.source(file, &text.view.evidence).0, *line)),
        None => text
            .module
            .is_none()
            .then(|| (after.path.clone(), place.line)),
    }
}

fn no_data(outcome: &Outcome) -> String {
    format!(
        "--fail-on {} has no data to check. {}",
        outcome.gate.name(),
        outcome.gate.remedy()
    )
}

fn unchecked(outcome: &Outcome) -> Option<String> {
    let all = Some(&outcome.unchecked).filter(|all| !all.is_empty())?;
    let more = (all.len() > MAX_NAMED).then(|| format!("{} more", all.len() - MAX_NAMED));
    let names = words::list(all.iter().take(MAX_NAMED).chain(&more));
    Some(format!(
        "--fail-on {} could not check {names}",
        outcome.gate.name()
    ))
}
