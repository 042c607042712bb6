//! What in a trace keeps a faster kernel from making a faster program.

use profiles::traces::{Activity, Trace};

use super::Item;
use super::timed::{SHORT_KERNEL_NS, Timed, total_ns};
use crate::words::{duration, share};

/// Of GPU time.
const NOTABLE_COPIES: f64 = 0.3;

pub fn of(trace: &Trace, all: &[Timed]) -> Vec<Item> {
    let findings = [
        trace.activity.and_then(idle),
        copies(trace.copy_ns, total_ns(all)),
        short_kernels(all),
    ];
    findings.into_iter().flatten().collect()
}

fn idle(Activity { busy_ns, span_ns }: Activity) -> Option<Item> {
    let busy = busy_ns as f64 / span_ns as f64;
    (busy < 0.5).then(|| {
        let message = format!(
            "A kernel or a copy ran for {} of the traced time, so no faster kernel can save more than that.",
            share(busy)
        );
        let cure = "If the trace holds the start or the warm-up, trace later steps alone. Else look at the CPU: the \
            data loader, waits such as .item(), and many small launches, which a CUDA graph joins.";
        Item::finding("gpu-idle", "The GPU is mostly idle", message, cure)
    })
}

fn copies(copy_ns: u64, kernel_ns: u64) -> Option<Item> {
    let part = copy_ns as f64 / (copy_ns as f64 + kernel_ns as f64);
    (part >= NOTABLE_COPIES).then(|| {
        let message = format!("Copies and fills took {}, which is {} of GPU time.", duration(copy_ns), share(part));
        let cure = "If the trace holds the loading of a model, trace later steps alone. Else keep data on the GPU \
            between steps, and copy from pinned memory on a stream of its own.";
        Item::finding("copies", "Much of the time is in copies", message, cure)
    })
}

fn short_kernels(all: &[Timed]) -> Option<Item> {
    let part = total_ns(all.iter().filter(|timed| timed.is_short())) as f64 / total_ns(all) as f64;
    (part > 0.5).then(|| {
        let message = format!(
            "{} of the kernels' time is in those that take under {} a call. Launching one costs about as much.",
            share(part),
            duration(SHORT_KERNEL_NS)
        );
        let cure = "Give each launch more work, fuse neighbouring kernels, or replay them as a CUDA graph.";
        Item::finding("short-kernels", "The kernels are too short to be worth tuning", message, cure)
    })
}

impl Item {
    fn finding(kind: &'static str, title: &str, message: String, cure: &str) -> Self {
        Self {
            kind,
            kernel: None,
            basis: "measured",
            owner: None,
            title: title.into(),
            tunable: None,
            message,
            cure: cure.into(),
        }
    }
}
