//! What each kernel's model is made from: its code, its launch and a GPU.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::estimate::{GivenLaunch, KernelModel, NoEstimate, Outcome, gpu_of_report, hash_of};
use analysis::kernel::{GridShape, Kernel};
use base::Arch;
use model::gpu::Gpu;
use profiles::KernelRecord;
use ptx::{Document, Function};

use super::Wanted;
use super::code::{self, Machine};
use crate::program::{Program, Text};
use crate::progress::{Progress, Stage};
use crate::{Settings, hottest, launch_choice};

/// More are a library's. Any one of them is estimated when it is asked for.
const MAX_KERNELS: usize = 128;
/// Of a text whose kernels are all estimated.
const MAX_STATEMENTS: usize = 100_000;
/// Of those with a report's counts, the slowest. Each may need a run of nvdisasm.
const MAX_MEASURED_KERNELS: usize = 16;
/// PTX for an earlier GPU is estimated on the oldest that today's toolkit builds for.
const OLDEST_USUAL_GPU: &str = "t4";

pub struct Request {
    pub key: u64,
    pub owner: Owner,
    pub kernel: Kernel,
    pub machine: Option<Machine>,
    pub settings: Arc<Settings>,
    /// The launch that a report counted.
    counted: Option<KernelRecord>,
    given: GivenLaunch,
    gpu: Result<Gpu, NoEstimate>,
}

/// With an index into the program's texts, or into its loose kernels.
pub enum Owner {
    Text(usize, Arc<Document>, Function),
    Loose(usize),
}

pub fn all(program: &Program, catalog: &Catalog, wanted: Wanted) -> Vec<Request> {
    if !program.settings.hints.estimates {
        return Vec::new();
    }
    let is_wanted = |name: &str| wanted.kernel.is_none_or(|kernel| kernel == name);
    let mut kernels = Vec::new();
    for (index, text) in program.texts.iter().enumerate() {
        let view = &text.view;
        let is_awaited = text.compiled.is_some() && view.builds.is_running;
        let is_large = view.document.statement_count() > MAX_STATEMENTS;
        if is_awaited || is_large && wanted.kernel.is_none() {
            continue;
        }
        let entries = text
            .entries()
            .filter(|it| it.is_closed && is_wanted(&it.name));
        for entry in entries.take(MAX_KERNELS) {
            let needs_model = wanted.with_measured || view.settings.gpu.is_some();
            if needs_model || !view.has_measured_costs(entry) {
                let owner = Owner::Text(index, view.document.clone(), entry.clone());
                kernels.push((owner, view.kernel(entry)));
            }
        }
    }
    let loose = program.loose_kernels.iter().enumerate();
    let loose: Vec<_> = loose
        .filter(|(_, kernel)| kernel.code_record.is_some() && is_wanted(&kernel.name))
        .collect();
    for (index, kernel) in &loose {
        let needs_model = wanted.with_measured || program.settings.gpu.is_some();
        let is_timed = hottest::time(kernel).is_some();
        if (is_timed || loose.len() <= MAX_KERNELS) && (needs_model || !is_timed) {
            kernels.push((Owner::Loose(*index), Kernel::clone(kernel)));
        }
    }
    kernels.retain(|(_, kernel)| kernel.refusal.is_none());
    kernels.sort_by_key(|(_, kernel)| std::cmp::Reverse(hottest::time(kernel)));
    kernels.truncate(MAX_KERNELS);

    let devices: Vec<_> = catalog
        .devices()
        .into_iter()
        .filter_map(Gpu::named)
        .collect();
    let mut requests = Vec::new();
    let mut measured = 0;
    for (owner, kernel) in kernels {
        let Some(request) = Request::new(program, owner, kernel, &devices) else {
            continue;
        };
        measured += usize::from(request.counted.is_some());
        if request.counted.is_none() || measured <= MAX_MEASURED_KERNELS {
            requests.push(request);
        }
    }
    requests
}

