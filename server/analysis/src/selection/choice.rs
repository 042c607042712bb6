//! What a selection is asked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base::Arch;
use ptx::Document;
use ropey::Rope;

use crate::saved::Stamp;

/// The file that figures are wanted for.
#[derive(Clone)]
pub enum Subject {
    /// A text that is no file has no path.
    Ptx {
        path: Option<PathBuf>,
        document: Arc<Document>,
    },
    Source {
        path: PathBuf,
        text: Rope,
    },
    /// A profile that is given in place of code.
    Profile(PathBuf),
}

/// Which profiles the user asks for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    /// What a source file is compared with. Its run is shown only where there is no other.
    pub baseline: Option<PathBuf>,
    /// Absolute paths or globs. They come before anything discovered.
    pub named: Vec<PathBuf>,
    pub discovers: bool,
    pub launch: Option<ChosenLaunch>,
    pub code: CodeChoice,
}

/// Where the PTX of a source file may come from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CodeChoice {
    /// In the workspace and in Triton's caches.
    pub searches: bool,
    pub architecture: Option<Arch>,
    /// Only where the user has asked for the project's commands to be run.
    pub build: Option<BuildChoice>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BuildChoice {
    /// `compile_commands.json` or its folder. `None` looks for one.
    pub database: Option<PathBuf>,
    /// Another version of the file. Its command serves where no database lists this one.
    pub counterpart: Option<PathBuf>,
    /// For a file that no database lists.
    pub nvcc: Option<PathBuf>,
    pub flags: Vec<String>,
    pub architecture: Option<Arch>,
    pub time_limit: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ChosenLaunch {
    /// From 0.
    pub number: usize,
    /// The report as it was when the launch was chosen. `None` stands for the best one.
    pub report: Option<(Arc<Path>, Stamp)>,
}

impl Subject {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Ptx { path, .. } => path.as_deref(),
            Self::Source { path, .. } | Self::Profile(path) => Some(path),
        }
    }
}
