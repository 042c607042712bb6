//! Reading and writing files that others may be writing, moving or misnaming.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use analysis::saved::{Stamp, folder_of};
use anyhow::{Context, Result, ensure};

use crate::confinement;

/// `None` for anything but a regular file that may be read: opening a named pipe would block.
pub fn stamp(path: &Path) -> Option<Stamp> {
    if !confinement::allows(path) {
        return None;
    }
    stamp_anywhere(path)
}

/// For a file that only a compiler reads.
pub(crate) fn stamp_anywhere(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    metadata.is_file().then_some(Stamp {
        modified: metadata.modified().ok()?,
        bytes: metadata.len(),
    })
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

/// One spelling for each file, so that paths compare. A link keeps its own name and folder.
pub fn normal(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let in_real_folder = || {
        Some(
            dunce::canonicalize(path.parent()?)
                .ok()?
                .join(path.file_name()?),
        )
    };
    // Where letter case does not count, only the disk knows the file's own spelling.
    if !cfg!(target_os = "linux")
        && !path.is_symlink()
        && let Ok(stored) = dunce::canonicalize(&path)
    {
        return stored;
    }
    in_real_folder().unwrap_or(path)
}

pub fn has_ptx_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
}

pub fn has_source_name(path: &Path) -> bool {
    let known = [
        "cu", "cuh", "py", "h", "hh", "hpp", "inl", "c", "cc", "cpp", "cxx", "cl", "rs", "jl",
        "f90", "cuf", "mojo", "🔥", "zig", "chpl", "slang", "fut",
    ];
    path.extension().is_some_and(|extension| {
        known
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// A link with the name of a source file, such as `k.cu`, can lead to any file on the disk.
pub fn is_disguised(path: &Path) -> bool {
    path.is_symlink()
        && has_source_name(path)
        && !dunce::canonicalize(path).is_ok_and(|real| has_source_name(&real))
}

/// Wherever links lead.
pub fn is_really_in(path: &Path, folder: &Path) -> bool {
    let real = |path| dunce::canonicalize(path).ok();
    real(path)
        .zip(real(folder))
        .is_some_and(|(path, folder)| path.starts_with(folder))
}

pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let file = open(path)?;
        let bytes = file.metadata()?.len();
        ensure!(
            bytes <= profiles::MAX_TEXT_BYTES,
            "it is larger than the limit of 1 GiB"
        );
        profiles::read_text(file, bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Whether the file is these pieces of text, byte for byte. It is never all in memory.
pub fn holds<'a>(path: &Path, mut pieces: impl Iterator<Item = &'a str>) -> bool {
    let Ok(file) = open(path) else { return false };
    let mut file = BufReader::with_capacity(1 << 16, file);
    let mut own = Vec::new();
    let is_start = pieces.all(|piece| {
        own.resize(piece.len(), 0);
        file.read_exact(&mut own).is_ok() && own == piece.as_bytes()
    });
    is_start && file.read(&mut [0]).is_ok_and(|count| count == 0)
}

/// Writes nothing if that would replace a file with other content.
pub fn write_all(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        let is_free = !path.exists() || holds(&path, std::iter::once(*text));
        ensure!(
            is_free,
            "{} exists with other content; remove it or choose another folder",
            path.display()
        );
    }
    for (path, text) in files.iter().map(|(name, text)| (folder.join(name), text)) {
        let write = || {
            std::fs::create_dir_all(folder_of(&path))
                .and_then(|()| write_whole(&path, text.as_bytes()))
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// A write that fails leaves nothing in the way of the next try.
pub fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // With the permissions of any new file, and not those of a temporary one.
    let mut draft = tempfile::Builder::new().make_in(folder_of(path), |it| File::create_new(it))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Only a regular file: opening a named pipe would block.
pub fn open(path: &Path) -> Result<File> {
    ensure!(confinement::allows(path), confinement::refusal(path));
    let metadata = path.metadata()?;
    ensure!(
        metadata.is_file(),
        if metadata.is_dir() {
            "it is a folder"
        } else {
            "it is not a regular file"
        }
    );
    Ok(File::open(path)?)
}
