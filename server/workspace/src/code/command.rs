//! Turns the command that makes an object file into one that makes only PTX, with line information.

pub mod preprocessor;
pub mod targets;

use std::iter::Peekable;
use std::path::Path;

use anyhow::{Context, Result};
use base::Arch;
use preprocessor::{Inputs, list_items};
use targets::Targets;

/// nvcc's options that choose another output, write a file, or give debug code.
const NVCC_DROPPED: &[&str] = &[
    "-c",
    "--compile",
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "-optix-ir",
    "--optix-ir",
    "-ltoir",
    "--ltoir",
    "-cuda",
    "--cuda",
    "-E",
    "--preprocess",
    "-lib",
    "--lib",
    "-link",
    "--link",
    "-run",
    "--run",
    "-shared",
    "--shared",
    "-dlink",
    "--device-link",
    "-dw",
    "--device-w",
    "-G",
    "--device-debug",
    "-dlto",
    "-lto",
    "--lto",
    "--dlink-time-opt",
    "-gen-opt-lto",
    "--gen-opt-lto",
    "-M",
    "-MM",
    "-MD",
    "-MMD",
    "-MP",
    "--generate-dependencies",
    "--generate-nonsystem-dependencies",
    "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile",
    "--generate-dependency-targets",
    "-keep",
    "--keep",
    "-save-temps",
    "--save-temps",
    "-objtemp",
    "--objdir-as-tempdir",
    "-clean",
    "--clean-targets",
    "-dryrun",
    "--dryrun",
    "-v",
    "--verbose",
    "-lineinfo",
    "--generate-line-info",
    "-res-usage",
    "--resource-usage",
    "-src-in-ptx",
    "--source-in-ptx",
];
const NVCC_DROPPED_WITH_VALUE: &[&str] = &[
    "-o",
    "--output-file",
    "-odir",
    "--output-directory",
    "-MF",
    "--dependency-output",
    "-MT",
    "--dependency-target-name",
    "-keep-dir",
    "--keep-dir",
    "-time",
    "--time",
    "-fdevice-time-trace",
    "--fdevice-time-trace",
    "-x",
    "--x",
    "-t",
    "--threads",
];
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
    "-Xarch_host",
    "-Xarch_device",
    "-Xcuda-fatbinary",
    "-Xpreprocessor",
];
const CLANG_DROPPED: &[&str] = &[
    "-c",
    "-S",
    "-E",
    "-emit-llvm",
    "--cuda-host-only",
    "--cuda-device-only",
    "--cuda-compile-host-device",
    "--cuda-noopt-device-debug",
    "-v",
    "-xcuda",
];
const CLANG_DROPPED_STARTS: &[&str] = &["-flto", "-foffload-lto"];
/// The options with which gcc, clang or MSVC write a file, whether as the compiler or as nvcc's
/// preprocessor.
const WRITING_WITH_VALUE: &[&str] = &[
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-aux-info",
    "-dependency-file",
    "--serialize-diagnostics",
    "/sourceDependencies",
];
const WRITING: &[&str] = &[
    "-M",
    "-MM",
    "-MD",
    "-MMD",
    "-MP",
    "-MG",
    "--coverage",
    "-ftest-coverage",
    "-fstack-usage",
];
const WRITING_STARTS: &[&str] = &[
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "--write-dependencies",
    "--write-user-dependencies",
    "-save-temps",
    "--save-temps",
    "-fdump-",
    "-fopt-info",
    "-ftime-trace",
    "-fsave-optimization-record",
];
/// The options of ptxas that change the code or its warnings. The others choose outputs, which is
/// for us to do.
const PTXAS_KEPT: &[&str] = &[
    "-maxrregcount",
    "--maxrregcount",
    "-O",
    "--opt-level",
    "--Ofast-compile",
    "-fmad",
    "--fmad",
    "-dlcm",
    "--def-load-cache",
    "-dscm",
    "--def-store-cache",
    "-flcm",
    "--force-load-cache",
    "-fscm",
    "--force-store-cache",
    "-regUsageLevel",
    "--register-usage-level",
    "-maxntid",
    "--maxntid",
    "-minnctapersm",
    "--minnctapersm",
    "--allow-expensive-optimizations",
    "-allow-expensive-optimizations",
    "--override-directive-values",
    "-warn-",
    "--warn-",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Compiler {
    Nvcc,
    Clang,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PtxCommand {
    /// As the project wrote it: a bare name, or a path that may be relative to the command's
    /// folder.
    pub program: String,
    pub environment: Vec<(String, String)>,
    /// What the project gives to ptxas, which runs apart.
    pub ptxas_options: Vec<String>,
    pub targets: Targets,
    pub inputs: Inputs,
    compiler: Compiler,
    options: Vec<String>,
}

/// nvcc's options that count only once all are known.
#[derive(Default)]
struct Gathered<'a> {
    arch: Option<&'a str>,
    code: String,
    for_host: Vec<&'a str>,
}

impl PtxCommand {
    /// `is_source` tells the arguments that name a file to compile.
    pub fn new(arguments: &[String], is_source: impl Fn(&str) -> bool) -> Result<Self> {
        let (start, compiler) =
            find_compiler(arguments).context("it runs neither nvcc nor clang")?;
        // A launcher such as ccache is left out, since it would store what is compiled.
        let assignments = arguments[..start]
            .iter()
            .filter(|it| !it.starts_with('-'))
            .filter_map(|it| it.split_once('='));
        let mut command = Self {
            program: arguments[start].clone(),
            environment: assignments
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            ptxas_options: Vec::new(),
            targets: Targets::default(),
            inputs: Inputs::default(),
            compiler,
            options: Vec::new(),
        };
        let rest = arguments[start + 1..].iter().map(String::as_str);
        let rest = rest
            .take_while(|it| !matches!(*it, "&&" | ";" | "|" | "||" | ">"))
            .filter(|it| *it != "--");
        let mut rest = rest.peekable();
        let mut gathered = Gathered::default();
        while let Some(argument) = rest.next() {
            if PASSED_ON.contains(&argument) {
                command.pass_on(argument, &mut rest);
            } else if !is_source(argument) {
                match compiler {
                    Compiler::Nvcc => command.take_nvcc_option(argument, &mut rest, &mut gathered),
                    Compiler::Clang => command.take_clang_option(argument, &mut rest),
                }
            }
        }
        if let Some(arch) = gathered.arch {
            command.targets.add(arch, &gathered.code);
        }
        command.take_host_options(gathered.for_host.into_iter());
        command.ptxas_options = kept_ptxas_options(&command.ptxas_options);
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

    fn take_nvcc_option<'a>(
        &mut self,
        argument: &'a str,
        rest: &mut impl Iterator<Item = &'a str>,
        gathered: &mut Gathered<'a>,
    ) {
        if let Some((kind, list)) = preprocessor::parse(argument, rest) {
            self.inputs
                .0
                .extend(list_items(list).map(|item| (kind, item.into())));
            return;
        }
        let (option, attached) = split_option(argument);
        let mut value = || attached.or_else(|| rest.next()).unwrap_or_default();
        match option {
            "-arch" | "--gpu-architecture" => gathered.arch = Some(value()),
            "-code" | "--gpu-code" => gathered.code += &format!(",{}", value()),
            "-gencode" | "--generate-code" => self.targets.add_pair(value()),
            "-Xcompiler" | "--compiler-options" => gathered.for_host.extend(host_words(value())),
            "-Xptxas" | "--ptxas-options" => self.add_ptxas_options(value()),
            "-maxrregcount" | "--maxrregcount" | "-fmad" | "--fmad" => {
                self.add_for_both(option, value())
            }
            "-Ofc" | "--Ofast-compile" => self.add_for_both("Ofast-compile", value()),
            // ptxas is not told of it, since it would then leave a template's shared memory for the
            // linker to count.
            "-dc" | "--device-c" => self.options.push("-rdc=true".into()),
            _ if NVCC_DROPPED_WITH_VALUE.contains(&option) => _ = value(),
            _ if NVCC_DROPPED.contains(&option) => {}
            // nvcc may forward what it does not know.
            _ if writes_file(argument, rest) => {}
            _ => self.options.push(argument.into()),
        }
    }

    /// nvcc's preprocessor is the host's compiler, and gets these before nvcc's own.
    fn take_host_options<'a>(&mut self, mut words: impl Iterator<Item = &'a str>) {
        let mut inputs = Vec::new();
        while let Some(word) = words.next() {
            if let Some((kind, value)) = preprocessor::parse(word, &mut words) {
                inputs.push((kind, value.into()));
            } else if !writes_file(word, &mut words) {
                self.options.push(format!("-Xcompiler={word}"));
            }
        }
        self.inputs.0.splice(0..0, inputs);
    }

    fn take_clang_option<'a>(
        &mut self,
        argument: &'a str,
        rest: &mut impl Iterator<Item = &'a str>,
    ) {
        if let Some((kind, value)) = preprocessor::parse(argument, rest) {
            self.inputs.0.push((kind, value.into()));
            return;
        }
        let (option, attached) = split_option(argument);
        let mut value = || attached.or_else(|| rest.next()).unwrap_or_default();
        let is_debug_level = option.starts_with("-g") && !option.starts_with("-gcc");
        match option {
            "--cuda-gpu-arch" | "--offload-arch" => self.targets.add(value(), ""),
            "-Xcuda-ptxas" => self.add_ptxas_options(value()),
            "-x" => _ = value(),
            _ if CLANG_DROPPED.contains(&option) || is_debug_level => {}
            _ if CLANG_DROPPED_STARTS
                .iter()
                .any(|start| argument.starts_with(start)) => {}
            _ if writes_file(argument, rest) => {}
            _ => self.options.push(argument.into()),
        }
    }

    /// For the compiler and for ptxas.
    fn add_for_both(&mut self, option: &str, value: &str) {
        let both = format!("--{}={value}", option.trim_start_matches('-'));
        self.ptxas_options.push(both.clone());
        self.options.push(both);
    }

    fn add_ptxas_options(&mut self, list: &str) {
        self.ptxas_options.extend(
            list.split([',', ' '])
                .filter(|it| !it.is_empty())
                .map(String::from),
        );
    }
}

