//! The line that sums a kernel up.

use analysis::kernel::Kernel;
use analysis::occupancy::ADVICE_PERCENT;

use super::joined;
use crate::advice::limit;
use crate::estimate_words::Shown;
use crate::words::{self, bytes, counted, percent};

/// As in `12 registers · 25% occupancy (shared memory) · 6,779 cycles`; empty if nothing is known.
pub fn summary(kernel: &Kernel) -> String {
    let facts = &kernel.facts;
    let occupancy = facts
        .launch
        .occupancy
        .as_ref()
        .map(|occupancy| match occupancy.percent {
            ..ADVICE_PERCENT => {
                format!(
                    "{} occupancy ({})",
                    percent(occupancy.percent),
                    words::limiters(&occupancy.limiters)
                )
            }
            _ => format!("{} occupancy", percent(occupancy.percent)),
        });
    let time = facts
        .timing
        .total_time_ns
        .map(words::duration)
        .or(facts.timing.cycles.map(|cycles| counted(cycles, "cycle")));
    // A measurement comes first.
    let estimate = Shown::new(kernel).map(|shown| shown.summary());
    let (first, last) = match time {
        Some(_) if !kernel.is_time_stale => (None, estimate),
        _ => (estimate, None),
    };
    let parts = [
        first,
        kernel.refusal.as_ref().map(|_| "cannot be launched".into()),
        limit::label(kernel),
        facts
            .resources
            .registers
            .map(|registers| counted(registers.into(), "register")),
        facts
            .resources
            .spill_store_bytes
            .filter(|&spilled| spilled > 0)
            .map(|spilled| format!("spills {}", bytes(spilled))),
        occupancy,
        time.map(|time| {
            if kernel.is_time_stale {
                format!("was {time}")
            } else {
                time
            }
        }),
        facts
            .timing
            .calls
            .filter(|&calls| calls > 1)
            .map(|calls| counted(calls, "call")),
        facts
            .timing
            .time_share_percent
            .map(|share| format!("{} of GPU time", percent(share))),
        last,
    ];
    joined(parts, " · ")
}
