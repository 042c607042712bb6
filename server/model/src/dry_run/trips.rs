//! Skips most trips of a long loop.
//!
//! Three trips show how each register and each comparison that can end the loop moves from one trip
//! to the next. If they move evenly, that gives the trips that are left. Those are cut into equal
//! stretches, and a few trips in the middle of each stand for all of it. The last trips always run.

use super::program::{LoopPlan, Slot};
use super::value::{LANES, Value, lanes_of};

/// A short body can take 8 trips to cross a sector, so that many run in a row. A long one was
/// unrolled.
const BURST_INSTRUCTIONS: usize = 256;
const LONGEST_BURST: usize = 8;

/// One warp's way through one loop.
#[derive(Default)]
pub struct Trips {
    /// How many trips the current one stands for, less one.
    extra_weight: f64,
    /// Trips to run before the next look at the registers.
    pause: u64,
    failures: u32,
    lanes: u32,
    /// At the start of the latest trips: the carried registers, then the distances.
    history: Vec<[u64; LANES]>,
    last_clock: f64,
    sampling: Option<Sampling>,
}

struct Sampling {
    /// What one trip adds to each register that moves evenly.
    steps: Vec<(Slot, [u64; LANES])>,
    stretches: u64,
    /// The trips that are skipped in each stretch.
    gap: u64,
    /// The trips that stand for them. One more runs before those, to fill the caches.
    burst: u64,
    trips_run: u64,
}

impl Trips {
    pub fn enter(&mut self) {
        let mut history = std::mem::take(&mut self.history);
        history.clear();
        *self = Self {
            history,
            ..Self::default()
        };
    }

    pub fn weight(&self) -> f64 {
        1.0 + self.extra_weight
    }

    /// At the start of each trip but the first. Moves the registers and the clock past the trips
    /// that it skips.
    pub fn repeat(
        &mut self,
        plan: &LoopPlan,
        stretches: u64,
        lanes: u32,
        values: &mut [Value],
        clock: &mut f64,
    ) {
        if self.sampling.is_none() {
            self.watch(plan, stretches, lanes, values);
        }
        if let Some(sampling) = &mut self.sampling {
            let trip = sampling.trips_run;
            sampling.trips_run += 1;
            let is_done = trip == sampling.stretches * (sampling.burst + 1);
            let starts_stretch = trip % (sampling.burst + 1) == 0;
            if starts_stretch {
                let skipped = match trip {
                    0 => sampling.gap / 2,
                    _ if is_done => sampling.gap.div_ceil(2),
                    _ => sampling.gap,
                };
                sampling.skip(skipped, lanes, values);
                *clock += (*clock - self.last_clock) * skipped as f64;
            }
            self.extra_weight = if starts_stretch {
                0.0
            } else {
                sampling.gap as f64 / sampling.burst as f64
            };
            if is_done {
                self.enter();
            }
        }
        self.last_clock = *clock;
    }

    fn watch(&mut self, plan: &LoopPlan, stretches: u64, lanes: u32, values: &[Value]) {
        if self.pause > 0 || plan.distances.is_empty() {
            self.pause = self.pause.saturating_sub(1);
            return;
        }
        if std::mem::replace(&mut self.lanes, lanes) != lanes {
            self.history.clear();
        }
        let slots = plan
            .carried
            .iter()
            .map(|&(slot, _)| slot)
            .chain(plan.distances.iter().copied());
        self.history.extend(slots.map(|slot| values[slot].bits));
        if self.history.len() < 3 * (plan.carried.len() + plan.distances.len()) {
            return;
        }
        let burst = match plan.has_inner_loop {
            false if stretches > 1 => {
                (BURST_INSTRUCTIONS / plan.instructions).clamp(1, LONGEST_BURST)
            }
            _ => 1,
        };
        let burst = 1 << burst.ilog2();
        match self.trips_left(plan) {
            Some(left) if left / stretches > 2 * (burst + 1) => {
                let steps = plan
                    .carried
                    .iter()
                    .enumerate()
                    .filter_map(|(index, &(slot, _))| Some((slot, self.step(index)?)));
                // An odd length meets each phase of whatever repeats every 2, 4 or 8 trips.
                let length = (left / stretches - 1) | u64::from(stretches > 1);
                let gap = length - burst - 1;
                self.sampling = Some(Sampling {
                    steps: steps.collect(),
                    stretches,
                    gap,
                    burst,
                    trips_run: 0,
                });
            }
            Some(left) => self.pause = left,
            None => {
                self.pause = 1 << self.failures.min(12);
                self.failures += 1;
            }
        }
        self.history.clear();
    }

    /// What a trip adds to one of the watched values, if that was the same both times.
    fn step(&self, index: usize) -> Option<[u64; LANES]> {
        let width = self.history.len() / 3;
        let [first, second, third] = [0, 1, 2].map(|trip| &self.history[trip * width + index]);
        let step: [u64; LANES] = std::array::from_fn(|lane| third[lane].wrapping_sub(second[lane]));
        lanes_of(self.lanes)
            .all(|lane| second[lane].wrapping_sub(first[lane]) == step[lane])
            .then_some(step)
    }

    /// The trips that surely go round again in every lane.
    fn trips_left(&self, plan: &LoopPlan) -> Option<u64> {
        let width = self.history.len() / 3;
        let latest = &self.history[2 * width..];
        let mut left = None::<u64>;
        let mut limit = |trips: u64| left = Some(left.map_or(trips, |left| left.min(trips)));
        for (index, now) in latest.iter().enumerate() {
            let carried = plan.carried.get(index);
            let steps = match (self.step(index), carried) {
                (Some(steps), _) => steps,
                (None, Some((_, false))) => continue,
                (None, _) => return None,
            };
            for lane in lanes_of(self.lanes).filter(|&lane| steps[lane] != 0) {
                let step = steps[lane] as i64;
                let value = now[lane] as i64;
                if carried.is_none() && value.signum() != step.signum() {
                    limit((value.unsigned_abs() / step.unsigned_abs()).saturating_sub(1));
                } else if let (Some(_), Ok(word)) = (carried, u32::try_from(value)) {
                    // A word that wraps may have to carry into another.
                    let room = if step < 0 { word } else { u32::MAX - word };
                    limit(u64::from(room) / step.unsigned_abs());
                }
            }
        }
        left
    }
}

impl Sampling {
    fn skip(&self, trips: u64, lanes: u32, values: &mut [Value]) {
        for (slot, steps) in &self.steps {
            let value = &mut values[*slot];
            for lane in lanes_of(lanes) {
                value.bits[lane] = value.bits[lane].wrapping_add(steps[lane].wrapping_mul(trips));
            }
            value.is_uniform = value.bits.iter().all(|&bits| bits == value.bits[0]);
        }
    }
}
