//! Finds what Triton and Inductor have compiled from a Python file.
//!
//! An entry is a folder that never changes once it is whole, so each is listed once, and only the
//! entries that are named like a function of the file are opened.

use std::ffi::OsString;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use analysis::compilation::SavedSource;
use analysis::saved::folder_of;
use memchr::memmem;
use ptx::parse_file_directive;
use rustc_hash::FxHashMap;

use crate::files;

/// `.file` stands before the debug sections, which are a few kilobytes in most kernels.
const TAIL_BYTES: [u64; 3] = [16 << 10, 128 << 10, 8 << 20];
/// A folder that has no kernel after this long will get none: it holds a launcher, or its compile
/// failed.
const LONGEST_COMPILE: Duration = Duration::from_secs(600);
/// Triton cuts a kernel's name to this many characters for the names of its files.
const LONGEST_FILE_STEM: usize = 150;

#[derive(Default)]
pub struct Index {
    caches: FxHashMap<PathBuf, Cache>,
}

#[derive(Default)]
struct Cache {
    /// When the cache's folder had last changed as it was listed.
    listed: Option<SystemTime>,
    /// By the entry's folder.
    entries: FxHashMap<PathBuf, Listed>,
}

enum Listed {
    Kernel {
        name: String,
        origin: Option<Origin>,
    },
    Unfinished,
    Other,
}

/// Read when first needed.
struct Origin {
    source: Option<Arc<Path>>,
    written: SystemTime,
}

pub struct Entry {
    /// An index into the functions that were asked for.
    pub function: usize,
    pub ptx: PathBuf,
    pub written: SystemTime,
}

