//! Where each language leaves its code.

use std::env::var_os;
use std::path::{Path, PathBuf};

use analysis::compilation::SavedSource;
use etcetera::BaseStrategy;
use source::python::languages::{CUPY, CUTE, HELION, Language, TILELANG, WARP};

use super::readers::{self, Code};
use crate::code::triton_cache;

pub struct Cache {
    pub language: &'static Language,
    /// They need not exist.
    pub folders: fn() -> Vec<PathBuf>,
    /// A glob for the file of each entry that has its code.
    pub entries: &'static str,
    /// `None` for an entry that is plainly of another file.
    pub read: fn(&Path, &SavedSource) -> Option<Code>,
}

pub static CACHES: [Cache; 5] = [
    // Without the variable it writes to the current folder, where any PTX is found.
    Cache {
        language: &CUTE,
        folders: || named_or("CUTE_DSL_DUMP_DIR", None),
        entries: "*.ptx",
        read: readers::cute,
    },
    Cache {
        language: &CUPY,
        folders: || named_or("CUPY_CACHE_DIR", in_home(".cupy/kernel_cache")),
        entries: "*.cubin.cu",
        read: readers::cupy,
    },
    Cache {
        language: &HELION,
        folders: helions,
        entries: "*/_helion_*.ptx",
        read: readers::helion,
    },
    Cache {
        language: &TILELANG,
        folders: || named_or("TILELANG_CACHE_DIR", in_home(".tilelang/cache")),
        entries: "*/*/kernels/*/executable.so",
        read: readers::tilelang,
    },
    Cache {
        language: &WARP,
        folders: || named_or("WARP_CACHE_PATH", warps()),
        entries: "*/wp_*/*.{ptx,cubin}",
        read: readers::warp,
    },
];

fn named_or(variable: &str, usual: Option<PathBuf>) -> Vec<PathBuf> {
    match var_os(variable).filter(|it| !it.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(usual),
    }
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(etcetera::home_dir().ok()?.join(path))
}

fn warps() -> Option<PathBuf> {
    let folders = etcetera::base_strategy::choose_native_strategy().ok()?;
    let own = if cfg!(windows) {
        "NVIDIA/warp/Cache"
    } else {
        "warp"
    };
    Some(folders.cache_dir().join(own))
}

/// It uses Triton's own cache where something has named that first.
fn helions() -> Vec<PathBuf> {
    let inductor = triton_cache::inductor_folder(|name| var_os(name));
    // The Triton that it writes is there.
    if let Ok(real) = dunce::canonicalize(&inductor) {
        crate::confinement::admit_cache(&real);
    }
    let own = named_or("HELION_CACHE_DIR", Some(inductor.join("helion")));
    let mut folders = triton_cache::folders(|name| var_os(name));
    folders.extend(own.iter().flat_map(|it| triton_cache::device_folders(it)));
    folders
}
