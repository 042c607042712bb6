//! A prediction explained: the lanes' offsets, a picture of what they hit, and the usual cure.

use std::collections::BTreeMap;

use base::Line;
use model::predict::{
    Bounds, Doubt, Event, Example, Memory, Pattern, Prediction, Predictions, SECTOR_BYTES, Warp,
    lanes_of,
};
use ptx::{Function, Mnemonic};

use super::findings::{Fault, Grade};
use super::predictions::{self, Predicted};
use super::words::{self, short};
use super::{View, estimate_words, launch_choice, line_hover};
use crate::findings::FaultWords;

/// A wider spread of sectors is not drawn.
const MAX_SECTORS_DRAWN: i64 = 64;

/// Markdown, for a line with no measurement.
pub fn explain(view: &View, line: Line) -> Option<String> {
    let statements = view.document.statements_on(line.alone());
    let mut functions = view.document.functions_in(statements.clone());
    let (entry, function) =
        functions.find_map(|it| Some((predictions::predicting_kernel(view, &it)?, it)))?;
    let all = predictions::of_kernel(view, &entry);
    let (_, prediction) = all
        .in_function(&function)
        .find(|(statement, _)| statements.contains(statement))?;
    let origin =
        |number: u32| value_at(view, &entry, all.statement(&view.document, &entry, number));

    let mut sections: Vec<_> = prediction
        .parts()
        .flat_map(|part| explain_part(part, &origin))
        .collect();
    if prediction.by_dry_run.is_some() {
        sections.extend(estimate_words::dry_run_basis(&view.kernel(&entry)));
    } else if Predicted::new(prediction.parts()).is_some() {
        sections.push(basis(
            &all,
            prediction,
            &launch_choice::arguments(view, &entry),
        ));
    }
    (!sections.is_empty()).then(|| sections.join("\n\n"))
}

/// `origin` names the value that a statement brings in.
fn explain_part(prediction: &Prediction, origin: &impl Fn(u32) -> String) -> Vec<String> {
    let least = short(prediction.factor.least);
    let most = short(prediction.factor.most);
    let verdict = match (prediction.figure(), prediction.doubt) {
        (Some(figure), _) => verdict(prediction, figure),
        (None, Some(Doubt::Stride(number))) if prediction.stride.is_some() => format!(
            "{least}× to {most}× the fewest sectors, as the distance between lanes is a multiple of {}. Give its value \
             with `--argument` or a `// ptx-lsp:` comment for a figure",
            origin(number)
        ),
        (None, _) if prediction.factor.exact().is_some() => format!("{most}× the fewest sectors"),
        (None, _) => {
            return doubt(prediction, origin)
                .map(|doubt| format!("Not predicted: {doubt}."))
                .into_iter()
                .collect();
        }
    };
    let mut sections = vec![format!("**Predicted, not measured:** {verdict}.")];
    if let Some(grade) = Grade::of_part(prediction).filter(|grade| grade.is_finding()) {
        sections.extend(
            prediction
                .example
                .as_ref()
                .map(|example| words::code_block("text", &picture(example))),
        );
        sections.push(line_hover::cure(grade.fault).into());
    }
    sections
}

fn basis(all: &Predictions, prediction: &Prediction, arguments: &BTreeMap<usize, i64>) -> String {
    let shapes: Vec<_> = all
        .shapes
        .iter()
        .map(|shape| words::shape(shape.map(u64::from)))
        .collect();
    let mut sentences = vec![match all.is_shape_known {
        true => format!("For blocks of {} threads.", shapes.join(", ")),
        false => format!(
            "It holds for blocks of {} threads; a block from {} gives more.",
            shapes.join(", "),
            base::Control::BlockSize
        ),
    }];
    if !arguments.is_empty() {
        let values = arguments
            .iter()
            .map(|(index, value)| format!("parameter {index} = {value}"));
        sentences.push(format!("With {}.", words::list(values)));
    }
    if prediction.subject == Event::Access(Memory::Global) {
        sentences.push("Pointer parameters are taken as aligned to 256 bytes.".into());
    }
    if prediction.assumes_round_strides {
        sentences.push("Each row is taken to start on a sector, as with a row length that is a multiple of 32.".into());
    }
    if prediction.assumes_whole_warps {
        sentences.push("Warps that a bounds check cuts in two are left out.".into());
    }
    if let Some(bytes) = prediction.merged_bytes {
        sentences.push(format!(
            "It is judged as the {bytes}-byte access that ptxas makes of it and its neighbours."
        ));
    }
    sentences.join(" ")
}

fn verdict(prediction: &Prediction, figure: f64) -> String {
    let over_fewest = match prediction.factor.exact() {
        Some(..1.05) => ", the fewest possible".into(),
        Some(factor) => format!(", {}× the fewest possible", short(factor)),
        None => String::new(),
    };
    match (prediction.subject, prediction.count.exact()) {
        (Event::Branch, _) if figure > 0.0 && prediction.is_cheap_split => {
            "the lanes split here, which costs little: only a leader goes apart, or only one warp splits".into()
        }
        (Event::Branch, _) if figure > 0.0 => "the lanes of a warp split here".into(),
        (Event::Branch, _) => "all lanes of a warp go the same way".into(),
        (Event::Access(Memory::Global), _) => format!("32-byte sectors per warp: {}{over_fewest}", short(figure)),
        (_, Some(passes)) => format!("bank passes per warp: {}{over_fewest}", short(passes)),
        (_, None) => format!("{} factor {}", Fault::BankConflict.noun(), short(figure)),
    }
}

