//! Gets the machine code of a program's kernels: that which was measured or shipped, or else a
//! local build's.

use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use analysis::evidence::{Candidate, Proximity};
use analysis::local_build::LocalBuild;
use analysis::recording::Recording;
use analysis::saved::Stamp;
use analysis::selection::machine_code::MachineKernel;
use anyhow::{Result, ensure};
use base::Line;
use profiles::KernelRecord;
use profiles::listing::{self, Disassembly, Locate};
use rustc_hash::{FxHashMap, FxHashSet};
use sass::cubin::{Cubin, Function};
use workspace::cleanup;
use workspace::cuda::disassembly::Detail;
use workspace::cuda::{
    Depth, MAX_STATEMENTS_BUILT_WHOLE, MAX_STATEMENTS_CHECKED, TIME_LIMIT, build, disassembly,
    find_nvdisasm,
};
use workspace::process::TimeLimit;

use crate::instructions::ListedKernel;
use crate::program::{Program, Text};
use crate::{Settings, View};

/// About 8 MB of code, and ten times that as text.
const MAX_INSTRUCTIONS: u64 = 500_000;
const NO_NVDISASM: &str =
    "Instructions have no text without nvdisasm. Put the CUDA toolkit's on PATH.";

#[derive(Default)]
pub struct Listings {
    pub kernels: Vec<ListedKernel>,
    /// What is missing and how to get it, each once.
    pub notes: Vec<String>,
}

impl Listings {
    /// Of the kernels whose code a report or a binary holds. Unless `wants_text`, no tool runs.
    pub fn recorded(
        program: &Program,
        is_wanted: impl Fn(&KernelRecord) -> bool,
        settings: &Arc<Settings>,
        wants_text: bool,
    ) -> Result<Self> {
        let mut listings = Self::default();
        for candidate in program.profiles.iter().filter(|it| it.is_used) {
            listings.add_recorded(candidate, &is_wanted, None, settings, wants_text)?;
        }
        for Text { view, .. } in program.texts.iter().filter(|text| text.module.is_none()) {
            for candidate in view
                .evidence
                .candidates
                .iter()
                .filter(|candidate| candidate.is_used)
            {
                let speaks = |record: &KernelRecord| {
                    is_wanted(record) && speaks_for(view, candidate, &record.name)
                };
                let lines = lines_in_buffer(view, candidate);
                let locate = |kernel: &Function, line| {
                    Some((*lines.get(&(kernel.name.clone(), line))?, Vec::new()))
                };
                listings.add_recorded(candidate, &speaks, Some(&locate), settings, wants_text)?;
            }
        }
        listings.add_estimates(program);
        Ok(listings)
    }

    /// Of every wanted kernel. Those of a PTX file that no report has are built.
    pub fn all(
        program: &Program,
        is_wanted: impl Fn(&str) -> bool,
        settings: &Arc<Settings>,
    ) -> Result<Self> {
        let mut listings =
            Self::recorded(program, |record| is_wanted(&record.name), settings, true)?;
        let listed: FxHashSet<_> = listings
            .kernels
            .iter()
            .map(|kernel| kernel.machine.record.name.clone())
            .collect();
        for text in program.texts.iter().filter(|text| text.module.is_none()) {
            let entries = text
                .entries()
                .filter(|entry| is_wanted(&entry.name) && !listed.contains(&*entry.name));
            listings.add_built(text, entries.cloned().collect())?;
        }
        listings.add_estimates(program);
        Ok(listings)
    }

    fn add_estimates(&mut self, program: &Program) {
        let kernels = program.estimated_kernels();
        for listed in &mut self.kernels {
            let name = &listed.machine.record.name;
            let namesakes: Vec<_> = kernels.iter().filter(|it| *it.name == **name).collect();
            for kernel in namesakes {
                if listed
                    .lines
                    .rows()
                    .iter()
                    .all(|row| row.estimated.is_none())
                {
                    listed.add_estimate(kernel);
                }
            }
        }
    }

    fn add_recorded(
        &mut self,
        candidate: &Candidate,
        is_wanted: &dyn Fn(&KernelRecord) -> bool,
        locate: Option<Locate>,
        settings: &Arc<Settings>,
        wants_text: bool,
    ) -> Result<()> {
        let kernels = MachineKernel::all(candidate, is_wanted);
        let sizes = kernels.iter().map(|kernel| kernel.code.function().size);
        let instructions = sizes.fold(0, u64::saturating_add) / 16;
        ensure!(
            instructions <= MAX_INSTRUCTIONS,
            "that is over 500,000 instructions; choose a kernel with {}",
            base::Control::Kernel
        );

        let limit = TimeLimit::from_now(TIME_LIMIT);
        // nvdisasm is slow to start, so it is run once for each cubin.
        let mut disassemblies = FxHashMap::default();
        for kernel in &kernels {
            let cubin = &kernel.code.cubin;
            if !wants_text || disassemblies.contains_key(&Arc::as_ptr(cubin)) {
                continue;
            }
            let of_cubin = kernels
                .iter()
                .filter(|it| Arc::ptr_eq(&it.code.cubin, cubin));
            let mut functions: Vec<_> = of_cubin
                .flat_map(|it| listing::functions(&it.code))
                .collect();
            functions.sort_by_key(|function| function.place);
            functions.dedup_by_key(|function| function.place);
            let disassembly =
                disassemble(cubin, &functions, Detail::LiveRegisters, settings, &limit);
            let disassembly = disassembly.unwrap_or_else(|problem| {
                self.note(problem);
                Disassembly::new()
            });
            disassemblies.insert(Arc::as_ptr(cubin), disassembly);
        }
        for kernel in kernels {
            let disassembly = disassemblies.entry(Arc::as_ptr(&kernel.code.cubin));
            let listing = listing::write(&kernel.code, disassembly.or_default(), locate);
            self.kernels.push(ListedKernel::new(kernel, listing));
        }
        Ok(())
    }

