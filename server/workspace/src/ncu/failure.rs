//! The usual ways in which a run under ncu fails, each with its cure.

use std::fmt::{self, Display};
use std::process::ExitStatus;

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    NoNcu,
    NoProgram(String),
    NoDriver,
    DriverTooOld,
    NoPermission,
    CountersInUse,
    UnsupportedGpu,
    NoKernel,
    /// With its exit status, as ncu gives it.
    ProgramFailed(String),
    /// With ncu's first error, or else its exit status.
    Other(String),
}

impl Failure {
    /// From ncu's errors and warnings. One cause brings on others, so the deepest one is looked for
    /// first.
    pub fn of(messages: &str, status: ExitStatus, has_report: bool) -> Option<Self> {
        let errors: Vec<_> = messages
            .lines()
            .filter_map(|line| line.strip_prefix("==ERROR=="))
            .collect();
        // A warning, as of one metric that the GPU lacks, is no cause where there is an error.
        let telling = if errors.is_empty() {
            messages.into()
        } else {
            errors.join("\n")
        };
        let says = |words: &[&str]| words.iter().any(|word| telling.contains(word));
        // After a failure of its own, ncu ends the program and then tells of that program's status
        // too.
        let first_error = errors.first();
        let program_status =
            first_error.and_then(|error| error.split_once("application returned an error code ("));
        let program_status = program_status
            .and_then(|(_, rest)| rest.split_once(')'))
            .map(|(status, _)| status);
        Some(match (program_status, first_error) {
            _ if has_report && status.success() => return None,
            _ if tells_of_no_driver(messages) => Self::NoDriver,
            _ if says(&["ERR_NVGPUCTRPERM", "does not have permission"]) => Self::NoPermission,
            _ if says(&["driver is not compatible", "driver version is insufficient"]) => {
                Self::DriverTooOld
            }
            _ if says(&["driver resource was unavailable"]) => Self::CountersInUse,
            _ if says(&["not supported on device", "not supported on this device"]) => {
                Self::UnsupportedGpu
            }
            (Some(status), _) => Self::ProgramFailed(status.into()),
            (_, Some(error)) => Self::Other(error.trim().trim_end_matches('.').into()),
            _ if status.success() || says(&["No kernels were profiled"]) => Self::NoKernel,
            _ => Self::Other(status.to_string()),
        })
    }

    /// Whether another failure may lie behind it.
    pub fn is_vague(&self) -> bool {
        matches!(self, Self::ProgramFailed(_) | Self::Other(_))
    }
}

pub fn tells_of_no_driver(messages: &str) -> bool {
    messages.contains("failed to connect to the CUDA driver")
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const ELSEWHERE: &str =
            "To record on another machine, print the command with --dry-run and run it there";
        match self {
            Self::NoNcu => write!(
                out,
                "no ncu was found. Install NVIDIA's Nsight Compute, which comes with the CUDA \
                 toolkit, and put it on PATH or pass --ncu PATH. {ELSEWHERE}"
            ),
            Self::NoProgram(program) => write!(
                out,
                "the program {program} does not exist. Give its path, and each argument as a word \
                 of its own: no shell reads the command"
            ),
            Self::NoDriver => write!(
                out,
                "ncu found no CUDA driver, so this machine has no NVIDIA GPU that it can use. \
                 Check that nvidia-smi works, that a container has --gpus all, and that \
                 LD_LIBRARY_PATH has no stubs folder. {ELSEWHERE}"
            ),
            Self::DriverTooOld => write!(
                out,
                "the CUDA driver is older than this ncu needs. Update the driver, or pass an \
                 older ncu with --ncu PATH"
            ),
            Self::NoPermission => write!(
                out,
                "you have no permission to read the GPU's performance counters. Run this with \
                 sudo, or have an administrator load the driver with \
                 NVreg_RestrictProfilingToAdminUsers=0. A container needs --cap-add=SYS_ADMIN \
                 from its host. On Windows, allow the counters in the NVIDIA Control Panel"
            ),
            Self::CountersInUse => write!(
                out,
                "another tool holds the GPU's counters. Turn off PyTorch's profiler or Proton in \
                 the program, and pause DCGM with `dcgmi profile --pause`"
            ),
            Self::UnsupportedGpu => write!(
                out,
                "this ncu does not support the GPU. Pass a version of Nsight Compute that does \
                 with --ncu PATH"
            ),
            Self::NoKernel => write!(
                out,
                "no kernel matched, so no report was written. Check --kernel and --launch-skip \
                 against the names and calls that `ptx-lsp kernels TRACE` lists, and that the \
                 program reaches its kernels"
            ),
            Self::ProgramFailed(status) => write!(
                out,
                "the program failed with exit status {status}. Run it without the profiler, and \
                 if a kernel is at fault, under compute-sanitizer"
            ),
            Self::Other(cause) => write!(out, "ncu failed: {cause}"),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_deepest_cause_is_told() {
        let of = |messages: &str, code: i32, has_report| {
            Failure::of(messages, ExitStatus::from_raw(code << 8), has_report)
        };
        let blame = "==ERROR== The application returned an error code (3).\n==WARNING== No kernels were profiled.";
        let behind = |cause: &str| of(&format!("{blame}\n==ERROR== {cause}"), 1, false).unwrap();
        assert_eq!(
            behind("Nsight Compute failed to connect to the CUDA driver."),
            Failure::NoDriver
        );
        assert_eq!(
            behind("The user does not have permission to profile."),
            Failure::NoPermission
        );
        assert_eq!(of(blame, 3, true), Some(Failure::ProgramFailed("3".into())));
        assert_eq!(
            of("==WARNING== No kernels were profiled.", 0, false),
            Some(Failure::NoKernel)
        );
        assert_eq!(
            of("==ERROR== Odd.", 1, false),
            Some(Failure::Other("Odd".into()))
        );
        assert_eq!(of("==WARNING== Odd.", 0, true), None);
    }

    #[test]
    fn the_first_error_is_the_cause() {
        let of = |lines: &[&str]| {
            Failure::of(&lines.join("\n"), ExitStatus::from_raw(9 << 8), false).unwrap()
        };
        let blame = "==ERROR== The application returned an error code (9).";
        let own = "==ERROR== Failed to prepare kernel for profiling";
        assert_eq!(
            of(&[own, blame]),
            Failure::Other("Failed to prepare kernel for profiling".into())
        );
        let warning = "==WARNING== A metric is not supported on this device.";
        assert_eq!(
            of(&[warning, blame, own]),
            Failure::ProgramFailed("9".into())
        );
    }
}
