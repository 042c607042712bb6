//! The advice on a trace: which kernels hold the time, whether tuning one can pay, and how to
//! record it.

mod findings;
mod timed;

use std::borrow::Borrow;

use analysis::kernel::Kernel;
use profiles::traces::Trace;
use schemars::JsonSchema;
use serde::Serialize;

use self::timed::{Timed, total_ns};
use crate::program::Program;
use crate::words::{counted, duration};

/// Kernels are named until they hold this much of all kernels' time.
const MOST_OF_THE_TIME: f64 = 0.8;
const MAX_KERNELS: usize = 5;
/// Below this the user's slowest kernel is not named after the libraries'.
const LEAST_SHARE: f64 = 0.01;

pub struct TraceAdvice {
    /// One sentence on the whole.
    pub overview: String,
    /// What keeps a faster kernel from making a faster program.
    pub findings: Vec<Item>,
    /// The slowest first.
    pub kernels: Vec<Item>,
    pub next_step: NextStep,
}

/// With the fields of any other advice.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Item {
    pub kind: &'static str,
    pub kernel: Option<String>,
    basis: &'static str,
    /// The library, `torch.compile`, `XLA` or `yours`.
    pub owner: Option<&'static str>,
    #[serde(skip)]
    pub title: String,
    /// For a kernel that its user can tune.
    #[serde(skip)]
    pub tunable: Option<Tunable>,
    pub message: String,
    pub cure: String,
}

#[derive(Clone)]
pub struct Tunable {
    /// As its source names it.
    pub function: String,
    /// As `profile --exact --kernel` takes it.
    pub exact_name: String,
}

pub struct NextStep {
    pub purpose: String,
    pub command: String,
}

impl TraceAdvice {
    /// `None` unless the program is a trace, or a profiler's summary of one. `only` is the name of one kernel.
    pub fn new(program: &Program, only: Option<&str>, limit: usize) -> Option<Self> {
        let profiles = || {
            program
                .profiles
                .iter()
                .map(|candidate| &candidate.recording.profile)
        };
        let has_shares = program
            .loose_kernels
            .iter()
            .any(|kernel| kernel.facts.timing.time_share_percent.is_some());
        if !has_shares || !program.texts.is_empty() {
            return None;
        }
        let trace = profiles().find_map(|profile| profile.trace.as_ref());
        Self::of_kernels(
            &program.loose_kernels,
            trace.unwrap_or(&Trace::default()),
            only,
            limit,
        )
    }

    fn of_kernels(
        kernels: &[impl Borrow<Kernel>],
        trace: &Trace,
        only: Option<&str>,
        limit: usize,
    ) -> Option<Self> {
        let mut all: Vec<_> = kernels
            .iter()
            .filter_map(|kernel| Timed::new(kernel.borrow(), trace))
            .collect();
        all.sort_by_key(|timed| std::cmp::Reverse(timed.time_ns));
        let kernel_ns = total_ns(&all);
        let mut named = match only {
            Some(name) => all
                .iter()
                .filter(|timed| *timed.kernel.name == *name)
                .collect(),
            None => worth_naming(&all),
        };
        named.truncate(limit.max(1));
        let first = named
            .iter()
            .find(|timed| timed.library().is_none())
            .or(named.first())?;

        let launches = all
            .iter()
            .map(|timed| timed.calls)
            .fold(0, u64::saturating_add);
        let count = counted(all.len() as u64, "kernel");
        let calls = counted(launches, "call");
        Some(Self {
            overview: format!("{count} took {} in {calls}.", duration(kernel_ns)),
            findings: findings::of(trace, &all),
            kernels: named.iter().map(|timed| timed.item(&all)).collect(),
            next_step: first.next_step(&all),
        })
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.findings.iter().chain(&self.kernels)
    }
}

