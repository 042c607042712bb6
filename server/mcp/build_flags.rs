//! The options that a caller may give to nvcc. None names a program, or a file to write.
//!
//! nvcc passes its options through a shell, so values are kept to characters that mean nothing to
//! one.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use ide::system::confinement;
use regex::Regex;

const ALLOWED: &str = "-DNAME, -DNAME=VALUE, -UNAME, -IFOLDER, -std=c++NN, -O0 to -O3, \
    -arch=sm_NN, -maxrregcount=N, -use_fast_math, -restrict, -expt-relaxed-constexpr, \
    -extended-lambda, -extra-device-vectorization, and -fmad, -ftz, -prec-div, -prec-sqrt and -rdc \
    with =true or =false";

/// The option as nvcc is to get it.
pub fn checked(flag: &str) -> Result<String> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            "-[DU][A-Za-z_][A-Za-z0-9_]*(=[A-Za-z0-9_.+-]*)?",
            "-O[0-3]",
            r"--?std=c\+\+[0-9]{2}",
            "-arch=(sm|compute)_[0-9]+[af]?",
            "--?maxrregcount=[0-9]+",
            "--?(fmad|ftz|prec-div|prec-sqrt|rdc)=(true|false)",
            "--?(use_fast_math|restrict|expt-relaxed-constexpr|(expt-)?extended-lambda)",
            "--?extra-device-vectorization",
            "-lineinfo",
        ];
        Regex::new(&format!("^({})$", forms.join("|"))).unwrap()
    });
    if let Some(folder) = flag.strip_prefix("-I").filter(|it| !it.is_empty()) {
        confinement::check(Path::new(folder))?;
        let real = dunce::canonicalize(folder).ok().filter(|it| it.is_dir());
        let real = real.with_context(|| format!("build_flag: {folder} is not a folder"))?;
        check_path(&real)?;
        return Ok(format!("-I{}", real.display()));
    }
    ensure!(
        HARMLESS.is_match(flag),
        "build_flag cannot be {flag:?}. Send each option as one word, out of {ALLOWED}"
    );
    Ok(flag.into())
}

/// For a path that goes to nvcc, which quotes it for its shell, and splits lists at commas.
pub fn check_path(path: &Path) -> Result<()> {
    let is_special = |letter: char| "$`\",".contains(letter) || letter.is_control();
    ensure!(
        !path.to_string_lossy().contains(is_special),
        "{} cannot be given to a compiler, since it has one of $ ` \" , in it. Rename it",
        path.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_run_nothing_pass() {
        for flag in [
            "-DTILE=32",
            "-DA",
            "--use_fast_math",
            "-std=c++20",
            "-fmad=false",
        ] {
            assert_eq!(checked(flag).unwrap(), flag);
        }
        for flag in [
            "-ccbin=sh",
            "-Xcompiler=-wrapper,sh",
            "--options-file=a",
            "@a",
            "-run",
            "-include=a.h",
            "-DA=$(b)",
            "-DA=`b`",
            "-DA=1 -ccbin=sh",
            "-DA=1,B",
            "-O3\n-run",
            "-I",
        ] {
            assert!(checked(flag).is_err(), "{flag}");
        }
    }
}
