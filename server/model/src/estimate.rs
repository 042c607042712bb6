//! A profile with no GPU: completes a launch, counts it, and times it.

use std::collections::BTreeMap;

use crate::code::{Axis, Class, InstructionId, KernelCode, Pipe, Space, Special};
use crate::counts::{Counted, Counts, count};
use crate::dry_run::Stop;
use crate::gpu::Gpu;
use crate::launch::{ASSUMED_SIDE, Argument, Assumption, Launch};
use crate::time::{Timing, blocks_per_sm, time};

/// By how many axes of the block a kernel reads.
const LIKELY_BLOCKS: [[u32; 3]; 3] = [[256, 1, 1], [16, 16, 1], [8, 8, 4]];
/// In threads, by how many axes of the grid it reads. Each fills any GPU many times.
const LIKELY_SIZES: [[u32; 3]; 3] = [
    [ASSUMED_SIDE * ASSUMED_SIDE, 1, 1],
    [ASSUMED_SIDE, ASSUMED_SIDE, 1],
    [256; 3],
];
/// Of the time. With more in accesses that made-up data has scattered, the estimate is about that
/// data.
const MOST_GUESSED_SHARE: f64 = 0.25;

/// What is known of a launch.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KnownLaunch {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared_bytes: u64,
    pub arguments: BTreeMap<usize, Argument>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// With the block and the grid that were assumed.
    pub launch: Launch,
    pub counts: Counts,
    pub timing: Timing,
    pub assumed: Vec<Assumption>,
}

impl Estimate {
    /// If not, the shares, the limit and savings may be shown, but no time and no total.
    pub fn has_known_size(&self) -> bool {
        !self.assumed.iter().any(|it| it.is_of_size())
    }
}

