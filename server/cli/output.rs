//! Standard output and standard error: coloured on a terminal, and never commanded by a file's
//! text.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use ide::{items, words};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::arguments::Format;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Prose is wrapped at this column.
pub const WIDTH: usize = 100;
/// The rows of a table that are laid out at once. A library has tens of thousands of kernels.
const TABLE_PAGE_ROWS: usize = 1000;
const COLUMN_GAP: u16 = 2;

pub struct Output {
    pub format: Format,
    stream: BufWriter<AutoStream<io::Stdout>>,
}

#[derive(Serialize)]
struct Object<Lines> {
    schema: u32,
    #[serde(flatten)]
    fields: Value,
    #[serde(flatten)]
    list: BTreeMap<&'static str, Lines>,
}

struct Streamed<Items>(RefCell<Items>);

impl<Items: Iterator<Item = Value>> Serialize for Streamed<Items> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            stream: BufWriter::with_capacity(1 << 16, AutoStream::auto(io::stdout())),
        }
    }

    /// Gives `status` also where the reader has closed the pipe, which must not turn a failure into
    /// success.
    pub fn finish(&mut self, printed: Result<()>, status: ExitCode) -> Result<ExitCode> {
        match printed.and_then(|()| Ok(self.flush()?)) {
            Err(error) if !is_closed_pipe(&error) => Err(error),
            _ => Ok(status),
        }
    }

    /// Adds the schema's version to an object, and leaves out what is unknown.
    pub fn json(&mut self, fields: Value) -> Result<()> {
        self.json_object(fields, BTreeMap::<_, ()>::new())
    }

    /// With a list `lines`, which is never all in memory.
    pub fn json_with_lines(
        &mut self,
        fields: Value,
        lines: impl Iterator<Item: Serialize>,
    ) -> Result<()> {
        self.json_with(fields, "lines", lines)
    }

    /// The same for a list of another name.
    pub fn json_with(
        &mut self,
        fields: Value,
        name: &'static str,
        list: impl Iterator<Item: Serialize>,
    ) -> Result<()> {
        let list = list.map(|item| items::without_unknowns(json!(item)));
        self.json_object(fields, [(name, Streamed(RefCell::new(list)))].into())
    }

    fn json_object(
        &mut self,
        fields: Value,
        list: BTreeMap<&'static str, impl Serialize>,
    ) -> Result<()> {
        let object = Object {
            schema: 1,
            fields: items::without_unknowns(fields),
            list,
        };
        serde_json::to_writer_pretty(&mut *self, &object).map_err(io::Error::from)?;
        Ok(writeln!(self)?)
    }

    /// Columns of numbers are set to the right.
    pub fn table<Cell: AsRef<str>>(
        &mut self,
        titles: &[&str],
        rows: impl Iterator<Item: AsRef<[Cell]>> + Clone,
    ) -> Result<()> {
        let mut widths = vec![0; titles.len()];
        for page in table_pages(titles, rows.clone()) {
            for (width, own) in widths.iter_mut().zip(page.column_max_content_widths()) {
                *width = own.max(*width);
            }
        }
        let numeric = numeric_columns(titles.len(), rows.clone());
        for (number, mut page) in table_pages(titles, rows).enumerate() {
            for (index, column) in page.column_iter_mut().enumerate() {
                let width = Width::Fixed(widths[index].saturating_add(COLUMN_GAP));
                column.set_padding((0, COLUMN_GAP));
                column.set_constraint(ColumnConstraint::LowerBoundary(width));
                if numeric[index] {
                    column.set_cell_alignment(CellAlignment::Right);
                }
            }
            let mut lines = page.lines();
            let header = lines.next().unwrap_or_default();
            if number == 0 {
                writeln!(self, "{BOLD}{}{BOLD:#}", header.trim_end())?;
            }
            for line in lines {
                writeln!(self, "{}", line.trim_end())?;
            }
        }
        Ok(())
    }

    /// A paragraph after a dim `lead`, below which its other lines are indented. No word is split.
    pub fn paragraph(&mut self, lead: &str, text: &str) -> Result<()> {
        let indent = lead.chars().count();
        let options = textwrap::Options::new(WIDTH - indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let text = words::printable(text);
        let lines = textwrap::wrap(&text, options).join(&format!("\n{:indent$}", ""));
        Ok(writeln!(self, "{DIM}{lead}{DIM:#}{lines}")?)
    }
}

/// At least one, and each with the titles.
fn table_pages<Cell: AsRef<str>>(
    titles: &[&str],
    rows: impl Iterator<Item: AsRef<[Cell]>>,
) -> impl Iterator<Item = Table> {
    let mut rows = rows.peekable();
    (0..).map_while(move |number| {
        if number > 0 && rows.peek().is_none() {
            return None;
        }
        let mut page = Table::new();
        page.load_preset(presets::NOTHING).set_header(titles);
        for row in rows.by_ref().take(TABLE_PAGE_ROWS) {
            page.add_row(row.as_ref().iter().map(AsRef::<str>::as_ref));
        }
        Some(page)
    })
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Every format passes here, and the escape is JSON's own.
        match str::from_utf8(bytes) {
            Ok(text) => self
                .stream
                .write_all(words::escaped(text).as_bytes())
                .map(|()| bytes.len()),
            Err(_) => self.stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// The first column names its row.
pub fn numeric_columns<Cell: AsRef<str>>(
    count: usize,
    rows: impl Iterator<Item: AsRef<[Cell]>>,
) -> Vec<bool> {
    // A hint starts with a share, and goes on in words.
    let is_number = |cell: &str| {
        cell.starts_with(|c: char| c.is_ascii_digit() || c == '-') && !cell.contains('·')
    };
    let mut numeric: Vec<_> = (0..count).map(|column| column > 0).collect();
    for row in rows {
        for (so_far, cell) in numeric.iter_mut().zip(row.as_ref()) {
            *so_far &= is_number(cell.as_ref());
        }
    }
    numeric
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn note(text: &str) {
    report("note", YELLOW, text);
}

pub fn notes(texts: &[String]) {
    for text in texts {
        note(text);
    }
}

pub fn error(text: &str) {
    report("error", RED, text);
}

/// From the current folder, for a path inside it.
pub fn relative(path: &Path) -> &Path {
    std::env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok())
        .unwrap_or(path)
}

/// With tabs as spaces and other control characters replaced.
pub fn plain(text: &str) -> String {
    words::escaped(text)
        .replace('\t', " ")
        .replace(char::is_control, "\u{fffd}")
}

/// By heat. A finding stands out on a cold line too.
pub fn line_style(line: &items::LineItem) -> Style {
    let heat = line.heat().max(if line.has_findings() { 2 } else { 0 });
    [
        DIM,
        AnsiColor::Cyan.on_default(),
        YELLOW,
        AnsiColor::Red.on_default(),
        RED,
    ][heat]
}

fn report(kind: &str, style: Style, text: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(
        anstream::stderr(),
        "{style}{kind}:{style:#} {}",
        plain(text)
    );
}
