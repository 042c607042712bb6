//! Which kernels, and which of their statements, are the same ones in two versions.

use analysis::align::{Alignment, Side};
use base::names;
use ptx::Function;
use rustc_hash::FxHashMap;

use super::statements::Counterparts;
use crate::View;

/// Below this, the statements that two versions share are a coincidence.
const MIN_SIMILARITY: f64 = 0.5;
/// From this similarity on, with register numbers, one version is the other with edits by hand.
const FEW_EDITS: f64 = 0.8;

/// The instances of one template that are held against each other at once.
const MAX_RIVALS: usize = 32;

/// A kernel's name and architecture.
pub type Key<'a> = (&'a str, Option<base::Arch>);

/// For each of `after`, its index in `before`: by name, else by qualified name, else as instances
/// of one template or as the only kernel on each side. What stays ambiguous is unpaired.
pub fn kernels(before: &[Key], after: &[Key]) -> Vec<Option<usize>> {
    if let ([_], [_]) = (before, after) {
        return vec![Some(0)];
    }
    let mut partners = vec![None; after.len()];
    let mut is_taken = vec![false; before.len()];
    for (is_exact, has_arch) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut groups = FxHashMap::<_, [Vec<usize>; 2]>::default();
        let free_before = before
            .iter()
            .enumerate()
            .filter(|(index, _)| !is_taken[*index])
            .map(|item| (0, item));
        let free_after = after
            .iter()
            .enumerate()
            .filter(|(index, _)| partners[*index].is_none())
            .map(|item| (1, item));
        for (side, (index, &(name, arch))) in free_before.chain(free_after) {
            let name = if is_exact {
                name.into()
            } else {
                qualified(name)
            };
            let arch = if has_arch { arch } else { None };
            groups.entry((name, arch)).or_default()[side].push(index);
        }
        for [old, new] in groups.values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                partners[*new] = Some(*old);
                is_taken[*old] = true;
            }
        }
    }
    pair_instances([before, after], &is_taken, &mut partners);
    partners
}

/// Retuning a template argument renames a kernel. Those with the most arguments in common pair
/// first.
fn pair_instances([before, after]: [&[Key]; 2], is_taken: &[bool], partners: &mut [Option<usize>]) {
    let mut templates = FxHashMap::<_, [Vec<(usize, String)>; 2]>::default();
    let free_before = (0..before.len())
        .filter(|&index| !is_taken[index])
        .map(|index| (0, index, before[index]));
    let free_after = (0..after.len())
        .filter(|&index| partners[index].is_none())
        .map(|index| (1, index, after[index]));
    for (side, index, (name, arch)) in free_before.chain(free_after) {
        let name = qualified(name);
        if name.contains('<') {
            templates
                .entry((names::without_template_arguments(&name), arch))
                .or_default()[side]
                .push((index, name));
        }
    }
    for [old, new] in templates.into_values() {
        // Compilers emit instances in a steady order, so among very many the neighbours are enough
        // to choose from.
        for (old, new) in old.chunks(MAX_RIVALS).zip(new.chunks(MAX_RIVALS)) {
            let mut pairs: Vec<_> = old
                .iter()
                .flat_map(|old| new.iter().map(move |new| (old, new)))
                .collect();
            pairs.sort_by_key(|(old, new)| differing_arguments(&old.1, &new.1));
            let mut taken = Vec::new();
            for (&(old, _), &(new, _)) in pairs {
                if partners[new].is_none() && !taken.contains(&old) {
                    partners[new] = Some(old);
                    taken.push(old);
                }
            }
        }
    }
}

