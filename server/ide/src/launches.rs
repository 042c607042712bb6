//! The launches of a report that the user can choose from.

use analysis::evidence::Candidate;
use base::SourceChain;
use profiles::KernelRecord;
use serde::Serialize;

use super::program::Program;
use super::{View, words};

#[derive(Serialize)]
pub struct LaunchItem {
    /// From 0.
    pub launch: usize,
    pub kernel: String,
    pub label: String,
    pub selected: bool,
}

/// The report that a text's launches are chosen in: the best one that is used.
pub fn report(view: &View) -> Option<&Candidate> {
    let reports = view
        .evidence
        .candidates
        .iter()
        .filter(|it| it.is_used && it.recording.has_launches());
    reports.min_by_key(|report| report.launch.is_none())
}

/// Those of the text's kernels.
pub fn of_text(view: &View) -> Vec<LaunchItem> {
    let Some(report) = report(view) else {
        return Vec::new();
    };
    let records = view
        .evidence
        .kernels
        .values()
        .flat_map(|kernel| &kernel.records);
    let claimed: rustc_hash::FxHashSet<_> = records
        .map(|attribution| &attribution.record.name)
        .collect();
    of_report(report, |record| {
        claimed.contains(&record.name) || view.document.has_function(&record.name)
    })
}

/// The report that a source file's launches are chosen in.
pub fn report_of_source(program: &Program) -> Option<&Candidate> {
    let candidates = program.candidates();
    let reports = candidates.filter(|it| it.is_used && it.recording.has_launches());
    reports.min_by_key(|report| report.launch.is_none())
}

/// Those of the kernels that have code of a source file.
pub fn of_source(program: &Program) -> Vec<LaunchItem> {
    let (Some(report), Some(source)) = (report_of_source(program), &program.source) else {
        return Vec::new();
    };
    let is_of_file = |chain: &SourceChain| {
        let mut files = chain.iter().map(|(file, _)| &file.path);
        files.any(|path| source.recorded.contains(path))
    };
    let modules = report.recording.profile.modules.iter();
    let has_file: Vec<_> = modules
        .map(|module| module.source_lines.iter().any(|it| is_of_file(&it.chain)))
        .collect();
    of_report(report, |record| {
        if let Some(code) = record.counted_instructions() {
            let mut files = code.source_files().into_iter();
            return files.any(|file| source.recorded.contains(&file.path));
        }
        record.module.is_some_and(|module| has_file[module])
    })
}

pub fn of_report(report: &Candidate, is_wanted: impl Fn(&KernelRecord) -> bool) -> Vec<LaunchItem> {
    let launch = |record: &KernelRecord| {
        let launch = record.launch?;
        if !is_wanted(record) {
            return None;
        }
        let facts = &record.facts;
        let name = words::kernel_name(&record.name, 80);
        let shape = facts
            .launch
            .grid_shape
            .zip(facts.launch.block_shape)
            .map(|(grid, block)| {
                format!(
                    "{} blocks of {}",
                    words::shape(grid),
                    words::shape(block.map(u64::from))
                )
            });
        let parts = [
            Some(format!("{launch}: {name}")),
            facts.timing.total_time_ns.map(words::duration),
            shape,
        ];
        let label = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        Some(LaunchItem {
            launch,
            kernel: record.name.clone(),
            label,
            selected: report.launch == Some(launch),
        })
    };
    report
        .recording
        .profile
        .kernels
        .iter()
        .filter_map(launch)
        .collect()
}
