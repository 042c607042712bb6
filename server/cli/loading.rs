//! What `annotate`, `hot` and `kernels` share: reading the file, the notes, and the JSON around
//! their lines.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::catalog::folder_of;
use analysis::local_build::LocalBuild;
use anyhow::{Context, Result, anyhow, ensure};
use base::SourceFile;
use ide::completing::Effort;
use ide::launch_choice::check_arguments;
use ide::listings::Listings;
use ide::program::{Program, Text};
use ide::settings::Hints;
use ide::source::lines::{MeasuredText, SourceLines};
use ide::status::{HOW_TO_PROFILE, Status};
use ide::{Settings, View, compiled, provenance};
use profiles::{KernelRecord, ReferenceText};
use ptx::Function;
use ropey::Rope;
use serde_json::{Value, json};
use workspace::binaries::{self, Wanted};
use workspace::{CatalogLoader, files, sources};

use super::arguments::Options;
use super::{output, spinner};

pub struct Loaded {
    pub path: PathBuf,
    loader: RefCell<CatalogLoader>,
    pub program: Program,
    pub settings: Arc<Settings>,
    /// The symbol that `--kernel` means.
    pub kernel: Option<String>,
    embeds_any_source: bool,
}

impl Loaded {
    /// The workspace is the current folder.
    pub fn new(file: &Path, options: &Options, ptxas: Effort) -> Result<Self> {
        ensure!(
            !options.assumed.build || ptxas != Effort::Never,
            "--build runs nvcc, which --no-ptxas forbids"
        );
        spinner::around(file, |jobs| {
            let mut loader = CatalogLoader::new(jobs, Arc::default());
            loader.set_roots(dunce::canonicalize(".").ok().as_slice());
            loader.allow_nsys(ptxas != Effort::Never);
            let settings = options.assumed.settings(ptxas == Effort::Never);
            if binaries::is_binary(file) {
                let wanted = Wanted {
                    kernel: options.kernel.as_deref(),
                    arch: options.assumed.arch,
                };
                let read = loader.read_binary(&files::normal(file), &wanted);
                read.with_context(|| format!("cannot read {}", file.display()))?;
            }
            let mut program = Program::new(
                ide::loading::load(&mut loader, file, &options.choice())?,
                &settings,
            );
            if ptxas != Effort::Never
                && loader.start_line_builds(&ide::loading::texts_for_reports(&program))
            {
                loader.wait_for_jobs();
                program = Program::new(
                    ide::loading::load(&mut loader, file, &options.choice())?,
                    &settings,
                );
            }
            let kernel = options
                .kernel
                .as_ref()
                .map(|wanted| program.find_kernel(wanted));
            let kernel = kernel
                .transpose()
                .map_err(|problem| anyhow!("{}: {problem}", file.display()))?;
            let entries = program
                .texts
                .iter()
                .flat_map(|text| text.entries().map(|entry| (&*text.view, entry)));
            let wanted = entries
                .filter(|(_, entry)| kernel.as_ref().is_none_or(|kernel| **kernel == *entry.name));
            check_arguments(&settings.arguments, &wanted.collect::<Vec<_>>())
                .map_err(|problem| anyhow!("{}: --argument: {problem}", file.display()))?;
            ide::completing::complete(
                &mut program,
                |name| kernel.as_ref().is_none_or(|kernel| kernel == name),
                ptxas,
            );
            Ok(Self {
                embeds_any_source: options.embed_sources,
                path: files::normal(file),
                loader: loader.into(),
                program,
                settings,
                kernel,
            })
        })
    }

    pub fn wants(&self, kernel: &str) -> bool {
        self.kernel.as_ref().is_none_or(|wanted| wanted == kernel)
    }

