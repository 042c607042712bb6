//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use ide::compare::gate::Gate;
use ide::settings::{Build, Ptxas};
use ide::system::files;
use ide::types::{
    Arch, Argument, BlockShape, Choice, ChosenLaunch, CodeChoice, Gpu, GridShape, MAX_REGISTERS,
    Metric,
};
use ide::{Settings, advice};

/// Says what to change in a CUDA, Triton or PTX kernel, on which line, and what that will save.
///
/// Without a subcommand it is a language server, and serves an editor over standard input and
/// output.
#[derive(Parser)]
#[command(name = "ptx-lsp", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Serve an editor over standard input and output (the default)
    #[arg(long)]
    pub stdio: bool,
    /// Run no CUDA tool
    #[arg(long, global = true)]
    pub no_ptxas: bool,
    /// How to print results; html is for advise, annotate, diff and demo, github for annotations on
    /// a pull request, and sarif for advise and check
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum Command {
    /// Advise on a built-in example, or write the tour to a folder to open in an editor
    Demo {
        /// The folder to write it to
        dir: Option<PathBuf>,
    },
    /// Record a program with Nsight Compute, then advise on the report
    Profile(Recording),
    /// Say what limits each kernel, what to fix first, and what that will save
    Advise {
        #[command(flatten)]
        input: Input,
        /// How many items
        #[arg(short = 'n', long = "limit", value_name = "N", default_value_t = advice::DEFAULT_ITEMS)]
        limit: usize,
    },
    /// Print proven edits of a CUDA file as a diff, or make them
    Fix(Fix),
    /// Print the listing with hints beside it
    Annotate {
        #[command(flatten)]
        input: Input,
        /// Sum the figures on the lines of the CUDA or Python source
        #[arg(long)]
        source: bool,
        /// List machine instructions in place of lines
        #[arg(long, conflicts_with = "source")]
        sass: bool,
        /// Show the live registers of every PTX line, from the local ptxas and nvdisasm
        #[arg(long, conflicts_with_all = ["source", "sass"])]
        live_registers: bool,
    },
    /// List the hottest lines, as file:line:column: text
    Hot {
        #[command(flatten)]
        input: Input,
        /// How many lines
        #[arg(short = 'n', long = "limit", value_name = "N", default_value_t = 10)]
        limit: usize,
        /// What to rank by
        #[arg(long, value_enum, value_name = "METRIC", default_value_t)]
        by: Metric,
        /// Sum the figures on the lines of the CUDA or Python source
        #[arg(long)]
        source: bool,
        /// Rank machine instructions in place of lines
        #[arg(long, conflicts_with = "source")]
        sass: bool,
    },
    /// List registers, memory, occupancy and time per kernel
    Kernels {
        #[command(flatten)]
        input: Input,
    },
    /// List the GPUs that --gpu knows
    Gpus,
    /// Calculate the theoretical occupancy of a launch
    Occupancy(Calculation),
    /// Report races, overruns and other bugs of kernels, errors in PTX, and ptxas's warnings
    Check {
        /// A PTX, CUDA or Python file
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        assumed: Assumed,
    },
    /// Compare two versions, and fail on a regression if asked to
    Diff(Diff),
    /// Hold the predictions and estimates against what runs or reports measured
    Accuracy {
        /// A report, or a PTX file with its run
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
    /// Write out the PTX that an Nsight Compute report or a binary holds
    Extract {
        /// A report, or a cubin, object, library or executable
        #[arg(value_name = "FILE")]
        report: PathBuf,
        /// The folder to write to
        #[arg(short, long, value_name = "DIR", default_value = ".")]
        output: PathBuf,
    },
    /// Serve coding agents over standard input and output, by the Model Context Protocol
    Mcp {
        /// Let the tools compile CUDA, with the commands in compile_commands.json or else with nvcc
        #[arg(long)]
        build: bool,
        /// A folder that the tools may read, beside the current one; repeatable
        #[arg(long = "folder", value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Html,
    Github,
    Sarif,
}

#[derive(Args, Default)]
pub struct Input {
    /// A PTX file, any profile, a binary, or a CUDA or Python file
    pub file: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Default, Clone)]
pub struct Options {
    /// A profile to use in place of discovery; repeatable
    #[arg(long = "profile", value_name = "PATH")]
    pub profiles: Vec<PathBuf>,
    /// Look for no profile
    #[arg(long)]
    pub no_discovery: bool,
    /// One kernel, by its exact or demangled name, else by a unique part of it
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Let an HTML page quote source files from outside the current folder, the folder of FILE and
    /// the report
    #[arg(long)]
    pub embed_sources: bool,
    /// One launch of a report, counted from 0
    #[arg(long, value_name = "N")]
    pub launch: Option<usize>,
    /// For `diff`, the other side.
    #[arg(skip)]
    pub counterpart: Option<PathBuf>,
    #[command(flatten)]
    pub assumed: Assumed,
}

#[derive(Args, Default, Clone)]
pub struct Assumed {
    /// An opcode that a simulator's fork has added; repeatable
    #[arg(long = "opcode", value_name = "NAME")]
    pub opcodes: Vec<String>,
    /// The block to assume, as in 256, 16x16 or 8x8x4
    #[arg(long, value_name = "SHAPE")]
    pub block_size: Option<BlockShape>,
    /// The grid to assume, as in 4096 or 128x128
    #[arg(long, value_name = "SHAPE")]
    pub grid_size: Option<GridShape>,
    /// The GPU to estimate for, as `gpus` names it or as in
    /// arch=sm_86,sms=68,mhz=1440,gbps=760,l2=5242880. It implies --arch
    #[arg(long, value_parser = ide::settings::parse_gpu)]
    pub gpu: Option<Gpu>,
    /// The dynamic shared memory to assume
    #[arg(long, value_name = "BYTES")]
    pub dynamic_shared: Option<u64>,
    /// The architecture to assume, as in sm_80
    #[arg(long)]
    pub arch: Option<Arch>,
    /// A value to assume for a kernel's parameter, by its index from 0 or its name, as in 2=4096;
    /// repeatable
    #[arg(long = "argument", value_name = "PARAMETER=VALUE")]
    pub arguments: Vec<Argument>,
    /// FILE is CUDA: compile it first, with its command in compile_commands.json or else with nvcc
    #[arg(long)]
    pub build: bool,
    /// The compile_commands.json for --build, or its folder
    #[arg(long, value_name = "PATH", requires = "build")]
    pub compile_commands: Option<String>,
    /// An option for nvcc, where --build finds no command for FILE; repeatable
    #[arg(
        long = "build-flag",
        value_name = "OPTION",
        requires = "build",
        allow_hyphen_values = true
    )]
    pub build_flags: Vec<String>,
}

