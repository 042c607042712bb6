//! `ptx-lsp/advice`: what to fix first in an open file, with lines that count in that file.

use std::sync::Arc;

use ide::advice::{Advice, Report};
use ide::compiled;
use ide::items::without_unknowns;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Result;
use tower_lsp_server::ls_types::Uri;

use super::guard::guarded;
use super::requests::{self, PROFILE_TIMEOUT};
use super::session::Session;
use super::snapshot::Snapshot;

#[derive(Deserialize)]
pub struct AdviceParams {
    uri: Uri,
}

#[derive(Serialize)]
struct Item<'a> {
    uri: &'a Uri,
    /// For people: the saving, or else what the item rests on.
    worth: String,
    #[serde(flatten)]
    advice: Advice,
}

pub async fn advice(session: &Arc<Session>, AdviceParams { uri }: AdviceParams) -> Result<Value> {
    let open = requests::named(session, &uri)?
        .after_commands(PROFILE_TIMEOUT)
        .await;
    guarded(Some(&uri), move || {
        let mut report = match &open {
            Snapshot::Ptx(snapshot) => Report::of_view(&snapshot.view),
            Snapshot::Source(it) => it
                .view
                .as_ref()
                .map(|view| Report::of_source(view, &it.text))
                .unwrap_or_default(),
        };
        if let Snapshot::Source(snapshot) = &open {
            compiled::place_advice(&mut report.advice, &snapshot.lines().instances);
        }
        let remarks = report.closing(usize::MAX);
        // A verdict also knows the kernel's lines, so it can name a limit where the kernel's own
        // figures cannot.
        let mut kernels = requests::kernels_of(&open);
        for kernel in kernels.iter_mut().filter(|kernel| kernel.limit.is_none()) {
            kernel.limit = report
                .kernels
                .iter()
                .find(|it| it.name == kernel.name)
                .and_then(|it| it.limit.clone());
        }
        let advice: Vec<_> = report
            .advice
            .into_iter()
            .map(|advice| Item {
                uri: open.uri(),
                worth: advice.worth_text(),
                advice,
            })
            .collect();
        Ok(without_unknowns(
            json!({"advice": advice, "kernels": kernels, "remarks": remarks}),
        ))
    })
    .await
}
