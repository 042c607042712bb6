//! Asks the system to tell when files are written in the folders that matter.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use analysis::catalog::Catalog;
use analysis::saved::folder_of;
use base::cancellation;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::{discovery, files};

/// Each takes one of the user's inotify watches, of which there may be only 8,192.
const MAX_WATCHED_FOLDERS: usize = 1024;
/// A folder that changed this lately may have done so between its scan and its watch.
const LATELY: Duration = Duration::from_secs(5);

pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    /// The catalog's revision and the near folders that `watched` was chosen for.
    chosen_for: Option<(u64, Vec<PathBuf>)>,
}

impl Watch {
    /// `on_change` is called from another thread.
    pub fn new(on_change: impl Fn(PathBuf) + Send + 'static) -> Self {
        let tell = move |event: notify::Result<Event>| {
            // Reading a profile is an event too.
            let paths = event
                .into_iter()
                .filter(|event| !event.kind.is_access())
                .flat_map(|event| event.paths);
            let _ = cancellation::surviving("watching", || {
                paths
                    .filter(|it| !discovery::is_ignored(it))
                    .for_each(&on_change)
            });
        };
        let watcher = notify::recommended_watcher(tell)
            .inspect_err(|error| tracing::warn!("only polling: {error}"));
        Self {
            watcher: watcher.ok(),
            watched: BTreeSet::new(),
            chosen_for: None,
        }
    }

    /// Watches the near folders, then those with profiles, then the shallow ones. Gives those to
    /// look at once more.
    pub fn follow(&mut self, near: &[PathBuf], catalog: &Catalog) -> Vec<PathBuf> {
        let now = Some((catalog.shared_revision, near.to_vec()));
        if self.chosen_for == now {
            return Vec::new();
        }
        let Some(watcher) = &mut self.watcher else {
            return Vec::new();
        };
        self.chosen_for = now;
        let with_profiles: BTreeSet<_> = catalog.files.keys().map(|path| folder_of(path)).collect();
        let mut known: Vec<_> = catalog.folders.keys().collect();
        known.sort_by_key(|folder| {
            (
                !with_profiles.contains(folder.as_path()),
                folder.components().count(),
                *folder,
            )
        });
        let wanted: BTreeSet<_> = near
            .iter()
            .chain(known)
            .take(MAX_WATCHED_FOLDERS)
            .cloned()
            .collect();

        for folder in self.watched.difference(&wanted) {
            let _ = watcher.unwatch(folder);
        }
        let mut added = Vec::new();
        for folder in wanted.difference(&self.watched) {
            if watcher.watch(folder, RecursiveMode::NonRecursive).is_ok() {
                added.push(folder.clone());
            }
        }
        self.watched.retain(|folder| wanted.contains(folder));
        self.watched.extend(added.iter().cloned());
        added.retain(|folder| {
            files::modified(folder)
                .and_then(|time| time.elapsed().ok())
                .is_some_and(|age| age < LATELY)
        });
        added
    }

    /// A folder that was removed and made again needs a new watch.
    pub fn touch(&mut self, path: &Path) {
        if self.watched.remove(path) {
            self.chosen_for = None;
        }
    }
}

/// The folder in which a named profile or the matches of a glob will appear, or the nearest one
/// above it that exists.
pub fn folder_for(pattern: &Path) -> Option<PathBuf> {
    dunce::canonicalize(
        discovery::literal_start(pattern)
            .ancestors()
            .find(|path| path.is_dir())?,
    )
    .ok()
}