/// The few that hold most of the time, and the slowest that the user can edit.
fn worth_naming<'a>(all: &'a [Timed]) -> Vec<&'a Timed<'a>> {
    let kernel_ns = total_ns(all) as f64;
    let holds_most =
        |count: &usize| total_ns(&all[..*count]) as f64 >= MOST_OF_THE_TIME * kernel_ns;
    let most = all.len().min(MAX_KERNELS);
    let (first, rest) = all.split_at((1..most).find(holds_most).unwrap_or(most));
    let has_own = first.iter().any(|timed| timed.library().is_none());
    let notable = rest
        .iter()
        .take_while(|timed| !has_own && timed.time_ns as f64 >= LEAST_SHARE * kernel_ns);
    first
        .iter()
        .chain(notable.filter(|timed| timed.library().is_none()).take(1))
        .collect()
}

#[cfg(test)]
mod tests {
    use profiles::traces::{Activity, Caller};
    use profiles::{Facts, TimingFacts};

    use super::*;

    /// From made-up names, calls and microseconds.
    fn advice(kernels: &[(&str, u64, u64)], trace: &Trace) -> TraceAdvice {
        let kernel = |&(name, calls, time): &(&str, u64, u64)| Kernel {
            name: name.into(),
            facts: Facts {
                timing: TimingFacts {
                    calls: Some(calls),
                    total_time_ns: Some(1000 * time),
                    ..TimingFacts::default()
                },
                ..Facts::default()
            },
            ..Kernel::default()
        };
        TraceAdvice::of_kernels(
            &kernels.iter().map(kernel).collect::<Vec<_>>(),
            trace,
            None,
            10,
        )
        .unwrap()
    }

    fn owners(advice: &TraceAdvice) -> Vec<&str> {
        advice
            .kernels
            .iter()
            .filter_map(|item| item.owner)
            .collect()
    }

    #[test]
    fn the_few_that_hold_the_time_are_named_and_then_the_users_slowest() {
        let kernels = [
            ("blur", 1, 20),
            ("nvjet_a", 1, 600),
            ("at::b", 1, 300),
            ("at::c", 1, 50),
            ("edge", 1, 15),
        ];
        let found = advice(&kernels, &Trace::default());
        assert_eq!(owners(&found), ["cuBLAS", "PyTorch", "yours"]);
        assert_eq!(
            found.next_step.command,
            "ptx-lsp profile --kernel blur -- COMMAND"
        );
        let found = advice(&[("nvjet_a", 1, 6000), ("blur", 1, 20)], &Trace::default());
        assert!(owners(&found) == ["cuBLAS"] && found.next_step.purpose.contains("has no lines"));
    }

    #[test]
    fn the_operator_tells_a_library_that_the_name_does_not() {
        let owner = |operator: &str| {
            let caller = Caller {
                operators: vec![operator.into()],
                ..Caller::default()
            };
            let trace = Trace {
                callers: [("odd".into(), caller)].into(),
                ..Trace::default()
            };
            advice(&[("odd", 1, 50)], &trace).kernels[0].owner.unwrap()
        };
        assert_eq!(
            [owner("aten::sort"), owner("mine::sort")],
            ["PyTorch", "yours"]
        );
    }

    #[test]
    fn the_command_catches_that_kernel_alone() {
        let command = |first, other| {
            advice(&[(first, 1, 900), (other, 1, 1)], &Trace::default())
                .next_step
                .command
        };
        assert!(command("_ZN2ns4blurEPf", "edge").contains("--kernel blur -- "));
        assert!(command("fused_1", "fused_10").contains("--kernel fused_1 --exact -- "));
        assert!(
            command("void tile<64>(int*)", "void tile<32>(int*)")
                .contains("--kernel 'void tile<64>(int*)' --exact")
        );
    }

    #[test]
    fn idle_time_copies_and_short_kernels_are_told_only_where_they_matter() {
        let kinds = |calls, busy_ns, copy_ns| {
            let trace = Trace {
                activity: Some(Activity {
                    busy_ns,
                    span_ns: 100,
                }),
                copy_ns,
                ..Trace::default()
            };
            advice(&[("blur", calls, 100)], &trace)
                .findings
                .iter()
                .map(|item| item.kind)
                .collect::<Vec<_>>()
        };
        assert!(kinds(10, 50, 40_000).is_empty());
        assert_eq!(
            kinds(11, 49, 45_000),
            ["gpu-idle", "copies", "short-kernels"]
        );
    }
}
