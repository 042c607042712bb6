//! A profiler's rows placed on the statements of the text that it measured.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::{Line, SourceChain, parallel};
use model::code::Class;
use model::code::ptx::class_of;
use profiles::{Profile, Row};
use ptx::{Document, Mnemonic, Space, Statement};

use super::saved::{SavedText, Stamp};

/// From here on a second thread pays.
const MANY_ROWS: usize = 20_000;

pub struct Reference {
    pub text: Arc<Document>,
    /// `None` for a text that the profile holds.
    pub file: Option<ReferenceFile>,
    /// Index into the profile's modules.
    pub module: usize,
    profile: Arc<Profile>,
    rows: Rows,
    /// The first statement of each row's line; ascending.
    statements: Vec<u32>,
}

/// The file that a text was read from.
pub struct ReferenceFile {
    pub path: PathBuf,
    pub stamp: Stamp,
    is_after_run: bool,
}

/// Why the text that a simulation measured is not at hand.
#[derive(Debug, Clone, PartialEq)]
pub enum Misfit {
    /// With the name that the stats give.
    Missing(String),
    /// `cause` says which row does not fit.
    OtherBuild { path: PathBuf, cause: String },
}

enum Rows {
    /// Index into the profile's measurements: a large run is not copied.
    InProfile(usize),
    Own(Vec<Row>),
}

impl Reference {
    /// The stats name a file but cannot vouch for it, so every row must fit the text. `run` is the
    /// stats' own stamp.
    pub fn of_simulation(
        profile: &Arc<Profile>,
        measurements: usize,
        run: Stamp,
        path: &Path,
        saved: &SavedText,
    ) -> Result<Self, Misfit> {
        let text = saved.document.clone();
        let place = |rows| {
            place(rows, &text).map_err(|cause| Misfit::OtherBuild {
                path: path.into(),
                cause,
            })
        };
        let module = profile.measurements[measurements].module;
        let rows = &profile.measurements[measurements].rows;
        let statements = if rows.len() < MANY_ROWS {
            place(rows)?
        } else {
            let (early, late) = rows.split_at(rows.len() / 2);
            let (early, late) = parallel::both(|| place(early), || place(late));
            [early?, late?].concat()
        };
        let is_after_run = saved.stamp.is_clearly_after(run);
        let file = Some(ReferenceFile {
            path: path.into(),
            stamp: saved.stamp,
            is_after_run,
        });
        Ok(Self {
            text,
            file,
            module,
            profile: profile.clone(),
            rows: Rows::InProfile(measurements),
            statements,
        })
    }

    /// Rows on lines with no statement are left out.
    pub fn of_samples(
        profile: &Arc<Profile>,
        module: usize,
        mut rows: Vec<Row>,
        text: Arc<Document>,
    ) -> Self {
        let mut statements = Vec::new();
        rows.retain(|row| {
            let on_line = text.statements(text.statements_on(row.line.alone()));
            let first = on_line
                .clone()
                .find(Statement::is_instruction)
                .or(on_line.last());
            statements.extend(first.map(|statement| statement.index as u32));
            first.is_some()
        });
        Self {
            text,
            file: None,
            module,
            profile: profile.clone(),
            rows: Rows::Own(rows),
            statements,
        }
    }

    /// The file, if it was written after the run. The rows fit it, but what it held during the run
    /// is unknown.
    pub fn rewritten_file(&self) -> Option<&Path> {
        self.file
            .as_ref()
            .filter(|file| file.is_after_run)
            .map(|file| &*file.path)
    }

    /// Equal for two references of one profile that place its rows alike.
    pub fn identity(&self) -> (usize, *const Document, bool) {
        (
            self.module,
            Arc::as_ptr(&self.text),
            self.rewritten_file().is_some(),
        )
    }

    pub fn rows(&self) -> &[Row] {
        match &self.rows {
            Rows::InProfile(index) => &self.profile.measurements[*index].rows,
            Rows::Own(rows) => rows,
        }
    }

    pub fn rows_of(&self, statements: Range<usize>) -> Range<usize> {
        let first_from = |statement| {
            self.statements
                .partition_point(|&placed| (placed as usize) < statement)
        };
        first_from(statements.start)..first_from(statements.end)
    }

    pub fn statement(&self, row: usize) -> Statement<'_> {
        self.text.statement(self.statements[row] as usize)
    }

    /// All that the row's counters are the sum of.
    pub fn statements_of(&self, row: usize) -> impl Iterator<Item = Statement<'_>> {
        with_line_mates(&self.text, self.statement(row))
    }

    pub fn source(&self, row: usize) -> SourceChain {
        let lines = &self.profile.modules[self.module].source_lines;
        let found = lines.binary_search_by_key(&self.rows()[row].line, |line| line.ptx_line);
        found.map_or_else(
            |_| self.statement(row).source(),
            |index| lines[index].chain.clone(),
        )
    }
}

/// The first instruction that ends on each row's line.
fn place(rows: &[Row], text: &Document) -> Result<Vec<u32>, String> {
    let first_line = rows.first().map_or(Line::FIRST, |row| row.line);
    let from = text.statements_on(first_line.alone()).start;
    let mut instructions = text
        .statements(from..text.statement_count())
        .filter(Statement::is_instruction)
        .peekable();
    let mut statements = Vec::with_capacity(rows.len());
    for row in rows {
        let line = row.line;
        while instructions
            .next_if(|instruction| instruction.last_line() < line)
            .is_some()
        {}
        let first = instructions
            .peek()
            .filter(|instruction| instruction.last_line() == line);
        let first = *first
            .ok_or_else(|| format!("it has a row for line {line}, where no instruction ends"))?;
        if let Some(counters) = misplaced_counters(row, text, first) {
            return Err(format!(
                "it counts {counters} on line {line}, which has none"
            ));
        }
        statements.push(first.index as u32);
    }
    Ok(statements)
}

fn with_line_mates<'a>(
    text: &'a Document,
    first: Statement<'a>,
) -> impl Iterator<Item = Statement<'a>> {
    let next = move |statement: &Statement| {
        let next = (statement.index + 1 < text.statement_count())
            .then(|| text.statement(statement.index + 1))?;
        (next.line() == first.last_line()).then_some(next)
    };
    std::iter::successors(Some(first), next)
        .filter(move |statement| statement.index == first.index || statement.is_instruction())
}

fn misplaced_counters(row: &Row, text: &Document, first: Statement) -> Option<&'static str> {
    let detail = row.detail.as_ref()?;
    let any = |fits: fn(Mnemonic) -> bool| {
        let fits = |statement: Statement| fits(Mnemonic::of(&statement.text()));
        fits(first) || with_line_mates(text, first).any(fits)
    };
    // The simulator keeps local memory in global memory, and knows matrix loads by other names too.
    let is_global = |m: Mnemonic| {
        matches!(
            m.space(),
            Some(Space::Global | Space::Local | Space::Generic)
        ) || matches!(m.opcode(), "cp" | "mma")
    };
    let is_shared = |m: Mnemonic| {
        matches!(m.space(), Some(Space::Shared | Space::Generic)) || m.opcode() == "mma"
    };
    let is_branch = |m: Mnemonic| class_of(m) == Class::Branch;
    if detail.global.warps > 0 && !any(is_global) {
        Some("global accesses")
    } else if detail.shared.warps > 0 && !any(is_shared) {
        Some("shared accesses")
    } else if detail.divergent_branches > 0 && !any(is_branch) {
        Some("divergent branches")
    } else {
        None
    }
}
