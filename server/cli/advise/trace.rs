//! `advise` on a trace.

use std::io::Write;

use anyhow::Result;
use ide::overview::trace::TraceAdvice;
use serde_json::json;

use crate::cli::arguments::Format;
use crate::cli::github::{Annotation, Level};
use crate::cli::loading::Loaded;
use crate::cli::output::{self, BOLD, Output, YELLOW};
use crate::cli::sarif;

pub fn run(loaded: &Loaded, advice: &TraceAdvice, output: &mut Output) -> Result<()> {
    loaded.print_notes(false);
    match output.format {
        Format::Json => {
            let mut fields = loaded.json();
            fields["advice"] = json!(advice.items().collect::<Vec<_>>());
            fields["next_command"] = json!(advice.next_step.command);
            output.json(fields)
        }
        Format::Github => advice.items().try_for_each(|item| {
            let message = format!("{}\n{}", item.message, item.cure);
            Annotation {
                level: Level::Notice,
                place: None,
                title: &item.title,
                message: &message,
            }
            .print(output)
        }),
        Format::Sarif => {
            let mut log = sarif::Log::new();
            log.add_notes(&loaded.notes());
            for item in advice.items() {
                log.add(sarif::Finding {
                    rule: item.kind,
                    level: Level::Notice,
                    message: format!("{}. {} {}", item.title, item.message, item.cure),
                    file: &loaded.path,
                    line: None,
                    column: None,
                    related: None,
                    properties: json!({"kernel": item.kernel}),
                });
            }
            log.print(output)
        }
        Format::Text | Format::Html => print(advice, output),
    }
}

fn print(advice: &TraceAdvice, output: &mut Output) -> Result<()> {
    output.paragraph("", &advice.overview)?;
    for item in advice.items() {
        let style = if item.kernel.is_some() { BOLD } else { YELLOW };
        writeln!(output, "\n{style}{}{style:#}", output::plain(&item.title))?;
        output.paragraph("  ", &item.message)?;
        if !item.cure.contains(&advice.next_step.command) {
            output.paragraph("  fix: ", &item.cure)?;
        }
    }
    writeln!(output)?;
    output.paragraph("", &advice.next_step.purpose)?;
    // On one line, to be copied.
    Ok(writeln!(
        output,
        "\n    {}",
        output::plain(&advice.next_step.command)
    )?)
}
