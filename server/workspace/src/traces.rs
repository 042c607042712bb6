//! Recognises traces on disk and reads them. A report of Nsight Systems is exported by the local
//! nsys first.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use analysis::saved::Stamp;
use anyhow::{Context, Result, bail};
use profiles::Profile;
use profiles::traces::{self, Container, Progress};
use regex::bytes::Regex;
use rustc_hash::FxHashSet;

use super::cleanup::TempFolder;
use super::jobs::{Activity, Job, Queue};
use super::process::{self, TimeLimit};
use super::{cuda, files, reading};

/// How much of a file's start is searched for the signs of a trace: of any file, and of one that
/// the user named.
const DISCOVERY_BYTES: u64 = 4 << 10;
const NAMED_BYTES: u64 = 64 << 10;
/// Up to here reading takes no longer than a hint may.
const QUICK_BYTES: u64 = 2 << 20;
/// About what gzip achieves on a trace.
const PACKING_FACTOR: u64 = 16;
/// The evenly spread pieces of a long trace that are searched for names.
const SAMPLES: u64 = 64;
const SAMPLE_BYTES: u64 = 64 << 10;
const EXPORT_TIME: Duration = Duration::from_secs(30 * 60);

/// One version of a trace to read.
#[derive(Clone, PartialEq, Hash)]
pub struct TraceRead {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub runs_nsys: bool,
}

impl TraceRead {
    pub fn run(&self, progress: &Progress) -> Result<Profile, String> {
        read(&self.path, self.runs_nsys, progress).map_err(|error| format!("{error:#}"))
    }

    pub fn submit(&self, queue: &Queue) -> Job<Result<Profile, String>> {
        let progress = Arc::new(Progress::default());
        let activity = Activity::ReadingTrace(self.path.clone(), progress.clone());
        let own = self.clone();
        queue.submit(activity, self, move || own.run(&progress))
    }
}

/// What a search takes for a trace. `glance` is the file's first bytes, which spare most files a
/// closer look.
pub fn discover(path: &Path, glance: &[u8]) -> Option<Container> {
    if !Container::may_start_with(glance) {
        return None;
    }
    container(path, DISCOVERY_BYTES).filter(|container| match container {
        Container::OtherJson { .. } => false,
        Container::Database => traces::is_nsys_database(path).unwrap_or(true),
        Container::Json { .. } | Container::NsysReport => true,
    })
}

/// Whether its start or its tables show that. A trace of a browser or a compiler is none.
pub fn is_trace(path: &Path) -> bool {
    match named(path) {
        Some(Container::Json { .. } | Container::NsysReport) => true,
        Some(Container::Database) => traces::is_nsys_database(path) == Some(true),
        Some(Container::OtherJson { .. }) | None => false,
    }
}

/// What a file that the user named is read as.
pub fn named(path: &Path) -> Option<Container> {
    container(path, NAMED_BYTES)
}

/// Whether it is a report of Nsight Systems with an up-to-date export beside it, as `nsys stats`
/// leaves one.
pub fn has_export(path: &Path) -> bool {
    let is_report = path
        .extension()
        .is_some_and(|extension| extension == "nsys-rep");
    let stamps = || files::stamp(path).zip(files::stamp(&path.with_extension("sqlite")));
    is_report && stamps().is_some_and(|(report, export)| !report.is_clearly_after(export))
}

pub fn is_quick(container: Container, bytes: u64) -> bool {
    container != Container::NsysReport && unpacked_bytes(container, bytes) <= QUICK_BYTES
}

/// About how much must be read of a file of this size.
pub fn unpacked_bytes(container: Container, bytes: u64) -> u64 {
    match container {
        Container::Json { is_packed: false }
        | Container::OtherJson { is_packed: false }
        | Container::Database => bytes,
        _ => bytes.saturating_mul(PACKING_FACTOR),
    }
}

