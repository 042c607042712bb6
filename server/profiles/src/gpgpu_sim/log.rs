//! The simulator's standard output: launches, their occupancy and their cycles.

use std::collections::VecDeque;
use std::sync::LazyLock;

use anyhow::Result;
use base::{Limiter, Occupancy};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::SimulatedGpu;
use crate::{Facts, Format, KernelRecord, LaunchFacts, Profile, TimingFacts};

pub const FORMAT: Format = Format::of_launch("gpgpu-sim-log", "GPGPU-Sim log");

static RESOURCES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Kernel '([^']+)' *: regs=([0-9]+), lmem=[0-9]+, smem=([0-9]+)").unwrap()
});
static LAUNCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"pushing kernel '([^']+)'.*gridDim *= *\(([0-9, ]+)\) *blockDim *= *\(([0-9, ]+)\)")
        .unwrap()
});

pub fn recognises(text: &str) -> bool {
    text.contains("GPGPU-Sim Simulator Version") || text.contains("GPGPU-Sim PTX: pushing kernel")
}

pub fn read(text: &str) -> Result<Profile> {
    let mut log = Log {
        gpu: SimulatedGpu::parse(text),
        ..Log::default()
    };
    for line in text.lines() {
        log.read_line(line.trim());
    }
    let mut kernels = log.launches;
    for kernel in &mut kernels {
        if let Some(&Some((registers, shared_bytes))) = log.resources.get(kernel.name.as_str()) {
            kernel.facts.resources.registers = Some(registers);
            kernel.facts.resources.shared_bytes = Some(shared_bytes);
        }
    }
    Ok(Profile {
        kernels,
        simulated_gpu: log.gpu,
        ..Profile::new(FORMAT)
    })
}

#[derive(Default)]
struct Log<'a> {
    gpu: Option<SimulatedGpu>,
    /// Registers and shared memory. They repeat per architecture without naming it, so `None` where
    /// they differ.
    resources: FxHashMap<&'a str, Option<(u32, u64)>>,
    launches: Vec<KernelRecord>,
    /// Launches whose statistics are still to come.
    running: FxHashMap<&'a str, VecDeque<usize>>,
    /// The launch that the statistics being read belong to.
    finished: Option<usize>,
}

impl<'a> Log<'a> {
    fn read_line(&mut self, line: &'a str) -> Option<()> {
        if let Some(names) = line.strip_prefix("kernel_name =") {
            // Kernels that ran together share one block of statistics, which then is nobody's own.
            self.finished = self
                .running
                .get_mut(names.trim())
                .and_then(VecDeque::pop_front);
        } else if let Some(cycles) = line.strip_prefix("gpu_sim_cycle =") {
            self.launches[self.finished?].facts.timing.cycles = cycles.trim().parse().ok();
        } else if let Some(percent) = line.strip_prefix("gpu_occupancy =") {
            let percent = percent.trim().trim_end_matches('%').parse::<f64>().ok();
            self.launches[self.finished?]
                .facts
                .launch
                .achieved_occupancy_percent = percent.filter(|p| p.is_finite());
        } else if !line.starts_with("GPGPU-Sim") {
        } else if let Some((_, limits)) = line.split_once("CTA/core =") {
            self.read_limits(limits);
        } else if line.contains("pushing kernel") {
            self.read_launch(line);
        } else if line.contains("regs=") {
            let (_, [name, registers, shared]) = RESOURCES.captures(line)?.extract();
            let found = registers.parse().ok().zip(shared.parse().ok());
            let known = self.resources.entry(name).or_insert(found);
            known.take_if(|known| Some(*known) != found);
        }
        Some(())
    }

    fn read_launch(&mut self, line: &'a str) -> Option<()> {
        let (_, [name, grid, block]) = LAUNCH.captures(line)?.extract();
        let block: [u32; 3] = triple(block)?;
        let block_size = block
            .iter()
            .try_fold(1u32, |threads, &side| threads.checked_mul(side));
        // The simulator prints its limits only when they change.
        let earlier = self
            .launches
            .iter()
            .rev()
            .take(64)
            .find(|launch| launch.name == name);
        let occupancy = earlier
            .filter(|e| e.facts.launch.block_size == block_size)
            .and_then(|e| e.facts.launch.occupancy.clone());
        let facts = Facts {
            launch: LaunchFacts {
                block_size,
                block_shape: Some(block),
                grid_shape: triple(grid),
                occupancy,
                ..LaunchFacts::default()
            },
            timing: TimingFacts {
                calls: Some(1),
                ..TimingFacts::default()
            },
            ..Facts::default()
        };
        self.running
            .entry(name)
            .or_default()
            .push_back(self.launches.len());
        self.launches.push(KernelRecord {
            name: name.into(),
            facts,
            ..KernelRecord::default()
        });
        Some(())
    }

    fn read_limits(&mut self, limits: &str) -> Option<()> {
        // With several launches queued, the line may be about any of them.
        let waiting: usize = self.running.values().map(VecDeque::len).sum();
        if waiting != 1 {
            return None;
        }
        let launch = self.launches.last_mut()?;
        let (blocks, limiters) = limits.split_once(", limited by:")?;
        let blocks = blocks.trim().parse().ok()?;
        let words = [
            ("cta_limit", Limiter::Blocks),
            ("regs", Limiter::Registers),
            ("shmem", Limiter::SharedMemory),
            ("threads", Limiter::Warps),
        ];
        let limits: Vec<_> = words
            .iter()
            .filter(|word| limiters.contains(word.0))
            .map(|word| (word.1, blocks))
            .collect();
        let max_warps = self.gpu.as_ref()?.threads? / 32;
        launch.facts.launch.occupancy =
            Occupancy::from_limits(&limits, launch.facts.launch.block_size?, max_warps);
        Some(())
    }
}

fn triple<T: std::str::FromStr>(text: &str) -> Option<[T; 3]> {
    let numbers: Option<Vec<T>> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect();
    numbers?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_tours_launches() {
        let profile = read(include_str!("../../../../examples/tour/before/sim.log")).unwrap();
        let smooth = &profile.kernels[3];
        let occupancy = smooth.facts.launch.occupancy.as_ref().unwrap();
        assert_eq!(smooth.name, "_Z6smoothPfPKf");
        assert_eq!(
            (smooth.facts.resources.registers, smooth.facts.timing.cycles),
            (Some(12), Some(6779))
        );
        assert_eq!(
            (occupancy.percent, &occupancy.limiters[..]),
            (25.0, &[Limiter::SharedMemory][..])
        );
        assert_eq!(
            smooth.facts.launch.achieved_occupancy_percent, None,
            "the simulator printed -nan%"
        );
        assert_eq!(
            profile.kernels[0].facts.launch.block_shape,
            Some([32, 32, 1])
        );
    }

    #[test]
    fn registers_that_differ_by_architecture_are_left_out() {
        let made_up = "GPGPU-Sim PTX: Kernel 'k' : regs=12, lmem=0, smem=0, cmem=0\n\
            GPGPU-Sim PTX: Kernel 'k' : regs=20, lmem=0, smem=0, cmem=0\n\
            GPGPU-Sim PTX: pushing kernel 'k' to stream 0, gridDim= (1,1,1) blockDim = (64,1,1)\n\
            kernel_name = k\ngpu_sim_cycle = 9\ngpu_occupancy = 12.5% ";
        let facts = &read(made_up).unwrap().kernels[0].facts;
        assert_eq!(
            (
                facts.resources.registers,
                facts.timing.cycles,
                facts.launch.achieved_occupancy_percent
            ),
            (None, Some(9), Some(12.5))
        );
    }
}
