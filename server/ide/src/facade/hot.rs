//! `hot`: the worst lines first.

use analysis::evidence::Candidate;
use analysis::measurement::Metric;
use profiles::CostUnit;

use super::analysis::Analysis;
use super::annotate::has_figures;
use crate::items::LineItem;
use crate::ptx_lines;

/// With the name of the line's file.
pub type HotLine = (String, LineItem);

#[derive(Default)]
pub struct Hot {
    pub lines: Vec<HotLine>,
    pub notes: Vec<String>,
}

impl Analysis {
    /// The lines of the file itself or, for a profile, of the PTX that it measured.
    pub fn hot(&self, metric: Metric, limit: usize) -> Hot {
        if let Some(listing) = self.listing() {
            let items = listing.hottest(metric, limit).into_iter();
            return Hot {
                lines: items.map(|item| (String::new(), item)).collect(),
                notes: Vec::new(),
            };
        }
        let Some(source) = self.source_lines() else {
            return self.ranked(self.hottest_ptx(metric, limit), Vec::new(), metric, limit);
        };
        let is_on_disk = !self.path.as_os_str().is_empty();
        if is_on_disk && !has_figures(source) {
            // The lines of an earlier text can be listed with a note, though not shown in a buffer.
            return self.hot_in_source(metric, limit);
        }
        let name = self.relative(&self.path).display().to_string();
        let mut lines = Vec::new();
        for mut item in source.hottest(metric, None, limit) {
            if is_on_disk {
                item.file = Some(name.clone());
            }
            lines.push((name.clone(), item));
        }
        self.ranked(lines, Vec::new(), metric, limit)
    }

    /// Summed on the lines of the CUDA or Python that the PTX came from.
    pub fn hot_in_source(&self, metric: Metric, limit: usize) -> Hot {
        let listings = self.source_listings(true);
        let mut lines = Vec::new();
        for file in listings.files {
            lines.extend(file.lines.into_iter().map(|line| (file.name.clone(), line)));
        }
        self.ranked(lines, listings.notes, metric, limit)
    }

    pub fn hottest_ptx(&self, metric: Metric, limit: usize) -> Vec<HotLine> {
        let mut lines = Vec::new();
        for line in self.program.loose_lines() {
            lines.push((String::new(), line));
            if lines.len() / 2 > limit {
                lines = worst(lines, metric, limit);
            }
        }
        for (text, entry) in self.selection() {
            let name = text.name.display().to_string();
            for mut item in ptx_lines::hottest(&text.view, metric, entry, limit) {
                item.file = text.module.map(|_| name.clone());
                lines.push((name.clone(), item));
            }
        }
        worst(lines, metric, limit)
    }

    fn ranked(
        &self,
        lines: Vec<HotLine>,
        mut notes: Vec<String>,
        metric: Metric,
        limit: usize,
    ) -> Hot {
        let is_report =
            |it: &Candidate| it.is_match() && it.recording.profile.cost_unit == CostUnit::Samples;
        if metric == Metric::Dram && self.program.candidates().any(is_report) {
            let note = "a report has no DRAM traffic per line, so these are ranked by the bytes \
                        that they request";
            notes.push(note.into());
        }
        Hot {
            lines: worst(lines, metric, limit),
            notes,
        }
    }
}

/// Ties go to the lower line.
fn worst(mut lines: Vec<HotLine>, metric: Metric, limit: usize) -> Vec<HotLine> {
    lines.retain(|(_, line)| line.value(metric) > 0.0);
    // Estimates do not compare with measurements.
    if lines.iter().any(|(_, line)| line.measurement.is_some()) {
        lines.retain(|(_, line)| line.measurement.is_some());
    }
    lines.sort_by(|(_, a), (_, b)| {
        let by_value = b.value(metric).total_cmp(&a.value(metric));
        by_value.then(a.line.cmp(&b.line))
    });
    lines.truncate(limit);
    lines
}
