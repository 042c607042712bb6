//! Lists folders, with bounded effort. Profiles are build products, so hidden and git-ignored
//! folders count.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use analysis::catalog::{Folder, Limit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::files;
use super::store::{Depth, Store};

/// The walk goes nearest first. Past this many files it opens only those that are named as
/// profilers name theirs.
const MAX_FOLDERS: usize = 20_000;
const MAX_OPENED_FILES: usize = 20_000;
/// Of one folder.
const MAX_ENTRIES: usize = 50_000;
/// Of the long logs that show nothing at either end, in one walk.
const MAX_SEARCHED_BYTES: u64 = 512 << 20;

const SKIPPED_FOLDERS: [&str; 6] = [
    ".git",
    ".hg",
    ".svn",
    "node_modules",
    "__pycache__",
    "site-packages",
];
/// These are never opened. Prose and notebooks quote logs that are not this project's.
const OTHER_EXTENSIONS: &str = "o obj a so dll lib exe d rlib rmeta pyc cubin fatbin ii ll llir ttir ttgir js ts lua md rst \
    html ipynb swp png jpg jpeg gif webp svg pdf zip gz zst xz bz2 tar whl npy npz pt pth ckpt safetensors onnx pkl h5 hdf5 \
    parquet arrow tfrecord wav flac mp3 ogg mp4 mkv avi";

#[derive(Default)]
pub struct Discovery {
    folders: BTreeMap<PathBuf, Listing>,
    /// The walks that nothing has changed since, with the limits that each met.
    walks: FxHashMap<(PathBuf, Depth), Vec<Limit>>,
    /// Whether [`Self::folders`] has changed since this was last reset.
    pub has_changed: bool,
}

#[derive(Default)]
struct Listing {
    contents: Arc<Folder>,
    /// Those that may be profiles.
    files: Vec<PathBuf>,
    subfolders: Vec<PathBuf>,
    modified: Option<SystemTime>,
    is_current: bool,
    /// How closely its files have been looked at since it was listed.
    examined: Option<Depth>,
}

/// What one walk may still spend.
struct Budget {
    files: usize,
    bytes: u64,
    limits: Vec<Limit>,
}

impl Discovery {
    /// Lists one folder and looks at its files, unless nothing has happened there.
    pub fn scan(&mut self, folder: &Path, depth: Depth, store: &mut Store) {
        self.scan_within(folder, depth, store, &mut Budget::new());
    }

