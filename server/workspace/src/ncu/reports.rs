//! Names each new report so that it replaces no earlier one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

const EXTENSION: &str = ".ncu-rep";
/// ncu compresses a report that has this one.
const COMPRESSED_EXTENSION: &str = ".ncu-repz";
const MAX_STEM_CHARACTERS: usize = 60;

#[derive(Debug, PartialEq)]
pub struct Report {
    pub path: PathBuf,
    /// The last one of the same series.
    pub earlier: Option<PathBuf>,
}

impl Report {
    /// `wanted` itself if it is the first, and else as in `gemm-2.ncu-rep`, with a number above all
    /// that are there.
    pub fn next(wanted: &Path) -> Self {
        let name = wanted.file_name().unwrap_or_default().to_string_lossy();
        let extension = if name.ends_with(COMPRESSED_EXTENSION) {
            COMPRESSED_EXTENSION
        } else {
            EXTENSION
        };
        let stem = name.strip_suffix(extension).unwrap_or(&name);
        let number = |name: &str| match name.strip_prefix(stem)?.strip_suffix(extension)? {
            "" => Some(1),
            suffix => suffix
                .strip_prefix('-')?
                .parse::<u32>()
                .ok()
                .filter(|&number| number > 1),
        };
        let folder = wanted
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let names = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let last = names
            .filter_map(|name| Some((number(name.to_str()?)?, name)))
            .max();
        let suffix = last
            .as_ref()
            .map(|(last, _)| format!("-{}", u64::from(*last) + 1))
            .unwrap_or_default();
        let path = wanted.with_file_name(format!("{stem}{suffix}{extension}"));
        Self {
            path,
            earlier: last.map(|(_, name)| wanted.with_file_name(name)),
        }
    }

    /// A file name for the reports of a kernel or a program.
    pub fn stem_for(subject: &str) -> String {
        let words =
            subject.split(|character: char| !character.is_alphanumeric() && character != '_');
        let stem = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("_");
        if stem.is_empty() {
            "profile".into()
        } else {
            stem.chars().take(MAX_STEM_CHARACTERS).collect()
        }
    }
}

/// For ncu's `-o`, which adds the extension and expands `%`.
pub fn as_argument(report: &Path) -> OsString {
    let report = report.to_string_lossy();
    let start = if report.starts_with(['-', '@']) {
        "./"
    } else {
        ""
    };
    format!(
        "{start}{}",
        report
            .strip_suffix(EXTENSION)
            .unwrap_or(&report)
            .replace('%', "%%")
    )
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_report_comes_after_all_earlier_ones() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        assert_eq!(
            Report::next(&path("v1.5")),
            Report {
                path: path("v1.5.ncu-rep"),
                earlier: None
            }
        );
        for name in [
            "gemm.ncu-rep",
            "gemm-9.ncu-rep",
            "gemm-10.ncu-rep",
            "gemm_tiled-40.ncu-rep",
        ] {
            std::fs::write(path(name), "").unwrap();
        }
        let next = Report {
            path: path("gemm-11.ncu-rep"),
            earlier: Some(path("gemm-10.ncu-rep")),
        };
        assert_eq!(Report::next(&path("gemm.ncu-rep")), next);
    }

    #[test]
    fn a_compressed_report_keeps_its_extension() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = folder.path().join("x.ncu-repz");
        assert_eq!(Report::next(&wanted).path, wanted);
        std::fs::write(&wanted, "").unwrap();
        assert_eq!(
            Report::next(&wanted).path,
            folder.path().join("x-2.ncu-repz")
        );
        assert_eq!(as_argument(Path::new("x.ncu-repz")), "x.ncu-repz");
    }

    #[test]
    fn a_name_is_no_path_option_or_macro() {
        assert_eq!(Report::stem_for("../tile<64, float>"), "tile_64_float");
        assert_eq!(as_argument(Path::new("-50%h.ncu-rep")), "./-50%%h");
    }
}
