//! `--sass`: machine instructions in place of lines, for `annotate`, `hot` and `diff`.

use std::io::Write;

use anyhow::{Result, bail};
use ide::compare::{KernelDiff, Version};
use ide::instruction_diff::InstructionDiff;
use ide::instructions::{InstructionItem, ListedKernel};
use ide::items::{LineItem, without_unknowns};
use ide::listings::Listings;
use ide::types::{KernelRecord, Metric, file_name, is_library_kernel, names};
use ide::{kernel_words, words};
use serde_json::{Value, json};

use super::arguments::Format;
use super::loading::Loaded;
use super::output::{self, BOLD, DIM, GREEN, Output, RED};

/// Hints line up at the longest hinted instruction, up to this column.
const MAX_CODE_WIDTH: usize = 72;
const MAX_OPCODES: usize = 8;
/// Of each side of one change.
const MAX_HUNK_LINES: usize = 8;

pub fn annotate(loaded: &Loaded, output: &mut Output) -> Result<()> {
    loaded.print_notes(false);
    let kernels = listings(loaded)?;
    print_gaps(&kernels);
    if output.format == Format::Json {
        return output.json_with(
            loaded.json(),
            "instructions",
            kernels.iter().flat_map(ListedKernel::instructions),
        );
    }
    kernels
        .iter()
        .try_for_each(|kernel| print_listing(kernel, loaded, output))
}

/// The worst instructions: of all kernels, or of those without lines if they rank among the
/// `lines`.
pub fn hottest(
    loaded: &Loaded,
    lines: Option<&[(String, LineItem)]>,
    limit: usize,
    metric: Metric,
) -> Result<Vec<InstructionItem>> {
    let has_lines = lines.is_some_and(|lines| !lines.is_empty());
    let is_measured = loaded
        .program
        .candidates()
        .any(|it| it.recording.has_launches());
    let mut estimated = Vec::new();
    if !has_lines && !is_measured {
        estimated = loaded.program.estimated_kernels();
    }
    let is_wanted = |record: &KernelRecord| {
        // Beside the user's own lines, a library's instructions are noise.
        let is_noise = has_lines && is_library_kernel(&record.name);
        let is_in_question = if lines.is_some() {
            record.wants_lines() && !is_noise
        } else {
            record.launch.is_some()
        };
        let is_estimated = estimated.iter().any(|kernel| *kernel.name == *record.name);
        (is_in_question || is_estimated) && loaded.wants(&record.name)
    };
    let least = lines
        .and_then(|lines| lines.get(limit.checked_sub(1)?))
        .map_or(0.0, |(_, line)| line.value(metric));
    let rank = |listings: &Listings| {
        let mut all: Vec<_> = listings
            .kernels
            .iter()
            .flat_map(|kernel| kernel.hottest(metric, limit))
            .collect();
        all.retain(|item| item.shown.value(metric) > least);
        all.sort_by(|a, b| b.shown.value(metric).total_cmp(&a.shown.value(metric)));
        all.truncate(limit);
        all
    };
    // nvdisasm takes a second for each cubin, so it gets only the kernels that will be shown.
    let ranked = rank(&Listings::recorded(
        &loaded.program,
        is_wanted,
        &loaded.settings,
        false,
    )?);
    let is_shown = |record: &KernelRecord| {
        is_wanted(record) && ranked.iter().any(|item| item.kernel == record.name)
    };
    let listings = Listings::recorded(&loaded.program, is_shown, &loaded.settings, true)?;
    listings.notes.iter().for_each(|note| output::note(note));
    Ok(rank(&listings))
}

pub fn print_instruction(item: &InstructionItem, output: &mut Output) -> Result<()> {
    let function = words::kernel_name(item.function.as_deref().unwrap_or(&item.kernel), 40);
    let style = output::line_style(&item.shown);
    let source = item
        .source
        .as_ref()
        .map(|it| format!("  {}:{}", output::plain(file_name(&it.file)), it.line));
    let text = item.shown_text();
    let hint = &item.shown.hint;
    let source = source.unwrap_or_default();
    Ok(writeln!(
        output,
        "{function}+{:#06x}: {text}  {style}{hint}{style:#}{DIM}{source}{DIM:#}",
        item.offset
    )?)
}

