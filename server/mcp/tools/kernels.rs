//! `kernels`: registers, memory, occupancy and time.

use anyhow::Result;
use ide::estimate_words::EstimateItem;
use ide::items::KernelItem;
use ide::words;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::Serialize;

use super::advise::Input;
use crate::mcp::answer::{self, Answer};
use crate::mcp::session::Call;

pub const DESCRIPTION: &str = "Lists the kernels of a file, a profile or a binary, the slowest \
    first, with time, registers, shared memory, spills and occupancy.";
const USUAL_ITEMS: usize = 15;

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    kernels: Vec<Kernel>,
    notes: Vec<String>,
    /// How many items were left out.
    more: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Kernel {
    name: String,
    line: Option<u64>,
    arch: Option<String>,
    configuration: Option<String>,
    registers: Option<u32>,
    shared_bytes: Option<u64>,
    dynamic_shared_bytes: Option<u64>,
    spill_store_bytes: Option<u64>,
    block_size: Option<u32>,
    /// In theory.
    occupancy_percent: Option<f64>,
    /// This and the next two are measured.
    calls: Option<u64>,
    total_time_ns: Option<u64>,
    cycles: Option<u64>,
    estimate: Option<EstimateItem>,
    /// A figure after `~` is an estimate.
    summary: String,
}

pub fn run(input: Input, call: &Call) -> Result<CallToolResult> {
    let analysis = call.analyse(&input.subject, &input.launch, &input.profiles)?;
    let length = input.length;
    let mut all = analysis.kernels();
    let items: Vec<_> = all.by_ref().take(length.items(USUAL_ITEMS)).collect();
    let others = all.count();
    let kernels: Vec<_> = items.iter().map(Kernel::new).collect();
    length.fit(call, USUAL_ITEMS, |count| {
        let mut notes = analysis.notes();
        notes.extend(items.iter().take(count).flat_map(|it| it.notes.clone()));
        let mut more = others;
        Listed {
            kernels: answer::first(&kernels, count, &mut more),
            notes: answer::first_notes(&notes, count, &mut more),
            more,
        }
    })
}

impl Kernel {
    fn new(item: &KernelItem) -> Self {
        Self {
            name: item.short_name.clone(),
            line: item.line.map(|it| it.number()),
            arch: item.arch.map(|it| it.to_string()),
            configuration: item.configuration.clone(),
            registers: item.registers,
            shared_bytes: item.shared_bytes,
            dynamic_shared_bytes: item.dynamic_shared_bytes,
            spill_store_bytes: item.spill_store_bytes,
            block_size: item.block_size,
            occupancy_percent: item.occupancy.as_ref().map(|it| it.percent),
            calls: item.calls,
            total_time_ns: item.total_time_ns,
            cycles: item.cycles,
            estimate: item.estimate.clone(),
            summary: item.summary.clone(),
        }
    }

    fn text(&self) -> String {
        let line = self.line.map(|line| format!("line {line}"));
        let build = [line, self.arch.clone(), self.configuration.clone()];
        let build: Vec<_> = build.into_iter().flatten().collect();
        let mut text = self.name.clone();
        if !build.is_empty() {
            text += &format!(" ({})", build.join(", "));
        }
        text += &format!(": {}", self.summary);
        if let Some(estimate) = self.estimate.as_ref().filter(|it| !it.assumed.is_empty()) {
            text += &format!(". Assumed: {}", words::list(estimate.assumed.clone()));
        }
        text
    }
}

impl Answer for Listed {
    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.kernels.iter().map(Kernel::text).collect();
        if lines.is_empty() && self.more == 0 {
            lines.push("There is no kernel in it.".into());
        }
        lines.extend(answer::closing(&self.notes, self.more));
        lines
    }
}
