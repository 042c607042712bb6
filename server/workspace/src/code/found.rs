//! PTX that others compiled: the project's own build, or Triton.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use analysis::attribution::Attribution;
use analysis::catalog::Catalog;
use analysis::compilation::{Compilation, CompiledSource, Configuration, Maker, SavedSource};
use analysis::saved::{Stamp, distance, folder_of};
use base::{SourceFile, is_named};
use ptx::{Document, parse_file_directive};
use rustc_hash::FxHashMap;
use serde_json::Value;
use source::cuda;
use source::python::Position;

use super::command::kept_ptxas_options;
use super::plan::{Databases, has_extension};
use super::saved::{SavedSources, unit_of};
use super::triton_ir;
use crate::scratch::Scratch;
use crate::{binaries, files, sources};

/// The nearest PTX files that are looked into for one source file.
const MAX_EXAMINED_FILES: usize = 256;
const MAX_PTX_BYTES: u64 = 64 << 20;
/// `.file` directives stand before the first function or after the last.
const END_BYTES: u64 = 32 << 10;

/// The files that each PTX file names.
#[derive(Default)]
pub struct Directives(FxHashMap<PathBuf, (Stamp, Vec<SourceFile>)>);

impl Directives {
    /// Those of the PTX files that were compiled from `source`, the nearest first.
    pub fn files_naming(
        &mut self,
        saved: &SavedSource,
        ptx_files: &[PathBuf],
        catalog: &Catalog,
    ) -> Vec<PathBuf> {
        let source = saved.path.as_path();
        let is_at_hand = |path: &&PathBuf| {
            folder_of(path) == folder_of(source) || catalog.is_in_workspace(folder_of(path))
        };
        let mut all: Vec<_> = ptx_files.iter().filter(is_at_hand).cloned().collect();
        all.sort_by_cached_key(|path| {
            (
                !is_named_after(path, source),
                distance(source, path),
                path.clone(),
            )
        });
        all.truncate(MAX_EXAMINED_FILES);
        let is_unit = |path: &Path| has_extension(path, "cu");
        let is_only_unit = || catalog.code_files().filter(|it| is_unit(it)).count() == 1;
        all.retain(|ptx| {
            let named = self.of(ptx, source);
            if named.iter().any(|file| is_at(file, ptx, source, catalog)) {
                return true;
            }
            // A file whose kernels are all in headers leaves no code, so no `.file` names it.
            let is_of_headers = !named.iter().any(|file| is_unit(Path::new(&file.path)));
            let is_included = |file: &SourceFile| {
                let mut headers = cuda::includes(&saved.text);
                headers.any(|header| is_named(&file.path, base::file_name(header)))
            };
            is_of_headers
                && is_unit(source)
                && named.iter().any(is_included)
                && (is_named_after(ptx, source) || is_only_unit())
        });
        all
    }

    fn of(&mut self, ptx: &Path, source: &Path) -> &[SourceFile] {
        let Some(stamp) = files::stamp(ptx).filter(|stamp| stamp.bytes <= MAX_PTX_BYTES) else {
            return &[];
        };
        if self.0.get(ptx).is_none_or(|(known, _)| *known != stamp) {
            let directives = |text: &str| {
                text.lines()
                    .filter_map(|it| Some(parse_file_directive(it.trim())?.1))
                    .collect()
            };
            let ends = both_ends(ptx, stamp).unwrap_or_default();
            let mut found: Vec<_> = directives(&ends);
            // Debug sections can follow the directives.
            let has_debug_data = ends.contains(".loc") || ends.contains("\n.b8 ");
            if found.is_empty() && (has_debug_data || is_named_after(ptx, source)) {
                found = directives(&files::read_text(ptx).unwrap_or_default());
            }
            self.0.insert(ptx.into(), (stamp, found));
        }
        &self.0[ptx].1
    }
}

/// What it takes to tell which files went into a PTX file.
pub struct Reader<'a> {
    pub saved: &'a mut SavedSources,
    pub databases: &'a mut Databases,
    pub roots: &'a [PathBuf],
    pub catalog: &'a Catalog,
}

