//! A temporary workspace, and the command line run in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{BINARY, Client};

pub const PTX: &str = "before/tour.sm_70.ptx";
pub const MENDED: &str = "after/tour.sm_70.ptx";
pub const STATS: &str = "before/gpgpu_inst_stats.txt";
pub const STATS_HEADER: &str = "kernel line : count latency dram_traffic smem_bk_conflicts smem_warp \
    gmem_access_generated gmem_warp exposed_latency warp_divergence\n";

/// Lines of [`PTX`].
pub const CONFLICT: usize = 68;
pub const DIVERGENT: usize = 124;
pub const HOTTEST: usize = 182;
pub const SMOOTH: usize = 191;

pub struct Folder {
    pub root: PathBuf,
    _removed_at_the_end: TempDir,
}

pub struct Ran {
    pub status: i32,
    pub output: String,
    pub notes: String,
}

impl Folder {
    /// Its name has a space and an accent.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("ptx é ").tempdir().unwrap();
        Self {
            root: dunce::canonicalize(folder.path()).unwrap(),
            _removed_at_the_end: folder,
        }
    }

    pub fn tour() -> Self {
        let folder = Self::new();
        assert_eq!(folder.run("demo .").status, 0);
        folder
    }

    /// With the tour's PTX as `name`, and no profile.
    pub fn bare(name: &str) -> (Self, PathBuf) {
        let folder = Self::new();
        let path = folder.write(name, tour_file(PTX));
        (folder, path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// A stand-in for a tool.
    #[cfg(unix)]
    pub fn script(&self, name: &str, commands: &str) {
        // A file that this process had open for writing could be busy when another test starts a
        // program.
        let text = self.write(&format!("{name}.o"), format!("#!/bin/sh\n{commands}\n"));
        assert_eq!(
            self.run_command(Command::new("install").arg(text).arg(name))
                .status,
            0
        );
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old}");
        self.write(name, text.replace(old, new));
    }

    /// Gives an editor with the file open, and the file's path.
    pub fn open(&self, name: &str) -> (Client, PathBuf) {
        self.open_with(name, json!({}))
    }

    pub fn open_with(&self, name: &str, settings: Value) -> (Client, PathBuf) {
        let mut client = Client::start(&self.root, settings);
        client.open(&self.path(name));
        (client, self.path(name))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_with_ptxas(&format!("{arguments} --no-ptxas"))
    }

    pub fn run_with_ptxas(&self, arguments: &str) -> Ran {
        self.run_command(Command::new(BINARY).args(arguments.split(' ')))
    }

    pub fn run_command(&self, command: &mut Command) -> Ran {
        let ran = command.current_dir(&self.root).output().unwrap();
        let root = self.root.to_str().unwrap().replace('\\', "/");
        let text =
            |bytes: Vec<u8>| as_on_linux(str::from_utf8(&bytes).unwrap()).replace(&root, ".");
        Ran {
            status: ran.status.code().unwrap_or(-1),
            output: text(ran.stdout),
            notes: text(ran.stderr),
        }
    }

    pub fn json(&self, arguments: &str) -> Value {
        let ran = self.run(&format!("{arguments} --format json"));
        serde_json::from_str(&ran.output).unwrap_or_else(|_| panic!("no JSON: {}", ran.notes))
    }
}

impl Ran {
    pub fn all(&self) -> String {
        format!("{}{}exit {}", self.output, self.notes, self.status)
    }
}

/// With the separators and the error message that the tests expect.
fn as_on_linux(text: &str) -> String {
    if !cfg!(windows) {
        return text.into();
    }
    let is_json = text.starts_with('{');
    let text = if is_json {
        text.replace(r"\\", "/")
    } else {
        text.replace('\\', "/")
            .replace("/u20", r"\u20")
            .replace("/u00", r"\u00")
    };
    text.replace(
        &std::io::Error::from_raw_os_error(2).to_string(),
        "No such file or directory (os error 2)",
    )
}

pub fn set_age(path: &Path, seconds: u64) {
    let time = std::time::SystemTime::now() - std::time::Duration::from_secs(seconds);
    std::fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(time)
        .unwrap();
}

pub fn tour_file(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("examples/tour")
            .join(name),
    )
    .unwrap()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    assert!(
        text.to_string().contains(part),
        "no {part:?} in {}",
        text.to_string()
    );
}
