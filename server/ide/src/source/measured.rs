//! Measurements, summed on the lines of the CUDA or Python text that was compiled.

use std::collections::BTreeMap;
use std::sync::Arc;

use analysis::join::MeasuredLine;
use base::{Line, SourceChain, SourceFile, lacks_caller, own_frame};
use ropey::Rope;

use crate::program::Program;
use crate::projection::source::{self, IsFile};
use crate::projection::{Projection, table};
use crate::view::View;

/// Measured lines are large, so a text is read this many statements at a time.
const WINDOW: usize = 10_000;

/// Of all kernels, or of the one with this symbol.
pub fn project(program: &Program, is_file: IsFile, kernel: Option<&str>) -> Projection {
    let mut rows = of_ptx(&program.views(), is_file, kernel).into_rows();
    for (index, machine) in program.kernels_without_ptx().iter().enumerate() {
        if kernel.is_some_and(|kernel| kernel != machine.record.name) {
            continue;
        }
        // Nothing is listed here, so an instruction's rank among the counted ones is its line.
        let mut places: Vec<_> = machine.code.counters.places().collect();
        places.sort_unstable();
        places.dedup();
        let line_of = |place| places.binary_search(&place).ok().map(Line::from_index);
        let source_on = |line: Line| machine.code.cubin.source_at(places[line.index()]);
        for mut row in table::of_machine_code(machine, line_of) {
            row.code = program.texts.len() + index;
            row.source = source_on(row.line);
            rows.extend(source::place(&row, is_file, source_on));
        }
    }
    Projection::new(rows)
}

pub(super) fn of_ptx(views: &[&View], is_file: IsFile, kernel: Option<&str>) -> Projection {
    let mut rows = Vec::new();
    let mut summed = 0;
    for (index, view) in views.iter().enumerate() {
        let source_on = |line| {
            let found = view.measured_on(line);
            found.map(|it| view.source_of(&it)).unwrap_or_default()
        };
        for mut found in all_measured(view) {
            if kernel.is_some() && found.kernel.as_deref() != kernel {
                continue;
            }
            found.measurement.approximate |= lacks_caller(&view.recorded_source(&found));
            let mut row = table::measured_with_source(view, found);
            row.code = index;
            rows.extend(source::place(&row, is_file, source_on));
            if rows.len() > 2 * summed + WINDOW {
                rows = Projection::new(rows).into_rows();
                summed = rows.len();
            }
        }
    }
    Projection::new(rows)
}

/// A text in which a measured line is blank or missing is not the one that was compiled.
pub fn fits(measured: &Projection, text: &Rope) -> bool {
    let has_code = |line: Line| {
        line.text_in(text)
            .is_some_and(|code| !code.trim().is_empty())
    };
    measured.rows().iter().all(|row| has_code(row.line))
}

/// The files of the kernels, and the headers of their authors that hold measured lines.
pub fn written_files(program: &Program) -> Vec<Arc<SourceFile>> {
    files_of(program, |chain| {
        let frames = own_frame(&chain).into_iter().chain(chain.last());
        frames.cloned().collect()
    })
}

/// A library's files too.
pub fn named_files(program: &Program) -> Vec<Arc<SourceFile>> {
    files_of(program, |chain| chain)
}

fn files_of(
    program: &Program,
    frames: impl Fn(SourceChain) -> SourceChain,
) -> Vec<Arc<SourceFile>> {
    let mut files = BTreeMap::new();
    let mut add = |chain| {
        for (file, _) in frames(chain) {
            if !files.contains_key(&file.path) {
                files.insert(file.path.clone(), file);
            }
        }
    };
    for view in program.views() {
        for found in all_measured(view) {
            add(view.source_of(&found));
        }
    }
    for machine in program.kernels_without_ptx() {
        for place in machine.code.counters.places() {
            add(machine.code.cubin.source_at(place));
        }
    }
    files.into_values().collect()
}

pub(super) fn all_measured(view: &View) -> impl Iterator<Item = MeasuredLine> {
    let count = view.document.statement_count();
    (0..count)
        .step_by(WINDOW)
        .flat_map(move |start| view.measured(start..count.min(start + WINDOW)))
}
