//! How each remedy for a bad line changes a kernel's counts.

use model::code::{Class, InstructionId, Pipe, Space};
use model::counts::{InstructionCounts, SECTOR_BYTES};
use model::gpu::Generation;
use model::occupancy::Change;

use super::finding::Remedy;
use super::trial::{Baseline, Trial, touches};

/// An approximate division is two or three of the exact one's ten or more instructions.
const LEFT_OF_SLOW_MATH: f64 = 0.25;

/// `ids` are the instructions of the fault. `None` where the model cannot tell.
pub fn of_remedy(baseline: &Baseline, remedy: &Remedy, ids: &[InstructionId]) -> Option<f64> {
    let code = baseline.code();
    let generation = Generation::of(baseline.model.gpu.arch)?;
    let local = || baseline.ids(|it| touches(it, Space::Local));
    match *remedy {
        Remedy::FitMoreWarps(change, _) => {
            baseline.saving_of_waste(|trial| fit_more_warps(trial, change))
        }
        Remedy::AddBlocks { at_least } => baseline
            .saving_of_waste(|trial| trial.scale_grid(f64::from(at_least) / trial.launch.blocks())),
        Remedy::ReduceRegisters(_) | Remedy::IndexByConstants if !local().is_empty() => {
            baseline.saving_of_waste(|trial| trial.remove(&local()))
        }
        Remedy::UseFloats => {
            let doubles = baseline.ids(|it| it.class == Class::Arithmetic(Pipe::Fp64));
            baseline.saving_of_waste(|trial| {
                trial.scale(&doubles, generation.fp64_lanes / generation.fp32_lanes)
            })
        }
        _ if ids.is_empty() => None,
        Remedy::PadRows(padding) => baseline.saving_of_waste(|trial| {
            end_conflicts(trial, ids, padding.conflict_left.unwrap_or(1.0))
        }),
        Remedy::Swizzle
        | Remedy::PadOrSwizzle { .. }
        | Remedy::TakeOneRow(_)
        | Remedy::TakeNeighbours(_)
        | Remedy::AddressSequentially => {
            baseline.saving_of_waste(|trial| end_conflicts(trial, ids, 1.0))
        }
        Remedy::SplitFields { .. }
        | Remedy::WidenBlock
        | Remedy::UseWholeSectors
        | Remedy::WarpForEachRow
        | Remedy::FollowContiguousDimension => {
            baseline.saving_of_waste(|trial| coalesce(trial, ids))
        }
        Remedy::AlignBranchWithWarps => {
            let branches = ids
                .iter()
                .filter(|&&id| code.instruction(id).class == Class::Branch);
            let blocks = branches.flat_map(|&id| code.blocks_under(code.block_of(id)));
            let sides: Vec<_> = blocks
                .flat_map(|block| code.block(block))
                .map(InstructionId)
                .collect();
            // ptxas has made guarded instructions of a short side, which leaves nothing to find.
            if sides.is_empty() {
                None
            } else {
                baseline.saving_of_waste(|trial| pack_lanes(trial, &sides))
            }
        }
        Remedy::MakeDivisorConstant | Remedy::ComputeOnce(_) | Remedy::Approximate(_) => baseline
            .saving_of_waste(|trial| trial.scale(&with_callees(baseline, ids), LEFT_OF_SLOW_MATH)),
        Remedy::MoreLoadsInFlight => baseline.saving_of_waste(|trial| trial.overlap(ids, 2.0)),
        _ => None,
    }
}

fn end_conflicts(trial: &mut Trial, ids: &[InstructionId], ways: f64) {
    for &id in ids {
        let own = &mut trial.counts[id];
        own.passes = own.passes.min(own.ideal_passes * ways);
    }
}

/// A cache may have absorbed the excess already, and what is needed must pass in any case.
fn coalesce(trial: &mut Trial, ids: &[InstructionId]) {
    for &id in ids {
        let own = &mut trial.counts[id];
        own.sectors = own.sectors.min(own.ideal_sectors);
        own.lines = own.lines.min(own.executions.max(own.sectors / 4.0));
    }
    // Together, since one access may fetch the sectors that the others use.
    let total = |figure: fn(&InstructionCounts) -> Option<f64>| -> f64 {
        ids.iter().filter_map(|&id| figure(&trial.counts[id])).sum()
    };
    let needed = total(|own| Some(own.sectors * SECTOR_BYTES));
    let left = |moved: f64| (needed / moved.max(1.0)).min(1.0);
    let in_l2 = left(total(|own| own.l2_bytes));
    let in_dram = left(total(|own| own.dram_bytes));
    for &id in ids {
        let own = &mut trial.counts[id];
        own.l2_bytes = own.l2_bytes.map(|bytes| bytes * in_l2);
        own.dram_bytes = own.dram_bytes.map(|bytes| bytes * in_dram);
    }
}

/// A side that one lane of a warp takes alone still needs a warp in each block.
fn pack_lanes(trial: &mut Trial, ids: &[InstructionId]) {
    for &id in ids {
        let own = &mut trial.counts[id];
        let packed = (own.lanes / 32.0)
            .max(own.longest_executions.unwrap_or(0.0))
            .min(own.executions);
        own.passes *= packed / own.executions.max(1.0);
        own.executions = packed;
    }
}

fn fit_more_warps(trial: &mut Trial, change: Change) {
    let resources = &mut trial.code.to_mut().resources;
    match change {
        Change::Registers(registers) => resources.registers = Some(registers),
        Change::Barriers(barriers) => resources.barriers = barriers,
        Change::SharedBytes(bytes) => {
            resources.static_shared_bytes = bytes;
            trial.launch.dynamic_shared_bytes = 0;
        }
        Change::BlockSize(threads) => {
            let blocks = f64::from(trial.launch.threads_per_block()) / f64::from(threads);
            trial.launch.block = [threads, 1, 1];
            trial.scale_grid(blocks);
            for own in &mut trial.counts.instructions {
                own.longest_executions = own.longest_executions.map(|it| it * blocks);
            }
        }
    }
}

/// With the compiler's helpers that they call.
pub fn with_callees(baseline: &Baseline, ids: &[InstructionId]) -> Vec<InstructionId> {
    let code = baseline.code();
    let callees: Vec<_> = ids
        .iter()
        .filter_map(|&id| code.instruction(id).callee())
        .collect();
    let is_called = |id: &InstructionId| {
        callees.iter().any(|&callee| {
            code.graph()
                .dominates(code.block_of(callee), code.block_of(*id))
        })
    };
    let called = baseline.ids(|_| true).into_iter().filter(is_called);
    let mut all: Vec<_> = called.chain(ids.iter().copied()).collect();
    all.sort_unstable();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::fixture::launched;

    #[test]
    fn coalescing_saves_no_dram_traffic_where_another_load_uses_the_rest() {
        let saving = |second: &str| {
            let body =
                format!("mad.wide.u32 %rd1, %i, 8, %in; ld.global.f32 %f1, [%rd1]; {second}");
            let baseline = launched(&body, 1 << 16, [256, 1, 1]).baseline.unwrap();
            let loads = baseline.ids(|it| touches(it, Space::Global));
            of_remedy(&baseline, &Remedy::UseWholeSectors, &loads).unwrap()
        };
        assert!(saving("") > 0.3);
        assert!(saving("ld.global.f32 %f2, [%rd1+4];") < 0.02);
    }
}
