//! All that is known of a kernel: the hover on its name, and the line that sums it up.

use analysis::kernel::Kernel;
use analysis::measurement::Metric;
use analysis::occupancy::{ADVICE_PERCENT, Change, Machine};
use base::{Occupancy, names};
use profiles::{Facts, HelperJob, RuleResult, SpeedupScope, Unattributed};
use ptx::Function;

use super::advice::{limit, of_kernel};
use super::estimate_words::{self, Shown};
use super::line_item::LineItem;
use super::provenance::{self, PassedOverItem};
use super::words::{self, bytes, counted, percent, prose, shape};
use super::{View, ptx_lines, registers};

/// Each can be a long paragraph. `kernels` prints them all.
const MAX_OPINIONS: usize = 4;

/// The lines that a hover names.
pub const HOTTEST_LINES: usize = 3;

/// What a kernel's hover says of lines, which count in the file that is shown.
pub struct Lines {
    pub hottest: Vec<LineItem>,
    /// Markdown sentences.
    pub registers: Vec<String>,
}

/// Markdown, for a kernel in its own PTX.
pub fn explain(view: &View, entry: &Function) -> String {
    let line_of = |statement| Some(view.document.statement(statement).last_line());
    let lines = Lines {
        hottest: ptx_lines::hottest(view, Metric::Cost, Some(entry), HOTTEST_LINES),
        registers: registers::summary(view, entry, line_of),
    };
    explain_with(&view.kernel(entry), Some((view, entry)), lines)
}

