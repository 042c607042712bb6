//! Sums launches by kernel as they are read, since a trace can have millions.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use base::Arch;
use rustc_hash::{FxHashMap, FxHashSet};

use super::timeline::Timeline;
use super::{Activity, Trace};
use crate::{Facts, Format, KernelRecord, LaunchFacts, Profile, ResourceFacts, TimingFacts};

/// Real programs have a few thousand.
const MAX_SETUPS: usize = 50_000;
const MAX_NAME_BYTES: usize = 32 << 20;
/// Further GPUs have no part in the idle time.
const MAX_TIMELINES: usize = 16;

pub const EMPTY: &str = "The trace is empty: it holds no kernel launch.";

#[derive(Default)]
pub struct Tally {
    names: Vec<String>,
    numbers: FxHashMap<String, usize>,
    name_bytes: usize,
    /// By the kernel's number. Autotuned variants share a name, and their setups tell them apart.
    sums: FxHashMap<(usize, Setup), Launches>,
    /// How many launches of a kernel have no time, and the first one's setup.
    untimed: BTreeMap<usize, (u64, Setup)>,
    /// Some launch or copy is missing from the timelines, so they would show too much idle time.
    pub has_gaps: bool,
    timelines: BTreeMap<GpuId, Timeline>,
    copy_ns: u64,
    /// What the shares are of, where the kernels and copies that were read are not all.
    pub gpu_time_ns: Option<u64>,
    /// By their numbers in the trace.
    pub devices: BTreeMap<u32, Device>,
}

/// The ranks of a job may each see one GPU, and call it 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuId {
    /// 0 where all processes number the GPUs alike.
    pub process: u64,
    pub device: u32,
}

/// What decides a launch's occupancy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Setup {
    pub device: u32,
    pub block: Option<[u32; 3]>,
    pub registers: Option<u32>,
    pub static_shared_bytes: Option<u64>,
    pub dynamic_shared_bytes: Option<u64>,
    pub total_shared_bytes: Option<u64>,
}

/// One launch, or the sum of several.
#[derive(Debug, Clone, Copy, Default)]
pub struct Launches {
    pub calls: u64,
    pub total_ns: u64,
    /// Of the shortest and the longest.
    pub range_ns: Option<(u64, u64)>,
    /// The longest one's.
    pub grid: Option<[u64; 3]>,
    pub grids_differ: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Device {
    pub name: Option<String>,
    pub arch: Option<Arch>,
    pub sm_count: Option<u32>,
}

impl Tally {
    /// The number of the kernel with this name.
    pub fn kernel(&mut self, name: &str) -> Result<usize> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        let number = self.new_kernel(name)?;
        self.numbers.insert(name.into(), number);
        Ok(number)
    }

