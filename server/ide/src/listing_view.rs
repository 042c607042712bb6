//! A listing that is open in an editor. Its text is never read: the [`Layout`] that was saved with
//! it says which instruction stands on each line, and the figures come from the report or cubin.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use analysis::evidence::{Candidate, Evidence};
use analysis::kernel::Kernel;
use analysis::measurement::Metric;
use analysis::selection::Selection;
use analysis::selection::machine_code::MachineKernel;
use base::{Line, SourceChain, SourceFile};
use ropey::Rope;
use source::LineMap;

use crate::advice::{Advice, of_kernel};
use crate::hints::{self, Hint};
use crate::hover;
use crate::kernel_hover::{self, HOTTEST_LINES};
use crate::kernel_words;
use crate::launches::{self, LaunchItem};
use crate::layout::Layout;
use crate::lenses::{self, Action, Lens};
use crate::line_item::LineItem;
use crate::projection::{Projection, hint, table};
use crate::settings::Settings;
use crate::status::{State, Status};
use crate::{language, provenance};

pub struct ListingView {
    pub layout: Arc<Layout>,
    /// The report or cubin that the listing is from.
    pub evidence: Evidence,
    /// `None` if that is gone, or has other code now.
    pub kernel: Option<Arc<Kernel>>,
    /// On the lines of the text as it was written.
    lines: Projection,
    pub settings: Arc<Settings>,
}

impl ListingView {
    /// `selection` is that of the listing's origin. Only launches of the very same code count.
    /// `estimate` gives the kernel its model, if that is ready.
    pub fn new(
        layout: Arc<Layout>,
        selection: Selection,
        settings: Arc<Settings>,
        estimate: impl FnOnce(Kernel) -> Arc<Kernel>,
    ) -> Self {
        let candidates = selection.profiles;
        let machine = candidates.iter().find_map(|candidate| {
            MachineKernel::all(candidate, |record| layout.is_of(record)).pop()
        });
        let mut lines = Projection::default();
        let mut kernel = None;
        if let Some(mut machine) = machine {
            let places = layout.lines_by_place(&machine.code);
            let line_of = |place| places.get(&place).copied();
            layout.add_spills(&mut machine.record);
            let estimated = estimate(machine.kernel(&settings.assumptions()));
            let mut rows = table::of_machine_code(&machine, line_of);
            rows.extend(table::estimated_machine_code(&machine, &estimated, line_of));
            lines = Projection::new(rows);
            kernel = Some(estimated);
        }
        let evidence = Evidence {
            candidates,
            ..Evidence::default()
        };
        Self {
            layout,
            evidence,
            kernel,
            lines,
            settings,
        }
    }

    /// The file is read-only, but an editor may still change its buffer.
    pub fn on<'a>(&'a self, text: &'a Rope) -> ListingLines<'a> {
        let mut edits = LineMap::default();
        let mut lines = Cow::Borrowed(&self.lines);
        if *text != self.layout.text {
            edits = LineMap::new(&self.layout.text, &text.to_string());
            lines = Cow::Owned(self.lines.following(&edits));
        }
        ListingLines {
            view: self,
            text,
            edits,
            lines,
        }
    }

    pub fn report(&self) -> Option<&Candidate> {
        let mut candidates = self.evidence.candidates.iter();
        candidates.find(|candidate| candidate.recording.has_launches())
    }

    pub fn launches(&self) -> Vec<LaunchItem> {
        let of_report = |report| launches::of_report(report, |it| self.layout.is_of(it));
        self.report().map(of_report).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        const AGAIN: &str = "Show the machine code again.";
        let Some(origin) = self.evidence.candidates.first() else {
            let summary = format!("The report or build of this listing is not at hand. {AGAIN}");
            return Status::plain(State::None, summary);
        };
        let name = provenance::file_name(&origin.recording.path);
        let (state, summary) = match &self.kernel {
            None => (
                State::Refused,
                format!("{name} has other code now. {AGAIN}"),
            ),
            Some(_) if self.lines.rows().iter().all(|row| row.measured.is_none()) => {
                (State::Facts, format!("{name}: no instruction is measured."))
            }
            Some(_) => (State::Exact, format!("{name}: exact match")),
        };
        Status::plain(state, summary).with(self.evidence.candidates.iter(), &[])
    }
}

