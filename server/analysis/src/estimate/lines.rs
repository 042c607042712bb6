//! The model's figures, summed on the statements that its instructions came from.

use std::collections::BTreeMap;

use model::code::{Class, InstructionId, KernelCode, Space};
use model::counts::Counts;
use model::time::Timing;

/// Of one instruction, or of all on a line.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LineCost {
    /// Of the kernel's time.
    pub share: f64,
    /// By threads.
    pub executions: f64,
    /// Of its slowest read.
    pub latency_cycles: Option<f64>,
    pub dram_bytes: f64,
    /// In sectors.
    pub global: AccessCost,
    /// In bank passes.
    pub shared: AccessCost,
    /// Made-up data steered one of its accesses.
    pub is_guessed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct AccessCost {
    pub warps: f64,
    pub actual: f64,
    pub fewest: f64,
}

impl LineCost {
    pub fn of(id: InstructionId, code: &KernelCode, counts: &Counts, timing: &Timing) -> Self {
        let own = &counts[id];
        let cost = &timing.costs[id.0];
        let space = match code.instruction(id).class {
            Class::Memory { space, .. } => Some(space),
            _ => None,
        };
        let in_space = |wanted: Space, actual: f64, fewest: f64| {
            // A generic access may go to the stack, whose sectors follow no address.
            if space != Some(wanted) {
                return AccessCost::default();
            }
            AccessCost {
                // A warp whose guard is off in every lane makes no access.
                warps: own.executions.min(fewest),
                actual,
                fewest,
            }
        };
        let is_in_memory =
            space.is_some_and(|it| !matches!(it, Space::Constant | Space::Parameter));
        Self {
            share: cost.share,
            executions: own.lanes,
            latency_cycles: cost.latency_cycles.filter(|_| is_in_memory),
            dram_bytes: cost.dram_bytes,
            global: in_space(Space::Global, own.sectors, own.ideal_sectors),
            shared: in_space(Space::Shared, own.passes, own.ideal_passes),
            is_guessed: space.is_some() && own.guessed > 0.0,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.share += other.share;
        // A thread that runs the line runs its instructions one after another.
        self.executions = self.executions.max(other.executions);
        let latencies = self.latency_cycles.into_iter().chain(other.latency_cycles);
        self.latency_cycles = latencies.reduce(f64::max);
        self.dram_bytes += other.dram_bytes;
        self.global.add(other.global);
        self.shared.add(other.shared);
        self.is_guessed |= other.is_guessed;
    }
}

impl AccessCost {
    fn add(&mut self, other: Self) {
        self.warps += other.warps;
        self.actual += other.actual;
        self.fewest += other.fewest;
    }
}

pub fn by_statement(
    code: &KernelCode,
    counts: &Counts,
    timing: &Timing,
) -> BTreeMap<usize, LineCost> {
    let mut lines = BTreeMap::<usize, LineCost>::new();
    // By the first instruction of each function, the statements that call it and how often.
    let mut calls = BTreeMap::<InstructionId, Vec<(usize, f64)>>::new();
    for (id, instruction) in code.iter() {
        if let Some((callee, statement)) = instruction.callee().zip(instruction.place.statement) {
            let callers = calls.entry(callee).or_default();
            callers.push((statement, counts[id].executions));
        }
    }
    for (id, instruction) in code.iter().filter(|(id, _)| counts[*id].executions > 0.0) {
        let cost = LineCost::of(id, code, counts, timing);
        if let Some(statement) = instruction.place.statement {
            lines.entry(statement).or_default().add(&cost);
        } else if let Some((_, callers)) = calls.range(..=id).next_back() {
            // The compiler's helpers, such as that of a division, have no lines of their own.
            let all: f64 = callers.iter().map(|(_, count)| count).sum();
            for &(statement, count) in callers.iter().filter(|(_, count)| *count > 0.0) {
                lines.entry(statement).or_default().share += cost.share * count / all;
            }
        }
    }
    lines
}
