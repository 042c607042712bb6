//! Which commands give the PTX of a source file: its own, or for a header those of the files that
//! include it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::saved::{Stamp, distance, folder_of};
use analysis::selection::BuildChoice;
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::checkouts::Checkouts;
use super::command::PtxCommand;
use super::compile::CompileJob;
use super::database::{self, Database, Entry};
use super::dependencies::{Dependencies, Stamps};
use super::saved::SavedSources;
use crate::files;

/// For one header, the nearest first. Each costs a compile on every save.
const MAX_INCLUDERS: usize = 4;
const MAX_SEARCHED_FILES: usize = 200;

/// What to run for one source file, and what that was worked out from.
pub struct Plan {
    /// The error is a whole sentence.
    pub jobs: Result<Vec<Arc<CompileJob>>, String>,
    /// By a change that its own files do not show.
    pub is_outdated: bool,
    choice: BuildChoice,
    databases: Vec<PathBuf>,
    read: Dependencies,
}

/// A project's database can have 100 MB, so each is read once for each change.
#[derive(Default)]
pub struct Databases(FxHashMap<PathBuf, (Option<Stamp>, Arc<Database>)>);

pub struct Planner<'a> {
    pub saved: &'a mut SavedSources,
    pub databases: &'a mut Databases,
    pub catalog: &'a Catalog,
    pub choice: &'a BuildChoice,
    /// The files that the plan is being made from.
    pub read: Dependencies,
    /// Where the file is compared with another.
    pub checkouts: Option<Checkouts>,
}

impl Plan {
    pub fn is_current(
        &self,
        choice: &BuildChoice,
        databases: &[PathBuf],
        stamps: &mut Stamps,
    ) -> bool {
        !self.is_outdated
            && self.choice == *choice
            && self.databases == databases
            && self.read.are_unchanged(stamps)
    }
}

/// The one that the user named, else those near the file and its counterpart, and PyTorch's.
pub fn databases_for(file: &Path, roots: &[PathBuf], choice: &BuildChoice) -> Vec<PathBuf> {
    match &choice.database {
        Some(named) => vec![database::database_at(named)],
        None => {
            let files = std::iter::once(file).chain(choice.counterpart.as_deref());
            let near = files.flat_map(|file| databases_near(file, roots));
            near.chain(database::databases_of_extensions()).collect()
        }
    }
}

fn databases_near(file: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    database::databases_near(
        file,
        roots
            .iter()
            .find(|root| file.starts_with(root))
            .map(PathBuf::as_path),
    )
}

/// It adds the options files to `read`, also one that is missing.
fn command_of(entry: &Entry, read: &mut Dependencies) -> Result<PtxCommand> {
    let is_source = |argument: &str| {
        let has_its_name = Path::new(argument).file_name() == entry.file.file_name();
        has_its_name && !argument.starts_with('-')
    };
    let read_options = |path: &Path| {
        read.add(path, files::stamp(path));
        files::read_text(path)
    };
    PtxCommand::new(&entry.expanded_arguments(read_options)?, is_source)
}

impl Databases {
    /// How the project compiles a file, and in which folder. This only reads.
    pub fn listed_command(
        &mut self,
        file: &Path,
        roots: &[PathBuf],
    ) -> Option<(PtxCommand, PathBuf)> {
        databases_near(file, roots).iter().find_map(|path| {
            let database = self.read(path).ok()?;
            let entry = database.entry_of(file)?;
            Some((
                command_of(entry, &mut Dependencies::default()).ok()?,
                entry.directory.clone(),
            ))
        })
    }

    fn read(&mut self, path: &Path) -> Result<Arc<Database>> {
        let stamp = files::stamp(path);
        if let Some((_, known)) = self.0.get(path).filter(|(known, _)| *known == stamp) {
            return Ok(known.clone());
        }
        let database = Arc::new(Database::read(path)?);
        self.0.insert(path.into(), (stamp, database.clone()));
        Ok(database)
    }
}

