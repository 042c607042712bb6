//! `fix`: prints the proven edits as a diff, or makes them.

use std::io::{self, IsTerminal, Write};
use std::path::{Component, Path};

use anyhow::Result;
use ide::facade::{self, Effort, FixOptions, Fixes};
use ide::system::files;
use ide::words;
use serde_json::json;

use super::arguments::{Fix, Format, Options};
use super::loading;
use super::output::{self, Output};

pub fn run(given: Fix, ptxas: Effort, output: &mut Output) -> Result<()> {
    let options = Options {
        kernel: given.kernel,
        assumed: given.assumed,
        ..Options::default()
    };
    let request = loading::request(&options, ptxas)?;
    let wanted = FixOptions {
        inexact: given.inexact,
        at: None,
    };
    let found = loading::with_host(&given.file, |host| {
        let found = facade::fix(host, &given.file, &request, &wanted)?;
        if given.apply {
            found.apply(&host.roots)?;
        }
        anyhow::Ok(found)
    })?;
    if output.format == Format::Json {
        return output.json(json!({"fixes": found.fixes, "rejected": found.rejected}));
    }
    output::notes(&notes(&found));
    // `git apply` passes over the lines before a diff.
    for fix in &found.fixes {
        let kernel = words::kernel_name(&fix.kernel, 60);
        writeln!(output, "In {kernel}: {}", output::plain(&fix.title))?;
    }
    if given.apply || found.fixes.is_empty() {
        return Ok(());
    }
    writeln!(output)?;
    output.flush()?;
    print_diff(&found.diff(&name_in_diff(&given.file))?)
}

/// What the savings are for, and why there are no more edits.
pub fn notes(found: &Fixes) -> Vec<String> {
    let mut notes = Vec::new();
    for rejected in &found.rejected {
        let variable = rejected
            .variable
            .as_ref()
            .map(|name| format!(" of {}", words::code(name)));
        notes.push(format!(
            "no edit for {}{} in {}: {}",
            rejected.kind.name(),
            variable.unwrap_or_default(),
            words::kernel_name(&rejected.kernel, 60),
            rejected.reason
        ));
    }
    if !found.fixes.is_empty() {
        notes.push("each saving is an estimate, for a launch that fills the GPU".into());
    } else if found.rejected.is_empty() {
        notes.push("no fault was found that an edit is known for; `advise` may name others".into());
    }
    notes
}

/// From the current folder, or from the root for a file outside it.
pub fn name_in_diff(file: &Path) -> String {
    let path = files::normal(file);
    let names = output::relative(&path)
        .components()
        .filter_map(|part| match part {
            Component::Normal(name) => {
                Some(words::escaped(&name.to_string_lossy()).replace(char::is_control, "?"))
            }
            _ => None,
        });
    names.collect::<Vec<_>>().join("/")
}

/// A pipe gets the file's very bytes, and a terminal nothing that could command it.
fn print_diff(diff: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    if !stdout.is_terminal() {
        return Ok(stdout.write_all(diff)?);
    }
    let is_command = |letter: char| letter.is_control() && letter != '\t';
    for line in String::from_utf8_lossy(diff).lines() {
        writeln!(
            stdout,
            "{}",
            words::escaped(line).replace(is_command, "\u{fffd}")
        )?;
    }
    Ok(())
}
