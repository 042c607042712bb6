//! All that the rules know of one kernel.

use base::{Line, SourceChain, SourceFile, own_frame};
use model::code::InstructionId;
use model::predict::Assumed;
use profiles::{CostUnit, HelperJob, MachineCode, StallReason, is_library_kernel, library_of};
use sass::cubin::Operation;
use std::sync::Arc;

use super::finding::Variable;
use super::finding::{Basis, Evidence, Finding, Remedy, Time};
use super::instructions::Instructions;
use super::libdevice;
use super::site::Site;
use super::trial::Baseline;
use crate::compilation::Declared;
use crate::kernel::Kernel;
use crate::run::total;

/// With fewer, a share of samples is mostly chance.
const MIN_SAMPLES: u64 = 200;
/// A site is held against this many of a fault's, which keeps a long unrolled kernel linear.
const MAX_COMPARED: usize = 16;

pub struct Case {
    pub kernel: Kernel,
    /// The lines whose grades are a dry run's, with what that assumed. Machine code has no lines.
    pub dry_run_lines: Vec<(Option<Line>, Assumed)>,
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
    pub source: Option<(Arc<SourceFile>, Line)>,
    pub has_stale_lines: bool,
    pub declared: Declared,
    /// `None` where the time model cannot be trusted on it.
    pub baseline: Option<Baseline>,
}

/// What the kernel's author writes in, which decides what can be changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Cuda,
    /// Its author cannot place threads or pad arrays.
    Triton,
    /// Such as Numba, Warp or CuTe DSL.
    Python,
    /// Also any other language that compiles to it.
    Ptx,
}

impl Case {
    /// With the instructions that a report has counted, if it has.
    pub fn without_ptx(kernel: Kernel) -> Self {
        let mut case = Self::without_sites(kernel);
        if let Some(code) = case.kernel.machine_code.clone() {
            case.add_machine_code(&code);
        }
        case
    }

    pub(super) fn without_sites(kernel: Kernel) -> Self {
        Self {
            kernel,
            dry_run_lines: Vec::new(),
            sites: Vec::new(),
            cost_unit: None,
            cost: 0,
            helpers: Vec::new(),
            launch_cycles: None,
            line: None,
            source: None,
            has_stale_lines: false,
            declared: Declared::default(),
            baseline: None,
        }
    }

    pub fn language(&self) -> Language {
        const CUDA: [&str; 9] = ["cu", "cuh", "h", "hpp", "hxx", "c", "cc", "cpp", "inl"];
        let extension = self
            .source
            .as_ref()
            .and_then(|(file, _)| file.path.rsplit('.').next());
        match extension {
            _ if self.kernel.is_from_triton => Language::Triton,
            Some("py") if base::names::is_cutes(&self.kernel.name) => Language::Python,
            Some("py") if self.kernel.bounds.required_threads.is_some() => Language::Triton,
            Some("py") => Language::Python,
            Some(extension) if CUDA.contains(&extension) => Language::Cuda,
            // The words for Python name nothing of Python's own.
            Some("mojo" | "jl" | "rs") => Language::Python,
            Some(_) => Language::Ptx,
            None if self.kernel.name.starts_with("_ZN6cudapy") => Language::Python,
            None if self.kernel.name.starts_with("_Z") || self.line.is_none() => Language::Cuda,
            None => Language::Ptx,
        }
    }

    /// About the whole kernel.
    pub fn finding(&self, basis: Basis, evidence: Evidence, remedy: Remedy) -> Finding {
        let facts = &self.kernel.facts;
        let time = facts.timing.total_time_ns.map(Time::Nanoseconds);
        let estimated = self
            .baseline
            .as_ref()
            .map(|it| Time::Nanoseconds(it.timing.time_ns as u64));
        Finding {
            evidence,
            remedy,
            basis,
            line: self.line,
            lines: Vec::new(),
            offset: None,
            source: self.source.clone(),
            variable: None,
            instructions: Vec::new(),
            saving: None,
            urgency: 0.0,
            time: time.or(facts.timing.cycles.map(Time::Cycles)).or(estimated),
        }
    }

