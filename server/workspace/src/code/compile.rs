//! One run of nvcc or clang, from a source file to PTX in a temporary folder.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use analysis::compilation::{Compilation, CompiledSource, Maker, NO_COMPILER, SavedSource};
use analysis::saved::{Stamp, folder_of};
use anyhow::{Context, Result, anyhow, bail, ensure};
use base::file_name;
use ptx::Document;
use regex::Regex;
use source::CompilerError;

use super::command::PtxCommand;
use super::command::preprocessor::Kind;
use super::command::targets::Target;
use super::dependencies::Dependencies;
use super::saved::{SavedSources, unit_of};
use crate::cleanup::TempFolder;
use crate::jobs::{Activity, Job, Queue};
use crate::process::{self, TimeLimit};
use crate::{confinement, cuda, files, recent};

/// Two are equal if they would give the same PTX.
#[derive(Clone, PartialEq)]
pub struct CompileJob {
    /// The compiled file, then the project's headers that it includes.
    pub sources: Vec<Arc<SavedSource>>,
    pub command: PtxCommand,
    pub directory: PathBuf,
    pub target: Option<Target>,
    /// As in `all-major`, where its newest may be newer than `target` and the user has chosen none.
    pub group: Option<String>,
    pub time_limit: Duration,
}

#[derive(Clone)]
pub struct CompileOutcome {
    pub result: Result<Arc<Compilation>, String>,
    /// Also where the code has an error, if the compiler got that far.
    pub dependencies: Dependencies,
}

impl CompileJob {
    pub fn file(&self) -> &Path {
        &self.sources[0].path
    }

    /// It stands for PTX that is in no file.
    pub fn ptx_path(&self) -> PathBuf {
        let mut path = self.file().as_os_str().to_owned();
        path.push(".ptx");
        path.into()
    }

    /// All that the result depends on, but for the files that only the compiler knows of.
    pub fn key(&self) -> impl Hash {
        let sources: Vec<_> = self.sources.iter().map(|it| (&it.path, it.stamp)).collect();
        let command = (&self.command, &self.directory, &self.target, &self.group);
        (sources, command, self.time_limit)
    }

    pub fn submit(self: &Arc<Self>, queue: &Queue) -> Job<CompileOutcome> {
        let own = self.clone();
        queue.submit(
            Activity::Compiling(self.file().into()),
            self.key(),
            move || {
                let holds = |it: &CompileOutcome| still_holds(&it.result, &it.dependencies);
                recent::reuse(own.key(), holds, || own.outcome())
            },
        )
    }

    fn outcome(&self) -> CompileOutcome {
        let mut dependencies = Dependencies::default();
        let result = self.run(&mut dependencies);
        CompileOutcome {
            result: result
                .map(|(compilation, _)| Arc::new(compilation))
                .map_err(|error| format!("{error:#}")),
            dependencies,
        }
    }

    /// Also gives what the compiler printed.
    pub fn run(&self, dependencies: &mut Dependencies) -> Result<(Compilation, String)> {
        let folder = TempFolder::new()?;
        let limit = TimeLimit::from_now(self.time_limit);
        if let Some(wrapper) = &self.command.wrapper {
            return self
                .behind(wrapper, folder.path(), &limit)
                .run(dependencies);
        }
        let target = self.final_target(folder.path(), &limit)?;
        let output = folder.path().join("out.ptx");
        let rule = folder.path().join("out.d");
        let architecture = target.as_ref().map(|target| target.ptx);
        let started = SystemTime::now();
        let ran = self.run_compiler(
            self.command
                .arguments(self.file(), architecture, &rule, &output),
            folder.path(),
            &limit,
        );
        *dependencies = Dependencies::of_rule(
            &files::read_text(&rule).unwrap_or_default(),
            &self.directory,
            started,
        );
        self.check_confinement(&ran, dependencies)?;
        let printed = ran.map_err(|error| self.with_remedy(error, dependencies))?;
        let is_unchanged =
            |source: &Arc<SavedSource>| files::stamp(&source.path) == Some(source.stamp);
        ensure!(
            self.sources.iter().all(is_unchanged),
            "a file was saved while it was being compiled"
        );
        let name = file_name(&self.command.program);
        let mut text = files::read_text(&output)
            .ok()
            .with_context(|| format!("{name} wrote no PTX"))?;
        // The target is what ptxas builds for and what is shown.
        if let Some(Target { ptx, machine }) = target.filter(|target| target.ptx != target.machine)
        {
            text = text.replacen(&format!(".target {ptx}"), &format!(".target {machine}"), 1);
        }
        let mut sources = self.sources.clone();
        SavedSources::default().add(&mut sources, dependencies.of_project());
        Ok((self.compilation(&text, &sources, name), printed))
    }

