//! Kernels that share a name on one side, as the static kernels of a library's files do.

use base::names;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::items::KernelItem;
use crate::view::Version;

/// A dump of a library has a module for each file, and of the unmeasured kernels of one name only
/// the first is listed.
pub fn with_all_copies(mut versions: Vec<Version>) -> Vec<Version> {
    let mut copies = Vec::new();
    for version in versions
        .iter()
        .filter(|version| version.item.cost.is_none())
    {
        let Some((view, entry)) = &version.code else {
            continue;
        };
        for other in view
            .document
            .functions_named(&entry.name)
            .filter(|other| other.statements != entry.statements)
        {
            let item = KernelItem::of_entry(view, other);
            if other.is_entry && item.arch == version.item.arch {
                copies.push(Version {
                    item,
                    code: Some((view.clone(), other.clone())),
                });
            }
        }
    }
    versions.append(&mut copies);
    versions
}

/// Replaces their `partners`. The same code pairs first, since the files may have been linked in
/// another order. The rest pair in their order.
pub fn pair(before: &[Version], after: &[Version], partners: &mut [Option<usize>]) {
    let mut groups = FxHashMap::<_, [Vec<usize>; 2]>::default();
    for (side, versions) in [before, after].into_iter().enumerate() {
        for (index, version) in versions.iter().enumerate() {
            // An autotuner's variants share a name too, but their order says nothing.
            let kernel = &version.item.kernel;
            if kernel.timed_by.is_none() && !kernel.is_from_triton {
                groups
                    .entry((plain_name(&version.item.name), &version.item.arch))
                    .or_default()[side]
                    .push(index);
            }
        }
    }
    groups.retain(|_, [old, new]| !old.is_empty() && !new.is_empty() && old.len() + new.len() > 2);
    let regrouped: FxHashSet<_> = groups.values().flat_map(|[old, _]| old).collect();
    for partner in partners.iter_mut() {
        partner.take_if(|old| regrouped.contains(old));
    }
    for [old, new] in groups.values() {
        let mut free: Vec<_> = old
            .iter()
            .map(|&index| (index, before[index].code_hash()))
            .collect();
        let mut waiting: Vec<_> = new
            .iter()
            .map(|&index| (index, after[index].code_hash()))
            .collect();
        for &index in new.iter() {
            partners[index] = None;
        }
        for (needs_code, needs_symbol) in
            [(true, true), (true, false), (false, true), (false, false)]
        {
            for &(new, new_hash) in &waiting {
                let fits = |&(old, old_hash): &(usize, Option<u64>)| {
                    (!needs_code || old_hash == new_hash)
                        && (!needs_symbol || before[old].item.name == after[new].item.name)
                };
                partners[new] = free.iter().position(fits).map(|place| free.remove(place).0);
            }
            waiting.retain(|&(new, _)| partners[new].is_none());
        }
    }
}

/// Without the hashes that nvcc gives to anonymous namespaces and, with `-rdc`, to static kernels.
fn plain_name(symbol: &str) -> std::borrow::Cow<'_, str> {
    let symbol = without_file(symbol).unwrap_or(symbol);
    if symbol.contains("_GLOBAL__N_") {
        names::signature(symbol)
    } else {
        symbol.into()
    }
}

/// As in `__nv_static_3_abc__Z1kv`, where the number is the length of the file's part.
fn without_file(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_of_a_file_is_no_part_of_a_name() {
        assert_eq!(
            plain_name("__nv_static_22__2ff76dbb_4_s_cu__Z1fv__Z1kPf"),
            "_Z1kPf"
        );
        assert_eq!(
            plain_name("_ZN33_GLOBAL__N__2ff76dbb_4_s_cu__Z1fv1jEPf"),
            "(anonymous namespace)::j(float*)"
        );
    }
}
