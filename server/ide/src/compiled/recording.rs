//! The lens that records a kernel with ncu. In a source file it also has the kernel's time in a
//! trace.

use analysis::selection::KernelTime;
use base::Line;
use ropey::Rope;
use source::{Definition, LineMap};

use crate::lenses::Lens;
use crate::source::SourceView;
use crate::words;

pub const INVITATION: &str = "profile…";
const MAX_KERNELS: usize = 200;

pub struct RecordLens {
    pub line: Line,
    /// Its symbol or its function's name, which `ptx-lsp profile --exact` takes.
    pub kernel: String,
    /// `None` where no trace has it, or where the lens of its compiled code says the same.
    pub time: Option<String>,
}

/// For each kernel that has other lenses. Those have its time already.
pub fn of_ptx(others: &[Lens]) -> Vec<RecordLens> {
    let kernels = others
        .chunk_by(|a, b| a.name_range == b.name_range)
        .map(|own| &own[0]);
    kernels
        .map(|lens| RecordLens {
            line: lens.line,
            kernel: lens.kernel.to_string(),
            time: None,
        })
        .collect()
}

/// For each kernel that the saved file defines, on its line in `text`.
pub fn of_source(source: &SourceView, text: &Rope) -> Vec<RecordLens> {
    let Some(saved) = &source.program.code.saved else {
        return Vec::new();
    };
    let map = LineMap::new(&saved.text, &text.to_string());
    let instances = &source.lines(text).instances;
    let lens = |definition: &Definition| {
        let line = map.present(definition.name_line)?;
        let own = instances
            .iter()
            .filter(|instance| instance.line() == Some(line));
        let shown_ns = own
            .filter_map(|it| it.view.kernel(&it.entry).facts.timing.total_time_ns)
            .reduce(u64::saturating_add);
        let time = source
            .program
            .times
            .iter()
            .find(|time| time.definition == *definition);
        let time = time.filter(|time| time.source.record.facts.timing.total_time_ns != shown_ns);
        let time = time.map(|time| wording(time, map.changes_any(definition.lines.clone())));
        Some(RecordLens {
            line,
            kernel: definition.name.clone(),
            time,
        })
    };
    saved
        .definitions()
        .into_iter()
        .filter_map(lens)
        .take(MAX_KERNELS)
        .collect()
}

/// As in `1.2 ms · 40 calls · 31% of GPU time in step.json`.
fn wording(
    KernelTime {
        variants, source, ..
    }: &KernelTime,
    is_edited: bool,
) -> String {
    let facts = &source.record.facts;
    let parts = [
        facts.timing.total_time_ns.map(words::duration),
        facts
            .timing
            .calls
            .filter(|&calls| calls > 1)
            .map(|calls| words::counted(calls, "call")),
        (*variants > 1).then(|| "all variants".into()),
        facts
            .timing
            .time_share_percent
            .map(|share| format!("{} of GPU time", words::percent(share))),
    ];
    let figures = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let trace = words::printable(&words::shortened(
        &source
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy(),
        30,
    ));
    match source.doubt {
        _ if is_edited => format!("was {figures} in {trace}"),
        Some(_) => format!("{figures} in {trace} (may be old)"),
        None => format!("{figures} in {trace}"),
    }
}