/// Whether an option makes a C++ compiler write a file. If so, it takes the option's value from
/// `rest`.
fn writes_file<'a>(option: &str, rest: &mut impl Iterator<Item = &'a str>) -> bool {
    let option = option.trim_matches('"');
    // To MSVC, `-MT` chooses a library and has no value.
    if WRITING_WITH_VALUE.contains(&option) && !(cfg!(windows) && option == "-MT") {
        rest.next();
        return true;
    }
    let is_for_preprocessor = option.starts_with("-Wp") && option.contains(",-M");
    is_for_preprocessor
        || WRITING.contains(&option)
        || WRITING_STARTS.iter().any(|start| option.starts_with(start))
}

/// nvcc splits the value of `-Xcompiler` at commas, and its shell then at spaces.
fn host_words(list: &str) -> impl Iterator<Item = &str> {
    let words = list_items(list).flat_map(|item| {
        let is_protected = item.contains(['"', '\'']) || item.contains("\\ ");
        item.split(move |character| character == ' ' && !is_protected)
    });
    words.filter(|word| !word.is_empty())
}

fn split_option(argument: &str) -> (&str, Option<&str>) {
    argument
        .split_once('=')
        .map_or((argument, None), |(option, value)| (option, Some(value)))
}

fn find_compiler(arguments: &[String]) -> Option<(usize, Compiler)> {
    let named = |argument: &String| {
        let name = base::file_name(argument).to_lowercase();
        if argument.starts_with('-') || argument.contains('=') {
            None
        } else if name.contains("nvcc") {
            Some(Compiler::Nvcc)
        } else if name.contains("clang") {
            Some(Compiler::Clang)
        } else {
            None
        }
    };
    let before_source = arguments
        .iter()
        .take_while(|it| *it != "-c" && !it.ends_with(".cu"));
    let by_name = before_source
        .enumerate()
        .find_map(|(index, argument)| Some((index, named(argument)?)));
    // clang may be called `c++`.
    let has_clang_option = || arguments.iter().any(|it| it.starts_with("--cuda-gpu-arch"));
    by_name.or_else(|| has_clang_option().then_some((0, Compiler::Clang)))
}

/// Each kept option, with the value that follows it.
pub fn kept_ptxas_options(options: &[String]) -> Vec<String> {
    let mut is_kept = false;
    let mut kept = Vec::new();
    for word in options {
        if word.starts_with('-') {
            is_kept = PTXAS_KEPT.iter().any(|kept| word.starts_with(kept))
                && word != "--warning-as-error";
        }
        if is_kept {
            kept.push(word.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests;
