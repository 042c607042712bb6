//! The requests that ptx-lsp adds to the protocol. Their lines and columns count from 1.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use ide::facade::{Analysis, Effort, Request};
use ide::hints::Part;
use ide::items::{LineItem, without_unknowns};
use ide::program::Program;
use ide::system::files;
use ide::types::{Choice, Metric};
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
    /// Without a file, all open PTX files.
    #[serde(flatten)]
    file: FileParams,
    kernel: Option<String>,
    by: Option<Metric>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub struct FileParams {
    pub uri: Option<Uri>,
    /// Of a file that need not be open.
    path: Option<PathBuf>,
}

#[derive(Serialize)]
struct HotLine {
    uri: Option<Uri>,
    heat: usize,
    parts: Vec<Part>,
    #[serde(flatten)]
    item: LineItem,
}

/// The file that a request is about.
pub enum Target {
    Open(Snapshot),
    OnDisk(Arc<Session>, PathBuf),
}

impl Target {
    pub async fn new(session: &Arc<Session>, params: &FileParams) -> Result<Self> {
        match (&params.uri, &params.path) {
            (Some(uri), _) => Ok(Self::Open(
                named(session, uri)?.after_commands(PROFILE_TIMEOUT).await,
            )),
            (None, Some(path)) => Ok(Self::OnDisk(session.clone(), path.clone())),
            (None, None) => Err(failure(anyhow!("the request needs a uri or a path"))),
        }
    }

    pub async fn with_estimates(self) -> Self {
        match self {
            Self::Open(open) => Self::Open(open.with_estimates(PROFILE_TIMEOUT).await),
            on_disk => on_disk,
        }
    }

    pub fn uri(&self) -> Option<&Uri> {
        match self {
            Self::Open(open) => Some(open.uri()),
            Self::OnDisk(..) => None,
        }
    }

    pub fn analysis(&self) -> anyhow::Result<Analysis> {
        let (session, path) = match self {
            Self::Open(open) => return Ok(open.analysis()),
            Self::OnDisk(session, path) => (session, path),
        };
        let path = files::normal(&session.state.lock().absolute(path, None));
        // A profile or a binary speaks for itself, whatever profiles the settings name.
        let choice = if files::has_ptx_name(&path) || files::has_source_name(&path) {
            session.choice(Some(&path))
        } else {
            Choice::default()
        };
        analysis_at(session, &path, choice, Effort::Always)
    }
}

pub async fn hot_lines(session: &Arc<Session>, params: HotLinesParams) -> Result<Value> {
    let metric = params.by.unwrap_or_default();
    let limit = params.limit.unwrap_or(DEFAULT_LIMIT);
    let mut targets = Vec::new();
    if params.file.uri.is_some() || params.file.path.is_some() {
        targets.push(Target::new(session, &params.file).await?);
    } else {
        for snapshot in PtxSnapshot::take_all(session) {
            targets.push(Target::Open(
                Snapshot::Ptx(snapshot)
                    .after_commands(PROFILE_TIMEOUT)
                    .await,
            ));
        }
    }
    guarded(params.file.uri.as_ref(), move || {
        let mut lines = Vec::new();
        for target in &targets {
            let analysis = match target.analysis()?.for_kernel(params.kernel.as_deref()) {
                Err(_) if targets.len() > 1 => continue,
                analysis => analysis?,
            };
            for (_, item) in analysis.hot(metric, limit).lines {
                lines.push(HotLine {
                    uri: target.uri().cloned(),
                    heat: item.heat(),
                    parts: item.parts.clone(),
                    item,
                });
            }
        }
        lines.sort_by(|a, b| b.item.value(metric).total_cmp(&a.item.value(metric)));
        lines.truncate(limit);
        Ok(without_unknowns(json!({"lines": lines})))
    })
    .await
}

pub async fn kernels(session: &Arc<Session>, params: FileParams) -> Result<Value> {
    let target = Target::new(session, &params).await?.with_estimates().await;
    guarded(params.uri.as_ref(), move || {
        let kernels: Vec<_> = target.analysis()?.kernels().collect();
        Ok(without_unknowns(json!({"kernels": kernels})))
    })
    .await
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
pub fn analysis_at(
    session: &Session,
    path: &Path,
    choice: Choice,
    ptxas: Effort,
) -> anyhow::Result<Analysis> {
    let path = session.state.lock().absolute(path, None);
    let request = Request {
        settings: session.settings(),
        choice,
        kernel: None,
        ptxas,
        extent: Default::default(),
    };
    Analysis::load(&session.host(), &path, &request)
}

/// The same from its profiles alone.
pub fn program_at(session: &Session, path: &Path, choice: &Choice) -> anyhow::Result<Program> {
    Ok(analysis_at(session, path, choice.clone(), Effort::Never)?.program)
}

/// Worst first.
pub fn hot_items(
    open: &Snapshot,
    metric: Metric,
    kernel: Option<&str>,
    limit: usize,
) -> anyhow::Result<Vec<LineItem>> {
    let hot = open.analysis().for_kernel(kernel)?.hot(metric, limit);
    Ok(hot.lines.into_iter().map(|(_, item)| item).collect())
}
