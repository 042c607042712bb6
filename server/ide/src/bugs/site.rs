//! Where a kernel's instructions stand in the text that is shown: its PTX, or its source.

use std::ops::Range;

use analysis::compilation::Freshness;
use analysis::kernel::Ignored;
use base::Line;
use model::code::Instruction;
use ptx::Function;
use ropey::Rope;

use crate::compiled::Instance;
use crate::compiled::diagnostics::code_range;
use crate::program::Text;

pub struct Site<'a> {
    pub text: &'a Text,
    pub entry: &'a Function,
    pub shown: &'a Rope,
    /// Where the source is shown.
    pub instance: Option<&'a Instance>,
}

impl Site<'_> {
    pub fn freshness(&self) -> Freshness {
        self.instance
            .map_or(Freshness::Current, Instance::freshness)
    }

    /// The innermost first. Code from another file counts on the kernel's line.
    pub fn lines(&self, instruction: &Instruction) -> Vec<Line> {
        let lines = match (instruction.place.statement, self.instance) {
            (Some(statement), Some(instance)) => instance.lines_of(statement),
            (Some(statement), None) => vec![self.text.view.document.statement(statement).line()],
            (None, _) => Vec::new(),
        };
        if lines.is_empty() {
            Vec::from_iter(self.kernel_line())
        } else {
            lines
        }
    }

    pub fn kernel_line(&self) -> Option<Line> {
        match self.instance {
            Some(instance) => instance.line(),
            None => Some(self.text.view.document.line_at(self.entry.name_range.start)),
        }
    }

    /// Of the kernel's one `<<<…>>>`, if that is in this file.
    pub fn launch_line(&self) -> Option<Line> {
        let instance = self.instance?;
        let evidence = instance.view.evidence.kernels.get(&self.entry.name)?;
        let [(file, line)] = evidence.declared.launches.sites[..] else {
            return None;
        };
        let compiled = &instance.compiled;
        let is_here = compiled.compilation.sources[file].file.path == compiled.source.file.path;
        instance.present(line).filter(|_| is_here)
    }

    pub fn range(&self, line: Line) -> Range<usize> {
        code_range(self.shown, line)
    }

    /// By a comment at its end, or alone on the line above.
    pub fn is_silenced(&self, line: Line, code: &str) -> bool {
        let comment = |line: Line| Ignored::from_line(&line.text_in(self.shown)?);
        let above = comment(line.up(1)).filter(|it| it.is_alone);
        comment(line)
            .into_iter()
            .chain(above)
            .any(|it| it.covers(code))
    }

    /// The source as it was compiled. `None` where PTX is shown.
    pub fn source(&self) -> Option<&str> {
        Some(&self.instance?.compiled.source.file.text)
    }
}