pub fn run(requests: &[Request], progress: &Progress) -> Vec<Outcome> {
    progress.start(Stage::Disassembling);
    let texts = code::disassemble_all(requests);
    let outcome = |request: &Request| {
        let code = code::lower(request, &texts).ok_or(NoEstimate::NoCode)?;
        let is_machine_code = code
            .instructions()
            .iter()
            .any(|it| it.place.offset.is_some());
        match &request.counted {
            Some(record) if is_machine_code => {
                KernelModel::of_report(code, record, request.settings.gpu.as_ref())
            }
            _ if request.kernel.facts.resources.is_debug_build => Err(NoEstimate::DebugBuild),
            _ => {
                let mut model =
                    KernelModel::by_dry_run(code, &request.given, request.gpu.clone()?)?;
                // A made-up stride in bytes would put every element in a sector of its own.
                if base::names::is_warps(&request.kernel.name) && model.assumes_field() {
                    return Err(NoEstimate::UnknownArrays);
                }
                let machine = request.machine.as_ref().filter(|_| is_machine_code);
                Arc::make_mut(&mut model).code_hash = machine.map(Machine::hash);
                Ok(model)
            }
        }
    };
    let requests = progress.each(Stage::Estimating, requests.iter());
    requests.map(outcome).collect()
}

impl Request {
    /// `None` where there is nothing to estimate from, or the user wants no predictions.
    fn new(program: &Program, owner: Owner, kernel: Kernel, devices: &[Gpu]) -> Option<Self> {
        let place = match &owner {
            Owner::Text(index, _, entry) => Some((&program.texts[*index], entry)),
            Owner::Loose(_) => None,
        };
        let settings = place.map_or(&program.settings, |(text, _)| &text.view.settings);
        let record = one_launch(program, &kernel);
        let counted = record.filter(|it| KernelModel::can_take(it));
        let mut machine = None;
        if settings.ptxas.enabled {
            machine = Machine::new(record, counted.is_some(), place);
        }
        let counted = counted.filter(|_| machine.is_some());
        if machine.is_none() && place.is_none() || counted.is_none() && !settings.hints.predictions
        {
            return None;
        }
        let arch = machine.as_ref().and_then(Machine::arch).or_else(|| {
            let (text, entry) = place?;
            text.view.document.module_of(entry.statements.start).target
        });
        let mut request = Self {
            key: 0,
            given: given_launch(&kernel, record, place, settings),
            gpu: gpu_for(&kernel, record, arch, place.is_some(), settings, devices),
            counted: counted.cloned(),
            settings: settings.clone(),
            machine,
            owner,
            kernel,
        };
        request.key = request.hash();
        Some(request)
    }

    fn hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        if let Owner::Text(_, document, entry) = &self.owner {
            let device_functions = document.functions().iter().filter(|it| !it.is_entry);
            for function in device_functions.chain([entry]) {
                function.statements.hash(&mut hasher);
                hash_of(document, function.statements.clone()).hash(&mut hasher);
            }
        }
        self.machine.as_ref().map(Machine::hash).hash(&mut hasher);
        let counted = self.counted.as_ref().map(|record| &record.facts);
        let facts = &self.kernel.facts;
        let shape = (facts.resources.registers, facts.launch.block_size);
        let asked = (
            &self.given,
            &self.gpu,
            &self.settings.gpu,
            &self.settings.ptxas,
        );
        // These hold floats, which have no hash.
        format!("{:?}", (&self.kernel.name, counted, shape, asked)).hash(&mut hasher);
        hasher.finish()
    }
}

