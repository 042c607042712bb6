//! The requests that ptx-lsp adds to the protocol. Their lines and columns count from 1.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use analysis::measurement::Metric;
use analysis::selection::Choice;
use anyhow::{Error, anyhow, bail};
use ide::hints::Part;
use ide::items::{self, KernelItem, LineItem, without_unknowns};
use ide::program::Program;
use ide::{hottest, ptx_lines, source};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::Uri;

use super::guard::{failure, guarded};
use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot};
use super::uris::name_of;

/// How long a command or request that needs profiles waits for them.
pub const PROFILE_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_LIMIT: usize = 100;

#[derive(Deserialize)]
pub struct HotLinesParams {
    /// Without it, all open PTX files.
    uri: Option<Uri>,
    kernel: Option<String>,
    by: Option<Metric>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub struct FileParams {
    uri: Option<Uri>,
    /// Of a file that need not be open.
    path: Option<PathBuf>,
}

#[derive(Serialize)]
struct HotLine {
    uri: Uri,
    heat: usize,
    parts: Vec<Part>,
    #[serde(flatten)]
    item: LineItem,
}

pub async fn hot_lines(
    session: &Arc<Session>,
    HotLinesParams {
        uri,
        kernel,
        by,
        limit,
    }: HotLinesParams,
) -> Result<Value> {
    let metric = by.unwrap_or_default();
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    let mut files = Vec::new();
    let wanted = match &uri {
        Some(uri) => vec![named(session, uri)?],
        None => PtxSnapshot::take_all(session)
            .into_iter()
            .map(Snapshot::Ptx)
            .collect(),
    };
    for file in wanted {
        files.push(file.after_commands(PROFILE_TIMEOUT).await);
    }
    guarded(uri.as_ref(), move || {
        let mut lines = Vec::new();
        for open in &files {
            let items = match hot_items(open, metric, kernel.as_deref(), limit) {
                Err(_) if files.len() > 1 => continue,
                items => items?,
            };
            lines.extend(items.into_iter().map(|item| HotLine {
                uri: open.uri().clone(),
                heat: item.heat(),
                parts: item.parts.clone(),
                item,
            }));
        }
        lines.sort_by(|a, b| b.item.value(metric).total_cmp(&a.item.value(metric)));
        lines.truncate(limit);
        Ok(without_unknowns(json!({"lines": lines})))
    })
    .await
}

pub async fn kernels(
    session: &Arc<Session>,
    FileParams { uri, path }: FileParams,
) -> Result<Value> {
    let open = match &uri {
        Some(uri) => Some(named(session, uri)?.after_commands(PROFILE_TIMEOUT).await),
        None => None,
    };
    let session = session.clone();
    guarded(uri.as_ref(), move || {
        let kernels = match (open, path) {
            (Some(open), _) => kernels_of(&open),
            (None, Some(path)) => {
                program_at(&session, &path, &Choice::default())?.kernel_items(None)
            }
            (None, None) => bail!("ptx-lsp/kernels needs a uri or a path"),
        };
        Ok(without_unknowns(json!({"kernels": kernels})))
    })
    .await
}

pub fn kernels_of(open: &Snapshot) -> Vec<KernelItem> {
    match open {
        Snapshot::Ptx(snapshot) => items::kernels(&snapshot.view, |_| true),
        Snapshot::Source(it) => it
            .view
            .iter()
            .flat_map(|view| source::kernels::items(&view.program, &it.lines()))
            .collect(),
    }
}

pub async fn launches(session: &Arc<Session>, params: FileParams) -> Result<Value> {
    let uri = params
        .uri
        .ok_or_else(|| failure(anyhow!("ptx-lsp/launches needs a uri")))?;
    let open = named(session, &uri)?.after_commands(PROFILE_TIMEOUT).await;
    let launches = move || open.launches();
    guarded(Some(&uri), move || Ok(json!({"launches": launches()}))).await
}

/// The open file that a command or request names.
pub fn named(session: &Arc<Session>, uri: &Uri) -> Result<Snapshot> {
    let respelled = session.state.lock().respelled(uri);
    Snapshot::take(session, &respelled)
        .ok_or_else(|| failure(anyhow!("{} is not open", name_of(uri))))
}

/// For a file that need not be open.
pub fn program_at(session: &Session, path: &Path, choice: &Choice) -> anyhow::Result<Program> {
    let path = session.state.lock().absolute(path, None);
    let selection = ide::loading::load(&mut session.loader(), &path, choice)?;
    Ok(Program::new(selection, &session.settings()))
}

/// Worst first.
pub fn hot_items(
    open: &Snapshot,
    metric: Metric,
    kernel: Option<&str>,
    limit: usize,
) -> anyhow::Result<Vec<LineItem>> {
    Ok(match open {
        Snapshot::Ptx(snapshot) => {
            let view = &snapshot.view;
            let entry = kernel
                .map(|name| hottest::find_entry(view, name))
                .transpose()
                .map_err(Error::msg)?;
            ptx_lines::hottest(view, metric, entry, limit)
        }
        Snapshot::Source(snapshot) => {
            let lines = snapshot.lines();
            let rows = lines.all().rows().iter();
            let names = rows.filter_map(|row| row.kernel.as_deref());
            let kernel = kernel
                .map(|name| analysis::names::find_kernel(names, name))
                .transpose()
                .map_err(Error::msg)?;
            lines.hottest(metric, kernel, limit)
        }
    })
}
