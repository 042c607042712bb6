//! All that the rules know of one kernel.

use analysis::kernel::{Kernel, Refusal};
use analysis::run::total;
use base::{Line, SourceChain, is_inlined_library, own_frame};
use model::predict::{Event, Memory, Warp};
use profiles::listing::is_listing;
use profiles::{
    CostUnit, HelperJob, MachineCode, StallReason, Unattributed, is_library_kernel, library_of,
};
use ptx::Function;
use ptx::syntax::Syntax;
use rustc_hash::FxHashMap;
use sass::cubin::Operation;

use super::coverage::Coverage;
use super::doubles::Doubles;
use super::instructions::Instructions;
use super::item::{Advice, Basis, Kind};
use super::libdevice;
use super::site::Site;
use crate::compare::assembly_failure;
use crate::findings::{Fault, Grade};
use crate::items::SourcePlace;
use crate::{View, predictions};

/// With fewer, a share of samples is mostly chance.
const MIN_SAMPLES: u64 = 200;
/// A site is held against this many of a fault's, which keeps a long unrolled kernel linear.
const MAX_COMPARED: usize = 16;

pub struct Case {
    pub kernel: Kernel,
    /// In the order of the code.
    pub sites: Vec<Site>,
    /// `None` where no line has current figures.
    pub cost_unit: Option<CostUnit>,
    /// Of all sites and of what belongs to none.
    pub cost: u64,
    /// The samples in routines that the compiler added.
    pub helpers: Vec<(HelperJob, u64)>,
    /// The simulator's cycles before a kernel starts.
    pub launch_cycles: Option<u32>,
    /// Where to point for what is about the whole kernel.
    pub line: Option<Line>,
    pub source: Option<SourcePlace>,
    /// Its author cannot place threads or pad arrays.
    pub is_triton: bool,
    pub has_stale_lines: bool,
    /// `None` where its instructions are not known.
    pub coverage: Option<Coverage>,
    /// Why a ptxas that should have built it did not.
    pub breakdown: Option<String>,
}

impl Case {
    pub fn new(kernel: Kernel, code: Option<(&View, &Function)>) -> Self {
        let (sites, cost_unit, cost, helpers, launch_cycles, line, source) = Default::default();
        let is_triton = kernel.is_from_triton;
        let has_stale_lines = false;
        let coverage = None;
        let breakdown = code.and_then(|(view, _)| view.builds.breakdown());
        let mut case = Self {
            kernel,
            sites,
            cost_unit,
            cost,
            helpers,
            launch_cycles,
            line,
            source,
            is_triton,
            has_stale_lines,
            coverage,
            breakdown,
        };
        if let Some(cause) = assembly_failure(&case.kernel, code) {
            case.kernel.refuse(Refusal::NoCode(Some(cause)));
        }
        match (
            code.filter(|(view, _)| !is_listing(&view.document)),
            case.kernel.machine_code.clone(),
        ) {
            (Some((view, entry)), _) => case.add_ptx(view, entry),
            (None, Some(code)) => case.add_machine_code(&code),
            (None, None) => {}
        }
        case
    }

    /// An item about the whole kernel.
    pub fn item(
        &self,
        kind: Kind,
        basis: Basis,
        message: impl Into<String>,
        cure: impl Into<String>,
    ) -> Advice {
        Advice {
            kind,
            kernel: self.kernel.name.clone(),
            basis,
            file: None,
            text: None,
            build: 0,
            line: self.line,
            source: self.source.clone(),
            offset: None,
            saving: None,
            message: message.into(),
            cure: cure.into(),
            lines: Vec::new(),
            urgency: 0.0,
            time: self.kernel.facts.total_time_ns.or(self.kernel.facts.cycles),
        }
    }

    /// An item about one fault, which points at the first of its sites.
    pub fn item_at(
        &self,
        sites: &[&Site],
        kind: Kind,
        message: String,
        cure: impl Into<String>,
    ) -> Advice {
        let Site {
            line,
            offset,
            source,
            executions,
            cost,
            ..
        } = sites[0];
        let is_measured = *executions > 0 || *cost > 0;
        let basis = if is_measured {
            Basis::Measured
        } else {
            Basis::Predicted
        };
        let lines = sites.iter().filter_map(|site| site.line).collect();
        Advice {
            line: *line,
            offset: *offset,
            source: source.clone(),
            lines,
            ..self.item(kind, basis, message, cure)
        }
    }

