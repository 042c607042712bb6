//! Bugs in kernels as diagnostics: those that a dry run finds, and launches that will be refused.

mod left_out;
mod places;
mod run;
mod site;
mod witness;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use analysis::compilation::Freshness;
use analysis::kernel::{Kernel, Refusal};
use base::{Line, SourceChain};
use model::checks::Bug;
use model::launch::Assumption;
use ptx::Function;
use ropey::Rope;

use self::left_out::{LeftOut, Reason};
use self::places::Namer;
pub use self::run::{Cache, Runs, is_large};
use self::run::{Outcome, Runner, Skipped};
use self::site::Site;
use self::witness::{Witness, code_name};
use crate::advice::{cures, messages};
use crate::compiled::Instance;
use crate::diagnostic::{Diagnostic, MAX_DIAGNOSTICS, Related, Severity};
use crate::program::{Program, Text};
use crate::projection::hint::mark;
use crate::source::lines::SourceLines;
use crate::{estimate_words, launch_choice, words};

const LAUNCH: &str = "launch";
/// In one kernel. Unrolled PTX repeats one bug on many lines.
const MAX_OF_ONE_CODE: usize = 20;

#[derive(Default)]
pub struct Bugs {
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    left_out: LeftOut,
}

pub fn in_ptx(program: &Program, cache: &Cache, runs: Runs) -> Bugs {
    let sites = program.texts.iter().flat_map(|text| {
        text.entries().map(move |entry| Site {
            text,
            entry,
            shown: text.view.document.rope(),
            instance: None,
        })
    });
    Bugs::find(sites, Runner::new(cache, runs))
}

pub fn in_source(program: &Program, lines: &SourceLines, cache: &Cache, runs: Runs) -> Bugs {
    let sites = lines.instances.iter().map(|instance| Site {
        text: &program.texts[instance.text],
        entry: &instance.entry,
        shown: &lines.text,
        instance: Some(instance),
    });
    let mut bugs = Bugs::find(sites, Runner::new(cache, runs));
    let measured = program.texts.iter().filter(|text| text.compiled.is_none());
    for entry in measured.flat_map(|text| text.entries()) {
        bugs.left_out.add(Reason::Measured, &entry.name);
    }
    bugs
}

/// Those of one kernel. They stand in the source where it was compiled from `lines`, and else in
/// its PTX. This also gives the text that they count in.
pub fn in_kernel<'a>(
    text: &'a Text,
    entry: &'a Function,
    lines: Option<&'a SourceLines>,
) -> (Bugs, &'a Rope) {
    let is_own = |it: &&Instance| Arc::ptr_eq(&it.view, &text.view) && it.entry == *entry;
    let instance = lines.and_then(|lines| lines.instances.iter().find(is_own));
    let shown = match lines.zip(instance) {
        Some((lines, _)) => &lines.text,
        None => text.view.document.rope(),
    };
    let site = Site {
        text,
        entry,
        shown,
        instance,
    };
    let bugs = Bugs::find(
        [site].into_iter(),
        Runner::new(&Cache::default(), Runs::Thorough),
    );
    (bugs, shown)
}

impl Bugs {
    /// What was not checked, and why.
    pub fn notes(&self, file: &Path) -> Vec<String> {
        self.left_out.notes(file)
    }

    fn find<'a>(sites: impl Iterator<Item = Site<'a>>, mut runner: Runner) -> Self {
        let mut bugs = Self::default();
        for site in sites.filter(|site| site.entry.is_closed) {
            let Site { text, entry, .. } = site;
            if !runner.admits(&text.view.document, entry) {
                bugs.left_out.add(Reason::FileTooLarge, &entry.name);
                continue;
            }
            let kernel = text.view.kernel(entry);
            if let Some(refusal) = refusal(&site, &kernel) {
                bugs.add(refused(&site, &kernel, &refusal));
            }
            match runner.check(text, entry, &kernel) {
                Ok(outcome) => bugs.add_outcome(&site, &kernel, &outcome),
                Err(Skipped::TooMuchWork) => bugs.left_out.add(Reason::FileTooLarge, &entry.name),
                Err(Skipped::Broken) => {}
            }
        }
        bugs.diagnostics.sort_by_key(|it| it.range.start);
        bugs.diagnostics.truncate(MAX_DIAGNOSTICS);
        bugs
    }

    fn add_outcome(&mut self, site: &Site, kernel: &Kernel, outcome: &Outcome) {
        let unchecked = outcome.checked.unchecked.iter();
        let mut reasons: BTreeSet<_> = unchecked.map(|&it| Reason::from(it)).collect();
        if kernel.refusal.is_some() {
            reasons.remove(&Reason::Launch);
        }
        for reason in reasons {
            self.left_out.add(reason, &site.entry.name);
        }
        let mut bugs: Vec<_> = outcome.checked.bugs.iter().collect();
        bugs.sort_by_key(|bug| bug.relies_on_lockstep());
        let mut told = Vec::<(_, SourceChain)>::new();
        for bug in bugs {
            let statement = outcome.code.instruction(bug.at.id).place.statement;
            let document = &site.text.view.document;
            let source = statement.map(|index| document.statement(index).source());
            let key = (bug.code(), source.unwrap_or_default());
            let is_repeat = !key.1.is_empty() && told.contains(&key);
            let count = told.iter().filter(|(code, _)| *code == key.0).count();
            if !is_repeat && count < MAX_OF_ONE_CODE {
                self.add(found(site, kernel, outcome, bug));
                told.push(key);
            }
        }
    }

    /// A line has one diagnostic of each code: the first, or else the first error.
    fn add(&mut self, diagnostic: Option<Diagnostic>) {
        let Some(new) = diagnostic else { return };
        let mut known = self.diagnostics.iter_mut();
        match known.find(|it| it.range == new.range && it.code == new.code) {
            Some(old) if old.severity != Severity::Error && new.severity == Severity::Error => {
                *old = new;
            }
            Some(_) => {}
            None => self.diagnostics.push(new),
        }
    }
}

