//! Reads a cubin, a fatbin, or an object, library or program that holds them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base::Arch;
use profiles::Profile;
use profiles::binary::{self, Binary, ImageKind};

use super::files;

/// A Windows program says what it is within this many bytes.
const GLANCE_BYTES: u64 = 1024;
/// With more code and PTX, a binary counts as a library. Judging all of it takes many seconds.
const MAX_PROGRAM_BYTES: u64 = 8 << 20;

/// The part of a binary that the user asked for.
#[derive(Default)]
pub struct Wanted<'a> {
    /// As `--kernel` takes it.
    pub kernel: Option<&'a str>,
    pub arch: Option<Arch>,
    pub extent: Extent,
}

/// How much is read of a library, where neither a kernel nor an architecture is chosen.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Extent {
    /// Registers, spills and the like, which its cubins list.
    Resources,
    /// Those, and the code for its newest architecture.
    #[default]
    Survey,
    Whole,
}

pub fn is_binary(path: &Path) -> bool {
    use std::io::Read;
    let mut start = Vec::new();
    let read =
        files::open(path).and_then(|file| Ok(file.take(GLANCE_BYTES).read_to_end(&mut start)?));
    read.is_ok() && binary::recognises(&start)
}

pub fn read(path: &Path) -> Result<Profile> {
    Binary::list(|| files::open(path), &stem(path))?.into_profile(&mut files::open(path)?)
}

/// Also says whether no code was left out for the sake of the extent.
pub fn read_part(path: &Path, wanted: &Wanted) -> Result<(Profile, bool)> {
    let mut binary = Binary::list(|| files::open(path), &stem(path))?;
    if let Some(kernel) = wanted.kernel {
        let name = analysis::names::find_kernel(binary.kernels().map(|it| &*it.name), kernel)
            .map_err(|why| anyhow!(why))?;
        let name = name.to_string();
        binary.retain(|kernel| kernel.name == name);
    }
    if let Some(arch) = wanted.arch {
        let mut held: Vec<_> = binary.kernels().filter_map(|kernel| kernel.arch).collect();
        held.sort();
        held.dedup();
        let has_it = held.is_empty() || held.iter().any(|own| own.is_same_gpu(arch));
        ensure!(
            has_it,
            "it has no code for {arch}, only for {}",
            base::text::list(held)
        );
        binary.retain(|kernel| kernel.arch.is_some_and(|own| own.is_same_gpu(arch)));
    }
    let is_chosen = wanted.kernel.is_some() || wanted.arch.is_some();
    let is_library = (MAX_PROGRAM_BYTES..=binary::MAX_LOADED_BYTES).contains(&binary.code_bytes());
    let is_whole = is_chosen || !is_library || wanted.extent == Extent::Whole;
    if !is_whole {
        let newest = binary.kernels().filter_map(|kernel| kernel.arch).max();
        binary.survey(newest.filter(|_| wanted.extent == Extent::Survey));
    }
    Ok((binary.into_profile(&mut files::open(path)?)?, is_whole))
}

/// Writes out its PTX one text at a time, since a library can hold gigabytes. Empty if no fatbin in
/// it has any.
pub fn extract(path: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let cannot = || format!("cannot read {}", path.display());
    let mut file = files::open(path).with_context(cannot)?;
    let images = binary::images(&mut file).with_context(cannot)?;
    let mut bytes = Vec::new();
    let mut written = Vec::new();
    for image in images.iter().filter(|image| image.kind == ImageKind::Ptx) {
        image.load(&mut file, &mut bytes).with_context(cannot)?;
        let name = binary::ptx_name(&stem(path), &images, image);
        files::write_all(folder, &[(&name, &binary::ptx_text(&bytes))])?;
        written.push(folder.join(name));
    }
    Ok(written)
}

/// Up to the first dot, as `libk` of `libk.so.1`.
fn stem(path: &Path) -> String {
    profiles::safe_stem(
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .split('.')
            .next()
            .unwrap_or_default(),
    )
}
