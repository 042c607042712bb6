//! A kernel's estimate in words, and as the JSON output gives it.

use analysis::estimate::{KernelModel, NoEstimate};
use analysis::kernel::Kernel;
use base::{Control, own_frame};
use model::code::{KernelCode, Place};
use model::dry_run::Stop;
use model::gpu::Gpu;
use model::launch::{Argument, Assumption};
use model::predict::Assumed;
use model::time::{Bound, Timing};
use schemars::JsonSchema;
use serde::Serialize;

use crate::words;

/// Closer to its floor than this, the difference is within the model's error.
pub const NEAR_FLOOR: f64 = 1.25;

/// The `estimate` field of a kernel item. Without a known size it has no time and no totals.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct EstimateItem {
    pub time_ns: Option<u64>,
    pub cycles: Option<u64>,
    pub floor_ns: Option<u64>,
    pub limit: &'static str,
    pub instructions: Option<u64>,
    pub dram_bytes: Option<u64>,
    pub flops: Option<u64>,
    pub gpu: String,
    pub assumed: Vec<String>,
}

/// An estimate that no measurement makes needless.
pub struct Shown<'a> {
    pub model: &'a KernelModel,
    pub gpu: &'a Gpu,
    pub timing: &'a Timing,
    kernel: &'a Kernel,
}

impl<'a> Shown<'a> {
    pub fn new(kernel: &'a Kernel) -> Option<Self> {
        let model = kernel.model()?;
        let (gpu, timing) = match &model.carried {
            Some((gpu, timing)) => (gpu, timing),
            None if model.is_measured() || kernel.is_timed() && !is_elsewhere(kernel, model) => {
                return None;
            }
            None => (&model.gpu, &model.estimate),
        };
        Some(Self {
            model,
            gpu,
            timing,
            kernel,
        })
    }

    pub fn time_ns(&self) -> Option<f64> {
        self.model.has_known_size().then_some(self.timing.time_ns)
    }

    pub fn item(&self) -> EstimateItem {
        let timing = self.timing;
        let total = |value: f64| self.model.has_known_size().then(|| value.round() as u64);
        EstimateItem {
            time_ns: total(timing.time_ns),
            cycles: total(timing.cycles),
            floor_ns: total(timing.floor_ns),
            limit: unit(timing.limit).0,
            instructions: total(timing.instructions),
            dram_bytes: total(timing.dram_bytes),
            flops: total(timing.flops),
            gpu: self.gpu.name.to_string(),
            assumed: assumed(self.kernel, self.model),
        }
    }

    /// As in `~1.4 ms on RTX 3080 · L1-bound · 7× its floor`.
    pub fn summary(&self) -> String {
        let gpu = self.gpu_name();
        let limit = self.limit();
        let Some(time) = self.time_ns() else {
            return format!("~{limit} on {gpu}, with {}", self.what_is_assumed());
        };
        let floor = self.over_floor().map(|it| format!(" · {it}"));
        format!(
            "{} on {gpu} · {limit}{}",
            duration(time),
            floor.unwrap_or_default()
        )
    }

    /// Why it has no time.
    pub fn what_is_assumed(&self) -> &'static str {
        if self.model.has_assumed_launch() {
            "an assumed launch"
        } else {
            "assumed data"
        }
    }

    /// For a table's cell.
    pub fn brief(&self) -> String {
        match self.time_ns() {
            Some(time) => format!("{}, {}", duration(time), self.limit()),
            None => format!("~{}", self.limit()),
        }
    }

    /// As in `L1-bound`.
    pub fn limit(&self) -> String {
        format!("{}-bound", unit(self.timing.limit).1)
    }

    /// Topics with their texts.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { model, timing, .. } = self;
        let basis = format!("{}, at {} MHz", basis(model), self.gpu.mhz);
        let mut facts = vec![
            ("Estimated, not measured", self.summary()),
            ("Estimated from", basis),
        ];
        if model.has_known_size() {
            let work = format!(
                "~{} warp instructions, {} through DRAM, ~{} floating-point operations",
                words::count(rough(timing.instructions)),
                bytes(timing.dram_bytes),
                words::count(rough(timing.flops)),
            );
            facts.push(("Estimated work", work));
        }
        facts.push(("Assumed", words::list(assumed(self.kernel, self.model))));
        facts
    }

    pub fn gpu_name(&self) -> String {
        name_of(self.gpu)
    }

    fn over_floor(&self) -> Option<String> {
        let ratio = self.timing.time_ns / self.timing.floor_ns;
        match ratio {
            ..NEAR_FLOOR => Some("near its floor".into()),
            ..3.0 => Some(format!("{}× its floor", words::short(ratio))),
            ..1000.0 => Some(format!("{}× its floor", rough(ratio))),
            _ => None,
        }
    }
}

