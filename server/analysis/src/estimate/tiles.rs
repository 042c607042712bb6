//! The block that a kernel's tiles suggest.

use model::code::{Axis, Effect, KernelCode, Operation, Source, Special};
use rustc_hash::FxHashMap;

use crate::occupancy::MAX_BLOCK_SIZE;

const FEWEST_THREADS: u64 = 64;
const WORD_BYTES: u64 = 4;

/// From the constants that it multiplies the block's index by, else from the size of its shared
/// memory. `None` where they tell nothing, or a launch bound tells more.
pub fn block_for(code: &KernelCode) -> Option<[u32; 3]> {
    let reads = |axis| code.reads(|it| it == Special::Thread(axis));
    let resources = &code.resources;
    if resources.required_block.is_some() || resources.most_threads.is_some() || reads(Axis::Z) {
        return None;
    }
    let words = resources.static_shared_bytes / WORD_BYTES;
    let has_tiles_of = |size: u64| words > 0 && words.is_multiple_of(size) && words <= 2 * size;
    let [x, y] = match (reads(Axis::Y), steps(code)) {
        (true, [Some(x), Some(y)]) => [x, y],
        (true, _) if has_tiles_of(32 * 32) || has_tiles_of(32 * 33) => [32, 32],
        (false, [Some(x), None]) => [x, 1],
        (false, _) if words.is_power_of_two() => [words, 1],
        _ => return None,
    };
    let threads = x.checked_mul(y)?;
    let is_usual = (FEWEST_THREADS..=MAX_BLOCK_SIZE.into()).contains(&threads) && threads % 32 == 0;
    is_usual.then_some([x as u32, y as u32, 1])
}

fn effects(code: &KernelCode) -> impl Iterator<Item = &Effect> {
    code.instructions().iter().flat_map(|it| &it.effects)
}

/// The first constant that `blockIdx.x` is multiplied by, and the same for y.
fn steps(code: &KernelCode) -> [Option<u64>; 2] {
    let mut steps = [None; 2];
    let mut axes = FxHashMap::default();
    for effect in effects(code) {
        let mut moved = None;
        if let Effect::Compute {
            operation, sources, ..
        } = effect
        {
            let axis = match sources[0] {
                Source::Special(Special::Block(axis)) => Some(axis as usize),
                source => source.register().and_then(|it| axes.get(&it.0).copied()),
            };
            let step = match (operation, sources[1]) {
                (Operation::ShiftLeft, Source::Immediate(bits)) if bits < 32 => Some(1 << bits),
                (Operation::MultiplyAdd, Source::Immediate(factor)) => Some(factor),
                _ => None,
            };
            if let Some(own) = axis.and_then(|axis| steps.get_mut(axis)) {
                *own = own.or(step);
            }
            moved = axis.filter(|_| *operation == Operation::Move);
        }
        for result in effect.results() {
            match moved {
                Some(axis) => axes.insert(result.0, axis),
                None => axes.remove(&result.0),
            };
        }
    }
    steps
}
