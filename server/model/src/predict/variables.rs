//! What is known of where a kernel's variables lie.

use super::number::Base;
use crate::code::{self, KernelCode, ParameterKind, Space};

/// The widest access, in bytes. Where a shared variable starts matters up to this.
const WIDEST_ACCESS: u64 = 16;
/// Beyond the size of shared memory. Moving all lanes alike changes no conflict, and code that
/// swizzles whole addresses has rounded them up, so a shared variable may be taken to start on a
/// multiple of 2 to this power.
const SHARED_ALIGNMENT: u32 = 18;

/// Its address is `offset` past a multiple of 2 to the power of `alignment`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variable {
    pub base: Base,
    pub alignment: u32,
    pub offset: i64,
    /// It is a parameter of the kernel, and one whole number.
    pub is_integer_parameter: bool,
}

/// In the order of the code's.
pub fn of(code: &KernelCode) -> Vec<Variable> {
    let is_layout_known = is_layout_known(code);
    let variable = |(index, variable): (usize, &code::Variable)| {
        let parameter = code.parameters.get(index);
        let mut own = Variable {
            base: Base::of(variable.space).unwrap_or(Base::None),
            alignment: variable.alignment.ilog2(),
            offset: 0,
            is_integer_parameter: !variable.is_array
                && parameter.is_some_and(|it| it.kind != Some(ParameterKind::Float)),
        };
        let is_placed = is_layout_known || variable.alignment >= WIDEST_ACCESS;
        if variable.space == Space::Shared && is_placed {
            own.alignment = SHARED_ALIGNMENT;
            own.offset = (variable.address % WIDEST_ACCESS) as i64;
        }
        own
    };
    code.variables.iter().enumerate().map(variable).collect()
}

/// ptxas lays out a kernel's own shared variables in order, and relies on the result. The order of
/// others matters only if one has an odd size.
fn is_layout_known(code: &KernelCode) -> bool {
    let shared = || code.variables.iter().filter(|it| it.space == Space::Shared);
    shared().all(|it| it.is_in_kernel || it.bytes.is_none())
        || shared().count() == 1
        || shared().all(|it| it.bytes.is_none_or(|bytes| bytes % WIDEST_ACCESS == 0))
}
