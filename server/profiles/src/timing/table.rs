//! Finds tables in other text by their headers, and splits their rows. Delimited and aligned tables
//! read alike.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::Regex;

use super::aligned;
use super::fields::{Field, TITLES};
use super::numbers::{self, Quantity};

/// Every header has one of these, the headers of the tables that only end ours too.
static HEADER_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)calls|instances|invocations|duration|total time|kernel name|correlation_id")
        .unwrap()
});
/// One title of an aligned header, whose runs of spaces may be lost.
static ALIGNED_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = concat!(
        r"total\s+time|num\s+calls|(?:grid|block)\s+size|metric\s+(?:name|description)|",
        r"kernel\s+name|nvtx\s+range|(?:nvtx|kern)\s+inst"
    );
    Regex::new(&format!(r"(?i)(?:{phrases}|[^\s(]+)(?:\s?\([^()]*\))?")).unwrap()
});

pub struct Table<'a> {
    /// The last line with text before the header.
    pub above: &'a str,
    /// All that follows the header, up to the next one.
    pub body: &'a str,
    pub columns: Vec<Column>,
    /// `None` where spaces align the columns.
    delimiter: Option<u8>,
}

pub struct Column {
    /// In lower case, without the unit.
    pub title: String,
    unit: String,
    field: Option<Field>,
}

pub struct Row<'a> {
    columns: &'a [Column],
    /// From the row of units, where there is one.
    units: &'a [String],
    cells: &'a [Cow<'a, str>],
}

pub fn find(text: &str) -> impl Iterator<Item = Table<'_>> {
    let mut next = next_header(text, 0);
    std::iter::from_fn(move || {
        let (_, mut table) = next.take()?;
        let start = text.len() - table.body.len();
        next = next_header(text, start);
        table.body = &text[start..next.as_ref().map_or(text.len(), |next| next.0)];
        Some(table)
    })
}

/// The offset of the next header, and its table with the rest of the text for a body.
fn next_header(text: &str, mut from: usize) -> Option<(usize, Table<'_>)> {
    loop {
        let word = HEADER_WORD.find_at(text, from)?;
        let start = text[..word.start()].rfind('\n').map_or(0, |at| at + 1);
        from = text[word.end()..]
            .find('\n')
            .map_or(text.len(), |at| word.end() + at + 1);
        let line = text[start..from].trim_end();
        // Only a delimiter that parts the titles leaves any of them whole.
        let mut delimiters = [b',', b';', b'\t', b'|']
            .into_iter()
            .filter(|&d| line.as_bytes().contains(&d))
            .map(Some);
        let header = |delimiter| Some((delimiter, columns(line, delimiter)?));
        if let Some((delimiter, columns)) = delimiters.find_map(header).or_else(|| header(None)) {
            let above = text[..start].trim_end().rsplit('\n').next().unwrap_or("");
            return Some((
                start,
                Table {
                    above,
                    body: &text[from..],
                    columns,
                    delimiter,
                },
            ));
        }
    }
}

fn columns(line: &str, delimiter: Option<u8>) -> Option<Vec<Column>> {
    // CUDA.jl's tables have nvprof's titles, and a reader of their own.
    if line.contains('│') {
        return None;
    }
    // No title holds a delimiter, so a plain split will do.
    let mut columns: Vec<_> = match delimiter {
        Some(delimiter) => line.split(char::from(delimiter)).map(Column::new).collect(),
        None => ALIGNED_TITLE
            .find_iter(line)
            .map(|title| Column::new(title.as_str()))
            .collect(),
    };
    // Beside `Total Time`, `Time` is the share even where its `%` was moved to a row of units.
    if columns.iter().any(|column| column.title == "total time") {
        columns
            .iter_mut()
            .filter(|column| column.title == "time")
            .for_each(|column| column.field = Some(Field::Share));
    }
    let fields = columns
        .iter()
        .filter(|column| column.field.is_some())
        .count();
    let names_a_launch = columns
        .iter()
        .any(|column| column.title == "correlation_id");
    // A row can have a few such words, in a kernel's name or in ncu's advice.
    let is_row = match delimiter {
        Some(_) => columns
            .iter()
            .any(|column| column.title.starts_with(|c: char| c.is_ascii_digit())),
        None => fields * 4 < columns.len(),
    };
    (!is_row && fields + usize::from(names_a_launch) >= 3).then_some(columns)
}

/// A table that was pasted as Markdown has its names as code.
fn without_markup(cell: &str) -> &str {
    cell.trim().trim_matches('`').trim()
}

impl Column {
    fn new(cell: &str) -> Self {
        let cell = cell
            .trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '*' | '`' | '\u{feff}'));
        let (title, unit) = cell
            .strip_suffix(')')
            .and_then(|cell| cell.split_once('('))
            .unwrap_or((cell, ""));
        let title = title
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_ascii_lowercase();
        let field = match (title.as_str(), unit) {
            ("time", "%") => Some(Field::Share),
            (title, _) => TITLES
                .iter()
                .find(|(_, titles)| titles.contains(&title))
                .map(|(field, _)| *field),
        };
        Self {
            title: if field == Some(Field::Share) {
                "time%".into()
            } else {
                title
            },
            unit: unit.into(),
            field,
        }
    }
}

