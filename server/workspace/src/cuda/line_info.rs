//! Builds the user's PTX for the GPU of a report that has no lines, in case the machine code comes
//! out the same.

use std::collections::BTreeSet;
use std::path::PathBuf;

use analysis::catalog::Catalog;
use analysis::local_build::LocalBuild;
use analysis::saved::Stamp;
use base::{Arch, Line};
use profiles::Profile;
use sass::cubin::SourceLine;

use super::build::{Assembly, MAX_STATEMENTS_BUILT_WHOLE, MAX_STATEMENTS_OF_FUNCTION, build};
use super::ptxas::Depth;
use crate::jobs::{Activity, Job, Queue};

/// In a large file, each is a run of ptxas.
const MAX_KERNELS: usize = 16;
/// A folder of old reports is no reason to run ptxas for each.
const MAX_REPORTS: usize = 4;

/// Kernels of a text that one report has counters for, and no lines.
#[derive(Clone, PartialEq, Hash)]
pub struct MissingLines {
    pub report: PathBuf,
    stamp: Stamp,
    kernels: BTreeSet<String>,
    /// For the report's architecture.
    assembly: Assembly,
}

/// A build whose lines may apply to a report.
#[derive(Clone)]
pub struct BuildWithLines {
    pub profile: Profile,
    pub label: String,
}

impl MissingLines {
    /// The newest reports first.
    pub fn find(catalog: &Catalog, text: &Assembly) -> Vec<Self> {
        let mut found = Vec::new();
        for recording in catalog.files.values().flat_map(|file| &file.recordings) {
            let records = recording.profile.kernels.iter();
            let lacking: Vec<_> = records
                .filter(|it| it.wants_lines() && text.document.has_function(&it.name))
                .collect();
            let Some(code) = lacking.iter().find_map(|record| record.code.as_ref()) else {
                continue;
            };
            let mut assembly = text.clone();
            assembly.options.arch = Some(Arch::new(code.cubin.sm));
            found.push(Self {
                report: recording.path.to_path_buf(),
                stamp: recording.stamp,
                kernels: lacking.iter().map(|record| record.name.clone()).collect(),
                assembly,
            });
        }
        found.sort_by_key(|missing| std::cmp::Reverse(missing.stamp.modified));
        found.truncate(MAX_REPORTS);
        found
    }

    pub fn submit(&self, queue: &Queue) -> Job<Vec<BuildWithLines>> {
        let own = self.clone();
        queue.submit(Activity::Assembling(None), self, move || own.build())
    }

    fn build(&self) -> Vec<BuildWithLines> {
        let Assembly { document, options } = &self.assembly;
        let entries = self
            .kernels
            .iter()
            .filter_map(|name| document.functions_named(name).next())
            .filter(|entry| entry.statements.len() <= MAX_STATEMENTS_OF_FUNCTION)
            .take(MAX_KERNELS);
        let is_large = document.statement_count() > MAX_STATEMENTS_BUILT_WHOLE;
        let functions = is_large.then(|| entries.cloned().collect());
        let mut builds = Vec::new();
        for build in build(document, functions, Depth::Resources, options).builds {
            if let Some(profile) = with_sources(&build) {
                let label = build.label.clone();
                builds.push(BuildWithLines { profile, label });
            }
        }
        builds
    }
}

/// ptxas was given no `.loc` lines, so the cubin has none of the source lines that the document
/// knows.
fn with_sources(build: &LocalBuild) -> Option<Profile> {
    let code = build.machine_code.as_ref()?;
    let mut binary = code.binary.clone();
    let lines = (0..)
        .map(Line::from_index)
        .map_while(|line| Some((line, code.statement_on(line)?)));
    let sources = lines.map(|(ptx_line, at)| SourceLine {
        ptx_line,
        chain: build.document.statement(at).source(),
    });
    binary.modules.first_mut()?.source_lines =
        sources.filter(|line| !line.chain.is_empty()).collect();
    Some(binary)
}
