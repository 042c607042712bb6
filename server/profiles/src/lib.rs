//! Readers: the bytes of a profile become facts about kernels and measurements of lines.
//!
//! It must not know the open document or the disk.

pub mod binary;
mod excerpt;
mod facts;
mod gaps;
mod gpgpu_sim;
mod libraries;
mod line_rows;
mod lines;
pub mod listing;
mod machine_code;
mod module_names;
mod namesakes;
mod ncu_command;
mod nsight_compute;
mod profile;
pub mod recovery;
mod resources;
#[cfg(test)]
mod samples;
mod source_page;
mod stalls;
mod text;
#[cfg(test)]
mod text_tests;
mod timing;
pub mod traces;
mod utilisation;

use std::io::{BufRead, Read};

use anyhow::Result;

use self::profile::TextReader;
pub use self::profile::{Format, KernelRecord, Origin, Profile, QuotedLine};
use self::text::plain;
pub use self::text::{MAX_TEXT_BYTES, read_text};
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

/// One file may suit several readers, as a script's output holds both the build and the run.
const TEXT_READERS: &[TextReader] = &[
    gpgpu_sim::STATS,
    gpgpu_sim::LOG,
    gpgpu_sim::CONFIG,
    resources::NVLINK,
    resources::CUOBJDUMP,
    resources::PTXAS,
    resources::OPTIX,
    resources::TRITON,
    timing::NCU,
    source_page::READER,
    timing::NSYS,
    timing::NVPROF,
    traces::PYTORCH_TABLE,
    traces::JULIA_TABLE,
];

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
