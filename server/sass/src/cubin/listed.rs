//! A function that is known only from a profiler's listing of it.

use std::sync::{Arc, OnceLock};

use base::SourceChain;
use rustc_hash::FxHashMap;

use super::instruction::INSTRUCTION_BYTES;
use super::{CodeAddress, Cubin, FIRST_DECODED_SM, Function, Instruction};
use crate::Schedule;

/// Section 0 holds no code.
const SECTION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct ListedInstruction {
    /// In bytes from the function's start.
    pub offset: u32,
    pub text: String,
    pub source: SourceChain,
}

impl ListedInstruction {
    pub fn place(&self) -> CodeAddress {
        CodeAddress::new(SECTION, self.offset)
    }
}

impl Cubin {
    /// `listed` is in the order of its offsets. The cubin has no file and no architecture of its
    /// own, and its instructions have only the bits that tell their kind.
    pub fn of_listing(name: &str, listed: Vec<ListedInstruction>) -> Self {
        let step = INSTRUCTION_BYTES as usize;
        let count = listed
            .last()
            .map_or(0, |last| last.offset as usize / step + 1);
        let mut instructions = vec![Instruction::UNDECODED; count];
        for it in &listed {
            if let Some(text) = crate::Instruction::parse(it.offset, &it.text, Schedule::default())
            {
                instructions[it.offset as usize / step] = Instruction::of_kind(&text);
            }
        }
        let bytes: Box<[u8]> = instructions
            .iter()
            .flat_map(|it| it.0.to_le_bytes())
            .collect();
        let name = Arc::<str>::from(name);
        Self {
            sm: FIRST_DECODED_SM,
            is_debug_build: false,
            functions: vec![Function {
                name: name.clone(),
                symbol: 0,
                is_kernel: true,
                place: CodeAddress::new(SECTION, 0),
                size: bytes.len() as u64,
                address: None,
            }],
            by_name: [(name, 0)].into_iter().collect(),
            by_symbol: FxHashMap::default(),
            code: [(SECTION, 0..bytes.len())].into_iter().collect(),
            bytes,
            spills: Vec::new(),
            relocated: Vec::new(),
            lines: Vec::new(),
            sources: OnceLock::new(),
            listed: Some(listed),
        }
    }

    /// `None` for a real cubin. If there are any, no tool may be given [`Cubin::bytes`].
    pub fn listed(&self) -> Option<&[ListedInstruction]> {
        self.listed.as_deref()
    }
}