fn value_at(view: &View, entry: &Function, statement: usize) -> String {
    let statement = view.document.statement(statement);
    let text = statement.text();
    match text.split(['[', ']']).nth(1) {
        Some(name) if Mnemonic::of(&text).has("param") => {
            let name = launch_choice::source_name(view, entry, name).unwrap_or(name);
            format!("parameter {}", words::code(&words::shortened(name, 80)))
        }
        _ => format!("the value from PTX line {}", statement.line()),
    }
}

fn doubt(prediction: &Prediction, origin: &impl Fn(u32) -> String) -> Option<String> {
    let range = |bounds: Bounds| format!("{} to {}", short(bounds.least), short(bounds.most));
    Some(match prediction.doubt? {
        Doubt::Value(number) => format!("it depends on {}", origin(number)),
        Doubt::Stride(number) => format!("the stride is {}", origin(number)),
        Doubt::Alignment(number) => {
            format!(
                "{} per warp, by the alignment of {}",
                range(prediction.count),
                origin(number)
            )
        }
        Doubt::Lanes => "run-time data decides which lanes come here".into(),
        Doubt::Frequency => "it differs between rounds of a loop whose length is not known".into(),
        Doubt::Guard => "it is not known how often the guard is off for a whole warp".into(),
        Doubt::Unrolling => {
            format!(
                "bank conflict factor {}, by whether ptxas joins the loop's rounds",
                range(prediction.factor)
            )
        }
        Doubt::Arrival => {
            format!(
                "bank conflict factor {} on the write, by how the cache lines arrive",
                range(prediction.factor)
            )
        }
        Doubt::BlockShape => format!(
            "it depends on the block shape. Give it with {}",
            base::Control::BlockSize
        ),
    })
}

fn picture(example: &Example) -> String {
    let title = format!(
        "warp {} of a block of {}",
        example.number,
        words::shape(example.shape.map(u64::from))
    );
    match &example.warp {
        Warp::Branch { taken, rest } => {
            let lane = |lane: u32| {
                ['·', '□', '■'][(2 * (taken >> lane & 1)).max(rest >> lane & 1) as usize]
            };
            format!(
                "{title}\nlanes  {}  ■ jumps, □ goes on",
                (0..32).map(lane).collect::<String>()
            )
        }
        Warp::Access(pattern) => {
            let least = lanes_of(pattern.lanes)
                .map(|lane| pattern.offsets[lane])
                .min()
                .unwrap_or(0);
            let row = |cell: &dyn Fn(usize) -> i128| {
                lanes_of(pattern.lanes)
                    .take(8)
                    .map(|lane| format!(" {:>5}", cell(lane)))
                    .collect::<String>()
            };
            let offsets = row(&|lane| i128::from(pattern.offsets[lane]) - i128::from(least));
            format!(
                "{title}\nlane   {}\nbyte   {offsets}\n{}",
                row(&|lane| lane as i128),
                hits(pattern)
            )
        }
    }
}

fn hits(pattern: &Pattern) -> String {
    let start = pattern.starts().next().unwrap_or(0);
    if pattern.memory == Memory::Shared {
        let phases = pattern
            .phases()
            .map(|lanes| pattern.words_per_bank(start, lanes));
        let banks = phases
            .max_by_key(|banks| banks.iter().copied().max())
            .unwrap_or_default();
        let cell = |&words: &u32| {
            if words == 0 {
                '·'
            } else {
                char::from_digit(words, 10).unwrap_or('█')
            }
        };
        let most = banks.iter().max().unwrap_or(&0);
        return format!(
            "banks   {}  up to {most} words in one",
            banks.iter().map(cell).collect::<String>()
        );
    }
    let mut offsets: Vec<_> = lanes_of(pattern.lanes)
        .map(|lane| start.saturating_add(pattern.offsets[lane]))
        .collect();
    offsets.sort_unstable();
    offsets.dedup();
    let sector = |offset: &i64| offset.div_euclid(SECTOR_BYTES);
    let first = offsets.first().map_or(0, sector);
    let last = offsets.last().map_or(0, sector);
    let cell = |own| {
        let used = offsets
            .iter()
            .filter(|offset| sector(offset) == own)
            .count()
            * pattern.bytes as usize;
        ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][used.div_ceil(4).min(8)]
    };
    let cells: String = (first..=last)
        .take(MAX_SECTORS_DRAWN as usize)
        .map(cell)
        .collect();
    format!(
        "sectors {cells}{}  by the bytes used",
        if last - first >= MAX_SECTORS_DRAWN {
            "…"
        } else {
            ""
        }
    )
}
