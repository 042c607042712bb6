//! The JSON file that Triton writes beside each `.ptx` in its cache.

use anyhow::{Context, Result, ensure};
use base::Arch;
use serde::Deserialize;
use serde_json::Value;

use crate::{Facts, Format, KernelRecord, LaunchFacts, Profile, ResourceFacts};

pub const FORMAT: Format = Format::of_log("triton", "Triton metadata");

#[derive(Deserialize)]
struct Metadata {
    name: String,
    num_warps: u32,
    /// Triton asks for all of its shared memory at launch.
    shared: u64,
    /// An object with `backend` and `arch`, or in Triton 2 a pair of them.
    #[serde(default)]
    target: Value,
}

pub fn recognises(text: &str) -> bool {
    metadata(text).is_some()
}

pub fn read(text: &str) -> Result<Profile> {
    let Metadata {
        name,
        num_warps,
        shared,
        target,
    } = metadata(text).context("it is not Triton's metadata")?;
    let backend = target
        .get("backend")
        .or(target.get(0))
        .and_then(Value::as_str)
        .unwrap_or("cuda");
    ensure!(backend == "cuda", "its kernel was not compiled for CUDA");
    let arch = target
        .get("arch")
        .or(target.get(1))
        .and_then(Value::as_u64)
        .and_then(|number| Some(Arch::new(number.try_into().ok()?)));
    let block_size = num_warps.checked_mul(32).filter(|&threads| threads > 0);
    let block_shape = block_size.map(|threads| [threads, 1, 1]);
    let facts = Facts {
        resources: ResourceFacts {
            dynamic_shared_bytes: Some(shared),
            ..ResourceFacts::default()
        },
        launch: LaunchFacts {
            block_size,
            block_shape,
            ..LaunchFacts::default()
        },
        ..Facts::default()
    };
    Ok(Profile {
        kernels: vec![KernelRecord {
            name,
            arch,
            facts,
            ..KernelRecord::default()
        }],
        ..Profile::new(FORMAT)
    })
}

/// The object that starts a line, if the text has its telling key.
fn metadata(text: &str) -> Option<Metadata> {
    let key = memchr::memmem::find(text.as_bytes(), b"\"num_warps\"")?;
    let start = text[..key].rfind("\n{").unwrap_or(0);
    let metadata: Metadata = serde_json::Deserializer::from_str(&text[start..])
        .into_iter()
        .next()?
        .ok()?;
    (!metadata.name.is_empty()).then_some(metadata)
}
