//! An array of a thread that is indexed at run time cannot stay in registers, and lives in local
//! memory.
//!
//! The cure takes its sectors off the caches.

use sass::cubin::{Memory, Operation};

use super::traffic;
use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::site::Site;

const URGENCY: f64 = 0.15;

pub fn find(case: &Case) -> Vec<Finding> {
    let facts = &case.kernel.facts;
    // The arguments of printf are stored there too, and never loaded.
    let is_array_read =
        |site: &&Site| site.operation == Operation::Load(Memory::Local) && !site.is_spill;
    let mut reads: Vec<_> = case.own_sites().filter(is_array_read).collect();
    reads.sort_by_key(|site| std::cmp::Reverse(site.counts.local_sectors));
    let was_never_read = case.cost_unit.is_some() && reads.iter().all(|site| site.executions == 0);
    if reads.is_empty() || was_never_read || facts.resources.stack_bytes == Some(0) {
        return Vec::new();
    }
    let sectors = case.sum(|site| {
        if site.is_spill || site.is_libdevice {
            0
        } else {
            site.counts.local_sectors
        }
    });
    let evidence = Evidence::LocalArray {
        traffic_bytes: sectors.saturating_mul(32),
        stack_bytes: facts.resources.stack_bytes,
    };
    let saving =
        traffic::saving_of_sectors(case, sectors, case.sum(|site| site.counts.global.actual));
    vec![Finding {
        saving,
        urgency: URGENCY,
        ..case.finding_at(&reads, evidence, Remedy::IndexByConstants)
    }]
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    #[test]
    fn an_array_that_is_read_back_is_a_fault_unless_ptxas_kept_it_in_registers() {
        let mut case = bare("st.local.f32 [a], b;\nld.local.f32 b, [c];");
        expect![[r#"
            line 3, Predicted, no saving
            LocalArray { traffic_bytes: 0, stack_bytes: None }
            IndexByConstants
        "#]]
        .assert_eq(&shown(find(&case)));
        case.kernel.facts.resources.stack_bytes = Some(0);
        assert!(find(&case).is_empty() && find(&bare("st.local.f32 [a], b;")).is_empty());
    }
}
