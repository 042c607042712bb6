//! How many of a kernel's memory accesses were judged, and what would let the rest be.

use std::sync::Arc;

use model::predict::{Event, KnownLaunch, Prediction, Predictions};
use ptx::Function;
use ptx::syntax::Syntax;
use sass::cubin::Operation;

use super::case::Code;
use crate::findings::Grade;
use crate::{View, predictions};
use analysis::findings::{Case, Site};

/// Any size would do: it only shows whether a value is all that is missing.
const TRIAL_ARGUMENT: i64 = 1024;

#[derive(Debug, Clone, Default)]
pub struct Coverage {
    /// Instructions that go to global or shared memory.
    pub accesses: usize,
    /// Those with a measurement or a prediction.
    pub judged: usize,
    /// The statements of the others, where they are in PTX.
    pub unjudged: Vec<usize>,
}

/// Why accesses were not judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    UnknownBlock,
    UnknownArguments,
    /// Loaded data, or code that is not modelled.
    RunTime,
    PredictionsOff,
    /// The kernel is too long, or its control flow too involved.
    NotFollowed,
}

impl Coverage {
    /// `None` where its instructions are not known.
    pub fn new(case: &Case, code: Code) -> Option<Self> {
        match code {
            _ if case.line.is_none() && !case.dry_run_lines.is_empty() => Some(Self {
                accesses: case.sites.len(),
                judged: case.dry_run_lines.len(),
                unjudged: Vec::new(),
            }),
            _ if case.line.is_none() => case.cost_unit.map(|_| Self::of_machine_code(&case.sites)),
            Some((view, entry)) => Some(Self::of_ptx(view, entry, &case.sites)),
            None => None,
        }
    }

    /// A run counts all accesses or none.
    fn of_machine_code(sites: &[Site]) -> Self {
        let accesses = sites.iter().filter(|site| is_counted(site)).count();
        let judged = if sites.iter().any(has_counts) {
            accesses
        } else {
            0
        };
        Self {
            accesses,
            judged,
            unjudged: Vec::new(),
        }
    }

    fn of_ptx(view: &View, entry: &Function, sites: &[Site]) -> Self {
        let counted = sites.iter().filter(|site| is_counted(site));
        let mut sites: Vec<_> = counted
            .filter_map(|site| Some((site, site.statement?)))
            .collect();
        let mut coverage = Self {
            accesses: sites.len(),
            judged: sites.len(),
            unjudged: Vec::new(),
        };
        // In such a kernel, an access without counts never ran.
        if view.is_measured_as_it_stands(entry) && sites.iter().any(|(site, _)| has_counts(site)) {
            return coverage;
        }
        let is_predicted = predictions::is_predicted(view, entry);
        let predicted = if is_predicted {
            predictions::of_kernel(view, entry)
        } else {
            Arc::default()
        };
        // Warp writes a kernel twice, and its launch decides which copy runs.
        let declared = view
            .evidence
            .kernels
            .get(&entry.name)
            .map(|it| &it.declared);
        if declared.is_some_and(|it| !it.fields.is_empty()) && !predicted.shapes.is_empty() {
            sites.retain(|&(_, it)| {
                !entry.statements.contains(&it) || predicted.at(entry, it).is_some()
            });
            coverage.accesses = sites.len();
            coverage.judged = sites.len();
        }
        let is_unjudged = |(site, statement): &&(&Site, usize)| {
            !has_counts(site) && !is_judged(view, &predicted, *statement)
        };
        coverage.unjudged = sites
            .iter()
            .filter(is_unjudged)
            .map(|&(_, statement)| statement)
            .collect();
        coverage.judged -= coverage.unjudged.len();
        coverage
    }

    /// What keeps most of the others from being judged. It is found by trying each thing that the
    /// user could give.
    pub fn obstacle(&self, view: &View, entry: &Function) -> Option<Obstacle> {
        if self.unjudged.is_empty() || view.is_measured_as_it_stands(entry) {
            return None;
        }
        if !view.settings.hints.predictions {
            return Some(Obstacle::PredictionsOff);
        }
        let known = predictions::of_kernel(view, entry);
        let Some(&usual_block) = known.shapes.first() else {
            return Some(Obstacle::NotFollowed);
        };
        let gained_by = |launch: &KnownLaunch| {
            let tried = view
                .predictions
                .get_or_predict(&view.document, entry, launch);
            self.unjudged
                .iter()
                .filter(|&&statement| is_judged(view, &tried, statement))
                .count()
        };
        let mut launch = KnownLaunch {
            block: Some(usual_block),
            ..predictions::known_launch(view, entry)
        };
        if !known.is_shape_known && gained_by(&launch) > 0 {
            return Some(Obstacle::UnknownBlock);
        }
        for index in size_parameters(view, entry) {
            launch.arguments.entry(index).or_insert(TRIAL_ARGUMENT);
        }
        Some(if gained_by(&launch) > 0 {
            Obstacle::UnknownArguments
        } else {
            Obstacle::RunTime
        })
    }
}

fn is_counted(site: &Site) -> bool {
    let is_copy_by_lanes = site.operation == Operation::AsyncCopy && site.is_copy_by_lanes;
    (site.is_access() || is_copy_by_lanes) && !site.is_libdevice
}

fn has_counts(site: &Site) -> bool {
    let is_measured_grade = |grade: &Grade| !grade.is_predicted;
    is_counted(site) && site.grades.iter().any(is_measured_grade)
}

fn is_judged(view: &View, predicted: &Predictions, statement: usize) -> bool {
    let Some(function) = view.document.function_at(statement) else {
        return false;
    };
    let has_figure =
        |part: &Prediction| part.subject != Event::Branch && Grade::of_part(part).is_some();
    predicted.at(&function, statement).is_some_and(has_figure)
}

/// The integers that are too narrow to be pointers.
fn size_parameters(view: &View, entry: &Function) -> Vec<usize> {
    let Syntax::Function(signature) = &*view
        .document
        .statement(entry.statements.start)
        .syntax_alone()
    else {
        return Vec::new();
    };
    let sizes = signature
        .parameters
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_integer() && it.bytes() < Some(8));
    sizes.map(|(index, _)| index).collect()
}
