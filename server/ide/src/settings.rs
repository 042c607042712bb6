//! What the user can set, in an editor or with flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use analysis::kernel::{Argument, Assumptions, BlockShape, GridShape};
use analysis::selection::{BuildChoice, CodeChoice};
use base::Arch;
use model::gpu::{Gpu, GpuError};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use workspace::cuda;

/// Most lines of a kernel cost less, and their hints would drown those that matter.
const QUIET_SHARE: f64 = 0.02;

const BUILD_TIME_LIMIT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// Paths or globs. They replace discovery.
    pub profiles: Vec<String>,
    pub discovery: bool,
    pub hints: Hints,
    #[serde(deserialize_with = "block_size")]
    pub block_size: Option<BlockShape>,
    #[serde(deserialize_with = "grid_size")]
    pub grid_size: Option<GridShape>,
    pub dynamic_shared: Option<u64>,
    /// The one to estimate for.
    #[serde(deserialize_with = "gpu")]
    pub gpu: Option<Gpu>,
    #[serde(deserialize_with = "arch")]
    pub arch: Option<Arch>,
    /// Those that a simulator's fork has added.
    pub opcodes: Vec<String>,
    pub ptxas: Ptxas,
    pub build: Build,
    /// From the command line, for each kernel that has such a parameter.
    #[serde(skip)]
    pub arguments: Vec<Argument>,
    /// Chosen in the editor, by a kernel's symbol. They come before `block_size`.
    #[serde(skip)]
    pub kernel_blocks: BTreeMap<Arc<str>, BlockShape>,
    /// The JSON that all this was read from, without its mistakes.
    #[serde(skip)]
    pub accepted: Value,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    pub latency: bool,
    pub dram: bool,
    pub bank_conflicts: bool,
    pub coalescing: bool,
    pub divergence: bool,
    pub predictions: bool,
    /// Times, limits and shares from the code alone.
    pub estimates: bool,
    pub source: bool,
    /// On every line. Without it they show only where a kernel spills.
    pub live_registers: bool,
    /// From 0 to 1. A line below it has a hint only if it has a finding.
    pub min_share: f64,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct Ptxas {
    pub enabled: bool,
    pub path: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Build {
    /// It runs the project's commands, so only the user may turn it on.
    pub enabled: bool,
    /// Absolute paths. It is on for the files in these alone, where one server has several
    /// projects.
    pub folders: Vec<PathBuf>,
    #[serde(deserialize_with = "arch")]
    pub arch: Option<Arch>,
    pub compile_commands: Option<String>,
    /// These two are for a file that no `compile_commands.json` lists.
    pub nvcc: Option<String>,
    pub flags: Vec<String>,
    /// In seconds.
    pub timeout: Option<u32>,
}

impl Settings {
    /// `absolute` resolves a path that a setting gives.
    pub fn code_choice(&self, absolute: impl Fn(&Path) -> PathBuf) -> CodeChoice {
        let architecture = self.build.arch.or(self.wanted_arch());
        let path =
            |setting: &Option<String>| setting.as_ref().map(|path| absolute(Path::new(path)));
        let build = BuildChoice {
            database: path(&self.build.compile_commands),
            counterpart: None,
            nvcc: path(&self.build.nvcc),
            flags: self.build.flags.clone(),
            architecture,
            time_limit: self.build.timeout.map_or(BUILD_TIME_LIMIT, |seconds| {
                Duration::from_secs(seconds.into())
            }),
        };
        CodeChoice {
            searches: self.discovery,
            architecture,
            build: (self.build.enabled || !self.build.folders.is_empty()).then_some(build),
        }
    }

    /// A setting with a mistake keeps the value that it has in `self`, and spoils no other. Gives
    /// the mistakes too.
    pub fn updated(&self, value: &Value) -> (Self, Vec<String>) {
        let mut accepted = json!({});
        let mut mistakes = Vec::new();
        let earlier = leaves(&self.accepted, &[]);
        for (path, leaf) in leaves(value, &[]) {
            let good = match Self::deserialize(with_leaf(json!({}), &path, leaf)) {
                Ok(_) => Some(leaf),
                Err(error) => {
                    mistakes.push(format!(
                        "{}: {error}",
                        if path.is_empty() {
                            "ptx-lsp".into()
                        } else {
                            path.join(".")
                        }
                    ));
                    earlier
                        .iter()
                        .find(|(known, _)| *known == path)
                        .map(|(_, leaf)| *leaf)
                }
            };
            if let Some(leaf) = good {
                accepted = with_leaf(accepted, &path, leaf);
            }
        }
        (
            Self {
                accepted: accepted.clone(),
                kernel_blocks: self.kernel_blocks.clone(),
                ..Self::deserialize(accepted).unwrap_or_default()
            },
            mistakes,
        )
    }

    /// For machine code, whose parameters have no names.
    pub fn arguments_by_index(&self) -> BTreeMap<usize, i64> {
        let by_index = |it: &Argument| Some((it.parameter.parse().ok()?, it.value));
        self.arguments.iter().filter_map(by_index).collect()
    }

    /// What code is built for.
    fn wanted_arch(&self) -> Option<Arch> {
        self.arch.or(self.gpu.as_ref().map(|gpu| gpu.arch))
    }

    pub fn accepts_opcode(&self, opcode: &str) -> bool {
        self.opcodes
            .iter()
            .any(|name| name.split('.').next() == Some(opcode))
    }

    pub fn ptxas_options(&self) -> cuda::Options {
        cuda::Options {
            path: self.ptxas.path.as_ref().map(PathBuf::from),
            arch: self.wanted_arch(),
            flags: Vec::new(),
        }
    }

    pub fn assumptions(&self) -> Assumptions {
        Assumptions {
            own: Vec::new(),
            block: self.block_size,
            dynamic_shared_bytes: self.dynamic_shared,
            arch: self.arch,
            gpu_arch: self.gpu.as_ref().map(|gpu| gpu.arch),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            profiles: Vec::new(),
            discovery: true,
            hints: Hints::default(),
            block_size: None,
            grid_size: None,
            dynamic_shared: None,
            gpu: None,
            arch: None,
            opcodes: Vec::new(),
            ptxas: Ptxas::default(),
            build: Build::default(),
            arguments: Vec::new(),
            kernel_blocks: BTreeMap::new(),
            accepted: Value::Null,
        }
    }
}

impl Hints {
    /// For output that has no room to save.
    pub fn all() -> Self {
        Self {
            min_share: 0.0,
            ..Self::default()
        }
    }
}

impl Default for Hints {
    fn default() -> Self {
        let [
            latency,
            dram,
            bank_conflicts,
            coalescing,
            divergence,
            predictions,
            source,
        ] = [true; 7];
        Self {
            latency,
            dram,
            bank_conflicts,
            coalescing,
            divergence,
            predictions,
            source,
            estimates: true,
            live_registers: false,
            min_share: QUIET_SHARE,
        }
    }
}

impl Default for Ptxas {
    fn default() -> Self {
        Self {
            enabled: true,
            path: None,
        }
    }
}

/// The values that are set, with their keys. Editors write an unset one as null, as `""` or, from
/// Lua, as `[]`.
fn leaves<'a>(value: &'a Value, path: &[&'a str]) -> Vec<(Vec<&'a str>, &'a Value)> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, it)| leaves(it, &[path, &[key]].concat()))
            .collect(),
        _ if value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty) => {
            Vec::new()
        }
        _ => vec![(path.to_vec(), value)],
    }
}

