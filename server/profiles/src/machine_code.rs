//! A kernel's machine code, with what a launch counted on each instruction.
//!
//! An address leads to a place in a cubin, a place may have a PTX line, and it may have a source
//! line.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base::{Line, SourceFile};
use rustc_hash::FxHashSet;
use sass::cubin::{CodeAddress, Cubin, Function};

use super::{Accesses, Detail, Row, StallReason};

#[derive(Debug, Clone, PartialEq)]
pub struct MachineCode {
    pub cubin: Arc<Cubin>,
    /// Index into the cubin's functions.
    pub kernel: usize,
    /// For each of the cubin's PTX texts, its index among the profile's modules.
    pub modules: Arc<[usize]>,
    pub counters: Counters,
}

/// A metric with a value for each instruction.
#[derive(Debug, Clone, PartialEq)]
pub enum Counter {
    Samples,
    Stall(StallReason),
    WarpInstructions,
    ThreadInstructions,
    /// Without the threads that a predicate turned off. The only form before 2022.
    TrueThreadInstructions,
    SharedPasses,
    FewestSharedPasses,
    GlobalSectors,
    FewestGlobalSectors,
    LocalSectors,
    DivergentBranches,
    /// 1 for each instruction that the divergent branches list, whether or not it split.
    IsBranch,
}

/// Kept by counter and without zeros, which takes a fraction of the memory of a row for each
/// instruction.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counters {
    /// A missing place is 0; a missing series is unknown.
    pub series: Vec<(Counter, Vec<(CodeAddress, u64)>)>,
    /// The instructions that the profiler's own findings point at, with their titles.
    pub markers: Vec<(CodeAddress, Arc<str>)>,
}

/// Where samples fell that belong to no PTX line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unattributed {
    /// A routine that the compiler added.
    Helper {
        job: HelperJob,
        symbol: String,
    },
    /// The kernel's own code.
    KernelWithoutLines,
    FunctionWithoutLines {
        symbol: String,
    },
    NotInReport,
    /// PTX lines that lie in no function.
    OutsideFunctions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HelperJob {
    Division,
    Remainder,
    SquareRoot,
    Reciprocal,
    Other,
}

impl MachineCode {
    pub fn new(
        cubin: Arc<Cubin>,
        kernel: usize,
        modules: Arc<[usize]>,
        counters: Counters,
    ) -> Self {
        Self {
            cubin,
            kernel,
            modules,
            counters,
        }
    }

    pub fn is_counted(&self) -> bool {
        self.counters
            .places()
            .any(|place| place != CodeAddress::UNKNOWN)
    }

    pub fn has_ptx_lines(&self) -> bool {
        self.cubin.line_at(self.function().place).is_some()
    }

    pub fn has_source_lines(&self) -> bool {
        !self.cubin.source_at(self.function().place).is_empty()
    }

    /// Those that its counted instructions came from.
    pub fn source_files(&self) -> FxHashSet<Arc<SourceFile>> {
        let places: FxHashSet<_> = self.counters.places().collect();
        let chains = places.into_iter().flat_map(|it| self.cubin.source_at(it));
        chains.map(|(file, _)| file).collect()
    }

    pub fn function(&self) -> &Function {
        &self.cubin.functions()[self.kernel]
    }

    /// The kernel, then the functions of the other sections that hold these places, which are in
    /// order.
    pub fn functions_with(&self, places: impl Iterator<Item = CodeAddress>) -> Vec<&Function> {
        let elsewhere = places.filter(|place| place.section() != self.function().place.section());
        let mut functions = vec![self.function()];
        functions.extend(elsewhere.filter_map(|place| self.cubin.outermost_at(place)));
        functions.dedup_by_key(|function| function.place);
        functions
    }

    /// The index of the profile's module, and the line in it.
    pub fn ptx_line(&self, place: CodeAddress) -> Option<(usize, Line)> {
        let at = self.cubin.line_at(place)?;
        Some((*self.modules.get(at.text)?, at.line))
    }
}

