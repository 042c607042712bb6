//! All that one file stands for: the PTX texts of its selection, and the kernels that are in no
//! text.

use std::path::PathBuf;
use std::sync::Arc;

use analysis::attribution::Attribution;
use analysis::compilation::{CodeReport, Compiled};
use analysis::estimate::Outcome;
use analysis::evidence::{Candidate, Evidence, Problem};
use analysis::kernel::Kernel;
use analysis::local_build::LocalBuilds;
use analysis::measurement::{Context, Measurement};
use analysis::recording::Recording;
use analysis::run::total;
use analysis::selection::machine_code::MachineKernel;
use analysis::selection::{KernelTime, SelectedText, Selection, SourceMatch};
use anyhow::{Result, anyhow};
use base::{Line, SourceFile, names};
use model::predict;
use profiles::{KernelRecord, ReferenceText, Row};
use ptx::Function;
use rustc_hash::FxHashMap;
use workspace::{PendingAssembly, cuda};

use super::advice::of_kernel;
use super::items::{self, KernelItem, LineItem, ProfileItem};
use super::progress::Progress;
use super::view::Version;
use super::{Settings, View, configuration_labels};

#[derive(Clone)]
pub struct Program {
    /// The file itself, or the PTX that was measured.
    pub texts: Vec<Text>,
    /// The profiles that bring their own texts, or none.
    pub profiles: Vec<Candidate>,
    /// Their kernels that are in no text.
    pub loose_kernels: Vec<Arc<Kernel>>,
    /// For a source file that some profile names.
    pub source: Option<SourceMatch>,
    pub code: CodeReport,
    pub times: Vec<KernelTime>,
    pub problems: Vec<Problem>,
    pub settings: Arc<Settings>,
    pub progress: Progress,
}

#[derive(Clone)]
pub struct Text {
    /// As the user gave it, or as `extract` names it.
    pub name: PathBuf,
    pub view: Arc<View>,
    /// Index into the report's modules, for an embedded text.
    pub module: Option<usize>,
    /// For PTX that speaks for a source file in place of a run.
    pub compiled: Option<Arc<Compiled>>,
    /// Which of Triton's configurations that is, as in `tile 64×64×32, 8 warps`.
    pub configuration: Option<String>,
}

impl Program {
    pub fn new(selection: Selection, settings: &Arc<Settings>) -> Self {
        let Selection {
            texts,
            profiles,
            loose_kernels,
            source,
            code,
            times,
            mut problems,
        } = selection;
        if problems.is_empty() {
            problems.extend(
                texts
                    .iter()
                    .take(1)
                    .flat_map(|text| text.evidence.problems.clone()),
            );
        }
        let gpu = profiles
            .iter()
            .find_map(|candidate| candidate.recording.profile.simulated_gpu.as_ref());
        let kernel = |records: Vec<Attribution>| {
            Arc::new(Kernel::new(
                records[0].record.name.as_str().into(),
                None,
                &records,
                &settings.assumptions(),
                gpu,
            ))
        };
        let loose_kernels = loose_kernels
            .into_iter()
            .map(kernel)
            .filter(|kernel| kernel.other_archs.is_empty())
            .collect();
        let compiled: Vec<_> = texts.iter().map(|it| it.compiled.as_deref()).collect();
        let labels = configuration_labels::labels(&compiled);
        // A binary has much the same PTX for each of its architectures.
        let predictions = Arc::default();
        let text = |(selected, configuration)| Text {
            configuration,
            ..Text::new(selected, settings, &predictions)
        };
        Self {
            texts: texts.into_iter().zip(labels).map(text).collect(),
            profiles,
            loose_kernels,
            source,
            code,
            times,
            problems,
            settings: settings.clone(),
            progress: Progress::default(),
        }
    }

    /// Of one text, as an editor has it.
    pub fn of_view(view: Arc<View>) -> Self {
        let mut program = Self::new(Selection::default(), &view.settings);
        program.texts.push(Text {
            name: PathBuf::new(),
            view,
            module: None,
            compiled: None,
            configuration: None,
        });
        program
    }

    pub fn views(&self) -> Vec<&View> {
        self.texts.iter().map(|text| &*text.view).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&View, &Function)> {
        let texts = self.texts.iter();
        texts.flat_map(|text| text.entries().map(|entry| (&*text.view, entry)))
    }

    /// The measured kernels that have source lines and no PTX, each from the best report.
    pub fn kernels_without_ptx(&self) -> Vec<MachineKernel> {
        let mut kernels: Vec<MachineKernel> = Vec::new();
        for candidate in self.profiles.iter().filter(|it| it.is_used) {
            let is_new = |record: &KernelRecord| {
                let is_its_record = |it: &MachineKernel| it.record.name == record.name;
                record.has_only_source_lines()
                    && !kernels.iter().any(is_its_record)
                    && self.loose_kernels.iter().any(|it| *it.name == record.name)
            };
            let added = MachineKernel::all(candidate, is_new);
            kernels.extend(added);
        }
        kernels
    }

