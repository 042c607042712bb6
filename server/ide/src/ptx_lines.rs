//! The projection onto a PTX text, where each instruction stays on its own line. The join has
//! already carried the measurements through edits.

use std::ops::Range;

use analysis::join::MeasuredLine;
use analysis::measurement::Metric;
use base::Line;
use ptx::Function;

use crate::hints::Hint;
use crate::line_item::LineItem;
use crate::projection::row::{InstructionId, Row};
use crate::projection::table::{self, SlowWork};
use crate::projection::{Projection, hint};
use crate::view::View;

/// In the order of the lines. Then the kernels whose predictions are still to be worked out.
pub fn hints(view: &View, lines: Range<Line>, slow: SlowWork) -> (Vec<Hint>, Vec<Function>) {
    let (rows, pending) = table::at_once(view, lines, slow);
    let earlier = |row: &Row| match row.instruction {
        InstructionId::Statement(index) => view.comparison.as_ref()?.earlier(view, index),
        InstructionId::Machine(_) => None,
    };
    let projection = Projection::new(rows);
    let hints = hint::of_lines(projection.rows(), earlier, &view.settings.hints);
    (hints, pending)
}

/// An item for each of these lines that has a figure, and for each kernel that ran it.
pub fn items(view: &View, lines: Range<Line>) -> Vec<LineItem> {
    items_of(view, table::of_lines(view, lines))
}

/// The same for a kernel, with the device functions that it ran.
pub fn items_of_kernel(view: &View, entry: &Function) -> Vec<LineItem> {
    items_of(view, table::of_kernel(view, entry))
}

/// Without what only a local build knows, which the other side of a comparison may lack.
pub fn comparable_items(view: &View, entry: &Function) -> Vec<LineItem> {
    let mut rows = table::of_kernel(view, entry);
    rows.retain(|row| row.pressure.is_none());
    items_of(view, rows)
}

/// The worst lines of one entry or of all.
pub fn hottest(view: &View, by: Metric, entry: Option<&Function>, limit: usize) -> Vec<LineItem> {
    let rows = table::hottest(view, by, entry, limit);
    rows.iter().filter_map(|row| item(view, row)).collect()
}

pub fn measured_item(view: &View, found: MeasuredLine) -> LineItem {
    item(view, &table::measured_with_source(view, found)).unwrap_or_default()
}

fn items_of(view: &View, rows: Vec<Row>) -> Vec<LineItem> {
    let rows = Projection::new(rows).into_rows().into_iter();
    rows.filter_map(|row| item(view, &row)).collect()
}

fn item(view: &View, row: &Row) -> Option<LineItem> {
    let InstructionId::Statement(index) = row.instruction else {
        return None;
    };
    LineItem::of_statement(&view.document, index, row).with_figures(std::slice::from_ref(row))
}

#[cfg(test)]
mod tests;