pub fn estimate(
    code: &KernelCode,
    known: &KnownLaunch,
    gpu: &Gpu,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Estimate, Stop> {
    let mut assumed = Vec::new();
    let block = known
        .block
        .or(code.resources.required_block)
        .unwrap_or_else(|| {
            let block = likely_block(code);
            assumed.push(Assumption::Block(block));
            block
        });
    let grid = known.grid.unwrap_or_else(|| {
        let grid = likely_grid(code, block, known);
        assumed.push(Assumption::Grid(grid));
        grid
    });
    let launch = Launch {
        grid,
        block,
        dynamic_shared_bytes: known.dynamic_shared_bytes,
        arguments: known.arguments.clone(),
    };
    blocks_per_sm(code, &launch, gpu).ok_or(Stop::ImpossibleLaunch)?;

    let Counted {
        counts,
        assumed: more,
    } = count(code, &launch, is_cancelled)?;
    assumed.extend(more);
    let timing = time(code, &counts, &launch, gpu).ok_or(Stop::ImpossibleLaunch)?;
    match reason_to_distrust(code, &counts, &timing) {
        Some(Stop::DataSteersAccess(id)) if counts.adds_to_few_counters(id) => {
            assumed.retain(|it| *it != Assumption::Address(id));
            assumed.push(Assumption::EvenCounts(id));
        }
        Some(reason) => return Err(reason),
        None => {}
    }
    Ok(Estimate {
        launch,
        counts,
        timing,
        assumed,
    })
}

/// The last axis along which the kernel asks for a special register.
pub(crate) fn last_axis(code: &KernelCode, special: fn(Axis) -> Special) -> usize {
    let is_read = |&axis: &Axis| code.reads(|it| it == special(axis));
    Axis::ALL.iter().rposition(is_read).unwrap_or(0)
}

/// A launch bound is usually the very size of the block.
pub(crate) fn likely_block(code: &KernelCode) -> [u32; 3] {
    let [x, y, z] = LIKELY_BLOCKS[last_axis(code, Special::Thread)];
    match code.resources.most_threads {
        Some(threads) if threads % (y * z) == 0 => [threads / (y * z), y, z],
        Some(threads) => [threads, 1, 1],
        None => [x, y, z],
    }
}

/// With a thread for each element, where the largest known argument is taken for their number along
/// each axis.
pub(crate) fn likely_grid(code: &KernelCode, block: [u32; 3], known: &KnownLaunch) -> [u32; 3] {
    let integers = known
        .arguments
        .values()
        .filter_map(|argument| match *argument {
            Argument::Integer(value) => u32::try_from(value).ok(),
            _ => None,
        });
    let largest = integers.filter(|&value| value >= block[0]).max();
    let sizes = LIKELY_SIZES[last_axis(code, Special::Block)];
    std::array::from_fn(|axis| {
        let size = if sizes[axis] > 1 {
            largest.unwrap_or(sizes[axis])
        } else {
            1
        };
        size.div_ceil(block[axis].max(1)).max(1)
    })
}

fn reason_to_distrust(code: &KernelCode, counts: &Counts, timing: &Timing) -> Option<Stop> {
    let mut scattered = Vec::new();
    for (id, instruction) in code.iter().filter(|(id, _)| counts[*id].executions > 0.0) {
        let own = &counts[id];
        // Through a loaded pointer, neighbouring lanes still have neighbouring addresses.
        let is_scattered = own.sectors + own.passes > 2.0 * (own.ideal_sectors + own.ideal_passes);
        match instruction.class {
            Class::Arithmetic(Pipe::Tensor { .. }) if instruction.flops == 0 => {
                return Some(Stop::Unmodelled(id));
            }
            Class::ExternalCall
            | Class::Memory {
                space: Space::Texture,
                ..
            } => return Some(Stop::Unmodelled(id)),
            Class::Branch if own.guessed > 0.0 && steers_a_loop(code, id) => {
                return Some(Stop::DataSteersLoop(id));
            }
            Class::Memory { transfer, .. }
                if own.guessed > 0.0 && (is_scattered || transfer.is_atomic()) =>
            {
                scattered.push(id)
            }
            _ => {}
        }
    }
    let share = |id: &InstructionId| timing.costs[id.0].share;
    let costliest = scattered
        .iter()
        .copied()
        .max_by(|a, b| share(a).total_cmp(&share(b)))?;
    (scattered.iter().map(share).sum::<f64>() > MOST_GUESSED_SHARE)
        .then_some(Stop::DataSteersAccess(costliest))
}

/// Whether a branch decides if a loop runs that leads to a result. The slow way of a sine has a
/// loop, but no result.
fn steers_a_loop(code: &KernelCode, branch: InstructionId) -> bool {
    let graph = code.graph();
    let own_block = code.block_of(branch);
    let blocks = code.blocks_under(own_block);
    let has_loop = blocks
        .iter()
        .filter_map(|&block| graph.loop_at(block))
        .any(|it| !graph.loop_contains(it, own_block));
    let instructions = blocks
        .iter()
        .flat_map(|&block| &code.instructions()[code.block(block)]);
    let mut accesses = instructions.flat_map(|instruction| instruction.accesses());
    has_loop
        && accesses.any(|access| {
            access.transfer.writes() && matches!(access.space, Space::Global | Space::Shared)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{INDEX, kernel};

    fn try_estimate(body: &str, known: &KnownLaunch) -> Result<Estimate, Stop> {
        let text = format!(
            "{INDEX} ISETP.GE.AND P0, PT, R0, c[0x0][0x170], PT; @P0 EXIT;
            IMAD.WIDE R2, R0, 0x4, c[0x0][0x160]; LDG.E R4, [R2.64]; {body}; EXIT"
        );
        estimate(&kernel(&text), known, &Gpu::named("a100").unwrap(), &|| {
            false
        })
    }

    #[test]
    fn a_missing_launch_is_assumed_and_gives_no_size() {
        let estimate = try_estimate("STG.E [R2.64], R4", &KnownLaunch::default()).unwrap();
        let elements = Assumption::Argument {
            index: 2,
            value: Argument::Integer(1 << 24),
        };
        assert_eq!(
            estimate.assumed,
            [
                Assumption::Block([256, 1, 1]),
                Assumption::Grid([1 << 16, 1, 1]),
                elements
            ]
        );
        assert!(!estimate.has_known_size());
    }

    #[test]
    fn what_bounds_the_threads_counts_the_elements_also_beside_a_side() {
        let row = "IMAD R5, R3, c[0x0][0x174], RZ; IMAD.WIDE R2, R5, 0x4, c[0x0][0x168];
            STG.E [R2.64], R4";
        let estimate = try_estimate(row, &KnownLaunch::default()).unwrap();
        let assumed = |index, value| Assumption::Argument {
            index,
            value: Argument::Integer(value),
        };
        assert_eq!(
            estimate.assumed[2..],
            [assumed(2, 1 << 24), assumed(3, 4096)]
        );
    }

    #[test]
    fn a_missing_float_leaves_the_size_known() {
        let known = KnownLaunch {
            grid: Some([4, 1, 1]),
            block: Some([64, 1, 1]),
            arguments: [(2, Argument::Integer(200))].into(),
            ..KnownLaunch::default()
        };
        let estimate = try_estimate(
            "FSETP.NEU.AND P1, PT, RZ, c[0x0][0x174], PT; @P1 STG.E [R2.64], R4",
            &known,
        )
        .unwrap();
        assert_eq!(
            estimate.assumed,
            [Assumption::Argument {
                index: 3,
                value: Argument::Float(1.0)
            }]
        );
        assert!(estimate.has_known_size());
    }

    #[test]
    fn no_estimate_is_given_that_would_be_about_made_up_data() {
        let stop = |body| try_estimate(body, &KnownLaunch::default()).err();
        let histogram = "IMAD.WIDE R2, R4, 0x4, c[0x0][0x168]; RED.E.ADD [R2.64], R0";
        assert_eq!(
            stop(histogram),
            Some(Stop::DataSteersAccess(InstructionId(8)))
        );
        let skipped_loop =
            "ISETP.NE.AND P0, PT, R4, RZ, PT; @P0 EXIT; MOV R5, RZ; top: STG.E [R2.64], R5;
            IADD3 R5, R5, 0x1, RZ; ISETP.LT.AND P0, PT, R5, 0x40, PT; @P0 BRA $top";
        assert_eq!(
            stop(skipped_loop),
            Some(Stop::DataSteersLoop(InstructionId(8)))
        );
        assert_eq!(
            stop("UTCHMMA gdesc[UR4], gdesc[UR6]"),
            Some(Stop::Unmodelled(InstructionId(7)))
        );
    }

    #[test]
    fn a_histogram_of_bytes_has_a_best_case_but_no_time() {
        let histogram = "LOP3.LUT R4, R4, 0xff, RZ, 0xc0, !PT;
            IMAD.WIDE R2, R4, 0x4, c[0x0][0x168]; RED.E.ADD [R2.64], R0";
        let known = KnownLaunch {
            grid: Some([4096, 1, 1]),
            block: Some([256, 1, 1]),
            arguments: [(2, Argument::Integer(1 << 20))].into(),
            ..KnownLaunch::default()
        };
        let estimate = try_estimate(histogram, &known).unwrap();
        assert_eq!(estimate.assumed, [Assumption::EvenCounts(InstructionId(9))]);
        assert!(!estimate.has_known_size());
    }

    #[test]
    fn a_block_that_no_sm_holds_is_refused() {
        let known = KnownLaunch {
            dynamic_shared_bytes: 1 << 20,
            ..KnownLaunch::default()
        };
        assert_eq!(
            try_estimate("NOP", &known).err(),
            Some(Stop::ImpossibleLaunch)
        );
    }
}
