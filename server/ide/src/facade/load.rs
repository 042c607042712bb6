//! From a path to all that is known of it, in one go.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::selection::{Choice, Selection, select};
use anyhow::{Context, Result, anyhow, bail};
use workspace::binaries::{self, Extent, Wanted};
use workspace::cuda::Assembly;
use workspace::jobs::Queue;
use workspace::{CatalogLoader, Interest, files};

use super::analysis::Analysis;
use super::completing::{self, Effort};
use crate::launch_choice::check_arguments;
use crate::program::Program;
use crate::progress::Progress;
use crate::settings::Hints;
use crate::status::HOW_TO_PROFILE;
use crate::{Settings, View, compiled, estimates, provenance};

/// What a front end lends to each of its requests.
#[derive(Clone, Default)]
pub struct Host {
    /// The workspace's folders, with no links in them.
    pub roots: Vec<PathBuf>,
    pub jobs: Queue,
    /// The profiles in it are not read again.
    pub known: Arc<Catalog>,
    pub progress: Progress,
}

/// How a file is to be loaded.
#[derive(Clone)]
pub struct Request {
    pub settings: Arc<Settings>,
    pub choice: Choice,
    /// As the user names it.
    pub kernel: Option<String>,
    pub ptxas: Effort,
    pub extent: Extent,
}

impl Host {
    pub fn loader(&self, settings: &Settings) -> CatalogLoader {
        let mut loader = CatalogLoader::new(self.jobs.clone(), self.known.clone());
        loader.set_roots(&self.roots);
        loader.allow_nsys(settings.ptxas.enabled);
        loader
    }
}

impl Analysis {
    /// `file` is PTX, a source file, a profile or a binary. This waits for compilers and ptxas.
    pub fn load(host: &Host, file: &Path, request: &Request) -> Result<Self> {
        let Request {
            settings, choice, ..
        } = request;
        let mut loader = host.loader(settings);
        let mut is_whole = true;
        if binaries::is_binary(file) {
            let wanted = Wanted {
                kernel: request.kernel.as_deref(),
                arch: settings.arch,
                extent: request.extent,
            };
            is_whole = loader
                .read_binary(&files::normal(file), &wanted)
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        let mut program = Program::new(load(&mut loader, file, choice)?, settings);
        let runs_ptxas = settings.ptxas.enabled && request.ptxas != Effort::Never;
        if runs_ptxas && loader.start_line_builds(&texts_for_reports(&program)) {
            loader.wait_for_jobs();
            program = Program::new(load(&mut loader, file, choice)?, settings);
        }
        program.progress = host.progress.clone();
        let mut analysis = Self::new(program, settings.clone())
            .for_kernel(request.kernel.as_deref())
            .map_err(|problem| anyhow!("{}: {problem}", file.display()))?;
        if files::has_source_name(file) {
            analysis.source_text = Some(files::read_text(file)?.into());
        }
        analysis.path = files::normal(file);
        analysis.root = host.roots.first().cloned();
        let kernel = analysis.kernel.as_deref();
        let is_wanted = |name: &str| kernel.is_none_or(|kernel| kernel == name);
        completing::complete(&mut analysis.program, is_wanted, request.ptxas);
        // One who leaves the tools on and wants none run is only looking for a place.
        if is_whole && (runs_ptxas || !settings.ptxas.enabled) {
            let wanted = estimates::Wanted {
                kernel,
                with_measured: request.ptxas != Effort::IfQuick,
            };
            estimates::complete(&mut analysis.program, &loader.catalog(), wanted);
        }
        analysis.loader = loader.into();
        Ok(analysis)
    }

    /// Whether each assumed argument is a parameter of a wanted kernel.
    pub fn check_arguments(&self) -> Result<()> {
        let mut entries = Vec::new();
        for text in &self.program.texts {
            let wanted = text.entries().filter(|entry| self.wants(&entry.name));
            entries.extend(wanted.map(|entry| (&*text.view, entry)));
        }
        check_arguments(&self.settings.arguments, &entries).map_err(|problem| anyhow!(problem))
    }

    /// Runs ptxas and nvdisasm for the kernels that spill, or for `all`.
    pub fn with_live_registers(mut self, all: bool) -> Self {
        let hints = Hints {
            live_registers: all,
            ..self.settings.hints.clone()
        };
        let settings = Arc::new(Settings {
            hints,
            ..Settings::clone(&self.settings)
        });
        for text in &mut self.program.texts {
            text.view = Arc::new(View {
                settings: settings.clone(),
                ..View::clone(&text.view)
            });
        }
        let kernel = self.kernel.as_deref();
        let is_wanted = |name: &str| kernel.is_none_or(|kernel| kernel == name);
        completing::add_live_registers(&mut self.program, is_wanted);
        self
    }

    pub fn has_live_registers(&self) -> bool {
        let builds = self
            .program
            .texts
            .iter()
            .flat_map(|text| &text.view.builds.builds);
        builds
            .filter_map(|build| build.machine_code.as_ref())
            .any(|code| !code.disassembly.is_empty())
    }
}

/// For a front end that keeps a catalog up to date. `name` is for the log.
pub fn select_logged(catalog: &Catalog, interest: &Interest, name: &str) -> Selection {
    let selection = select(catalog, &interest.subject, &interest.choice);
    provenance::log(name, &selection);
    selection
}

/// The texts that a build could give a report's missing lines to: those that are in no report.
pub fn texts_for_reports(program: &Program) -> Vec<Assembly> {
    let own = program.texts.iter().filter(|text| text.module.is_none());
    own.map(|text| Assembly {
        document: text.view.document.clone(),
        options: text.ptxas_options(),
    })
    .collect()
}

fn load(loader: &mut CatalogLoader, given: &Path, choice: &Choice) -> Result<Selection> {
    let selection = loader.load(given, choice)?;
    provenance::log(&given.display().to_string(), &selection);
    let has_code = !selection.texts.is_empty() || selection.source.is_some();
    if !has_code && files::has_source_name(given) {
        let is_cuda = given.extension().is_some_and(|it| it == "cu");
        let advice = compiled::status::why_none(&selection.code)
            .or_else(|| is_cuda.then(compiled::status::how_to_build))
            .map(|it| it + " ")
            .unwrap_or_default();
        bail!(
            "no profile has lines of {}. {advice}{HOW_TO_PROFILE}",
            given.display()
        );
    }
    Ok(selection)
}
