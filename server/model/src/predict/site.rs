//! From all runs of one access or branch to its prediction.
//!
//! How often a run-time condition holds is not known. So executions are averaged within each
//! context of such conditions, and a line's figure lies between its contexts' means.

use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::number::Number;
use super::prediction::{Bounds, Doubt, Event, Example, Prediction};

#[derive(Default)]
pub struct Site {
    subject: Option<Event>,
    contexts: FxHashMap<u64, Sums>,
    /// Some execution could cost anything.
    pub is_unbounded: bool,
    pub doubt: Option<Doubt>,
    pub assumes_whole_warps: bool,
    pub assumes_round_strides: bool,
    /// The costliest, with its least factor.
    example: Option<(f64, Example)>,

    pub may_be_skipped: bool,
    /// It becomes several machine instructions, of which only the factor is known.
    pub is_fragment: bool,
    pub merged_bytes: Option<u32>,
    pub lane_gaps: u64,
    /// The factor if ptxas joins the accesses of a loop's rounds.
    pub if_unrolled: Option<f64>,
    /// The warp, unknown and first offset of the latest execution.
    latest: Option<(u32, Option<u32>, i64)>,

    /// As a mask.
    pub splitting_warps: u32,
    /// Some split has more than one lane of a row on each side.
    pub parts_many_lanes: bool,
}

/// Each pair is a least and a most.
#[derive(Default, Clone, Copy)]
pub struct Sums {
    pub executions: u32,
    pub count: [u32; 2],
    /// Over `fewest` this bounds the factor, also where it is not known which lanes take part.
    pub weighed: [u32; 2],
    pub fewest: u32,
}

impl Site {
    /// A generic address may reach either memory, or one that is not known.
    pub fn expect(&mut self, subject: Option<Event>) {
        self.is_unbounded |=
            subject.is_none() || self.subject.is_some_and(|known| Some(known) != subject);
        self.subject = self.subject.or(subject);
    }

    pub fn give_up(&mut self, doubt: Option<Doubt>) {
        self.is_unbounded = true;
        self.doubt = doubt;
    }

    /// The first offset of the execution before, if this one starts where that ended.
    pub fn continues(
        &mut self,
        warp: u32,
        address: &Number,
        lanes: u32,
        bytes: u32,
    ) -> Option<i64> {
        let first = address.offsets.first(lanes);
        let before = first.wrapping_sub(bytes.into());
        (self.latest.replace((warp, address.id(), first)) == Some((warp, address.id(), before)))
            .then_some(before)
    }

    pub fn add(&mut self, context: u64, more: Sums, example: impl FnOnce() -> Example) {
        let sums = self.contexts.entry(context).or_default();
        sums.executions += more.executions;
        sums.fewest += more.fewest;
        for end in 0..2 {
            sums.count[end] += more.count[end];
            sums.weighed[end] += more.weighed[end];
        }
        let factor = f64::from(more.weighed[0]) / f64::from(more.fewest);
        if self
            .example
            .as_ref()
            .is_none_or(|example| factor > example.0)
        {
            self.example = Some((factor, example()));
        }
    }

    pub fn prediction(mut self, warps_in_block: u32) -> Option<Prediction> {
        let subject = self.subject?;
        let mut count = self.bounds(|sums| (sums.count, sums.executions));
        let mut factor = self.bounds(|sums| (sums.weighed, sums.fewest));
        match subject {
            Event::Branch => {
                // A split that rests on no condition happens, however the other executions go.
                let splits = count.least > 0.0
                    || self.contexts.get(&0).is_some_and(|sums| sums.count[0] > 0);
                count = Bounds {
                    least: f64::from(u8::from(splits)),
                    most: count.most.ceil(),
                };
                factor = count;
            }
            Event::Access(Memory::Global) if self.may_be_skipped => {
                self.doubt = self.doubt.or(Some(Doubt::Guard));
                count.least = count.least.min(1.0);
            }
            Event::Access(_) => {}
        }
        if let Some(joined) = self
            .if_unrolled
            .filter(|&joined| factor.exact().is_some_and(|own| own != joined))
        {
            factor = factor.union(Bounds {
                least: joined,
                most: joined,
            });
            self.doubt = Some(Doubt::Unrolling);
        }
        let is_at_one_edge = warps_in_block > 1 && self.splitting_warps.count_ones() == 1;
        Some(Prediction {
            subject,
            count: if self.is_fragment { Bounds::ANY } else { count },
            factor,
            doubt: self
                .doubt
                .or((!self.is_unbounded).then_some(Doubt::Frequency)),
            stride: None,
            assumes_whole_warps: self.assumes_whole_warps,
            assumes_round_strides: self.assumes_round_strides,
            merged_bytes: self.merged_bytes,
            lane_gaps: self.lane_gaps,
            is_cheap_split: self.splitting_warps != 0 && (is_at_one_edge || !self.parts_many_lanes),
            is_leaders_store: false,
            example: match self.example {
                Some((_, example)) if !self.is_unbounded => Some(example),
                _ => None,
            },
            shared_side: None,
            by_dry_run: None,
        })
    }

    fn bounds(&self, parts: fn(&Sums) -> ([u32; 2], u32)) -> Bounds {
        if self.is_unbounded {
            return Bounds::ANY;
        }
        let means = self.contexts.values().map(parts).map(|(ends, divisor)| {
            let [least, most] = ends.map(|end| f64::from(end) / f64::from(divisor));
            Bounds { least, most }
        });
        means.reduce(Bounds::union).unwrap_or(Bounds::ANY)
    }
}
