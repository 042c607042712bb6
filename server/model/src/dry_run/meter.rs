//! Counts the work of a run, and stops it at its limit.

use rustc_hash::FxHashMap;

use super::limits::Stop;
use super::program::Slot;

/// Work is counted, not timed, so that a result never depends on the machine. This much takes about
/// a millisecond.
pub const WORK_PER_MILLISECOND: u64 = 1_000_000;

/// Bounds the work, and holds what is worked out on the way.
pub(super) struct Meter<'a> {
    pub(super) work: u64,
    pub(super) limit: u64,
    pub(super) next_check: u64,
    pub(super) is_cancelled: &'a dyn Fn() -> bool,
    /// By the block that ends in the branch.
    pub(super) written_by_branch: FxHashMap<usize, Vec<Slot>>,
}

impl Meter<'_> {
    pub(super) fn spend(&mut self, work: u64) -> Result<(), Stop> {
        self.work += work;
        if self.work >= self.next_check {
            self.next_check = self.work + WORK_PER_MILLISECOND;
            if (self.is_cancelled)() {
                return Err(Stop::Cancelled);
            }
        }
        if self.work > self.limit {
            Err(Stop::TooLong)
        } else {
            Ok(())
        }
    }
}
