//! What to say about a place in the text.

use std::ops::Range;

use base::{Line, SourceChain, SourceFile};

use super::projection::{Projection, hint, table};
use super::{
    View, advice, estimate_hover, hints, kernel_hover, language, line_hover, local_build,
    prediction_hover,
};

pub struct Hover {
    pub markdown: String,
    pub range: Option<Range<usize>>,
}

/// `read_line` gives a line of a source file.
pub fn hover(
    view: &View,
    offset: usize,
    read_line: impl Fn(&SourceFile, Line) -> Option<String>,
) -> Option<Hover> {
    let statement = view.document.statement_at(offset);
    let entry = statement
        .and_then(|statement| view.document.function_at(statement.index))
        .filter(|function| function.is_entry);
    if let Some(entry) =
        entry.filter(|entry| (entry.name_range.start..=entry.name_range.end).contains(&offset))
    {
        return Some(Hover {
            markdown: kernel_hover::explain(view, &entry),
            range: Some(entry.name_range),
        });
    }
    let line = view.document.line_at(offset);
    let word = language::hover::hover(&view.document, offset);
    let range = word.as_ref().map(|word| word.range.clone());
    let sections = [
        with_cures(tooltip(view, line), advice::cures_on(view, line)),
        language::hover::source(source_chain(view, offset, line), read_line),
        statement.and_then(|statement| local_build::machine_code(view, statement)),
        word.map(|word| word.markdown),
    ];
    let sections: Vec<_> = sections.into_iter().flatten().collect();
    (!sections.is_empty()).then(|| Hover {
        markdown: sections.join("\n\n---\n\n"),
        range,
    })
}

/// An editor shows a dozen lines of a hover, so the cures follow the first line of the explanation,
/// which names the fault.
pub fn with_cures(explanation: Option<String>, cures: Option<String>) -> Option<String> {
    let (Some(explanation), Some(cures)) = (&explanation, &cures) else {
        return explanation.or(cures);
    };
    Some(match explanation.split_once('\n') {
        Some((fault, details)) => format!("{fault}\n\n{cures}\n\n{}", details.trim_start()),
        None => format!("{explanation}\n\n{cures}"),
    })
}

/// The explanation of a line's hint.
pub fn tooltip(view: &View, line: Line) -> Option<String> {
    let Some(found) = view.measured_on(line) else {
        let sections = [prediction_hover::explain(view, line), estimate(view, line)];
        return sections
            .into_iter()
            .flatten()
            .reduce(|a, b| format!("{a}\n\n{b}"));
    };
    if found.measurement.stale {
        let past = line_hover::explain(&found.measurement);
        return Some(
            prediction_hover::explain(view, line)
                .map_or(past.clone(), |now| format!("{now}\n\n{past}")),
        );
    }
    let earlier = view
        .comparison
        .as_ref()
        .and_then(|comparison| comparison.earlier(view, found.statement));
    let earlier = earlier.and_then(|earlier| earlier.explain());
    Some(hints::explain(&found.measurement) + &earlier.unwrap_or_default())
}

fn estimate(view: &View, line: Line) -> Option<String> {
    let rows = Projection::new(table::estimated(
        view,
        view.document.statements_on(line.alone()),
        None,
    ));
    let row = hint::estimated(rows.on(line))?;
    let entry = view.document.functions_named(row.kernel.as_ref()?).next()?;
    Some(estimate_hover::explain(
        row.estimated.as_ref()?,
        &view.kernel(entry),
        None,
    ))
}

fn source_chain(view: &View, offset: usize, line: Line) -> SourceChain {
    let of_instruction = || {
        let statement = view
            .document
            .statement_at(offset)
            .filter(|it| it.is_instruction())?;
        let measured = view
            .measured_on(line)
            .filter(|found| found.statement == statement.index);
        Some(measured.map_or_else(|| statement.source(), |found| view.source_of(&found)))
    };
    view.document
        .loc_at(offset)
        .map(|(_, chain)| chain)
        .or_else(of_instruction)
        .unwrap_or_default()
}
