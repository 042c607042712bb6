//! A dry run's figures, for the accesses that the analysis of the code leaves open.

use model::launch::Assumption;
use model::predict::{Assumed, Doubt, Memory, Prediction, Predictions};
use ptx::Function;
use rustc_hash::FxHashMap;

use super::case::Case;
use super::grade::{FINDING_FACTOR, Grade};
use super::instructions::Instructions;
use crate::estimate::{KernelModel, LineCost, code_hash};

/// Rows of 16 lanes in place of 32 make a factor of 2 out of nothing.
const MOST_FACTOR_OF_WRONG_BLOCK: f64 = 2.0;

impl Case {
    /// For machine code that no report has counted: a site for each of its instructions.
    pub(super) fn add_dry_run(&mut self, model: &KernelModel) {
        let record = self.kernel.code_record.as_ref();
        let code = record.and_then(|source| source.record.code.clone());
        let Some(code) = code.filter(|code| model.code_hash == Some(code_hash(code))) else {
            return;
        };
        let by_offset: FxHashMap<_, _> = model
            .code
            .iter()
            .map(|(id, it)| (it.place.offset.map(u64::from), (id, it)))
            .collect();
        for (_, mut site) in Instructions::of(&code).sites {
            let Some(&(id, instruction)) = by_offset.get(&site.offset) else {
                continue;
            };
            let cost = LineCost::of(id, &model.code, &model.counts, &model.estimate);
            if let Some(prediction) = model.prediction(&cost, None) {
                site.grades = Grade::all_predicted(&prediction);
                self.dry_run_lines
                    .extend(prediction.by_dry_run.map(|it| (None, it)));
            }
            self.place(&mut site, &instruction.place.source);
            self.sites.push(site);
        }
    }
}

impl KernelModel {
    /// By their numbers from the kernel's header.
    pub fn predictions(&self, entry: &Function, known: &Predictions) -> Vec<(u32, Prediction)> {
        if self.is_measured() {
            return Vec::new();
        }
        let mut added = Vec::new();
        for (&statement, cost) in self.lines.range(entry.statements.clone()) {
            let number = (statement - entry.statements.start) as u32;
            let symbolic = known.by_statement.get(&number);
            let is_settled =
                |it: &Prediction| Grade::of_part(it).is_some() || it.shared_side.is_some();
            if !symbolic.is_some_and(is_settled) {
                added.extend(self.prediction(cost, symbolic).map(|it| (number, it)));
            }
        }
        added
    }

    /// `symbolic` is what the analysis of the code made of the same access.
    pub fn prediction(&self, cost: &LineCost, symbolic: Option<&Prediction>) -> Option<Prediction> {
        let (memory, access) = match (cost.global.warps > 0.0, cost.shared.warps > 0.0) {
            (true, false) => (Memory::Global, cost.global),
            (false, true) => (Memory::Shared, cost.shared),
            _ => return None,
        };
        let doubt = symbolic.and_then(|it| it.doubt);
        // PTX does not show which accesses ptxas joins.
        if cost.is_guessed || self.is_of_ptx() && doubt == Some(Doubt::Unrolling) {
            return None;
        }
        let in_hundredths = |value: f64| (100.0 * value).round() / 100.0;
        let factor = in_hundredths(access.actual / access.fewest).max(1.0);
        let assumed = self.assumed_for_accesses();
        let assumes_argument = self
            .assumed
            .iter()
            .any(|it| matches!(it, Assumption::Argument { .. }));
        // An assumed size is a power of two, which no padded row of shared memory is.
        let rests_on_size =
            assumes_argument && matches!(doubt, None | Some(Doubt::Stride(_) | Doubt::Value(_)));
        let may_be_false_alarm = memory == Memory::Shared && rests_on_size
            || matches!(assumed, Assumed::Block(_)) && factor <= MOST_FACTOR_OF_WRONG_BLOCK;
        if factor >= FINDING_FACTOR && may_be_false_alarm {
            return None;
        }
        let count = in_hundredths(access.actual / access.warps);
        Some(Prediction {
            ..Prediction::of_dry_run(memory, count, factor, assumed)
        })
    }

    fn assumed_for_accesses(&self) -> Assumed {
        let block = self.assumed.iter().find_map(|assumption| match assumption {
            Assumption::Block(block) => Some(Assumed::Block(*block)),
            _ => None,
        });
        let assumes_size = |it: &Assumption| {
            matches!(it, Assumption::Argument { .. } | Assumption::Arrays { .. }) && it.is_of_size()
        };
        match block {
            Some(block) => block,
            None if self.assumed.iter().any(assumes_size) => Assumed::Size,
            None => Assumed::Nothing,
        }
    }
}
