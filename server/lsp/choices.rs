//! The choices that change a file's figures: its launch, its baseline with picked pairs, and a
//! kernel's block size.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use ide::compare::Baseline;
use ide::facade::Effort;
use ide::items::KernelItem;
use ide::types::{BlockShape, Choice, ChosenLaunch, Function, file_name};
use ide::{View, modes};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{MessageType, Uri};

use super::requests::analysis_at;
use super::session::Session;
use super::snapshot::Snapshot;
use super::uris::name_of;

#[derive(Deserialize)]
pub struct BlockSizeParams {
    pub size: String,
    /// With `kernel`, whose own limits then count too.
    pub uri: Option<Uri>,
    pub kernel: Option<String>,
}

pub fn select_launch(open: &Snapshot, number: Option<usize>) -> Result<()> {
    let report = open
        .report()
        .map(|report| (report.recording.path.clone(), report.recording.stamp));
    if let Some(number) = number {
        let known = open.launches();
        ensure!(
            !known.is_empty(),
            "this file has no launches: they come from an Nsight Compute report"
        );
        ensure!(
            known.iter().any(|known| known.launch == number),
            "launch {number} is of none of this file's kernels"
        );
    }
    open.session().change(|state| {
        if let Some(file) = state.files.get_mut(open.uri()) {
            file.launch = number.map(|number| ChosenLaunch { number, report });
            file.requested_updates += 1;
        }
    });
    Ok(())
}

pub fn set_baseline(open: &Snapshot, path: Option<&Path>) -> Result<()> {
    let session = open.session();
    let Some(path) = path else {
        apply_baseline(open.session(), open.uri(), None);
        return Ok(());
    };
    let choice = Choice {
        discovers: session.settings().discovery,
        ..Choice::default()
    };
    let choice = if session.scratch.holds(path) {
        session.choice(Some(path))
    } else {
        choice
    };
    let program = analysis_at(session, path, choice, Effort::IfQuick)?.program;
    let mut baseline = Baseline::new(baseline_name(path, open), program.versions(|_| true));
    baseline.path = Some(path.into());
    let baseline = Arc::new(baseline);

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

/// It holds for the kernel's symbol, so that its source and its PTX agree.
pub fn set_block_size(open: &Snapshot, kernel: &str, size: Option<&str>) -> Result<()> {
    let name = find_entry(open, kernel)?.1.name.clone();
    let block = size
        .map(|size| checked_block(size, Some((open, kernel))))
        .transpose()?;
    open.session().change(|state| {
        let blocks = &mut Arc::make_mut(&mut state.settings).kernel_blocks;
        match block {
            Some(block) => blocks.insert(name, block),
            None => blocks.remove(&name),
        };
        state.request_update_of_all();
    });
    Ok(())
}

pub fn checked_block(size: &str, kernel: Option<(&Snapshot, &str)>) -> Result<BlockShape> {
    let block = size
        .parse()
        .map_err(|cause| Error::msg(format!("{size} is no block size: {cause}")))?;
    let Some((open, kernel)) = kernel else {
        return Ok(block);
    };
    let (view, entry) = find_entry(open, kernel)?;
    match modes::block_problem(view, entry, block) {
        Some(problem) => Err(Error::msg(problem)),
        None => Ok(block),
    }
}

fn find_entry<'a>(open: &'a Snapshot, wanted: &str) -> Result<(&'a View, &'a Function)> {
    let entries = open.entries();
    let name = ide::types::find_kernel(entries.iter().map(|(_, entry)| &*entry.name), wanted)
        .map_err(Error::msg)?;
    entries
        .into_iter()
        .find(|(_, entry)| &*entry.name == name)
        .context("there is no such kernel")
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

/// The baseline's file name. If the open file has the same name, the folder is added.
fn baseline_name(path: &Path, open: &Snapshot) -> String {
    let has_same_name = path
        .file_name()
        .is_some_and(|name| name == file_name(&name_of(open.uri())));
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
