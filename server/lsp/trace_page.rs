//! What a trace says to tune, with the places where the workspace defines those kernels.

use std::path::Path;

use anyhow::Result;
use ide::advice::DEFAULT_ITEMS;
use ide::overview::trace::{Item, TraceAdvice};
use ide::program::Program;
use ide::system::{CatalogLoader, kernel_search};
use ide::types::{Choice, folder_of};
use serde_json::{Value, json};

use super::places::FileLine;
use super::requests::program_at;
use super::session::Session;

/// The newest may be cut off, or hold no kernel.
const MAX_TRIED_TRACES: usize = 4;
/// Of one name, since a trace does not tell which of them ran.
const MAX_DEFINITIONS: usize = 4;

/// `ptx-lsp/trace`: that of the workspace's newest trace.
pub fn of_workspace(session: &Session) -> Result<Value> {
    let roots = session.roots();
    let Some(root) = roots.first().filter(|_| session.choice(None).discovers) else {
        return Ok(json!({}));
    };
    let mut loader = session.host().loader(&session.settings());
    loader.list_workspace(root);
    for path in loader.newest_traces().iter().take(MAX_TRIED_TRACES) {
        if let Ok(program) = program_at(session, path, &Choice::default())
            && let Some(advice) = TraceAdvice::new(&program, None, DEFAULT_ITEMS)
        {
            return Ok(json!({"trace": with_places(session, path, &advice, &mut loader)}));
        }
    }
    Ok(json!({}))
}

/// `None` unless the program is a trace.
pub fn of_program(session: &Session, path: &Path, program: &Program) -> Option<Value> {
    let advice = TraceAdvice::new(program, None, DEFAULT_ITEMS)?;
    let mut loader = session.host().loader(&session.settings());
    loader.list_workspace(folder_of(path));
    Some(with_places(session, path, &advice, &mut loader))
}

fn with_places(
    session: &Session,
    path: &Path,
    advice: &TraceAdvice,
    loader: &mut CatalogLoader,
) -> Value {
    let tunable = advice.items().filter_map(|item| item.tunable.as_ref());
    let names: Vec<_> = tunable.map(|it| it.function.as_str()).collect();
    let mut definitions = kernel_search::definitions(&loader.catalog(), &names).into_iter();
    let item = |item: &Item| {
        let mut shown = json!(item);
        shown["title"] = json!(item.title);
        let mut sources = Vec::new();
        if let Some(tunable) = &item.tunable {
            shown["record"] = json!(tunable.exact_name);
            for (path, line) in definitions.next().iter().flatten().take(MAX_DEFINITIONS) {
                sources.extend(FileLine::new(session, path, *line));
            }
        }
        shown["sources"] = json!(sources);
        shown
    };
    let items: Vec<_> = advice.items().map(item).collect();
    json!({"path": path, "summary": advice.overview, "items": items})
}
