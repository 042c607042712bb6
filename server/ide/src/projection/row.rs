//! The figures of one instruction, or the sum of those on one line.

use std::sync::Arc;

use analysis::compilation::Freshness;
use analysis::estimate::LineCost;
use analysis::measurement::{Measurement, Metric};
use base::{Line, SourceChain};
use model::predict::Prediction;
use sass::cubin::CodeAddress;

use crate::findings::{Fault, Grade};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InstructionId {
    /// The index of a statement of PTX.
    Statement(usize),
    Machine(CodeAddress),
}

#[derive(Clone)]
pub struct Row {
    /// Where it is shown.
    pub line: Line,
    /// Tells apart the PTX texts and cubins that one source file became.
    pub code: usize,
    pub kernel: Option<Arc<str>>,
    /// In a sum, the costliest.
    pub instruction: InstructionId,
    /// The line of that instruction in its own PTX text or listing.
    pub own_line: Line,
    /// Where that instruction came from. Empty unless it was asked for.
    pub source: SourceChain,
    /// For code that was compiled from a source file.
    pub variant: Option<Arc<Variant>>,
    pub measured: Option<Box<Measured>>,
    /// The worst for each kind of fault.
    pub predicted: Vec<PredictedAccess>,
    pub pressure: Option<Pressure>,
    pub estimated: Option<Box<Estimated>>,
}

/// What the model makes of a kernel that has no measured costs.
#[derive(Clone)]
pub struct Estimated {
    pub cost: LineCost,
    /// Of its kernel among the others.
    weight: f64,
    pub has_known_size: bool,
    highest_share: f64,
}

/// One instance of a template, or one of Triton's configurations.
pub struct Variant {
    /// An index into the source file's instances.
    pub index: usize,
    pub label: String,
    /// How many variants its kernel has.
    pub count: usize,
    pub freshness: Freshness,
}

#[derive(Clone)]
pub struct Measured {
    pub measurement: Measurement,
    pub instructions: usize,
    /// The part of the cost that is in another of the author's files.
    pub cost_elsewhere: u64,
    pub is_in_kernels_file: bool,
    highest_cost: u64,
}

/// An access or a branch, or one side of a `cp.async`.
#[derive(Clone)]
pub struct PredictedAccess {
    pub statement: usize,
    pub prediction: Prediction,
}

/// What a local ptxas did with registers.
#[derive(Debug, Clone, PartialEq)]
pub struct Pressure {
    /// In a sum, the first.
    pub statement: usize,
    /// `None` without nvdisasm.
    pub live_registers: Option<u32>,
    pub spilled_bytes: u64,
    pub reloaded_bytes: u64,
    /// Whether it is the first of its function with the most live registers.
    pub is_peak: bool,
}

impl Row {
    /// With no figure yet.
    pub fn new(instruction: InstructionId, line: Line, kernel: Option<Arc<str>>) -> Self {
        Self {
            line,
            code: 0,
            kernel,
            instruction,
            own_line: line,
            source: SourceChain::new(),
            variant: None,
            measured: None,
            predicted: Vec::new(),
            pressure: None,
            estimated: None,
        }
    }

    pub fn with_measurement(self, measurement: Measurement) -> Self {
        let measured = Measured {
            highest_cost: measurement.cost,
            measurement,
            instructions: 1,
            cost_elsewhere: 0,
            is_in_kernels_file: false,
        };
        Self {
            measured: Some(Box::new(measured)),
            ..self
        }
    }

    pub fn with_estimate(self, cost: LineCost, weight: f64, has_known_size: bool) -> Self {
        let estimated = Estimated {
            highest_share: cost.share,
            cost,
            weight,
            has_known_size,
        };
        Self {
            estimated: Some(Box::new(estimated)),
            ..self
        }
    }

    pub fn measurement(&self) -> Option<&Measurement> {
        Some(&self.measured.as_ref()?.measurement)
    }

    /// What lines are ranked by. Higher is worse, and 0 is clean or unknown.
    pub fn value(&self, metric: Metric) -> f64 {
        match (self.measurement(), &self.estimated) {
            (Some(measurement), _) => measurement.value(metric),
            (None, Some(estimated)) => estimated.value(metric),
            (None, None) => 0.0,
        }
    }

    /// Of its kernel's cost, which gives a line its heat. Figures of an earlier text have none.
    pub fn share(&self) -> Option<f64> {
        match self.measurement() {
            Some(measurement) => measurement.share.filter(|_| !measurement.stale),
            None if self.freshness() == Freshness::Old => None,
            None => Some(self.estimated.as_ref()?.cost.share),
        }
    }

    pub fn freshness(&self) -> Freshness {
        self.variant
            .as_ref()
            .map_or(Freshness::Current, |variant| variant.freshness)
    }

    /// A call that only leads to another file, where the hot lines are. A kernel's own calls count
    /// as lines of their own, unless one is nearly all of the kernel.
    pub fn is_wrapper(&self) -> bool {
        const WHOLE_KERNEL: f64 = 0.9;
        let Some(measured) = &self.measured else {
            return false;
        };
        let is_call = measured.cost_elsewhere > measured.measurement.cost / 2;
        let is_whole_kernel = measured.measurement.share >= Some(WHOLE_KERNEL);
        is_call && (!measured.is_in_kernels_file || is_whole_kernel)
    }

