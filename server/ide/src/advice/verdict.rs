//! What can be said of a kernel as a whole, and what is said after the items.

use std::collections::BTreeSet;
use std::sync::Arc;

use profiles::{CostUnit, Facts, Unit};

use super::case::Code;
use super::coverage::{Coverage, Obstacle};
use super::item::Advice;
use super::limit;
use crate::estimate_words::{self, EstimateItem, Shown};
use crate::words;
use analysis::findings::Case;
use base::{Control, FrontEnd, names};

/// Real kernels keep DRAM little busier than this.
const DONE_PERCENT: f64 = 85.0;

const SHORTEST_NS: f64 = 10_000.0;
const NAME_CHARACTERS: usize = 40;

const NO_PROFILE: &str =
    "Nothing is measured, so no saving can be estimated. Record a report with ncu --set full.";
const NO_CODE: &str = "Its instructions are not at hand, so only its resources were judged. Give its source or its PTX.";
const NO_LINES: &str = "There are no figures for lines, so faults in them go unseen. Build with -lineinfo and record with ncu --set full.";
const NO_UNITS: &str = "The report does not say how busy the units are, so no saving can be estimated. Use ncu --set full.";
const NO_SAMPLES: &str = "There are too few samples to tell where warps wait. Profile a longer launch with ncu --set full.";
const NO_LAUNCH_LATENCY: &str = "A saving needs the run's cycles and its -gpgpu_kernel_launch_latency. Save the simulator's whole output beside the stats.";
const ONLY_OFFSETS: &str =
    "Places are offsets in the machine code. Build with -lineinfo to get source lines.";
const STALE: &str = "The run is stale, so the advice is predicted. Profile this build for savings.";
const ONLY_FROM_CODE: &str =
    "Waiting, contended atomics and idle SMs show only in a report of ncu --set full.";

pub struct Verdict {
    pub name: Arc<str>,
    /// Which of Triton's configurations it is.
    pub configuration: Option<String>,
    /// Of one launch.
    pub time: Option<String>,
    /// False if `time` is an estimate.
    pub is_timed: bool,
    pub estimate: Option<EstimateItem>,
    /// What limits it, how far it is from its floor, and whether that can be helped.
    pub limit: Option<String>,
    pub coverage: Option<Coverage>,
    /// What would let more be said, and how to get it.
    remark: Option<Remark>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    /// Faults may have gone unseen.
    Lacking(String),
    /// Nothing is amiss with what was found.
    Aside(String),
    Done(String),
    Library(&'static str),
}

impl Verdict {
    /// `advice` is the kernel's own.
    pub fn new(case: &Case, code: Code, advice: &[Advice]) -> Self {
        let coverage = Coverage::new(case, code);
        Self {
            name: case.kernel.name.clone(),
            configuration: None,
            time: time_of_a_launch(&case.kernel.facts).or_else(|| estimated_time(case)),
            is_timed: time_of_a_launch(&case.kernel.facts).is_some(),
            estimate: Shown::new(&case.kernel).map(|it| it.item()),
            limit: place(case, advice),
            remark: remark(case, code, coverage.as_ref(), advice),
            coverage,
        }
    }