    /// About one fault. It points at the first of its sites.
    pub fn finding_at(&self, sites: &[&Site], evidence: Evidence, remedy: Remedy) -> Finding {
        let first = sites[0];
        let is_measured = first.executions > 0 || first.cost > 0;
        let basis = if is_measured {
            Basis::Measured
        } else {
            Basis::Predicted
        };
        Finding {
            line: first.line,
            lines: sites.iter().filter_map(|site| site.line).collect(),
            offset: first.offset,
            source: self.guilty_call(sites).or(first.source.as_ref()).cloned(),
            variable: self.variable(first),
            instructions: sites
                .iter()
                .flat_map(|site| site.instructions.clone())
                .collect(),
            ..self.finding(basis, evidence, remedy)
        }
    }

    /// About the kernel's structure, at the costliest of some instructions. Such a change is a
    /// rewrite, and many gain nothing, so it is only named where the model gives it a clear saving.
    pub fn if_it_pays(
        &self,
        ids: &[InstructionId],
        saving: Option<f64>,
        evidence: Evidence,
        remedy: Remedy,
    ) -> Option<Finding> {
        const MIN_SAVING_OF_REWRITE: f64 = 0.08;
        let baseline = self.baseline.as_ref()?;
        let saving = Some(saving.filter(|&saving| saving >= MIN_SAVING_OF_REWRITE)?);
        let basis = if baseline.is_measured() {
            Basis::Measured
        } else {
            Basis::Predicted
        };
        let costliest = baseline.costliest(ids);
        let site = costliest.and_then(|id| {
            self.sites
                .iter()
                .find(|site| site.instructions.contains(&id))
        });
        let mut finding = match site {
            Some(site) => self.finding_at(&[site], evidence, remedy),
            None => self.finding(basis, evidence, remedy),
        };
        // The sites of plain arithmetic have no source.
        let in_code =
            costliest.and_then(|id| own_frame(&baseline.code().instruction(id).place.source));
        if site.is_none_or(|site| site.source.is_none()) {
            finding.source = in_code.or(self.source.as_ref()).cloned();
        }
        Some(Finding {
            basis,
            saving,
            instructions: ids.to_vec(),
            ..finding
        })
    }

    /// Where a helper is sound at another of its calls, the call is at fault and not the helper.
    fn guilty_call<'a>(&self, fault: &[&'a Site]) -> Option<&'a (Arc<SourceFile>, Line)> {
        let first = fault[0];
        let is_sound_twin = |site: &Site| {
            (&site.source, site.operation) == (&first.source, first.operation)
                && site.worst_factor() < first.worst_factor()
                && fault.iter().all(|guilty| guilty.caller != site.caller)
        };
        first
            .caller
            .as_ref()
            .filter(|_| self.sites.iter().any(is_sound_twin))
    }

    /// `None` for a symbol that the user would not know.
    pub fn variable(&self, site: &Site) -> Option<Variable> {
        let symbol = site.array.as_deref()?;
        let name = match symbol.rsplit_once("_param_") {
            Some((_, index)) => self
                .declared
                .parameter_names
                .get(index.parse::<usize>().ok()?)?
                .clone(),
            None => base::names::signature(symbol)
                .rsplit("::")
                .next()?
                .to_string(),
        };
        // Mojo makes up the names of its arrays.
        if name.is_empty() || name.contains("$__global_alloc") || self.kernel.is_from_triton {
            return None;
        }
        let declaration = self
            .declared
            .arrays
            .iter()
            .find(|array| array.name == name)
            .cloned();
        let widths = self
            .sites
            .iter()
            .filter(|it| it.array == site.array)
            .filter_map(|it| it.bytes);
        let narrowest = widths.min().unwrap_or(4).into();
        let element_bytes = declaration
            .as_ref()
            .and_then(|it| it.element_bytes)
            .unwrap_or(narrowest);
        Some(Variable {
            name,
            element_bytes,
            declaration,
        })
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
    }

    /// The kernel itself is placed at the first line that it has.
    pub(super) fn place(&mut self, site: &mut Site, chain: &SourceChain) {
        site.source = own_frame(chain).cloned();
        let mut outer = chain
            .iter()
            .skip_while(|frame| Some(*frame) != site.source.as_ref());
        site.caller = outer.nth(1).cloned();
        if self.source.is_none() {
            self.source = chain.last().cloned();
        }
    }
}
