//! The block shapes for which a kernel is run.

use crate::body::Body;

const MAX_BLOCK_THREADS: u64 = 1024;
/// Over the warps of all shapes that are tried, so that a long kernel is tried with fewer.
const MAX_STEPS_FOR_SHAPES: usize = 30_000;
/// One warp that a check cuts in two shifts the mean of fewer threads by more than a twentieth.
const MIN_THREADS_FOR_EDGES: u64 = 640;
/// The same for the lane that a halo takes from each row.
const MIN_WIDTH_FOR_HALOS: u64 = 256;

/// By the last dimension that a kernel asks about. Examples come from the first shape.
const USUAL_SHAPES: [&[[u32; 3]]; 3] = [
    &[
        [256, 1, 1],
        [32, 1, 1],
        [64, 1, 1],
        [128, 1, 1],
        [512, 1, 1],
        [1024, 1, 1],
    ],
    &[
        [32, 8, 1],
        [8, 8, 1],
        [16, 8, 1],
        [16, 16, 1],
        [32, 4, 1],
        [128, 1, 1],
        [32, 32, 1],
    ],
    &[
        [8, 8, 4],
        [4, 4, 4],
        [32, 4, 1],
        [8, 8, 1],
        [16, 16, 1],
        [32, 4, 2],
        [128, 1, 1],
    ],
];

/// The edges of an array that a launch is large enough to ignore.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum RareEdges {
    None,
    End,
    EndAndHalo,
}

/// What a kernel's header says of its blocks.
pub struct Limits {
    required: Option<[u32; 3]>,
    largest: Option<[u32; 3]>,
}

impl Limits {
    pub fn new(kernel: &Body) -> Self {
        Self {
            required: kernel.block_shape(".reqntid"),
            largest: kernel.block_shape(".maxntid"),
        }
    }

    /// A shape that the header forbids is ignored. CUDA.jl launches other shapes of the size that
    /// `.reqntid` gives.
    pub fn settle(&self, shape: Option<[u32; 3]>) -> Option<[u32; 3]> {
        let has_required_size = |shape| {
            self.required
                .is_none_or(|required| threads(required) == threads(shape))
        };
        shape
            .filter(|&shape| self.allows(shape) && has_required_size(shape))
            .or(self.required)
    }

    /// For a kernel of that many steps whose shape is not known.
    pub fn usual_shapes(&self, last_dimension: usize, steps: usize) -> Vec<[u32; 3]> {
        let usual = USUAL_SHAPES[last_dimension].iter().copied();
        let others = usual.filter(|&shape| self.allows(shape) && Some(shape) != self.largest);
        let mut shapes = Vec::new();
        let mut work = 0_usize;
        for shape in self.largest.into_iter().chain(others) {
            work = work.saturating_add(steps.saturating_mul(warps(shape) as usize));
            if shapes.len() >= 2 && work > MAX_STEPS_FOR_SHAPES {
                break;
            }
            shapes.push(shape);
        }
        shapes
    }

    fn allows(&self, shape: [u32; 3]) -> bool {
        self.largest
            .is_none_or(|largest| threads(shape) <= threads(largest))
    }
}

pub fn can_launch(shape: [u32; 3]) -> bool {
    (1..=MAX_BLOCK_THREADS).contains(&threads(shape))
}

/// A grid that is not known is taken to be large.
pub fn rare_edges(block: [u32; 3], grid: Option<[u64; 3]>) -> RareEdges {
    let Some(grid) = grid else {
        return RareEdges::EndAndHalo;
    };
    if grid.into_iter().fold(threads(block), u64::saturating_mul) < MIN_THREADS_FOR_EDGES {
        RareEdges::None
    } else if grid[0].saturating_mul(block[0].into()) < MIN_WIDTH_FOR_HALOS {
        RareEdges::End
    } else {
        RareEdges::EndAndHalo
    }
}

pub fn threads(shape: [u32; 3]) -> u64 {
    shape
        .iter()
        .fold(1, |threads, &size| threads.saturating_mul(size.into()))
}

pub fn warps(shape: [u32; 3]) -> u32 {
    threads(shape).div_ceil(32) as u32
}