    /// One that is kept apart from all others of its name.
    pub fn new_kernel(&mut self, name: &str) -> Result<usize> {
        ensure!(!name.is_empty(), "it is damaged: a kernel has no name");
        self.name_bytes += name.len();
        ensure!(
            self.name_bytes <= MAX_NAME_BYTES,
            "its kernels' names are longer than the limit of 32 MiB in all"
        );
        self.names.push(name.into());
        Ok(self.names.len() - 1)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn add(&mut self, kernel: usize, setup: Setup, launches: Launches) -> Result<()> {
        self.sums
            .entry((kernel, setup))
            .and_modify(|sum| sum.add(launches))
            .or_insert(launches);
        ensure!(
            self.sums.len() <= MAX_SETUPS,
            "it has more than the limit of 50,000 different kernels and blocks"
        );
        Ok(())
    }

    /// CUPTI leaves a launch's times at 0 where it has no room to take them.
    pub fn add_untimed(&mut self, kernel: usize, setup: Setup) {
        self.untimed.entry(kernel).or_insert((0, setup)).0 += 1;
        self.has_gaps = true;
    }

    pub fn add_copy(&mut self, duration_ns: u64) {
        self.copy_ns = self.copy_ns.saturating_add(duration_ns);
    }

    /// For kernels and copies alike.
    pub fn mark_busy(&mut self, gpu: GpuId, start_ns: u64, duration_ns: u64) {
        if self.timelines.len() < MAX_TIMELINES || self.timelines.contains_key(&gpu) {
            let timeline = self.timelines.entry(gpu).or_default();
            timeline.add(start_ns, start_ns.saturating_add(duration_ns));
        }
    }

    /// The time of all kernels and copies so far.
    pub fn counted_ns(&self) -> u64 {
        self.sums
            .values()
            .map(|sum| sum.total_ns)
            .fold(self.copy_ns, u64::saturating_add)
    }

    /// `if_empty` tells how to record kernels with this tool.
    pub fn finish(self, format: Format, if_empty: &str) -> Profile {
        let gpu_time_ns = self.gpu_time_ns.unwrap_or_else(|| self.counted_ns());
        let mut sums: Vec<_> = self.sums.into_iter().collect();
        let timed: FxHashSet<_> = sums.iter().map(|((kernel, _), _)| *kernel).collect();
        for (&kernel, &(_, setup)) in &self.untimed {
            if !timed.contains(&kernel) {
                sums.push(((kernel, setup), Launches::default()));
            }
        }
        sums.sort_unstable_by_key(|(key, _)| *key);
        let mut profile = Profile::new(format);
        for ((kernel, setup), launches) in sums {
            let device = self.devices.get(&setup.device).cloned().unwrap_or_default();
            let mut facts = facts(setup, launches, gpu_time_ns);
            facts.launch.sm_count = device.sm_count;
            facts.timing.device = device.name;
            let name = self.names[kernel].clone();
            let is_apart = self.numbers.get(&name) != Some(&kernel);
            let untimed = self.untimed.get(&kernel).map(|(count, _)| {
                format!("Its launches that the profiler did not time are left out: {count}.")
            });
            profile.kernels.push(KernelRecord {
                name,
                arch: device.arch,
                unit: if is_apart { kernel + 1 } else { 0 },
                facts,
                notes: untimed.into_iter().collect(),
                ..KernelRecord::default()
            });
        }
        if !self.untimed.is_empty() {
            let count: u64 = self.untimed.values().map(|(count, _)| count).sum();
            profile.notes.push(format!(
                "Launches that the profiler did not time are left out of its calls, times and \
                 shares: {count}. Record fewer steps."
            ));
        }
        if profile.kernels.is_empty() {
            profile.notes.push(format!("{EMPTY} {if_empty}"));
        }
        let activity = self
            .timelines
            .into_values()
            .map(Timeline::finish)
            .reduce(Activity::plus);
        profile.trace = Some(Trace {
            activity: if self.has_gaps { None } else { activity },
            copy_ns: self.copy_ns,
            ..Trace::default()
        });
        profile
    }
}

impl Launches {
    pub fn one(duration_ns: u64, grid: Option<[u64; 3]>) -> Self {
        Self {
            calls: 1,
            total_ns: duration_ns,
            range_ns: Some((duration_ns, duration_ns)),
            grid,
            grids_differ: false,
        }
    }

    pub fn several(calls: u64, total_ns: u64) -> Self {
        Self {
            calls,
            total_ns,
            range_ns: (calls == 1).then_some((total_ns, total_ns)),
            ..Self::default()
        }
    }

    fn add(&mut self, more: Self) {
        let ranges = self.range_ns.zip(more.range_ns);
        self.grids_differ |= more.grids_differ || self.grid != more.grid;
        if ranges.is_some_and(|(own, other)| other.1 > own.1) {
            self.grid = more.grid;
        }
        self.range_ns = ranges.map(|(own, other)| (own.0.min(other.0), own.1.max(other.1)));
        self.calls = self.calls.saturating_add(more.calls);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
    }
}

impl Activity {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            busy_ns: self.busy_ns.saturating_add(other.busy_ns),
            span_ns: self.span_ns.saturating_add(other.span_ns),
        }
    }
}

fn facts(setup: Setup, launches: Launches, gpu_time_ns: u64) -> Facts {
    let block_size = setup.block.and_then(crate::timing::threads);
    Facts {
        resources: ResourceFacts {
            registers: setup.registers,
            shared_bytes: setup.static_shared_bytes,
            dynamic_shared_bytes: setup.dynamic_shared_bytes,
            total_shared_bytes: setup.total_shared_bytes,
            ..ResourceFacts::default()
        },
        launch: LaunchFacts {
            block_size,
            block_shape: block_size.and(setup.block),
            grid_shape: if launches.grids_differ {
                None
            } else {
                launches.grid
            },
            grid_blocks: launches
                .grid
                .map(|grid| grid.into_iter().fold(1, u64::saturating_mul)),
            ..LaunchFacts::default()
        },
        timing: timing(launches, gpu_time_ns),
        ..Facts::default()
    }
}

fn timing(launches: Launches, gpu_time_ns: u64) -> TimingFacts {
    if launches.calls == 0 {
        return TimingFacts::default();
    }
    let share = 100.0 * launches.total_ns as f64 / gpu_time_ns as f64;
    TimingFacts {
        calls: Some(launches.calls),
        total_time_ns: Some(launches.total_ns),
        min_time_ns: launches.range_ns.map(|range| range.0),
        max_time_ns: launches.range_ns.map(|range| range.1),
        time_share_percent: (gpu_time_ns > 0).then(|| share.min(100.0)),
        ..TimingFacts::default()
    }
}
