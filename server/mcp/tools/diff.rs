//! `diff`: whether a new version is faster, has a new bug, and computes the same values.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ide::compare::values::Values;
use ide::compare::{KernelDiff, Quantity};
use ide::facade::{Analysis, DiagnosticItem, DiffOptions, Sides};
use ide::system::{binaries, files};
use ide::{estimate_words, words};
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cli::arguments::Options;
use crate::cli::changes;
use crate::mcp::answer::{self, Answer, Length, NAME_CHARACTERS};
use crate::mcp::arguments::{self, Launch, Profiles, Word, Words};
use crate::mcp::session::{Call, Code};

pub const DESCRIPTION: &str = "Compares two versions of a kernel: is the new one faster, has it a new \
    bug, and does it still compute the same values? To try a variant without touching the \
    project, send the file as `before` and its new content as `after_text`. Needs no GPU.";
const USUAL_ITEMS: usize = 6;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// The old version: a CUDA, Python or PTX file, a profile or a binary.
    before: Option<PathBuf>,
    /// The new version.
    after: Option<PathBuf>,
    /// CUDA or PTX code, in place of `before`.
    before_text: Option<String>,
    /// CUDA or PTX code, in place of `after`. It is compiled as `after`, or else `before`, would be.
    after_text: Option<String>,
    #[serde(flatten)]
    launch: Launch,
    /// Where the new version has another block. A `// ptx-lsp:` comment in it comes first.
    after_block_size: Option<Word>,
    /// Where it has another grid.
    after_grid_size: Option<Word>,
    /// Where it has other dynamic shared memory.
    after_dynamic_shared: Option<u64>,
    /// Kernels that were renamed, as in ["old=new"].
    pair: Option<Words>,
    #[serde(flatten)]
    profiles: Profiles,
    #[serde(flatten)]
    length: Length,
}

