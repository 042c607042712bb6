//! `accuracy`: how many measured lines get a prediction, how many of those are right, and how far
//! the estimates are from the measured times.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ide::accuracy::{CheckedFigure, Score, Silence, checked_figures};
use ide::estimates::accuracy::{CheckedTime, checked_times};
use ide::facade::Effort;
use ide::findings::Fault;
use ide::words;
use serde_json::json;

use super::arguments::{Format, Options};
use super::loading::Loaded;
use super::output::{self, Output};

pub fn run(files: &[PathBuf], options: &Options, tools: Effort, output: &mut Output) -> Result<()> {
    let mut all = Vec::<(String, CheckedFigure)>::new();
    let mut times = Vec::new();
    for file in files {
        let loaded = Loaded::new(file, options, Effort::Never)?;
        // Predictions are judged with no local build. A report's machine code needs nvdisasm.
        if loaded
            .program
            .candidates()
            .any(|it| it.recording.has_launches())
        {
            let modelled = Loaded::new(file, options, tools)?;
            times.extend(checked_times(&modelled.program, |name| {
                modelled.wants(name)
            }));
        }
        let before = all.len();
        for (text, wanted) in loaded.selection() {
            let name = text.module.map_or(file.display().to_string(), |_| {
                format!("{}:{}", file.display(), text.name.display())
            });
            let entries = text
                .entries()
                .filter(|entry| wanted.is_none_or(|wanted| wanted == *entry));
            all.extend(
                entries
                    .flat_map(|entry| checked_figures(&text.view, entry))
                    .map(|figure| (name.clone(), figure)),
            );
        }
        if all.len() == before {
            output::note(&format!(
                "{}: no memory access or branch is measured",
                file.display()
            ));
        }
    }
    ensure!(
        !all.is_empty() || !times.is_empty(),
        "there is nothing to hold predictions against"
    );

    let score = |faults: &[Fault]| {
        Score::new(
            all.iter()
                .map(|(_, figure)| figure)
                .filter(|it| faults.contains(&it.fault)),
        )
    };
    let scores = [
        ("shared", score(&[Fault::BankConflict])),
        ("global", score(&[Fault::Uncoalesced])),
        ("memory", score(&[Fault::BankConflict, Fault::Uncoalesced])),
        ("branches", score(&[Fault::Divergence])),
    ];
    let wrong = all
        .iter()
        .filter(|(_, figure)| figure.is_right() == Some(false));
    let silences = count_silences(&all);
    if output.format == Format::Json {
        let item = |(file, figure): &(String, CheckedFigure)| {
            let CheckedFigure {
                line,
                text,
                measured,
                predicted,
                ..
            } = figure;
            json!({"file": file, "line": line, "text": text, "measured": measured, "predicted": predicted.ok()})
        };
        let scores: BTreeMap<_, _> = scores.into_iter().collect();
        let silence = |(cause, [shared, global, branches]): (&Silence, &[usize; 3])| json!({"cause": cause, "shared": shared, "global": global, "branches": branches});
        let wrong: Vec<_> = wrong.map(item).collect();
        let silences: Vec<_> = silences.iter().map(silence).collect();
        return output.json(json!({
            "scores": scores, "disagreements": wrong, "not_predicted": silences, "times": times,
        }));
    }
    print_times(&times, output)?;
    if all.is_empty() {
        return Ok(());
    }
    for (
        file,
        CheckedFigure {
            line,
            text,
            measured,
            predicted,
            ..
        },
    ) in wrong
    {
        let file = output::plain(file);
        let predicted = predicted.unwrap_or_default();
        writeln!(
            output,
            "{file}:{line}: {text}  predicted {predicted:.2}, measured {measured:.2}"
        )?;
    }
    output.table(
        &["Lines", "Measured", "Predicted", "Right"],
        scores.iter().map(score_row),
    )?;
    if silences.is_empty() {
        return Ok(());
    }
    writeln!(output)?;
    let row = |(cause, counts): (&Silence, &[usize; 3])| {
        std::iter::once(cause.text().to_string())
            .chain(counts.iter().map(usize::to_string))
            .collect::<Vec<_>>()
    };
    output.table(
        &["Not predicted", "Shared", "Global", "Branches"],
        silences.iter().map(row),
    )
}

fn print_times(times: &[CheckedTime], output: &mut Output) -> Result<()> {
    if times.is_empty() {
        return Ok(());
    }
    let row = |time: &CheckedTime| {
        let with_error = |estimate: u64| {
            let error = 100.0 * (estimate as f64 / time.measured_ns.max(1) as f64 - 1.0);
            format!("{} ({error:+.0}%)", words::duration(estimate))
        };
        [
            time.short_name.clone(),
            words::printable(&time.gpu),
            words::duration(time.measured_ns),
            time.from_counts_ns.map_or("-".into(), with_error),
            time.from_code_ns.map_or("-".into(), with_error),
        ]
    };
    let titles = [
        "Kernel",
        "GPU",
        "Measured",
        "From its counts",
        "From its code",
    ];
    output.table(&titles, times.iter().map(row))?;
    for time in times {
        if let Some(reason) = &time.reason {
            output::note(&format!(
                "{} has no time from its code: {reason}",
                time.short_name
            ));
        }
    }
    Ok(writeln!(output)?)
}

/// In the order of [`Fault::ALL`].
fn count_silences(figures: &[(String, CheckedFigure)]) -> BTreeMap<Silence, [usize; 3]> {
    let mut counts = BTreeMap::<_, [usize; 3]>::new();
    for (_, figure) in figures {
        if let Err(cause) = figure.predicted {
            counts.entry(cause).or_default()[figure.fault as usize] += 1;
        }
    }
    counts
}

fn score_row((name, score): &(&str, Score)) -> Vec<String> {
    let part = |part: usize, whole: usize| match whole {
        0 => "-".into(),
        _ => format!(
            "{part} ({})",
            words::percent(100.0 * part as f64 / whole as f64)
        ),
    };
    let Score {
        measured,
        predicted,
        right,
        ..
    } = *score;
    vec![
        name.to_string(),
        measured.to_string(),
        part(predicted, measured),
        part(right, predicted),
    ]
}
