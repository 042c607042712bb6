//! The selection's reasons in words: why a profile lost, what is doubtful about one, and what was
//! not found.

use std::path::Path;
use std::sync::Arc;

use analysis::attribution::Doubt;
use analysis::catalog::Limit;
use analysis::evidence::{Candidate, Contradiction, Evidence, Loss, PassedOver, Problem, Remark};
use analysis::reference::Misfit;
use analysis::saved::folder_of;
use analysis::selection::Selection;
use base::names;
use serde::Serialize;

use super::words;

/// For one kernel or one file. A cache of compiled kernels can hold thousands of namesakes.
const MAX_LOSERS: usize = 8;

/// A profile that knows a kernel and is not used for it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PassedOverItem {
    pub path: String,
    pub format: &'static str,
    pub reason: String,
}

impl PassedOverItem {
    /// The nearest ones.
    pub fn list(losers: &[PassedOver]) -> Vec<Self> {
        let item = |it: &PassedOver| Self {
            path: it.path.display().to_string(),
            format: it.format.id,
            reason: loss(&it.loss),
        };
        losers.iter().take(MAX_LOSERS).map(item).collect()
    }

    /// Each file once, with its first reason.
    pub fn of_text(evidence: &Evidence) -> Vec<Self> {
        let mut kernels: Vec<_> = evidence
            .kernels
            .iter()
            .filter(|(_, kernel)| !kernel.passed_over.is_empty())
            .collect();
        kernels.sort_by_key(|(name, _)| *name);
        let mut losers: Vec<_> = kernels
            .iter()
            .flat_map(|(_, kernel)| kernel.passed_over.iter().cloned())
            .collect();
        losers.sort_by(|a, b| (a.place, &a.path).cmp(&(b.place, &b.path)));
        losers.dedup_by(|later, first| later.path == first.path);
        Self::list(&losers)
    }

    pub fn text(&self) -> String {
        format!("{}: {}", with_folder(self.path.as_ref()), self.reason)
    }
}

/// For a profile that the user would expect to count, a sentence on why it does not.
pub fn surprising_loss(loser: &PassedOver) -> Option<String> {
    let is_about_this_file = matches!(loser.loss, Loss::Outdated(_) | Loss::Contradicts(_));
    (is_about_this_file && loser.place.is_near()).then(|| {
        format!(
            "{} is not used: {}.",
            file_name(&loser.path),
            loss(&loser.loss)
        )
    })
}

pub fn remarks(candidate: &Candidate) -> Vec<String> {
    let own = candidate
        .remarks
        .iter()
        .map(|found| remark(found, candidate));
    own.chain(candidate.recording.profile.notes.iter().cloned())
        .collect()
}

pub fn problem(problem: &Problem) -> String {
    let cure = format!("Name the profile with {}.", base::Control::Profile);
    match problem {
        Problem::Unreadable(message) => message.clone(),
        Problem::NoMatch(pattern) => format!(
            "No profile matches {} of the profiles setting.",
            pattern.display()
        ),
        Problem::SearchLimit(Limit::Folders(count)) => {
            format!(
                "Only the nearest {} were searched. {cure}",
                words::counted(*count as u64, "folder")
            )
        }
        Problem::SearchLimit(Limit::Files(count)) => {
            format!(
                "Only the nearest {} were searched for logs. {cure}",
                words::counted(*count as u64, "file")
            )
        }
        Problem::SearchLimit(Limit::Runs(count)) => {
            format!(
                "The farthest or oldest {} went unread. {cure}",
                words::counted(*count as u64, "run")
            )
        }
        Problem::SearchLimit(Limit::LongTraces(count)) => {
            format!(
                "{} went unread, since a sample shows none of this file's kernels. {cure}",
                words::counted(*count as u64, "long trace")
            )
        }
        Problem::SearchLimit(Limit::LongLogs) => {
            format!("Some long logs were searched only at their ends. {cure}")
        }
    }
}

