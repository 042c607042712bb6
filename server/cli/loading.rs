//! From the command line's options to an analysis, and what the subcommands print around theirs.

use std::ops::Deref;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use ide::facade::{Analysis, Effort, Extent, Host, Request};
use ide::items::KernelItem;
use ide::progress::Progress;
use serde_json::{Value, json};

use super::arguments::Options;
use super::{output, spinner};

pub struct Loaded {
    analysis: Analysis,
    pub embeds_any_source: bool,
}

impl Deref for Loaded {
    type Target = Analysis;

    fn deref(&self) -> &Analysis {
        &self.analysis
    }
}

pub fn request(options: &Options, ptxas: Effort) -> Result<Request> {
    ensure!(
        !options.assumed.build || ptxas != Effort::Never,
        "--build runs nvcc, which --no-ptxas forbids"
    );
    Ok(Request {
        settings: options.assumed.settings(ptxas == Effort::Never),
        choice: options.choice(),
        kernel: options.kernel.clone(),
        ptxas,
        extent: Extent::Survey,
    })
}

/// The workspace is the current folder. A spinner names the file if the work takes a moment.
pub fn with_host<T>(file: &Path, work: impl FnOnce(&Host) -> T) -> T {
    let progress = Progress::default();
    spinner::around(file, &progress, |jobs| {
        work(&Host {
            roots: dunce::canonicalize(".").into_iter().collect(),
            jobs,
            progress: progress.clone(),
            ..Host::default()
        })
    })
}

impl Loaded {
    pub fn new(file: &Path, options: &Options, ptxas: Effort) -> Result<Self> {
        Self::with_request(file, options, &request(options, ptxas)?)
    }

    pub fn with_request(file: &Path, options: &Options, request: &Request) -> Result<Self> {
        let analysis = with_host(file, |host| Analysis::load(host, file, request))?;
        analysis
            .check_arguments()
            .map_err(|problem| anyhow!("{}: --argument: {problem}", file.display()))?;
        Ok(Self {
            analysis,
            embeds_any_source: options.embed_sources,
        })
    }

    /// For an answer that goes through all kernels.
    pub fn with_spinner<T>(&self, work: impl FnOnce() -> T) -> T {
        spinner::around(&self.path, &self.program.progress, |_| work())
    }

    /// For the kernels that spill, or for `all`.
    pub fn with_live_registers(mut self, all: bool) -> Self {
        self.analysis = self.analysis.with_live_registers(all);
        if all && !self.has_live_registers() {
            output::note(
                "live registers need a PTX file, ptxas and nvdisasm, and in a large file --kernel",
            );
        }
        self
    }

    /// `wants_lines` adds how to get line data where there is none.
    pub fn print_notes(&self, wants_lines: bool) {
        output::notes(&self.notes());
        if wants_lines && let Some(note) = self.note_on_lines() {
            output::note(&note);
        }
    }

    /// All of the JSON output but its lines.
    pub fn json(&self) -> Value {
        self.json_with_kernels(self.kernels().collect())
    }

    pub fn json_with_kernels(&self, kernels: Vec<KernelItem>) -> Value {
        json!({"profiles": self.program.profile_items(), "kernels": kernels})
    }
}
