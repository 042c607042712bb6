//! From a path to its selection in one go, for the command line and for files that are not open.

use std::path::Path;
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::saved::folder_of;
use analysis::selection::{Choice, Selection, Subject, select};
use anyhow::{Result, bail, ensure};
use base::cancellation;
use base::names::unqualified_name;
use rustc_hash::FxHashSet;

use super::loader::{CatalogLoader, Interest};
use super::{files, reading, sources, traces};

impl CatalogLoader {
    /// `given` is a PTX file, a source file or a profile.
    pub fn load(&mut self, given: &Path, choice: &Choice) -> Result<Selection> {
        for pattern in &choice.named {
            self.check_pattern(pattern)?;
        }
        let subject = self.subject(given)?;
        let discovers = choice.discovers && !matches!(subject, Subject::Profile(_));
        let interest = Interest {
            subject,
            choice: Choice {
                discovers,
                ..choice.clone()
            },
        };
        if let Some(path) = interest.subject.path() {
            self.touch(folder_of(path));
        }

        self.hold_long_traces();
        self.read_near(&interest);
        self.add_lines_of_binaries();
        let near = self.catalog();
        let mut selection = select(&near, &interest.subject, &interest.choice);
        self.read_far(&interest, !selection.has_near_run(), &|| {
            cancellation::checkpoint();
            false
        });
        self.compile(&interest, given)?;
        let compiled = self.catalog();
        self.read_held_traces(|| kernel_names(&interest.subject, &compiled));
        let all = self.catalog();
        if all.revision != near.revision {
            selection = select(&all, &interest.subject, &interest.choice);
        }
        if let Subject::Ptx { .. } = interest.subject {
            selection.texts[0].name = given.into();
        }
        if let Some(launch) = &choice.launch {
            check_launch(launch.number, &selection, given)?;
        }
        Ok(selection)
    }

    /// Whether all that a path or glob names can be read as profiles. The error names the file and
    /// the cause.
    pub fn check_pattern(&mut self, pattern: &Path) -> Result<()> {
        self.touch(pattern);
        self.read_pattern(pattern);
        self.wait_for_traces();
        let files = self.read_pattern(pattern);
        ensure!(
            !files.is_empty(),
            "no profile matches {}",
            pattern.display()
        );
        files
            .into_iter()
            .find_map(|file| file.problem)
            .map_or(Ok(()), |problem| bail!(problem))
    }

    /// The names and texts of the PTX in a report.
    pub fn embedded_ptx(&mut self, path: &Path) -> Result<Vec<(String, Arc<str>)>> {
        let file = self.read_profile(&files::normal(path));
        if let Some(problem) = file.problem {
            bail!(problem);
        }
        let profiles = || file.recordings.iter().map(|recording| &recording.profile);
        let modules = profiles().flat_map(|profile| &profile.modules);
        let texts: Vec<_> = modules
            .filter_map(|module| Some((module.name.clone(), module.text.clone()?)))
            .collect();
        let why = profiles()
            .flat_map(|profile| &profile.kernels)
            .flat_map(|kernel| &kernel.notes)
            .next();
        let is_binary = profiles().any(|profile| profile.format == profiles::binary::FORMAT);
        let why = match why {
            _ if is_binary => "Compile it for a compute_XX target too, or with -lineinfo.",
            Some(why) => why,
            None => "Only Nsight Compute reports and binaries do.",
        };
        ensure!(!texts.is_empty(), "{} holds no PTX. {why}", path.display());
        Ok(texts)
    }

    /// Only binaries that the user has named are ever read.
    fn add_lines_of_binaries(&mut self) {
        let catalog = self.catalog();
        let all = || catalog.files.values().flat_map(|file| &file.recordings);
        for binary in all().filter(|recording| recording.profile.format == profiles::binary::FORMAT)
        {
            let name = binary
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            for report in
                all().filter(|it| it.profile.kernels.iter().any(|record| record.wants_lines()))
            {
                self.add_lines(&report.path, &binary.profile, &name);
            }
        }
    }

    /// Runs the compiler if that was asked for, and waits for it.
    fn compile(&mut self, Interest { subject, choice }: &Interest, given: &Path) -> Result<()> {
        let (Some(path), Some(_)) = (subject.path(), &choice.code.build) else {
            return Ok(());
        };
        self.start_compiles([path], Vec::new());
        self.wait_for_jobs();
        self.read_code(subject, choice);
        match self
            .catalog()
            .code
            .get(path)
            .and_then(|code| code.build.failure.as_ref())
        {
            Some(failure) => bail!("cannot build {}: {failure}", given.display()),
            None => Ok(()),
        }
    }

    fn subject(&mut self, given: &Path) -> Result<Subject> {
        let path = files::normal(given);
        let stamp = files::stamp(&path);
        if let Some(stamp) = stamp
            && files::has_source_name(&path)
        {
            ensure!(
                stamp.bytes <= sources::MAX_SOURCE_BYTES,
                "{} is larger than the limit of 16 MiB",
                given.display()
            );
            ensure!(
                !files::is_disguised(&path),
                "{} is a link to a file that is not source code",
                given.display()
            );
            return Ok(Subject::Source {
                text: files::read_text(given)?.into(),
                path,
            });
        }
        let has_ptx_name = files::has_ptx_name(&path);
        let mut problem = None;
        if !has_ptx_name {
            match self.read_profile(&path).problem {
                None => return Ok(Subject::Profile(path)),
                Some(problem)
                    if stamp.is_some_and(|stamp| reading::has_telling_end(&path, stamp)) =>
                {
                    bail!(problem)
                }
                Some(problem) if traces::named(&path).is_some() => bail!(problem),
                other => problem = other,
            }
            self.forget_profile(&path);
        }
        let document = self.read_ptx(&path, given)?;
        // Under another name, a text is PTX only if it plainly is.
        if !document.is_ptx() || !has_ptx_name && document.functions().is_empty() {
            let formats = profiles::format_titles().join(", ");
            bail!(problem.unwrap_or_else(|| format!(
                "{} is not PTX, nor one of: {formats}",
                given.display()
            )));
        }
        Ok(Subject::Ptx {
            path: Some(path),
            document,
        })
    }
}

/// Without namespaces, template arguments or parameters.
fn kernel_names(subject: &Subject, catalog: &Catalog) -> FxHashSet<String> {
    let mut names = FxHashSet::default();
    let mut documents = Vec::new();
    if let Subject::Ptx { document, .. } = subject {
        documents.push(document);
    }
    if let Some(code) = subject.path().and_then(|path| catalog.code.get(path)) {
        documents.extend(code.compilations.iter().map(|it| &it.document));
        let definitions = code.saved.iter().flat_map(|saved| saved.definitions());
        names.extend(definitions.map(|it| it.name.clone()));
    }
    let functions = documents.iter().flat_map(|it| it.functions());
    let entries = functions.filter(|function| function.is_entry);
    names.extend(entries.map(|entry| unqualified_name(&entry.name)));
    names
}

fn check_launch(launch: usize, selection: &Selection, given: &Path) -> Result<()> {
    let Some(report) = selection.report() else {
        bail!(
            "--launch needs an Nsight Compute report, and none goes with {}",
            given.display()
        );
    };
    let launches = report.recording.profile.kernels.len();
    ensure!(
        launch < launches,
        "there is no launch {launch}: the report has {launches}, counted from 0"
    );
    Ok(())
}