    pub fn label(&self, characters: usize) -> String {
        words::build_name(&self.name, self.configuration.as_deref(), characters)
    }
}

/// Says that nothing was found, and how sure that is.
pub fn all_clear(kernels: &[Verdict]) -> Option<String> {
    let own: Vec<_> = kernels
        .iter()
        .filter(|it| !matches!(it.remark, Some(Remark::Library(_))))
        .collect();
    let sum = |count: fn(&Coverage) -> usize| {
        own.iter()
            .flat_map(|it| &it.coverage)
            .map(count)
            .sum::<usize>()
    };
    let accesses = sum(|coverage| coverage.accesses);
    let judged = sum(|coverage| coverage.judged);
    let is_data_lacking = own
        .iter()
        .any(|it| matches!(it.remark, Some(Remark::Lacking(_))));
    Some(match (judged, accesses) {
        _ if own.is_empty() => return None,
        (0, 1..) => {
            format!("No memory access could be judged, of {accesses}. Nothing else was found.")
        }
        _ if judged < accesses => {
            format!(
                "No fault was found, but only {judged} of {accesses} memory accesses could be judged."
            )
        }
        _ if is_data_lacking => {
            "No fault was found, but there is too little data to be sure.".into()
        }
        (_, 0) => "No fault was found.".into(),
        (_, 1) => "No fault was found. The one memory access was judged.".into(),
        _ => format!("No fault was found. All {accesses} memory accesses were judged."),
    })
}

/// One line for each different remark, which names its kernels unless it is about all.
pub fn remarks(kernels: &[Verdict]) -> Vec<String> {
    let mut remarks: Vec<_> = kernels
        .iter()
        .filter_map(|it| Some((it.remark.as_ref()?, it)))
        .collect();
    remarks.sort_by_key(|(remark, _)| *remark);
    let line = |same: &[(&Remark, &Verdict)]| {
        let subject = if same.len() == kernels.len() {
            String::new()
        } else {
            subject_of(&same.iter().map(|it| it.1).collect::<Vec<_>>()) + ": "
        };
        match same[0].0 {
            Remark::Lacking(text) | Remark::Aside(text) | Remark::Done(text) => subject + text,
            Remark::Library(library) => {
                format!("{subject}This code is {library}'s, so only its calls can be changed.")
            }
        }
    };
    remarks.chunk_by(|a, b| a.0 == b.0).map(line).collect()
}

/// As in `scan<256>`, `2 builds of scan` or `3 kernels`.
fn subject_of(builds: &[&Verdict]) -> String {
    let kernel_of =
        |build: &&Verdict| names::without_template_arguments(&names::qualified_name(&build.name));
    let kernels: BTreeSet<_> = builds.iter().map(kernel_of).collect();
    match (builds, kernels.first()) {
        ([only], _) => only.label(NAME_CHARACTERS),
        (_, Some(kernel)) if kernels.len() == 1 => {
            let name = words::kernel_name(kernel, NAME_CHARACTERS);
            format!("{} builds of {name}", builds.len())
        }
        _ if kernels.len() == builds.len() => format!("{} kernels", kernels.len()),
        _ => format!("{} builds of {} kernels", builds.len(), kernels.len()),
    }
}

fn time_of_a_launch(facts: &Facts) -> Option<String> {
    let launches = facts.timing.calls.unwrap_or(1).max(1);
    let in_cycles = || {
        facts
            .timing
            .cycles
            .map(|cycles| words::counted(cycles / launches, "cycle"))
    };
    let mean = facts
        .timing
        .total_time_ns
        .map(|total| words::duration(total / launches))
        .or_else(in_cycles)?;
    Some(if launches > 1 {
        format!("{mean}, the mean of {} launches", words::grouped(launches))
    } else {
        mean
    })
}

fn estimated_time(case: &Case) -> Option<String> {
    let shown = Shown::new(&case.kernel)?;
    Some(format!(
        "{} on {}",
        estimate_words::duration(shown.time_ns()?),
        shown.gpu_name()
    ))
}

fn place(case: &Case, advice: &[Advice]) -> Option<String> {
    let limit = limit::of_case(case);
    let modelled = case
        .baseline
        .as_ref()
        .filter(|_| case.cost_unit != Some(CostUnit::Cycles));
    let Some(baseline) = modelled.filter(|_| !case.kernel.facts.resources.is_debug_build) else {
        return limit;
    };
    let limit = limit.or_else(|| {
        let shown = Shown::new(&case.kernel)?;
        let basis = match shown.time_ns() {
            Some(_) => String::new(),
            None => format!(" on {}, with {}", shown.gpu_name(), shown.what_is_assumed()),
        };
        Some(format!("Estimated{basis}: it is {}.", shown.limit()))
    })?;
    let time = baseline
        .model
        .measured_ns
        .unwrap_or(baseline.timing.time_ns);
    let ratio = time / baseline.timing.floor_ns;
    let has_cure = advice.iter().any(|item| !item.is_negligible());
    let distance = match ratio {
        // Most of so short a kernel is its launch.
        _ if time < SHORTEST_NS || ratio >= 1000.0 => return Some(limit),
        ..estimate_words::NEAR_FLOOR if !has_cure => {
            return Some(format!("{limit} It is at its limit."));
        }
        ..estimate_words::NEAR_FLOOR => return Some(limit),
        ..3.0 => words::short(ratio),
        _ => estimate_words::rough(ratio).to_string(),
    };
    let rest = if has_cure {
        ""
    } else {
        ", and no change that ptx-lsp knows would close that gap"
    };
    Some(format!(
        "{limit} It takes about {distance}× the least that its DRAM traffic and arithmetic allow{rest}."
    ))
}

fn remark(
    case: &Case,
    code: Code,
    coverage: Option<&Coverage>,
    advice: &[Advice],
) -> Option<Remark> {
    if let Some(library) = case.library() {
        return Some(Remark::Library(library));
    }
    if case.kernel.refusal.is_some() {
        return None;
    }
    if let Some(breakdown) = code.and_then(|(view, _)| view.builds.breakdown()) {
        return Some(Remark::Lacking(format!(
            "{}. So its registers were not judged.",
            breakdown.trim_end_matches('.')
        )));
    }
    if let (Some(coverage), Some((view, entry))) = (coverage, code)
        && let Some(obstacle) = coverage.obstacle(view, entry)
    {
        return Some(Remark::Lacking(unjudged(obstacle, coverage)));
    }
    if let Some(lack) = lack(case, coverage) {
        return Some(Remark::Lacking(lack));
    }
    if advice.iter().all(Advice::is_negligible)
        && case.baseline.is_none()
        && let Some(busiest) = limit::busiest(&case.kernel).filter(|_| !case.kernel.is_time_stale)
        && busiest.unit == Unit::Dram
        && busiest.percent >= DONE_PERCENT
    {
        return Some(Remark::Done(
            "It is done: it moves its data about as fast as DRAM can.".into(),
        ));
    }
    aside(case, advice).map(|text| Remark::Aside(text.into()))
}

fn unjudged(obstacle: Obstacle, coverage: &Coverage) -> String {
    let in_comment = "in a comment above the kernel, such as `// ptx-lsp:";
    let record = "Record a report with ncu --set full";
    let reason = match obstacle {
        Obstacle::UnknownBlock => format!(
            "the block size is unknown. Give it with {}, or {in_comment} block=32x8`",
            Control::BlockSize
        ),
        Obstacle::UnknownArguments => format!(
            "their addresses depend on the kernel's arguments. Give those {}{in_comment} n=4096`",
            if FrontEnd::current() == FrontEnd::CommandLine {
                "with --argument, or "
            } else {
                ""
            }
        ),
        Obstacle::RunTime => format!("the code alone does not decide their cost. {record}"),
        Obstacle::PredictionsOff => "predictions are off. Turn on hints.predictions".into(),
        Obstacle::NotFollowed => format!("the kernel is too long or involved to follow. {record}"),
    };
    let Coverage {
        accesses, judged, ..
    } = coverage;
    format!(
        "Not judged: {} of {accesses} memory accesses, since {reason}.",
        accesses - judged
    )
}

fn lack(case: &Case, coverage: Option<&Coverage>) -> Option<String> {
    let facts = &case.kernel.facts;
    // A report without counts knows best what it lacks.
    let uncounted = case
        .kernel
        .gaps
        .as_ref()
        .filter(|gaps| gaps.counts.is_some() && !case.has_samples());
    if let Some(note) = uncounted.and_then(|gaps| gaps.note(&case.kernel.name)) {
        return Some(note);
    }
    let is_measured = facts.timing.total_time_ns.or(facts.timing.cycles).is_some()
        || facts.launch.achieved_occupancy_percent.is_some();
    let is_all_judged = coverage.is_some_and(|it| it.judged == it.accesses);
    let text = match case.cost_unit {
        None if is_all_judged => return None,
        None if is_measured => NO_LINES,
        None => NO_CODE,
        Some(CostUnit::Samples) if !is_all_judged => NO_LINES,
        Some(CostUnit::Samples) if facts.counters.utilisation.is_none() => NO_UNITS,
        Some(CostUnit::Samples) if !case.has_samples() => NO_SAMPLES,
        Some(_) => return None,
    };
    Some(text.into())
}

fn aside(case: &Case, advice: &[Advice]) -> Option<&'static str> {
    match case.cost_unit {
        None if advice.is_empty() && case.baseline.is_none() => Some(ONLY_FROM_CODE),
        None if case.baseline.is_some() => None,
        None if case.has_stale_lines => Some(STALE),
        None => Some(NO_PROFILE),
        _ if advice.is_empty() => None,
        Some(CostUnit::Cycles) if case.baseline.is_some() => None,
        Some(CostUnit::Cycles) => case
            .launch_cycles
            .and(case.kernel.facts.timing.cycles)
            .is_none()
            .then_some(NO_LAUNCH_LATENCY),
        Some(CostUnit::Samples) => advice
            .iter()
            .any(|item| item.offset.is_some() && item.source.is_none())
            .then_some(ONLY_OFFSETS),
    }
}