impl Reader<'_> {
    /// `None` for a file that cannot be read, or that is still being written.
    pub fn read(&mut self, ptx: &Path, source: &Arc<SavedSource>) -> Option<Compilation> {
        let stamp = files::stamp(ptx).filter(|stamp| stamp.bytes <= MAX_PTX_BYTES)?;
        let text = files::read_text(ptx).ok()?;
        let document = Arc::new(Document::new(&text));
        if !document
            .functions()
            .iter()
            .all(|function| function.is_closed)
        {
            return None;
        }
        let metadata = has_extension(&source.path, "py")
            .then(|| triton_metadata(ptx))
            .flatten();
        let (maker, files) = match &metadata {
            Some(metadata) => (
                Maker::Triton(configuration(ptx, metadata, &text)),
                vec![as_first_seen(ptx, stamp, source)],
            ),
            None => (Maker::Project, self.project_files(ptx, &document, source)),
        };
        Some(Compilation {
            path: ptx.into(),
            stamp,
            maker,
            sources: self.compiled(ptx, &document, &files),
            unit: Arc::new(unit_of(&files, None)),
            ptxas: None,
            ptxas_options: metadata.as_ref().map(ptxas_options).unwrap_or_default(),
            builds: None,
            assembled_with: None,
            predictions: Arc::default(),
            document,
        })
    }

    /// With the other files as they are now. `source` stays as it was first seen. `None` if that
    /// changes nothing.
    pub fn with_present_files(
        &mut self,
        known: &Compilation,
        source: &Path,
    ) -> Option<Compilation> {
        let mut files =
            self.project_files(&known.path, &known.document, &known.sources.first()?.file);
        let first_seen = &known.sources.iter().find(|it| it.file.path == source)?.file;
        match files.iter_mut().find(|file| file.path == source) {
            Some(file) => *file = first_seen.clone(),
            None => files.push(first_seen.clone()),
        }
        if files.iter().eq(known.sources.iter().map(|it| &it.file)) {
            return None;
        }
        let sources = self.compiled(&known.path, &known.document, &files);
        Some(Compilation {
            sources,
            unit: Arc::new(unit_of(&files, None)),
            ..known.clone()
        })
    }

    /// No compiler may be asked, so the includes are followed with the project's options, or else
    /// by name.
    fn project_files(
        &mut self,
        ptx: &Path,
        document: &Document,
        source: &SavedSource,
    ) -> Vec<Arc<SavedSource>> {
        let compiled = compiled_files(ptx, &recorded_files(document), source, self.catalog);
        let mut units = compiled
            .iter()
            .filter(|path| *path == &source.path || has_extension(path, "cu"));
        match units.find_map(|path| self.databases.listed_command(path, self.roots)) {
            Some((command, directory)) => {
                self.saved
                    .with_includes(&compiled, &command.inputs, &directory)
            }
            None => self.saved.with_likely_includes(&compiled, self.catalog),
        }
    }

    fn compiled(
        &self,
        ptx: &Path,
        document: &Document,
        files: &[Arc<SavedSource>],
    ) -> Vec<CompiledSource> {
        let recorded = recorded_files(document);
        let compiled = |file: &Arc<SavedSource>| {
            let spellings = recorded
                .iter()
                .filter(|it| is_at(it, ptx, &file.path, self.catalog));
            CompiledSource {
                file: file.clone(),
                recorded: spellings.map(|it| it.path.clone()).collect(),
            }
        };
        files.iter().map(compiled).collect()
    }
}

fn recorded_files(document: &Document) -> Vec<&Arc<SourceFile>> {
    document
        .modules()
        .iter()
        .flat_map(|module| module.files.values())
        .collect()
}

fn is_at(recorded: &SourceFile, ptx: &Path, source: &Path, catalog: &Catalog) -> bool {
    source
        .file_name()
        .is_some_and(|name| is_named(&recorded.path, &name.to_string_lossy()))
        && sources::find(&recorded.path, folder_of(ptx), catalog).as_deref() == Some(source)
}

/// As `k.ptx`, `k.cu.ptx` and `k.compute_80.ptx` are after `k.cu`.
fn is_named_after(ptx: &Path, source: &Path) -> bool {
    let stem = |path: &Path| Some(path.file_name()?.to_str()?.split('.').next()?.to_string());
    stem(ptx) == stem(source)
}

/// The source, and the project's other files that left code. A file that only launches kernels is
/// named by no `.file`.
fn compiled_files(
    ptx: &Path,
    recorded: &[&Arc<SourceFile>],
    source: &SavedSource,
    catalog: &Catalog,
) -> Vec<PathBuf> {
    let located = recorded
        .iter()
        .filter_map(|file| sources::find(&file.path, folder_of(ptx), catalog));
    let mut paths = vec![source.path.clone()];
    paths.extend(located.filter(|path| catalog.is_in_workspace(folder_of(path))));
    if !paths.iter().any(|path| has_extension(path, "cu")) {
        let namesakes = catalog
            .code_files()
            .filter(|path| has_extension(path, "cu") && is_named_after(ptx, path));
        paths.extend(namesakes.min_by_key(|path| distance(&source.path, path)));
    }
    paths
}