pub(crate) fn assumption(kernel: &Kernel, code: &KernelCode, assumption: Assumption) -> String {
    let shape = |sides: [u32; 3]| words::shape(sides.map(u64::from));
    let at = |id| place(&code.instruction(id).place);
    match assumption {
        Assumption::Block(block) => format!("blocks of {} threads", shape(block)),
        Assumption::Grid(grid) => format!("a grid of {} blocks", shape(grid)),
        Assumption::Argument { index, value } => {
            let name = kernel
                .parameter_names
                .get(index)
                .filter(|it| !it.is_empty());
            let name = name
                .cloned()
                .unwrap_or_else(|| format!("parameter {index}"));
            match value {
                Argument::Integer(value) => format!("{name} = {value}"),
                Argument::Float(value) => format!("{name} = {value:?}"),
                Argument::SameAs(other) => format!("{name} = parameter {other}"),
            }
        }
        Assumption::Branch(id) => format!("the data that steers a branch{}", at(id)),
        Assumption::Arrays { has_size: false } => "contiguous arrays".into(),
        Assumption::Arrays { has_size: true } => "contiguous arrays with long rows".into(),
        Assumption::Address(id) => format!("the data that steers an access{}", at(id)),
        Assumption::EvenCounts(id) => format!("evenly spread data for the atomic{}", at(id)),
    }
}

pub fn assumed(kernel: &Kernel, model: &KernelModel) -> Vec<String> {
    let word = |&it: &Assumption| assumption(kernel, &model.code, it);
    let mut all: Vec<_> = model.assumed.iter().map(word).collect();
    if model.carried.is_some() {
        let own = &model.gpu.name;
        all.push(format!(
            "the machine code and the traffic that were measured on {own}"
        ));
    }
    all
}

/// Markdown: the launch that a line's figures are for.
pub fn dry_run_basis(kernel: &Kernel) -> Option<String> {
    let model = kernel.model()?;
    let mut text = format!("From {}, on {}.", basis(model), name_of(&model.gpu));
    let assumed = assumed(kernel, model);
    if !assumed.is_empty() {
        text += &format!(" Assumed: {}.", words::list(assumed));
    }
    Some(words::prose(&text))
}

fn basis(model: &KernelModel) -> String {
    let shape = |sides: [u32; 3]| words::shape(sides.map(u64::from));
    let code = match (model.is_measured(), model.is_of_ptx()) {
        (true, _) => "the report's counts",
        (false, true) => "a dry run of the PTX",
        (false, false) => "a dry run of the machine code",
    };
    let grid = shape(model.launch.grid);
    format!(
        "{code}, for {grid} blocks of {} threads",
        shape(model.launch.block)
    )
}

pub fn name_of(gpu: &Gpu) -> String {
    if gpu.name.contains('=') {
        return format!("the given {} GPU", gpu.arch);
    }
    words::printable(&gpu.name)
}

/// A sentence for a finding whose figure is a dry run's, with a space before it. Empty if that
/// assumed nothing.
pub fn caveat(assumed: Assumed) -> String {
    match assumed {
        Assumed::Nothing => String::new(),
        Assumed::Block(block) => {
            let block = words::shape(block.map(u64::from));
            format!(" That is for an assumed block of {block}.")
        }
        Assumed::Size => " That is for assumed sizes.".into(),
    }
}

/// A whole sentence.
pub fn how_to_give_a_launch() -> String {
    format!(
        "Give it in a comment above the kernel, as in \"ptx-lsp: block=32x8 grid=128x128 \
         n=4096\", or with {}.",
        Control::Launch
    )
}

