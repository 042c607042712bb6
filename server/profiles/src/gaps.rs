//! What a report lacks about a launch, and the one way to get all of it.

use super::{NcuOptions, is_library_kernel};

/// Each is something that keeps the launch's figures from reaching a line.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Gaps {
    pub code: Option<CodeGap>,
    pub counts: Option<CountGap>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CodeGap {
    NoBinary,
    /// With the cause.
    UnreadableBinary(String),
    NoLoadAddress,
    NoLineInformation,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CountGap {
    LaunchFailed,
    NoCounters,
    NotSampled,
    /// It was sampled, and ended before the first sample.
    TooShort,
}

impl Gaps {
    /// Names all that is missing, and gives one command. `symbol` is the kernel's.
    pub fn note(&self, symbol: &str) -> Option<String> {
        if self.counts == Some(CountGap::LaunchFailed) {
            let cause = "The launch failed under the profiler, so nothing was measured.";
            return Some(format!(
                "{cause} Find out why with `compute-sanitizer PROGRAM`."
            ));
        }
        let missing: Vec<_> = self
            .code
            .iter()
            .map(CodeGap::what)
            .chain(self.counts.map(CountGap::what))
            .collect();
        if missing.is_empty() {
            return None;
        }
        let missing = missing.join(" and ");
        if self.code == Some(CodeGap::NoLineInformation)
            && is_library_kernel(symbol)
            && self.counts.is_none()
        {
            return Some("It is a library's kernel, built without line information.".into());
        }
        let first = match self.code {
            Some(CodeGap::NoLineInformation) if !is_library_kernel(symbol) => {
                how_to_get_lines(symbol)
            }
            Some(CodeGap::NoLoadAddress) => "With a newer Nsight Compute, run",
            _ => "Run",
        };
        Some(format!(
            "The report has {missing} for this kernel. {first} `{}`.",
            self.command(None)
        ))
    }

    fn command(&self, kernel: Option<&str>) -> String {
        let binary = if self.code == Some(CodeGap::NoBinary) {
            " --import-sass yes"
        } else {
            ""
        };
        let sampling = if self.counts == Some(CountGap::TooShort) {
            " --warp-sampling-interval 0"
        } else {
            ""
        };
        NcuOptions {
            kernel: kernel.map(Into::into),
            ..NcuOptions::default()
        }
        .suggestion(&format!("{binary}{sampling}"))
    }
}

/// Triton mangles no name, and neither does `extern "C"`.
fn how_to_get_lines(symbol: &str) -> &'static str {
    if symbol.starts_with("_Z") {
        "Compile with `nvcc -lineinfo`, then run"
    } else if symbol.starts_with("triton_") {
        "Unset TRITON_DISABLE_LINE_INFO, then run"
    } else {
        "In Triton, unset TRITON_DISABLE_LINE_INFO; in CUDA, compile with -lineinfo. Then run"
    }
}

impl CodeGap {
    fn what(&self) -> String {
        match self {
            Self::NoBinary => "no machine code".into(),
            Self::UnreadableBinary(cause) => format!("machine code that cannot be read ({cause})"),
            Self::NoLoadAddress => "no load address".into(),
            Self::NoLineInformation => "no line information".into(),
        }
    }
}

impl CountGap {
    fn what(self) -> String {
        match self {
            Self::LaunchFailed | Self::NoCounters => {
                "no per-instruction counters or samples".into()
            }
            Self::NotSampled => "no samples, since sampling was not turned on".into(),
            Self::TooShort => "no samples, since the launch was too short".into(),
        }
    }
}

/// For a report whose every launch is a library's, as the first ones of a PyTorch program are.
pub fn only_libraries_note() -> String {
    let command = Gaps::default().command(Some("NAME"));
    format!(
        "Every launch in it is a library's kernel, with no lines. To catch your own, run `{command}`."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(code: Option<CodeGap>, counts: Option<CountGap>, symbol: &str) -> String {
        Gaps { code, counts }.note(symbol).unwrap_or_default()
    }

    #[test]
    fn all_that_is_missing_is_named_with_one_command() {
        let both = note(
            Some(CodeGap::NoLineInformation),
            Some(CountGap::NoCounters),
            "k",
        );
        assert!(
            both.contains("no line information and no per-instruction")
                && both.contains("-lineinfo")
        );
        assert_eq!(both.matches("ncu ").count(), 1);
        assert!(!note(None, Some(CountGap::NoCounters), "k").contains("lineinfo"));
        assert!(!note(None, Some(CountGap::NotSampled), "k").contains("interval"));
        assert_eq!(note(None, None, "k"), "");
    }

    #[test]
    fn nobody_is_told_to_rebuild_a_library_or_to_profile_a_crash_again() {
        let library = note(
            Some(CodeGap::NoLineInformation),
            Some(CountGap::NoCounters),
            "_ZN2at6native4fillEv",
        );
        assert!(library.contains("--set full") && !library.contains("-lineinfo"));
        assert!(
            !note(
                Some(CodeGap::NoLineInformation),
                Some(CountGap::LaunchFailed),
                "k"
            )
            .contains("ncu")
        );
    }
}
