//! Several builds of one kernel: which of them matters most, and a table of all.

use std::cmp::Reverse;

use analysis::kernel::Kernel;
use serde::Serialize;

use super::Instance;
use crate::estimate_words::Shown;
use crate::projection::hint::mark;
use crate::{advice, kernel_words, words};

const MAX_ROWS: usize = 64;
/// An editor asks for the lenses after each edit.
const MAX_ADVISED: usize = 16;
/// In a lens, which shares its row with others.
const LABEL_CHARACTERS: usize = 40;

pub struct Build<'a> {
    /// An index into the file's instances.
    pub index: usize,
    pub instance: &'a Instance,
    pub label: String,
    pub kernel: Kernel,
}

/// What a client lists for the user to pick from.
#[derive(Serialize)]
pub struct BuildChoice {
    /// As `gotoPtx` takes it.
    instance: usize,
    label: String,
    summary: String,
}

/// The instances at `indexes`: first those that cannot run or that spill, or else one with a fault,
/// and then the fastest.
pub fn ranked<'a>(instances: &'a [Instance], indexes: &[usize]) -> Vec<Build<'a>> {
    let architecture = |index: usize| instances[index].compiled.compilation.architecture();
    let mut builds = Vec::new();
    for &index in indexes {
        let instance = &instances[index];
        let mut label = instance.label();
        if let Some(arguments) = label.find('<') {
            label.drain(..arguments);
        }
        if instance.configuration.is_none()
            && let Some(own) = architecture(index)
            && indexes.iter().any(|&it| architecture(it) != Some(own))
        {
            label += &format!(", {own}");
        }
        builds.push(Build {
            index,
            instance,
            label: words::printable(&label),
            kernel: instance.view.kernel(&instance.entry),
        });
    }
    builds.sort_by_cached_key(|build| {
        (
            build.instance.freshness(),
            build.kernel.refusal.is_none(),
            Reverse(build.spilled_bytes()),
            build.time_ns().unwrap_or(u64::MAX),
        )
    });
    let is_plain = |it: &Build| it.kernel.refusal.is_none() && it.spilled_bytes() == 0;
    let has_advice = |Build {
                          instance, kernel, ..
                      }: &Build| {
        !advice::at_a_glance(&instance.view, &instance.entry, kernel).is_empty()
    };
    if builds.len() > 1
        && is_plain(&builds[0])
        && let Some(faulty) = builds.iter().take(MAX_ADVISED).position(has_advice)
    {
        builds[..=faulty].rotate_right(1);
    }
    builds
}

/// As in `tile 128×256×64 spills 1.2 KiB · 3 configurations…`. `fault` is the first build's.
pub fn title(builds: &[Build], fault: Option<String>) -> String {
    let first = &builds[0];
    let label = words::shortened(&first.label, LABEL_CHARACTERS);
    let lead = match (first.spilled_bytes(), fault) {
        _ if first.kernel.refusal.is_some() => Some(format!("{label} cannot be launched")),
        (0, Some(fault)) => Some(format!("{fault} in {label}")),
        (0, None) => first.estimate().map(|it| format!("{label}: {it}")),
        (bytes, _) => Some(format!("{label} spills {}", words::bytes(bytes))),
    };
    let lead = lead.map(|lead| lead + " · ").unwrap_or_default();
    let mark = mark(first.instance.freshness());
    format!("{lead}{}{mark}…", count(builds))
}

pub fn choices(builds: &[Build]) -> Vec<BuildChoice> {
    let choice = |build: &Build| BuildChoice {
        instance: build.index,
        label: build.label.clone(),
        summary: kernel_words::summary(&build.kernel) + mark(build.instance.freshness()),
    };
    builds.iter().map(choice).collect()
}

/// Markdown. It is a code block, since Neovim shows a Markdown table as raw text.
pub fn table(builds: &[Build]) -> String {
    let titles = ["Build", "Spills", "Estimate", "Regs", "Shared", "Occupancy"];
    let mut rows = vec![titles.map(String::from)];
    rows.extend(builds.iter().take(MAX_ROWS).map(Build::cells));
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..titles.len() {
        let cells = || rows.iter().map(|row| &row[column]);
        if cells().skip(1).all(String::is_empty) {
            continue;
        }
        let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells()) {
            *line += &format!("{cell:width$}  ");
        }
    }
    if builds.len() > MAX_ROWS {
        lines.push(format!("and {} more", builds.len() - MAX_ROWS));
    }
    let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
    let table = words::code_block("text", &lines.join("\n"));
    format!("**{}**\n\n{table}", count(builds))
}

pub fn shared_bytes(kernel: &Kernel) -> Option<u64> {
    let resources = &kernel.facts.resources;
    let sizes = [resources.shared_bytes, resources.dynamic_shared_bytes];
    let bytes = sizes.into_iter().flatten().fold(0, u64::saturating_add);
    (bytes > 0).then_some(bytes)
}

fn count(builds: &[Build]) -> String {
    let noun = match builds[0].instance.configuration {
        Some(_) => "configuration",
        None => "instance",
    };
    words::counted(builds.len() as u64, noun)
}

impl Build<'_> {
    fn spilled_bytes(&self) -> u64 {
        self.kernel.facts.resources.spill_store_bytes.unwrap_or(0)
    }

    fn time_ns(&self) -> Option<u64> {
        Some(Shown::new(&self.kernel)?.time_ns()? as u64)
    }

    fn estimate(&self) -> Option<String> {
        Some(Shown::new(&self.kernel)?.brief())
    }

    fn cells(&self) -> [String; 6] {
        let facts = &self.kernel.facts;
        let occupancy = facts.launch.occupancy.as_ref();
        let refusal = self.kernel.refusal.as_ref();
        let refusal = refusal.map(|_| "cannot be launched".into());
        [
            Some(self.label.clone() + mark(self.instance.freshness())),
            facts.resources.spill_store_bytes.map(words::bytes),
            refusal.or_else(|| self.estimate()),
            facts.resources.registers.map(|count| count.to_string()),
            shared_bytes(&self.kernel).map(words::bytes),
            occupancy.map(|it| words::percent(it.percent)),
        ]
        .map(Option::unwrap_or_default)
    }
}
