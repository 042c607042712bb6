//! What ptxas and nvlink say of a kernel by its name, apart from its figures.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::{QUOTE, SYMBOL};
use crate::{Facts, KernelRecord, ResourceFacts};

static OPEN_STACK: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("{QUOTE}(?<name>{SYMBOL}){QUOTE}");
    Regex::new(&format!(
        r"Stack\s+size\s+for\s+entry\s+function\s+{name}\s+cannot\s+be\s+statically"
    ))
    .unwrap()
});
/// The cause is ASCII: two hundred of any character would make the pattern half a megabyte.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("{QUOTE}(?<name>{SYMBOL}){QUOTE}");
    Regex::new(&format!(
        r"(?:error|fatal)\s*:\s*Entry\s+function\s+{name}\s+(?<cause>[[:print:]&&[^(]]{{1,200}}(?:\([[:print:]&&[^)]]{{1,80}}\))?)"
    ))
    .unwrap()
});
/// `--warn-on-spills` prints it, and XLA passes on nothing else.
static SPILLS: LazyLock<Regex> = LazyLock::new(|| {
    let sizes = r"(?<stores>[0-9]+)\s+bytes\s+spill\s+stores,\s*(?<loads>[0-9]+)\s+bytes";
    let name = format!("{QUOTE}(?<name>{SYMBOL}){QUOTE}");
    Regex::new(&format!(
        r"spilled\s+to\s+local\s+memory\s+in\s+function\s+{name},\s*{sizes}"
    ))
    .unwrap()
});

pub fn warns_of_spills(text: &str) -> bool {
    SPILLS.is_match(text)
}

/// For a log with no figures but the warnings. With figures, a function that has none is a device
/// function.
pub fn spilling_kernels(text: &str) -> Vec<KernelRecord> {
    let record = |warning: regex::Captures| {
        let spill_store_bytes = warning["stores"].parse().ok();
        let spill_load_bytes = warning["loads"].parse().ok();
        let facts = Facts {
            resources: ResourceFacts {
                spill_store_bytes,
                spill_load_bytes,
                ..ResourceFacts::default()
            },
            ..Facts::default()
        };
        KernelRecord {
            name: warning["name"].into(),
            facts,
            ..KernelRecord::default()
        }
    };
    SPILLS.captures_iter(text).map(record).collect()
}

/// The remarks that still wait for their kernel's figures. Each is printed before them.
pub struct Remarks<'a> {
    /// By kernel, the offsets with the cause of a failure, or with none for an open stack. The last
    /// is first.
    by_kernel: FxHashMap<&'a str, Vec<(usize, Option<&'a str>)>>,
}

impl<'a> Remarks<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut by_kernel = FxHashMap::<_, Vec<_>>::default();
        for remark in OPEN_STACK
            .captures_iter(text)
            .chain(FAILURE.captures_iter(text))
        {
            let Some(name) = remark.name("name") else {
                continue;
            };
            by_kernel.entry(name.as_str()).or_default().push((
                name.start(),
                remark.name("cause").map(|it| it.as_str().trim()),
            ));
        }
        by_kernel
            .values_mut()
            .for_each(|remarks| remarks.sort_by_key(|remark| std::cmp::Reverse(remark.0)));
        Self { by_kernel }
    }

    /// Gives a kernel those above its figures, which stand at `offset`. A later build of it may be
    /// mended.
    pub fn apply(&mut self, record: &mut KernelRecord, offset: usize) {
        let Some(remarks) = self.by_kernel.get_mut(record.name.as_str()) else {
            return;
        };
        while let Some((_, cause)) = remarks.pop_if(|remark| remark.0 < offset) {
            match cause {
                Some(cause) => {
                    record.facts.resources.failed_to_build = true;
                    record.notes.push(format!(
                        "It did not build, so it has no occupancy: it {cause}."
                    ));
                }
                None => {
                    (
                        record.facts.resources.unknown_stack,
                        record.facts.resources.cumulative_stack_bytes,
                    ) = (true, None)
                }
            }
        }
    }
}
