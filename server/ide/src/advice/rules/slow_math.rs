//! Exact division, remainders and square roots are long sequences, with calls to the compiler's
//! helpers for rare cases.
//!
//! The cure takes most of their share of the samples off the arithmetic pipes.

use analysis::run::total;
use profiles::{HelperJob, StallReason, Unit};
use sass::cubin::Operation;

use crate::advice::case::Case;
use crate::advice::item::{Advice, Kind};
use crate::advice::saving;
use crate::advice::site::{Site, SlowMath};
use crate::words;

const MIN_SHARE: f64 = 0.05;
/// The quick forms cost something too.
const REMOVED: f64 = 0.75;

pub fn find(case: &Case) -> Vec<Advice> {
    let kinds = [
        HelperJob::Division,
        HelperJob::SquareRoot,
        HelperJob::Reciprocal,
    ]
    .map(SlowMath::Exact);
    let kinds = kinds
        .into_iter()
        .chain([SlowMath::IntegerDivision])
        .filter(|_| case.has_samples());
    kinds.filter_map(|kind| of_kind(case, kind)).collect()
}

fn of_kind(case: &Case, kind: SlowMath) -> Option<Advice> {
    // Waiting for an operand from memory is the load's cost.
    let own_samples = |site: &Site| {
        site.cost
            .saturating_sub(site.stalled(&StallReason::LongScoreboard))
    };
    let mut sites: Vec<_> = case
        .sites
        .iter()
        .filter(|site| site.slow_math == Some(kind))
        .collect();
    sites.sort_by_key(|site| std::cmp::Reverse(own_samples(site)));
    let is_double = sites.first()?.operation == Operation::Fp64;

    let in_helpers = case
        .helpers
        .iter()
        .filter(|(job, _)| caller_of(case, *job) == kind)
        .map(|(_, samples)| *samples);
    let share = case.share(total(
        sites.iter().map(|site| own_samples(site)).chain(in_helpers),
    ));
    let (name, cure) = describe(kind, is_double, case.is_triton);
    let message = format!(
        "{name} takes {} of the kernel's samples, and most here.",
        words::share(share)
    );
    let left = 1.0 - REMOVED * share;
    let relief = saving::of_relief(case, |load| {
        if matches!(load.unit, Unit::Compute | Unit::Fp64) {
            left
        } else {
            1.0
        }
    });
    let saving = relief
        .zip(saving::of_waiting(case, REMOVED * share))
        .map(|(busy, waiting)| busy.max(waiting).min(share));
    (share >= MIN_SHARE).then(|| Advice {
        saving,
        urgency: REMOVED * share,
        ..case.item_at(&sites, Kind::SlowMath, message, cure)
    })
}

/// A helper that divides serves floats where the kernel divides any.
fn caller_of(case: &Case, job: HelperJob) -> SlowMath {
    let exact = SlowMath::Exact(job);
    let divides = matches!(job, HelperJob::Division | HelperJob::Remainder);
    if divides && case.sites.iter().all(|site| site.slow_math != Some(exact)) {
        SlowMath::IntegerDivision
    } else {
        exact
    }
}

fn describe(kind: SlowMath, is_double: bool, is_triton: bool) -> (&'static str, &'static str) {
    let SlowMath::Exact(job) = kind else {
        let cure = match is_triton {
            true => "Make the divisor a tl.constexpr, or let the grid have an axis for each index.",
            false => {
                "Make the divisor a constant or a template argument, or let the grid and the block have a dimension \
                      for each index. 64-bit division costs several times 32-bit."
            }
        };
        return ("Integer division by a run-time value", cure);
    };
    let name = match job {
        HelperJob::SquareRoot => "The exact square root",
        HelperJob::Reciprocal => "The exact reciprocal",
        _ => "Exact division",
    };
    let cure = match job {
        HelperJob::Division if is_double || is_triton => {
            "Where a divisor repeats, take its reciprocal once and multiply."
        }
        _ if is_double || is_triton => {
            "Compute it once where its operand repeats, or use rsqrt where it is divided by."
        }
        HelperJob::SquareRoot => {
            "If two units in the last place do not matter, build with -prec-sqrt=false."
        }
        _ => {
            "If two units in the last place do not matter, use __fdividef or build with -prec-div=false. Where a divisor \
              repeats, take its reciprocal once and multiply."
        }
    };
    (name, cure)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{bare, shown};

    #[test]
    fn the_helpers_samples_count_for_the_division_that_calls_it() {
        let mut case =
            bare("div.rn.f32 a, b, c;\ndiv.rn.f32 d, b, c;\nsqrt.rn.f32 e, a;").sampled();
        case.sites[1].stall(StallReason::Wait, 60);
        case.sites[2].stall(StallReason::LongScoreboard, 500);
        case.helpers.push((HelperJob::Division, 240));
        expect![[r#"
            line 3, Measured, saves about 22%
            Exact division takes 30% of the kernel's samples, and most here.
            If two units in the last place do not matter, use __fdividef or build with -prec-div=false. Where a divisor repeats, take its reciprocal once and multiply.
        "#]].assert_eq(&shown(find(&case)));
    }
}