fn both_ends(path: &Path, stamp: Stamp) -> anyhow::Result<String> {
    let mut file = files::open(path)?;
    let mut bytes = Vec::new();
    (&file).take(END_BYTES).read_to_end(&mut bytes)?;
    file.seek(SeekFrom::Start(
        stamp.bytes.saturating_sub(END_BYTES).max(END_BYTES),
    ))?;
    file.take(END_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A cache does not keep the text that an entry is of. So it is kept here, from the first
/// time that the file is seen to be older than the entry.
pub fn as_first_seen(ptx: &Path, stamp: Stamp, source: &Arc<SavedSource>) -> Arc<SavedSource> {
    let scratch = Scratch::default();
    if source.stamp.modified <= stamp.modified {
        if let Err(error) = scratch.remember(ptx, stamp, &source.text) {
            tracing::warn!("cannot keep the source of {}: {error:#}", ptx.display());
        }
        return source.clone();
    }
    let Some(text) = scratch.recall(ptx, stamp) else {
        return source.clone();
    };
    Arc::new(SavedSource {
        path: source.path.clone(),
        stamp: Stamp {
            bytes: text.len() as u64,
            ..stamp
        },
        text,
        outline: OnceLock::new(),
    })
}

fn triton_metadata(ptx: &Path) -> Option<Value> {
    let metadata: Value =
        serde_json::from_str(&files::read_text(&ptx.with_extension("json")).ok()?).ok()?;
    metadata.get("num_warps").is_some().then_some(metadata)
}

fn configuration(ptx: &Path, metadata: &Value, text: &str) -> Configuration {
    let number = |key: &str| {
        metadata[key]
            .as_u64()
            .and_then(|number| number.try_into().ok())
    };
    let scratch_buffers = ["global_scratch_size", "profile_scratch_size"].into_iter();
    let intermediate_form = files::read_text(&ptx.with_extension("ttir")).unwrap_or_default();
    Configuration {
        specialisation: triton_ir::specialisation(&intermediate_form),
        warps: number("num_warps"),
        stages: number("num_stages"),
        records: ["json", "cubin"]
            .into_iter()
            .flat_map(|extension| records(&ptx.with_extension(extension)))
            .collect(),
        parameters: triton_ir::parameter_names(&intermediate_form),
        added_parameters: scratch_buffers
            .filter(|key| metadata.get(key).is_some())
            .count(),
        positions: positions(text).into(),
    }
}

/// The architecture is left to the PTX, which says `sm_90a` where the metadata says 90.
fn records(path: &Path) -> Vec<Attribution> {
    if files::stamp(path).is_none_or(|stamp| stamp.bytes > MAX_PTX_BYTES) {
        return Vec::new();
    }
    let profiles = if binaries::is_binary(path) {
        Vec::from_iter(binaries::read(path).ok())
    } else {
        let bytes = std::fs::read(path).unwrap_or_default();
        profiles::read(&bytes).unwrap_or_default()
    };
    let mut records = Vec::new();
    for profile in profiles {
        let own = profile
            .kernels
            .into_iter()
            .map(|record| profiles::KernelRecord {
                arch: None,
                ..record
            });
        records.extend(own.map(|record| Attribution::certain(path, profile.format, record)));
    }
    records
}

fn ptxas_options(metadata: &Value) -> Vec<String> {
    let given = metadata["ptx_options"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .map(String::from);
    let fusion = (metadata["enable_fp_fusion"] == false).then(|| "--fmad=false".into());
    kept_ptxas_options(&given.chain(fusion).collect::<Vec<_>>())
}

/// Triton's first file is the function's own.
fn positions(ptx: &str) -> Vec<Position> {
    let position = |line: &str| {
        let mut numbers = line
            .trim_start()
            .strip_prefix(".loc")?
            .split([' ', '\t', ','])
            .filter(|it| !it.is_empty());
        let mut next = || numbers.next()?.parse::<u32>().ok();
        if next()? != 1 {
            return None;
        }
        Some((base::Line::from_number(next()?)?, next()?))
    };
    ptx.lines().filter_map(position).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_those_in_the_first_file() {
        let found = positions(
            "\t.loc\t1 19 0 // k.py:19:0\n.loc 2 5 3, inlined_at 1 20 9\n.loc 1 0 4\n.loc 1 20 9, x",
        );
        assert_eq!(format!("{found:?}"), "[(19, 0), (20, 9)]");
    }
}