impl Table<'_> {
    pub fn has(&self, field: Field) -> bool {
        self.columns
            .iter()
            .any(|column| column.field == Some(field))
    }

    pub fn has_title(&self, title: &str) -> bool {
        self.columns.iter().any(|column| column.title == title)
    }

    /// Tells a table from a script or a manual that names its columns.
    pub fn has_data(&self) -> bool {
        // The header of ncu's raw page can be longer than the piece of a file that discovery looks
        // at.
        let mut found = self.columns.len() > 100;
        let mut rows = 0;
        self.for_each_row(|row| {
            let fields = [Field::Time, Field::Calls, Field::Value, Field::Process];
            found |= fields
                .iter()
                .any(|&field| row.quantity(field).and_then(Quantity::decimal).is_some());
            found |= self.has_title("achieved_occupancy") && !row.text(Field::Name).is_empty();
            rows += 1;
            if found || rows > 20 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        found
    }

    /// Visits every line with text in it. In a line that is no row, the cells are missing or make
    /// no sense.
    pub fn for_each_row(&self, mut visit: impl FnMut(&Row) -> ControlFlow<()>) {
        let mut units = Vec::new();
        let mut first = true;
        let mut visit = |cells: &[Cow<str>]| {
            if !cells
                .iter()
                .any(|cell| cell.contains(|c: char| c.is_alphanumeric() || c == '%'))
            {
                return ControlFlow::Continue(());
            }
            let row = Row {
                columns: &self.columns,
                units: &units,
                cells,
            };
            if std::mem::take(&mut first)
                && self.delimiter.is_some()
                && row.text(Field::Name).is_empty()
            {
                units = cells.iter().map(|unit| unit.trim().to_string()).collect();
                return ControlFlow::Continue(());
            }
            visit(&row)
        };
        let _ = match self.delimiter {
            Some(delimiter) => self.delimited_rows(delimiter, &mut visit),
            None => self.aligned_rows(&mut visit),
        };
    }

    fn delimited_rows(
        &self,
        delimiter: u8,
        visit: &mut dyn FnMut(&[Cow<str>]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(self.body.as_bytes());
        let mut record = csv::StringRecord::new();
        let last = self
            .columns
            .iter()
            .rposition(|column| !column.title.is_empty())
            .unwrap_or(0);
        let mut buffer = [0; 4];
        let delimiter = &*char::from(delimiter).encode_utf8(&mut buffer);
        while reader.read_record(&mut record).unwrap_or(false) {
            let mut cells: Vec<_> = record.iter().map(Cow::Borrowed).collect();
            // A table made by hand leaves the commas in a name unquoted.
            if self.columns[last].field == Some(Field::Name) && cells.len() > last + 1 {
                let name = cells.split_off(last).join(delimiter);
                cells.push(
                    name.trim_end()
                        .trim_end_matches(delimiter)
                        .to_string()
                        .into(),
                );
            }
            visit(&cells)?;
        }
        ControlFlow::Continue(())
    }

    fn aligned_rows(
        &self,
        visit: &mut dyn FnMut(&[Cow<str>]) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let fields = || self.columns.iter().map(|column| column.field);
        self.body
            .lines()
            .try_for_each(|line| visit(&aligned::cells(line.trim(), fields())))
    }
}

impl Row<'_> {
    pub fn text(&self, field: Field) -> &str {
        self.place(field)
            .and_then(|place| self.cells.get(place))
            .map_or("", |cell| without_markup(cell))
    }

    pub fn quantity(&self, field: Field) -> Option<Quantity<'_>> {
        self.quantity_at(self.place(field)?)
    }

    pub fn quantity_at(&self, place: usize) -> Option<Quantity<'_>> {
        Quantity::new(self.text_at(place), self.unit_at(place))
    }

    pub fn text_at(&self, place: usize) -> &str {
        self.cells.get(place).map_or("", |cell| cell)
    }

    pub fn unit_at(&self, place: usize) -> &str {
        let own = self.units.get(place).filter(|unit| !unit.is_empty());
        own.unwrap_or(&self.columns[place].unit)
    }

    pub fn grid(&self) -> Option<[u64; 3]> {
        self.shape(Field::Grid, Field::GridSide)
    }

    pub fn block(&self) -> Option<[u32; 3]> {
        self.shape(Field::Block, Field::BlockSide)
    }

    /// Without nvprof's number for the device.
    pub fn device(&self) -> Option<&str> {
        let cell = self.text(Field::Device);
        Some(cell.rsplit_once(" (").map_or(cell, |(name, _)| name))
            .filter(|name| name.starts_with(char::is_alphabetic))
    }

    fn shape<T: std::str::FromStr + TryFrom<u64>>(
        &self,
        whole: Field,
        side: fn(usize) -> Field,
    ) -> Option<[T; 3]> {
        let side = |axis| self.quantity(side(axis))?.count();
        numbers::shape(self.text(whole)).or_else(|| Some([side(0)?, side(1)?, side(2)?]))
    }

    fn place(&self, field: Field) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| column.field == Some(field))
    }
}
