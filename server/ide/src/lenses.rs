//! The lenses above each kernel, in its PTX and in its source.

use std::ops::Range;
use std::sync::Arc;

use analysis::compilation::Freshness;
use analysis::kernel::Kernel;
use analysis::measurement::Metric;
use base::Line;
use ptx::Function;
use ropey::Rope;
use rustc_hash::FxHashSet;

use super::compare::{Change, Comparison, Version};
use super::compiled::builds::BuildChoice;
use super::compiled::{Instance, kernels};
use super::line_item::LineItem;
use super::projection::hint::mark;
use super::source::SourceView;
use super::source::kernels::measured_line;
use super::source::lines::{Change as TextChange, SourceLines};
use super::{View, kernel_words, ptx_lines, words};

/// An editor asks for all lenses after each edit.
const MAX_LENSES: usize = 200;

pub struct Lens {
    pub kernel: Arc<str>,
    /// The bytes of its name, in PTX.
    pub name_range: Option<Range<usize>>,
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
    /// The same, where the user can also pick another build of the kernel.
    PickBuild(usize, Vec<BuildChoice>),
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
        let hottest = ptx_lines::hottest(view, Metric::Cost, Some(entry), 1).pop();
        let line = view.document.line_at(entry.name_range.start);
        let mut lenses = of_kernel(&view.kernel(entry), Some((view, entry)), line, hottest);
        for lens in &mut lenses {
            lens.name_range = Some(entry.name_range.clone());
        }
        lenses
    };
    entries.iter().take(MAX_LENSES).flat_map(lenses).collect()
}

pub fn of_source(source: &SourceView, text: &Rope) -> Vec<Lens> {
    let lines = source.lines(text);
    let mut lenses = of_measured_source(source, &lines);
    lenses.extend(of_compiled(&lines.instances).into_iter().take(MAX_LENSES));
    lenses
}

/// A kernel with one instance also has the lens that sets its block.
fn of_compiled(instances: &[Instance]) -> Vec<Lens> {
    let mut lenses = Vec::new();
    for kernels::Lens {
        line,
        title,
        instance: index,
        choices,
    } in kernels::lenses(instances)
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
        let has_free_block = choices.is_empty() && compiled.compilation.configuration().is_none();
        let action = if choices.is_empty() {
            Action::ShowPtx(index)
        } else {
            Action::PickBuild(index, choices)
        };
        let titles = [(title, action)]
            .into_iter()
            .chain(has_free_block.then(|| block_size(&kernel)));
        lenses.extend(titles.map(|(title, action)| Lens {
            kernel: kernel.name.clone(),
            name_range: None,
            line,
            title,
            action,
        }));
    }
    lenses
}

/// For each kernel that has measured lines in the file. Of a template's instances, that is the
/// costliest.
fn of_measured_source(source: &SourceView, lines: &SourceLines) -> Vec<Lens> {
    let leading: FxHashSet<_> = lines
        .measured()
        .lines()
        .filter_map(|rows| rows[0].kernel.as_deref())
        .collect();
    let versions = source.program.versions(|name| leading.contains(name));
    let mut lenses = Vec::new();
    let mut seen = FxHashSet::default();
    for Version { item, code } in versions.iter().take(MAX_LENSES) {
        let Some(line) = measured_line(lines, &item.name) else {
            continue;
        };
        // A kernel has a version for each architecture that a log knows.
        if !seen.insert(&item.name) {
            continue;
        }
        let hottest = lines.hottest(Metric::Cost, Some(&item.name), 1).pop();
        let code = code.as_ref().map(|(view, entry)| (&**view, entry));
        let mut own = of_kernel(&item.kernel, code, line, hottest);
        if lines.change == TextChange::Code {
            for lens in &mut own {
                if matches!(lens.action, Action::GoToHottest) {
                    lens.title += mark(Freshness::Old);
                }
            }
        }
        lenses.extend(own);
    }
    lenses
}

/// As in `hottest line: 20 (44%)`.
pub fn hottest_line(item: &LineItem) -> Option<String> {
    let share = item.share.or_else(|| item.measurement.as_ref()?.share)?;
    let mark = if item.measurement.is_none() { "~" } else { "" };
    Some(format!(
        "hottest line: {} ({mark}{})",
        item.line,
        words::share(share)
    ))
}

fn of_kernel(
    kernel: &Kernel,
    code: Option<(&View, &Function)>,
    line: Line,
    hottest: Option<LineItem>,
) -> Vec<Lens> {
    let hottest = hottest.as_ref().and_then(hottest_line);
    let summary = Some(kernel_words::summary(kernel)).filter(|text| !text.is_empty());
    let verdict = code.and_then(|(view, entry)| {
        let comparison = view.comparison.as_ref()?;
        Some(verdict(comparison, view, entry, kernel))
    });

    let mut titles = Vec::new();
    if verdict == Some(None) {
        titles.push(("not in the baseline: pair it…".into(), Action::Pair));
    }
    let facts: Vec<_> = verdict
        .flatten()
        .into_iter()
        .chain(summary)
        .chain(hottest)
        .collect();
    if !facts.is_empty() {
        titles.push((facts.join(" · "), Action::GoToHottest));
    }
    if code.is_some() {
        titles.push(block_size(kernel));
    }
    titles
        .into_iter()
        .map(|(title, action)| Lens {
            kernel: kernel.name.clone(),
            name_range: None,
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
    let size = match facts.launch.block_size {
        Some(threads) if !kernel.block_size_is_bound => Some(threads.to_string()),
        _ => None,
    };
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
