//! `check`: the diagnostics that the editor shows.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use analysis::selection::Choice;
use anyhow::Result;
use base::Line;
use ide::completing::Effort;
use ide::diagnostics::{Diagnostic, Severity, diagnose};
use ide::{Settings, View, compare};
use ropey::Rope;
use serde::Serialize;
use serde_json::json;
use workspace::cuda::{self, Depth};
use workspace::{CatalogLoader, files};

use super::arguments::{Assumed, Format, Options};
use super::github::{Annotation, Level};
use super::loading::Loaded;
use super::output::{self, DIM, Output, RED, YELLOW};

#[derive(Serialize)]
struct Item {
    file: String,
    line: Line,
    column: usize,
    severity: Severity,
    code: &'static str,
    message: String,
}

/// An unreadable file does not keep the others from being checked.
pub fn run(
    paths: &[PathBuf],
    assumed: &Assumed,
    ptxas: Effort,
    output: &mut Output,
) -> Result<ExitCode> {
    let mut items = Vec::new();
    let mut failures = Vec::new();
    for path in paths {
        let checked = match files::has_source_name(path) {
            true => check_source(path, assumed, ptxas),
            false => check(path, &assumed.settings(ptxas == Effort::Never)),
        };
        match checked {
            Ok(found) => items.extend(found),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    failures.iter().for_each(|failure| output::error(failure));
    let is_unreadable = !failures.is_empty();
    let printed = match output.format {
        Format::Json => output.json(
            json!({"diagnostics": items, "error": is_unreadable.then(|| failures.join("\n"))}),
        ),
        Format::Github => items
            .iter()
            .try_for_each(|item| item.annotation().print(output)),
        _ => items.iter().try_for_each(|item| item.print(output)),
    };
    output.finish(
        printed,
        ExitCode::from(if is_unreadable {
            2
        } else {
            u8::from(has_errors(&items))
        }),
    )
}

fn has_errors(items: &[Item]) -> bool {
    items.iter().any(|item| item.severity == Severity::Error)
}

impl Item {
    fn print(&self, output: &mut Output) -> Result<()> {
        let Self {
            file,
            line,
            column,
            severity,
            code,
            message,
        } = self;
        let (word, style) = match severity {
            Severity::Error => ("error", RED),
            Severity::Warning => ("warning", YELLOW),
            Severity::Info => ("info", DIM),
        };
        let file = output::plain(file);
        let message = output::plain(message);
        Ok(writeln!(
            output,
            "{file}:{line}:{column}: {style}{word}:{style:#} {message} {DIM}[{code}]{DIM:#}"
        )?)
    }

    fn annotation(&self) -> Annotation<'_> {
        let level = match self.severity {
            Severity::Error => Level::Error,
            Severity::Warning => Level::Warning,
            Severity::Info => Level::Notice,
        };
        Annotation {
            level,
            place: Some((Path::new(&self.file), self.line)),
            title: self.code,
            message: &self.message,
        }
    }
}

fn check(path: &Path, settings: &Arc<Settings>) -> Result<Vec<Item>> {
    let mut view = View::of_text(&files::read_text(path)?, settings.clone());
    let document = view.document.clone();
    anyhow::ensure!(document.is_ptx(), "{} is not PTX", path.display());
    document.check_on_two_cores();
    if let Some(depth) =
        cuda::depth_for(&document, Depth::Resources).filter(|_| settings.ptxas.enabled)
    {
        // What the launch is, such as Triton's metadata tells, decides what can be advised.
        let selection = CatalogLoader::default().load(path, &Choice::default())?;
        if let Some(text) = selection.texts.into_iter().next() {
            view = View::new(text.document, text.evidence, settings.clone());
        }
        view.builds = cuda::build(&view.document, None, depth, &settings.ptxas_options());
    } else {
        view.builds.is_too_large = settings.ptxas.enabled;
    }
    let mut items = diagnose(&view)
        .into_iter()
        .map(|found| Item::new(path, document.rope(), found))
        .collect();
    account_for_ptxas(path, &view, &mut items)?;
    Ok(items)
}

/// What ptxas says of its code. The language's own errors are its compiler's to tell.
fn check_source(path: &Path, assumed: &Assumed, ptxas: Effort) -> Result<Vec<Item>> {
    let loaded = Loaded::new(
        path,
        &Options {
            assumed: assumed.clone(),
            ..Options::default()
        },
        ptxas,
    )?;
    loaded.print_notes(false);
    let Some(lines) = loaded.source_lines() else {
        return Ok(Vec::new());
    };
    let mut items = lines
        .diagnostics()
        .into_iter()
        .map(|found| Item::new(path, &lines.text, found))
        .collect();
    for text in loaded
        .program
        .texts
        .iter()
        .filter(|text| text.compiled.is_some())
    {
        account_for_ptxas(path, &text.view, &mut items)?;
    }
    Ok(items)
}

/// No error among `items` is a pass only if ptxas accepted the code, or if the user hears why it
/// was not asked.
fn account_for_ptxas(path: &Path, view: &View, items: &mut Vec<Item>) -> Result<()> {
    if has_errors(items) {
        return Ok(());
    }
    let builds = &view.builds;
    if let Some(cause) = builds.breakdown() {
        anyhow::bail!("cannot check {}: {cause}", path.display());
    }
    // Some of its errors have no line, or none in a source file.
    if let Some(cause) = builds
        .builds
        .iter()
        .find_map(|build| compare::rejection(view, build))
    {
        let file = path.display().to_string();
        let message = cause.into();
        items.push(Item {
            file,
            line: Line::FIRST,
            column: 1,
            severity: Severity::Error,
            code: "ptxas",
            message,
        });
        return Ok(());
    }
    let failure = builds
        .builds
        .iter()
        .find_map(|build| build.failure.as_deref());
    let size = builds.is_too_large.then_some("it is too large");
    if let Some(cause) = failure.or(builds.unavailable.as_deref()).or(size) {
        output::note(&format!(
            "ptxas has not checked {}: {cause}",
            path.display()
        ));
    }
    Ok(())
}

impl Item {
    fn new(
        path: &Path,
        text: &Rope,
        Diagnostic {
            range,
            severity,
            code,
            message,
        }: Diagnostic,
    ) -> Self {
        let line = Line::of_byte(text, range.start);
        let column = text.byte_to_char(range.start) - text.line_to_char(line.index());
        Self {
            file: path.display().to_string(),
            line,
            column: column + 1,
            severity,
            code,
            message,
        }
    }
}
