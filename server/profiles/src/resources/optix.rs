//! What OptiX logs of each program as it compiles a module.

use std::sync::LazyLock;

use regex::Regex;

use super::{Build, SYMBOL};
use crate::{Format, KernelRecord, Profile};

pub const FORMAT: Format = Format::of_log("optix", "OptiX compile log");

static TELLING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"direct\s+stack\s+size\s+\(bytes\)\s*:\s*[0-9]").unwrap());
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(r"Function\s+properties\s+for\s+(?<name>{SYMBOL})");
    let size = r"(?:direct|continuation)\s+(?<size>stack|spills)(?:\s+size)?\s+\(bytes\)";
    Regex::new(&format!(
        r"{name}|(?:register\s+count|{size})\s*:\s*(?<value>[0-9]+)"
    ))
    .unwrap()
});
/// OptiX adds the payload type and the module's hash to the name that the PTX has.
static ADDED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:_+ptID_?[0-9]+)?_+0x[0-9a-f]+(?:_ss_[0-9]+)?$").unwrap());

#[derive(Default)]
struct Program<'a> {
    name: &'a str,
    registers: Option<u32>,
    /// Like the spills, the direct ones and those that outlive a trace together.
    stack_bytes: Option<u64>,
    spill_bytes: Option<u64>,
}

pub fn recognises(text: &str) -> bool {
    TELLING.is_match(text)
}

pub fn read(text: &str) -> Profile {
    let mut programs = Vec::<Program>::new();
    for message in MESSAGE.captures_iter(text) {
        let part = |name| message.name(name).map(|part| part.as_str());
        if let Some(name) = part("name") {
            programs.push(Program {
                name,
                ..Program::default()
            });
        }
        let value = part("value").and_then(|value| value.parse::<u32>().ok());
        let Some((program, value)) = programs.last_mut().zip(value) else {
            continue;
        };
        match part("size") {
            Some("stack") => *program.stack_bytes.get_or_insert(0) += u64::from(value),
            Some(_) => *program.spill_bytes.get_or_insert(0) += u64::from(value),
            None => program.registers = Some(value),
        }
    }
    // ptxas announces its functions in the same words.
    programs.retain(|program| program.registers.is_some());
    // Modules and payload types may each have a program of one name.
    let builds = programs.iter().zip(0..).map(|(program, origin)| Build {
        record: program.record(),
        origin,
    });
    super::last_builds(FORMAT, builds.collect())
}

impl Program<'_> {
    fn record(&self) -> KernelRecord {
        let mut record = KernelRecord {
            name: ADDED.replace(self.name, "").into(),
            ..KernelRecord::default()
        };
        let resources = &mut record.facts.resources;
        resources.registers = self.registers;
        resources.stack_bytes = self.stack_bytes;
        resources.spill_store_bytes = self.spill_bytes;
        record
    }
}
