//! Cases for the rules' tests. Every figure in them is made up.

use std::sync::Arc;

use profiles::{Accesses, CostUnit, StallReason, Utilisation};

use super::site::Site;
use super::{Advice, Case};
use crate::findings::{Fault, Grade};
use crate::{Settings, View};

/// A kernel with this body, from line 2 on, and no profile.
pub fn bare(body: &str) -> Case {
    with_header("", body)
}

pub fn with_header(directives: &str, body: &str) -> Case {
    let text = format!(
        ".version 8.3 .target sm_90a .entry k() {directives} {{\n{body}\n}}\n.file 1 \"k.cu\""
    );
    let view = View::of_text(&text, Arc::new(Settings::default()));
    let entry = view.entries().next().unwrap();
    Case::new(view.kernel(entry), Some((&view, entry)))
}

impl Case {
    /// With these metrics of throughput.
    pub fn busy(mut self, metrics: &[(&str, f64)]) -> Self {
        self.kernel.facts.utilisation = Utilisation::from_metrics(metrics.iter().copied());
        self
    }

    /// With 1,000 samples, no unit near its peak, and each instruction run by 100 full warps.
    pub fn sampled(mut self) -> Self {
        self.cost_unit = Some(CostUnit::Samples);
        self.cost = 1000;
        for site in &mut self.sites {
            (
                site.executions,
                site.counts.warp_instructions,
                site.counts.thread_instructions,
            ) = (3200, 100, 3200);
            site.grades.clear();
        }
        self.busy(&[("sm__issue_active.", 18.0), ("dram", 9.0)])
    }
}

impl Site {
    pub fn stall(&mut self, reason: StallReason, samples: u64) {
        self.cost += samples;
        self.counts.add_stall(&reason, samples);
    }

    pub fn waste(&mut self, fault: Fault, fewest: u64, factor: u64) {
        let accesses = Accesses {
            warps: 100,
            actual: fewest * factor,
            fewest,
        };
        *(if fault == Fault::BankConflict {
            &mut self.counts.shared
        } else {
            &mut self.counts.global
        }) = accesses;
        self.grades = vec![Grade::of_measurement(fault, factor as f64)];
    }
}

pub fn shown(advice: Vec<Advice>) -> String {
    let item = |item: Advice| {
        let line = item.line.unwrap();
        let saving = item.saving_text().unwrap_or("no saving".into());
        format!(
            "line {line}, {:?}, {saving}\n{}\n{}\n",
            item.basis, item.message, item.cure
        )
    };
    advice.into_iter().map(item).collect()
}
