//! Masks of shuffles, votes and `__syncwarp` that do not fit the lanes that take part.
//!
//! The run does not wait for the lanes that a mask names. Those that are missing may still exit, or
//! join in from another branch, so they are remembered until they do something else.

use super::found::Found;
use super::{Actor, Fault};
use crate::dry_run::Step;

/// For each warp. Lanes that are missing from so many are missing from the first.
const MOST_PENDING: usize = 16;

#[derive(Clone)]
struct Pending {
    at: Actor,
    mask: u32,
    absent: u32,
}

#[derive(Default)]
pub struct Masks {
    /// For each warp.
    pending: Vec<Vec<Pending>>,
    /// Lanes have met from different branches, so the run's exchanges gave wrong values.
    has_paired: bool,
    /// A read of a lane that took no part. It is a bug unless that lane joins in later.
    suspect: Option<(Actor, Fault)>,
}

impl Masks {
    pub fn new(warps: usize) -> Self {
        Self {
            pending: vec![Vec::new(); warps],
            ..Self::default()
        }
    }

    /// `lanes` run an instruction with this mask.
    pub fn meet(&mut self, step: &Step, mask: u32, lanes: u32, found: &mut Found) {
        if lanes & !mask != 0 {
            let at = found.first_of(step, lanes & !mask);
            found.add(at, Fault::NotInMask { mask });
            return;
        }
        let pending = &mut self.pending[step.warp];
        for earlier in pending.iter().filter(|it| it.absent & lanes != 0) {
            let own_lane = 1 << (earlier.at.thread % 32);
            if lanes & own_lane != 0 {
                earlier.report(step, lanes, found);
            } else if earlier.mask == mask {
                self.has_paired = true;
            }
        }
        let absent = mask & step.live & !lanes;
        if self.has_paired {
            pending.clear();
        } else if absent != 0 && pending.len() < MOST_PENDING {
            let at = found.first_of(step, lanes);
            pending.push(Pending { at, mask, absent });
        }
    }

    pub fn suspect(&mut self, at: Actor, fault: Fault) {
        self.suspect.get_or_insert((at, fault));
    }

    pub fn end_block(&self, found: &mut Found) {
        if let Some((at, fault)) = self.suspect.filter(|_| !self.has_paired) {
            found.add(at, fault);
        }
    }

    /// Lanes that wait at a barrier never come to those that wait for them.
    pub fn wait_at_barrier(&mut self, step: &Step, found: &mut Found) {
        let is_late = |it: &mut Pending| it.absent & step.lanes != 0;
        for earlier in self.pending[step.warp].extract_if(.., is_late) {
            if !self.has_paired {
                earlier.report(step, step.lanes, found);
            }
        }
    }
}

impl Pending {
    fn report(&self, step: &Step, lanes: u32, found: &mut Found) {
        let other = found.first_of(step, self.absent & lanes);
        let mask = self.mask;
        found.add(self.at, Fault::AbsentFromMask { mask, other });
    }
}
