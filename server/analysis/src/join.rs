//! Carries a run's measurements from its reference texts to the text in the editor, one function at
//! a time.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use base::{Line, names};
use parking_lot::Mutex;
use profiles::CostUnit;
use ptx::{Document, Function, Mnemonic};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::align::{Alignment, Side, chunk_starts};
use super::measurement::{Load, Measurement, Metric};
use super::run::{Part, RowId, Run, total};
use super::staleness::Changes;

/// The least similarity at which a function is taken for the measured one: with equal statements,
/// with register numbers ignored, and under another name. Unrelated kernels share their prologues,
/// and reach about half.
pub const MIN_SIMILARITY: f64 = 0.6;
const MIN_APPROXIMATE_SIMILARITY: f64 = 0.75;
const MIN_RENAMED_SIMILARITY: f64 = 0.9;
/// From this many instructions on, a shared prologue no longer makes a renamed function look like
/// another.
const LONG_FUNCTION: usize = 300;
/// Of the measured cost, the least that must find a line in another build.
const MIN_APPROXIMATE_COVERAGE: f64 = 0.6;
/// Renamed functions are compared pair by pair.
const MAX_RENAME_PAIRS: usize = 4096;
/// Up to here, listing and sorting rows is quicker than picking them from the run's ranking.
const FEW_ROWS: usize = 10_000;

pub struct Join {
    pub run: Arc<Run>,
    /// The buffer's kernels that take their lines from another run, or from none.
    pub passed_over: FxHashSet<Arc<str>>,
    buffer: Arc<Document>,
    /// By the first statement of the buffer's function.
    pairings: Mutex<FxHashMap<usize, Option<Arc<Pairing>>>>,
    /// From a function of the buffer to the measured one that has another name.
    renames: OnceLock<FxHashMap<Arc<str>, Arc<str>>>,
    chunk_starts: OnceLock<FxHashMap<usize, usize>>,
}

/// A function of the buffer and what was measured in it.
pub struct Pairing {
    /// Several where kernels share a device function.
    pub parts: Vec<usize>,
    alignment: Alignment,
    /// Of the buffer's function.
    statements: Range<usize>,
    changes: OnceLock<Changes>,
}

/// How like a measured function the buffer's is. The better first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// Only its names differ.
    Renamed,
    Edited,
    OtherBuild,
    /// The measured text is lost.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct MeasuredLine {
    pub line: Line,
    pub statement: usize,
    /// As the buffer names it.
    pub kernel: Option<Arc<str>>,
    pub measurement: Measurement,
    pub row: RowId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    Exact,
    Aligned,
    Refused,
}

/// How well the whole run fits the buffer.
#[derive(Debug, Clone, PartialEq)]
pub struct Fit {
    pub quality: Match,
    pub coverage: Option<f64>,
    pub is_approximate: bool,
    /// The file was written after the run, so every line is stale.
    pub is_stale: bool,
    /// Functions that have a measured namesake with other code.
    pub differing: Vec<Arc<str>>,
}

impl Join {
    pub fn new(run: Arc<Run>, buffer: Arc<Document>) -> Self {
        Self {
            run,
            passed_over: Default::default(),
            buffer,
            pairings: Default::default(),
            renames: Default::default(),
            chunk_starts: Default::default(),
        }
    }

    pub fn for_buffer(&self, buffer: Arc<Document>) -> Self {
        Self {
            passed_over: self.passed_over.clone(),
            ..Self::new(self.run.clone(), buffer)
        }
    }

    /// `None` for a function that was not measured.
    pub fn likeness(&self, function: &Function) -> Option<Likeness> {
        let pairing = self.pairing(function)?;
        let is_lost = self.run.parts[pairing.parts[0]]
            .reference
            .rewritten_file()
            .is_some();
        Some(if is_lost {
            Likeness::Unknown
        } else {
            Likeness::of(&pairing.alignment)
        })
    }

