//! Says what was not checked, so that silence is not taken for a pass.

use std::collections::BTreeMap;
use std::path::Path;

use base::Control;
use model::checks::Unchecked;
use model::dry_run::Stop;

use crate::words;

const MAX_NAMES: usize = 3;
const MAX_NAME_CHARACTERS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    FileTooLarge,
    Measured,
    Launch,
    TooLong,
    Data,
    Unmodelled,
}

/// For each reason, how many kernels it holds for, and the first names.
#[derive(Default)]
pub struct LeftOut(BTreeMap<Reason, (u64, Vec<String>)>);

impl From<Unchecked> for Reason {
    fn from(unchecked: Unchecked) -> Self {
        match unchecked {
            Unchecked::Launch | Unchecked::Stopped(Stop::ImpossibleLaunch) => Self::Launch,
            Unchecked::Data(_) | Unchecked::Stopped(Stop::DataSteersLoop(_)) => Self::Data,
            Unchecked::Stopped(Stop::TooLong | Stop::UnsuitableCode) => Self::TooLong,
            Unchecked::Unmodelled(_) | Unchecked::Stopped(_) => Self::Unmodelled,
        }
    }
}

impl LeftOut {
    pub fn add(&mut self, reason: Reason, symbol: &str) {
        let (count, names) = self.0.entry(reason).or_default();
        *count += 1;
        if names.len() < MAX_NAMES {
            names.push(words::kernel_name(symbol, MAX_NAME_CHARACTERS));
        }
    }

    pub fn notes(&self, file: &Path) -> Vec<String> {
        let note = |(reason, (count, names)): (&Reason, &(u64, Vec<String>))| {
            let mut names = names.clone();
            if *count > names.len() as u64 {
                let more = count - names.len() as u64;
                names.push(format!("{} more", words::grouped(more)));
            }
            let (extent, cause) = reason.words();
            let kernels = words::list(names);
            format!(
                "{}: {extent} checked for bugs: {kernels}. {cause}",
                file.display()
            )
        };
        self.0.iter().map(note).collect()
    }
}

impl Reason {
    fn words(self) -> (&'static str, String) {
        let partly = "only partly";
        match self {
            Self::FileTooLarge => ("not", "The file has too much code.".into()),
            Self::Measured => (
                "not",
                "A profile speaks for their lines. Check their PTX.".into(),
            ),
            Self::Launch => (
                "not",
                format!(
                    "The answer depends on the launch. Give it with {}.",
                    Control::Launch
                ),
            ),
            Self::TooLong => (partly, "A block runs too long to follow to its end.".into()),
            Self::Data => (partly, "Loaded data decides a branch or an address.".into()),
            Self::Unmodelled => (
                partly,
                "A wait, a call or an instruction is not modelled.".into(),
            ),
        }
    }
}