    /// For the kernels that spill, or for `all`.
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
        ide::completing::add_live_registers(&mut self.program, |name| {
            self.kernel.as_ref().is_none_or(|wanted| wanted == name)
        });
        let has_text = |build: &Arc<LocalBuild>| {
            build
                .machine_code
                .as_ref()
                .is_some_and(|it| !it.disassembly.is_empty())
        };
        if all
            && !self
                .program
                .texts
                .iter()
                .any(|text| text.view.builds.builds.iter().any(has_text))
        {
            output::note(
                "live registers need a PTX file, ptxas and nvdisasm, and in a large file --kernel",
            );
        }
        self
    }

    /// With the machine code of the kernels that have source lines and no PTX.
    pub fn with_listed_sources(mut self) -> Result<Self> {
        let has_sources = |it: &KernelRecord| {
            it.wants_lines() && it.code.as_ref().is_some_and(|it| it.has_source_lines())
        };
        let listings = Listings::recorded(&self.program, has_sources, &self.settings, false)?;
        self.program.loose_kernels.retain(|loose| {
            listings
                .kernels
                .iter()
                .all(|it| it.record.name != *loose.name)
        });
        self.program
            .texts
            .extend(listings.kernels.into_iter().map(|kernel| kernel.text));
        Ok(self)
    }

    /// The name to show for a source file, and its text as it was compiled.
    pub fn source(&self, recorded: &SourceFile, text: &Text) -> (PathBuf, Option<Rope>) {
        let mut loader = self.loader.borrow_mut();
        let near = folder_of(&self.path);
        let mut found = sources::compiled(recorded, near, &text.view.evidence, &loader.catalog());
        if found.1.is_none() {
            loader.list_workspace(near);
            found = sources::compiled(recorded, near, &text.view.evidence, &loader.catalog());
        }
        (output::relative(&found.0).into(), found.1)
    }

    /// The figures on the source file that was given, as it is saved. `None` if it has none.
    pub fn source_lines(&self) -> Option<SourceLines> {
        let text = self.program.code.saved.as_ref()?.text.as_str().into();
        let kernel = self.kernel.as_deref();
        let measured = MeasuredText::new(&self.program, kernel);
        let lines = SourceLines::new(&self.program, measured.as_ref(), &text, kernel);
        let has_figures = !lines.instances.is_empty() || !lines.measured().rows().is_empty();
        has_figures.then_some(lines)
    }

    /// For a page that is passed on. A `.file` can name any file on the disk.
    pub fn source_to_embed(&self, recorded: &SourceFile, text: &Text) -> Option<Rope> {
        let recordings = || {
            text.view
                .evidence
                .candidates
                .iter()
                .map(|candidate| &candidate.recording)
        };
        if let Some(imported) = recordings().find_map(|recording| recording.imported(recorded)) {
            return Some(imported);
        }
        let (path, source) = self.source(recorded, text);
        let is_own = |path: &Path| {
            [Path::new("."), folder_of(&self.path)]
                .iter()
                .any(|folder| files::is_really_in(path, folder))
        };
        // A run keeps the text of the file that it found, which may be another.
        let mut located =
            recordings().filter_map(|recording| recording.sources.get(&recorded.path));
        source.filter(|_| {
            self.embeds_any_source || is_own(&path) && located.all(|it| is_own(&it.path))
        })
    }

    /// Each text with the one entry that was asked for, or with `None` for all of it.
    pub fn selection(&self) -> Vec<(&Text, Option<&Function>)> {
        let texts = self.program.texts.iter();
        match &self.kernel {
            None => texts.map(|text| (text, None)).collect(),
            Some(name) => texts
                .flat_map(|text| {
                    text.entries()
                        .filter(|e| *e.name == **name)
                        .map(move |e| (text, Some(e)))
                })
                .collect(),
        }
    }

    /// Says what is missing or doubtful. `wants_lines` adds how to get line data where there is
    /// none.
    pub fn print_notes(&self, wants_lines: bool) {
        self.program
            .problems
            .iter()
            .for_each(|problem| output::note(&provenance::problem(problem)));
        let has_compiled = self
            .program
            .texts
            .iter()
            .any(|text| text.compiled.is_some());
        compiled::status::summary(&self.program)
            .iter()
            .filter(|_| has_compiled)
            .for_each(|it| output::note(it));
        self.program
            .code
            .gaps
            .iter()
            .for_each(|gap| output::note(&compiled::status::gap(gap)));
        for text in &self.program.texts {
            // A stale run has a note of its own.
            if text.module.is_none()
                && text
                    .view
                    .joins
                    .first()
                    .is_some_and(|join| !join.run.is_stale())
            {
                output::note(&Status::new(&text.view.evidence).summary);
            }
        }
        for profile in self.program.profile_items() {
            let path = Path::new(&profile.path);
            for note in &profile.notes {
                output::note(&format!("{}: {note}", output::relative(path).display()));
            }
        }
        let profiles = || {
            self.program
                .candidates()
                .map(|candidate| &candidate.recording.profile)
        };
        // Stats without rows have a note of their own.
        let has_run = profiles()
            .any(|profile| profile.has_lines() || profile.reference_text == ReferenceText::OnDisk);
        let records = || profiles().flat_map(|profile| &profile.kernels);
        // A report can have lines and no samples to put on them.
        let lacks_samples =
            records().next().is_some() && records().all(|record| record.gaps.counts.is_some());
        if wants_lines && (lacks_samples || !has_run && !has_compiled) {
            let mut reasons = records().flat_map(|kernel| &kernel.notes);
            let lead = if has_run {
                "no line has a cost"
            } else {
                "no line is measured"
            };
            output::note(&format!(
                "{lead}. {}",
                reasons.next().map_or(HOW_TO_PROFILE, String::as_str)
            ));
        }
    }

    /// All of the JSON output but its lines.
    pub fn json(&self) -> Value {
        json!({"profiles": self.program.profile_items(), "kernels": self.program.kernel_items(self.kernel.as_deref())})
    }
}
