//! The sites of a kernel that has PTX: one for each statement, with what was measured or predicted.

use std::sync::Arc;

use base::{SourceChain, is_inlined_library};
use model::predict::{Event, Memory, Prediction, Predictions, Warp};
use profiles::Unattributed;
use ptx::{Document, Function};
use rustc_hash::FxHashMap;
use sass::cubin::Operation;

use super::case::Case;
use super::data_flow;
use super::grade::{Fault, Grade};
use super::site::Site;
use crate::compilation::Declared;
use crate::join::MeasuredLine;
use crate::kernel::Kernel;
use crate::run::KernelCost;

/// What is known of one entry of a PTX text.
pub struct PtxKernel<'a> {
    pub document: &'a Document,
    pub entry: &'a Function,
    /// What its source says of it.
    pub declared: Option<&'a Declared>,
    /// With the device functions that it ran.
    pub measured: Vec<MeasuredLine>,
    pub source_of: &'a dyn Fn(&MeasuredLine) -> SourceChain,
    pub cost: Option<&'a KernelCost>,
    /// The simulator's cycles before a kernel starts.
    pub launch_cycles: Option<u32>,
    /// By statement, for those with no measurement.
    pub predicted: FxHashMap<usize, Prediction>,
    /// For all statements. They are only asked for where a line is bad.
    pub all_predictions: &'a dyn Fn() -> Arc<Predictions>,
}

impl Case {
    pub fn of_ptx(kernel: Kernel, mut code: PtxKernel) -> Self {
        let mut case = Self::without_sites(kernel);
        case.has_stale_lines = code.measured.iter().any(|found| found.measurement.stale);
        code.measured.retain(|found| !found.measurement.stale);
        if let Some(first) = code.measured.first() {
            case.cost_unit = Some(first.measurement.context.cost_unit);
            case.cost = first.measurement.context.kernel_cost;
        }
        case.declared = code.declared.cloned().unwrap_or_default();
        case.launch_cycles = code.launch_cycles;
        case.line = Some(code.document.line_at(code.entry.name_range.start));
        for (bucket, samples) in code.cost.iter().flat_map(|cost| &cost.unattributed) {
            if let Unattributed::Helper { job, .. } = bucket {
                case.helpers.push((*job, *samples));
            }
        }
        let statements = case.add_statements(&code);
        case.add_data_flow(code.document, &statements);
        case.add_predicted_causes(&code, &statements);
        case
    }

    /// Gives the statement of each site.
    fn add_statements(&mut self, code: &PtxKernel) -> Vec<usize> {
        let range = &code.entry.statements;
        let measured: FxHashMap<_, _> = code
            .measured
            .iter()
            .map(|found| (found.statement, found))
            .collect();
        let own = code
            .document
            .statements(range.clone())
            .filter(|it| it.is_instruction())
            .map(|it| it.index);
        let called = code
            .measured
            .iter()
            .map(|found| found.statement)
            .filter(|index| !range.contains(index));
        let statements: Vec<_> = own.chain(called).collect();
        for &index in &statements {
            let statement = code.document.statement(index);
            let found = measured.get(&index);
            let mut site = Site::of_ptx(&statement.text());
            site.statement = Some(index);
            site.line = Some(found.map_or(statement.last_line(), |found| found.line));
            if let Some(measurement) = found.map(|found| &found.measurement) {
                site.count(&measurement.raw);
                site.caused = measurement.caused_samples.unwrap_or(0);
                site.grades = Grade::measured(measurement);
            } else if let Some(prediction) = code.predicted.get(&index) {
                site.grades = Grade::all_predicted(prediction);
            }
            // A source place is slow to find, and plain arithmetic is never pointed at.
            let may_be_shown = site.operation != Operation::Other
                || site.slow_math.is_some()
                || site.is_spill
                || site.moves_registers;
            if may_be_shown || self.source.is_none() {
                let chain =
                    found.map_or_else(|| statement.source(), |found| (code.source_of)(found));
                self.place(&mut site, &chain);
                site.is_meant_to_split = is_inlined_library(&chain);
            }
            self.sites.push(site);
        }
        statements
    }

    /// Only a kernel with a bad line or with doubles needs its syntax.
    fn add_data_flow(&mut self, document: &Document, statements: &[usize]) {
        let has_doubles = self
            .sites
            .iter()
            .any(|site| site.operation == Operation::Fp64);
        if has_doubles || self.sites.iter().any(is_faulty) {
            data_flow::add(&mut self.sites, document, statements);
        }
    }

    /// A measurement tells that a line is bad, and the analysis of its code tells how.
    fn add_predicted_causes(&mut self, code: &PtxKernel, statements: &[usize]) {
        if !self.sites.iter().any(is_faulty) {
            return;
        }
        let all = (code.all_predictions)();
        for (site, statement) in self.sites.iter_mut().zip(statements) {
            let number = statement.checked_sub(code.entry.statements.start);
            let Some(whole) = number.and_then(|number| all.by_statement.get(&(number as u32)))
            else {
                continue;
            };
            site.is_meant_to_split |= whole.is_leaders_store;
            site.lane_gaps = whole.lane_gaps;
            // The array of a `cp.async` is the shared one.
            let shared = whole
                .parts()
                .find(|part| part.subject == Event::Access(Memory::Shared));
            let part = shared
                .filter(|_| site.finding(Fault::Uncoalesced).is_none())
                .unwrap_or(whole);
            let example = part.example.as_ref().filter(|_| part.figure().is_some());
            if let Some(example) = example
                && let Warp::Access(pattern) = &example.warp
            {
                if is_faulty(site) {
                    site.bytes = part.merged_bytes.or(site.bytes);
                }
                site.pattern = Some(pattern.clone());
                site.start = example.start;
            }
        }
    }
}

fn is_faulty(site: &Site) -> bool {
    Fault::ALL
        .into_iter()
        .any(|fault| site.finding(fault).is_some())
}