/// The types that differ, which count first, and the numbers.
fn differing_arguments(a: &str, b: &str) -> (usize, usize) {
    let [a, b] = [a, b].map(|name| name.split(['<', ',', '>']).collect::<Vec<_>>());
    let differing = a.iter().zip(&b).filter(|(a, b)| a != b);
    let is_number = |argument: &str| {
        argument
            .trim_end_matches(['u', 'l'])
            .ends_with(|c: char| c.is_ascii_digit())
    };
    let numbers = differing
        .clone()
        .filter(|(a, b)| is_number(a) && is_number(b))
        .count();
    (
        differing.count() - numbers + a.len().abs_diff(b.len()),
        numbers,
    )
}

/// Some logs print names demangled, with their parameters.
fn qualified(name: &str) -> String {
    match name
        .strip_suffix(')')
        .and_then(|name| name.rsplit_once('('))
    {
        Some((name, _)) => name.trim_start_matches("void ").to_string(),
        None => names::qualified_name(name).into_owned(),
    }
}

/// From the statements of `own` to those of `other`. A change renumbers registers, so their numbers
/// do not count.
pub fn statements<'a>(
    own: (&'a View, &Function),
    other: (&'a View, &Function),
) -> Option<Counterparts> {
    let [own, other] = [own, other].map(|(view, function)| Side {
        document: &view.document,
        statements: function.statements.clone(),
    });
    let alignment = Alignment::new(&own, &other);
    let similarity = match alignment.is_exact() || alignment.ignores_registers {
        true => alignment.similarity(),
        false => Alignment::ignoring_registers(&own, &other).similarity(),
    };
    // Between two builds, equal register numbers are a coincidence.
    let after_few_edits =
        Some(alignment).filter(|it| !it.ignores_registers && it.similarity() >= FEW_EDITS);
    (similarity >= MIN_SIMILARITY).then(|| Counterparts::new(&own, &other, after_few_edits))
}

pub fn namesake<'a>(view: &'a View, function: &Function) -> Option<&'a Function> {
    view.document.functions_named(&function.name).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(before: &[&str], after: &[&str]) -> Vec<Option<usize>> {
        let keys = |names: &[&str]| {
            names
                .iter()
                .map(|name| name.to_string())
                .collect::<Vec<_>>()
        };
        let [before, after] = [keys(before), keys(after)];
        let [before, after] = [&before, &after]
            .map(|names| names.iter().map(|name| (&**name, None)).collect::<Vec<_>>());
        kernels(&before, &after)
    }

    #[test]
    fn a_changed_signature_pairs_only_when_it_is_the_one_candidate() {
        assert_eq!(
            pair(&["_Z1fPf", "_Z1fPi", "g"], &["_Z1fPd", "_Z1fPf", "h"]),
            [Some(1), Some(0), None]
        );
        assert_eq!(pair(&["_Z1fPf", "_Z1fPi"], &["_Z1fPd"]), [None]);
        assert_eq!(pair(&["f(float*)"], &["f(float*, int)"]), [Some(0)]);
    }

    #[test]
    fn instances_of_a_template_pair_with_the_most_alike() {
        let before = ["k<float, 8>()", "k<int, 8>()", "j<1>()"];
        let after = ["k<int, 4>()", "k<float, 4>()", "k<char, 8>()"];
        assert_eq!(pair(&before, &after), [Some(1), Some(0), None]);
        assert_eq!(
            pair(&["_Z1kILi1EEvPf", "other"], &["other", "_Z1kILi0EEvPf"]),
            [Some(1), Some(0)]
        );
    }

    #[test]
    fn a_single_kernel_on_each_side_pairs_but_one_that_is_left_over_does_not() {
        assert_eq!(pair(&["slow"], &["fast"]), [Some(0)]);
        assert_eq!(pair(&["same", "gone"], &["same", "new"]), [Some(0), None]);
    }

    #[test]
    fn architectures_pair_with_their_own() {
        let old = ("k", base::Arch::from_name("sm_80"));
        let new = ("k", base::Arch::from_name("sm_90"));
        assert_eq!(kernels(&[old, new], &[new, old]), [Some(1), Some(0)]);
        assert_eq!(kernels(&[old], &[new]), [Some(0)]);
    }
}