impl Counters {
    /// Of several launches of one cubin.
    pub fn sum<'a>(launches: impl Iterator<Item = &'a Self>) -> Self {
        let mut sums = Vec::<(Counter, BTreeMap<CodeAddress, u64>)>::new();
        let mut markers = BTreeSet::new();
        for launch in launches {
            markers.extend(launch.markers.iter().cloned());
            for (counter, values) in &launch.series {
                let index = sums
                    .iter()
                    .position(|(known, _)| known == counter)
                    .unwrap_or_else(|| {
                        sums.push((counter.clone(), BTreeMap::new()));
                        sums.len() - 1
                    });
                for &(place, value) in values {
                    let sum = sums[index].1.entry(place).or_default();
                    *sum = sum.saturating_add(value);
                }
            }
        }
        let series = sums
            .into_iter()
            .map(|(counter, values)| (counter, values.into_iter().collect()))
            .collect();
        Self {
            series,
            markers: markers.into_iter().collect(),
        }
    }

    /// Those that have any count, some several times.
    pub fn places(&self) -> impl Iterator<Item = CodeAddress> {
        self.series
            .iter()
            .flat_map(|(_, values)| values)
            .map(|&(place, _)| place)
    }

    /// `None` if the launch was not sampled.
    pub fn samples(&self) -> Option<u64> {
        let is_counted = self.has(&Counter::Samples);
        let counts_samples = |counter: &Counter| match counter {
            Counter::Stall(_) => !is_counted,
            other => *other == Counter::Samples,
        };
        let series = self
            .series
            .iter()
            .filter(|(counter, _)| counts_samples(counter));
        let sum = |values: &[(CodeAddress, u64)]| {
            values
                .iter()
                .map(|&(_, value)| value)
                .fold(0, u64::saturating_add)
        };
        series
            .map(|(_, values)| sum(values))
            .reduce(u64::saturating_add)
    }

    /// The same counts at other places.
    pub fn moved(&self, mut to: impl FnMut(CodeAddress) -> CodeAddress) -> Self {
        let mut moved = self.clone();
        moved
            .series
            .iter_mut()
            .flat_map(|(_, values)| values)
            .for_each(|(place, _)| *place = to(*place));
        moved
            .markers
            .iter_mut()
            .for_each(|(place, _)| *place = to(*place));
        moved
    }

    pub fn has(&self, counter: &Counter) -> bool {
        self.series.iter().any(|(known, _)| known == counter)
    }

    /// A row, with no line, for each instruction that has any count.
    pub fn rows(&self) -> BTreeMap<CodeAddress, Row> {
        let mut tallies = rustc_hash::FxHashMap::<CodeAddress, Tally>::default();
        for (counter, values) in &self.series {
            for &(place, value) in values {
                tallies.entry(place).or_default().add(counter, value);
            }
        }
        for (place, title) in &self.markers {
            if let Some(tally) = tallies.get_mut(place) {
                tally.detail.markers.push(title.clone());
            }
        }
        let samples_counted = self.has(&Counter::Samples);
        tallies
            .into_iter()
            .map(|(place, tally)| (place, tally.row(samples_counted)))
            .collect()
    }
}

impl Unattributed {
    /// For code in this function of a kernel's cubin.
    pub(crate) fn of(function: Option<&Function>, kernel: &Function) -> Self {
        let Some(function) = function else {
            return Self::NotInReport;
        };
        let symbol = function.own_name().into();
        match HelperJob::of(function) {
            _ if kernel.place == function.place => Self::KernelWithoutLines,
            Some(job) => Self::Helper { job, symbol },
            None => Self::FunctionWithoutLines { symbol },
        }
    }
}

impl HelperJob {
    /// `None` for a function that the compiler did not add.
    pub fn of(function: &Function) -> Option<Self> {
        const JOBS: [(&str, HelperJob); 4] = [
            ("_div", HelperJob::Division),
            ("_rem", HelperJob::Remainder),
            ("sqrt", HelperJob::SquareRoot),
            ("rcp", HelperJob::Reciprocal),
        ];
        let name = function.own_name();
        let is_helper = name.starts_with("__cuda_") || name.starts_with("__internal_");
        is_helper.then(|| {
            JOBS.iter()
                .find(|(part, _)| name.contains(part))
                .map_or(Self::Other, |&(_, job)| job)
        })
    }
}

#[derive(Default)]
struct Tally {
    samples: u64,
    true_threads: u64,
    detail: Box<Detail>,
}

impl Tally {
    fn add(&mut self, counter: &Counter, value: u64) {
        let detail = &mut self.detail;
        let total = match counter {
            Counter::Stall(reason) => return detail.add_stall(reason, value),
            Counter::Samples => &mut self.samples,
            Counter::WarpInstructions => &mut detail.warp_instructions,
            Counter::ThreadInstructions => &mut detail.thread_instructions,
            Counter::TrueThreadInstructions => &mut self.true_threads,
            Counter::SharedPasses => &mut detail.shared.actual,
            Counter::FewestSharedPasses => &mut detail.shared.fewest,
            Counter::GlobalSectors => &mut detail.global.actual,
            Counter::FewestGlobalSectors => &mut detail.global.fewest,
            Counter::LocalSectors => &mut detail.local_sectors,
            Counter::DivergentBranches => &mut detail.divergent_branches,
            Counter::IsBranch => &mut detail.branch_instructions,
        };
        *total = total.saturating_add(value);
    }

    /// Reports without a sample count have the stall reasons, which add up to it.
    fn row(self, samples_counted: bool) -> Row {
        let mut detail = self.detail;
        let stalled = detail
            .stalls
            .iter()
            .map(|(_, samples)| *samples)
            .fold(0, u64::saturating_add);
        let warps = detail.warp_instructions;
        for accesses in [&mut detail.shared, &mut detail.global] {
            // A warp whose lanes are all predicated off counts as an execution, but makes no
            // access.
            let at_most = if accesses.fewest > 0 {
                accesses.fewest.min(accesses.actual)
            } else {
                accesses.actual
            };
            *accesses = if at_most > 0 {
                Accesses {
                    warps: warps.min(at_most),
                    ..*accesses
                }
            } else {
                Accesses::default()
            };
        }
        detail.branch_instructions = detail
            .branch_instructions
            .min(warps.max(detail.divergent_branches));
        let executions = detail.thread_instructions.max(self.true_threads);
        // Lanes counted without the predicated ones would show a branch that no lane takes as
        // divergence.
        if detail.thread_instructions == 0 {
            detail.warp_instructions = 0;
        }
        let cost = if samples_counted {
            self.samples
        } else {
            stalled
        };
        Row {
            cost,
            executions,
            detail: Some(detail),
            ..Row::default()
        }
    }
}
