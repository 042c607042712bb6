//! What XLA's profiler, which JAX and TensorFlow use, says of a launch.

use super::tally::Setup;
use crate::Format;
use crate::timing::shape;

pub const FORMAT: Format = Format::of_launch("jax-trace", "JAX trace");

pub const IF_EMPTY: &str =
    "Check that jax.devices() has a GPU, and call block_until_ready() before the trace ends.";

/// With its grid, from `regs:32 static_shared:0 dynamic_shared:0 grid:8,1,1 block:128,1,1`.
pub fn launch(details: &str) -> (Setup, Option<[u64; 3]>) {
    let mut setup = Setup::default();
    let mut grid = None;
    let items = details.split_whitespace();
    for (key, value) in items.filter_map(|item| item.split_once(':')) {
        match key {
            "regs" => setup.registers = value.parse().ok(),
            "static_shared" => setup.static_shared_bytes = value.parse().ok(),
            "dynamic_shared" => setup.dynamic_shared_bytes = value.parse().ok(),
            "block" => setup.block = shape(value),
            "grid" => grid = shape(value),
            _ => {}
        }
    }
    (setup, grid)
}

/// XLA names a kernel that it writes after its operation, as `fusion_3` after `fusion.3`. In a CUDA
/// graph the operation is the whole graph, so only the kernel's name tells.
pub fn is_generated(kernel: &str, operation: &str) -> bool {
    let is_plain = !kernel.contains(['(', '<']);
    kernel == operation.replace(['.', '-'], "_")
        || is_plain && (kernel.contains("fusion") || kernel.starts_with("wrapped_"))
}
