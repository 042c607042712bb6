//! The advice on a trace: which kernels hold the time, whether tuning one can pay, and how to
//! record it.

use std::borrow::Borrow;

use analysis::kernel::Kernel;
use analysis::occupancy::ADVICE_PERCENT;
use base::names;
use profiles::traces::{Activity, Caller, Trace, library_of};
use profiles::{function_name, shell_words};
use serde::Serialize;

use crate::program::Program;
use crate::words::{self, counted, duration, percent, share};

/// Kernels are named until they hold this much of all kernels' time.
const MOST_OF_THE_TIME: f64 = 0.8;
const MAX_KERNELS: usize = 5;
/// Below this the user's slowest kernel is not named after the libraries'.
const LEAST_SHARE: f64 = 0.01;
/// Starting a kernel takes the CPU a few microseconds, and more from Python.
const SHORT_KERNEL_NS: u64 = 10_000;
/// Of GPU time.
const NOTABLE_COPIES: f64 = 0.3;
const NAME_CHARACTERS: usize = 70;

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
#[derive(Serialize)]
pub struct Item {
    pub kind: &'static str,
    pub kernel: Option<String>,
    basis: &'static str,
    /// The library, `torch.compile` or `yours`.
    pub owner: Option<&'static str>,
    #[serde(skip)]
    pub title: String,
    /// For a kernel that its user can tune.
    #[serde(skip)]
    pub tunable: Option<Tunable>,
    pub message: String,
    pub cure: String,
}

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

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Library(&'static str),
    Compiler,
    /// Or a library's that is not known.
    User,
}

struct Timed<'a> {
    kernel: &'a Kernel,
    time_ns: u64,
    calls: u64,
    caller: Option<&'a Caller>,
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
        let findings = [
            trace.activity.and_then(idle),
            copies(trace.copy_ns, kernel_ns),
            short_kernels(&all),
        ];
        Some(Self {
            overview: format!("{count} took {} in {calls}.", duration(kernel_ns)),
            findings: findings.into_iter().flatten().collect(),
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

/// A parameter's type may have parentheses of its own.
fn without_parameters(printed: &str) -> &str {
    let mut depth = 0;
    let opens_list = |character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    };
    &printed[..printed
        .rfind(opens_list)
        .filter(|&at| at > 0 && printed.ends_with(')'))
        .unwrap_or(printed.len())]
}

fn total_ns<'a>(kernels: impl IntoIterator<Item = &'a Timed<'a>>) -> u64 {
    kernels
        .into_iter()
        .map(|timed| timed.time_ns)
        .fold(0, u64::saturating_add)
}

fn idle(Activity { busy_ns, span_ns }: Activity) -> Option<Item> {
    let busy = busy_ns as f64 / span_ns as f64;
    (busy < 0.5).then(|| {
        let message = format!(
            "A kernel or a copy ran for {} of the traced time, so no faster kernel can save more than that.",
            share(busy)
        );
        let cure = "If the trace holds the start or the warm-up, trace later steps alone. Else look at the CPU: the \
            data loader, waits such as .item(), and many small launches, which a CUDA graph joins.";
        Item::finding("gpu-idle", "The GPU is mostly idle", message, cure)
    })
}

fn copies(copy_ns: u64, kernel_ns: u64) -> Option<Item> {
    let part = copy_ns as f64 / (copy_ns as f64 + kernel_ns as f64);
    (part >= NOTABLE_COPIES).then(|| {
        let message = format!("Copies and fills took {}, which is {} of GPU time.", duration(copy_ns), share(part));
        let cure = "If the trace holds the loading of a model, trace later steps alone. Else keep data on the GPU \
            between steps, and copy from pinned memory on a stream of its own.";
        Item::finding("copies", "Much of the time is in copies", message, cure)
    })
}

fn short_kernels(all: &[Timed]) -> Option<Item> {
    let part = total_ns(all.iter().filter(|timed| timed.is_short())) as f64 / total_ns(all) as f64;
    (part > 0.5).then(|| {
        let message = format!(
            "{} of the kernels' time is in those that take under {} a call. Launching one costs about as much.",
            share(part),
            duration(SHORT_KERNEL_NS)
        );
        let cure = "Give each launch more work, fuse neighbouring kernels, or replay them as a CUDA graph.";
        Item::finding("short-kernels", "The kernels are too short to be worth tuning", message, cure)
    })
}

impl Item {
    fn finding(kind: &'static str, title: &str, message: String, cure: &str) -> Self {
        Self {
            kind,
            kernel: None,
            basis: "measured",
            owner: None,
            title: title.into(),
            tunable: None,
            message,
            cure: cure.into(),
        }
    }
}

impl<'a> Timed<'a> {
    fn new(kernel: &'a Kernel, trace: &'a Trace) -> Option<Self> {
        let time_ns = kernel.facts.timing.total_time_ns?;
        let calls = kernel.facts.timing.calls.unwrap_or(1).max(1);
        Some(Self {
            kernel,
            time_ns,
            calls,
            caller: trace.callers.get(&*kernel.name),
        })
    }

    fn owner(&self) -> Owner {
        let name = &*self.kernel.name;
        let is_generated = ["poi", "red", "per", "tem", "for", "spl"]
            .iter()
            .any(|kind| {
                name.strip_prefix("triton_")
                    .and_then(|rest| rest.strip_prefix(kind))
                    .is_some_and(|it| it.starts_with('_'))
            });
        let is_built_in = !self.operators().is_empty()
            && self.operators().iter().all(|it| it.starts_with("aten::"));
        match library_of(name) {
            Some(library) => Owner::Library(library),
            None if is_generated => Owner::Compiler,
            None if is_built_in => Owner::Library("PyTorch"),
            None => Owner::User,
        }
    }

