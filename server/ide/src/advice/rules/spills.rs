//! Values that do not fit in a thread's registers are stored to local memory and loaded again.
//!
//! The cure takes their sectors off the caches. Which cure is possible depends on what caps the
//! registers.

use analysis::kernel::Kernel;
use analysis::occupancy::MAX_REGISTERS;

use super::traffic;
use crate::advice::case::Case;
use crate::advice::item::{Advice, Basis, Kind};
use crate::advice::site::Site;
use crate::words;

/// How spills of this many bytes or more rank where their cost is not known.
const HEAVY_BYTES: f64 = 256.0;
const URGENCY: f64 = 0.25;

pub fn find(case: &Case) -> Vec<Advice> {
    let cure = cure_for(&case.kernel, case.is_triton);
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
        let message = format!(
            "Registers spill here, with {} of traffic in all.",
            words::bytes(sectors.saturating_mul(32))
        );
        let saving =
            traffic::saving_of_sectors(case, sectors, case.sum(|site| site.counts.global.actual));
        return vec![Advice {
            saving,
            urgency: URGENCY,
            ..case.item_at(&sites, Kind::Spills, message, cure)
        }];
    }
    // Spills that a measured run never reached cost nothing.
    let has_counters = case
        .sites
        .iter()
        .any(|site| site.counts.warp_instructions > 0);
    let item = |bytes: u64| {
        let message = format!(
            "It spills {} of registers to local memory.",
            words::bytes(bytes)
        );
        let urgency = URGENCY * (bytes as f64 / HEAVY_BYTES).min(1.0);
        Advice {
            urgency,
            ..case.item(Kind::Spills, Basis::Compiler, message, cure)
        }
    };
    case.kernel
        .facts
        .spill_store_bytes
        .filter(|&bytes| bytes > 0 && !has_counters)
        .map(item)
        .into_iter()
        .collect()
}

pub fn cure(kernel: &Kernel) -> String {
    cure_for(kernel, kernel.is_from_triton)
}

fn cure_for(kernel: &Kernel, is_triton: bool) -> String {
    let bounds = &kernel.bounds;
    let registers = kernel.facts.registers.unwrap_or(0);
    let fewer_values =
        "Keep fewer values live, with a smaller tile for each thread or less unrolling";
    // Registers are given out eight at a time.
    let fills_block = bounds
        .registers_by_block()
        .is_some_and(|most| most < u64::from(registers) + 8);
    if is_triton {
        let more_warps = if fills_block && registers < MAX_REGISTERS {
            ""
        } else {
            ", or a larger num_warps"
        };
        format!("Give each thread less to hold: use smaller block sizes{more_warps}.")
    } else if registers >= MAX_REGISTERS {
        format!("{fewer_values}. {MAX_REGISTERS} registers are the most that a thread can have.")
    } else if bounds.is_warp_specialised {
        format!(
            "{fewer_values}, or move registers from the warps that load to those that compute with setmaxnreg."
        )
    } else if fills_block {
        format!(
            "A block of this size leaves {registers} registers for each thread. Use smaller blocks, or keep fewer values live."
        )
    } else if bounds.most_registers.is_some() || bounds.has_least_blocks {
        format!(
            "The kernel's launch bounds or register limit hold it to {registers}. Loosen them, or keep fewer values live."
        )
    } else {
        format!("{fewer_values}. If the build sets -maxrregcount, raise it.")
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{bare, shown, with_header};

    #[test]
    fn the_cure_depends_on_what_caps_the_registers() {
        let advice = |(directives, registers)| {
            let mut case = with_header(directives, "");
            (
                case.kernel.facts.registers,
                case.kernel.facts.spill_store_bytes,
            ) = (Some(registers), Some(64));
            find(&case).remove(0).cure + "\n"
        };
        expect![[r#"
            Keep fewer values live, with a smaller tile for each thread or less unrolling. 255 registers are the most that a thread can have.
            A block of this size leaves 64 registers for each thread. Use smaller blocks, or keep fewer values live.
            The kernel's launch bounds or register limit hold it to 40. Loosen them, or keep fewer values live.
        "#]].assert_eq(&[("", 255), (".maxntid 1024", 64), (".maxnreg 40", 40)].map(advice).concat());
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
            line 3, Measured, saves about 50%
            Registers spill here, with 31 KiB of traffic in all.
            Keep fewer values live, with a smaller tile for each thread or less unrolling. If the build sets -maxrregcount, raise it.
        "#]].assert_eq(&shown(find(&case)));
    }
}
