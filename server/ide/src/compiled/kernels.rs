//! The lens above each compiled kernel of a source file, and the hover on its name.

use std::collections::BTreeMap;

use analysis::kernel::Kernel;
use base::Line;

use super::{Instance, status};
use crate::projection::hint::{caveat, mark};
use crate::{advice, kernel_hover, registers, words};

const MAX_ROWS: usize = 32;

pub struct Lens {
    pub line: Line,
    pub title: String,
    /// An index into the instances.
    pub instance: usize,
    /// Whether its kernel has no other instance.
    pub is_alone: bool,
}

/// One for each instance, side by side, up to `most` for one kernel.
pub fn lenses(instances: &[Instance], most: usize) -> Vec<Lens> {
    let mut by_line = BTreeMap::<Line, Vec<usize>>::new();
    for (index, instance) in instances.iter().enumerate() {
        if let Some(line) = instance.line() {
            by_line.entry(line).or_default().push(index);
        }
    }
    let mut lenses = Vec::new();
    for (line, indexes) in by_line {
        let siblings: Vec<_> = indexes.iter().map(|&index| &instances[index]).collect();
        for (place, &index) in indexes.iter().enumerate().take(most.saturating_add(1)) {
            let title = match place {
                _ if place == most => format!("{} more in the hover", indexes.len() - place),
                _ => title(&instances[index], &siblings),
            };
            lenses.push(Lens {
                line,
                title: words::printable(&title),
                instance: index,
                is_alone: indexes.len() == 1,
            });
        }
    }
    lenses
}

/// Markdown, for `word` on a line that names a kernel.
pub fn explain(instances: &[Instance], line: Line, word: &str) -> Option<String> {
    let is_named = |it: &&Instance| {
        it.kernel()
            .and_then(|it| it.definition.as_ref())
            .is_some_and(|it| it.name == word)
    };
    let own: Vec<_> = instances
        .iter()
        .filter(is_named)
        .filter(|it| it.line() == Some(line))
        .collect();
    let first = own.first()?;
    let mut sections = Vec::new();
    if own.len() > 1 {
        let noun = if first.compiled.compilation.configuration().is_some() {
            "configurations, the newest first"
        } else {
            "instances"
        };
        let rows = own
            .iter()
            .take(MAX_ROWS)
            .map(|instance| format!("\n- {}", words::prose(&title(instance, &own))));
        sections.push(format!(
            "**{} {noun}**{}\n\nThe first of them:",
            own.len(),
            rows.collect::<String>()
        ));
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

/// `siblings` are all instances of its kernel.
fn title(instance: &Instance, siblings: &[&Instance]) -> String {
    let kernel = instance.view.kernel(&instance.entry);
    let is_labelled = siblings.len() > 1 || instance.compiled.compilation.configuration().is_some();
    let label = instance.label();
    let arguments = label
        .find('<')
        .map_or(label.as_str(), |start| &label[start..]);
    let own = instance.compiled.compilation.architecture();
    let has_other = siblings
        .iter()
        .any(|it| it.compiled.compilation.architecture() != own);
    let architecture = match own {
        Some(arch) if has_other => format!(", {arch}"),
        _ => String::new(),
    };
    let label = if is_labelled {
        format!("{arguments}{architecture}: ")
    } else {
        String::new()
    };
    let parts = [
        Some(kernel_hover::summary(&kernel)),
        shared_memory(&kernel),
        first_advice(instance, &kernel),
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
fn first_advice(instance: &Instance, kernel: &Kernel) -> Option<String> {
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

fn shared_memory(kernel: &Kernel) -> Option<String> {
    let sizes = [
        kernel.facts.resources.shared_bytes,
        kernel.facts.resources.dynamic_shared_bytes,
    ];
    let bytes = sizes.into_iter().flatten().fold(0, u64::saturating_add);
    (bytes > 0).then(|| format!("{} shared", words::bytes(bytes)))
}
