//! A CUDA or Python file, with the figures of the code that it became.

mod baseline;
pub mod kernels;
pub mod lines;
pub mod measured;

use std::sync::Arc;

use parking_lot::Mutex;
use ptx::Function;
use ropey::Rope;

use self::lines::{MeasuredText, SourceLines};
use super::View;
use super::compare::Baseline;
use super::program::Program;

/// A source file as it was when its profiles were selected.
pub struct SourceView {
    pub program: Program,
    measured: Option<MeasuredText>,
    /// For the text that they were last asked for.
    lines: Mutex<Option<Arc<SourceLines>>>,
}

impl SourceView {
    pub fn new(mut program: Program, baseline: Option<Arc<Baseline>>) -> Self {
        if baseline.is_some() {
            for ptx in &mut program.texts {
                ptx.view = Arc::new(ptx.view.with_baseline(baseline.clone()));
            }
        }
        Self {
            measured: MeasuredText::new(&program, None),
            program,
            lines: Mutex::default(),
        }
    }

    /// The kernels of the PTX that the file became.
    pub fn entries(&self) -> impl Iterator<Item = (&View, &Function)> {
        self.program.entries()
    }

    pub fn has_compiled(&self) -> bool {
        let mut texts = self.program.texts.iter();
        texts.any(|text| text.compiled.is_some())
    }

    /// All figures, on the lines that they have in `text`.
    pub fn lines(&self, text: &Rope) -> Arc<SourceLines> {
        let mut known = self.lines.lock();
        known.take_if(|lines| lines.text != *text);
        let make = || SourceLines::new(&self.program, self.measured.as_ref(), text, None);
        known.get_or_insert_with(|| Arc::new(make())).clone()
    }
}
