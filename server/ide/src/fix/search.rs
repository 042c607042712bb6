//! Tries the candidates of each fault, and keeps those that are proven.

use analysis::findings::Kind;
use anyhow::Result;
use base::Line;
use ropey::Rope;
use source::cuda::edits::{self, Edit, File, Obstacle};

use super::build::{Build, Builder, Instance, InstanceKey};
use super::candidate::{Candidate, Fault, Fix, Rejected, TextEdit};
use super::faults::{KINDS, Kernel};
use super::history::History;
use super::proof::{Gain, Proof};
use super::reasons;
use crate::words;

/// Each fix makes a fault smaller, so this only bounds the compiles.
const MOST_FIXES_PER_KERNEL: usize = 12;
/// Of the time. A later launch bound must save this much more than a plainer one.
const MARGIN: f64 = 0.02;

pub struct Search<'a> {
    pub builder: Builder<'a>,
    /// The file, as edits name it.
    pub name: String,
    pub allows_inexact: bool,
}

#[derive(Default)]
pub struct Found {
    pub fixes: Vec<Fix>,
    pub rejected: Vec<Rejected>,
}

struct Proven {
    fix: Fix,
    edits: Vec<Edit>,
    build: Build,
}

impl Search<'_> {
    /// Each fix is proven on top of those before it, so all can be made together.
    pub fn all(&self, text: &str, kernel: Option<&str>) -> Result<Found> {
        let mut build = self.builder.build(text.into())?;
        let mut found = Found::default();
        let mut history = History::default();
        for key in wanted_kernels(&build, kernel)? {
            let mut has_swapped = false;
            for _ in 0..MOST_FIXES_PER_KERNEL {
                // What failed before a fix may succeed after it, so only the last reasons count.
                let mut rejected = Vec::new();
                let Some(proven) = self.next_fix(&build, &key, has_swapped, &mut rejected) else {
                    found.rejected.extend(rejected);
                    break;
                };
                has_swapped |= proven.fix.kind == Kind::Coalescing;
                history.add(found.fixes.len(), &build.text, &proven.edits);
                found.fixes.push(proven.fix);
                build = proven.build;
            }
        }
        let rope = Rope::from_str(text);
        for (fix, edit) in &history.edits {
            found.fixes[*fix]
                .edits
                .push(TextEdit::new(&self.name, &rope, edit));
        }
        Ok(found)
    }

    /// For faults of these kinds on a line, or else in its kernel. Each fix stands alone.
    pub fn at(&self, text: &str, line: Line, kinds: &[Kind]) -> Result<Found> {
        let build = self.builder.build(text.into())?;
        let rope = Rope::from_str(text);
        let mut found = Found::default();
        for key in wanted_kernels(&build, None)? {
            for &kind in kinds {
                let (instances, mut faults) = faults_of(&build, &key, kind);
                let definition = instances.first().and_then(|it| it.definition());
                let is_inside = definition.is_some_and(|it| it.lines.contains(&line));
                if !is_inside || faults.iter().any(|it| it.lines.contains(&line)) {
                    faults.retain(|it| it.lines.contains(&line));
                }
                for fault in faults {
                    match self.mend(&build, &instances, fault) {
                        Ok(Proven { mut fix, edits, .. }) => {
                            let mut history = History::default();
                            history.add(0, text, &edits);
                            let placed =
                                |(_, edit): &(usize, Edit)| TextEdit::new(&self.name, &rope, edit);
                            fix.edits = history.edits.iter().map(placed).collect();
                            found.fixes.push(fix);
                        }
                        Err(rejected) => found.rejected.push(rejected),
                    }
                }
            }
        }
        // Kernels that call one function find the same edit of it.
        found.fixes.dedup_by(|a, b| {
            a.edits
                .iter()
                .map(|it| (&it.bytes, &it.text))
                .eq(b.edits.iter().map(|it| (&it.bytes, &it.text)))
        });
        Ok(found)
    }

    fn next_fix(
        &self,
        build: &Build,
        key: &InstanceKey,
        has_swapped: bool,
        rejected: &mut Vec<Rejected>,
    ) -> Option<Proven> {
        for kind in KINDS {
            let (instances, faults) = faults_of(build, key, kind);
            for mut fault in faults {
                // A second swap would only undo the first.
                if has_swapped && kind == Kind::Coalescing {
                    fault.candidates = Err("some is left after its threads are swapped".into());
                }
                match self.mend(build, &instances, fault) {
                    Ok(proven) => return Some(proven),
                    Err(reason) => rejected.push(reason),
                }
            }
        }
        None
    }

    fn mend(
        &self,
        before: &Build,
        instances: &[&Instance],
        fault: Fault,
    ) -> Result<Proven, Rejected> {
        let Fault {
            kind,
            variable,
            candidates,
            ..
        } = fault;
        let exact = kind != Kind::Fp64;
        let best = candidates.and_then(|candidates| {
            if !exact && !self.allows_inexact {
                return Err(format!(
                    "floats would change the rounding, which {} allows",
                    base::Control::Inexact
                ));
            }
            self.best_of(candidates, kind, before, instances)
        });
        match best {
            Ok((candidate, gain, build)) => Ok(Proven {
                fix: Fix {
                    kind,
                    title: title(&candidate, kind, &gain),
                    kernel: gain.kernel,
                    variable,
                    saving: gain.saving,
                    exact,
                    edits: Vec::new(),
                },
                edits: candidate.edits,
                build,
            }),
            Err(reason) => Err(Rejected {
                kind,
                kernel: instances[0].symbol().clone(),
                variable,
                reason,
            }),
        }
    }

    /// The first that is proven. Of launch bounds it is the best, which only their builds can tell.
    fn best_of(
        &self,
        candidates: Vec<Candidate>,
        kind: Kind,
        before: &Build,
        instances: &[&Instance],
    ) -> Result<(Candidate, Gain, Build), String> {
        let mut best: Option<(Candidate, Gain, Build)> = None;
        let mut failures = Vec::new();
        for candidate in candidates {
            let text = edits::apply(&before.text, &candidate.edits);
            let Some(text) = text.filter(|text| *text != before.text) else {
                continue;
            };
            match self.prove(&candidate, text, kind, before, instances) {
                Ok((gain, build))
                    if best.as_ref().is_none_or(|it| is_better(&gain, &it.1, kind)) =>
                {
                    best = Some((candidate, gain, build));
                }
                Ok(_) => {}
                Err(reason) => failures.push(format!("{}: {reason}", candidate.action)),
            }
            if best.is_some() && !matches!(kind, Kind::Spills | Kind::Occupancy) {
                break;
            }
        }
        if failures.is_empty() {
            failures.push(reasons::obstacle(Obstacle::NothingToChange));
        }
        best.ok_or_else(|| failures.join(". "))
    }

    fn prove(
        &self,
        candidate: &Candidate,
        text: String,
        kind: Kind,
        before: &Build,
        instances: &[&Instance],
    ) -> Result<(Gain, Build), String> {
        let after = self.builder.build(text).map_err(|error| {
            format!(
                "it does not build: {}",
                words::printable(&format!("{error:#}"))
            )
        })?;
        let proof = Proof {
            kind,
            candidate,
            before,
            after: &after,
        };
        Ok((proof.run(instances)?, after))
    }
}

