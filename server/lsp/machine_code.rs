//! Opens a kernel's machine code as a read-only text, and takes it up again when it is opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ide::instructions::ListedKernel;
use ide::layout::Layout;
use ide::listing_view::ListingView;
use ide::listings::Listings;
use ide::program::Program;
use ide::source::lines::SourceLines;
use ide::types::{
    ChosenLaunch, Line, MachineKernel, Metric, SourceFile, file_name, is_named, listing,
};
use tower_lsp_server::ls_types::MessageType;

use super::open_file::Content;
use super::session::Session;
use super::snapshot::{Snapshot, SourceSnapshot};
use super::uris::{name_of, path_of};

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
        Snapshot::Source(snapshot) => of_source(snapshot, kernel, line),
        Snapshot::Listing(snapshot) => {
            let path = path_of(&snapshot.uri).context("this listing is in no file")?;
            Ok((path, line.unwrap_or(Line::FIRST)))
        }
    }
}

pub fn of_source(
    open: &SourceSnapshot,
    kernel: Option<&str>,
    line: Option<Line>,
) -> Result<Target> {
    let view = open.view.as_ref();
    let view = view.context("nothing is known yet of this file's kernels")?;
    let lines = open.lines();
    let at_line = line.and_then(|line| kernel_at(&lines, line));
    let kernel = listed(&open.session, &view.program, kernel.or(at_line.as_deref()))?;
    let own_name = name_of(&open.uri);
    let is_from_line = |(file, compiled): &(Arc<SourceFile>, Line)| {
        let present = lines.moved_line(&kernel.machine.record.name, *compiled);
        line.is_some() && present == line && is_named(&file.path, file_name(&own_name))
    };
    let mut instructions = kernel.listing.instructions.iter();
    let of_line = instructions.find(|it| it.source.iter().any(is_from_line));
    write(&open.session, &kernel, of_line.map(|it| it.line))
}

/// What is kept of a listing that the editor opens. One that was copied elsewhere has no figures.
pub fn content(session: &Session, path: Option<&Path>, text: &str) -> Content {
    let saved = path.and_then(|path| session.scratch.attachment_of(path));
    let layout: Option<Layout> = saved.and_then(|saved| serde_json::from_slice(&saved).ok());
    let origin = match (path, &layout) {
        (Some(path), Some(_)) => session.scratch.origin_of(path),
        _ => None,
    };
    let layout = Arc::new(layout.unwrap_or_default());
    Content::Listing {
        text: text.into(),
        origin: origin.unwrap_or_default(),
        view: Arc::new(ListingView::new(
            layout,
            Default::default(),
            session.settings(),
            Arc::new,
        )),
    }
}

fn kernel_at(lines: &SourceLines, line: Line) -> Option<Arc<str>> {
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
    let MachineKernel {
        candidate, code, ..
    } = &kernel.machine;
    let recording = &candidate.recording;
    // A local build is in no file, so its cubin is kept for the listing's facts.
    let origin = if kernel.is_local_build {
        session
            .scratch
            .keep("local-build.cubin", code.cubin.bytes())?
    } else {
        recording.path.to_path_buf()
    };
    let name = listing::file_name(code);
    let path = session
        .scratch
        .read_only(&origin, &name, &kernel.listing.text)?;
    session
        .scratch
        .attach(&path, &serde_json::to_vec(&Layout::new(kernel))?)?;
    let report = Some((recording.path.clone(), recording.stamp));
    let launch = candidate
        .launch
        .map(|number| ChosenLaunch { number, report });
    session.change(|state| state.choose_launch(&path, launch));
    let hottest = || Some(kernel.lines.hottest(Metric::Cost, None).first()?.line);
    Ok((path, line.or_else(hottest).unwrap_or(Line::FIRST)))
}
