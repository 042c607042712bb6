//! What nsys prints of kernels under NVTX ranges.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::durations;
use super::fields::Field;
use super::table::Table;
use crate::namesakes::is_cut;
use crate::{Facts, KernelRecord, TimingFacts};

/// Each range is compared with the largest ones of its thread, up to this many.
const MAX_OUTER_RANGES: usize = 256;

const NESTED: &str = "It stands under NVTX ranges whose figures fit inside another's, and only the \
    outer one is counted. cuda_gpu_kern_sum has its exact total.";

/// `nvtx_kern_sum`, by thread and range. A launch counts in every range around it, and the table
/// does not say how the ranges nest.
#[derive(Default)]
pub struct Ranges {
    threads: BTreeMap<String, BTreeMap<String, Range>>,
    unreadable_rows: usize,
}

/// By the kernel's name. One that was cut may have several rows.
type Range = BTreeMap<String, Vec<Facts>>;

/// `:nvtx-name` prints `range/kernel`. A range may have any name, and a kernel's has a slash only
/// inside brackets.
pub fn without_range(printed: &str) -> &str {
    let mut depth = 0_usize;
    for (at, character) in printed.char_indices().rev() {
        match character {
            ')' | ']' | '>' => depth += 1,
            '(' | '[' | '<' => depth = depth.saturating_sub(1),
            // A `>` may have been an operator, which only a template's argument can follow.
            '/' if depth == 0 || printed[at + 1..].starts_with("void ") => {
                return &printed[at + 1..];
            }
            _ => {}
        }
    }
    printed
}

impl Ranges {
    pub fn read(&mut self, table: &Table) {
        table.for_each_row(|row| {
            let facts = durations::facts(row).filter(|_| !row.text(Field::Name).is_empty());
            if let Some(facts) = facts {
                let thread = self
                    .threads
                    .entry(row.text(Field::Thread).into())
                    .or_default();
                let range = thread.entry(row.text(Field::Range).into()).or_default();
                let rows = range.entry(row.text(Field::Name).into()).or_default();
                // The table may have been pasted twice.
                if !rows.contains(&facts) {
                    rows.push(facts);
                }
            } else if row.quantity(Field::Calls).is_some() {
                self.unreadable_rows += 1;
            }
            ControlFlow::Continue(())
        });
    }

    /// Adds up the ranges that cannot lie in another.
    pub fn finish(self, notes: &mut Vec<String>) -> Vec<KernelRecord> {
        notes.extend(durations::unreadable_note(self.unreadable_rows));
        let mut kernels = BTreeMap::<&str, (Vec<&Facts>, bool)>::new();
        for thread in self.threads.values() {
            let mut ranges: Vec<_> = thread.iter().collect();
            ranges.sort_by_cached_key(|(_, range)| {
                std::cmp::Reverse(total_ns(range.values().flatten()))
            });
            let mut outermost = Vec::new();
            for (name, range) in ranges {
                let mut outer = outermost.iter().copied().take(MAX_OUTER_RANGES);
                // The range with no name has the launches outside all others.
                let is_inner = !name.is_empty() && outer.any(|outer| may_lie_in(range, outer));
                if !is_inner && !name.is_empty() {
                    outermost.push(range);
                }
                for (kernel, rows) in range {
                    let (counted, has_inner) = kernels.entry(kernel).or_default();
                    if is_inner {
                        *has_inner = true;
                    } else {
                        counted.extend(rows);
                    }
                }
            }
        }
        let all_ns = total_ns(kernels.values().flat_map(|(counted, _)| counted).copied());
        let mut records = Vec::new();
        for (name, (counted, has_inner)) in kernels {
            let launches = counted.chunks(if is_cut(name) { 1 } else { usize::MAX });
            for (unit, rows) in launches.enumerate() {
                let mut record = KernelRecord {
                    name: name.into(),
                    unit,
                    facts: Facts::sum(rows),
                    ..KernelRecord::default()
                };
                let share = 100.0 * total_ns([&record.facts]) as f64 / all_ns as f64;
                record.facts.timing.time_share_percent = (all_ns > 0).then_some(share);
                if has_inner {
                    record.notes.push(NESTED.into());
                }
                records.push(record);
            }
        }
        records
    }
}

fn total_ns<'a>(all: impl IntoIterator<Item = &'a Facts>) -> u64 {
    let times = all
        .into_iter()
        .filter_map(|facts| facts.timing.total_time_ns);
    times.fold(0, u64::saturating_add)
}

fn may_lie_in(inner: &Range, outer: &Range) -> bool {
    inner.iter().all(|(kernel, parts)| {
        let wholes = outer.get(kernel).map_or(&[][..], Vec::as_slice);
        let fits = |part: &Facts| {
            wholes
                .iter()
                .any(|it| may_be_part_of(&part.timing, &it.timing))
        };
        parts.iter().all(fits)
    })
}

/// The other launches must fit between the shortest and the longest too.
fn may_be_part_of(part: &TimingFacts, whole: &TimingFacts) -> bool {
    let rest = |whole: Option<u64>, part: Option<u64>| whole?.checked_sub(part?);
    let calls = rest(whole.calls, part.calls);
    let Some((calls, time_ns)) = calls.zip(rest(whole.total_time_ns, part.total_time_ns)) else {
        return false;
    };
    let least = calls.saturating_mul(whole.min_time_ns.unwrap_or(0));
    let most = calls.saturating_mul(whole.max_time_ns.unwrap_or(u64::MAX));
    // Times in larger units are rounded.
    let slack = whole.total_time_ns.unwrap_or(0) / 1000;
    part.min_time_ns >= whole.min_time_ns
        && part.max_time_ns <= whole.max_time_ns
        && (least.saturating_sub(slack)..=most.saturating_add(slack)).contains(&time_ns)
}
