//! Reads what ptxas prints.

use std::sync::LazyLock;

use analysis::local_build::{Level, Message};
use ptx::Document;
use regex::Regex;

use super::input::Input;

/// One broken declaration can make thousands.
const MAX_MESSAGES: usize = 200;

pub static OPTIX_CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\s,']_(?:optix|rt)_").unwrap());
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^ptxas (?:[^\n]*?, line ([0-9]+); )?(fatal|error|warning|info) *: *([^\r\n]*)")
        .unwrap()
});
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?:'|for entry )([^' ]+)").unwrap());
/// Valid for the tools that the file was written for: another ptxas, or a linker.
static NOT_THE_FILES_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Unresolved extern|no longer supported|^Unsupported \.(?:version|target)").unwrap()
});
/// What a newer target than the file's has dropped or changed.
static OF_ANOTHER_TARGET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)not supported (?:on|for|with)|deprecated|discontinued|later architectures|SM version|threads per SM",
    )
    .unwrap()
});

/// A line that ptxas printed about a problem.
pub struct Complaint<'a> {
    line: Option<usize>,
    pub level: Level,
    pub text: &'a str,
}

impl Complaint<'_> {
    pub fn is_files_fault(&self, retargeted: bool) -> bool {
        !(NOT_THE_FILES_FAULT.is_match(self.text)
            || retargeted && OF_ANOTHER_TARGET.is_match(self.text))
    }

    /// It ran out of memory or disk, or crashed.
    pub fn is_breakdown(&self) -> bool {
        [
            "Memory allocation failure",
            "Could not open",
            "Cannot open",
            "Could not write",
            "nternal error",
            "nternal compiler",
        ]
        .iter()
        .any(|words| self.text.contains(words))
    }
}

pub fn complaints(output: &str) -> impl Iterator<Item = Complaint<'_>> {
    MESSAGE.captures_iter(output).filter_map(|found| {
        let line = found.get(1).and_then(|line| line.as_str().parse().ok());
        let text = found.get(3)?.as_str().trim();
        let level = match &found[2] {
            "info" if line.is_none() && !text.contains("Performance Loss") => return None,
            "info" => Level::Info,
            "warning" => Level::Warning,
            _ => Level::Error,
        };
        (!text.contains("aborted due to errors")).then_some(Complaint { line, level, text })
    })
}

/// The complaints that are the file's fault and have a place in it.
pub fn messages(
    output: &str,
    document: &Document,
    input: &Input,
    retargeted: bool,
) -> Vec<Message> {
    let place = |complaint: Complaint| {
        let named = || {
            let names = NAME.captures_iter(complaint.text);
            let functions = names.flat_map(|name| document.functions_named(&name[1]));
            functions
                .map(|function| function.statements.start)
                .find(|&at| input.has(at))
        };
        let statement = complaint
            .line
            .and_then(|line| input.statement_on(line))
            .or_else(named)?;
        Some(Message {
            statement,
            level: complaint.level,
            text: complaint.text.into(),
        })
    };
    let mut messages: Vec<_> = complaints(output)
        .filter(|it| it.is_files_fault(retargeted))
        .filter_map(place)
        .collect();
    messages.retain(|message| !OPTIX_CALL.is_match(&document.statement(message.statement).text()));
    messages.dedup();
    messages.truncate(MAX_MESSAGES);
    messages
}
