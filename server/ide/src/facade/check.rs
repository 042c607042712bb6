//! `check`: errors in PTX, what ptxas says of PTX or of a source file, and bugs in kernels.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use base::Line;
use ropey::Rope;
use schemars::JsonSchema;
use serde::Serialize;
use workspace::cuda::{self, Depth};
use workspace::files;

use super::analysis::Analysis;
use super::completing::Effort;
use super::load::{Host, Request};
use crate::bugs::{self, Bugs, Runs};
use crate::diagnostics::{Diagnostic, Severity, diagnose};
use crate::{View, compare};

#[derive(Default)]
pub struct Checked {
    pub diagnostics: Vec<DiagnosticItem>,
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct DiagnosticItem {
    pub file: String,
    #[schemars(with = "u32")]
    pub line: Line,
    /// In characters, from 1.
    pub column: usize,
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
    pub related: Option<RelatedItem>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RelatedItem {
    #[schemars(with = "u32")]
    pub line: Line,
    pub message: String,
}

impl Analysis {
    /// Of a source file, or of one PTX text. `file` is how the answer names it.
    pub fn check(&self, file: &Path) -> Result<Checked> {
        let mut checked = Checked::default();
        let texts = &self.program.texts;
        let rope = match &self.source_text {
            Some(text) => {
                checked.notes = self.notes();
                text
            }
            None => texts[0].view.document.rope(),
        };
        let item = |found| DiagnosticItem::new(file, rope, found);
        checked.diagnostics = self.diagnostics().into_iter().map(item).collect();
        for text in texts {
            if self.source_text.is_none() || text.compiled.is_some() {
                checked.account_for_ptxas(file, &text.view)?;
            }
        }
        let bugs = self.bugs(&bugs::Cache::default(), Runs::All);
        // In code that does not assemble, the errors are the reason for what is left out.
        if !checked.has_errors() {
            checked.notes.extend(bugs.notes(file));
        }
        let diagnostics = &mut checked.diagnostics;
        diagnostics.extend(bugs.diagnostics.into_iter().map(item));
        diagnostics.sort_by_key(|item| item.line);
        Ok(checked)
    }

    /// Beside [`Self::diagnostics`], since they take longer.
    pub fn bugs(&self, cache: &bugs::Cache, runs: Runs) -> Bugs {
        match self.source_lines() {
            Some(lines) => bugs::in_source(&self.program, lines, cache, runs),
            None => bugs::in_ptx(&self.program, cache, runs),
        }
    }

    /// For a source file these are ptxas's. The language's own errors are its compiler's to tell.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        match self.source_lines() {
            Some(lines) => {
                let failure =
                    crate::compiled::diagnostics::of_failed_build(&self.program.code, &lines.text);
                failure.into_iter().chain(lines.diagnostics()).collect()
            }
            None => self
                .program
                .views()
                .into_iter()
                .flat_map(diagnose)
                .collect(),
        }
    }
}

/// No error is a pass only if ptxas accepted the code, or if a note says why it was not asked.
pub fn check(host: &Host, file: &Path, request: &Request) -> Result<Checked> {
    if files::has_source_name(file) {
        Analysis::load(host, file, request)?.check(file)
    } else {
        Analysis::of_view(Arc::new(built_view(host, file, request)?)).check(file)
    }
}

/// ptxas judges all of the text, also where profiles tell its registers.
fn built_view(host: &Host, file: &Path, request: &Request) -> Result<View> {
    let settings = &request.settings;
    let mut view = View::of_text(&files::read_text(file)?, settings.clone());
    ensure!(view.document.is_ptx(), "{} is not PTX", file.display());
    view.document.check_on_two_cores();
    let runs_ptxas = settings.ptxas.enabled && request.ptxas != Effort::Never;
    let depth = cuda::depth_for(&view.document, Depth::Resources).filter(|_| runs_ptxas);
    // What the launch is, such as Triton's metadata tells, decides what is advised and checked.
    if depth.is_some() || !bugs::is_large(&view.document) {
        let selection = host.loader(settings).load(file, &request.choice)?;
        if let Some(text) = selection.texts.into_iter().next() {
            view = View::new(text.document, text.evidence, settings.clone());
        }
    }
    match depth {
        Some(depth) => {
            view.builds = cuda::build(&view.document, None, depth, &settings.ptxas_options());
        }
        None => view.builds.is_too_large = runs_ptxas,
    }
    Ok(view)
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.diagnostics
            .iter()
            .any(|item| item.severity == Severity::Error)
    }

    fn account_for_ptxas(&mut self, file: &Path, view: &View) -> Result<()> {
        if self.has_errors() {
            return Ok(());
        }
        let file = file.display();
        let builds = &view.builds;
        if let Some(cause) = builds.breakdown() {
            bail!("cannot check {file}: {cause}");
        }
        // Some of its errors have no line, or none in a source file.
        if let Some(cause) = builds
            .builds
            .iter()
            .find_map(|build| compare::rejection(view, build))
        {
            self.diagnostics.push(DiagnosticItem {
                file: file.to_string(),
                line: Line::FIRST,
                column: 1,
                severity: Severity::Error,
                code: "ptxas",
                message: cause.into(),
                related: None,
            });
            return Ok(());
        }
        let failure = builds
            .builds
            .iter()
            .find_map(|build| build.failure.as_deref());
        let size = builds.is_too_large.then_some("it is too large");
        if let Some(cause) = failure.or(builds.unavailable.as_deref()).or(size) {
            self.notes
                .push(format!("ptxas has not checked {file}: {cause}"));
        }
        Ok(())
    }
}

impl DiagnosticItem {
    pub(super) fn new(file: &Path, text: &Rope, found: Diagnostic) -> Self {
        let line = Line::of_byte(text, found.range.start);
        let column = text.byte_to_char(found.range.start) - text.line_to_char(line.index());
        Self {
            file: file.display().to_string(),
            line,
            column: column + 1,
            severity: found.severity,
            code: found.code,
            message: found.message,
            related: found.related.map(|related| RelatedItem {
                line: Line::of_byte(text, related.range.start),
                message: related.message,
            }),
        }
    }
}
