//! Keeps a process from reading files outside some folders, whatever names them: an argument, a
//! link, a `.file` or an `#include`.
//!
//! `files` asks here before it opens a file or tells that there is one.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use crate::cleanup;

static FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();
static CACHES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// For the rest of the process's life. The folders have no links in them.
pub fn confine_to(folders: &[PathBuf]) {
    FOLDERS.get_or_init(|| folders.to_vec());
}

pub fn is_on() -> bool {
    FOLDERS.get().is_some()
}

/// The code of a Python file is in its compiler's cache, which the environment names.
pub(crate) fn admit_cache(folder: &Path) {
    let mut caches = CACHES.lock();
    if is_on() && !caches.iter().any(|known| known == folder) {
        caches.push(folder.into());
    }
}

/// Beside the folders themselves, those caches and our own temporary folders may be read.
pub(crate) fn allows(path: &Path) -> bool {
    let Some(folders) = FOLDERS.get() else {
        return true;
    };
    let real = real(path);
    is_in(&real, folders) || is_in(&real, &CACHES.lock()) || cleanup::is_temporary(&real)
}

/// For a path that a caller names. The error is the same whether or not it exists.
pub fn check(path: &Path) -> Result<()> {
    match FOLDERS.get() {
        Some(folders) if !is_in(&real(path), folders) => bail!("{}", refusal(path)),
        _ => Ok(()),
    }
}

pub(crate) fn refusal(path: &Path) -> String {
    let folders = FOLDERS.get().into_iter().flatten();
    let folders: Vec<_> = folders.map(|it| it.display().to_string()).collect();
    format!(
        "{} is outside the folders that this server may read: {}. Its user can add one with \
         `mcp --folder`",
        path.display(),
        folders.join(", ")
    )
}

fn is_in(real: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| real.starts_with(folder))
}

/// Where its links lead. Of a path that does not exist, the part that does.
fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    // To resolve a network path would make this machine call out.
    let is_network = cfg!(windows) && path.to_string_lossy().starts_with(r"\\");
    if is_network && !is_in(&path, FOLDERS.get().map_or(&[], Vec::as_slice)) {
        return PathBuf::new();
    }
    let mut existing = path.ancestors().flat_map(dunce::canonicalize);
    existing.next().unwrap_or_default()
}
