//! From a path to all that is known of it, in one go.

use std::path::Path;

use analysis::selection::{Choice, Selection};
use anyhow::{Result, bail};
use workspace::{Keeper, files};

use super::status::HOW_TO_PROFILE;
use super::{compiled, provenance};

/// `given` is a PTX file, a source file or a profile.
pub fn load(keeper: &mut Keeper, given: &Path, choice: &Choice) -> Result<Selection> {
    let selection = keeper.load(given, choice)?;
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
