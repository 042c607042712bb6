//! What a tool says about a kernel as a whole. `None` is unknown.

use base::{Line, Occupancy};
use serde::Serialize;

use super::Utilisation;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub resources: ResourceFacts,
    pub launch: LaunchFacts,
    pub timing: TimingFacts,
    pub counters: CounterFacts,
}

/// What a build of the kernel needs to run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ResourceFacts {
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
}

/// The shape of a launch, and how it fills the GPU.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LaunchFacts {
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
}

/// How often it ran, and for how long.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TimingFacts {
    pub calls: Option<u64>,
    pub total_time_ns: Option<u64>,
    pub min_time_ns: Option<u64>,
    pub max_time_ns: Option<u64>,
    /// Of the GPU time in the profile.
    pub time_share_percent: Option<f64>,
    pub cycles: Option<u64>,
    /// The GPU that it was timed on.
    pub device: Option<String>,
}

/// What the hardware's counters say.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CounterFacts {
    pub dram_bytes: Option<u64>,
    /// The hardware's counter for shared memory, which also counts what no line causes.
    pub bank_conflicts: Option<u64>,
    pub l1_hit_percent: Option<f64>,
    pub l2_hit_percent: Option<f64>,
    /// The profiler's own findings, the weightiest first.
    pub rule_results: Vec<RuleResult>,
    pub utilisation: Option<Utilisation>,
    /// How long the average SM had a warp, as a share of how long any had one.
    pub sm_active_percent: Option<f64>,
    pub warp_instructions: Option<u64>,
    /// What [`super::Pipe::L1Wavefronts`] measures, of which each bank pass is one.
    pub l1_wavefronts: Option<u64>,
    pub l2_sectors: Option<u64>,
    /// The parts of those that the SMs asked for: in all, and to read them.
    pub l2_sectors_of_sms: Option<u64>,
    pub l2_reads_of_sms: Option<u64>,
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
        let duration = |facts: &Facts| facts.timing.total_time_ns.or(facts.timing.cycles);
        let Some(&longest) = launches.iter().rev().max_by_key(|facts| duration(facts)) else {
            return Facts::default();
        };
        let total = |field: fn(&Facts) -> Option<u64>| {
            launches
                .iter()
                .filter_map(|facts| field(facts))
                .reduce(u64::saturating_add)
        };
        let weight =
            |facts: &Facts| duration(facts).or(facts.timing.calls).unwrap_or(1).max(1) as f64;
        let mean = |field: fn(&Facts) -> Option<f64>| {
            let weighted = launches
                .iter()
                .filter_map(|facts| Some((field(facts)? * weight(facts), weight(facts))));
            weighted
                .reduce(|a, b| (a.0 + b.0, a.1 + b.1))
                .map(|(sum, weight)| sum / weight)
        };
        let setup = |facts: &Facts| {
            (
                facts.launch.block_size,
                facts.launch.block_shape,
                facts.resources.registers,
                facts.resources.dynamic_shared_bytes,
            )
        };
        let differs =
            |facts: &&Facts| facts.launch.launches_differ || setup(facts) != setup(longest);
        let utilisations = launches
            .iter()
            .filter_map(|facts| Some((facts.counters.utilisation.as_ref()?, weight(facts))));
        let grid_shape = longest.launch.grid_shape;
        let has_one_grid = launches
            .iter()
            .all(|facts| facts.launch.grid_shape == grid_shape);
        Facts {
            launch: LaunchFacts {
                launches_differ: launches.iter().any(differs),
                grid_shape: if has_one_grid { grid_shape } else { None },
                achieved_occupancy_percent: mean(|facts| facts.launch.achieved_occupancy_percent),
                ..longest.launch.clone()
            },
            timing: TimingFacts {
                calls: total(|facts| facts.timing.calls),
                total_time_ns: total(|facts| facts.timing.total_time_ns),
                min_time_ns: launches
                    .iter()
                    .filter_map(|facts| facts.timing.min_time_ns)
                    .min(),
                max_time_ns: launches
                    .iter()
                    .filter_map(|facts| facts.timing.max_time_ns)
                    .max(),
                time_share_percent: launches
                    .iter()
                    .filter_map(|facts| facts.timing.time_share_percent)
                    .reduce(|a, b| a + b),
                cycles: total(|facts| facts.timing.cycles),
                ..longest.timing.clone()
            },
            counters: CounterFacts {
                dram_bytes: total(|facts| facts.counters.dram_bytes),
                bank_conflicts: total(|facts| facts.counters.bank_conflicts),
                l1_hit_percent: mean(|facts| facts.counters.l1_hit_percent),
                l2_hit_percent: mean(|facts| facts.counters.l2_hit_percent),
                utilisation: Utilisation::mean(utilisations),
                sm_active_percent: mean(|facts| facts.counters.sm_active_percent),
                warp_instructions: total(|facts| facts.counters.warp_instructions),
                l1_wavefronts: total(|facts| facts.counters.l1_wavefronts),
                l2_sectors: total(|facts| facts.counters.l2_sectors),
                l2_sectors_of_sms: total(|facts| facts.counters.l2_sectors_of_sms),
                l2_reads_of_sms: total(|facts| facts.counters.l2_reads_of_sms),
                ..longest.counters.clone()
            },
            resources: longest.resources.clone(),
        }
    }
}
