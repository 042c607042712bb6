//! Named metrics per launch: ncu's details and raw pages, and nvprof's `--metrics`.

use std::ops::ControlFlow;

use base::{Arch, Occupancy};
use rustc_hash::FxHashMap;

use super::fields::Field;
use super::metric_names::{METRICS, Metric};
use super::numbers::{self, Quantity};
use super::table::{Row, Table};
use super::{Repeats, throughput};
use crate::namesakes::unnamed_kernel;
use crate::{CountGap, CounterFacts, Facts, KernelRecord, LaunchFacts, ResourceFacts, TimingFacts};

#[derive(Default)]
pub struct Launches {
    launches: Vec<Launch>,
    repeats: Repeats,
}

/// One launch, or the mean of `calls` launches.
#[derive(Default)]
pub struct Launch {
    record: KernelRecord,
    values: Vec<(Metric, f64)>,
    /// Those that ncu could not measure, and prints as "not a number".
    failed: Vec<Metric>,
    /// The breakdown of its throughput, in percent.
    parts: Vec<(String, f64)>,
    rounded_sizes: bool,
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
                self.launches.push(launch);
            }
        }
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Vec<KernelRecord> {
        if self.launches.iter().any(|launch| launch.rounded_sizes) {
            notes.push(
                "ncu rounded shared memory to 10 bytes. `--print-units base` gives exact sizes."
                    .into(),
            );
        }
        let mut kernels = FxHashMap::<String, Failures>::default();
        for launch in &self.launches {
            let kernel = kernels.entry(launch.record.name.clone()).or_default();
            kernel.add(launch);
        }
        let mut records = Vec::new();
        for mut launch in self.launches {
            let kernel = &kernels[&launch.record.name];
            if launch.has_failed() && kernel.has_sound_launch {
                continue;
            }
            // A sum over some of the launches would pass for that of all.
            launch
                .values
                .retain(|(metric, _)| !kernel.totals.contains(metric));
            let mut record = launch.finish();
            if kernel.has_sound_launch && kernel.launches > 0 {
                let count = kernel.launches;
                let note =
                    format!("Its launches that ncu could not measure are left out: {count}.");
                record.notes.push(note);
            }
            records.push(record);
        }
        records
    }
}

/// What ncu could not measure of one kernel.
#[derive(Default)]
struct Failures {
    launches: usize,
    has_sound_launch: bool,
    /// Those that some sound launch lacks.
    totals: Vec<Metric>,
}

impl Failures {
    fn add(&mut self, launch: &Launch) {
        if launch.has_failed() {
            self.launches += 1;
            return;
        }
        self.has_sound_launch = true;
        for metric in &launch.failed {
            if metric.is_total() && !self.totals.contains(metric) {
                self.totals.push(*metric);
            }
        }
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

    /// It is kept apart from all others, since nothing says whose it is.
    pub fn unnamed(number: usize) -> Self {
        Self::new(&unnamed_kernel(number), 1, None, None, "")
    }

    /// False for a label that means nothing here. `range` has the cells of the least and the most.
    pub fn set_by_label(&mut self, label: &str, mean: &str, unit: &str, range: [&str; 2]) -> bool {
        if let Some(metric) = Metric::named(label) {
            self.set(metric, mean, unit, range);
        } else if let Some(part) = throughput::part_named(label) {
            let percent = Quantity::new(mean, unit).and_then(Quantity::percent);
            self.parts.extend(percent.map(|percent| (part, percent)));
        } else {
            return false;
        }
        true
    }

    /// The first value of a metric stands, since later sections reuse labels.
    pub fn set(&mut self, metric: Metric, mean: &str, unit: &str, range: [&str; 2]) {
        if numbers::is_not_a_number(mean) && !self.failed.contains(&metric) {
            self.failed.push(metric);
        }
        let (Some(mean), None) = (Quantity::new(mean, unit), self.get(metric)) else {
            return;
        };
        let range = range.map(|cell| Quantity::new(cell, unit));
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
            Metric::Cycles | Metric::BlockSize | Metric::GridSize => mean.amount(),
            Metric::Throughput(_) | Metric::MemoryThroughput => mean.percent(),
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

    fn has_failed(&self) -> bool {
        self.failed.contains(&Metric::Duration) && self.get(Metric::Duration).is_none()
    }

    fn finish(mut self) -> KernelRecord {
        if self.has_failed() {
            self.record.gaps.counts = Some(CountGap::LaunchFailed);
            let note = self.record.gaps.note(&self.record.name);
            self.record.notes.extend(note);
        }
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
                grid_blocks: whole(Metric::GridSize),
                sm_count: whole(Metric::Sms).and_then(|sms| sms.try_into().ok()),
                waves_per_sm: self.get(Metric::Waves),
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
                utilisation: throughput::utilisation(|metric| self.get(metric), &self.parts),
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
        // ncu prints other tables between the rows, such as that of NUMA nodes.
        let is_foreign = table.has(Field::Process) && row.quantity(Field::Process).is_none()
            || name.starts_with(|first: char| first.is_ascii_digit());
        if name.is_empty()
            || is_foreign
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
        let mean = row.text(if table.has(Field::Value) {
            Field::Value
        } else {
            Field::Mean
        });
        let range = [Field::Min, Field::Max].map(|field| row.text(field));
        launch.set_by_label(row.text(Field::Metric), mean, row.text(Field::Unit), range);
        for &(place, metric) in &metric_columns {
            launch.set(metric, row.text_at(place), row.unit_at(place), [""; 2]);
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
                launch.set(metric, words.next_back().unwrap_or(""), "", [""; 2]);
            }
        }
    }
    launches
}
