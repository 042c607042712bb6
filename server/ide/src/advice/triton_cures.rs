//! The words for a remedy in Triton.

use analysis::findings::{RegisterCap, Remedy};
use profiles::WarningKind;

use super::cures::compute_once;

/// Triton places threads and lays out shared memory itself, so most cures are others there.
pub fn in_triton(remedy: &Remedy) -> Option<&'static str> {
    Some(match *remedy {
        Remedy::PadRows(_)
        | Remedy::Swizzle
        | Remedy::PadOrSwizzle { .. }
        | Remedy::TakeOneRow(_)
        | Remedy::TakeNeighbours(_)
        | Remedy::AddressSequentially => {
            "Triton lays out shared memory itself. Try other block sizes or another num_warps, \
             and load a tensor in the order in which it is used rather than transposing it."
        }
        // It gives each thread 16 bytes, also where the mask keeps it from moving them at once.
        Remedy::SplitFields { stride: 16, .. } => {
            "If the elements are neighbours, Triton does not know that the size in the mask divides \
             by 16, and moves them one by one. Pad the tensors so that it does, or leave the mask \
             out of whole blocks. If they are not, pass a contiguous tensor."
        }
        Remedy::SplitFields { .. }
        | Remedy::WidenBlock
        | Remedy::UseWholeSectors
        | Remedy::WarpForEachRow
        | Remedy::FollowContiguousDimension => {
            "Let the last axis of the block run along the tensor's contiguous dimension. If that \
             stride is 1 at run time, make it a tl.constexpr or pass a contiguous tensor."
        }
        Remedy::AlignBranchWithWarps => "Replace the branch with tl.where or a mask.",
        Remedy::ReduceRegisters(RegisterCap::BlockSize(_)) => {
            "Give each thread less to hold: use smaller block sizes."
        }
        Remedy::ReduceRegisters(_) => {
            "Give each thread less to hold: use smaller block sizes, or a larger num_warps."
        }
        Remedy::UseFloats => {
            "If single precision is enough, convert the operands with .to(tl.float32)."
        }
        Remedy::MakeDivisorConstant => {
            "Make the divisor a tl.constexpr, or let the grid have an axis for each index."
        }
        Remedy::Approximate(job) => compute_once(job),
        Remedy::CombineBeforeAtomic { .. } => {
            "Reduce with tl.sum first, and do one atomic for each program."
        }
        Remedy::MoreLoadsInFlight => {
            "Put more loads in flight: use a larger block for each program, or more num_stages."
        }
        Remedy::FewerBarriers => {
            "Use a smaller num_warps, so that reductions and changes of layout cross fewer warps."
        }
        Remedy::Vectorise { .. } => {
            "Triton moves 16 bytes at once, and uses cp.async, only where it knows that sizes and \
             strides divide by 16. Pad the tensors so that they do, or say so with tl.multiple_of."
        }
        Remedy::UseTensorCores { .. } => {
            "Give tl.dot input_precision=\"tf32\" or operands of float16, and blocks of at least 16."
        }
        Remedy::TileInSharedMemory { .. } | Remedy::TileInRegisters { .. } => {
            "Use larger blocks of the result for each program, and tl.dot for the product."
        }
        Remedy::MoreElements(_) | Remedy::ReduceWithShuffles => {
            "Use a larger block for each program, or a smaller num_warps."
        }
        Remedy::TwoBuffers => {
            "Raise num_stages, so that the next tile loads while this one is used."
        }
        Remedy::SumInRegister => "Keep the sum in a tensor, and call tl.store after the loop.",
        Remedy::HeedWarning(WarningKind::SerializedWgmma) => {
            "Leave the accumulator of tl.dot alone until the next tl.dot, or try other block \
             sizes and num_stages."
        }
        _ => return None,
    })
}
