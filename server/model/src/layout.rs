//! What the accesses of a shared array would cost if its elements lay otherwise.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::code::{InstructionId, KernelCode, Space, Transfer};
use crate::counts::cost;
use crate::dry_run::{
    AccessEvent, DryRun, LANES, Loops, Observer, Step, Stop, Values, WORK_PER_MILLISECOND, lanes_of,
};
use crate::launch::Launch;

const MOST_BLOCKS: usize = 2;
const MOST_WORK: u64 = 500 * WORK_PER_MILLISECOND;
/// For one array. Further ones are most likely more of the same.
const MOST_PATTERNS: usize = 4096;

/// All that the warps of a few blocks do with one array.
#[derive(Default)]
pub struct ArrayAccesses {
    /// With how often each is made.
    patterns: FxHashMap<Pattern, f64>,
    pub conflicting: BTreeSet<InstructionId>,
}

#[derive(PartialEq, Eq, Hash)]
struct Pattern {
    transfer: Transfer,
    bytes: u32,
    lanes: u32,
    /// From the array's start.
    offsets: [u64; LANES],
}

/// Of an array as it is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shape {
    pub element_bytes: u64,
    pub columns: u64,
    /// After this many, the index of a row starts again.
    pub rows: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    /// With this many more elements in each row.
    Padded(u64),
    /// An element's column becomes `column ^ (row & mask) << shift`, where a negative shift goes
    /// to the right.
    Swizzled { mask: u64, shift: i32 },
}

/// By each array's index among the code's variables. The code must be from PTX.
pub fn shared_accesses(
    code: &KernelCode,
    launch: &Launch,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<BTreeMap<usize, ArrayAccesses>, Stop> {
    let loops = Loops::Sampled { stretches: 8 };
    let mut run = DryRun::new(code, launch, Values::Steering, loops, is_cancelled)?;
    let mut recorder = Recorder {
        code,
        arrays: BTreeMap::new(),
    };
    run.run_sample(MOST_BLOCKS, MOST_WORK, &mut recorder)?;
    Ok(recorder.arrays)
}

struct Recorder<'a> {
    code: &'a KernelCode,
    arrays: BTreeMap<usize, ArrayAccesses>,
}

impl Observer for Recorder<'_> {
    fn access(&mut self, step: &Step, event: &AccessEvent) {
        if event.space != Space::Shared || event.lanes & !event.addresses.known != 0 {
            return;
        }
        let Some(first) = event.addresses.first_known(event.lanes) else {
            return;
        };
        let variables = self.code.variables.iter().enumerate();
        let earlier = variables.filter(|(_, it)| it.space == Space::Shared && it.address <= first);
        let Some((index, variable)) = earlier.max_by_key(|(_, it)| it.address) else {
            return;
        };
        let mut pattern = Pattern {
            transfer: event.access.transfer,
            bytes: event.access.bytes,
            lanes: event.lanes,
            offsets: [0; LANES],
        };
        for lane in lanes_of(event.lanes) {
            pattern.offsets[lane] = event.addresses.bits[lane].saturating_sub(variable.address);
        }
        let array = self.arrays.entry(index).or_default();
        if let Some(count) = array.patterns.get_mut(&pattern) {
            *count += step.weight;
        } else if array.patterns.len() < MOST_PATTERNS {
            if pattern.extra_passes(|offset| offset) > 0 {
                array.conflicting.insert(step.id);
            }
            array.patterns.insert(pattern, step.weight);
        }
    }
}

impl Pattern {
    fn extra_passes(&self, moved: impl Fn(u64) -> u64) -> u32 {
        let offsets = self.offsets.map(moved);
        let words = &mut Vec::new();
        let (passes, fewest) = cost::passes(&offsets, self.lanes, self.bytes, self.transfer, words);
        passes.saturating_sub(fewest)
    }
}

impl ArrayAccesses {
    /// The passes that conflicts add, as the array lies now.
    pub fn extra_passes(&self) -> f64 {
        self.sum(|offset| offset)
    }