/// Tells the log what was chosen and refused.
pub fn log(subject: &str, selection: &Selection) {
    if !tracing::enabled!(tracing::Level::INFO) {
        return;
    }
    for candidate in selection.candidates() {
        let verb = if candidate.is_used {
            "chose"
        } else {
            "refused"
        };
        let path = candidate.recording.path.display();
        tracing::info!("{subject}: {verb} {path}. {}", remarks(candidate).join(" "));
    }
    for loser in selection
        .texts
        .iter()
        .flat_map(|text| PassedOverItem::of_text(&text.evidence))
    {
        tracing::info!("{subject}: passed over {}: {}", loser.path, loser.reason);
    }
}

pub fn file_name(path: &Path) -> String {
    words::printable(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// Runs are told apart by their folders more often than by their names.
fn with_folder(path: &Path) -> String {
    format!("{}/{}", file_name(folder_of(path)), file_name(path))
}

fn loss(loss: &Loss) -> String {
    match loss {
        Loss::Outranked(winner) => {
            format!("{} fits better, or is nearer or newer", with_folder(winner))
        }
        Loss::OtherCode => "it measured other code under this name".into(),
        Loss::OtherVersion => "it ran another version, with other addresses or branches".into(),
        Loss::Namesakes => "it has several different kernels of this name".into(),
        Loss::OtherRun => "it is part of a run that is not shown".into(),
        Loss::BelongsTo(owner) => format!("it is about {}", with_folder(owner)),
        Loss::Outdated(Doubt::Older) => "it is older than the PTX".into(),
        Loss::Outdated(Doubt::Changed) => "the kernel has changed since it was written".into(),
        Loss::Contradicts(Contradiction::BlockSize {
            recorded,
            directive,
        }) => {
            format!("it has blocks of {recorded} threads, which {directive} forbids")
        }
        Loss::Contradicts(Contradiction::Registers { recorded, most }) => {
            format!("it has {recorded} registers, and the PTX allows {most}")
        }
        Loss::Contradicts(Contradiction::SharedBytes { recorded, declared }) => {
            format!(
                "it has {} of shared memory, and the PTX declares {}",
                words::bytes(*recorded),
                words::bytes(*declared)
            )
        }
    }
}

fn remark(remark: &Remark, candidate: &Candidate) -> String {
    let measured = || {
        words::list(
            candidate
                .recording
                .profile
                .modules
                .iter()
                .take(3)
                .map(|module| &module.name),
        )
    };
    match remark {
        Remark::LastGoodData(problem) => format!("Its last good data is shown: {problem}."),
        Remark::NoReference(Misfit::Missing(name)) => {
            format!("It measures {name}, which is not beside it. Keep the PTX that the simulator extracts.")
        }
        Remark::NoReference(Misfit::OtherBuild { path, cause }) => {
            format!("It is of another build than {}: {cause}. Run the simulation again.", file_name(path))
        }
        Remark::RanSibling => format!("The simulator ran {}, not this file.", measured()),
        Remark::NoKernelInCommon => "It has lines for none of this file's kernels.".into(),
        Remark::OtherCode(names) => {
            format!("It measured other code for {}, so those lines get no figures. Profile this build.", kernels(names))
        }
        Remark::OtherVersion(names) => {
            format!("It ran another version of {}, so those lines get no figures. Simulate this one.", kernels(names))
        }
        Remark::Approximate => {
            "This is another build than the measured one: lines marked ≈ were matched with register numbers ignored.".into()
        }
        Remark::Unconfigured => {
            "Without gpgpusim.config or the run's log beside it, only certain conflicts and uncoalesced accesses are shown."
                .into()
        }
        Remark::SavedAfterRun(path) => format!(
            "{} was written after the run, so every line is stale. Run the simulation again or, if the text is the same, \
             touch the stats file.",
            file_name(path)
        ),
        Remark::LinesOutranked => "Its lines are not shown, since another profile has them.".into(),
        Remark::NamesNoKernel => "It names none of this file's kernels.".into(),
        Remark::NeedsText => format!("Give {} for the text, each kernel's shares and the findings.", measured()),
        Remark::SourceChanged => "This file has changed since the run.".into(),
    }
}

fn kernels(symbols: &[Arc<str>]) -> String {
    let named = symbols
        .iter()
        .take(3)
        .map(|name| words::shortened(&names::qualified_name(name), 60));
    words::list(named.chain((symbols.len() > 3).then(|| format!("{} more", symbols.len() - 3))))
}
