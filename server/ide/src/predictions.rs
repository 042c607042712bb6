//! Which lines show a prediction, and when it is worked out.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use base::{Line, is_inlined_library};
use model::body::MAX_STATEMENTS;
use model::predict::{Event, KnownLaunch, Memory, Prediction, Predictions};
use profiles::CostUnit;
use ptx::Function;
use serde::Serialize;

use super::{View, launch_choice};

/// For one request of hints. The cache must hold them all, or a refresh would ask for them again
/// without end.
const MAX_STATEMENTS_IN_RANGE: usize = 100_000;

pub struct PredictedLine {
    pub line: Line,
    pub statement: usize,
    pub kernel: Arc<str>,
    pub prediction: Prediction,
}

/// The `predicted` field of a line item.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Predicted {
    pub bank_conflict_factor: Option<f64>,
    pub transactions_per_warp: Option<f64>,
    pub coalescing_factor: Option<f64>,
    /// The least and the most of that factor, where the lanes are a run-time stride apart.
    pub coalescing_range: Option<[f64; 2]>,
    pub divergent: Option<bool>,
    /// These four are the estimate's. Without a known size it has no totals.
    pub share: Option<f64>,
    pub executions: Option<u64>,
    pub latency_cycles: Option<f64>,
    pub dram_bytes: Option<u64>,
}

/// The predictions among some statements, and the functions left for later once `effort` statements
/// were analysed.
pub fn in_range(
    view: &View,
    statements: Range<usize>,
    mut effort: usize,
) -> (Vec<PredictedLine>, Vec<Function>) {
    let mut lines = Vec::new();
    let mut pending = Vec::new();
    let reach = statements.start
        ..statements
            .end
            .min(statements.start + MAX_STATEMENTS_IN_RANGE);
    for function in view.document.functions_in(reach) {
        let Some(entry) = predicting_kernel(view, &function) else {
            continue;
        };
        let launch = known_launch(view, &entry);
        match (
            view.predictions.get(&view.document, &entry, &launch),
            effort.checked_sub(entry.statements.len()),
        ) {
            (Some(known), _) => {
                let known = with_dry_run(view, &entry, known);
                lines.extend(unmeasured(view, &entry, &function, &known, &statements))
            }
            (None, Some(left)) => {
                effort = left;
                let made = view
                    .predictions
                    .get_or_predict(&view.document, &entry, &launch);
                let made = with_dry_run(view, &entry, made);
                lines.extend(unmeasured(view, &entry, &function, &made, &statements));
            }
            (None, None) => pending.push(function),
        }
    }
    (lines, pending)
}

/// What is shown on the lines of one function: nothing on a line that is measured.
pub fn shown(view: &View, function: &Function) -> Vec<PredictedLine> {
    match predicting_kernel(view, function) {
        Some(entry) => unmeasured(
            view,
            &entry,
            function,
            &of_kernel(view, &entry),
            &function.statements,
        ),
        None => Vec::new(),
    }
}

/// For the kernel's own launch, whether or not it is measured.
pub fn of_kernel(view: &View, entry: &Function) -> Arc<Predictions> {
    let launch = known_launch(view, entry);
    let known = view
        .predictions
        .get_or_predict(&view.document, entry, &launch);
    with_dry_run(view, entry, known)
}

/// A simulator's transactions are not the sectors that a dry run counts.
fn with_dry_run(view: &View, entry: &Function, mut known: Arc<Predictions>) -> Arc<Predictions> {
    if let Some(Ok(model)) = view.estimates.of(&view.document, entry)
        && !is_simulated(view)
    {
        let added = model.predictions(entry, &known);
        if !added.is_empty() {
            Arc::make_mut(&mut known).by_statement.extend(added);
        }
    }
    known
}

fn is_simulated(view: &View) -> bool {
    let mut joins = view.joins.iter();
    joins.any(|join| join.run.profile.cost_unit == CostUnit::Cycles)
}

/// Two views for a comparison. A local build decides merged accesses only if both sides have one,
/// or the same text could get two figures. So does a dry run, if it assumed nothing of the size.
pub fn on_equal_terms<'a>(sides: [(&'a View, &Function); 2]) -> [Cow<'a, View>; 2] {
    let are_built = sides
        .iter()
        .all(|(view, function)| view.builds.code_of(&view.document, function).is_some());
    let outcomes = sides.map(|(view, function)| view.estimates.of(&view.document, function));
    let are_estimated = match outcomes {
        [Some(Ok(old)), Some(Ok(new))] => {
            old.has_known_size() && new.has_known_size() && old.is_of_ptx() == new.is_of_ptx()
        }
        [old, new] => old.is_none() && new.is_none(),
    };
    sides.map(|(view, function)| {
        let mut view = Cow::Borrowed(view);
        if !are_built && built_widths(&view, function).next().is_some() {
            view = Cow::Owned(view.with_builds(Default::default()));
        }
        if !are_estimated {
            view = Cow::Owned(view.with_estimates(Arc::default()));
        }
        view
    })
}