/// The projection onto a listing as the editor has it.
pub struct ListingLines<'a> {
    view: &'a ListingView,
    text: &'a Rope,
    edits: LineMap,
    lines: Cow<'a, Projection>,
}

impl ListingLines<'_> {
    pub fn projection(&self) -> &Projection {
        &self.lines
    }

    pub fn name_line(&self) -> Option<Line> {
        self.edits.present(self.view.layout.name_line)
    }

    /// That of the instruction which a piece of advice is about, or else of the kernel's name.
    pub fn line_of(&self, advice: &Advice) -> Option<Line> {
        match advice.offset {
            Some(offset) => self.edits.present(self.view.layout.line_at(offset)?),
            None => self.name_line(),
        }
    }

    /// The instructions that have a source, in order.
    pub fn sources(&self) -> impl Iterator<Item = (Line, SourceChain)> {
        let sources = self.view.layout.sources();
        sources.filter_map(|(line, chain)| Some((self.edits.present(line)?, chain)))
    }

    pub fn hints(&self, lines: Range<Line>) -> Vec<Hint> {
        let shown = &self.view.settings.hints;
        hint::of_lines(self.lines.within(lines), |_| None, shown)
    }

    pub fn hottest(&self, metric: Metric, limit: usize) -> Vec<LineItem> {
        let rows = self.lines.hottest(metric, None).into_iter().take(limit);
        let item = |rows: &[_], line| LineItem::of_source(line, Some(self.text)).with_figures(rows);
        rows.filter_map(|row| item(std::slice::from_ref(row), row.line))
            .collect()
    }

    pub fn lens(&self) -> Option<Lens> {
        let kernel = self.view.kernel.as_ref()?;
        let mut parts = vec![kernel_words::summary(kernel)];
        let hottest = self.hottest(Metric::Cost, 1);
        parts.extend(hottest.first().and_then(lenses::hottest_line));
        parts.retain(|part| !part.is_empty());
        let line = self.name_line()?;
        (!parts.is_empty()).then(|| Lens {
            kernel: kernel.name.clone(),
            name_range: None,
            line,
            title: parts.join(" · "),
            action: Action::GoToHottest,
        })
    }

    /// Markdown: the explanation of a line's hint.
    pub fn explain(&self, line: Line) -> Option<String> {
        Some(hints::explain(self.lines.on(line).first()?.measurement()?))
    }

    /// Markdown. `read_line` gives a line of a source file.
    pub fn hover(
        &self,
        line: Line,
        read_line: impl Fn(&SourceFile, Line) -> Option<String>,
    ) -> Option<String> {
        let mut cures = None;
        if let Some(kernel) = &self.view.kernel {
            if Some(line) == self.name_line() {
                let lines = kernel_hover::Lines {
                    hottest: self.hottest(Metric::Cost, HOTTEST_LINES),
                    registers: Vec::new(),
                };
                return Some(kernel_hover::explain_with(kernel, None, lines));
            }
            let all = of_kernel::without_ptx(kernel);
            let here = all.iter().filter(|it| self.line_of(it) == Some(line));
            cures = of_kernel::cures(here);
        }
        let mut sections = Vec::from_iter(hover::with_cures(self.explain(line), cures));
        if let Some((_, chain)) = self.sources().find(|(own, _)| *own == line) {
            sections.extend(language::hover::source(chain, read_line));
        }
        (!sections.is_empty()).then(|| sections.join("\n\n---\n\n"))
    }
}
