//! The findings that came and went between two versions of a kernel.

use std::collections::BTreeMap;

use analysis::join::MeasuredLine;
use base::Line;
use model::predict::{Doubt, Prediction};
use ptx::{Function, Mnemonic};
use rustc_hash::FxHashMap;

use super::pairing;
use super::quantities::Trend;
use super::statements::Counterparts;
use crate::findings::GradeWords;
use crate::findings::{Fault, Grade};
use crate::{View, predictions};

/// A factor must grow by this much to count as worse: on hardware it varies with the data.
const MARGIN: f64 = 1.1;

/// For a fault that can be judged on both sides.
pub struct FaultChange {
    pub fault: Fault,
    /// With their lines in the old text.
    pub gone: Vec<(Line, Grade)>,
    /// Smaller but still there: each with its line in the new text, and what it was.
    pub milder: Vec<(Line, Grade, Grade)>,
    /// New or worse, with their lines in the new text.
    pub new: Vec<(Line, Grade)>,
    /// A new statement and an old one that are paired by their findings alone.
    pub rewritten: Vec<(usize, usize)>,
    /// Lines of the new text that run-time data decides.
    pub unknown: usize,
}

struct Graded {
    /// By statement.
    verdicts: BTreeMap<usize, Verdict>,
    /// The statements that could be anything.
    unjudged: Vec<usize>,
    unknown: usize,
}

/// A line is at least as bad as its grade, and at most as bad as `most`.
#[derive(Clone, Copy)]
struct Verdict {
    grade: Grade,
    most: f64,
}

/// With their statements.
type Verdicts = Vec<(usize, Verdict)>;

/// Measurements where both sides have them, else predictions for both: one is never held against
/// the other. The views come from `predictions::on_equal_terms`.
pub fn compare(old: (&View, &Function), new: (&View, &Function)) -> Vec<FaultChange> {
    let counterparts = pairing::statements(new, old);
    let [old_lines, new_lines] = [old, new].map(|(view, entry)| view.measured_in_kernel(entry));
    let of_fault = |fault| {
        let both_measured = measured(&old_lines, fault).zip(measured(&new_lines, fault));
        let (before, after) =
            both_measured.or_else(|| predicted(old, fault).zip(predicted(new, fault)))?;
        Some(changed(
            fault,
            before,
            &after,
            counterparts.as_ref(),
            [old.0, new.0],
        ))
    };
    Fault::ALL.into_iter().filter_map(of_fault).collect()
}

fn changed(
    fault: Fault,
    before: Graded,
    after: &Graded,
    counterparts: Option<&Counterparts>,
    [old, new]: [&View; 2],
) -> FaultChange {
    let mut before = before.verdicts;
    let counterpart = |statement| counterparts.and_then(|counterparts| counterparts.of(statement));
    let mut pairs = Vec::new();
    let mut unpaired = Vec::new();
    for (&statement, &verdict) in &after.verdicts {
        match counterpart(statement).and_then(|statement| before.remove_entry(&statement)) {
            Some(was) => pairs.push((was, (statement, verdict))),
            None => unpaired.push((statement, verdict)),
        }
    }
    // A finding whose line can no longer be judged is not known to be gone.
    let mut new_unjudged = 0;
    for &statement in &after.unjudged {
        match counterpart(statement) {
            Some(statement) => _ = before.remove(&statement),
            None => new_unjudged += 1,
        }
    }
    // A rewritten line that is as bad as one that vanished is taken for it.
    let [mut vanished, mut unpaired] =
        [before.into_iter().collect(), unpaired].map(|mut lines: Verdicts| {
            lines.retain(|(_, verdict)| verdict.grade.is_finding());
            lines.sort_by(|a, b| a.1.grade.size.total_cmp(&b.1.grade.size));
            lines
        });
    let mut rewritten = Vec::new();
    while let (Some(&was), Some(&now)) = (vanished.last(), unpaired.last()) {
        pairs.push((was, now));
        rewritten.push((now.0, was.0));
        (_, _) = (vanished.pop(), unpaired.pop());
    }
    vanished.truncate(vanished.len().saturating_sub(new_unjudged));

    let mut gone = Vec::new();
    let mut milder = Vec::new();
    let mut came = Vec::new();
    let mut kept = Vec::new();
    let mut still_there = Vec::new();
    for (was, now) in pairs {
        match (was.1.is_worse_than(now.1), now.1.may_be_finding()) {
            (true, false) => gone.push(was),
            (true, true) => milder.push((line_of(new, now.0), now.1.at_most(), was.1.grade)),
            (false, _) => {}
        }
        if now.1.may_be_finding() {
            still_there.push(was);
        }
        if now.1.is_worse_than(was.1) {
            came.push(now)
        } else {
            kept.push(now)
        }
    }
    drop_unrolled_copies(&mut unpaired, &kept, new);
    drop_unrolled_copies(&mut vanished, &still_there, old);
    gone.append(&mut vanished);
    came.append(&mut unpaired);
    milder.sort_by_key(|(line, ..)| *line);
    let gone = on_lines(old, gone);
    let new = on_lines(new, came);
    FaultChange {
        fault,
        gone,
        milder,
        new,
        rewritten,
        unknown: after.unknown,
    }
}

