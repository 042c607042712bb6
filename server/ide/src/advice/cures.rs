//! The words for a remedy, in the language that the kernel's author writes.

use analysis::findings::{
    Evidence, Finding, Language, Padding, RegisterCap, Remedy, Spacing, Variable,
};
use analysis::kernel::Refusal;
use analysis::occupancy::{Change, MAX_REGISTERS};
use profiles::{HelperJob, WarningKind};

use super::triton_cures::in_triton;
use crate::words;

const SWIZZLE: &str = "swizzle it: XOR the column with the row, in units of its widest access.";
const NEIGHBOURS: &str = "Let neighbouring lanes take neighbouring elements";

pub fn cure(finding: &Finding, language: Language) -> String {
    if language == Language::Triton
        && let Some(cure) = in_triton(&finding.remedy)
    {
        return cure.into();
    }
    match finding.evidence {
        Evidence::Refused(ref refusal) => of_launch(refusal),
        Evidence::BankConflict(_, spacing) => {
            cause_of_conflict(spacing)
                + &of_remedy(&finding.remedy, finding.variable.as_ref(), language)
        }
        _ => of_remedy(&finding.remedy, finding.variable.as_ref(), language),
    }
}

pub fn of_remedy(remedy: &Remedy, variable: Option<&Variable>, language: Language) -> String {
    // CUDA, other Python, and PTX.
    let by_language = |cuda: &'static str, python, ptx| match language {
        Language::Cuda => cuda,
        Language::Triton | Language::Python => python,
        Language::Ptx => ptx,
    };
    let array = variable.map_or("the array".into(), |it| format!("the array {}", it.name));
    match *remedy {
        Remedy::MendLaunch => "Mend its launch.".into(),
        Remedy::Optimise => by_language(
            "Build with -lineinfo in place of -G, and profile again.",
            "Compile it with line information but without debugging, and profile again.",
            "Build it with optimisation and line information, and profile again.",
        )
        .into(),
        Remedy::PadRows(padding) => match padding.conflict_left {
            None => format!("{}.", capitalised(&pad(padding, variable))),
            Some(left) => format!(
                "{}. No padding suits every access of the array, and this one leaves {}-way \
                 conflict. To end that too, {SWIZZLE}",
                capitalised(&pad(padding, variable)),
                words::with_article(&words::short(left))
            ),
        },
        Remedy::Swizzle => format!("No padding suits every access of the array, so {SWIZZLE}"),
        Remedy::PadOrSwizzle { alignment } => format!(
            "{NEIGHBOURS}. Where they must take a column of a tile, pad each row by {alignment} \
             bytes, or swizzle it: XOR the column with the row."
        ),
        Remedy::TakeOneRow(padding) => or_pad(
            "Let it take 32 elements of one row, as in a block that is 32 threads wide",
            padding, variable,
        ),
        Remedy::TakeNeighbours(padding) => or_pad(NEIGHBOURS, padding, variable),
        Remedy::AddressSequentially => "In a reduction, let lane t add element t + d to element \
            t, and halve d each round. In a scan, leave a gap after every 128 bytes of the array."
            .into(),
        Remedy::SplitFields {
            stride,
            bytes,
            vector_bytes,
        } => {
            let vector = vector_bytes.map(|width| {
                let name = match (language, width) {
                    (Language::Cuda, 8) => "a float2 or an int2".into(),
                    (Language::Cuda, _) => "float4 or int4".into(),
                    _ => format!("vectors of {width} bytes"),
                };
                format!(
                    " If a lane uses all {stride}, and they are aligned, it can also move them \
                     as {name}."
                )
            });
            format!(
                "Lanes are {stride} bytes apart and use {bytes} each. Keep each field in an \
                 array of its own, or let neighbouring lanes take neighbouring elements.{}",
                vector.unwrap_or_default()
            )
        }
        Remedy::WidenBlock => "Neighbouring lanes take neighbouring elements, but only a few in \
            each row. Let a warp take longer pieces of fewer rows, as in a block that is wider \
            in x."
            .into(),
        Remedy::UseWholeSectors => format!(
            "Lanes are close together, but use only part of each sector. {NEIGHBOURS}, or let \
             each lane load all that it needs in one wider access."
        ),
        Remedy::FollowContiguousDimension => format!(
            "Let {} run along the contiguous dimension of {array}. Where another access needs the \
             other order, as in a transpose, pass the data through a tile in shared memory.",
            by_language("threadIdx.x", "the thread's x index", "%tid.x")
        ),
        Remedy::AlignBranchWithWarps => "Let whole warps take the same side: give the work to \
            neighbouring threads, as with tid < n in place of tid % k == 0, or sort the data by \
            the side that it takes."
            .into(),
        Remedy::FitMoreWarps(change, percent) => {
            format!(
                "{}. That gives {} occupancy.",
                of_occupancy(change, language),
                words::percent(percent)
            )
        }
        Remedy::AddBlocks { at_least } => format!(
            "Split the work into at least {at_least} blocks, with smaller tiles or by splitting \
             a loop or a reduction among blocks. If there is no more work, run other kernels \
             beside it on another stream."
        ),
        Remedy::FillWaves { blocks_per_wave } => format!(
            "Launch a multiple of {blocks_per_wave} blocks that loop over the work, or make the \
             blocks smaller."
        ),
        Remedy::ReduceRegisters(cap) => of_spills(cap, language),
        Remedy::IndexByConstants => format!(
            "Index the array only with constants, by unrolling the loops over it{}, or keep it in \
             shared memory.",
            by_language(" with #pragma unroll", "", "")
        ),
        Remedy::UseFloats => format!(
            "If single precision is enough, {}.",
            by_language(
                "use float throughout: write 0.5f for 0.5, and sqrtf for sqrt",
                "convert literals and other operands to float32",
                "use .f32 operations and constants throughout"
            )
        ),
        Remedy::MakeDivisorConstant => format!(
            "Make the divisor a constant{}, or let the grid and the block have a dimension for \
             each index. 64-bit division costs several times 32-bit.",
            by_language(" or a template argument", "", "")
        ),
        Remedy::ComputeOnce(job) => compute_once(job).into(),
        Remedy::Approximate(job) => {
            let (how, otherwise) = match job {
                HelperJob::SquareRoot => (
                    by_language(
                        "build with -prec-sqrt=false",
                        "turn on fast math",
                        "use sqrt.approx",
                    ),
                    "",
                ),
                _ => (
                    by_language(
                        "use __fdividef or build with -prec-div=false",
                        "turn on fast math",
                        "use div.approx",
                    ),
                    compute_once(HelperJob::Division),
                ),
            };
            format!("If two units in the last place do not matter, {how}. {otherwise}")
                .trim_end()
                .into()
        }
        Remedy::CombineBeforeAtomic { is_shared: true } => "Combine the values within each warp \
            first, or give each warp its own copy and add the copies up."
            .into(),
        Remedy::CombineBeforeAtomic { is_shared: false } => "Combine the values within each warp \
            or block first, with a shuffle reduction or in shared memory, and let one thread do \
            the atomic."
            .into(),
        Remedy::MoreLoadsInFlight => "Put more loads in flight before the first use: let each \
            thread load several elements, unroll the loop, or fetch the next round's data before \
            using this round's."
            .into(),
        Remedy::FewerBarriers => "Do more work between barriers, with larger tiles or two \
            buffers, and finish a reduction with warp shuffles. Smaller blocks let other blocks \
            run meanwhile."
            .into(),
        Remedy::HeedWarning(kind) => of_warning(kind).into(),
        Remedy::WarpForEachRow => format!(
            "Each thread walks a whole row of {array}. Give each row a warp, whose lanes take \
             neighbouring elements and combine their results with shuffles."
        ),
        Remedy::TileInSharedMemory { side } => format!(
            "Let each block load {side}×{side} tiles of its inputs into shared memory, and compute \
             from those. The larger gain comes after that, from more results for each thread."
        ),
        Remedy::TileInRegisters { side } => format!(
            "Let each thread compute {side}×{side} results in registers, so that each word that it \
             loads serves {side} of them."
        ),
        Remedy::ReduceWithShuffles => format!(
            "Reduce within each warp with {}, and pass only one value for each warp through \
             shared memory. Let each thread add up several elements first.",
            by_language("__shfl_down_sync", "shuffles", "shfl.sync")
        ),
        Remedy::MoreElements(count) => format!(
            "Give each thread {count} elements, a block's width apart, and load them all before \
             using any. That takes 1/{count} of the blocks."
        ),
        Remedy::UseBlock(block) => format!(
            "Launch blocks of {} threads, with a grid that covers the same data. If that does \
             not divide it evenly, check the bounds.",
            words::shape(block.map(u64::from))
        ),
        Remedy::Vectorise { bytes } => format!(
            "Let each thread move {} neighbouring elements at once, as {}. They must be aligned \
             to 16 bytes.",
            16 / bytes,
            by_language(if bytes == 4 { "a float4 or an int4" } else { "a uint4" }, "one vector", "a .v4.b32")
        ),
        Remedy::TwoBuffers => format!(
            "Keep two tiles in shared memory, and load the next while this one is used: into \
             registers first, or from sm_80 on with {}.",
            by_language("cuda::memcpy_async", "an asynchronous copy", "cp.async")
        ),
        Remedy::UseTensorCores { is_half } => format!(
            "{} with {}.",
            if is_half { "Multiply the tiles" } else { "If TF32's 10 bits of mantissa are enough, multiply the tiles" },
            by_language("nvcuda::wmma, or call cuBLAS", "a matrix instruction or a library", "mma.sync")
        ),
        Remedy::SumInRegister => format!(
            "Keep the sum in a local variable, and store it after the loop.{}",
            by_language(" If the pointers never overlap, __restrict__ on them does the same.", "", "")
        ),
        Remedy::MoveTable => format!(
            "Keep the table in global memory{}, or copy it to shared memory first.",
            by_language(", as a __device__ array", "", "")
        ),
        Remedy::KeepParameterConstant => by_language(
            "Declare the parameter const __grid_constant__, or pass a pointer to it in global memory.",
            "Pass it as an array in global memory.",
            "Take its address with cvta.param, and do not copy it.",
        )
        .into(),
        Remedy::CountInSharedMemory => "Let each block count in its own copy in shared memory, \
            and add that to the global one at its end."
            .into(),
    }
}

