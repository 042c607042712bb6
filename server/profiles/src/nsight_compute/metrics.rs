//! The metrics in use, under the names of each generation, and the kernel facts that they give.

use std::sync::Arc;

use anyhow::Result;
use base::{Arch, Limiter, Occupancy};
use prost::bytes::Bytes;
use rustc_hash::FxHashMap;

use super::container::decode;
use super::wire;
use crate::{
    Counter, CounterFacts, Facts, LaunchFacts, Pipe, ResourceFacts, StallReason, TimingFacts,
    Utilisation,
};

/// What each name of the report means so far; `None` for the metrics that are not kept.
#[derive(Default)]
pub struct Names(Vec<Option<Meaning>>);

/// The kept metrics of one launch.
#[derive(Default)]
pub struct Metrics {
    totals: Vec<(Total, wire::Value)>,
    /// Addresses and values. A missing address is 0; a missing series is unknown.
    pub series: Vec<(Counter, Vec<(u64, u64)>)>,
    /// The addresses of the kernel and its callees, in no known order.
    pub function_addresses: Vec<u64>,
    utilisation: Option<Utilisation>,
    /// The lists of the metrics that make up `utilisation`, and all that they may name. Dropped
    /// once it is known.
    breakdowns: Vec<String>,
    percents: FxHashMap<Arc<str>, f64>,
    /// Those whose name comes in a later block.
    unnamed: Vec<Bytes>,
}

impl Names {
    pub fn extend(&mut self, names: &[Bytes]) {
        self.0
            .extend(names.iter().map(|name| meaning(str::from_utf8(name).ok()?)));
    }
}

impl Metrics {
    pub fn add(&mut self, encoded: Vec<Bytes>, names: &Names) -> Result<()> {
        for bytes in encoded {
            let index = decode::<wire::MetricName>(bytes.clone())?.index;
            match names.0.get(index as usize) {
                // A slice would keep the launch's whole record alive.
                None => self.unnamed.push(Bytes::copy_from_slice(&bytes)),
                Some(Some(meaning)) => self.keep(meaning, decode(bytes)?),
                Some(None) => {}
            }
        }
        if self.unnamed.is_empty() {
            self.settle_utilisation();
        }
        Ok(())
    }

    /// Takes in the metrics that came before their names. False if a name never came.
    pub fn finish(&mut self, names: &Names) -> Result<bool> {
        let unnamed = std::mem::take(&mut self.unnamed);
        self.add(unnamed, names)?;
        self.settle_utilisation();
        Ok(self.unnamed.is_empty())
    }

    /// ncu stores what it could not measure as "not a number".
    pub fn has_failed(&self) -> bool {
        self.total(Total::Duration)
            .is_some_and(|duration| duration.number().is_none())
    }

    pub fn arch(&self) -> Option<Arch> {
        Arch::from_capability(self.count(Total::Major)?, self.count(Total::Minor)?)
    }

