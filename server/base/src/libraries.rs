//! Which source files are the user's own, and which came with a toolkit or a package.

use std::sync::Arc;

use crate::{Line, SourceChain, SourceFile};

/// The compiler's own headers and functions.
const TOOLKITS: [&str; 7] = [
    "/triton/language/",
    "/triton/experimental/",
    "/targets/",
    "/include/crt/",
    "/include/c++/",
    "gpu computing toolkit/",
    "/nvidia/",
];
const PACKAGES: [&str; 10] = [
    "/.julia/packages/",
    "/share/julia/",
    "/.cargo/registry/",
    "/lib/rustlib/",
    "/rustc/",
    "/mojo/stdlib/",
    "/site-packages/",
    "/dist-packages/",
    "/usr/include/",
    "/usr/lib/",
];

#[derive(PartialEq, PartialOrd)]
enum Owner {
    User,
    Package,
    Toolkit,
}

/// Some versions of Triton record a line of their own library without the call that it was inlined
/// at.
pub fn lacks_caller(chain: &SourceChain) -> bool {
    chain
        .last()
        .is_some_and(|(file, _)| file.path.ends_with(".py") && file.owner() == Owner::Toolkit)
}

/// Whether a statement was inlined from code that the kernel's author cannot change.
pub fn is_inlined_library(chain: &SourceChain) -> bool {
    own_frame(chain).is_some_and(|own| !std::ptr::eq(own, &chain[0]))
}

impl SourceFile {
    fn owner(&self) -> Owner {
        let path = self.path.replace('\\', "/").to_ascii_lowercase();
        let is_header_or_python = path.contains("/include/") || path.contains("/triton/");
        // Julia gives its user's files their whole paths.
        let is_julias_own = path.starts_with("./") && path.ends_with(".jl");
        let is_in_cuda = path.contains("/bin/../include/") || path.contains("/local/cuda");
        if is_header_or_python
            && (is_in_cuda || TOOLKITS.iter().any(|folder| path.contains(folder)))
        {
            Owner::Toolkit
        } else if is_julias_own || PACKAGES.iter().any(|folder| path.contains(folder)) {
            Owner::Package
        } else {
            Owner::User
        }
    }
}

/// The innermost line that the kernel's author could change. A kernel that is itself a library's
/// keeps that library's.
pub fn own_frame(chain: &SourceChain) -> Option<&(Arc<SourceFile>, Line)> {
    let author = chain.last()?.0.owner();
    chain.iter().find(|(file, _)| file.owner() <= author)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(paths: &[&str]) -> String {
        let frame = |path: &&str| {
            (
                Arc::new(SourceFile {
                    path: path.to_string(),
                    modified: None,
                    size: None,
                }),
                Line::FIRST,
            )
        };
        own_frame(&paths.iter().map(frame).collect())
            .unwrap()
            .0
            .path
            .clone()
    }

    #[test]
    fn code_of_a_library_counts_for_its_caller() {
        let half = "/usr/local/cuda/include/cuda_fp16.hpp";
        let standard = "/v/site-packages/triton/language/standard.py";
        let file = Arc::new(SourceFile {
            path: standard.into(),
            modified: None,
            size: None,
        });
        assert!(lacks_caller(&vec![(file, Line::FIRST)]));
        assert_eq!(
            own(&[half, "/app/body.cuh", "/app/main.cu"]),
            "/app/body.cuh"
        );
        assert_eq!(
            own(&[standard, "/v/site-packages/fast/norm.py"]),
            "/v/site-packages/fast/norm.py"
        );
        assert_eq!(
            own(&[
                half,
                "/usr/include/cutlass/mma.h",
                "/usr/include/cutlass/kernel.h"
            ]),
            "/usr/include/cutlass/mma.h"
        );
    }
}
