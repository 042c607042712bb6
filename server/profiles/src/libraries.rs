//! Tells the kernels of PyTorch and of NVIDIA's libraries by their names. Their users cannot edit
//! them.

use std::sync::LazyLock;

use base::names;
use regex::{Regex, RegexSet};

/// The first that fits counts. Each pattern is for the start of a demangled name.
const LIBRARIES: [(&str, &[&str]); 7] = [
    (
        "cuDNN",
        &[
            "cudnn",
            "cask_",
            r"\w+_[sh]?\d*cudnn",
            r"sm\d+_xmma_(?:fprop|dgrad|wgrad)",
            r"fft[12]d_[rc]2[rc]_\d",
            "implicit_convolve_",
            "precomputed_convolve_",
            r"[dw]grad(?:2d)?_(?:alg\d\w*_)?engine",
            "winograd(?:ForwardData|Wgrad|::)",
            "nchwToNhwcKernel",
            "nhwcToNchwKernel",
            "flip_filter<",
        ],
    ),
    (
        "cuBLAS",
        &[
            "cublas",
            "nvjet_",
            r"\w*_xmma_",
            "cutlass::Kernel2?<cutlass_",
            "cutlass3x_",
            "gemv2[NT]_kernel",
            "gemvNSP_kernel",
            "gemmk1_kernel",
            "gemmSN_",
            "(?:internal::)?gemvx::",
            "splitKreduce_kernel",
            "epilogue::impl::",
            r"(?:maxwell|volta|turing|ampere)_\w*gemm",
            "magma_",
        ],
    ),
    (
        "PyTorch",
        &[
            "at::",
            "at_cuda_detail::",
            "c10::",
            "pytorch_flash::",
            "fmha_cutlass[FB]_",
            "softmax_warp_(?:for|back)ward<",
            "elementwise_kernel_with_index<",
        ],
    ),
    ("NCCL", &["nccl"]),
    ("cuFFT", &["regular_fft", "vector_fft"]),
    ("cuSPARSE", &["cusparse"]),
    ("CUB or Thrust", &["(?:cub|thrust)::"]),
];

/// `name` is a symbol, or a name as a tool printed it.
pub fn library_of(name: &str) -> Option<&'static str> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(LIBRARIES.map(|(_, starts)| format!("(?-u)^(?:{})", starts.join("|"))))
            .unwrap()
    });
    static BEFORE_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(?:void |std::enable_if<.*?>::type )?(?:\(anonymous namespace\)::|<unnamed>::)?",
        )
        .unwrap()
    });
    // Some of PyTorch's symbols are too involved to demangle.
    if name.starts_with("_ZN2at") {
        return Some("PyTorch");
    }
    let name = names::qualified_name(name);
    PATTERNS
        .matches(&BEFORE_NAME.replace(&name, ""))
        .iter()
        .next()
        .map(|index| LIBRARIES[index].0)
}

/// CUB and Thrust do not count: they are headers, which the user's own build compiles, with lines
/// if it is asked to.
pub fn is_library_kernel(name: &str) -> bool {
    library_of(name).is_some_and(|library| library != "CUB or Thrust")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_told_in_each_spelling() {
        let cases = [
            ("_ZN2at6native4fillEPf", "PyTorch"),
            (
                "void at::native::(anonymous namespace)::pool<float>(float*)",
                "PyTorch",
            ),
            (
                "void <unnamed>::softmax_warp_forward<float>(T1 *)",
                "PyTorch",
            ),
            ("ampere_sgemm_made_up", "cuBLAS"),
            (
                "std::enable_if<true, void>::type internal::gemvx::kernel<int>()",
                "cuBLAS",
            ),
            ("sm90_xmma_fprop_made_up", "cuDNN"),
            ("volta_scudnn_made_up", "cuDNN"),
            ("ncclDevKernel_Made_Up(int)", "NCCL"),
        ];
        for (name, library) in cases {
            assert_eq!(library_of(name), Some(library), "{name}");
        }
        for own in [
            "sgemm_tiled",
            "_Z4blurPf",
            "mat::add(float*)",
            "void run<at::Half>()",
            "turing_machine",
            "cube",
        ] {
            assert_eq!(library_of(own), None, "{own}");
        }
    }
}
