//! The built-in example: a real simulator run of four kernels with one fault each, and of the same
//! mended.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ide::system::files;

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../examples/tour/", $path)))),*] };
}

pub const FILES: [(&str, &str); 11] = embedded![
    "README.md",
    "before/gpgpu_inst_stats.txt",
    "before/sim.log",
    "before/tour.cu",
    "before/tour.sm_70.ptx",
    "before/tour.sm_70.ptxas",
    "after/gpgpu_inst_stats.txt",
    "after/sim.log",
    "after/tour.cu",
    "after/tour.sm_70.ptx",
    "after/tour.sm_70.ptxas"
];

/// Gives the path of the PTX file to start with.
pub fn write(folder: &Path) -> Result<PathBuf> {
    files::write_all(folder, &FILES)?;
    Ok(first_file(folder))
}

pub fn first_file(folder: &Path) -> PathBuf {
    folder.join("before").join("tour.sm_70.ptx")
}