    /// That of the report which has imported a source file, or else the first.
    pub fn evidence_for(&self, file: &SourceFile) -> Arc<Evidence> {
        let of_texts = self.texts.iter().map(|text| text.view.evidence.clone());
        let mut all: Vec<_> = of_texts.collect();
        all.push(Arc::new(Evidence {
            candidates: self.profiles.clone(),
            ..Evidence::default()
        }));
        let has_copy = |evidence: &Arc<Evidence>| {
            let mut candidates = evidence.candidates.iter();
            candidates.any(|it| it.recording.imported(file).is_some())
        };
        all.swap_remove(all.iter().position(has_copy).unwrap_or(0))
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        let of_files = self.texts.iter().filter(|text| text.module.is_none());
        self.profiles
            .iter()
            .chain(of_files.flat_map(|text| &text.view.evidence.candidates))
    }

    /// The rows of stats that were given without their PTX.
    pub fn loose_lines(&self) -> impl Iterator<Item = LineItem> {
        let recordings = self.profiles.iter().map(|candidate| &*candidate.recording);
        recordings
            .filter(|it| it.profile.reference_text == ReferenceText::OnDisk)
            .flat_map(rows_without_text)
    }

    /// Those whose model is a dry run's.
    pub fn estimated_kernels(&self) -> Vec<Arc<Kernel>> {
        let is_dry = |outcome: &Outcome| outcome.as_ref().is_ok_and(|model| !model.is_measured());
        let mut kernels = Vec::new();
        for (view, entry) in self.entries() {
            if view.estimates.of(&view.document, entry).is_some_and(is_dry) {
                kernels.push(Arc::new(view.kernel(entry)));
            }
        }
        let loose = self.loose_kernels.iter();
        kernels.extend(
            loose
                .filter(|it| it.estimate.as_ref().is_some_and(is_dry))
                .cloned(),
        );
        kernels
    }

    /// The runs of ptxas that compiled PTX still waits for.
    pub fn pending_assemblies(&self) -> Vec<PendingAssembly> {
        let pending = |text: &Text| {
            let compilation = &text.compiled.as_ref()?.compilation;
            let depth = text.depth_among(self.texts.len());
            PendingAssembly::new(compilation, text.ptxas_options(), depth)
        };
        let texts = self
            .texts
            .iter()
            .filter(|it| it.view.settings.ptxas.enabled);
        texts.filter_map(pending).collect()
    }

    pub fn profile_items(&self) -> Vec<ProfileItem> {
        self.candidates().map(ProfileItem::new).collect()
    }

    /// The symbol that the user means.
    pub fn find_kernel(&self, wanted: &str) -> Result<String> {
        let entries = self
            .texts
            .iter()
            .flat_map(Text::entries)
            .map(|entry| &*entry.name);
        let names = entries.chain(self.loose_kernels.iter().map(|kernel| &*kernel.name));
        analysis::names::find_kernel(names, wanted)
            .map(String::from)
            .map_err(|problem| anyhow!(problem))
    }

    /// All kernels or those of one name, the slowest first.
    pub fn kernel_items(&self, name: Option<&str>) -> Vec<KernelItem> {
        self.each_kernel_item(name).collect()
    }

    /// The same, one at a time: a library has tens of thousands, with each name once for every
    /// architecture.
    pub fn each_kernel_item(&self, name: Option<&str>) -> impl Iterator<Item = KernelItem> {
        enum Found<'a> {
            InText(Box<KernelItem>),
            Loose(&'a Kernel),
        }
        let is_wanted = |own: &str| name.is_none_or(|name| name == own);
        let mut all: Vec<_> = self
            .in_texts(&is_wanted)
            .into_iter()
            .map(|it| Found::InText(judged(it).into()))
            .collect();
        all.extend(
            self.loose_kernels
                .iter()
                .filter(|it| is_wanted(&it.name))
                .map(|it| Found::Loose(it)),
        );
        all.sort_by_cached_key(|found| match found {
            Found::InText(item) => item.rank(),
            Found::Loose(kernel) => items::rank(kernel, None, None),
        });
        let mut names = FxHashMap::default();
        all.into_iter().map(move |found| match found {
            Found::InText(item) => *item,
            Found::Loose(kernel) => {
                let shown = names
                    .entry(&kernel.name)
                    .or_insert_with(|| items::shown_names(&kernel.name));
                judged(Version {
                    item: KernelItem::named(shown.clone(), kernel.clone()),
                    code: None,
                })
            }
        })
    }

