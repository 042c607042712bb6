//! Finds ptxas and nvdisasm, and asks ptxas what it can do.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use analysis::saved::Stamp;
use anyhow::{Context, Result, ensure};
use base::Arch;
use parking_lot::Mutex;
use regex::Regex;

use crate::cleanup::TempFolder;
use crate::files;
use crate::process::{self, TimeLimit};

/// Where wheels keep the tools, below `site-packages`.
const WHEEL_FOLDERS: [&str; 4] = [
    "nvidia/cu13/bin",
    "nvidia/cuda_nvcc/bin",
    "triton/backends/nvidia/bin",
    "triton/third_party/cuda/bin",
];

/// Where NVIDIA's installer puts the toolkit, which it does not add to PATH.
const USUAL_FOLDER: &str = "/usr/local/cuda/bin";

#[derive(Debug)]
pub struct NoPtxas;

impl std::fmt::Display for NoPtxas {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("no ptxas was found")
    }
}

#[derive(Clone)]
pub struct Tools {
    pub ptxas: PathBuf,
    pub nvdisasm: Option<PathBuf>,
    /// As in `13.2`.
    pub release: String,
    targets: Vec<Arch>,
}

impl Tools {
    /// `setting` is ptxas itself or its folder.
    pub fn find(setting: Option<&Path>) -> Result<Self> {
        let folders = folders(|name| std::env::var_os(name));
        let ptxas = match setting {
            Some(path) if path.is_dir() => find_in(&[path.into(), path.join("bin")], "ptxas"),
            Some(path) => path.is_file().then(|| path.into()),
            None => Some(find_ptxas(&folders).context(NoPtxas)?),
        };
        let ptxas = ptxas.with_context(|| {
            format!(
                "there is no ptxas at {}",
                setting.unwrap_or(Path::new("")).display()
            )
        })?;
        let ptxas = std::path::absolute(ptxas)?;
        // One from the same toolkit can read all that this ptxas writes.
        let nvdisasm = ptxas
            .parent()
            .and_then(|own| find_in(&[own.into()], "nvdisasm"));
        let nvdisasm = nvdisasm.or_else(|| find_in(&folders, "nvdisasm"));

        // A failure is not kept, so that a ptxas that was mended since is found on the next save.
        static LAST: Mutex<Option<(Option<Stamp>, Tools)>> = Mutex::new(None);
        let stamp = files::stamp(&ptxas);
        let last = LAST.lock().clone();
        let tools = match last {
            Some((known, tools)) if known == stamp && tools.ptxas == ptxas => tools,
            _ => Self::ask(ptxas)?,
        };
        *LAST.lock() = Some((stamp, tools.clone()));
        Ok(Self { nvdisasm, ..tools })
    }

    fn ask(ptxas: PathBuf) -> Result<Self> {
        static RELEASE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"release ([0-9]+\.[0-9]+)").unwrap());
        static TARGET: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"'(sm_[0-9]+[a-z]?)'").unwrap());
        let folder = TempFolder::new()?;
        let limit = TimeLimit::from_now(Duration::from_secs(10));
        let ask = |option| {
            process::run(&ptxas, &[option], folder.path(), &limit).map(|finished| finished.output)
        };
        let release = RELEASE
            .captures(&ask("--version")?)
            .map(|found| found[1].to_string());
        let targets: Vec<_> = TARGET
            .captures_iter(&ask("--help")?)
            .filter_map(|found| Arch::from_name(&found[1]))
            .collect();
        ensure!(
            release.is_some() && !targets.is_empty(),
            "{} does not answer as ptxas does",
            ptxas.display()
        );
        Ok(Self {
            ptxas,
            nvdisasm: None,
            release: release.unwrap_or_default(),
            targets,
        })
    }

    /// For a target that it has no stand-in for.
    pub fn why_not(&self, wanted: Arch) -> String {
        let number = if wanted.number == 101 {
            110
        } else {
            wanted.number
        };
        let renamed = Arch { number, ..wanted };
        match self.targets.iter().max() {
            _ if self.targets.contains(&renamed) => {
                format!("CUDA 13 renamed {wanted} to {renamed}, so compile for that")
            }
            Some(newest) if newest.number > wanted.number => {
                format!("it does not have the target {wanted}")
            }
            _ => format!("it is too old for {wanted}"),
        }
    }

    /// `wanted` itself or, where this ptxas has dropped it, the oldest target that it still has.
    pub fn target_for(&self, wanted: Arch) -> Option<Arch> {
        if self.targets.contains(&wanted) {
            return Some(wanted);
        }
        let oldest = self.targets.iter().copied().min();
        oldest.filter(|oldest| oldest.number > wanted.number)
    }
}

/// Beside the ptxas that `setting` names, or else where ptxas is looked for.
pub fn find_nvdisasm(setting: Option<&Path>) -> Option<PathBuf> {
    let near = setting
        .into_iter()
        .flat_map(|path| [path.into(), path.join("bin"), path.with_file_name("")]);
    find_in(&near.collect::<Vec<_>>(), "nvdisasm").or_else(|| find_program("nvdisasm"))
}