    /// Whether any measured memory access or branch of the function is gone, or is decided by other
    /// code now.
    pub fn has_other_accesses(&self, function: &Function) -> bool {
        let Some(pairing) = self
            .pairing(function)
            .filter(|pairing| !pairing.alignment.is_exact())
        else {
            return false;
        };
        let part = &self.run.parts[pairing.parts[0]];
        let mut accesses = part
            .rows
            .clone()
            .filter(|&row| part.reference.rows()[row].detail.is_some());
        accesses.any(|row| {
            let measured = part.reference.statement(row).index;
            pairing
                .alignment
                .to_buffer(measured)
                .is_none_or(|own| self.has_changed(&pairing, measured, own))
        })
    }

    pub fn pairing(&self, function: &Function) -> Option<Arc<Pairing>> {
        if self.passed_over.contains(&function.name) {
            return None;
        }
        self.pairings
            .lock()
            .entry(function.statements.start)
            .or_insert_with(|| self.pair(function))
            .clone()
    }

    /// The measured lines among some statements of one function.
    pub fn lines(&self, function: &Function, statements: Range<usize>) -> Vec<MeasuredLine> {
        let Some(pairing) = self.pairing(function) else {
            return Vec::new();
        };
        let measured = pairing.alignment.to_reference(statements);
        let rows = pairing.parts.iter().flat_map(|&part| {
            let rows = self.run.parts[part].reference.rows_of(measured.clone());
            rows.map(move |row| RowId {
                part: part as u32,
                row: row as u32,
            })
        });
        rows.filter_map(|id| self.carry(&pairing, id)).collect()
    }

    /// Worst first, in the whole buffer or in one of the run's kernels.
    pub fn ranked(
        &self,
        metric: Metric,
        kernel: Option<usize>,
    ) -> impl Iterator<Item = MeasuredLine> {
        let parts = kernel.map(|kernel| &self.run.kernels[kernel].parts);
        let few = parts.filter(|parts| {
            parts
                .iter()
                .map(|&part| self.run.parts[part].rows.len())
                .sum::<usize>()
                <= FEW_ROWS
        });
        let (own, all) = match few {
            Some(parts) => (self.run.rank(parts.iter().copied(), metric), &[][..]),
            None => (Vec::new(), self.run.ranking(metric)),
        };
        let in_kernel = move |id: &RowId| {
            kernel.is_none_or(|kernel| self.run.parts[id.part as usize].kernel == kernel)
        };
        let mut pairings = FxHashMap::default();
        own.into_iter()
            .chain(all.iter().copied().filter(in_kernel))
            .filter_map(move |id| {
                let pairing = pairings
                    .entry(id.part)
                    .or_insert_with(|| self.pairing_of_part(id.part as usize));
                self.carry(pairing.as_ref()?, id)
            })
    }

    /// The run's kernel that this entry of the buffer is.
    pub fn kernel(&self, entry: &Function) -> Option<usize> {
        Some(self.run.parts[self.pairing(entry)?.parts[0]].kernel)
    }

    pub fn fit(&self) -> Fit {
        let is_stale = self.run.is_stale();
        let mut fit = Fit {
            quality: if is_stale {
                Match::Aligned
            } else {
                Match::Exact
            },
            is_stale,
            ..Fit::REFUSED
        };
        if self.is_of_reference() {
            return Fit {
                coverage: self
                    .run
                    .parts
                    .iter()
                    .any(|part| part.cost > 0)
                    .then_some(1.0),
                ..fit
            };
        }
        let mut kernels = FxHashSet::default();
        let mut found = FxHashMap::default();
        for function in self.buffer.functions() {
            let Some(pairing) = self.pairing(function) else {
                fit.differing.extend(
                    (!self.run.parts_in(&function.name).is_empty()).then(|| function.name.clone()),
                );
                continue;
            };
            fit.is_approximate |= pairing.alignment.ignores_registers;
            for (index, part) in pairing
                .parts
                .iter()
                .map(|&index| (index, &self.run.parts[index]))
            {
                if function.is_entry {
                    kernels.insert(part.kernel);
                }
                found.insert(index, pairing.placed_cost(part));
            }
            if !pairing.alignment.is_exact() {
                fit.quality = Match::Aligned;
            }
        }
        let is_paired = |name: &Arc<str>| {
            self.run
                .parts_in(name)
                .iter()
                .any(|part| found.contains_key(part))
        };
        fit.differing.retain(|name| !is_paired(name));
        if found.is_empty() {
            return Fit {
                differing: fit.differing,
                ..Fit::REFUSED
            };
        }
        if !fit.differing.is_empty() {
            fit.quality = Match::Aligned;
        }
        let parts = kernels
            .iter()
            .flat_map(|&kernel| &self.run.kernels[kernel].parts);
        let all = total(parts.clone().map(|&part| self.run.parts[part].cost));
        fit.coverage = (all > 0)
            .then(|| total(parts.filter_map(|part| found.get(part).copied())) as f64 / all as f64);
        fit
    }

