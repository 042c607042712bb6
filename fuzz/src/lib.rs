//! What several targets share.

use model::code::sass::{MachineCode, lower};
use model::code::{KernelCode, Parameter, Resources};
use sass::{Instruction, Schedule};

/// A kernel for sm_86 with one instruction on each line that reads as one.
pub fn lower_sass(text: &str) -> KernelCode {
    let offsets = (0..).step_by(16);
    let instructions = offsets
        .zip(text.lines())
        .filter_map(|(offset, line)| Instruction::parse(offset, line, Schedule::default()));
    let parameters = [(0, 8), (8, 8), (16, 8), (24, 4), (28, 4)].map(|(offset, bytes)| Parameter {
        offset,
        bytes,
        kind: None,
    });
    lower(&MachineCode {
        sm: 86,
        instructions: instructions.collect(),
        parameter_base: 0x160,
        parameters: parameters.into(),
        literals: (0..64).collect(),
        resources: Resources {
            registers: Some(32),
            static_shared_bytes: 4096,
            ..Resources::default()
        },
    })
}
