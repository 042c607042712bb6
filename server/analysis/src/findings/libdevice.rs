//! Tells the code of CUDA's math library from the user's. It is inlined on the user's own line,
//! with no mark.

use ptx::syntax::{Instruction, Operand};
use sass::cubin::{Memory, Operation};

use super::site::Site;

/// How the library's tables are named.
const TABLE_PREFIX: &str = "__cudart_";
/// π/2 over 2 to the power of 64, by which `sinf`, `cosf` and `tanf` scale a large argument that
/// they have reduced.
const REDUCTION_SCALE: u64 = 0x3BF9_21FB_5444_2D19;

pub fn is_table(symbol: &str) -> bool {
    symbol.starts_with(TABLE_PREFIX)
}

pub fn scales_reduced_argument(instruction: &Instruction) -> bool {
    instruction
        .operands
        .contains(&Operand::Float(Some(REDUCTION_SCALE)))
}

pub fn is_library_function(symbol: &str) -> bool {
    symbol.starts_with("__internal_") || symbol.starts_with("__nv_")
}

/// Marks the rare path on which a sine reduces a large argument. That loops over a table into a
/// local array, reads the array back, and scales the result as a double. Machine code shows only
/// this order of operations.
pub fn mark_argument_reductions(sites: &mut [Site]) {
    const TAIL: [Operation; 3] = [
        Operation::WideConversion,
        Operation::Fp64,
        Operation::WideConversion,
    ];
    let is_telling = |site: &Site| {
        !matches!(
            site.operation,
            Operation::Other | Operation::Nop | Operation::Load(Memory::Constant)
        )
    };
    let telling: Vec<_> = (0..sites.len())
        .filter(|&index| is_telling(&sites[index]))
        .collect();
    for (position, tail) in telling.windows(TAIL.len()).enumerate() {
        if !tail.iter().map(|&index| sites[index].operation).eq(TAIL) {
            continue;
        }
        let is_on_path = |index: &&usize| match sites[**index].operation {
            Operation::Load(Memory::Local) | Operation::Store(Memory::Local) => true,
            operation => operation == Operation::Branch,
        };
        let path: Vec<_> = telling[..position]
            .iter()
            .rev()
            .take_while(is_on_path)
            .copied()
            .collect();
        let table = position
            .checked_sub(path.len() + 1)
            .map(|before| telling[before]);
        let Some(table) =
            table.filter(|&index| sites[index].operation == Operation::Load(Memory::Global))
        else {
            continue;
        };
        let has = |operation| {
            path.iter()
                .any(|&index| sites[index].operation == operation)
        };
        let has_loop_and_array = has(Operation::Branch) && has(Operation::Load(Memory::Local));
        let is_certain = sites[tail[1]].is_libdevice;
        let is_machine_code = sites[table].offset.is_some();
        if is_certain || is_machine_code && has_loop_and_array {
            for site in &mut sites[table..=tail[2]] {
                site.is_libdevice = true;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::fixture::bare;
    use crate::findings::{Kind, find};

    /// The shape of a sine's rare path, on lines 2 to 5.
    const REDUCTION: &str = "mov.u64 t, __cudart_i2opi_f;\nagain: ld.global.nc.u32 w, [t]; st.local.u32 [s], w; @p bra again;\n\
        ld.local.u32 x, [s];\ncvt.rn.f64.s64 d, x; mul.f64 e, d, 0d3BF921FB54442D19; cvt.rn.f32.f64 f, e;\n";

    fn items(after: &str) -> Vec<(Kind, usize)> {
        let advice = find(&bare(&format!("{REDUCTION}{after}")));
        advice
            .iter()
            .map(|item| (item.kind(), item.line.unwrap().index() + 1))
            .collect()
    }

    #[test]
    fn the_rare_path_of_a_sine_is_neither_an_array_nor_a_double_of_the_users() {
        assert_eq!(items(""), []);
        assert_eq!(
            items("cvt.f64.f32 g, f; mul.f64 h, g, g;"),
            [(Kind::Fp64, 6)]
        );
        assert_eq!(items("ld.local.f32 g, [own];"), [(Kind::LocalMemory, 6)]);
    }
}