/// The changes to each kernel that both sides have machine code for.
pub struct Changes(Vec<(String, InstructionDiff)>);

impl Changes {
    pub fn new(sides: [&Loaded; 2], kernels: &[KernelDiff]) -> Result<Self> {
        let list = |loaded: &Loaded, side: fn(&KernelDiff<'_>) -> Option<String>| {
            let names: rustc_hash::FxHashSet<_> = kernels
                .iter()
                .filter(|it| it.is_paired())
                .filter_map(side)
                .collect();
            Listings::all(
                &loaded.program,
                |name| names.contains(name),
                &loaded.settings,
            )
        };
        let before = list(sides[0], |kernel| {
            Some(kernel.before?.item.name.to_string())
        })?;
        let after = list(sides[1], |kernel| Some(kernel.after?.item.name.to_string()))?;
        let new_notes = after
            .notes
            .iter()
            .filter(|note| !before.notes.contains(note));
        before
            .notes
            .iter()
            .chain(new_notes)
            .for_each(|note| output::note(note));

        let compare = |kernel: &KernelDiff| {
            let old = listing_of(&before, kernel.before?)?;
            let new = listing_of(&after, kernel.after?)?;
            Some((heading(new), InstructionDiff::new(old, new)))
        };
        let changes: Vec<_> = kernels.iter().filter_map(compare).collect();
        if changes.is_empty() {
            bail!(
                "--sass needs a kernel with machine code on both sides: from a report, a binary, or ptxas"
            );
        }
        Ok(Self(changes))
    }

    pub fn json(&self) -> Value {
        let hunks = self.0.iter().flat_map(|(_, diff)| &diff.hunks);
        let sides = hunks.flat_map(|hunk| ["removed", "added"].into_iter().zip(hunk));
        let item = |change: &str, item: &InstructionItem| {
            let mut item = without_unknowns(json!(item));
            item["change"] = change.into();
            item
        };
        sides
            .flat_map(|(change, items)| items.iter().map(move |own| item(change, own)))
            .collect()
    }

    /// At most `limit` places in each kernel.
    pub fn print(&self, limit: usize, output: &mut Output) -> Result<()> {
        for (
            heading,
            InstructionDiff {
                counts: [before, after],
                opcodes,
                hunks,
            },
        ) in &self.0
        {
            if hunks.is_empty() {
                writeln!(
                    output,
                    "\n{BOLD}{heading}{BOLD:#}: the same {after} instructions"
                )?;
                continue;
            }
            let opcodes = opcodes
                .iter()
                .take(MAX_OPCODES)
                .map(|(opcode, change)| format!(", {opcode} {change:+}"));
            writeln!(
                output,
                "\n{BOLD}{heading}{BOLD:#}: {before} → {after} instructions{}",
                opcodes.collect::<String>()
            )?;
            for (index, [removed, added]) in hunks.iter().take(limit).enumerate() {
                if index > 0 {
                    writeln!(output, "  {DIM}…{DIM:#}")?;
                }
                print_side(removed, '-', RED, output)?;
                print_side(added, '+', GREEN, output)?;
            }
            if let Some(more) = hunks.len().checked_sub(limit).filter(|&more| more > 0) {
                writeln!(
                    output,
                    "  {DIM}and {}; raise -n to see them{DIM:#}",
                    words::counted(more as u64, "more place")
                )?;
            }
        }
        Ok(())
    }
}

