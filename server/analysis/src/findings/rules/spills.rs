//! Values that do not fit in a thread's registers are stored to local memory and loaded again.
//!
//! The cure takes their sectors off the caches. Which cure is possible depends on what caps the
//! registers.

use crate::kernel::Kernel;
use crate::occupancy::MAX_REGISTERS;

use super::traffic;
use crate::findings::case::Case;
use crate::findings::finding::RegisterCap;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};
use crate::findings::site::Site;

/// How spills of this many bytes or more rank where their cost is not known.
const HEAVY_BYTES: f64 = 256.0;
const URGENCY: f64 = 0.25;

pub fn find(case: &Case) -> Vec<Finding> {
    let remedy = Remedy::ReduceRegisters(register_cap(&case.kernel));
    let mut sites: Vec<_> = case
        .sites
        .iter()
        .filter(|site| site.is_spill && site.counts.local_sectors > 0)
        .collect();
    sites.sort_by_key(|site| std::cmp::Reverse(site.counts.local_sectors));
    if !sites.is_empty() {
        let sectors = case.sum(|site: &Site| {
            if site.is_spill {
                site.counts.local_sectors
            } else {
                0
            }
        });
        let evidence = Evidence::SpillTraffic {
            bytes: sectors.saturating_mul(32),
        };
        let saving =
            traffic::saving_of_sectors(case, sectors, case.sum(|site| site.counts.global.actual));
        return vec![Finding {
            saving,
            urgency: URGENCY,
            ..case.finding_at(&sites, evidence, remedy)
        }];
    }
    let bytes = case.kernel.facts.resources.spill_store_bytes.unwrap_or(0);
    // Spills that a run of this very code never reached cost nothing.
    let has_counters = case
        .sites
        .iter()
        .any(|site| site.counts.warp_instructions > 0);
    if bytes == 0 || has_counters && !case.kernel.is_time_stale {
        return Vec::new();
    }
    let urgency = URGENCY * (bytes as f64 / HEAVY_BYTES).min(1.0);
    vec![Finding {
        urgency,
        ..case.finding(
            Basis::Compiler,
            Evidence::SpilledRegisters { bytes },
            remedy,
        )
    }]
}

fn register_cap(kernel: &Kernel) -> RegisterCap {
    let bounds = &kernel.bounds;
    let registers = kernel.facts.resources.registers.unwrap_or(0);
    // Registers are given out eight at a time.
    let fills_block = bounds
        .registers_by_block()
        .is_some_and(|most| most < u64::from(registers) + 8);
    if registers >= MAX_REGISTERS {
        RegisterCap::Hardware
    } else if bounds.is_warp_specialised && !kernel.is_from_triton {
        RegisterCap::WarpRoles
    } else if fills_block {
        RegisterCap::BlockSize(registers)
    } else if bounds.most_registers.is_some() || bounds.has_least_blocks {
        RegisterCap::LaunchBounds(registers)
    } else {
        RegisterCap::Unknown
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown, with_header};

    #[test]
    fn the_cure_depends_on_what_caps_the_registers() {
        let advice = |(directives, registers)| {
            let mut case = with_header(directives, "");
            (
                case.kernel.facts.resources.registers,
                case.kernel.facts.resources.spill_store_bytes,
            ) = (Some(registers), Some(64));
            format!("{:?}\n", find(&case)[0].remedy)
        };
        expect![[r#"
            ReduceRegisters(Hardware)
            ReduceRegisters(BlockSize(64))
            ReduceRegisters(LaunchBounds(40))
        "#]]
        .assert_eq(
            &[("", 255), (".maxntid 1024", 64), (".maxnreg 40", 40)]
                .map(advice)
                .concat(),
        );
    }

    #[test]
    fn a_measured_spill_is_placed_where_it_moves_most() {
        let mut case = bare("add.f32 a, a, a;\nadd.f32 b, b, b;")
            .sampled()
            .busy(&[("lts__", 80.0), ("dram", 45.0)]);
        for (site, sectors) in case.sites.iter_mut().zip([100, 900]) {
            site.is_spill = true;
            site.counts.local_sectors = sectors;
        }
        expect![[r#"
            line 3, Measured, saves 50%
            SpillTraffic { bytes: 32000 }
            ReduceRegisters(Unknown)
        "#]]
        .assert_eq(&shown(find(&case)));
    }
}
