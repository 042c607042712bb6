//! From a path to all that is known of it, in one go.

use std::path::Path;

use analysis::selection::{Choice, Selection};
use anyhow::{Result, bail};
use workspace::cuda::Assembly;
use workspace::{CatalogLoader, files};

use super::program::Program;
use super::status::HOW_TO_PROFILE;
use super::{compiled, provenance};

/// `given` is a PTX file, a source file or a profile.
pub fn load(loader: &mut CatalogLoader, given: &Path, choice: &Choice) -> Result<Selection> {
    let selection = loader.load(given, choice)?;
    provenance::log(&given.display().to_string(), &selection);
    if selection.texts.is_empty() && files::has_source_name(given) {
        let advice = compiled::status::why_none(&selection.code)
            .map(|it| it + " ")
            .unwrap_or_default();
        bail!(
            "no profile has lines of {}. {advice}{HOW_TO_PROFILE}",
            given.display()
        );
    }
    Ok(selection)
}

/// The texts that a build could give a report's missing lines to: those that are in no report.
pub fn texts_for_reports(program: &Program) -> Vec<Assembly> {
    let own = program.texts.iter().filter(|text| text.module.is_none());
    own.map(|text| Assembly {
        document: text.view.document.clone(),
        options: text.ptxas_options(),
    })
    .collect()
}
