//! PTX that was compiled from source files, as plain data: found in the workspace, built on
//! request, or cached by Triton.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use base::{Arch, Line};
use model::predict;
use ptx::{Document, Statement};
use source::{Definition, cuda, python};

use super::attribution::Attribution;
use super::local_build::LocalBuilds;
use super::saved::Stamp;

/// How a build's failure starts if its compiler is missing.
pub const NO_COMPILER: &str = "there is no compiler";

/// All that the catalog holds for one source file.
#[derive(Clone, Default, PartialEq)]
pub struct SourceCode {
    /// The builds first, then the newest.
    pub compilations: Vec<Arc<Compilation>>,
    /// The file as it is on disk.
    pub saved: Option<Arc<SavedSource>>,
    /// The cache's entries that were left unread, since there are so many newer ones.
    pub unread_entries: usize,
    pub build: BuildState,
}

#[derive(Clone)]
pub struct Compilation {
    /// The PTX file. For a build, which has none, the compiled file with `.ptx` added.
    pub path: PathBuf,
    pub stamp: Stamp,
    pub document: Arc<Document>,
    pub maker: Maker,
    /// The project's files that went into it, as they were when it was first seen.
    pub sources: Vec<CompiledSource>,
    /// The outlines of `sources`, in their order.
    pub unit: Arc<cuda::Unit>,
    /// The ptxas beside the compiler that made it.
    pub ptxas: Option<PathBuf>,
    pub ptxas_options: Vec<String>,
    /// What the local ptxas made of it, once it has run.
    pub builds: Option<LocalBuilds>,
    /// A hash of the options that it ran with.
    pub assembled_with: Option<u64>,
    pub predictions: Arc<predict::Cache>,
}

#[derive(Clone)]
pub enum Maker {
    /// The project's own build left it in the workspace.
    Project,
    /// With the compiler's name.
    Build(String),
    Triton(Configuration),
    /// Another of Python's kernel languages.
    Cache(CacheEntry),
}

#[derive(Clone)]
pub struct CacheEntry {
    pub language: &'static python::languages::Language,
    /// By the kernels' symbols, as far as it records them.
    pub launches: Vec<(String, cuda::Launch)>,
    /// Its source is older than it is, or has the lines that it quotes.
    pub fits_source: bool,
    /// The lines of the source that it quotes, without their numbers.
    pub quoted: String,
    /// Where it has one to itself.
    pub folder: Option<PathBuf>,
}

/// One entry of Triton's cache.
#[derive(Clone, Default)]
pub struct Configuration {
    pub warps: Option<u32>,
    pub stages: Option<u32>,
    pub specialisation: Specialisation,
    /// From its metadata and its machine code.
    pub records: Vec<Attribution>,
    /// The names of the PTX's parameters, where the cache has them.
    pub parameters: Option<Vec<String>>,
    /// How many parameters Triton adds after the function's own.
    pub added_parameters: usize,
    /// The `.loc` positions in the Python file, in order.
    pub positions: Arc<[python::Position]>,
}

/// What Triton's intermediate form tells of the arguments that it compiled for. Empty without one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Specialisation {
    /// M, N and K of its first matrix product, or else the shape of its largest tensor.
    pub tile: Vec<u64>,
    /// What its pointers point to, each type once.
    pub element_types: Vec<String>,
    /// How many parameters are known to be multiples of 16.
    pub aligned_parameters: Option<usize>,
}

#[derive(Clone)]
pub struct CompiledSource {
    pub file: Arc<SavedSource>,
    /// How the PTX's `.file` directives spell it. Empty for a file that left no code.
    pub recorded: Vec<String>,
}

pub struct SavedSource {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub text: String,
    /// Made when first needed.
    pub outline: OnceLock<Outline>,
}

pub enum Outline {
    Cuda(Arc<cuda::Outline>),
    Python(python::Outline),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct BuildState {
    pub is_on: bool,
    pub is_running: bool,
    /// The compiler's first message, or why it could not be run.
    pub failure: Option<String>,
    /// Those that the project builds the file for.
    pub architectures: Vec<Arch>,
}

/// How far figures can be trusted for the file as it is saved. The better first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Current,
    /// A Python file was saved since. The function's layout is the same, so probably its text is.
    Unconfirmed,
    /// A file was saved since, and no build of that has succeeded.
    Old,
}

/// A compilation that the selection shows for a source file.
pub struct Compiled {
    pub compilation: Arc<Compilation>,
    /// The file as it was compiled.
    pub source: CompiledSource,
    pub freshness: Freshness,
    /// The entries that it speaks for.
    pub kernels: Vec<CompiledKernel>,
}

pub struct CompiledKernel {
    pub symbol: Arc<str>,
    /// `None` for a kernel that is written in another file, or by a macro.
    pub definition: Option<Definition>,
}

/// What the source says of a kernel.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Declared {
    /// Where the `ptx-lsp:` comment stands, and what it says, with its parameters as indexes.
    pub comment: Option<(String, crate::kernel::AssumedLaunch)>,
    /// Empty where they cannot be paired with the PTX's.
    pub parameter_names: Vec<String>,
    pub launches: cuda::Launches,
    pub arrays: Vec<cuda::SharedArray>,
    pub division_lines: Vec<base::Line>,
    pub fields: model::launch::Fields,
}

