//! The ways to the hottest lines: kernels by name and by time.

use analysis::kernel::Kernel;
use analysis::names::find_kernel;
use ptx::Function;

use super::View;

/// What kernels are sorted by.
pub fn time(kernel: &Kernel) -> Option<(Option<u64>, Option<u64>)> {
    Some((
        kernel.facts.timing.total_time_ns,
        kernel.facts.timing.cycles,
    ))
    .filter(|time| *time != (None, None))
}

/// `rank` counts from 1, the slowest.
pub fn entry_by_time(view: &View, rank: usize) -> Option<&Function> {
    let mut timed: Vec<_> = view
        .entries()
        .filter_map(|entry| Some((time(&view.kernel(entry))?, entry)))
        .collect();
    timed.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    Some(timed.get(rank.checked_sub(1)?)?.1)
}

/// The entry of that name which was measured, where a dump has several.
pub fn find_entry<'a>(view: &'a View, wanted: &str) -> Result<&'a Function, String> {
    let name = find_kernel(view.entries().map(|entry| &*entry.name), wanted)?;
    let namesakes = view.entries().filter(|entry| &*entry.name == name);
    namesakes
        .min_by_key(|entry| view.kernel_cost(entry).is_none())
        .ok_or_else(String::new)
}