    /// Scans the folders under the roots, those near `start` first. `None` if it was interrupted;
    /// it then keeps its work.
    pub fn walk(
        &mut self,
        roots: &[PathBuf],
        (start, depth): (&Path, Depth),
        store: &mut Store,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Option<Vec<Limit>> {
        if let Some(limits) = self.walks.get(&(start.into(), depth)) {
            return Some(limits.clone());
        }
        // A walk that met no limit has seen all that one from any of its folders would.
        let is_whole = |(&(_, own), limits): (&(_, _), &Vec<_>)| own >= depth && limits.is_empty();
        let listing = self.folders.get(start);
        if listing.is_some_and(|it| it.contents.is_in_workspace && it.examined >= Some(depth))
            && self.walks.iter().any(is_whole)
        {
            return Some(Vec::new());
        }
        let started = std::time::Instant::now();
        let mut budget = Budget::new();
        self.scan_within(start, depth, store, &mut budget);
        let is_inside = |folder: &&Path| roots.iter().any(|root| folder.starts_with(root));
        let ancestors = start.ancestors().take_while(is_inside).map(PathBuf::from);
        let mut queue = VecDeque::from_iter(ancestors.chain(roots.iter().cloned()));
        let mut seen = FxHashSet::default();
        while let Some(folder) = queue.pop_front() {
            if seen.len() == MAX_FOLDERS {
                budget.note(Limit::Folders(MAX_FOLDERS));
                break;
            }
            if !seen.insert(folder.clone()) {
                continue;
            }
            if self
                .folders
                .get(&folder)
                .is_none_or(|listing| !listing.is_current)
                && is_interrupted()
            {
                return None;
            }
            self.scan_within(&folder, depth, store, &mut budget);
            let Some(listing) = self.folders.get_mut(&folder) else {
                continue;
            };
            self.has_changed |= !std::mem::replace(
                &mut Arc::make_mut(&mut listing.contents).is_in_workspace,
                true,
            );
            queue.extend(listing.subfolders.iter().cloned());
        }
        tracing::debug!(
            "searched {} folders from {} in {:.1?}",
            seen.len(),
            start.display(),
            started.elapsed()
        );
        self.walks
            .insert((start.into(), depth), budget.limits.clone());
        Some(budget.limits)
    }

    /// Has the folder listed again by the next scan or walk.
    pub fn touch(&mut self, folder: &Path) {
        if let Some(listing) = self.folders.get_mut(folder) {
            listing.is_current = false;
            self.walks.clear();
        }
    }

    /// For where no events come.
    pub fn poll(&mut self, folder: &Path) {
        if self
            .folders
            .get(folder)
            .is_some_and(|listing| listing.modified != files::modified(folder))
        {
            self.touch(folder);
        }
    }

    pub fn forget_walks(&mut self) {
        self.walks.clear();
        for listing in self.folders.values_mut() {
            Arc::make_mut(&mut listing.contents).is_in_workspace = false;
        }
        self.has_changed = true;
    }

    pub fn folders(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Folder>)> {
        self.folders
            .iter()
            .map(|(path, listing)| (path, &listing.contents))
    }

    fn scan_within(&mut self, folder: &Path, depth: Depth, store: &mut Store, budget: &mut Budget) {
        if self
            .folders
            .get(folder)
            .is_none_or(|listing| !listing.is_current)
        {
            self.list(folder, store);
        }
        let Some(listing) = self.folders.get_mut(folder) else {
            return;
        };
        // Logs are about PTX, so they are worth a look wherever there is some.
        let has_ptx = listing
            .contents
            .code
            .iter()
            .any(|name| files::has_ptx_name(name.as_ref()));
        let depth = if has_ptx {
            depth.max(Depth::Ends)
        } else {
            depth
        };
        let is_affordable = budget.take_files(listing.files.len());
        if listing.examined >= Some(depth) {
            return;
        }
        for file in listing
            .files
            .iter()
            .filter(|file| is_affordable || has_run_name(file))
        {
            store.examine(file, depth.min(Depth::Ends));
            if depth == Depth::Whole && budget.take_bytes(store.unsearched_bytes(file)) {
                store.examine(file, depth);
            }
        }
        listing.examined = is_affordable.then_some(depth);
    }

    fn list(&mut self, folder: &Path, store: &mut Store) {
        let Some(mut listing) = Listing::read(folder) else {
            return self.remove(folder, store);
        };
        let before = self.folders.remove(folder).unwrap_or_default();
        Arc::make_mut(&mut listing.contents).is_in_workspace = before.contents.is_in_workspace;
        self.has_changed |= listing.contents != before.contents;
        for gone in before
            .files
            .iter()
            .filter(|it| listing.files.binary_search(it).is_err())
        {
            store.remove(gone);
        }
        for gone in before
            .subfolders
            .iter()
            .filter(|it| listing.subfolders.binary_search(it).is_err())
        {
            self.remove(gone, store);
        }
        self.folders.insert(folder.into(), listing);
    }

    fn remove(&mut self, folder: &Path, store: &mut Store) {
        let inside = self
            .folders
            .range(folder.to_path_buf()..)
            .take_while(|(path, _)| path.starts_with(folder));
        for path in inside.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            for file in self.folders.remove(&path).unwrap_or_default().files {
                store.remove(&file);
            }
            self.has_changed = true;
        }
    }
}

