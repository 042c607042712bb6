//! The models of a PTX text's kernels, and which of them still hold after edits.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;

use ptx::{Document, Function};
use rustc_hash::FxHasher;

use super::{KernelModel, Outcome};

#[derive(Default)]
pub struct Estimates(Vec<Estimated>);

struct Estimated {
    kernel: Arc<str>,
    /// The entry and the functions that it ran, each with a hash of its statements.
    functions: Vec<(Range<usize>, u64)>,
    outcome: Outcome,
}

impl Estimates {
    pub fn add(&mut self, document: &Document, entry: &Function, outcome: Outcome) {
        self.0.push(Estimated::new(document, entry, outcome));
    }

    /// `None` once the kernel has been edited or moved.
    pub fn of(&self, document: &Document, entry: &Function) -> Option<&Outcome> {
        let mut all = self.0.iter();
        let found =
            all.find(|it| it.functions[0].0 == entry.statements && it.kernel == entry.name)?;
        found.is_current(document).then_some(&found.outcome)
    }

    /// Of one entry or of all, those with costs among these statements.
    pub fn within<'a>(
        &'a self,
        document: &'a Document,
        statements: Range<usize>,
        entry: Option<&'a Function>,
    ) -> impl Iterator<Item = (Function, &'a KernelModel)> {
        self.0.iter().filter_map(move |it| {
            let model = it.outcome.as_deref().ok()?;
            model.lines.range(statements.clone()).next()?;
            let is_wanted = entry.is_none_or(|entry| entry.statements == it.functions[0].0);
            if !is_wanted || !it.is_current(document) {
                return None;
            }
            Some((document.function_at(it.functions[0].0.start)?, model))
        })
    }

    /// Whether both hold the very same models.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Estimated, &Estimated)| match (&a.outcome, &b.outcome) {
            (Ok(a), Ok(b)) => Arc::ptr_eq(a, b),
            (a, b) => a.as_ref().err() == b.as_ref().err(),
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_same)
    }
}

impl Estimated {
    fn new(document: &Document, entry: &Function, outcome: Outcome) -> Self {
        let mut ranges = vec![entry.statements.clone()];
        for statement in outcome.iter().flat_map(|model| model.lines.keys()) {
            if !ranges.iter().any(|range| range.contains(statement)) {
                ranges.extend(document.function_at(*statement).map(|it| it.statements));
            }
        }
        let hashed = |range: Range<usize>| (range.clone(), hash_of(document, range));
        Self {
            kernel: entry.name.clone(),
            functions: ranges.into_iter().map(hashed).collect(),
            outcome,
        }
    }

    fn is_current(&self, document: &Document) -> bool {
        self.functions.iter().all(|(range, hash)| {
            range.end <= document.statement_count() && hash_of(document, range.clone()) == *hash
        })
    }
}

pub fn hash_of(document: &Document, statements: Range<usize>) -> u64 {
    let mut hasher = FxHasher::default();
    for statement in document.statements(statements) {
        hasher.write_u64(statement.hash());
    }
    hasher.finish()
}