    /// Whether the buffer is the very text that was measured, which needs no comparing.
    fn is_of_reference(&self) -> bool {
        let is_buffer = |part: &Part| Arc::ptr_eq(&part.reference.text, &self.buffer);
        !self.run.parts.is_empty() && self.run.parts.iter().all(is_buffer)
    }

    fn carry(&self, pairing: &Pairing, id: RowId) -> Option<MeasuredLine> {
        let part = &self.run.parts[id.part as usize];
        let row = id.row as usize;
        let to_buffer = |statement: usize| {
            Some(
                self.buffer
                    .statement(pairing.alignment.to_buffer(statement)?),
            )
        };
        let measured = part.reference.statement(row);
        let statement = to_buffer(measured.index)?;
        // The counters are of a whole line, so they hold only while its instructions stay together.
        let mut approximate = false;
        for mate in part.reference.statements_of(row) {
            let carried =
                to_buffer(mate.index).filter(|carried| carried.line() <= statement.last_line())?;
            approximate |= carried.hash() != mate.hash();
        }
        let is_lost = part.reference.rewritten_file().is_some();
        let stale = is_lost || self.has_changed(pairing, measured.index, statement.index);
        let mut measurement = Measurement {
            approximate,
            stale,
            ..self.run.measure(id)
        };
        let mut line = statement.last_line();
        if self.run.profile.cost_unit == CostUnit::Samples {
            let load = |&load: &usize| {
                let own = to_buffer(load)?;
                let space = part
                    .blame()
                    .spaces
                    .get(&load)
                    .copied()
                    .or_else(|| Mnemonic::of(&own.text()).space());
                Some(Load {
                    line: own.line(),
                    space,
                })
            };
            measurement.waits_for = part
                .blame()
                .waits_for
                .get(&row)
                .into_iter()
                .flatten()
                .filter_map(load)
                .collect();
            measurement.waits_for.sort_by_key(|load| load.line);
            measurement.waits_for.dedup();
            measurement.caused_samples = part
                .blame()
                .caused
                .get(&measured.index)
                .copied()
                .filter(|&samples| samples > 0);
            line = line.min(
                statement.line().down(
                    measurement
                        .raw
                        .line
                        .index()
                        .saturating_sub(measured.line().index()),
                ),
            );
        }
        Some(MeasuredLine {
            line,
            statement: statement.index,
            kernel: self.kernel_name(part),
            measurement,
            row: id,
        })
    }

    fn has_changed(&self, pairing: &Pairing, measured: usize, own: usize) -> bool {
        let part = &self.run.parts[pairing.parts[0]];
        let reference = Side::of(&part.reference.text, &part.function);
        let buffer = Side {
            document: &self.buffer,
            statements: pairing.statements.clone(),
        };
        let changes = pairing
            .changes
            .get_or_init(|| Changes::new(&pairing.alignment, &reference, &buffer));
        changes.affect(
            measured - reference.statements.start,
            own - buffer.statements.start,
        )
    }

    fn kernel_name(&self, part: &Part) -> Option<Arc<str>> {
        let name = self.run.kernels[part.kernel].name.as_ref()?;
        let mut renames = self.renames.get().into_iter().flatten();
        Some(
            renames
                .find(|(_, measured)| *measured == name)
                .map_or(name, |(own, _)| own)
                .clone(),
        )
    }

