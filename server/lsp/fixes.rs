//! Proven edits of a CUDA file, as quick fixes and for the list of advice.
//!
//! They compile the file, so they are looked for only where it is compiled on save, and only in the
//! text that is saved.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use ide::advice::Kind;
use ide::facade::{self, Effort, FixOptions, Fixes, Request};
use ide::fix::{Fix, KINDS};
use ide::system::files;
use ide::system::jobs::Activity;
use ide::types::Line;
use ide::words;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::*;

use super::positions::line_of;
use super::session::FixJob;
use super::snapshot::Snapshot;

#[derive(Deserialize)]
pub struct FixParams {
    pub uri: Uri,
    pub line: Line,
    /// Of an item of advice. By default those on the line, or else all of its kernel.
    pub kind: Option<String>,
}

/// The file's path, if it is a source file that may be compiled.
pub fn compiled_path(open: &Snapshot) -> Option<PathBuf> {
    let Snapshot::Source(source) = open else {
        return None;
    };
    let saved = source.view.as_ref()?.program.code.saved.as_ref()?;
    let may_build = open
        .session()
        .choice(Some(&saved.path))
        .code
        .build
        .is_some();
    (may_build && saved.is_cuda()).then(|| saved.path.clone())
}

/// Nothing is compiled for a line that shows no fault.
pub fn actions(open: &Snapshot, position: Position) -> Vec<CodeAction> {
    let line = line_of(position);
    if compiled_path(open).is_none() {
        return Vec::new();
    }
    let kinds = open.analysis().mendable_on(line);
    if kinds.is_empty() {
        return Vec::new();
    }
    let action = |fix: &Fix| CodeAction {
        title: words::printable(&fix.title),
        kind: Some(CodeActionKind::QUICKFIX),
        edit: Some(edit_of(open, fix)),
        is_preferred: Some(fix.exact),
        ..CodeAction::default()
    };
    match prove(open, line, kinds) {
        Ok(found) => found.fixes.iter().map(action).collect(),
        Err(error) => {
            tracing::info!("no fix on line {line}: {error:#}");
            Vec::new()
        }
    }
}

pub fn on_request(open: &Snapshot, line: Line, kind: Option<&str>) -> Result<Value> {
    let mut kinds = match kind {
        Some(name) => {
            let known = KINDS.into_iter().find(|kind| kind.name() == name);
            vec![known.with_context(|| format!("no edit is known for {name}"))?]
        }
        None => open.analysis().mendable_on(line),
    };
    if kinds.is_empty() {
        kinds = KINDS.into();
    }
    let found = prove(open, line, kinds)?;
    let item =
        |fix: &Fix| json!({"title": words::printable(&fix.title), "edit": edit_of(open, fix)});
    let fixes: Vec<_> = found.fixes.iter().map(item).collect();
    Ok(json!({"fixes": fixes, "rejected": found.rejected}))
}

fn prove(open: &Snapshot, line: Line, kinds: Vec<Kind>) -> Result<Fixes> {
    let path = compiled_path(open).context(
        "a fix is proven by compiling a CUDA file, so turn on compiling on save (build.enabled)",
    )?;
    let is_saved = files::read_text(&path).is_ok_and(|text| *open.rope() == text);
    ensure!(
        is_saved,
        "save the file first, since a fix is proven by compiling it"
    );
    let options = FixOptions {
        inexact: true,
        at: Some((line, kinds)),
    };
    let job = job_for(open, path, options);
    let found = job
        .wait()
        .clone()
        .and_then(|found| found)
        .map_err(|problem| anyhow!(problem))?;
    let latest = Snapshot::take(open.session(), open.uri());
    let is_same = |open: &Snapshot| *open.rope() == found.text();
    ensure!(
        is_same(open) && latest.as_ref().is_some_and(is_same),
        "the file was edited while the fix was being proven"
    );
    Ok(found)
}

/// An editor asks again at each move of the cursor, so the job outlives its request.
fn job_for(open: &Snapshot, path: PathBuf, options: FixOptions) -> Arc<FixJob> {
    let session = open.session();
    let host = session.host();
    let request = Request {
        settings: session.settings(),
        choice: session.choice(Some(&path)),
        kernel: None,
        ptxas: Effort::Always,
        extent: Default::default(),
    };
    // A saved header or a changed command gives a new compilation.
    let compilations = host
        .known
        .code
        .get(&path)
        .into_iter()
        .flat_map(|code| &code.compilations);
    let stamps: Vec<_> = compilations.map(|compilation| compilation.stamp).collect();
    let settings = format!("{:?}", request.settings);
    let mut hasher = DefaultHasher::new();
    (&path, files::stamp(&path), stamps, &options, settings).hash(&mut hasher);
    let key = hasher.finish();

    let mut last = session.fixing.lock();
    if let Some((_, job)) = last.as_ref().filter(|(known, _)| *known == key) {
        return job.clone();
    }
    let activity = Activity::ProvingFixes(path.clone());
    let work =
        move || facade::fix(&host, &path, &request, &options).map_err(|error| format!("{error:#}"));
    let job = Arc::new(session.jobs.submit(activity, key, work));
    *last = Some((key, job.clone()));
    job
}

/// One edit of one file, which an editor undoes in one step.
fn edit_of(open: &Snapshot, fix: &Fix) -> WorkspaceEdit {
    let encoding = open.session().encoding();
    let edits = fix.edits.iter().map(|edit| {
        TextEdit::new(
            encoding.range(open.rope(), edit.bytes.clone()),
            edit.text.clone(),
        )
    });
    WorkspaceEdit::new([(open.uri().clone(), edits.collect())].into())
}
