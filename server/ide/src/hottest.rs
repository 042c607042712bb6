//! The ways to the hottest lines: kernels by time.

use analysis::kernel::Kernel;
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