/// Markdown that also reads well as plain text. `code` is the kernel's PTX, if it has some.
pub fn explain_with(kernel: &Kernel, code: Option<(&View, &Function)>, lines: Lines) -> String {
    let signature = words::printable(&words::shortened(&names::signature(&kernel.name), 600));
    let mut sections = vec![
        words::code_block("cpp", &signature),
        bullets(facts(kernel).iter().map(|fact| prose(fact))),
    ];
    sections.extend(block_size_table(kernel));

    let advice = match code {
        Some((view, entry)) => of_kernel::at_a_glance(view, entry, kernel),
        None => of_kernel::without_ptx(kernel),
    };
    let to_fix = advice.iter().take(3).map(|item| {
        prose(&format!(
            "{}: {} {}",
            item.headline(),
            item.message,
            item.cure
        ))
    });
    let titled =
        |title: &str, items: String| (!items.is_empty()).then(|| format!("**{title}**\n{items}"));
    sections.extend(titled("To fix", bullets(to_fix)));

    let hottest = lines.hottest.iter().map(|item| {
        let text = words::shortened(item.text.as_deref().unwrap_or_default(), 60);
        format!("line {} {} {}", item.line, words::code(&text), item.hint)
    });
    let cost = code.and_then(|(view, entry)| view.kernel_cost(entry));
    let buckets = cost.into_iter().flat_map(|cost| {
        let share = |samples: u64| words::share(samples as f64 / cost.cost as f64);
        cost.unattributed
            .iter()
            .take(3)
            .map(move |(bucket, samples)| {
                format!(
                    "{} on no line: {}",
                    share(*samples),
                    prose(&bucket_name(bucket))
                )
            })
    });
    if let Some((view, entry)) = code
        && let Some(comparison) = &view.comparison
    {
        let items = match comparison.changes(view, entry, kernel) {
            None => vec!["It has no such kernel.".into()],
            Some((changes, notes)) if changes.is_empty() && notes.is_empty() => {
                vec!["No figure changed.".into()]
            }
            Some((changes, notes)) => changes
                .iter()
                .map(|change| change.text())
                .chain(notes)
                .collect(),
        };
        let title = format!("Against {}", words::code(&comparison.baseline.name));
        sections.extend(titled(
            &title,
            bullets(items.iter().map(|item| prose(item))),
        ));
    }
    sections.extend(titled("Hottest lines", bullets(hottest.chain(buckets))));
    sections.extend(titled(
        "Registers in a local build",
        bullets(lines.registers.into_iter()),
    ));
    sections.extend(titled(
        "Notes",
        bullets(notes(kernel).iter().map(|note| prose(note))),
    ));
    let sources = kernel
        .provenance
        .iter()
        .map(|(source, facts)| format!("{}: {}", prose(source), facts.join(", ")));
    sections.extend(titled("Sources", bullets(sources)));
    let losers = PassedOverItem::list(&kernel.passed_over);
    sections.extend(titled(
        "Not used",
        bullets(losers.iter().map(|loser| prose(&loser.text()))),
    ));
    let opinions = second_opinions(kernel);
    sections.extend(titled(
        "Nsight Compute's findings",
        bullets(opinions.iter().take(MAX_OPINIONS).map(|it| prose(it))),
    ));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn bucket_name(bucket: &Unattributed) -> String {
    match bucket {
        Unattributed::NotInReport => "code that is not in the report".into(),
        Unattributed::OutsideFunctions => "lines outside any function".into(),
        Unattributed::KernelWithoutLines => "code without line information".into(),
        Unattributed::FunctionWithoutLines { symbol } => {
            format!("{} (no line information)", names::qualified_name(symbol))
        }
        Unattributed::Helper { job, symbol } => {
            let job = match job {
                HelperJob::Division => "division",
                HelperJob::Remainder => "remainder",
                HelperJob::SquareRoot => "square root",
                HelperJob::Reciprocal => "reciprocal",
                HelperJob::Other => "compiler",
            };
            format!("{job} helper {symbol}")
        }
    }
}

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

/// What is missing or doubtful, as plain text.
pub fn notes(kernel: &Kernel) -> Vec<String> {
    let facts = &kernel.facts;
    let missing = match (&kernel.arch, &kernel.machine) {
        _ if facts.launch.occupancy.is_some() || kernel.refusal.is_some() => None,
        // Its record has a note of its own, and no ptxas would help.
        _ if facts.resources.registers.is_none() && kernel.is_beyond_ptxas => None,
        _ if facts.resources.registers.is_none() => {
            let remedy =
                "Put ptxas on PATH, or save the output of nvcc -Xptxas -v beside this file.";
            Some(format!(
                "Registers are unknown. {}",
                kernel.unbuilt.as_deref().unwrap_or(remedy)
            ))
        }
        (None, None) => Some(format!(
            "The architecture is unknown. Give it with {} for occupancy.",
            base::Control::Arch
        )),
        (Some(arch), None) => Some(format!("There is no occupancy data for {arch}.")),
        _ if facts.resources.shared_bytes.is_none() => Some(
            "Occupancy needs the static shared memory, which the output of nvcc -Xptxas -v gives."
                .into(),
        ),
        _ => Some(format!(
            "The block size is unknown. Give it with {} for one occupancy figure.",
            base::Control::BlockSize
        )),
    };
    let others = (!kernel.other_archs.is_empty()).then(|| {
        format!(
            "There are also facts for {}; choose one with {} to see them.",
            words::list(&kernel.other_archs),
            base::Control::Arch
        )
    });
    let differ = facts
        .launch
        .launches_differ
        .then(|| "Its launches differ in shape; the longest one's is shown.".into());
    let losses = kernel
        .passed_over
        .iter()
        .filter_map(provenance::surprising_loss)
        .take(2);
    let refusal = of_kernel::refusal(kernel);
    refusal
        .into_iter()
        .chain(losses)
        .chain(missing)
        .chain(kernel.notes.iter().cloned())
        .chain(differ)
        .chain(others)
        .chain(estimate_words::note(kernel))
        .collect()
}

/// Nsight Compute's own findings, whole.
pub fn second_opinions(kernel: &Kernel) -> Vec<String> {
    let opinion = |RuleResult {
                       title,
                       text,
                       speedup,
                   }: &RuleResult| {
        let estimate = speedup.map(|speedup| {
            let scope = if speedup.scope == SpeedupScope::Global {
                ""
            } else {
                "local "
            };
            format!(" (its estimated {scope}speedup is {:.0}%)", speedup.percent)
        });
        format!("{title}{}: {text}", estimate.unwrap_or_default())
    };
    kernel
        .facts
        .counters
        .rule_results
        .iter()
        .map(opinion)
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

/// Padded, since Neovim shows a Markdown table as raw text.
fn block_size_table(kernel: &Kernel) -> Option<String> {
    let machine = kernel.machine.as_ref()?;
    let launch = kernel.launch.filter(|launch| launch.block_size == 0)?;
    let mut table = format!(
        "Block size  Occupancy  Limited by ({})",
        kernel
            .arch
            .map_or("simulated".into(), |arch| arch.to_string())
    );
    for size in [64, 128, 256, 512, 1024] {
        let occupancy = machine.occupancy(launch.with(Change::BlockSize(size)))?;
        table += &format!(
            "\n{size:>10}  {:>9}  {}",
            percent(occupancy.percent),
            words::limiters(&occupancy.limiters)
        );
    }
    Some(words::code_block("text", &table))
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items
        .map(|item| format!("- {item}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(separator)
}
