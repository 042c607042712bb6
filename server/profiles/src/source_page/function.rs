//! One function in one launch, gathered from the tables of all its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use base::{Line, SourceChain, SourceFile};
use rustc_hash::FxHashMap;
use sass::cubin::{Cubin, ListedInstruction, Operation};

use super::columns::Columns;
use crate::{Counter, Counters, KernelRecord, MachineCode, Profile};

const INSTRUCTION_BYTES: u64 = 16;
/// For each instruction that is listed. Those without a source line are not.
const MOST_UNLISTED: u64 = 256;

const CALLED: &str = "It is a function that a kernel calls. The page does not say which, so its \
    samples are not among that kernel's.";

const CALLS: &str = "It calls functions, whose samples the page lists apart or not at all, so its \
    shares are of its own code. The report itself has both.";
const INLINED: &str = "The page seldom says where inlined code was called, so its figures stand in \
    its own file. The report itself has them on the calling lines.";

pub struct Function {
    name: String,
    /// `None` for a table of instructions alone.
    files: Vec<Option<Arc<SourceFile>>>,
    counters: Vec<Counter>,
    /// By address.
    instructions: BTreeMap<u64, Counted>,
}

struct Counted {
    text: String,
    /// Inlined code stands under each line of its chain of calls, in no known order.
    sources: SourceChain,
    counts: Vec<u64>,
}

/// By name. The launches of one build share its code, so that they are summed.
#[derive(Default)]
pub struct Builds(FxHashMap<String, Vec<Arc<Cubin>>>);

impl Function {
    pub fn new(name: String) -> Self {
        Self {
            name,
            files: Vec::new(),
            counters: Vec::new(),
            instructions: BTreeMap::new(),
        }
    }

    pub fn has_table_of(&self, file: &Option<Arc<SourceFile>>) -> bool {
        self.files.contains(file)
    }

    pub fn start_table(&mut self, file: Option<Arc<SourceFile>>, columns: &Columns) {
        self.files.push(file);
        self.counters = columns.counters.iter().map(|(_, it)| it.clone()).collect();
    }

    pub fn add(
        &mut self,
        address: u64,
        text: &str,
        source: Option<(Arc<SourceFile>, Line)>,
        counts: Vec<u64>,
    ) {
        let instruction = self.instructions.entry(address).or_insert_with(|| Counted {
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            sources: Vec::new(),
            counts,
        });
        instruction.sources.extend(source);
    }

    pub fn add_to(self, profile: &mut Profile, builds: &mut Builds) -> Result<()> {
        if self.instructions.is_empty() || self.counters.is_empty() {
            return Ok(());
        }
        let listed = self.listed()?;
        let mut counters = Counters::default();
        for (column, counter) in self.counters.iter().enumerate() {
            let mut series = Vec::new();
            for (instruction, counted) in listed.iter().zip(self.instructions.values()) {
                let count = counted.counts.get(column).filter(|&&count| count > 0);
                series.extend(count.map(|&count| (instruction.place(), count)));
            }
            counters.series.push((counter.clone(), series));
        }
        let (unit, cubin) = builds.of(&self.name, listed);
        let places_of = |operation| {
            let all = cubin.instructions(&cubin.functions()[0]);
            all.filter(move |(_, it)| it.operation() == operation)
                .map(|(place, _)| place)
        };
        if counters.has(&Counter::DivergentBranches) {
            let branches = places_of(Operation::Branch).map(|place| (place, 1));
            counters
                .series
                .push((Counter::IsBranch, branches.collect()));
        }
        // No two launches are sampled alike, so this is a second copy of the page.
        let mut earlier = profile.kernels.iter().filter_map(|it| it.code.as_ref());
        if counters.samples() > Some(0)
            && earlier.any(|it| Arc::ptr_eq(&it.cubin, &cubin) && it.counters == counters)
        {
            return Ok(());
        }
        let mut record = KernelRecord {
            name: self.name,
            launch: Some(profile.kernels.len()),
            unit,
            ..KernelRecord::default()
        };
        record.facts.timing.calls = Some(1);
        if places_of(Operation::Return).count() > 0 && places_of(Operation::Exit).count() == 0 {
            record.notes.push(CALLED.into());
        }
        if places_of(Operation::Call).count() > 0 {
            record.notes.push(CALLS.into());
        }
        if self.files.len() > 1 {
            record.notes.push(INLINED.into());
        }
        profile.add_launch(
            &record,
            MachineCode::new(cubin, 0, Arc::default(), counters),
        );
        Ok(())
    }

    fn listed(&self) -> Result<Vec<ListedInstruction>> {
        let Some((&start, first)) = self.instructions.first_key_value() else {
            return Ok(Vec::new());
        };
        let room = self.instructions.len() as u64 * MOST_UNLISTED * INSTRUCTION_BYTES;
        // A function starts in its own file, and C++ defines what it calls above the call.
        let own_file = first.sources.first().map(|(file, _)| file);
        let mut listed = Vec::new();
        for (address, instruction) in &self.instructions {
            let offset = address - start;
            ensure!(
                offset < room.min(u32::MAX.into()) && offset % INSTRUCTION_BYTES == 0,
                "the addresses of {} are not those of one function for sm_70 or later",
                self.name
            );
            let mut source = instruction.sources.clone();
            source.sort_by_key(|(file, line)| {
                let table = self.files.iter().position(|it| it.as_ref() == Some(file));
                (Some(file) == own_file, std::cmp::Reverse(table), *line)
            });
            listed.push(ListedInstruction {
                offset: offset as u32,
                text: instruction.text.clone(),
                source,
            });
        }
        Ok(listed)
    }
}

impl Builds {
    /// With its number among the builds of that name.
    fn of(&mut self, name: &str, listed: Vec<ListedInstruction>) -> (usize, Arc<Cubin>) {
        let namesakes = self.0.entry(name.into()).or_default();
        let known = namesakes.iter().position(|it| it.listed() == Some(&listed));
        let unit = known.unwrap_or(namesakes.len());
        if known.is_none() {
            namesakes.push(Arc::new(Cubin::of_listing(name, listed)));
        }
        (unit, namesakes[unit].clone())
    }
}
