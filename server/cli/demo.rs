//! `demo`: the built-in tour, annotated.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use ide::facade::Effort;
use ide::system::cleanup::TempFolder;
use ide::system::files;

use super::arguments::{Format, Options};
use super::kernel_table::KernelTable;
use super::loading::Loaded;
use super::output::Output;
use super::{advise, annotate};
use crate::tour;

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
    let options = Options {
        profiles: vec![ptx.with_file_name("")],
        ..Options::default()
    };
    let loaded = Loaded::new(ptx, &options, Effort::Never)?;
    if output.format != Format::Text {
        return annotate::run(&loaded, output);
    }
    let text = &loaded.program.texts[0];
    for entry in text.entries() {
        annotate::print_listing(text, Some(entry), output)?;
        writeln!(output)?;
    }
    KernelTable::new(loaded.kernels()).print(output)?;
    writeln!(
        output,
        "\nThat was a GPGPU-Sim run of four kernels with one fault each. `ptx-lsp advise` says:"
    )?;
    advise::print_items(&loaded, &loaded.report(), usize::MAX, output)?;
    writeln!(
        output,
        "\nThe tour's log is an excerpt, so no saving is estimated. `ptx-lsp demo DIR` writes it out with the"
    )?;
    Ok(writeln!(
        output,
        "mended version, to open in an editor, and `ptx-lsp diff` shows what each cure really \
         saved."
    )?)
}