/// `None` if it is silenced, or its line is gone.
fn found(site: &Site, kernel: &Kernel, outcome: &Outcome, bug: &Bug) -> Option<Diagnostic> {
    let Outcome { code, checked } = outcome;
    let name = code_name(bug.code());
    let lines = site.lines(code.instruction(bug.at.id));
    let other_lines = bug.other().map(|it| site.lines(code.instruction(it.id)));
    let other_lines = other_lines.unwrap_or_default();
    let mut all_lines = lines.iter().chain(&other_lines);
    if all_lines.any(|&line| site.is_silenced(line, name)) {
        return None;
    }
    let line = *lines.first()?;
    let other_line = other_lines.first().copied();
    let witness = Witness {
        bug,
        launch: &checked.launch,
        namer: &Namer {
            code,
            parameters: &kernel.parameter_names,
            source: site.source(),
        },
        other_line: other_line.filter(|&other| other != line),
    };
    let mut assumed = checked.assumed.clone();
    if has_general_block(site, kernel) {
        assumed.insert(0, Assumption::Block(checked.launch.block));
    }
    let mut message = witness.message();
    if !assumed.is_empty() {
        let word = |&it: &Assumption| estimate_words::assumption(kernel, code, it);
        let assumed: Vec<_> = assumed.iter().map(word).collect();
        message += &format!(" This assumes {}.", words::list(assumed));
    }
    let is_certain = assumed.is_empty() && !bug.relies_on_lockstep();
    let related = other_line.zip(witness.related());
    Some(diagnostic(site, line, name, is_certain, message, related))
}

fn refusal(site: &Site, kernel: &Kernel) -> Option<Refusal> {
    let of_source = || {
        // Python's languages ask for their shared memory themselves.
        let compiled = site.text.compiled.as_ref();
        let compiled = compiled.filter(|it| !it.source.file.has_extension("py"))?;
        let evidence = site.text.view.evidence.kernels.get(&site.entry.name)?;
        let sources = compiled.compilation.sources.iter();
        let texts: Vec<_> = sources.map(|it| it.file.text.as_str()).collect();
        Refusal::of_source(kernel, &evidence.declared.launches, &texts)
    };
    match &kernel.refusal {
        // ptxas tells why.
        Some(Refusal::NoCode(_)) => None,
        own => own.clone().or_else(of_source),
    }
}

fn refused(site: &Site, kernel: &Kernel, refusal: &Refusal) -> Option<Diagnostic> {
    let kernel_line = site.kernel_line();
    let launch_line = site.launch_line();
    let mut lines = launch_line.iter().chain(&kernel_line);
    if lines.any(|&line| site.is_silenced(line, LAUNCH)) {
        return None;
    }
    let settings = &site.text.view.settings;
    let knows_gpu = settings.arch.or(settings.build.arch).is_some() || settings.gpu.is_some();
    let is_certain = match refusal {
        // Triton's autotuner tries configurations that do not fit, and drops them.
        _ if kernel.is_from_triton => false,
        // The code also runs on later GPUs, which may have more.
        Refusal::SharedMemory { .. } => knows_gpu,
        _ => !has_general_block(site, kernel),
    };
    let cause = messages::refused(refusal, kernel);
    let message = format!("{cause} {}", cures::of_launch(refusal));
    let related = launch_line.and(kernel_line);
    let related = related.map(|line| (line, "the kernel".into()));
    let line = launch_line.or(kernel_line)?;
    Some(diagnostic(site, line, LAUNCH, is_certain, message, related))
}

/// A block that is set for all kernels need not be that of each.
fn has_general_block(site: &Site, kernel: &Kernel) -> bool {
    let view = &site.text.view;
    let own = launch_choice::assumptions(view, site.entry).own;
    let general = view.settings.block_size.map(|block| block.threads());
    general.is_some()
        && general == kernel.facts.launch.block_size
        && own.iter().all(|it| it.launch.block.is_none())
        && site.text.entries().nth(1).is_some()
}

fn diagnostic(
    site: &Site,
    line: Line,
    code: &'static str,
    is_certain: bool,
    message: String,
    related: Option<(Line, String)>,
) -> Diagnostic {
    let freshness = site.freshness();
    Diagnostic {
        range: site.range(line),
        severity: if is_certain && freshness == Freshness::Current {
            Severity::Error
        } else {
            Severity::Warning
        },
        code,
        message: message + mark(freshness),
        related: related.map(|(line, message)| Related {
            range: site.range(line),
            message,
        }),
    }
}
