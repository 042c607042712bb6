//! Which word of a command is the compiler, and whose options follow it.

use anyhow::{Result, bail};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Compiler {
    Nvcc,
    Clang,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Named {
    Itself(Compiler),
    /// Kokkos's script, with which nvcc poses as a C++ compiler.
    NvccWrapper,
    /// The host's compiler, in whose place Kokkos's launcher runs that script. CMake leaves the
    /// launcher out of its entries.
    HostCompiler,
}

/// No other compiler has them.
const NVCC_OPTIONS: &[&str] = &[
    "-arch=sm_",
    "-arch=compute_",
    "-gencode",
    "--generate-code",
    "-extended-lambda",
    "--extended-lambda",
    "-expt-",
    "--expt-",
];
const CLANG_OPTIONS: &[&str] = &[
    "--cuda-gpu-arch",
    "--offload-arch=sm_",
    "--cuda-path",
    "-xcuda",
];

pub fn has_nvcc_option(text: &str) -> bool {
    NVCC_OPTIONS.iter().any(|option| text.contains(option))
}

/// With its index.
pub fn find(arguments: &[String]) -> Result<(usize, Named)> {
    let has = |options: &[&str]| {
        let is_one = |argument: &String| options.iter().any(|it| argument.starts_with(it));
        arguments.iter().any(is_one)
    };
    let by_name = |(index, argument): (usize, &String)| Some((index, by_name(argument)?));
    let before_source = arguments
        .iter()
        .take_while(|it| *it != "-c" && !it.ends_with(".cu"));
    let named = before_source.enumerate().find_map(by_name);
    // Launchers stand before it, and the source may stand before the first option.
    let before_options = arguments.iter().take_while(|it| !it.starts_with('-'));
    let programs = before_options.take_while(|it| !crate::files::has_source_name(it.as_ref()));
    let last_program = programs.count().saturating_sub(1);
    let is_in_cuda = || arguments.windows(2).any(|pair| pair == ["-x", "cuda"]);
    Ok(match named {
        Some((_, Named::Itself(Compiler::Clang))) | None if has(NVCC_OPTIONS) => {
            (last_program, Named::HostCompiler)
        }
        Some(named) => named,
        // clang may be called `c++`.
        None if has(CLANG_OPTIONS) || is_in_cuda() => {
            (last_program, Named::Itself(Compiler::Clang))
        }
        None => bail!("it runs neither nvcc nor clang"),
    })
}

fn by_name(argument: &str) -> Option<Named> {
    let name = base::file_name(argument).to_lowercase();
    if argument.starts_with('-') || argument.contains('=') {
        None
    } else if name.contains("nvcc_wrapper") {
        Some(Named::NvccWrapper)
    } else if name.contains("nvcc") {
        Some(Named::Itself(Compiler::Nvcc))
    } else if name.contains("clang") {
        Some(Named::Itself(Compiler::Clang))
    } else {
        None
    }
}
