//! The figures of one instruction, or the sum of those on one line.

use std::sync::Arc;

use analysis::compilation::Freshness;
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

    pub fn measurement(&self) -> Option<&Measurement> {
        Some(&self.measured.as_ref()?.measurement)
    }

    /// What lines are ranked by. Higher is worse, and 0 is clean or unknown.
    pub fn value(&self, metric: Metric) -> f64 {
        self.measurement().map_or(0.0, |it| it.value(metric))
    }

    /// Of its kernel's cost, which gives a line its heat. Figures of an earlier text have none.
    pub fn share(&self) -> Option<f64> {
        self.measurement().filter(|it| !it.stale)?.share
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

    /// As [`Self::value`], but a line that was measured as free comes before one that was not.
    pub(super) fn rank(&self, metric: Metric) -> f64 {
        let value = self.value(metric);
        if value == 0.0 && self.measured.is_none() {
            return -1.0;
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

    pub(super) fn add(&mut self, other: Self) {
        if let Some(added) = other.measured {
            let highest = self.measured.as_ref().map(|own| own.highest_cost);
            if Some(added.highest_cost) > highest {
                self.instruction = other.instruction;
                self.own_line = other.own_line;
                self.source = other.source;
            }
            match &mut self.measured {
                Some(own) => own.add(&added),
                None => self.measured = Some(added),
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