/// A kernel, and the device functions that show its predictions.
pub fn functions_of(view: &View, entry: &Function) -> Vec<Function> {
    let all = if is_predicted(view, entry) {
        of_kernel(view, entry)
    } else {
        Arc::default()
    };
    let is_own = |function: &&Function| predicting_kernel(view, function).as_ref() == Some(entry);
    std::iter::once(entry)
        .chain(all.callees(&view.document, entry).filter(is_own))
        .cloned()
        .collect()
}

/// The kernel whose predictions a function shows: itself, or the only one that calls it.
pub fn predicting_kernel(view: &View, function: &Function) -> Option<Function> {
    let entry = if function.is_entry {
        function.clone()
    } else if view.settings.hints.predictions {
        view.predictions.sole_caller(&view.document, function)?
    } else {
        return None;
    };
    is_predicted(view, &entry).then_some(entry)
}

/// In a kernel that was measured as it stands, a line without figures never ran or became no
/// instruction.
pub fn is_predicted(view: &View, function: &Function) -> bool {
    view.settings.hints.predictions
        && function.is_entry
        && function.statements.len() <= MAX_STATEMENTS
        && !view.is_measured_as_it_stands(function)
}

impl Predicted {
    /// Each part is of another kind of instruction. `None` if no field is known.
    pub fn new<'a>(parts: impl Iterator<Item = &'a Prediction>) -> Option<Self> {
        let mut fields = Self::default();
        for part in parts {
            match part.subject {
                Event::Access(Memory::Shared) => fields.bank_conflict_factor = part.figure(),
                Event::Access(Memory::Global) => {
                    fields.transactions_per_warp = part.figure();
                    fields.coalescing_factor = part.factor.exact();
                    fields.coalescing_range = part
                        .stride
                        .is_some()
                        .then_some([part.factor.least, part.factor.most]);
                }
                Event::Branch => fields.divergent = part.figure().map(|splits| splits > 0.0),
            }
        }
        (fields != Self::default()).then_some(fields)
    }
}

pub fn known_launch(view: &View, entry: &Function) -> KnownLaunch {
    let facts = view.kernel(entry).facts;
    let (block, grid) = if facts.launch.launches_differ {
        (None, None)
    } else {
        (facts.launch.block_shape, facts.launch.grid_shape)
    };
    let built_widths = built_widths(view, entry).collect();
    let declared = view
        .evidence
        .kernels
        .get(&entry.name)
        .map(|it| &it.declared);
    KnownLaunch {
        block,
        grid,
        arguments: launch_choice::arguments(view, entry),
        fields: declared.map(|it| it.fields.clone()).unwrap_or_default(),
        is_simulated: is_simulated(view),
        built_widths,
    }
}

/// Empty unless a local build has the function as it stands.
fn built_widths(view: &View, function: &Function) -> impl Iterator<Item = (u32, u32)> {
    let code = view
        .builds
        .code_of(&view.document, function)
        .into_iter()
        .flatten();
    code.filter_map(|(number, code)| Some((number as u32, code.shared_access_bytes()?)))
}

fn unmeasured(
    view: &View,
    entry: &Function,
    function: &Function,
    all: &Predictions,
    within: &Range<usize>,
) -> Vec<PredictedLine> {
    let line = |(statement, prediction): (usize, &Prediction)| {
        let line = view.document.statement(statement).last_line();
        let is_shown = !view.has_current_measurement(line);
        let name = prediction
            .stride
            .as_ref()
            .and_then(|stride| launch_choice::source_name(view, entry, stride));
        let stride = name.map(Arc::from).or_else(|| prediction.stride.clone());
        let mut prediction = Prediction {
            stride,
            ..prediction.clone()
        };
        // How `cg::reduce` and its like split their lanes is not the user's to mend.
        if prediction.subject == Event::Branch && prediction.count.least > 0.0 {
            prediction.is_cheap_split |=
                is_inlined_library(&view.document.statement(statement).source());
        }
        is_shown.then(|| PredictedLine {
            line,
            statement,
            kernel: entry.name.clone(),
            prediction,
        })
    };
    all.in_function(function)
        .filter(|(statement, _)| within.contains(statement))
        .filter_map(line)
        .collect()
}
