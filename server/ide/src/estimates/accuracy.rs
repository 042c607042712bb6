//! The model held against the times that reports measured.

use analysis::estimate::{GivenLaunch, KernelModel, NoEstimate};
use model::code::KernelCode;
use serde::Serialize;

use crate::program::Program;
use crate::view::Version;
use crate::{estimate_words, launch_choice, words};

/// Of one launch: a kernel's longest.
#[derive(Serialize)]
pub struct CheckedTime {
    pub kernel: String,
    pub gpu: String,
    pub measured_ns: u64,
    /// The time model alone, on what the report counted.
    pub from_counts_ns: Option<u64>,
    /// A dry run of the report's launch, as for a kernel with no profile.
    pub from_code_ns: Option<u64>,
    /// Why there is none from the code.
    pub reason: Option<String>,
    #[serde(skip)]
    pub short_name: String,
}

pub fn checked_times(program: &Program, is_wanted: impl Fn(&str) -> bool) -> Vec<CheckedTime> {
    let versions = program.versions(is_wanted);
    versions
        .iter()
        .filter_map(|version| check(program, version))
        .collect()
}

fn check(program: &Program, version: &Version) -> Option<CheckedTime> {
    let kernel = &version.item.kernel;
    let model = kernel.model().filter(|_| kernel.is_timed())?;
    let longest = kernel.facts.timing.max_time_ns;
    let measured_ns = model.measured_ns.map(|time| time as u64).or(longest)?;
    let dry_run = if kernel.facts.resources.is_debug_build {
        Err(NoEstimate::DebugBuild)
    } else if model.is_measured() {
        let arguments = match &version.code {
            Some((view, entry)) => launch_choice::given_arguments(view, entry),
            None => program.settings.arguments_by_index(),
        };
        let given = GivenLaunch {
            grid: Some(model.launch.grid),
            block: Some(model.launch.block),
            dynamic_shared_bytes: Some(model.launch.dynamic_shared_bytes),
            arguments,
            ..GivenLaunch::default()
        };
        KernelModel::by_dry_run(KernelCode::clone(&model.code), &given, model.gpu.clone())
    } else {
        Ok(model.clone())
    };
    let from_code = match dry_run {
        Ok(run) if run.has_known_size() => Ok(run.estimate.time_ns as u64),
        Ok(run) => {
            let assumed = words::list(estimate_words::assumed(kernel, &run));
            Err(format!("it would assume {assumed}"))
        }
        Err(cause) => Err(estimate_words::why_none(&cause)),
    };
    Some(CheckedTime {
        kernel: kernel.name.to_string(),
        short_name: version.item.short_name.clone(),
        gpu: model.gpu.name.to_string(),
        measured_ns,
        from_counts_ns: model.is_measured().then_some(model.estimate.time_ns as u64),
        from_code_ns: from_code.as_ref().ok().copied(),
        reason: from_code.err(),
    })
}
