//! `ptx-lsp/advice`: what to fix first in a file, with lines that count in that file.

use std::sync::Arc;

use ide::advice::{Advice, DEFAULT_ITEMS};
use ide::facade::Advised;
use ide::fix::KINDS;
use ide::items::without_unknowns;
use serde::Serialize;
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::Uri;

use super::fixes::compiled_path;
use super::guard::guarded;
use super::places::FileLine;
use super::requests::{FileParams, Target};
use super::session::Session;

#[derive(Serialize)]
struct Item<'a> {
    /// Of the file that `line` counts in.
    uri: Option<Uri>,
    /// For people: the saving, or else what the item rests on.
    worth: String,
    /// `ptx-lsp/fixes` may have an edit for it.
    fixable: Option<bool>,
    #[serde(flatten)]
    advice: &'a Advice,
}

pub async fn advice(session: &Arc<Session>, params: FileParams) -> Result<Value> {
    let target = Target::new(session, &params).await?.with_estimates().await;
    let session = session.clone();
    guarded(params.uri.as_ref(), move || {
        let analysis = target.analysis()?;
        let is_compiled = matches!(&target, Target::Open(open) if compiled_path(open).is_some());
        let advised = analysis.advise(DEFAULT_ITEMS);
        let mut answer = json!({"kernels": analysis.kernels_beside(&advised)});
        match &advised {
            Advised::Kernels(report) => {
                let item = |advice: &Advice| {
                    let mut item = json!(Item {
                        uri: target.uri().cloned(),
                        worth: advice.worth_text(),
                        fixable: (is_compiled && KINDS.contains(&advice.kind)).then_some(true),
                        advice,
                    });
                    if let Some((path, line)) = analysis.place_in_header(advice)
                        && let Ok(place) = FileLine::new(&session, &path, line)
                    {
                        item["uri"] = json!(place.uri);
                        item["line"] = json!(place.line);
                        // Only the open file is edited.
                        item["fixable"] = Value::Null;
                    }
                    item
                };
                answer["advice"] = report.advice.iter().map(item).collect();
                answer["remarks"] = json!(analysis.remarks(report));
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
