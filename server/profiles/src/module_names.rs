//! File names for the texts that a profile holds.

use base::names;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct ModuleNames {
    uses_of_stem: FxHashMap<String, usize>,
    taken: FxHashSet<String>,
}

impl ModuleNames {
    /// Distinct also on file systems that ignore case.
    pub fn unused(&mut self, stem: &str, ending: &str) -> String {
        let uses = self.uses_of_stem.entry(stem.to_lowercase()).or_default();
        loop {
            *uses += 1;
            let name = if *uses == 1 {
                format!("{stem}.{ending}")
            } else {
                format!("{stem}-{uses}.{ending}")
            };
            if self.taken.insert(name.to_lowercase()) {
                return name;
            }
        }
    }
}

/// A kernel's name without its namespaces and template arguments.
pub fn file_stem(symbol: &str) -> String {
    let name = names::qualified_name(symbol);
    safe_stem(
        name.split('<')
            .next()
            .and_then(|name| name.rsplit("::").next())
            .unwrap_or_default(),
    )
}

/// In characters that every file system takes.
pub fn safe_stem(name: &str) -> String {
    const MAX_CHARS: usize = 64;
    let safe = name.chars().take(MAX_CHARS).map(|c| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    });
    match safe.collect::<String>().trim_matches(['_', '-']) {
        "" => "module".into(),
        name => name.into(),
    }
}