impl Planner<'_> {
    pub fn plan(mut self, file: &Path, databases: Vec<PathBuf>) -> Plan {
        for path in databases.iter().map(PathBuf::as_path).chain([file]) {
            self.read.add(path, files::stamp(path));
        }
        let jobs = self
            .jobs(file, &databases)
            .map_err(|error| format!("{error:#}"));
        for source in jobs.iter().flatten().flat_map(|job| &job.sources) {
            self.read.add(&source.path, Some(source.stamp));
        }
        Plan {
            jobs,
            is_outdated: false,
            choice: self.choice.clone(),
            databases,
            read: self.read,
        }
    }

    fn jobs(&mut self, file: &Path, paths: &[PathBuf]) -> Result<Vec<Arc<CompileJob>>> {
        let mut databases = Vec::new();
        for path in paths {
            let database = match self.databases.read(path) {
                Ok(database) => database,
                // Many builds that have nothing to do with the file leave one.
                Err(_) if database::is_of_ninja(path) && self.choice.database.is_none() => continue,
                Err(error) => return Err(error),
            };
            if let Some(entry) = database.entry_of(file) {
                return Ok(vec![self.listed(file, entry)?]);
            }
            databases.push(database);
        }
        if let Some(entry) = self.entry_for(file, &databases) {
            return Ok(vec![self.listed(file, entry)?]);
        }
        if has_extension(file, "cu") {
            return Ok(vec![self.lone(file)?]);
        }
        let includers = self.includers(file, &databases);
        if includers.is_empty() && has_extension(file, "cuh") {
            return Ok(vec![self.lone(file)?]);
        }
        Ok(includers)
    }

    fn includers(&mut self, header: &Path, databases: &[Arc<Database>]) -> Vec<Arc<CompileJob>> {
        let mut candidates: Vec<_> = databases
            .iter()
            .flat_map(|it| &it.0)
            .map(|entry| entry.file.clone())
            .collect();
        if let Some(checkouts) = &self.checkouts {
            let own: Vec<_> = candidates
                .iter()
                .filter_map(|path| checkouts.own(path))
                .collect();
            candidates.extend(own);
        }
        // The entries of PyTorch's cache may all be of other projects.
        if !candidates
            .iter()
            .any(|path| self.catalog.is_in_workspace(folder_of(path)))
        {
            candidates.extend(
                self.catalog
                    .code_files()
                    .filter(|path| has_extension(path, "cu")),
            );
        }
        let nearness = |path: &PathBuf| {
            (
                path.file_stem() != header.file_stem(),
                distance(header, path),
                path.clone(),
            )
        };
        candidates.sort_by_key(nearness);
        candidates.dedup();
        let job = |file: &PathBuf| match self.entry_for(file, databases) {
            Some(entry) => self.listed(file, entry).ok(),
            None => self.lone(file).ok(),
        };
        let jobs = candidates.iter().take(MAX_SEARCHED_FILES).filter_map(job);
        jobs.filter(|job| job.sources.iter().any(|source| source.path == header))
            .take(MAX_INCLUDERS)
            .collect()
    }

    /// Its own, else that of its version in the other checkout.
    fn entry_for<'d>(&self, file: &Path, databases: &'d [Arc<Database>]) -> Option<&'d Entry> {
        let entry_of = |file: &Path| {
            databases
                .iter()
                .find_map(|database| database.entry_of(file))
        };
        entry_of(file).or_else(|| entry_of(&self.checkouts.as_ref()?.other(file)?))
    }

    fn listed(&mut self, file: &Path, entry: &Entry) -> Result<Arc<CompileJob>> {
        let mut command = command_of(entry, &mut self.read)
            .context("the project's command for it cannot be used")?;
        if let Some(checkouts) = &self.checkouts
            && entry.file != file
        {
            command
                .inputs
                .move_to(&entry.directory, |path| checkouts.own(path));
        }
        self.job(file, command, &entry.directory)
    }

    fn lone(&mut self, file: &Path) -> Result<Arc<CompileJob>> {
        let arguments = std::iter::once("nvcc".into())
            .chain(self.choice.flags.iter().cloned())
            .collect();
        let entry = Entry {
            directory: folder_of(file).into(),
            file: file.into(),
            arguments,
        };
        let mut command = command_of(&entry, &mut self.read)?;
        if let Some(nvcc) = &self.choice.nvcc {
            command.program = if nvcc.is_dir() {
                nvcc.join("nvcc")
            } else {
                nvcc.clone()
            }
            .display()
            .to_string();
        }
        self.job(file, command, folder_of(file))
    }

    fn job(
        &mut self,
        file: &Path,
        command: PtxCommand,
        directory: &Path,
    ) -> Result<Arc<CompileJob>> {
        let sources = self
            .saved
            .with_includes(&[file.into()], &command.inputs, directory);
        anyhow::ensure!(
            sources.first().is_some_and(|first| first.path == file),
            "{} cannot be read, or is larger than the limit of 4 MiB",
            file.display()
        );
        let chosen = self.choice.architecture;
        let target = command.targets.choose(chosen);
        let group = if chosen.is_none() {
            command.targets.group.clone()
        } else {
            None
        };
        let time_limit = self.choice.time_limit;
        Ok(Arc::new(CompileJob {
            sources,
            command,
            directory: directory.into(),
            target,
            group,
            time_limit,
        }))
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
