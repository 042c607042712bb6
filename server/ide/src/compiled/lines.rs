//! The findings of compiled kernels, on the lines of the source that they came from.

use std::collections::BTreeMap;
use std::ops::Range;

use analysis::compilation::Currency;
use base::Line;
use ropey::Rope;

use super::found::{Found, Kind, keep_worst, predicted, spills, unjudged};
use super::{Instance, caveat, mark, status};
use crate::diagnostics::{Diagnostic, MAX_DIAGNOSTICS};
use crate::hints::{Hint, MAX_HINTS, PartKind};
use crate::items::LineItem;
use crate::predictions::Predicted;
use crate::settings::Hints;
use crate::{advice, local_build, prediction_hover, words};

/// In a hover.
const MAX_INSTANCES_LISTED: usize = 12;

#[derive(Default)]
pub struct CompiledLines {
    pub instances: Vec<Instance>,
    /// For each line, each instance's worst instruction of each kind.
    lines: BTreeMap<Line, Vec<Found>>,
}

impl CompiledLines {
    /// Inlined code counts on its own line and on each line of the file that calls it.
    pub fn new(instances: Vec<Instance>) -> Self {
        let mut lines = BTreeMap::<Line, Vec<Found>>::new();
        for (index, instance) in instances.iter().enumerate() {
            for found in predicted(instance, index) {
                for line in instance.lines_of(found.statement) {
                    keep_worst(lines.entry(line).or_default(), found.clone());
                }
            }
            // A clean access does not speak for one on its line that could be anything.
            for (statement, kind) in unjudged(instance) {
                for line in instance.lines_of(statement) {
                    if let Some(found) = lines.get_mut(&line) {
                        found.retain(|it| {
                            it.is_finding() || it.instance != index || it.kind != kind
                        });
                    }
                }
            }
        }
        for (index, instance) in instances.iter().enumerate() {
            spills(instance, index)
                .into_iter()
                .for_each(|(line, found)| lines.entry(line).or_default().push(found));
        }
        lines.retain(|_, found| !found.is_empty());
        Self { instances, lines }
    }

    pub fn hints(&self, lines: Range<Line>, shown: &Hints) -> Vec<Hint> {
        self.lines
            .keys()
            .filter(|line| lines.contains(line))
            .filter_map(|&line| self.hint(line, shown))
            .take(MAX_HINTS)
            .collect()
    }

    pub fn items(&self, text: &Rope) -> Vec<LineItem> {
        let item = |&line: &Line| {
            let worst = self.worst_on(line);
            let predicted = worst.iter().filter_map(|found| found.predicted.clone());
            let mut item = LineItem {
                kernel: worst
                    .first()
                    .map(|found| self.instances[found.instance].entry.name.clone()),
                predicted: predicted.reduce(combined),
                grades: worst.iter().filter_map(|found| found.grade).collect(),
                ..LineItem::of_source(line, Some(text))
            };
            item.set_hint(self.hint(line, &Hints::all()));
            item
        };
        self.lines.keys().map(item).collect()
    }

    /// Markdown. `None` for a line with no finding: the rest of the file is other servers' to
    /// explain.
    pub fn explain(&self, line: Line) -> Option<String> {
        let findings = self
            .worst_on(line)
            .into_iter()
            .filter(|found| found.is_finding());
        let sections: Vec<_> = findings
            .filter_map(|found| self.explain_finding(line, found))
            .collect();
        (!sections.is_empty()).then(|| sections.join("\n\n---\n\n"))
    }

    /// The instance and the PTX line that a source line leads to: its kernel, its worst
    /// instruction, or its first. `wanted` picks one of a kernel's instances.
    pub fn ptx_of(&self, line: Line, wanted: Option<usize>) -> Option<(&Instance, Line)> {
        let mut instances = wanted
            .and_then(|index| self.instances.get(index))
            .into_iter()
            .chain(&self.instances);
        if let Some(instance) = instances.find(|instance| instance.line() == Some(line)) {
            return Some((
                instance,
                instance
                    .view
                    .document
                    .line_at(instance.entry.name_range.start),
            ));
        }
        if let Some(worst) = self.worst_on(line).first() {
            let instance = &self.instances[worst.instance];
            return Some((
                instance,
                instance
                    .view
                    .document
                    .statement(worst.statement)
                    .last_line(),
            ));
        }
        let firsts = self
            .instances
            .iter()
            .filter_map(|instance| Some((instance.first_code_from(line)?, instance)));
        firsts
            .min_by_key(|((own, _), _)| *own)
            .map(|((_, ptx), instance)| (instance, ptx))
    }

    /// What ptxas says of the code, at the line that it came from or else at its kernel. Ranges are
    /// in `text`.
    pub fn diagnostics(&self, text: &Rope) -> Vec<Diagnostic> {
        let mut found = Vec::<Diagnostic>::new();
        for instances in self.instances.chunk_by(|a, b| a.text == b.text) {
            let view = &instances[0].view;
            for message in local_build::diagnostics(view, &[])
                .into_iter()
                .filter(|it| it.code == "ptxas")
            {
                let statement = view
                    .document
                    .statement_at(message.range.start)
                    .map_or(0, |it| it.index);
                let Some(instance) = instances
                    .iter()
                    .find(|it| it.entry.statements.contains(&statement))
                else {
                    continue;
                };
                let Some(line) = instance
                    .lines_of(statement)
                    .first()
                    .copied()
                    .or_else(|| instance.line())
                else {
                    continue;
                };
                let text_of_message = format!("{}{}", message.message, mark(instance.currency()));
                let placed = Diagnostic {
                    range: code_range(text, line),
                    message: text_of_message,
                    ..message
                };
                found.extend(
                    (found.len() < MAX_DIAGNOSTICS && !found.contains(&placed)).then_some(placed),
                );
            }
        }
        found.sort_by_key(|diagnostic| diagnostic.range.start);
        found
    }