    pub fn facts(&self, grid: Option<[u64; 3]>, block: Option<[u32; 3]>) -> Facts {
        let threads = block.and_then(|[x, y, z]| x.checked_mul(y)?.checked_mul(z));
        let block_size = self.small(Total::BlockSize).or(threads);
        let time = self.count(Total::Duration);
        let read_and_written = self
            .count(Total::DramRead)
            .zip(self.count(Total::DramWritten));
        Facts {
            resources: ResourceFacts {
                registers: self.small(Total::Registers),
                shared_bytes: self.count(Total::StaticShared),
                dynamic_shared_bytes: self.count(Total::DynamicShared),
                barriers: self.small(Total::Barriers),
                ..ResourceFacts::default()
            },
            launch: LaunchFacts {
                block_size,
                block_shape: block,
                grid_shape: grid,
                occupancy: block_size.and_then(|threads| self.occupancy(threads)),
                achieved_occupancy_percent: self.number(Total::AchievedOccupancy),
                grid_blocks: grid.and_then(|[x, y, z]| x.checked_mul(y)?.checked_mul(z)),
                sm_count: self.small(Total::SmsInUse).or(self.small(Total::Sms)),
                waves_per_sm: self.number(Total::Waves),
                ..LaunchFacts::default()
            },
            timing: TimingFacts {
                calls: Some(1),
                total_time_ns: time,
                min_time_ns: time,
                max_time_ns: time,
                cycles: self.count(Total::Cycles),
                device: self
                    .total(Total::Device)
                    .and_then(|value| value.text.as_deref())
                    .map(wire::text),
                ..TimingFacts::default()
            },
            counters: CounterFacts {
                dram_bytes: read_and_written
                    .map(|(read, written)| read.saturating_add(written))
                    .or(self.count(Total::DramBoth)),
                l1_hit_percent: self.number(Total::L1Hits),
                l2_hit_percent: self.number(Total::L2Hits),
                utilisation: self.utilisation.clone(),
                sm_active_percent: self.sm_active_percent(),
                warp_instructions: self.count(Total::WarpInstructions),
                l1_wavefronts: self.l1_wavefronts(),
                l2_sectors: self.count(Total::L2Sectors),
                l2_sectors_of_sms: self.count(Total::L2SectorsOfSms),
                l2_reads_of_sms: self.count(Total::L2ReadsOfSms),
                ..CounterFacts::default()
            },
        }
    }

    /// Against the SM that was active longest. Few reports have that, but all have the kernel's
    /// whole time.
    fn sm_active_percent(&self) -> Option<f64> {
        /// Of a kernel's time, about this much passes before its first warp and after its last.
        const LAUNCH_NS: f64 = 2000.0;
        let without_launch = || {
            Some(self.number(Total::Cycles)? * (1.0 - LAUNCH_NS / self.number(Total::Duration)?))
        };
        let longest = self
            .number(Total::MostActiveCycles)
            .or_else(without_launch)
            .filter(|&cycles| cycles > 0.0)?;
        Some((100.0 * self.number(Total::ActiveCycles)? / longest).min(100.0))
    }

    /// Reports hold only the percent. From sm_70 to sm_90 its peak was one wavefront for each SM
    /// and cycle.
    fn l1_wavefronts(&self) -> Option<u64> {
        let percent = self.utilisation.as_ref()?.of_pipe(Pipe::L1Wavefronts);
        Some(
            (percent / 100.0 * self.number(Total::Cycles)? * self.number(Total::Sms)?).round()
                as u64,
        )
    }

    fn settle_utilisation(&mut self) {
        let lists = std::mem::take(&mut self.breakdowns);
        let percents = std::mem::take(&mut self.percents);
        let names = lists
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(|name| !name.is_empty());
        let metrics = names.map(|name| (name, percents.get(name).copied().unwrap_or(0.0)));
        self.utilisation = Utilisation::from_metrics(metrics).or(self.utilisation.take());
    }

    /// A metric can be stored twice, as the duration is from two passes. ncu shows the later one.
    fn keep(&mut self, meaning: &Meaning, metric: wire::Metric) {
        let pairs = metric.instances.iter().filter_map(|instance| {
            Some((
                instance.key.as_ref().and_then(wire::Value::count),
                instance.value.as_ref()?.count()?,
            ))
        });
        match meaning {
            Meaning::Total(total) => {
                self.totals.retain(|(known, _)| known != total);
                self.totals
                    .extend(metric.total.map(|value| (*total, value)));
            }
            Meaning::Series(counter) if self.series.len() < MAX_SERIES => {
                let values: Vec<_> = pairs
                    .filter_map(|(address, value)| Some((address?, value)))
                    .collect();
                if *counter == Counter::DivergentBranches {
                    self.keep_series(
                        Counter::IsBranch,
                        values.iter().map(|&(address, _)| (address, 1)).collect(),
                    );
                }
                self.keep_series(counter.clone(), values);
            }
            Meaning::FunctionAddresses => {
                self.function_addresses = pairs.map(|(_, address)| address).collect()
            }
            Meaning::Breakdown => self.breakdowns.extend(
                metric
                    .total
                    .and_then(|it| it.text)
                    .as_deref()
                    .map(wire::text),
            ),
            Meaning::Percent(name) => {
                self.percents.extend(
                    metric
                        .total
                        .and_then(|it| it.number())
                        .map(|percent| (name.clone(), percent)),
                );
            }
            Meaning::Series(_) => {}
        }
    }

