//! `hot`: the worst lines first, in a form that editors read as a list of places.

use anyhow::Result;
use ide::facade::Hot;
use ide::system::files;
use ide::types::Metric;
use serde_json::json;

use super::arguments::Format;
use super::listing::print_line;
use super::loading::Loaded;
use super::machine_code::{self, print_instruction};
use super::output::{self, Output};

pub fn run(
    loaded: &Loaded,
    limit: usize,
    metric: Metric,
    is_of_source: bool,
    output: &mut Output,
) -> Result<()> {
    loaded.print_notes(true);
    let Hot { lines, notes } = if is_of_source && !files::has_source_name(&loaded.path) {
        loaded.hot_in_source(metric, limit)
    } else {
        loaded.hot(metric, limit)
    };
    output::notes(&notes);
    let instructions = if is_of_source && !lines.is_empty() {
        Vec::new()
    } else {
        machine_code::hottest(loaded, Some(&lines), limit, metric)?
    };
    if lines.is_empty()
        && loaded
            .source_lines()
            .is_some_and(|it| !it.instances.is_empty())
    {
        output::note(
            "nothing is measured or estimated, so no line is hot. `ptx-lsp advise` lists the predicted faults",
        );
    }
    if output.format == Format::Json {
        let mut fields = loaded.json();
        fields["instructions"] = json!((!instructions.is_empty()).then_some(instructions));
        return output.json_with_lines(fields, lines.into_iter().map(|(_, line)| line));
    }
    if !lines.is_empty()
        && !is_of_source
        && loaded
            .program
            .texts
            .iter()
            .any(|text| text.module.is_some())
    {
        output::note(
            "the lines are those of the report's own PTX, which `ptx-lsp extract` writes out",
        );
    }
    lines
        .iter()
        .try_for_each(|(file, line)| print_line(line, file, output))?;
    instructions
        .iter()
        .try_for_each(|item| print_instruction(item, output))
}

/// `--sass`.
pub fn instructions(
    loaded: &Loaded,
    limit: usize,
    metric: Metric,
    output: &mut Output,
) -> Result<()> {
    let instructions = machine_code::hottest(loaded, None, limit, metric)?;
    loaded.print_notes(instructions.is_empty());
    if loaded
        .program
        .candidates()
        .all(|candidate| !candidate.recording.has_launches())
    {
        output::note(
            "only an Nsight Compute report measures machine instructions; `annotate --sass` lists \
             them",
        );
    }
    match output.format {
        Format::Json => output.json_with(loaded.json(), "instructions", instructions.iter()),
        _ => instructions
            .iter()
            .try_for_each(|item| print_instruction(item, output)),
    }
}
