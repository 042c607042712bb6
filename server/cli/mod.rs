//! The subcommands. Results go to standard output and notes to standard error.

mod accuracy;
mod advise;
mod annotate;
pub mod arguments;
pub mod changes;
mod check;
mod demo;
mod diff;
pub mod fix;
mod gate;
mod github;
mod hot;
mod html;
mod kernel_table;
mod kernels;
mod listing;
pub mod loading;
mod machine_code;
mod output;
mod profile;
mod sarif;
mod source;
mod spinner;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use arguments::{Arguments, Command, Format, Input};
use clap::{CommandFactory, Parser};
use ide::facade::{self, Effort};
use ide::system::files;
use loading::Loaded;
use output::Output;
use serde_json::json;

use crate::tour;

pub fn main() -> ExitCode {
    // A server lives long, and need not have the parser of arguments in its memory.
    if std::env::args_os()
        .skip(1)
        .all(|argument| argument == "--stdio")
    {
        return crate::lsp::serve(false);
    }
    let Arguments {
        command,
        no_ptxas,
        format,
        ..
    } = Arguments::parse();
    let Some(command) = command else {
        return crate::lsp::serve(no_ptxas);
    };
    if let Command::Mcp { build, folders } = command {
        let served = crate::mcp::serve(build, no_ptxas, &folders);
        return served.map_or_else(
            |error| {
                output::error(&format!("{error:#}"));
                ExitCode::from(2)
            },
            |()| ExitCode::SUCCESS,
        );
    }
    let mut output = Output::new(format);
    match run(command, no_ptxas, &mut output).and_then(|status| output.finish(Ok(()), status)) {
        Ok(status) => status,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let error = format!("{error:#}");
            output::error(&error);
            // The error has been told, so a failure to tell it again is no news.
            let _ = print_failure(&error, &mut output);
            ExitCode::from(2)
        }
    }
}

/// For the formats that programs read.
fn print_failure(error: &str, output: &mut Output) -> Result<()> {
    match output.format {
        Format::Json => output.json(json!({"error": error}))?,
        Format::Sarif => {
            let mut log = sarif::Log::new();
            log.add_failure(error);
            log.print(output)?;
        }
        _ => {}
    }
    Ok(output.flush()?)
}

fn run(command: Command, no_ptxas: bool, output: &mut Output) -> Result<ExitCode> {
    let has_html = matches!(
        command,
        Command::Advise { .. }
            | Command::Annotate { .. }
            | Command::Diff(_)
            | Command::Demo { dir: None }
    );
    ensure!(
        output.format != Format::Html || has_html,
        "--format html is for advise, annotate, diff and demo"
    );
    let has_github = matches!(
        command,
        Command::Advise { .. } | Command::Check { .. } | Command::Diff(_)
    );
    ensure!(
        output.format != Format::Github || has_github,
        "--format github is for advise, check and diff"
    );
    let has_sarif = matches!(command, Command::Advise { .. } | Command::Check { .. });
    ensure!(
        output.format != Format::Sarif || has_sarif,
        "--format sarif is for advise and check"
    );
    let ptxas = |wanted| if no_ptxas { Effort::Never } else { wanted };
    let load = |input: &Input, wanted| Loaded::new(&input.file, &input.options, ptxas(wanted));
    let is_of_source = |input: &Input, is_asked| is_asked || files::has_source_name(&input.file);
    match command {
        Command::Demo { dir: Some(folder) } => write_demo(&folder, output)?,
        Command::Demo { dir: None } => demo::run(output)?,
        Command::Profile(given) => {
            let advise = |report: &Path, output: &mut Output| {
                let loaded = Loaded::new(report, &Default::default(), Effort::IfQuick)?;
                advise::run(&loaded, ide::advice::DEFAULT_ITEMS, output)
            };
            return profile::run(given, no_ptxas, output, advise);
        }
        Command::Annotate {
            input, sass: true, ..
        } => {
            ensure!(
                output.format != Format::Html,
                "--sass has no HTML page; use --format text or json"
            );
            machine_code::annotate(&load(&input, Effort::IfQuick)?, output)?;
        }
        // The page shows the source beside the PTX in any case.
        Command::Annotate { input, source, .. }
            if is_of_source(&input, source) && output.format != Format::Html =>
        {
            source::annotate(&load(&input, Effort::IfQuick)?, output)?;
        }
        Command::Annotate {
            input,
            live_registers,
            ..
        } => {
            annotate::run(
                &load(&input, Effort::IfQuick)?.with_live_registers(live_registers),
                output,
            )?;
        }
        Command::Hot {
            input,
            limit,
            by,
            sass: true,
            ..
        } => {
            hot::instructions(&load(&input, Effort::IfQuick)?, limit, by, output)?;
        }
        Command::Hot {
            input,
            limit,
            by,
            source,
            ..
        } if is_of_source(&input, source) => {
            hot::run(&load(&input, Effort::IfQuick)?, limit, by, true, output)?;
        }
        Command::Hot {
            input, limit, by, ..
        } => hot::run(&load(&input, Effort::IfQuick)?, limit, by, false, output)?,
        Command::Advise { input, limit } => {
            advise::run(&load(&input, Effort::Always)?, limit, output)?
        }
        Command::Kernels { input } => kernels::run(&load(&input, Effort::Always)?, output)?,
        Command::Mcp { .. } => unreachable!("it has no output of this kind"),
        Command::Gpus => kernels::gpus(output)?,
        Command::Occupancy(launch) => kernels::occupancy(&launch, output)?,
        Command::Check { files, assumed } => {
            return check::run(&files, assumed, ptxas(Effort::Always), output);
        }
        Command::Diff(arguments) => return diff::run(&arguments, ptxas(Effort::Always), output),
        Command::Fix(given) => fix::run(given, ptxas(Effort::Always), output)?,
        Command::Accuracy { files, options } => {
            accuracy::run(&files, &options, ptxas(Effort::Always), output)?
        }
        Command::Extract {
            report,
            output: folder,
        } => print_paths(&facade::extract(&report, &folder)?, output)?,
        Command::Completions { shell } => {
            // The generator panics when it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ptx-lsp", &mut script);
            output.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write_demo(folder: &Path, output: &mut Output) -> Result<()> {
    let ptx = tour::write(folder)?;
    output::note("open this file in an editor that runs ptx-lsp");
    print_paths(&[ptx], output)
}

fn print_paths(paths: &[PathBuf], output: &mut Output) -> Result<()> {
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    match output.format {
        Format::Json => output.json(json!({"files": paths})),
        _ => Ok(paths
            .iter()
            .try_for_each(|path| writeln!(output, "{}", output::plain(path)))?),
    }
}
