//! Which profile is shown and how well it matches, or why there is none.

use analysis::evidence::{Candidate, Evidence, Problem};
use analysis::join::{Fit, Match};
use serde::Serialize;

use super::compiled::status::BuildItem;
use super::items::ProfileItem;
use super::program::Program;
use super::provenance::{self, PassedOverItem};
use super::source::lines::Change;
use super::{compiled, words};

pub const HOW_TO_PROFILE: &str = "For lines, put a GPGPU-Sim run, or a report of ncu --set full on a -lineinfo build, beside the PTX.";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Status {
    pub state: State,
    pub summary: String,
    pub profiles: Vec<ProfileItem>,
    /// The profiles that know a kernel of the file and are not used for it.
    pub passed_over: Vec<PassedOverItem>,
    /// What could not be read, found or searched.
    pub problems: Vec<String>,
    /// For a source file with GPU code.
    pub build: Option<BuildItem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Loading,
    Exact,
    Aligned,
    Refused,
    /// Kernel facts without line data.
    Facts,
    None,
}

impl Status {
    pub fn loading() -> Self {
        Self::plain(State::Loading, "Looking for profiles".into())
    }

    pub fn new(evidence: &Evidence) -> Self {
        let fitted = evidence
            .candidates
            .iter()
            .find_map(|candidate| Some((candidate, candidate.fit.as_ref()?)));
        let passed_over = PassedOverItem::of_text(evidence);
        let (state, summary) = match (fitted, evidence.candidates.first(), passed_over.first()) {
            (Some((run, fit)), ..) => of_run(run, fit),
            (None, Some(log), _) => of_log(log),
            (None, None, Some(loser)) => (
                State::None,
                format!("No profile fits. {}. {HOW_TO_PROFILE}", loser.text()),
            ),
            (None, None, None) => (State::None, format!("No profile found. {HOW_TO_PROFILE}")),
        };
        Self {
            passed_over,
            ..Self::plain(state, summary).with(evidence.candidates.iter(), &evidence.problems)
        }
    }

    pub fn of_source(program: &Program, change: Change) -> Self {
        let is_current = change != Change::Unknown;
        let runs: Vec<_> = program
            .candidates()
            .filter(|it| it.is_used && has_lines(it))
            .collect();
        let names = words::list(runs.iter().take(3).map(|run| name(run)));
        let stale = runs
            .iter()
            .find_map(|run| Some((run, run.fit.as_ref().filter(|fit| fit.is_stale)?)));
        let (state, summary) = match stale {
            _ if runs.is_empty() => (State::None, "No profile has lines of this file.".into()),
            _ if !is_current => (
                State::Refused,
                format!("{names} is refused. This file has changed since the run."),
            ),
            _ if change == Change::Code => (
                State::Aligned,
                format!("{names} is stale. This file has changed since the run."),
            ),
            Some((run, fit)) => of_run(run, fit),
            None => (
                State::Exact,
                format!("{names}: measured lines of this file"),
            ),
        };
        let mut status = Self::plain(state, summary);
        let has_compiled = program.texts.iter().any(|text| text.compiled.is_some());
        let build = &program.code.build;
        let has_build_to_report = build.failure.is_some() || build.is_running && runs.is_empty();
        match compiled::status::summary(program) {
            Some(summary) if has_compiled && (runs.is_empty() || !is_current) => {
                status = Self::plain(State::Facts, summary)
            }
            Some(summary) if has_build_to_report => status.summary = summary,
            Some(summary) if runs.is_empty() => {
                status.summary = format!("{} {summary}", status.summary)
            }
            _ => {}
        }
        status = status.with(
            program.candidates().filter(|it| has_lines(it)),
            &program.problems,
        );
        status
            .problems
            .extend(program.code.gaps.iter().map(compiled::status::gap));
        Self {
            build: BuildItem::new(program),
            ..status
        }
    }

    pub(crate) fn plain(state: State, summary: String) -> Self {
        Self {
            state,
            summary,
            profiles: Vec::new(),
            passed_over: Vec::new(),
            problems: Vec::new(),
            build: None,
        }
    }

    pub(crate) fn with<'a>(
        mut self,
        candidates: impl Iterator<Item = &'a Candidate>,
        problems: &[Problem],
    ) -> Self {
        self.profiles = candidates.map(ProfileItem::new).collect();
        self.problems = problems.iter().map(provenance::problem).collect();
        // With nothing to show, what went wrong is the summary.
        if self.profiles.is_empty()
            && let Some(problem) = self.problems.first()
        {
            self.summary.clone_from(problem);
        }
        self
    }
}

fn has_lines(candidate: &Candidate) -> bool {
    let mut records = candidate.recording.profile.kernels.iter();
    candidate.fit.is_some() || records.any(|record| record.has_only_source_lines())
}

fn of_run(run: &Candidate, fit: &Fit) -> (State, String) {
    let name = name(run);
    let remarks = provenance::remarks(run).join(" ");
    match fit.quality {
        Match::Exact => (State::Exact, format!("{name}: exact match")),
        Match::Aligned if fit.is_stale => (State::Aligned, format!("{name} is stale. {remarks}")),
        Match::Aligned => {
            let coverage = fit
                .coverage
                .map(|share| format!(", {} of its cost found a line", words::share(share)));
            (
                State::Aligned,
                format!("{name}: aligned{}", coverage.unwrap_or_default()),
            )
        }
        Match::Refused => (State::Refused, format!("{name} is refused. {remarks}")),
    }
}

fn of_log(log: &Candidate) -> (State, String) {
    let of_kernel = log
        .recording
        .profile
        .kernels
        .first()
        .and_then(|kernel| kernel.notes.first())
        .cloned();
    let why = provenance::remarks(log)
        .into_iter()
        .next()
        .or(of_kernel)
        .unwrap_or_else(|| HOW_TO_PROFILE.into());
    (
        if log.is_used {
            State::Facts
        } else {
            State::None
        },
        format!("{}: no line data. {why}", name(log)),
    )
}

fn name(candidate: &Candidate) -> String {
    provenance::file_name(&candidate.recording.path)
}
