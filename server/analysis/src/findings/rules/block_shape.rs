//! A block whose warps are partly empty, whose rows are shorter than a warp, or that fills an SM
//! alone.
//!
//! Where the code takes its indexes from the block's size, other shapes are run through the model.

use model::code::{Class, Special};
use model::counts::count;
use model::launch::{Assumption, Launch};
use model::time::time;

use crate::findings::case::Case;
use crate::findings::finding::{BlockFault, Evidence, Finding, Remedy};
use crate::findings::trial::Baseline;

const FLAT_BLOCKS: [[u32; 3]; 2] = [[256, 1, 1], [128, 1, 1]];
const WIDE_BLOCKS: [[u32; 3]; 2] = [[32, 8, 1], [64, 2, 1]];

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let model = &baseline.model;
    let block = model.launch.block;
    let threads = model.launch.threads_per_block();
    let fault = if !threads.is_multiple_of(32) {
        BlockFault::PartlyEmptyWarps
    } else if block[0] < 32 {
        BlockFault::ShortRows
    } else if threads < 64 {
        BlockFault::TooSmall
    } else if case.kernel.facts.launch.occupancy.as_ref()?.blocks_per_sm == 1 {
        BlockFault::FillsSm
    } else {
        return None;
    };
    let is_assumed = model
        .assumed
        .iter()
        .any(|it| matches!(it, Assumption::Block(_)));
    if is_assumed || !takes_any_block(case, baseline) {
        return None;
    }
    let candidates = if block[1] == 1 && block[2] == 1 {
        FLAT_BLOCKS
    } else {
        WIDE_BLOCKS
    };
    let most = case.kernel.bounds.most_threads.unwrap_or(u64::MAX);
    let allowed = candidates
        .into_iter()
        .filter(|[x, y, _]| u64::from(x * y) <= most);
    let tried = allowed.filter_map(|shape| Some((shape, saving(baseline, shape)?)));
    let (shape, saving) = tried.rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    case.if_it_pays(
        &[],
        Some(saving),
        Evidence::BadBlock { block, fault },
        Remedy::UseBlock(shape),
    )
}

/// Shared memory and exchanges between lanes are made for one shape.
fn takes_any_block(case: &Case, baseline: &Baseline) -> bool {
    let model = &baseline.model;
    model.code.reads(|it| matches!(it, Special::BlockSize(_)))
        && model.code.resources.static_shared_bytes + model.launch.dynamic_shared_bytes == 0
        && case.kernel.bounds.required_threads.is_none()
        && baseline.ids(|it| it.class == Class::Shuffle).is_empty()
}

fn saving(baseline: &Baseline, block: [u32; 3]) -> Option<f64> {
    let model = &baseline.model;
    let was = &model.launch;
    let side = |axis: usize| u64::from(was.grid[axis]) * u64::from(was.block[axis]);
    let grid =
        [0, 1, 2].map(|axis| side(axis).div_ceil(block[axis].into()).min(u32::MAX.into()) as u32);
    let launch = Launch {
        grid,
        block,
        ..was.clone()
    };
    if !baseline.is_measured() {
        let counts = count(&model.code, &launch, &|| false).ok()?.counts;
        let after = time(&model.code, &counts, &launch, &model.gpu)?;
        return Some(1.0 - after.time_ns / baseline.timing.time_ns);
    }
    // A report has no arguments to run the code with. The same lanes run, in full warps.
    let filled = f64::from(was.threads_per_block()) / f64::from(32 * was.warps_per_block());
    let blocks = launch.blocks() / was.blocks();
    baseline.saving(|trial| {
        for own in &mut trial.counts.instructions {
            own.executions *= filled;
            own.longest_executions = own.longest_executions.map(|it| it * blocks);
        }
        trial.launch = launch;
    })
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    #[test]
    fn a_block_of_nine_threads_gets_a_shape_unless_shared_memory_is_made_for_it() {
        let copy = "ld.global.f32 %f1, [%from]; st.global.f32 [%to], %f1;";
        expect![[r#"
            line 1, Predicted, saves 72%
            BadBlock { block: [9, 1, 1], fault: PartlyEmptyWarps }
            UseBlock([128, 1, 1])
        "#]]
        .assert_eq(&shown(find(&launched(copy, 1 << 20, [9, 1, 1]))));
        let with_tile = format!("{copy} st.shared.f32 [%own], %f1;");
        assert!(find(&launched(&with_tile, 1 << 20, [9, 1, 1])).is_none());
        assert!(find(&launched(copy, 1 << 20, [256, 1, 1])).is_none());
    }
}