    fn keep_series(&mut self, counter: Counter, mut values: Vec<(u64, u64)>) {
        values.retain(|&(_, value)| value > 0);
        values.shrink_to_fit();
        self.series.retain(|(known, _)| *known != counter);
        self.series.push((counter, values));
    }

    fn occupancy(&self, block_size: u32) -> Option<Occupancy> {
        use Limiter::*;
        let limit = |limiter| Some((limiter, self.small(Total::Limit(limiter))?));
        let limits: Vec<_> = [Blocks, Registers, SharedMemory, Warps, Barriers]
            .into_iter()
            .filter_map(limit)
            .collect();
        let mut occupancy =
            Occupancy::from_limits(&limits, block_size, self.small(Total::MaxWarps)?)?;
        if let Some(percent) = self.number(Total::TheoreticalOccupancy) {
            occupancy.percent = percent;
            occupancy.warps_per_sm =
                (percent / 100.0 * f64::from(occupancy.max_warps_per_sm)).round() as u32;
        }
        Some(occupancy)
    }

    fn total(&self, total: Total) -> Option<&wire::Value> {
        self.totals
            .iter()
            .find(|(known, _)| *known == total)
            .map(|(_, value)| value)
    }

    fn number(&self, total: Total) -> Option<f64> {
        self.total(total)?.number()
    }

    fn count(&self, total: Total) -> Option<u64> {
        self.total(total)?.count()
    }

    fn small(&self, total: Total) -> Option<u32> {
        self.count(total)?.try_into().ok()
    }
}

/// Reports have about 30. The bound keeps the searches among them constant in time.
const MAX_SERIES: usize = 256;

enum Meaning {
    Total(Total),
    Series(Counter),
    FunctionAddresses,
    /// A list of the metrics that a throughput is the highest of.
    Breakdown,
    /// A metric that such a list may name.
    Percent(Arc<str>),
}

/// A metric with one value per launch.
#[derive(Clone, Copy, PartialEq)]
enum Total {
    Duration,
    Cycles,
    ActiveCycles,
    MostActiveCycles,
    WarpInstructions,
    L2Sectors,
    L2SectorsOfSms,
    L2ReadsOfSms,
    Sms,
    SmsInUse,
    Waves,
    DramRead,
    DramWritten,
    DramBoth,
    L1Hits,
    L2Hits,
    Device,
    Major,
    Minor,
    MaxWarps,
    BlockSize,
    Registers,
    StaticShared,
    DynamicShared,
    Barriers,
    Limit(Limiter),
    TheoreticalOccupancy,
    AchievedOccupancy,
}

fn meaning(name: &str) -> Option<Meaning> {
    match name.strip_suffix(".avg.pct_of_peak_sustained_elapsed") {
        Some("breakdown:sm__throughput" | "breakdown:gpu__compute_memory_throughput") => {
            Some(Meaning::Breakdown)
        }
        Some(_) => Some(Meaning::Percent(name.into())),
        None if name == "launch__function_pcs" => Some(Meaning::FunctionAddresses),
        None => total(name)
            .map(Meaning::Total)
            .or_else(|| counter(name).map(Meaning::Series)),
    }
}