    fn add_built(&mut self, text: &Text, entries: Vec<ptx::Function>) -> Result<()> {
        let View {
            document, settings, ..
        } = &*text.view;
        if entries.is_empty() {
            return Ok(());
        }
        if !settings.ptxas.enabled {
            self.note("The machine code of PTX comes from ptxas, which is turned off.".into());
            return Ok(());
        }
        let names: FxHashSet<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        let builds_one =
            entries.len() == 1 && document.statement_count() > MAX_STATEMENTS_BUILT_WHOLE;
        let statements = if builds_one {
            entries[0].statements.len()
        } else {
            document.statement_count()
        };
        ensure!(
            statements <= MAX_STATEMENTS_CHECKED,
            "that is too much for ptxas; choose a kernel with {}",
            base::Control::Kernel
        );
        let builds = build(
            document,
            builds_one.then_some(entries),
            Depth::MachineCode,
            &text.ptxas_options(),
        );
        if let Some(why) = &builds.unavailable {
            let is_missing = !builds.is_broken && text.view.settings.ptxas.path.is_none();
            let remedy = if is_missing { " Put it on PATH." } else { "" };
            self.note(format!(
                "The machine code of PTX comes from ptxas, and {why}.{remedy}"
            ));
        }
        for build in &builds.builds {
            if let Some(failure) = &build.failure {
                self.note(failure.clone());
            }
            self.add_build(build, |record| names.contains(&*record.name));
        }
        Ok(())
    }

    fn add_build(&mut self, build: &LocalBuild, is_wanted: impl Fn(&KernelRecord) -> bool) {
        let Some(code) = &build.machine_code else {
            return;
        };
        let locate = |_: &Function, line| {
            let statement = build.document.statement(code.statement_on(line)?);
            Some((statement.line(), statement.source()))
        };
        if code.disassembly.is_empty() {
            self.note(NO_NVDISASM.into());
        }
        let stamp = Stamp {
            modified: UNIX_EPOCH,
            bytes: 0,
        };
        let recording = Recording::new(Path::new(&build.label), stamp, code.binary.clone());
        let candidate = Candidate::new(Arc::new(recording), Proximity::Named);
        for mut kernel in MachineKernel::all(&candidate, is_wanted) {
            // A cubin from before CUDA 13 does not list its spills, but ptxas prints them.
            if let Some(printed) = build.attribution(&kernel.record.name) {
                let own = &mut kernel.record.facts.resources;
                let printed = &printed.record.facts.resources;
                own.spill_store_bytes = own.spill_store_bytes.or(printed.spill_store_bytes);
                own.spill_load_bytes = own.spill_load_bytes.or(printed.spill_load_bytes);
            }
            let listing = listing::write(&kernel.code, &code.disassembly, Some(&locate));
            self.kernels.push(ListedKernel {
                is_local_build: true,
                ..ListedKernel::new(kernel, listing)
            });
        }
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// Whether the candidate holds the code of a kernel of the text as that stands.
fn speaks_for(view: &View, candidate: &Candidate, kernel: &str) -> bool {
    let first_with_code = view
        .evidence
        .records(kernel)
        .iter()
        .find(|it| it.record.code.is_some());
    first_with_code.is_some_and(|it| it.path == candidate.recording.path && it.doubt.is_none())
}

/// By kernel and line of the report's own PTX.
fn lines_in_buffer(view: &View, candidate: &Candidate) -> FxHashMap<(Arc<str>, Line), Line> {
    let measured = view
        .measured(0..view.document.statement_count())
        .into_iter();
    let own = measured.filter(|found| found.measurement.context.path == candidate.recording.path);
    own.filter_map(|found| Some(((found.kernel?, found.measurement.raw.line), found.line)))
        .collect()
}

/// The error is a whole sentence.
pub fn disassemble(
    cubin: &Cubin,
    functions: &[&Function],
    detail: Detail,
    settings: &Settings,
    limit: &TimeLimit,
) -> Result<Disassembly, String> {
    if let Some(listed) = cubin.listed() {
        let disassembled = |text: &String| profiles::listing::Disassembled {
            text: text.clone(),
            live_registers: None,
        };
        return Ok(listed
            .iter()
            .map(|it| (it.place(), disassembled(&it.text)))
            .collect());
    }
    if !settings.ptxas.enabled {
        return Err("Instructions have no text, since CUDA tools are turned off.".into());
    }
    let nvdisasm =
        find_nvdisasm(settings.ptxas.path.as_deref().map(Path::new)).ok_or(NO_NVDISASM)?;
    let run = || {
        disassembly::disassemble(
            &nvdisasm,
            cubin,
            functions,
            detail,
            cleanup::TempFolder::new()?.path(),
            limit,
        )
    };
    run().map_err(|why| format!("Instructions have no text, since nvdisasm failed: {why:#}."))
}
