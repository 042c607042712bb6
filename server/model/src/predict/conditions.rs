//! Which lanes a comparison holds for, and what is taken to be usual where only the run can tell.
//!
//! A bounds check cuts few warps in two. So figures are given for the warps that pass it whole, and
//! say so.

use super::evaluate::Evaluator;
use super::fingerprint::fingerprint;
use super::number::Number;
use super::operation::Operation;
use super::prediction::Doubt;
use super::sets::{Combine, Condition, Set, Spread};
use super::shapes::RareEdges;
use crate::code::{Comparison, Operation as Integer, Type};

/// A constant bound below this leaves out too large a part of the warps that reach it to be
/// ignored.
const MIN_CONSTANT_BOUND: u64 = 512;
/// A constant up to this is the lower edge of an array, as in a stencil's `x > 0`.
const MAX_HALO: u64 = 4;

/// Where the index of a usual warp lies.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Below,
    Above,
}

impl Evaluator {
    pub fn compare(&mut self, how: Comparison, of: Type, a: &Number, b: &Number) -> Set {
        // Each is `a == b` or `a < b`, with the sides swapped or the outcome negated.
        let is_equality = how.less == how.greater;
        let is_negated = if is_equality { !how.equal } else { how.equal };
        let is_swapped = !is_equality && how.greater != how.equal;
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        let holds = if is_equality {
            self.arithmetic
                .subtract(a, b)
                .map(|difference| self.is_zero(&difference.wrap(of.bits())))
        } else {
            let a = self.arithmetic.read(a, of);
            let b = self.arithmetic.read(b, of);
            a.and_then(|a| Ok(self.is_less(&a, &b?, of.is_signed())))
        };
        let holds = holds.unwrap_or_else(|doubt| self.choose(Spread::Freely, None, doubt));
        if is_negated {
            self.sets.not(holds)
        } else {
            holds
        }
    }

    pub fn is_zero(&mut self, number: &Number) -> Set {
        let live = self.arithmetic.live;
        let candidates = number
            .offsets
            .mask(|offset| offset.trailing_zeros() >= number.alignment());
        if number.unknown.is_none() || candidates & live == 0 {
            return self.unless_cut(Set::Mask(candidates), &[number]);
        }
        let is_one_value =
            !number.has_rows() && number.offsets.uniform(candidates & live).is_some();
        let spread = if is_one_value {
            Spread::Never
        } else {
            Spread::Freely
        };
        let is_edge = self.rare_edges == RareEdges::EndAndHalo && self.runs_over_grid(number);
        let holds = if is_edge {
            let is_inside = self.choose_as(
                Condition::Check,
                spread.min(Spread::AtBound),
                Some(0),
                number.doubt(),
            );
            self.sets.not(is_inside)
        } else {
            self.choose(
                spread,
                Some(number.history(candidates & live)),
                number.doubt(),
            )
        };
        let holds = self
            .sets
            .combine(Combine::And, holds, Set::Mask(candidates));
        self.unless_cut(holds, &[number])
    }

    /// The result for whole warps of a clamp to an array's edge, a test for it, or counting the
    /// rounds of a loop over it.
    pub fn in_whole_warps(&mut self, operation: Operation, operands: &[Number]) -> Option<Number> {
        let [a, b] = operands else { return None };
        let result = match operation {
            Operation::Integer(how @ (Integer::Minimum | Integer::Maximum), _) => {
                let (index, bound) = if self.arithmetic.is_uniform(a) {
                    (b, a)
                } else {
                    (a, b)
                };
                let takes_index =
                    (self.usual_side(index, bound)? == Side::Below) == (how == Integer::Minimum);
                Some(if takes_index { index } else { bound })
                    .filter(|number| number.unknown.is_some())?
                    .clone()
            }
            Operation::Integer(how @ (Integer::Divide | Integer::ShiftRight), _)
                if self.is_round_count(how, a, b) =>
            {
                self.arithmetic.derived(0, &[a, b]).into()
            }
            Operation::SignOfEither(_)
                if self.rare_edges == RareEdges::EndAndHalo && a.is_size() && b.is_size() =>
            {
                self.arithmetic.derived(0, &[a, b]).into()
            }
            _ => return None,
        };
        Some(result.for_whole_warps())
    }

