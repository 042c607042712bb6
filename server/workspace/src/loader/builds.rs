//! The PTX of source files, and the jobs that make it or that give a report its lines.

use std::path::Path;

use analysis::saved::folder_of;
use analysis::selection::{Choice, Subject};

use super::CatalogLoader;
use crate::code::PendingAssembly;
use crate::cuda::Assembly;
use crate::cuda::line_info::MissingLines;
use crate::store::Depth;

impl CatalogLoader {
    /// Starts the compiles that the source files need, in the order of the files, and these runs of
    /// ptxas on what they were compiled to. Any others are cancelled.
    pub fn start_compiles<'a>(
        &mut self,
        sources: impl IntoIterator<Item = &'a Path>,
        assemblies: Vec<PendingAssembly>,
    ) {
        self.code.start_jobs(sources, assemblies, &self.store.queue);
    }

    /// Has ptxas build the texts for the reports that lack lines, once for each text and report.
    /// Says whether any such build is still to end.
    pub fn start_line_builds(&mut self, texts: &[Assembly]) -> bool {
        let missing = texts
            .iter()
            .flat_map(|text| MissingLines::find(&self.published, text));
        let mut wanted: Vec<_> = missing.collect();
        self.tried_line_builds
            .retain(|tried| wanted.contains(tried));
        wanted.retain(|missing| !self.tried_line_builds.contains(missing));
        let is_any_wanted = !wanted.is_empty();
        self.line_builds
            .want(wanted, |missing| missing.submit(&self.store.queue));
        is_any_wanted
    }

    /// Takes in what compilers and ptxas have made since the last call.
    pub fn take_finished_jobs(&mut self) {
        self.code.take_finished_jobs();
        for (missing, builds) in self.line_builds.take_finished() {
            for build in builds.unwrap_or_default() {
                self.add_lines(&missing.report, &build.profile, &build.label);
            }
            self.tried_line_builds.push(missing);
        }
    }

    pub fn wait_for_jobs(&mut self) {
        self.code.wait_for_jobs();
        self.line_builds.wait();
        self.take_finished_jobs();
    }

    pub(crate) fn read_code(&mut self, subject: &Subject, choice: &Choice) {
        let Subject::Source { path, .. } = subject else {
            return;
        };
        if choice.code.searches {
            self.discovery
                .scan(folder_of(path), Depth::Glance, &mut self.store);
        }
        self.take_folders();
        if let Some(code) = self.code.read(path, &choice.code, &self.roots, &self.draft) {
            self.has_other_code = true;
            self.draft.code.insert(path.clone(), code);
        }
    }
}
