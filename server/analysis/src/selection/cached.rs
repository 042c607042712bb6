//! Which entries in the caches of Python's other kernel languages are of a file's present text.

use base::Arch;

use super::compiled::kernel_of;
use crate::compilation::{
    CacheEntry, Compiled, CompiledKernel, Freshness, Gap, SavedSource, SourceCode,
};

/// Adds the kernels that are not shown yet, each from its newest entry that fits.
pub fn add(
    shown: &mut Vec<Compiled>,
    code: &SourceCode,
    saved: &SavedSource,
    architecture: Option<Arch>,
    gaps: &mut Vec<Gap>,
) {
    let all = code.compilations.iter();
    let mut entries: Vec<_> = all.filter_map(|it| Some((it, it.cache_entry()?))).collect();
    entries.sort_by_key(|(compilation, _)| !compilation.is_for(architecture));
    let mut taken = Vec::new();
    for other in shown.iter() {
        taken.extend(
            other
                .kernels
                .iter()
                .map(|it| name_of(it, &other.source.file)),
        );
    }
    let mut refused = Vec::new();
    for (compilation, entry) in entries {
        let source = &compilation.sources[0];
        let gap = Gap::OlderEntry(entry.language, entry.folder.clone());
        if !entry.fits_source {
            refused.push((None, gap));
            continue;
        }
        let functions = compilation.document.functions().iter();
        let entries = functions.filter(|function| function.is_entry);
        let mut kernels = Vec::new();
        for kernel in entries.filter_map(|entry| kernel_of(compilation, source, entry)) {
            let name = name_of(&kernel, &source.file);
            if !is_unchanged(&kernel, entry, &source.file, saved) {
                refused.push((Some(name), gap.clone()));
            } else if !taken.contains(&name) {
                kernels.push(kernel);
            }
        }
        taken.extend(kernels.iter().map(|it| name_of(it, &source.file)));
        let is_current = source.file.stamp.modified <= compilation.stamp.modified
            && source.file.text == saved.text;
        shown.push(Compiled {
            compilation: compilation.clone(),
            source: source.clone(),
            freshness: if is_current {
                Freshness::Current
            } else {
                Freshness::Unconfirmed
            },
            kernels,
        });
    }
    // A cache keeps what was compiled before an edit, which is news only if nothing is newer.
    let is_missed = |(name, _): &(Option<String>, Gap)| match name {
        Some(name) => !taken.contains(name),
        None => taken.is_empty(),
    };
    gaps.extend(refused.into_iter().find(is_missed).map(|(_, gap)| gap));
}

/// Its symbol may hold a hash of its text, or be `main_kernel` for every kernel of a file.
fn name_of(kernel: &CompiledKernel, compiled: &SavedSource) -> String {
    let own = || {
        compiled
            .python()?
            .kernel_at(kernel.definition.as_ref()?.name_line)
    };
    own().map_or(kernel.symbol.to_string(), |it| it.path.clone())
}

fn is_unchanged(
    kernel: &CompiledKernel,
    entry: &CacheEntry,
    compiled: &SavedSource,
    saved: &SavedSource,
) -> bool {
    let of_definition = || {
        let old = compiled
            .python()?
            .kernel_at(kernel.definition.as_ref()?.name_line)?;
        let mut present = saved.python()?.kernels.iter();
        Some(present.any(|it| it.fingerprint == old.fingerprint))
    };
    // A kernel that is a string has no definition.
    of_definition().unwrap_or_else(|| match &*entry.quoted {
        "" => source::has_same_code(".py", &compiled.text, &saved.text),
        quoted => saved.text.replace("\r\n", "\n").contains(quoted),
    })
}
