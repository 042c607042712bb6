//! What the SMs and caches of each architecture can do. No constant is for one kernel.
//!
//! - The lanes of each pipe, and L1's size, are those of NVIDIA's CUDA guide.
//! - Tensor cores have the dense fp16 peak of NVIDIA's data sheets, over the SMs and the clock.
//! - The rates of loads and stores and of L2's slices are counts over their percent of the peak,
//!   in Nsight Compute reports.
//! - Latencies are from microbenchmarks: arXiv 1804.06826 (Volta), 1903.07486 (Turing), 2402.13499
//!   (Ampere to Hopper) and 2507.10789 (Blackwell).
//!
//! Those latencies are second-hand, and have not been checked against the papers. Hopper's, and the
//! rate at which it starts blocks, are what `benches/hardware/rates.cu` measured on an H100.

use base::Arch;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Generation {
    /// The first architecture that it holds for.
    sm: u32,
    pub(super) usual_gpu: &'static str,
    /// The threads that an SM serves in each cycle.
    pub fp32_lanes: f64,
    pub fp16_lanes: f64,
    pub fp64_lanes: f64,
    pub integer_lanes: f64,
    pub special_lanes: f64,
    pub load_store_lanes: f64,
    /// Of an SM in each cycle, on 16-bit elements.
    pub tensor_flops: f64,
    /// With shared memory.
    pub l1_bytes: f64,
    pub l2_slice_bytes: f64,
    /// That a slice takes in a cycle, and as many that it gives.
    pub l2_slice_sectors: f64,
    /// In cycles, from the issue to the result.
    pub fp64_latency: f64,
    pub shared_latency: f64,
    pub l1_latency: f64,
    pub l2_latency: f64,
    pub dram_latency: f64,
    /// Between the starts of two blocks anywhere on the GPU. 0 where that is not measured.
    pub block_interval: f64,
}

const KIB: f64 = 1024.0;
/// These SMs have two fp64 lanes. Kernels that do nothing else reach 86 to 88% of that.
const TOKEN_FP64_LANES: f64 = 2.0 * 0.87;

const VOLTA: Generation = Generation {
    sm: 70,
    usual_gpu: "V100",
    fp32_lanes: 64.0,
    fp16_lanes: 64.0,
    fp64_lanes: 32.0,
    integer_lanes: 64.0,
    special_lanes: 16.0,
    load_store_lanes: 32.0,
    tensor_flops: 1024.0,
    l1_bytes: 128.0 * KIB,
    l2_slice_bytes: 96.0 * KIB,
    l2_slice_sectors: 2.0,
    fp64_latency: 8.0,
    shared_latency: 19.0,
    l1_latency: 28.0,
    l2_latency: 193.0,
    dram_latency: 375.0,
    block_interval: 0.0,
};

const TURING: Generation = Generation {
    sm: 75,
    usual_gpu: "T4",
    fp64_lanes: TOKEN_FP64_LANES,
    load_store_lanes: 16.0,
    l1_bytes: 96.0 * KIB,
    l2_slice_bytes: 128.0 * KIB,
    fp64_latency: 48.0,
    l1_latency: 32.0,
    l2_latency: 188.0,
    dram_latency: 434.0,
    ..VOLTA
};

const AMPERE: Generation = Generation {
    sm: 80,
    usual_gpu: "A100",
    fp16_lanes: 128.0,
    tensor_flops: 2048.0,
    l1_bytes: 192.0 * KIB,
    l2_slice_bytes: 512.0 * KIB,
    shared_latency: 29.0,
    l1_latency: 38.0,
    l2_latency: 262.0,
    dram_latency: 466.0,
    ..VOLTA
};

const GEFORCE_AMPERE: Generation = Generation {
    sm: 86,
    usual_gpu: "RTX 3080",
    fp32_lanes: 128.0,
    fp16_lanes: 64.0,
    fp64_lanes: TOKEN_FP64_LANES,
    load_store_lanes: 16.0,
    tensor_flops: 1024.0,
    l1_bytes: 128.0 * KIB,
    l2_slice_bytes: 128.0 * KIB,
    l2_slice_sectors: 1.0,
    fp64_latency: 48.0,
    ..AMPERE
};

const ADA: Generation = Generation {
    sm: 89,
    usual_gpu: "RTX 4090",
    l2_slice_bytes: 2048.0 * KIB,
    shared_latency: 30.0,
    l1_latency: 43.0,
    l2_latency: 273.0,
    dram_latency: 542.0,
    ..GEFORCE_AMPERE
};

const HOPPER: Generation = Generation {
    sm: 90,
    usual_gpu: "H100",
    fp32_lanes: 128.0,
    fp64_lanes: 64.0,
    tensor_flops: 4096.0,
    l1_bytes: 256.0 * KIB,
    l2_slice_bytes: 640.0 * KIB,
    shared_latency: 23.0,
    l1_latency: 32.0,
    l2_latency: 276.0,
    dram_latency: 684.0,
    block_interval: 1.23,
    ..AMPERE
};

/// Its latencies are those of the GeForce part. No report has checked it.
const BLACKWELL: Generation = Generation {
    sm: 100,
    usual_gpu: "B200",
    tensor_flops: 8192.0,
    l2_latency: 358.0,
    dram_latency: 877.0,
    ..HOPPER
};

const GEFORCE_BLACKWELL: Generation = Generation {
    sm: 120,
    usual_gpu: "RTX 5090",
    l2_latency: 358.0,
    dram_latency: 877.0,
    ..ADA
};

const GENERATIONS: &[Generation] = &[
    VOLTA,
    TURING,
    AMPERE,
    GEFORCE_AMPERE,
    ADA,
    HOPPER,
    BLACKWELL,
    GEFORCE_BLACKWELL,
];

impl Generation {
    /// `None` for an architecture whose major version is not here.
    pub fn of(arch: Arch) -> Option<&'static Self> {
        let sm = arch.number;
        GENERATIONS
            .iter()
            .rfind(|generation| generation.sm <= sm && generation.sm / 10 == sm / 10)
    }
}
