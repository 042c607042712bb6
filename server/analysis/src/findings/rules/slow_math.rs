//! Exact division, remainders and square roots are long sequences, with calls to the compiler's
//! helpers for rare cases.
//!
//! The cure takes most of their share of the samples off the arithmetic pipes.

use std::sync::Arc;

use base::{Line, SourceFile};
use profiles::{HelperJob, StallReason, Unit};
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::SlowMath;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::site::Site;
use crate::findings::{relief, savings};
use crate::run::total;

const MIN_SHARE: f64 = 0.05;
/// The quick forms cost something too.
const REMOVED: f64 = 0.75;

pub fn find(case: &Case) -> Vec<Finding> {
    let kinds = [
        HelperJob::Division,
        HelperJob::SquareRoot,
        HelperJob::Reciprocal,
    ]
    .map(SlowMath::Exact);
    let kinds = kinds.into_iter().chain([SlowMath::IntegerDivision]);
    kinds.filter_map(|kind| of_kind(case, kind)).collect()
}

fn of_kind(case: &Case, kind: SlowMath) -> Option<Finding> {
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
    let ids: Vec<_> = sites
        .iter()
        .flat_map(|site| site.instructions.clone())
        .collect();
    let share = match &case.baseline {
        _ if case.has_samples() => case.share(total(
            sites.iter().map(|site| own_samples(site)).chain(in_helpers),
        )),
        Some(baseline) => baseline.share(&savings::with_callees(baseline, &ids)),
        None => return None,
    };
    let remedy = match kind {
        SlowMath::IntegerDivision => Remedy::MakeDivisorConstant,
        SlowMath::Exact(job) if is_double => Remedy::ComputeOnce(job),
        SlowMath::Exact(job) => Remedy::Approximate(job),
    };
    let left = 1.0 - REMOVED * share;
    let relief = relief::of_relief(case, |load| {
        if matches!(load.unit, Unit::Compute | Unit::Fp64) {
            left
        } else {
            1.0
        }
    });
    let saving = relief
        .zip(relief::of_waiting(case, REMOVED * share))
        .map(|(busy, waiting)| busy.max(waiting).min(share));
    if share < MIN_SHARE {
        return None;
    }
    let finding = case.finding_at(&sites, Evidence::SlowMath { kind, share }, remedy);
    Some(Finding {
        saving,
        urgency: REMOVED * share,
        source: finding.source.or_else(|| unclaimed_division(case)),
        ..finding
    })
}

/// For a division that the compiler gave no line: the first one in the source that has no code.
fn unclaimed_division(case: &Case) -> Option<(Arc<SourceFile>, Line)> {
    let (file, _) = case.source.as_ref()?;
    let divisions = case.sites.iter().filter(|site| site.slow_math.is_some());
    let claimed: Vec<_> = divisions.filter_map(|site| site.source.as_ref()).collect();
    let lines = case.declared.division_lines.iter();
    let mut places = lines.map(|&line| (file.clone(), line));
    places.find(|place| !claimed.contains(&place))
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

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    #[test]
    fn the_helpers_samples_count_for_the_division_that_calls_it() {
        let mut case =
            bare("div.rn.f32 a, b, c;\ndiv.rn.f32 d, b, c;\nsqrt.rn.f32 e, a;").sampled();
        case.sites[1].stall(StallReason::Wait, 60);
        case.sites[2].stall(StallReason::LongScoreboard, 500);
        case.helpers.push((HelperJob::Division, 240));
        expect![[r#"
            line 3, Measured, saves 22%
            SlowMath { kind: Exact(Division), share: 0.3 }
            Approximate(Division)
        "#]]
        .assert_eq(&shown(find(&case)));
    }

    #[test]
    fn a_division_without_a_line_gets_the_one_that_the_source_has_left() {
        let mut case = bare(".loc 1 3 1\ndiv.s32 a, b, c;\n.loc 1 0 1\ndiv.s64 d, e, f;").sampled();
        case.sites[1].stall(StallReason::Wait, 300);
        case.declared.division_lines = [3, 4].map(|it| Line::from_number(it).unwrap()).into();
        let (_, line) = find(&case)[0].source.clone().unwrap();
        assert_eq!(line.to_string(), "4");
    }
}
