//! An answer is text and the same facts as data. Its lists are shortened until the text fits.

use anyhow::Result;
use ide::facade::DiagnosticItem;
use ide::items::without_unknowns;
use ide::words;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::Call;

/// An answer stays under this.
pub const USUAL_CHARACTERS: usize = 4000;
pub const NAME_CHARACTERS: usize = 60;
/// Each list of notes gets at least this many.
const FEWEST_NOTES: usize = 4;

pub trait Answer: Serialize + JsonSchema + 'static {
    fn lines(&self) -> Vec<String>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Length {
    /// How many items. With it, the text may be longer than 4000 characters.
    limit: Option<usize>,
}

impl Length {
    pub fn is_given(&self) -> bool {
        self.limit.is_some()
    }

    pub fn items(&self, usual: usize) -> usize {
        self.limit.unwrap_or(usual)
    }

    /// `with_items` makes the answer with at most that many items in each list.
    pub fn fit<A: Answer>(
        &self,
        call: &Call,
        usual: usize,
        with_items: impl Fn(usize) -> A,
    ) -> Result<CallToolResult> {
        let mut items = self.items(usual);
        let (answer, text) = loop {
            let answer = with_items(items);
            let lines: Vec<_> = answer.lines().iter().map(|it| plain(it)).collect();
            let text = call.tidy(&lines.join("\n"));
            if self.is_given() {
                break (answer, text);
            }
            if text.chars().count() < USUAL_CHARACTERS || items <= 1 {
                break (answer, cut(&text, USUAL_CHARACTERS));
            }
            items -= 1;
        };
        let mut data = without_unknowns(serde_json::to_value(answer)?);
        call.tidy_all(&mut data);
        let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
        result.structured_content = Some(data);
        Ok(result)
    }
}

/// The first of them. `more` grows by the count of the others.
pub fn first<T: Clone>(all: &[T], count: usize, more: &mut usize) -> Vec<T> {
    *more += all.len().saturating_sub(count);
    all.iter().take(count).cloned().collect()
}

/// The first of them, each once.
pub fn first_notes(all: &[String], count: usize, more: &mut usize) -> Vec<String> {
    let mut distinct = Vec::new();
    for note in all {
        if !distinct.contains(note) {
            distinct.push(note.clone());
        }
    }
    first(&distinct, count.max(FEWEST_NOTES), more)
}

/// The last lines of every answer.
pub fn closing(notes: &[String], more: usize) -> Vec<String> {
    let mut lines: Vec<_> = notes.iter().map(|note| format!("Note: {note}")).collect();
    if more > 0 {
        lines.push(format!(
            "{more} more not shown. Give a larger limit, or one kernel."
        ));
    }
    lines
}

pub fn diagnostic(item: &DiagnosticItem) -> String {
    let severity = format!("{:?}", item.severity).to_lowercase();
    format!(
        "{}:{}: {severity}: {} [{}]",
        item.file, item.line, item.message, item.code
    )
}

/// With nothing in it that a terminal would obey.
pub fn plain(text: &str) -> String {
    let is_command = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\r' | '\t');
    words::escaped(text).replace(is_command, "\u{fffd}")
}

/// To fewer than `most` characters.
pub fn cut(text: &str, most: usize) -> String {
    const MARK: &str = " [cut short]";
    if text.chars().count() < most {
        return text.into();
    }
    text.chars().take(most - MARK.len() - 1).collect::<String>() + MARK
}
