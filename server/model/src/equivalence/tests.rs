use ptx::Document;

use super::*;
use crate::code::ptx::{Modules, add_tables, lower};
use crate::launch::Argument;

/// The body has the pointers `out` and `in`, the thread's `x` and `y`, and `o` and `i`, which point
/// to element `x` of the two.
fn code_of(body: &str) -> KernelCode {
    let document = Document::new(&format!(
        ".global .b8 half[4] = {{0, 0, 0, 63}};
        .entry k(.param .u64 p, .param .u64 q) {{
            .shared .align 4 .b8 tile[1024];
            ld.param.u64 out, [p]; ld.param.u64 in, [q];
            mov.u32 x, %tid.x; mov.u32 y, %tid.y;
            mad.wide.u32 o, x, 4, out; mad.wide.u32 i, x, 4, in;
            {body}
        }}"
    ));
    let modules = Modules::new(&document);
    let kernel = document.functions().last().unwrap();
    let mut code = lower(&modules, kernel).unwrap();
    add_tables(&mut code, &modules, kernel);
    code
}

fn outcome(before: &str, after: &str, launch: &Launch, precision: Precision) -> Outcome {
    let codes = [before, after].map(code_of);
    let [before, after] = codes.each_ref().map(|code| Version { code, launch });
    compare(before, after, precision, &|| false)
}

fn one_row() -> Launch {
    Launch::new([2, 1, 1], [32, 1, 1])
}

#[track_caller]
fn is_same(before: &str, after: &str, launch: &Launch, precision: Precision) -> bool {
    match outcome(before, after, launch, precision) {
        Outcome::Same(_) => true,
        Outcome::Differs(_) => false,
        other => panic!("{other:?}"),
    }
}

/// An 8 by 8 tile is written with rows of one length, and read by column with another.
fn transpose(written: u32, read: u32, [x, y]: [&str; 2]) -> String {
    format!(
        "mad.lo.u32 n, {y}, 8, {x}; mad.wide.u32 i, n, 4, in; mad.wide.u32 o, n, 4, out;
        ld.global.f32 v, [i]; mov.u32 s, tile;
        mad.lo.u32 a, {y}, {written}, {x}; mad.lo.u32 a, a, 4, s; st.shared.f32 [a], v;
        bar.sync 0;
        mad.lo.u32 a, {x}, {read}, {y}; mad.lo.u32 a, a, 4, s; ld.shared.f32 v, [a];
        st.global.f32 [o], v;"
    )
}

#[test]
fn a_layout_and_the_roles_of_threads_do_not_count_but_a_half_changed_layout_does() {
    let launch = Launch::new([1; 3], [8, 8, 1]);
    let plain = transpose(8, 8, ["x", "y"]);
    let same_as = |other: String| is_same(&plain, &other, &launch, Precision::Exact);
    assert!(same_as(transpose(9, 9, ["x", "y"])));
    assert!(same_as(transpose(8, 8, ["y", "x"])));
    assert!(!same_as(transpose(8, 9, ["x", "y"])));
}

#[test]
fn a_sum_may_stay_in_a_register_unless_the_buffers_are_one() {
    let in_memory = "mov.u32 k, 128;
        top: cvt.u64.u32 w, k; add.u64 a, i, w; ld.global.f32 v, [a];
        ld.global.f32 s, [o]; add.f32 s, s, v; st.global.f32 [o], s;
        sub.s32 k, k, 128; setp.ge.s32 more, k, 0; @more bra top;";
    let unrolled = "ld.global.f32 s, [o]; ld.global.f32 v, [i+128]; add.f32 s, v, s;
        ld.global.f32 v, [i]; add.f32 s, s, v; st.global.f32 [o], s;";
    let mut launch = one_row();
    assert!(is_same(in_memory, unrolled, &launch, Precision::Exact));
    launch.arguments.insert(1, Argument::SameAs(0));
    assert!(!is_same(in_memory, unrolled, &launch, Precision::Exact));
}

fn of_element(arithmetic: &str) -> String {
    format!("ld.global.f32 v, [i]; ld.global.f32 w, [i+4]; {arithmetic}; st.global.f32 [o], v;")
}

#[test]
fn a_difference_is_not_lost_to_rounding_or_to_a_maximum() {
    for hiding in ["add.f32 v, v, 0f7E000000", "max.f32 v, v, 0f7E000000"] {
        let other = of_element(&format!("mov.f32 v, w; {hiding}"));
        assert!(!is_same(
            &of_element(hiding),
            &other,
            &one_row(),
            Precision::Exact
        ));
    }
}

#[test]
fn both_sides_of_a_branch_on_data_are_run() {
    let clamped = of_element("setp.lt.f32 low, v, 0f00000000; @low mov.f32 v, w");
    let plain = of_element("mov.f32 v, v");
    assert!(!is_same(&clamped, &plain, &one_row(), Precision::Exact));
}

#[test]
fn rounding_may_change_but_not_cancel() {
    let in_doubles = |arithmetic: &str| {
        of_element(&format!(
            "cvt.f64.f32 d, v; {arithmetic}; cvt.rn.f32.f64 v, d"
        ))
    };
    let tenth = in_doubles("mul.f64 d, d, 0d3FB999999999999A");
    let short_tenth = of_element("mul.f32 v, v, 0f3DCCCCCD");
    assert!(is_same(
        &tenth,
        &short_tenth,
        &one_row(),
        Precision::Rounded
    ));
    assert!(!is_same(&tenth, &short_tenth, &one_row(), Precision::Exact));

    let offset = in_doubles("add.f64 d, d, 0d40F0000000000000; sub.f64 d, d, 0d40F0000000000000");
    let short_offset = of_element("add.f32 v, v, 0f47800000; sub.f32 v, v, 0f47800000");
    assert!(!is_same(
        &offset,
        &short_offset,
        &one_row(),
        Precision::Rounded
    ));
}

