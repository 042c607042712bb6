//! ncu's source page as CSV: the counters of each instruction, under the lines that it came from.

mod columns;
mod function;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use base::{Line, SourceFile};
use csv::StringRecord;
use regex::Regex;
use rustc_hash::FxHashMap;

use self::columns::Columns;
use self::function::{Builds, Function};
use crate::namesakes::unnamed_kernel;
use crate::{Format, Profile, QuotedLine, TextReader};

pub const READER: TextReader = TextReader {
    format: Format::of_launch("ncu-source", "ncu source page"),
    recognises: |text| HEADER.is_match(text) || TEXT_HEADER.is_match(text),
    read,
};

const EXPORT: &str = "Give the report itself, or export it with \
    `ncu -i REPORT --page source --print-source cuda,sass --csv`.";
const NO_TEXT: &str = "<Unable to open source file>";

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let first = r#"(?m)^"?(?:Line No|Address|#)"?(?<delimiter>[,;\t])"#;
    let counters = "Instructions Executed|Sampling|# Samples";
    Regex::new(&format!(r#"{first}(?:"Source"$|.*Source.*(?:{counters}))"#)).unwrap()
});
/// As text, its titles are wrapped and its columns too narrow for their numbers.
static TEXT_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"---\s*\nAddress +Source +(?:Warp S|Sampli|Instru)").unwrap());

/// The page has a table for each launch, function and file, under rows that name them.
#[derive(Default)]
struct Reader {
    functions: Vec<Function>,
    /// By name, the index of each function's latest launch.
    latest: FxHashMap<String, usize>,
    quoted: Vec<QuotedLine>,
    name: Option<String>,
    file: Option<Arc<SourceFile>>,
    /// With the index of the function that it is of.
    table: Option<(Columns, usize)>,
    line: Option<Line>,
}

fn read(text: &str) -> Result<Profile> {
    let delimiter = HEADER
        .captures(text)
        .map(|header| header["delimiter"].as_bytes()[0]);
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter.unwrap_or(b','))
        .from_reader(text.as_bytes());
    let mut reader = Reader::default();
    let mut row = StringRecord::new();
    while rows.read_record(&mut row)? {
        reader.add(&row);
    }

    let mut profile = Profile::new(READER.format);
    let mut builds = Builds::default();
    for function in reader.functions {
        function.add_to(&mut profile, &mut builds)?;
    }
    if profile.kernels.is_empty() {
        profile
            .notes
            .push(format!("It has no counters that can be read. {EXPORT}"));
    } else if !profile.has_any_lines() {
        profile.notes.push(format!(
            "It has instructions, and no source lines. {EXPORT}"
        ));
    }
    profile.quoted_lines = reader.quoted;
    let key = |it: &QuotedLine| (it.file.path.clone(), it.line);
    profile.quoted_lines.sort_by_cached_key(key);
    profile.quoted_lines.dedup();
    Ok(profile)
}

impl Reader {
    fn add(&mut self, row: &StringRecord) {
        let value = row.get(1).unwrap_or_default();
        match row.get(0).unwrap_or_default() {
            "File Path" | "File Name" => {
                self.file = Some(Arc::new(SourceFile {
                    path: value.into(),
                    modified: None,
                    size: None,
                }));
                self.table = None;
            }
            "Function Name" => self.name = Some(value.into()),
            "Kernel Name" => {
                self.name = Some(value.into());
                self.file = None;
            }
            "Line No" | "Address" | "#" => self.start_table(row),
            _ => self.add_figures(row),
        }
    }

    fn start_table(&mut self, header: &StringRecord) {
        let name = self.name.clone();
        let name = name.unwrap_or_else(|| unnamed_kernel(self.functions.len() + 1));
        let latest = self.latest.get(&name).copied();
        // A file that comes again is of the next launch.
        let function = match latest.filter(|&it| !self.functions[it].has_table_of(&self.file)) {
            Some(function) => function,
            None => {
                self.latest.insert(name.clone(), self.functions.len());
                self.functions.push(Function::new(name));
                self.functions.len() - 1
            }
        };
        let columns = Columns::new(header);
        self.functions[function].start_table(self.file.clone(), &columns);
        self.table = Some((columns, function));
        self.line = None;
    }

    /// A line's row only sums those of its instructions, which follow it.
    fn add_figures(&mut self, row: &StringRecord) {
        let Some((columns, function)) = &self.table else {
            return;
        };
        if let Some((line, text)) = columns.line(row) {
            self.line = Line::from_number(line);
            if let Some((file, line)) = self.file.clone().zip(self.line)
                && text != NO_TEXT
            {
                let text = text.trim().into();
                self.quoted.push(QuotedLine { file, line, text });
            }
        } else if let Some((address, text)) = columns.instruction(row) {
            let source = self.file.clone().zip(self.line);
            self.functions[*function].add(address, text, source, columns.counts(row));
        }
    }
}
