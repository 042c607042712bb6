//! A kernel's machine instructions, with all that is shown for a line of PTX.

use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use analysis::catalog::{Catalog, ProfileFile, Stamp};
use analysis::join::MeasuredLine;
use analysis::measurement::{Measurement, Metric};
use analysis::recording::Recording;
use analysis::selection::{Choice, Subject, select};
use base::{Arch, Line, own_frame};
use profiles::listing::{Listed, Listing};
use profiles::{KernelRecord, Module, Profile};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::hints::Part;
use super::items::{LineItem, SourcePlace};
use super::program::{Program, Text};
use super::{Settings, words};

pub struct ListedKernel {
    /// Its listing, with the figures on its lines.
    pub text: Text,
    /// The report or binary that the code is from, or the name of the local build.
    pub origin: Arc<Path>,
    /// `None` for a local build.
    pub stamp: Option<Stamp>,
    /// The one launch that the user chose.
    pub launch: Option<usize>,
    /// One of its launches.
    pub record: KernelRecord,
    pub listing: Arc<Listing>,
    profile: Arc<Profile>,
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
    pub hint: Option<String>,
    /// The same as a line of the listing.
    #[serde(skip)]
    pub shown: LineItem,
}

impl ListedKernel {
    /// One for each kernel of a profile that [`profiles::listing::of`] made.
    pub fn all(
        origin: &Path,
        stamp: Option<Stamp>,
        launch: Option<usize>,
        listed: Profile,
        settings: &Arc<Settings>,
    ) -> Vec<Self> {
        let recording = Arc::new(Recording::new(
            origin,
            stamp.unwrap_or(Stamp {
                modified: UNIX_EPOCH,
                bytes: 0,
            }),
            listed,
        ));
        let file = ProfileFile {
            recordings: vec![recording.clone()],
            problem: None,
        };
        let catalog = Catalog {
            files: [(origin.into(), file)].into(),
            ..Catalog::default()
        };
        let program = Program::new(
            select(
                &catalog,
                &Subject::Profile(origin.into()),
                &Choice::default(),
            ),
            settings,
        );
        let profile = &recording.profile;
        let records: FxHashMap<_, _> = profile
            .kernels
            .iter()
            .map(|record| (record.module, record))
            .collect();
        let listed = |text: Text| {
            let record = KernelRecord::clone(records.get(&text.module)?);
            let listing = profile.modules[text.module?].listing.clone()?;
            Some(Self {
                text,
                origin: recording.path.clone(),
                stamp,
                launch,
                record,
                listing,
                profile: profile.clone(),
            })
        };
        program.texts.into_iter().filter_map(listed).collect()
    }

    pub fn module(&self) -> &Module {
        &self.profile.modules[self.listing.module]
    }

    pub fn instructions(&self) -> Vec<InstructionItem> {
        let view = &self.text.view;
        let mut measured: FxHashMap<_, _> = view
            .measured(0..view.document.statement_count())
            .into_iter()
            .map(|found| (found.line, crate::ptx_lines::measured_item(view, found)))
            .collect();
        self.listing
            .instructions
            .iter()
            .map(|listed| self.item(listed, measured.remove(&listed.line)))
            .collect()
    }

    /// The worst first.
    pub fn hottest(&self, metric: Metric, limit: usize) -> Vec<InstructionItem> {
        let view = &self.text.view;
        let item = |found: MeasuredLine| {
            Some(self.item(
                self.listing.on(found.line)?,
                Some(crate::ptx_lines::measured_item(view, found)),
            ))
        };
        view.hottest(metric, None, limit, |_| true)
            .into_iter()
            .filter_map(item)
            .collect()
    }

    fn item(&self, listed: &Listed, measured: Option<LineItem>) -> InstructionItem {
        let mut shown = measured.unwrap_or_else(|| LineItem {
            line: listed.line,
            ..LineItem::default()
        });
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

        let sources = &self.module().source_lines;
        let chain = sources
            .binary_search_by_key(&listed.line, |it| it.ptx_line)
            .ok()
            .map(|at| &sources[at].chain);
        let text = listed
            .disassembled
            .as_ref()
            .map(|it| words::printable(&it.text));
        InstructionItem {
            kernel: self.record.name.clone(),
            arch: self.record.arch,
            function: listed.callee.clone(),
            offset: listed.place.offset(),
            opcode: text
                .as_deref()
                .and_then(opcode)
                .or(listed.instruction.mnemonic())
                .map(String::from),
            text,
            line: listed.ptx_line,
            source: chain.and_then(own_frame).map(SourcePlace::new),
            live_registers: listed
                .disassembled
                .as_ref()
                .and_then(|it| it.live_registers),
            spill: listed.is_spill,
            measurement: shown.measurement.clone(),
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
