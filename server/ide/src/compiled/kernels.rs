//! The lens above each compiled kernel of a source file, and the hover on its name.

use std::collections::BTreeMap;

use base::Line;

use super::builds::{self, Build, BuildChoice};
use super::{Instance, status};
use crate::projection::hint::{caveat, mark};
use crate::{advice, kernel_hover, kernel_words, registers, words};

pub struct Lens {
    pub line: Line,
    pub title: String,
    /// An index into the instances: the one that matters most.
    pub instance: usize,
    /// Empty if its kernel has no other instance.
    pub choices: Vec<BuildChoice>,
}

/// One for each kernel, however many instances it has.
pub fn lenses(instances: &[Instance]) -> Vec<Lens> {
    let mut lenses = Vec::new();
    for (line, indexes) in by_line(instances) {
        let all = builds::ranked(instances, &indexes);
        let (title, choices) = match &all[..] {
            [only] => (title(only, &all), Vec::new()),
            _ => (
                builds::title(&all, first_advice(&all[0])),
                builds::choices(&all),
            ),
        };
        lenses.push(Lens {
            line,
            title: words::printable(&title),
            instance: all[0].index,
            choices,
        });
    }
    lenses
}

/// For a terminal, where each build of a kernel gets a line of its own.
pub fn headers(instances: &[Instance]) -> BTreeMap<Line, Vec<String>> {
    let mut headers = BTreeMap::new();
    for (line, indexes) in by_line(instances) {
        let all = builds::ranked(instances, &indexes);
        let titles = all.iter().map(|it| words::printable(&title(it, &all)));
        headers.insert(line, titles.collect());
    }
    headers
}

fn by_line(instances: &[Instance]) -> BTreeMap<Line, Vec<usize>> {
    let mut by_line = BTreeMap::<Line, Vec<usize>>::new();
    for (index, instance) in instances.iter().enumerate() {
        if let Some(line) = instance.line() {
            by_line.entry(line).or_default().push(index);
        }
    }
    by_line
}

/// Markdown, for `word` on a line that names a kernel.
pub fn explain(instances: &[Instance], line: Line, word: &str) -> Option<String> {
    let is_named = |it: &&Instance| {
        it.kernel()
            .and_then(|it| it.definition.as_ref())
            .is_some_and(|it| it.name == word)
    };
    let mut indexes: Vec<_> = (0..instances.len()).collect();
    indexes.retain(|&index| is_named(&&instances[index]) && instances[index].line() == Some(line));
    let all = builds::ranked(instances, &indexes);
    let first = all.first()?.instance;
    let mut sections = Vec::new();
    if all.len() > 1 {
        sections.push(builds::table(&all));
        sections.push(format!("The rest is about {}.", words::code(&all[0].label)));
    }
    let line_of = |statement| first.lines_of(statement).first().copied();
    let lines = kernel_hover::Lines {
        hottest: Vec::new(),
        registers: registers::summary(&first.view, &first.entry, line_of),
    };
    let kernel = first.view.kernel(&first.entry);
    let code = Some((&*first.view, &first.entry));
    sections.push(kernel_hover::explain_with(&kernel, code, lines));
    sections.push(format!(
        "Its code is from {}.",
        words::prose(&status::origin(&first.compiled.compilation))
    ));
    sections.extend(caveat(first.freshness()).map(String::from));
    Some(sections.join("\n\n"))
}

/// `all` are the builds of its kernel.
fn title(build: &Build, all: &[Build]) -> String {
    let Build {
        instance, kernel, ..
    } = build;
    let label = if all.len() > 1 || instance.configuration.is_some() {
        format!("{}: ", build.label)
    } else {
        String::new()
    };
    // A narrow window cuts off the end.
    let parts = [
        first_advice(build),
        Some(kernel_words::summary(kernel)),
        builds::shared_bytes(kernel).map(|bytes| format!("{} shared", words::bytes(bytes))),
    ];
    let mut parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() {
        parts.push("show the PTX".into());
    }
    format!("{label}{}{}", parts.join(" · "), mark(instance.freshness()))
}

/// As in `fix first: bank conflicts on line 52`.
fn first_advice(build: &Build) -> Option<String> {
    let Build {
        instance, kernel, ..
    } = build;
    let first = advice::at_a_glance(&instance.view, &instance.entry, kernel)
        .into_iter()
        .next()?;
    let line = instance
        .line_of_cause(&first)
        .filter(|&line| Some(line) != instance.line());
    let place = line
        .map(|line| format!(" on line {line}"))
        .unwrap_or_default();
    Some(format!(
        "fix first: {}{place}",
        first.kind.name().replace('-', " ")
    ))
}
