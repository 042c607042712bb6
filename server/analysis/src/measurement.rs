//! What a line's raw counters mean.

use std::path::Path;
use std::sync::Arc;

use base::Line;
use model::code::Class;
use model::code::ptx::class_of;
use profiles::{Accesses, CostUnit, Row, SimulatedGpu, StallReason};
use ptx::{Mnemonic, Space, type_bytes};
use serde::{Deserialize, Serialize};

use super::waits::Awaited;

/// What lines are ranked by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    #[default]
    Cost,
    Dram,
    BankConflicts,
    Coalescing,
    Divergence,
}

/// The measured fields of a line item.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Measurement {
    pub cost: u64,
    pub share: Option<f64>,
    pub executions: Option<u64>,
    pub latency_cycles: Option<f64>,
    pub dram_bytes: Option<u64>,
    pub requested_bytes: Option<u64>,
    pub bank_conflict_factor: Option<f64>,
    pub transactions_per_warp: Option<f64>,
    pub coalescing_factor: Option<f64>,
    pub divergent_branches: Option<u64>,
    pub active_lanes: Option<f64>,
    /// The most frequent first.
    #[serde(serialize_with = "as_map", skip_serializing_if = "Vec::is_empty")]
    pub stalls: Vec<(StallReason, u64)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<Load>,
    /// Samples that other lines spent waiting for this load.
    pub caused_samples: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// The code that decides these figures has changed since the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,

    #[serde(skip)]
    pub awaited: Option<Awaited>,
    /// With the fewest passes and transactions filled in where they are known.
    #[serde(skip)]
    pub raw: Row,
    #[serde(skip)]
    pub context: Context,
}

/// What a row is measured against.
#[derive(Debug, Clone, PartialEq)]
pub struct Context {
    pub cost_unit: CostUnit,
    pub path: Arc<Path>,
    pub kernel_cost: u64,
    /// Turns cost into something that compares across kernels.
    pub weight: f64,
}

/// Written as its line.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Load {
    pub line: Line,
    #[serde(skip)]
    pub space: Option<Space>,
}

impl Measurement {
    /// `instructions` are those on the row's line; none where the text is unknown.
    pub fn new(
        row: &Row,
        instructions: &[Mnemonic],
        gpu: Option<&SimulatedGpu>,
        context: Context,
    ) -> Self {
        let mut raw = row.clone();
        let is_simulated = context.cost_unit == CostUnit::Cycles;
        let transaction_bytes = match is_simulated {
            true => gpu.and_then(|gpu| {
                gpu.transaction_bytes(instructions.iter().any(|mnemonic| mnemonic.has("cg")))
            }),
            false => Some(32),
        };
        if is_simulated && let Some(detail) = raw.detail.as_mut() {
            let width = instructions
                .iter()
                .filter_map(|mnemonic| mnemonic.access_bytes())
                .max();
            detail.shared.fewest =
                fewest_passes(detail.shared, width, gpu.and_then(|gpu| gpu.warp_parts));
            // The simulator sends atomics on one address one by one, which is contention and no
            // fault of the addresses.
            let is_atomic = instructions
                .iter()
                .any(|&mnemonic| matches!(class_of(mnemonic), Class::Memory { transfer, .. } if transfer.is_atomic()));
            let segment = transaction_bytes.map(|bytes| {
                instructions
                    .iter()
                    .filter_map(|it| largest_segment(*it))
                    .fold(bytes, u32::min)
            });
            detail.global.fewest = fewest_transactions(
                detail.global,
                row.executions,
                if is_atomic { None } else { width },
                segment,
            );
        }

        let no_detail = Default::default();
        let detail = raw.detail.as_ref().map_or(&no_detail, |detail| &**detail);
        let known = |count: u64| Some(count).filter(|&count| count > 0);
        let factor = |accesses: Accesses| {
            ratio(known(accesses.actual)?, accesses.fewest).map(|factor| factor.max(1.0))
        };
        let mut stalls = detail.stalls.clone();
        stalls.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Self {
            cost: row.cost,
            share: ratio(row.cost, context.kernel_cost),
            executions: known(row.executions),
            latency_cycles: if is_simulated {
                ratio(row.cost, row.executions)
            } else {
                None
            },
            dram_bytes: known(detail.dram_bytes),
            requested_bytes: if transaction_bytes == Some(32) {
                known(detail.global.actual.saturating_mul(32))
            } else {
                None
            },
            bank_conflict_factor: factor(detail.shared),
            transactions_per_warp: known(detail.global.actual)
                .and_then(|actual| ratio(actual, detail.global.warps)),
            coalescing_factor: factor(detail.global),
            divergent_branches: known(detail.divergent_branches),
            active_lanes: ratio(detail.thread_instructions, detail.warp_instructions)
                .filter(|&lanes| lanes > 0.0),
            stalls,
            waits_for: Vec::new(),
            caused_samples: None,
            approximate: false,
            stale: false,
            awaited: None,
            raw,
            context,
        }
    }

