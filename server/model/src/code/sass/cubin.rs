//! Gathers a kernel's machine code from its cubin and nvdisasm's text.

use sass::cubin::{self, CodeAddress, Cubin, Function, Operation};
use sass::{Schedule, Value};

use super::{MachineCode, lower};
use crate::code::{InstructionId, KernelCode, Parameter, Resources};

/// `None` if an instruction has no text, or the code is from before sm_70.
pub fn from_cubin<'t>(
    cubin: &Cubin,
    kernel: &Function,
    resources: &cubin::Resources,
    text_of: impl Fn(CodeAddress) -> Option<&'t str>,
) -> Option<KernelCode> {
    let body = cubin.body(kernel);
    let mut instructions = Vec::new();
    for &(place, _) in &body {
        let bits = cubin.instruction(place)?;
        let mut instruction =
            sass::Instruction::parse(place.offset(), text_of(place)?, Schedule::of(bits))?;
        // The text has the callee's name, and the bits its place.
        if bits.operation() == Operation::Call
            && let Some(target) = bits.target(place, cubin.sm)
        {
            instruction.operands.last_mut()?.value = Value::Integer(target.offset().into());
        }
        instructions.push(instruction);
    }
    let constants = cubin.constants(kernel);
    let parameters = constants
        .parameters
        .iter()
        .map(|&(offset, bytes)| Parameter {
            offset,
            bytes,
            kind: None,
        });
    let mut code = lower(&MachineCode {
        sm: cubin.sm,
        instructions,
        parameter_base: constants.parameter_base.unwrap_or(u32::MAX),
        parameters: parameters.collect(),
        literals: constants.literals,
        resources: Resources {
            registers: resources.registers,
            static_shared_bytes: resources.shared_bytes,
            barriers: resources.barriers,
            required_block: resources.required_block,
            most_threads: resources
                .largest_block
                .map(|sides| sides.into_iter().fold(1, u32::saturating_mul)),
        },
    });
    code.take_kinds_from(&kernel.name);
    for (index, &(place, _)) in body.iter().enumerate() {
        code.place_mut(InstructionId(index)).source = cubin.source_at(place);
    }
    Some(code)
}