impl Listing {
    fn read(folder: &Path) -> Option<Self> {
        if !crate::confinement::allows(folder) {
            return None;
        }
        let mut listing = Self {
            modified: files::modified(folder),
            is_current: true,
            ..Self::default()
        };
        let mut code = Vec::<OsString>::new();
        for entry in std::fs::read_dir(folder).ok()?.flatten().take(MAX_ENTRIES) {
            let path = entry.path();
            let name = entry.file_name();
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            if kind.is_dir() || kind.is_symlink() && path.is_dir() {
                // A link is resolved, so that a loop of them ends.
                let real = if kind.is_dir() {
                    Some(path)
                } else {
                    dunce::canonicalize(path).ok()
                };
                if SKIPPED_FOLDERS.iter().all(|skipped| name != *skipped) {
                    listing.subfolders.extend(real);
                }
            } else if files::has_source_name(&path) || files::has_ptx_name(&path) {
                code.push(name);
            } else if !is_ignored(&path) {
                listing.files.push(path);
            }
        }
        code.sort_unstable();
        listing.files.sort_unstable();
        listing.subfolders.sort_unstable();
        listing.contents = Arc::new(Folder {
            is_in_workspace: false,
            code,
        });
        Some(listing)
    }
}

impl Budget {
    fn new() -> Self {
        Self {
            files: MAX_OPENED_FILES,
            bytes: MAX_SEARCHED_BYTES,
            limits: Vec::new(),
        }
    }

    fn take_files(&mut self, count: usize) -> bool {
        let is_affordable = self.files > 0 || count == 0;
        self.files = self.files.saturating_sub(count);
        if !is_affordable {
            self.note(Limit::Files(MAX_OPENED_FILES));
        }
        is_affordable
    }

    fn take_bytes(&mut self, count: u64) -> bool {
        let left = self.bytes.checked_sub(count);
        match left {
            Some(left) => self.bytes = left,
            None => self.note(Limit::LongLogs),
        }
        left.is_some()
    }

    fn note(&mut self, limit: Limit) {
        if !self.limits.contains(&limit) {
            self.limits.push(limit);
        }
    }
}

/// Whether its name alone says that it is neither a profile nor code.
pub fn is_ignored(path: &Path) -> bool {
    let is_other = |own: &OsStr| {
        OTHER_EXTENSIONS
            .split_whitespace()
            .any(|other| own.eq_ignore_ascii_case(other))
    };
    path.extension().is_some_and(is_other) && !has_packed_trace_name(path)
}

fn has_packed_trace_name(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    [".json.gz", "trace.gz", ".hatchet.gz"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn has_run_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [
        "ncu-rep",
        "nsight-cuprof-report",
        "inst_stats",
        "trace.json",
        "nsys-rep",
        ".hatchet",
    ]
    .iter()
    .any(|part| name.contains(part))
}

/// The files that a setting names: itself, or what it matches as a glob. A folder stands for the
/// profiles in it.
pub fn expand(pattern: &Path, store: &mut Store) -> Vec<PathBuf> {
    let base = literal_start(pattern);
    if base == pattern && !pattern.is_dir() {
        return vec![files::normal(pattern)];
    }
    let rest = if base == pattern {
        "*".into()
    } else {
        pattern
            .strip_prefix(base)
            .unwrap_or(pattern)
            .to_string_lossy()
    };
    let Ok(glob) = globset::GlobBuilder::new(&rest)
        .literal_separator(true)
        .build()
    else {
        return Vec::new();
    };
    let matcher = glob.compile_matcher();
    let depth = if rest.contains("**") {
        usize::MAX
    } else {
        Path::new(&*rest).components().count()
    };
    let entries = walkdir::WalkDir::new(base)
        .follow_links(true)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter();
    let entries = entries.filter_entry(|entry| crate::confinement::allows(entry.path()));
    let entries = entries.flatten().take(10 * MAX_ENTRIES);
    let matches = entries.filter(|entry| {
        entry
            .path()
            .strip_prefix(base)
            .is_ok_and(|path| matcher.is_match(path))
    });
    let is_profile = |path: &PathBuf| {
        store.examine(path, Depth::Whole);
        store.is_profile(path)
    };
    matches
        .map(|entry| files::normal(entry.path()))
        .filter(is_profile)
        .collect()
}

/// The part of a pattern before its first wildcard.
pub fn literal_start(pattern: &Path) -> &Path {
    let is_literal =
        |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[', '{']) || path.exists();
    pattern.ancestors().find(is_literal).unwrap_or(pattern)
}
