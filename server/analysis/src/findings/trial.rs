//! What a cure saves: the time model before and after the cure is applied to a kernel's counts.

use std::borrow::Cow;
use std::sync::Arc;

use model::code::{Class, Instruction, InstructionId, KernelCode, Pipe, Space, Special, Transfer};
use model::counts::{Basis, Counts, InstructionCounts};
use model::launch::{Assumption, Launch};
use model::time::{Bound, Timing, time};
use profiles::{PipeLoad, Unit, Utilisation};

use super::relief;
use crate::estimate::KernelModel;

/// A kernel as the time model sees it.
pub struct Baseline {
    pub model: Arc<KernelModel>,
    pub timing: Timing,
    /// With each instruction's traffic written down, so that it changes only where a cure says so.
    counts: Counts,
    /// How busy a report found each unit.
    loads: Option<Utilisation>,
}

/// The same kernel, while a cure is applied to it.
pub struct Trial<'a> {
    pub code: Cow<'a, KernelCode>,
    pub counts: Counts,
    pub launch: Launch,
}

impl Baseline {
    pub fn new(model: Arc<KernelModel>, loads: Option<&Utilisation>) -> Self {
        let timing = model.estimate.clone();
        let mut counts = model.counts.clone();
        let warps = f64::from(model.launch.warps_per_block());
        for (own, cost) in counts.instructions.iter_mut().zip(&timing.costs) {
            own.l2_bytes = Some(cost.l2_bytes);
            own.dram_bytes = Some(cost.dram_bytes);
            let in_each_block = own.executions.min(model.launch.blocks());
            own.longest_executions
                .get_or_insert((own.executions / warps).max(in_each_block));
        }
        let loads = if model.is_measured() {
            loads.cloned()
        } else {
            None
        };
        Self {
            model,
            timing,
            counts,
            loads,
        }
    }

    /// Of a rewrite, as a share of the kernel's time. A report's loads only bound it. `None` if the
    /// GPU could not run the result.
    pub fn saving(&self, cure: impl FnOnce(&mut Trial)) -> Option<f64> {
        let after = self.time_with(cure)?;
        let most = self.loads.as_ref().map_or(1.0, |loads| {
            relief::at_most(loads, |load| self.part_left(load, &after))
        });
        Some(self.saved_by(&after).min(most))
    }

    /// Of ending waste that a report has counted. That saves at least the time that the waste kept
    /// a unit busy, also where the model finds another limit.
    pub fn saving_of_waste(&self, cure: impl FnOnce(&mut Trial)) -> Option<f64> {
        let after = self.time_with(cure)?;
        let modelled = self.saved_by(&after);
        Some(self.loads.as_ref().map_or(modelled, |loads| {
            relief::within_loads(loads, |load| self.part_left(load, &after), modelled)
        }))
    }

    fn time_with(&self, cure: impl FnOnce(&mut Trial)) -> Option<Timing> {
        let mut trial = Trial {
            code: Cow::Borrowed(&self.model.code),
            counts: self.counts.clone(),
            launch: self.model.launch.clone(),
        };
        cure(&mut trial);
        time(&trial.code, &trial.counts, &trial.launch, &self.model.gpu)
    }

    fn saved_by(&self, after: &Timing) -> f64 {
        (1.0 - after.time_ns / self.timing.time_ns).max(0.0)
    }

    /// A report knows better than the model how busy a pipe is. The model tells what part of that
    /// work is left.
    fn part_left(&self, load: &PipeLoad, after: &Timing) -> f64 {
        let work = |timing: &Timing| -> f64 {
            let bounds = bounds_of(load).iter();
            bounds.map(|&it| timing.bounds[it as usize]).sum()
        };
        let before = work(&self.timing);
        if before > 0.0 {
            work(after) / before
        } else {
            1.0
        }
    }

    pub fn code(&self) -> &KernelCode {
        &self.model.code
    }

    pub fn counts(&self, id: InstructionId) -> &InstructionCounts {
        &self.counts[id]
    }

    pub fn is_measured(&self) -> bool {
        self.counts.basis == Basis::Measured
    }

    /// The instructions of a kind that ever run.
    pub fn ids(&self, is_wanted: impl Fn(&Instruction) -> bool) -> Vec<InstructionId> {
        let all = self.code().iter();
        let wanted = all.filter(|&(id, it)| self.counts[id].executions > 0.0 && is_wanted(it));
        wanted.map(|(id, _)| id).collect()
    }

    pub fn sum(&self, ids: &[InstructionId], figure: impl Fn(&InstructionCounts) -> f64) -> f64 {
        ids.iter().map(|&id| figure(&self.counts[id])).sum()
    }

