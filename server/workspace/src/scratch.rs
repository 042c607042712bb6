//! The files that the editor is asked to open: the texts inside a report, and the tour. They are in
//! the user's cache folder, so that their tabs outlive the server. Whatever is deleted there is
//! written again when it is next opened.

use std::hash::{BuildHasher, Hash};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use analysis::saved::folder_of;
use anyhow::{Context, Result};
use base::file_name;
use etcetera::BaseStrategy;
use rustc_hash::FxBuildHasher;

use super::files;

/// The VS Code extension knows these files by this name.
const READ_ONLY: &str = "read-only";
/// Beside each read-only file. It holds the path of the file that the text is from.
const ORIGIN: &str = ".origin";
const SOURCE: &str = ".source";
const ATTACHMENT: &str = ".attachment";
/// How long a text is kept once its origin has changed or gone.
const GRACE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Scratch {
    /// `None` for a user without a home.
    root: Option<PathBuf>,
}

impl Default for Scratch {
    fn default() -> Self {
        // The same folder on every system, as the manual says.
        let folders = etcetera::base_strategy::Xdg::new().ok();
        Self {
            root: folders.map(|folders| folders.cache_dir().join("ptx-lsp")),
        }
    }
}

impl Scratch {
    /// Gives the path of a file with this name and text, which remembers that it is from `origin`.
    pub fn read_only(&self, origin: &Path, name: &str, text: &str) -> Result<PathBuf> {
        let all = self.root()?.join(READ_ONLY);
        let folder = all.join(key((origin, name, text)));
        let path = folder.join(file_name(name));
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(&folder)?;
            write_whole(
                &folder.join(ORIGIN),
                origin.to_string_lossy().as_bytes(),
                false,
            )?;
            if !files::holds(&path, std::iter::once(text)) {
                write_whole(&path, text.as_bytes(), true)?;
                remove_outdated(&all);
            }
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(files::normal(&path))
    }

    /// Keeps what is in no file, such as a local build's cubin, and gives its path.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let folder = self.root()?.join(READ_ONLY).join(key((name, bytes)));
        let path = folder.join(name);
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(&folder)?;
            write_whole(&folder.join(ORIGIN), b"", false)?;
            if !path.is_file() {
                write_whole(&path, bytes, true)?;
            }
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(files::normal(&path))
    }

    /// Keeps the text that a compiled file or a run is of. `version` tells its contents apart.
    pub fn remember(&self, origin: &Path, version: impl Hash, text: &str) -> Result<()> {
        let path = self.source_path(origin, version)?;
        if files::holds(&path, std::iter::once(text)) {
            return Ok(());
        }
        let folder = folder_of(&path);
        std::fs::create_dir_all(folder)?;
        let origin = origin.to_string_lossy();
        write_whole(&folder.join(ORIGIN), origin.as_bytes(), false)?;
        Ok(write_whole(&path, text.as_bytes(), false)?)
    }

    pub fn recall(&self, origin: &Path, version: impl Hash) -> Option<String> {
        String::from_utf8(files::read_bytes(&self.source_path(origin, version).ok()?).ok()?).ok()
    }

    fn source_path(&self, origin: &Path, version: impl Hash) -> Result<PathBuf> {
        let folder = self.root()?.join(READ_ONLY).join(key((origin, version)));
        Ok(folder.join(SOURCE))
    }

    /// Keeps data about a read-only text beside it.
    pub fn attach(&self, file: &Path, data: &[u8]) -> Result<()> {
        let path = file.with_file_name(ATTACHMENT);
        write_whole(&path, data, false).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn attachment_of(&self, file: &Path) -> Option<Vec<u8>> {
        if !self.holds(file) {
            return None;
        }
        files::read_bytes(&file.with_file_name(ATTACHMENT)).ok()
    }

    /// Gives the PTX file to start with. The user's edits stay.
    pub fn tour(&self, all: &[(&str, &str)], first: &Path) -> Result<PathBuf> {
        let folder = self.root()?.join(format!("tour-{}", key(all)));
        let missing: Vec<_> = all
            .iter()
            .copied()
            .filter(|(name, _)| !folder.join(name).exists())
            .collect();
        files::write_all(&folder, &missing)?;
        // The run's figures count in the lines of the PTX that it ran, so that file must stay as it
        // is.
        let measured = folder.join(first);
        let own = measured.with_file_name("tour.ptx");
        if !own.exists() {
            files::write_whole(&own, &files::read_bytes(&measured)?)
                .with_context(|| format!("cannot write {}", own.display()))?;
        }
        Ok(files::normal(&own))
    }

    pub fn holds(&self, file: &Path) -> bool {
        let real_root = self
            .root
            .as_ref()
            .and_then(|root| dunce::canonicalize(root).ok());
        real_root.is_some_and(|root| file.starts_with(root))
    }

    /// The file that a read-only text is from.
    pub fn origin_of(&self, file: &Path) -> Option<PathBuf> {
        if self.holds(file) {
            origin_in(folder_of(file))
        } else {
            None
        }
    }

    fn root(&self) -> Result<&Path> {
        self.root
            .as_deref()
            .context("there is no cache folder to write to: set HOME")
    }
}