    /// As in `(n - 1 - i) / step`, where a step is no shorter than the warp.
    fn is_round_count(&self, how: Integer, left: &Number, step: &Number) -> bool {
        let live = self.arithmetic.live;
        let (least, most) = left.offsets.range(live);
        let shortest_step = match (how, self.arithmetic.constant(step)) {
            (Integer::ShiftRight, count) => count.map_or(0, |count| 1 << count.clamp(0, 62)),
            (_, Some(step)) => step.unsigned_abs(),
            (_, None) => 1 << step.alignment().min(step.offsets.zeros(live)).min(62),
        };
        let falls = left.is_size() && !left.has_rows() && left.offsets.first(live) == most;
        let is_possible = self.rare_edges >= RareEdges::End && self.arithmetic.is_uniform(step);
        is_possible && falls && most.abs_diff(least) < shortest_step
    }

    fn is_less(&mut self, a: &Number, b: &Number, is_signed: bool) -> Set {
        let live = self.arithmetic.live;
        let cannot_wrap = |number: &Number| {
            number
                .unknown
                .is_none_or(|unknown| is_signed || unknown.is_natural)
        };
        if a.id() == b.id() && cannot_wrap(a) && cannot_wrap(b) {
            let is_signed = is_signed || a.unknown.is_some();
            let less = a.offsets.zip(&b.offsets, |a, b| {
                if is_signed {
                    a < b
                } else {
                    (a as u64) < b as u64
                }
                .into()
            });
            return self.unless_cut(Set::Mask(less.mask(|less| less == 1)), &[a, b]);
        }
        let is_index_left = !self.arithmetic.is_uniform(a);
        let (index, bound) = if is_index_left { (a, b) } else { (b, a) };
        let doubt = if bound.unknown.is_some() {
            bound.doubt()
        } else {
            index.doubt()
        };
        let side = self.usual_side(index, bound);
        // Every warp of a block is taken to pass the check of an index that runs over the grid or a
        // loop.
        let is_running =
            index.unknown.is_some() && !self.arithmetic.is_uniform(index) && side.is_some();
        let history = Some(if is_running {
            0
        } else {
            fingerprint((a.history(live), b.history(live)))
        });
        let holds = match side {
            _ if self.cannot_cut(a, b) => {
                self.choose_as(Condition::Order, Spread::Never, history, doubt)
            }
            Some(side) => {
                let passes = self.choose_as(Condition::Check, Spread::AtBound, history, doubt);
                if is_index_left == (side == Side::Below) {
                    passes
                } else {
                    self.sets.not(passes)
                }
            }
            None => self.choose(Spread::Freely, None, doubt),
        };
        self.unless_cut(holds, &[a, b])
    }

    /// Aligned unknowns cannot fall between lanes that agree above the alignment.
    fn cannot_cut(&self, a: &Number, b: &Number) -> bool {
        let arithmetic = &self.arithmetic;
        let is_in_one_piece = |number: &Number| {
            !number.has_rows()
                && arithmetic
                    .high_part(&number.offsets, number.alignment())
                    .is_some()
        };
        let gaps = a.offsets.zip(&b.offsets, i64::wrapping_sub);
        is_in_one_piece(a)
            && is_in_one_piece(b)
            && arithmetic
                .high_part(&gaps, a.alignment().min(b.alignment()))
                .is_some()
    }

    /// `None` unless the bound is an edge of an array.
    fn usual_side(&self, index: &Number, bound: &Number) -> Option<Side> {
        if self.rare_edges == RareEdges::None || !self.arithmetic.is_uniform(bound) {
            return None;
        }
        let has_halo = || self.rare_edges == RareEdges::EndAndHalo && self.runs_over_grid(index);
        match self.arithmetic.constant(bound).map(i64::unsigned_abs) {
            None => bound.is_size().then_some(Side::Below),
            Some(MIN_CONSTANT_BOUND..) => Some(Side::Below),
            Some(..=MAX_HALO) => has_halo().then_some(Side::Above),
            Some(_) => None,
        }
    }

    fn runs_over_grid(&self, index: &Number) -> bool {
        index.is_size() && !index.has_rows() && !self.arithmetic.is_uniform(index)
    }

    /// Where an operand holds only for whole warps, so does the result.
    fn unless_cut(&mut self, holds: Set, operands: &[&Number]) -> Set {
        let Some(operand) = operands.iter().find(|operand| operand.needs_whole_warp()) else {
            return holds;
        };
        let is_whole = self.choose_as(
            Condition::Check,
            Spread::AtBound,
            Some(0),
            Doubt::Value(operand.origin()),
        );
        let is_cut = self.sets.not(is_whole);
        self.sets.combine(Combine::Xor, holds, is_cut)
    }
}
