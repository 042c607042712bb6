//! Source files as they are on disk, and the project's headers that each includes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use analysis::catalog::Catalog;
use analysis::compilation::SavedSource;
use analysis::saved::{distance, folder_of};
use rustc_hash::{FxHashMap, FxHashSet};
use source::{MAX_PARSED_BYTES, cuda};

use super::command::preprocessor::{Inputs, Kind};
use crate::files;

/// Of one compiled file, the nearest first. A template library has thousands.
const MAX_INCLUDED_FILES: usize = 256;
/// The headers past this are not searched for launches and constants, which keeps a save quick.
const MAX_OUTLINED_BYTES: usize = 256 << 10;

/// A parse that has timed out twice is tried again after this long, and then ever more rarely.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct SavedSources {
    files: FxHashMap<PathBuf, Arc<SavedSource>>,
    /// For the files whose parse has timed out again: when that was, and how long to wait.
    retries: FxHashMap<PathBuf, (Instant, Duration)>,
}

/// Where an included name is looked for, after the folder of the file that names it.
enum Search<'a> {
    Folders(&'a [PathBuf]),
    /// For want of a command: the nearest files of the workspace whose paths end in the name.
    Workspace(&'a Catalog),
}

impl SavedSources {
    pub fn read(&mut self, path: &Path) -> Option<Arc<SavedSource>> {
        let stamp = files::stamp(path).filter(|stamp| stamp.bytes <= MAX_PARSED_BYTES as u64)?;
        if let Some(known) = self.files.get(path).filter(|known| known.stamp == stamp) {
            return Some(known.clone());
        }
        if files::is_disguised(path) {
            return None;
        }
        let text = files::read_text(path).ok()?;
        let saved = Arc::new(SavedSource {
            path: path.into(),
            stamp,
            text,
            outline: OnceLock::new(),
        });
        self.files.insert(path.into(), saved.clone());
        self.retries.remove(path);
        Some(saved)
    }

    /// Parses again the files that the parser gave up on. Gives those that now have an outline.
    pub fn retry_timed_out(&mut self) -> Vec<PathBuf> {
        let mut parsed = Vec::new();
        for (path, saved) in &mut self.files {
            if !saved.has_timed_out() {
                continue;
            }
            let last = self.retries.get(path).copied();
            if last.is_some_and(|(at, delay)| at.elapsed() < delay) {
                continue;
            }
            let fresh = SavedSource {
                path: path.clone(),
                stamp: saved.stamp,
                text: saved.text.clone(),
                outline: OnceLock::new(),
            };
            if fresh.definitions().is_empty() && fresh.has_timed_out() {
                let delay = last.map_or(FIRST_RETRY_DELAY, |(_, delay)| 4 * delay);
                self.retries.insert(path.clone(), (Instant::now(), delay));
            } else {
                *saved = Arc::new(fresh);
                parsed.push(path.clone());
            }
        }
        parsed
    }

    /// The files, then what they include with a command's options. Only the compiler knows all of
    /// it.
    pub fn with_includes(
        &mut self,
        roots: &[PathBuf],
        inputs: &Inputs,
        directory: &Path,
    ) -> Vec<Arc<SavedSource>> {
        let own: Vec<_> = inputs
            .paths(Kind::Folder)
            .map(|folder| directory.join(folder))
            .collect();
        let is_toolkit = |folder: &Path| {
            folder
                .ancestors()
                .take(2)
                .any(|it| it.join("cuda_runtime.h").is_file())
        };
        let system = inputs
            .paths(Kind::SystemFolder)
            .map(|folder| directory.join(folder));
        let all: Vec<_> = own
            .iter()
            .cloned()
            .chain(system.filter(|folder| !is_toolkit(folder)))
            .collect();

        let defines = inputs.defines();
        let in_macros = defines
            .iter()
            .filter_map(|(_, value)| cuda::header_name(value))
            .map(PathBuf::from);
        let mut first = roots.to_vec();
        for name in inputs.paths(Kind::FirstFile).chain(in_macros) {
            let near = std::iter::once(directory).chain(roots.iter().map(|root| folder_of(root)));
            first.extend(find_in(near.chain(all.iter().map(PathBuf::as_path)), &name));
        }
        let mut found = Vec::new();
        self.add(&mut found, first.iter().map(PathBuf::as_path));
        // Libraries come last, so that they do not use up the limits.
        self.follow(&mut found, &Search::Folders(&own));
        if all.len() > own.len() {
            self.follow(&mut found, &Search::Folders(&all));
        }
        found
    }

    /// The same for files whose command is not known.
    pub fn with_likely_includes(
        &mut self,
        roots: &[PathBuf],
        catalog: &Catalog,
    ) -> Vec<Arc<SavedSource>> {
        let mut found = Vec::new();
        self.add(&mut found, roots.iter().map(PathBuf::as_path));
        self.follow(&mut found, &Search::Workspace(catalog));
        found
    }

    /// Those that are not among `found` yet, as far as the limit goes.
    pub fn add<'a>(
        &mut self,
        found: &mut Vec<Arc<SavedSource>>,
        paths: impl Iterator<Item = &'a Path>,
    ) {
        for path in paths {
            if found.len() < MAX_INCLUDED_FILES && found.iter().all(|known| known.path != path) {
                found.extend(self.read(path));
            }
        }
    }

    fn follow(&mut self, found: &mut Vec<Arc<SavedSource>>, search: &Search) {
        let mut searched = FxHashSet::default();
        let mut next = 0;
        while next < found.len() && found.len() < MAX_INCLUDED_FILES {
            let file = found[next].clone();
            next += 1;
            for name in cuda::includes(&file.text) {
                let paths = match find_in([folder_of(&file.path)].into_iter(), Path::new(name)) {
                    Some(beside) => vec![beside],
                    None if searched.insert(name.to_string()) => search.find(name, &file.path),
                    None => continue,
                };
                self.add(found, paths.iter().map(PathBuf::as_path));
            }
        }
    }

    pub fn forget_unused(&mut self) {
        self.files.retain(|_, saved| Arc::strong_count(saved) > 1);
    }
}

