//! The files in which an editor can open a program's PTX and its source. A text that is only inside
//! a report is written out for that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ide::program::Text;
use ide::system::{files, sources};
use ide::types::{Evidence, Line, SourceFile, folder_of, is_same_text};
use ropey::Rope;
use serde::Serialize;
use tower_lsp_server::ls_types::Uri;

use super::session::Session;

#[derive(Serialize)]
pub struct FileLine {
    pub uri: Uri,
    pub line: Line,
}

/// A source file as this machine has it.
#[derive(Clone)]
pub struct FoundSource {
    pub path: PathBuf,
    /// False if it has changed since it was compiled, so that its lines may have moved.
    pub is_as_compiled: bool,
}

impl FileLine {
    pub fn new(session: &Session, path: &Path, line: Line) -> Result<Self> {
        Ok(Self {
            uri: session.state.lock().uri_of(path)?,
            line,
        })
    }
}

pub fn ptx_path(session: &Session, text: &Text) -> Result<PathBuf> {
    if text.module.is_none() {
        return Ok(text.name.clone());
    }
    let report = text
        .view
        .evidence
        .candidates
        .first()
        .context("the PTX is in no report")?;
    let ptx = text.view.document.rope().to_string();
    session
        .scratch
        .read_only(&report.recording.path, &text.name.to_string_lossy(), &ptx)
}

/// The text of a source file as it was compiled. `ptx` is the path of the text that names it.
pub fn compiled_text(
    session: &Session,
    evidence: &Evidence,
    ptx: Option<&Path>,
    file: &SourceFile,
) -> Option<Rope> {
    let catalog = session.state.lock().catalog.clone();
    near_folders(evidence, ptx)
        .find_map(|folder| sources::compiled(file, folder, evidence, &catalog).1)
}

/// The user's own file if it is as it was compiled, else the copy in a report, else the user's
/// changed file.
pub fn find_source(
    session: &Session,
    evidence: &Evidence,
    ptx: Option<&Path>,
    file: &Arc<SourceFile>,
) -> Result<FoundSource> {
    let catalog = session.state.lock().catalog.clone();
    let on_disk =
        near_folders(evidence, ptx).find_map(|folder| sources::find(&file.path, folder, &catalog));
    let on_disk = on_disk.filter(|path| files::has_source_name(path));
    let is_as_compiled = |path: &PathBuf| {
        let Some(compiled) = compiled_text(session, evidence, ptx, file) else {
            return false;
        };
        files::read_text(path).is_ok_and(|saved| is_same_text(&compiled, &saved.into()))
    };
    if let Some(path) = on_disk.clone().filter(is_as_compiled) {
        return Ok(FoundSource {
            path,
            is_as_compiled: true,
        });
    }
    for recording in evidence
        .candidates
        .iter()
        .map(|candidate| &candidate.recording)
    {
        if let Some(text) = recording.imported(file) {
            let path = session
                .scratch
                .read_only(&recording.path, &file.path, &text.to_string())?;
            return Ok(FoundSource {
                path,
                is_as_compiled: true,
            });
        }
    }
    let remedy = "Put it beside the PTX or the report, or profile with ncu --import-source yes";
    let path = on_disk.with_context(|| format!("{} was not found. {remedy}", file.path))?;
    Ok(FoundSource {
        path,
        is_as_compiled: false,
    })
}

fn near_folders<'a>(
    evidence: &'a Evidence,
    ptx: Option<&'a Path>,
) -> impl Iterator<Item = &'a Path> {
    let profiles = evidence
        .candidates
        .iter()
        .filter(|it| it.is_used)
        .map(|it| &*it.recording.path);
    ptx.into_iter().chain(profiles).map(folder_of)
}
