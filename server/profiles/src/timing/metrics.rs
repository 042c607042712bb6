//! Named metrics per launch: ncu's details and raw pages, and nvprof's `--metrics`.

use std::ops::ControlFlow;

use base::{Arch, Limiter, Occupancy};
use rustc_hash::FxHashMap;

use super::Repeats;
use super::fields::Field;
use super::numbers::{self, Quantity};
use super::table::{Row, Table};
use crate::{CounterFacts, Facts, KernelRecord, LaunchFacts, ResourceFacts, TimingFacts};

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
}

/// By the label on the details page, then by name.
const METRICS: &[(Metric, &[&str])] = &[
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
];

#[derive(Default)]
pub struct Launches {
    records: Vec<KernelRecord>,
    repeats: Repeats,
    rounded_sizes: bool,
}

/// One launch, or the mean of `calls` launches.
#[derive(Default)]
pub struct Launch {
    record: KernelRecord,
    values: Vec<(Metric, f64)>,
    rounded_sizes: bool,
}

impl Metric {
    /// `--print-metric-name label-name` gives both, as in `Duration (gpu__time_duration.sum)`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name
            .strip_suffix(')')
            .and_then(|name| name.rsplit_once('('))
            .map_or(name, |(_, name)| name);
        METRICS
            .iter()
            .find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)))
            .map(|m| m.0)
    }
}

impl Launches {
    pub fn read(&mut self, table: &Table) {
        let launches = if table.has(Field::Name) {
            from_rows(table)
        } else {
            from_nvprof_text(table.body)
        };
        self.add_run(launches);
    }

    pub fn add_run(&mut self, launches: Vec<Launch>) {
        self.repeats.start_table();
        for launch in launches {
            let figures: Vec<_> = launch
                .values
                .iter()
                .map(|(_, value)| value.to_bits())
                .collect();
            if !self.repeats.is_repeat(&launch.record.name, figures) {
                self.rounded_sizes |= launch.rounded_sizes;
                self.records.push(launch.finish());
            }
        }
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Vec<KernelRecord> {
        if self.rounded_sizes {
            notes.push(
                "ncu rounded shared memory to 10 bytes. `--print-units base` gives exact sizes."
                    .into(),
            );
        }
        self.records
    }
}

impl Launch {
    /// `capability` is as in `8.6`.
    pub fn new(
        name: &str,
        calls: u64,
        grid: Option<[u64; 3]>,
        block: Option<[u32; 3]>,
        capability: &str,
    ) -> Self {
        let version = Quantity::new(capability, "").and_then(Quantity::decimal);
        let arch = version.map(|version| Arch::new((version * 10.0).round() as u32));
        let facts = Facts {
            launch: LaunchFacts {
                grid_shape: grid,
                block_shape: block,
                ..LaunchFacts::default()
            },
            timing: TimingFacts {
                calls: Some(calls),
                ..TimingFacts::default()
            },
            ..Facts::default()
        };
        Self {
            record: KernelRecord {
                name: name.into(),
                arch,
                facts,
                ..KernelRecord::default()
            },
            ..Self::default()
        }
    }

    /// The first value of a metric stands, since later sections reuse labels.
    pub fn set(&mut self, metric: Metric, mean: Option<Quantity>, range: [Option<Quantity>; 2]) {
        let (Some(mean), None) = (mean, self.get(metric)) else {
            return;
        };
        let value = match metric {
            Metric::Duration if mean.has_unit() => mean.nanoseconds(),
            Metric::Duration => None,
            Metric::StaticShared | Metric::DynamicShared if mean.is_rounded_size() => {
                self.rounded_sizes = true;
                mean.bytes().map(roundest_size)
            }
            Metric::StaticShared
            | Metric::DynamicShared
            | Metric::Dram
            | Metric::DramRead
            | Metric::DramWritten => mean.bytes(),
            Metric::Cycles | Metric::BlockSize => mean.amount(),
            Metric::LoadConflicts | Metric::StoreConflicts | Metric::AllConflicts => mean.amount(),
            _ => mean.decimal(),
        };
        if metric == Metric::Duration && value.is_some() {
            let facts = &mut self.record.facts;
            let range = range.map(|end| {
                end.or((facts.timing.calls == Some(1)).then_some(mean))?
                    .nanoseconds()
            });
            [facts.timing.min_time_ns, facts.timing.max_time_ns] =
                range.map(|time| time.map(|time| time.round() as u64));
        }
        self.values.extend(value.map(|value| (metric, value)));
    }

    fn get(&self, metric: Metric) -> Option<f64> {
        self.values
            .iter()
            .find(|(known, _)| *known == metric)
            .map(|(_, value)| *value)
    }

