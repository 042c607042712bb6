//! `ptx-lsp/advice`: what to fix first in a file, with lines that count in that file.

use std::sync::Arc;

use ide::advice::{Advice, DEFAULT_ITEMS};
use ide::facade::Advised;
use ide::items::without_unknowns;
use serde::Serialize;
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::Uri;

use super::guard::guarded;
use super::requests::{FileParams, Target};
use super::session::Session;

#[derive(Serialize)]
struct Item<'a> {
    uri: Option<&'a Uri>,
    /// For people: the saving, or else what the item rests on.
    worth: String,
    #[serde(flatten)]
    advice: &'a Advice,
}

pub async fn advice(session: &Arc<Session>, params: FileParams) -> Result<Value> {
    let target = Target::new(session, &params).await?.with_estimates().await;
    guarded(params.uri.as_ref(), move || {
        let analysis = target.analysis()?;
        let advised = analysis.advise(DEFAULT_ITEMS);
        let mut answer = json!({"kernels": analysis.kernels_beside(&advised)});
        match &advised {
            Advised::Kernels(report) => {
                let items = report.advice.iter().map(|advice| Item {
                    uri: target.uri(),
                    worth: advice.worth_text(),
                    advice,
                });
                answer["advice"] = json!(items.collect::<Vec<_>>());
                answer["remarks"] = json!(report.closing(usize::MAX));
            }
            Advised::Trace(trace) => {
                answer["advice"] = json!(trace.items().collect::<Vec<_>>());
                answer["remarks"] = json!([trace.overview]);
                answer["next_command"] = json!(trace.next_step.command);
            }
        }
        Ok(without_unknowns(answer))
    })
    .await
}
