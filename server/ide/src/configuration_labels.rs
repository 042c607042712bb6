//! Names each of Triton's configurations by what tells it from the others of its function.

use analysis::compilation::{Compiled, Configuration};
use analysis::saved::folder_of;

use crate::words;

/// The first three are what people tune, so each is named wherever it differs. A later one is named
/// only where those before it leave two configurations alike.
const TRAITS: [fn(&Compiled, &Configuration) -> Option<String>; 8] = [
    |_, it| tile(&it.specialisation.tile),
    |_, it| Some(words::counted(it.warps?.into(), "warp")),
    |_, it| Some(words::counted(it.stages?.into(), "stage")),
    |compiled, _| Some(compiled.compilation.architecture()?.to_string()),
    |_, it| Some(it.specialisation.element_types.join("/")).filter(|types| !types.is_empty()),
    |_, it| {
        let count = it.specialisation.aligned_parameters?;
        Some(words::counted(count as u64, "aligned argument"))
    },
    |_, it| Some(format!("{} shared", words::bytes(it.shared_bytes()?))),
    |compiled, _| {
        let folder = folder_of(&compiled.compilation.path).file_name()?;
        let folder = words::shortened(&folder.to_string_lossy(), 16);
        Some(format!("entry {}", words::printable(&folder)))
    },
];
const TUNED_TRAITS: usize = 3;

type Traits = [Option<String>; TRAITS.len()];

/// One for each of `all`, and `None` for what Triton did not compile.
pub fn labels(all: &[Option<&Compiled>]) -> Vec<Option<String>> {
    let described: Vec<_> = all.iter().map(|it| describe((*it)?)).collect();
    let label_of = |(function, own): &(&str, Traits)| {
        let siblings = described.iter().flatten().filter(|it| it.0 == *function);
        label(own, &siblings.map(|it| &it.1).collect::<Vec<_>>())
    };
    let labels = described.iter().map(|it| it.as_ref().map(label_of));
    labels.collect()
}

/// With the name of its function.
fn describe(compiled: &Compiled) -> Option<(&str, Traits)> {
    let configuration = compiled.compilation.configuration()?;
    let function = &compiled.kernels.first()?.definition.as_ref()?.name;
    Some((function, TRAITS.map(|of| of(compiled, configuration))))
}

/// `own` is among `siblings`.
fn label(own: &Traits, siblings: &[&Traits]) -> String {
    let mut alike = siblings.to_vec();
    let mut parts = Vec::new();
    for (index, value) in own.iter().enumerate() {
        let differs = |others: &[&Traits]| others.iter().any(|other| other[index] != *value);
        let is_named = if index < TUNED_TRAITS {
            siblings.len() == 1 || differs(siblings)
        } else {
            differs(&alike)
        };
        if is_named && let Some(value) = value {
            parts.push(value.as_str());
            alike.retain(|other| other[index] == own[index]);
        }
    }
    parts.join(", ")
}

fn tile(sides: &[u64]) -> Option<String> {
    let sides: Vec<_> = sides.iter().map(u64::to_string).collect();
    (!sides.is_empty()).then(|| format!("tile {}", sides.join("×")))
}