    fn pair(&self, function: &Function) -> Option<Arc<Pairing>> {
        if self.run.parts_in(&function.name).is_empty() {
            let is_new_name = !self.is_in_reference(&function.name);
            let measured = is_new_name.then(|| self.renames().get(&function.name))??;
            return self
                .pair_as(function, measured, Alignment::ignoring_registers)
                .map(Arc::new);
        }
        let pairing = self.pair_as(function, &function.name, Alignment::new)?;
        (!self.has_better_namesake(function, &pairing)).then(|| Arc::new(pairing))
    }

    /// Autotuned variants of a kernel share its name, each in a module of its own: the most alike
    /// one counts.
    fn pair_as(
        &self,
        function: &Function,
        name: &str,
        align: fn(&Side, &Side) -> Alignment,
    ) -> Option<Pairing> {
        let own = Side::of(&self.buffer, function);
        let place = |part: usize| {
            (
                self.run.parts[part].reference.module,
                self.run.parts[part].function.statements.start,
            )
        };
        let mut pairings: Vec<Pairing> = Vec::new();
        for &index in self.run.parts_in(name) {
            let part = &self.run.parts[index];
            match pairings
                .iter_mut()
                .find(|pairing| place(pairing.parts[0]) == place(index))
            {
                Some(pairing) => pairing.parts.push(index),
                None => {
                    let alignment = align(&Side::of(&part.reference.text, &part.function), &own);
                    let statements = own.statements.clone();
                    pairings.push(Pairing {
                        parts: vec![index],
                        alignment,
                        statements,
                        changes: OnceLock::new(),
                    });
                }
            }
        }
        pairings
            .into_iter()
            .rev()
            .max_by(|a, b| a.score().total_cmp(&b.score()))
            .filter(|pairing| {
                let alignment = &pairing.alignment;
                let parts = || pairing.parts.iter().map(|&part| &self.run.parts[part]);
                let is_covered = || {
                    let placed = total(parts().map(|it| pairing.placed_cost(it)));
                    let all = total(parts().map(|it| it.cost));
                    placed as f64 >= MIN_APPROXIMATE_COVERAGE * all as f64
                };
                match alignment.ignores_registers {
                    true => alignment.similarity() >= MIN_APPROXIMATE_SIMILARITY && is_covered(),
                    false => alignment.similarity() >= MIN_SIMILARITY,
                }
            })
    }

    /// A dump holds a function once for each architecture, and only one of them ran.
    fn has_better_namesake(&self, function: &Function, pairing: &Pairing) -> bool {
        let merit = |function: &Function, pairing: &Pairing| {
            let part = &self.run.parts[pairing.parts[0]];
            let target = &part
                .reference
                .text
                .module_of(part.function.statements.start)
                .target;
            let has_target = self.buffer.module_of(function.statements.start).target == *target;
            (
                pairing.score(),
                has_target,
                std::cmp::Reverse(function.statements.start),
            )
        };
        self.buffer.modules().len() > 1
            && self
                .buffer
                .find_functions(&function.name)
                .iter()
                .filter(|other| *other != function)
                .any(|other| {
                    self.pair_as(other, &other.name, Alignment::new)
                        .is_some_and(|rival| merit(other, &rival) > merit(function, pairing))
                })
    }

