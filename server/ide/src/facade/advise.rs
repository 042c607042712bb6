//! `advise`: what limits each kernel, and what to fix first.

use std::path::PathBuf;

use base::Line;
use workspace::files;

use super::analysis::Analysis;
use crate::advice::{Advice, Report};
use crate::compiled;
use crate::items::KernelItem;
use crate::overview::trace::TraceAdvice;

pub enum Advised {
    /// Each item's `line` counts in the analysed file, or else in the `file` that it names.
    Kernels(Report),
    /// A trace tells which kernel to tune, and not how.
    Trace(TraceAdvice),
}

/// Where an item points, for a reader: in the source where that is known, else in the PTX.
pub struct Pointer {
    pub path: PathBuf,
    pub line: Line,
    pub code: Option<String>,
}

impl Analysis {
    /// `trace_kernels` is how many kernels of a trace get an item.
    pub fn advise(&self, trace_kernels: usize) -> Advised {
        match TraceAdvice::new(&self.program, self.kernel.as_deref(), trace_kernels) {
            Some(advice) if self.source_text.is_none() => Advised::Trace(advice),
            _ => Advised::Kernels(self.report()),
        }
    }

    /// The advice on the kernels' code.
    pub fn report(&self) -> Report {
        let Some(lines) = self.source_lines() else {
            let mut report = Report::of_program(&self.program, self.kernel.as_deref());
            if let Some(listing) = self.listing() {
                for item in &mut report.advice {
                    item.line = listing.line_of(item);
                }
            }
            return report;
        };
        let mut report = Report::of_source(&self.program, lines, self.kernel.as_deref());
        compiled::place_advice(&mut report.advice, &lines.instances);
        report
    }

    /// For a source file that has neither a build nor a run, whether or not it has kernels.
    fn why_no_code(&self) -> Option<String> {
        let program = &self.program;
        if !program.texts.is_empty() || !program.loose_kernels.is_empty() {
            return None;
        }
        compiled::status::summary(program)
    }

    /// What an editor says after the advice. Until ptxas has ended, finding nothing is no pass.
    pub fn remarks(&self, report: &Report) -> Vec<String> {
        if let Some(reason) = self.why_no_code() {
            return vec![reason];
        }
        let mut texts = self.program.texts.iter();
        if texts.any(|text| text.compiled.is_some() && text.view.builds.is_running) {
            return vec![
                "ptxas is building it, so registers and spills are not judged yet.".into(),
            ];
        }
        report.closing(usize::MAX)
    }

    /// Where an item of a source file points, if that is in another of the project's files.
    pub fn place_in_header(&self, item: &Advice) -> Option<(PathBuf, Line)> {
        if item.line.is_some() || self.source_text.is_none() {
            return None;
        }
        let text = &self.program.texts[item.text?];
        if let Some(compiled) = &text.compiled {
            return compiled::place_elsewhere(item, compiled);
        }
        let place = item.source.as_ref()?;
        if self.program.source.as_ref()?.recorded.contains(&place.file) {
            return None;
        }
        let (path, unchanged_text) = self.source(&place.recorded, &text.view.evidence);
        (unchanged_text.is_some() && path.is_file()).then_some((path, place.line))
    }

    /// The kernels to show beside the advice. A verdict also knows a kernel's lines, so it can name
    /// a limit where the kernel's own figures cannot.
    pub fn kernels_beside(&self, advised: &Advised) -> Vec<KernelItem> {
        let mut kernels: Vec<_> = self.kernels().collect();
        if let Advised::Kernels(report) = advised {
            let verdicts = report.kernels.iter().rev();
            let limits = verdicts.map(|it| ((&*it.name, it.configuration.as_deref()), &it.limit));
            let limits: rustc_hash::FxHashMap<_, _> = limits.collect();
            for kernel in kernels.iter_mut().filter(|kernel| kernel.limit.is_none()) {
                let build = (&*kernel.name, kernel.configuration.as_deref());
                kernel.limit = limits.get(&build).and_then(|&limit| limit.clone());
            }
        }
        kernels
    }

    /// The PTX of a report is in no file, so its source is named even where that is not on this
    /// machine.
    pub fn pointer(&self, item: &Advice) -> Option<Pointer> {
        if let Some(lines) = self.source_lines()
            && let Some(line) = item.source.as_ref().and_then(|it| lines.present_line(it))
        {
            return Some(Pointer {
                path: self.relative(&self.path).into(),
                line,
                code: line.text_in(&lines.text),
            });
        }
        let text = item.text.map(|text| &self.program.texts[text]);
        let in_source = item.source.as_ref().map(|place| {
            let evidence = match text {
                Some(text) => text.view.evidence.clone(),
                None => self.program.evidence_for(&place.recorded),
            };
            let (path, source) = self.source(&place.recorded, &evidence);
            Pointer {
                path,
                line: place.line,
                code: source.and_then(|source| place.line.text_in(&source)),
            }
        });
        let Some(text) = text else {
            return in_source;
        };
        let in_ptx = item.finding.line.map(|line| Pointer {
            path: self.relative(&text.name).into(),
            line,
            code: line.text_in(text.view.document.rope()),
        });
        let is_at_hand = |path: &PathBuf| files::stamp(path).is_some();
        match in_source {
            Some(source) if source.code.is_some() || text.module.is_some() => Some(source),
            // The text of a language that is not known here is never quoted.
            Some(source) if !files::has_source_name(&source.path) && is_at_hand(&source.path) => {
                Some(source)
            }
            other => in_ptx.or(other),
        }
    }
}
