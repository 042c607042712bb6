//! The words for the faults of a line.

pub use analysis::findings::{FINDING_FACTOR, Fault, Grade};

use super::settings::Hints;
use super::words;

pub trait FaultWords {
    fn noun(self) -> &'static str;

    fn is_shown(&self, shown: &Hints) -> bool;
}

pub trait GradeWords: Sized {
    /// As in `32-way bank conflict` and `~diverges`.
    fn text(self) -> String;

    /// What a hint says of it, beside how the same line of a baseline fared.
    fn against(self, before: &[Self]) -> Option<String>;
}

impl FaultWords for Fault {
    fn noun(self) -> &'static str {
        match self {
            Self::BankConflict => "bank conflict",
            Self::Uncoalesced => "uncoalesced access",
            Self::Divergence => "divergence",
        }
    }

    fn is_shown(&self, shown: &Hints) -> bool {
        match self {
            Self::BankConflict => shown.bank_conflicts,
            Self::Uncoalesced => shown.coalescing,
            Self::Divergence => shown.divergence,
        }
    }
}

impl GradeWords for Grade {
    fn text(self) -> String {
        let mark = mark_of(self);
        let factor = figure(self);
        match self.fault {
            Fault::BankConflict => format!("{mark}{factor}-way bank conflict"),
            Fault::Uncoalesced => format!("{mark}uncoalesced {factor}×"),
            Fault::Divergence if self.is_predicted => "~diverges".into(),
            Fault::Divergence if self.size == 1.0 => "diverges once".into(),
            Fault::Divergence => format!("diverges {factor} times"),
        }
    }

    fn against(self, before: &[Self]) -> Option<String> {
        let Some(before) = before.iter().find(|before| before.fault == self.fault) else {
            return self.is_finding().then(|| self.text());
        };
        let is_comparable =
            self.fault != Fault::Divergence || !self.is_predicted && !before.is_predicted;
        let has_changed = is_comparable && figure(self) != figure(*before);
        let mark = if self.is_predicted {
            "~"
        } else {
            mark_of(*before)
        };
        match (before.is_finding(), self.is_finding()) {
            (false, false) => None,
            (true, false) => Some(format!("{mark}{} gone", self.fault.noun())),
            (false, true) => Some(format!("{} (new)", self.text())),
            _ if has_changed => Some(format!(
                "{} (was {}{})",
                self.text(),
                mark_of(*before),
                figure(*before)
            )),
            _ => Some(self.text()),
        }
    }
}

fn figure(grade: Grade) -> String {
    match grade.fault {
        Fault::Divergence => words::count(grade.size as u64),
        _ if grade.is_upper_bound => format!("up to {}", words::short(grade.size)),
        _ => words::short(grade.size),
    }
}

fn mark_of(grade: Grade) -> &'static str {
    if grade.is_predicted { "~" } else { "" }
}