    /// Higher is worse, and 0 is clean. Conflicts and coalescing count wasted passes and
    /// transactions.
    pub fn value(&self, metric: Metric) -> f64 {
        let excess = |accesses: Accesses| {
            if accesses.fewest > 0 {
                accesses.actual.saturating_sub(accesses.fewest)
            } else {
                0
            }
        };
        let count = match (metric, &self.raw.detail) {
            (Metric::Cost, _) => return self.cost as f64 * self.context.weight,
            (_, None) => 0,
            (Metric::Dram, _) if self.context.cost_unit == CostUnit::Samples => {
                self.requested_bytes.unwrap_or(0)
            }
            (Metric::Dram, Some(detail)) => detail.dram_bytes,
            (Metric::BankConflicts, Some(detail)) => excess(detail.shared),
            (Metric::Coalescing, Some(detail)) => excess(detail.global),
            (Metric::Divergence, Some(detail)) => detail.divergent_branches,
        };
        count as f64
    }

    /// Whether no divergent branches means that there were none.
    pub fn counts_splits(&self) -> bool {
        self.context.cost_unit == CostUnit::Cycles
            || self.active_lanes.is_some()
            || self.divergent_branches.is_some()
    }

    /// The sum of two lines of one kernel. It keeps their worst findings, which a mean with clean
    /// accesses would hide.
    pub fn plus(&self, other: &Self) -> Self {
        let mut raw = self.raw.clone();
        raw.add(&other.raw);
        // A thread that runs the source line runs many instructions, one after another.
        raw.executions = self.raw.executions.max(other.raw.executions);
        let worst = |field: fn(&Self) -> Option<f64>| {
            field(self).into_iter().chain(field(other)).reduce(f64::max)
        };
        let (costlier, cheaper) = if other.cost > self.cost {
            (other, self)
        } else {
            (self, other)
        };
        let mut waits_for = costlier.waits_for.clone();
        waits_for.extend(
            cheaper
                .waits_for
                .iter()
                .filter(|load| !costlier.waits_for.contains(load))
                .cloned(),
        );
        Self {
            bank_conflict_factor: worst(|line| line.bank_conflict_factor),
            transactions_per_warp: worst(|line| line.transactions_per_warp),
            coalescing_factor: worst(|line| line.coalescing_factor),
            requested_bytes: self
                .requested_bytes
                .into_iter()
                .chain(other.requested_bytes)
                .reduce(u64::saturating_add),
            approximate: self.approximate || other.approximate,
            stale: self.stale || other.stale,
            awaited: costlier.awaited,
            waits_for,
            raw: raw.clone(),
            ..Self::new(&raw, &[], None, self.context.clone())
        }
    }
}

/// 0 where it cannot be told.
fn fewest_passes(shared: Accesses, width: Option<u32>, warp_parts: Option<u32>) -> u64 {
    let per_warp = match (width, warp_parts) {
        _ if shared.actual == shared.warps => 1,
        (Some(width), Some(parts)) => parts.max(width / 4),
        // The simulator's default splits a warp in two, so without its configuration two passes may
        // be clean.
        (Some(width), None) if width >= 8 || shared.actual > shared.warps.saturating_mul(2) => {
            1.max(width / 4)
        }
        _ => 0,
    };
    shared.warps.saturating_mul(per_warp.into())
}

/// The simulator sizes a transaction by the element, also for a vector: 32 bytes for `v4.u8`.
fn largest_segment(access: Mnemonic) -> Option<u32> {
    access
        .modifiers()
        .rev()
        .find_map(type_bytes)
        .map(|element| 32 * element)
}

/// With the size unknown, the smallest one gives the most lenient answer: nothing clean is called
/// uncoalesced.
fn fewest_transactions(
    global: Accesses,
    executions: u64,
    width: Option<u32>,
    transaction_bytes: Option<u32>,
) -> u64 {
    let (Some(width), 1..) = (width, global.warps) else {
        return 0;
    };
    let lanes = executions.div_ceil(global.warps).min(32);
    global
        .warps
        .saturating_mul((lanes * u64::from(width)).div_ceil(transaction_bytes.unwrap_or(32).into()))
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn as_map<S: serde::Serializer>(
    stalls: &[(StallReason, u64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(stalls.iter().map(|(reason, samples)| (reason, samples)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simulated_atomic_and_a_vector_of_bytes_are_not_uncoalesced() {
        let factor = |instruction, transactions| {
            let mut row = Row {
                executions: 32,
                ..Row::default()
            };
            row.detail.get_or_insert_default().global = Accesses {
                warps: 1,
                actual: transactions,
                fewest: 0,
            };
            let context = Context {
                cost_unit: CostUnit::Cycles,
                path: Path::new("").into(),
                kernel_cost: 1,
                weight: 1.0,
            };
            let gpu = SimulatedGpu::parse("-gpgpu_coalesce_arch 20");
            Measurement::new(&row, &[Mnemonic(instruction)], gpu.as_ref(), context)
                .coalescing_factor
        };
        assert_eq!(
            [
                factor("atom.global.add.u32", 32),
                factor("ld.global.v4.u8", 4)
            ],
            [None, Some(1.0)]
        );
        assert_eq!(factor("ld.global.u32", 4), Some(4.0));
    }
}
