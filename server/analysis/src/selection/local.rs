//! Where a local ptxas stands among a kernel's records. It may have other options than the real
//! build, so it comes last, but it has this very text, so it comes before any record that may be of
//! another.

use std::sync::Arc;

use profiles::{Facts, KernelRecord, Origin, ResourceFacts};

use crate::attribution::Attribution;

const SPILLS_ONLY: &str =
    "Its stack and spills are those of a local build, since the saved listing has none.";

/// Whether a local build could add anything. Spills are worth one only where they are asked for.
pub fn is_wanted(records: &[Attribution], needs_spills: bool) -> bool {
    let sure = || {
        records
            .iter()
            .filter(|it| it.doubt.is_none() && it.entries == 1)
            .map(|it| &it.record.facts)
    };
    let has_spills = sure().any(|facts| facts.resources.spill_store_bytes.is_some());
    !sure().any(|facts| facts.resources.registers.is_some()) || needs_spills && !has_spills
}

pub fn merged(records: &[Attribution], local: Attribution) -> Vec<Attribution> {
    let mut merged: Vec<_> = records
        .iter()
        .map(|it| {
            if it.doubt.is_some() {
                without_build(it)
            } else {
                it.clone()
            }
        })
        .collect();
    let built = || {
        merged
            .iter()
            .filter(|it| it.entries == 1 && it.record.facts.resources.registers.is_some())
    };
    let has_local_arch = |it: &&Attribution| match (it.record.arch, local.record.arch) {
        (Some(recorded), Some(built)) => recorded.is_same_gpu(built),
        _ => true,
    };
    let added = match built()
        .filter(has_local_arch)
        .min_by_key(|it| it.format.origin)
    {
        None => built().next().is_none().then_some(local),
        Some(known)
            if known.record.facts.resources.registers == local.record.facts.resources.registers =>
        {
            Some(local)
        }
        Some(known) if known.format.origin == Origin::SavedLog => Some(only_spills(&local)),
        Some(_) => only_warnings(&local),
    };
    merged.extend(added);
    merged
}

/// Keeps the launch and the time.
fn without_build(outdated: &Attribution) -> Attribution {
    let mut record = KernelRecord {
        arch: None,
        ..KernelRecord::clone(&outdated.record)
    };
    let facts = &mut record.facts;
    facts.resources.registers = None;
    facts.resources.shared_bytes = None;
    facts.resources.barriers = None;
    facts.launch.occupancy = None;
    facts.resources.cumulative_stack_bytes = None;
    facts.resources.unknown_stack = false;
    facts.resources.failed_to_build = false;
    facts.resources.stack_bytes = None;
    facts.resources.spill_store_bytes = None;
    facts.resources.spill_load_bytes = None;
    Attribution {
        record: Arc::new(record),
        ..outdated.clone()
    }
}

/// What ptxas says of this very text holds whatever registers the measured build had.
fn only_warnings(local: &Attribution) -> Option<Attribution> {
    let facts = Facts {
        resources: ResourceFacts {
            compiler_warnings: local.record.facts.resources.compiler_warnings.clone(),
            ..ResourceFacts::default()
        },
        ..Facts::default()
    };
    let record = KernelRecord {
        facts,
        notes: Vec::new(),
        ..KernelRecord::clone(&local.record)
    };
    (!record.facts.resources.compiler_warnings.is_empty()).then(|| Attribution {
        record: Arc::new(record),
        ..local.clone()
    })
}

fn only_spills(local: &Attribution) -> Attribution {
    let ResourceFacts {
        stack_bytes,
        spill_store_bytes,
        spill_load_bytes,
        ..
    } = local.record.facts.resources;
    let compiler_warnings = local.record.facts.resources.compiler_warnings.clone();
    let facts = Facts {
        resources: ResourceFacts {
            stack_bytes,
            spill_store_bytes,
            spill_load_bytes,
            compiler_warnings,
            ..ResourceFacts::default()
        },
        ..Facts::default()
    };
    let record = KernelRecord {
        facts,
        notes: vec![SPILLS_ONLY.into()],
        ..KernelRecord::clone(&local.record)
    };
    Attribution {
        record: Arc::new(record),
        ..local.clone()
    }
}