fn with_leaf(mut tree: Value, path: &[&str], leaf: &Value) -> Value {
    *path.iter().fold(&mut tree, |branch, key| &mut branch[key]) = leaf.clone();
    tree
}

fn block_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<BlockShape>, D::Error> {
    text_or_number(deserializer)?
        .parse()
        .map(Some)
        .map_err(D::Error::custom)
}

fn grid_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<GridShape>, D::Error> {
    let text = text_or_number(deserializer)?;
    text.parse().map(Some).map_err(D::Error::custom)
}

/// Reads `--gpu` and the setting.
pub fn parse_gpu(text: &str) -> Result<Gpu, String> {
    const EXAMPLE: &str = "arch=sm_86,sms=68,mhz=1440,gbps=760,l2=5242880";
    Gpu::parse(text).map_err(|error| match error {
        GpuError::UnknownName => {
            format!("`ptx-lsp gpus` lists the known GPUs. Describe any other as in {EXAMPLE}")
        }
        GpuError::BadPart(part) => format!("{part}: expected a figure above 0, as in {EXAMPLE}"),
        GpuError::MissingKey(key) => format!("{key} is missing, as in {EXAMPLE}"),
        GpuError::UnknownArchitecture(arch) => format!("there is no model of {arch}"),
    })
}

fn gpu<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Gpu>, D::Error> {
    let text = text_or_number(deserializer)?;
    parse_gpu(&text).map(Some).map_err(D::Error::custom)
}

fn arch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Arch>, D::Error> {
    text_or_number(deserializer)?
        .parse::<Arch>()
        .map(Some)
        .map_err(D::Error::custom)
}

fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Value::deserialize(deserializer).map(|value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(value: Value) -> (Settings, Vec<String>) {
        Settings::default().updated(&value)
    }

    #[test]
    fn unset_and_unknown_values_are_passed_over() {
        let unset = json!({"blockSize": null, "arch": "", "hints": [], "ptxas": {"path": ""}, "heat": true});
        let (settings, mistakes) = read(unset);
        assert_eq!(
            (
                Settings {
                    accepted: Value::Null,
                    ..settings
                },
                mistakes
            ),
            (Settings::default(), Vec::new())
        );
    }

    #[test]
    fn a_block_size_is_a_number_or_a_shape() {
        let block = |value| read(json!({"blockSize": value})).0.block_size.unwrap().0;
        assert_eq!(
            (block(json!(256)), block(json!("16x16"))),
            ([256, 1, 1], [16, 16, 1])
        );
    }

    #[test]
    fn a_mistake_spoils_only_its_own_setting_which_keeps_its_last_good_value() {
        let (good, _) = read(json!({"blockSize": 128, "arch": "sm_80"}));
        let (settings, mistakes) =
            good.updated(&json!({"blockSize": "64x64", "ptxas": {"enabled": false, "path": 7}}));
        assert_eq!(
            (settings.block_size, settings.ptxas.enabled, settings.arch),
            (good.block_size, false, None)
        );
        assert_eq!(
            mistakes[0],
            "blockSize: expected 1 to 1024 threads, as in 256, 16x16 or 8x8x4"
        );
        assert!(
            mistakes[1].starts_with("ptxas.path: invalid type"),
            "{mistakes:?}"
        );
    }
}
