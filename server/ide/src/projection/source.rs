//! Moves rows from their instructions to the lines of the source file that those came from.

use std::sync::Arc;

use analysis::measurement::Load;
use base::{Line, SourceChain, SourceFile, own_frame};

use super::row::Row;

/// Says whether a compiler's record of a file means the file that is shown.
pub type IsFile<'a> = &'a dyn Fn(&Arc<SourceFile>) -> bool;

/// Inlined code counts on its own line and on each line of the file that calls it. `source_on`
/// gives the source of another line of the row's own text.
pub fn place(row: &Row, is_file: IsFile, source_on: impl Fn(Line) -> SourceChain) -> Vec<Row> {
    let lines = lines_in_file(&row.source, is_file);
    if lines.is_empty() {
        return Vec::new();
    }
    let mut row = row.clone();
    if let Some(measured) = &mut row.measured {
        let measurement = &mut measured.measurement;
        let mut loads = Vec::new();
        for load in &measurement.waits_for {
            let load_lines = lines_in_file(&source_on(load.line), is_file);
            if let Some(&line) = load_lines.first().filter(|line| !lines.contains(line)) {
                loads.push(Load { line, ..*load });
            }
        }
        measurement.waits_for = loads;
        // Most of those samples would be of the same source line.
        measurement.caused_samples = None;
        if !own_frame(&row.source).is_some_and(|(file, _)| is_file(file)) {
            measured.cost_elsewhere = measurement.cost;
        }
        measured.is_in_kernels_file = row.source.last().is_some_and(|(file, _)| is_file(file));
    }
    let on_line = |line| Row {
        line,
        ..row.clone()
    };
    lines.into_iter().map(on_line).collect()
}

/// The innermost first.
pub fn lines_in_file(chain: &SourceChain, is_file: IsFile) -> Vec<Line> {
    let mut lines = Vec::new();
    for (file, line) in chain {
        if is_file(file) && !lines.contains(line) {
            lines.push(*line);
        }
    }
    lines
}
