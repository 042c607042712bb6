//! The kernel that a user means by a name or a part of one.

use base::names;

/// The kernel that the user means: by its exact or demangled name, else by a unique part of it.
pub fn find_kernel<'a>(
    names: impl Iterator<Item = &'a str>,
    wanted: &str,
) -> Result<&'a str, String> {
    let mut all: Vec<_> = names.collect();
    if let Some(name) = all.iter().find(|name| **name == wanted) {
        return Ok(name);
    }
    all.sort_unstable();
    all.dedup();
    let is_named =
        |name: &&str| names::signature(name) == wanted || names::qualified_name(name) == wanted;
    let has_part = |name: &&str| name.contains(wanted) || names::signature(name).contains(wanted);
    let named: Vec<_> = all.iter().copied().filter(is_named).collect();
    let found = if named.is_empty() {
        all.iter().copied().filter(has_part).collect()
    } else {
        named
    };
    let listed = |names: &[&str]| {
        let shown = names
            .iter()
            .take(8)
            .map(|name| base::text::shortened(&names::signature(name), 80));
        shown
            .chain((names.len() > 8).then(|| format!("{} more", names.len() - 8)))
            .collect::<Vec<_>>()
            .join("; ")
    };
    match found[..] {
        [name] => Ok(name),
        [] if all.is_empty() => Err(format!("no kernel is named {wanted}: there are none")),
        [] => Err(format!(
            "no kernel is named {wanted}. There are: {}",
            listed(&all)
        )),
        _ => Err(format!("{wanted} fits several kernels: {}", listed(&found))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_by_name_before_part() {
        let find = |wanted| {
            find_kernel(
                ["_Z3sumPf", "_Z9block_sumPf", "_Z5driftf"].into_iter(),
                wanted,
            )
        };
        assert_eq!(
            [find("sum"), find("block"), find("drift(float)")],
            ["_Z3sumPf", "_Z9block_sumPf", "_Z5driftf"].map(Ok)
        );
        assert_eq!(
            find("um").unwrap_err(),
            "um fits several kernels: sum(float*); block_sum(float*)"
        );
        assert!(
            find("nothing")
                .unwrap_err()
                .contains("There are: sum(float*); drift(float)")
        );
    }
}
