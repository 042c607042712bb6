//! Stall reasons as bars, and occupancy against each resource as inline SVG.

use std::collections::BTreeMap;

use ide::items::LineItem;
use ide::roofline::Mark;
use ide::types::{Change, Kernel, LaunchShape, MAX_BLOCK_SIZE, MAX_REGISTERS};
use ide::words;
use maud::{Markup, html};

use crate::roofline;

/// The plot inside a chart of 300 by 150.
const LEFT: f64 = 38.0;
const WIDTH: f64 = 246.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 116.0;

struct Axis {
    title: &'static str,
    step: u64,
    last: u64,
    change: fn(u64) -> Change,
    of: fn(LaunchShape) -> u64,
    label: fn(u64) -> String,
}

/// For the first of the marks.
pub fn roofline(marks: impl Iterator<Item = Mark>) -> Markup {
    let marks: Vec<_> = marks.take(roofline::MAX_KERNELS).collect();
    html! { @if !marks.is_empty() { h2 { "Roofline" } (roofline::svg::figure(&marks)) } }
}

pub fn stalls(lines: &[LineItem]) -> Markup {
    titled_stalls("Stalls", lines)
}

pub fn titled_stalls(title: &str, lines: &[LineItem]) -> Markup {
    let mut sums = BTreeMap::<&str, f64>::new();
    for (reason, samples) in lines
        .iter()
        .flat_map(|line| &line.measurement)
        .flat_map(|it| &it.stalls)
    {
        *sums.entry(reason).or_default() += *samples as f64;
    }
    let total: f64 = sums.values().sum();
    let mut sums: Vec<_> = sums
        .into_iter()
        .filter(|(_, sum)| *sum >= total / 200.0)
        .collect();
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    html! {
        @if total > 0.0 {
            figure.stalls {
                figcaption { (title) ", of " (words::counted(total as u64, "sample")) " on lines" }
                table {
                    @for (reason, sum) in sums.iter().take(7) {
                        tr title=(reason) {
                            td { (words::stall(reason)) }
                            td.number { (words::share(sum / total)) }
                            td { .bar style={ "width:" (format!("{:.0}", 120.0 * sum / total)) "px" } {} }
                        }
                    }
                }
            }
        }
    }
}

/// Each chart varies one resource, and keeps the others as the kernel has them.
pub fn occupancy(kernel: &Kernel, before: Option<&Kernel>) -> Markup {
    let Some((machine, launch)) = kernel.machine.as_ref().zip(kernel.launch) else {
        return html! {};
    };
    let percent = |change| {
        machine
            .occupancy(launch.with(change))
            .map_or(0.0, |occupancy| occupancy.percent)
    };
    let most_shared = (1..=256)
        .map(|kib| kib << 10)
        .take_while(|&bytes| percent(Change::SharedBytes(bytes)) > 0.0)
        .last();
    let count = |count: u64| count.to_string();
    let axes = [
        Axis {
            title: "block size",
            step: 32,
            last: MAX_BLOCK_SIZE.into(),
            change: |it| Change::BlockSize(it as u32),
            of: |it| it.block_size.into(),
            label: count,
        },
        Axis {
            title: "registers",
            step: 1,
            last: MAX_REGISTERS.into(),
            change: |it| Change::Registers(it as u32),
            of: |it| it.registers.into(),
            label: count,
        },
        Axis {
            title: "shared memory",
            step: 256,
            last: most_shared.unwrap_or(48 << 10),
            change: Change::SharedBytes,
            of: |it| it.shared_bytes,
            label: words::bytes,
        },
    ];
    let chart = |axis: &Axis| {
        let x = |value: u64| {
            format!(
                "{:.1}",
                LEFT + WIDTH * value.min(axis.last) as f64 / axis.last as f64
            )
        };
        let y = |percent: f64| format!("{:.1}", TOP + HEIGHT * (1.0 - percent / 100.0));
        let values = (1..=axis.last / axis.step).map(|index| index * axis.step);
        let mut steps: Vec<_> = values
            .map(|value| (value, percent((axis.change)(value))))
            .collect();
        let start = format!("M{} {}", x(steps[0].0), y(steps[0].1));
        steps.dedup_by(|next, kept| next.1 == kept.1);
        let path: String = steps
            .iter()
            .map(|(value, percent)| format!("H{}V{}", x(*value), y(*percent)))
            .collect();
        let point = |kernel: &Kernel, class: &str| {
            let value = (axis.of)(kernel.launch?);
            let percent = kernel.facts.launch.occupancy.as_ref()?.percent;
            let title = format!(
                "{class}: {}, {}",
                (axis.label)(value),
                words::percent(percent)
            );
            Some(
                html! { circle class=(class) cx=(x(value)) cy=(y(percent)) r="4.5" { title { (title) } } },
            )
        };
        html! {
            figure {
                figcaption { "Occupancy by " (axis.title) @if before.is_some() { " (○ before)" } }
                svg viewBox="0 0 300 150" role="img" aria-label={ "Occupancy by " (axis.title) } {
                    @for level in [0.0, 50.0, 100.0] {
                        path.grid d={ "M" (LEFT) " " (y(level)) "h" (WIDTH) } {}
                        text x=(LEFT - 6.0) y=(y(level)) dy="4" text-anchor="end" { (level) "%" }
                    }
                    @for value in [0, axis.last.div_ceil(2), axis.last] {
                        text x=(x(value)) y="144" text-anchor=(if value == axis.last { "end" } else { "middle" }) { ((axis.label)(value)) }
                    }
                    path.curve d={ (start) (path) "H" (x(axis.last)) } {}
                    @if let Some(mark) = before.and_then(|before| point(before, "before")) { (mark) }
                    @if let Some(mark) = point(kernel, "now") { (mark) }
                }
            }
        }
    };
    // Without a block size the other two have no curve.
    html! { @for axis in axes.iter().take(if launch.block_size > 0 { 3 } else { 1 }) { (chart(axis)) } }
}
