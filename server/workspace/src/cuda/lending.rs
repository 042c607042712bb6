//! Builds the user's PTX for the GPU of a report that has no lines, in case the machine code comes
//! out the same.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use analysis::catalog::{Catalog, Stamp};
use analysis::local_build::LocalBuild;
use base::{Arch, Line};
use profiles::Profile;
use ptx::Document;
use sass::cubin::SourceLine;

use super::{Depth, build};
use super::{MAX_STATEMENTS_BUILT_WHOLE, MAX_STATEMENTS_OF_FUNCTION, Options};

/// In a large file, each is a run of ptxas.
const MAX_KERNELS: usize = 16;
/// A folder of old reports is no reason to run ptxas for each.
const MAX_NEEDS: usize = 4;

/// Kernels of a text that one report has counters for, and no lines.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Need {
    pub report: PathBuf,
    stamp: Stamp,
    arch: Arch,
    kernels: BTreeSet<String>,
}

/// A build whose lines may apply to a report.
pub struct Loan {
    pub report: PathBuf,
    pub build: Profile,
    pub label: String,
}

/// The newest reports first.
pub fn needs(catalog: &Catalog, document: &Document) -> Vec<Need> {
    let mut needs = Vec::<Need>::new();
    for recording in catalog.files.values().flat_map(|file| &file.recordings) {
        let lacking = recording
            .profile
            .kernels
            .iter()
            .filter(|it| it.wants_lines() && document.has_function(&it.name));
        let Some(code) = lacking.clone().find_map(|record| record.code.as_ref()) else {
            continue;
        };
        let arch = Arch::new(code.cubin.sm);
        let kernels = lacking.map(|record| record.name.clone()).collect();
        needs.push(Need {
            report: recording.path.to_path_buf(),
            stamp: recording.stamp,
            arch,
            kernels,
        });
    }
    needs.sort_by_cached_key(|need| std::cmp::Reverse(need.stamp.modified));
    needs.truncate(MAX_NEEDS);
    needs
}

impl Need {
    /// Runs ptxas, and waits for it.
    pub fn build(&self, document: &Arc<Document>, options: &Options) -> Vec<Loan> {
        let entries = self
            .kernels
            .iter()
            .filter_map(|name| document.functions_named(name).next());
        let entries = entries
            .filter(|entry| entry.statements.len() <= MAX_STATEMENTS_OF_FUNCTION)
            .take(MAX_KERNELS);
        let functions = (document.statement_count() > MAX_STATEMENTS_BUILT_WHOLE)
            .then(|| entries.cloned().collect());
        let options = Options {
            arch: Some(self.arch),
            ..options.clone()
        };
        let builds = build(document, functions, Depth::Resources, &options).builds;
        let loan = |build: &Arc<LocalBuild>| {
            Some(Loan {
                report: self.report.clone(),
                build: with_sources(build)?,
                label: build.label.clone(),
            })
        };
        builds.iter().filter_map(loan).collect()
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
