//! The sites of a kernel that has no PTX lines: one for each machine instruction.

use std::path::Path;

use crate::kernel_code::loaded_space;
use crate::measurement::{Context, Measurement};
use crate::scoreboards;
use profiles::{CostUnit, HelperJob, MachineCode, Row};
use rustc_hash::FxHashMap;
use sass::cubin::{CodeAddress, Cubin, Function, Instruction, Memory, Operation};

use super::finding::SlowMath;
use super::site::Site;
use crate::findings::grade::{Fault, Grade};

/// A loop that spins on an mbarrier tests it at most this many instructions before its branch.
const SPIN_LENGTH: usize = 4;

#[derive(Default)]
pub struct Instructions {
    /// In the order of the code, without those of the compiler's helpers.
    pub sites: Vec<(CodeAddress, Site)>,
    pub helpers: Vec<(HelperJob, u64)>,
}

impl Instructions {
    pub fn of(code: &MachineCode) -> Self {
        let cubin = &*code.cubin;
        let rows = code.counters.rows();
        let mut caused = FxHashMap::<CodeAddress, u64>::default();
        for wait in scoreboards::waits(cubin, &rows)
            .iter()
            .filter(|wait| loaded_space(wait.operation).is_some())
        {
            let samples = caused.entry(wait.cause).or_default();
            *samples = samples.saturating_add(wait.samples);
        }
        let mut found = Self::default();
        for function in code.functions_with(rows.keys().copied()) {
            // With its padding, on which the wait to drain stores can land.
            let body: Vec<_> = cubin.instructions(function).collect();
            let has_array = body
                .iter()
                .any(|&(_, it)| it.is_local_access() && !it.addresses_own_frame());
            for (index, &(place, instruction)) in body.iter().enumerate() {
                let row = rows.get(&place);
                if let Some(job) = cubin.function_at(place).and_then(HelperJob::of) {
                    found.helpers.extend(row.map(|row| (job, row.cost)));
                    continue;
                }
                let mut site = site(cubin, place, instruction);
                // A cubin that lists no spills still shows whether any address is computed, as an
                // array's is.
                site.is_spill = cubin.is_spill(place)
                    || instruction.is_local_access() && !cubin.lists_spills() && !has_array;
                site.offset = (place.section() == code.function().place.section())
                    .then(|| place.offset().into());
                site.caused = caused.get(&place).copied().unwrap_or(0);
                let before = &body[index.saturating_sub(SPIN_LENGTH)..index];
                let spins = before
                    .iter()
                    .any(|(_, it)| it.operation() == Operation::Mbarrier);
                row.into_iter().for_each(|row| count(&mut site, row, spins));
                found.sites.push((place, site));
            }
        }
        found
    }
}

fn site(cubin: &Cubin, place: CodeAddress, instruction: Instruction) -> Site {
    let operation = instruction.operation();
    let moves_rows = operation == Operation::AsyncCopy || instruction.mnemonic() == Some("LDSM");
    let (bytes, may_be_double) = match operation {
        _ if moves_rows => (Some(16), false),
        Operation::Load(Memory::Constant | Memory::Local) | Operation::Store(Memory::Local) => {
            (None, false)
        }
        // Machine code does not tell a double from two floats, so any wide access may be one.
        Operation::Load(Memory::Texture)
        | Operation::Store(Memory::Texture)
        | Operation::Atomic(_) => (None, true),
        Operation::Load(_) | Operation::Store(_) => (
            Some(instruction.access_bytes() as u32),
            instruction.access_bytes() >= 8,
        ),
        _ => (None, false),
    };
    let callee = instruction
        .target(place, cubin.sm)
        .filter(|_| operation == Operation::Call);
    let helper = callee.and_then(|target| cubin.function_at(target));
    let slow_math = helper.and_then(slow_math);
    let is_double_math =
        slow_math.is_some() && helper.is_some_and(|helper| helper.own_name().contains("f64"));
    let operation = if is_double_math {
        Operation::Fp64
    } else {
        operation
    };
    let is_copy_by_lanes = instruction.mnemonic() == Some("LDGSTS");
    Site {
        bytes,
        moves_rows,
        is_copy_by_lanes,
        moves_doubles: may_be_double,
        slow_math,
        ..Site::new(operation)
    }
}

fn slow_math(helper: &Function) -> Option<SlowMath> {
    let is_float = ["f32", "f64"]
        .iter()
        .any(|kind| helper.own_name().contains(kind));
    match HelperJob::of(helper)? {
        HelperJob::Other => None,
        HelperJob::Division | HelperJob::Remainder if !is_float => Some(SlowMath::IntegerDivision),
        job => Some(SlowMath::Exact(job)),
    }
}

fn count(site: &mut Site, row: &Row, spins: bool) {
    site.count(row);
    let context = Context {
        cost_unit: CostUnit::Samples,
        path: Path::new("").into(),
        kernel_cost: 0,
        weight: 1.0,
    };
    site.grades = Grade::measured(&Measurement::new(row, &[], None, context));
    site.grades
        .retain(|grade| !spins || grade.fault != Fault::Divergence);
}

#[cfg(test)]
mod tests {
    use synthetic::{CALLS_CUBIN, SyntheticLaunch, SyntheticReport, without_lines};

    use super::*;

    #[test]
    fn a_stall_counts_against_its_loads_and_a_helper_against_its_call() {
        let launch = SyntheticLaunch::new("ratio", [32, 1, 1], 1000)
            .instruction(0x40, 32, "selected", 1)
            .instruction(0x60, 32, "long_scoreboard", 50)
            .instruction(0x150, 32, "wait", 20);
        let report = SyntheticReport::new(&without_lines(CALLS_CUBIN), vec![launch]);
        let code = profiles::read(&report.bytes())
            .unwrap()
            .remove(0)
            .kernels
            .remove(0)
            .code
            .unwrap();
        let Instructions { sites, helpers } = Instructions::of(&code);
        let at = |offset| {
            &sites
                .iter()
                .find(|(_, site)| site.offset == Some(offset))
                .unwrap()
                .1
        };
        assert_eq!((at(0x40).caused, at(0x40).bytes), (50, Some(4)));
        assert_eq!(
            at(0xF0).slow_math,
            Some(SlowMath::Exact(HelperJob::Division))
        );
        assert_eq!(helpers, [(HelperJob::Division, 20)]);
    }
}
