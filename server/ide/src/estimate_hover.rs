//! A line's estimate explained.

use analysis::kernel::Kernel;

use crate::estimate_words::{bytes, dry_run_basis, rough};
use crate::projection::row::Estimated;
use crate::words;

/// Markdown. `kernel` is the one whose time the share is of.
pub fn explain(estimated: &Estimated, kernel: &Kernel, configuration: Option<&str>) -> String {
    let cost = &estimated.cost;
    let name = words::code(&words::build_name(&kernel.name, configuration, 60));
    let share = words::share(cost.share);
    let mut text = format!("**Estimated, not measured:** {share} of the time of {name}.");
    if let Some(count) = estimated.executions() {
        text += &format!("\n- Threads run it ~{} times.", words::count(count));
    }
    if let Some(cycles) = cost.latency_cycles {
        text += &format!(
            "\n- A read takes ~{} cycles if nothing queues.",
            rough(cycles)
        );
    }
    if estimated.dram_bytes().is_some() {
        text += &format!("\n- It moves {} through DRAM.", bytes(cost.dram_bytes));
    }
    text.extend(dry_run_basis(kernel).map(|basis| format!("\n\n{basis}")));
    text
}
