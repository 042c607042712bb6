//! Kernels for tests, from SASS text.

use sass::Schedule;

use crate::code::sass::{MachineCode, lower};
use crate::code::{KernelCode, Parameter, Resources};
use crate::launch::{Argument, Launch};

/// Instructions are parted by `;`, and `name:` before one lets `$name` stand for its offset. The
/// parameters are two of 8 bytes at `c[0x0][0x160]` and `c[0x0][0x168]`, and two of 4 bytes at
/// `c[0x0][0x170]` and `c[0x0][0x174]`.
pub fn kernel(text: &str) -> KernelCode {
    kernel_with_literals(text, &[])
}

/// With the words of constant bank 2.
pub fn kernel_with_literals(text: &str, literals: &[u32]) -> KernelCode {
    let lines: Vec<_> = text
        .split(';')
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let mut instructions = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let mut line = line.rsplit(':').next().unwrap().to_string();
        for (target, labelled) in lines.iter().enumerate() {
            if let Some((label, _)) = labelled.split_once(':') {
                line = line.replace(&format!("${label}"), &format!("{:#x}", 16 * target));
            }
        }
        let schedule = Schedule {
            stall: 2,
            ..Schedule::default()
        };
        instructions.push(sass::Instruction::parse(16 * index as u32, &line, schedule).unwrap());
    }
    let parameters = [(0, 8), (8, 8), (16, 4), (20, 4)].map(|(offset, bytes)| Parameter {
        offset,
        bytes,
        kind: None,
    });
    lower(&MachineCode {
        sm: 86,
        instructions,
        parameter_base: 0x160,
        parameters: parameters.into(),
        literals: literals
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect(),
        resources: Resources {
            registers: Some(32),
            ..Resources::default()
        },
    })
}

/// With values for the 4-byte parameters.
pub fn launch(blocks: u32, threads: u32, integers: &[i64]) -> Launch {
    let arguments = (2..)
        .zip(integers.iter().map(|&value| Argument::Integer(value)))
        .collect();
    Launch {
        arguments,
        ..Launch::new([blocks, 1, 1], [threads, 1, 1])
    }
}

/// Leaves the thread's index in the grid in R0.
pub const INDEX: &str = "S2R R0, SR_CTAID.X; S2R R3, SR_TID.X; IMAD R0, R0, c[0x0][0x0], R3;";
