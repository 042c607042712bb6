//! All that the server remembers of the editor, as plain data behind one lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ide::Settings;
use ide::compare::Baseline;
use ide::system::files;
use ide::types::{Catalog, ChosenLaunch, folder_of};
use tower_lsp_server::ls_types::Uri;

use super::open_file::OpenFile;
use super::uris::{self, path_of, spelled_path};

#[derive(Default)]
pub struct State {
    /// By the client's own spelling.
    pub files: BTreeMap<Uri, OpenFile>,
    /// How many files were ever opened.
    pub openings: u64,
    pub settings: Arc<Settings>,
    pub roots: Vec<Root>,
    /// By `loadProfile`, the latest first.
    pub loaded_profiles: Vec<PathBuf>,
    /// They outlive their files' tabs.
    pub baselines: BTreeMap<Uri, Arc<Baseline>>,
    /// For the files that the client has been asked to open on one launch.
    pub launches_to_open: BTreeMap<PathBuf, ChosenLaunch>,
    /// The latest one.
    pub catalog: Arc<Catalog>,
    pub has_shut_down: bool,
}

/// A workspace folder. The client may know it through a symbolic link.
pub struct Root {
    pub spelled: PathBuf,
    pub real: PathBuf,
}

impl Root {
    pub fn new(uri: &Uri) -> Option<Self> {
        let spelled = spelled_path(uri)?;
        Some(Self {
            real: dunce::canonicalize(&spelled).ok()?,
            spelled,
        })
    }
}

impl State {
    /// Makes requests wait until every file has been selected for again.
    pub fn request_update_of_all(&mut self) {
        for file in self.files.values_mut() {
            file.requested_updates += 1;
        }
    }

    /// Editors do not tell which file is in view, but they ask for its hints.
    pub fn note_in_view(&mut self, uri: &Uri) {
        if let Some(file) = self.files.get_mut(uri) {
            file.used_at = std::time::Instant::now();
        }
    }

    /// For a file that is open, or that is about to be. `None` is all launches.
    pub fn choose_launch(&mut self, path: &Path, launch: Option<ChosenLaunch>) {
        if let Some(file) = self
            .files
            .values_mut()
            .find(|file| file.path.as_deref() == Some(path))
        {
            file.launch = launch;
            file.requested_updates += 1;
        } else if let Some(launch) = launch {
            self.launches_to_open.insert(path.into(), launch);
        }
    }

    /// A baseline can be carried to a file before the client has spelled its URI.
    pub fn respell_baseline(&mut self, uri: &Uri) {
        let Some(path) = path_of(uri) else { return };
        let mut known = self.baselines.keys();
        let other = known.find(|it| *it != uri && path_of(it).as_ref() == Some(&path));
        if let Some(baseline) = other.cloned().and_then(|it| self.baselines.remove(&it)) {
            self.baselines.insert(uri.clone(), baseline);
        }
    }

    /// A relative path starts at the workspace folder of `file`, else at the first, else at the
    /// file's own folder.
    pub fn absolute(&self, path: &Path, file: Option<&Path>) -> PathBuf {
        let mut roots = self.roots.iter().map(|root| root.real.as_path());
        let root = roots
            .clone()
            .find(|root| file.is_some_and(|file| file.starts_with(root)))
            .or(roots.next());
        root.or(file.map(folder_of))
            .map_or_else(|| files::normal(path), |base| base.join(path))
    }

    /// In the client's own spelling, so that it opens no second tab on the same file.
    pub fn uri_of(&self, path: &Path) -> Result<Uri> {
        let path = files::normal(path);
        if let Some((uri, _)) = self
            .files
            .iter()
            .find(|(_, file)| file.path.as_ref() == Some(&path))
        {
            return Ok(uri.clone());
        }
        let in_root = self
            .roots
            .iter()
            .find_map(|root| Some(root.spelled.join(path.strip_prefix(&root.real).ok()?)));
        uris::of_path(in_root.as_ref().unwrap_or(&path))
            .with_context(|| format!("{} has no URI", path.display()))
    }

    /// A URI that a command names may be spelled otherwise than the open file's.
    pub fn respelled(&self, uri: &Uri) -> Uri {
        let other = if self.files.contains_key(uri) {
            None
        } else {
            path_of(uri).and_then(|it| self.uri_of(&it).ok())
        };
        other.unwrap_or_else(|| uri.clone())
    }
}
