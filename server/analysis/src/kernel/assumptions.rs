//! The launch that a user asks about, and the blocks that a kernel's header allows.

use std::fmt;
use std::str::FromStr;

use base::Arch;
use profiles::{Facts, LaunchFacts, ResourceFacts};
use ptx::syntax::Syntax;
use ptx::{Document, Function};

use crate::kernel::AssumedLaunch;
use crate::occupancy::MAX_BLOCK_SIZE;

pub(super) const MAX_BLOCK_DEPTH: u64 = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Assumptions {
    /// For this kernel alone, the weightiest first. The rest is for all kernels, and comes after
    /// them.
    pub own: Vec<OwnLaunch>,
    pub block: Option<BlockShape>,
    pub dynamic_shared_bytes: Option<u64>,
    pub arch: Option<Arch>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OwnLaunch {
    /// As in `the comment on line 7`.
    pub source: String,
    pub launch: AssumedLaunch,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BlockShape(pub [u32; 3]);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GridShape(pub [u32; 3]);

/// A kernel's `.reqntid` and `.maxntid`.
#[derive(Default)]
pub struct BlockLimits {
    pub required: Option<BlockShape>,
    pub largest: Option<BlockShape>,
}

impl Assumptions {
    /// The facts of each with its source, the weightiest first, and a note on each block that is
    /// passed over.
    pub(super) fn facts(&self, limits: &BlockLimits) -> (Vec<(&str, Facts)>, Vec<String>) {
        let own = self.own.iter().map(|it| {
            (
                &*it.source,
                it.launch.block,
                it.launch.dynamic_shared_bytes,
                true,
            )
        });
        let mut all = Vec::new();
        let mut notes = Vec::new();
        let mut has_block = false;
        for (source, mut block, dynamic_shared_bytes, is_own) in
            own.chain([("your setting", self.block, self.dynamic_shared_bytes, false)])
        {
            if let Some((asked, limit)) =
                block.and_then(|block| Some((block, limits.forbidding(block, is_own)?)))
            {
                let note =
                    format!("Blocks of {asked} ({source}) do not apply: the kernel has {limit}.");
                notes.extend((!has_block).then_some(note));
                block = None;
            }
            has_block |= block.is_some();
            let block_size = block.map(BlockShape::threads);
            let block_shape = block.map(|block| block.0);
            all.push((
                source,
                Facts {
                    resources: ResourceFacts {
                        dynamic_shared_bytes,
                        ..ResourceFacts::default()
                    },
                    launch: LaunchFacts {
                        block_size,
                        block_shape,
                        ..LaunchFacts::default()
                    },
                    ..Facts::default()
                },
            ));
        }
        (all, notes)
    }
}

impl BlockLimits {
    pub fn new(document: &Document, entry: &Function) -> Self {
        let Syntax::Function(signature) =
            &*document.statement(entry.statements.start).syntax_alone()
        else {
            return Self::default();
        };
        let shape = |name: &str| {
            BlockShape::new(
                &signature
                    .tunings
                    .iter()
                    .find(|it| &*it.name == name)?
                    .values,
            )
        };
        Self {
            required: shape(".reqntid"),
            largest: shape(".maxntid"),
        }
    }

    /// Another shape of the required size can be launched, but a general setting is not about this
    /// kernel's.
    fn forbidding(&self, block: BlockShape, is_own: bool) -> Option<String> {
        let differs = |required: &BlockShape| {
            if is_own {
                required.threads() != block.threads()
            } else {
                *required != block
            }
        };
        let exceeded = self
            .largest
            .filter(|largest| block.threads() > largest.threads());
        let required = self
            .required
            .filter(differs)
            .map(|required| format!(".reqntid {required}"));
        required.or(exceeded.map(|largest| format!(".maxntid {largest}")))
    }
}

impl BlockShape {
    pub fn threads(self) -> u32 {
        self.0.iter().product()
    }

    pub fn new(sides: &[u64]) -> Option<Self> {
        let threads = sides
            .iter()
            .try_fold(1u64, |threads, &side| threads.checked_mul(side))?;
        let is_valid =
            (1..=3).contains(&sides.len()) && (1..=MAX_BLOCK_SIZE.into()).contains(&threads);
        let is_valid = is_valid && sides.get(2).is_none_or(|&depth| depth <= MAX_BLOCK_DEPTH);
        is_valid.then(|| {
            Self(std::array::from_fn(|axis| {
                sides.get(axis).map_or(1, |&side| side as u32)
            }))
        })
    }
}

impl FromStr for BlockShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected =
            || format!("expected 1 to {MAX_BLOCK_SIZE} threads, as in 256, 16x16 or 8x8x4");
        match sides_in(text).as_deref() {
            Some([_, _, depth]) if *depth > MAX_BLOCK_DEPTH => {
                Err(format!("the third side is at most {MAX_BLOCK_DEPTH}"))
            }
            sides => sides.and_then(Self::new).ok_or_else(expected),
        }
    }
}

impl GridShape {
    /// `None` for one that no GPU launches.
    pub fn new(sides: &[u64]) -> Option<Self> {
        const LONGEST: [u64; 3] = [i32::MAX as u64, 65535, 65535];
        let fits = |(side, longest): (&u64, u64)| (1..=longest).contains(side);
        let is_valid = (1..=3).contains(&sides.len()) && sides.iter().zip(LONGEST).all(fits);
        let side = |axis| sides.get(axis).map_or(1, |&side: &u64| side as u32);
        is_valid.then(|| Self(std::array::from_fn(side)))
    }
}

impl FromStr for GridShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "expected blocks, as in 4096 or 128x128, and at most 65535 in y and in z";
        let grid = sides_in(text).as_deref().and_then(Self::new);
        grid.ok_or_else(|| expected.into())
    }
}

fn sides_in(text: &str) -> Option<Vec<u64>> {
    let sides = text.split(['x', 'X', '×', ',']);
    sides.map(|side| side.trim().parse().ok()).collect()
}

/// As in `256` and `32×8`.
impl fmt::Display for BlockShape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(formatter, "{x}"),
            [x, y, 1] => write!(formatter, "{x}×{y}"),
            [x, y, z] => write!(formatter, "{x}×{y}×{z}"),
        }
    }
}

impl fmt::Display for GridShape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        BlockShape(self.0).fmt(formatter)
    }
}
