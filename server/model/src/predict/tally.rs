//! Collects what warps do at each access and branch.

use super::cost::{Costs, Estimate};
use super::evaluate::{Evaluator, Value};
use super::memory::{Access, Merging};
use super::memory::{Cost, Memory, Pattern};
use super::number::{Base, Number};
use super::prediction::{Doubt, Event, Example, Prediction, Warp};
use super::sets::{Set, Spread};
use super::site::{Site, Sums};

pub struct Tally {
    shape: [u32; 3],
    /// For each statement its own, and that of the write if it is a `cp.async`.
    sites: Vec<[Option<Box<Site>>; 2]>,
    costs: Costs,
}

/// One warp at an access.
pub struct Visit<'a> {
    pub statement: u32,
    pub access: Access,
    pub address: &'a Value,
    pub active: Set,
}

impl Tally {
    pub fn new(statement_count: usize) -> Self {
        Self {
            shape: [0; 3],
            sites: (0..statement_count).map(|_| [None, None]).collect(),
            costs: Costs::default(),
        }
    }

    pub fn statement_count(&self) -> usize {
        self.sites.len()
    }

    pub fn start(&mut self, shape: [u32; 3]) {
        self.shape = shape;
    }

    /// The predictions since the start, by statement.
    pub fn finish(&mut self) -> impl Iterator<Item = (u32, Prediction)> {
        let warps = super::shapes::warps(self.shape);
        self.sites
            .iter_mut()
            .zip(0..)
            .filter_map(move |(sites, statement)| {
                let [own, shared_side] =
                    sites.each_mut().map(|site| site.take()?.prediction(warps));
                Some((
                    statement,
                    Prediction {
                        shared_side: shared_side.map(Box::new),
                        ..own?
                    },
                ))
            })
    }

    /// A warp can run this guarded access with no lane, which a profiler counts as a run without
    /// sectors.
    pub fn may_be_skipped(&mut self, statement: u32) {
        self.sites[statement as usize][0]
            .get_or_insert_default()
            .may_be_skipped = true;
    }

    pub fn access(&mut self, evaluator: &mut Evaluator, visit: Visit) {
        self.record(evaluator, visit, 0, |_| 1);
    }

    /// The write of a `cp.async` that reads from `source`. It follows the arrival of the data, so
    /// lanes that could be served together may take one turn for each cache line that they read.
    /// An A100 did so even with no two lanes in one bank.
    pub fn copy(&mut self, evaluator: &mut Evaluator, write: Visit, source: &Value) {
        let source = evaluator.address(source).ok();
        let rows = source
            .as_ref()
            .and_then(|source| evaluator.arithmetic.rows_of(source));
        let rows = rows.map(|rows| rows.multiples.clone());
        let turns = |pattern: &Pattern| {
            pattern.lines_per_phase(source.as_ref().map(|it| &it.offsets), rows.as_ref())
        };
        self.record(evaluator, write, 1, turns);
    }

