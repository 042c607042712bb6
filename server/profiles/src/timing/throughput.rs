//! How busy each unit was, from ncu's table "GPU Speed Of Light".

use super::metric_names::Metric;
use crate::{Pipe, PipeLoad, Unit, Utilisation};

/// The table has two decimals.
const ROUNDING: f64 = 0.02;
/// A unit that is this busy limits the kernel, however busy one that is not listed was.
const SATURATED_PERCENT: f64 = 80.0;

/// The metric behind a row of the breakdown that `--print-details all` adds, as
/// `sm__issue_active.` behind `SM: Issue Active`.
pub fn part_named(label: &str) -> Option<String> {
    let (unit, part) = label.trim_start_matches("SOL ").split_once(": ")?;
    let prefix = match unit {
        "SM" => "sm",
        "L1" => "l1tex",
        "L2" => "lts",
        "DRAM" => "dram",
        "IDC" => "idc",
        "GPU" => "gpu",
        _ => return None,
    };
    Some(format!(
        "{prefix}__{}.",
        part.to_lowercase().replace(' ', "_")
    ))
}

/// `parts` are the rows of the breakdown, which alone tell fp64 and tensor work from the rest.
pub fn utilisation(
    percent: impl Fn(Metric) -> Option<f64>,
    parts: &[(String, f64)],
) -> Option<Utilisation> {
    let has_parts_of = |unit: &&str| parts.iter().any(|(name, _)| name.starts_with(unit));
    if ["sm__", "l1tex__", "lts__", "dram__"]
        .iter()
        .all(has_parts_of)
    {
        return Utilisation::from_metrics(parts.iter().map(|(name, value)| (&**name, *value)));
    }
    let memory = percent(Metric::MemoryThroughput);
    let mut pipes = Vec::new();
    for unit in [Unit::Dram, Unit::L2, Unit::L1, Unit::Compute] {
        let Some(own) = percent(Metric::Throughput(unit)) else {
            continue;
        };
        // L1's figure leaves out the time in which it was idle, so it can be above that of all
        // memories. The SM's has the pipe to L1 among its parts, and loses a tie with it.
        let most = memory.filter(|_| unit == Unit::L1);
        pipes.push(PipeLoad {
            unit,
            pipe: Pipe::Rest,
            percent: most.map_or(own, |most| own.min(most)),
        });
    }
    let is_whole = pipes.len() == 4;
    let all = Utilisation { pipes };
    let highest = all.busiest()?.percent;
    let explains_memory = memory.is_none_or(|memory| highest + ROUNDING >= memory);
    if is_whole && !explains_memory {
        return Some(with_memory_at(all, memory?));
    }
    (is_whole || explains_memory && highest >= SATURATED_PERCENT).then_some(all)
}

/// The rest of the memories' figure is work inside a cache, which counts for the busier one.
fn with_memory_at(mut all: Utilisation, percent: f64) -> Utilisation {
    let is_cache = |load: &&mut PipeLoad| matches!(load.unit, Unit::L1 | Unit::L2);
    let caches = all.pipes.iter_mut().filter(is_cache);
    if let Some(busier) = caches.max_by(|a, b| a.percent.total_cmp(&b.percent)) {
        busier.percent = percent;
    }
    all
}
