//! Holds a kernel's launch against the limits of the GPU and of its own header.

use base::Limiter;
use source::cuda::Launches;

use super::Kernel;
use super::refusal::Refusal;
use super::shapes::GridShape;
use super::shapes::MAX_BLOCK_DEPTH;
use crate::occupancy::{MAX_BLOCK_SIZE, Machine};

/// What a block gets unless the host asks for more.
const USUAL_SHARED_BYTES: u64 = 48 << 10;

impl Refusal {
    /// For a launch that was not measured. `asked` is the block that was given for this very
    /// kernel.
    pub(super) fn of(kernel: &Kernel, asked: Option<u32>) -> Option<Self> {
        if kernel.facts.resources.failed_to_build {
            return Some(Self::NoCode(None));
        }
        let threads = if kernel.block_size_is_bound {
            None
        } else {
            kernel.facts.launch.block_size
        };
        let of_block = asked
            .or(threads)
            .and_then(|threads| Self::of_block(kernel, threads));
        of_block
            .or_else(|| Self::of_shared_memory(kernel))
            .or_else(|| Self::of_registers(kernel, threads?))
    }

    /// What only the host's code shows. `texts` are the files that were compiled.
    pub fn of_source(kernel: &Kernel, launches: &Launches, texts: &[&str]) -> Option<Self> {
        if launches.has_empty {
            return Some(Self::Empty);
        }
        if let Some(grid) = launches.known.grid
            && GridShape::new(&grid.map(u64::from)).is_none()
        {
            return Some(Self::Grid(grid));
        }
        let static_bytes = kernel.facts.resources.shared_bytes.unwrap_or(0);
        let dynamic_bytes = launches.known.shared_bytes.filter(|&bytes| bytes > 0)?;
        let bytes = dynamic_bytes.saturating_add(static_bytes);
        let may_opt_in = |text: &&str| {
            let text = text.to_lowercase().replace('_', "");
            text.contains("setattribute") || text.contains("maxdynamicshared")
        };
        let is_refused = bytes > USUAL_SHARED_BYTES && !texts.iter().any(may_opt_in);
        is_refused.then_some(Self::NotOptedIn { bytes })
    }

    pub(super) fn of_block(kernel: &Kernel, threads: u32) -> Option<Self> {
        let depth = kernel
            .facts
            .launch
            .block_shape
            .map_or(1, |[_, _, depth]| depth);
        match (kernel.bounds.required_threads, kernel.bounds.most_threads) {
            _ if threads > MAX_BLOCK_SIZE => Some(Self::TooManyThreads(threads)),
            _ if u64::from(depth) > MAX_BLOCK_DEPTH => Some(Self::TooDeep(depth)),
            (Some(required), _) if required != u64::from(threads) => {
                Some(Self::NotAsRequired { threads, required })
            }
            (_, Some(most)) if most < u64::from(threads) => Some(Self::OverBound { threads, most }),
            _ => None,
        }
    }

    pub(super) fn of_shared_memory(kernel: &Kernel) -> Option<Self> {
        let Some(Machine::Hardware(architecture)) = &kernel.machine else {
            return None;
        };
        let parts = [
            kernel.facts.resources.shared_bytes,
            kernel.facts.resources.dynamic_shared_bytes,
        ];
        let bytes = parts.into_iter().flatten().fold(0, u64::saturating_add);
        let most = architecture.shared_bytes_per_block();
        (bytes > most).then_some(Self::SharedMemory { bytes, most })
    }

    pub(super) fn of_registers(kernel: &Kernel, threads: u32) -> Option<Self> {
        let occupancy = kernel.facts.launch.occupancy.as_ref()?;
        let do_not_fit =
            occupancy.blocks_per_sm == 0 && occupancy.limiters.contains(&Limiter::Registers);
        do_not_fit.then_some(Self::Registers {
            threads,
            registers: kernel.facts.resources.registers?,
        })
    }
}
