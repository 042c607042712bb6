//! Where a change is, in the PTX and in the source.

use std::sync::Arc;

use base::{Line, SourceFile};

use crate::view::Version;
use crate::{View, words};

pub struct Place {
    pub view: Arc<View>,
    pub line: Line,
    /// The line that the user wrote, and not one of a function that was inlined there.
    pub source: Option<(Arc<SourceFile>, Line)>,
}

impl Place {
    /// Without a line, the kernel's first instruction stands for it.
    pub fn new(version: &Version, line: Option<Line>) -> Option<Self> {
        let (view, entry) = version.code.as_ref()?;
        let statements = line.map_or(entry.statements.clone(), |line| {
            view.document.statements_on(line.alone())
        });
        let statement = view
            .document
            .statements(statements)
            .find(|statement| statement.is_instruction())?;
        let line = statement.last_line();
        let mut chain = view
            .measured_on(line)
            .map_or_else(|| statement.source(), |found| view.source_of(&found));
        Some(Self {
            view: view.clone(),
            line,
            source: chain.pop(),
        })
    }

    /// As in ` at tour.cu:20`, to end a sentence. Empty without line information.
    pub fn in_source(&self) -> String {
        let text = |(file, line): &(Arc<SourceFile>, Line)| {
            format!(" at {}", words::source_line(&file.path, *line))
        };
        self.source.as_ref().map(text).unwrap_or_default()
    }
}