/// The folders that hold entries, whether or not they exist yet.
pub fn folders(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path = |name| {
        variable(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(folder) = path("TRITON_CACHE_DIR") {
        return vec![folder];
    }
    let inductor = inductor_folder(&variable);
    let home = path("TRITON_HOME")
        .or_else(|| path("HOME"))
        .or_else(|| path("USERPROFILE"));
    home.map(|home| home.join(".triton/cache"))
        .into_iter()
        .chain(device_folders(&inductor))
        .collect()
}

pub fn inductor_folder(variable: impl Fn(&str) -> Option<OsString>) -> PathBuf {
    if let Some(folder) = variable("TORCHINDUCTOR_CACHE_DIR").filter(|it| !it.is_empty()) {
        return folder.into();
    }
    let user = ["LOGNAME", "USER", "LNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| variable(name).filter(|user| !user.is_empty()));
    let user = user
        .or_else(|| Some(Path::new(&variable("HOME")?).file_name()?.into()))
        .unwrap_or_default();
    // As Inductor does, for a name such as `DOMAIN\user`.
    let user = user
        .to_string_lossy()
        .replace(['\\', '/', ':', '*', '?', '"', '<', '>', '|'], "_");
    std::env::temp_dir().join(format!("torchinductor_{user}"))
}

/// Inductor keeps its generated Python in `CACHE/xy/`, so such a file leads to its own cache
/// wherever that is.
fn folders_beside(file: &Path) -> Vec<PathBuf> {
    let is_generated = folder_of(file)
        .file_name()
        .is_some_and(|name| name.len() == 2);
    match file.ancestors().nth(2) {
        Some(cache) if is_generated => device_folders(cache).collect(),
        _ => Vec::new(),
    }
}

pub fn device_folders(inductor: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    inductor
        .join("triton")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|device| device.path())
}

impl Index {
    /// None for a file without Triton functions.
    pub fn folders_for(&self, source: &SavedSource) -> Vec<PathBuf> {
        if !source.has_extension("py") || source.python().is_none_or(|it| it.functions.is_empty()) {
            return Vec::new();
        }
        let all = folders(|name| std::env::var_os(name))
            .into_iter()
            .chain(folders_beside(&source.path));
        let mut real: Vec<_> = all
            .filter_map(|folder| dunce::canonicalize(folder).ok())
            .collect();
        real.sort_unstable();
        real.dedup();
        real
    }

    /// The entries of `source` whose kernel is named like one of `functions`, the newest first.
    pub fn entries_of(
        &mut self,
        folders: &[PathBuf],
        source: &Path,
        functions: &[&str],
    ) -> Vec<Entry> {
        let mut sources = FxHashMap::default();
        let mut found = Vec::new();
        for folder in folders {
            let cache = self.caches.entry(folder.clone()).or_default();
            cache.update(folder);
            for (folder, listed) in &mut cache.entries {
                let Listed::Kernel { name, origin } = listed else {
                    continue;
                };
                let named =
                    (0..functions.len()).filter(|&index| is_named_after(name, functions[index]));
                let Some(function) = named.max_by_key(|&index| functions[index].len()) else {
                    continue;
                };
                let ptx = || folder.join(format!("{name}.ptx"));
                if origin.is_none() {
                    *origin = read_origin(&ptx(), &mut sources).ok();
                }
                let own = origin
                    .as_ref()
                    .filter(|origin| origin.source.as_deref() == Some(source));
                found.extend(own.map(|origin| Entry {
                    function,
                    ptx: ptx(),
                    written: origin.written,
                }));
            }
        }
        found.sort_by(|a, b| b.written.cmp(&a.written).then_with(|| a.ptx.cmp(&b.ptx)));
        found
    }
}

impl Cache {
    fn update(&mut self, folder: &Path) {
        let modified = files::modified(folder);
        // Two changes within one tick of the file system's clock leave the same time.
        if self.listed != modified || is_younger(modified, Duration::from_secs(2)) {
            let mut known = std::mem::take(&mut self.entries);
            let present = folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            self.entries = present
                .map(|path| {
                    known
                        .remove_entry(&path)
                        .unwrap_or((path, Listed::Unfinished))
                })
                .collect();
            self.listed = modified;
        }
        for (folder, listed) in self
            .entries
            .iter_mut()
            .filter(|(_, listed)| matches!(listed, Listed::Unfinished))
        {
            *listed = list(folder);
        }
    }
}

/// `repr=` lets a function add its configuration to its name.
fn is_named_after(file_stem: &str, function: &str) -> bool {
    let is_cut = file_stem.chars().count() == LONGEST_FILE_STEM;
    file_stem.starts_with(function) || is_cut && function.starts_with(file_stem)
}

/// Triton writes an entry's metadata after its PTX.
fn list(folder: &Path) -> Listed {
    let files = folder.read_dir().into_iter().flatten().flatten();
    let names: Vec<_> = files
        .filter_map(|file| file.file_name().into_string().ok())
        .collect();
    let is_whole = |name: &&str| names.contains(&format!("{name}.json"));
    match names
        .iter()
        .filter_map(|name| name.strip_suffix(".ptx"))
        .find(is_whole)
    {
        Some(name) => Listed::Kernel {
            name: name.into(),
            origin: None,
        },
        None if is_younger(files::modified(folder), LONGEST_COMPILE) => Listed::Unfinished,
        None => Listed::Other,
    }
}

fn is_younger(time: Option<SystemTime>, age: Duration) -> bool {
    time.is_some_and(|time| time.elapsed().unwrap_or_default() < age)
}

/// `sources` keeps each path as it was resolved, since thousands of entries may name it.
fn read_origin(ptx: &Path, sources: &mut FxHashMap<String, Arc<Path>>) -> anyhow::Result<Origin> {
    let mut file = files::open(ptx)?;
    let metadata = file.metadata()?;
    let mut origin = Origin {
        source: None,
        written: metadata.modified()?,
    };
    for length in TAIL_BYTES.map(|length| length.min(metadata.len())) {
        let mut tail = vec![0; length as usize];
        file.seek(SeekFrom::Start(metadata.len() - length))?;
        file.read_exact(&mut tail)?;
        let lines = memmem::find_iter(&tail, b".file")
            .filter_map(|at| tail[at..].split(|&byte| byte == b'\n').next());
        let mut directives =
            lines.filter_map(|line| parse_file_directive(String::from_utf8_lossy(line).trim_end()));
        if let Some((_, named)) = directives.find(|(index, _)| *index == 1) {
            let resolved = sources
                .entry(named.path)
                .or_insert_with_key(|path| files::normal(Path::new(path)).into());
            origin.source = Some(resolved.clone());
        }
        if origin.source.is_some() || length == metadata.len() {
            break;
        }
    }
    Ok(origin)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_entry(folder: &Path, name: &str, source: &Path, age: u64) -> PathBuf {
        let ptx = folder.join(format!("{name}.ptx"));
        let debug_sections = ".b8 0\n".repeat(6000);
        let text = format!(
            ".entry {name}() {{}}\n\t.file\t1 {:?}\n{debug_sections}",
            source.display().to_string()
        );
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(&ptx, text).unwrap();
        std::fs::write(ptx.with_extension("json"), "{}").unwrap();
        let written = SystemTime::now() - Duration::from_secs(age);
        std::fs::File::options()
            .write(true)
            .open(&ptx)
            .unwrap()
            .set_modified(written)
            .unwrap();
        ptx
    }

    #[test]
    fn a_files_entries_come_newest_first_and_only_when_whole() {
        let temporary = tempfile::tempdir().unwrap();
        let cache = files::normal(temporary.path());
        let source = cache.join("kernels.py");
        let old = write_entry(&cache.join("a"), "scale", &source, 50);
        let new = write_entry(&cache.join("b"), "scale_fp16", &source, 10);
        write_entry(
            &cache.join("c"),
            "scale",
            &cache.join("other/kernels.py"),
            0,
        );
        let unfinished = write_entry(&cache.join("d"), "scale", &source, 0);
        std::fs::remove_file(unfinished.with_extension("json")).unwrap();

        let mut index = Index::default();
        let folders = [cache];
        let mut found = || {
            index
                .entries_of(&folders, &source, &["scale"])
                .into_iter()
                .map(|it| it.ptx)
                .collect::<Vec<_>>()
        };
        assert_eq!(found(), [new.clone(), old.clone()]);
        std::fs::write(unfinished.with_extension("json"), "{}").unwrap();
        std::fs::remove_dir_all(old.parent().unwrap()).unwrap();
        assert_eq!(found(), [unfinished, new]);
    }

    #[test]
    fn the_environment_names_the_caches() {
        let inductor = tempfile::tempdir().unwrap();
        let device = inductor.path().join("triton/0");
        std::fs::create_dir_all(&device).unwrap();
        let with = |extra: &str| {
            folders(|name| match name {
                "TORCHINDUCTOR_CACHE_DIR" => Some(inductor.path().into()),
                "HOME" => Some("/home".into()),
                _ => (name == extra).then(|| "/set".into()),
            })
        };
        assert_eq!(with(""), ["/home/.triton/cache".into(), device.clone()]);
        assert_eq!(
            with("TRITON_HOME"),
            ["/set/.triton/cache".into(), device.clone()]
        );
        assert_eq!(with("TRITON_CACHE_DIR"), [PathBuf::from("/set")]);
        assert_eq!(
            folders_beside(&inductor.path().join("ab/cabc.py")),
            [device]
        );
    }

    #[test]
    fn a_long_name_is_found_under_its_start() {
        let temporary = tempfile::tempdir().unwrap();
        let cache = files::normal(temporary.path());
        let source = cache.join("kernels.py");
        let function = format!("triton_poi_fused{}_0", "_add_mul".repeat(20));
        let cut = write_entry(&cache.join("a"), &function[..150], &source, 0);
        write_entry(&cache.join("b"), &function[..149], &source, 0);
        let found = Index::default().entries_of(&[cache], &source, &[&function]);
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.ptx)), [cut]);
    }

    #[test]
    fn inductor_cleans_the_users_name() {
        let prefix = "torchinductor_LAB_";
        let cache = tempfile::Builder::new().prefix(prefix).tempdir().unwrap();
        let device = cache.path().join("triton/0");
        std::fs::create_dir_all(&device).unwrap();
        let name = cache.path().file_name().unwrap().to_str().unwrap();
        let user = name.replace(prefix, "LAB\\");
        let found = folders(|name| match name {
            "LOGNAME" => Some("".into()),
            "USER" => Some(user.clone().into()),
            _ => None,
        });
        assert_eq!(found, [device]);
    }
}
