//! The lenses above each kernel, in its PTX and in its source.

use analysis::kernel::Kernel;
use analysis::measurement::Metric;
use base::{Line, names};
use ptx::Function;
use ropey::Rope;

use super::compare::{Change, Comparison};
use super::compiled::{Instance, kernels};
use super::source::{SourceLine, SourceLines, SourceView};
use super::{View, kernel_hover, words};

/// An editor asks for all lenses after each edit.
const MAX_LENSES: usize = 200;
/// More would not fit above one line. The hover lists the rest.
const MAX_INSTANCES: usize = 4;
/// How far above its first line with code a kernel's name is looked for.
const MAX_LINES_TO_NAME: usize = 60;

pub struct Lens {
    pub entry: Function,
    pub line: Line,
    pub title: String,
    pub action: Action,
}

pub enum Action {
    GoToHottest,
    /// With the block that the kernel has now, as it is typed.
    SetBlockSize(Option<String>),
    Pair,
    /// With an index into a source file's compiled instances.
    ShowPtx(usize),
}

/// For every kernel; in a file of very many, for those with the hottest lines.
pub fn of_ptx(view: &View) -> Vec<Lens> {
    let all = 0..view.document.statement_count();
    let mut entries: Vec<_> = view
        .document
        .functions_in(all)
        .filter(|function| function.is_entry)
        .take(MAX_LENSES + 1)
        .collect();
    if entries.len() > MAX_LENSES && !view.joins.is_empty() {
        let hottest = view.hottest(Metric::Cost, None, MAX_LENSES, |_| true);
        let functions = hottest
            .iter()
            .filter_map(|line| view.document.function_at(line.statement));
        entries = functions.filter(|function| function.is_entry).collect();
        entries.sort_by_key(|entry| entry.statements.start);
        entries.dedup();
    }
    let lenses = |entry: &Function| {
        let hottest = view.hottest(Metric::Cost, Some(entry), 1, |_| true).pop();
        let hottest = hottest.and_then(|found| Some((found.line, found.measurement.share?)));
        of_kernel(
            view,
            entry,
            view.document.line_at(entry.name_range.start),
            hottest,
        )
    };
    entries.iter().take(MAX_LENSES).flat_map(lenses).collect()
}

pub fn of_source(source: &SourceView, text: &Rope) -> Vec<Lens> {
    let mut lenses = of_measured_source(source, text);
    lenses.extend(
        of_compiled(&source.compiled(text).instances)
            .into_iter()
            .take(MAX_LENSES),
    );
    lenses
}

/// A kernel with one instance also has the lens that sets its block.
fn of_compiled(instances: &[Instance]) -> Vec<Lens> {
    let mut lenses = Vec::new();
    for kernels::Lens {
        line,
        title,
        instance: index,
        is_alone,
    } in kernels::lenses(instances, MAX_INSTANCES)
    {
        let Instance {
            view,
            entry,
            compiled,
            ..
        } = &instances[index];
        let kernel = view.kernel(entry);
        let verdict = view
            .comparison
            .as_ref()
            .and_then(|comparison| verdict(comparison, view, entry, &kernel));
        let title = verdict
            .map(|verdict| format!("{verdict} · "))
            .unwrap_or_default()
            + &title;
        let has_free_block = is_alone && compiled.compilation.configuration().is_none();
        let titles = [(title, Action::ShowPtx(index))]
            .into_iter()
            .chain(has_free_block.then(|| block_size(&kernel)));
        lenses.extend(titles.map(|(title, action)| Lens {
            entry: entry.clone(),
            line,
            title,
            action,
        }));
    }
    lenses
}

