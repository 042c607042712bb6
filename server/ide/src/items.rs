//! Profiles and kernels as the JSON output and the protocol's own requests give them.

use std::cmp::Reverse;

use analysis::compilation::{Compiled, Freshness};
use analysis::evidence::Candidate;
use analysis::join::Match;
use analysis::kernel::{Assumptions, Kernel};
use analysis::run::total;
use base::{Line, names};
use ptx::Function;
use serde::Serialize;
use serde_json::Value;

use super::advice::coverage::Coverage;
use super::advice::limit;
use super::estimate_words::Shown;
use super::projection::hint::caveat;
use super::provenance::{self, PassedOverItem};
use super::{View, hottest, kernel_words, launch_choice, words};

pub use super::kernel_item::{KernelItem, SourceItem};
pub use super::line_item::{LineItem, SourcePlace};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ProfileItem {
    pub path: String,
    pub format: &'static str,
    #[serde(rename = "match")]
    pub quality: Option<Match>,
    pub coverage: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    pub notes: Vec<String>,
}

pub type Rank = (
    Reverse<(Option<(Option<u64>, Option<u64>)>, Option<u64>)>,
    Option<Line>,
);

/// An unknown value is left out, never written as null.
pub fn without_unknowns(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

/// One item for each entry and architecture, the slowest first.
pub fn kernels(view: &View, keep: impl Fn(&Function) -> bool) -> Vec<KernelItem> {
    let mut items = Vec::new();
    for entry in view.entries().filter(|entry| keep(entry)) {
        let mut item = KernelItem::of_entry(view, entry);
        let other_archs = if view.settings.arch.is_none() {
            item.kernel.other_archs.clone()
        } else {
            Vec::new()
        };
        if !other_archs.is_empty() {
            item.kernel.other_archs.clear();
            item.notes = kernel_words::notes(&item.kernel);
        }
        let line = item.line;
        items.push(item);
        for arch in other_archs {
            let kernel = view.kernel_assuming(
                entry,
                &Assumptions {
                    arch: Some(arch),
                    ..launch_choice::assumptions(view, entry)
                },
            );
            items.push(KernelItem {
                line,
                ..KernelItem::new(Kernel {
                    other_archs: Vec::new(),
                    ..kernel
                })
            });
        }
    }
    // A dump repeats an entry in each module. The measured copy stays.
    let mut seen = rustc_hash::FxHashSet::default();
    items.sort_by_key(|item| item.cost.is_none());
    items.retain(|item| seen.insert((item.name.clone(), item.arch)));
    items.sort_by_cached_key(KernelItem::rank);
    items
}

impl ProfileItem {
    pub fn new(candidate: &Candidate) -> Self {
        let fit = candidate.fit.as_ref();
        Self {
            path: candidate.recording.path.display().to_string(),
            format: candidate.recording.profile.format.id,
            quality: fit.map(|fit| fit.quality),
            coverage: fit.and_then(|fit| fit.coverage),
            stale: fit.is_some_and(|fit| fit.is_stale),
            notes: provenance::remarks(candidate),
        }
    }
}

pub fn rank(kernel: &Kernel, cost: Option<u64>, line: Option<Line>) -> Rank {
    (Reverse((hottest::time(kernel), cost)), line)
}

/// The signature of a kernel, and its name for a list.
pub fn shown_names(symbol: &str) -> [String; 2] {
    [
        names::signature(symbol).into(),
        words::kernel_name(symbol, 60),
    ]
}

impl KernelItem {
    /// Sorts the slowest first.
    pub fn rank(&self) -> Rank {
        rank(&self.kernel, self.cost, self.line)
    }

    /// With its line in the source file that it was compiled from.
    pub fn in_source(mut self, compiled: &Compiled) -> Self {
        self.line = compiled
            .kernel(&self.name)
            .and_then(|kernel| Some(kernel.definition.as_ref()?.name_line));
        if let Some(configuration) = compiled.compilation.configuration() {
            self.warps = configuration.warps;
            self.stages = configuration.stages;
        }
        self.notes
            .extend(caveat(compiled.freshness).map(String::from));
        self.stale |= compiled.freshness != Freshness::Current;
        self
    }

    pub fn set_coverage(&mut self, coverage: Option<&Coverage>) {
        self.accesses = coverage.map(|coverage| coverage.accesses);
        self.judged_accesses = coverage.map(|coverage| coverage.judged);
    }

    pub fn of_entry(view: &View, entry: &Function) -> Self {
        let cost = view.kernel_cost(entry);
        Self {
            line: Some(view.document.line_at(entry.name_range.start)),
            cost: cost.map(|cost| cost.cost),
            unattributed_cost: cost
                .map(|cost| total(cost.unattributed.iter().map(|bucket| bucket.1))),
            ..Self::new(view.kernel(entry))
        }
    }

    pub fn new(kernel: Kernel) -> Self {
        Self::named(shown_names(&kernel.name), kernel)
    }

    pub fn named([display_name, short_name]: [String; 2], kernel: Kernel) -> Self {
        let facts = &kernel.facts;
        Self {
            name: kernel.name.clone(),
            display_name,
            short_name,
            line: None,
            arch: kernel.arch,
            registers: facts.resources.registers,
            shared_bytes: facts.resources.shared_bytes,
            dynamic_shared_bytes: facts.resources.dynamic_shared_bytes,
            stack_bytes: facts.resources.stack_bytes,
            cumulative_stack_bytes: facts.resources.cumulative_stack_bytes,
            unknown_stack: facts.resources.unknown_stack,
            spill_store_bytes: facts.resources.spill_store_bytes,
            spill_load_bytes: facts.resources.spill_load_bytes,
            block_size: facts.launch.block_size,
            configuration: None,
            warps: None,
            stages: None,
            occupancy: facts.launch.occupancy.clone(),
            achieved_occupancy_percent: facts.launch.achieved_occupancy_percent,
            calls: facts.timing.calls,
            total_time_ns: facts.timing.total_time_ns,
            cycles: facts.timing.cycles,
            dram_bytes: facts.counters.dram_bytes,
            bank_conflicts: facts.counters.bank_conflicts,
            cost: None,
            unattributed_cost: None,
            accesses: None,
            judged_accesses: None,
            stale: kernel.is_time_stale,
            sources: kernel
                .provenance
                .iter()
                .cloned()
                .map(|(source, figures)| SourceItem { source, figures })
                .collect(),
            passed_over: PassedOverItem::list(&kernel.passed_over),
            busiest: limit::busiest(&kernel),
            limit: limit::sentence(&kernel),
            estimate: Shown::new(&kernel).map(|shown| shown.item()),
            second_opinions: facts.counters.rule_results.clone(),
            summary: kernel_words::summary(&kernel),
            notes: kernel_words::notes(&kernel),
            kernel,
        }
    }
}
