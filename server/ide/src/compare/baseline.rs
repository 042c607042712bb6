//! An earlier version that the editor's text is held against, one function at a time.

use std::sync::{Arc, OnceLock};

use analysis::join::MeasuredLine;
use analysis::kernel::Kernel;
use ptx::Function;

use super::{Change, Quantity, Trend, changes, faults, pairing, ptx_hash};
use crate::findings::Grade;
use crate::hints::Earlier;
use crate::view::{Baseline, Comparison, Counterpart, Version};
use crate::{View, predictions};

impl Baseline {
    /// For each of these kernels, the one that the user picked, or else the one that `diff` pairs.
    pub fn counterparts(&self, kernels: &[Version]) -> Vec<Option<&Version>> {
        let own: Vec<_> = self.versions.iter().map(Version::key).collect();
        let keys: Vec<_> = kernels.iter().map(Version::key).collect();
        let counterpart = |(kernel, partner): (&Version, Option<usize>)| {
            let picked = self.picked.get(&kernel.item.name).copied();
            Some(&self.versions[picked.or(partner)?])
        };
        let partners = pairing::kernels(&own, &keys);
        kernels.iter().zip(partners).map(counterpart).collect()
    }
}

impl Comparison {
    pub fn version(&self, view: &View, entry: &Function) -> Option<&Version> {
        if let Some(&picked) = self.baseline.picked.get(&entry.name) {
            return Some(&self.baseline.versions[picked]);
        }
        let partners = self.partners.get_or_init(|| {
            let target = |entry: &Function| view.document.module_of(entry.statements.start).target;
            let own: Vec<_> = view
                .entries()
                .map(|entry| (&*entry.name, target(entry)))
                .collect();
            let partners = pairing::kernels(
                &self
                    .baseline
                    .versions
                    .iter()
                    .map(Version::key)
                    .collect::<Vec<_>>(),
                &own,
            );
            view.entries()
                .zip(partners)
                .filter_map(|(entry, index)| Some((entry.statements.start, index?)))
                .collect()
        });
        Some(&self.baseline.versions[*partners.get(&entry.statements.start)?])
    }

    /// The figures that differ, and notes on those that do not compare.
    pub fn changes(
        &self,
        view: &View,
        entry: &Function,
        now: &Kernel,
    ) -> Option<(Vec<Change>, Vec<String>)> {
        let (mut changes, notes) = changes(&self.version(view, entry)?.item.kernel, now);
        changes.retain(|change| change.trend() != Trend::Same);
        Some((changes, notes))
    }

    /// The word that `diff` has for the kernel.
    pub fn verdict(&self, view: &View, entry: &Function, now: &Kernel) -> Option<&'static str> {
        let version = self.version(view, entry)?;
        if super::assembly::failure(now, Some((view, entry))).is_some() {
            return Some(super::DOES_NOT_ASSEMBLE);
        }
        let (changes, _) = changes(&version.item.kernel, now);
        let time_decides = changes
            .iter()
            .any(|it| it.quantity == Quantity::Time && it.trend() != Trend::Same);
        let code = if time_decides {
            None
        } else {
            version.code.as_ref()
        };
        let faults = code.map(|(old, old_entry)| {
            let [old, new] = &predictions::on_equal_terms([(old, old_entry), (view, entry)]);
            faults::compare((old, old_entry), (new, entry))
        });
        let is_other_code =
            code.is_some_and(|(old, old_entry)| ptx_hash(old, old_entry) != ptx_hash(view, entry));
        Some(super::verdict(&changes, &faults.unwrap_or_default(), is_other_code).1)
    }

    /// The baseline's text that has the same statement, and what was measured on it.
    pub fn measured_counterpart(
        &self,
        view: &View,
        statement: usize,
    ) -> Option<(Arc<View>, MeasuredLine)> {
        let found = self.counterpart_around(view, statement)?;
        let old = found
            .view
            .document
            .statement(found.statements.of(statement)?);
        Some((
            found.view.clone(),
            found
                .view
                .measured_on(old.last_line())
                .filter(|it| !it.measurement.stale)?,
        ))
    }

    /// What the baseline measured on the same statement, or else predicts for it.
    pub fn earlier(&self, view: &View, statement: usize) -> Option<Earlier> {
        let found = self.counterpart_around(view, statement)?;
        let old = found
            .view
            .document
            .statement(found.statements.of(statement)?);
        let measurement = found
            .view
            .measured_on(old.last_line())
            .map(|line| line.measurement)
            .filter(|it| !it.stale);
        let predict = || {
            let function = view.document.function_at(statement)?;
            let [before, _] =
                predictions::on_equal_terms([(&found.view, &found.function), (view, &function)]);
            Some(predictions::of_kernel(
                &before,
                &predictions::predicting_kernel(&before, &found.function)?,
            ))
        };
        let predicted = || {
            let all = found.predictions.get_or_init(predict).as_ref()?;
            all.at(&found.function, old.index).map(Grade::all_predicted)
        };
        let grades = measurement
            .as_ref()
            .map_or_else(|| predicted().unwrap_or_default(), Grade::measured);
        Some(Earlier {
            line: old.last_line(),
            measurement,
            grades,
        })
    }

    fn counterpart_around(&self, view: &View, statement: usize) -> Option<Arc<Counterpart>> {
        let function = view.document.function_at(statement)?;
        let mut known = self.counterparts.lock();
        known
            .entry(function.statements.start)
            .or_insert_with(|| self.counterpart(view, &function))
            .clone()
    }

    fn counterpart(&self, view: &View, function: &Function) -> Option<Arc<Counterpart>> {
        let (old, partner) = if function.is_entry {
            self.version(view, function)?.code.clone()?
        } else {
            let mut views = self
                .baseline
                .versions
                .iter()
                .filter_map(|version| Some(&version.code.as_ref()?.0));
            views.find_map(|old| Some((old.clone(), pairing::namesake(old, function)?.clone())))?
        };
        let statements = pairing::statements((view, function), (&old, &partner))?;
        Some(Arc::new(Counterpart {
            view: old,
            function: partner,
            statements,
            predictions: OnceLock::new(),
        }))
    }
}
