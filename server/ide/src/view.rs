//! One snapshot of a PTX text with all that is known about it. Every feature is a function of this.
//! A baseline holds views of its own, so its types are here too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use analysis::estimate::Estimates;
use analysis::evidence::Evidence;
use analysis::join::{Join, Likeness, MeasuredLine};
use analysis::local_build::LocalBuilds;
use analysis::measurement::Metric;
use analysis::run::KernelCost;
use base::{Line, SourceChain, lacks_caller};
use model::predict::{self, Predictions};
use parking_lot::Mutex;
use ptx::{Document, Function};
use rustc_hash::FxHashMap;

use super::Settings;
use super::compare::statements::Counterparts;
use super::kernel_item::KernelItem;

#[derive(Clone)]
pub struct View {
    pub document: Arc<Document>,
    pub evidence: Arc<Evidence>,
    pub settings: Arc<Settings>,
    /// One for each run that is shown. A function takes its lines from the first that measured it.
    pub joins: Arc<[Join]>,
    pub builds: LocalBuilds,
    pub comparison: Option<Arc<Comparison>>,
    /// Shared by all snapshots of a file.
    pub predictions: Arc<predict::Cache>,
    /// They may be of an earlier text, and then speak only for the kernels that are unchanged.
    pub estimates: Arc<Estimates>,
}

/// One kernel on one side of a comparison.
pub struct Version {
    pub item: KernelItem,
    /// Missing where there is only a log.
    pub code: Option<(Arc<View>, Function)>,
}

/// An earlier version of the kernels, which `compare` holds a view against.
#[derive(Clone)]
pub struct Baseline {
    /// The file that the user named.
    pub path: Option<std::path::PathBuf>,
    /// For messages.
    pub name: String,
    pub versions: Arc<[Version]>,
    /// The pairs that the user has picked: a kernel's symbol, and an index into `versions`.
    pub picked: BTreeMap<Arc<str>, usize>,
}

/// A baseline and one snapshot of the text and its local builds.
pub struct Comparison {
    pub baseline: Arc<Baseline>,
    /// By an entry's first statement, an index into the baseline's versions.
    pub(crate) partners: OnceLock<FxHashMap<usize, usize>>,
    /// By a function's first statement.
    pub(crate) counterparts: Mutex<FxHashMap<usize, Option<Arc<Counterpart>>>>,
}

/// The function of the baseline that one of the text is compared with.
pub(crate) struct Counterpart {
    pub(crate) view: Arc<View>,
    pub(crate) function: Function,
    pub(crate) statements: Counterparts,
    pub(crate) predictions: OnceLock<Option<Arc<Predictions>>>,
}

impl Baseline {
    pub fn new(name: String, versions: Vec<Version>) -> Self {
        Self {
            path: None,
            name,
            versions: versions.into(),
            picked: BTreeMap::new(),
        }
    }
}

impl Comparison {
    pub fn new(baseline: Arc<Baseline>) -> Self {
        Self {
            baseline,
            partners: OnceLock::new(),
            counterparts: Mutex::default(),
        }
    }
}

impl View {
    /// With no profile.
    pub fn of_text(text: &str, settings: Arc<Settings>) -> Self {
        Self::new(Arc::new(Document::new(text)), Arc::default(), settings)
    }

    /// The evidence was selected for this very document.
    pub fn new(document: Arc<Document>, evidence: Arc<Evidence>, settings: Arc<Settings>) -> Self {
        let joins = evidence.joins.clone();
        Self {
            document,
            evidence,
            settings,
            joins,
            builds: LocalBuilds::default(),
            comparison: None,
            predictions: Arc::default(),
            estimates: Arc::default(),
        }
    }

    /// The same profiles on another text.
    pub fn with_document(&self, document: Arc<Document>) -> Self {
        Self {
            joins: self.evidence.joins_for(&document),
            document,
            ..self.compared_afresh()
        }
    }

    /// The evidence was selected for `selected_for`, which edits may have followed since.
    pub fn with_evidence(
        &self,
        evidence: Arc<Evidence>,
        selected_for: &Arc<Document>,
        settings: Arc<Settings>,
    ) -> Self {
        let is_current = Arc::ptr_eq(selected_for, &self.document);
        let joins = if is_current {
            evidence.joins.clone()
        } else {
            evidence.joins_for(&self.document)
        };
        Self {
            evidence,
            settings,
            joins,
            ..self.clone()
        }
    }

    pub fn with_baseline(&self, baseline: Option<Arc<Baseline>>) -> Self {
        Self {
            comparison: baseline.map(|baseline| Arc::new(Comparison::new(baseline))),
            ..self.clone()
        }
    }

    pub fn with_builds(&self, builds: LocalBuilds) -> Self {
        // Each hover comes through here, mostly with the builds that the comparison already rests
        // on.
        let are_same = builds.builds.iter().map(Arc::as_ptr).eq(self
            .builds
            .builds
            .iter()
            .map(Arc::as_ptr));
        Self {
            builds,
            ..if are_same {
                self.clone()
            } else {
                self.compared_afresh()
            }
        }
    }

    pub fn with_estimates(&self, estimates: Arc<Estimates>) -> Self {
        Self {
            estimates,
            ..self.compared_afresh()
        }
    }

    fn compared_afresh(&self) -> Self {
        self.with_baseline(
            self.comparison
                .as_ref()
                .map(|comparison| comparison.baseline.clone()),
        )
    }

