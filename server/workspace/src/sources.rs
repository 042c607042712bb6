//! Finds on this machine the source files that a compiler recorded on another.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use analysis::catalog::Catalog;
use analysis::evidence::Evidence;
use analysis::recording::{LocatedSource, Recording};
use analysis::saved::{Stamp, distance, folder_of};
use base::SourceFile;
use regex::Regex;
use ropey::Rope;

use super::files;

pub const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// Python that runs on a GPU imports a compiler for it. No other Python is worth a search of its
/// workspace, and neither is C++ with no word of a GPU.
pub fn may_have_gpu_code(path: &Path, text: &Rope) -> bool {
    static COMPILER: LazyLock<Regex> = LazyLock::new(|| {
        let names =
            "triton|numba|cupy|pycuda|cuda|warp|taichi|cutlass|pallas|tilelang|helion|kernel|jit";
        Regex::new(&format!(r"(?i)^\s*(?:import|from|@)[^#]*(?:{names})")).unwrap()
    });
    static DEVICE_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i)__global__|<<<|cuda|device|kernel|cutlass").unwrap());
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let sign = match extension.to_str() {
        Some("py") => &COMPILER,
        Some("h" | "hh" | "hpp" | "inl" | "c" | "cc" | "cpp" | "cxx") => &DEVICE_CODE,
        _ => return true,
    };
    text.lines()
        .any(|line| sign.is_match(&std::borrow::Cow::from(line)))
}

/// Tells the run where its source files with these names are. `None` if it knows already.
pub fn link(run: &Recording, names: &BTreeSet<String>, catalog: &Catalog) -> Option<Recording> {
    let mut linked = None;
    for recorded in names.iter().flat_map(|name| run.sources_named(name)) {
        let Some(path) = find(&recorded.path, run.folder(), catalog) else {
            continue;
        };
        let known = run
            .sources
            .get(&recorded.path)
            .filter(|known| known.path == path);
        // The text that was compiled stays the same, whatever is saved since.
        if known.is_some_and(|known| known.text.is_some()) {
            continue;
        }
        let text = unchanged_text(&recorded, &path, Some(run.stamp));
        let text = text.filter(|text| run.has_quoted(&recorded, text));
        if known.is_none() || text.is_some() {
            linked
                .get_or_insert_with(|| run.clone())
                .sources
                .insert(recorded.path.clone(), LocatedSource { path, text });
        }
    }
    linked
}

/// The name to show for a source file, and its text as it was compiled, from a profile or else from
/// the disk.
pub fn compiled(
    recorded: &SourceFile,
    near: &Path,
    evidence: &Evidence,
    catalog: &Catalog,
) -> (PathBuf, Option<Rope>) {
    let path = find(&recorded.path, near, catalog);
    let recordings = || {
        evidence
            .candidates
            .iter()
            .map(|candidate| &candidate.recording)
    };
    let kept = recordings().find_map(|it| {
        it.imported(recorded)
            .or_else(|| it.sources.get(&recorded.path)?.text.clone())
    });
    let run = recordings()
        .find(|it| evidence.runs().any(|run| run.path == it.path))
        .or_else(|| recordings().find(|it| it.has_launches()))
        .map(|it| it.stamp);
    let quotable = path.as_ref().filter(|path| files::has_source_name(path));
    let text = kept.or_else(|| unchanged_text(recorded, quotable?, run));
    let text = text.filter(|text| recordings().all(|it| it.has_quoted(recorded, text)));
    (path.unwrap_or_else(|| recorded.path.clone().into()), text)
}

/// The recorded path if it exists, else the namesake beside `near` or in the workspace that shares
/// most of it.
pub fn find(recorded: &str, near: &Path, catalog: &Catalog) -> Option<PathBuf> {
    let parts: Vec<_> = recorded
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    // A network path in a file from elsewhere must not make this machine call out.
    let is_local = !recorded.starts_with("//") && !recorded.starts_with(r"\\");
    let as_recorded = is_local.then(|| near.join(recorded));
    let beside = (0..parts.len()).map(|skipped| near.join(parts[skipped..].join("/")));
    if let Some(path) = as_recorded
        .into_iter()
        .chain(beside)
        .find(|path| path.is_file())
    {
        return Some(files::normal(&path));
    }
    let shared_tail = |path: &Path| {
        path.iter()
            .rev()
            .zip(parts.iter().rev())
            .take_while(|(own, part)| own.eq_ignore_ascii_case(part))
            .count()
    };
    let merit = |path: &Path| (Reverse(shared_tail(path)), distance(near, folder_of(path)));
    let mut namesakes = catalog.namesakes_of(recorded);
    namesakes.sort_by_key(|path| merit(path));
    match &namesakes[..] {
        [best, rival, ..] if merit(best) == merit(rival) => None,
        _ => namesakes.into_iter().next(),
    }
}

fn unchanged_text(recorded: &SourceFile, path: &Path, run: Option<Stamp>) -> Option<Rope> {
    if files::is_disguised(path) {
        return None;
    }
    let stamp = files::stamp(path).filter(|stamp| stamp.bytes <= MAX_SOURCE_BYTES)?;
    if !is_unchanged(recorded, stamp, run) {
        return None;
    }
    files::read_text(path).ok().map(Rope::from)
}

/// By what the compiler recorded, else by whether the file is older than the run.
fn is_unchanged(recorded: &SourceFile, file: Stamp, run: Option<Stamp>) -> bool {
    let modified = file
        .modified
        .duration_since(SystemTime::UNIX_EPOCH)
        .ok()
        .map(|age| age.as_secs());
    recorded.size.is_none_or(|size| size == file.bytes)
        && (recorded.modified == modified || run.is_none_or(|run| !file.is_clearly_after(run)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_has_gpu_code_only_if_it_imports_or_applies_a_compiler() {
        let has = |name: &str, text: &str| may_have_gpu_code(Path::new(name), &text.into());
        assert!(
            has("k.py", "import os\nimport triton.language as tl\n") && has("k.py", "  @my.jit\n")
        );
        assert!(!has(
            "train.py",
            "import torch  # no triton\nmodel.cuda()\nconv(kernel_size=3)\n"
        ));
        assert!(has("k.cuh", ""));
    }
}