fn cause_of_conflict(spacing: Spacing) -> String {
    match spacing {
        Spacing::Unknown => String::new(),
        Spacing::Doubling => "The distance between lanes doubles from round to round. ".into(),
        Spacing::Tile(bytes) => {
            format!("A warp covers rows that are {bytes} bytes apart, and their banks overlap. ")
        }
        Spacing::Rows(bytes) => format!("Rows are {bytes} bytes apart, so they share banks. "),
        Spacing::Column(bytes) => {
            format!("Lanes are {bytes} bytes apart, so they share their banks. ")
        }
        Spacing::Strided(bytes) => format!("Lanes are {bytes} bytes apart. "),
    }
}

/// In elements, and as a new declaration where the array has such rows.
fn pad(
    Padding {
        row_bytes, bytes, ..
    }: Padding,
    variable: Option<&Variable>,
) -> String {
    let in_elements = |it: &&Variable| {
        bytes.is_multiple_of(it.element_bytes) && row_bytes.is_multiple_of(it.element_bytes)
    };
    let Some(Variable {
        name,
        element_bytes,
        declaration,
    }) = variable.filter(in_elements)
    else {
        return format!(
            "pad each row of the array by {bytes} bytes, to {}",
            row_bytes + bytes
        );
    };
    let length = row_bytes / element_bytes;
    let more = bytes / element_bytes;
    let padded = length + more;
    let Some(array) = declaration else {
        return format!("pad each row of the array {name} from {length} to {padded} elements");
    };
    match array.sides.split_last() {
        Some((last, outer @ [_, ..])) if array.row_length == Some(length) => {
            let outer: String = outer.iter().map(|side| format!("[{side}]")).collect();
            let last = match last.parse::<u64>() {
                Ok(_) => format!("[{padded}]"),
                Err(_) if last.contains(['<', '>', '?', '&', '|']) => {
                    format!("[({last})+{more}], which is {padded}")
                }
                Err(_) => format!("[{last}+{more}], which is {padded}"),
            };
            format!("on line {}, declare {name}{outer}{last}", array.line)
        }
        _ => format!(
            "pad each row of the array {name} on line {} from {length} to {padded} elements, in its size \
             and in every index",
            array.line
        ),
    }
}