    /// JIT compilers name a kernel anew each time. Two functions pair only if neither has a second
    /// candidate.
    fn renames(&self) -> &FxHashMap<Arc<str>, Arc<str>> {
        self.renames.get_or_init(|| {
            let is_substantial = |function: &&Function| function.statements.len() >= 16;
            let own = self
                .buffer
                .functions()
                .iter()
                .filter(is_substantial)
                .filter(|f| !self.is_in_reference(&f.name));
            let measured = self
                .run
                .parts
                .iter()
                .map(|part| &part.function)
                .filter(is_substantial);
            let mut measured: Vec<_> = measured
                .filter(|f| !self.buffer.has_function(&f.name))
                .collect();
            measured.sort_by_key(|function| &function.name);
            measured.dedup_by_key(|function| &function.name);
            if own.clone().count() * measured.len() > MAX_RENAME_PAIRS {
                return FxHashMap::default();
            }
            let is_alike = |&(own, measured): &(&Function, &Function)| {
                let pairing = || self.pair_as(own, &measured.name, Alignment::ignoring_registers);
                let is_similar = |pairing: Pairing| {
                    pairing.alignment.similarity() >= MIN_RENAMED_SIMILARITY
                        || pairing.alignment.matched() >= LONG_FUNCTION
                };
                let a = own.statements.len();
                let b = measured.statements.len();
                own.is_entry == measured.is_entry
                    && a.max(b) <= 2 * a.min(b)
                    && !is_other_instance(&own.name, &measured.name)
                    && pairing().is_some_and(is_similar)
            };
            let pairs: Vec<_> = own
                .flat_map(|own| measured.iter().map(move |&measured| (own, measured)))
                .filter(is_alike)
                .collect();
            let is_unique = |(own, measured): &&(&Function, &Function)| {
                pairs
                    .iter()
                    .filter(|other| other.0 == *own || other.1 == *measured)
                    .count()
                    == 1
            };
            pairs
                .iter()
                .filter(is_unique)
                .map(|(own, measured)| (own.name.clone(), measured.name.clone()))
                .collect()
        })
    }

    fn pairing_of_part(&self, index: usize) -> Option<Arc<Pairing>> {
        let part = &self.run.parts[index];
        let paired = |function: &Function| {
            self.pairing(function)
                .filter(|pairing| pairing.parts.contains(&index))
        };
        // Where the buffer still shares the header's chunk with the reference, no table of all
        // names is needed.
        let unmoved =
            || {
                let header = part.function.statements.start;
                let (chunk, statements) = part.reference.text.pieces(header..header + 1).next()?;
                let starts = self
                    .chunk_starts
                    .get_or_init(|| chunk_starts(&self.buffer, 0..self.buffer.statement_count()));
                paired(&self.buffer.function_at(
                    starts.get(&Arc::as_ptr(chunk).addr())? + header - statements.start,
                )?)
            };
        let renamed = || {
            self.renames()
                .iter()
                .find(|(_, measured)| **measured == part.function.name)
        };
        unmoved()
            .or_else(|| {
                self.buffer
                    .find_functions(&part.function.name)
                    .iter()
                    .find_map(paired)
            })
            .or_else(|| {
                self.buffer
                    .find_functions(renamed()?.0)
                    .iter()
                    .find_map(paired)
            })
    }

    fn is_in_reference(&self, name: &str) -> bool {
        self.run
            .references
            .iter()
            .any(|reference| reference.text.has_function(name))
    }
}

impl Fit {
    pub const REFUSED: Self = Self {
        quality: Match::Refused,
        coverage: None,
        is_approximate: false,
        is_stale: false,
        differing: Vec::new(),
    };
}

impl Likeness {
    pub fn of(alignment: &Alignment) -> Self {
        match (alignment.ignores_registers, alignment.similarity() == 1.0) {
            (false, true) => Self::Same,
            (true, true) => Self::Renamed,
            (false, false) => Self::Edited,
            (true, false) => Self::OtherBuild,
        }
    }
}

impl Pairing {
    fn placed_cost(&self, part: &Part) -> u64 {
        let is_placed = |&row: &usize| {
            self.alignment
                .to_buffer(part.reference.statement(row).index)
                .is_some()
        };
        let placed = part
            .rows
            .clone()
            .filter(is_placed)
            .map(|row| part.reference.rows()[row].cost);
        if self.alignment.is_exact() {
            part.cost
        } else {
            total(placed)
        }
    }

    /// Variants may differ in nothing but register numbers, so equal statements count for a little
    /// more.
    fn score(&self) -> f64 {
        self.alignment.similarity()
            - if self.alignment.ignores_registers {
                0.05
            } else {
                0.0
            }
    }
}

/// Instances of one template are much alike, and perform differently.
fn is_other_instance(a: &str, b: &str) -> bool {
    let a = names::qualified_name(a);
    let b = names::qualified_name(b);
    a.split_once('<')
        .zip(b.split_once('<'))
        .is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
}

#[cfg(test)]
mod tests;
