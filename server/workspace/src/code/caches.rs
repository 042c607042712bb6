//! Finds what Python's kernel languages, other than Triton, have compiled from a file.

mod cubin;
mod readers;
mod table;
mod tilelang;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use analysis::compilation::{CacheEntry, Compilation, CompiledSource, Maker, SavedSource};
use analysis::saved::Stamp;
use base::Line;
use globset::GlobBuilder;
use ptx::Document;
use rustc_hash::FxHashMap;
use source::python::languages;

use self::table::{CACHES, Cache};
use super::found::as_first_seen;
use super::saved::unit_of;
use crate::{confinement, files};

/// Of one cache, the newest. Each is opened to see whose it is.
const MAX_EXAMINED_ENTRIES: usize = 512;
/// Each costs a run of ptxas.
const MAX_OWN_ENTRIES: usize = 16;
const MAX_LISTED_FILES: usize = 200_000;
const MAX_ENTRY_BYTES: u64 = 64 << 20;
/// A listing holds for this many times as long as it took.
const LISTING_LIFE: u32 = 50;

type Entries = Vec<(PathBuf, Stamp)>;

#[derive(Default)]
pub struct Index {
    /// By the language's title, with the time until which each holds.
    listings: FxHashMap<&'static str, (Instant, Entries)>,
    /// By an entry and a source file that it is not of, both as they were then.
    strangers: FxHashMap<(PathBuf, PathBuf), (Stamp, Stamp)>,
}

impl Index {
    /// `known` keeps them by their paths, with what ptxas has made of them.
    pub fn compilations_of(
        &mut self,
        source: &Arc<SavedSource>,
        known: &mut FxHashMap<PathBuf, Arc<Compilation>>,
    ) -> Vec<Arc<Compilation>> {
        if !source.has_extension("py") {
            return Vec::new();
        }
        let imported = languages::imported_by(&source.text);
        let mut found = Vec::new();
        for cache in CACHES.iter().filter(|it| imported.contains(&it.language)) {
            for (path, stamp) in self.entries(cache) {
                if found.len() == MAX_OWN_ENTRIES {
                    break;
                }
                let is_known = |it: &&Arc<Compilation>| {
                    it.stamp == stamp
                        && it.cache_entry().is_some()
                        && it.sources[0].file.path == source.path
                };
                let own = known.get(&path).filter(is_known).cloned();
                if let Some(own) = own.or_else(|| self.read(cache, &path, stamp, source)) {
                    known.insert(path, own.clone());
                    found.push(own);
                }
            }
        }
        found
    }

    fn entries(&mut self, cache: &Cache) -> Entries {
        let title = cache.language.title;
        let started = Instant::now();
        if self
            .listings
            .get(title)
            .is_none_or(|(until, _)| *until <= started)
        {
            let entries = list(cache);
            let until = started + LISTING_LIFE * started.elapsed();
            self.listings.insert(title, (until, entries));
        }
        self.listings[title].1.clone()
    }

    fn read(
        &mut self,
        cache: &Cache,
        path: &Path,
        stamp: Stamp,
        source: &Arc<SavedSource>,
    ) -> Option<Arc<Compilation>> {
        let key = (path.into(), source.path.clone());
        if self.strangers.get(&key) == Some(&(stamp, source.stamp)) {
            return None;
        }
        let read = compilation(cache, path, stamp, source);
        // The files beside a new entry may be still to come.
        if read.is_none() && stamp.modified.elapsed().is_ok_and(|age| age.as_secs() > 60) {
            self.strangers.insert(key, (stamp, source.stamp));
        }
        read.map(Arc::new)
    }
}

/// The newest first.
fn list(cache: &Cache) -> Entries {
    let glob = GlobBuilder::new(cache.entries)
        .literal_separator(true)
        .build();
    let matcher = glob.expect("the table has valid globs").compile_matcher();
    let mut entries = Vec::new();
    for folder in (cache.folders)().into_iter().flat_map(dunce::canonicalize) {
        confinement::admit_cache(&folder);
        let depth = cache.entries.split('/').count();
        let walk = walkdir::WalkDir::new(&folder).max_depth(depth).into_iter();
        for path in walk
            .flatten()
            .take(MAX_LISTED_FILES)
            .map(|it| it.into_path())
        {
            if path
                .strip_prefix(&folder)
                .is_ok_and(|it| matcher.is_match(it))
                && let Some(stamp) = files::stamp(&path).filter(|it| it.bytes <= MAX_ENTRY_BYTES)
            {
                entries.push((path, stamp));
            }
        }
    }
    entries.sort_by_cached_key(|(path, stamp)| (Reverse(stamp.modified), path.clone()));
    entries.dedup();
    entries.truncate(MAX_EXAMINED_ENTRIES);
    entries
}

fn compilation(
    cache: &Cache,
    path: &Path,
    stamp: Stamp,
    source: &Arc<SavedSource>,
) -> Option<Compilation> {
    // The text that it was compiled from, as far as that is known.
    let is_older = source.stamp.modified <= stamp.modified;
    let file = if is_older {
        source.clone()
    } else {
        as_first_seen(path, stamp, source)
    };
    let code = (cache.read)(path, &file)?;
    let document = Document::new(&code.ptx);
    let recorded = document.modules().iter().flat_map(|it| it.files.values());
    let own = recorded.filter(|it| readers::is_at(&it.path, source));
    let recorded: Vec<_> = own.map(|it| it.path.clone()).collect();
    if recorded.is_empty() || !document.functions().iter().all(|it| it.is_closed) {
        return None;
    }
    // Some compilers know only the name of a file, so the quotes also tell whose an entry is.
    let has_quotes = has_quotes(&file.text, &code.quotes);
    if is_older && !has_quotes {
        return None;
    }
    if is_older {
        // Only now is the text worth keeping.
        as_first_seen(path, stamp, source);
    }
    let fits_source =
        file.stamp.modified <= stamp.modified || has_quotes && !code.quotes.is_empty();
    let quoted: Vec<_> = code.quotes.into_iter().map(|(_, text)| text).collect();
    let folder = path.parent().filter(|_| cache.entries.contains('/'));
    Some(Compilation {
        path: path.into(),
        stamp,
        document: Arc::new(document),
        maker: Maker::Cache(CacheEntry {
            language: cache.language,
            launches: code.launches,
            fits_source,
            quoted: quoted.join("\n"),
            folder: folder.map(PathBuf::from),
        }),
        unit: Arc::new(unit_of(std::slice::from_ref(&file), None)),
        sources: vec![CompiledSource { file, recorded }],
        ptxas: None,
        ptxas_options: Vec::new(),
        builds: None,
        assembled_with: None,
        predictions: Arc::default(),
    })
}

fn has_quotes(text: &str, quotes: &[(Line, String)]) -> bool {
    let lines: Vec<_> = text.lines().collect();
    quotes.iter().all(|(line, quote)| {
        let code = |text: &str| {
            text.split('#')
                .next()
                .unwrap_or_default()
                .trim()
                .to_string()
        };
        lines
            .get(line.index())
            .is_some_and(|own| code(own) == code(quote))
    })
}
