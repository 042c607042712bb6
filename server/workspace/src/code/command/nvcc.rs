//! nvcc's options.

use super::preprocessor::{self, list_items};
use super::writing::writes_file;
use super::{PtxCommand, ptxas, split_option};

/// nvcc's options that choose another output, write a file, or give debug code.
const DROPPED: &[&str] = &[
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
const DROPPED_WITH_VALUE: &[&str] = &[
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

/// nvcc's options that count only once all are known.
#[derive(Default)]
pub struct Gathered<'a> {
    arch: Option<&'a str>,
    code: String,
    for_host: Vec<&'a str>,
}

impl PtxCommand {
    pub(super) fn take_nvcc_option<'a>(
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
            "-Xptxas" | "--ptxas-options" => self.ptxas_options.extend(ptxas::words(value())),
            "-maxrregcount" | "--maxrregcount" | "-fmad" | "--fmad" => {
                self.add_for_both(option, value())
            }
            "-Ofc" | "--Ofast-compile" => self.add_for_both("Ofast-compile", value()),
            // ptxas is not told of it, since it would then leave a template's shared memory for the
            // linker to count.
            "-dc" | "--device-c" => self.options.push("-rdc=true".into()),
            _ if DROPPED_WITH_VALUE.contains(&option) => _ = value(),
            _ if DROPPED.contains(&option) => {}
            // nvcc may forward what it does not know.
            _ if writes_file(argument, rest) => {}
            _ => self.options.push(argument.into()),
        }
    }

    pub(super) fn take_gathered(&mut self, gathered: Gathered) {
        if let Some(arch) = gathered.arch {
            self.targets.add(arch, &gathered.code);
        }
        self.take_host_options(gathered.for_host.into_iter());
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

    /// For the compiler and for ptxas.
    fn add_for_both(&mut self, option: &str, value: &str) {
        let both = format!("--{}={value}", option.trim_start_matches('-'));
        self.ptxas_options.push(both.clone());
        self.options.push(both);
    }
}

/// nvcc splits the value of `-Xcompiler` at commas, and its shell then at spaces.
fn host_words(list: &str) -> impl Iterator<Item = &str> {
    let words = list_items(list).flat_map(|item| {
        let is_protected = item.contains(['"', '\'']) || item.contains("\\ ");
        item.split(move |character| character == ' ' && !is_protected)
    });
    words.filter(|word| !word.is_empty())
}
