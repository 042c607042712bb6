//! Where a kernel stands under the two limits of its GPU: DRAM's bandwidth and its arithmetic.

use std::collections::BTreeMap;

use analysis::estimate::KernelModel;
use analysis::kernel::Kernel;
use model::code::{Class, Pipe};
use model::gpu::Generation;

use crate::compare::{Baseline, Version};
use crate::estimate_words::{name_of, rough};
use crate::words;

#[derive(Clone, PartialEq)]
pub struct Roof {
    /// As in `RTX 3080, fp32`.
    pub name: String,
    pub gbps: f64,
    pub gflops: f64,
}

pub struct Point {
    pub kernel: String,
    pub roof: Roof,
    /// Of DRAM traffic.
    pub flops_per_byte: f64,
    pub gflops: f64,
    /// Else its time or its traffic is the model's.
    pub is_measured: bool,
}

/// A kernel, and where it was before a change.
pub struct Mark {
    pub now: Point,
    pub before: Option<Point>,
}

/// For those of the kernels that have a point, in their order.
pub fn marks(kernels: &[Version], baseline: Option<&Baseline>) -> impl Iterator<Item = Mark> {
    let earlier = baseline.map(|it| it.counterparts(kernels));
    kernels.iter().enumerate().filter_map(move |(index, now)| {
        let before = earlier.as_ref().and_then(|earlier| earlier[index]);
        Mark::new(now, before)
    })
}

impl Mark {
    pub fn new(now: &Version, before: Option<&Version>) -> Option<Self> {
        Some(Self {
            now: Point::new(&now.item.kernel)?,
            before: before.and_then(|it| Point::new(&it.item.kernel)),
        })
    }
}

impl Roof {
    pub fn gflops_at(&self, flops_per_byte: f64) -> f64 {
        self.gflops.min(self.gbps * flops_per_byte)
    }

    /// That of the kind of arithmetic that takes the kernel longest.
    fn of(model: &KernelModel) -> Option<Self> {
        let gpu = &model.gpu;
        let generation = Generation::of(gpu.arch)?;
        // A fused multiply-add is two operations, and an fp16 lane takes two values.
        let mut pipes = BTreeMap::<String, (f64, f64)>::new();
        for (id, instruction) in model.code.iter().filter(|(_, it)| it.flops > 0) {
            let (name, flops_per_cycle) = match instruction.class {
                Class::Arithmetic(Pipe::Fp16) => ("fp16".into(), 4.0 * generation.fp16_lanes),
                Class::Arithmetic(Pipe::Fp64) => ("fp64".into(), 2.0 * generation.fp64_lanes),
                Class::Arithmetic(Pipe::Tensor { bits: 64 }) => {
                    ("fp64 tensor".into(), 4.0 * generation.fp64_lanes)
                }
                Class::Arithmetic(Pipe::Tensor { bits }) => (
                    format!("{bits}-bit tensor"),
                    generation.tensor_flops * 16.0 / f64::from(bits),
                ),
                _ => ("fp32".into(), 2.0 * generation.fp32_lanes),
            };
            let (cycles, _) = pipes.entry(name).or_insert((0.0, flops_per_cycle));
            *cycles += model.counts[id].lanes * f64::from(instruction.flops) / flops_per_cycle;
        }
        let (name, (_, flops_per_cycle)) = pipes
            .into_iter()
            .max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0))?;
        Some(Self {
            name: format!("{}, {name}", name_of(gpu)),
            gbps: gpu.gbps.into(),
            gflops: flops_per_cycle * f64::from(gpu.sms) * f64::from(gpu.mhz) / 1000.0,
        })
    }
}

impl Point {
    /// `None` without a model of a known launch, and for a kernel with no floating-point work.
    fn new(kernel: &Kernel) -> Option<Self> {
        let model = kernel.model().filter(|it| it.has_known_size())?;
        let timing = &model.estimate;
        // The counter is a sum over all launches, and the model is of one.
        let is_one_launch = model.is_measured() && kernel.facts.timing.calls.unwrap_or(1) == 1;
        let counted_bytes = kernel.facts.counters.dram_bytes.filter(|_| is_one_launch);
        let bytes = counted_bytes.map_or(timing.dram_bytes, |bytes| bytes as f64);
        let time_ns = model.measured_ns.unwrap_or(timing.time_ns);
        if timing.flops < 1.0 || bytes < 1.0 || time_ns < 1.0 {
            return None;
        }
        Some(Self {
            kernel: words::kernel_name(&kernel.name, 32),
            roof: Roof::of(model)?,
            flops_per_byte: timing.flops / bytes,
            gflops: timing.flops / time_ns,
            is_measured: model.measured_ns.is_some() && counted_bytes.is_some(),
        })
    }

    /// As in `sgemm: 2,100 GFLOP/s at 85 FLOP per byte, 7% of its roof (RTX 3080, fp32)`.
    pub fn text(&self) -> String {
        let number = |value: f64| match value {
            ..10.0 => format!("{value:.2}"),
            _ => words::grouped(rough(value)),
        };
        format!(
            "{}: {}{} GFLOP/s at {} FLOP per byte, {} of its roof ({})",
            self.kernel,
            if self.is_measured { "" } else { "~" },
            number(self.gflops),
            number(self.flops_per_byte),
            words::share(self.gflops / self.roof.gflops_at(self.flops_per_byte)),
            self.roof.name
        )
    }
}
