//! Recognises traces on disk and reads them. A report of Nsight Systems is exported by the local
//! nsys first.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use analysis::saved::Stamp;
use anyhow::{Context, Result, bail};
use profiles::Profile;
use profiles::traces::{self, Container, Progress};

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
        Container::Database => traces::is_nsys_database(path),
        Container::Json { .. } | Container::NsysReport => true,
    })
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
    match container {
        Container::NsysReport => false,
        Container::Json { is_packed: true } | Container::OtherJson { is_packed: true } => {
            bytes <= QUICK_BYTES / PACKING_FACTOR
        }
        _ => bytes <= QUICK_BYTES,
    }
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
