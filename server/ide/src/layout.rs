//! Which instruction stands on each line of a listing. It is saved beside the listing, so that a
//! later server needs neither nvdisasm nor to read the text.

use std::sync::Arc;

use base::{Line, SourceChain, SourceFile};
use profiles::listing::{fingerprint, functions};
use profiles::{KernelRecord, MachineCode};
use rustc_hash::FxHashMap;
use sass::cubin::CodeAddress;
use serde::{Deserialize, Serialize};

use crate::instructions::ListedKernel;

#[derive(Default, Serialize, Deserialize)]
pub struct Layout {
    /// As it was written.
    pub text: String,
    pub name_line: Line,
    /// The kernel first.
    functions: Vec<ListedFunction>,
    files: Vec<File>,
    /// A cubin from before CUDA 13 does not list its spills, but ptxas printed them.
    spill_store_bytes: Option<u64>,
    spill_load_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct ListedFunction {
    name: String,
    fingerprint: String,
    instructions: Vec<ListedInstruction>,
}

#[derive(Serialize, Deserialize)]
struct ListedInstruction {
    offset: u32,
    line: Line,
    /// With indexes into the files.
    source: Vec<(usize, Line)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct File {
    path: String,
    modified: Option<u64>,
    size: Option<u64>,
}

impl Layout {
    pub fn new(kernel: &ListedKernel) -> Self {
        let resources = &kernel.machine.record.facts.resources;
        let mut layout = Self {
            text: kernel.listing.text.clone(),
            name_line: kernel.listing.name_line,
            spill_store_bytes: resources.spill_store_bytes,
            spill_load_bytes: resources.spill_load_bytes,
            ..Self::default()
        };
        let code = &kernel.machine.code;
        for function in functions(code) {
            let mut instructions = Vec::new();
            for listed in &kernel.listing.instructions {
                if listed.place.section() == function.place.section() {
                    let frames = listed.source.iter();
                    instructions.push(ListedInstruction {
                        offset: listed.place.offset(),
                        line: listed.line,
                        source: frames
                            .map(|(it, line)| (layout.add_file(it), *line))
                            .collect(),
                    });
                }
            }
            layout.functions.push(ListedFunction {
                name: function.name.to_string(),
                fingerprint: fingerprint(code, function),
                instructions,
            });
        }
        layout
    }

    /// Whether a record has the very code that is listed.
    pub fn is_of(&self, record: &KernelRecord) -> bool {
        let (Some(kernel), Some(code)) = (self.functions.first(), &record.code) else {
            return false;
        };
        *code.function().name == kernel.name
            && fingerprint(code, code.function()) == kernel.fingerprint
    }

    /// A function that the kernel calls may have changed alone, and then has no lines.
    pub fn lines_by_place(&self, code: &MachineCode) -> FxHashMap<CodeAddress, Line> {
        let mut lines = FxHashMap::default();
        for function in functions(code) {
            let print = fingerprint(code, function);
            let is_same =
                |it: &&ListedFunction| it.name == *function.name && it.fingerprint == print;
            let listed = self.functions.iter().filter(is_same);
            for instruction in listed.flat_map(|it| &it.instructions) {
                let bytes = i64::from(instruction.offset) - i64::from(function.place.offset());
                if let Some(place) = function.place.plus(bytes) {
                    lines.insert(place, instruction.line);
                }
            }
        }
        lines
    }

    /// For an offset in the kernel itself.
    pub fn line_at(&self, offset: u64) -> Option<Line> {
        let mut instructions = self.functions.first()?.instructions.iter();
        Some(instructions.find(|it| u64::from(it.offset) == offset)?.line)
    }

    /// The instructions that have a source, in order.
    pub fn sources(&self) -> impl Iterator<Item = (Line, SourceChain)> {
        let recorded = |file: &File| {
            Arc::new(SourceFile {
                path: file.path.clone(),
                modified: file.modified,
                size: file.size,
            })
        };
        let files: Vec<_> = self.files.iter().map(recorded).collect();
        let instructions = self.functions.iter().flat_map(|it| &it.instructions);
        instructions
            .filter(|instruction| !instruction.source.is_empty())
            .map(move |instruction| {
                let frame = |&(file, line): &(usize, Line)| Some((files.get(file)?.clone(), line));
                let chain = instruction.source.iter().filter_map(frame).collect();
                (instruction.line, chain)
            })
    }

    pub fn add_spills(&self, record: &mut KernelRecord) {
        let resources = &mut record.facts.resources;
        resources.spill_store_bytes = resources.spill_store_bytes.or(self.spill_store_bytes);
        resources.spill_load_bytes = resources.spill_load_bytes.or(self.spill_load_bytes);
    }

    fn add_file(&mut self, recorded: &SourceFile) -> usize {
        let file = File {
            path: recorded.path.clone(),
            modified: recorded.modified,
            size: recorded.size,
        };
        if let Some(index) = self.files.iter().position(|known| *known == file) {
            return index;
        }
        self.files.push(file);
        self.files.len() - 1
    }
}
