//! A kernel's machine instructions, with all that is shown for a line of PTX.

use std::sync::Arc;

use analysis::kernel::Kernel;
use analysis::measurement::{Measurement, Metric};
use analysis::selection::machine_code::MachineKernel;
use base::{Arch, Line, own_frame};
use profiles::listing::{Listed, Listing};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::hints::Part;
use super::line_item::{LineItem, SourcePlace};
use super::predictions::Predicted;
use super::projection::{Projection, table};
use super::words;

pub struct ListedKernel {
    pub machine: MachineKernel,
    /// Its code is then in no file, and the path of its profile is only a name.
    pub is_local_build: bool,
    pub listing: Listing,
    /// The figures on the listing's lines.
    pub lines: Projection,
}

#[derive(Debug, Clone, Serialize)]
pub struct InstructionItem {
    pub kernel: String,
    pub arch: Option<Arch>,
    /// The function that `offset` counts in, where that is not the kernel.
    pub function: Option<Arc<str>>,
    pub offset: u32,
    /// From nvdisasm.
    pub text: Option<String>,
    /// Known with no tool for memory accesses, branches and some others.
    pub opcode: Option<String>,
    /// In the PTX.
    pub line: Option<Line>,
    pub source: Option<SourcePlace>,
    pub live_registers: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spill: bool,
    #[serde(flatten)]
    pub measurement: Option<Measurement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for_offsets: Vec<u32>,
    pub predicted: Option<Predicted>,
    pub hint: Option<String>,
    /// The same as a line of the listing.
    #[serde(skip)]
    pub shown: LineItem,
}

impl ListedKernel {
    pub fn new(machine: MachineKernel, listing: Listing) -> Self {
        let instructions = listing.instructions.iter();
        let lines: FxHashMap<_, _> = instructions.map(|it| (it.place, it.line)).collect();
        let rows = table::of_machine_code(&machine, |place| lines.get(&place).copied());
        Self {
            machine,
            is_local_build: false,
            listing,
            lines: Projection::new(rows),
        }
    }

    pub fn add_estimate(&mut self, kernel: &Kernel) {
        let instructions = self.listing.instructions.iter();
        let lines: FxHashMap<_, _> = instructions.map(|it| (it.place, it.line)).collect();
        let mut rows =
            table::estimated_machine_code(&self.machine, kernel, |it| lines.get(&it).copied());
        if !rows.is_empty() {
            rows.extend_from_slice(self.lines.rows());
            self.lines = Projection::new(rows);
        }
    }

    pub fn instructions(&self) -> Vec<InstructionItem> {
        let instructions = self.listing.instructions.iter();
        instructions.map(|listed| self.item(listed)).collect()
    }

    /// The worst first.
    pub fn hottest(&self, metric: Metric, limit: usize) -> Vec<InstructionItem> {
        let rows = self.lines.hottest(metric, None).into_iter().take(limit);
        rows.filter_map(|row| Some(self.item(self.listing.on(row.line)?)))
            .collect()
    }

    fn item(&self, listed: &Listed) -> InstructionItem {
        let bare = || LineItem::of_source(listed.line, None);
        let rows = self.lines.on(listed.line);
        let mut shown = bare().with_figures(rows).unwrap_or_else(bare);
        let loads = shown
            .measurement
            .as_mut()
            .map(|it| std::mem::take(&mut it.waits_for))
            .unwrap_or_default();
        let awaited: Vec<_> = loads
            .iter()
            .filter_map(|load| self.listing.on(load.line))
            .collect();
        // Outside an editor, the listing's line numbers mean nothing.
        let by_offset = |part: &Part| match part.link {
            Some(_) => wait(
                &awaited,
                words::load(loads.first().and_then(|load| load.space)),
            ),
            None => part.text.clone(),
        };
        shown.hint = shown
            .parts
            .iter()
            .map(by_offset)
            .collect::<Vec<_>>()
            .join(" · ");

        let text = listed
            .disassembled
            .as_ref()
            .map(|it| words::printable(&it.text));
        InstructionItem {
            kernel: self.machine.record.name.clone(),
            arch: self.machine.record.arch,
            function: listed.callee.clone(),
            offset: listed.place.offset(),
            opcode: text
                .as_deref()
                .and_then(opcode)
                .or(listed.instruction.mnemonic())
                .map(String::from),
            text,
            line: listed.ptx_line,
            source: own_frame(&listed.source).map(SourcePlace::new),
            live_registers: listed
                .disassembled
                .as_ref()
                .and_then(|it| it.live_registers),
            spill: listed.is_spill,
            measurement: shown.measurement.clone(),
            predicted: shown.predicted.clone(),
            waits_for_offsets: awaited.iter().map(|load| load.place.offset()).collect(),
            hint: Some(shown.hint.clone()).filter(|hint| !hint.is_empty()),
            shown,
        }
    }
}

impl InstructionItem {
    /// All that is known of what it does.
    pub fn shown_text(&self) -> &str {
        self.text
            .as_deref()
            .or(self.opcode.as_deref())
            .unwrap_or("other")
    }
}

/// As in `LDG` of `@P0 LDG.E R0, [R2]`.
fn opcode(text: &str) -> Option<&str> {
    text.split_whitespace()
        .find(|word| !word.starts_with('@'))?
        .split('.')
        .next()
}

fn wait(loads: &[&Listed], kind: &str) -> String {
    let offset = |load: &Listed| format!("{:#06x}", load.place.offset());
    match loads {
        [] => "waits for a load".into(),
        [load] => format!("waits for {} ({kind})", offset(load)),
        [first, second] => format!("waits for {} and {}", offset(first), offset(second)),
        [first, others @ ..] => format!(
            "waits for {} and {} more loads",
            offset(first),
            others.len()
        ),
    }
}
