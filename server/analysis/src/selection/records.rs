//! Which records of builds and launches are about each kernel. Most name it and cannot vouch for
//! its code.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiles::{Counters, Facts, KernelRecord, MachineCode, Origin, Profile, ReferenceText};
use ptx::{Document, Function};
use rustc_hash::FxHashMap;

use super::contradictions::{Bounds, declares_shared_outside_kernels};
use super::lines::{Lines, Text};
use crate::align::{Alignment, Side};
use crate::attribution::{Attribution, Doubt};
use crate::catalog::Catalog;
use crate::evidence::{Candidate, KernelEvidence, Loss, Proximity};
use crate::join::{Likeness, MIN_SIMILARITY};
use crate::names::NameIndex;

/// The launches or builds of one kernel and architecture in one candidate.
struct RecordGroup<'a> {
    candidate: usize,
    records: Vec<&'a KernelRecord>,
    /// The entries that its name fits.
    entries: usize,
}

struct RecordSelector<'a> {
    catalog: &'a Catalog,
    text: Text<'a>,
    candidates: &'a [Candidate],
    lines: &'a Lines,
    /// By its folder, the candidate that holds a simulation's stats.
    simulations: FxHashMap<&'a Path, usize>,
    has_outer_arrays: &'a dyn Fn() -> bool,
}

pub fn choose(
    catalog: &Catalog,
    text: Text,
    candidates: &[Candidate],
    lines: &Lines,
) -> FxHashMap<Arc<str>, KernelEvidence> {
    let has_outer_arrays = LazyCell::new(|| declares_shared_outside_kernels(text.document));
    let simulations = simulations(candidates, lines);
    let selector = RecordSelector {
        catalog,
        text,
        candidates,
        lines,
        simulations,
        has_outer_arrays: &|| *has_outer_arrays,
    };
    let mut groups = groups(text.document, candidates, lines);
    for (_, kernel) in lines.losses.keys() {
        groups.entry(kernel.clone()).or_default();
    }
    for kernel in candidates
        .iter()
        .flat_map(|candidate| &candidate.fit)
        .flat_map(|fit| &fit.differing)
    {
        groups.entry(kernel.clone()).or_default();
    }
    let selected = groups.into_iter().filter_map(|(name, groups)| {
        // A dump has the kernel once for each architecture. The measured copy counts.
        let entry = text
            .document
            .functions_named(&name)
            .min_by_key(|entry| lines.winner(entry).is_none())?;
        Some((name, selector.kernel(entry, groups)))
    });
    selected.collect()
}

/// One group for each kernel, architecture and module, in the profile's order. `launch` picks one
/// of a report's.
pub fn grouped(profile: &Profile, launch: Option<usize>) -> Vec<Vec<&KernelRecord>> {
    let mut groups = Vec::<Vec<_>>::new();
    let mut places = FxHashMap::default();
    for record in profile
        .kernels
        .iter()
        .filter(|record| launch.is_none() || record.launch == launch)
    {
        let place = *places
            .entry((&record.name, &record.arch, record.module, record.unit))
            .or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(record);
    }
    groups
}

pub fn summed(records: &[&KernelRecord]) -> KernelRecord {
    KernelRecord {
        facts: Facts::sum(
            &records
                .iter()
                .map(|record| &record.facts)
                .collect::<Vec<_>>(),
        ),
        launch: if records.len() == 1 {
            records[0].launch
        } else {
            None
        },
        code: summed_code(records).or_else(|| records[0].code.clone()),
        ..records[0].clone()
    }
}

/// Launches with PTX lines are summed by those, and only the others need their instructions summed.
fn summed_code(records: &[&KernelRecord]) -> Option<Arc<MachineCode>> {
    let mut codes = records
        .iter()
        .filter_map(|record| record.counted_instructions());
    if records.len() < 2 {
        return None;
    }
    let first = codes.next()?;
    let same = codes.filter(|code| Arc::ptr_eq(&code.cubin, &first.cubin));
    let counters = Counters::sum([first].into_iter().chain(same).map(|code| &code.counters));
    Some(Arc::new(MachineCode {
        counters,
        ..MachineCode::clone(first)
    }))
}

