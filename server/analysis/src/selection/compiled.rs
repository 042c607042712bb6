//! Which compiled PTX speaks for the kernels of a source file that no run has measured.

use std::sync::Arc;

use base::Arch;
use ptx::Function;
use rustc_hash::FxHashSet;
use source::cuda;

use super::{CodeChoice, SelectedText, Selection, cached, source_launch, triton};
use crate::compilation::{
    CodeReport, Compilation, Compiled, CompiledKernel, CompiledSource, Freshness, Gap, Maker,
    SavedSource, SourceCode,
};
use crate::evidence::Evidence;

/// `measured` are the kernels that a run of the present text speaks for.
pub fn add(
    selection: &mut Selection,
    code: &SourceCode,
    choice: &CodeChoice,
    measured: &FxHashSet<Arc<str>>,
) {
    let Some(saved) = &code.saved else { return };
    let architecture = choice.architecture;
    let mut gaps = Vec::new();
    if saved.definitions().is_empty() && saved.has_timed_out() {
        gaps.push(Gap::ParseTimedOut);
    }
    let mut shown = of_compilers(code, saved, architecture, &mut gaps);
    cached::add(&mut shown, code, saved, architecture, &mut gaps);
    shown.extend(triton::configurations(code, saved, architecture, &mut gaps));

    for mut compiled in shown {
        compiled
            .kernels
            .retain(|kernel| !measured.contains(&kernel.symbol));
        let kernels = source_launch::kernels(&compiled, saved, &mut gaps);
        let name = compiled.compilation.path.clone();
        let document = compiled.compilation.document.clone();
        let evidence = Arc::new(Evidence {
            kernels,
            ..Evidence::default()
        });
        let text = SelectedText {
            name,
            document,
            evidence,
            module: None,
            compiled: Some(Arc::new(compiled)),
        };
        if !text.evidence.kernels.is_empty() {
            selection.texts.push(text);
        }
    }
    let known = code.compilations.iter().filter_map(|it| it.architecture());
    let mut architectures: Vec<_> = code
        .build
        .architectures
        .iter()
        .cloned()
        .chain(known)
        .collect();
    architectures.sort();
    architectures.dedup();
    selection.code = CodeReport {
        saved: Some(saved.clone()),
        gaps,
        build: code.build.clone(),
        architectures,
    };
}

/// Each kernel is from one compilation: a current one, a build, the chosen architecture, and then
/// the newest.
fn of_compilers(
    code: &SourceCode,
    saved: &SavedSource,
    architecture: Option<Arch>,
    gaps: &mut Vec<Gap>,
) -> Vec<Compiled> {
    let mut usable = Vec::new();
    let mut outdated = Vec::new();
    let is_behind = code.build.is_running || code.build.failure.is_some();
    for compilation in code
        .compilations
        .iter()
        .filter(|it| matches!(it.maker, Maker::Project | Maker::Build(_)))
    {
        let Some(source) = compilation
            .sources
            .iter()
            .find(|source| source.file.path == saved.path)
        else {
            continue;
        };
        if !compilation.is_built()
            && let Some(newer) = newer_source(compilation, saved)
        {
            outdated.push(Gap::OlderPtx(compilation.path.clone(), newer.path.clone()));
            continue;
        }
        let freshness = if compilation.is_built() && is_behind {
            Freshness::Old
        } else {
            Freshness::Current
        };
        usable.push(Compiled {
            compilation: compilation.clone(),
            source: source.clone(),
            freshness,
            kernels: Vec::new(),
        });
    }
    usable.sort_by_key(|it| {
        (
            it.freshness,
            !it.compilation.is_built(),
            !it.compilation.is_for(architecture),
        )
    });
    let Some(best) = usable.first().map(|best| best.compilation.clone()) else {
        gaps.extend(outdated.into_iter().take(1));
        return Vec::new();
    };
    // A build has every kernel that the file has now.
    usable.retain(|it| {
        it.compilation.is_built() == best.is_built()
            && (best.is_built() || it.compilation.is_for(best.architecture()))
    });

    let mut taken = FxHashSet::default();
    for compiled in &mut usable {
        let entries = compiled
            .compilation
            .document
            .functions()
            .iter()
            .filter(|function| function.is_entry);
        let own =
            entries.filter_map(|entry| kernel_of(&compiled.compilation, &compiled.source, entry));
        compiled.kernels = own
            .filter(|kernel| taken.insert(kernel.symbol.clone()))
            .collect();
    }
    usable
}

/// A file that was saved after the PTX was written.
fn newer_source<'a>(
    compilation: &'a Compilation,
    saved: &'a SavedSource,
) -> Option<&'a SavedSource> {
    let mut files = compilation.sources.iter().map(|source| &*source.file);
    let has_changed = files
        .clone()
        .any(|file| file.path == saved.path && file.text != saved.text);
    has_changed
        .then_some(saved)
        .or_else(|| files.find(|file| file.stamp.modified > compilation.stamp.modified))
}

/// `None` for an entry that has no code of a header. A compiled file answers for all of its entries.
pub(super) fn kernel_of(
    compilation: &Compilation,
    source: &CompiledSource,
    entry: &Function,
) -> Option<CompiledKernel> {
    let instructions = || {
        compilation
            .document
            .statements(entry.statements.clone())
            .filter(|it| it.is_instruction())
    };
    let lines = || instructions().flat_map(|instruction| source.lines_of(&instruction));
    if let Some(outline) = source.file.python()
        && let Some(kernel) = lines().find_map(|line| outline.kernel_at(line))
    {
        // Few are ever launched, and their findings would repeat the kernel's own.
        return (!base::names::is_warps_derivative(&entry.name)).then(|| CompiledKernel {
            symbol: entry.name.clone(),
            definition: Some(kernel.definition.clone()),
        });
    }
    let name = cuda::bare_name(&entry.name);
    let mut namesakes = source.file.definitions();
    namesakes.retain(|definition| definition.name == name);
    // Overloads and specialisations share a name.
    let holding = |line| {
        namesakes
            .iter()
            .find(|definition| definition.lines.contains(&line))
    };
    let definition = if namesakes.is_empty() {
        None
    } else {
        lines().find_map(holding)
    };
    let is_compiled_file = source.file.has_extension("cu")
        || compilation.is_built() && compilation.sources[0].file.path == source.file.path;
    let has_code = definition.is_some() || is_compiled_file || lines().next().is_some();
    has_code.then(|| CompiledKernel {
        symbol: entry.name.clone(),
        definition: definition.copied().cloned(),
    })
}