impl Search<'_> {
    fn find(&self, name: &str, includer: &Path) -> Vec<PathBuf> {
        match self {
            Self::Folders(folders) => {
                find_in(folders.iter().map(PathBuf::as_path), Path::new(name))
                    .into_iter()
                    .collect()
            }
            Self::Workspace(catalog) => {
                let tail = name.trim_start_matches(['.', '/']);
                let mut paths = catalog.namesakes_of(name);
                paths.retain(|path| {
                    path.ends_with(tail) && catalog.is_in_workspace(folder_of(path))
                });
                let nearest = paths.iter().map(|path| distance(includer, path)).min();
                paths.retain(|path| Some(distance(includer, path)) == nearest);
                paths.sort_unstable();
                paths
            }
        }
    }
}

fn find_in<'a>(folders: impl Iterator<Item = &'a Path>, name: &Path) -> Option<PathBuf> {
    // A network path in a file from elsewhere must not make this machine call out.
    let text = name.to_string_lossy();
    if text.starts_with("//") || text.starts_with(r"\\") {
        return None;
    }
    folders
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .map(|path| files::normal(&path))
}

/// The outlines keep the order of `files`.
pub fn unit_of(files: &[Arc<SavedSource>], defines: Option<&[(String, String)]>) -> cuda::Unit {
    let mut bytes = 0;
    let mut outlines = Vec::new();
    for file in files {
        let outline = if bytes < MAX_OUTLINED_BYTES {
            file.cuda()
        } else {
            None
        };
        outlines.push(outline.cloned().unwrap_or_default());
        bytes += file.text.len();
    }
    cuda::Unit::new(outlines, defines)
}

#[cfg(test)]
mod tests {
    use analysis::compilation::Outline;

    use super::*;

    #[test]
    fn a_parse_that_timed_out_is_tried_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("k.cu");
        std::fs::write(&path, "__global__ void k() {}").unwrap();
        let mut sources = SavedSources::default();
        let first = sources.read(&path).unwrap();
        let mut cut_short = cuda::Outline::default();
        cut_short.has_timed_out = true;
        first
            .outline
            .get_or_init(|| Outline::Cuda(cut_short.into()));
        assert!(first.definitions().is_empty());

        assert_eq!(sources.retry_timed_out(), std::slice::from_ref(&path));
        let second = sources.read(&path).unwrap();
        assert_eq!(second.definitions()[0].name, "k");
        assert!(first != second, "the catalog must see a change");
        assert!(sources.retry_timed_out().is_empty());
    }
}
