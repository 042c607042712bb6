//! Finds the PyTorch operator that launched a kernel: the innermost one around the launch call, on
//! its thread.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Caller;

/// A program repeats its step, so the start of a long trace is enough. These bound the memory to
/// about 40 MB.
const MAX_EVENTS: usize = 400_000;
const MAX_NAMES: usize = 20_000;
const MAX_NAME_BYTES: usize = 512;
const FOLLOWED_LAUNCHES: usize = 32;
const MAX_RANKS: usize = 64;
/// How many operators that have already ended are looked past for one that has not.
const MAX_SIBLINGS: usize = 1000;

#[derive(Default)]
pub struct Operators {
    spans: Vec<Span>,
    names: FxHashMap<Vec<u8>, usize>,
    calls: Vec<Call>,
    /// The correlation numbers of each kernel's first launches.
    launches: FxHashMap<usize, Vec<u64>>,
    /// By the kernel's name.
    generated_files: FxHashMap<Vec<u8>, String>,
}

struct Call {
    correlation: u64,
    thread: u64,
    start: u64,
}

struct Span {
    thread: u64,
    start: u64,
    end: u64,
    name: usize,
}

impl Operators {
    pub fn add_operator(&mut self, name: &[u8], thread: u64, start: u64, duration: u64) {
        if self.spans.len() == MAX_EVENTS {
            return;
        }
        let next = self.names.len();
        let name = match self.names.get(name) {
            Some(&known) => known,
            None if next < MAX_NAMES && name.len() <= MAX_NAME_BYTES => {
                *self.names.entry(name.into()).or_insert(next)
            }
            // It stays without a name, so that its launches are not given to the operator around
            // it.
            None => usize::MAX,
        };
        self.spans.push(Span {
            thread,
            start,
            end: start.saturating_add(duration),
            name,
        });
    }

    pub fn add_generated_file(&mut self, kernel: &[u8], file: &[u8]) {
        let has_room = self.generated_files.len() < MAX_NAMES
            && kernel.len().max(file.len()) <= MAX_NAME_BYTES;
        if has_room && !self.generated_files.contains_key(kernel) {
            self.generated_files
                .insert(kernel.into(), String::from_utf8_lossy(file).into_owned());
        }
    }

    pub fn add_call(&mut self, correlation: u64, thread: u64, start: u64) {
        if self.calls.len() < MAX_EVENTS {
            self.calls.push(Call {
                correlation,
                thread,
                start,
            });
        }
    }

    pub fn add_launch(&mut self, kernel: usize, correlation: u64) {
        let launches = self.launches.entry(kernel).or_default();
        if launches.len() < FOLLOWED_LAUNCHES {
            launches.push(correlation);
        }
    }

    /// `kernels` are the names, by their numbers.
    pub fn finish(mut self, kernels: &[String]) -> BTreeMap<String, Caller> {
        self.spans
            .sort_unstable_by_key(|span| (span.thread, span.start, std::cmp::Reverse(span.end)));
        self.calls.sort_unstable_by_key(|call| call.correlation);
        let names: FxHashMap<_, _> = self
            .names
            .iter()
            .map(|(name, &number)| (number, name))
            .collect();
        let mut callers = BTreeMap::new();
        for (number, kernel) in kernels.iter().enumerate() {
            let launches = self.launches.get(&number).into_iter().flatten();
            let operators: BTreeSet<_> = launches
                .filter_map(|&correlation| names.get(&self.operator_of(correlation)?))
                .collect();
            let operators = operators
                .into_iter()
                .map(|name| String::from_utf8_lossy(name).into_owned());
            // torch.compile names the operator as its kernel.
            let operators = operators.filter(|operator| operator != kernel).collect();
            let caller = Caller {
                operators,
                generated_file: self.generated_files.remove(kernel.as_bytes()),
                ..Caller::default()
            };
            if caller != Caller::default() {
                callers.insert(kernel.clone(), caller);
            }
        }
        callers
    }

    /// Each rank of a merged trace counts its calls from 1, so all with that number must agree.
    fn operator_of(&self, correlation: u64) -> Option<usize> {
        let first = self
            .calls
            .partition_point(|call| call.correlation < correlation);
        let calls = self.calls[first..].iter().take(MAX_RANKS);
        let mut operators = calls
            .take_while(|call| call.correlation == correlation)
            .map(|call| Some(self.around(call.thread, call.start)?.name));
        let operator = operators.next()?;
        if operators.all(|other| other == operator) {
            operator
        } else {
            None
        }
    }

    fn around(&self, thread: u64, time: u64) -> Option<&Span> {
        let started = &self.spans[..self
            .spans
            .partition_point(|span| (span.thread, span.start) <= (thread, time))];
        let on_thread = started
            .iter()
            .rev()
            .take_while(|span| span.thread == thread);
        on_thread.take(MAX_SIBLINGS).find(|span| span.end > time)
    }
}