#[cfg(test)]
mod tests {
    use profiles::binary;

    use super::*;
    use crate::advice::of_case;
    use analysis::findings::fixture::bare;

    fn said(case: &Case) -> String {
        let verdicts = [Verdict::new(case, None, &of_case(case))];
        all_clear(&verdicts)
            .into_iter()
            .chain(remarks(&verdicts))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_kernel_at_the_peak_of_dram_is_done_and_a_full_report_lacks_nothing() {
        let at = |dram| {
            let mut case = bare("ret;")
                .sampled()
                .busy(&[("dram", dram), ("lts__", 9.0)]);
            case.line = None;
            said(&case)
        };
        assert_eq!(
            at(92.0),
            "No fault was found. It is done: it moves its data about as fast as DRAM can."
        );
        assert_eq!(at(50.0), "No fault was found.");
    }

    #[test]
    fn a_librarys_kernel_gets_no_cure() {
        let mut case = bare("ld.local.f32 a, [b];");
        assert_eq!(of_case(&case).len(), 1);
        case.kernel.name = "ampere_sgemm_128x64_nn".into();
        case.kernel.timed_by = Some(binary::FORMAT);
        assert_eq!(
            said(&case),
            "This code is cuBLAS's, so only its calls can be changed."
        );
        assert!(of_case(&case).is_empty());
    }

    #[test]
    fn a_remark_tells_builds_from_kernels() {
        let subject = |builds: &[(&str, Option<&str>)]| {
            let verdict = |&(name, configuration): &(&str, Option<&str>)| Verdict {
                name: name.into(),
                configuration: configuration.map(String::from),
                ..Verdict::new(&bare("ret;"), None, &[])
            };
            let verdicts: Vec<_> = builds.iter().map(verdict).collect();
            subject_of(&verdicts.iter().collect::<Vec<_>>())
        };
        let small = ("fill", Some("tile 128"));
        let large = ("fill", Some("tile 256"));
        let instances = [("_Z3mixILi4EEvv", None), ("_Z3mixILi8EEvv", None)];
        assert_eq!(subject(&[small]), "fill · tile 128");
        assert_eq!(subject(&[small, large]), "2 builds of fill");
        assert_eq!(subject(&instances), "2 builds of mix<…>");
        assert_eq!(subject(&[small, instances[0]]), "2 kernels");
        assert_eq!(
            subject(&[small, large, instances[0]]),
            "3 builds of 2 kernels"
        );
    }
}
