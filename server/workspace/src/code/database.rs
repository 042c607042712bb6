//! How a project compiles each of its files, from `compile_commands.json` or `build.ninja`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::command::has_nvcc_option;
use super::ninja;
use super::words::split;
use crate::files;

const FILE_NAME: &str = "compile_commands.json";
/// With several configurations, `build.ninja` is that of Debug.
const NINJA_NAMES: [&str; 2] = ["build-Release.ninja", "build.ninja"];
/// The one whose speed matters is first. The empty name stands for any other.
const CONFIGURATIONS: [&str; 5] = ["Release", "RelWithDebInfo", "MinSizeRel", "", "Debug"];
/// Of those that PyTorch has built for a running program, the newest.
const MAX_EXTENSIONS: usize = 64;
/// Options files may name each other.
const MAX_OPTIONS_FILES: usize = 64;

/// The entries that compile CUDA.
pub struct Database(pub Vec<Entry>);

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: PathBuf,
    pub arguments: Vec<String>,
}

#[derive(Deserialize)]
struct WrittenEntry {
    #[serde(default)]
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Database {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path)?;
        let folder = analysis::saved::folder_of(path);
        if !is_of_ninja(path) {
            return Self::parse(&text, folder)
                .with_context(|| format!("cannot read {}", path.display()));
        }
        let steps = ninja::steps(&text, &|name| files::read_text(&folder.join(name)).ok());
        let written = steps.into_iter().map(|step| WrittenEntry {
            directory: PathBuf::new(),
            file: step.source.into(),
            command: Some(step.command),
            arguments: None,
        });
        Ok(Self::of(written.collect(), folder))
    }

    /// `folder` holds the file.
    fn parse(text: &str, folder: &Path) -> Result<Self> {
        Ok(Self::of(serde_json::from_str(text)?, folder))
    }

    fn of(written: Vec<WrittenEntry>, folder: &Path) -> Self {
        let mut entries = Vec::new();
        for entry in written.into_iter().filter(WrittenEntry::compiles_cuda) {
            let directory = folder.join(entry.directory);
            let file = files::normal(&directory.join(entry.file));
            let arguments = entry
                .arguments
                .or_else(|| split(&entry.command?))
                .unwrap_or_default();
            entries.push(Entry {
                directory,
                file,
                arguments,
            });
        }
        Self(entries)
    }

    /// A file has an entry for each target and configuration. The first of the best one counts.
    pub fn entry_of(&self, file: &Path) -> Option<&Entry> {
        let rank = |entry: &&Entry| {
            let own = entry.configuration().unwrap_or_default();
            CONFIGURATIONS.iter().position(|it| *it == own)
        };
        self.0
            .iter()
            .filter(|entry| entry.file == file)
            .min_by_key(rank)
    }
}

impl WrittenEntry {
    fn compiles_cuda(&self) -> bool {
        let tells =
            |text: &String| text.contains("nvcc") || text.contains("cuda") || has_nvcc_option(text);
        let mut words = self.command.iter().chain(self.arguments.iter().flatten());
        self.file.extension().is_some_and(|it| it == "cu") || words.any(tells)
    }
}

impl Entry {
    /// CMake names it in a macro, and in the folder of the object file.
    fn configuration(&self) -> Option<&'static str> {
        let by_macro = self
            .arguments
            .iter()
            .filter(|it| it.starts_with("-DCMAKE_INTDIR="));
        let outputs = self.arguments.windows(2).filter(|pair| pair[0] == "-o");
        let texts = by_macro.chain(outputs.map(|pair| &pair[1]));
        let mut parts = texts.flat_map(|text| text.rsplit(['=', '"', '/', '\\']));
        parts.find_map(|part| {
            CONFIGURATIONS
                .into_iter()
                .find(|it| *it == part && !it.is_empty())
        })
    }

    /// Its arguments, with the text of each options file in place of the file's name.
    pub fn expanded_arguments(
        &self,
        mut read: impl FnMut(&Path) -> Result<String>,
    ) -> Result<Vec<String>> {
        ensure!(
            !self.arguments.is_empty(),
            "its command is empty, or has a quote that is not closed"
        );
        let mut unread: Vec<_> = self.arguments.iter().rev().cloned().collect();
        let mut arguments = Vec::new();
        let mut files_read = 0;
        while let Some(argument) = unread.pop() {
            let Some(names) = options_files(&argument, &mut unread) else {
                arguments.push(argument);
                continue;
            };
            for name in names.iter().rev() {
                files_read += 1;
                ensure!(
                    files_read <= MAX_OPTIONS_FILES,
                    "its options files name each other without end"
                );
                let path = self.directory.join(name);
                let text = read(&path).with_context(|| {
                    format!("its options file {} cannot be read", path.display())
                })?;
                let words = split(&text)
                    .with_context(|| format!("a quote in {} is not closed", path.display()))?;
                unread.extend(words.into_iter().rev());
            }
        }
        Ok(arguments)
    }
}

