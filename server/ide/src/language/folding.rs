//! What can be folded: functions, blocks, the code after a label, long statements, sections and
//! comments.

use std::ops::Range;

use base::Line;
use ptx::{Document, Role, StatementKind};

/// In a larger document only functions fold: editors ask after each edit, and VS Code takes 5,000
/// folds.
const MAX_BYTES_WITH_DETAIL: usize = 4 << 20;

#[derive(Debug, PartialEq)]
pub struct Fold {
    pub first_line: Line,
    pub last_line: Line,
    pub is_comment: bool,
}

/// In order of their first lines. A closing brace stays in sight.
pub fn folds(document: &Document) -> Vec<Fold> {
    let mut folds = Folds {
        document,
        found: Vec::new(),
    };
    if !document.is_ptx() {
        return folds.found;
    }
    for function in document.functions() {
        let last = document.statement(function.statements.end - 1).last_line();
        folds.add(
            document.statement(function.statements.start).line(),
            last.up(function.is_closed.into()),
        );
    }
    if document.rope().len_bytes() <= MAX_BYTES_WITH_DETAIL {
        folds.add_statements();
        folds.add_text_between();
    }
    folds
        .found
        .sort_by_key(|fold| (fold.first_line, std::cmp::Reverse(fold.last_line)));
    folds.found.dedup_by_key(|fold| fold.first_line);
    folds.found
}

struct Folds<'a> {
    document: &'a Document,
    found: Vec<Fold>,
}

impl Folds<'_> {
    fn add(&mut self, first_line: Line, last_line: Line) {
        if first_line < last_line {
            self.found.push(Fold {
                first_line,
                last_line,
                is_comment: false,
            });
        }
    }

    fn add_statements(&mut self) {
        // For each open block: the line of its `{`, unless it is a function's, and of its last
        // label.
        let mut blocks: Vec<(Option<Line>, Option<Line>)> = Vec::new();
        let mut previous_line = Line::FIRST;
        let mut follows_header = false;
        for statement in self.document.statements(0..self.document.statement_count()) {
            let line = statement.line();
            let code_end = previous_line.min(line.up(1));
            match statement.kind() {
                StatementKind::Open if follows_header => blocks = vec![(None, None)],
                StatementKind::Open => blocks.push((Some(line), None)),
                StatementKind::Close => {
                    let (open, label) = blocks.pop().unwrap_or_default();
                    self.add(open.unwrap_or(line), line.up(1));
                    self.add(label.unwrap_or(line), code_end);
                }
                StatementKind::Label => {
                    self.add(
                        blocks
                            .last_mut()
                            .and_then(|block| block.1.replace(line))
                            .unwrap_or(line),
                        code_end,
                    );
                }
                _ => self.add(line, statement.last_line()),
            }
            previous_line = statement.last_line();
            follows_header = statement.kind() == StatementKind::Header;
        }
    }

    fn add_text_between(&mut self) {
        let document = self.document;
        let rope = self.document.rope();
        let mut section = None;
        let mut comments = Vec::<Range<Line>>::new();
        let mut start = 0;
        let statements = document
            .statements(0..document.statement_count())
            .map(|statement| statement.range());
        for next in statements.chain(std::iter::once(rope.len_bytes()..rope.len_bytes())) {
            for phrase in document.phrases(std::mem::replace(&mut start, next.end)..next.start) {
                for word in &phrase.words {
                    let line = || document.line_at(word.range.start);
                    match word.role {
                        Role::Directive if phrase.text(word) == ".section" => {
                            section = Some(line())
                        }
                        Role::Mark(b'}') => {
                            self.add(section.take().unwrap_or(line()), line().up(1))
                        }
                        Role::Comment if starts_line(document, word.range.start) => {
                            let lines = line().through(document.line_at(word.range.end));
                            match comments.last_mut() {
                                Some(run) if run.end == lines.start => run.end = lines.end,
                                _ => comments.push(lines),
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
        let fold = |lines: Range<Line>| Fold {
            first_line: lines.start,
            last_line: lines.end.up(1),
            is_comment: true,
        };
        self.found.extend(
            comments
                .into_iter()
                .map(fold)
                .filter(|fold| fold.first_line < fold.last_line),
        );
    }
}

fn starts_line(document: &Document, offset: usize) -> bool {
    let mut before = document.rope().bytes_at(offset).reversed();
    before
        .find(|byte| !matches!(byte, b' ' | b'\t'))
        .is_none_or(|byte| matches!(byte, b'\n' | b'\r'))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn folds_each_kind_of_stretch() {
        let text = "// one\n// two\n.entry k(\n.param .u64 p\n)\n{\nloop:\n{\ncall f,\n(a);\n}\nbra loop; // x\n// y\ndone:\nret;\n}\n\
                    .section .debug_str\n{\n.b8 0\n}\n.entry open() {\nret;";
        let lines: Vec<_> = text.lines().collect();
        let row = |fold: Fold| {
            let kind = if fold.is_comment { " (comment)" } else { "" };
            format!(
                "{} … {}{kind}\n",
                lines[fold.first_line.index()],
                lines[fold.last_line.index()]
            )
        };
        expect![[r#"
            // one … // two (comment)
            .entry k( … ret;
            loop: … bra loop; // x
            { … (a);
            call f, … (a);
            done: … ret;
            .section .debug_str … .b8 0
            .entry open() { … ret;
        "#]]
        .assert_eq(
            &folds(&Document::new(text))
                .into_iter()
                .map(row)
                .collect::<String>(),
        );
    }
}