#[test]
fn a_table_has_its_declared_contents() {
    let looked_up = of_element("ld.global.f32 w, [half]; mul.f32 v, v, w");
    let literal = of_element("mul.f32 v, v, 0f3F000000");
    assert!(is_same(
        &looked_up,
        &literal,
        &one_row(),
        Precision::Rounded
    ));
}

#[test]
fn a_witness_names_the_address_that_only_one_version_writes() {
    let first = "st.global.u32 [o], x;";
    let more = format!("{first} st.global.u32 [out+400], 1;");
    let Outcome::Differs(witness) = outcome(first, &more, &one_row(), Precision::Exact) else {
        panic!("the same");
    };
    assert_eq!(witness.address, crate::code::parameter_buffer(0) + 400);
    assert!(witness.before.is_none() && witness.after.is_some());
}

#[test]
fn what_cannot_be_run_is_not_the_same() {
    let with_itself = |body| outcome(body, body, &one_row(), Precision::Exact);
    assert_eq!(
        with_itself("ld.global.f32 v, [i];"),
        Outcome::NothingWritten
    );
    let copy = "cp.async.ca.shared.global [tile], [i], 4; st.global.u32 [o], x;";
    assert!(matches!(
        with_itself(copy),
        Outcome::Stopped(Side::Before, Stop::Unmodelled(_))
    ));
    let chase = "top: ld.global.u32 n, [i]; setp.ne.u32 more, n, 0; @more bra top;";
    assert!(matches!(
        with_itself(chase),
        Outcome::Stopped(_, Stop::DataSteersLoop(_))
    ));
}

mod other_grids {
    use super::super::rewritten::{self, Obstacle, Verdict};
    use super::*;

    /// With the thread's index in the grid as `n`, to which `o` and `i` point.
    fn verdict(versions: [(&str, u32, u32); 2]) -> Verdict {
        let start = "mov.u32 b, %ctaid.x; mov.u32 w, %ntid.x; mad.lo.u32 n, b, w, x;
            mad.wide.u32 o, n, 4, out; mad.wide.u32 i, n, 4, in;";
        let made = versions.map(|(body, blocks, threads)| {
            let launch = Launch::new([blocks, 1, 1], [threads, 1, 1]);
            (code_of(&format!("{start} {body}")), launch)
        });
        let [before, after] = made
            .each_ref()
            .map(|(code, launch)| Version { code, launch });
        rewritten::compare(before, after, &|| false)
    }

    const COPY: &str = "ld.global.f32 v, [i]; st.global.f32 [o], v;";
    const PAIRS: &str = "mad.wide.u32 o, n, 8, out; mad.wide.u32 i, n, 8, in;
        ld.global.v2.f32 {u, v}, [i]; st.global.v2.f32 [o], {u, v};";

    #[test]
    fn work_may_be_shared_out_in_another_way() {
        for (blocks, is_whole) in [(8, true), (1 << 20, false)] {
            let found = verdict([(COPY, blocks, 64), (PAIRS, blocks / 4, 128)]);
            let Verdict::Same(agreement) = found else {
                panic!("{found:?}");
            };
            assert_eq!((agreement.is_whole, agreement.error), (is_whole, None));
            let swapped = PAIRS.replace("[o], {u, v}", "[o], {v, u}");
            let found = verdict([(COPY, blocks, 64), (&swapped, blocks / 4, 128)]);
            assert!(matches!(found, Verdict::Differs(_)), "{found:?}");
        }
    }

    #[test]
    fn a_grid_that_is_too_small_or_too_large_never_passes() {
        let Verdict::Differs(missing) = verdict([(COPY, 8, 64), (COPY, 7, 64)]) else {
            panic!();
        };
        assert_eq!(missing.writers.map(|it| it.is_some()), [true, false]);
        for (blocks, side) in [(999_999, Side::Before), (1_000_001, Side::After)] {
            let found = verdict([(COPY, 1_000_000, 64), (COPY, blocks, 64)]);
            let Verdict::Unknown(Obstacle::Unmatched(only, _)) = found else {
                panic!("{found:?}");
            };
            assert_eq!(only, side);
        }
    }

    #[test]
    fn a_sum_by_atomics_may_be_regrouped_but_not_changed() {
        let each = "ld.global.f32 v, [i]; red.global.add.f32 [out], v;";
        let pairs = "mad.wide.u32 i, n, 8, in; ld.global.v2.f32 {u, v}, [i];
            add.f32 v, u, v; red.global.add.f32 [out], v;";
        let found = verdict([(each, 4, 64), (pairs, 2, 64)]);
        assert!(matches!(found, Verdict::Same(it) if it.error.is_some()));
        let found = verdict([
            (each, 4, 64),
            (&pairs.replace("add.f32 v", "sub.f32 v"), 2, 64),
        ]);
        assert!(matches!(found, Verdict::Differs(_)), "{found:?}");
        assert_eq!(
            verdict([(each, 1 << 22, 64), (pairs, 1 << 21, 64)]),
            Verdict::Unknown(Obstacle::PartialSums)
        );
        let largest = "ld.global.u32 v, [i]; red.global.max.u32 [out], v;";
        assert_eq!(
            verdict([(largest, 4, 64), (&largest.replace("max", "min"), 4, 64)]),
            Verdict::Unknown(Obstacle::Unordered)
        );
    }
}
