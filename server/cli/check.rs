//! `check`: the diagnostics that the editor shows.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use ide::diagnostics::Severity;
use ide::facade::{self, Checked, DiagnosticItem, Effort};
use serde_json::{Value, json};

use super::arguments::{Assumed, Format, Options};
use super::github::{Annotation, Level};
use super::output::{self, DIM, Output, RED, YELLOW};
use super::{loading, sarif};

/// An unreadable file does not keep the others from being checked.
pub fn run(
    paths: &[PathBuf],
    assumed: Assumed,
    ptxas: Effort,
    output: &mut Output,
) -> Result<ExitCode> {
    let options = Options {
        assumed,
        ..Options::default()
    };
    let mut all = Checked::default();
    let mut failures = Vec::new();
    for path in paths {
        let checked = loading::request(&options, ptxas).and_then(|request| {
            loading::with_host(path, |host| facade::check(host, path, &request))
        });
        match checked {
            Ok(checked) => {
                output::notes(&checked.notes);
                all.notes.extend(checked.notes);
                all.diagnostics.extend(checked.diagnostics);
            }
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    for failure in &failures {
        output::error(failure);
    }
    let error = (!failures.is_empty()).then(|| failures.join("\n"));
    let status = if error.is_some() {
        2
    } else {
        u8::from(all.has_errors())
    };
    let mut items = all.diagnostics.iter();
    let printed = match output.format {
        Format::Json => output.json(json!({"diagnostics": all.diagnostics, "error": error})),
        Format::Github => items.try_for_each(|item| annotation(item).print(output)),
        Format::Sarif => sarif_log(&all, &failures).print(output),
        _ => items.try_for_each(|item| print(item, output)),
    };
    output.finish(printed, status.into())
}

fn print(item: &DiagnosticItem, output: &mut Output) -> Result<()> {
    let (word, style) = match item.severity {
        Severity::Error => ("error", RED),
        Severity::Warning => ("warning", YELLOW),
        Severity::Info => ("info", DIM),
    };
    let place = format!(
        "{}:{}:{}",
        output::plain(&item.file),
        item.line,
        item.column
    );
    let message = output::plain(&item.message);
    let code = item.code;
    Ok(writeln!(
        output,
        "{place}: {style}{word}:{style:#} {message} {DIM}[{code}]{DIM:#}"
    )?)
}

fn level(item: &DiagnosticItem) -> Level {
    match item.severity {
        Severity::Error => Level::Error,
        Severity::Warning => Level::Warning,
        Severity::Info => Level::Notice,
    }
}

fn annotation(item: &DiagnosticItem) -> Annotation<'_> {
    Annotation {
        level: level(item),
        place: Some((Path::new(&item.file), item.line)),
        title: item.code,
        message: &item.message,
    }
}

fn sarif_log(checked: &Checked, failures: &[String]) -> sarif::Log {
    let mut log = sarif::Log::new();
    log.add_notes(&checked.notes);
    for failure in failures {
        log.add_failure(failure);
    }
    for item in &checked.diagnostics {
        log.add(sarif::Finding {
            rule: item.code,
            level: level(item),
            message: item.message.clone(),
            file: Path::new(&item.file),
            line: Some(item.line),
            column: Some(item.column),
            related: item.related.as_ref().map(|it| (it.line, &*it.message)),
            properties: Value::Null,
        });
    }
    log
}