fn is_better(new: &Gain, old: &Gain, kind: Kind) -> bool {
    match (kind, new.left == 0.0, old.left == 0.0) {
        (Kind::Spills, true, false) => true,
        (Kind::Spills, false, true) => false,
        _ => new.saving > old.saving + MARGIN,
    }
}

/// One instance of each kernel as it is written.
fn wanted_kernels(build: &Build, name: Option<&str>) -> Result<Vec<InstanceKey>> {
    let symbols = build.instances.iter().map(|it| &**it.symbol());
    let symbol = name.map(|name| analysis::names::find_kernel(symbols, name));
    let symbol = symbol.transpose().map_err(anyhow::Error::msg)?;
    let mut keys = Vec::new();
    for instance in &build.instances {
        let key = &build.siblings(instance)[0].key;
        if symbol.is_none_or(|symbol| symbol == &**instance.symbol()) && !keys.contains(key) {
            keys.push(key.clone());
        }
    }
    Ok(keys)
}

/// With all instances of the kernel.
fn faults_of<'a>(
    build: &'a Build,
    key: &InstanceKey,
    kind: Kind,
) -> (Vec<&'a Instance>, Vec<Fault>) {
    let Some(instance) = build.instance(key) else {
        return Default::default();
    };
    let instances = build.siblings(instance);
    let own = &instance.compiled.source.file.path;
    let mut others = Vec::new();
    for source in instances
        .iter()
        .flat_map(|it| &it.compiled.compilation.sources)
    {
        let file = &*source.file;
        // Any file may call the function that launches the kernel, and pass it one buffer twice.
        let matters = kind == Kind::Aliasing || file.text.contains("<<<");
        if file.path != *own && matters && !others.contains(&file) {
            others.push(file);
        }
    }
    let texts = [&build.text]
        .into_iter()
        .chain(others.iter().map(|it| &it.text));
    let Some(files) = texts
        .map(|text| File::new(text))
        .collect::<Option<Vec<_>>>()
    else {
        return Default::default();
    };
    let kernel = Kernel {
        instances: instances.clone(),
        files: &files.iter().collect::<Vec<_>>(),
    };
    (instances, kernel.faults(kind))
}

/// As in "Pad `tile` to `[32][33]`: no conflict, about 31% faster, same results".
fn title(candidate: &Candidate, kind: Kind, gain: &Gain) -> String {
    let [gone, smaller] = match kind {
        Kind::BankConflicts => ["no conflict", "fewer conflicts"],
        Kind::Coalescing => ["coalesced", "fewer sectors"],
        Kind::Spills => ["no spill", "fewer spills"],
        Kind::LocalMemory => ["no local memory", "less local memory"],
        Kind::Fp64 => ["no doubles", "fewer doubles"],
        Kind::Aliasing => ["fewer stores"; 2],
        _ => ["more warps"; 2],
    };
    let fault = if gain.left == 0.0 { gone } else { smaller };
    let speed = match gain.saving {
        ..0.01 => "under 1% faster".into(),
        saving => format!("about {} faster", words::share(saving)),
    };
    let results = if kind == Kind::Fp64 {
        "changes rounding"
    } else {
        "same results"
    };
    format!("{}: {fault}, {speed}, {results}", candidate.action)
}