    fn record(
        &mut self,
        evaluator: &mut Evaluator,
        visit: Visit,
        part: usize,
        turns: impl Fn(&Pattern) -> u32,
    ) {
        let site = self.sites[visit.statement as usize][part].get_or_insert_default();
        let address = evaluator.address(visit.address);
        let memory = visit
            .access
            .memory
            .or_else(|| memory_of(address.as_ref().ok()?));
        site.expect(memory.map(Event::Access));
        let address = match address {
            _ if site.is_unbounded => return,
            Ok(address) if memory == Some(Memory::Global) => address.pointing_into(Base::Global),
            Ok(address) if visit.access.merging == Merging::Done => {
                address.rounded_down(visit.access.bytes)
            }
            Ok(address) => address,
            Err(doubt) => return site.give_up(Some(doubt)),
        };

        let access = Access {
            memory,
            ..visit.access
        };
        let usual = evaluator.sets.usual(visit.active);
        let whole = evaluator.sets.summary(visit.active);
        let summary = if usual == Set::NONE {
            whole
        } else {
            evaluator.sets.summary(usual)
        };
        let lanes = summary.lanes;
        let Estimate {
            pattern,
            cost,
            doubt,
            assumes_round_strides,
        } = match self.costs.estimate(evaluator, access, &address, lanes) {
            Ok(estimate) => estimate,
            Err(doubt) => return site.give_up(doubt),
        };
        let turns = turns(&pattern);
        let Cost {
            least,
            most,
            fewest,
        } = Cost {
            most: cost.most * turns,
            ..cost
        };
        let is_shared = memory == Some(Memory::Shared);
        let are_lanes_known =
            usual != Set::NONE && summary.is_all_or_none && summary.spread < Spread::Freely;
        let sums = if are_lanes_known {
            let is_cut = usual != visit.active || summary.spread == Spread::AtBound;
            site.assumes_whole_warps |= is_cut && cost.most > 1;
            site.doubt = site
                .doubt
                .or(doubt)
                .or((turns > 1).then_some(Doubt::Arrival));
            Sums {
                executions: 1,
                count: [least, most],
                weighed: [least.max(fewest), most.max(fewest)],
                fewest,
            }
        } else {
            let stays_clean = is_shared && most == fewest || most == 1;
            site.doubt = Some(Doubt::Lanes);
            Sums {
                executions: 1,
                count: [1, most],
                weighed: [fewest, fewest * if stays_clean { 1 } else { most }],
                fewest,
            }
        };
        site.assumes_whole_warps |= address.needs_whole_warp();
        site.assumes_round_strides |= assumes_round_strides;
        site.is_fragment = access.is_fragment;
        site.merged_bytes = (access.merging == Merging::Done).then_some(access.bytes);
        let gap = pattern.offsets[1].abs_diff(pattern.offsets[0]);
        if pattern.lanes & 0b11 == 0b11 && gap.is_power_of_two() {
            site.lane_gaps |= gap;
        }
        if is_shared
            && let Some(start) = site.continues(evaluator.warp, &address, lanes, access.bytes)
        {
            site.if_unrolled = self
                .costs
                .if_unrolled(access, &address, start, lanes)
                .or(site.if_unrolled);
        }
        let shape = self.shape;
        let number = evaluator.warp;
        site.add(whole.context, sums, || Example {
            shape,
            number,
            warp: Warp::Access(Box::new(pattern)),
            start: address.offsets.first(lanes),
        });
    }

    /// The sets are the lanes that come to the branch, that take it and that do not.
    pub fn branch(
        &mut self,
        statement: u32,
        evaluator: &mut Evaluator,
        predicate: Set,
        lanes: [Set; 3],
    ) {
        let site = self.sites[statement as usize][0].get_or_insert_default();
        let sets = &mut evaluator.sets;
        let can_split = sets.spread(lanes[1], lanes[2]) > Spread::Never;
        let usual = lanes.map(|set| sets.usual(set));
        let splits = can_split && usual[0] != Set::NONE && sets.always_meet(usual[1], usual[2]);
        let [active, taken, rest] = if splits { usual } else { lanes }.map(|set| sets.summary(set));
        site.expect(Some(Event::Branch));
        if splits {
            site.assumes_whole_warps |= usual != lanes || active.spread == Spread::AtBound;
            site.splitting_warps |= 1 << evaluator.warp;
            // In a narrow block, `threadIdx.x == 0` holds for one lane of each row.
            let rows = 32_u32.div_ceil(self.shape[0].max(4));
            site.parts_many_lanes |= taken.lanes.count_ones().min(rest.lanes.count_ones()) > rows;
        } else if can_split {
            site.doubt = site.doubt.or(sets.doubt(predicate)).or(Some(Doubt::Lanes));
        }
        let count = [splits, can_split].map(u32::from);
        let warp = Warp::Branch {
            taken: taken.lanes,
            rest: rest.lanes,
        };
        let example = || Example {
            shape: self.shape,
            number: evaluator.warp,
            warp,
            start: 0,
        };
        site.add(
            active.context,
            Sums {
                executions: 1,
                count,
                weighed: count,
                fewest: 1,
            },
            example,
        );
    }
}

fn memory_of(generic_address: &Number) -> Option<Memory> {
    match generic_address.base() {
        Base::Global | Base::Parameter => Some(Memory::Global),
        Base::Shared => Some(Memory::Shared),
        _ => None,
    }
}