fn or_pad(cure: &str, padding: Option<Padding>, variable: Option<&Variable>) -> String {
    match padding {
        Some(padding) => format!("{cure}, or {}.", pad(padding, variable)),
        None => format!("{cure}."),
    }
}

fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

pub fn compute_once(job: HelperJob) -> &'static str {
    match job {
        HelperJob::Division => "Where a divisor repeats, take its reciprocal once and multiply.",
        _ => "Compute it once where its operand repeats, or use rsqrt where it is divided by.",
    }
}

pub fn of_launch(refusal: &Refusal) -> String {
    match *refusal {
        Refusal::NoCode(_) => "Mend the error that ptxas gives.".into(),
        Refusal::TooManyThreads(_) => "Launch more blocks of at most 1,024 threads.".into(),
        Refusal::TooDeep(_) => "Put the long side of the block in x or y.".into(),
        Refusal::Grid(_) => "Put the long side of the grid in x.".into(),
        Refusal::Empty => "Round the number of blocks up, or skip the launch.".into(),
        Refusal::NotOptedIn { .. } => "Raise the limit first, with cudaFuncSetAttribute and \
             cudaFuncAttributeMaxDynamicSharedMemorySize."
            .into(),
        Refusal::OverBound { most, .. } => {
            format!("Launch at most {most} threads in a block, or raise the bound.")
        }
        Refusal::NotAsRequired { required, .. } => format!("Launch blocks of {required} threads."),
        Refusal::SharedMemory { most, .. } => format!(
            "Use at most {} bytes for each block, or build for a GPU that has more.",
            words::grouped(most)
        ),
        Refusal::Registers { threads, .. } => format!(
            "Launch smaller blocks, or give the kernel a launch bound of {threads}, so that it \
             gets fewer registers."
        ),
    }
}

