//! The launch that a user asks about, and the blocks that a kernel's header allows.

use base::Arch;
use profiles::{Facts, LaunchFacts, ResourceFacts};
use ptx::syntax::Syntax;
use ptx::{Document, Function};

use super::shapes::BlockShape;
use crate::kernel::AssumedLaunch;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Assumptions {
    /// For this kernel alone, the weightiest first. The rest is for all kernels, and comes after
    /// them.
    pub own: Vec<OwnLaunch>,
    pub block: Option<BlockShape>,
    pub dynamic_shared_bytes: Option<u64>,
    pub arch: Option<Arch>,
    /// That of the GPU that the user has chosen. It stands for `arch`, unless the kernel ran on
    /// another or its binary has no code for this one.
    pub gpu_arch: Option<Arch>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OwnLaunch {
    /// As in `the comment on line 7`.
    pub source: String,
    pub launch: AssumedLaunch,
}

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
                if !has_block {
                    notes.push(note);
                }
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
