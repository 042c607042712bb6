//! A measured line's figures explained, with their raw counters and the usual cure.

use analysis::measurement::Measurement;
use analysis::waits::Awaited;
use profiles::{CostUnit, Detail, StallReason};

use super::findings::{FINDING_FACTOR, Fault};
use super::words::{self, grouped, short};

/// Below 25 samples, the sampling error is over 20%.
pub const FEW_SAMPLES: u64 = 25;

const STALE: &str = "**Stale:** the code that decides this line's figures may have changed since the run. It measured:\n";

const APPROXIMATE: &str = "Approximate (≈): the measured build has this instruction with other registers or names, or the \
    report does not record which line called a function of Triton's library.";

/// Markdown.
pub fn explain(measurement: &Measurement) -> String {
    let mut items = match measurement.context.cost_unit {
        CostUnit::Cycles => latency(measurement),
        CostUnit::Samples => samples(measurement),
    };
    if let Some(detail) = &measurement.raw.detail {
        items.extend(memory(measurement, detail));
        items.extend(measurement.divergent_branches.map(|splits| {
            format!(
                "Divergence: warps split here {} times. {}",
                grouped(splits),
                cure(Fault::Divergence)
            )
        }));
        items.extend(
            measurement
                .active_lanes
                .map(|lanes| format!("Active lanes: {} of 32 on average.", short(lanes))),
        );
        if detail.exposed_latency > 0 {
            let cycles = grouped(detail.exposed_latency);
            items.push(format!("Exposed latency: {cycles} cycles."));
        }
        items.extend(
            detail
                .markers
                .iter()
                .map(|title| format!("Nsight Compute points here: {}.", words::prose(title))),
        );
    }
    if measurement.approximate {
        items.push(APPROXIMATE.into());
    }
    let file = measurement
        .context
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let stale = if measurement.stale { STALE } else { "" };
    format!(
        "{stale}{}\nMeasured in {}.",
        items
            .iter()
            .map(|item| format!("- {item}\n"))
            .collect::<String>(),
        words::code(&file)
    )
}

/// What a warp is doing when it stalls on this line for this reason.
pub fn stall(measurement: &Measurement, reason: &StallReason) -> String {
    match measurement
        .awaited
        .filter(|awaited| awaited.explains(reason))
    {
        Some(Awaited::Mbarrier) => "waits on an mbarrier".into(),
        Some(Awaited::Warpgroup) => words::stall(&StallReason::WarpgroupArrive),
        None => words::stall(reason),
    }
}

pub fn cure(fault: Fault) -> &'static str {
    match fault {
        Fault::BankConflict => {
            "Lanes hit different words of one bank: pad each row by an element, or swizzle the index."
        }
        Fault::Uncoalesced => {
            "Let neighbouring lanes touch neighbouring addresses: split the struct into arrays, or stage through \
             shared memory."
        }
        Fault::Divergence => {
            "A warp that splits runs both sides in turn: branch on whole warps where you can."
        }
    }
}

fn latency(measurement: &Measurement) -> Vec<String> {
    let per_execution = measurement.latency_cycles.zip(measurement.executions).map(|(cycles, executions)| {
        let cost = grouped(measurement.cost);
        let executions = grouped(executions);
        format!("Latency: {cycles:.0} cycles from issue to completion ({cost} over {executions} thread executions).")
    });
    let share = measurement.share.map(|share| {
        format!(
            "Share: {} of the kernel's summed latency. Warps overlap, so this is not a share of run time.",
            words::share(share)
        )
    });
    per_execution.into_iter().chain(share).collect()
}

fn samples(measurement: &Measurement) -> Vec<String> {
    let own = grouped(measurement.cost);
    let all = grouped(measurement.context.kernel_cost);
    let doubt = if (1..FEW_SAMPLES).contains(&measurement.cost) {
        " So few are not to be trusted; profile a longer launch."
    } else {
        ""
    };
    let mut items: Vec<_> = measurement
        .share
        .iter()
        .map(|&share| {
            format!(
                "Samples: {own} of the kernel's {all} ({}).{doubt}",
                words::share(share)
            )
        })
        .collect();
    let stalls = measurement.stalls.iter().take(3).map(|(reason, samples)| {
        format!(
            "{} ({}): {}",
            stall(measurement, reason),
            words::code(reason),
            grouped(*samples)
        )
    });
    if !measurement.stalls.is_empty() {
        items.push(format!(
            "Stalls, in samples:\n  - {}",
            stalls.collect::<Vec<_>>().join("\n  - ")
        ));
    }
    if !measurement.waits_for.is_empty() {
        let loads = measurement
            .waits_for
            .iter()
            .take(8)
            .map(|load| format!("line {} ({})", load.line, words::load(load.space)));
        items.push(format!(
            "It waits for {}. Issue loads earlier, or do other work before this use.",
            words::list(loads)
        ));
    }
    items.extend(measurement.caused_samples.map(|samples| {
        format!(
            "Other lines waited for this load in about {} samples.",
            grouped(samples)
        )
    }));
    items
}

fn memory(measurement: &Measurement, detail: &Detail) -> Vec<String> {
    let verdict = |factor: Option<f64>, cure: &str| match factor {
        Some(factor) if factor >= FINDING_FACTOR => {
            format!(", {}× the fewest possible. {cure}", short(factor))
        }
        Some(factor) if factor >= 1.05 => format!(", {}× the fewest possible.", short(factor)),
        Some(_) => ", the fewest possible.".into(),
        None => ". The profile does not tell the fewest possible.".into(),
    };
    let over = |warps| {
        if warps > 0 {
            format!(" for {} warp accesses", grouped(warps))
        } else {
            String::new()
        }
    };
    let mut items = Vec::new();
    if detail.shared.actual > 0 {
        let passes = grouped(detail.shared.actual);
        let warps = over(detail.shared.warps);
        items.push(format!(
            "Shared memory: {passes} bank passes{warps}{}",
            verdict(measurement.bank_conflict_factor, cure(Fault::BankConflict))
        ));
    }
    if detail.global.actual > 0 {
        let transactions = grouped(detail.global.actual);
        let warps = over(detail.global.warps);
        items.push(format!(
            "Global memory: {transactions} transactions{warps}{}",
            verdict(measurement.coalescing_factor, cure(Fault::Uncoalesced))
        ));
    }
    items.extend(measurement.requested_bytes.map(|bytes| {
        format!(
            "Requested: {} in 32-byte sectors, before any cache.",
            words::bytes(bytes)
        )
    }));
    items.extend(measurement.dram_bytes.map(|bytes| {
        format!(
            "DRAM: {} ({} bytes). Write-backs are charged to no line.",
            words::bytes(bytes),
            grouped(bytes)
        )
    }));
    if detail.local_sectors > 0 {
        let sectors = grouped(detail.local_sectors);
        items.push(format!(
            "Local memory (spills or indexed arrays): {sectors} sectors."
        ));
    }
    items
}
