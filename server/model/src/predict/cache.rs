//! Keeps predictions while a kernel's text and launch stay the same, wherever edits move it.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use ptx::{Document, Function};
use rustc_hash::FxHashMap;

use super::calls::{sole_callers, text_hash};
use super::fingerprint::fingerprint;
use super::kernel::predict;
use super::known_launch::KnownLaunch;
use super::predictions::Predictions;
use crate::code::ptx::{Modules, VariableIndex};

/// The statements whose predictions one generation holds at least.
const GENERATION_STATEMENTS: usize = 200_000;
/// Advice tries so many launches of a kernel. A generation holds all of that for a whole document,
/// or each edit would have all kernels analysed again.
const LAUNCHES_PER_KERNEL: usize = 3;
/// A longer document is not searched for calls after each edit.
const MAX_STATEMENTS_FOR_CALLERS: usize = 100_000;

#[derive(Default)]
pub struct Cache {
    generations: Mutex<Generations>,
    latest: Mutex<Arc<OfDocument>>,
}

/// What is looked up once for all kernels of a document.
#[derive(Default)]
struct OfDocument {
    document: Weak<Document>,
    variables: Arc<VariableIndex>,
    /// By the header of each device function.
    sole_callers: OnceLock<FxHashMap<usize, Function>>,
}

/// What is not asked for during a whole generation is dropped.
#[derive(Default)]
struct Generations {
    current: FxHashMap<u64, Arc<Predictions>>,
    previous: FxHashMap<u64, Arc<Predictions>>,
    statements: usize,
}

impl Cache {
    pub fn get(
        &self,
        document: &Arc<Document>,
        kernel: &Function,
        launch: &KnownLaunch,
    ) -> Option<Arc<Predictions>> {
        let module = self.variables(document);
        let key = key(kernel, &module, launch);
        let known = {
            let generations = self.generations.lock();
            generations
                .current
                .get(&key)
                .or(generations.previous.get(&key))?
                .clone()
        };
        let is_current = known
            .outside
            .iter()
            .all(|(name, was)| module.variable(name, kernel.statements.start) == *was)
            && known
                .callees
                .iter()
                .all(|callee| callee.is_current(document, kernel));
        is_current.then(|| self.keep(key, document, kernel, known))
    }

    pub fn get_or_predict(
        &self,
        document: &Arc<Document>,
        kernel: &Function,
        launch: &KnownLaunch,
    ) -> Arc<Predictions> {
        self.get(document, kernel, launch).unwrap_or_else(|| {
            let module = self.variables(document);
            self.keep(
                key(kernel, &module, launch),
                document,
                kernel,
                Arc::new(predict(kernel, &module, launch)),
            )
        })
    }

    /// The one kernel that reaches a device function.
    pub fn sole_caller(&self, document: &Arc<Document>, function: &Function) -> Option<Function> {
        if document.statement_count() > MAX_STATEMENTS_FOR_CALLERS {
            return None;
        }
        let known = self.of_document(document);
        known
            .sole_callers
            .get_or_init(|| sole_callers(document))
            .get(&function.statements.start)
            .cloned()
    }

    fn variables<'a>(&self, document: &'a Arc<Document>) -> Modules<'a> {
        Modules::with_index(document, self.of_document(document).variables.clone())
    }

    fn of_document(&self, document: &Arc<Document>) -> Arc<OfDocument> {
        let mut latest = self.latest.lock();
        let document = Arc::downgrade(document);
        if !latest.document.ptr_eq(&document) {
            *latest = Arc::new(OfDocument {
                document,
                ..OfDocument::default()
            });
        }
        latest.clone()
    }

    fn keep(
        &self,
        key: u64,
        document: &Document,
        kernel: &Function,
        predictions: Arc<Predictions>,
    ) -> Arc<Predictions> {
        let mut generations = self.generations.lock();
        let room = GENERATION_STATEMENTS.max(LAUNCHES_PER_KERNEL * document.statement_count());
        if generations.statements > room {
            *generations = Generations {
                previous: std::mem::take(&mut generations.current),
                ..Default::default()
            };
        }
        if generations
            .current
            .insert(key, predictions.clone())
            .is_none()
        {
            generations.statements += kernel.statements.len();
        }
        predictions
    }
}

fn key(kernel: &Function, module: &Modules, launch: &KnownLaunch) -> u64 {
    fingerprint((
        launch,
        text_hash(module.document, kernel),
        module.has_ldmatrix(kernel.statements.start),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lasts_until_the_kernel_what_it_names_or_the_launch_change() {
        let text = ".global .align 32 .b8 g[128];\n.func f() { ret; }\n.entry k() { ld.global.u32 a, [g]; call f; }";
        let cache = Cache::default();
        let document = Arc::new(Document::new(text));
        let first =
            cache.get_or_predict(&document, &document.functions()[1], &KnownLaunch::default());
        assert_eq!(first.by_statement[&2].figure(), Some(1.0));
        let is_kept = |text: &str, block| {
            let launch = &KnownLaunch {
                block,
                ..KnownLaunch::default()
            };
            let document = Arc::new(Document::new(text));
            cache
                .get(&document, document.functions().last().unwrap(), launch)
                .is_some()
        };
        assert!(is_kept(
            &format!(".entry other() {{ ret; }}\n{text} // moved"),
            None
        ));
        assert!(!is_kept(text, Some([64, 1, 1])));
        assert!(!is_kept(&text.replace("[g]", "[g+4]"), None));
        assert!(!is_kept(&text.replace("ret;", "exit;"), None));
        assert!(!is_kept(&text.replace("align 32", "align 4"), None));
    }

    #[test]
    fn holds_all_kernels_of_a_long_document() {
        let body = "a: ".repeat(GENERATION_STATEMENTS / 20);
        let text: String = (0..50)
            .map(|it| format!(".entry k{it}() {{ {body} exit {it}; }}"))
            .collect();
        let document = Arc::new(Document::new(&text));
        let cache = Cache::default();
        let launch = KnownLaunch::default();
        let module = cache.variables(&document);
        for kernel in document.functions() {
            cache.keep(
                key(kernel, &module, &launch),
                &document,
                kernel,
                Arc::default(),
            );
        }
        let is_kept = |kernel| cache.get(&document, kernel, &launch).is_some();
        assert!(document.functions().iter().all(is_kept));
    }
}