    /// In the order of the text. A line of a device function comes once for each kernel that ran
    /// it.
    pub fn measured(&self, statements: Range<usize>) -> Vec<MeasuredLine> {
        let of_function = |function: Function| {
            self.join_of(&function)
                .map(|join| join.lines(&function, statements.clone()))
        };
        let mut lines: Vec<_> = self
            .document
            .functions_in(statements.clone())
            .filter_map(of_function)
            .flatten()
            .collect();
        lines.sort_by_key(|line| line.line);
        lines
    }

    /// With the device functions that it ran.
    pub fn measured_in_kernel(&self, entry: &Function) -> Vec<MeasuredLine> {
        let Some((join, kernel)) = self
            .joins
            .iter()
            .find_map(|join| Some((join, join.kernel(entry)?)))
        else {
            return Vec::new();
        };
        let measured = join.run.kernels[kernel]
            .parts
            .iter()
            .map(|&part| &join.run.parts[part].function);
        // The first search by name after an edit goes through the whole file, so the kernel itself
        // is not looked up.
        let names = measured
            .filter(|function| !function.is_entry)
            .map(|function| &function.name);
        let called = names
            .flat_map(|name| self.document.functions_named(name))
            .filter(|it| !it.is_entry);
        let is_own = |line: &MeasuredLine| join.run.parts[line.row.part as usize].kernel == kernel;
        let functions = std::iter::once(entry).chain(called);
        let mut lines: Vec<_> = functions
            .flat_map(|it| join.lines(it, it.statements.clone()))
            .filter(is_own)
            .collect();
        lines.sort_by_key(|line| line.line);
        lines
    }

    pub fn is_measured_as_it_stands(&self, function: &Function) -> bool {
        self.joins.iter().find_map(|join| join.likeness(function)) == Some(Likeness::Same)
    }

    /// Library code whose call is not recorded counts on the user's next line, which is the call or
    /// the use of its result.
    pub fn source_of(&self, found: &MeasuredLine) -> SourceChain {
        const MAX_STATEMENTS_AHEAD: usize = 256;
        let mut chain = self.recorded_source(found);
        if lacks_caller(&chain)
            && let Some(function) = self.document.function_at(found.statement)
        {
            let ahead = found.statement
                ..function
                    .statements
                    .end
                    .min(found.statement + MAX_STATEMENTS_AHEAD);
            let mut chains = self
                .measured(ahead)
                .into_iter()
                .map(|next| self.recorded_source(&next));
            chain.extend(
                chains
                    .find(|next| !next.is_empty() && !lacks_caller(next))
                    .and_then(|mut next| next.pop()),
            );
        }
        chain
    }

    /// An embedded text has no `.loc`, but its report knows.
    pub fn recorded_source(&self, found: &MeasuredLine) -> SourceChain {
        let own = self.document.statement(found.statement).source();
        match self
            .joins
            .iter()
            .find(|join| join.run.path == found.measurement.context.path)
        {
            Some(join) if own.is_empty() => join.run.parts[found.row.part as usize]
                .reference
                .source(found.row.row as usize),
            _ => own,
        }
    }

    /// The costliest measurement of a line.
    pub fn measured_on(&self, line: Line) -> Option<MeasuredLine> {
        let lines = self
            .measured(self.document.statements_on(line.alone()))
            .into_iter()
            .filter(|found| found.line == line);
        lines.max_by(|a, b| {
            a.measurement
                .value(Metric::Cost)
                .total_cmp(&b.measurement.value(Metric::Cost))
        })
    }

    pub fn has_current_measurement(&self, line: Line) -> bool {
        !self.joins.is_empty()
            && self
                .measured_on(line)
                .is_some_and(|found| !found.measurement.stale)
    }

    /// The worst lines that `keep` accepts, of one entry or of all. Ties go to the lower line.
    pub fn hottest(
        &self,
        metric: Metric,
        entry: Option<&Function>,
        limit: usize,
        keep: impl Fn(&MeasuredLine) -> bool,
    ) -> Vec<MeasuredLine> {
        let mut lines = Vec::new();
        for (index, join) in self.joins.iter().enumerate() {
            let kernel = entry.and_then(|entry| join.kernel(entry));
            let is_own = |line: &MeasuredLine| {
                let function = || self.document.function_at(line.statement);
                index == 0
                    || function().is_some_and(|function| {
                        self.join_of(&function)
                            .is_some_and(|own| std::ptr::eq(own, join))
                    })
            };
            if kernel.is_some() == entry.is_some() {
                lines.extend(
                    join.ranked(metric, kernel)
                        .filter(|line| keep(line) && is_own(line))
                        .take(limit),
                );
            }
        }
        lines.sort_by(|a, b| {
            b.measurement
                .value(metric)
                .total_cmp(&a.measurement.value(metric))
                .then(a.line.cmp(&b.line))
        });
        lines.truncate(limit);
        lines
    }

    pub fn entries(&self) -> impl Iterator<Item = &Function> {
        self.document
            .functions()
            .iter()
            .filter(|function| function.is_entry)
    }

    pub fn has_measured_costs(&self, entry: &Function) -> bool {
        self.kernel_cost(entry).is_some_and(|it| it.cost > 0)
    }

    pub fn kernel_cost(&self, entry: &Function) -> Option<&KernelCost> {
        self.joins
            .iter()
            .find_map(|join| Some(&join.run.kernels[join.kernel(entry)?]))
    }

    pub(crate) fn join_of(&self, function: &Function) -> Option<&Join> {
        self.joins
            .iter()
            .find(|join| join.pairing(function).is_some())
    }
}
