//! The output of `ptxas -v`, wherever it stands in other text.

use std::cell::Cell;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::LazyLock;

use base::Arch;
use regex::{Captures, Regex};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::remarks::{self, Remarks};
use super::warnings::{self, Warning};
use super::{Build, INTERLEAVED, ITEMS, QUOTE, SYMBOL, amount};
use crate::{CompilerWarning, Format, KernelRecord, Profile};

pub const FORMAT: Format = Format::of_log("ptxas", "ptxas log");

/// More than any build runs at once. Older announcements are of builds that failed.
const MAX_OPEN_KERNELS: usize = 1024;
/// For one kernel. A warning that names none is copied to all.
const MAX_WARNINGS: usize = 16;

static TELLING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"ptxas[\s:]+info[\s:]+Used\s+[0-9]+\s+registers").unwrap());
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let messages = [
        &format!(
            r"Compiling\s+entry\s+function\s+{QUOTE}(?<entry>{SYMBOL}){QUOTE}(?:\s+for\s+{QUOTE}(?<arch>sm_[0-9]+[a-z]?))?"
        ),
        &format!(r"Function\s+properties\s+for\s+(?<function>{SYMBOL})"),
        r"(?<stack>[0-9]+)\s+bytes\s+stack\s+frame,\s*(?<stores>[0-9]+)\s+bytes\s+spill\s+stores,\s*(?<loads>[0-9]+)",
        &format!(r"Used\s+(?<registers>[0-9]+)\s+registers(?<items>{ITEMS})"),
        r"(?<module>[0-9]\s+bytes\s+gmem)",
        &format!("(?<warning>{})", warnings::STARTS),
    ];
    Regex::new(&messages.join("|")).unwrap()
});

