//! What the disk held at one moment, as plain data. `workspace` makes catalogs, and `selection`
//! reads nothing else.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::is_named;
use rustc_hash::FxHashMap;

use super::compilation::SourceCode;
use super::recording::Recording;
use super::saved::SavedText;

#[derive(Clone, Default)]
pub struct Catalog {
    /// Rises whenever anything else here changes.
    pub revision: u64,
    /// The same without `code`, of which each file needs only its own.
    pub shared_revision: u64,
    /// The profiles that have been read.
    pub files: BTreeMap<PathBuf, ProfileFile>,
    /// What the open PTX files hold on disk.
    pub texts: FxHashMap<PathBuf, SavedText>,
    /// The files that each named path or glob stands for.
    pub patterns: FxHashMap<PathBuf, Vec<PathBuf>>,
    pub folders: FxHashMap<PathBuf, Arc<Folder>>,
    /// The PTX of each source file of interest.
    pub code: FxHashMap<PathBuf, SourceCode>,
    /// Where the search reached a limit.
    pub limits: Vec<Limit>,
}

#[derive(Clone, Default)]
pub struct ProfileFile {
    /// The last good data: one for each reader that the file suits.
    pub recordings: Vec<Arc<Recording>>,
    /// Why the file as it is now gives none.
    pub problem: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Folder {
    /// False for one that is known only because a file in it is open or named.
    pub is_in_workspace: bool,
    /// The names of its PTX and source files.
    pub code: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Folders(usize),
    Files(usize),
    /// So many reports and stats were left unread.
    Runs(usize),
    /// Only both ends of some long logs were looked at.
    LongLogs,
    /// So many were left unread, since no sample of them names a kernel of the file.
    LongTraces(usize),
}

impl Catalog {
    /// The GPUs that the profiles were recorded on, the newest first.
    pub fn devices(&self) -> Vec<&str> {
        let files = self.files.values();
        let mut recordings: Vec<_> = files.flat_map(|file| &file.recordings).collect();
        recordings.sort_by_key(|recording| std::cmp::Reverse(recording.stamp.modified));
        let kernels = recordings
            .iter()
            .filter_map(|it| it.profile.kernels.first());
        kernels
            .filter_map(|kernel| kernel.facts.timing.device.as_deref())
            .collect()
    }

    pub fn has_file(&self, folder: &Path, name: &OsStr) -> bool {
        self.folders
            .get(folder)
            .is_some_and(|folder| folder.code.iter().any(|own| own == name))
    }

    /// The files that a compiler's path may mean.
    pub fn namesakes_of(&self, recorded: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (path, folder) in self.folders.iter() {
            let names = folder
                .code
                .iter()
                .filter(|name| name.to_str().is_some_and(|name| is_named(recorded, name)));
            found.extend(names.map(|name| path.join(name)));
        }
        found
    }

    /// The PTX and source files in all folders that were listed.
    pub fn code_files(&self) -> impl Iterator<Item = PathBuf> {
        self.folders
            .iter()
            .flat_map(|(path, folder)| folder.code.iter().map(|name| path.join(name)))
    }

    pub fn is_in_workspace(&self, folder: &Path) -> bool {
        self.folders
            .get(folder)
            .is_some_and(|folder| folder.is_in_workspace)
    }
}
