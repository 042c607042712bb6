//! Ties a kernel's sites to the instructions of its model, and adds what only a dry run can tell.

use std::sync::Arc;

use model::code::{InstructionId, Space, Transfer};
use model::dry_run::{
    AccessEvent, DryRun, Loops, Observer, Step, Values, WORK_PER_MILLISECOND, lanes_of,
};
use model::predict::{self, Pattern};
use rustc_hash::FxHashMap;

use super::case::Case;
use super::site::Site;
use super::trial::Baseline;
use crate::estimate::KernelModel;

const WORK_FOR_PATTERNS: u64 = 10 * WORK_PER_MILLISECOND;

impl Case {
    pub fn add_model(&mut self, model: Arc<KernelModel>) {
        let baseline = Baseline::new(model, self.kernel.facts.counters.utilisation.as_ref());
        if self.sites.is_empty() {
            self.add_dry_run(&baseline.model);
        }
        let mut by_place = FxHashMap::default();
        for (index, site) in self.sites.iter().enumerate() {
            by_place.insert((site.statement, site.offset), index);
        }
        for (id, instruction) in baseline.code().iter() {
            let offset = instruction.place.offset.map(u64::from);
            let places = [(instruction.place.statement, None), (None, offset)];
            let known = places.iter().filter(|&&place| place != (None, None));
            if let Some(&index) = known.filter_map(|place| by_place.get(place)).next() {
                self.sites[index].instructions.push(id);
            }
        }
        self.add_patterns(&baseline);
        self.baseline = Some(baseline);
    }

    /// The lanes' addresses at the bad accesses that the PTX alone gave none for.
    fn add_patterns(&mut self, baseline: &Baseline) {
        let lacks_pattern = |site: &Site| site.pattern.is_none() && site.worst_factor() > 1.0;
        if !self.sites.iter().any(lacks_pattern) {
            return;
        }
        let model = &baseline.model;
        let loops = Loops::Sampled { stretches: 1 };
        let Ok(mut run) = DryRun::new(&model.code, &model.launch, Values::Steering, loops, &|| {
            false
        }) else {
            return;
        };
        let mut first = FirstPatterns::default();
        // What it has seen by the time it stops holds all the same.
        _ = run.run_block([0; 3], WORK_FOR_PATTERNS, &mut first);
        for site in self.sites.iter_mut().filter(|site| site.pattern.is_none()) {
            let Some((pattern, start)) = site.instructions.iter().find_map(|id| first.0.get(id))
            else {
                continue;
            };
            // A report has no arguments, so a pattern counts only if it costs what was measured.
            let factor = pattern
                .cost()
                .map(|cost| f64::from(cost.most) / f64::from(cost.fewest));
            if factor.is_some_and(|factor| (factor / site.worst_factor() - 1.0).abs() < 0.25) {
                site.pattern = Some(Box::new(pattern.clone()));
                site.start = *start;
            }
        }
    }
}

/// For each access, the first warp whose addresses are known, with its first address.
#[derive(Default)]
struct FirstPatterns(FxHashMap<InstructionId, (Pattern, i64)>);

impl Observer for FirstPatterns {
    fn access(&mut self, step: &Step, event: &AccessEvent) {
        let memory = match event.space {
            Space::Shared => predict::Memory::Shared,
            Space::Global => predict::Memory::Global,
            _ => return,
        };
        let transfer = match event.access.transfer {
            Transfer::Load | Transfer::AsyncLoad => predict::Transfer::Load,
            Transfer::Store => predict::Transfer::Store,
            Transfer::MatrixLoad | Transfer::MatrixStore => predict::Transfer::Matrix,
            _ => return,
        };
        let Some(first) = lanes_of(event.lanes).next() else {
            return;
        };
        if event.lanes & !event.addresses.known != 0 || self.0.contains_key(&step.id) {
            return;
        }
        let start = event.addresses.bits[first] as i64;
        let mut offsets = [0; 32];
        for lane in lanes_of(event.lanes) {
            offsets[lane] =
                (event.addresses.bits[lane] as i64).wrapping_sub(start & -predict::SECTOR_BYTES);
        }
        let alignment = predict::SECTOR_BYTES as u32;
        let pattern = Pattern {
            memory,
            transfer,
            bytes: event.access.bytes,
            lanes: event.lanes,
            offsets,
            alignment,
        };
        self.0.insert(step.id, (pattern, start));
    }
}
