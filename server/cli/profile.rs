//! `profile`: records a program with Nsight Compute, and advises on the report.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use ide::system::cleanup::INTERRUPTED;
use ide::system::ncu;
use ide::system::ncu::{Recorder, Report};
use ide::types::{NcuOptions, function_name, names, shell_words};
use serde_json::json;

use super::arguments::{Format, Recording};
use super::output::{self, Output};

/// `advise` prints the advice on a report.
pub fn run(
    mut given: Recording,
    no_ptxas: bool,
    output: &mut Output,
    advise: impl FnOnce(&Path, &mut Output) -> Result<()>,
) -> Result<ExitCode> {
    if given.split {
        given.command = split(&given.command)?;
    }
    let report = Report::next(&given.wanted_report());
    let arguments = ncu::arguments(&given.options(), &report.path, &given.command);
    if given.dry_run {
        let ncu = given
            .ncu
            .as_deref()
            .map_or(OsStr::new("ncu"), Path::as_os_str);
        print_command(
            &words(ncu, arguments.iter().map(OsString::as_os_str)),
            &report.path,
            output,
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        !no_ptxas,
        "profile runs ncu, which --no-ptxas forbids. --dry-run prints the command"
    );
    let recorder = Recorder::new(given.ncu.as_deref(), output.format != Format::Text)?;
    ncu::check_program(given.command[0].as_ref())?;
    let command = recorder.command(arguments);
    output::note(&format!(
        "running {}",
        shell_words(words(command.get_program(), command.get_args()))
    ));
    let outcome = recorder.run(command, &report.path)?;

    // What ncu recorded before the program failed or was interrupted is still of use.
    if report.path.is_file() && (outcome.failure.is_none() || output.format == Format::Text) {
        output::note(&format!("wrote {}", report.path.display()));
        let advised = advise(&report.path, output).and_then(|()| Ok(output.flush()?));
        if outcome.failure.is_none() {
            advised?;
        }
        if let Some(earlier) = &report.earlier {
            let diff = [
                "ptx-lsp".into(),
                "diff".into(),
                earlier.to_string_lossy(),
                report.path.to_string_lossy(),
            ];
            output::note(&format!(
                "to compare it with the run before: {}",
                shell_words(diff)
            ));
        }
    }
    match outcome.failure {
        Some(failure) => Err(anyhow!(failure)),
        None if outcome.was_interrupted => Ok(ExitCode::from(INTERRUPTED)),
        None => Ok(ExitCode::SUCCESS),
    }
}

impl Recording {
    fn options(&self) -> NcuOptions {
        NcuOptions {
            kernel: self.kernel.clone(),
            is_exact: self.exact,
            launch_count: self.launch_count,
            launch_skip: self.launch_skip,
        }
    }

    fn wanted_report(&self) -> PathBuf {
        let subject = match &self.kernel {
            Some(kernel) => function_name(&names::qualified_name(kernel)).0.to_string(),
            None => self.program_name(),
        };
        match &self.output {
            Some(folder) if folder.is_dir() => folder.join(Report::stem_for(&subject)),
            Some(report) => report.clone(),
            None => Report::stem_for(&subject).into(),
        }
    }

    /// Of `python train.py` it is `train`.
    fn program_name(&self) -> String {
        let mut paths = self.command.iter().map(Path::new);
        let script = paths.find(|path| path.extension().is_some_and(|it| it == "py" || it == "jl"));
        script
            .unwrap_or(self.command[0].as_ref())
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }
}

fn split(lines: &[OsString]) -> Result<Vec<OsString>> {
    let line = lines.join(OsStr::new(" ")).to_string_lossy().into_owned();
    // There a backslash is part of a path.
    let line = if cfg!(windows) {
        line.replace('\\', r"\\")
    } else {
        line
    };
    let words = shlex::split(&line).filter(|words| !words.is_empty());
    Ok(words
        .context("the command is empty, or has a quote that is not closed")?
        .into_iter()
        .map(Into::into)
        .collect())
}

fn words<'a>(program: &'a OsStr, arguments: impl Iterator<Item = &'a OsStr>) -> Vec<String> {
    std::iter::once(program)
        .chain(arguments)
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

fn print_command(words: &[String], report: &Path, output: &mut Output) -> Result<()> {
    if output.format == Format::Json {
        return output.json(json!({"command": words, "report": report.to_string_lossy()}));
    }
    // These are the user's own words, and a shell must get them back as they are.
    writeln!(output, "{}", shell_words(words))?;
    output.flush()?;
    let advise = shell_words(["ptx-lsp", "advise", &report.to_string_lossy()]);
    output::note(&format!(
        "run it where the GPU is, copy the report here, and then run: {advise}"
    ));
    Ok(())
}
