//! `advise`: what limits each kernel, and what to fix first.

mod trace;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use base::Line;
use ide::advice::{Advice, Basis, Report, Verdict};
use ide::overview::trace::TraceAdvice;
use ide::words;
use serde_json::json;

use super::arguments::Format;
use super::github::{Annotation, Level};
use super::loading::Loaded;
use super::output::{self, BOLD, DIM, GREEN, Output, WIDTH, YELLOW};

/// More would push the advice off the screen.
const MAX_VERDICTS: usize = 6;
const NAME_CHARACTERS: usize = 60;

/// Where an item points, for a reader: in the source where that is known, else in the PTX.
pub struct Pointer {
    pub path: PathBuf,
    pub line: Line,
    pub code: Option<String>,
}

pub fn report(loaded: &Loaded) -> Report {
    Report::of_program(&loaded.program, loaded.kernel.as_deref())
}

pub fn run(loaded: &Loaded, limit: usize, output: &mut Output) -> Result<()> {
    if output.format == Format::Html {
        return Ok(output.write_all(super::html::advice(loaded, limit).as_bytes())?);
    }
    if let Some(advice) = TraceAdvice::new(&loaded.program, loaded.kernel.as_deref(), limit) {
        return trace::run(loaded, &advice, output);
    }
    let mut report = report(loaded);
    loaded.print_notes(false);
    if output.format == Format::Text {
        print_verdicts(&report.kernels, output)?;
        print_items(loaded, &report, limit, output)?;
        writeln!(output)?;
        return report
            .closing(limit)
            .iter()
            .try_for_each(|line| output.paragraph("", line));
    }
    report.advice.truncate(limit);
    if output.format == Format::Github {
        return report
            .advice
            .iter()
            .try_for_each(|item| annotate(loaded, item, output));
    }
    let mut fields = loaded.json();
    fields["advice"] = json!(report.advice);
    output.json(fields)
}

pub fn print_items(
    loaded: &Loaded,
    report: &Report,
    limit: usize,
    output: &mut Output,
) -> Result<()> {
    let names_kernel = report.kernels.len() > 1;
    for item in report.advice.iter().take(limit) {
        writeln!(output)?;
        print_item(item, pointer(loaded, item), names_kernel, output)?;
    }
    Ok(())
}

/// The PTX of a report is in no file, so its source is named even where that is not on this
/// machine.
pub fn pointer(loaded: &Loaded, item: &Advice) -> Option<Pointer> {
    let text = &loaded.program.texts[item.text?];
    let in_source = item.source.as_ref().map(|place| {
        let (path, source) = loaded.source(&place.recorded, text);
        Pointer {
            path,
            line: place.line,
            code: source.and_then(|source| place.line.text_in(&source)),
        }
    });
    let in_ptx = || {
        let code = item.line?.text_in(text.view.document.rope());
        Some(Pointer {
            path: output::relative(&text.name).into(),
            line: item.line?,
            code,
        })
    };
    match in_source {
        Some(source) if source.code.is_some() || text.module.is_some() => Some(source),
        other => in_ptx().or(other),
    }
}

fn print_verdicts(kernels: &[Verdict], output: &mut Output) -> Result<()> {
    let limited: Vec<_> = kernels
        .iter()
        .filter_map(|kernel| Some((kernel, kernel.limit.as_ref()?)))
        .collect();
    for (kernel, limit) in limited.iter().take(MAX_VERDICTS) {
        let time = kernel
            .time
            .as_ref()
            .map(|time| format!(" ({time})"))
            .unwrap_or_default();
        writeln!(
            output,
            "{BOLD}{}{BOLD:#}{time}",
            words::kernel_name(&kernel.name, NAME_CHARACTERS)
        )?;
        output.paragraph("  ", limit)?;
    }
    if let Some(others @ 1..) = limited.len().checked_sub(MAX_VERDICTS) {
        writeln!(
            output,
            "{DIM}`ptx-lsp kernels` lists {}.{DIM:#}",
            words::counted(others as u64, "quicker kernel")
        )?;
    }
    Ok(())
}

fn print_item(
    item: &Advice,
    pointer: Option<Pointer>,
    names_kernel: bool,
    output: &mut Output,
) -> Result<()> {
    let style = if item.saving.is_some() && !item.is_negligible() {
        GREEN
    } else {
        DIM
    };
    let worth = item.worth_text();
    let kernel =
        names_kernel.then(|| format!(" in {}", words::kernel_name(&item.kernel, NAME_CHARACTERS)));
    let kind = item.kind.name();
    let kernel = kernel.unwrap_or_default();
    writeln!(
        output,
        "{YELLOW}{kind}{YELLOW:#}{BOLD}{kernel}:{BOLD:#} {style}{worth}{style:#}"
    )?;

    let margin = " ".repeat(
        pointer
            .as_ref()
            .map_or(2, |pointer| pointer.line.to_string().len()),
    );
    if let Some(Pointer { path, line, code }) = pointer {
        writeln!(
            output,
            "{margin}{DIM}-->{DIM:#} {}:{line}",
            output::plain(&path.display().to_string())
        )?;
        if let Some(code) = code {
            writeln!(
                output,
                "{DIM}{line} |{DIM:#} {}",
                words::shortened(&words::printable(&code), WIDTH)
            )?;
        }
    } else if let Some(offset) = item.offset {
        writeln!(
            output,
            "{margin}{DIM}-->{DIM:#} {}+{offset:#06x}",
            words::kernel_name(&item.kernel, NAME_CHARACTERS)
        )?;
    }
    output.paragraph(&format!("{margin} = "), &item.message)?;
    output.paragraph(&format!("{margin} = fix: "), &item.cure)
}

fn annotate(loaded: &Loaded, item: &Advice, output: &mut Output) -> Result<()> {
    let pointer = pointer(loaded, item).filter(|pointer| pointer.path.is_file());
    let is_doubtful = item.is_negligible() || item.basis == Basis::Predicted;
    let title = format!(
        "{} in {}: {}",
        item.kind.name(),
        words::kernel_name(&item.kernel, NAME_CHARACTERS),
        item.worth_text()
    );
    let annotation = Annotation {
        level: if is_doubtful {
            Level::Notice
        } else {
            Level::Warning
        },
        place: pointer
            .as_ref()
            .map(|pointer| (&*pointer.path, pointer.line)),
        title: &title,
        message: &format!("{}\n{}", item.message, item.cure),
    };
    annotation.print(output)
}
