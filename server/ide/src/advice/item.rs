//! One piece of advice, and the order of many.

use std::sync::Arc;

use base::{Line, names};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::findings::Fault;
use crate::items::SourcePlace;
use crate::words;

/// A smaller saving is lost in the spread between runs.
pub const MIN_SAVING: f64 = 0.02;

#[derive(Debug, Clone, Serialize)]
pub struct Advice {
    pub kind: Kind,
    pub kernel: Arc<str>,
    pub basis: Basis,
    /// The text that `line` counts in, where a report has several.
    pub file: Option<String>,
    pub line: Option<Line>,
    pub source: Option<SourcePlace>,
    pub offset: Option<u64>,
    /// An estimate, as a share of the kernel's time.
    pub saving: Option<f64>,
    pub message: String,
    pub cure: String,
    /// Index into the program's texts.
    #[serde(skip)]
    pub text: Option<usize>,
    /// Tells apart the kernels of one report, also those of one name.
    #[serde(skip)]
    pub build: usize,
    /// Every PTX line of the fault.
    #[serde(skip)]
    pub lines: Vec<Line>,
    /// Stands in for the saving when items are ranked, and is never shown.
    #[serde(skip)]
    pub urgency: f64,
    /// The kernel's nanoseconds, or else its cycles.
    #[serde(skip)]
    pub time: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Kind {
    Launch,
    DebugBuild,
    BankConflicts,
    Coalescing,
    Divergence,
    Occupancy,
    SmallGrid,
    Tail,
    Spills,
    LocalMemory,
    Fp64,
    SlowMath,
    Atomics,
    LoadLatency,
    Barriers,
    CompilerWarning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Measured,
    Predicted,
    Compiler,
}

impl Advice {
    /// As in `saves about 30%`.
    pub fn saving_text(&self) -> Option<String> {
        let saving = self.saving?;
        Some(if saving < MIN_SAVING {
            "saves next to nothing".into()
        } else {
            format!("saves about {}", words::share(saving))
        })
    }

    /// The saving, or else what the item rests on.
    pub fn worth_text(&self) -> String {
        let basis = match self.basis {
            Basis::Measured => "measured, saving unknown",
            Basis::Predicted => "predicted, not measured",
            Basis::Compiler => "known from the build",
        };
        self.saving_text().unwrap_or_else(|| basis.into())
    }

    /// As in `bank-conflicts, saves about 30%`.
    pub fn headline(&self) -> String {
        format!("{}, {}", self.kind.name(), self.worth_text())
    }

    pub fn is_negligible(&self) -> bool {
        self.saving.is_some_and(|saving| saving < MIN_SAVING)
    }

    /// Higher is better. A kernel that was never timed comes after all that were.
    fn worth(&self) -> (bool, bool, bool, bool, f64) {
        let gain = self.saving.unwrap_or(self.urgency) * self.time.unwrap_or(1) as f64;
        (
            self.kind == Kind::Launch,
            self.kind == Kind::DebugBuild,
            !self.is_negligible(),
            self.time.is_some(),
            gain,
        )
    }
}

impl Kind {
    pub fn of(fault: Fault) -> Self {
        match fault {
            Fault::BankConflict => Self::BankConflicts,
            Fault::Uncoalesced => Self::Coalescing,
            Fault::Divergence => Self::Divergence,
        }
    }

    /// As the JSON output has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::DebugBuild => "debug-build",
            Self::BankConflicts => "bank-conflicts",
            Self::Coalescing => "coalescing",
            Self::Divergence => "divergence",
            Self::Occupancy => "occupancy",
            Self::SmallGrid => "small-grid",
            Self::Tail => "tail",
            Self::Spills => "spills",
            Self::LocalMemory => "local-memory",
            Self::Fp64 => "fp64",
            Self::SlowMath => "slow-math",
            Self::Atomics => "atomics",
            Self::LoadLatency => "load-latency",
            Self::Barriers => "barriers",
            Self::CompilerWarning => "compiler-warning",
        }
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

/// Keeps the first of the items that several builds of a kernel have for one fault: its template
/// instances, architectures or configurations.
pub fn merge_builds(ranked: Vec<Advice>) -> Vec<Advice> {
    let mut merged = Vec::<(Advice, Vec<usize>)>::new();
    let mut by_fault = FxHashMap::<_, Vec<usize>>::default();
    for item in ranked {
        // Without a place, only equal words show that two instances have the same fault.
        let place = item
            .source
            .as_ref()
            .map(|place| (place.file.clone(), place.line));
        let name = names::without_template_arguments(&names::qualified_name(&item.kernel));
        let words = if place.is_none() && item.kind != Kind::Spills {
            item.message.clone()
        } else {
            String::new()
        };
        let alike = by_fault
            .entry((item.kind.name(), name, place, words))
            .or_default();
        match alike
            .iter()
            .find(|&&index| !merged[index].1.contains(&item.build))
        {
            Some(&index) => merged[index].1.push(item.build),
            None => {
                alike.push(merged.len());
                let builds = vec![item.build];
                merged.push((item, builds));
            }
        }
    }
    let with_count = |(mut item, builds): (Advice, Vec<usize>)| {
        if builds.len() > 1 {
            item.message += &format!(" {} builds of this kernel have this fault.", builds.len());
        }
        item
    };
    merged.into_iter().map(with_count).collect()
}

/// By the time saved. A launch that fails is said first, then a debug build, and that once.
pub fn rank(advice: &mut Vec<Advice>) {
    advice.sort_by(|a, b| {
        b.worth()
            .partial_cmp(&a.worth())
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    advice
        .dedup_by(|later, first| later.kind == Kind::DebugBuild && first.kind == Kind::DebugBuild);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::fixture::bare;

    #[test]
    fn a_small_share_of_a_long_kernel_outranks_a_large_share_of_a_short_one() {
        let item = |kind, saving, time| Advice {
            saving,
            time,
            ..bare("").item(kind, Basis::Measured, "", "")
        };
        let mut advice = vec![
            item(Kind::Coalescing, Some(0.01), Some(1_000_000)),
            item(Kind::Spills, None, None),
            item(Kind::Fp64, Some(0.9), Some(100)),
            item(Kind::DebugBuild, None, Some(1)),
            item(Kind::BankConflicts, Some(0.1), Some(10_000)),
            item(Kind::DebugBuild, None, Some(2)),
        ];
        rank(&mut advice);
        let kinds: Vec<_> = advice.iter().map(|item| item.kind.name()).collect();
        assert_eq!(
            kinds,
            [
                "debug-build",
                "bank-conflicts",
                "fp64",
                "spills",
                "coalescing"
            ]
        );
    }
}
