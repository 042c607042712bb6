//! How long one GPU was busy. Streams overlap, so this is the union of its kernels and copies and
//! not their sum.

use super::Activity;

/// 8 MiB of them.
const MAX_INTERVALS: usize = 1 << 19;

#[derive(Default)]
pub struct Timeline {
    intervals: Vec<(u64, u64)>,
    /// The length of the early intervals that were dropped to bound the memory.
    settled_ns: u64,
    bounds: Option<(u64, u64)>,
}

impl Timeline {
    pub fn add(&mut self, start: u64, end: u64) {
        self.bounds = Some(self.bounds.map_or((start, end), |(first, last)| {
            (first.min(start), last.max(end))
        }));
        self.intervals.push((start, end));
        if self.intervals.len() == MAX_INTERVALS {
            // Traces are written nearly in the order of time, so little that comes later overlaps
            // the earlier half.
            self.settle(MAX_INTERVALS / 2);
        }
    }

    pub fn finish(mut self) -> Activity {
        self.settle(0);
        let span_ns = self.bounds.map_or(0, |(first, last)| last - first);
        Activity {
            busy_ns: self.settled_ns.min(span_ns),
            span_ns,
        }
    }

    /// Merges the intervals that overlap, and keeps only the latest.
    fn settle(&mut self, kept: usize) {
        self.intervals.sort_unstable();
        self.intervals.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
        for (start, end) in self
            .intervals
            .drain(..self.intervals.len().saturating_sub(kept))
        {
            self.settled_ns = self.settled_ns.saturating_add(end - start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_work_counts_once_in_any_order() {
        let mut timeline = Timeline::default();
        [(180, 200), (100, 150), (110, 120), (140, 160)]
            .into_iter()
            .for_each(|(start, end)| timeline.add(start, end));
        assert_eq!(
            timeline.finish(),
            Activity {
                busy_ns: 80,
                span_ns: 100
            }
        );
    }

    #[test]
    fn a_long_run_keeps_its_sum_in_bounded_memory() {
        let mut timeline = Timeline::default();
        let launches = MAX_INTERVALS as u64 + 10;
        (0..launches).for_each(|launch| timeline.add(10 * launch, 10 * launch + 3));
        assert!(timeline.intervals.len() < MAX_INTERVALS);
        assert_eq!(
            timeline.finish(),
            Activity {
                busy_ns: 3 * launches,
                span_ns: 10 * launches - 7
            }
        );
    }
}
