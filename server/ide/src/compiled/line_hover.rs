//! The hover on a source line where a fault or a cost is predicted, or where registers are spilled.

use super::{Instance, status};
use crate::advice::Kind;
use crate::projection::hint;
use crate::projection::row::Row;
use crate::{advice, estimate_hover, hover, prediction_hover, words};

const MAX_INSTANCES_LISTED: usize = 12;

/// Markdown, from the rows of one line. `None` for a line with no hint: the rest of the file is
/// other servers' to explain.
pub fn explain(instances: &[Instance], rows: &[Row]) -> Option<String> {
    let instance_of = |row: &Row| Some(&instances[row.variant.as_ref()?.index]);
    let mut sections = Vec::new();
    for (row, access) in hint::worst_predicted(rows) {
        if !access.is_finding() {
            continue;
        }
        let Some(instance) = instance_of(row) else {
            continue;
        };
        let line = instance
            .view
            .document
            .statement(access.statement)
            .last_line();
        if let Some(fault) = prediction_hover::explain(&instance.view, line) {
            let variants = variants(rows, |row| hint::verdict(row, access.fault()));
            let fault = hover::with_cures(Some(fault), advice::cures_on(&instance.view, line));
            sections.push(section(fault, instance, access.statement, variants));
        }
    }
    if let Some((row, pressure)) = hint::worst_pressure(rows)
        && let Some(instance) = instance_of(row)
        && let Some(verdict) = hint::spill_verdict(row)
    {
        let fault = format!("**For lack of registers,** each thread {verdict} here.");
        let variants = variants(rows, hint::spill_verdict);
        let fault = hover::with_cures(Some(fault), cures_for_spills(instance));
        sections.push(section(fault, instance, pressure.statement, variants));
    }
    if let Some(row) = hint::estimated(rows)
        && let Some((instance, estimated)) = instance_of(row).zip(row.estimated.as_deref())
        && (!sections.is_empty() || estimated.cost.share >= instance.view.settings.hints.min_share)
    {
        let kernel = instance.view.kernel(&instance.entry);
        let configuration = instance.configuration.as_deref();
        let mut text = estimate_hover::explain(estimated, &kernel, configuration);
        let variants = variants(rows, hint::estimate_verdict);
        if variants.len() > 1 {
            text += &format!("\n\n{}", variants.join("\n"));
        }
        text.extend(hint::caveat(instance.freshness()).map(|caveat| format!("\n\n{caveat}")));
        sections.push(text);
    }
    (!sections.is_empty()).then(|| sections.join("\n\n---\n\n"))
}

/// That advice is about the kernel, and names no line.
fn cures_for_spills(Instance { view, entry, .. }: &Instance) -> Option<String> {
    let advice = advice::at_a_glance(view, entry, &view.kernel(entry));
    advice::of_kernel::cures(advice.iter().filter(|item| item.kind == Kind::Spills))
}

fn section(
    fault: Option<String>,
    instance: &Instance,
    statement: usize,
    variants: Vec<String>,
) -> String {
    let statement = instance.view.document.statement(statement);
    let mut paragraphs = Vec::from_iter(fault);
    let code = words::code(&words::shortened(&words::printable(&statement.text()), 80));
    let label = words::code(&instance.label());
    let origin = words::prose(&status::origin(&instance.compiled.compilation));
    paragraphs.push(format!("It is {code} in {label}, from {origin}."));
    paragraphs.extend(instance.launch_origin());
    if variants.len() > 1 {
        paragraphs.push(variants.join("\n"));
    }
    paragraphs.extend(hint::caveat(instance.freshness()).map(String::from));
    paragraphs.join("\n\n")
}

/// How each variant fares, as items of a list.
fn variants(rows: &[Row], verdict: impl Fn(&Row) -> Option<String>) -> Vec<String> {
    let mut items = Vec::new();
    for row in rows {
        if let (Some(variant), Some(verdict)) = (&row.variant, verdict(row)) {
            let label = words::code(&variant.label);
            items.push((
                variant.index,
                format!("- {label}: {}", words::prose(&verdict)),
            ));
        }
    }
    items.sort_by_key(|(index, _)| *index);
    items.truncate(MAX_INSTANCES_LISTED);
    items.into_iter().map(|(_, item)| item).collect()
}