    /// The sites that `weight` gives one, gathered by fault. The heaviest is first, in each and
    /// among them. Of equals, as all predicted sites are, it is the worst, which is the one that
    /// the line's hint names.
    pub fn faults(&self, weight: impl Fn(&Site) -> Option<u64>) -> Vec<Vec<&Site>> {
        let mut sites: Vec<_> = self
            .own_sites()
            .filter_map(|site| Some((site, weight(site)?)))
            .collect();
        sites.sort_by(|(a, own), (b, other)| {
            other
                .cmp(own)
                .then_with(|| b.worst_factor().total_cmp(&a.worst_factor()))
        });
        let mut faults = Vec::<Vec<&Site>>::new();
        for (site, _) in sites {
            match faults.iter_mut().find(|fault| {
                fault
                    .iter()
                    .take(MAX_COMPARED)
                    .any(|known| known.is_same_fault(site))
            }) {
                Some(fault) => fault.push(site),
                None => faults.push(vec![site]),
            }
        }
        faults
    }

    /// Without those of CUDA's math library.
    pub fn own_sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(|site| !site.is_libdevice)
    }

    pub fn sum(&self, count: impl Fn(&Site) -> u64) -> u64 {
        total(self.sites.iter().map(count))
    }

    pub fn share(&self, cost: u64) -> f64 {
        cost as f64 / self.cost.max(1) as f64
    }

    pub fn has_samples(&self) -> bool {
        self.cost_unit == Some(CostUnit::Samples) && self.cost >= MIN_SAMPLES
    }

    pub fn stalled(&self, reason: &StallReason) -> u64 {
        self.sum(|site| site.stalled(reason))
    }

    /// The library that it came with, as a binary that its user cannot change.
    pub fn library(&self) -> Option<&'static str> {
        let is_as_shipped = self.source.is_none()
            && (self.kernel.timed_by.is_some() || self.kernel.is_beyond_ptxas);
        library_of(&self.kernel.name)
            .filter(|_| is_as_shipped && is_library_kernel(&self.kernel.name))
    }

    /// Where some warps feed others, waiting and low occupancy are the design.
    pub fn is_pipelined(&self) -> bool {
        let is_asynchronous =
            |site: &Site| matches!(site.operation, Operation::Mbarrier | Operation::Warpgroup);
        self.kernel.bounds.is_warp_specialised || self.sites.iter().any(is_asynchronous)
    }

    fn add_machine_code(&mut self, code: &MachineCode) {
        let Instructions { sites, helpers } = Instructions::of(code);
        self.cost_unit = Some(CostUnit::Samples);
        self.helpers = helpers;
        self.cost = code.counters.samples().unwrap_or(0);
        for (place, mut site) in sites {
            self.place(&mut site, &code.cubin.source_at(place));
            self.sites.push(site);
        }
        libdevice::mark_argument_reductions(&mut self.sites);
        self.coverage = Some(Coverage::of_machine_code(&self.sites));
    }

    fn add_ptx(&mut self, view: &View, entry: &Function) {
        let document = &view.document;
        let mut measured = view.measured_in_kernel(entry);
        self.has_stale_lines = measured
            .extract_if(.., |found| found.measurement.stale)
            .count()
            > 0;
        self.cost_unit = measured
            .first()
            .map(|found| found.measurement.context.cost_unit);
        self.cost = measured
            .first()
            .map_or(0, |found| found.measurement.context.kernel_cost);
        self.launch_cycles = view
            .evidence
            .simulated_gpu
            .as_ref()
            .and_then(|gpu| gpu.launch_cycles);
        for (bucket, samples) in view
            .kernel_cost(entry)
            .iter()
            .flat_map(|cost| &cost.unattributed)
        {
            if let Unattributed::Helper { job, .. } = bucket {
                self.helpers.push((*job, *samples));
            }
        }

        let by_statement: FxHashMap<_, _> = measured
            .iter()
            .map(|found| (found.statement, found))
            .collect();
        let predicted = predictions::shown(view, entry);
        let predicted: FxHashMap<_, _> = predicted
            .iter()
            .map(|it| (it.statement, &it.prediction))
            .collect();
        let own = document
            .statements(entry.statements.clone())
            .filter(|it| it.is_instruction())
            .map(|it| it.index);
        let called = measured
            .iter()
            .map(|found| found.statement)
            .filter(|index| !entry.statements.contains(index));
        let mut statements = Vec::new();
        for statement in own.chain(called).map(|index| document.statement(index)) {
            let mut site = Site::of_ptx(&statement.text());
            let found = by_statement.get(&statement.index);
            site.line = Some(found.map_or(statement.last_line(), |found| found.line));
            site.grades = predicted
                .get(&statement.index)
                .map(|it| Grade::all_predicted(it))
                .unwrap_or_default();
            if let Some(measurement) = found.map(|found| &found.measurement) {
                site.count(&measurement.raw);
                site.caused = measurement.caused_samples.unwrap_or(0);
                site.grades = Grade::measured(measurement);
            }
            let may_be_shown =
                site.operation != Operation::Other || site.slow_math.is_some() || site.is_spill;
            if may_be_shown || site.moves_registers || self.source.is_none() {
                let chain = found.map_or_else(|| statement.source(), |found| view.source_of(found));
                self.place(&mut site, &chain);
                site.is_meant_to_split = is_inlined_library(&chain);
            }
            self.sites.push(site);
            statements.push(statement.index);
        }
        self.line = Some(document.line_at(entry.name_range.start));
        self.add_doubles(view, &statements);
        self.add_predicted_causes(view, entry, &statements);
        self.coverage = Some(Coverage::of_ptx(
            view,
            entry,
            self.sites.iter().zip(statements),
        ));
    }

    /// All of the math library that could pass for a fault computes in doubles.
    fn add_doubles(&mut self, view: &View, statements: &[usize]) {
        if self
            .sites
            .iter()
            .all(|site| site.operation != Operation::Fp64)
        {
            return;
        }
        let syntax: Vec<_> = statements
            .iter()
            .map(|&index| view.document.statement(index).syntax())
            .collect();
        let instructions = syntax.iter().map(|syntax| match &**syntax {
            Syntax::Instruction(instruction) => Some(instruction),
            _ => None,
        });
        let doubles = Doubles::new(&instructions.clone().flatten().collect::<Vec<_>>());
        let mut tables = libdevice::Tables::default();
        for ((site, instruction), &statement) in
            self.sites.iter_mut().zip(instructions).zip(statements)
        {
            let Some(instruction) = instruction else {
                continue;
            };
            let function = view.document.function_at(statement);
            site.is_libdevice = tables.visit(instruction)
                || libdevice::scales_reduced_argument(instruction)
                || function.is_some_and(|function| libdevice::is_library_function(&function.name));
            site.moves_doubles = site.is_access() && doubles.are_moved_by(instruction);
        }
        libdevice::mark_argument_reductions(&mut self.sites);
    }

    /// The kernel itself is placed at the first line that it has.
    pub fn place(&mut self, site: &mut Site, chain: &SourceChain) {
        site.source = own_frame(chain).map(SourcePlace::new);
        if let Some(outermost) = chain.last().filter(|_| self.source.is_none()) {
            self.source = Some(SourcePlace::new(outermost));
            self.is_triton |=
                outermost.0.path.ends_with(".py") && self.kernel.bounds.required_threads.is_some();
        }
    }

    /// A measurement tells that a line is bad, and the analysis of its code tells how.
    fn add_predicted_causes(&mut self, view: &View, entry: &Function, statements: &[usize]) {
        let is_faulty = |site: &Site| {
            Fault::ALL
                .into_iter()
                .any(|fault| site.finding(fault).is_some())
        };
        if !self.sites.iter().any(is_faulty) {
            return;
        }
        let all = predictions::of_kernel(view, entry);
        for (site, statement) in self.sites.iter_mut().zip(statements) {
            let number = statement.checked_sub(entry.statements.start);
            let Some(whole) = number.and_then(|number| all.by_statement.get(&(number as u32)))
            else {
                continue;
            };
            site.is_meant_to_split |= whole.is_leaders_store;
            site.lane_gaps = whole.lane_gaps;
            site.array = whole.array;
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
