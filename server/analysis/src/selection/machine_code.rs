//! A profile's kernels as machine code, with what was measured on each instruction.

use std::collections::BTreeMap;
use std::sync::Arc;

use profiles::{KernelRecord, MachineCode};
use ptx::Space;
use rustc_hash::FxHashMap;
use sass::cubin::CodeAddress;

use super::records;
use crate::blame::main_stalls;
use crate::evidence::Candidate;
use crate::kernel::{Assumptions, Kernel};
use crate::kernel_code::loaded_space;
use crate::measurement::{Context, Measurement};
use crate::run::total;
use crate::scoreboards;

/// The launches of one kernel of one cubin, summed. A binary's kernel has no counters.
#[derive(Clone)]
pub struct MachineKernel {
    pub candidate: Candidate,
    pub record: KernelRecord,
    pub code: Arc<MachineCode>,
}

pub struct MeasuredInstruction {
    pub measurement: Measurement,
    /// The loads that it waits for. They have no lines yet, so the measurement does not name them.
    pub waits_for: Vec<(CodeAddress, Space)>,
}

impl MachineKernel {
    /// Those of the candidate's launch, or of all, in the order of their first launch.
    pub fn all(candidate: &Candidate, is_wanted: impl Fn(&KernelRecord) -> bool) -> Vec<Self> {
        let mut groups: Vec<(Arc<MachineCode>, Vec<KernelRecord>)> = Vec::new();
        let mut indexes = FxHashMap::default();
        for record in &candidate.recording.profile.kernels {
            let is_chosen = candidate.launch.is_none() || record.launch == candidate.launch;
            let Some(code) = &record.code else { continue };
            if !is_chosen || !is_wanted(record) {
                continue;
            }
            let key = (Arc::as_ptr(&code.cubin), code.kernel);
            let index = *indexes.entry(key).or_insert(groups.len());
            if index == groups.len() {
                groups.push((code.clone(), Vec::new()));
            }
            // Without its PTX, a record's counters are summed by instruction.
            groups[index].1.push(KernelRecord {
                module: None,
                ..record.clone()
            });
        }
        let mut kernels = Vec::new();
        for (first_code, launches) in groups {
            let record = records::summed(&launches.iter().collect::<Vec<_>>());
            kernels.push(Self {
                candidate: candidate.clone(),
                code: record.code.clone().unwrap_or(first_code),
                record,
            });
        }
        kernels
    }

    pub fn kernel(&self, assumed: &Assumptions) -> Kernel {
        let records = [self.candidate.attribution(self.record.clone(), 1, None)];
        let name = self.record.name.as_str().into();
        Kernel::new(name, None, &records, assumed, None)
    }

    pub fn measured(&self) -> BTreeMap<CodeAddress, MeasuredInstruction> {
        let rows = self.code.counters.rows();
        let kernel_cost = total(rows.values().map(|row| row.cost));
        let time = self.record.facts.timing.total_time_ns;
        let context = Context {
            cost_unit: self.candidate.recording.profile.cost_unit,
            path: self.candidate.recording.path.clone(),
            kernel_cost,
            // Kernels are sampled at different rates, so they compare by share of time.
            weight: time.map_or(1.0, |time| time as f64 / kernel_cost.max(1) as f64),
        };
        let mut measured = BTreeMap::new();
        for (&place, row) in &rows {
            let instruction = MeasuredInstruction {
                measurement: Measurement::new(row, &[], None, context.clone()),
                waits_for: Vec::new(),
            };
            measured.insert(place, instruction);
        }
        for wait in scoreboards::waits(&self.code.cubin, &rows) {
            let is_main = main_stalls(&rows[&wait.waiter]).any(|(it, _)| *it == wait.reason);
            let Some(space) = loaded_space(wait.operation) else {
                continue;
            };
            if !is_main || wait.waiter == wait.cause {
                continue;
            }
            if let Some(load) = measured.get_mut(&wait.cause).filter(|_| wait.samples > 0) {
                let caused = load.measurement.caused_samples.get_or_insert(0);
                *caused = caused.saturating_add(wait.samples);
            }
            if let Some(waiter) = measured.get_mut(&wait.waiter) {
                waiter.waits_for.push((wait.cause, space));
                waiter.waits_for.sort_by_key(|(place, _)| *place);
                waiter.waits_for.dedup();
            }
        }
        measured
    }
}
