//! The advice on one kernel, for a hover, a lens or a diagnostic.

use analysis::findings::{self, Case, Kind, Language, Remedy};
use analysis::kernel::Kernel;
use base::Line;
use ptx::Function;

use super::case::{Code, case_of};
use super::coverage::Coverage;
use super::cures::of_remedy;
use super::item::Advice;
use super::messages;
use crate::view::View;
use crate::{estimate_words, words};

/// A longer kernel is too much to advise on while the mouse rests on a line.
const MAX_STATEMENTS_FOR_HOVER: usize = 20_000;

/// The most worthwhile first.
pub(super) fn of_case(case: &Case) -> Vec<Advice> {
    findings::find(case)
        .into_iter()
        .map(|finding| with_assumption(Advice::new(finding, case), case))
        .collect()
}

fn with_assumption(mut item: Advice, case: &Case) -> Advice {
    let mut lines = case.dry_run_lines.iter();
    if let Some(&(_, assumed)) = lines.find(|(line, _)| *line == item.line)
        && matches!(item.kind, Kind::Coalescing | Kind::BankConflicts)
    {
        item.message += &estimate_words::caveat(assumed);
    }
    item
}

pub fn coverage(kernel: &Kernel, code: Code) -> Option<Coverage> {
    Coverage::new(&case_of(kernel.clone(), code), code)
}

/// Why it cannot be launched, as a sentence.
pub fn refusal(kernel: &Kernel) -> Option<String> {
    Some(messages::refused(kernel.refusal.as_ref()?, kernel))
}

/// The smallest change that raises a low occupancy, whether or not that is worth it.
pub fn occupancy_cure(kernel: &Kernel) -> Option<String> {
    let (change, percent) = findings::occupancy_step(kernel)?;
    let language = if kernel.is_from_triton {
        Language::Triton
    } else {
        Language::Cuda
    };
    Some(of_remedy(
        &Remedy::FitMoreWarps(change, percent),
        None,
        language,
    ))
}

/// For a hover or a lens.
pub fn at_a_glance(view: &View, entry: &Function, kernel: &Kernel) -> Vec<Advice> {
    let code = (entry.statements.len() <= MAX_STATEMENTS_FOR_HOVER).then_some((view, entry));
    of_case(&case_of(kernel.clone(), code))
}

/// From a kernel's own figures, and from its machine code if that was measured.
pub fn without_ptx(kernel: &Kernel) -> Vec<Advice> {
    of_case(&case_of(kernel.clone(), None))
}

/// Markdown: the cures of the items whose cause is on a line of PTX.
pub fn cures_on(view: &View, line: Line) -> Option<String> {
    let statements = view.document.statements_on(line.alone());
    let entry = view
        .document
        .functions_in(statements)
        .find(|function| function.is_entry)?;
    let advice = at_a_glance(view, &entry, &view.kernel(&entry));
    cures(
        advice
            .iter()
            .filter(|item| item.finding.lines.contains(&line)),
    )
}

/// Markdown.
pub fn cures<'a>(advice: impl Iterator<Item = &'a Advice>) -> Option<String> {
    let cure = |item: &Advice| {
        let saving = item
            .saving_text()
            .map(|saving| format!(" ({saving})"))
            .unwrap_or_default();
        format!("**To fix**{saving}: {}", words::prose(&item.cure))
    };
    advice
        .map(cure)
        .reduce(|all, next| format!("{all}\n\n{next}"))
}
