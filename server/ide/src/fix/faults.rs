//! Finds the faults of a kernel that an edit may mend, and writes their candidates.
//!
//! They are read off the counts, and not taken from the advice. That leaves out what costs little
//! on a small launch.

use analysis::estimate::KernelModel;
use analysis::findings::Kind;
use base::Line;
use model::code::{
    Class, Effect, Instruction, KernelCode, ParameterKind, Pipe, Space, Transfer, Type,
};
use model::counts::{Counts, InstructionCounts};
use model::time::{Bound, blocks_per_sm};
use source::cuda::edits::{File, Function, Launched, Obstacle, Sum, may_share_buffer};

use super::build::Instance;
use super::candidate::{Candidate, Fault};
use super::{launches, layouts, reasons};
use crate::words::code;

/// Those that have an edit.
pub const KINDS: [Kind; 7] = [
    Kind::Spills,
    Kind::LocalMemory,
    Kind::Aliasing,
    Kind::Coalescing,
    Kind::BankConflicts,
    Kind::Fp64,
    Kind::Occupancy,
];
/// A warp that takes fewer sectors than this reads a few values, and does not stride.
const MIN_STRIDED_SECTORS: f64 = 8.0;
/// How many counts of blocks are built for one launch bound.
const BOUNDS_TRIED: usize = 2;

/// One kernel as it is written, with all its instances.
pub struct Kernel<'a> {
    pub instances: Vec<&'a Instance>,
    /// The file that is edited comes first, then the others that are compiled with it.
    pub files: &'a [&'a File<'a>],
}

/// How large a fault is in a version of a kernel. A cure brings it down, at best to 0.
pub fn size(kind: Kind, instance: &Instance, model: &KernelModel, counts: &Counts) -> f64 {
    let executions = |is_counted: fn(&Instruction) -> bool| {
        let counted = model.code.iter().filter(|(_, it)| is_counted(it));
        counted.map(|(id, _)| counts[id].executions).sum()
    };
    match kind {
        Kind::BankConflicts => counts.total(|it| (it.passes - it.ideal_passes).max(0.0)),
        Kind::Coalescing => counts.total(|it| (it.sectors - it.ideal_sectors).max(0.0)),
        Kind::Aliasing => executions(is_global_store),
        Kind::LocalMemory => executions(is_local),
        Kind::Fp64 => executions(is_fp64),
        Kind::Spills => instance.spilled_bytes() as f64,
        _ => f64::from(resident_blocks(model, &model.code)).recip(),
    }
}

fn is_global_store(instruction: &Instruction) -> bool {
    let mut accesses = instruction.accesses();
    accesses.any(|it| it.space == Space::Global && it.transfer == Transfer::Store)
}

fn is_local(instruction: &Instruction) -> bool {
    matches!(
        instruction.class,
        Class::Memory {
            space: Space::Local,
            ..
        }
    )
}

fn is_fp64(instruction: &Instruction) -> bool {
    instruction.class == Class::Arithmetic(Pipe::Fp64) && instruction.flops > 0
}

pub fn resident_blocks(model: &KernelModel, code: &KernelCode) -> u32 {
    blocks_per_sm(code, &model.launch, &model.gpu).unwrap_or(0)
}

impl<'a> Kernel<'a> {
    pub fn faults(&self, kind: Kind) -> Vec<Fault> {
        match kind {
            Kind::BankConflicts => layouts::faults(self),
            Kind::Aliasing => self.sums(),
            Kind::Coalescing => Vec::from_iter(self.strides()),
            Kind::LocalMemory => Vec::from_iter(self.local_arrays()),
            Kind::Fp64 => Vec::from_iter(self.doubles()),
            Kind::Spills => Vec::from_iter(self.spills()),
            Kind::Occupancy => Vec::from_iter(self.low_occupancy()),
            _ => Vec::new(),
        }
    }