    fn finish(self) -> KernelRecord {
        let known = self.record.facts.clone();
        let whole = |metric| self.get(metric).map(|value| value.round() as u64);
        let total = |mean: Option<f64>| Some((mean? * known.timing.calls? as f64).round() as u64);
        let dram = self
            .get(Metric::Dram)
            .or_else(|| Some(self.get(Metric::DramRead)? + self.get(Metric::DramWritten)?));
        let block_size = known.launch.block_shape.and_then(numbers::threads);
        let block_size = block_size
            .or_else(|| whole(Metric::BlockSize)?.try_into().ok())
            .filter(|&size| size > 0);
        let achieved = self
            .get(Metric::AchievedFraction)
            .map(|fraction| 100.0 * fraction);
        let by_access = [Metric::LoadConflicts, Metric::StoreConflicts]
            .into_iter()
            .filter_map(|metric| self.get(metric));
        let conflicts = self
            .get(Metric::AllConflicts)
            .or_else(|| by_access.reduce(|loads, stores| loads + stores));
        let facts = Facts {
            resources: ResourceFacts {
                registers: whole(Metric::Registers).and_then(|registers| registers.try_into().ok()),
                shared_bytes: whole(Metric::StaticShared),
                dynamic_shared_bytes: whole(Metric::DynamicShared),
                ..known.resources
            },
            launch: LaunchFacts {
                block_size,
                occupancy: block_size.and_then(|threads| self.occupancy(threads)),
                achieved_occupancy_percent: self.get(Metric::AchievedPercent).or(achieved),
                ..known.launch
            },
            timing: TimingFacts {
                total_time_ns: total(self.get(Metric::Duration)),
                cycles: total(self.get(Metric::Cycles)),
                ..known.timing
            },
            counters: CounterFacts {
                bank_conflicts: total(conflicts),
                dram_bytes: total(dram),
                l1_hit_percent: self.get(Metric::L1HitPercent),
                l2_hit_percent: self.get(Metric::L2HitPercent),
                ..known.counters
            },
        };
        KernelRecord {
            facts,
            ..self.record
        }
    }

    fn occupancy(&self, block_size: u32) -> Option<Occupancy> {
        let limit = |metric: &Metric| match *metric {
            Metric::BlockLimit(limiter) => Some((limiter, self.get(*metric)? as u32)),
            _ => None,
        };
        let limits: Vec<_> = METRICS
            .iter()
            .filter_map(|(metric, _)| limit(metric))
            .collect();
        let warps = self.get(Metric::TheoreticalWarps)?;
        let percent = self
            .get(Metric::TheoreticalPercent)
            .filter(|&percent| percent > 0.0)?;
        let occupancy = Occupancy::from_limits(
            &limits,
            block_size,
            (100.0 * warps / percent).round() as u32,
        );
        // Otherwise something that is not listed is the limit.
        occupancy.filter(|occupancy| f64::from(occupancy.warps_per_sm) == warps)
    }
}

/// Arrays are mostly sized in powers of two, so 4.10 Kbyte is 4,096 bytes.
fn roundest_size(bytes: f64) -> f64 {
    let printed = bytes.round() as u64;
    let sizes = printed.saturating_sub(5)..=printed.saturating_add(5);
    sizes
        .max_by_key(|size| size.trailing_zeros())
        .unwrap_or(printed) as f64
}

/// A table has a row per metric, or a row per launch with a column per metric.
fn from_rows(table: &Table) -> Vec<Launch> {
    let is_metric = |(place, title): (usize, &str)| {
        if !title.contains('_') {
            return None;
        }
        Some((place, Metric::named(title)?))
    };
    let titles = table.columns.iter().map(|column| column.title.as_str());
    let metric_columns: Vec<_> = titles.enumerate().filter_map(is_metric).collect();
    let mut launches = Vec::<Launch>::new();
    let mut places = FxHashMap::<String, usize>::default();
    table.for_each_row(|row| {
        let name = row.text(Field::Name);
        let has_figure = [Field::Launch, Field::Process, Field::Calls]
            .iter()
            .any(|&f| row.quantity(f).is_some());
        if name.is_empty()
            || !(has_figure
                || metric_columns
                    .iter()
                    .any(|&(place, _)| row.quantity_at(place).is_some()))
        {
            return ControlFlow::Continue(());
        }
        let mut place = launches.len();
        if table.has(Field::Metric) {
            let key = [
                Field::Launch,
                Field::Process,
                Field::Device,
                Field::Block,
                Field::Grid,
                Field::Name,
            ];
            place = *places
                .entry(key.map(|field| row.text(field)).join("\n"))
                .or_insert(place);
        }
        if place == launches.len() {
            launches.push(launch_of(row));
        }
        let launch = &mut launches[place];
        if let Some(metric) = Metric::named(row.text(Field::Metric)) {
            let value = |field| Quantity::new(row.text(field), row.text(Field::Unit));
            launch.set(
                metric,
                value(Field::Value).or(value(Field::Mean)),
                [Field::Min, Field::Max].map(value),
            );
        }
        for &(place, metric) in &metric_columns {
            launch.set(metric, row.quantity_at(place), [None; 2]);
        }
        ControlFlow::Continue(())
    });
    launches
}

fn launch_of(row: &Row) -> Launch {
    let calls = row
        .quantity(Field::Calls)
        .and_then(Quantity::count)
        .unwrap_or(1);
    let mut launch = Launch::new(
        row.text(Field::Name),
        calls,
        row.grid(),
        row.block(),
        row.text(Field::Capability),
    );
    launch.record.facts.timing.device = row.device().map(Into::into);
    launch
}

/// Here the kernel is a heading, over rows that start with calls and the metric and end with the
/// mean.
fn from_nvprof_text(body: &str) -> Vec<Launch> {
    let mut launches = Vec::new();
    for line in body.lines() {
        let mut words = line.split_whitespace();
        if let Some(name) = line.trim().strip_prefix("Kernel:") {
            launches.push(Launch::new(name.trim(), 1, None, None, ""));
        } else if let Some(launch) = launches.last_mut()
            && let Some(Ok(calls)) = words.next().map(str::parse)
            && let Some(name) = words
                .next()
                .filter(|name| name.contains('_') || *name == "ipc")
        {
            launch.record.facts.timing.calls = Some(calls);
            if let Some(metric) = Metric::named(name) {
                launch.set(
                    metric,
                    words.next_back().and_then(|mean| Quantity::new(mean, "")),
                    [None; 2],
                );
            }
        }
    }
    launches
}
