//! What one run of an access by one warp costs, as far as its address is known.

use rustc_hash::FxHashMap;

use super::arithmetic::Rows;
use super::evaluate::Evaluator;
use super::lanes::{Lanes, lanes_of};
use super::memory::{Access, Merging};
use super::memory::{Cost, Memory, Pattern, SECTOR_BYTES};
use super::number::Number;
use super::prediction::Doubt;

/// Beyond any address, and small enough that sums of offsets cannot overflow.
const MAX_OFFSET: u64 = 1 << 48;
/// Stands for any long and round stride.
const LONG_STRIDE: u64 = 1024;
const WIDEST_ACCESS: u32 = 16;

/// Patterns repeat, so their costs are kept.
#[derive(Default)]
pub struct Costs(FxHashMap<Pattern, Option<Cost>>);

pub struct Estimate {
    /// With rows far apart.
    pub pattern: Pattern,
    pub cost: Cost,
    /// Why the cost is a range.
    pub doubt: Option<Doubt>,
    pub assumes_round_strides: bool,
}

impl Costs {
    /// The access must name its memory.
    pub fn estimate(
        &mut self,
        evaluator: &mut Evaluator,
        access: Access,
        address: &Number,
        lanes: u32,
    ) -> Result<Estimate, Option<Doubt>> {
        let memory = access.memory.ok_or(None)?;
        let sector = SECTOR_BYTES.ilog2();
        let may_assume = memory == Memory::Global && evaluator.are_strides_round();
        let alignment = if may_assume {
            address.assumed()
        } else {
            address.alignment()
        }
        .min(sector);
        let pattern =
            |offsets: &Lanes| Pattern::new(memory, access, lanes, offsets, 1 << alignment);
        let rows = evaluator
            .arithmetic
            .rows_of(address)
            .filter(|rows| rows.multiples.uniform(lanes).is_none());
        let steps = &mut evaluator.sets.steps;
        let mut estimate = match rows {
            None => self.exact(pattern(&address.offsets), steps).ok_or(None)?,
            Some(rows) if memory == Memory::Shared => return Err(Some(Doubt::Stride(rows.origin))),
            Some(rows) => self
                .over_strides(rows, &address.offsets, pattern, steps)
                .ok_or(None)?,
        };
        let is_range = estimate.cost.least < estimate.cost.most;
        estimate.doubt = estimate
            .doubt
            .or(is_range.then_some(Doubt::Alignment(address.origin())));
        estimate.assumes_round_strides |= alignment > address.alignment() && estimate.cost.most > 1;
        Ok(estimate)
    }

    /// The factor if ptxas unrolls the loop, and joins this access with that of the round before,
    /// at `start`.
    pub fn if_unrolled(
        &mut self,
        access: Access,
        address: &Number,
        start: i64,
        lanes: u32,
    ) -> Option<f64> {
        let gaps = address
            .offsets
            .map(|offset| offset.wrapping_sub(address.offsets.first(lanes)));
        let width = 1
            << gaps
                .zeros(lanes)
                .min(address.alignment())
                .min(WIDEST_ACCESS.ilog2());
        let can_merge = access.merging == Merging::Allowed && (4..width).contains(&access.bytes);
        if !can_merge || start % i64::from(width) != 0 {
            return None;
        }
        let joined = Pattern::new(
            Memory::Shared,
            Access {
                bytes: width,
                ..access
            },
            lanes,
            &gaps,
            width,
        );
        self.of(&joined, &mut 0)
            .map(|cost| f64::from(cost.most) / f64::from(cost.fewest))
    }

    fn exact(&mut self, pattern: Pattern, steps: &mut usize) -> Option<Estimate> {
        Some(Estimate {
            cost: self.of(&pattern, steps)?,
            pattern,
            doubt: None,
            assumes_round_strides: false,
        })
    }

    /// Rows do not overlap, so the stride is at least what the lanes span in one. Where that
    /// shortest stride wastes as much as a long one, the stride does not matter.
    fn over_strides(
        &mut self,
        rows: &Rows,
        offsets: &Lanes,
        pattern: impl Fn(&Lanes) -> Pattern,
        steps: &mut usize,
    ) -> Option<Estimate> {
        let Pattern { lanes, bytes, .. } = pattern(offsets);
        let (least, most) = offsets.range(lanes);
        let multiples = rows
            .multiples
            .map(|multiple| multiple.wrapping_sub(rows.multiples.first(lanes)));
        let element_bytes = 1 << multiples.zeros(lanes).min(bytes.ilog2());
        let shortest = most
            .abs_diff(least)
            .checked_add(bytes.into())?
            .div_ceil(element_bytes);
        let long = shortest
            .checked_next_multiple_of(LONG_STRIDE)
            .filter(|&stride| stride < MAX_OFFSET)?;
        let spread = |stride: u64, shift: i64| {
            let offset = |offset: i64, row: i64| {
                offset
                    .wrapping_sub(shift)
                    .saturating_add(row.saturating_mul(stride as i64))
            };
            pattern(&offsets.zip(&multiples, offset))
        };
        let mut aligned = |stride| {
            self.of(
                &Pattern {
                    alignment: SECTOR_BYTES as u32,
                    ..spread(stride, least)
                },
                steps,
            )
        };
        let packed = aligned(shortest)?;
        let apart = aligned(long)?;
        let mut estimate = self.exact(spread(long, 0), steps)?;
        if apart.most > packed.most.max(apart.fewest) {
            estimate.cost.least = packed.least;
            estimate.doubt = Some(Doubt::Stride(rows.origin));
        }
        estimate.assumes_round_strides = true;
        Some(estimate)
    }

    fn of(&mut self, pattern: &Pattern, steps: &mut usize) -> Option<Cost> {
        *steps += 1;
        if let Some(&known) = self.0.get(pattern) {
            return known;
        }
        *steps += 16;
        let is_sane =
            lanes_of(pattern.lanes).all(|lane| pattern.offsets[lane].unsigned_abs() < MAX_OFFSET);
        let cost = (is_sane && pattern.lanes != 0)
            .then(|| pattern.cost())
            .flatten();
        self.0.insert(pattern.clone(), cost);
        cost
    }
}
