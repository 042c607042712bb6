//! Opens a kernel's machine code as a read-only text, which the server then serves as it does PTX.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ide::instructions::ListedKernel;
use ide::listings::Listings;
use ide::program::Program;
use ide::source::SourceView;
use ide::types::{ChosenLaunch, Line, Metric, SourceFile, file_name, is_named};
use ropey::Rope;
use tower_lsp_server::ls_types::MessageType;

use super::session::Session;
use super::snapshot::Snapshot;
use super::uris::name_of;

/// A text to show, and the line to show it at.
pub type Target = (PathBuf, Line);

/// For a kernel of an open file: the named one, or else the one at the line, or else the slowest.
pub fn of_open_file(open: &Snapshot, kernel: Option<&str>, line: Option<Line>) -> Result<Target> {
    let session = open.session();
    match open {
        Snapshot::Ptx(snapshot) => {
            let view = &snapshot.view;
            let program = Program::of_view(snapshot.view.clone());
            let statements = line
                .map(|line| view.document.statements_on(line.alone()))
                .unwrap_or_default();
            let at_line = view
                .document
                .functions_in(statements)
                .find(|function| function.is_entry);
            let kernel = listed(
                session,
                &program,
                kernel.or(at_line.as_ref().map(|entry| &*entry.name)),
            )?;
            let of_line = kernel
                .listing
                .instructions
                .iter()
                .find(|it| line.is_some() && it.ptx_line == line);
            write(session, &kernel, of_line.map(|it| it.line))
        }
        Snapshot::Source(snapshot) => {
            let view = snapshot
                .view
                .as_ref()
                .context("nothing is known yet of this file's kernels")?;
            let at_line = line.and_then(|line| kernel_at(view, &snapshot.text, line));
            let kernel = listed(session, &view.program, kernel.or(at_line.as_deref()))?;
            let own_name = name_of(open.uri());
            let is_the_line = |(file, at): &(Arc<SourceFile>, Line)| {
                Some(*at) == line && is_named(&file.path, file_name(&own_name))
            };
            let of_line = kernel
                .module()
                .source_lines
                .iter()
                .find(|it| it.chain.iter().any(is_the_line));
            write(session, &kernel, of_line.map(|it| it.ptx_line))
        }
    }
}

fn kernel_at(view: &SourceView, text: &Rope, line: Line) -> Option<Arc<str>> {
    let lines = view.lines(text);
    if let Some(row) = lines.measured().on(line).first() {
        return row.kernel.clone();
    }
    Some(lines.compiled_ptx(line, None)?.0.entry.name.clone())
}

/// For a kernel of a report or a binary, at the instruction that lies `offset` bytes into it.
pub fn of_program(
    session: &Session,
    program: &Program,
    kernel: Option<&str>,
    offset: Option<u32>,
) -> Result<Target> {
    let kernel = listed(session, program, kernel)?;
    let mut own = kernel
        .listing
        .instructions
        .iter()
        .filter(|it| it.callee.is_none());
    write(
        session,
        &kernel,
        own.find(|it| Some(it.place.offset()) == offset)
            .map(|it| it.line),
    )
}

fn listed(session: &Session, program: &Program, wanted: Option<&str>) -> Result<ListedKernel> {
    let kernels = program.kernel_items(None);
    let name = match wanted {
        Some(wanted) => ide::types::find_kernel(kernels.iter().map(|it| &*it.name), wanted)
            .map_err(|why| anyhow!(why))?,
        None => &kernels.first().context("there is no kernel")?.name,
    };
    let Listings { kernels, notes } =
        Listings::all(program, |own| own == name, &session.settings())?;
    let why = notes.join(" ");
    let kernel = kernels
        .into_iter()
        .next()
        .with_context(|| format!("there is no machine code for this kernel. {why}"))?;
    if !notes.is_empty() {
        session.client.show(MessageType::INFO, why);
    }
    Ok(kernel)
}

/// Without a line, the place is the hottest instruction.
fn write(session: &Session, kernel: &ListedKernel, line: Option<Line>) -> Result<Target> {
    let module = kernel.module();
    // A local build is in no file, and the listing has all that is known of it.
    let origin = if kernel.stamp.is_some() {
        &*kernel.origin
    } else {
        Path::new("")
    };
    let path = session.scratch.read_only(
        origin,
        &module.name,
        module.text.as_deref().unwrap_or_default(),
    )?;
    if let Some(number) = kernel.launch {
        let report = kernel.stamp.map(|stamp| (kernel.origin.clone(), stamp));
        session.change(|state| state.choose_launch(&path, ChosenLaunch { number, report }));
    }
    let hottest = || {
        kernel
            .text
            .view
            .hottest(Metric::Cost, None, 1, |_| true)
            .pop()
            .map(|found| found.line)
    };
    Ok((path, line.or_else(hottest).unwrap_or(Line::FIRST)))
}