/// The databases that may list a file, the nearest first and Ninja's last. Among the build folders
/// of one project, the newest is first.
pub fn databases_near(file: &Path, root: Option<&Path>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in file.ancestors().skip(1) {
        let builds = subfolders(folder).filter(|it| is_build_folder(it));
        // Presets make `build/release` and `out/build/release`, and setuptools `build/temp.*`.
        let presets = ["build", "out/build"]
            .into_iter()
            .flat_map(|it| subfolders(&folder.join(it)));
        found.extend(database_in(folder));
        found.extend(newest_first(builds.chain(presets)));
        // Above the project lie other people's folders, whose commands must not run.
        if Some(folder) == root
            || !root.is_some_and(|root| folder.starts_with(root)) && is_top_of_project(folder)
        {
            break;
        }
    }
    found.sort_by_key(|path| is_of_ninja(path));
    found
}

/// Those that `torch.utils.cpp_extension.load` has left in the user's own cache.
pub fn databases_of_extensions() -> Vec<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folders: Vec<_> = match variable("TORCH_EXTENSIONS_DIR") {
        Some(named) => subfolders(&named).collect(),
        None => {
            let cache =
                variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
            // It has a folder for each version of Python and CUDA.
            let versions = cache
                .iter()
                .flat_map(|it| subfolders(&it.join("torch_extensions")));
            versions.flat_map(|it| subfolders(&it)).collect()
        }
    };
    let mut found = newest_first(folders.into_iter());
    found.truncate(MAX_EXTENSIONS);
    found
}

fn newest_first(folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found: Vec<_> = folders.filter_map(|folder| database_in(&folder)).collect();
    found.sort_by_cached_key(|path| std::cmp::Reverse(files::modified(path)));
    found
}

fn database_in(folder: &Path) -> Option<PathBuf> {
    let names = std::iter::once(FILE_NAME).chain(NINJA_NAMES);
    names
        .map(|name| folder.join(name))
        .find(|path| path.is_file())
}

pub fn is_of_ninja(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "ninja")
}

/// Without a workspace to go by, a project ends at its repository, or below a folder that others
/// can write to.
fn is_top_of_project(folder: &Path) -> bool {
    folder.join(".git").exists() || folder.parent().is_none_or(is_writable_by_all)
}

#[cfg(unix)]
fn is_writable_by_all(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    folder
        .metadata()
        .is_ok_and(|metadata| metadata.mode() & 0o002 != 0)
}

#[cfg(not(unix))]
fn is_writable_by_all(folder: &Path) -> bool {
    folder.parent().is_none() || folder == std::env::temp_dir()
}

/// A setting names the file or its folder.
pub fn database_at(path: &Path) -> PathBuf {
    if path.is_dir() {
        database_in(path).unwrap_or_else(|| path.join(FILE_NAME))
    } else {
        path.into()
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()))
        .map(|entry| entry.path())
}

fn is_build_folder(folder: &Path) -> bool {
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name.contains("build") || ["out", "release", "debug"].contains(&name.as_str())
}

/// The files that an argument names, in nvcc's or clang's way. It takes its value from `unread`.
fn options_files(argument: &str, unread: &mut Vec<String>) -> Option<Vec<String>> {
    if let Some(name) = argument.strip_prefix('@') {
        return Some(vec![name.into()]);
    }
    let (option, value) = argument
        .split_once('=')
        .map_or((argument, None), |(option, value)| (option, Some(value)));
    if option != "--options-file" && option != "-optf" {
        return None;
    }
    let names = value.map(String::from).or_else(|| unread.pop())?;
    Some(names.split(',').map(String::from).collect())
}

