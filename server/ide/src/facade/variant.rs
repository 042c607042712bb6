//! Another text in place of a CUDA file, which stays as it is.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use base::Control;
use workspace::files;

use super::analysis::Analysis;
use super::fix::trials_for;
use super::load::{Host, Request};
use crate::fix::program_of;

impl Analysis {
    /// `text` is compiled with the file's own command and headers. No profile speaks for it.
    pub fn of_variant(host: &Host, file: &Path, text: &str, request: &Request) -> Result<Self> {
        let shown = file.display();
        let choice = request.choice.code.build.as_ref().with_context(|| {
            format!(
                "a text in place of {shown} is compiled only with {}",
                Control::Build
            )
        })?;
        let mut builds = Vec::new();
        for trial in trials_for(host, file, choice, &request.settings)? {
            let built = trial.build(text, &host.jobs);
            builds.push(built.with_context(|| format!("cannot build the text for {shown}"))?);
        }
        let program = program_of(&builds, &request.settings);
        let mut analysis = Self::new(program, request.settings.clone())
            .for_kernel(request.kernel.as_deref())
            .map_err(|problem| anyhow!("the text for {shown}: {problem}"))?;
        analysis.source_text = Some(text.into());
        analysis.path = files::normal(file);
        analysis.root = host.roots.first().cloned();
        Ok(analysis)
    }
}