    pub fn executions(&self, ids: &[InstructionId]) -> f64 {
        self.sum(ids, |counts| counts.executions)
    }

    /// Their part of the kernel's time.
    pub fn share(&self, ids: &[InstructionId]) -> f64 {
        ids.iter().map(|id| self.timing.costs[id.0].share).sum()
    }

    /// The first of equals.
    pub fn costliest(&self, ids: &[InstructionId]) -> Option<InstructionId> {
        let share = |id: &InstructionId| self.timing.costs[id.0].share;
        ids.iter()
            .rev()
            .copied()
            .max_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// Of the whole grid.
    pub fn warps(&self) -> f64 {
        self.model.launch.blocks() * f64::from(self.model.launch.warps_per_block())
    }

    /// The innermost.
    pub fn loop_of(&self, id: InstructionId) -> Option<usize> {
        self.code().graph().loop_at(self.code().block_of(id))
    }

    /// With those of its inner loops.
    pub fn in_loop(&self, index: usize) -> Vec<InstructionId> {
        let code = self.code();
        let ids = code.iter().map(|(id, _)| id);
        ids.filter(|&id| code.graph().loop_contains(index, code.block_of(id)))
            .collect()
    }

    /// A kernel that never asks for its block's index is unlikely to get the large grid that was
    /// assumed.
    pub fn has_unlikely_grid(&self) -> bool {
        let mut assumed = self.model.assumed.iter();
        assumed.any(|it| matches!(it, Assumption::Grid(_)))
            && !self.code().reads(|it| matches!(it, Special::Block(_)))
    }

    pub fn uses_tensor_cores(&self) -> bool {
        !self
            .ids(|it| matches!(it.class, Class::Arithmetic(Pipe::Tensor { .. })))
            .is_empty()
    }
}

impl Trial<'_> {
    /// They run this many times as often. They still touch the same data.
    pub fn scale(&mut self, ids: &[InstructionId], factor: f64) {
        for &id in ids {
            let dram_bytes = self.counts[id].dram_bytes;
            let own = &mut self.counts[id];
            *own = InstructionCounts {
                dram_bytes,
                locality: own.locality.clone(),
                ..own.scaled(factor)
            };
            own.l2_bytes = own.l2_bytes.zip(dram_bytes).map(|(l2, dram)| l2.max(dram));
        }
    }

    /// With all their traffic.
    pub fn remove(&mut self, ids: &[InstructionId]) {
        for &id in ids {
            self.counts[id] = InstructionCounts::default();
        }
    }

    /// This many of their executions are in flight at once, so a warp waits once for all.
    pub fn overlap(&mut self, ids: &[InstructionId], at_once: f64) {
        for &id in ids {
            let longest = &mut self.counts[id].longest_executions;
            *longest = longest.map(|executions| executions / at_once);
        }
    }

    /// The same work in this many times as many blocks.
    pub fn scale_grid(&mut self, factor: f64) {
        let blocks = (self.launch.blocks() * factor).ceil();
        self.launch.grid = [blocks.clamp(1.0, u32::MAX.into()) as u32, 1, 1];
    }
}

/// What the model has for a measured pipe.
fn bounds_of(load: &PipeLoad) -> &'static [Bound] {
    use profiles::Pipe::{IssueSlots, L1Traffic, L1Wavefronts, SpecialFunctions};
    match (load.unit, load.pipe) {
        (Unit::Dram, _) => &[Bound::Dram],
        (Unit::L2, _) | (_, L1Traffic) => &[Bound::L2Requests, Bound::L2Reads],
        (_, L1Wavefronts) => &[Bound::L1Data],
        // Slow doubles pass through the queue of loads and stores.
        (Unit::L1, _) => &[Bound::LoadStore, Bound::Fp64],
        (Unit::Fp64, _) => &[Bound::Fp64],
        (Unit::Tensor, _) => &[Bound::Tensor],
        (_, IssueSlots) => &[Bound::Issue],
        (_, SpecialFunctions) => &[Bound::Special],
        (Unit::Compute, _) => &[Bound::Fp32, Bound::Fp16, Bound::Integer],
    }
}

/// A generic address is taken to be a global one.
pub fn accesses(instruction: &Instruction, wanted: Space, how: Transfer) -> bool {
    let Class::Memory {
        space, transfer, ..
    } = instruction.class
    else {
        return false;
    };
    transfer == how && (space == wanted || (space, wanted) == (Space::Generic, Space::Global))
}

pub fn touches(instruction: &Instruction, wanted: Space) -> bool {
    matches!(instruction.class, Class::Memory { transfer, .. } if accesses(instruction, wanted, transfer))
}