#[cfg(all(test, unix))]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(arguments: &[&str]) -> Entry {
        let arguments = arguments.iter().map(|it| it.to_string()).collect();
        Entry {
            directory: "/p/build".into(),
            file: "/p/k.cu".into(),
            arguments,
        }
    }

    #[test]
    fn a_command_is_split_as_a_shell_would_and_never_expanded() {
        let text = json!([
            {"directory": "/p/build", "file": "../main.cpp", "command": "g++ -c ../main.cpp"},
            {"directory": "build", "file": "/p/k.cu", "command": r#"nvcc -DNAME="\"x y\"" $(id) "../k.cu""#},
            {"directory": "/p/build", "file": "/p/k.cu", "arguments": ["nvcc", "-DSECOND"]},
        ]);
        let database = Database::parse(&text.to_string(), Path::new("/p")).unwrap();
        assert_eq!(database.0.len(), 2);
        let expected = entry(&["nvcc", "-DNAME=\"x y\"", "$(id)", "../k.cu"]);
        assert_eq!(database.entry_of(Path::new("/p/k.cu")), Some(&expected));
    }

    #[test]
    fn options_files_are_expanded_in_place() {
        let read = |path: &Path| match path.to_str().unwrap() {
            "/p/build/a.rsp" => Ok("-I\"/my headers\"\r\n@b.rsp\r\n".into()),
            "/p/build/b.rsp" => Ok("-DB".into()),
            "/p/build/loop.rsp" => Ok("@loop.rsp".into()),
            _ => anyhow::bail!("no such file"),
        };
        let expanded = |arguments| {
            entry(arguments)
                .expanded_arguments(read)
                .map_err(|error| error.to_string())
        };
        assert_eq!(
            expanded(&["nvcc", "--options-file", "a.rsp,b.rsp", "-g", "-optf=b.rsp"]).unwrap(),
            ["nvcc", "-I/my headers", "-DB", "-DB", "-g", "-DB"]
        );
        assert_eq!(
            expanded(&["nvcc", "@loop.rsp"]).unwrap_err(),
            "its options files name each other without end"
        );
        assert_eq!(
            expanded(&["nvcc", "@c.rsp"]).unwrap_err(),
            "its options file /p/build/c.rsp cannot be read"
        );
    }

    #[test]
    fn the_search_goes_up_to_the_workspace_and_no_further() {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().join("project");
        let folders = [
            "project/src",
            "project/out/build/release",
            "project/docs",
            "",
        ];
        let databases = folders.map(|folder| outside.path().join(folder).join(FILE_NAME));
        for database in &databases {
            std::fs::create_dir_all(database.parent().unwrap()).unwrap();
            std::fs::write(database, "[]").unwrap();
        }
        assert_eq!(
            databases_near(&root.join("src/k.cu"), Some(&root)),
            databases[..2]
        );
    }

    #[test]
    fn of_several_configurations_release_counts() {
        let chosen = |commands: &[&str]| {
            let entries = commands
                .iter()
                .map(|it| json!({"file": "/p/k.cu", "command": it}));
            let database =
                Database::parse(&json!(Vec::from_iter(entries)).to_string(), Path::new("/p"));
            database
                .unwrap()
                .entry_of(Path::new("/p/k.cu"))
                .unwrap()
                .arguments[0]
                .clone()
        };
        let debug = r#"a -DCMAKE_INTDIR=\"Debug\" -o Release/k.o"#;
        let with_symbols = "b -o k.dir/RelWithDebInfo/k.o";
        assert_eq!(
            chosen(&[debug, with_symbols, r#"c -DCMAKE_INTDIR=\"Release\""#]),
            "c"
        );
        assert_eq!(chosen(&[debug, with_symbols]), "b");
        assert_eq!(chosen(&[debug, "d -o k.o", "e -o k.o"]), "d");
    }

    #[test]
    fn ninjas_file_counts_last_and_only_where_it_is_alone() {
        let root = tempfile::tempdir().unwrap();
        let names = [
            "compile_commands.json",
            "src/build/temp.linux/build.ninja",
            "build.ninja",
        ];
        let paths = names.map(|name| root.path().join(name));
        std::fs::create_dir_all(paths[1].parent().unwrap()).unwrap();
        for path in &paths {
            std::fs::write(path, "").unwrap();
        }
        let found = databases_near(&root.path().join("src/k.cu"), Some(root.path()));
        assert_eq!(found, paths[..2]);
    }
}
