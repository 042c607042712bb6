//! `advise`: what limits each kernel, and what to fix first.

mod trace;

use std::io::Write;

use anyhow::Result;
use ide::advice::{Advice, Basis, Report, Verdict};
use ide::facade::{Advised, Pointer};
use ide::words;
use serde_json::json;

use super::arguments::Format;
use super::github::{Annotation, Level};
use super::loading::Loaded;
use super::output::{self, BOLD, DIM, GREEN, Output, WIDTH, YELLOW};
use super::sarif;

/// More would push the advice off the screen.
const MAX_VERDICTS: usize = 8;
const NAME_CHARACTERS: usize = 60;

pub fn run(loaded: &Loaded, limit: usize, output: &mut Output) -> Result<()> {
    if output.format == Format::Html {
        return Ok(output.write_all(super::html::advice(loaded, limit).as_bytes())?);
    }
    let advised = loaded.with_spinner(|| loaded.advise(limit));
    let report = match &advised {
        Advised::Kernels(report) => report,
        Advised::Trace(advice) => return trace::run(loaded, advice, output),
    };
    loaded.print_notes(false);
    let shown = &report.advice[..limit.min(report.advice.len())];
    match output.format {
        Format::Github => shown
            .iter()
            .try_for_each(|item| annotate(loaded, item, output)),
        Format::Sarif => sarif_log(loaded, report, limit).print(output),
        Format::Json => {
            let mut fields = loaded.json_with_kernels(loaded.kernels_beside(&advised));
            fields["advice"] = json!(shown);
            output.json(fields)
        }
        Format::Text | Format::Html => {
            print_verdicts(&report.kernels, output)?;
            print_items(loaded, report, limit, output)?;
            writeln!(output)?;
            let closing = report.closing(limit);
            closing
                .iter()
                .try_for_each(|line| output.paragraph("", line))
        }
    }
}

fn print_items(loaded: &Loaded, report: &Report, limit: usize, output: &mut Output) -> Result<()> {
    let names_kernel = report.kernels.len() > 1;
    for item in report.advice.iter().take(limit) {
        writeln!(output)?;
        print_item(item, loaded.pointer(item), names_kernel, output)?;
    }
    Ok(())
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
            kernel.label(NAME_CHARACTERS)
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
    let configuration = item
        .configuration
        .as_ref()
        .map(|it| format!(" ({})", words::printable(it)));
    let kernel = kernel.unwrap_or_default() + &configuration.unwrap_or_default();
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

fn level(item: &Advice) -> Level {
    if item.is_negligible() || item.basis == Basis::Predicted {
        Level::Notice
    } else {
        Level::Warning
    }
}

fn title(item: &Advice) -> String {
    format!(
        "{} in {}: {}",
        item.kind.name(),
        words::kernel_name(&item.kernel, NAME_CHARACTERS),
        item.worth_text()
    )
}

fn annotate(loaded: &Loaded, item: &Advice, output: &mut Output) -> Result<()> {
    let pointer = loaded
        .pointer(item)
        .filter(|pointer| pointer.path.is_file());
    let annotation = Annotation {
        level: level(item),
        place: pointer
            .as_ref()
            .map(|pointer| (&*pointer.path, pointer.line)),
        title: &title(item),
        message: &format!("{}\n{}", item.message, item.cure),
    };
    annotation.print(output)
}

fn sarif_log(loaded: &Loaded, report: &Report, limit: usize) -> sarif::Log {
    let mut log = sarif::Log::new();
    log.add_notes(&loaded.notes());
    log.add_notes(&report.closing(limit));
    for item in report.advice.iter().take(limit) {
        let pointer = loaded.pointer(item).filter(|it| it.path.is_file());
        log.add(sarif::Finding {
            rule: item.kind.name(),
            level: level(item),
            message: format!("{}. {} {}", title(item), item.message, item.cure),
            file: pointer.as_ref().map_or(&loaded.path, |it| &it.path),
            line: pointer.as_ref().map(|it| it.line),
            column: None,
            related: None,
            properties: json!({
                "kernel": item.kernel, "basis": item.basis, "saving": item.saving,
                "variable": item.variable, "factor": item.factor,
            }),
        });
    }
    log
}