    /// Neither the code nor a message may tell what a forbidden file holds. The folders that the
    /// project's own command names for headers are the compiler's to read.
    fn check_confinement(&self, ran: &Result<String>, dependencies: &Dependencies) -> Result<()> {
        if !confinement::is_on() {
            return Ok(());
        }
        let inputs = &self.command.inputs;
        let named = [Kind::Folder, Kind::SystemFolder, Kind::FirstFile]
            .into_iter()
            .flat_map(|kind| inputs.paths(kind))
            .map(|path| self.directory.join(path));
        let named: Vec<_> = named.collect();
        let mut read: Vec<_> = dependencies.of_project().map(PathBuf::from).collect();
        // A preprocessor that fails lists nothing.
        if let Err(error) = ran
            && dependencies.is_empty()
            && let Some(found) = CompilerError::parse(&error.to_string())
        {
            read.push(self.directory.join(found.file));
        }
        for path in read {
            let is_named = named.iter().any(|it| files::is_really_in(&path, it));
            ensure!(
                is_named || confinement::allows(&path),
                confinement::refusal(&path)
            );
        }
        Ok(())
    }

    /// The same with the nvcc that Kokkos's script would run, or else with the usual one. The file
    /// that it is asked about does not exist, so a script that ignores `--show` compiles nothing.
    fn behind(&self, wrapper: &str, folder: &Path, limit: &TimeLimit) -> Self {
        let mut asked = self.clone();
        asked.command.program = wrapper.into();
        let file = folder.join("none.cu").display().to_string();
        let shown = asked.run_compiler(vec!["--show".into(), "-c".into(), file], folder, limit);
        let command = self
            .command
            .with_wrappers_options(&shown.unwrap_or_default());
        Self {
            target: asked
                .target
                .clone()
                .or_else(|| command.targets.choose(None)),
            command,
            ..asked
        }
    }

    /// A header that is missing becomes a dependency wherever the compiler would find it.
    fn with_remedy(&self, error: anyhow::Error, dependencies: &mut Dependencies) -> anyhow::Error {
        let text = error.to_string();
        let Some(found) = CompilerError::parse(&text) else {
            return error;
        };
        let Some(header) = found.missing_header() else {
            return error;
        };
        let inputs = &self.command.inputs;
        let folders = inputs
            .paths(Kind::Folder)
            .chain(inputs.paths(Kind::SystemFolder))
            .chain([folder_of(Path::new(found.file)).into()]);
        for folder in folders {
            let path = self.directory.join(folder).join(header);
            dependencies.add(&path, files::stamp(&path));
        }
        anyhow!(
            "{text}. Give its folder as -IFOLDER with {}, or in the file's entry in \
             compile_commands.json",
            base::Control::BuildFlags
        )
    }