/// Why there is no estimate, or how to get a time.
pub fn note(kernel: &Kernel) -> Option<String> {
    match kernel.estimate.as_ref()? {
        Ok(_) if Shown::new(kernel)?.time_ns().is_some() => None,
        Ok(model) if !model.has_assumed_launch() => Some(
            "The estimate has no time, since that depends on how often the data repeats itself. \
             Record a report with ncu --set full."
                .into(),
        ),
        Ok(_) => Some(format!(
            "The estimate has no time, since part of the launch is assumed. {}",
            how_to_give_a_launch()
        )),
        Err(_) if kernel.is_timed() => None,
        Err(cause) => Some(format!("There is no estimate: {}.", why_none(cause))),
    }
}

/// As in `~1.4 ms`.
pub fn duration(nanoseconds: f64) -> String {
    format!("~{}", words::duration(rough(nanoseconds)))
}

pub fn bytes(bytes: f64) -> String {
    format!("~{}", words::bytes(bytes.round() as u64))
}

/// To two digits, which is all that an estimate deserves.
pub fn rough(value: f64) -> u64 {
    let step = 10f64.powf((value.log10().floor() - 1.0).max(0.0));
    ((value / step).round() * step) as u64
}

/// Whether the user asks about another GPU than the one that timed it.
fn is_elsewhere(kernel: &Kernel, model: &KernelModel) -> bool {
    let device = kernel.facts.timing.device.as_deref();
    let own = device.and_then(Gpu::named);
    kernel.has_chosen_gpu && own.is_none_or(|own| own.name != model.gpu.name)
}

/// As the JSON output names it, and as people do.
fn unit(bound: Bound) -> (&'static str, &'static str) {
    match bound {
        Bound::Issue | Bound::Fp32 | Bound::Fp16 | Bound::Integer | Bound::Special => {
            ("compute", "compute")
        }
        Bound::Fp64 => ("fp64", "fp64"),
        Bound::Tensor => ("tensor", "tensor"),
        Bound::LoadStore | Bound::L1Data => ("l1", "L1"),
        Bound::L2Requests | Bound::L2Reads => ("l2", "L2"),
        Bound::Atomics => ("l2", "atomics"),
        Bound::Dram => ("dram", "DRAM"),
        Bound::Latency => ("latency", "latency"),
    }
}

pub fn why_none(cause: &NoEstimate) -> String {
    let (stop, at) = match cause {
        NoEstimate::Stopped(stop, at) => (stop, place(at)),
        NoEstimate::NoCode => {
            return "it needs PTX that parses, or machine code from sm_70 on and nvdisasm".into();
        }
        NoEstimate::UnknownArrays => {
            return "Warp's kernels need their Python file, arrays of built-in types, and no tiles"
                .into();
        }
        NoEstimate::DebugBuild => return "it is a debug build (-G)".into(),
        NoEstimate::NoGpu => {
            return format!(
                "no known GPU has its architecture. Name one with {}",
                Control::Gpu
            );
        }
        NoEstimate::OtherArchitecture(arch) => {
            return format!("the chosen GPU cannot run code for {arch}");
        }
    };
    match stop {
        Stop::DataSteersLoop(_) => format!("loaded data decides how long a loop runs{at}"),
        Stop::DataSteersAccess(_) => format!("loaded data decides where a costly access goes{at}"),
        Stop::Unmodelled(_) => format!("the work of an instruction{at} is not modelled"),
        Stop::UnknownTarget(_) => format!("the code does not tell where a jump{at} leads"),
        Stop::Recursion(_) => format!("it is recursive{at}"),
        Stop::ImpossibleLaunch => "its block does not fit on the GPU".into(),
        Stop::TooLong | Stop::Cancelled | Stop::UnsuitableCode => {
            "it is too long or too involved for a dry run".into()
        }
    }
}

/// With a space before it. Empty if it is not known.
fn place(place: &Place) -> String {
    match (own_frame(&place.source), place.offset) {
        (Some((file, line)), _) => {
            let name = file.path.rsplit(['/', '\\']).next().unwrap_or_default();
            format!(" at {}:{line}", words::printable(name))
        }
        (None, Some(offset)) if place.statement.is_none() => format!(" at {offset:#06x}"),
        (None, _) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_two_digits() {
        let shown = [1_437_000.0, 96_400.0, 812_300.0, 7.0].map(duration);
        assert_eq!(shown, ["~1.4 ms", "~96 µs", "~810 µs", "~7 ns"]);
    }
}
