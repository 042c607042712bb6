//! Follows the sectors that blocks touch, to learn what a cache could keep.

use rustc_hash::FxHashMap;

use super::{DISTANCES, InstructionCounts, Locality, SECTOR_BYTES, Stream};
use crate::dry_run::Step;

/// The time between two uses of a sector is kept as a power of two.
const TIMES: usize = 48;
/// This bounds the memory. A block that touches more than 8 MB keeps little of it in any cache.
const MOST_SECTORS: usize = 1 << 18;
/// A block can keep its own copy of this much in shared memory.
const MOST_COUNTER_BYTES: f64 = 48.0 * 1024.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// By the upper bits of its addresses.
    Global(u64),
    /// All that is reached through unknown pointers or descriptors.
    Unknown,
    /// What atomics reach at places that loaded data picks.
    Counters,
    Local,
}

#[derive(Default)]
pub struct Reuse {
    /// Of the current block.
    sectors: FxHashMap<u64, Touch>,
    /// By instruction.
    tallies: FxHashMap<usize, Tally>,
    clock: f64,
    indices: FxHashMap<(Buffer, bool), usize>,
    streams: Vec<StreamTally>,
    /// The sectors of the block that its neighbours are compared with.
    reference: FxHashMap<u64, Touch>,
    /// Along which the current block is the reference's neighbour.
    axis: Option<usize>,
}

#[derive(Clone, Copy)]
struct Touch {
    clock: f64,
    is_written: bool,
}

struct Tally {
    stream: usize,
    fresh: f64,
    reused: [f64; TIMES],
}

struct StreamTally {
    buffer: Buffer,
    lowest: u64,
    highest: u64,
    /// For each axis, the neighbour's fresh sectors and those of them that the reference has.
    fresh: [f64; 3],
    shared: [f64; 3],
}

impl Reuse {
    pub fn start_block(&mut self) {
        self.sectors.clear();
        self.tallies.clear();
        self.clock = 0.0;
    }

    /// Later blocks are compared with the one that has just run.
    pub fn keep_as_reference(&mut self) {
        self.reference = std::mem::take(&mut self.sectors);
    }

    pub fn compare_along(&mut self, axis: usize) {
        self.axis = Some(axis);
    }

    /// `sectors` are sorted, and each stands for `size` real ones.
    pub fn touch(&mut self, step: &Step, buffer: Buffer, writes: bool, sectors: &[u64], size: f64) {
        let tally = self.tallies.entry(step.id.0).or_insert_with(|| {
            let stream = *self.indices.entry((buffer, writes)).or_insert_with(|| {
                self.streams.push(StreamTally {
                    buffer,
                    lowest: u64::MAX,
                    highest: 0,
                    fresh: [0.0; 3],
                    shared: [0.0; 3],
                });
                self.streams.len() - 1
            });
            Tally {
                stream,
                fresh: 0.0,
                reused: [0.0; TIMES],
            }
        });
        let stream = &mut self.streams[tally.stream];
        if let (Some(&lowest), Some(&highest), true) =
            (sectors.first(), sectors.last(), stream.buffer == buffer)
        {
            stream.lowest = stream.lowest.min(lowest);
            stream.highest = stream.highest.max(highest);
        }
        let weight = step.weight * size;
        self.clock = self.clock.max(step.clock);
        if self.sectors.len() > MOST_SECTORS {
            self.sectors.clear();
        }
        for &sector in sectors {
            let touch = self.sectors.entry(sector).or_insert(Touch {
                clock: -1.0,
                is_written: false,
            });
            if touch.clock < 0.0 || writes && !touch.is_written {
                tally.fresh += weight;
                if let Some(axis) = self.axis {
                    stream.fresh[axis] += weight;
                    if self
                        .reference
                        .get(&sector)
                        .is_some_and(|other| other.is_written || !writes)
                    {
                        stream.shared[axis] += weight;
                    }
                }
            } else {
                let time = (step.clock - touch.clock).abs() as u64;
                tally.reused[(time.saturating_add(1).ilog2() as usize).min(TIMES - 1)] += weight;
            }
            *touch = Touch {
                clock: step.clock,
                is_written: touch.is_written || writes,
            };
        }
    }

    /// Turns times into distances. The sectors in a span of time are the sum over all touches of
    /// the time since the last one, cut to that span, over the whole time.
    pub fn end_block(&self, counts: &mut [InstructionCounts]) {
        let whole = self.clock.max(1.0);
        let time = |class: usize| (1.5 * (class as f64).exp2() - 1.0).min(whole);
        let mut tallies: Vec<_> = self.tallies.iter().collect();
        tallies.sort_unstable_by_key(|(instruction, _)| **instruction);
        let fresh: f64 = tallies.iter().map(|(_, tally)| tally.fresh).sum();
        let reused: [f64; TIMES] =
            std::array::from_fn(|class| tallies.iter().map(|(_, it)| it.reused[class]).sum());
        let distances: [usize; TIMES] = std::array::from_fn(|span| {
            let again: f64 = (0..TIMES)
                .filter(|&it| reused[it] > 0.0)
                .map(|it| reused[it] * time(it.min(span)))
                .sum();
            let sectors = ((fresh * time(span) + again) / whole).min(fresh);
            ((sectors * SECTOR_BYTES / Locality::distance(0))
                .log2()
                .round() as usize)
                .min(DISTANCES - 1)
        });
        for (&instruction, tally) in tallies {
            let mut locality = Locality {
                stream: tally.stream,
                fresh: tally.fresh,
                reused: [0.0; DISTANCES],
            };
            for (class, sectors) in tally.reused.into_iter().enumerate() {
                locality.reused[distances[class]] += sectors;
            }
            counts[instruction].locality = Some(locality);
        }
    }

    pub fn streams(&self) -> Vec<Stream> {
        let stream = |tally: &StreamTally| Stream {
            range_bytes: tally.range_bytes(),
            overlap: std::array::from_fn(|axis| tally.shared[axis] / tally.fresh[axis].max(1.0)),
            is_local: tally.buffer == Buffer::Local,
        };
        self.streams.iter().map(stream).collect()
    }
}

impl StreamTally {
    fn range_bytes(&self) -> Option<f64> {
        let seen = (self.highest.saturating_sub(self.lowest) as f64 + 1.0) * SECTOR_BYTES;
        match self.buffer {
            Buffer::Global(_) => Some(seen),
            // Made-up data scatters over megabytes, unless a mask or a narrow type bounds it.
            Buffer::Counters => Some(seen).filter(|&bytes| bytes <= MOST_COUNTER_BYTES),
            Buffer::Unknown | Buffer::Local => None,
        }
    }
}
