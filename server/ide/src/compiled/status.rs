//! Where a source file's PTX is from, or why it has none and how to get some.

use analysis::compilation::{CodeReport, Compilation, Freshness, Gap, Maker, SavedSource};
use base::Arch;
use serde::Serialize;

use super::super::program::Program;
use super::super::{provenance, words};

const NO_INSTANCE: &str =
    "No compiled kernel has code of this file. A template has none until it is used.";
const HOW_TO_CACHE: &str =
    "Triton's cache has no kernel of this file. Run it once, with the same TRITON_CACHE_DIR.";

/// The `build` field of a status.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BuildItem {
    pub state: BuildPhase,
    /// The compiler's first error.
    pub message: Option<String>,
    /// The one that is shown.
    pub architecture: Option<Arch>,
    /// Those that the project builds for, or that are at hand.
    pub architectures: Vec<Arch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildPhase {
    /// It is CUDA, which `build.enabled` would compile.
    Off,
    Running,
    Failed,
    Done,
    /// It is compiled by others, as Triton's kernels are.
    Elsewhere,
}

impl BuildItem {
    /// `None` for a file without GPU code.
    pub fn new(program: &Program) -> Option<Self> {
        let CodeReport {
            saved,
            build,
            architectures,
            ..
        } = &program.code;
        let state = match saved.as_ref()? {
            _ if build.is_running => BuildPhase::Running,
            _ if build.failure.is_some() => BuildPhase::Failed,
            _ if build.is_on => BuildPhase::Done,
            saved if saved.is_cuda() => BuildPhase::Off,
            _ if architectures.is_empty() => return None,
            _ => BuildPhase::Elsewhere,
        };
        let architecture = compilations(program).find_map(Compilation::architecture);
        Some(Self {
            state,
            message: build.failure.clone(),
            architecture,
            architectures: architectures.clone(),
        })
    }
}

/// Whole sentences. `None` if there is nothing to say of compiled code.
pub fn summary(program: &Program) -> Option<String> {
    let build = &program.code.build;
    let shown = compilations(program).next();
    let has_old = program
        .texts
        .iter()
        .flat_map(|text| &text.compiled)
        .any(|it| it.freshness == Freshness::Old);
    let old = if has_old {
        " The hints are those of the last build."
    } else {
        ""
    };
    Some(match (&build.failure, shown) {
        _ if build.is_running => format!("Compiling.{old}"),
        (Some(failure), _) => format!("The build failed: {}.{old}", brief(failure)),
        (None, Some(compilation)) if compilation.configuration().is_some() => {
            let count = words::counted(compilations(program).count() as u64, "configuration");
            format!("Predicted from {count} in Triton's cache.")
        }
        (None, Some(compilation)) => format!("Predicted from {}.", origin(compilation)),
        (None, None) => return why_none(&program.code),
    })
}

/// Without the folders of its file, which would fill a status bar.
fn brief(failure: &str) -> &str {
    let folders = source::CompilerError::parse(failure)
        .map_or(0, |it| it.file.len() - base::file_name(it.file).len());
    failure[folders..].trim_end_matches('.')
}

/// For a file that has no PTX.
pub fn why_none(
    CodeReport {
        saved, build, gaps, ..
    }: &CodeReport,
) -> Option<String> {
    let saved = saved.as_ref()?;
    Some(match gaps.first() {
        Some(first) => gap(first),
        None if build.is_on => NO_INSTANCE.into(),
        None if saved.is_cuda() => how_to_build(),
        None if saved.python()?.functions.is_empty() => recipe(saved)?,
        None => HOW_TO_CACHE.into(),
    })
}

pub fn how_to_build() -> String {
    format!(
        "For predictions, compile it with {}, or with nvcc -ptx -lineinfo.",
        base::Control::Build
    )
}

fn recipe(saved: &SavedSource) -> Option<String> {
    if !saved.has_extension("py") {
        return None;
    }
    let language = *source::python::languages::imported_by(&saved.text).first()?;
    let name = words::printable(&provenance::file_name(&saved.path));
    Some(format!(
        "No code of this file was found. To get it from {}, {}.",
        language.title,
        language.recipe.replace("FILE", &name)
    ))
}

pub fn gap(gap: &Gap) -> String {
    match gap {
        Gap::OlderPtx(ptx, source) if source.extension().is_some_and(|it| it == "py") => format!(
            "{} is older than {}. Run it again.",
            provenance::file_name(ptx),
            provenance::file_name(source)
        ),
        Gap::OlderPtx(ptx, source) => {
            let ptx = provenance::file_name(ptx);
            let source = provenance::file_name(source);
            format!(
                "{ptx} is older than {source}. Compile it again, or let {} do that.",
                base::Control::Build
            )
        }
        Gap::OtherText(function) => {
            format!("Triton's cache has {function} only as it was before an edit. Run it again.")
        }
        Gap::OlderEntry(language, folder) => {
            let title = language.title;
            let mut text = format!(
                "{title}'s cache has code of this file only as it was before an edit. Run it again."
            );
            // It may not count a move of the kernel's lines as a change.
            if let Some(folder) = folder {
                let folder = words::printable(&folder.display().to_string());
                text += &format!(" If that compiles nothing, first remove {folder}.");
            }
            text
        }
        Gap::UnreadEntries(count) => {
            format!("{count} older entries of Triton's cache are left out.")
        }
        Gap::ParseTimedOut => {
            "Parsing the file took too long, so its kernels and launches are not known.".into()
        }
        Gap::BadComment(place, mistake) => {
            format!("The ptx-lsp comment at {place} is not applied: {mistake}.")
        }
    }
}

/// As in `a build by nvcc for sm_90`.
pub fn origin(compilation: &Compilation) -> String {
    let architecture = compilation
        .architecture()
        .map(|arch| format!(" for {arch}"))
        .unwrap_or_default();
    match &compilation.maker {
        Maker::Project => format!("{}{architecture}", provenance::file_name(&compilation.path)),
        Maker::Build(compiler) => format!("a build by {compiler}{architecture}"),
        Maker::Cache(entry) => format!("{}'s cache{architecture}", entry.language.title),
        Maker::Triton(_) => format!("Triton's cache{architecture}"),
    }
}

fn compilations(program: &Program) -> impl Iterator<Item = &Compilation> {
    program
        .texts
        .iter()
        .flat_map(|text| &text.compiled)
        .map(|compiled| &*compiled.compilation)
}
