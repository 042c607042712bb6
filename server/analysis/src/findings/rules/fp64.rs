//! Double precision in a kernel whose data is not: a literal without `f`, or `sqrt` in place of
//! `sqrtf`.
//!
//! Most GPUs do it 32 or 64 times slower than single precision, so the cure all but empties the
//! fp64 pipe.

use profiles::{Pipe, PipeLoad, Unit};
use sass::cubin::Operation;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::site::Site;
use crate::findings::{limit, relief};

/// Their fp64 pipe has half the rate of their fp32 pipe.
const DATA_CENTRE_GPUS: [u32; 5] = [60, 70, 80, 90, 100];
/// A pipe that is less busy holds nothing up.
const MIN_PERCENT: f64 = 5.0;
const URGENCY: f64 = 0.25;

pub fn find(case: &Case) -> Vec<Finding> {
    let mut sites: Vec<_> = case
        .own_sites()
        .filter(|site| site.operation == Operation::Fp64)
        .collect();
    sites.sort_by_key(|site| std::cmp::Reverse(site.cost));
    let load = case
        .kernel
        .facts
        .counters
        .utilisation
        .as_ref()
        .map(|units| units.of_unit(Unit::Fp64));
    let arch = case.kernel.arch.map_or(0, |arch| arch.number);
    let are_doubles_slow = !DATA_CENTRE_GPUS.contains(&arch);
    let is_the_limit =
        are_doubles_slow && load.is_some_and(|percent| percent >= limit::BUSY_PERCENT);
    let is_accidental = is_accidental(case);
    if sites.is_empty()
        || load.is_some_and(|percent| percent < MIN_PERCENT)
        || !(is_accidental || is_the_limit)
    {
        return Vec::new();
    }
    let evidence = Evidence::Doubles {
        is_accidental,
        pipe_percent: load,
    };
    let left = if are_doubles_slow { 0.0 } else { 0.5 };
    // Where doubles are slow, they also pass through the queue that memory instructions take.
    let is_queue =
        |load: &PipeLoad| is_the_limit && (load.unit, load.pipe) == (Unit::L1, Pipe::Rest);
    let is_relieved = |load: &PipeLoad| load.unit == Unit::Fp64 || is_queue(load);
    let saving = relief::of_relief(case, |load| if is_relieved(load) { left } else { 1.0 });
    let item = case.finding_at(&sites, evidence, Remedy::UseFloats);
    vec![Finding {
        saving,
        urgency: URGENCY * (1.0 - left),
        ..item
    }]
}

/// Doubles in memory are meant. Without a run, so may be those that no float was converted to.
fn is_accidental(case: &Case) -> bool {
    let any = |holds: fn(&Site) -> bool| case.own_sites().any(holds);
    !any(|site| site.moves_doubles)
        && any(|site| site.widens_float || site.operation == Operation::Fp64 && site.executions > 0)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    const HALF: &str =
        "ld.global.f32 a, [p];\ncvt.f64.f32 d, a;\nmul.f64 d, d, 0d3FE0000000000000;";

    #[test]
    fn a_float_that_is_widened_is_an_accident_and_a_double_in_memory_is_not() {
        expect![[r#"
            line 4, Predicted, no saving
            Doubles { is_accidental: true, pipe_percent: None }
            UseFloats
        "#]]
        .assert_eq(&shown(find(&bare(HALF))));
        assert!(find(&bare(&format!("{HALF}\nst.global.f64 [p], d;"))).is_empty());
    }

    #[test]
    fn the_cure_saves_less_where_doubles_are_quick() {
        let saving = |arch: &str| {
            let mut case = bare(HALF).sampled().busy(&[("fp64", 90.0), ("dram", 9.0)]);
            case.kernel.arch = arch.parse().ok();
            find(&case)[0].saving
        };
        assert_eq!([saving("sm_86"), saving("sm_90a")], [Some(0.9), Some(0.5)]);
    }

    #[test]
    fn doubles_that_are_moved_as_bits_are_meant() {
        let halves = "ld.global.v2.b32 {lo, hi}, [p]; mov.b64 e, {lo, hi}; mul.f64 e, e, d;";
        assert!(find(&bare(&format!("{HALF}\nst.global.b64 [p], d;"))).is_empty());
        assert!(find(&bare(&format!("{HALF}\n{halves}"))).is_empty());
        assert_eq!(
            find(&bare(&format!("{HALF}\nld.global.b64 q, [p];"))).len(),
            1
        );
    }

    #[test]
    fn a_table_of_the_math_library_is_not_the_users_data() {
        let table = "mov.u64 t, __cudart_sin_cos_coeffs; add.s64 u, t, 8; ld.global.nc.f64 c, [u];";
        assert_eq!(find(&bare(&format!("{HALF}\n{table}"))).len(), 1);
    }

    #[test]
    fn the_pipes_load_decides_where_it_is_measured() {
        let items = |body: &str, percent| {
            find(
                &bare(body)
                    .sampled()
                    .busy(&[("fp64", percent), ("mio", 80.0)]),
            )
            .len()
        };
        let meant = format!("{HALF}\nst.global.f64 [p], d;");
        let on_geforce = |percent| {
            let mut case = bare(&meant)
                .sampled()
                .busy(&[("fp64", percent), ("dram", 9.0)]);
            case.kernel.arch = "sm_75".parse().ok();
            find(&case).len()
        };
        assert_eq!(
            [
                items(HALF, 0.02),
                items(&meant, 84.0),
                on_geforce(30.0),
                on_geforce(84.0)
            ],
            [0, 0, 0, 1]
        );
    }
}