/// All of NVIDIA's tools are looked for in the same folders.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let folders = folders(|name| std::env::var_os(name));
    find_in(&folders, name.trim_end_matches(".exe"))
}

/// The ptxas of a compiler's own toolkit. The compiler may be a link into that.
pub fn ptxas_beside(compiler: &Path) -> Option<PathBuf> {
    let real = dunce::canonicalize(compiler).ok()?;
    find_in(&[real.parent()?.into()], "ptxas")
}

/// Only the environment is asked. A program inside the workspace is never run unless a setting
/// names it.
fn folders(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path: Vec<_> = variable("PATH")
        .iter()
        .flat_map(std::env::split_paths)
        .collect();
    let named = |names: [&str; 2]| {
        names
            .into_iter()
            .filter_map(&variable)
            .map(PathBuf::from)
            .collect::<Vec<_>>()
    };
    let mut folders = path.clone();
    folders.extend(
        named(["CUDA_HOME", "CUDA_PATH"])
            .iter()
            .map(|home| home.join("bin")),
    );

    let mut environments = named(["VIRTUAL_ENV", "CONDA_PREFIX"]);
    let python = find_in(&path, "python3").or_else(|| find_in(&path, "python"));
    environments.extend(
        python
            .iter()
            .flat_map(|python| python.ancestors().skip(1).take(2))
            .map(PathBuf::from),
    );
    for environment in environments {
        let versions = environment
            .join("lib")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let versions =
            versions.filter(|entry| entry.file_name().to_string_lossy().starts_with("python"));
        for library in versions
            .map(|entry| entry.path())
            .chain([environment.join("Lib")])
        {
            folders.extend(WHEEL_FOLDERS.map(|wheel| library.join("site-packages").join(wheel)));
        }
    }
    folders.push(USUAL_FOLDER.into());
    folders
}

fn find_ptxas(folders: &[PathBuf]) -> Option<PathBuf> {
    find_in(folders, "ptxas").or_else(|| ptxas_beside(&find_in(folders, "nvcc")?))
}

/// A relative folder would be one of the workspace. The suffix keeps out Windows' batch files,
/// which pass their arguments through a shell.
fn find_in(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let absolute = folders.iter().filter(|folder| folder.is_absolute());
    absolute
        .map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")))
        .find(|path| path.is_file() && which::which(path).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_in_path_then_the_toolkit_then_wheels_then_the_usual_place() {
        let root = tempfile::tempdir().unwrap();
        let places = [
            ("PATH", "tools", ""),
            ("CUDA_HOME", "cuda", "bin"),
            (
                "VIRTUAL_ENV",
                "venv",
                "lib/python3.12/site-packages/triton/backends/nvidia/bin",
            ),
            (
                "CONDA_PREFIX",
                "conda",
                "Lib/site-packages/nvidia/cuda_nvcc/bin",
            ),
        ];
        let files = places.map(|(_, home, below)| {
            root.path()
                .join(home)
                .join(below)
                .join(format!("ptxas{EXE_SUFFIX}"))
        });
        for file in &files {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
            #[cfg(unix)]
            std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755))
                .unwrap();
        }
        let variable = |name: &str| {
            Some(
                root.path()
                    .join(places.iter().find(|place| place.0 == name)?.1)
                    .into(),
            )
        };
        for file in files {
            assert_eq!(find_in(&folders(variable), "ptxas").as_ref(), Some(&file));
            std::fs::remove_file(file).unwrap();
        }
        assert_eq!(folders(variable).last().unwrap(), Path::new(USUAL_FOLDER));
    }

    #[test]
    fn only_a_dropped_target_is_replaced() {
        let targets = ["sm_100", "sm_75", "sm_90", "sm_90a"]
            .map(|name| name.parse().unwrap())
            .to_vec();
        let tools = Tools {
            ptxas: PathBuf::new(),
            nvdisasm: None,
            release: String::new(),
            targets,
        };
        let chosen =
            ["sm_52", "sm_90a", "sm_120"].map(|wanted| tools.target_for(wanted.parse().unwrap()));
        assert_eq!(chosen, ["sm_75", "sm_90a", ""].map(Arch::from_name));
    }

    #[test]
    #[cfg(unix)]
    fn a_link_to_nvcc_leads_to_its_ptxas() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let toolkit = dunce::canonicalize(folders[0].path()).unwrap();
        for tool in ["nvcc", "ptxas"].map(|name| toolkit.join(name)) {
            std::fs::write(&tool, "").unwrap();
            std::fs::set_permissions(tool, PermissionsExt::from_mode(0o755)).unwrap();
        }
        symlink(toolkit.join("nvcc"), folders[1].path().join("nvcc")).unwrap();
        let found = find_ptxas(&[folders[1].path().into()]);
        assert_eq!(found, Some(toolkit.join("ptxas")));
    }
}