    /// The kernels with their code, where there is some.
    pub fn versions(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Version> {
        let mut versions = self.in_texts(&is_wanted);
        let loose = self
            .loose_kernels
            .iter()
            .filter(|kernel| is_wanted(&kernel.name));
        versions.extend(loose.map(|kernel| Version {
            item: KernelItem::new(Kernel::clone(kernel)),
            code: None,
        }));
        versions
    }

    /// `None` unless exactly one kernel of the file has the symbol's name.
    fn line_in_saved_source(&self, symbol: &str) -> Option<Line> {
        let name = names::unqualified_name(symbol);
        let mut definitions = self.code.saved.as_ref()?.definitions();
        definitions.retain(|definition| definition.name == name);
        match definitions[..] {
            [only] => Some(only.name_line),
            _ => None,
        }
    }

    fn in_texts(&self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Version> {
        let mut versions = Vec::new();
        for text @ Text { view, .. } in &self.texts {
            for item in items::kernels(view, |entry| is_wanted(&entry.name) && text.shows(entry)) {
                let is_on_its_line =
                    |it: &&Function| Some(view.document.line_at(it.name_range.start)) == item.line;
                let entry = view
                    .document
                    .functions_named(&item.name)
                    .find(is_on_its_line);
                let item = match &text.compiled {
                    Some(compiled) => KernelItem {
                        configuration: text.configuration.clone(),
                        ..item.in_source(compiled)
                    },
                    None if self.source.is_some() => KernelItem {
                        line: self.line_in_saved_source(&item.name),
                        ..item
                    },
                    None => item,
                };
                versions.push(Version {
                    code: entry.map(|entry| (view.clone(), entry.clone())),
                    item,
                });
            }
        }
        versions
    }
}

impl Text {
    fn new(
        SelectedText {
            name,
            document,
            evidence,
            module,
            compiled,
        }: SelectedText,
        settings: &Arc<Settings>,
        predictions: &Arc<predict::Cache>,
    ) -> Self {
        let mut view = View::new(document, evidence, settings.clone());
        view.predictions = predictions.clone();
        if let Some(compilation) = compiled.as_ref().map(|it| &it.compilation) {
            let awaited = LocalBuilds {
                is_running: true,
                ..LocalBuilds::default()
            };
            let builds = settings
                .ptxas
                .enabled
                .then(|| compilation.builds.clone().unwrap_or(awaited));
            view.builds = builds.unwrap_or_default();
            view.predictions = compilation.predictions.clone();
        }
        Self {
            name,
            view: Arc::new(view),
            module,
            compiled,
            configuration: None,
        }
    }

    /// With the ptxas and the flags of the project's own build, unless a setting names a ptxas.
    pub fn ptxas_options(&self) -> cuda::Options {
        let mut options = self.view.settings.ptxas_options();
        if let Some(compiled) = &self.compiled {
            options.flags = compiled.compilation.ptxas_options.clone();
            options.path = options.path.or(compiled.compilation.ptxas.clone());
        }
        options
    }

    /// How far its build goes in a program of so many texts. Live registers take most of the time,
    /// so of an autotuner's many configurations only those get them that may spill.
    pub fn depth_among(&self, texts: usize) -> cuda::Depth {
        const MAX_TEXTS_WITH_LIVE_REGISTERS: usize = 4;
        let compiled = self.compiled.as_ref();
        let configuration = compiled.and_then(|it| it.compilation.configuration());
        let mut records = configuration.iter().flat_map(|it| &it.records);
        let spills_nothing =
            records.any(|it| it.record.facts.resources.spill_store_bytes == Some(0));
        let is_asked = self.view.settings.hints.live_registers;
        if spills_nothing && !is_asked && texts > MAX_TEXTS_WITH_LIVE_REGISTERS {
            cuda::Depth::Resources
        } else {
            cuda::Depth::MachineCode
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Function> {
        self.view.entries().filter(|entry| self.shows(entry))
    }

    /// A report's text also holds kernels that were not launched, and a compiled one those of other
    /// files.
    fn shows(&self, entry: &Function) -> bool {
        self.module.is_none() && self.compiled.is_none()
            || self.view.evidence.kernels.contains_key(&entry.name)
    }
}

/// With the count of its accesses. Judging all kernels of a very large text would take seconds.
fn judged(Version { mut item, code }: Version) -> KernelItem {
    const MAX_STATEMENTS: usize = 100_000;
    let code = code.as_ref().map(|(view, entry)| (&**view, entry));
    let is_quick = code.is_some_and(|(view, _)| view.document.statement_count() <= MAX_STATEMENTS);
    if is_quick || item.kernel.machine_code.is_some() || item.kernel.model().is_some() {
        item.set_coverage(of_kernel::coverage(&item.kernel, code).as_ref());
    }
    item
}

/// With no kernels known, a row's share is of the whole run.
fn rows_without_text(
    Recording { path, profile, .. }: &Recording,
) -> impl Iterator<Item = LineItem> {
    let rows = || {
        profile.measurements.iter().flat_map(|all| {
            all.rows
                .iter()
                .map(|row| (&profile.modules[all.module].name, row))
        })
    };
    let kernel_cost = total(rows().map(|(_, row)| row.cost));
    let item = move |(file, row): (&String, &Row)| {
        let context = Context {
            cost_unit: profile.cost_unit,
            path: path.clone(),
            kernel_cost,
            weight: 1.0,
        };
        let item = LineItem {
            file: Some(file.clone()),
            line: row.line,
            column: 1,
            ..LineItem::default()
        };
        item.with(Measurement::new(row, &[], None, context))
    };
    rows().map(item)
}
