//! Runs one call on another thread, until it ends or is cancelled, and reports its progress.

use std::sync::Arc;
use std::time::Duration;

use ide::system::jobs::{Activity, Queue};
use ide::types::cancellation::{Guard, Stopped};
use ide::types::file_name;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::sync::mpsc;

use super::answer::{self, USUAL_CHARACTERS};
use super::session::{Call, Session};
use super::tools::Tool;

/// A client may give up on a call that it hears nothing of.
const HEARTBEAT: Duration = Duration::from_secs(2);

pub async fn run(
    tool: Tool,
    arguments: JsonObject,
    session: Arc<Session>,
    context: RequestContext<RoleServer>,
) -> CallToolResult {
    let (sender, mut steps) = mpsc::unbounded_channel();
    let jobs = Queue::new(move |activity, work| {
        if let Some(step) = describe(activity) {
            let _ = sender.send(step);
        }
        work();
    });
    // Dropping it stops the work, and with that the compilers.
    let guard = Guard::default();
    let token = guard.token();
    let mut work = tokio::task::spawn_blocking(move || {
        let call = Call::new(session, jobs);
        token.run(|| {
            tool.answer(arguments, &call)
                .map_err(|it| call.tidy(&format!("{it:#}")))
        })
    });
    let mut reported = 0.0;
    let ended = loop {
        let step = tokio::select! {
            biased;
            () = context.ct.cancelled() => break Err(Stopped::Cancelled),
            Some(step) = steps.recv() => step,
            ended = &mut work => break ended.unwrap_or(Err(Stopped::Cancelled)),
            () = tokio::time::sleep(HEARTBEAT) => "working".into(),
        };
        if let Some(token) = context.meta.get_progress_token() {
            reported += 1.0;
            let progress = ProgressNotificationParam::new(token, reported).with_message(step);
            // A client that has gone ends the session in any case.
            let _ = context.peer.notify_progress(progress).await;
        }
    };
    let problem = match ended {
        Ok(Ok(result)) => return result,
        Ok(Err(problem)) => problem,
        Err(Stopped::Cancelled) => "the call was cancelled".into(),
        Err(Stopped::Panicked(cause)) => format!("ptx-lsp failed: {cause}"),
    };
    let text = answer::cut(&answer::plain(&problem), USUAL_CHARACTERS);
    CallToolResult::error(vec![ContentBlock::text(text)])
}

fn describe(activity: &Activity) -> Option<String> {
    let (verb, path) = match activity {
        Activity::Compiling(source) => ("compiling", source),
        Activity::ReadingTrace(trace, _) => ("reading", trace),
        _ => return None,
    };
    Some(format!("{verb} {}", file_name(&path.to_string_lossy())))
}