    pub fn function(&self) -> Result<Function<'a>, String> {
        let elsewhere = "the kernel is written in another file or by a macro; fix that file";
        let definition = self.instances[0].definition().ok_or(elsewhere)?;
        self.files[0]
            .function_on(definition.name_line)
            .map_err(reasons::obstacle)
    }

    fn launches(&self) -> Result<Vec<Launched<'a>>, String> {
        self.function()?
            .launches(self.files)
            .map_err(reasons::obstacle)
    }

    fn blocks(&self) -> Result<Vec<[u32; 3]>, String> {
        self.launches()?;
        launches::written_blocks(&self.instances)
            .ok_or_else(|| "a launch's block is not a constant".into())
    }

    /// Where the instructions are that ran and that the test holds for. `None` if there is none.
    fn lines_where(
        &self,
        holds: impl Fn(&Instance, &KernelModel, &Instruction, &InstructionCounts) -> bool,
    ) -> Option<Vec<Line>> {
        let mut found: Option<Vec<Line>> = None;
        for instance in &self.instances {
            let Ok(model) = instance.model() else {
                continue;
            };
            for (id, instruction) in model.code.iter() {
                let counts = &model.counts[id];
                if counts.lanes > 0.0 && holds(instance, model, instruction, counts) {
                    found
                        .get_or_insert_default()
                        .extend(instance.lines_of(instruction).first());
                }
            }
        }
        let mut lines = found?;
        lines.sort();
        lines.dedup();
        Some(lines)
    }

    fn strides(&self) -> Option<Fault> {
        let lines = self.lines_where(|_, _, instruction, counts| {
            let least = (2.0 * counts.ideal_sectors).max(MIN_STRIDED_SECTORS * counts.executions);
            !is_local(instruction) && counts.sectors >= least
        })?;
        Some(Fault::new(Kind::Coalescing, None, lines, self.swap()))
    }

    fn swap(&self) -> Result<Vec<Candidate>, String> {
        let function = self.function()?;
        let blocks = self.blocks()?;
        if blocks.iter().any(|block| block[1] == 1) {
            return Err("its block has one row, so there are no roles of threads to swap".into());
        }
        for instance in &self.instances {
            let mut effects = instance
                .ptx()?
                .instructions()
                .iter()
                .flat_map(|it| &it.effects);
            if effects.any(|it| matches!(it, Effect::Exchange { .. })) {
                return Err(
                    "its lanes exchange values, so the order of its threads matters".into(),
                );
            }
        }
        let action = "Swap `threadIdx.x` and `threadIdx.y`";
        if blocks.iter().all(|[x, y, _]| x == y) {
            let edits = function.swap_threads().map_err(reasons::obstacle)?;
            return Ok(vec![Candidate::new(action.into(), edits)]);
        }
        if blocks.iter().any(|block| block[2] > 1) {
            return Err(reasons::obstacle(Obstacle::NothingToChange));
        }
        let edits = function.swap_threads_and_block(&self.launches()?);
        let action = format!("{action}, and the sides of the block");
        Ok(vec![Candidate {
            turns_block: true,
            ..Candidate::new(action, edits.map_err(reasons::obstacle)?)
        }])
    }

    fn sums(&self) -> Vec<Fault> {
        let sums = self.function().map(|it| it.sums()).unwrap_or_default();
        let is_stored = |sum: &Sum| {
            let stores = self.lines_where(|_, _, instruction, _| is_global_store(instruction));
            stores.is_some_and(|lines| lines.contains(&sum.line))
        };
        let fault = |sum: Sum| {
            let action = format!("Keep the element of {} in a register", code(sum.pointer));
            let candidates = self
                .check_apart(&sum)
                .map(|()| vec![Candidate::new(action, sum.edits)]);
            Fault::new(
                Kind::Aliasing,
                Some(sum.pointer.into()),
                vec![sum.line],
                candidates,
            )
        };
        sums.into_iter().filter(is_stored).map(fault).collect()
    }

    /// Whether no other pointer can lead into the buffer of a sum.
    fn check_apart(&self, sum: &Sum) -> Result<(), String> {
        let launches = self.launches()?;
        let own = code(sum.pointer);
        for instance in &self.instances {
            let ptx = instance.ptx()?;
            let mut accesses = ptx.instructions().iter().flat_map(Instruction::accesses);
            if accesses.any(|it| it.transfer.reads() && it.element == Type::U64) {
                return Err(format!(
                    "the kernel may load a pointer that leads into {own}"
                ));
            }
            for (index, parameter) in ptx.parameters.iter().enumerate() {
                let is_number = matches!(
                    parameter.kind,
                    Some(ParameterKind::Integer | ParameterKind::Float)
                );
                if index == sum.parameter || is_number || parameter.bytes < 8 {
                    continue;
                }
                let pair = [sum.parameter, index];
                if launches
                    .iter()
                    .any(|it| may_share_buffer(it, pair, self.files))
                {
                    let names = instance.definition().map(|it| &it.parameters);
                    let other = code(names.and_then(|it| it.get(index)).map_or("?", |it| it));
                    return Err(format!(
                        "the launches do not show that {own} and {other} are different buffers"
                    ));
                }
            }
        }
        Ok(())
    }

    fn local_arrays(&self) -> Option<Fault> {
        let lines = self.lines_where(|instance, _, instruction, _| {
            // A spill has no access of its own in the PTX.
            let mut written = instance
                .ptx()
                .into_iter()
                .flat_map(KernelCode::instructions);
            is_local(instruction)
                && written
                    .any(|it| is_local(it) && it.place.statement == instruction.place.statement)
        })?;
        let mut names = Vec::new();
        let mut edits = Vec::new();
        for function in self.functions_on(&lines).unwrap_or_default() {
            let arrays = function.local_arrays(&lines);
            edits.extend(function.unroll_loops_over(&arrays));
            names.extend(arrays);
        }
        let quoted: Vec<_> = names.iter().map(|name| code(name)).collect();
        let action = format!("Unroll the loops over {}", quoted.join(" and "));
        let candidates = if edits.is_empty() {
            Err("there is no loop left to unroll whose counter indexes the array".into())
        } else {
            Ok(vec![Candidate::directive(action, edits)])
        };
        let variable = names.first().map(|name| name.to_string());
        Some(Fault::new(Kind::LocalMemory, variable, lines, candidates))
    }

    fn doubles(&self) -> Option<Fault> {
        let lines = self.lines_where(|instance, _, instruction, _| {
            let stores_doubles = |it: &Instruction| {
                is_global_store(it) && it.accesses().any(|access| access.element.bits() == 64)
            };
            let mut written = instance
                .ptx()
                .into_iter()
                .flat_map(KernelCode::instructions);
            is_fp64(instruction) && !written.any(stores_doubles)
        })?;
        let candidates = self.functions_on(&lines).and_then(|functions| {
            let mut edits = Vec::new();
            for function in functions {
                edits.extend(function.use_floats()?);
            }
            Ok(vec![Candidate::new(
                "Use `float` literals and functions".into(),
                edits,
            )])
        });
        Some(Fault::new(
            Kind::Fp64,
            None,
            lines,
            candidates.map_err(reasons::obstacle),
        ))
    }

    fn functions_on(&self, lines: &[Line]) -> Result<Vec<Function<'a>>, Obstacle> {
        let mut functions = Vec::<Function>::new();
        for line in lines {
            if !functions.iter().any(|it| it.lines().contains(line)) {
                functions.push(self.files[0].function_on(*line)?);
            }
        }
        Ok(functions)
    }

    fn spills(&self) -> Option<Fault> {
        let spilling = self.instances.iter().find(|it| it.spilled_bytes() > 0)?;
        let candidates = spilling.model().and_then(|model| {
            let fewer = (2..resident_blocks(model, &model.code)).take(BOUNDS_TRIED);
            self.bounds([None].into_iter().chain(fewer.map(Some)).collect())
        });
        Some(Fault::new(Kind::Spills, None, Vec::new(), candidates))
    }

    /// More warps help only a kernel that waits.
    fn low_occupancy(&self) -> Option<Fault> {
        let more_blocks = self.instances.iter().find_map(|instance| {
            let model = instance.model().ok()?;
            let timing = launches::time_on_full_gpu(model, &model.counts, &model.launch)?;
            let mut lean = KernelCode::clone(&model.code);
            lean.resources.registers = Some(1);
            let now = resident_blocks(model, &model.code);
            let most = resident_blocks(model, &lean);
            (timing.limit == Bound::Latency && 2 * now <= most).then_some(now + 1..=most)
        })?;
        let candidates = self.bounds(more_blocks.take(BOUNDS_TRIED).map(Some).collect());
        Some(Fault::new(Kind::Occupancy, None, Vec::new(), candidates))
    }

    /// A bound on the threads that the kernel did not have is safe only if every launch keeps it.
    fn bounds(&self, counts_of_blocks: Vec<Option<u32>>) -> Result<Vec<Candidate>, String> {
        let bounds = self.function()?.bounds().map_err(reasons::obstacle)?;
        let launched = || {
            let threads = self
                .blocks()?
                .into_iter()
                .map(|block| block.iter().product::<u32>());
            Ok::<_, String>(threads.max().unwrap_or(0).to_string())
        };
        let threads = match bounds.threads {
            Some(written) if bounds.caps_registers => written.into(),
            Some(written) => launched().unwrap_or_else(|_| written.into()),
            None => launched()?,
        };
        let candidate = |blocks| {
            let edit = bounds.set(&threads, blocks);
            Candidate::directive(format!("Set {}", code(&edit.text)), vec![edit])
        };
        Ok(counts_of_blocks.into_iter().map(candidate).collect())
    }
}
