//! The arguments that tools share. They have the names of the command line's flags.
//!
//! The comments on fields are their descriptions in the schema, which agents read.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use ide::settings::parse_gpu;
use ide::system::confinement;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::build_flags;
use crate::cli::arguments::{Assumed, Options};

#[derive(Deserialize, JsonSchema)]
pub struct Subject {
    /// A CUDA, Python or PTX file, a profile or a binary.
    pub file: Option<PathBuf>,
    /// CUDA or PTX code, in place of a file. With `file` too, it is compiled as that file would be.
    pub text: Option<String>,
}

/// A word that may also be sent as a number.
#[derive(JsonSchema)]
pub struct Word(String);

/// A list that may also be sent as its one item.
#[derive(Default, JsonSchema)]
pub struct Words(pub Vec<String>);

#[derive(Deserialize, JsonSchema)]
pub struct Launch {
    /// One kernel, by its name or a unique part of it.
    pub kernel: Option<String>,
    /// As in rtx-3080, a100 or h100. It implies arch.
    gpu: Option<String>,
    /// As in sm_80.
    arch: Option<Word>,
    /// As in 256 or 16x16. Not needed where the source has the launch, or a comment above the
    /// kernel such as `// ptx-lsp: block=32x8 grid=128x128 n=4096`.
    block_size: Option<Word>,
    /// As in 4096 or 128x128.
    grid_size: Option<Word>,
    /// In bytes.
    dynamic_shared: Option<u64>,
    /// Values of the kernel's parameters, by name or by index from 0, as in ["n=4096"].
    argument: Option<Words>,
    /// Opcodes that a simulator's fork has added.
    opcode: Option<Words>,
    /// False to compile nothing.
    pub build: Option<bool>,
    /// Options for nvcc where the project has no command: -D, -I, -std, -O, -use_fast_math and the
    /// like, each as one word.
    build_flag: Option<Words>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Profiles {
    /// Profiles to use in place of those that are found.
    profile: Option<Words>,
    /// Look for no profile.
    no_discovery: Option<bool>,
    /// One launch of a report, counted from 0.
    launch: Option<usize>,
}

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(word) => Ok(Self(word)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(serde::de::Error::custom("expected a string")),
        }
    }
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(word) => Ok(Self(vec![word])),
            list => serde_json::from_value(list)
                .map(Self)
                .map_err(|_| serde::de::Error::custom("expected a list of strings")),
        }
    }
}

pub fn items(list: &Option<Words>) -> &[String] {
    list.as_ref().map_or(&[], |it| &it.0)
}

/// The error names the argument.
pub fn parsed<T: FromStr<Err: Display>>(name: &str, word: &Option<Word>) -> Result<Option<T>> {
    word.as_ref().map(|it| parse(name, &it.0)).transpose()
}

fn parse<T: FromStr<Err: Display>>(name: &str, word: &str) -> Result<T> {
    word.parse()
        .map_err(|problem| anyhow!("{name} cannot be {word:?}: {problem}"))
}

impl Launch {
    /// As the command line would have them, but for `build`.
    pub fn options(&self) -> Result<Options> {
        let arguments = items(&self.argument).iter().map(|it| parse("argument", it));
        let flags = items(&self.build_flag)
            .iter()
            .map(|it| build_flags::checked(it));
        let gpu = self.gpu.as_deref().map(parse_gpu).transpose();
        let assumed = Assumed {
            opcodes: items(&self.opcode).into(),
            block_size: parsed("block_size", &self.block_size)?,
            grid_size: parsed("grid_size", &self.grid_size)?,
            gpu: gpu.map_err(|problem| anyhow!("gpu: {problem}"))?,
            dynamic_shared: self.dynamic_shared,
            arch: parsed("arch", &self.arch)?,
            arguments: arguments.collect::<Result<_>>()?,
            build_flags: flags.collect::<Result<_>>()?,
            ..Assumed::default()
        };
        Ok(Options {
            kernel: self.kernel.clone(),
            assumed,
            ..Options::default()
        })
    }
}

impl Profiles {
    pub fn add_to(&self, options: &mut Options) -> Result<()> {
        for path in items(&self.profile).iter().map(PathBuf::from) {
            confinement::check(&path)?;
            options.profiles.push(path);
        }
        options.no_discovery = self.no_discovery.unwrap_or(false);
        options.launch = self.launch;
        Ok(())
    }
}