fn print_side(
    items: &[InstructionItem],
    sign: char,
    style: anstyle::Style,
    output: &mut Output,
) -> Result<()> {
    let style = style.effects(Default::default());
    for item in items.iter().take(MAX_HUNK_LINES) {
        writeln!(
            output,
            "  {style}{sign} {:#06x}  {}{style:#}",
            item.offset,
            item.shown_text()
        )?;
    }
    if items.len() > MAX_HUNK_LINES {
        writeln!(
            output,
            "  {style}{sign} and {} more{style:#}",
            items.len() - MAX_HUNK_LINES
        )?;
    }
    Ok(())
}

/// A binary has a kernel for each architecture, and a local ptxas may have had to take a newer one
/// than the text's.
fn listing_of<'a>(listings: &'a Listings, version: &Version) -> Option<&'a ListedKernel> {
    let namesakes = listings
        .kernels
        .iter()
        .filter(|kernel| kernel.machine.record.name == *version.item.name);
    let archs = |kernel: &ListedKernel| kernel.machine.record.arch.zip(version.item.arch);
    namesakes.max_by_key(|kernel| {
        archs(kernel).map(|(own, wanted)| (own == wanted, own.is_same_gpu(wanted)))
    })
}

fn listings(loaded: &Loaded) -> Result<Vec<ListedKernel>> {
    let Listings { kernels, notes } =
        Listings::all(&loaded.program, |name| loaded.wants(name), &loaded.settings)?;
    if kernels.is_empty() {
        let records = loaded
            .program
            .candidates()
            .flat_map(|candidate| &candidate.recording.profile.kernels);
        let why = notes
            .iter()
            .chain(records.flat_map(|record| &record.notes))
            .next();
        let why = why.map_or("Give a report, a binary or PTX.", String::as_str);
        bail!(
            "there is no machine code for {}. {why}",
            output::relative(&loaded.path).display()
        );
    }
    notes.iter().for_each(|note| output::note(note));
    Ok(kernels)
}

/// Says once why instructions have no figures.
fn print_gaps(kernels: &[ListedKernel]) {
    let uncounted = kernels
        .iter()
        .map(|kernel| &kernel.machine.record)
        .find(|record| record.gaps.counts.is_some());
    uncounted
        .iter()
        .flat_map(|record| &record.notes)
        .for_each(|note| output::note(note));
}

fn heading(kernel: &ListedKernel) -> String {
    let name = words::printable(&words::shortened(
        &names::signature(&kernel.machine.record.name),
        160,
    ));
    format!(
        "{name} for {}",
        kernel
            .machine
            .record
            .arch
            .map_or("an unknown GPU".into(), |arch| arch.to_string())
    )
}

fn print_listing(kernel: &ListedKernel, loaded: &Loaded, output: &mut Output) -> Result<()> {
    let summary = kernel_words::summary(&kernel.machine.kernel(&loaded.settings.assumptions()));
    let origin = output::relative(&kernel.machine.candidate.recording.path);
    let origin = output::plain(&origin.display().to_string());
    writeln!(
        output,
        "{BOLD}{}{BOLD:#}  {summary}  {DIM}from {origin}{DIM:#}",
        heading(kernel)
    )?;

    let items = kernel.instructions();
    let lines: Vec<_> = kernel.listing.text.lines().map(output::plain).collect();
    let width = items
        .iter()
        .filter(|item| item.hint.is_some())
        .map(|item| lines[item.shown.line.index()].chars().count())
        .filter(|&width| width <= MAX_CODE_WIDTH)
        .max()
        .unwrap_or(0);
    let mut items = items.iter().peekable();
    for (index, code) in lines.iter().enumerate() {
        // The heading has the kernel's name, and braces are only there for the editor.
        if index == kernel.listing.name_line.index() || code == "{" || code == "}" {
            continue;
        }
        let Some(item) = items.next_if(|item| item.shown.line.index() == index) else {
            writeln!(output, "{DIM}{}{DIM:#}", words::shortened(code, 160))?;
            continue;
        };
        let style = output::line_style(&item.shown);
        match &item.hint {
            Some(hint) => writeln!(output, "{code:width$}  {style}{hint}{style:#}")?,
            None => writeln!(output, "{code}")?,
        }
    }
    Ok(())
}