fn key(content: impl Hash) -> String {
    format!("{:012x}", FxBuildHasher.hash_one(content) >> 16)
}

fn origin_in(folder: &Path) -> Option<PathBuf> {
    let bytes = files::read_bytes(&folder.join(ORIGIN)).ok()?;
    String::from_utf8(bytes).ok().map(PathBuf::from)
}

/// Another editor's server may read it at any moment.
fn write_whole(path: &Path, bytes: &[u8], is_read_only: bool) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
    file.write_all(bytes)?;
    let file = file.persist(path)?;
    if is_read_only {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(true);
        file.set_permissions(permissions)?;
    }
    Ok(())
}

fn remove_outdated(all: &Path) {
    for folder in std::fs::read_dir(all)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        let Some(last_opened) = files::modified(&folder.join(ORIGIN)) else {
            continue;
        };
        let origin_written = origin_in(&folder).and_then(|origin| files::modified(&origin));
        let is_outdated = origin_written.is_none_or(|written| written > last_opened);
        if is_outdated && last_opened.elapsed().is_ok_and(|age| age > GRACE) {
            // What cannot be removed now is tried again with the next file.
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    fn scratch_in(home: &tempfile::TempDir) -> Scratch {
        Scratch {
            root: Some(home.path().join("cache")),
        }
    }

    #[test]
    fn a_later_server_knows_where_a_text_is_from() {
        let home = tempfile::tempdir().unwrap();
        let path = scratch_in(&home)
            .read_only(Path::new("/runs/a.ncu-rep"), "../../k.ptx", "ret;")
            .unwrap();
        assert_eq!(
            scratch_in(&home).origin_of(&path),
            Some("/runs/a.ncu-rep".into())
        );
        assert!(path.ends_with("k.ptx") && path.metadata().unwrap().permissions().readonly());
        assert_eq!(
            scratch_in(&home).origin_of(&home.path().join("k.ptx")),
            None
        );
    }

    #[test]
    fn the_tour_keeps_edits_and_gets_back_what_was_deleted() {
        let home = tempfile::tempdir().unwrap();
        let tour = || {
            scratch_in(&home)
                .tour(
                    &[("a/tour.cu", ""), ("a/run.ptx", "")],
                    Path::new("a/run.ptx"),
                )
                .unwrap()
        };
        let ptx = tour();
        std::fs::write(&ptx, "edited").unwrap();
        std::fs::remove_file(ptx.with_file_name("tour.cu")).unwrap();
        assert_eq!(std::fs::read_to_string(tour()).unwrap(), "edited");
        assert!(ptx.with_file_name("tour.cu").is_file());
    }

    #[test]
    fn only_an_old_text_whose_origin_is_gone_is_removed() {
        let home = tempfile::tempdir().unwrap();
        let scratch = scratch_in(&home);
        let [kept, gone] = ["kept", "gone"].map(|name| home.path().join(name));
        File::create(&kept)
            .unwrap()
            .set_modified(SystemTime::now() - 3 * GRACE)
            .unwrap();
        let texts = [(&kept, "a"), (&gone, "b"), (&gone, "c")]
            .map(|(origin, name)| scratch.read_only(origin, name, "").unwrap());
        for old in &texts[..2] {
            let origin = File::options()
                .write(true)
                .open(old.with_file_name(ORIGIN))
                .unwrap();
            origin.set_modified(SystemTime::now() - 2 * GRACE).unwrap();
        }
        scratch.read_only(&kept, "new", "").unwrap();
        assert_eq!(texts.map(|text| text.exists()), [true, false, true]);
    }
}
