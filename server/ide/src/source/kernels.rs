//! The kernels of a source file: the lines of their names, and the hover there.

use ::source::LineMap;
use analysis::measurement::Metric;
use base::{Line, names};
use ropey::Rope;

use super::lines::{Change, SourceLines};
use crate::advice::{Report, of_kernel};
use crate::hover;
use crate::items::KernelItem;
use crate::kernel_hover::{self, HOTTEST_LINES};
use crate::program::Program;
use crate::{compiled, words};

/// How far above its first line with code a kernel's name is looked for.
const MAX_LINES_TO_NAME: usize = 60;
const MAX_OTHER_INSTANCES: usize = 32;
const PAST_FIGURES: &str = "These figures are past ones: the file has changed since the run.";

/// The slowest first. Each `line` counts in the source file, and is left out for a kernel that is
/// written elsewhere.
pub fn items(program: &Program, lines: &SourceLines) -> Vec<KernelItem> {
    let saved = program.code.saved.as_ref();
    let edits = saved.map(|saved| LineMap::new(&saved.text, &lines.text.to_string()));
    let mut items = program.kernel_items(None);
    for item in &mut items {
        let mut instances = lines.instances.iter();
        if let Some(instance) = instances.find(|it| it.entry.name == item.name) {
            item.line = instance.line();
            continue;
        }
        let as_saved = || edits.as_ref()?.present(item.line?);
        item.line = measured_line(lines, &item.name).or_else(as_saved);
        item.stale |= lines.change == Change::Code;
    }
    items
}

/// The line of a measured kernel's name.
pub fn measured_line(lines: &SourceLines, symbol: &str) -> Option<Line> {
    let rows = lines.measured().rows().iter();
    rows.filter(|row| row.kernel.as_deref() == Some(symbol))
        .find_map(|row| line_of_name(&lines.text, symbol, row.line))
}

/// Markdown, for the name of a kernel or else for the line.
pub fn hover(program: &Program, lines: &SourceLines, offset: usize) -> Option<String> {
    let line = Line::of_byte(&lines.text, offset);
    let code = line.text_in(&lines.text)?;
    let column = offset - lines.text.line_to_byte(line.index());
    let (before, after) = code.split_at_checked(column)?;
    let start = before.trim_end_matches(is_in_name).len();
    let end = code.len() - after.trim_start_matches(is_in_name).len();
    let word = &code[start..end];
    explain_measured(program, lines, line, word)
        .or_else(|| compiled::kernels::explain(&lines.instances, line, word))
        .or_else(|| explain_line(program, lines, line))
}

/// That of a line which is not measured has its cures already.
fn explain_line(program: &Program, lines: &SourceLines, line: Line) -> Option<String> {
    let explanation = lines.explain(line);
    if lines.measured().on(line).is_empty() {
        return explanation;
    }
    let advice = Report::of_source(program, lines, None).advice;
    let here = advice.iter().filter(|item| item.line == Some(line));
    hover::with_cures(explanation, of_kernel::cures(here))
}

/// Of a template's instances, the slowest is explained.
fn explain_measured(
    program: &Program,
    lines: &SourceLines,
    line: Line,
    word: &str,
) -> Option<String> {
    let is_here = |symbol: &str| {
        names::unqualified_name(symbol) == word && measured_line(lines, symbol) == Some(line)
    };
    let mut instances = program.versions(is_here);
    instances.sort_by_cached_key(|version| version.item.rank());
    let (first, others) = instances.split_first()?;
    let kernel_lines = kernel_hover::Lines {
        hottest: lines.hottest(Metric::Cost, Some(&first.item.name), HOTTEST_LINES),
        registers: Vec::new(),
    };
    let code = first.code.as_ref().map(|(view, entry)| (&**view, entry));
    let mut sections = Vec::new();
    if lines.change == Change::Code {
        sections.push(PAST_FIGURES.into());
    }
    sections.push(kernel_hover::explain_with(
        &first.item.kernel,
        code,
        kernel_lines,
    ));
    if !others.is_empty() {
        let mut list = String::from("**Other instances**");
        for other in others.iter().take(MAX_OTHER_INSTANCES) {
            let name = words::code(&other.item.short_name);
            list += &format!("\n- {name}: {}", words::prose(&other.item.summary));
        }
        sections.push(list);
    }
    Some(sections.join("\n\n"))
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The nearest line from `code` upwards on which the kernel's name opens a list of parameters.
fn line_of_name(text: &Rope, symbol: &str, code: Line) -> Option<Line> {
    let name = names::unqualified_name(symbol);
    let names_kernel = |line: &Line| {
        let text = line.text_in(text).unwrap_or_default();
        let mut before_lists = text.split('(').rev().skip(1).map(str::trim_end);
        before_lists.any(|before| before.rsplit(|c| !is_in_name(c)).next() == Some(&*name))
    };
    Line::each(code.up(MAX_LINES_TO_NAME).through(code))
        .rev()
        .find(names_kernel)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_by_its_whole_name_above_its_code() {
        let text =
            Rope::from_str("__global__ void\nsum (float *a,\n int n) {\n  block_sum(a); // sum\n}");
        let found = |symbol| line_of_name(&text, symbol, Line::from_index(3)).map(Line::number);
        assert_eq!(
            [found("_ZN2ns3sumILi4EEEvPfi"), found("sum"), found("other")],
            [Some(2), Some(2), None]
        );
    }
}