fn simulations<'a>(candidates: &'a [Candidate], lines: &Lines) -> FxHashMap<&'a Path, usize> {
    let is_stats = |&index: &usize| {
        let profile = &candidates[index].recording.profile;
        profile.reference_text == ReferenceText::OnDisk && profile.has_lines()
    };
    // Of several in one folder, the one that is shown comes last and stays.
    let all = (0..candidates.len()).chain(lines.shown.iter().rev().copied());
    all.filter(is_stats)
        .map(|index| (candidates[index].recording.folder(), index))
        .collect()
}

/// By the name of the entry, in the order of the candidates.
fn groups<'a>(
    document: &Document,
    candidates: &'a [Candidate],
    lines: &Lines,
) -> FxHashMap<Arc<str>, Vec<RecordGroup<'a>>> {
    let entries = || {
        document
            .functions()
            .iter()
            .filter(|function| function.is_entry)
    };
    let by_name = LazyCell::new(|| {
        let mut names: Vec<_> = entries().map(|entry| entry.name.clone()).collect();
        names.sort_unstable();
        names.dedup();
        (NameIndex::new(names.clone()), names)
    });
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for (index, candidate) in candidates.iter().enumerate() {
        let profile = &candidate.recording.profile;
        let join = lines.joins.get(&index);
        if profile.kernels.is_empty() || profile.has_lines() && join.is_none() {
            continue;
        }
        // Where a kernel's lines were measured, the code decides and not the name.
        let mut by_code = FxHashMap::<_, Vec<_>>::default();
        if let Some(join) = join {
            let key = |kernel: usize| {
                (
                    join.run.kernels[kernel].name.as_deref(),
                    join.run.kernels[kernel].module,
                )
            };
            by_code.extend(
                join.run
                    .parts
                    .iter()
                    .map(|part| (key(part.kernel), Vec::new())),
            );
            for (entry, kernel) in entries().filter_map(|entry| Some((entry, join.kernel(entry)?)))
            {
                by_code
                    .entry(key(kernel))
                    .or_default()
                    .push(entry.name.clone());
            }
        }
        for records in grouped(profile, candidate.launch) {
            let names = by_code
                .get(&(Some(&*records[0].name), records[0].module))
                .cloned()
                .unwrap_or_else(|| {
                    by_name
                        .0
                        .matches(&records[0].name)
                        .into_iter()
                        .map(|found| by_name.1[found].clone())
                        .collect()
                });
            for name in &names {
                let group = RecordGroup {
                    candidate: index,
                    records: records.clone(),
                    entries: names.len(),
                };
                groups.entry(name.clone()).or_default().push(group);
            }
        }
    }
    groups
}

