//! A GPU as one launch uses it, and what can bound the launch's time.

use crate::code::KernelCode;
use crate::gpu::{Generation, Gpu};
use crate::launch::Launch;
use crate::occupancy::{Architecture, LaunchShape};

/// For PTX that no ptxas has seen.
const USUAL_REGISTERS: u32 = 32;
/// An SM keeps at least this much of L1 as a cache.
const LEAST_L1_BYTES: f64 = 28.0 * 1024.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Issue,
    /// Also integer multiplication.
    Fp32,
    Fp16,
    Fp64,
    Integer,
    Special,
    Tensor,
    /// The issue of loads, stores and shuffles.
    LoadStore,
    /// Passes over shared memory, and lines of global memory.
    L1Data,
    /// With the data of writes.
    L2Requests,
    L2Reads,
    /// On one address.
    Atomics,
    Dram,
    Latency,
}

impl Bound {
    pub const PIPES: [Self; 13] = [
        Self::Issue,
        Self::Fp32,
        Self::Fp16,
        Self::Fp64,
        Self::Integer,
        Self::Special,
        Self::Tensor,
        Self::LoadStore,
        Self::L1Data,
        Self::L2Requests,
        Self::L2Reads,
        Self::Atomics,
        Self::Dram,
    ];

    /// Each SM has its own of the pipes before this one.
    pub(super) const FIRST_SHARED: usize = Self::L2Requests as usize;
}

/// A launch on a GPU.
pub(super) struct Machine<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) generation: &'a Generation,
    pub(super) launch: &'a Launch,
    /// Of each block.
    pub(super) shared_bytes: f64,
    /// On the fullest SM at one time.
    pub(super) resident_blocks: f64,
}

impl<'a> Machine<'a> {
    pub(super) fn new(code: &KernelCode, launch: &'a Launch, gpu: &'a Gpu) -> Option<Self> {
        let fitting = blocks_per_sm(code, launch, gpu).filter(|_| launch.blocks() > 0.0)?;
        Some(Self {
            gpu,
            generation: Generation::of(gpu.arch)?,
            launch,
            shared_bytes: code.resources.static_shared_bytes as f64
                + launch.dynamic_shared_bytes as f64,
            resident_blocks: f64::from(fitting).min((launch.blocks() / f64::from(gpu.sms)).ceil()),
        })
    }

    pub(super) fn cycles_per_ns(&self) -> f64 {
        f64::from(self.gpu.mhz) / 1000.0
    }

    /// The blocks that run at one time.
    pub(super) fn wave(&self) -> f64 {
        (self.resident_blocks * f64::from(self.gpu.sms)).min(self.launch.blocks())
    }

    pub(super) fn l1_bytes(&self) -> f64 {
        (self.generation.l1_bytes - self.shared_bytes * self.resident_blocks).max(LEAST_L1_BYTES)
    }
}

/// `None` if not even one fits.
pub fn blocks_per_sm(code: &KernelCode, launch: &Launch, gpu: &Gpu) -> Option<u32> {
    let occupancy = Architecture::of(gpu.arch)?.occupancy(LaunchShape {
        block_size: launch.threads_per_block().max(1),
        registers: code.resources.registers.unwrap_or(USUAL_REGISTERS),
        shared_bytes: code
            .resources
            .static_shared_bytes
            .saturating_add(launch.dynamic_shared_bytes),
        barriers: code.resources.barriers,
    })?;
    Some(occupancy.blocks_per_sm).filter(|&blocks| blocks > 0)
}
