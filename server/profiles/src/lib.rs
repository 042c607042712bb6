//! Readers: the bytes of a profile become facts about kernels and measurements of lines.
//!
//! It must not know the open document or the disk.

pub mod binary;
mod excerpt;
mod facts;
mod gaps;
mod gpgpu_sim;
mod libraries;
mod lines;
pub mod listing;
mod machine_code;
mod module_names;
mod ncu_command;
mod nsight_compute;
pub mod recovery;
mod resources;
#[cfg(test)]
mod samples;
mod stalls;
#[cfg(test)]
mod text_tests;
mod timing;
pub mod traces;
mod utilisation;

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail, ensure};
use base::Arch;
use regex::{Captures, Regex};

pub use excerpt::Excerpt;
pub use facts::{
    CompilerWarning, CounterFacts, Facts, LaunchFacts, ResourceFacts, RuleResult, Speedup,
    SpeedupScope, TimingFacts, WarningKind,
};
pub use gaps::{CodeGap, CountGap, Gaps};
pub use gpgpu_sim::SimulatedGpu;
pub use libraries::{is_library_kernel, library_of};
pub use lines::{Accesses, CostUnit, Detail, Measurements, Module, ReferenceText, Row};
pub use machine_code::{Counter, Counters, HelperJob, MachineCode, Unattributed};
pub use module_names::safe_stem;
pub use ncu_command::{NcuOptions, function_name, shell_words};
pub use stalls::StallReason;
pub use utilisation::{Pipe, PipeLoad, Unit, Utilisation};

/// The largest text file that is read, PTX or profile. Offsets into a text are 32 bits wide.
pub const MAX_TEXT_BYTES: u64 = 1 << 30;

/// One file may suit several readers, as a script's output holds both the build and the run.
const TEXT_READERS: &[TextReader] = &[
    gpgpu_sim::STATS,
    gpgpu_sim::LOG,
    gpgpu_sim::CONFIG,
    resources::NVLINK,
    resources::CUOBJDUMP,
    resources::PTXAS,
    resources::TRITON,
    timing::NCU,
    timing::NSYS,
    timing::NVPROF,
    traces::PYTORCH_TABLE,
    traces::JULIA_TABLE,
];

/// What one reader found in one file.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub format: Format,
    pub kernels: Vec<KernelRecord>,
    /// The PTX texts that `measurements` refer to.
    pub modules: Vec<Module>,
    pub measurements: Vec<Measurements>,
    pub cost_unit: CostUnit,
    pub reference_text: ReferenceText,
    /// The paths and texts of the source files that a report has imported.
    pub sources: Vec<(String, Arc<str>)>,
    pub simulated_gpu: Option<SimulatedGpu>,
    /// For a trace of a whole program.
    pub trace: Option<traces::Trace>,
    /// What is missing or doubtful and what to do about it, as whole sentences.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// The `format` field of the JSON output.
    pub id: &'static str,
    /// For people, as in "ptxas log".
    pub title: &'static str,
    pub origin: Origin,
}

/// Where facts disagree, the earlier origin wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    MeasuredLaunch,
    SavedLog,
    LocalBuild,
    /// A launch as its source file writes it.
    Source,
}

/// What a profile says of one kernel: of one launch, one table row or one compilation.
///
/// Records of one profile with the same name, architecture, module and unit are summed by
/// [`Facts::sum`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KernelRecord {
    /// The symbol, or the name as the tool printed it.
    pub name: String,
    pub arch: Option<Arch>,
    /// The launch's number in a report, from 0.
    pub launch: Option<usize>,
    /// Index into [`Profile::modules`] of the PTX that holds the kernel.
    pub module: Option<usize>,
    /// In a binary, the number of the compiled file that it is from. Each may have a static kernel
    /// of one name.
    pub unit: usize,
    pub facts: Facts,
    /// Its instructions and their counters, where the profile holds a cubin.
    pub code: Option<Arc<MachineCode>>,
    /// Samples that belong to no PTX line, the most first.
    pub unattributed: Vec<(Unattributed, u64)>,
    /// What a report lacks about the launch. `notes` says so too.
    pub gaps: Gaps,
    /// What is missing or doubtful about this kernel alone.
    pub notes: Vec<String>,
}

