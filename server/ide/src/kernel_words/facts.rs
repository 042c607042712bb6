//! A kernel's figures, by topic.

use analysis::kernel::Kernel;
use analysis::occupancy::Machine;
use base::Occupancy;
use profiles::Facts;

use super::joined;
use crate::advice::{limit, of_kernel};
use crate::estimate_words::Shown;
use crate::words::{self, bytes, counted, percent, shape};

/// One sentence per topic, as plain text.
pub fn facts(kernel: &Kernel) -> Vec<String> {
    let facts = &kernel.facts;
    let hit = |cache: &str, rate: Option<f64>| {
        rate.map(|rate| format!("{cache} hit rate {}", percent(rate)))
    };
    let memory = [
        facts
            .counters
            .dram_bytes
            .map(|dram| format!("DRAM traffic {}", bytes(dram))),
        hit("L1", facts.counters.l1_hit_percent),
        hit("L2", facts.counters.l2_hit_percent),
    ];
    let topics = [
        ("Limit", limit::sentence(kernel).unwrap_or_default()),
        ("Resources", resources(facts)),
        ("Launch", launch(kernel)),
        (
            "Occupancy",
            facts
                .launch
                .occupancy
                .as_ref()
                .map(|own| occupancy(kernel, own))
                .unwrap_or_default(),
        ),
        (
            "For more occupancy",
            of_kernel::occupancy_cure(kernel).unwrap_or_default(),
        ),
        (
            "Tensor memory",
            kernel
                .bounds
                .tensor_columns
                .map(tensor_memory)
                .unwrap_or_default(),
        ),
        (
            "Achieved occupancy",
            facts
                .launch
                .achieved_occupancy_percent
                .map(percent)
                .unwrap_or_default(),
        ),
        (
            if kernel.is_time_stale {
                "Time before the change"
            } else {
                "Time"
            },
            time(facts),
        ),
        ("Memory", joined(memory, ", ")),
        (
            "Bank conflicts",
            facts
                .counters
                .bank_conflicts
                .map(bank_conflicts)
                .unwrap_or_default(),
        ),
    ];
    let estimate = Shown::new(kernel).map(|shown| shown.facts());
    topics
        .into_iter()
        .chain(estimate.into_iter().flatten())
        .filter(|(_, text)| !text.is_empty())
        .map(|(topic, text)| format!("{topic}: {text}"))
        .collect()
}

fn resources(facts: &Facts) -> String {
    let spills = facts
        .resources
        .spill_store_bytes
        .zip(facts.resources.spill_load_bytes)
        .map(|spills| match spills {
            (0, 0) => "no spills".into(),
            (stored, loaded) => format!(
                "spills ({} stored, {} loaded)",
                bytes(stored),
                bytes(loaded)
            ),
        });
    let parts = [
        facts
            .resources
            .registers
            .map(|registers| counted(registers.into(), "register")),
        facts
            .resources
            .shared_bytes
            .map(|shared| format!("{} shared memory", bytes(shared))),
        facts
            .resources
            .dynamic_shared_bytes
            .filter(|&shared| shared > 0)
            .map(|shared| format!("{} dynamic shared", bytes(shared))),
        stack(facts),
        spills,
    ];
    joined(parts, ", ")
}

fn stack(facts: &Facts) -> Option<String> {
    match (
        facts.resources.cumulative_stack_bytes,
        facts.resources.stack_bytes,
    ) {
        _ if facts.resources.unknown_stack => {
            Some("a stack of unknown size (recursion or indirect calls)".into())
        }
        (Some(all), own) if own != Some(all) => {
            Some(format!("{} stack with its callees", bytes(all)))
        }
        (_, own) => own.map(|own| format!("{} stack", bytes(own))),
    }
}

/// It is no limiter of the calculator: a block is launched first, and then waits for its columns.
fn tensor_memory(columns: u64) -> String {
    const COLUMNS_PER_SM: u64 = 512;
    match COLUMNS_PER_SM.checked_div(columns) {
        Some(blocks) => format!(
            "{columns} of an SM's {COLUMNS_PER_SM} columns, so at most {} can work there at a time",
            counted(blocks, "block")
        ),
        None => {
            format!(
                "blocks on an SM share {COLUMNS_PER_SM} columns, so fewer may work at a time than occupancy allows"
            )
        }
    }
}

fn bank_conflicts(count: u64) -> String {
    let doubt = ". This counter also has the waits behind other traffic through L1, so it can be above zero when no line conflicts";
    format!(
        "{} in shared memory{}",
        words::grouped(count),
        if count > 0 { doubt } else { "" }
    )
}

fn launch(kernel: &Kernel) -> String {
    let facts = &kernel.facts;
    let block = facts
        .launch
        .block_shape
        .map(|sides| shape(sides.map(u64::from)))
        .or(facts.launch.block_size.map(|size| size.to_string()));
    let bound = if kernel.block_size_is_bound {
        " at most (.maxntid is an upper bound)"
    } else {
        ""
    };
    let grid = facts
        .launch
        .grid_shape
        .map_or("blocks".into(), |grid| format!("{} blocks", shape(grid)));
    joined(
        [
            block.map(|block| format!("{grid} of {block} threads{bound}")),
            facts
                .timing
                .device
                .as_ref()
                .map(|device| format!("on {device}")),
        ],
        " ",
    )
}

fn occupancy(kernel: &Kernel, occupancy: &Occupancy) -> String {
    let Occupancy {
        blocks_per_sm,
        warps_per_sm,
        max_warps_per_sm,
        ..
    } = *occupancy;
    let machine = match (&kernel.machine, &kernel.arch) {
        (Some(Machine::Simulated(_)), _) => " on the simulated GPU".into(),
        (_, arch) => arch
            .as_ref()
            .map(|arch| format!(" on {arch}"))
            .unwrap_or_default(),
    };
    let limiters = words::limiters(&occupancy.limiters);
    if blocks_per_sm == 0 {
        return format!("0%{machine}: no block fits, because of {limiters}");
    }
    let blocks = counted(blocks_per_sm.into(), "block");
    format!(
        "{}{machine} ({warps_per_sm} of {max_warps_per_sm} warps, {blocks} per SM), limited by {limiters}",
        percent(occupancy.percent)
    )
}

fn time(facts: &Facts) -> String {
    let several = facts.timing.calls.filter(|&calls| calls > 1);
    let total = joined(
        [
            facts.timing.total_time_ns.map(words::duration),
            facts.timing.cycles.map(|cycles| counted(cycles, "cycle")),
        ],
        ", ",
    );
    let spread = |name: &str, time: Option<u64>| {
        several
            .and(time)
            .map(|time| format!("{name} {}", words::duration(time)))
    };
    let parts = [
        (!total.is_empty()).then(|| {
            facts.timing.calls.map_or(total.clone(), |calls| {
                format!("{total} in {}", counted(calls, "call"))
            })
        }),
        spread(
            "mean",
            facts
                .timing
                .total_time_ns
                .zip(several)
                .map(|(total, calls)| total / calls),
        ),
        spread("min", facts.timing.min_time_ns),
        spread("max", facts.timing.max_time_ns),
        facts
            .timing
            .time_share_percent
            .map(|share| format!("{} of GPU time", percent(share))),
    ];
    joined(parts, ", ")
}
