//! The launches that an edit is tested and timed on.

use analysis::estimate::KernelModel;
use base::cancellation;
use model::code::{KernelCode, ParameterKind};
use model::counts::Counts;
use model::launch::{Argument, Assumption, Launch};
use model::time::{Timing, time};
use source::cuda;

use super::build::Instance;

/// For what only the run decides. They differ from each other, so that a width cannot pass for a
/// height. The first fill whole tiles, and the second leave ragged edges.
const SIZES: [&[i64]; 2] = [&[256, 384, 128, 512], &[331, 203, 277, 149]];
/// For each SM. This many blocks leave no trace of the last wave, or of the launch itself.
const BLOCKS_OF_FULL_GPU: f64 = 1024.0;

pub fn is_cancelled() -> bool {
    cancellation::checkpoint();
    false
}

/// Each launch in the source. Where the source does not tell, the model's stands in.
pub fn for_tests(instance: &Instance) -> Result<Vec<Launch>, String> {
    let code = instance.ptx()?;
    let model = instance.model()?;
    let modelled = of_model(model);
    let mut launches = Vec::new();
    for written in written(instance, code) {
        let block = written.block.unwrap_or(modelled.block);
        let mut launch = Launch {
            block,
            ..modelled.clone()
        };
        if let Some(grid) = written.grid {
            launch.grid = grid;
            launch.dynamic_shared_bytes =
                written.shared_bytes.unwrap_or(launch.dynamic_shared_bytes);
        }
        for (index, argument) in written.arguments {
            let argument = match (argument, kind_of(code, index)) {
                (cuda::Argument::SameAs(other), Some(ParameterKind::Pointer)) => {
                    Argument::SameAs(other)
                }
                (cuda::Argument::Integer(value), Some(ParameterKind::Integer))
                    if written.grid.is_some() =>
                {
                    Argument::Integer(value)
                }
                _ => continue,
            };
            launch.arguments.insert(index, argument);
        }
        if !launches.contains(&launch) {
            launches.push(launch);
        }
    }
    let is_new = model.has_known_size() && !launches.contains(&modelled);
    if launches.is_empty() || is_new {
        launches.push(modelled);
    }
    Ok(launches)
}

/// Those of all launches of the instances. `None` unless the source tells each.
pub fn written_blocks(instances: &[&Instance]) -> Option<Vec<[u32; 3]>> {
    let mut blocks = Vec::new();
    for instance in instances {
        let launches = written(instance, instance.ptx().ok()?);
        launches.first()?;
        for launch in launches {
            blocks.push(launch.block?);
        }
    }
    Some(blocks)
}

fn written(instance: &Instance, code: &KernelCode) -> Vec<cuda::Launch> {
    let unit = &instance.compiled.compilation.unit;
    let is_size = |index| kind_of(code, index) == Some(ParameterKind::Integer);
    let with_sizes = |sizes| unit.each_launch(instance.symbol(), sizes, is_size);
    SIZES.into_iter().flat_map(with_sizes).collect()
}

fn kind_of(code: &KernelCode, index: usize) -> Option<ParameterKind> {
    code.parameters.get(index)?.kind
}

/// With the sizes that it assumed, so that another version gets the same.
pub fn of_model(model: &KernelModel) -> Launch {
    let mut launch = model.launch.clone();
    for assumption in &model.assumed {
        if let Assumption::Argument { index, value } = *assumption {
            launch.arguments.entry(index).or_insert(value);
        }
    }
    launch
}

pub fn turned(launch: &Launch) -> Launch {
    let [x, y, z] = launch.block;
    Launch {
        block: [y, x, z],
        ..launch.clone()
    }
}

/// A small launch is repeated until it fills the GPU, so that only the kernel's own work counts.
pub fn time_on_full_gpu(model: &KernelModel, counts: &Counts, launch: &Launch) -> Option<Timing> {
    let times = (BLOCKS_OF_FULL_GPU * f64::from(model.gpu.sms) / launch.blocks()).ceil();
    let mut full = launch.clone();
    full.grid[2] = full.grid[2].saturating_mul(times as u32);
    time(&model.code, &counts.repeated(times), &full, &model.gpu)
}
