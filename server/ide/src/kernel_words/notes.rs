//! What is said of a kernel beside its figures.

use analysis::kernel::Kernel;
use profiles::{RuleResult, SpeedupScope};

use crate::advice::of_kernel;
use crate::{estimate_words, provenance, words};

/// What is missing or doubtful, as plain text.
pub fn notes(kernel: &Kernel) -> Vec<String> {
    let facts = &kernel.facts;
    let missing = match (&kernel.arch, &kernel.machine) {
        _ if facts.launch.occupancy.is_some() || kernel.refusal.is_some() => None,
        // Its record has a note of its own, and no ptxas would help.
        _ if facts.resources.registers.is_none() && kernel.is_beyond_ptxas => None,
        _ if facts.resources.registers.is_none() => {
            let remedy = "Open its source or its PTX, or save the output of nvcc -Xptxas -v beside \
                          this file.";
            Some(format!(
                "Registers are unknown. {}",
                kernel.unbuilt.as_deref().unwrap_or(remedy)
            ))
        }
        (None, None) => Some(format!(
            "The architecture is unknown. Give it with {} for occupancy.",
            base::Control::Arch
        )),
        (Some(arch), None) => Some(format!("There is no occupancy data for {arch}.")),
        _ if facts.resources.shared_bytes.is_none() => Some(
            "Occupancy needs the static shared memory, which the output of nvcc -Xptxas -v gives."
                .into(),
        ),
        _ => Some(format!(
            "The block size is unknown. Give it with {} for one occupancy figure.",
            base::Control::BlockSize
        )),
    };
    let others = (!kernel.other_archs.is_empty()).then(|| {
        format!(
            "There are also facts for {}; choose one with {} to see them.",
            words::list(&kernel.other_archs),
            base::Control::Arch
        )
    });
    let differ = facts
        .launch
        .launches_differ
        .then(|| "Its launches differ in shape; the longest one's is shown.".into());
    let losses = kernel
        .passed_over
        .iter()
        .filter_map(provenance::surprising_loss)
        .take(2);
    let refusal = of_kernel::refusal(kernel);
    refusal
        .into_iter()
        .chain(losses)
        .chain(missing)
        .chain(kernel.notes.iter().cloned())
        .chain(differ)
        .chain(others)
        .chain(estimate_words::note(kernel))
        .collect()
}

/// Nsight Compute's own findings, whole.
pub fn second_opinions(kernel: &Kernel) -> Vec<String> {
    let opinion = |RuleResult {
                       title,
                       text,
                       speedup,
                   }: &RuleResult| {
        let estimate = speedup.map(|speedup| {
            let scope = if speedup.scope == SpeedupScope::Global {
                ""
            } else {
                "local "
            };
            format!(" (its estimated {scope}speedup is {:.0}%)", speedup.percent)
        });
        format!("{title}{}: {text}", estimate.unwrap_or_default())
    };
    kernel
        .facts
        .counters
        .rule_results
        .iter()
        .map(opinion)
        .collect()
}
