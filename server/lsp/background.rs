//! Work that no reply waits for: diagnostics, predictions, a hovered function's build, and noticing
//! the client's death.

use std::sync::Arc;
use std::time::Duration;

use ide::bugs::{self, Runs};
use ide::diagnostics::Diagnostic;
use ide::findings::Grade;
use ide::system::MAX_STATEMENTS_OF_FUNCTION;
use ide::types::cancellation::{Guard, Stopped};
use ide::types::{Function, LocalBuilds, cancellation};
use ide::{View, predictions};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tower_lsp_server::ls_types::MessageType;

use super::session::Session;
use super::snapshot::{PtxSnapshot, Snapshot};
use super::to_proto;
use super::uris::name_of;

/// Diagnostics wait this long, so that the hints that the client is about to ask for come first.
const DIAGNOSTICS_DELAY: Duration = Duration::from_millis(50);
/// A saved header has all of its includers checked, and each check would take a thread.
static CHECKS_AT_ONCE: Semaphore = Semaphore::const_new(4);

/// Publishes the snapshot's diagnostics, unless the guard is dropped first. Bugs that need a dry
/// run follow when that is done.
pub fn check(open: Snapshot, version: i32, cache: Arc<bugs::Cache>) -> Guard {
    let guard = Guard::default();
    let session = open.session().clone();
    let uri = open.uri().clone();
    let token = guard.token();
    let client = session.client.clone();
    let work = move || {
        let analysis = open.analysis();
        let found = analysis.diagnostics();
        let publish = |bugs: &[Diagnostic]| {
            let all = found.iter().chain(bugs).cloned();
            let all = all.map(|it| to_proto::diagnostic(&open, it)).collect();
            cancellation::checkpoint();
            let is_outdated = matches!(&open, Snapshot::Ptx(it) if it.is_outdated());
            if !is_outdated {
                let client = &open.session().client;
                client.publish_diagnostics(open.uri(), all, Some(version));
            }
        };
        let known = analysis.bugs(&cache, Runs::Cached).diagnostics;
        publish(&known);
        let all = analysis.bugs(&cache, Runs::All).diagnostics;
        if all != known {
            publish(&all);
        }
    };
    session.client.runtime.spawn(async move {
        sleep(DIAGNOSTICS_DELAY).await;
        let _permit = CHECKS_AT_ONCE.acquire().await;
        if let Ok(Err(Stopped::Panicked(cause))) = spawn_blocking(move || token.run(work)).await {
            tracing::error!("checking {} failed: {cause}", name_of(&uri));
            client.show(
                MessageType::ERROR,
                format!("Cannot check {}: {cause}", name_of(&uri)),
            );
        }
    });
    guard
}

/// Works out the predictions that a reply had no time for, and has the client ask again if they
/// show anything.
pub fn predict(snapshot: &PtxSnapshot, kernels: Vec<Function>) {
    if kernels.is_empty() {
        return;
    }
    let snapshot = snapshot.clone();
    let work = move || {
        let _lock = snapshot.session.prediction_lock.lock();
        let view = &snapshot.view;
        let lines = kernels
            .iter()
            .take_while(|_| !snapshot.is_outdated())
            .flat_map(|it| predictions::shown(view, it));
        // A prediction with no finding still changes a hint where it replaces an outdated
        // measurement.
        let changes_hint = |line: &predictions::PredictedLine| {
            Grade::predicted(&line.prediction).is_some_and(|it| it.is_finding())
                || view.measured_on(line.line).is_some()
        };
        // `count` and not `any`: every kernel's predictions must be worked out.
        if lines.filter(changes_hint).count() > 0 || view.comparison.is_some() {
            snapshot.session.client.refresh();
        }
    };
    spawn_blocking(move || cancellation::surviving("predicting", work));
}

/// Starts a build of the function at the offset if it has none, and gives a view that knows of it.
pub fn build_function(
    PtxSnapshot {
        session, uri, view, ..
    }: &PtxSnapshot,
    offset: usize,
) -> View {
    let function = view
        .document
        .statement_at(offset)
        .and_then(|it| view.document.function_at(it.index));
    let function = function.filter(|function| view.settings.ptxas.enabled && function.is_closed);
    let is_too_large = function
        .as_ref()
        .is_some_and(|it| it.statements.len() > MAX_STATEMENTS_OF_FUNCTION);
    if !is_too_large && let Some(function) = function {
        session.assembler.build_function(
            uri,
            &view.document,
            function,
            &view.settings.ptxas_options(),
        );
    }
    view.with_builds(LocalBuilds {
        is_too_large,
        ..session.assembler.builds(uri)
    })
}

/// Returns once the client's process has ended. The end of the input does not always tell:
/// standard input stays open where the client's other children have inherited it.
pub async fn client_death(session: &Session) {
    while session
        .client
        .capabilities()
        .process
        .is_none_or(ide::system::is_running)
    {
        sleep(Duration::from_secs(1)).await;
    }
}
