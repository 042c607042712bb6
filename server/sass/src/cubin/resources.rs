//! What a cubin says that each of its kernels needs. No line table is read, so this is quick.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use base::Arch;
use regex::bytes::Regex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::elf::Elf;
use super::info::{self, Attribute};
use super::{DEBUG_REGISTERS, FIRST_DECODED_SM, Function, Instruction, Memory, Operation};

/// From sm_90 on, linking adds it to a kernel's shared memory. ptxas and profilers do not count it.
const RESERVED_SHARED_BYTES: u64 = 1024;
/// ptxas 13.2 lists spills and 12.4 does not.
const FIRST_RELEASE_KNOWN_TO_LIST_SPILLS: (u32, u32) = (13, 2);

/// What the linker writes for the stack of a recursive kernel.
const OPEN_STACK: u32 = u32::MAX;

#[derive(Debug, Clone, PartialEq)]
pub struct Resources {
    pub name: String,
    pub arch: Arch,
    pub registers: Option<u32>,
    pub shared_bytes: u64,
    pub stack_bytes: Option<u64>,
    /// Recursion leaves its stack open.
    pub has_open_stack: bool,
    pub code_hash: u64,
    /// The bytes stored and loaded. `None` where spills cannot be told from local arrays.
    pub spills: Option<(u64, u64)>,
    pub barriers: u32,
    pub required_block: Option<[u32; 3]>,
    pub largest_block: Option<[u32; 3]>,
    pub is_debug_build: bool,
    /// It calls functions that a linker has yet to add.
    pub is_unlinked: bool,
}

pub fn kernels(bytes: &[u8]) -> Result<Vec<Resources>> {
    let elf = Elf::parse(bytes)?;
    let functions = elf.functions()?;
    let module = Module::new(&elf, &functions);
    let mut kernels = Vec::new();
    let mut code_bytes = 0;
    for kernel in functions.iter().filter(|function| function.is_kernel) {
        let code = elf
            .file_range(kernel.place)
            .map_or(&[][..], |range| &bytes[range]);
        code_bytes += code.len();
        ensure!(code_bytes <= bytes.len(), "its sections overlap");
        kernels.push(module.record(kernel, code));
    }
    Ok(kernels)
}

struct Module<'a> {
    elf: &'a Elf<'a>,
    /// By symbol.
    registers: FxHashMap<u32, u32>,
    frames: FxHashMap<u32, u32>,
    stacks: FxHashMap<u32, u32>,
    /// By kernel, the largest frame among the functions that ptxas has appended to it.
    appended_frames: FxHashMap<String, u32>,
    arch: Arch,
    lists_spills: bool,
}

impl<'a> Module<'a> {
    fn new(elf: &'a Elf<'a>, functions: &[Function]) -> Self {
        let by_symbol =
            |attribute| info::pairs(elf.data(".nv.info"), attribute).collect::<FxHashMap<_, _>>();
        let frames = by_symbol(Attribute::FRAME_BYTES);
        let mut appended_frames = FxHashMap::<String, u32>::default();
        for function in functions {
            // They are named `$kernel$function`.
            let owner = function
                .name
                .strip_prefix('$')
                .and_then(|name| name.split_once('$'));
            if let Some(((kernel, _), &frame)) = owner.zip(frames.get(&function.symbol)) {
                let largest = appended_frames.entry(kernel.into()).or_default();
                *largest = frame.max(*largest);
            }
        }
        let lists_any = || {
            functions
                .iter()
                .any(|function| elf.spills(function).next().is_some())
        };
        Self {
            elf,
            registers: by_symbol(Attribute::REGISTERS),
            frames,
            stacks: by_symbol(Attribute::STACK_BYTES),
            appended_frames,
            arch: elf.arch(),
            lists_spills: release(elf) >= Some(FIRST_RELEASE_KNOWN_TO_LIST_SPILLS) || lists_any(),
        }
    }

