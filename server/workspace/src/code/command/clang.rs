//! clang's options.

use super::writing::writes_file;
use super::{PtxCommand, preprocessor, ptxas, split_option};

const DROPPED: &[&str] = &[
    "-c",
    "-S",
    "-E",
    "-emit-llvm",
    "--cuda-host-only",
    "--cuda-device-only",
    "--cuda-compile-host-device",
    "--cuda-noopt-device-debug",
    "--offload-host-only",
    "--offload-device-only",
    "--offload-host-device",
    "-v",
    "-xcuda",
];
/// With the device's side alone, clang warns of each option that is for the host's, so a warning
/// must not be an error.
const DROPPED_STARTS: &[&str] = &["-flto", "-foffload-lto", "-Werror", "-pedantic-errors"];

impl PtxCommand {
    pub(super) fn take_clang_option<'a>(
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
            "-Xcuda-ptxas" => self.ptxas_options.extend(ptxas::words(value())),
            "--no-cuda-gpu-arch" | "--no-offload-arch" => self.targets.remove(value()),
            "-x" => _ = value(),
            _ if DROPPED.contains(&option) || is_debug_level => {}
            _ if DROPPED_STARTS
                .iter()
                .any(|start| argument.starts_with(start)) => {}
            _ if writes_file(argument, rest) => {}
            _ => self.options.push(argument.into()),
        }
    }

    /// Unlike nvcc, clang leaves device code unoptimised unless it is asked. That is debug code, as
    /// from nvcc's `-G`, with every variable in local memory.
    pub(super) fn optimise_with_clang(&mut self) {
        let level = self.options.iter().rfind(|option| option.starts_with("-O"));
        if level.is_none_or(|level| level == "-O0") {
            self.options.push("-O3".into());
        }
    }
}