    fn library(&self) -> Option<&'static str> {
        if let Owner::Library(library) = self.owner() {
            Some(library)
        } else {
            None
        }
    }

    fn operators(&self) -> &[String] {
        self.caller.map_or(&[], |caller| &caller.operators)
    }

    fn is_short(&self) -> bool {
        self.time_ns / self.calls < SHORT_KERNEL_NS
    }

    fn item(&self, all: &[Timed]) -> Item {
        let (owner, whose) = match self.owner() {
            Owner::Library(library) => (library, format!("a library's ({library})")),
            Owner::Compiler => ("torch.compile", "written by torch.compile".into()),
            Owner::User => ("yours", "yours".into()),
        };
        let cure = match self.owner() {
            _ if self.is_short() => {
                "It is too short to tune. Launch it less often, or fuse it with its neighbours."
                    .into()
            }
            Owner::Library("NCCL") => {
                "It also waits for the other GPUs. Look for the slowest of them.".into()
            }
            Owner::Library(_) => {
                "You cannot edit it. Change the call: its types, shapes, layout or number.".into()
            }
            _ => format!("Record its lines with `{}`.", self.command(all)),
        };
        let part = self
            .kernel
            .facts
            .timing
            .time_share_percent
            .map(|part| format!("{} of GPU time, ", percent(part)));
        Item {
            kind: "hot-kernel",
            kernel: Some(self.kernel.name.to_string()),
            basis: "measured",
            owner: Some(owner),
            title: format!("{}: {}{whose}", self.short_name(), part.unwrap_or_default()),
            tunable: (self.library().is_none() && !self.is_short()).then(|| Tunable {
                function: self.function(),
                exact_name: self.shortest_name(all).0,
            }),
            message: self.sentences().join(" "),
            cure,
        }
    }

    fn short_name(&self) -> String {
        words::kernel_name(
            without_parameters(self.kernel.name.trim_start_matches("void ")),
            NAME_CHARACTERS,
        )
    }

    fn sentences(&self) -> Vec<String> {
        let facts = &self.kernel.facts;
        let each = match facts
            .timing
            .min_time_ns
            .zip(facts.timing.max_time_ns)
            .map(|(min, max)| (duration(min), duration(max)))
        {
            _ if self.calls == 1 => String::new(),
            Some((min, max)) if min != max => format!(" of {min} to {max}"),
            _ => format!(" of {} on average", duration(self.time_ns / self.calls)),
        };
        let mut sentences = vec![format!(
            "It took {} in {}{each}.",
            duration(self.time_ns),
            counted(self.calls, "call")
        )];
        if !self.operators().is_empty() {
            sentences.push(format!(
                "It is launched from {}.",
                words::list(self.operators().iter().take(3))
            ));
        }
        if let Some(file) = self
            .caller
            .and_then(|caller| caller.generated_file.as_ref())
        {
            sentences.push(format!("Its source is {file} on the machine that ran it."));
        }
        if let Some((blocks, sms)) = facts
            .launch
            .grid_blocks
            .zip(facts.launch.sm_count)
            .filter(|&(blocks, sms)| blocks < sms.into())
        {
            sentences.push(format!(
                "Its longest launch has {} for {sms} SMs.",
                counted(blocks, "block")
            ));
        }
        // A library's kernels trade occupancy for registers on purpose.
        let is_low =
            |it: &&base::Occupancy| it.percent < ADVICE_PERCENT && self.library().is_none();
        if let Some(occupancy) = facts.launch.occupancy.as_ref().filter(is_low) {
            let level = percent(occupancy.percent);
            let limiters = words::limiters(&occupancy.limiters);
            sentences.push(format!(
                "Its occupancy is at most {level}, limited by {limiters}."
            ));
        }
        sentences
    }

    fn next_step(&self, all: &[Timed]) -> NextStep {
        let name = self.short_name();
        let purpose = match self.library() {
            None => format!(
                "To find the slow lines of {name}, put your program's command in place of COMMAND:"
            ),
            Some(_) => format!(
                "No kernel of your own holds much time. A library's has no lines, but this tells what limits {name}:"
            ),
        };
        NextStep {
            purpose,
            command: self.command(all),
        }
    }

    fn function(&self) -> String {
        let printed = names::qualified_name(&self.kernel.name);
        function_name(&printed).0.to_string()
    }

    /// The one that catches this kernel alone, and whether it does so only as a whole name.
    fn shortest_name(&self, all: &[Timed]) -> (String, bool) {
        let own = self.function();
        let others = all
            .iter()
            .filter(|other| other.kernel.name != self.kernel.name)
            .map(Timed::function);
        let rivals: Vec<_> = others.filter(|other| other.contains(&own)).collect();
        let name = if rivals.contains(&own) || own.is_empty() {
            self.kernel.name.to_string()
        } else {
            own
        };
        (name, !rivals.is_empty())
    }

    fn command(&self, all: &[Timed]) -> String {
        let (name, must_be_exact) = self.shortest_name(all);
        shell_words(
            ["ptx-lsp", "profile", "--kernel", &name]
                .into_iter()
                .chain(must_be_exact.then_some("--exact"))
                .chain(["--", "COMMAND"]),
        )
    }
}

#[cfg(test)]
mod tests {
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
                generated_file: None,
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