/// Whether a look at a few megabytes finds one of these kernels, which are given by their bare
/// names. A program repeats its steps, so what holds much of its time shows in any part.
pub fn sample_names_any(path: &Path, kernels: &FxHashSet<String>) -> bool {
    let is_own = |name: &str| {
        let name = base::names::qualified_name(name);
        let mut words = name.split(|it: char| !it.is_alphanumeric() && it != '_');
        // PyTorch's operators have the names that users give their kernels.
        !name.starts_with("aten::") && words.any(|word| kernels.contains(word))
    };
    sampled_names(path).is_ok_and(|names| names.iter().any(|name| is_own(name)))
}

fn sampled_names(path: &Path) -> Result<FxHashSet<String>> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)"name"\s*:\s*"[^"]*"#).unwrap());
    let file = files::open(path)?;
    let mut text = Vec::new();
    match named(path) {
        Some(Container::Database) => return traces::database_strings(path),
        Some(Container::NsysReport) | None => {}
        Some(Container::Json { is_packed } | Container::OtherJson { is_packed }) if is_packed => {
            let start = traces::text_of(&file, true);
            start.take(SAMPLES * SAMPLE_BYTES).read_to_end(&mut text)?;
        }
        Some(_) => {
            let last = file.metadata()?.len().saturating_sub(SAMPLE_BYTES);
            for number in 0..SAMPLES {
                let start = last * number / (SAMPLES - 1);
                text.extend(reading::sample(&file, start, SAMPLE_BYTES)?);
            }
        }
    }
    let names = NAME.find_iter(&text).map(|found| found.as_bytes());
    let names = names.filter_map(|field| field.rsplit(|&byte| byte == b'"').next());
    let distinct: FxHashSet<_> = names.collect();
    let distinct = distinct.into_iter().map(String::from_utf8_lossy);
    Ok(distinct.map(String::from).collect())
}

fn read(path: &Path, runs_nsys: bool, progress: &Progress) -> Result<Profile> {
    let file = files::open(path)?;
    match named(path).context("it is no longer a trace, or it is being written")? {
        Container::Json { is_packed } | Container::OtherJson { is_packed } => {
            traces::read_json(&file, file.metadata()?.len(), is_packed, progress)
        }
        Container::Database => traces::read_database(path, progress),
        Container::NsysReport => read_report(path, runs_nsys, progress),
    }
}

fn container(path: &Path, bytes: u64) -> Option<Container> {
    Container::of(&reading::sample(&files::open(path).ok()?, 0, bytes).ok()?)
}

/// The export goes to a temporary folder, so nothing is left beside the report.
fn read_report(path: &Path, runs_nsys: bool, progress: &Progress) -> Result<Profile> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let by_hand = format!(
        "Run `nsys export --type sqlite {}` where nsys is installed, which needs no GPU, and use \
         the .sqlite file",
        shlex::try_quote(&name).unwrap_or_default()
    );
    if !runs_nsys {
        bail!(
            "only nsys reads a report of Nsight Systems, and CUDA tools are turned off. {by_hand}"
        );
    }
    let Some(nsys) = cuda::find_program("nsys") else {
        bail!("only nsys reads a report of Nsight Systems, and none was found. {by_hand}");
    };
    let folder = TempFolder::new()?;
    let export = folder.path().join("export.sqlite");
    let mut command = Command::new(nsys);
    command
        .args(["export", "--type", "sqlite", "--output"])
        .arg(&export)
        .arg(std::path::absolute(path)?);
    command.current_dir(folder.path());
    let finished = process::run_command(command, &TimeLimit::from_now(EXPORT_TIME))?;
    if !finished.succeeded || !export.is_file() {
        // Its progress bar is one line with many returns.
        let last = finished
            .output
            .trim()
            .rsplit(['\n', '\r'])
            .next()
            .unwrap_or_default();
        bail!(
            "nsys cannot export it, so it is cut off, damaged or from a newer nsys. nsys says: \
             {last}"
        );
    }
    traces::read_database(&export, progress)
}
