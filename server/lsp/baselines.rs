//! The baseline of an open file or of a report's page, and the pairs that the user has picked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use ide::View;
use ide::compare::Baseline;
use ide::facade::{Analysis, Effort};
use ide::items::KernelItem;
use ide::system::files;
use ide::types::{Choice, file_name};
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{MessageType, Uri};

use super::choices::find_entry;
use super::places;
use super::requests::analysis_at;
use super::session::Session;
use super::snapshot::Snapshot;
use super::uris::{name_of, path_of};

pub fn set_baseline(open: &Snapshot, path: Option<&Path>) -> Result<()> {
    let session = open.session();
    let Some(path) = path else {
        apply_baseline(open.session(), open.uri(), None);
        return Ok(());
    };
    let baseline = read(session, path, &name_of(open.uri()))?;

    let has_pair = |view: &&View| {
        let view = view.with_baseline(Some(baseline.clone()));
        // A report's text also holds kernels that were not launched, and a pair of those is no
        // help.
        let mut wanted = view
            .entries()
            .filter(|entry| view.joins.is_empty() || view.kernel_cost(entry).is_some());
        view.comparison
            .as_ref()
            .is_some_and(|it| wanted.any(|entry| it.version(&view, entry).is_some()))
    };
    if !open.views().iter().any(has_pair) {
        let message = format!(
            "{} has none of this file's kernels by name. Pair them from their lenses.",
            baseline.name
        );
        session.client.show(MessageType::WARNING, message);
    }
    apply_baseline(open.session(), open.uri(), Some(baseline));
    Ok(())
}

/// Without `earlier`, the kernel pairs by its name again.
pub fn pair_kernel(open: &Snapshot, kernel: &str, earlier: Option<&str>) -> Result<()> {
    let mut baseline = Baseline::clone(&*baseline_of(open)?);
    let (_, entry) = find_entry(open, kernel)?;
    baseline.picked.remove(&entry.name);
    if let Some(earlier) = earlier {
        let names = || baseline.versions.iter().map(|version| &*version.item.name);
        let name = ide::types::find_kernel(names(), earlier).map_err(Error::msg)?;
        let version = names().position(|known| known == name);
        if let Some(version) = version {
            baseline.picked.insert(entry.name.clone(), version);
        }
    }
    apply_baseline(open.session(), open.uri(), Some(Arc::new(baseline)));
    Ok(())
}

/// The file's kernels, the slowest first and each with the name of its counterpart, and those of
/// the baseline.
pub fn pairs(open: &Snapshot) -> Result<Value> {
    let baseline = baseline_of(open)?;
    let mut kernels = Vec::new();
    let mut own: Vec<_> = open
        .entries()
        .into_iter()
        .map(|(view, entry)| (KernelItem::of_entry(view, entry), view, entry))
        .collect();
    own.sort_by_cached_key(|(item, ..)| item.rank());
    for (item, view, entry) in own {
        let version = view
            .comparison
            .as_ref()
            .and_then(|comparison| comparison.version(view, entry));
        let mut item = json!(item);
        item["baseline"] = json!(version.map(|version| &version.item.name));
        kernels.push(item);
    }
    Ok(
        json!({"kernels": kernels, "baseline": baseline.versions.iter().map(|it| &it.item).collect::<Vec<_>>()}),
    )
}

fn baseline_of(open: &Snapshot) -> Result<Arc<Baseline>> {
    open.session()
        .state
        .lock()
        .baselines
        .get(open.uri())
        .cloned()
        .context("this file has no baseline. Set one first")
}

/// From a source file to its PTX, or back. The other file need not be open yet.
pub fn carry_baseline(from: &Snapshot, to: &Uri) {
    if let Ok(baseline) = baseline_of(from) {
        apply_baseline(from.session(), to, Some(baseline));
    }
}

fn apply_baseline(session: &Session, uri: &Uri, baseline: Option<Arc<Baseline>>) {
    session.change(|state| {
        match &baseline {
            Some(baseline) => state.baselines.insert(uri.clone(), baseline.clone()),
            None => state.baselines.remove(uri),
        };
        if let Some(file) = state.files.get_mut(uri) {
            file.update_view(|view| view.with_baseline(baseline));
            file.requested_updates += 1;
        }
    });
    session.client.refresh();
}

/// The baseline's file name. If the file that it is for has the same, the folder is added.
fn baseline_name(path: &Path, own_name: &str) -> String {
    let has_same_name = path
        .file_name()
        .is_some_and(|name| name == file_name(own_name));
    let hidden = path
        .iter()
        .count()
        .saturating_sub(if has_same_name { 2 } else { 1 });
    path.iter()
        .skip(hidden)
        .collect::<PathBuf>()
        .display()
        .to_string()
}

/// `own_name` is that of the file that it is for.
fn read(session: &Session, path: &Path, own_name: &str) -> Result<Arc<Baseline>> {
    let choice = if session.scratch.holds(path) {
        session.choice(Some(path))
    } else {
        Choice {
            discovers: session.settings().discovery,
            ..Choice::default()
        }
    };
    // A roofline needs the models of measured kernels, and the next run may replace the file.
    let effort = if files::has_ptx_name(path) {
        Effort::IfQuick
    } else {
        Effort::Always
    };
    let program = analysis_at(session, path, choice, effort)?.program;
    let mut baseline = Baseline::new(baseline_name(path, own_name), program.versions(|_| true));
    baseline.path = Some(path.into());
    Ok(Arc::new(baseline))
}

/// For a report's page, and for the files that show the report's code.
pub fn set_for_report(session: &Arc<Session>, report: &Path, path: Option<&Path>) -> Result<()> {
    let name = report.to_string_lossy();
    let baseline = path.map(|path| read(session, path, &name)).transpose()?;
    let analysis = analysis_at(session, report, Choice::default(), Effort::Never)?;
    for uri in files_of_report(session, &analysis)? {
        apply_baseline(session, &uri, baseline.clone());
    }
    Ok(())
}

/// That of a file with its code comes first, since pairs are picked there.
pub fn of_report(session: &Arc<Session>, report: &Analysis) -> Result<Option<Arc<Baseline>>> {
    let files = files_of_report(session, report)?;
    let state = session.state.lock();
    Ok(files.iter().find_map(|it| state.baselines.get(it)).cloned())
}

/// The open files that show its figures, then its own PTX, and last the report itself.
fn files_of_report(session: &Arc<Session>, report: &Analysis) -> Result<Vec<Uri>> {
    let shows_report = |uri: &Uri| {
        let open = Snapshot::take(session, uri);
        let shown = open.as_ref().and_then(Snapshot::report);
        shown.is_some_and(|it| *it.recording.path == *report.path)
    };
    let mut uris: Vec<_> = session.state.lock().files.keys().cloned().collect();
    uris.retain(shows_report);

    let mut paths = Vec::new();
    for text in &report.program.texts {
        paths.push(places::ptx_path(session, text)?);
    }
    paths.push(report.path.clone());
    let state = session.state.lock();
    for path in paths {
        // A closed tab has left its baseline under the client's spelling.
        let mut known = state.baselines.keys();
        match known.find(|uri| path_of(uri).as_ref() == Some(&path)) {
            Some(uri) => uris.push(uri.clone()),
            None => uris.push(state.uri_of(&path)?),
        }
    }
    Ok(uris)
}