fn total(name: &str) -> Option<Total> {
    Some(match name {
        "gpu__time_duration.sum" => Total::Duration,
        "gpc__cycles_elapsed.max" => Total::Cycles,
        "sm__cycles_active.avg" => Total::ActiveCycles,
        "sm__cycles_active.max" => Total::MostActiveCycles,
        "smsp__inst_executed.sum" => Total::WarpInstructions,
        "lts__t_sectors.sum" => Total::L2Sectors,
        "lts__t_sectors_srcunit_tex.sum" => Total::L2SectorsOfSms,
        "lts__t_sectors_srcunit_tex_op_read.sum" => Total::L2ReadsOfSms,
        "device__attribute_multiprocessor_count" => Total::Sms,
        "launch__sm_count" => Total::SmsInUse,
        "launch__waves_per_multiprocessor" => Total::Waves,
        "dram__bytes_read.sum" | "dram__bytes_op_read.sum" => Total::DramRead,
        "dram__bytes_write.sum" | "dram__bytes_op_write.sum" => Total::DramWritten,
        "dram__bytes.sum" => Total::DramBoth,
        "l1tex__t_sector_hit_rate.pct" => Total::L1Hits,
        "lts__t_sector_hit_rate.pct" => Total::L2Hits,
        "device__attribute_display_name" => Total::Device,
        "device__attribute_compute_capability_major" => Total::Major,
        "device__attribute_compute_capability_minor" => Total::Minor,
        "device__attribute_max_warps_per_multiprocessor" => Total::MaxWarps,
        "launch__block_size" => Total::BlockSize,
        "launch__registers_per_thread" => Total::Registers,
        "launch__shared_mem_per_block_static" => Total::StaticShared,
        "launch__shared_mem_per_block_dynamic" => Total::DynamicShared,
        "launch__barrier_count" => Total::Barriers,
        "launch__occupancy_limit_blocks" => Total::Limit(Limiter::Blocks),
        "launch__occupancy_limit_registers" => Total::Limit(Limiter::Registers),
        "launch__occupancy_limit_shared_mem" => Total::Limit(Limiter::SharedMemory),
        "launch__occupancy_limit_warps" => Total::Limit(Limiter::Warps),
        "launch__occupancy_limit_barriers" => Total::Limit(Limiter::Barriers),
        "sm__maximum_warps_per_active_cycle_pct" => Total::TheoreticalOccupancy,
        "sm__warps_active.avg.pct_of_peak_sustained_active" => Total::AchievedOccupancy,
        _ => return None,
    })
}

/// Where there are three names, they are those of 2020.2, of 2020.3 and of later versions.
pub fn counter(name: &str) -> Option<Counter> {
    Some(match name {
        "smsp__pcsamp_sample_count" => Counter::Samples,
        "inst_executed" => Counter::WarpInstructions,
        "thread_inst_executed" => Counter::ThreadInstructions,
        "thread_inst_executed_true" => Counter::TrueThreadInstructions,
        "memory_shared_transactions"
        | "memory_l1_sectors_shared"
        | "memory_l1_wavefronts_shared" => Counter::SharedPasses,
        "memory_ideal_shared_transactions"
        | "memory_l1_sectors_shared_ideal"
        | "memory_l1_wavefronts_shared_ideal" => Counter::FewestSharedPasses,
        "memory_l2_transactions_global"
        | "memory_l2_sectors_global"
        | "memory_l2_theoretical_sectors_global" => Counter::GlobalSectors,
        "memory_ideal_l2_transactions_global"
        | "memory_l2_sectors_global_ideal"
        | "memory_l2_theoretical_sectors_global_ideal" => Counter::FewestGlobalSectors,
        "memory_l2_transactions_local"
        | "memory_l2_sectors_local"
        | "memory_l2_theoretical_sectors_local" => Counter::LocalSectors,
        "smsp__branch_targets_threads_divergent" => Counter::DivergentBranches,
        // These count a subset of the same samples again.
        _ if name.ends_with("_not_issued") => return None,
        _ => Counter::Stall(StallReason::named(
            name.strip_prefix("smsp__pcsamp_warps_issue_stalled_")?,
        )),
    })
}
