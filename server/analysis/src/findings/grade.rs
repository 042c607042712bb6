//! The faults that an instruction can have, whether measured or predicted.

use model::predict::{Event, Memory, Prediction};

use crate::measurement::Measurement;

/// From this factor on, passes and transactions beyond the fewest are a finding. Less is usually
/// alignment.
pub const FINDING_FACTOR: f64 = 1.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    BankConflict,
    Uncoalesced,
    Divergence,
}

/// How a line fares on one fault. It may be clean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grade {
    pub fault: Fault,
    /// Times the fewest possible. For a branch, the splits; a predicted one has 1 or 0.
    pub size: f64,
    pub is_predicted: bool,
    /// A run-time stride decides whether it is that bad.
    pub is_upper_bound: bool,
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::BankConflict, Self::Uncoalesced, Self::Divergence];

    /// The one that a predicted instruction can have.
    pub fn of(subject: Event) -> Self {
        match subject {
            Event::Access(Memory::Shared) => Self::BankConflict,
            Event::Access(Memory::Global) => Self::Uncoalesced,
            Event::Branch => Self::Divergence,
        }
    }
}

impl Grade {
    pub fn of_measurement(fault: Fault, size: f64) -> Self {
        Self {
            fault,
            size,
            is_predicted: false,
            is_upper_bound: false,
        }
    }

    pub fn measured(measurement: &Measurement) -> Vec<Self> {
        let sizes = [
            measurement.bank_conflict_factor,
            measurement.coalescing_factor,
            measurement
                .counts_splits()
                .then(|| measurement.divergent_branches.unwrap_or(0) as f64),
        ];
        let grade = |(fault, size): (_, Option<f64>)| {
            Some(Self {
                fault,
                size: size?,
                is_predicted: false,
                is_upper_bound: false,
            })
        };
        Fault::ALL
            .into_iter()
            .zip(sizes)
            .filter_map(grade)
            .collect()
    }

    /// None for a stale line.
    pub fn current(measurement: &Measurement) -> Vec<Self> {
        if measurement.stale {
            Vec::new()
        } else {
            Self::measured(measurement)
        }
    }

    /// The worst, for a `cp.async` that has two.
    pub fn predicted(prediction: &Prediction) -> Option<Self> {
        Self::all_predicted(prediction).first().copied()
    }

    /// The worst first.
    pub fn all_predicted(prediction: &Prediction) -> Vec<Self> {
        let mut grades: Vec<_> = prediction.parts().filter_map(Self::of_part).collect();
        grades.sort_by(|a, b| b.size.total_cmp(&a.size));
        grades
    }

    /// Without the shared side of a `cp.async`. A split that costs nothing is neither a finding nor
    /// clean.
    pub fn of_part(part: &Prediction) -> Option<Self> {
        let is_upper_bound = part.stride.is_some();
        let size = if is_upper_bound {
            part.factor.most
        } else {
            part.factor.exact()?
        };
        (!part.is_cheap_split).then_some(Self {
            fault: Fault::of(part.subject),
            size,
            is_predicted: true,
            is_upper_bound,
        })
    }

    pub fn is_finding(self) -> bool {
        if self.fault == Fault::Divergence {
            self.size > 0.0
        } else {
            self.size >= FINDING_FACTOR
        }
    }
}