/// For each kernel that has measured lines in the file. Of a template's instances, that is the
/// costliest.
fn of_measured_source(source: &SourceView, text: &Rope) -> Vec<Lens> {
    let Some(lines) = source.lines(text) else {
        return Vec::new();
    };
    let lenses = |(view, entry): (&View, &Function)| {
        let hottest = hottest_source_line(lines, entry)?;
        let is_own = |found: &&SourceLine| found.kernel.as_ref() == Some(&entry.name);
        let line = lines
            .0
            .iter()
            .filter(is_own)
            .find_map(|found| line_of_name(text, &entry.name, found.line))?;
        Some(of_kernel(view, entry, line, Some(hottest)))
    };
    source
        .entries()
        .filter_map(lenses)
        .take(MAX_LENSES)
        .flatten()
        .collect()
}

fn hottest_source_line(lines: &SourceLines, entry: &Function) -> Option<(Line, f64)> {
    let own = lines
        .0
        .iter()
        .filter(|found| found.kernel.as_ref() == Some(&entry.name));
    let hottest = own.rev().max_by_key(|found| found.measurement.cost)?;
    Some((hottest.line, hottest.measurement.share.unwrap_or(0.0)))
}

/// The nearest line from `code` upwards on which the kernel's name opens a list of parameters.
fn line_of_name(text: &Rope, symbol: &str, code: Line) -> Option<Line> {
    let qualified = names::qualified_name(symbol);
    let name = qualified.split('<').next()?.rsplit("::").next()?;
    let names_kernel = |line: &Line| {
        let text = line.text_in(text).unwrap_or_default();
        let mut before_lists = text.split('(').rev().skip(1).map(str::trim_end);
        before_lists.any(|before| {
            before
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
                == Some(name)
        })
    };
    Line::each(code.up(MAX_LINES_TO_NAME).through(code))
        .rev()
        .find(names_kernel)
}

fn of_kernel(view: &View, entry: &Function, line: Line, hottest: Option<(Line, f64)>) -> Vec<Lens> {
    let kernel = view.kernel(entry);
    let hottest =
        hottest.map(|(line, share)| format!("hottest line: {line} ({})", words::share(share)));
    let summary = Some(kernel_hover::summary(&kernel)).filter(|text| !text.is_empty());
    let verdict = view
        .comparison
        .as_ref()
        .map(|comparison| verdict(comparison, view, entry, &kernel));

    let mut titles = Vec::new();
    titles.extend(
        matches!(verdict, Some(None))
            .then(|| ("not in the baseline: pair it…".into(), Action::Pair)),
    );
    let facts: Vec<_> = verdict
        .flatten()
        .into_iter()
        .chain(summary)
        .chain(hottest)
        .collect();
    titles.extend((!facts.is_empty()).then(|| (facts.join(" · "), Action::GoToHottest)));
    titles.push(block_size(&kernel));
    titles
        .into_iter()
        .map(|(title, action)| Lens {
            entry: entry.clone(),
            line,
            title,
            action,
        })
        .collect()
}

/// As in `faster: cycles −13%`. `None` if the baseline has no such kernel.
fn verdict(
    comparison: &Comparison,
    view: &View,
    entry: &Function,
    kernel: &Kernel,
) -> Option<String> {
    let verdict = comparison.verdict(view, entry, kernel)?;
    let brief = |change: &Change| {
        format!(
            "{} {}",
            change.label,
            change
                .ratio()
                .unwrap_or_else(|| format!("was {}", change.values()[0]))
        )
    };
    let changes: Vec<_> = comparison
        .changes(view, entry, kernel)?
        .0
        .iter()
        .map(brief)
        .collect();
    Some(if changes.is_empty() {
        verdict.into()
    } else {
        format!("{verdict}: {}", changes.join(", "))
    })
}

fn block_size(kernel: &Kernel) -> (String, Action) {
    let facts = &kernel.facts;
    let size = facts
        .launch
        .block_size
        .filter(|_| !kernel.block_size_is_bound)
        .map(|threads| threads.to_string());
    let size = facts
        .launch
        .block_shape
        .map(|sides| words::shape(sides.map(u64::from)))
        .or(size);
    let title = size
        .as_ref()
        .map_or("set block size…".into(), |size| format!("block {size}…"));
    (
        title,
        Action::SetBlockSize(size.map(|size| size.replace('×', "x"))),
    )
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