    /// The worst of each kind among the instances that can be trusted most. Findings come first.
    fn worst_on(&self, line: Line) -> Vec<&Found> {
        let all = self.lines.get(&line).map_or(&[][..], Vec::as_slice);
        let best = all.iter().map(|found| self.currency(found)).min();
        let mut sorted: Vec<_> = all
            .iter()
            .filter(|found| Some(self.currency(found)) == best)
            .collect();
        sorted.sort_by(|a, b| {
            b.is_finding()
                .cmp(&a.is_finding())
                .then(b.size.total_cmp(&a.size))
        });
        let mut worst = Vec::<&Found>::new();
        for found in sorted {
            worst.extend(
                worst
                    .iter()
                    .all(|known| known.kind != found.kind)
                    .then_some(found),
            );
        }
        worst
    }

    fn hint(&self, line: Line, shown: &Hints) -> Option<Hint> {
        let mut worst = self.worst_on(line);
        worst.retain(|found| found.is_finding() && found.is_shown(shown));
        let first = worst.first()?;
        let mut parts: Vec<_> = worst
            .iter()
            .filter_map(|found| found.part.clone())
            .collect();
        for (part, found) in parts.iter_mut().zip(&worst) {
            if self.is_in_some_instances_only(line, found) {
                let label = words::shortened(&self.instances[found.instance].label(), 40);
                part.text += &format!(" in {}", words::printable(&label));
            }
        }
        parts.last_mut()?.text += mark(self.currency(first));
        if self.currency(first) == Currency::Old {
            parts
                .iter_mut()
                .for_each(|part| part.kind = PartKind::Stale);
        }
        Some(Hint { line, parts })
    }

    fn explain_finding(&self, line: Line, found: &Found) -> Option<String> {
        let instance = &self.instances[found.instance];
        let statement = instance.view.document.statement(found.statement);
        let mut sections = vec![match found.kind {
            Kind::Predicted(_) => prediction_hover::explain(&instance.view, statement.last_line())?,
            Kind::Spills => format!(
                "**For lack of registers,** each thread {} here.",
                found.part.as_ref()?.text
            ),
        }];
        sections.extend(advice::cures_on(&instance.view, statement.last_line()));
        let code = words::code(&words::shortened(&words::printable(&statement.text()), 80));
        let origin = words::prose(&status::origin(&instance.compiled.compilation));
        sections.push(format!(
            "It is {code} in {}, from {origin}.",
            words::code(&instance.label())
        ));
        sections.extend(instance.launch_origin());
        let row = |rival: &Found| {
            let verdict = rival.part.as_ref().map_or("clean", |part| &part.text);
            format!(
                "- {}: {}",
                words::code(&self.instances[rival.instance].label()),
                words::prose(verdict)
            )
        };
        let rows: Vec<_> = self
            .rivals(line, found)
            .take(MAX_INSTANCES_LISTED)
            .map(row)
            .collect();
        sections.extend((rows.len() > 1).then(|| rows.join("\n")));
        sections.extend(caveat(instance.currency()).map(String::from));
        Some(sections.join("\n\n"))
    }

    /// An instance that does not spill has no entry of that kind, so its siblings are counted.
    fn is_in_some_instances_only(&self, line: Line, found: &Found) -> bool {
        let definition = |instance: &'_ Instance| {
            instance
                .kernel()?
                .definition
                .as_ref()
                .map(|it| it.name_line)
        };
        let own = definition(&self.instances[found.instance]);
        let siblings = self
            .instances
            .iter()
            .filter(|it| own.is_some() && definition(it) == own)
            .count();
        self.rivals(line, found)
            .any(|rival| rival.part != found.part)
            || self.rivals(line, found).count() < siblings
    }

    /// The same kind of finding in every instance, with this one.
    fn rivals<'a>(&'a self, line: Line, found: &'a Found) -> impl Iterator<Item = &'a Found> {
        self.lines
            .get(&line)
            .into_iter()
            .flatten()
            .filter(|other| other.kind == found.kind)
    }

    fn currency(&self, found: &Found) -> Currency {
        self.instances[found.instance].currency()
    }
}

/// Each is of another kind of instruction.
fn combined(first: Predicted, second: Predicted) -> Predicted {
    Predicted {
        bank_conflict_factor: first.bank_conflict_factor.or(second.bank_conflict_factor),
        transactions_per_warp: first.transactions_per_warp.or(second.transactions_per_warp),
        coalescing_factor: first.coalescing_factor.or(second.coalescing_factor),
        coalescing_range: first.coalescing_range.or(second.coalescing_range),
        divergent: first.divergent.or(second.divergent),
    }
}

/// A line without its indentation and its line break.
pub fn code_range(text: &Rope, line: Line) -> Range<usize> {
    let Some(code) = line.text_in(text) else {
        return text.len_bytes()..text.len_bytes();
    };
    let start = text.line_to_byte(line.index());
    let end = start + code.trim_end().len();
    end - code.trim().len()..end
}
