//! How the user of this process changes an option: by a flag, a setting or a tool's argument.

use std::fmt;
use std::sync::OnceLock;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FrontEnd {
    CommandLine,
    Editor,
    Agent,
}

static FRONT_END: OnceLock<FrontEnd> = OnceLock::new();

impl FrontEnd {
    /// A process has one, which it names before it words anything.
    pub fn choose(self) {
        FRONT_END.get_or_init(|| self);
    }

    pub fn current() -> Self {
        FRONT_END.get().copied().unwrap_or(Self::CommandLine)
    }
}

/// It is shown as the front end at hand has it, and reads well after "with".
#[derive(Debug, Clone, Copy)]
pub enum Control {
    Arch,
    BuildArch,
    BlockSize,
    Build,
    BuildFlags,
    DynamicShared,
    Gpu,
    Launch,
    Profile,
    Kernel,
    Inexact,
    NoDiscovery,
    Pair,
}

impl fmt::Display for Control {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (flag, in_editor) = match self {
            Self::Arch => ("--arch", "the arch setting"),
            Self::BuildArch => ("--arch", "the build.arch setting"),
            Self::BlockSize => ("--block-size", "the blockSize setting"),
            Self::Build => ("--build", "the build.enabled setting"),
            Self::BuildFlags => ("--build-flag", "the build.flags setting"),
            Self::DynamicShared => ("--dynamic-shared", "the dynamicShared setting"),
            Self::Gpu => ("--gpu", "the gpu setting"),
            Self::Launch => (
                "--block-size, --grid-size and --argument",
                "the blockSize setting and the gridSize setting",
            ),
            Self::Profile => ("--profile", "the profiles setting"),
            Self::Kernel => ("--kernel", "the cursor in it"),
            Self::Inexact => ("--inexact", "--inexact"),
            Self::NoDiscovery => ("--no-discovery", "the discovery setting"),
            Self::Pair => ("--pair", "--pair"),
        };
        formatter.write_str(match FrontEnd::current() {
            FrontEnd::CommandLine => flag,
            FrontEnd::Editor => in_editor,
            FrontEnd::Agent if matches!(self, Self::Build) => "a server started as `mcp --build`",
            // A tool's options have the names of the flags, with underscores.
            FrontEnd::Agent => {
                return formatter.write_str(&flag.replace("--", "").replace('-', "_"));
            }
        })
    }
}
