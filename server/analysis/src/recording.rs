//! One profile as it was read, with the texts that it measured.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use base::{SourceFile, is_named};
use parking_lot::Mutex;
use profiles::{KernelRecord, Profile, SimulatedGpu};
use ptx::Document;
use regex::Regex;
use ropey::Rope;

use super::reference::{Misfit, Reference};
use super::run::Run;
use super::saved::{Stamp, folder_of};

/// The sum of all launches, and those that were looked at last.
const KEPT_RUNS: usize = 4;

#[derive(Clone)]
pub struct Recording {
    pub path: Arc<Path>,
    pub stamp: Stamp,
    pub profile: Arc<Profile>,
    /// For a profile whose texts are on disk, by its measurements. They outlast a change of the
    /// files that held them.
    pub references: BTreeMap<usize, Result<Arc<Reference>, Misfit>>,
    /// The open source files that it names, by the path that the compiler recorded.
    pub sources: BTreeMap<String, LocatedSource>,
    derived: Arc<Derived>,
}

#[derive(Clone, PartialEq)]
pub struct LocatedSource {
    pub path: PathBuf,
    /// The text that was compiled. `None` if the file had changed before it was first read.
    pub text: Option<Rope>,
}

/// Worked out when first asked for. It depends on nothing but the profile and the key.
#[derive(Default)]
struct Derived {
    texts: OnceLock<Vec<Arc<Document>>>,
    source_files: OnceLock<Vec<Arc<SourceFile>>>,
    runs: Mutex<Vec<(Option<usize>, Arc<Run>)>>,
}

impl Recording {
    pub fn new(path: &Path, stamp: Stamp, profile: Profile) -> Self {
        Self {
            path: path.into(),
            stamp,
            profile: Arc::new(profile),
            references: Default::default(),
            sources: Default::default(),
            derived: Default::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    pub fn has_launches(&self) -> bool {
        self.profile
            .kernels
            .iter()
            .any(|record| record.launch.is_some())
    }

    /// The PTX that a report holds, with an item for each module.
    pub fn embedded_texts(&self) -> &[Arc<Document>] {
        self.derived.texts.get_or_init(|| {
            let texts = self
                .profile
                .modules
                .iter()
                .filter_map(|module| module.text.as_deref());
            texts.map(|text| Arc::new(Document::new(text))).collect()
        })
    }

    /// The source files with this name that the measured code was compiled from.
    pub fn sources_named(&self, name: &str) -> Vec<Arc<SourceFile>> {
        let embedded = self.derived.source_files.get_or_init(|| {
            let lines = self
                .profile
                .modules
                .iter()
                .flat_map(|module| &module.source_lines);
            let mut files = distinct(lines.flat_map(|line| &line.chain).map(|(file, _)| file));
            let records = self.profile.kernels.iter();
            for code in records.filter_map(KernelRecord::counted_instructions) {
                files.extend(code.source_files());
            }
            distinct(files.iter())
        });
        let modules = self
            .references
            .values()
            .flatten()
            .flat_map(|reference| reference.text.modules());
        let on_disk = modules.flat_map(|module| module.files.values());
        distinct(
            embedded
                .iter()
                .chain(on_disk)
                .filter(|file| is_named(&file.path, name)),
        )
    }

    /// The source text that a report has imported.
    pub fn imported(&self, file: &SourceFile) -> Option<Rope> {
        self.profile
            .sources
            .iter()
            .find(|(path, _)| *path == file.path)
            .map(|(_, text)| Rope::from_str(text))
    }

    /// Whether the lines that it quotes of a file stand in this text. Spaces and signs may have
    /// changed on their way through a table.
    pub fn has_quoted(&self, file: &SourceFile, text: &Rope) -> bool {
        let letters = |text: &str| text.replace(|it: char| !it.is_ascii_alphanumeric(), "");
        let mut quoted = self
            .profile
            .quoted_lines
            .iter()
            .filter(|it| *it.file == *file);
        quoted.all(|quoted| {
            let line = quoted.line.text_in(text);
            line.is_some_and(|line| letters(&line).starts_with(&letters(&quoted.text)))
        })
    }

    /// `None` sums all launches.
    pub fn report_run(&self, launch: Option<usize>) -> Arc<Run> {
        let make = || {
            Run::of_report(
                self.path.clone(),
                self.profile.clone(),
                self.embedded_texts(),
                launch,
            )
        };
        self.run(launch, |_| true, make)
    }

    pub fn simulated_run(
        &self,
        references: Vec<Arc<Reference>>,
        gpu: Option<SimulatedGpu>,
    ) -> Arc<Run> {
        let identities: Vec<_> = references
            .iter()
            .map(|reference| reference.identity())
            .collect();
        let wanted_gpu = gpu.clone();
        let is_same = |run: &Run| {
            run.gpu == wanted_gpu
                && run
                    .references
                    .iter()
                    .map(|it| it.identity())
                    .eq(identities.iter().copied())
        };
        self.run(None, is_same, || {
            Run::of_simulation(self.path.clone(), self.profile.clone(), references, gpu)
        })
    }

    fn run(
        &self,
        launch: Option<usize>,
        is_same: impl Fn(&Run) -> bool,
        make: impl FnOnce() -> Run,
    ) -> Arc<Run> {
        let mut runs = self.derived.runs.lock();
        let known = runs
            .extract_if(.., |(own, _)| *own == launch)
            .last()
            .map(|(_, run)| run);
        let run = known
            .filter(|run| is_same(run))
            .unwrap_or_else(|| Arc::new(make()));
        runs.insert(0, (launch, run.clone()));
        runs.truncate(KEPT_RUNS);
        run
    }
}

fn distinct<'a>(files: impl Iterator<Item = &'a Arc<SourceFile>>) -> Vec<Arc<SourceFile>> {
    let by_path: BTreeMap<_, _> = files.map(|file| (&file.path, file)).collect();
    by_path.into_values().cloned().collect()
}

/// GPGPU-Sim 3 names `_N.ptx` in its stats, and writes `_cuobjdump_M.ptx`.
pub fn has_numbered_name(path: &Path) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^_(cuobjdump_)?[0-9]+\.ptx$").unwrap());
    NAME.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// Whether the simulator wrote it, as `app.2.sm_70.ptx`. It writes one per architecture, and runs
/// only one of them.
pub fn is_extracted(path: &Path) -> bool {
    static ENDING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.[0-9]+\.sm_[0-9]+[a-z]?\.ptx$").unwrap());
    has_numbered_name(path) || ENDING.is_match(&path.to_string_lossy())
}

/// Editors differ in line ends, the byte order mark and the last newline.
pub fn is_same_text(a: &Rope, b: &Rope) -> bool {
    fn plain(text: &Rope) -> impl Iterator<Item = char> {
        let blank_end = text
            .chars_at(text.len_chars())
            .reversed()
            .take_while(|c| c.is_whitespace())
            .count();
        text.chars()
            .take(text.len_chars() - blank_end)
            .filter(|c| !matches!(c, '\r' | '\u{feff}'))
    }
    plain(a).eq(plain(b))
}