#[derive(Args)]
pub struct Fix {
    /// A CUDA file or header. It is compiled, so --build is needed
    pub file: PathBuf,
    /// One kernel, by its exact or demangled name, else by a unique part of it
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Write the edits to FILE
    #[arg(long)]
    pub apply: bool,
    /// Also allow edits that change rounding
    #[arg(long)]
    pub inexact: bool,
    #[command(flatten)]
    pub assumed: Assumed,
}

#[derive(Args)]
pub struct Diff {
    /// The old version: a PTX, CUDA or Python file, any profile, or a binary
    pub before: PathBuf,
    /// The new version
    pub after: PathBuf,
    /// Exit with 1 if any of these got worse, and with 2 if there is no data to tell
    #[arg(long, value_enum, value_delimiter = ',', value_name = "WHAT")]
    pub fail_on: Vec<Gate>,
    /// Also fail on each kernel or line that --fail-on could not check
    #[arg(long, requires = "fail_on")]
    pub strict: bool,
    /// Also show the machine instructions that changed
    #[arg(long)]
    pub sass: bool,
    /// How much time may grow before --fail-on time fails
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = percent)]
    pub tolerance: f64,
    /// Pair a kernel with one of another name; repeatable
    #[arg(long = "pair", value_name = "OLD=NEW")]
    pub pairs: Vec<String>,
    /// How many changed lines
    #[arg(short = 'n', long = "limit", value_name = "N", default_value_t = 10)]
    pub limit: usize,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Recording {
    /// Record only the kernels whose names contain this
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub kernel: Option<String>,
    /// Take NAME as the kernel's whole name
    #[arg(long, requires = "kernel")]
    pub exact: bool,
    /// How many launches to record [default: 5 with --kernel, else 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub launch_count: Option<u32>,
    /// How many launches to pass over first, such as those of a warm-up or an autotuner
    #[arg(long, value_name = "N")]
    pub launch_skip: Option<u32>,
    /// The report to write. If it exists, the new one gets a number [default: after the kernel or
    /// the program]
    #[arg(short, long, value_name = "REPORT")]
    pub output: Option<PathBuf>,
    /// ncu or its folder [default: looked for]
    #[arg(long, value_name = "PATH")]
    pub ncu: Option<PathBuf>,
    /// Print the command and run nothing, as for a cluster or a remote machine
    #[arg(long)]
    pub dry_run: bool,
    /// For editors, which ask for COMMAND as one line: split it at spaces outside quotes, and
    /// expand nothing
    #[arg(long, hide = true)]
    pub split: bool,
    /// The program and its arguments. No shell reads them
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Calculation {
    /// As in sm_80
    #[arg(long)]
    pub arch: Arch,
    /// As in 256, 16x16 or 8x8x4
    #[arg(long, value_name = "SHAPE")]
    pub block_size: BlockShape,
    /// Per thread
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=i64::from(MAX_REGISTERS)))]
    pub registers: u32,
    /// Static shared memory per block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u64,
    /// Dynamic shared memory per block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub dynamic_shared: u64,
    /// Named barriers per block
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub barriers: u32,
}

impl Options {
    pub fn choice(&self) -> Choice {
        let named = self
            .profiles
            .iter()
            .map(|path| std::path::absolute(path).unwrap_or_else(|_| path.clone()))
            .collect();
        let launch = self.launch.map(|number| ChosenLaunch {
            number,
            report: None,
        });
        let mut code = CodeChoice {
            searches: !self.no_discovery,
            ..self.assumed.settings(false).code_choice(files::normal)
        };
        if let Some(build) = &mut code.build {
            build.counterpart.clone_from(&self.counterpart);
        }
        Choice {
            baseline: None,
            named,
            discovers: !self.no_discovery && self.profiles.is_empty(),
            launch,
            code,
        }
    }
}

impl Assumed {
    pub fn settings(&self, no_ptxas: bool) -> Arc<Settings> {
        Arc::new(Settings {
            opcodes: self.opcodes.clone(),
            block_size: self.block_size,
            grid_size: self.grid_size,
            gpu: self.gpu.clone(),
            dynamic_shared: self.dynamic_shared,
            arch: self.arch,
            arguments: self.arguments.clone(),
            build: Build {
                enabled: self.build,
                compile_commands: self.compile_commands.clone(),
                flags: self.build_flags.clone(),
                ..Build::default()
            },
            ptxas: Ptxas {
                enabled: !no_ptxas,
                path: None,
            },
            ..Settings::default()
        })
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("expected a percentage, as in 5 or 2.5")
}