/// What the selection says of a source file beside its PTX.
#[derive(Clone, Default)]
pub struct CodeReport {
    /// `None` for a file that can have no kernels, or where none are looked for.
    pub saved: Option<Arc<SavedSource>>,
    pub gaps: Vec<Gap>,
    /// Those that the project builds for, or that are at hand.
    pub architectures: Vec<Arch>,
    pub build: BuildState,
}

/// What a source file has no figures from, and why.
#[derive(Debug, Clone, PartialEq)]
pub enum Gap {
    /// This PTX file, and the source file that was saved after it.
    OlderPtx(PathBuf, PathBuf),
    /// The cache has only entries of another text of this function.
    OtherText(String),
    /// The same, of another language's cache. With the entry's folder, if it has one.
    OlderEntry(&'static python::languages::Language, Option<PathBuf>),
    UnreadEntries(usize),
    /// The parser gave up on the file.
    ParseTimedOut,
    /// Where a `ptx-lsp:` comment stands, and what is wrong with it.
    BadComment(String, String),
}

impl BuildState {
    /// The one failure that is worth more than the status, since no edit will mend it.
    pub fn missing_compiler(&self) -> Option<&str> {
        self.failure
            .as_deref()
            .filter(|failure| failure.starts_with(NO_COMPILER))
    }
}

impl Configuration {
    pub fn shared_bytes(&self) -> Option<u64> {
        let mut records = self.records.iter();
        records.find_map(|it| it.record.facts.resources.dynamic_shared_bytes)
    }
}

impl Compilation {
    pub fn configuration(&self) -> Option<&Configuration> {
        match &self.maker {
            Maker::Triton(configuration) => Some(configuration),
            _ => None,
        }
    }

    pub fn cache_entry(&self) -> Option<&CacheEntry> {
        match &self.maker {
            Maker::Cache(entry) => Some(entry),
            _ => None,
        }
    }

    pub fn is_built(&self) -> bool {
        matches!(self.maker, Maker::Build(_))
    }

    pub fn is_for(&self, architecture: Option<Arch>) -> bool {
        architecture
            .zip(self.architecture())
            .is_some_and(|(wanted, own)| wanted.is_same_gpu(own))
    }

    pub fn architecture(&self) -> Option<Arch> {
        self.document.modules().first()?.target
    }
}

impl SavedSource {
    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    }

    pub fn is_cuda(&self) -> bool {
        let has_device_code = || {
            ["__global__", "__device__"]
                .iter()
                .any(|word| self.text.contains(word))
        };
        // Its kernels may all be in headers.
        let launches = || self.text.split("<<<").skip(1).any(ends_a_launch);
        self.has_extension("cu")
            || self.has_extension("cuh")
            || self.is_like_c() && (has_device_code() || launches())
    }

    /// Plain C and C++ are not worth a search for PTX. Other languages have compilers that write
    /// some.
    pub fn may_have_kernels(&self) -> bool {
        self.is_cuda() || !self.is_like_c()
    }

    /// False for a file that has not been parsed yet.
    pub fn has_timed_out(&self) -> bool {
        match self.outline.get() {
            Some(Outline::Cuda(outline)) => outline.has_timed_out,
            Some(Outline::Python(outline)) => outline.has_timed_out,
            None => false,
        }
    }

    pub fn cuda(&self) -> Option<&Arc<cuda::Outline>> {
        match self.outline() {
            Outline::Cuda(outline) => Some(outline),
            Outline::Python(_) => None,
        }
    }

    pub fn python(&self) -> Option<&python::Outline> {
        match self.outline() {
            Outline::Python(outline) => Some(outline),
            Outline::Cuda(_) => None,
        }
    }

    fn is_like_c(&self) -> bool {
        [
            "cu", "cuh", "h", "hh", "hpp", "inl", "c", "cc", "cpp", "cxx",
        ]
        .iter()
        .any(|it| self.has_extension(it))
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| match self.has_extension("py") {
            true => Outline::Python(python::Outline::new(&self.text)),
            false => Outline::Cuda(Arc::new(cuda::Outline::new(if self.is_like_c() {
                &self.text
            } else {
                ""
            }))),
        })
    }

    pub fn definitions(&self) -> Vec<&Definition> {
        match self.outline() {
            Outline::Cuda(outline) => outline.kernels.iter().collect(),
            Outline::Python(outline) => outline
                .functions
                .iter()
                .map(|function| &function.definition)
                .chain(outline.kernels.iter().map(|kernel| &kernel.definition))
                .collect(),
        }
    }
}

impl CompiledSource {
    /// The lines of this file that a statement came from, the innermost first.
    pub fn lines_of(&self, statement: &Statement) -> Vec<Line> {
        let mut lines = Vec::new();
        for (file, line) in statement.source() {
            lines.extend(
                (self.recorded.contains(&file.path) && !lines.contains(&line)).then_some(line),
            );
        }
        lines
    }
}

impl Compiled {
    pub fn kernel(&self, symbol: &str) -> Option<&CompiledKernel> {
        self.kernels.iter().find(|kernel| &*kernel.symbol == symbol)
    }
}

/// The loader makes a new one for each change, so these compare by identity.
impl PartialEq for Compilation {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl PartialEq for SavedSource {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.stamp) == (&other.path, other.stamp)
            && self.has_timed_out() == other.has_timed_out()
    }
}

/// For the text after a `<<<`, which also stands in comments and in a merge's markers.
fn ends_a_launch(text: &str) -> bool {
    let statement = text.split(';').next().unwrap_or_default();
    let arguments = statement.split_once(">>>").map(|(_, rest)| rest);
    arguments.is_some_and(|it| it.trim_start().starts_with('('))
}