/// Reads a file of any known format. The result is empty for a file of no known format.
pub fn read(bytes: &[u8]) -> Result<Vec<Profile>> {
    read_from(bytes, bytes.len() as u64)
}

/// As [`read`]. Reports and stats are streamed.
pub fn read_from(mut source: impl BufRead, expected_bytes: u64) -> Result<Vec<Profile>> {
    if is_stats(source.fill_buf()?) {
        return Ok(vec![gpgpu_sim::stream_stats(source, expected_bytes)?]);
    }
    let magic = nsight_compute::magic(&mut source)?;
    if nsight_compute::takes(&magic) {
        let report = nsight_compute::read(&magic, source)?;
        return Ok(report.into_iter().collect());
    }
    read_plain(&plain(&read_text(magic.chain(source), expected_bytes)?))
}

fn read_plain(text: &str) -> Result<Vec<Profile>> {
    let readers = TEXT_READERS
        .iter()
        .filter(|reader| (reader.recognises)(text));
    let mut profiles = readers
        .map(|reader| (reader.read)(text))
        .collect::<Result<Vec<_>>>()?;
    // A damaged row may have lost its name.
    profiles
        .iter_mut()
        .for_each(|profile| profile.kernels.retain(|kernel| !kernel.name.is_empty()));
    Ok(profiles)
}

/// Whether a file with this start or end is worth reading whole.
pub fn looks_like_profile(sample: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(sample).0;
    let text = plain(&text);
    binary::recognises(sample)
        || nsight_compute::recognises(sample)
        || TEXT_READERS.iter().any(|reader| (reader.recognises)(&text))
}

/// Whether a file with this start is a simulator's stats, as it writes them.
pub fn is_stats(sample: &[u8]) -> bool {
    sample.starts_with(gpgpu_sim::STATS_START.as_bytes())
}

/// Whether a file with this start is a report, which is streamed and so may be of any size.
pub fn is_report(sample: &[u8]) -> bool {
    nsight_compute::recognises(sample)
}

/// The titles of the formats that are read.
pub fn format_titles() -> Vec<&'static str> {
    let of_texts = TEXT_READERS.iter().map(|reader| reader.format);
    [nsight_compute::FORMAT, binary::FORMAT]
        .into_iter()
        .chain(traces::FORMATS)
        .chain(of_texts)
        .map(|format| format.title)
        .collect()
}

/// Decodes by the byte order mark, else as UTF-8.
pub fn read_text(source: impl Read, expected_bytes: u64) -> Result<String> {
    let mut bytes = Vec::with_capacity(expected_bytes.min(MAX_TEXT_BYTES) as usize + 1);
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_TEXT_BYTES,
        "it is larger than the limit of 1 GiB"
    );
    match encoding_rs::UTF_8.decode(&bytes).0 {
        text if text.is_empty() => bail!("it is empty"),
        Cow::Borrowed(text) if text.len() == bytes.len() => Ok(String::from_utf8(bytes)?),
        text => Ok(text.into_owned()),
    }
}

impl Profile {
    pub fn has_lines(&self) -> bool {
        self.measurements
            .iter()
            .any(|measurements| !measurements.rows.is_empty())
    }

    pub fn new(format: Format) -> Self {
        let (kernels, modules, measurements, cost_unit, reference_text, sources, notes) =
            Default::default();
        Self {
            format,
            kernels,
            modules,
            measurements,
            cost_unit,
            reference_text,
            sources,
            simulated_gpu: None,
            trace: None,
            notes,
        }
    }
}

/// Without what terminals and web pages add: colours, no-break spaces and other line ends.
fn plain(text: &str) -> Cow<'_, str> {
    static ADDED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]|\u{a0}|\r+\n?").unwrap());
    if memchr::memchr3(0x1b, 0xa0, b'\r', text.as_bytes()).is_none() {
        return text.into();
    }
    ADDED.replace_all(text, |added: &Captures| match added[0].as_bytes()[0] {
        0x1b => "",
        b'\r' => "\n",
        _ => " ",
    })
}

struct TextReader {
    format: Format,
    /// Must be quick, and must hold for a piece of a file that has the telling lines.
    recognises: fn(&str) -> bool,
    read: fn(&str) -> Result<Profile>,
}
