//! `demo`: one kernel of the built-in tour on one screen, as predicted and as measured.

use std::io::Write;
use std::path::Path;

use anyhow::{Error, Result};
use ide::facade::Effort;
use ide::system::cleanup::TempFolder;
use ide::system::files;

use super::arguments::{Assumed, Format, Options};
use super::loading::Loaded;
use super::output::Output;
use super::{advise, annotate, source};
use crate::tour;

const KERNEL: &str = "transpose";

pub fn run(output: &mut Output) -> Result<()> {
    let folder = TempFolder::new()?;
    tour::write(folder.path())?;
    // Paths are printed from the current folder, and Windows cannot remove that.
    std::env::set_current_dir(folder.path())?;
    let printed = print(&files::normal(&tour::first_file(Path::new(""))), output);
    std::env::set_current_dir(std::env::temp_dir())?;
    printed
}

fn print(ptx: &Path, output: &mut Output) -> Result<()> {
    // Named, so that the mended version's run does not count.
    let mut measured = Options {
        profiles: vec![ptx.with_file_name("")],
        ..Options::default()
    };
    if output.format != Format::Text {
        return annotate::run(&Loaded::new(ptx, &measured, Effort::Never)?, output);
    }

    writeln!(output, "From the code alone, with no GPU:\n")?;
    advise::run(&Loaded::new(ptx, &unmeasured()?, Effort::Never)?, 1, output)?;

    writeln!(output, "\nThe same kernel, as a simulator measured it:\n")?;
    measured.kernel = Some(KERNEL.into());
    let loaded = Loaded::new(ptx, &measured, Effort::Never)?;
    source::print_listings(&loaded, loaded.annotate_source().files, output)?;

    Ok(writeln!(
        output,
        "\n`ptx-lsp demo DIR` writes out this kernel and three more, to open in an editor."
    )?)
}

/// The launch is that of `tour.cu`. It is given here, since reading it from there takes nvcc.
fn unmeasured() -> Result<Options> {
    Ok(Options {
        no_discovery: true,
        kernel: Some(KERNEL.into()),
        assumed: Assumed {
            block_size: Some("32x32".parse().map_err(Error::msg)?),
            grid_size: Some("8x8".parse().map_err(Error::msg)?),
            arguments: vec!["2=256".parse().map_err(Error::msg)?],
            ..Assumed::default()
        },
        ..Options::default()
    })
}