    /// `None` if the layout would tear or misalign an access, or move an element out of its row.
    pub fn extra_passes_with(&self, shape: Shape, layout: Layout) -> Option<f64> {
        let widest = self.patterns.keys().map(|it| u64::from(it.bytes)).max()?;
        let moved_elements = match layout {
            Layout::Padded(elements) => elements,
            Layout::Swizzled { mask, shift } => {
                let flipped = shifted(mask, shift);
                let span = (flipped + 1).next_power_of_two();
                if flipped == 0 || !shape.columns.is_multiple_of(span) {
                    return None;
                }
                1 << flipped.trailing_zeros()
            }
        };
        let is_aligned = (moved_elements * shape.element_bytes).is_multiple_of(widest);
        is_aligned.then(|| self.sum(|offset| layout.moved(offset, shape)))
    }

    fn sum(&self, moved: impl Fn(u64) -> u64) -> f64 {
        let cost =
            |(pattern, count): (&Pattern, &f64)| f64::from(pattern.extra_passes(&moved)) * count;
        self.patterns.iter().map(cost).sum()
    }
}

impl Layout {
    /// The smallest first.
    pub fn paddings() -> impl Iterator<Item = Self> {
        (1..=32).map(Self::Padded)
    }

    /// The simplest to write first.
    pub fn swizzles() -> impl Iterator<Item = Self> {
        let masks = || (0..5).flat_map(|low| (1..=5).map(move |bits| ((1 << bits) - 1) << low));
        let shifts = [0, 1, 2, 3, 4, -1, -2, -3].into_iter();
        shifts.flat_map(move |shift| masks().map(move |mask| Self::Swizzled { mask, shift }))
    }

    fn moved(self, offset: u64, shape: Shape) -> u64 {
        let row = offset / (shape.columns * shape.element_bytes);
        match self {
            Self::Padded(elements) => offset.wrapping_add(row * elements * shape.element_bytes),
            Self::Swizzled { mask, shift } => {
                let element =
                    (offset / shape.element_bytes) ^ shifted((row % shape.rows) & mask, shift);
                element * shape.element_bytes + offset % shape.element_bytes
            }
        }
    }
}

fn shifted(bits: u64, shift: i32) -> u64 {
    if shift < 0 {
        bits >> -shift
    } else {
        bits << shift
    }
}

#[cfg(test)]
mod tests {
    use ptx::Document;

    use super::*;
    use crate::code::ptx::{Modules, lower};

    /// The first layout with no conflict, for a square tile of floats that a block of its shape
    /// writes by row and reads by column.
    fn cure(side: u32, load: &str, mut layouts: impl Iterator<Item = Layout>) -> Option<Layout> {
        let document = Document::new(&format!(
            ".entry k() {{ .shared .align 16 .b8 tile[4096];
                mov.u32 x, %tid.x; mov.u32 y, %tid.y;
                mad.lo.u32 a, y, {side}, x; shl.b32 a, a, 2; st.shared.u32 [a], x;
                mad.lo.u32 a, x, {side}, y; shl.b32 a, a, 2; mov.u32 t, tile; {load}; }}"
        ));
        let code = lower(&Modules::new(&document), &document.functions()[0]).unwrap();
        let launch = Launch::new([1; 3], [side, side, 1]);
        let accesses = &shared_accesses(&code, &launch, &|| false).unwrap()[&0];
        assert_eq!(accesses.conflicting.len(), 1);
        let shape = Shape {
            element_bytes: 4,
            columns: side.into(),
            rows: side.into(),
        };
        layouts.find(|&layout| accesses.extra_passes_with(shape, layout) == Some(0.0))
    }

    #[test]
    fn a_padding_keeps_the_widest_access_aligned() {
        let vector = "and.b32 a, a, -16; ld.shared.v4.u32 {b, c, d, e}, [a]";
        assert_eq!(
            cure(32, "ld.shared.u32 v, [a]", Layout::paddings()),
            Some(Layout::Padded(1))
        );
        assert_eq!(
            cure(32, vector, Layout::paddings()),
            Some(Layout::Padded(4))
        );
    }

    #[test]
    fn only_a_swizzle_clears_a_tile_that_is_half_a_warp_wide() {
        let load = "ld.shared.u32 v, [a]";
        assert_eq!(cure(16, load, Layout::paddings()), None);
        let swizzle = Layout::Swizzled { mask: 15, shift: 0 };
        assert_eq!(cure(16, load, Layout::swizzles()), Some(swizzle));
    }
}
