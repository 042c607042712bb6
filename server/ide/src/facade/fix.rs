//! `fix`: the proven edits for a CUDA file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::compilation::SavedSource;
use analysis::findings::Kind;
use analysis::selection::BuildChoice;
use anyhow::{Context, Result, ensure};
use base::{Control, Line};
use source::cuda::edits::Edit;
use workspace::rewrite::Rewrite;
use workspace::{Trial, files};

use super::analysis::Analysis;
use super::load::{Host, Request};
use crate::Settings;
use crate::fix::{Builder, Fix, Found, KINDS, Rejected, Search, unified_diff};

#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub struct FixOptions {
    /// Also edits that change rounding.
    pub inexact: bool,
    /// Only for the faults of these kinds at this line. Each fix then stands alone, where
    /// otherwise all belong together.
    pub at: Option<(Line, Vec<Kind>)>,
}

#[derive(Clone)]
pub struct Fixes {
    pub fixes: Vec<Fix>,
    pub rejected: Vec<Rejected>,
    saved: Arc<SavedSource>,
}

/// This compiles the file once as it is saved and once for each candidate, and changes nothing.
pub fn fix(host: &Host, file: &Path, request: &Request, options: &FixOptions) -> Result<Fixes> {
    let shown = file.display();
    let choice = request
        .choice
        .code
        .build
        .as_ref()
        .filter(|_| request.settings.ptxas.enabled);
    let choice = choice.with_context(|| {
        format!(
            "an edit is proven by compiling {shown}, which needs ptxas and {}",
            Control::Build
        )
    })?;
    let trials = trials_for(host, file, choice, &request.settings)?;
    let saved = trials[0].saved.clone();

    // What the user wants to see of the model has no say in a proof.
    let settings = Arc::new(Settings {
        hints: Default::default(),
        ..Settings::clone(&request.settings)
    });
    let search = Search {
        builder: Builder {
            trials,
            settings: &settings,
            queue: &host.jobs,
        },
        name: shown.to_string(),
        allows_inexact: options.inexact,
    };
    let found = match &options.at {
        Some((line, kinds)) => search.at(&saved.text, *line, kinds),
        None => search.all(&saved.text, request.kernel.as_deref()),
    };
    let Found { fixes, rejected } = found.with_context(|| format!("cannot fix {shown}"))?;
    Ok(Fixes {
        fixes,
        rejected,
        saved,
    })
}

/// The commands that compile a CUDA file or header. There is at least one.
pub(super) fn trials_for(
    host: &Host,
    file: &Path,
    choice: &BuildChoice,
    settings: &Settings,
) -> Result<Vec<Trial>> {
    let shown = file.display();
    files::open(file).with_context(|| format!("cannot read {shown}"))?;
    let path = files::normal(file);
    let mut loader = host.loader(settings);
    if path.extension().is_none_or(|it| it != "cu") {
        loader.list_workspace(analysis::saved::folder_of(&path));
    }
    let failed = || format!("cannot build {shown}");
    let trials =
        Trial::all_for(&path, &host.roots, choice, &loader.catalog()).with_context(failed)?;
    ensure!(
        trials.first().is_some_and(|it| it.saved.is_cuda()),
        "{shown} is no CUDA file, and no header that a CUDA file includes"
    );
    Ok(trials)
}

impl Analysis {
    /// The kinds of fault that a line of a source file shows, and that an edit may mend.
    pub fn mendable_on(&self, line: Line) -> Vec<Kind> {
        let Some(lines) = self.source_lines() else {
            return Vec::new();
        };
        let mut shown = Vec::new();
        for item in lines.items().iter().filter(|it| it.line == line) {
            let faults = item.grades.iter().filter(|grade| grade.is_finding());
            shown.extend(faults.map(|grade| Kind::of(grade.fault)));
        }
        let advice = self.report().advice;
        shown.extend(
            advice
                .iter()
                .filter(|it| it.line == Some(line))
                .map(|it| it.kind),
        );
        KINDS
            .into_iter()
            .filter(|kind| shown.contains(kind))
            .collect()
    }
}

impl Fixes {
    /// The one that the edits count in.
    pub fn text(&self) -> &str {
        &self.saved.text
    }

    /// Of all fixes. `name` is the file's path from where the diff will be applied.
    pub fn diff(&self, name: &str) -> Result<Vec<u8>> {
        let rewrite = self.rewrite()?;
        Ok(unified_diff(name, &rewrite.before, &rewrite.after))
    }

    /// Makes all fixes, unless the file has changed since it was read.
    pub fn apply(&self, roots: &[PathBuf]) -> Result<()> {
        if self.fixes.is_empty() {
            return Ok(());
        }
        self.rewrite()?.write(roots)
    }

    fn rewrite(&self) -> Result<Rewrite> {
        let mut edits = Vec::new();
        for edit in self.fixes.iter().flat_map(|fix| &fix.edits) {
            edits.push(Edit {
                range: edit.bytes.clone(),
                text: edit.text.clone(),
            });
        }
        edits.sort_by_key(|edit| edit.range.start);
        let are_apart = edits.is_sorted_by(|a, b| a.range.end <= b.range.start);
        ensure!(are_apart, "these fixes cannot be made together");
        Rewrite::new(&self.saved.path, self.text(), &edits)
    }
}