impl RecordSelector<'_> {
    fn kernel(&self, entry: &Function, mut groups: Vec<RecordGroup>) -> KernelEvidence {
        let winner = self.lines.winner(entry);
        let mut losses = self.losses_of_lines(entry);
        let mut records = Vec::<Attribution>::new();
        let mut owners = Vec::new();
        groups.sort_by_cached_key(|group| {
            (
                Some(group.candidate) != winner,
                !self.is_own_log(group.candidate, entry),
            )
        });
        let bounds =
            LazyCell::new(|| Bounds::new(self.text.document, entry, (self.has_outer_arrays)()));
        for group in groups {
            let index = group.candidate;
            let verdict = self.attribute(entry, group, &|facts| {
                bounds.contradiction(facts).map(Loss::Contradicts)
            });
            match verdict.and_then(|found| rival(&records, &found).map_or(Ok(found), Err)) {
                Ok(found) => {
                    records.push(found);
                    owners.push(index);
                }
                Err(loss) => losses.push((index, loss)),
            }
        }
        let has_namesake = |own: &Attribution| records.iter().any(|it| are_namesakes(own, it));
        let doubtful: Vec<_> = records.iter().map(has_namesake).collect();
        for at in (0..records.len()).rev().filter(|&at| doubtful[at]) {
            records.remove(at);
            losses.push((owners[at], Loss::Namesakes));
        }
        losses.sort_by_key(|(index, _)| *index);
        losses.dedup_by_key(|(index, _)| *index);
        let mut passed_over: Vec<_> = losses
            .into_iter()
            .map(|(index, loss)| self.candidates[index].passed_over(loss))
            .collect();
        passed_over.retain(|lost| {
            !records
                .iter()
                .any(|used| (&used.path, used.format) == (&lost.path, lost.format))
        });
        passed_over.sort_by(|a, b| (a.place, &a.path).cmp(&(b.place, &b.path)));
        KernelEvidence {
            records,
            passed_over,
            ..KernelEvidence::default()
        }
    }

    fn losses_of_lines(&self, entry: &Function) -> Vec<(usize, Loss)> {
        let loss = |(&index, _): (&usize, _)| {
            let differs = self.candidates[index]
                .fit
                .as_ref()?
                .differing
                .contains(&entry.name);
            let loss = self.lines.losses.get(&(index, entry.name.clone())).cloned();
            Some((index, loss.or(differs.then_some(Loss::OtherCode))?))
        };
        self.lines.joins.iter().filter_map(loss).collect()
    }

    fn attribute(
        &self,
        entry: &Function,
        RecordGroup {
            candidate: index,
            mut records,
            entries,
        }: RecordGroup,
        contradiction: &dyn Fn(&Facts) -> Option<Loss>,
    ) -> Result<Attribution, Loss> {
        let candidate = &self.candidates[index];
        let doubt = match self.likeness(index, entry, records[0])? {
            Some(likeness) => (likeness > Likeness::Renamed).then_some(Doubt::Changed),
            None => {
                self.check_owner(candidate, entry)?;
                // Autotuned variants share a name, so some of the launches may be this kernel's.
                let loss = contradiction(&records[0].facts);
                records.retain(|record| contradiction(&record.facts).is_none());
                if records.is_empty()
                    && let Some(loss) = loss
                {
                    return Err(loss);
                }
                self.doubt_by_age(candidate, entry, records[0])
            }
        };
        let is_of_build = candidate.recording.profile.format.origin == Origin::SavedLog;
        match doubt {
            Some(doubt) if is_of_build && candidate.place != Proximity::Named => {
                Err(Loss::Outdated(doubt))
            }
            _ => Ok(candidate.attribution(summed(&records), entries, doubt)),
        }
    }

    /// How like the entry the recorded code is. `None` where there is only a name.
    fn likeness(
        &self,
        index: usize,
        entry: &Function,
        record: &KernelRecord,
    ) -> Result<Option<Likeness>, Loss> {
        let run = if self.is_log_of_shown_run(index, entry) {
            self.simulation_beside(index)
        } else {
            Some(index)
        };
        if let Some(likeness) = run.and_then(|run| self.lines.joins.get(&run)?.likeness(entry)) {
            return Ok(Some(likeness));
        }
        let text = record.module.and_then(|module| {
            self.candidates[index]
                .recording
                .embedded_texts()
                .get(module)
        });
        let Some((text, recorded)) =
            text.and_then(|text| Some((text, text.functions_named(&record.name).next()?)))
        else {
            return Ok(None);
        };
        let alignment = Alignment::new(
            &Side::of(text, recorded),
            &Side::of(self.text.document, entry),
        );
        if alignment.similarity() < MIN_SIMILARITY {
            Err(Loss::OtherCode)
        } else {
            Ok(Some(Likeness::of(&alignment)))
        }
    }

    /// A log that lies with another PTX file, or with a run that is not shown, is about that one.
    fn check_owner(&self, log: &Candidate, entry: &Function) -> Result<(), Loss> {
        if log.place == Proximity::Named {
            return Ok(());
        }
        let simulation = self.simulations.get(log.recording.folder());
        let is_shown = |run: &usize| {
            self.lines.shown.contains(run)
                && !self.lines.losses.contains_key(&(*run, entry.name.clone()))
        };
        let is_simulated = |path: &Path| {
            simulation.is_some_and(|run| is_shown(run) && self.has_reference(*run, path))
        };
        match self.owner(log) {
            Some(owner) if Some(&*owner) == self.text.path || is_simulated(&owner) => return Ok(()),
            Some(owner) => return Err(Loss::BelongsTo(owner)),
            None => {}
        }
        let is_part_of_run = !log.place.is_near() || log.recording.profile.simulated_gpu.is_some();
        if is_part_of_run && simulation.is_some_and(|run| !is_shown(run)) {
            Err(Loss::OtherRun)
        } else {
            Ok(())
        }
    }

    /// The PTX file in its folder that has its stem, or else that has the subject's name.
    fn owner(&self, log: &Candidate) -> Option<PathBuf> {
        let folder = log.recording.folder();
        let of_stem = log.recording.path.with_extension("ptx");
        let namesake = if log.place.is_near() {
            None
        } else {
            self.text.path.and_then(Path::file_name)
        };
        let mut names = of_stem.file_name().into_iter().chain(namesake);
        names
            .find(|name| self.catalog.has_file(folder, name))
            .map(|name| folder.join(name))
    }

    fn has_reference(&self, run: usize, path: &Path) -> bool {
        self.lines.joins[&run]
            .run
            .references
            .iter()
            .any(|it| it.file.as_ref().is_some_and(|file| file.path == path))
    }

    fn simulation_beside(&self, log: usize) -> Option<usize> {
        self.simulations
            .get(self.candidates[log].recording.folder())
            .copied()
    }

    /// The simulator's own output has what the run's text vouches for.
    fn is_log_of_shown_run(&self, log: usize, entry: &Function) -> bool {
        let Some(run) = self
            .simulation_beside(log)
            .filter(|&run| self.lines.winner(entry) == Some(run))
        else {
            return false;
        };
        let recording = &self.candidates[log].recording;
        let is_its_ptxas = recording
            .path
            .extension()
            .is_some_and(|extension| extension == "ptxas")
            && self.has_reference(run, &recording.path.with_extension("ptx"))
            && !recording
                .stamp
                .is_clearly_after(self.candidates[run].recording.stamp);
        recording.profile.simulated_gpu.is_some() || is_its_ptxas
    }

    fn is_own_log(&self, log: usize, entry: &Function) -> bool {
        let has_its_stem =
            Some(&*self.candidates[log].recording.path.with_extension("ptx")) == self.text.path;
        self.candidates[log].place == Proximity::Named
            || has_its_stem
            || self.is_log_of_shown_run(log, entry)
    }

    fn doubt_by_age(
        &self,
        candidate: &Candidate,
        entry: &Function,
        record: &KernelRecord,
    ) -> Option<Doubt> {
        let facts = &record.facts;
        // A launch shape alone, as Triton's metadata has, outlasts an edit.
        let has_figures = facts.resources.registers.is_some()
            || facts.timing.total_time_ns.or(facts.timing.cycles).is_some();
        if !has_figures {
            return None;
        }
        let saved = self.text.saved?;
        if is_edited(self.text.document, entry, &saved.document) {
            return Some(Doubt::Changed);
        }
        saved
            .stamp
            .is_clearly_after(candidate.recording.stamp)
            .then_some(Doubt::Older)
    }
}

