//! `diff`: the verdict on each kernel, the lines that changed most, and the gate.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Context, Result, ensure};
use ide::compare::gate::Outcome;
use ide::compare::{self, KernelDiff, LineDiff, Trend};
use ide::facade::{DiffOptions, Differences, Effort, Extent, Request, Sides};
use ide::system::{binaries, files};
use ide::types::names;
use ide::words;
use serde_json::{Value, json};

use super::arguments::{Diff, Format};
use super::changes::{describe, findings, source_lines};
use super::gate;
use super::loading::{self, Loaded};
use super::machine_code::Changes;
use super::output::{self, BOLD, DIM, GREEN, Output, RED};

pub fn run(arguments: &Diff, ptxas: Effort, output: &mut Output) -> Result<ExitCode> {
    let has_gate = !arguments.fail_on.is_empty();
    ensure!(
        output.format != Format::Github || has_gate,
        "--format github annotates what --fail-on finds, so give that too"
    );
    let named = &arguments.options.profiles;
    ensure!(
        matches!(named.len(), 0 | 2),
        "diff takes --profile twice: for BEFORE, then for AFTER"
    );
    let before = load(
        arguments,
        &arguments.before,
        &arguments.after,
        named.first(),
        ptxas,
        output.format,
    )?;
    let after = load(
        arguments,
        &arguments.after,
        &arguments.before,
        named.last(),
        ptxas,
        output.format,
    )?;
    let sides = Sides::new(&before, &after);
    output::notes(&sides.notes());
    let options = diff_options(arguments, output.format)?;
    let Differences {
        kernels,
        gates,
        notes,
    } = after.with_spinner(|| sides.diff(&options))?;
    output::notes(&notes);

    let has_sass = matches!(output.format, Format::Text | Format::Json);
    ensure!(
        !arguments.sass || has_sass,
        "--sass is for --format text and json"
    );
    let instructions = arguments
        .sass
        .then(|| Changes::new([&before, &after], &kernels))
        .transpose()?;

    let printed = match output.format {
        Format::Text => print(&kernels, arguments.limit, output).and_then(|()| {
            instructions
                .iter()
                .try_for_each(|changes| changes.print(arguments.limit, output))
        }),
        Format::Github => gates
            .iter()
            .try_for_each(|outcome| gate::annotate(outcome, &after, arguments.strict, output)),
        Format::Json => {
            let mut fields = to_json(&kernels, &gates);
            fields["instructions"] = instructions.map(|changes| changes.json()).into();
            output.json_with_lines(fields, kernels.iter().flat_map(|kernel| &kernel.lines))
        }
        Format::Sarif => unreachable!("it is refused before anything is loaded"),
        Format::Html => output
            .write_all(super::html::comparison(&before, &after, &kernels, &gates).as_bytes())
            .map_err(Into::into),
    };
    // The gates speak last, below the listing.
    let printed = printed.and_then(|()| Ok(output.flush()?));
    let status = gates
        .iter()
        .map(|outcome| gate::report(outcome, arguments.strict))
        .max()
        .unwrap_or(0);
    output.finish(printed, status.into())
}

fn load(
    arguments: &Diff,
    path: &Path,
    other: &Path,
    profile: Option<&PathBuf>,
    ptxas: Effort,
    format: Format,
) -> Result<Loaded> {
    let mut options = arguments.options.clone();
    options.profiles = profile.into_iter().cloned().collect();
    options.counterpart = Some(files::normal(other));
    // Of a large binary only the chosen kernel has its code read. Elsewhere it may have another
    // name on one side.
    if !arguments.pairs.is_empty() || !binaries::is_binary(path) {
        options.kernel = None;
    }
    let request = Request {
        extent: extent(arguments, format),
        ..loading::request(&options, ptxas)?
    };
    Loaded::with_request(path, &options, &request)
}

/// Of a library, a gate gets all that it needs and no more.
fn extent(arguments: &Diff, format: Format) -> Extent {
    let gates = &arguments.fail_on;
    let shows_code = arguments.sass || matches!(format, Format::Html | Format::Github);
    if gates.iter().any(|gate| gate.needs_code()) {
        Extent::Whole
    } else if gates.is_empty() || shows_code {
        Extent::Survey
    } else {
        Extent::Resources
    }
}

fn diff_options(arguments: &Diff, format: Format) -> Result<DiffOptions<'_>> {
    let kernel = arguments.options.kernel.as_deref();
    let pairs = arguments.pairs.iter().map(|pair| pair.split_once('='));
    Ok(DiffOptions {
        kernel,
        renames: pairs
            .collect::<Option<_>>()
            .context("--pair takes OLD=NEW")?,
        gates: &arguments.fail_on,
        tolerance: arguments.tolerance / 100.0,
        whole_kernels: match format {
            Format::Text | Format::Github => 0,
            Format::Html if kernel.is_none() => super::html::MAX_SECTIONS,
            _ => usize::MAX,
        },
    })
}

fn print(kernels: &[KernelDiff], limit: usize, output: &mut Output) -> Result<()> {
    let style = |trend| match trend {
        Trend::Better => GREEN,
        Trend::Same => Style::new(),
        Trend::Worse => RED,
    };
    for kernel in kernels {
        let name = words::printable(&words::shortened(
            &names::signature(&kernel.item().name),
            120,
        ));
        let (trend, verdict) = kernel.verdict();
        writeln!(
            output,
            "{BOLD}{name}{BOLD:#}: {0}{verdict}{0:#}",
            style(trend)
        )?;
        let (same, changed): (Vec<_>, Vec<_>) =
            kernel.changes.iter().partition(|change| change.is_equal());
        for (trend, text) in changed
            .iter()
            .map(|change| (change.merit(), change.text()))
            .chain(findings(kernel))
        {
            writeln!(
                output,
                "  {0}{text}{0:#}",
                style(trend).effects(Default::default())
            )?;
        }
        if !same.is_empty() {
            let same: Vec<_> = same.iter().map(|change| change.text()).collect();
            writeln!(output, "  {DIM}same: {}{DIM:#}", same.join(", "))?;
        }
        kernel
            .notes
            .iter()
            .try_for_each(|note| writeln!(output, "  {DIM}{}{DIM:#}", output::plain(note)))?;
    }
    let row = |line: &LineDiff| {
        let (place, hint) = describe(line);
        let text = line
            .after
            .iter()
            .chain(&line.before)
            .find_map(|item| item.text.as_deref())
            .unwrap_or_default();
        [source_lines(line), place, words::shortened(text, 50), hint]
    };
    let rows: Vec<_> = compare::most_changed(kernels, limit)
        .into_iter()
        .map(row)
        .collect();
    if !rows.is_empty() {
        writeln!(output)?;
        let first = usize::from(rows.iter().all(|[source, ..]| source.is_empty()));
        output.table(
            &["Source", "PTX line", "Changed most", ""][first..],
            rows.iter().map(|row| &row[first..]),
        )?;
    }
    Ok(())
}

fn to_json(kernels: &[KernelDiff], gates: &[Outcome]) -> Value {
    let item = |kernel: &KernelDiff| {
        let [before, after] =
            [kernel.before, kernel.after].map(|version| version.map(|version| &version.item));
        json!({
            "before": before, "after": after, "verdict": kernel.verdict().1,
            "basis": kernel.basis(), "notes": kernel.notes,
        })
    };
    json!({"kernels": kernels.iter().map(item).collect::<Vec<_>>(), "gates": gates})
}