/// Unrolling a loop further repeats its old findings: the same instruction, from the same place in
/// the source.
fn drop_unrolled_copies(unpaired: &mut Verdicts, kept: &Verdicts, view: &View) {
    if unpaired.is_empty() {
        return;
    }
    let origin = |statement: usize| {
        let statement = view.document.statement(statement);
        let lines: Vec<_> = statement
            .source()
            .into_iter()
            .map(|(file, line)| (file.path.clone(), line))
            .collect();
        (!lines.is_empty()).then(|| (Mnemonic::of(&statement.text()).0.to_string(), lines))
    };
    let findings = kept
        .iter()
        .filter(|(_, verdict)| verdict.grade.is_finding());
    let known: FxHashMap<_, _> = findings
        .filter_map(|&(statement, it)| Some((origin(statement)?, it)))
        .collect();
    unpaired.retain(|&(statement, verdict)| {
        origin(statement)
            .and_then(|origin| known.get(&origin))
            .is_none_or(|&old| verdict.is_worse_than(old))
    });
}

fn line_of(view: &View, statement: usize) -> Line {
    view.document.statement(statement).last_line()
}

fn on_lines(view: &View, verdicts: Verdicts) -> Vec<(Line, Grade)> {
    let line = |(statement, verdict): (usize, Verdict)| (line_of(view, statement), verdict.grade);
    let mut lines: Vec<_> = verdicts.into_iter().map(line).collect();
    lines.sort_by_key(|(line, _)| *line);
    lines
}

impl FaultChange {
    pub fn trend(&self) -> Trend {
        match (&self.gone[..], &self.new[..]) {
            ([], []) if self.milder.is_empty() => Trend::Same,
            (_, []) => Trend::Better,
            _ => Trend::Worse,
        }
    }

    /// The first of equals.
    pub fn worst(lines: &[(Line, Grade)]) -> Option<(Line, Grade)> {
        lines
            .iter()
            .copied()
            .rev()
            .max_by(|a, b| a.1.size.total_cmp(&b.1.size))
    }

    /// As in `32-way bank conflict (PTX line 68)`, of the worst line.
    pub fn describe(lines: &[(Line, Grade)]) -> Option<String> {
        let (line, worst) = Self::worst(lines)?;
        let more = if lines.len() > 1 {
            format!(" and {} more", lines.len() - 1)
        } else {
            String::new()
        };
        Some(format!("{} (PTX line {line}{more})", worst.text()))
    }
}

impl Verdict {
    fn exact(grade: Grade) -> Self {
        Self {
            grade,
            most: grade.size,
        }
    }

    /// `None` where it could be anything.
    fn predicted(part: &Prediction) -> Option<Self> {
        let size = if part.is_cheap_split {
            0.0
        } else {
            part.factor.least
        };
        let least = Grade {
            fault: Fault::of(part.subject),
            size,
            is_predicted: true,
            is_upper_bound: false,
        };
        match Grade::of_part(part) {
            Some(grade) => Some(Self::exact(grade)),
            // The least of a `cp.async` is what its banks cost.
            None if part.is_cheap_split || part.doubt == Some(Doubt::Arrival) => {
                Some(Self::exact(least))
            }
            None => part.factor.most.is_finite().then_some(Self {
                grade: least,
                most: part.factor.most,
            }),
        }
    }

    fn at_most(self) -> Grade {
        Grade {
            size: self.most,
            is_upper_bound: self.grade.is_upper_bound || self.most > self.grade.size,
            ..self.grade
        }
    }

    fn may_be_finding(self) -> bool {
        self.at_most().is_finding()
    }

    fn is_worse_than(self, other: Self) -> bool {
        let has_grown =
            self.grade.fault != Fault::Divergence && self.grade.size > other.most * MARGIN;
        self.grade.is_finding() && (!other.may_be_finding() || has_grown)
    }
}

fn measured(lines: &[MeasuredLine], fault: Fault) -> Option<Graded> {
    if lines.iter().any(|line| line.measurement.stale) {
        return None;
    }
    let grade = |line: &MeasuredLine| {
        let grade = Grade::measured(&line.measurement)
            .into_iter()
            .find(|grade| grade.fault == fault)?;
        Some((line.statement, Verdict::exact(grade)))
    };
    // A report may hold samples alone.
    let has_counters = lines
        .iter()
        .any(|line| line.measurement.transactions_per_warp.is_some());
    let verdicts: BTreeMap<_, _> = lines.iter().filter_map(grade).collect();
    (has_counters || !verdicts.is_empty()).then_some(Graded {
        verdicts,
        unjudged: Vec::new(),
        unknown: 0,
    })
}

fn predicted((view, entry): (&View, &Function), fault: Fault) -> Option<Graded> {
    let all = predictions::of_kernel(view, entry);
    let mut graded = Graded {
        verdicts: BTreeMap::new(),
        unjudged: Vec::new(),
        unknown: 0,
    };
    let mut decided = 0;
    for (statement, prediction) in all.all(&view.document, entry) {
        let Some(part) = prediction
            .parts()
            .find(|part| Fault::of(part.subject) == fault)
        else {
            continue;
        };
        let verdict = Verdict::predicted(part);
        match verdict.is_some_and(|it| it.grade.is_finding() || !it.may_be_finding()) {
            true => decided += 1,
            false => graded.unknown += 1,
        }
        match verdict {
            Some(verdict) => _ = graded.verdicts.insert(statement, verdict),
            None => graded.unjudged.push(statement),
        }
    }
    let was_followed = !all.shapes.is_empty();
    (was_followed && (graded.unknown == 0 || decided > 0)).then_some(graded)
}