fn is_edited(document: &Document, entry: &Function, saved: &Document) -> bool {
    let hashes = |document, function: &Function| {
        Document::statements(document, function.statements.clone())
            .map(|statement| statement.hash())
    };
    !std::ptr::eq(document, saved)
        && !saved
            .functions_named(&entry.name)
            .any(|earlier| hashes(saved, earlier).eq(hashes(document, entry)))
}

/// Whether one profile has both under one name, with different figures and no PTX to tell them by.
fn are_namesakes(a: &Attribution, b: &Attribution) -> bool {
    let key = |it: &Attribution| (it.format, it.record.arch, it.record.module);
    (&a.path, &a.record.name, key(a)) == (&b.path, &b.record.name, key(b))
        && a.record.module.is_none()
        && a.record.unit != b.record.unit
        && a.record.facts != b.record.facts
}

/// Of each format one file counts, since two runs are never mixed. Another log of the same build
/// may add its spills.
fn rival(taken: &[Attribution], offered: &Attribution) -> Option<Loss> {
    let first = taken
        .iter()
        .find(|it| it.format == offered.format && it.path != offered.path)?;
    let known = &first.record.facts;
    let more = &offered.record.facts;
    let adds_spills =
        known.resources.spill_store_bytes.is_none() && more.resources.spill_store_bytes.is_some();
    let is_same_build = known.resources.registers == more.resources.registers;
    (!(adds_spills && is_same_build)).then(|| Loss::Outranked(first.path.clone()))
}
