//! The `.hatchet` files of Proton, Triton's profiler: a tree of scopes with kernels at its ends,
//! and then the devices.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use base::Arch;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::json::Stream;
use super::tally::{Device, Launches, Setup, Tally};
use crate::{Format, Origin, Profile};

pub const FORMAT: Format = Format {
    id: "proton",
    title: "Proton profile",
    origin: Origin::MeasuredLaunch,
};

const IF_EMPTY: &str = "Launch the kernels between proton.start() and proton.finalize().";
/// Scopes can follow Python's call stack, which ends at 1,000 frames.
const MAX_DEPTH: usize = 4000;
const MAX_NODES: usize = 1_000_000;
/// Proton's own work stands under these: the kernels that a `launch_metadata` function runs to
/// count flops, and those that copy its results.
const OWN_SCOPES: [&str; 2] = ["__proton_launch_metadata", "<metric>"];

#[derive(Default)]
struct Node {
    name: String,
    metrics: Metrics,
    /// How many kernels had been found when it was opened.
    earlier_kernels: usize,
    /// Whether the reader is among its children.
    is_in_children: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a frame")]
struct Frame {
    name: String,
}

/// The capitalised names are those of Triton 3.0.
#[derive(Default, Deserialize)]
#[serde(expecting = "metrics")]
struct Metrics {
    #[serde(alias = "Count")]
    count: Option<f64>,
    #[serde(rename = "time (ns)", alias = "Time (ns)")]
    time_ns: Option<f64>,
    #[serde(alias = "DeviceId")]
    device_id: Option<Value>,
    #[serde(alias = "DeviceType")]
    device_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a device")]
struct DeviceProperties {
    arch: Option<Value>,
    num_sms: Option<u32>,
}

pub fn recognises(start: &[u8]) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let first_key =
            r#""children"\s*:\s*\[|"frame"\s*:\s*\{\s*"(?:name|type)"|"metrics"\s*:\s*\{"#;
        Regex::new(&format!(r"^\[\s*\{{\s*(?:{first_key})")).unwrap()
    });
    START.is_match(start)
}

pub fn read(stream: &mut Stream<impl Read>) -> Result<Profile> {
    let mut tally = Tally::default();
    stream.expect(b'[')?;
    for node in read_kernels(stream)? {
        add_kernel(&node, &mut tally)?;
    }
    while stream.has_item(b']')? {
        let mut by_type: BTreeMap<String, BTreeMap<u32, DeviceProperties>> = stream.value()?;
        ensure!(!by_type.contains_key("HIP"), super::amd_refusal());
        for (id, device) in by_type.remove("CUDA").unwrap_or_default() {
            let arch = device.arch.as_ref().and_then(number).map(Arch::new);
            tally.devices.insert(
                id,
                Device {
                    name: None,
                    arch,
                    sm_count: device.num_sms,
                },
            );
        }
    }
    Ok(tally.finish(FORMAT, IF_EMPTY))
}

/// Without recursion, since the tree can be deeper than serde allows.
fn read_kernels(stream: &mut Stream<impl Read>) -> Result<Vec<Node>> {
    let mut kernels = Vec::new();
    stream.expect(b'{')?;
    let mut path = vec![Node::default()];
    while let Some(mut node) = path.pop() {
        ensure!(
            path.len() < MAX_DEPTH,
            "its scopes are nested deeper than the limit of 4,000"
        );
        if node.is_in_children && stream.has_item(b']')? {
            stream.expect(b'{')?;
            let child = Node {
                earlier_kernels: kernels.len(),
                ..Node::default()
            };
            path.extend([node, child]);
            continue;
        }
        node.is_in_children = false;
        match stream.key()?.as_deref() {
            Some("children") => {
                stream.expect(b'[')?;
                node.is_in_children = true;
            }
            Some("frame") => node.name = stream.value::<Frame>()?.name,
            Some("metrics") => node.metrics = stream.value()?,
            Some(_) => stream.skip_value()?,
            None if path.is_empty() => break,
            None => {
                close(node, &mut kernels)?;
                continue;
            }
        }
        path.push(node);
    }
    Ok(kernels)
}

/// A node's name may follow its children, so only now is it known what they are.
fn close(node: Node, kernels: &mut Vec<Node>) -> Result<()> {
    let metrics = &node.metrics;
    ensure!(
        metrics.device_type.as_deref() != Some("HIP"),
        super::amd_refusal()
    );
    ensure!(
        kernels.len() < MAX_NODES,
        "it has more than the limit of a million kernels in scopes"
    );
    let is_timed = metrics.count.is_some_and(|calls| calls >= 1.0) && metrics.time_ns.is_some();
    if OWN_SCOPES.iter().any(|scope| node.name.starts_with(scope)) {
        kernels.truncate(node.earlier_kernels);
    } else if is_timed && kernels.len() == node.earlier_kernels {
        kernels.push(node);
    }
    Ok(())
}

fn add_kernel(Node { name, metrics, .. }: &Node, tally: &mut Tally) -> Result<()> {
    let calls = metrics.count.unwrap_or_default();
    let time_ns = metrics.time_ns.unwrap_or_default();
    let setup = Setup {
        device: metrics.device_id.as_ref().and_then(number).unwrap_or(0),
        ..Setup::default()
    };
    let kernel = tally.kernel(name)?;
    tally.add(
        kernel,
        setup,
        Launches::several(calls as u64, time_ns.round() as u64),
    )
}

/// Some versions write it in quotes.
fn number(value: &Value) -> Option<u32> {
    value
        .as_str()
        .map_or_else(|| value.as_u64()?.try_into().ok(), |text| text.parse().ok())
}
