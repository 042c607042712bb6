//! Finds where the workspace defines a kernel that a trace only names.

use std::path::PathBuf;
use std::sync::OnceLock;

use analysis::catalog::Catalog;
use analysis::compilation::SavedSource;
use base::Line;
use source::MAX_PARSED_BYTES;

use crate::files;

const MAX_SEARCHED_BYTES: u64 = 64 << 20;

/// For each name, all its definitions.
pub fn definitions(catalog: &Catalog, names: &[&str]) -> Vec<Vec<(PathBuf, Line)>> {
    let mut found = vec![Vec::new(); names.len()];
    let mut paths: Vec<_> = catalog.code_files().collect();
    paths.retain(|path| files::has_source_name(path) && !files::is_disguised(path));
    paths.sort_by_cached_key(|path| (path.components().count(), path.clone()));
    let mut bytes = 0;
    for path in paths {
        let Some(stamp) = files::stamp(&path).filter(|it| it.bytes <= MAX_PARSED_BYTES as u64)
        else {
            continue;
        };
        bytes += stamp.bytes;
        if names.is_empty() || bytes > MAX_SEARCHED_BYTES {
            break;
        }
        let text = files::read_text(&path).unwrap_or_default();
        if !names.iter().any(|name| text.contains(name)) {
            continue;
        }
        let source = SavedSource {
            path,
            stamp,
            text,
            outline: OnceLock::new(),
        };
        if !source.may_have_kernels() {
            continue;
        }
        for definition in source.definitions() {
            for (name, places) in names.iter().zip(&mut found) {
                if *name == definition.name {
                    places.push((source.path.clone(), definition.name_line));
                }
            }
        }
    }
    found
}
