//! A launch that the GPU refuses runs nothing, so nothing else about the kernel matters until it is
//! mended.

use analysis::kernel::{Kernel, Refusal};
use analysis::occupancy::MAX_BLOCK_SIZE;

use crate::advice::case::Case;
use crate::advice::item::{Advice, Basis, Kind};
use crate::words;

pub fn find(case: &Case) -> Option<Advice> {
    let (_, cure) = describe(&case.kernel)?;
    Some(case.item(Kind::Launch, Basis::Compiler, message(&case.kernel)?, cure))
}

pub fn message(kernel: &Kernel) -> Option<String> {
    describe(kernel).map(|(cause, _)| format!("It cannot be launched: {cause}."))
}

fn describe(kernel: &Kernel) -> Option<(String, String)> {
    let arch = kernel.arch.as_deref().unwrap_or("this GPU");
    Some(match *kernel.refusal.as_ref()? {
        Refusal::NoCode(ref error) => (
            match error {
                Some(error) => format!("it does not assemble. {}", error.trim_end_matches('.')),
                None => "it does not assemble".into(),
            },
            "Mend the error that ptxas gives. `ptx-lsp check` lists all of them.".into(),
        ),
        Refusal::TooManyThreads(threads) => (
            format!(
                "its block has {} threads, and no GPU takes more than 1,024",
                words::grouped(threads.into())
            ),
            format!("Launch more blocks of at most {MAX_BLOCK_SIZE} threads."),
        ),
        Refusal::TooDeep(depth) => (
            format!("its block is {depth} threads deep, and no GPU takes more than 64 in z"),
            "Put the long side of the block in x or y.".into(),
        ),
        Refusal::OverBound { threads, most } => (
            format!("its block has {threads} threads, and its launch bound allows {most}"),
            format!("Launch at most {most} threads in a block, or raise the bound."),
        ),
        Refusal::NotAsRequired { threads, required } => (
            format!("its block has {threads} threads, and it requires exactly {required}"),
            format!("Launch blocks of {required} threads."),
        ),
        Refusal::SharedMemory { bytes, most } => (
            format!(
                "a block asks for {} of shared memory, and {arch} gives at most {}",
                words::bytes(bytes),
                words::bytes(most)
            ),
            format!(
                "Use at most {} bytes for each block, or build for a GPU that has more.",
                words::grouped(most)
            ),
        ),
        Refusal::Registers { threads, registers } => (
            format!("{threads} threads with {registers} registers each do not fit an SM"),
            format!(
                "Launch smaller blocks, or give the kernel a launch bound of {threads}, so that it gets fewer registers."
            ),
        ),
    })
}
