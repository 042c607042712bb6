//! What limits a kernel.

use profiles::{CostUnit, Facts, PipeLoad};
use sass::cubin::{Memory, Operation};

use super::case::Case;
use crate::kernel::Kernel;

/// From here on a unit sets the kernel's pace. Below it, its work is partly hidden behind waiting.
pub const BUSY_PERCENT: f64 = 70.0;
/// Below this no unit is worth naming first.
pub const IDLE_PERCENT: f64 = 60.0;

pub enum Limit {
    DebugBuild,
    SmallGrid { blocks: u64, sms: u32 },
    Unit(PipeLoad),
    Latency(PipeLoad),
}

pub fn busiest(kernel: &Kernel) -> Option<PipeLoad> {
    kernel.facts.counters.utilisation.as_ref()?.busiest()
}

/// The blocks and the SMs, where the grid leaves some SMs with nothing to do.
pub fn small_grid(facts: &Facts) -> Option<(u64, u32)> {
    facts
        .launch
        .grid_blocks
        .zip(facts.launch.sm_count)
        .filter(|&(blocks, sms)| blocks < sms.into())
}

/// `None` unless a report tells.
pub fn limit(kernel: &Kernel) -> Option<Limit> {
    let facts = &kernel.facts;
    if facts.resources.is_debug_build {
        return Some(Limit::DebugBuild);
    }
    let busiest = facts
        .counters
        .utilisation
        .as_ref()
        .filter(|_| !kernel.is_time_stale)?
        .busiest()?;
    Some(match (busiest, small_grid(facts)) {
        (load, _) if load.percent >= BUSY_PERCENT => Limit::Unit(load),
        (_, Some((blocks, sms))) => Limit::SmallGrid { blocks, sms },
        (load, _) if load.percent >= IDLE_PERCENT => Limit::Unit(load),
        _ => Limit::Latency(busiest),
    })
}

/// A simulator measures no units, but its lines tell where most of the latency is: in a memory, or
/// else in arithmetic and branches. With that share.
pub fn simulated(case: &Case) -> Option<(Option<Memory>, f64)> {
    if case.cost_unit != Some(CostUnit::Cycles) || case.cost == 0 || case.kernel.is_time_stale {
        return None;
    }
    let latency = |memory| {
        case.share(case.sum(|site| {
            if accesses(site.operation, memory) {
                site.cost
            } else {
                0
            }
        }))
    };
    let global = latency(Memory::Global);
    let shared = latency(Memory::Shared);
    let kinds = [
        (Some(Memory::Global), global),
        (Some(Memory::Shared), shared),
        (None, 1.0 - global - shared),
    ];
    kinds.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
}

fn accesses(operation: Operation, wanted: Memory) -> bool {
    let (Operation::Load(memory) | Operation::Store(memory) | Operation::Atomic(memory)) =
        operation
    else {
        return false;
    };
    memory == wanted
        || wanted == Memory::Global
            && matches!(memory, Memory::Generic | Memory::Local | Memory::Texture)
}
