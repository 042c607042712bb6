//! The GPU that a simulation ran on.

use base::{Limiter, Occupancy};

/// The options that decide what a counter means. `None` is an option that the text does not give.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SimulatedGpu {
    pub threads: Option<u32>,
    pub registers: Option<u32>,
    pub blocks: Option<u32>,
    pub shared_bytes: Option<u32>,
    /// The passes that a clean shared access of a full warp takes.
    pub warp_parts: Option<u32>,
    pub coalesce_arch: Option<u32>,
    pub skips_l1: bool,
    /// The cycles that pass before a kernel starts.
    pub launch_cycles: Option<u32>,
}

impl SimulatedGpu {
    /// The last repeat of an option wins.
    pub fn parse(text: &str) -> Option<Self> {
        let mut gpu = Self::default();
        for (option, value) in text.lines().filter_map(option) {
            // The pipeline's value is `threads:warp size`.
            let number = value
                .split([':', '#'])
                .next()
                .and_then(|number| number.parse::<u32>().ok());
            match option {
                "shader_core_pipeline" => gpu.threads = number,
                "shader_registers" => gpu.registers = number,
                "shader_cta" => gpu.blocks = number,
                "shmem_size" => gpu.shared_bytes = number,
                "shmem_warp_parts" => gpu.warp_parts = number,
                "coalesce_arch" => gpu.coalesce_arch = number,
                "kernel_launch_latency" => gpu.launch_cycles = number,
                "gmem_skip_L1D" => gpu.skips_l1 = number == Some(1),
                _ => {}
            }
        }
        (gpu != Self::default()).then_some(gpu)
    }

    /// The most bytes that one global transaction carries.
    pub fn transaction_bytes(&self, bypasses_l1: bool) -> Option<u32> {
        Some(match self.coalesce_arch? {
            40.. => 32,
            20..=38 if self.skips_l1 || bypasses_l1 => 32,
            _ => 128,
        })
    }

    /// By the simulator's rule, which is not the hardware's.
    pub fn occupancy(
        &self,
        block_size: u32,
        registers: u32,
        shared_bytes: u64,
    ) -> Option<Occupancy> {
        let padded = u64::from(block_size).next_multiple_of(32);
        let block_registers = padded.saturating_mul(u64::from(registers).next_multiple_of(4));
        let demands = [
            (Limiter::Blocks, self.blocks?, 1),
            (Limiter::Registers, self.registers?, block_registers),
            (Limiter::SharedMemory, self.shared_bytes?, shared_bytes),
            (Limiter::Warps, self.threads?, padded),
        ];
        let limits = demands.iter().filter_map(|&(limiter, capacity, demand)| {
            Some((limiter, u64::from(capacity).checked_div(demand)? as u32))
        });
        Occupancy::from_limits(&limits.collect::<Vec<_>>(), block_size, self.threads? / 32)
    }
}

pub(super) fn option(line: &str) -> Option<(&str, &str)> {
    let mut words = line
        .trim_start()
        .strip_prefix("-gpgpu_")?
        .split_whitespace();
    words.next().zip(words.next())
}
