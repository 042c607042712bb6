//! One kernel of a trace: whose it is, what is said of it, and the command that records it.

use analysis::kernel::Kernel;
use analysis::occupancy::ADVICE_PERCENT;
use base::names;
use profiles::traces::{Caller, Trace, library_of};
use profiles::{function_name, shell_words};

use super::{Item, NextStep, Tunable};
use crate::words::{self, counted, duration, percent};

/// Starting a kernel takes the CPU a few microseconds, and more from Python.
pub const SHORT_KERNEL_NS: u64 = 10_000;
const NAME_CHARACTERS: usize = 70;

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Library(&'static str),
    Compiler(&'static str),
    /// Or a library's that is not known.
    User,
}

pub struct Timed<'a> {
    pub kernel: &'a Kernel,
    pub time_ns: u64,
    pub calls: u64,
    caller: Option<&'a Caller>,
}

impl<'a> Timed<'a> {
    pub fn new(kernel: &'a Kernel, trace: &'a Trace) -> Option<Self> {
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
            None if is_generated => Owner::Compiler("torch.compile"),
            None if self.caller.is_some_and(|it| it.is_written_by_xla) => Owner::Compiler("XLA"),
            None if is_built_in => Owner::Library("PyTorch"),
            None => Owner::User,
        }
    }

    pub fn library(&self) -> Option<&'static str> {
        if let Owner::Library(library) = self.owner() {
            Some(library)
        } else {
            None
        }
    }

    fn operators(&self) -> &[String] {
        self.caller.map_or(&[], |caller| &caller.operators)
    }

    pub fn is_short(&self) -> bool {
        self.time_ns / self.calls < SHORT_KERNEL_NS
    }

    pub fn item(&self, all: &[Timed]) -> Item {
        let (owner, whose) = match self.owner() {
            Owner::Library(library) => (library, format!("a library's ({library})")),
            Owner::Compiler(compiler) => (compiler, format!("written by {compiler}")),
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
        words::kernel_name(&self.kernel.name, NAME_CHARACTERS)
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

    pub fn next_step(&self, all: &[Timed]) -> NextStep {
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
        let printed = names::short_name(&self.kernel.name);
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

pub fn total_ns<'a>(kernels: impl IntoIterator<Item = &'a Timed<'a>>) -> u64 {
    kernels
        .into_iter()
        .map(|timed| timed.time_ns)
        .fold(0, u64::saturating_add)
}