fn of_occupancy(change: Change, language: Language) -> String {
    match change {
        Change::Registers(most) => {
            let how = match language {
                Language::Cuda => format!("__launch_bounds__ or __maxnreg__({most})"),
                Language::Triton => format!("smaller tiles or maxnreg={most}"),
                Language::Python => "the compiler's limit on registers".into(),
                Language::Ptx => format!(".maxnreg {most}"),
            };
            format!("Use at most {most} registers, with {how}")
        }
        Change::SharedBytes(most) => format!(
            "Use at most {} bytes of shared memory for each block, with smaller tiles{}",
            words::grouped(most),
            if language == Language::Triton {
                " or fewer num_stages"
            } else {
                ""
            }
        ),
        Change::Barriers(most) => format!(
            "Use at most {}",
            words::counted(most.into(), "named barrier")
        ),
        Change::BlockSize(threads) => format!("Launch blocks of {threads} threads"),
    }
}

fn of_spills(cap: RegisterCap, language: Language) -> String {
    let fewer = "Keep fewer values live, with a smaller tile for each thread or less unrolling";
    match cap {
        RegisterCap::Hardware => {
            format!("{fewer}. {MAX_REGISTERS} registers are the most that a thread can have.")
        }
        RegisterCap::WarpRoles => format!(
            "{fewer}, or move registers from the warps that load to those that compute with \
             setmaxnreg."
        ),
        RegisterCap::BlockSize(registers) => format!(
            "A block of this size leaves {registers} registers for each thread. Use smaller \
             blocks, or keep fewer values live."
        ),
        RegisterCap::LaunchBounds(registers) => format!(
            "The kernel's launch bounds or register limit hold it to {registers}. Loosen them, \
             or keep fewer values live."
        ),
        RegisterCap::Unknown if language == Language::Python => {
            format!("{fewer}. If the kernel has a limit on registers, raise it.")
        }
        RegisterCap::Unknown => format!("{fewer}. If the build sets -maxrregcount, raise it."),
    }
}

fn of_warning(kind: WarningKind) -> &'static str {
    match kind {
        WarningKind::SerializedWgmma => {
            "From wgmma.fence to wgmma.wait_group, let no other instruction touch the \
             accumulator, and make no call. If the reason is registers, use a smaller tile."
        }
        WarningKind::IgnoredSetmaxnreg => {
            "Give the kernel a known register count, with both arguments of __launch_bounds__ or \
             with .maxnreg, and build it without -rdc."
        }
        WarningKind::IgnoredLimit => {
            "Choose launch bounds and a register limit that this GPU can meet together."
        }
        WarningKind::Other => "Remove the cause that the warning names.",
    }
}

#[cfg(test)]
mod tests {
    use analysis::findings::find;
    use analysis::findings::fixture::of_text;
    use expect_test::expect;

    use super::*;

    #[test]
    fn a_cure_is_in_the_language_of_the_kernels_source() {
        let cure = |(header, file): (&str, &str)| {
            let case = of_text(&format!(
                ".version 8.3 .target sm_86 .entry k() {header} {{\n.loc 1 7 1\n\
                 cvt.f64.f32 d, a; mul.f64 e, d, d;\n}}\n.file 1 \"{file}\""
            ));
            cure(&find(&case)[0], case.language()) + "\n"
        };
        let files = [
            ("", "k.cu"),
            (".reqntid 128", "k.py"),
            ("", "k.py"),
            ("", "k.ll"),
        ];
        expect![[r#"
            If single precision is enough, use float throughout: write 0.5f for 0.5, and sqrtf for sqrt.
            If single precision is enough, convert the operands with .to(tl.float32).
            If single precision is enough, convert literals and other operands to float32.
            If single precision is enough, use .f32 operations and constants throughout.
        "#]].assert_eq(&files.map(cure).concat());
    }
}
