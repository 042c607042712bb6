//! Lines of PTX or source with their hints, as the subcommands list them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use ide::items::LineItem;
use ide::types::{Line, Metric};
use ide::words;
use ropey::Rope;

use super::output::{self, DIM, Output};

/// Hints line up at the longest hinted line, up to this column.
const MAX_CODE_WIDTH: usize = 60;

/// The costliest item of each line that has a hint.
pub fn by_line(lines: impl IntoIterator<Item = LineItem>) -> BTreeMap<Line, LineItem> {
    let mut hints = BTreeMap::<Line, LineItem>::new();
    for item in lines.into_iter().filter(|item| !item.hint.is_empty()) {
        if hints
            .get(&item.line)
            .is_none_or(|known| known.value(Metric::Cost) < item.value(Metric::Cost))
        {
            hints.insert(item.line, item);
        }
    }
    hints
}

/// `headers` go above their lines.
pub fn print_lines(
    text: &Rope,
    lines: impl Iterator<Item = Line>,
    hints: &BTreeMap<Line, LineItem>,
    headers: &BTreeMap<Line, String>,
    output: &mut Output,
) -> Result<()> {
    let code = |line: Line| {
        output::plain(
            &Cow::from(text.line(line.index()))
                .trim_end()
                .replace('\t', "    "),
        )
    };
    let widths = hints.keys().map(|&line| code(line).chars().count());
    let width = widths
        .filter(|&width| width <= MAX_CODE_WIDTH)
        .max()
        .unwrap_or(0);
    let digits = text.len_lines().to_string().len();
    for line in lines {
        if let Some(header) = headers.get(&line) {
            writeln!(output, "{:digits$}  {header}", "")?;
        }
        match (code(line), hints.get(&line)) {
            // Extracted PTX is full of blanked comments.
            (code, None) if code.is_empty() => {}
            (code, None) => writeln!(output, "{DIM}{:digits$}{DIM:#}  {code}", line)?,
            (code, Some(item)) => {
                let style = output::line_style(item);
                writeln!(
                    output,
                    "{DIM}{:digits$}{DIM:#}  {code:width$}  {style}{}{style:#}",
                    line, item.hint
                )?;
            }
        }
    }
    Ok(())
}

/// In a form that editors read as a place.
pub fn print_line(line: &LineItem, file: &str, output: &mut Output) -> Result<()> {
    let file = output::plain(line.file.as_deref().unwrap_or(file));
    let style = output::line_style(line);
    let text = line
        .text
        .as_ref()
        .map(|text| format!("{}  ", words::shortened(text, 100)))
        .unwrap_or_default();
    Ok(writeln!(
        output,
        "{file}:{}:{}: {text}{style}{}{style:#}",
        line.line, line.column, line.hint
    )?)
}
