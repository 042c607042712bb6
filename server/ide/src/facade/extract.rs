//! `extract`: writes out the PTX that a report or a binary holds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use workspace::{CatalogLoader, binaries, files};

/// Gives the files that it wrote.
pub fn extract(file: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    if binaries::is_binary(file) {
        let written = binaries::extract(file, folder)?;
        if !written.is_empty() {
            return Ok(written);
        }
    }
    let texts = CatalogLoader::default().embedded_ptx(file)?;
    let texts: Vec<_> = texts
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    files::write_all(folder, &texts)?;
    Ok(texts.iter().map(|(name, _)| folder.join(name)).collect())
}
