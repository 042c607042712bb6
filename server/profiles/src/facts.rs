//! What a tool says about a kernel as a whole. `None` is unknown.

use base::{Line, Occupancy};
use serde::Serialize;

use super::Utilisation;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub registers: Option<u32>,
    /// Static shared memory per block.
    pub shared_bytes: Option<u64>,
    pub dynamic_shared_bytes: Option<u64>,
    /// Static and dynamic together, from a tool that does not tell them apart.
    pub total_shared_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    /// With the frames of its callees.
    pub cumulative_stack_bytes: Option<u64>,
    /// Recursion leaves its stack open.
    pub unknown_stack: bool,
    pub failed_to_build: bool,
    /// Of its machine code, in a binary.
    pub code_hash: Option<u64>,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub barriers: Option<u32>,
    pub compiler_warnings: Vec<CompilerWarning>,
    /// Built with `-G`. Only a cubin tells.
    pub is_debug_build: bool,

    /// Threads per block. Some tools give this without the shape.
    pub block_size: Option<u32>,
    /// From a launch bound in a cubin.
    pub max_block_size: Option<u32>,
    pub block_shape: Option<[u32; 3]>,
    pub grid_shape: Option<[u64; 3]>,
    /// Blocks in the grid. Of several launches, the longest one's.
    pub grid_blocks: Option<u64>,
    pub sm_count: Option<u32>,
    /// How many times the grid fills every SM with as many blocks as fit.
    pub waves_per_sm: Option<f64>,
    /// The launches differ in shape or resources, and these are the longest one's.
    pub launches_differ: bool,
    /// The profiler's own theoretical occupancy.
    pub occupancy: Option<Occupancy>,
    pub achieved_occupancy_percent: Option<f64>,

    pub calls: Option<u64>,
    pub total_time_ns: Option<u64>,
    pub min_time_ns: Option<u64>,
    pub max_time_ns: Option<u64>,
    /// Of the GPU time in the profile.
    pub time_share_percent: Option<f64>,
    pub cycles: Option<u64>,
    pub dram_bytes: Option<u64>,
    /// The hardware's counter for shared memory, which also counts what no line causes.
    pub bank_conflicts: Option<u64>,
    pub l1_hit_percent: Option<f64>,
    pub l2_hit_percent: Option<f64>,
    pub device: Option<String>,
    /// The profiler's own findings, the weightiest first.
    pub rule_results: Vec<RuleResult>,

    pub utilisation: Option<Utilisation>,
    /// How long the average SM had a warp, as a share of how long any had one.
    pub sm_active_percent: Option<f64>,
    pub warp_instructions: Option<u64>,
    /// What [`super::Pipe::L1Wavefronts`] measures, of which each bank pass is one.
    pub l1_wavefronts: Option<u64>,
    pub l2_sectors: Option<u64>,
}

/// What one of Nsight Compute's rules found.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleResult {
    pub title: String,
    /// Whole, on one line.
    pub text: String,
    pub speedup: Option<Speedup>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Speedup {
    pub percent: f64,
    pub scope: SpeedupScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SpeedupScope {
    /// Of one hardware unit.
    Local,
    /// Of the whole kernel.
    Global,
}

/// A message in which ptxas says that a kernel will be slower than meant.
#[derive(Debug, Clone, PartialEq)]
pub struct CompilerWarning {
    pub kind: WarningKind,
    pub text: String,
    /// Of the text that ptxas was given.
    pub line: Option<Line>,
    /// False where it names no function and so goes to each of several kernels that were compiled
    /// together.
    pub is_certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WarningKind {
    SerializedWgmma,
    IgnoredSetmaxnreg,
    /// A launch bound or a limit on registers.
    IgnoredLimit,
    Other,
}

impl Facts {
    /// The facts of several launches together: totals add up, rates are weighted by duration, and
    /// the rest is the longest launch's.
    pub fn sum(launches: &[&Facts]) -> Facts {
        let duration = |facts: &Facts| facts.total_time_ns.or(facts.cycles);
        let Some(&longest) = launches.iter().rev().max_by_key(|facts| duration(facts)) else {
            return Facts::default();
        };
        let total = |field: fn(&Facts) -> Option<u64>| {
            launches
                .iter()
                .filter_map(|facts| field(facts))
                .reduce(u64::saturating_add)
        };
        let weight = |facts: &Facts| duration(facts).or(facts.calls).unwrap_or(1).max(1) as f64;
        let mean = |field: fn(&Facts) -> Option<f64>| {
            let weighted = launches
                .iter()
                .filter_map(|facts| Some((field(facts)? * weight(facts), weight(facts))));
            weighted
                .reduce(|a, b| (a.0 + b.0, a.1 + b.1))
                .map(|(sum, weight)| sum / weight)
        };
        let launch = |facts: &Facts| {
            (
                facts.block_size,
                facts.block_shape,
                facts.registers,
                facts.dynamic_shared_bytes,
            )
        };
        let differs = |facts: &&Facts| facts.launches_differ || launch(facts) != launch(longest);
        let utilisations = launches
            .iter()
            .filter_map(|facts| Some((facts.utilisation.as_ref()?, weight(facts))));
        Facts {
            launches_differ: launches.iter().any(differs),
            grid_shape: longest
                .grid_shape
                .filter(|_| launches.iter().all(|f| f.grid_shape == longest.grid_shape)),
            achieved_occupancy_percent: mean(|facts| facts.achieved_occupancy_percent),
            calls: total(|facts| facts.calls),
            total_time_ns: total(|facts| facts.total_time_ns),
            min_time_ns: launches.iter().filter_map(|facts| facts.min_time_ns).min(),
            max_time_ns: launches.iter().filter_map(|facts| facts.max_time_ns).max(),
            time_share_percent: launches
                .iter()
                .filter_map(|facts| facts.time_share_percent)
                .reduce(|a, b| a + b),
            cycles: total(|facts| facts.cycles),
            dram_bytes: total(|facts| facts.dram_bytes),
            bank_conflicts: total(|facts| facts.bank_conflicts),
            l1_hit_percent: mean(|facts| facts.l1_hit_percent),
            l2_hit_percent: mean(|facts| facts.l2_hit_percent),
            utilisation: Utilisation::mean(utilisations),
            sm_active_percent: mean(|facts| facts.sm_active_percent),
            warp_instructions: total(|facts| facts.warp_instructions),
            l1_wavefronts: total(|facts| facts.l1_wavefronts),
            l2_sectors: total(|facts| facts.l2_sectors),
            ..longest.clone()
        }
    }
}
