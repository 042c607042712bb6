//! How far a long read has come, for another thread to show.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub struct Progress {
    percent: AtomicU64,
}

struct Metered<'a, R> {
    source: R,
    done: u64,
    total: u64,
    progress: &'a Progress,
}

impl Progress {
    pub fn percent(&self) -> u32 {
        self.percent.load(Ordering::Relaxed) as u32
    }

    /// A cancelled read stops here.
    pub(super) fn report(&self, done: u64, total: u64) {
        self.percent.store(
            (done.saturating_mul(100) / total.max(1)).min(100),
            Ordering::Relaxed,
        );
        base::cancellation::checkpoint();
    }

    pub(super) fn meter(&self, source: impl Read, total: u64) -> impl Read {
        Metered {
            source,
            done: 0,
            total,
            progress: self,
        }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.done += count as u64;
        self.progress.report(self.done, self.total);
        Ok(count)
    }
}
