//! Builds a document or some of its functions with ptxas, and waits for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use analysis::compilation::Compilation;
use analysis::local_build::LocalBuilds;
use ptx::{Document, Function};

use super::cached;
use super::ptxas::{Depth, Options, PtxasRun, Scope};
use super::tools::{NoPtxas, Tools};
use crate::process::TimeLimit;
use crate::recent;

/// Up to here ptxas takes a few seconds for a whole file. A larger one is only checked for errors.
pub const MAX_STATEMENTS_BUILT_WHOLE: usize = 10_000;
/// About 20 MB. ptxas would take gigabytes to check more.
pub const MAX_STATEMENTS_CHECKED: usize = 400_000;
/// For a function that is only being looked at.
pub const MAX_STATEMENTS_OF_FUNCTION: usize = 50_000;
pub const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A text to give to ptxas. It compares by the document's identity, which is quick, and hashes by
/// its text, so that equal texts share a job.
#[derive(Clone)]
pub struct Assembly {
    pub document: Arc<Document>,
    pub options: Options,
}

impl PartialEq for Assembly {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document) && self.options == other.options
    }
}

impl Hash for Assembly {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.options.hash(hasher);
        if self.document.statement_count() > MAX_STATEMENTS_CHECKED {
            // Reading all of so large a text would delay its hints.
            Arc::as_ptr(&self.document).hash(hasher);
            return;
        }
        for chunk in self.document.rope().chunks() {
            hasher.write(chunk.as_bytes());
        }
    }
}

/// Builds the functions, each with what it needs, or with `None` all of the document.
pub fn build(
    document: &Arc<Document>,
    functions: Option<Vec<Function>>,
    depth: Depth,
    options: &Options,
) -> LocalBuilds {
    let assembly = Assembly {
        document: document.clone(),
        options: options.clone(),
    };
    let wanted = functions.iter().flatten().map(|it| it.statements.clone());
    let key = (assembly, wanted.collect::<Vec<_>>(), depth);
    let holds = |builds: &LocalBuilds| builds.unavailable.is_none() && builds.breakdown().is_none();
    recent::reuse(key, holds, || {
        run_ptxas(document, functions, depth, options)
    })
}

fn run_ptxas(
    document: &Arc<Document>,
    functions: Option<Vec<Function>>,
    depth: Depth,
    options: &Options,
) -> LocalBuilds {
    let tools = match Tools::find(options.path.as_deref()) {
        Ok(tools) => tools,
        Err(error) => {
            return LocalBuilds {
                unavailable: Some(format!("{error:#}")),
                is_broken: !error.is::<NoPtxas>(),
                ..LocalBuilds::default()
            };
        }
    };
    let scopes = match functions {
        Some(functions) => functions.into_iter().map(Scope::Function).collect(),
        None => Scope::modules(document),
    };
    let limit = TimeLimit::from_now(TIME_LIMIT);
    let mut builds = LocalBuilds::default();
    for scope in scopes {
        let run = PtxasRun {
            document: document.clone(),
            scope,
            options: options.clone(),
            depth,
        };
        let build = run.run(&tools, &run.input(), &limit);
        builds.builds.push(Arc::new(build));
    }
    builds
}

/// For the PTX of a source file, where every kernel's lens wants registers.
pub fn build_compiled(compilation: &Compilation, options: &Options, depth: Depth) -> LocalBuilds {
    let document = &compilation.document;
    if let Some(cached) = cached::build(compilation, options, depth) {
        return LocalBuilds {
            builds: vec![Arc::new(cached)],
            ..LocalBuilds::default()
        };
    }
    if document.statement_count() > MAX_STATEMENTS_CHECKED {
        return LocalBuilds {
            is_too_large: true,
            ..LocalBuilds::default()
        };
    }
    build(document, None, depth, options)
}

/// How far a whole file is built, if at all.
pub fn depth_for(document: &Document, wanted: Depth) -> Option<Depth> {
    let count = document.statement_count();
    if count <= MAX_STATEMENTS_BUILT_WHOLE {
        Some(wanted)
    } else if count <= MAX_STATEMENTS_CHECKED {
        Some(Depth::Errors)
    } else {
        None
    }
}
