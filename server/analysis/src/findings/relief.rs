//! What a cure saves by the measured load of each unit, which is always bounded by what limits
//! the kernel next. Without nvdisasm the time model cannot run on a report, and this is all.

use profiles::{CostUnit, PipeLoad, Utilisation};

use super::case::Case;
use super::limit::BUSY_PERCENT;

/// Real kernels keep a unit no busier than about this percent of its peak.
const ATTAINABLE_PERCENT: f64 = 90.0;

fn current_loads(case: &Case) -> Option<&Utilisation> {
    let loads = case.kernel.facts.counters.utilisation.as_ref();
    loads.filter(|_| !case.kernel.is_time_stale)
}

/// For a cure that takes work off some pipes. `remaining` is the part of a pipe's work that is
/// left, from 0 to 1.
///
/// The kernel can shrink until the next busiest pipe is as busy as can be. It cannot shrink by more
/// than the removed work.
pub fn of_relief(case: &Case, remaining: impl Fn(&PipeLoad) -> f64) -> Option<f64> {
    let units = current_loads(case)?;
    units.busiest()?;
    Some(within_loads(units, remaining, 0.0))
}

/// The same, for a cure that is expected to save at least `expected` if the pipes allow that.
pub fn within_loads(
    units: &Utilisation,
    remaining: impl Fn(&PipeLoad) -> f64,
    expected: f64,
) -> f64 {
    let removed = highest(units, |load| 1.0 - remaining(load));
    let busiest = units.busiest().map_or(0.0, |load| load.percent);
    at_most(units, remaining).min(expected.max(removed / busiest.max(BUSY_PERCENT)))
}

/// The saving at which the next busiest pipe is as busy as can be.
pub fn at_most(units: &Utilisation, remaining: impl Fn(&PipeLoad) -> f64) -> f64 {
    let busiest = units.busiest().map_or(0.0, |load| load.percent);
    1.0 - highest(units, remaining) / busiest.max(ATTAINABLE_PERCENT)
}

/// Of a part of each pipe's load.
fn highest(units: &Utilisation, part: impl Fn(&PipeLoad) -> f64) -> f64 {
    let percent = |load: &PipeLoad| load.percent * part(load).clamp(0.0, 1.0);
    units.pipes.iter().map(percent).fold(0.0, f64::max)
}

/// For a cure that ends a share of the time spent waiting, and leaves every unit its work.
pub fn of_waiting(case: &Case, share: f64) -> Option<f64> {
    let units = current_loads(case)?;
    let busiest = units.busiest().map_or(0.0, |load| load.percent);
    Some(share.min(1.0 - busiest / ATTAINABLE_PERCENT).max(0.0))
}

/// For a cure that ends a share of a simulated kernel's summed latency. The launch takes as long as
/// before.
pub fn of_simulated_latency(case: &Case, share: f64) -> Option<f64> {
    let cycles = case
        .kernel
        .facts
        .timing
        .cycles
        .filter(|_| !case.kernel.is_time_stale)? as f64;
    let launches =
        f64::from(case.launch_cycles?) * case.kernel.facts.timing.calls.unwrap_or(1) as f64;
    (case.cost_unit == Some(CostUnit::Cycles)).then(|| share * (1.0 - launches / cycles).max(0.0))
}

/// Whether the kernel is measured to spend its time waiting, with no unit near its peak.
pub fn is_latency_bound(case: &Case) -> bool {
    let units = case.kernel.facts.counters.utilisation.as_ref();
    units.is_some_and(|units| {
        units
            .busiest()
            .is_none_or(|load| load.percent < BUSY_PERCENT)
    })
}

/// What is left of `all` without `excess`, as a share of it.
pub fn part_left(excess: u64, all: u64) -> f64 {
    1.0 - excess.min(all) as f64 / all.max(1) as f64
}

#[cfg(test)]
mod tests {
    use profiles::Unit;

    use super::*;
    use crate::findings::fixture::bare;

    fn without_l1(l1: f64, dram: f64) -> f64 {
        let case = bare("").busy(&[("l1tex__", l1), ("dram", dram)]);
        (of_relief(&case, |load| if load.unit == Unit::L1 { 0.0 } else { 1.0 }).unwrap() * 100.0)
            .round()
    }

    #[test]
    fn a_relief_ends_where_the_next_unit_is_busy() {
        assert_eq!(
            [
                without_l1(90.0, 63.0),
                without_l1(60.0, 88.0),
                without_l1(60.0, 95.0)
            ],
            [30.0, 2.0, 0.0]
        );
    }

    #[test]
    fn a_relief_saves_no_more_than_the_work_that_it_removes() {
        assert_eq!(without_l1(7.0, 5.0), 10.0);
    }

    #[test]
    fn less_waiting_cannot_outrun_the_busiest_unit() {
        let of =
            |dram| of_waiting(&bare("").busy(&[("l1tex__", 1.0), ("dram", dram)]), 0.4).unwrap();
        assert_eq!([of(9.0), of(67.5), of(95.0)], [0.4, 0.25, 0.0]);
        assert_eq!(of_waiting(&bare(""), 0.4), None);
    }
}
