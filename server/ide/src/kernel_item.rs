//! A kernel with its figures, as the JSON output and the protocol's own requests give it. `items`
//! fills it in.

use std::sync::Arc;

use analysis::kernel::Kernel;
use base::{Arch, Line, Occupancy};
use profiles::RuleResult;
use serde::Serialize;

use super::estimate_words::EstimateItem;
use crate::advice::limit::Busiest;
use crate::provenance::PassedOverItem;

#[derive(Debug, Clone, Serialize)]
pub struct KernelItem {
    pub name: Arc<str>,
    pub display_name: String,
    /// Without parameters, and short enough for a list.
    pub short_name: String,
    pub line: Option<Line>,
    pub arch: Option<Arch>,
    pub registers: Option<u32>,
    pub shared_bytes: Option<u64>,
    pub dynamic_shared_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    pub cumulative_stack_bytes: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown_stack: bool,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub block_size: Option<u32>,
    /// Of a configuration in Triton's cache.
    pub configuration: Option<String>,
    pub warps: Option<u32>,
    pub stages: Option<u32>,
    pub occupancy: Option<Occupancy>,
    pub achieved_occupancy_percent: Option<f64>,
    pub calls: Option<u64>,
    pub total_time_ns: Option<u64>,
    pub cycles: Option<u64>,
    pub dram_bytes: Option<u64>,
    pub bank_conflicts: Option<u64>,
    pub cost: Option<u64>,
    pub unattributed_cost: Option<u64>,
    /// Its instructions that go to global or shared memory, and those with a measurement or a
    /// prediction.
    pub accesses: Option<usize>,
    pub judged_accesses: Option<usize>,
    /// The time was measured, or the code compiled, before the kernel may have changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    pub busiest: Option<Busiest>,
    /// One sentence on what limits it.
    pub limit: Option<String>,
    pub estimate: Option<EstimateItem>,
    /// Those of Nsight Compute.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub second_opinions: Vec<RuleResult>,
    pub summary: String,
    pub notes: Vec<String>,
    pub sources: Vec<SourceItem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<PassedOverItem>,
    #[serde(skip)]
    pub kernel: Kernel,
}

/// Where some of a kernel's figures are from.
#[derive(Debug, Clone, Serialize)]
pub struct SourceItem {
    pub source: String,
    pub figures: Vec<&'static str>,
}