/// A source or its object, as a command or a build tool's progress names it.
static COMPILED_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w/\\.-]+\.cu(?:\.o|\.obj)?(?:[\s\x22']|$)").unwrap());

pub fn recognises(text: &str) -> bool {
    TELLING.is_match(text) || remarks::warns_of_spills(text)
}

pub fn read(text: &str) -> Profile {
    let mut jobs = FxHashMap::<&str, Job>::default();
    let mut builds = Vec::new();
    let mut remarks = Remarks::new(text);
    let mut files = COMPILED_FILE.find_iter(text).peekable();
    let mut file = None;
    for message in MESSAGE.captures_iter(text) {
        while let Some(named) = files.next_if(|it| it.start() < message.get_match().start()) {
            file = Some(FxBuildHasher.hash_one(named.as_str().trim_end()));
        }
        let job = jobs
            .entry(job_of(&text[..message.get_match().start()]))
            .or_default();
        job.file = file;
        match message.name("warning") {
            Some(start) => job.warn(warnings::read(text, start.start())),
            None if message.name("module").is_some() => job.start_module(),
            None => {
                if let Some(mut built) = job.read(&message) {
                    remarks.apply(&mut built.record, message.get_match().start());
                    builds.push(built);
                }
            }
        }
    }
    let builds = if builds.is_empty() {
        let records = remarks::spilling_kernels(text).into_iter();
        records.map(|record| Build { record, origin: 0 }).collect()
    } else {
        builds.into_iter().map(Built::finish).collect()
    };
    super::last_builds(FORMAT, builds)
}

/// The number in MSBuild's `3>` at the start of the last line, which tells parallel projects apart.
fn job_of(before: &str) -> &str {
    let line = before
        .bytes()
        .rev()
        .take(200)
        .position(|byte| byte == b'\n')
        .map(|at| &before[before.len() - at..]);
    let prefix = line
        .or((before.len() < 200).then_some(before))
        .and_then(|line| line.trim_start().split_once('>'));
    prefix
        .map(|(job, _)| job)
        .filter(|job| job.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or("")
}

/// The `Used` line names no kernel, so it goes to the one that has waited longest.
#[derive(Default)]
struct Job {
    open: VecDeque<Open>,
    /// Functions whose stack and spills are still to come, device functions too.
    described: VecDeque<String>,
    /// The last function described that was not announced, as in an excerpt that starts too late.
    unannounced: Option<KernelRecord>,
    /// ptxas prints a module's warnings before anything else about it.
    early_warnings: Vec<Warning>,
    module: Rc<Module>,
    /// A hash of the last file that the log has named.
    file: Option<u64>,
}

/// One run of ptxas.
#[derive(Default)]
struct Module {
    /// By the function that they name.
    warnings: FxHashMap<Option<String>, Vec<CompilerWarning>>,
    kernels: Cell<usize>,
    file: Option<u64>,
    /// The sum of the hashes of its kernels' names, which tells apart files that are not named.
    names: Cell<u64>,
}

struct Built {
    record: KernelRecord,
    module: Rc<Module>,
}

impl Built {
    fn finish(self) -> Build {
        let Self { mut record, module } = self;
        let naming = |function| {
            module
                .warnings
                .get(&function)
                .into_iter()
                .flatten()
                .take(MAX_WARNINGS)
                .cloned()
        };
        let is_certain = module.kernels.get() == 1;
        let unnamed = naming(None).map(|warning| CompilerWarning {
            is_certain,
            ..warning
        });
        record
            .facts
            .resources
            .compiler_warnings
            .extend(naming(Some(record.name.clone())).chain(unnamed));
        record.facts.resources.compiler_warnings.dedup();
        let origin = FxBuildHasher.hash_one((module.file, module.names.get()));
        Build { record, origin }
    }
}

struct Open {
    record: KernelRecord,
    module: Rc<Module>,
    described: bool,
    doubtful: bool,
}

impl Job {
    /// Some versions warn while they compile a kernel.
    fn warn(&mut self, Warning { function, warning }: Warning) {
        let is_sole = self.open.len() == 1;
        let is_about = |open: &&mut Open| {
            function
                .as_ref()
                .map_or(is_sole, |name| *name == open.record.name)
        };
        match self.open.iter_mut().rev().find(is_about) {
            Some(open) => open
                .record
                .facts
                .resources
                .compiler_warnings
                .push(CompilerWarning {
                    is_certain: true,
                    ..warning
                }),
            None => self.early_warnings.push(Warning { function, warning }),
        }
    }

    fn start_module(&mut self) {
        let mut module = Module {
            file: self.file,
            ..Module::default()
        };
        for Warning { function, warning } in self.early_warnings.drain(..) {
            module.warnings.entry(function).or_default().push(warning);
        }
        self.module = Rc::new(module);
    }

    fn read(&mut self, message: &Captures) -> Option<Built> {
        let part = |name| message.name(name).map(|part| part.as_str());
        let number = |name| part(name)?.parse::<u64>().ok();
        if let Some(name) = part("entry") {
            if self.open.len() == MAX_OPEN_KERNELS {
                self.open.pop_front();
            }
            let record = KernelRecord {
                name: name.into(),
                arch: part("arch").and_then(Arch::from_name),
                ..Default::default()
            };
            // An excerpt may lack the line that starts a module.
            if !self.early_warnings.is_empty() {
                self.start_module();
            }
            let names = &self.module.names;
            names.set(names.get().wrapping_add(FxBuildHasher.hash_one(name)));
            self.module.kernels.set(self.module.kernels.get() + 1);
            self.open.push_back(Open {
                record,
                module: self.module.clone(),
                described: false,
                doubtful: false,
            });
        } else if let Some(name) = part("function") {
            match self
                .open
                .iter_mut()
                .find(|open| !open.described && open.record.name == name)
            {
                Some(open) => open.described = true,
                None => {
                    self.unannounced = Some(KernelRecord {
                        name: name.into(),
                        ..Default::default()
                    })
                }
            }
            self.described.push_back(name.into());
        } else if let Some(items) = part("items") {
            let Built { mut record, module } = self.close()?;
            record.facts.resources.registers = part("registers")?.parse().ok();
            record.facts.resources.shared_bytes = Some(amount(items, "smem").unwrap_or(0));
            record.facts.resources.cumulative_stack_bytes = amount(items, "cumulative");
            record.facts.resources.barriers =
                amount(items, "barriers").and_then(|barriers| barriers.try_into().ok());
            return Some(Built { record, module });
        } else {
            let name = self.described.pop_front()?;
            let open = self
                .open
                .iter_mut()
                .filter(|open| open.described)
                .map(|open| &mut open.record);
            let mut waiting = open.chain(&mut self.unannounced);
            let facts = &mut waiting
                .find(|record| record.name == name && record.facts.resources.stack_bytes.is_none())?
                .facts;
            facts.resources.stack_bytes = number("stack");
            facts.resources.spill_store_bytes = number("stores");
            facts.resources.spill_load_bytes = number("loads");
        }
        None
    }

    /// A kernel's properties come before its `Used` line, except before sm_20, where there are
    /// none.
    fn close(&mut self) -> Option<Built> {
        let unannounced = self.unannounced.take().map(|record| Built {
            record,
            module: Rc::default(),
        });
        let any_described = self.open.iter().any(|open| open.described);
        let candidate = |open: &Open| open.described || !any_described;
        if self.open.iter().filter(|open| candidate(open)).count() > 1 {
            self.open
                .iter_mut()
                .filter(|open| candidate(open))
                .for_each(|open| open.doubtful = true);
        }
        let Some(place) = self.open.iter().position(candidate) else {
            return unannounced;
        };
        let Open {
            mut record,
            module,
            doubtful,
            ..
        } = self.open.remove(place)?;
        if doubtful {
            record.notes.push(INTERLEAVED.into());
        }
        if self.open.is_empty() {
            self.described.clear();
        }
        Some(Built { record, module })
    }
}
