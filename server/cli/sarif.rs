//! `--format sarif`: a log in SARIF 2.1.0, which code scanning services and editors show.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ide::items::without_unknowns;
use ide::system::files;
use ide::types::Line;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::github::{self, Level};
use super::output::Output;
use crate::lsp::uris;

const ROOT: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Log {
    /// Paths are given from here.
    root: PathBuf,
    rules: Vec<&'static str>,
    results: Vec<Value>,
    notifications: Vec<Value>,
    has_failed: bool,
}

pub struct Finding<'a> {
    pub rule: &'static str,
    pub level: Level,
    pub message: String,
    pub file: &'a Path,
    /// Without one it is about the file as a whole.
    pub line: Option<Line>,
    pub column: Option<usize>,
    /// Another line of the file, and what its part is.
    pub related: Option<(Line, &'a str)>,
    /// Its figures, as the JSON output names them.
    pub properties: Value,
}

impl Log {
    pub fn new() -> Self {
        let root = github::workspace().or_else(|| dunce::canonicalize(".").ok());
        Self {
            root: root.unwrap_or_default(),
            rules: Vec::new(),
            results: Vec::new(),
            notifications: Vec::new(),
            has_failed: false,
        }
    }

    pub fn add(&mut self, finding: Finding) {
        if !self.rules.contains(&finding.rule) {
            self.rules.push(finding.rule);
        }
        let related = finding.related.map(|(line, text)| {
            let place = self.place(finding.file, Some(line), None);
            [json!({"id": 1, "physicalLocation": place, "message": message(text)})]
        });
        let place = self.place(finding.file, finding.line, finding.column);
        self.results.push(json!({
            "ruleId": finding.rule,
            "level": level_name(finding.level),
            "message": message(&finding.message),
            "locations": [{"physicalLocation": place}],
            "relatedLocations": related,
            "properties": finding.properties,
        }));
    }

    /// What was not judged, so that a log without results is not taken for a pass.
    pub fn add_notes(&mut self, notes: &[String]) {
        for note in notes {
            self.notify(Level::Notice, note);
        }
    }

    pub fn add_failure(&mut self, failure: &str) {
        self.has_failed = true;
        self.notify(Level::Error, failure);
    }

    pub fn print(self, output: &mut Output) -> Result<()> {
        let rules: Vec<_> = self.rules.iter().map(|id| json!({"id": id})).collect();
        let root = uris::of_path(&self.root).map(|uri| {
            let folder = format!("{}/", uri.as_str().trim_end_matches('/'));
            json!({ROOT: {"uri": folder}})
        });
        let run = json!({
            "tool": {
                "driver": {"name": "ptx-lsp", "version": env!("CARGO_PKG_VERSION"), "rules": rules},
            },
            "invocations": [{
                "executionSuccessful": !self.has_failed,
                "toolExecutionNotifications": self.notifications,
            }],
            "originalUriBaseIds": root,
            "columnKind": "unicodeCodePoints",
            "results": self.results,
        });
        let log = without_unknowns(json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [run],
        }));
        Ok(writeln!(output, "{log:#}")?)
    }

    fn notify(&mut self, level: Level, text: &str) {
        let notification = json!({"level": level_name(level), "message": message(text)});
        self.notifications.push(notification);
    }

    fn place(&self, file: &Path, line: Option<Line>, column: Option<usize>) -> Value {
        let file = files::normal(file);
        let artifact = match file.strip_prefix(&self.root) {
            Ok(inside) => json!({"uri": relative_uri(inside), "uriBaseId": ROOT}),
            Err(_) => json!({"uri": uris::of_path(&file)}),
        };
        let region = line.map(|line| json!({"startLine": line, "startColumn": column}));
        json!({"artifactLocation": artifact, "region": region})
    }
}

fn relative_uri(path: &Path) -> String {
    let escaped =
        |name: &std::ffi::OsStr| utf8_percent_encode(&name.to_string_lossy(), ESCAPED).to_string();
    path.iter().map(escaped).collect::<Vec<_>>().join("/")
}

/// Even in plain text, `[a](b)` is a link, and a file's text must not make one.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Notice => "note",
    }
}
