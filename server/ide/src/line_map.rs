//! Which PTX lines came from which source lines, for moving between the two.

use std::sync::Arc;

use base::{Line, SourceChain, SourceFile};
use ptx::Function;
use rustc_hash::FxHashMap;

use super::View;

/// The instructions that have a source, in the order of the text.
pub struct LineMap(Vec<Stretch>);

/// Instructions that follow each other and have the same source.
struct Stretch {
    chain: SourceChain,
    lines: Vec<Line>,
}

impl LineMap {
    pub fn of_text(view: &View) -> Self {
        Self(
            view.document
                .functions()
                .iter()
                .flat_map(|function| Self::of_function(view, function).0)
                .collect(),
        )
    }

    /// A report's text has no `.loc`. There, only the lines that became machine code have a source.
    pub fn of_function(view: &View, function: &Function) -> Self {
        let has_locs = !view
            .document
            .module_of(function.statements.start)
            .files
            .is_empty();
        let measured = if has_locs {
            Vec::new()
        } else {
            view.measured(function.statements.clone())
        };
        let mut reported: FxHashMap<_, _> = measured
            .iter()
            .map(|it| (it.statement, view.source_of(it)))
            .collect();
        let statements = view.document.statements(function.statements.clone());
        Self::new(
            statements
                .filter(|it| it.is_instruction())
                .map(|statement| {
                    let chain = reported.remove(&statement.index);
                    (
                        statement.last_line(),
                        chain.unwrap_or_else(|| statement.source()),
                    )
                }),
        )
    }

    /// From the lines of instructions, in order, each with its source.
    pub fn new(instructions: impl Iterator<Item = (Line, SourceChain)>) -> Self {
        let mut stretches: Vec<Stretch> = Vec::new();
        for (line, chain) in instructions {
            match stretches.last_mut() {
                _ if chain.is_empty() => {}
                Some(last) if last.chain == chain => last.lines.push(line),
                _ => stretches.push(Stretch {
                    chain,
                    lines: vec![line],
                }),
            }
        }
        Self(stretches)
    }

    pub fn files(&self) -> Vec<Arc<SourceFile>> {
        let mut files: Vec<Arc<SourceFile>> = Vec::new();
        for (file, _) in self.0.iter().flat_map(|stretch| &stretch.chain) {
            if !files.contains(file) {
                files.push(file.clone());
            }
        }
        files
    }

    pub fn source_on(&self, line: Line) -> Option<&SourceChain> {
        self.0
            .iter()
            .find(|stretch| stretch.lines.contains(&line))
            .map(|stretch| &stretch.chain)
    }

    /// For a line that may have no source of its own, such as a label: that of the next line, or
    /// else of the last.
    pub fn source_near(&self, line: Line) -> Option<&SourceChain> {
        let next = self
            .0
            .iter()
            .find(|stretch| stretch.lines.last() >= Some(&line));
        next.or(self.0.last()).map(|stretch| &stretch.chain)
    }

    /// With the code that the line has inlined.
    pub fn ptx_of(&self, files: &[Arc<SourceFile>], line: Line) -> Vec<Line> {
        let is_from_line =
            |stretch: &&Stretch| lines_in(&stretch.chain, files).any(|own| own == line);
        self.0
            .iter()
            .filter(is_from_line)
            .flat_map(|stretch| stretch.lines.iter().copied())
            .collect()
    }

    /// The first line of the source from this one on that has code, or else the last that has.
    pub fn line_with_code(&self, files: &[Arc<SourceFile>], line: Line) -> Option<Line> {
        let all = || {
            self.0
                .iter()
                .flat_map(|stretch| lines_in(&stretch.chain, files))
        };
        all()
            .filter(|&own| own >= line)
            .min()
            .or_else(|| all().max())
    }
}

/// The innermost first.
pub fn lines_in<'a>(
    chain: &'a SourceChain,
    files: &'a [Arc<SourceFile>],
) -> impl Iterator<Item = Line> + 'a {
    chain
        .iter()
        .filter(|(file, _)| files.contains(file))
        .map(|(_, line)| *line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_map_both_ways_with_inlined_code() {
        let text = ".entry k() {\n.loc 1 20 5\nmov.u32 %r1, 1;\n.loc 2 9 3, function_name $a, inlined_at 1 20 5\n\
                    mov.u32 %r2, 2;\nL:\n.loc 1 24 1\nret; }\n.file 1 \"k.cu\"\n.file 2 \"lib.h\"";
        let map = LineMap::of_text(&View::of_text(text, Arc::default()));
        let line = |number| Line::from_number(number).unwrap();
        let kernel_file = &map.files()[..1];
        assert_eq!(map.ptx_of(kernel_file, line(20)), [line(3), line(5)]);
        assert_eq!(
            [21, 30].map(|from| map.line_with_code(kernel_file, line(from))),
            [Some(line(24)); 2]
        );
        assert_eq!(
            (
                map.source_on(line(6)),
                map.source_near(line(6)).unwrap()[0].1
            ),
            (None, line(24))
        );
    }
}