    fn record(&self, kernel: &Function, code: &[u8]) -> Resources {
        let info = self.elf.data(&format!(".nv.info.{}", kernel.name));
        let (flags, section_info) = self.elf.flags_and_info(kernel.place);
        let required = shape(info, Attribute::REQUIRED_THREADS);
        let most = shape(info, Attribute::MAX_THREADS);
        let listed_barriers =
            info::values(info, Attribute::BARRIERS).find_map(|value| value.first().copied());
        let frame = self.frames.get(&kernel.symbol).copied();
        let spills = self.spill_bytes(kernel, code, frame);
        let calls_out =
            self.elf.is_relocatable() && self.operations(code).any(|it| it == Operation::Call);
        let stack = self.stacks.get(&kernel.symbol).copied().max(frame);
        // Without a linker, a recursive kernel's stack leaves out the recursive function.
        let unknown_stack =
            stack == Some(OPEN_STACK) || self.appended_frames.get(&*kernel.name).copied() > stack;
        let is_stack_known = !(unknown_stack || calls_out && stack == Some(0));
        Resources {
            name: kernel.name.to_string(),
            arch: self.arch,
            // Cubins of CUDA 10 have only the section's field.
            registers: self
                .registers
                .get(&kernel.symbol)
                .copied()
                .or(Some(section_info >> 24).filter(|&it| it > 0)),
            shared_bytes: self.shared_bytes(kernel),
            stack_bytes: if is_stack_known {
                stack.map(u64::from)
            } else {
                None
            },
            has_open_stack: unknown_stack,
            code_hash: FxBuildHasher.hash_one(code),
            spills,
            barriers: listed_barriers.map_or((flags >> 20 & 0x1F) as u32, u32::from),
            required_block: required,
            largest_block: most,
            is_debug_build: self.elf.section(DEBUG_REGISTERS).is_some(),
            is_unlinked: calls_out,
        }
    }

    fn shared_bytes(&self, kernel: &Function) -> u64 {
        let bytes = self.elf.size(&format!(".nv.shared.{}", kernel.name));
        let has_reserve = self.elf.sm() >= 90 && !self.elf.is_relocatable();
        match bytes.checked_sub(RESERVED_SHARED_BYTES) {
            Some(own) if has_reserve => own,
            _ => bytes,
        }
    }

    /// Stored and loaded, as ptxas counts them. `None` where local memory is used for an unknown
    /// purpose.
    fn spill_bytes(
        &self,
        kernel: &Function,
        code: &[u8],
        frame: Option<u32>,
    ) -> Option<(u64, u64)> {
        if !self.lists_spills || self.elf.sm() < FIRST_DECODED_SM {
            let stores_none = || {
                self.operations(code)
                    .all(|it| it != Operation::Store(Memory::Local))
            };
            return (frame == Some(0) || self.elf.sm() >= FIRST_DECODED_SM && stores_none())
                .then_some((0, 0));
        }
        let mut stored = 0;
        let mut loaded = 0;
        for spill in self
            .elf
            .spills(kernel)
            .filter_map(|place| Instruction::at(code, place.offset()))
        {
            match spill.operation() {
                Operation::Store(_) => stored += spill.access_bytes(),
                Operation::Load(_) => loaded += spill.access_bytes(),
                _ => {}
            }
        }
        Some((stored, loaded))
    }

    fn operations(&self, code: &[u8]) -> impl Iterator<Item = Operation> {
        Instruction::all(code, self.elf.sm()).map(|(_, instruction)| instruction.operation())
    }
}

fn shape(info: &[u8], attribute: Attribute) -> Option<[u32; 3]> {
    let sides = info::values(info, attribute)
        .next()?
        .as_chunks()
        .0
        .first_chunk::<3>()?;
    Some(sides.map(u32::from_le_bytes)).filter(|sides| !sides.contains(&0))
}

/// Of the ptxas that made it. Older ones leave no note.
fn release(elf: &Elf) -> Option<(u32, u32)> {
    static RELEASE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"release ([0-9]+)\.([0-9]+)").unwrap());
    let parts = RELEASE
        .captures(elf.data(".note.nv.tkinfo"))?
        .extract::<2>()
        .1;
    let [major, minor] = parts.map(|digits| str::from_utf8(digits).ok()?.parse().ok());
    major.zip(minor)
}
