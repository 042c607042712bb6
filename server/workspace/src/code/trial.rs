//! Compiles another text in place of a source file, and leaves the project as it is.
//!
//! The file and the project's headers are copied to a temporary folder under their whole paths, so
//! that they find each other there as they do at home.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use analysis::catalog::Catalog;
use analysis::compilation::{Compilation, SavedSource};
use analysis::saved::folder_of;
use analysis::selection::BuildChoice;
use anyhow::{Context, Result, anyhow, ensure};

use super::command::preprocessor::Kind;
use super::compile::{CompileJob, still_holds};
use super::dependencies::Dependencies;
use super::plan::{self, Databases, Planner};
use super::saved::SavedSources;
use crate::cleanup::TempFolder;
use crate::jobs::{Activity, Queue};
use crate::{files, recent};

/// One command that compiles a file: its own, or for a header that of a file which includes it.
#[derive(Clone)]
pub struct Trial {
    job: Arc<CompileJob>,
    /// As it was when the command was looked up.
    pub saved: Arc<SavedSource>,
}

#[derive(Clone)]
pub struct TrialBuild {
    /// Its sources have their paths in the project.
    pub compilation: Arc<Compilation>,
    /// The file with the text that was tried.
    pub source: Arc<SavedSource>,
    pub warnings: Vec<String>,
}

impl Trial {
    /// This only reads.
    pub fn all_for(
        file: &Path,
        roots: &[PathBuf],
        choice: &BuildChoice,
        catalog: &Catalog,
    ) -> Result<Vec<Self>> {
        let planner = Planner {
            saved: &mut SavedSources::default(),
            databases: &mut Databases::default(),
            catalog,
            choice,
            read: Dependencies::default(),
            checkouts: None,
        };
        let plan = planner.plan(file, plan::databases_for(file, roots, choice));
        let with_file = |job: Arc<CompileJob>| {
            let saved = job.sources.iter().find(|it| it.path == file)?.clone();
            Some(Self { job, saved })
        };
        let jobs = plan.jobs.map_err(|problem| anyhow!(problem))?;
        Ok(jobs.into_iter().filter_map(with_file).collect())
    }

    /// Waits for the compiler.
    pub fn build(&self, text: &str, queue: &Queue) -> Result<TrialBuild> {
        let source = Arc::new(SavedSource {
            path: self.saved.path.clone(),
            stamp: self.saved.stamp,
            text: text.into(),
            outline: OnceLock::new(),
        });
        let own = self.clone();
        let activity = Activity::Compiling(self.job.file().into());
        let key = (Arc::as_ptr(&self.job), text);
        let job = queue.submit(activity, key, move || {
            let holds = |(built, read): &(Result<_, _>, _)| still_holds(built, read);
            let (built, _) = recent::reuse((own.job.key(), &source.text), holds, || {
                let mut read = Dependencies::default();
                let built = own.run(source.clone(), &mut read);
                (built.map_err(|error| format!("{error:#}")), read)
            });
            built
        });
        let built = job.wait().clone().and_then(|built| built);
        built.map_err(|problem| anyhow!(problem))
    }

    /// `read` gets the files that the compiler read in their own places.
    fn run(&self, source: Arc<SavedSource>, read: &mut Dependencies) -> Result<TrialBuild> {
        let folder = TempFolder::new()?;
        let root = dunce::canonicalize(folder.path())?;
        let mut originals = self.job.sources.clone();
        for own in originals.iter_mut().filter(|it| it.path == source.path) {
            *own = source.clone();
        }
        let job = self.job_on_copies(&originals, &root)?;
        let mut dependencies = Dependencies::default();
        let at_home = |text: &str| text.replace(&*root.to_string_lossy(), "");
        let ran = job.run(&mut dependencies);
        *read = dependencies.outside(&root);
        let (mut compilation, printed) =
            ran.map_err(|error| anyhow!(at_home(&format!("{error:#}"))))?;
        ensure!(
            read.of_project().all(|path| path != source.path),
            "the command reads {} by a path that no copy can stand in for",
            source.path.display()
        );
        for (compiled, original) in compilation.sources.iter_mut().zip(originals) {
            compiled.file = original;
        }
        compilation.path = self.job.ptx_path();
        let warnings = printed.lines().filter(|line| line.contains("warning"));
        Ok(TrialBuild {
            compilation: Arc::new(compilation),
            source,
            warnings: warnings.map(at_home).collect(),
        })
    }

    fn job_on_copies(&self, originals: &[Arc<SavedSource>], root: &Path) -> Result<CompileJob> {
        let job = &self.job;
        let mut sources = Vec::new();
        let mut folders = Vec::new();
        for original in originals {
            let path = copy_of(&original.path, root);
            std::fs::create_dir_all(folder_of(&path))?;
            std::fs::write(&path, &original.text)?;
            sources.push(Arc::new(SavedSource {
                stamp: files::stamp(&path).context("a temporary file has gone")?,
                path,
                text: original.text.clone(),
                outline: OnceLock::new(),
            }));
            let folder = (
                Kind::Folder,
                folder_of(&original.path).display().to_string(),
            );
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let mut command = job.command.clone();
        let existing_copy = |path: &Path| Some(copy_of(path, root)).filter(|it| it.exists());
        command.inputs.move_to(&job.directory, existing_copy);
        // For the files beside them that only the compiler knows of.
        command.inputs.0.extend(folders);
        Ok(CompileJob {
            sources,
            command,
            directory: job.directory.clone(),
            target: job.target.clone(),
            group: job.group.clone(),
            time_limit: job.time_limit,
        })
    }
}

/// Always inside `root`.
fn copy_of(path: &Path, root: &Path) -> PathBuf {
    let names = path
        .components()
        .filter(|it| matches!(it, Component::Normal(_)));
    root.join(names.collect::<PathBuf>())
}
