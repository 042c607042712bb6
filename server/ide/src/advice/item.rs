//! One piece of advice: a finding with its words and its place for a reader.

use std::sync::Arc;

use analysis::findings::{Basis, Case, Finding, Kind, MIN_SAVING};
use base::{Line, names};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{cures, messages};
use crate::line_item::SourcePlace;
use crate::words;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Advice {
    #[schemars(with = "String")]
    pub kind: Kind,
    pub kernel: Arc<str>,
    pub arch: Option<String>,
    #[schemars(with = "String")]
    pub basis: Basis,
    /// The text that `line` counts in, where a report has several.
    pub file: Option<String>,
    #[schemars(with = "Option<u32>")]
    pub line: Option<Line>,
    #[schemars(skip)]
    pub source: Option<SourcePlace>,
    pub offset: Option<u64>,
    /// An estimate, as a share of the kernel's time.
    pub saving: Option<f64>,
    /// The array or pointer, as the source names it.
    pub variable: Option<String>,
    /// Which of Triton's configurations it is about.
    pub configuration: Option<String>,
    /// The size of the fault.
    pub factor: Option<f64>,
    pub message: String,
    pub cure: String,
    /// Index into the program's texts.
    #[serde(skip)]
    pub text: Option<usize>,
    /// Tells apart the kernels of one report, also those of one name.
    #[serde(skip)]
    pub build: usize,
    #[serde(skip)]
    pub finding: Finding,
}

impl Advice {
    pub fn new(finding: Finding, case: &Case) -> Self {
        Self {
            kind: finding.kind(),
            kernel: case.kernel.name.clone(),
            arch: case.kernel.arch.as_ref().map(ToString::to_string),
            basis: finding.basis,
            file: None,
            line: finding.line,
            source: finding.source.as_ref().map(SourcePlace::new),
            offset: finding.offset,
            saving: finding.saving,
            variable: finding.variable.as_ref().map(|it| it.name.clone()),
            configuration: None,
            factor: finding.factor(),
            message: messages::message(&finding.evidence, &case.kernel),
            cure: cures::cure(&finding, case.language()),
            text: None,
            build: 0,
            finding,
        }
    }

    /// As in `saves about 30%`.
    pub fn saving_text(&self) -> Option<String> {
        let saving = self.saving?;
        Some(if saving < MIN_SAVING {
            "saves next to nothing".into()
        } else {
            format!("saves about {}", words::share(saving.min(0.99)))
        })
    }

    /// The saving, or else what the item rests on.
    pub fn worth_text(&self) -> String {
        let basis = match self.basis {
            Basis::Measured => "measured, saving unknown",
            Basis::Predicted => "predicted, not measured",
            Basis::Compiler => "known from the build",
        };
        match self.saving_text() {
            Some(saving) if self.basis == Basis::Predicted => format!("predicted, {saving}"),
            saving => saving.unwrap_or_else(|| basis.into()),
        }
    }

    /// As in `bank-conflicts, saves about 30%`.
    pub fn headline(&self) -> String {
        format!("{}, {}", self.kind.name(), self.worth_text())
    }

    pub fn is_negligible(&self) -> bool {
        self.finding.is_negligible()
    }
}

/// Keeps the first of the items that several builds of a kernel have for one fault: its template
/// instances, architectures or configurations.
pub fn merge_builds(ranked: Vec<Advice>) -> Vec<Advice> {
    let mut merged = Vec::<(Advice, Vec<usize>)>::new();
    let mut by_fault = FxHashMap::<_, Vec<usize>>::default();
    for item in ranked {
        let place = item
            .source
            .as_ref()
            .map(|place| (place.file.clone(), place.line));
        let name = names::without_template_arguments(&names::qualified_name(&item.kernel));
        // Without a place, only equal evidence shows that two instances have the same fault.
        let evidence = if place.is_none() && item.kind != Kind::Spills {
            format!("{:?}", item.finding.evidence)
        } else {
            String::new()
        };
        let alike = by_fault
            .entry((item.kind, name, place, evidence))
            .or_default();
        match alike
            .iter()
            .find(|&&index| !merged[index].1.contains(&item.build))
        {
            Some(&index) => merged[index].1.push(item.build),
            None => {
                alike.push(merged.len());
                let builds = vec![item.build];
                merged.push((item, builds));
            }
        }
    }
    let with_count = |(mut item, builds): (Advice, Vec<usize>)| {
        if builds.len() > 1 {
            item.message += &format!(" {} builds of this kernel have this fault.", builds.len());
        }
        item
    };
    merged.into_iter().map(with_count).collect()
}

/// By the time saved. A debug build is said once.
pub fn rank(advice: &mut Vec<Advice>) {
    advice.sort_by(|a, b| a.finding.rank(&b.finding));
    advice
        .dedup_by(|later, first| later.kind == Kind::DebugBuild && first.kind == Kind::DebugBuild);
}
