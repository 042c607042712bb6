//! The metrics that are read, under their labels and names.

use base::Limiter;

use crate::Unit;

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Duration,
    Cycles,
    BlockSize,
    Registers,
    StaticShared,
    DynamicShared,
    BlockLimit(Limiter),
    TheoreticalWarps,
    TheoreticalPercent,
    AchievedPercent,
    AchievedFraction,
    L1HitPercent,
    L2HitPercent,
    Dram,
    DramRead,
    DramWritten,
    LoadConflicts,
    StoreConflicts,
    AllConflicts,
    Sms,
    GridSize,
    Waves,
    /// Of the unit's peak.
    Throughput(Unit),
    /// The highest among the parts of all memories.
    MemoryThroughput,
}

/// By the label on the details page, then by name.
pub const METRICS: &[(Metric, &[&str])] = &[
    (
        Metric::Duration,
        &[
            "duration",
            "gpu__time_duration.sum",
            "gpu__time_duration.avg",
        ],
    ),
    (
        Metric::Cycles,
        &["elapsed cycles", "gpc__cycles_elapsed.max"],
    ),
    (Metric::BlockSize, &["block size", "launch__block_size"]),
    (
        Metric::Registers,
        &["registers per thread", "launch__registers_per_thread"],
    ),
    (
        Metric::StaticShared,
        &[
            "static shared memory per block",
            "launch__shared_mem_per_block_static",
        ],
    ),
    (
        Metric::DynamicShared,
        &[
            "dynamic shared memory per block",
            "launch__shared_mem_per_block_dynamic",
        ],
    ),
    (
        Metric::BlockLimit(Limiter::Blocks),
        &["block limit sm", "launch__occupancy_limit_blocks"],
    ),
    (
        Metric::BlockLimit(Limiter::Registers),
        &["block limit registers", "launch__occupancy_limit_registers"],
    ),
    (
        Metric::BlockLimit(Limiter::SharedMemory),
        &[
            "block limit shared mem",
            "launch__occupancy_limit_shared_mem",
        ],
    ),
    (
        Metric::BlockLimit(Limiter::Warps),
        &["block limit warps", "launch__occupancy_limit_warps"],
    ),
    (
        Metric::BlockLimit(Limiter::Barriers),
        &["block limit barriers", "launch__occupancy_limit_barriers"],
    ),
    (
        Metric::TheoreticalWarps,
        &[
            "theoretical active warps per sm",
            "sm__maximum_warps_avg_per_active_cycle",
        ],
    ),
    (
        Metric::TheoreticalPercent,
        &[
            "theoretical occupancy",
            "sm__maximum_warps_per_active_cycle_pct",
        ],
    ),
    (
        Metric::AchievedPercent,
        &[
            "achieved occupancy",
            "sm__warps_active.avg.pct_of_peak_sustained_active",
        ],
    ),
    (Metric::AchievedFraction, &["achieved_occupancy"]),
    (
        Metric::L1HitPercent,
        &[
            "l1/tex hit rate",
            "l1 hit rate",
            "l1tex__t_sector_hit_rate.pct",
        ],
    ),
    (
        Metric::L2HitPercent,
        &["l2 hit rate", "lts__t_sector_hit_rate.pct"],
    ),
    (Metric::Dram, &["dram__bytes.sum"]),
    (
        Metric::DramRead,
        &[
            "dram__bytes_read.sum",
            "dram__bytes_op_read.sum",
            "dram_read_bytes",
        ],
    ),
    (
        Metric::DramWritten,
        &[
            "dram__bytes_write.sum",
            "dram__bytes_op_write.sum",
            "dram_write_bytes",
        ],
    ),
    (
        Metric::LoadConflicts,
        &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"],
    ),
    (
        Metric::StoreConflicts,
        &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"],
    ),
    (
        Metric::AllConflicts,
        &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"],
    ),
    (
        Metric::Sms,
        &[
            "# sms",
            "launch__sm_count",
            "device__attribute_multiprocessor_count",
        ],
    ),
    (Metric::GridSize, &["grid size", "launch__grid_size"]),
    (
        Metric::Waves,
        &["waves per sm", "launch__waves_per_multiprocessor"],
    ),
    (
        Metric::Throughput(Unit::Dram),
        &[
            "dram throughput",
            "sol dram",
            "sol fb",
            "gpu__dram_throughput",
            "dram__throughput",
        ],
    ),
    (
        Metric::Throughput(Unit::L2),
        &[
            "l2 cache throughput",
            "sol l2 cache",
            "sol l2",
            "lts__throughput",
        ],
    ),
    (
        Metric::Throughput(Unit::L1),
        &[
            "l1/tex cache throughput",
            "sol l1/tex cache",
            "sol tex",
            "l1tex__throughput",
        ],
    ),
    (
        Metric::Throughput(Unit::Compute),
        &[
            "compute (sm) throughput",
            "compute (sm) [%]",
            "sm [%]",
            "sm__throughput",
        ],
    ),
    (
        Metric::MemoryThroughput,
        &[
            "memory throughput",
            "memory [%]",
            "gpu__compute_memory_throughput",
        ],
    ),
];

/// What follows a throughput's name. Only L1's is over the cycles in which it was active.
const OF_PEAK: [&str; 2] = [
    ".avg.pct_of_peak_sustained_elapsed",
    ".avg.pct_of_peak_sustained_active",
];

impl Metric {
    /// `--print-metric-name label-name` gives both, as in `Duration (gpu__time_duration.sum)`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name
            .strip_suffix(')')
            .and_then(|name| name.rsplit_once('('))
            .map_or(name, |(_, name)| name);
        let find = |name: &str| {
            let has_it = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
            let row = METRICS.iter().find(|(_, names)| has_it(names));
            row.map(|(metric, _)| *metric)
        };
        find(name).or_else(|| {
            let [elapsed, active] = OF_PEAK.map(|ending| name.strip_suffix(ending));
            find(elapsed.or(active.filter(|name| name.starts_with("l1tex__")))?)
        })
    }

    /// Whether the values of several launches add up.
    pub fn is_total(self) -> bool {
        use Metric::*;
        matches!(
            self,
            Cycles | Dram | DramRead | DramWritten | LoadConflicts | StoreConflicts | AllConflicts
        )
    }
}
