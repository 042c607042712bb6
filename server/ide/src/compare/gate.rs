//! `--fail-on`: which changes are regressions, and where there is no data to tell.

use base::Line;
use serde::Serialize;

use super::{FaultChange, KernelDiff, Place, Quantity, Trend, Version, resources};
use crate::findings::Fault;
use crate::findings::GradeWords;
use crate::words;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Gate {
    Time,
    Registers,
    Spills,
    Occupancy,
    BankConflicts,
    Coalescing,
    LocalMemory,
    CompilerWarnings,
}

#[derive(Serialize)]
pub struct Outcome {
    pub gate: Gate,
    /// How many kernels had the data on both sides.
    pub checked: usize,
    /// One for each kernel.
    pub regressions: Vec<String>,
    /// What could not be checked.
    pub unchecked: Vec<String>,
    /// Some of that is in the new version. A kernel that is gone cannot have got worse.
    #[serde(skip)]
    pub has_gaps: bool,
    /// A kernel that both sides have could not be checked, which [`Gate::remedy`] would mend.
    #[serde(skip)]
    pub lacks_kernel_data: bool,
    /// Every line that the regressions point at.
    #[serde(skip)]
    pub causes: Vec<Cause>,
}

pub struct Cause {
    pub kernel: String,
    pub message: String,
    /// In the new version, if that has a text.
    pub place: Option<Place>,
}

/// What one gate finds in one kernel.
#[derive(Default)]
struct Judgement {
    summary: Option<String>,
    /// The worst first. Without a line it is about the whole kernel.
    causes: Vec<(Option<Line>, String)>,
    unknown_lines: usize,
}

impl Gate {
    /// `tolerance` is the fraction by which time may grow.
    pub fn check(self, kernels: &[KernelDiff], tolerance: f64) -> Outcome {
        let mut outcome = Outcome {
            gate: self,
            checked: 0,
            regressions: Default::default(),
            unchecked: Default::default(),
            has_gaps: false,
            lacks_kernel_data: false,
            causes: Default::default(),
        };
        for kernel in kernels {
            let name = words::kernel_name(&kernel.item().name, 80);
            match self.judge(kernel, tolerance).zip(kernel.after) {
                Some((judgement, after)) => outcome.add(name, judgement, after),
                None => {
                    outcome.has_gaps |= kernel.after.is_some();
                    outcome.lacks_kernel_data |= kernel.is_paired();
                    outcome.unchecked.push(name);
                }
            }
        }
        outcome
    }

    /// The others go by figures that ptxas prints and a cubin lists.
    pub fn needs_code(self) -> bool {
        !matches!(self, Self::Registers | Self::Spills | Self::Occupancy)
    }

    /// As the command line spells it.
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }

    /// How to get the data.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Time => {
                "Both sides need a run by the same profiler on the same kind of GPU, or known \
                 launches whose estimates differ by more than the model's error"
            }
            Self::Registers | Self::Spills | Self::CompilerWarnings => {
                "Let ptxas build both sides, or put the output of nvcc -Xptxas -v beside each file"
            }
            Self::LocalMemory => "It needs PTX on both sides, or the output of nvcc -Xptxas -v",
            Self::Occupancy => {
                "It needs registers (from ptxas, or its log) and a block size (--block-size)"
            }
            Self::BankConflicts | Self::Coalescing => {
                "It needs PTX on both sides, with profiles or --block-size"
            }
        }
    }

    /// `None` without data on both sides.
    fn judge(self, kernel: &KernelDiff, tolerance: f64) -> Option<Judgement> {
        if let Some(cause) = &kernel.failure {
            let message = format!(
                "it does not assemble ({})",
                words::printable(cause.trim_end_matches('.'))
            );
            return Some(Judgement::new([(None, message)]));
        }
        let (before, after) = kernel.before.zip(kernel.after)?;
        let of_quantity = |quantity| {
            let change = kernel
                .changes
                .iter()
                .find(|change| change.quantity == quantity)?;
            // Estimates that are close tell nothing of a tolerance, unless the code is the same.
            let is_unsure = change.is_predicted && change.trend() == Trend::Same;
            if is_unsure && (kernel.is_other_code || change.before != change.after) {
                return None;
            }
            let is_worse = match quantity {
                Quantity::Time => change.after > change.before * (1.0 + tolerance),
                _ => change.trend() == Trend::Worse,
            };
            Some(Judgement::new(is_worse.then(|| (None, change.text()))))
        };
        let of_fault = |fault| {
            kernel
                .faults
                .iter()
                .find(|change| change.fault == fault)
                .map(Judgement::of_findings)
        };
        match self {
            Self::Time => of_quantity(Quantity::Time),
            Self::Registers => of_quantity(Quantity::Registers),
            Self::Spills => of_quantity(Quantity::Spills),
            Self::Occupancy => of_quantity(Quantity::Occupancy),
            Self::BankConflicts => of_fault(Fault::BankConflict),
            Self::Coalescing => of_fault(Fault::Uncoalesced),
            Self::LocalMemory if after.item.kernel.facts.resources.unknown_stack => {
                let had_size = resources::stack_bytes(&before.item.kernel).is_some();
                let is_new = had_size && !before.item.kernel.facts.resources.unknown_stack;
                is_new.then(|| Judgement::new([(None, "its stack now has no known size".into())]))
            }
            Self::LocalMemory => {
                let [was, is] = resources::local_bytes(before, after)?;
                let text = || format!("local memory {} → {}", words::bytes(was), words::bytes(is));
                Some(Judgement::new(
                    (is > was).then(|| (resources::first_local_access(after), text())),
                ))
            }
            Self::CompilerWarnings => {
                let warnings =
                    resources::new_warnings(&before.item.kernel, &after.item.kernel)?.into_iter();
                Some(Judgement::new(warnings.map(|it| {
                    (resources::line_of(it, after), words::printable(&it.text))
                })))
            }
        }
    }
}

impl Judgement {
    fn new(causes: impl IntoIterator<Item = (Option<Line>, String)>) -> Self {
        let causes: Vec<_> = causes.into_iter().collect();
        Self {
            summary: causes.first().map(|(_, message)| message.clone()),
            causes,
            unknown_lines: 0,
        }
    }

    fn of_findings(change: &FaultChange) -> Self {
        let mut lines = change.new.clone();
        lines.sort_by(|a, b| b.1.size.total_cmp(&a.1.size));
        let causes = lines
            .into_iter()
            .map(|(line, grade)| (Some(line), grade.text()))
            .collect();
        Self {
            summary: FaultChange::describe(&change.new),
            causes,
            unknown_lines: change.unknown,
        }
    }
}

impl Outcome {
    fn add(&mut self, kernel: String, judgement: Judgement, after: &Version) {
        self.checked += 1;
        if judgement.unknown_lines > 0 {
            self.has_gaps = true;
            self.unchecked.push(format!(
                "{} of {kernel}",
                words::counted(judgement.unknown_lines as u64, "line")
            ));
        }
        let Some(summary) = judgement.summary else {
            return;
        };
        let first = self.causes.len();
        for (line, message) in judgement.causes {
            self.causes.push(Cause {
                kernel: kernel.clone(),
                message,
                place: Place::new(after, line),
            });
        }
        let at = self.causes[first].place.as_ref().map(Place::in_source);
        self.regressions
            .push(format!("{kernel}: {summary}{}", at.unwrap_or_default()));
    }
}
