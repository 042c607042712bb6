//! Completes a launch from what the user, a profile and the source say of it.

use std::collections::BTreeMap;

use base::cancellation;
use model::checks;
use model::code::{KernelCode, ParameterKind};
use model::dry_run::Stop;
use model::gpu::Gpu;
use model::launch::{ASSUMED_SIDE, Argument, Assumption};
use model::{Estimate, KnownLaunch};
use source::cuda;

use super::tiles;

/// Sizes that multiply are assumed smaller, until their launch has at most this many threads.
const MOST_ASSUMED_THREADS: f64 = (1u64 << 26) as f64;
/// For each SM. With fewer, the GPU is not full.
const FEWEST_ASSUMED_THREADS: f64 = 2048.0;
/// A warp that runs more has a loop over the size, so the work grows with the size's square.
const MOST_INSTRUCTIONS_WITHOUT_LOOP: f64 = 2048.0;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct GivenLaunch {
    /// From the user, else from a profile.
    pub grid: Option<[u32; 3]>,
    /// From any source.
    pub block: Option<[u32; 3]>,
    pub dynamic_shared_bytes: Option<u64>,
    /// From the user.
    pub arguments: BTreeMap<usize, i64>,
    pub in_source: cuda::Launches,
    /// Only for an estimate. A bug must not rest on them.
    pub fields: model::launch::Fields,
}

pub fn estimate(code: &KernelCode, given: &GivenLaunch, gpu: &Gpu) -> Result<Estimate, Stop> {
    let known = given.known(code);
    let run = |sized: Option<&cuda::Launch>| run_assuming(code, given, &known, sized, gpu);
    if known.grid.is_some() && known.block.is_some() {
        return run(None);
    }
    let by_size = &given.in_source.by_size;
    let usable: Vec<_> = by_size.iter().filter(|(_, it)| given.fits(it)).collect();
    let is_modest = |(size, launch): &&&(i64, cuda::Launch)| {
        *size <= ASSUMED_SIDE.into() && threads(launch).is_some_and(|it| it <= MOST_ASSUMED_THREADS)
    };
    let Some((size, launch)) = usable.iter().rfind(is_modest) else {
        return run(usable.first().map(|(_, launch)| launch));
    };
    let first = run(Some(launch))?;
    if threads(launch) >= Some(FEWEST_ASSUMED_THREADS * f64::from(gpu.sms)) {
        return Ok(first);
    }
    let mut larger = usable.iter().filter(|(other, it)| {
        other > size && threads(it) > threads(launch) && threads(it) <= Some(MOST_ASSUMED_THREADS)
    });
    let warps = first.launch.blocks() * f64::from(first.launch.warps_per_block());
    let larger = if first.timing.instructions / warps > MOST_INSTRUCTIONS_WITHOUT_LOOP {
        larger.next()
    } else {
        larger.next_back()
    };
    Ok(larger
        .and_then(|(_, it)| run(Some(it)).ok())
        .unwrap_or(first))
}

impl GivenLaunch {
    /// Only what is sure to belong together: the source's grid and shared memory were worked out
    /// for its own block and arguments.
    pub fn for_checks(&self, code: &KernelCode) -> checks::Given {
        let known = self.known(code);
        let written = &self.in_source.known;
        let is_as_written = self.fits(written);
        let written_bytes = written.shared_bytes;
        let is_other_size = self.dynamic_shared_bytes != written_bytes;
        checks::Given {
            grid: known.grid,
            block: known.block,
            likely_block: tiles::block_for(code),
            dynamic_shared_bytes: self
                .dynamic_shared_bytes
                .filter(|_| is_as_written || is_other_size),
            arguments: known.arguments,
        }
    }

    /// A launch of the source whose grid, block or sizes are not these is another launch.
    fn fits(&self, launch: &cuda::Launch) -> bool {
        let agree = |a: Option<[u32; 3]>, b| a.zip(b).is_none_or(|(a, b)| a == b);
        let is_kept = |(index, value): (&usize, &i64)| match launch.arguments.get(index) {
            Some(cuda::Argument::Integer(own)) => own == value,
            _ => true,
        };
        agree(self.grid, launch.grid)
            && agree(self.block, launch.block)
            && self.arguments.iter().all(is_kept)
    }

    fn known(&self, code: &KernelCode) -> KnownLaunch {
        let written = &self.in_source.known;
        let mut arguments = BTreeMap::new();
        // With another block it is the same problem, but with another grid it may be any.
        if self.grid.zip(written.grid).is_none_or(|(a, b)| a == b) {
            for (&index, &argument) in &written.arguments {
                let kind = code.parameters.get(index).and_then(|it| it.kind);
                let argument = match argument {
                    cuda::Argument::Integer(value) => Argument::Integer(value),
                    cuda::Argument::Float(value) if kind == Some(ParameterKind::Integer) => {
                        Argument::Integer(value as i64)
                    }
                    cuda::Argument::Float(value) => Argument::Float(value),
                    cuda::Argument::SameAs(other) if kind == Some(ParameterKind::Pointer) => {
                        Argument::SameAs(other)
                    }
                    cuda::Argument::SameAs(_) => continue,
                };
                arguments.insert(index, argument);
            }
        }
        for (&index, &value) in &self.arguments {
            arguments.insert(index, Argument::Integer(value));
        }
        KnownLaunch {
            grid: self.grid.or(written.grid.filter(|_| self.fits(written))),
            block: self.block.or(written.block),
            dynamic_shared_bytes: self
                .dynamic_shared_bytes
                .or(written.shared_bytes)
                .unwrap_or(0),
            arguments,
        }
    }
}

/// `sized` fills what is not known. The model assumes what is still missing then.
fn run_assuming(
    code: &KernelCode,
    given: &GivenLaunch,
    known: &KnownLaunch,
    sized: Option<&cuda::Launch>,
    gpu: &Gpu,
) -> Result<Estimate, Stop> {
    let mut launch = known.clone();
    let mut assumed = Vec::new();
    if let Some(sized) = sized {
        if launch.block.is_none() {
            launch.block = sized.block;
            assumed.extend(sized.block.map(Assumption::Block));
        }
        if given.dynamic_shared_bytes.is_none() {
            launch.dynamic_shared_bytes = sized.shared_bytes.unwrap_or(0);
        }
        // Sizes are only of use with the grid that follows from them.
        if let Some(grid) = sized.grid.filter(|_| launch.grid.is_none()) {
            launch.grid = Some(grid);
            assumed.push(Assumption::Grid(grid));
            for (&index, argument) in &sized.arguments {
                if let cuda::Argument::Integer(value) = *argument
                    && is_size(code, index)
                    && !launch.arguments.contains_key(&index)
                {
                    let value = Argument::Integer(value);
                    launch.arguments.insert(index, value);
                    assumed.push(Assumption::Argument { index, value });
                }
            }
        }
    }
    if launch.block.is_none() {
        launch.block = tiles::block_for(code);
        assumed.splice(..0, launch.block.map(Assumption::Block));
    }
    let is_cancelled = || {
        cancellation::checkpoint();
        false
    };
    let mut estimate = model::estimate(code, &launch, gpu, &is_cancelled)?;
    estimate.assumed.splice(..0, assumed);
    Ok(estimate)
}

fn is_size(code: &KernelCode, index: usize) -> bool {
    code.parameters.get(index).is_some_and(|parameter| {
        parameter.bytes >= 4 && parameter.kind == Some(ParameterKind::Integer)
    })
}

fn threads(launch: &cuda::Launch) -> Option<f64> {
    let sides = launch.grid?.into_iter().chain(launch.block?);
    Some(sides.map(f64::from).product())
}