    /// Asks the compiler what a group of architectures stands for, and takes the newest.
    fn final_target(&self, folder: &Path, limit: &TimeLimit) -> Result<Option<Target>> {
        static BUILT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:-arch[= ]+|"-target-cpu" ")((?:sm|compute)_[0-9]+[af]?)"#).unwrap()
        });
        let Some(group) = &self.group else {
            return Ok(self.target.clone());
        };
        let steps = self.run_compiler(
            self.command.dry_run_arguments(self.file(), group),
            folder,
            limit,
        )?;
        let mut targets = self.command.targets.clone();
        for found in BUILT.captures_iter(&steps) {
            targets.add(&found[1], "");
        }
        let unknown = || {
            format!(
                "the compiler does not tell which architecture `{group}` is. Name it with {}",
                base::Control::BuildArch
            )
        };
        targets.choose(None).with_context(unknown).map(Some)
    }

    /// Gives what it printed.
    fn run_compiler(
        &self,
        arguments: Vec<String>,
        folder: &Path,
        limit: &TimeLimit,
    ) -> Result<String> {
        let mut command = Command::new(self.program()?);
        command
            .args(arguments)
            .current_dir(&self.directory)
            .envs(self.command.environment.iter().cloned());
        // A compiler that is stopped leaves its own temporary files behind.
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, folder)));
        // With either, gcc writes a file as it does with `-MD`.
        command
            .env_remove("DEPENDENCIES_OUTPUT")
            .env_remove("SUNPRO_DEPENDENCIES");
        let name = file_name(&self.command.program);
        let finished =
            process::run_command(command, limit).with_context(|| format!("{name} failed"))?;
        if !finished.succeeded {
            bail!(
                "{}",
                first_error(&finished.output).unwrap_or("the compiler failed without a message")
            );
        }
        Ok(finished.output)
    }

    fn program(&self) -> Result<PathBuf> {
        let written = &self.command.program;
        if file_name(written) == written {
            let missing = || {
                format!(
                    "{NO_COMPILER} named {written}. Install it and put it on PATH, or set CUDA_HOME"
                )
            };
            return cuda::find_program(written).with_context(missing);
        }
        let path = self.directory.join(written);
        let exists = path.is_file()
            || path
                .with_extension(std::env::consts::EXE_EXTENSION)
                .is_file();
        ensure!(exists, "{NO_COMPILER} at {}", path.display());
        Ok(path)
    }

    fn compilation(&self, text: &str, sources: &[Arc<SavedSource>], compiler: &str) -> Compilation {
        let document = Document::new(text);
        let recorded = document
            .modules()
            .iter()
            .flat_map(|module| module.files.values());
        let recorded: Vec<_> = recorded
            .map(|it| (files::normal(&self.directory.join(&it.path)), &it.path))
            .collect();
        let source = |file: &Arc<SavedSource>| {
            let spellings = recorded.iter().filter(|(path, _)| *path == file.path);
            CompiledSource {
                file: file.clone(),
                recorded: spellings.map(|(_, it)| (*it).clone()).collect(),
            }
        };
        Compilation {
            path: self.ptx_path(),
            stamp: Stamp {
                modified: SystemTime::now(),
                bytes: text.len() as u64,
            },
            maker: Maker::Build(compiler.into()),
            sources: sources.iter().map(source).collect(),
            unit: Arc::new(unit_of(sources, Some(&self.command.inputs.defines()))),
            ptxas: self
                .program()
                .ok()
                .and_then(|compiler| cuda::ptxas_beside(&compiler)),
            ptxas_options: self.command.ptxas_options.clone(),
            builds: None,
            assembled_with: None,
            predictions: Arc::default(),
            document: Arc::new(document),
        }
    }
}

/// Whether the compiler would say the same again. A failure that is not the code's may pass.
pub fn still_holds<T>(result: &Result<T, String>, dependencies: &Dependencies) -> bool {
    let is_final =
        |error: &String| !dependencies.is_empty() && CompilerError::parse(error).is_some();
    result.as_ref().err().is_none_or(is_final)
        && dependencies.are_unchanged(&mut Default::default())
}

/// Warnings and the chain of includes may come before it.
fn first_error(output: &str) -> Option<&str> {
    let lines = || {
        output
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
    };
    let is_error = |line: &&str| {
        ["error:", "error #", "error :", "fatal"]
            .iter()
            .any(|mark| line.contains(mark))
    };
    lines().find(is_error).or_else(|| lines().next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_error_is_told_and_no_warning_before_it() {
        let output = "k.cu(2): warning #177-D: variable \"error\" was never referenced\n\n\
                      k.cu(5): error: expected a \";\"\n1 error detected in the compilation of \"k.cu\".";
        assert_eq!(
            first_error(output),
            Some("k.cu(5): error: expected a \";\"")
        );
        assert_eq!(
            [first_error("\nKilled\n"), first_error("")],
            [Some("Killed"), None]
        );
    }
}
