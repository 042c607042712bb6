//! The hover on a kernel's name: all that is known of it.

use analysis::kernel::Kernel;
use analysis::measurement::Metric;
use analysis::occupancy::Change;
use base::names;
use profiles::{HelperJob, Unattributed};
use ptx::Function;

use super::advice::of_kernel;
use super::kernel_words::{facts, notes, second_opinions};
use super::line_item::LineItem;
use super::provenance::PassedOverItem;
use super::words::{self, percent, prose};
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
    let mut sections = vec![words::code_block("cpp", &signature)];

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
    let facts = bullets(facts(kernel).iter().map(|fact| prose(fact)));
    match titled("To fix", bullets(to_fix)) {
        Some(to_fix) => {
            sections.push(to_fix);
            sections.extend(titled("Figures", facts));
        }
        None => sections.push(facts),
    }
    sections.extend(block_size_table(kernel));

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