#[derive(Serialize, JsonSchema)]
pub struct Compared {
    /// Those that changed first.
    kernels: Vec<Kernel>,
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Kernel {
    name: String,
    /// `faster` or `slower` by time. Else by faults and resources: `better`, `worse`, `mixed`,
    /// `unchanged` and others.
    verdict: &'static str,
    /// Of `faster` or `slower`: `measured` or `predicted`.
    basis: Option<&'static str>,
    /// The old time over the new.
    speedup: Option<f64>,
    /// What the estimates of either side assume.
    assumed: Vec<String>,
    /// Left out for a kernel that is only on one side.
    values: Option<Values>,
    new_bugs: Vec<DiagnosticItem>,
    /// The old version has their like too.
    old_bugs: Vec<DiagnosticItem>,
    /// Why the new version may have bugs that were not found.
    unchecked: Vec<String>,
    changes: Vec<String>,
    notes: Vec<String>,
}

pub fn run(input: Input, call: &Call) -> Result<CallToolResult> {
    let (before, after) = load(&input, call)?;
    let pairs = arguments::items(&input.pair)
        .iter()
        .map(|it| it.split_once('='));
    let options = DiffOptions {
        kernel: input.launch.kernel.as_deref(),
        renames: pairs.collect::<Option<_>>().context("pair takes OLD=NEW")?,
        ..DiffOptions::default()
    };
    let sides = Sides::new(&before, &after);
    let mut found = sides.diff(&options)?;
    found.notes.extend(sides.notes());
    found
        .kernels
        .sort_by_key(|it| it.verdict().1 == "unchanged" && !it.is_other_code);
    let shown = found.kernels.iter().take(input.length.items(USUAL_ITEMS));
    let kernels: Vec<_> = shown.map(|it| Kernel::new(&sides, it)).collect();
    input.length.fit(call, USUAL_ITEMS, |count| {
        let mut more = found.kernels.len() - kernels.len();
        let mut kernels = answer::first(&kernels, count, &mut more);
        for kernel in &mut kernels {
            kernel.new_bugs = answer::first(&kernel.new_bugs, count, &mut more);
            kernel.old_bugs = answer::first(&kernel.old_bugs, count, &mut more);
        }
        let notes = answer::first_notes(&found.notes, count, &mut more);
        Compared {
            kernels,
            notes,
            more,
        }
    })
}

fn load(input: &Input, call: &Call) -> Result<(Analysis, Analysis)> {
    let old = call.options(&input.launch, Some(&input.profiles))?;
    let mut new = old.clone();
    let own = &mut new.assumed;
    own.block_size =
        arguments::parsed("after_block_size", &input.after_block_size)?.or(own.block_size);
    own.grid_size = arguments::parsed("after_grid_size", &input.after_grid_size)?.or(own.grid_size);
    own.dynamic_shared = input.after_dynamic_shared.or(own.dynamic_shared);
    ensure!(
        matches!(old.profiles.len(), 0 | 2),
        "profile takes two paths: for before, then for after"
    );

    let before = call.code_named("before", input.before.as_deref(), &input.before_text, &old)?;
    let before = before.context("send the old version as before, or as before_text")?;
    let mut stands_for = input.after.as_deref();
    if input.after_text.is_some() {
        stands_for = stands_for.or(input.before.as_deref());
    }
    let after = call.code_named("after", stands_for, &input.after_text, &new)?;
    let after = after.context("send the new version as after, or as after_text")?;

    let has_text = input.before_text.is_some() || input.after_text.is_some();
    let side = |code: &Code, other: &Code, mut options: Options, index: usize| {
        options.profiles = Vec::from_iter(options.profiles.get(index).cloned());
        if !has_text {
            options.counterpart = Some(files::normal(other.path()));
        }
        // Of a large binary only the chosen kernel has its code read. Elsewhere it may have
        // another name on one side.
        if input.pair.is_some() || !binaries::is_binary(code.path()) {
            options.kernel = None;
        }
        let mut request = call.request(code, &options)?;
        // A text has only an estimate, which is held against its like.
        request.choice.discovers &= !(has_text && options.assumed.build);
        call.load(code, &request)
    };
    Ok((
        side(&before, &after, old, 0)?,
        side(&after, &before, new, 1)?,
    ))
}

impl Kernel {
    fn new(sides: &Sides, diff: &KernelDiff) -> Self {
        let time = diff.changes.iter().find(|it| it.quantity == Quantity::Time);
        let changed = diff
            .changes
            .iter()
            .filter(|it| !it.is_equal() || it.quantity == Quantity::Time);
        let findings = changes::findings(diff).into_iter().map(|(_, text)| text);
        let mut kernel = Self {
            name: words::kernel_name(&diff.item().name, NAME_CHARACTERS),
            verdict: diff.verdict().1,
            basis: diff.basis(),
            speedup: time
                .map(|it| it.before / it.after)
                .filter(|it| it.is_finite()),
            assumed: Vec::new(),
            values: None,
            new_bugs: Vec::new(),
            old_bugs: Vec::new(),
            unchecked: Vec::new(),
            changes: changed.map(|it| it.text()).chain(findings).collect(),
            notes: diff.notes.clone(),
        };
        let versions = diff.before.iter().chain(&diff.after);
        for assumed in versions
            .flat_map(|it| &it.item.estimate)
            .flat_map(|it| &it.assumed)
        {
            if !kernel.assumed.contains(assumed) {
                kernel.assumed.push(assumed.clone());
            }
        }
        if time.is_none() {
            kernel
                .notes
                .extend(estimate_words::note(&diff.item().kernel));
        }
        if let Some(soundness) = sides.soundness(diff) {
            kernel.values = Some(soundness.values);
            kernel.new_bugs = soundness.new_bugs;
            kernel.old_bugs = soundness.old_bugs;
            kernel.unchecked = soundness.unchecked;
        }
        kernel
    }

    fn lines(&self) -> Vec<String> {
        let basis = self.basis.map(|it| format!(" ({it})")).unwrap_or_default();
        let mut lead = format!("{}: {}{basis}.", self.name, self.verdict);
        let Some(values) = &self.values else {
            return vec![lead];
        };
        lead += match (self.new_bugs.is_empty(), self.unchecked.is_empty()) {
            (false, _) => " It has a NEW BUG.",
            (true, true) => " No new bug was found.",
            (true, false) => " It was not fully checked for bugs.",
        };
        lead += &format!(" Its values are {}.", values.verdict.text());
        let mut details = Vec::new();
        if !self.changes.is_empty() {
            details.push(self.changes.join("; "));
        }
        if !self.assumed.is_empty() {
            details.push(format!("Assumed: {}.", words::list(self.assumed.clone())));
        }
        let bug = |age, item| format!("{age} bug: {}", answer::diagnostic(item));
        details.extend(self.new_bugs.iter().map(|it| bug("New", it)));
        details.extend(self.old_bugs.iter().map(|it| bug("Old", it)));
        details.push(format!("Values: {}", values.detail));
        details.extend(self.unchecked.iter().chain(&self.notes).cloned());
        let details = details.into_iter().map(|it| format!("   {it}"));
        [lead].into_iter().chain(details).collect()
    }
}

impl Answer for Compared {
    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.kernels.iter().flat_map(Kernel::lines).collect();
        lines.extend(answer::closing(&self.notes, self.more));
        lines
    }
}
