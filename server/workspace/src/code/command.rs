//! Turns the command that makes an object file into one that makes only PTX, with line information.

mod clang;
mod compiler;
mod nvcc;
pub mod preprocessor;
mod ptxas;
pub mod targets;
#[cfg(test)]
mod tests;
mod wrapper;
mod writing;

use std::iter::Peekable;
use std::path::Path;

use anyhow::Result;
use base::Arch;

pub use self::compiler::has_nvcc_option;
use self::compiler::{Compiler, Named};
use self::preprocessor::Inputs;
pub use self::ptxas::kept_ptxas_options;
use self::targets::Targets;
use self::writing::writes_file;

/// Their values are another tool's options, which must not be taken for the compiler's own.
const PASSED_ON: &[&str] = &[
    "-Xlinker",
    "--linker-options",
    "-Xnvlink",
    "--nvlink-options",
    "-Xfatbin",
    "-Xcudafe",
    "-Xcicc",
    "-Xarchive",
    "-Xclang",
    "-mllvm",
    "-Xoffload-linker",
    "-Xcuda-fatbinary",
    "-Xpreprocessor",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PtxCommand {
    /// As the project wrote it: a bare name, or a path that may be relative to the command's
    /// folder.
    pub program: String,
    /// Kokkos's script, written in the same way. It knows more of the command.
    pub wrapper: Option<String>,
    pub environment: Vec<(String, String)>,
    /// What the project gives to ptxas, which runs apart.
    pub ptxas_options: Vec<String>,
    pub targets: Targets,
    pub inputs: Inputs,
    compiler: Compiler,
    options: Vec<String>,
}

impl PtxCommand {
    /// `is_source` tells the arguments that name a file to compile.
    pub fn new(arguments: &[String], is_source: impl Fn(&str) -> bool) -> Result<Self> {
        let (start, named) = compiler::find(arguments)?;
        let program = &arguments[start];
        // A launcher such as ccache is left out, since it would store what is compiled.
        let assignments = arguments[..start]
            .iter()
            .filter(|it| !it.starts_with('-'))
            .filter_map(|it| it.split_once('='));
        let mut command = Self {
            program: program.clone(),
            wrapper: (named == Named::NvccWrapper).then(|| program.clone()),
            environment: assignments
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            ptxas_options: Vec::new(),
            targets: Targets::default(),
            inputs: Inputs::default(),
            compiler: match named {
                Named::Itself(compiler) => compiler,
                Named::NvccWrapper | Named::HostCompiler => Compiler::Nvcc,
            },
            options: Vec::new(),
        };
        let rest = arguments[start + 1..].iter().map(String::as_str);
        let rest = rest
            .take_while(|it| !matches!(*it, "&&" | ";" | "|" | "||" | ">"))
            .filter(|it| *it != "--");
        let mut rest = rest.peekable();
        let is_posing = !matches!(named, Named::Itself(_));
        // Kokkos's launcher names the host's compiler after the script.
        let mut host = (named == Named::HostCompiler).then_some(program.as_str());
        while let Some(word) =
            rest.next_if(|it| is_posing && !it.starts_with('-') && !is_source(it))
        {
            host = Some(word);
        }
        command.take_options(rest, is_posing, is_source);
        if is_posing {
            command.pose_as_host_compiler(host);
        }
        Ok(command)
    }

    /// The compiler lists the files that it reads in `dependencies`. `None` leaves the architecture
    /// to it.
    pub fn arguments(
        &self,
        source: &Path,
        architecture: Option<Arch>,
        dependencies: &Path,
        output: &Path,
    ) -> Vec<String> {
        let own: &[&str] = match self.compiler {
            Compiler::Nvcc => &["-ptx", "-lineinfo", "-x", "cu"],
            Compiler::Clang => &[
                "--cuda-device-only",
                "-S",
                "-gline-directives-only",
                "-x",
                "cuda",
            ],
        };
        let mut arguments = self.common_arguments(architecture);
        arguments.extend(own.iter().map(|it| it.to_string()));
        arguments.extend([
            "-MD".into(),
            "-MF".into(),
            dependencies.display().to_string(),
        ]);
        arguments.extend([
            source.display().to_string(),
            "-o".into(),
            output.display().to_string(),
        ]);
        arguments
    }

    /// With these the compiler runs nothing, and prints the steps that it would take for a group of
    /// architectures.
    pub fn dry_run_arguments(&self, source: &Path, group: &str) -> Vec<String> {
        let own: &[&str] = match self.compiler {
            Compiler::Nvcc => &["-dryrun", "-c", "-x", "cu"],
            Compiler::Clang => &["-###", "-c", "-x", "cuda"],
        };
        let mut arguments = self.common_arguments(Some(group));
        arguments.extend(own.iter().map(|it| it.to_string()));
        arguments.push(source.display().to_string());
        arguments
    }

    fn common_arguments(&self, architecture: Option<impl std::fmt::Display>) -> Vec<String> {
        let arch_option = match self.compiler {
            Compiler::Nvcc => "-arch",
            Compiler::Clang => "--cuda-gpu-arch",
        };
        let mut arguments = self.options.clone();
        arguments.extend(self.inputs.arguments());
        arguments.extend(architecture.map(|arch| format!("{arch_option}={arch}")));
        arguments
    }

    fn take_options<'a>(
        &mut self,
        mut rest: Peekable<impl Iterator<Item = &'a str>>,
        is_posing: bool,
        is_source: impl Fn(&str) -> bool,
    ) {
        let mut gathered = nvcc::Gathered::default();
        while let Some(argument) = rest.next() {
            if is_source(argument) || is_posing && self.take_wrapper_option(argument, &mut rest) {
                continue;
            }
            if PASSED_ON.contains(&argument) || argument.starts_with("-Xarch_") {
                self.pass_on(argument, &mut rest);
                continue;
            }
            match self.compiler {
                Compiler::Nvcc => self.take_nvcc_option(argument, &mut rest, &mut gathered),
                Compiler::Clang => self.take_clang_option(argument, &mut rest),
            }
        }
        match self.compiler {
            Compiler::Nvcc => self.take_gathered(gathered),
            Compiler::Clang => self.optimise_with_clang(),
        }
        self.ptxas_options = kept_ptxas_options(&self.ptxas_options);
    }

    /// Another tool's option, after the `wrapper` that names the tool.
    fn pass_on<'a>(&mut self, wrapper: &str, rest: &mut Peekable<impl Iterator<Item = &'a str>>) {
        let Some(option) = rest.next() else { return };
        if !writes_file(option, &mut std::iter::empty()) {
            self.options.extend([wrapper.into(), option.into()]);
            return;
        }
        // The file's name comes in a wrapper of its own.
        while rest.next_if_eq(&wrapper).is_some() {
            if rest.next_if(|value| !value.starts_with('-')).is_none() {
                return self.pass_on(wrapper, rest);
            }
        }
    }
}

fn split_option(argument: &str) -> (&str, Option<&str>) {
    argument
        .split_once('=')
        .map_or((argument, None), |(option, value)| (option, Some(value)))
}
