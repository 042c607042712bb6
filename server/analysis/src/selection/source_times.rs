//! The time that traces give the kernels of a source file. A trace knows only names, so it needs no
//! compiled code.

use std::sync::Arc;

use base::names;
use profiles::{Facts, KernelRecord, function_name, is_library_kernel};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::{self, Text};
use super::outcome::KernelTime;
use super::{Selection, records};
use crate::attribution::Doubt;
use crate::catalog::Catalog;
use crate::compilation::SavedSource;
use crate::evidence::{Candidate, Evidence, Proximity};

/// `candidates` have the best first.
pub fn add(selection: &mut Selection, catalog: &Catalog, candidates: &[Candidate]) {
    let Some(saved) = selection.code.saved.clone() else {
        return;
    };
    let has_shares = |it: &&Candidate| {
        it.recording
            .profile
            .kernels
            .iter()
            .any(|it| it.facts.timing.time_share_percent.is_some())
    };
    let mut traces: Vec<_> = candidates.iter().filter(has_shares).cloned().collect();
    if traces.is_empty() {
        return;
    }
    selection.times = of_definitions(&saved, &mut traces);
    let mut current: Vec<_> = traces
        .iter()
        .filter(|it| it.is_used && doubt(&saved, it).is_none())
        .cloned()
        .collect();
    give_to_instances(selection, catalog, &mut current);
    selection.profiles.extend(
        traces
            .into_iter()
            .filter(|trace| trace.is_used || trace.place == Proximity::Named),
    );
}

/// For each kernel that the file defines, the sum of its instances in the best trace that has any.
fn of_definitions(saved: &SavedSource, traces: &mut [Candidate]) -> Vec<KernelTime> {
    let all = saved.definitions();
    // Overloads share a name, and a trace's row may be of either.
    let is_alone = |name: &str| all.iter().filter(|other| other.name == name).count() == 1;
    let mut untimed: Vec<_> = all
        .iter()
        .filter(|definition| is_alone(&definition.name))
        .collect();
    let mut times = Vec::new();
    for trace in traces {
        let recording = trace.recording.clone();
        let by_function = by_function(&recording.profile.kernels);
        untimed.retain(|&&definition| {
            let Some(records) = by_function.get(&definition.name) else {
                return true;
            };
            let facts = Facts::sum(
                &records
                    .iter()
                    .map(|record| &record.facts)
                    .collect::<Vec<_>>(),
            );
            let record = KernelRecord {
                name: definition.name.clone(),
                facts,
                ..KernelRecord::default()
            };
            let source = trace.attribution(record, 1, doubt(saved, trace));
            let variants: FxHashSet<_> = records
                .iter()
                .map(|it| {
                    (
                        &it.name,
                        it.facts.launch.block_size,
                        it.facts.resources.registers,
                    )
                })
                .collect();
            times.push(KernelTime {
                definition: definition.clone(),
                variants: variants.len(),
                source,
            });
            trace.is_used = true;
            false
        });
    }
    times
}

/// A library's kernel is left out, since a user's may have its name. So is one whose name a table
/// has cut.
fn by_function(records: &[KernelRecord]) -> FxHashMap<String, Vec<&KernelRecord>> {
    let mut by_function = FxHashMap::<_, Vec<_>>::default();
    for record in records
        .iter()
        .filter(|record| !is_library_kernel(&record.name))
    {
        let printed = names::qualified_name(&record.name);
        let (name, rest) = function_name(&printed);
        if rest != "…" && record.facts.timing.total_time_ns.is_some() {
            by_function
                .entry(name.to_string())
                .or_default()
                .push(record);
        }
    }
    by_function
}

fn doubt(saved: &SavedSource, trace: &Candidate) -> Option<Doubt> {
    saved
        .stamp
        .is_clearly_after(trace.recording.stamp)
        .then_some(Doubt::Older)
}

/// A compiled kernel takes a trace's launch as its PTX file would. Triton's configurations share
/// one symbol and a trace cannot tell all of them apart, so of several none does.
fn give_to_instances(selection: &mut Selection, catalog: &Catalog, traces: &mut [Candidate]) {
    let mut copies = FxHashMap::<Arc<str>, usize>::default();
    for symbol in selection
        .texts
        .iter()
        .flat_map(|text| text.evidence.kernels.keys())
    {
        *copies.entry(symbol.clone()).or_default() += 1;
    }
    for selected in selection
        .texts
        .iter_mut()
        .filter(|text| text.compiled.is_some() && !traces.is_empty())
    {
        let text = Text {
            path: None,
            document: &selected.document,
            saved: None,
        };
        let no_lines = lines::choose(catalog, text, &mut []);
        let found = records::choose(catalog, text, traces, &no_lines);
        let Some(Evidence { kernels, .. }) = Arc::get_mut(&mut selected.evidence) else {
            continue;
        };
        for (symbol, timed) in found
            .into_iter()
            .filter(|(symbol, _)| copies.get(symbol) == Some(&1))
        {
            if let Some(kernel) = kernels.get_mut(&symbol) {
                kernel.records.splice(0..0, timed.records);
                kernel.passed_over.extend(timed.passed_over);
            }
        }
    }
}