    /// Moves the row and the loads that it names. `None` if its line has no new place.
    pub fn moved(mut self, to: impl Fn(Line) -> Option<Line>) -> Option<Self> {
        self.line = to(self.line)?;
        if let Some(measured) = &mut self.measured {
            for mut load in std::mem::take(&mut measured.measurement.waits_for) {
                if let Some(line) = to(load.line) {
                    load.line = line;
                    measured.measurement.waits_for.push(load);
                }
            }
        }
        Some(self)
    }

    /// As [`Self::value`], but any line that was measured comes before one that was not.
    pub(super) fn rank(&self, metric: Metric) -> f64 {
        let value = self.value(metric);
        if self.measured.is_none() {
            return -1.0 / (1.0 + value);
        }
        value
    }

    pub(super) fn sort_key(&self) -> impl Ord {
        (self.line, self.code, self.kernel.is_none(), &self.kernel)
    }

    /// The registers of a device function belong to no kernel, so they join any row of their line.
    pub(super) fn takes(&self, other: &Self) -> bool {
        let fits_any_kernel = other.kernel.is_none() && other.measured.is_none();
        self.line == other.line
            && self.code == other.code
            && (self.kernel == other.kernel || fits_any_kernel)
    }

    /// Of any one instruction in the sum: measured, or else estimated.
    fn highest_cost(&self) -> (Option<u64>, Option<f64>) {
        let measured = self.measured.as_ref().map(|it| it.highest_cost);
        (measured, self.estimated.as_ref().map(|it| it.highest_share))
    }

    pub(super) fn add(&mut self, other: Self) {
        if other.highest_cost() > self.highest_cost() {
            self.instruction = other.instruction;
            self.own_line = other.own_line;
            self.source = other.source;
        }
        if let Some(added) = other.measured {
            match &mut self.measured {
                Some(own) => own.add(&added),
                None => self.measured = Some(added),
            }
        }
        if let Some(added) = other.estimated {
            match &mut self.estimated {
                Some(own) => own.add(&added),
                None => self.estimated = Some(added),
            }
        }
        for added in other.predicted {
            let mut own = self.predicted.iter_mut();
            match own.find(|own| own.fault() == added.fault()) {
                Some(own) if own.severity() < added.severity() => *own = added,
                Some(_) => {}
                None => self.predicted.push(added),
            }
        }
        if let Some(added) = other.pressure {
            match &mut self.pressure {
                Some(own) => own.add(&added),
                None => self.pressure = Some(added),
            }
        }
    }
}

impl Measured {
    fn add(&mut self, other: &Self) {
        self.measurement = self.measurement.plus(&other.measurement);
        self.instructions += other.instructions;
        self.cost_elsewhere = self.cost_elsewhere.saturating_add(other.cost_elsewhere);
        if other.highest_cost > self.highest_cost {
            self.highest_cost = other.highest_cost;
            self.is_in_kernels_file = other.is_in_kernels_file;
        }
    }
}

impl Estimated {
    pub fn value(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Cost => self.cost.share * self.weight,
            Metric::Dram => self.dram_bytes().unwrap_or(0) as f64,
            Metric::BankConflicts | Metric::Coalescing | Metric::Divergence => 0.0,
        }
    }

    pub fn dram_bytes(&self) -> Option<u64> {
        self.total(self.cost.dram_bytes)
    }

    pub fn executions(&self) -> Option<u64> {
        self.total(self.cost.executions)
    }

    fn total(&self, value: f64) -> Option<u64> {
        (self.has_known_size && value >= 1.0).then_some(value.round() as u64)
    }

    fn add(&mut self, other: &Self) {
        self.cost.add(&other.cost);
        self.highest_share = self.highest_share.max(other.highest_share);
    }
}

impl PredictedAccess {
    pub fn fault(&self) -> Fault {
        Fault::of(self.prediction.subject)
    }

    pub fn grade(&self) -> Option<Grade> {
        Grade::of_part(&self.prediction)
    }

    pub fn is_finding(&self) -> bool {
        self.grade().is_some_and(Grade::is_finding)
    }

    /// Whether the code alone does not decide it.
    pub fn is_unknown(&self) -> bool {
        self.prediction.figure().is_none() && self.grade().is_none()
    }

    /// A clean access does not speak for one on its line that could be anything.
    pub fn severity(&self) -> (bool, bool, f64) {
        let size = self.grade().map_or(0.0, |grade| grade.size);
        (self.is_finding(), self.is_unknown(), size)
    }
}

impl Pressure {
    pub fn moved_bytes(&self) -> u64 {
        self.spilled_bytes + self.reloaded_bytes
    }

    pub fn has_spills(&self) -> bool {
        self.moved_bytes() > 0
    }

    fn add(&mut self, other: &Self) {
        self.live_registers = self.live_registers.max(other.live_registers);
        self.spilled_bytes += other.spilled_bytes;
        self.reloaded_bytes += other.reloaded_bytes;
        self.is_peak |= other.is_peak;
    }
}
