//! The results of the last compiles, for a process that loads the same files again and again.
//!
//! The editor's loop keeps its own, and the command line asks only once, so this is off until
//! [`keep_results`] is called.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;

/// `fix` takes two for each candidate.
const MAX_RESULTS: usize = 128;

type Results = VecDeque<(u64, Arc<dyn Any + Send + Sync>)>;

/// The last to be used is last.
static RESULTS: Mutex<Option<Results>> = Mutex::new(None);

pub fn keep_results() {
    RESULTS.lock().get_or_insert_default();
}

/// What was made for the same key, if it still holds. Else this makes it.
pub(crate) fn reuse<T: Clone + Send + Sync + 'static>(
    key: impl Hash,
    holds: impl FnOnce(&T) -> bool,
    make: impl FnOnce() -> T,
) -> T {
    if RESULTS.lock().is_none() {
        return make();
    }
    let mut hasher = DefaultHasher::new();
    (TypeId::of::<T>(), key).hash(&mut hasher);
    let key = hasher.finish();
    let known = RESULTS
        .lock()
        .iter()
        .flatten()
        .find(|it| it.0 == key)
        .cloned();
    let known = known.and_then(|(_, result)| result.downcast::<T>().ok());
    let result = match known.filter(|it| holds(it)) {
        Some(result) => result,
        None => Arc::new(make()),
    };
    if let Some(results) = &mut *RESULTS.lock() {
        results.retain(|it| it.0 != key);
        results.push_back((key, result.clone()));
        if results.len() > MAX_RESULTS {
            results.pop_front();
        }
    }
    Arc::unwrap_or_clone(result)
}
