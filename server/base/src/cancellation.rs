//! Stops work that nobody waits for any more.
//!
//! Work runs inside [`Token::run`], and the document calls [`checkpoint`] whenever it is asked for
//! a chunk. A cancelled checkpoint unwinds to `run`, so no feature needs to pass a flag along.
//! Work that sleeps, as on a child process, has itself woken through [`on_cancel`].

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

thread_local! {
    static CURRENT: RefCell<Token> = RefCell::default();
}

#[derive(Clone, Default)]
pub struct Token(Arc<State>);

#[derive(Default)]
struct State {
    is_cancelled: AtomicBool,
    wakers: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

/// Cancels its token when it is dropped.
#[derive(Default)]
pub struct Guard(Token);

/// Why work gave no result.
#[derive(Debug, PartialEq)]
pub enum Stopped {
    Cancelled,
    /// With the panic's message.
    Panicked(String),
}

struct Unwinding;

impl Token {
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> Result<T, Stopped> {
        let outer = CURRENT.replace(self.clone());
        let result = catch_unwind(AssertUnwindSafe(|| {
            checkpoint();
            work()
        }));
        CURRENT.set(outer);
        result.map_err(|payload| {
            if payload.is::<Unwinding>() {
                return Stopped::Cancelled;
            }
            let message = payload
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(payload.downcast_ref().copied());
            Stopped::Panicked(message.unwrap_or("it panicked").into())
        })
    }
}

impl Guard {
    pub fn token(&self) -> Token {
        self.0.clone()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let state = &self.0.0;
        state.is_cancelled.store(true, Ordering::Relaxed);
        let wakers = std::mem::take(&mut *state.wakers.lock().unwrap());
        for wake in wakers {
            wake();
        }
    }
}

pub fn checkpoint() {
    if CURRENT.with_borrow(|token| token.0.is_cancelled.load(Ordering::Relaxed)) {
        resume_unwind(Box::new(Unwinding));
    }
}

/// Calls `wake` from the cancelling thread if this thread's work is cancelled later. Work that is
/// cancelled already stops here.
pub fn on_cancel(wake: impl FnOnce() + Send + 'static) {
    CURRENT.with_borrow(|token| token.0.wakers.lock().unwrap().push(Box::new(wake)));
    checkpoint();
}

/// For one round of a background task, which must go on after a panic.
pub fn surviving<T>(task: &str, work: impl FnOnce() -> T) -> Result<T, String> {
    Token::default().run(work).map_err(|stopped| {
        let cause = match stopped {
            Stopped::Panicked(message) => message,
            Stopped::Cancelled => "it was cancelled".into(),
        };
        tracing::error!("{task} failed: {cause}");
        cause
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_at_its_first_checkpoint_after_its_guard_is_dropped() {
        let guard = Guard::default();
        let mut passed = 0;
        let result = guard.token().run(|| {
            checkpoint();
            passed += 1;
            drop(guard);
            checkpoint();
            passed += 1;
        });
        assert_eq!((result, passed), (Err(Stopped::Cancelled), 1));
        // Later work on the thread goes on.
        checkpoint();
    }

    #[test]
    fn a_task_survives_a_panic_and_learns_its_message() {
        assert_eq!(
            surviving::<()>("watching", || panic!("row {}", 7)),
            Err("row 7".into())
        );
        assert_eq!(surviving("watching", || 1), Ok(1));
    }
}
