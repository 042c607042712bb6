//! What is missing or doubtful, and how to get it.

use std::path::Path;

use profiles::ReferenceText;

use super::analysis::Analysis;
use crate::status::{HOW_TO_PROFILE, Status};
use crate::{compiled, provenance};

impl Analysis {
    pub fn notes(&self) -> Vec<String> {
        let program = &self.program;
        let mut notes: Vec<_> = program.problems.iter().map(provenance::problem).collect();
        if self.has_compiled() {
            notes.extend(compiled::status::summary(program));
        }
        notes.extend(program.code.gaps.iter().map(compiled::status::gap));
        for text in program.texts.iter().filter(|text| text.module.is_none()) {
            // A stale run has a note of its own.
            if text
                .view
                .joins
                .first()
                .is_some_and(|join| !join.run.is_stale())
            {
                notes.push(Status::new(&text.view.evidence).summary);
            }
        }
        for profile in program.profile_items() {
            let path = self.relative(Path::new(&profile.path)).display();
            notes.extend(profile.notes.iter().map(|note| format!("{path}: {note}")));
        }
        notes
    }

    /// How to get figures on lines, if there are none.
    pub fn note_on_lines(&self) -> Option<String> {
        let profiles = || self.program.candidates().map(|it| &it.recording.profile);
        let records = || profiles().flat_map(|profile| &profile.kernels);
        // Stats without rows have a note of their own.
        let has_run = self.program.source.is_some()
            || profiles().any(|profile| {
                profile.has_lines() || profile.reference_text == ReferenceText::OnDisk
            });
        // A report can have lines and no samples to put on them.
        let lacks_samples =
            records().next().is_some() && records().all(|record| record.gaps.counts.is_some());
        if !lacks_samples && (has_run || self.has_compiled()) {
            return None;
        }
        let lead = if has_run {
            "no line has a cost"
        } else {
            "no line is measured"
        };
        let reason = records().flat_map(|record| &record.notes).next();
        Some(format!(
            "{lead}. {}",
            reason.map_or(HOW_TO_PROFILE, String::as_str)
        ))
    }

    fn has_compiled(&self) -> bool {
        self.program
            .texts
            .iter()
            .any(|text| text.compiled.is_some())
    }
}
