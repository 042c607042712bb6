//! What the readers of build logs share.

use rustc_hash::FxHashMap;

use crate::namesakes::note_all;
use crate::{Format, KernelRecord, Profile};

pub(super) const INTERLEAVED: &str = "Parallel builds are mixed in the log, so these figures may be another kernel's. \
    Build with one job, or with `make --output-sync`, to be sure.";

/// The list that follows the registers, in a pattern.
pub(super) const ITEMS: &str =
    r"(?:,\s*(?:used\s+)?[0-9+]+\s+(?:bytes\s+)?(?:cumulative\s+stack\s+)?[a-z\[\]0-9]+)*";

/// A PTX identifier, in a pattern.
pub(super) const SYMBOL: &str = r"[A-Za-z0-9_$%.]+";

/// Forums turn straight quotes into curly ones.
pub(super) const QUOTE: &str = "['‘’]";

/// A kernel's figures, with a number for what was compiled.
pub(super) struct Build {
    pub record: KernelRecord,
    pub origin: u64,
}

/// A log may hold several builds of one file, of which the last stands. Kernels of one name from
/// different files all stand, unless their figures are the same.
pub(super) fn last_builds(format: Format, builds: Vec<Build>) -> Profile {
    let mut latest: Vec<KernelRecord> = Vec::new();
    let mut places = FxHashMap::default();
    for Build { mut record, origin } in builds {
        let key = (record.name.clone(), record.arch, origin);
        let place = *places.entry(key).or_insert(latest.len());
        let Some(earlier) = latest.get_mut(place) else {
            latest.push(record);
            continue;
        };
        let note =
            "The log has several builds of this kernel that differ. This is the last.".to_string();
        if earlier.facts != record.facts || earlier.notes.contains(&note) {
            record.notes.push(note);
        }
        *earlier = record;
    }

    let mut profile = Profile::new(format);
    let mut namesakes = FxHashMap::<_, Vec<usize>>::default();
    for mut record in latest {
        let others = namesakes
            .entry((record.name.clone(), record.arch))
            .or_default();
        if others
            .iter()
            .all(|&other| profile.kernels[other].facts != record.facts)
        {
            record.unit = others.len();
            others.push(profile.kernels.len());
            profile.kernels.push(record);
        }
    }
    note_all(&mut profile.kernels, |_, count| {
        Some(format!(
            "It is one of {count} kernels of this name, from different files."
        ))
    });
    if profile.kernels.is_empty() {
        profile.notes.push(
            "It has no kernel's name together with its registers. Save the whole output.".into(),
        );
    }
    profile
}

/// The number before `unit` in a list such as `used 1 barriers, 8+16 bytes smem`. Old sizes are
/// sums.
pub(super) fn amount(items: &str, unit: &str) -> Option<u64> {
    items.split(',').find_map(|item| {
        let mut words = item
            .split_whitespace()
            .filter(|word| !matches!(*word, "used" | "bytes"));
        let (number, _) = words
            .next()
            .zip(words.next().filter(|word| *word == unit))?;
        number
            .split('+')
            .try_fold(0u64, |sum, part| sum.checked_add(part.parse().ok()?))
    })
}
