//! `accuracy`: how many measured lines get a prediction, and how many of those are right.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ide::accuracy::{CheckedFigure, Score, Silence, checked_figures};
use ide::facade::Effort;
use ide::findings::Fault;
use ide::words;
use serde_json::json;

use super::arguments::{Format, Options};
use super::loading::Loaded;
use super::output::{self, Output};

pub fn run(files: &[PathBuf], options: &Options, output: &mut Output) -> Result<()> {
    let mut all = Vec::<(String, CheckedFigure)>::new();
    for file in files {
        let loaded = Loaded::new(file, options, Effort::Never)?;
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
        !all.is_empty(),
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
        return output
            .json(json!({"scores": scores, "disagreements": wrong, "not_predicted": silences}));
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
