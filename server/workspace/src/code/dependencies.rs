//! The files that a compiler says it has read.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use analysis::saved::{Stamp, folder_of};
use rustc_hash::FxHashMap;

use crate::files;

/// Parts of the paths of C++'s own headers.
const SYSTEM_FOLDERS: [&str; 8] = [
    "/usr/include/",
    "/usr/lib/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/sysroot/",
    "/Microsoft Visual Studio/",
    "/Windows Kits/",
];

/// Files, each as it was when something was made from it.
#[derive(Clone, Default)]
pub struct Dependencies(Vec<(PathBuf, Option<Stamp>)>);

/// The files that have been looked at a moment ago. Most headers are the same for all compiles.
#[derive(Default)]
pub struct Stamps(FxHashMap<OsString, Option<Stamp>>);

impl Stamps {
    fn of(&mut self, path: &Path) -> Option<Stamp> {
        if let Some(&known) = self.0.get(path.as_os_str()) {
            return known;
        }
        *self
            .0
            .entry(path.into())
            .or_insert(files::stamp_anywhere(path))
    }
}

impl Dependencies {
    /// From a rule for make, which a compiler wrote in `directory` after it had `started`.
    pub fn of_rule(rule: &str, directory: &Path, started: SystemTime) -> Self {
        let mut dependencies = Self::default();
        let mut real_folders = FxHashMap::default();
        for name in prerequisites(rule) {
            let path = normal(&directory.join(name), &mut real_folders);
            // What was saved meanwhile may have been read before that, so it must count as changed.
            let stamp = files::stamp_anywhere(&path)
                .filter(|stamp| !(started..SystemTime::now()).contains(&stamp.modified));
            dependencies.0.push((path, stamp));
        }
        dependencies
    }

    pub fn add(&mut self, path: &Path, stamp: Option<Stamp>) {
        self.0.push((path.into(), stamp));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_unchanged(&self, stamps: &mut Stamps) -> bool {
        self.0.iter().all(|(path, stamp)| stamps.of(path) == *stamp)
    }

    /// Without those in a folder that is about to go.
    pub fn outside(mut self, folder: &Path) -> Self {
        self.0.retain(|(path, _)| !path.starts_with(folder));
        self
    }

    /// The same files, as they are now.
    pub fn renewed(mut self) -> Self {
        for (path, stamp) in &mut self.0 {
            *stamp = files::stamp_anywhere(path);
        }
        self
    }

    /// Without the headers of CUDA and of C++.
    pub fn of_project(&self) -> impl Iterator<Item = &Path> {
        let paths = || self.0.iter().map(|(path, _)| path.as_path());
        let toolkit = paths()
            .find(|path| path.ends_with("cuda_runtime.h"))
            .map(folder_of);
        paths().filter(move |path| {
            let text = path.to_string_lossy().replace('\\', "/");
            !toolkit.is_some_and(|folder| path.starts_with(folder))
                && !SYSTEM_FOLDERS.iter().any(|it| text.contains(it))
        })
    }
}

/// Hundreds of headers lie in a few folders, whose links are followed once.
fn normal(path: &Path, real_folders: &mut FxHashMap<PathBuf, PathBuf>) -> PathBuf {
    // Elsewhere only the disk knows a file's own spelling.
    if cfg!(target_os = "linux")
        && let Some((real, name)) = real_folders.get(folder_of(path)).zip(path.file_name())
    {
        return real.join(name);
    }
    let normal = files::normal(path);
    real_folders.insert(folder_of(path).into(), folder_of(&normal).into());
    normal
}

/// nvcc escapes only spaces, and clang also `#` and `$`.
fn prerequisites(rule: &str) -> Vec<String> {
    const SPACE: &str = "\0";
    let rule = rule
        .replace("\\\r\n", " ")
        .replace("\\\n", " ")
        .replace("\\ ", SPACE);
    let names = rule
        .split_once(": ")
        .map_or("", |(_, names)| names)
        .split_ascii_whitespace();
    names
        .map(|name| {
            name.replace(SPACE, " ")
                .replace("\\#", "#")
                .replace("$$", "$")
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_names_the_projects_files_among_the_toolkits() {
        let rule = "C:/t/out.ptx : k.cu \\\n    /usr/include/stdio.h \\\r\n /cuda/include/cuda_runtime.h \
                    /cuda/include/crt/x.h my\\ headers/a\\#$$.h\n";
        let dependencies = Dependencies::of_rule(rule, Path::new("/p"), SystemTime::now());
        let names: Vec<_> = dependencies
            .of_project()
            .map(|path| path.file_name().unwrap())
            .collect();
        assert_eq!(names, ["k.cu", "a#$.h"]);
    }
}
