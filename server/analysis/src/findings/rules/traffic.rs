//! What the rules about wasted passes and sectors share.

use std::collections::BTreeSet;

use crate::run::total;
use profiles::{Accesses, Pipe, Unit};

use crate::findings::case::Case;
use crate::findings::finding::{Finding, MIN_SAVING, Waste};
use crate::findings::grade::Grade;
use crate::findings::relief::{self, part_left};
use crate::findings::site::Site;

/// A fault that wastes less of its kind's work is a speck.
const MIN_WASTE: f64 = 0.02;
/// How a predicted fault that wastes all of its work ranks, as if it saved this share.
const PREDICTED_URGENCY: f64 = 0.3;

pub fn excess(accesses: Accesses) -> u64 {
    if accesses.fewest > 0 {
        accesses.actual.saturating_sub(accesses.fewest)
    } else {
        0
    }
}

/// What several faults of one kind waste together, and what curing them all saves.
pub struct Excess {
    pub of: fn(&Site) -> Accesses,
    pub excess: u64,
    pub all: u64,
    pub saving: Option<f64>,
}

impl Excess {
    pub fn new(case: &Case, faults: &[Vec<&Site>], of: fn(&Site) -> Accesses) -> Self {
        let excess = total(faults.iter().flatten().map(|site| excess(of(site))));
        Self {
            of,
            excess,
            all: case.sum(|site| of(site).actual),
            saving: None,
        }
    }

    /// The share of the kernel's passes or sectors that one fault wastes.
    pub fn share(&self, sites: &[&Site]) -> f64 {
        total(sites.iter().map(|site| excess((self.of)(site)))) as f64 / self.all.max(1) as f64
    }

    pub fn evidence(&self, sites: &[&Site], grade: Grade) -> Waste {
        let first = sites[0];
        let others = sites.iter().filter(|site| site.source != first.source);
        let lines: BTreeSet<_> = others
            .filter_map(|site| Some(site.source.as_ref()?.1))
            .collect();
        let is_one_way = sites
            .iter()
            .all(|site| site.direction() == first.direction());
        Waste {
            access: if is_one_way { first.direction() } else { None },
            other_lines: lines.len(),
            grade,
            share: self.share(sites),
        }
    }

    /// Gives an item its part of the saving. `None` for a measured speck.
    pub fn weigh(
        &self,
        case: &Case,
        sites: &[&Site],
        grade: Grade,
        item: Finding,
    ) -> Option<Finding> {
        let wasted = 1.0 - 1.0 / grade.size;
        if grade.is_predicted {
            return Some(Finding {
                urgency: PREDICTED_URGENCY * wasted / if grade.is_upper_bound { 2.0 } else { 1.0 },
                ..item
            });
        }
        let share = self.share(sites);
        let latency = wasted * case.share(total(sites.iter().map(|site| site.cost)));
        let part = share * self.all as f64 / self.excess.max(1) as f64;
        let saving = self
            .saving
            .map(|all| all * part)
            .or_else(|| relief::of_simulated_latency(case, latency));
        let urgency = if case.cost > 0 {
            latency
        } else {
            PREDICTED_URGENCY * share
        };
        (share >= MIN_WASTE || saving.is_some_and(|it| it >= MIN_SAVING)).then_some(Finding {
            saving,
            urgency,
            ..item
        })
    }
}

/// For a cure that leaves `excess` sectors of global or local memory unrequested, and still
/// requests `needed`.
pub fn saving_of_sectors(case: &Case, excess: u64, needed: u64) -> Option<f64> {
    let facts = &case.kernel.facts;
    let requested = excess.saturating_add(needed);
    // A cache may have absorbed the excess already. What is needed must pass in any case.
    let left_of = |passed: u64| part_left(excess.min(passed.saturating_sub(needed)), passed);
    let in_l1 = part_left(
        excess,
        requested.saturating_add(case.sum(|site| site.counts.shared.actual).saturating_mul(4)),
    );
    let in_l2 = left_of(facts.counters.l2_sectors.unwrap_or(requested));
    let in_dram = facts
        .counters
        .dram_bytes
        .map_or(1.0, |bytes| left_of(bytes / 32));
    relief::of_relief(case, |load| match (load.unit, load.pipe) {
        (Unit::Dram, _) => in_dram,
        (Unit::L2, _) | (_, Pipe::L1Traffic) => in_l2,
        (_, Pipe::L1Wavefronts) => in_l1,
        _ => 1.0,
    })
}
