//! The lines of a source file against a baseline. Its earlier text is usually gone, so lines pair
//! through their PTX.

use std::collections::BTreeMap;
use std::sync::Arc;

use base::{Line, SourceFile};
use rustc_hash::FxHashMap;

use super::measured::{self, all_measured};
use crate::View;
use crate::findings::Grade;
use crate::hints::Earlier;
use crate::projection::Projection;

/// A source line, as one kernel of one of the baseline's texts ran it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct OldLine {
    text: usize,
    file: Arc<SourceFile>,
    kernel: Option<Arc<str>>,
    line: Line,
}

/// For each of `lines` that has a counterpart, what the baseline measured there.
pub fn earlier_lines(
    views: &[&View],
    lines: &Projection,
    is_file: impl Fn(&Arc<SourceFile>) -> bool,
) -> BTreeMap<Line, Earlier> {
    let mut old_views = Vec::<Arc<View>>::new();
    let mut votes = FxHashMap::<(Line, OldLine), usize>::default();
    for view in views {
        let Some(comparison) = &view.comparison else {
            continue;
        };
        for found in all_measured(view) {
            let Some((old_view, old)) = comparison.measured_counterpart(view, found.statement)
            else {
                continue;
            };
            let text = old_views
                .iter()
                .position(|known| Arc::ptr_eq(known, &old_view))
                .unwrap_or(old_views.len());
            // From the outermost call inwards.
            let chains = view
                .source_of(&found)
                .into_iter()
                .rev()
                .zip(old_view.source_of(&old).into_iter().rev());
            for ((_, line), (file, old_line)) in chains.filter(|((file, _), _)| is_file(file)) {
                let shown = lines.on(line).first();
                if shown.is_some_and(|shown| shown.kernel == found.kernel) {
                    let old_line = OldLine {
                        text,
                        file,
                        kernel: old.kernel.clone(),
                        line: old_line,
                    };
                    *votes.entry((line, old_line)).or_default() += 1;
                }
            }
            if text == old_views.len() {
                old_views.push(old_view);
            }
        }
    }

    let mut old_files = FxHashMap::default();
    let earlier = |(line, old): (Line, OldLine)| {
        let sum_up = || measured::of_ptx(&[&old_views[old.text]], &|file| *file == old.file, None);
        let old_lines = old_files
            .entry((old.text, old.file.clone()))
            .or_insert_with(sum_up);
        let measurement = old_lines
            .on(old.line)
            .iter()
            .find(|row| row.kernel == old.kernel)?
            .measurement()?
            .clone();
        Some((
            line,
            Earlier {
                line: old.line,
                grades: Grade::measured(&measurement),
                measurement: Some(measurement),
            },
        ))
    };
    mutual_majorities(votes)
        .into_iter()
        .filter_map(earlier)
        .collect()
}

/// The pairs that hold more than two thirds of the votes of both their members. A line that was
/// split in two, or two that were joined, have none.
fn mutual_majorities<A, B>(votes: FxHashMap<(A, B), usize>) -> Vec<(A, B)>
where
    A: Clone + Eq + std::hash::Hash,
    B: Clone + Eq + std::hash::Hash,
{
    let mut of_first = FxHashMap::<A, usize>::default();
    let mut of_second = FxHashMap::<B, usize>::default();
    for ((first, second), count) in &votes {
        *of_first.entry(first.clone()).or_default() += count;
        *of_second.entry(second.clone()).or_default() += count;
    }
    let has_majority = |((first, second), count): &((A, B), usize)| {
        3 * count > 2 * of_first[first].max(of_second[second])
    };
    votes
        .into_iter()
        .filter(has_majority)
        .map(|(pair, _)| pair)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_was_split_has_no_counterpart() {
        let votes = [((1, 'a'), 5), ((2, 'a'), 1), ((3, 'b'), 2), ((4, 'b'), 2)];
        assert_eq!(mutual_majorities(votes.into_iter().collect()), [(1, 'a')]);
    }
}
