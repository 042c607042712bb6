//! The handlers of the requests that ptx-lsp adds to the protocol. Their lines count from 1.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::anyhow;
use ide::items::without_unknowns;
use ide::types::Line;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::Uri;

use super::advice;
use super::choices::{self, BlockSizeParams};
use super::counterparts::{self, LineParams};
use super::fixes::{self, FixParams};
use super::guard::{failure, guarded};
use super::requests::{self, FileParams, HotLinesParams, PROFILE_TIMEOUT, named};
use super::server::Server;
use super::session::Session;
use super::snapshot::Snapshot;
use super::{baselines, measured, report_page, trace_page};

#[derive(Deserialize)]
pub struct DocumentParams {
    uri: Uri,
    /// For hints: the first and the last line, which are by default those of the text.
    first: Option<Line>,
    last: Option<Line>,
}

#[derive(Deserialize)]
pub struct ReportParams {
    path: PathBuf,
}

impl Server {
    pub async fn hot_lines(&self, params: HotLinesParams) -> Result<Value> {
        requests::hot_lines(&self.session, params).await
    }

    pub async fn advice(&self, params: FileParams) -> Result<Value> {
        advice::advice(&self.session, params).await
    }

    pub async fn fixes(&self, FixParams { uri, line, kind }: FixParams) -> Result<Value> {
        let open = with_profiles(&self.session, &uri).await?;
        answer(&uri, move || {
            fixes::on_request(&open, line, kind.as_deref())
        })
        .await
    }

    pub async fn kernels(&self, params: FileParams) -> Result<Value> {
        requests::kernels(&self.session, params).await
    }

    pub async fn launches(&self, params: FileParams) -> Result<Value> {
        requests::launches(&self.session, params).await
    }

    /// It does not wait for profiles: the status that follows them is the sign to ask again.
    pub async fn typed_hints(
        &self,
        DocumentParams { uri, first, last }: DocumentParams,
    ) -> Result<Value> {
        let open = named(&self.session, &uri)?;
        self.session.state.lock().note_in_view(open.uri());
        let all = Line::all_of(open.rope());
        let lines = first.unwrap_or(all.start).min(all.end)
            ..last.map_or(all.end, |last| last.down(1).min(all.end));
        let lines = lines.start..lines.end.max(lines.start);
        answer(&uri, move || {
            Ok(json!({"hints": measured::hints_on(&open, lines)}))
        })
        .await
    }

    pub async fn report(&self, ReportParams { path }: ReportParams) -> Result<Value> {
        let session = self.session.clone();
        guarded(None, move || {
            report_page::report(&session, &path).map(without_unknowns)
        })
        .await
    }

    pub async fn roofline(&self, ReportParams { path }: ReportParams) -> Result<Value> {
        let session = self.session.clone();
        guarded(None, move || {
            report_page::roofline(&session, &path).map(without_unknowns)
        })
        .await
    }

    pub async fn trace(&self, _: Value) -> Result<Value> {
        let session = self.session.clone();
        guarded(None, move || {
            trace_page::of_workspace(&session).map(without_unknowns)
        })
        .await
    }

    pub async fn is_trace(&self, ReportParams { path }: ReportParams) -> Result<Value> {
        let path = self.session.state.lock().absolute(&path, None);
        guarded(None, move || Ok(json!(ide::system::is_trace(&path)))).await
    }

    pub async fn counterpart(&self, LineParams { uri, line, .. }: LineParams) -> Result<Value> {
        let open = with_profiles(&self.session, &uri).await?;
        answer(&uri, move || {
            Ok(json!(counterparts::counterpart(&open, line, None)?))
        })
        .await
    }

    pub async fn matching_lines(
        &self,
        LineParams { uri, line, other }: LineParams,
    ) -> Result<Value> {
        let other = other
            .ok_or_else(|| failure(anyhow!("ptx-lsp/matchingLines needs the other document")))?;
        let open = named(&self.session, &uri)?;
        let other = named(&self.session, &other)?;
        let open = open.with_profiles(PROFILE_TIMEOUT).await;
        let other = other.with_profiles(PROFILE_TIMEOUT).await;
        answer(&uri, move || {
            Ok(json!(counterparts::matching_lines(&open, line, &other)))
        })
        .await
    }

    pub async fn pairs(&self, DocumentParams { uri, .. }: DocumentParams) -> Result<Value> {
        let open = with_profiles(&self.session, &uri).await?;
        answer(&uri, move || baselines::pairs(&open)).await
    }

    pub async fn check_block_size(
        &self,
        BlockSizeParams { size, uri, kernel }: BlockSizeParams,
    ) -> Result<Value> {
        let open = uri
            .as_ref()
            .map(|uri| named(&self.session, uri))
            .transpose()?;
        let check = move || {
            let problem = choices::checked_block(&size, open.as_ref().zip(kernel.as_deref())).err();
            Ok(without_unknowns(
                json!({"problem": problem.map(|problem| problem.to_string())}),
            ))
        };
        guarded(uri.as_ref(), check).await
    }
}

async fn with_profiles(session: &Arc<Session>, uri: &Uri) -> Result<Snapshot> {
    Ok(named(session, uri)?.after_commands(PROFILE_TIMEOUT).await)
}

async fn answer(
    uri: &Uri,
    work: impl FnOnce() -> anyhow::Result<Value> + Send + 'static,
) -> Result<Value> {
    guarded(Some(uri), move || work().map(without_unknowns)).await
}
