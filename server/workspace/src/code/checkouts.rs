//! Two versions of a project side by side, of which only one may be configured.

use std::path::{Path, PathBuf};

use analysis::saved::folder_of;

pub struct Checkouts {
    file: PathBuf,
    counterpart: PathBuf,
    root: PathBuf,
    other_root: PathBuf,
}

impl Checkouts {
    /// `base/src/k.cu` and `src/k.cu` tell that `base` stands for the current folder.
    pub fn new(file: &Path, counterpart: &Path) -> Self {
        let mut folders = folder_of(file)
            .ancestors()
            .zip(folder_of(counterpart).ancestors());
        let roots = folders
            .find(|(own, other)| own.file_name().is_none() || own.file_name() != other.file_name());
        let (root, other_root) = roots.unwrap_or((file, counterpart));
        Self {
            file: file.into(),
            counterpart: counterpart.into(),
            root: root.into(),
            other_root: other_root.into(),
        }
    }

    /// This checkout's version of a file or folder of the other, if it has one.
    pub fn own(&self, other: &Path) -> Option<PathBuf> {
        if other == self.counterpart {
            return Some(self.file.clone());
        }
        Some(self.root.join(other.strip_prefix(&self.other_root).ok()?))
            .filter(|own| own != other && own.exists())
    }

    pub fn other(&self, own: &Path) -> Option<PathBuf> {
        if own == self.file {
            return Some(self.counterpart.clone());
        }
        Some(self.other_root.join(own.strip_prefix(&self.root).ok()?))
    }
}
