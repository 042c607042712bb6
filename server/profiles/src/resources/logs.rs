//! What the readers of build logs share.

use rustc_hash::FxHashMap;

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

/// Keeps the last build of each kernel and architecture, since a log may hold several builds.
pub(super) fn last_builds(format: Format, builds: Vec<KernelRecord>) -> Profile {
    let mut profile = Profile::new(format);
    let mut places = FxHashMap::default();
    for mut build in builds {
        let place = *places
            .entry((build.name.clone(), build.arch))
            .or_insert(profile.kernels.len());
        let Some(earlier) = profile.kernels.get_mut(place) else {
            profile.kernels.push(build);
            continue;
        };
        let note =
            "The log has several builds of this kernel that differ. This is the last.".to_string();
        if earlier.facts != build.facts || earlier.notes.contains(&note) {
            build.notes.push(note);
        }
        *earlier = build;
    }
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