/// The record with the kernel's machine code. Of several launches it is the longest, since a sum
/// has no one shape.
fn one_launch<'a>(program: &'a Program, kernel: &'a Kernel) -> Option<&'a KernelRecord> {
    let source = kernel.code_record.as_ref()?;
    let sum = &*source.record;
    if sum.launch.is_some() {
        return Some(sum);
    }
    let reports = program
        .candidates()
        .filter(|it| it.recording.path == source.path);
    let launches = reports
        .flat_map(|it| &it.recording.profile.kernels)
        .filter(|it| {
            it.launch.is_some()
                && it.name == sum.name
                && (it.arch, it.module) == (sum.arch, sum.module)
        });
    let longest = launches.max_by_key(|it| it.facts.timing.total_time_ns);
    Some(longest.unwrap_or(sum))
}

pub fn given_launch(
    kernel: &Kernel,
    record: Option<&KernelRecord>,
    place: Option<(&Text, &Function)>,
    settings: &Settings,
) -> GivenLaunch {
    let facts = &kernel.facts;
    let launched = record
        .map(|it| &it.facts.launch)
        .filter(|it| it.block_shape == facts.launch.block_shape);
    let measured = facts
        .launch
        .grid_shape
        .or(launched.and_then(|it| it.grid_shape));
    let commented =
        place.and_then(|(text, entry)| launch_choice::commented(&text.view, entry)?.launch.grid);
    let mut given = GivenLaunch {
        grid: commented
            .or_else(|| GridShape::new(&measured?))
            .map(|it| it.0),
        block: facts.launch.block_shape,
        dynamic_shared_bytes: facts.resources.dynamic_shared_bytes,
        ..GivenLaunch::default()
    };
    if commented.is_none() {
        given.grid = settings.grid_size.map(|it| it.0).or(given.grid);
    }
    let Some((text, entry)) = place else {
        given.arguments = settings.arguments_by_index();
        return given;
    };
    given.arguments = launch_choice::given_arguments(&text.view, entry);
    let declared = text
        .view
        .evidence
        .kernels
        .get(&entry.name)
        .map(|it| &it.declared);
    given.fields = declared.map(|it| it.fields.clone()).unwrap_or_default();
    given.in_source = match (&text.compiled, declared) {
        (Some(compiled), _) if !given.arguments.is_empty() => {
            let unit = &compiled.compilation.unit;
            unit.launches_given(&entry.name, &given.arguments)
        }
        (_, declared) => declared.map(|it| it.launches.clone()).unwrap_or_default(),
    };
    given
}

/// The user's, else the one that it ran on, else that of another profile, else a usual one. `arch`
/// is that of its code.
fn gpu_for(
    kernel: &Kernel,
    record: Option<&KernelRecord>,
    arch: Option<Arch>,
    has_ptx: bool,
    settings: &Settings,
    devices: &[Gpu],
) -> Result<Gpu, NoEstimate> {
    let can_run = |gpu: &Gpu| {
        arch.is_none_or(|arch| {
            arch.number <= gpu.arch.number && (has_ptx || arch.number / 10 == gpu.arch.number / 10)
        })
    };
    if let Some(gpu) = &settings.gpu {
        return match arch {
            Some(arch) if !can_run(gpu) => Err(NoEstimate::OtherArchitecture(arch)),
            _ => Ok(gpu.clone()),
        };
    }
    let is_asked = |gpu: &Gpu| settings.arch.is_none_or(|arch| arch.is_same_gpu(gpu.arch));
    let device = kernel.facts.timing.device.as_deref();
    let own = record
        .and_then(gpu_of_report)
        .or_else(|| Gpu::named(device?));
    let mut known = own.into_iter().chain(devices.iter().cloned());
    known
        .find(|gpu| can_run(gpu) && is_asked(gpu))
        .or_else(|| {
            let is_new_enough = |asked: &Arch| arch.is_none_or(|it| it.number <= asked.number);
            [kernel.arch.filter(is_new_enough), arch]
                .into_iter()
                .flatten()
                .find_map(Gpu::usual)
        })
        .or_else(|| Gpu::named(OLDEST_USUAL_GPU).filter(|gpu| has_ptx && can_run(gpu)))
        .ok_or(NoEstimate::NoGpu)
}
