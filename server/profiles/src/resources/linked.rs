//! The figures of linked code: from nvlink or the driver's linker, and from
//! `cuobjdump --dump-resource-usage`.

use std::collections::VecDeque;
use std::sync::LazyLock;

use base::Arch;
use regex::Regex;
use rustc_hash::FxHashMap;

use super::remarks::Remarks;
use super::{Build, INTERLEAVED, ITEMS, QUOTE, SYMBOL, amount};
use crate::{Facts, Format, KernelRecord, Profile, ResourceFacts};

pub const NVLINK: Format = Format::of_log("nvlink", "nvlink or driver link log");
pub const CUOBJDUMP: Format = Format::of_log("cuobjdump", "cuobjdump resource usage");

/// From sm_90 on, linked code counts the block's reserved shared memory as its own. ptxas and
/// profilers do not.
const RESERVED_SHARED_BYTES: u64 = 1024;
/// From sm_90 on, constant bank 0 is at least this large. Before, only long parameter lists make it
/// so.
const SM_90_CONSTANT_BYTES: u64 = 528;

static LINK_USAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"used\s+[0-9]+\s+registers,[[:print:]\t]{0,40}\s[0-9]+\s+stack,").unwrap()
});
static LINK_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(r"Function\s+properties\s+for\s+{QUOTE}(?<name>{SYMBOL}){QUOTE}:?");
    let usage = format!(r"used\s+(?<registers>[0-9]+)\s+registers(?<items>{ITEMS})");
    Regex::new(&format!(
        r"(?:{name}|{usage})(?:\s*\(target:\s*(?<arch>sm_[0-9]+[a-z]?)\))?"
    ))
    .unwrap()
});
static DUMP_USAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"REG:[0-9]+\s+STACK:(?:[0-9]+|UNKNOWN)\s+SHARED:[0-9]+\s+LOCAL").unwrap()
});
static DUMP_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let usage =
        r"REG:(?<registers>[0-9]+)\s+STACK:(?<stack>[0-9]+|UNKNOWN)\s+SHARED:(?<shared>[0-9]+)";
    // Only kernels have constant bank 0, which holds their parameters.
    let constants = r"\s+LOCAL:[0-9]+(?:\s+CONSTANT\[[1-9][0-9]*\]:[0-9]+)*\s+CONSTANT\[0\]:(?<constants>[0-9]+)";
    let function = format!(r"Function\s+(?<name>{SYMBOL}):\s+{usage}{constants}");
    Regex::new(&format!(r"arch\s+=\s+(?<arch>sm_[0-9]+[a-z]?)|{function}")).unwrap()
});

pub fn recognises_link_log(text: &str) -> bool {
    LINK_USAGE.is_match(text)
}

pub fn read_link_log(text: &str) -> Profile {
    // A link for one architecture does not name it, but the compilation above it does.
    let compiled = super::ptxas::read(text).kernels;
    let only_arch = compiled.first().and_then(|first| first.arch);
    let only_arch =
        only_arch.filter(|&arch| compiled.iter().all(|kernel| kernel.arch == Some(arch)));
    let mut open = FxHashMap::<_, (VecDeque<&str>, bool)>::default();
    let mut builds = Vec::new();
    let mut remarks = Remarks::new(text);
    for message in LINK_MESSAGE.captures_iter(text) {
        let part = |name| message.name(name).map(|part| part.as_str());
        let arch = part("arch").and_then(Arch::from_name).or(only_arch);
        let (names, mixed) = open.entry(arch).or_default();
        let Some(items) = part("items") else {
            *mixed = !names.is_empty();
            names.extend(part("name"));
            continue;
        };
        let Some(name) = names.pop_front() else {
            continue;
        };
        let facts = Facts {
            resources: ResourceFacts {
                registers: part("registers").and_then(|registers| registers.parse().ok()),
                barriers: amount(items, "barriers").and_then(|barriers| barriers.try_into().ok()),
                stack_bytes: amount(items, "stack"),
                shared_bytes: amount(items, "smem"),
                ..ResourceFacts::default()
            },
            ..Facts::default()
        };
        let mut build = linked(name, arch, facts, amount(items, "cmem[0]"));
        if *mixed {
            build.notes.push(INTERLEAVED.into());
        }
        remarks.apply(&mut build, message.get_match().start());
        builds.push(Build {
            record: build,
            origin: 0,
        });
    }
    super::last_builds(NVLINK, builds)
}

pub fn recognises_dump(text: &str) -> bool {
    DUMP_USAGE.is_match(text)
}

pub fn read_dump(text: &str) -> Profile {
    let mut arch = None;
    let builds = DUMP_MESSAGE.captures_iter(text).filter_map(|message| {
        let part = |name| message.name(name).map(|part| part.as_str());
        let size = |name| part(name)?.parse::<u64>().ok();
        arch = part("arch").and_then(Arch::from_name).or(arch);
        let registers = part("registers")?.parse().ok();
        let facts = Facts {
            resources: ResourceFacts {
                registers,
                unknown_stack: size("stack").is_none(),
                stack_bytes: size("stack"),
                shared_bytes: size("shared"),
                ..ResourceFacts::default()
            },
            ..Facts::default()
        };
        Some(linked(part("name")?, arch, facts, size("constants")))
    });
    // A dump lists each compiled file once.
    let builds = builds
        .zip(0..)
        .map(|(record, origin)| Build { record, origin });
    super::last_builds(CUOBJDUMP, builds.collect())
}

fn linked(
    name: &str,
    arch: Option<Arch>,
    mut facts: Facts,
    constant_bytes: Option<u64>,
) -> KernelRecord {
    let mut notes = Vec::new();
    if let Some(own) = facts
        .resources
        .shared_bytes
        .and_then(|bytes| bytes.checked_sub(RESERVED_SHARED_BYTES))
    {
        match arch.map(|arch| arch.number) {
            Some(90..) => {
                facts.resources.shared_bytes = Some(own);
                notes.push("Shared memory is without the 1 KiB that linking reserves from sm_90 on.".into());
            }
            None if constant_bytes >= Some(SM_90_CONSTANT_BYTES) => notes.push(
                "The log names no architecture. From sm_90 on, its shared memory includes a reserved 1 KiB.".into(),
            ),
            _ => {}
        }
    }
    KernelRecord {
        name: name.into(),
        arch,
        facts,
        notes,
        ..KernelRecord::default()
    }
}
