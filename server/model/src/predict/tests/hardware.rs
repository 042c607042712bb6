//! What ptxas and the GPU make of an instruction.

use expect_test::expect;

use super::*;

fn factors(body: &str) -> Vec<f64> {
    let (_, predictions) = predictions_of(
        &kernel(body),
        &KnownLaunch {
            block: BLOCK,
            ..KnownLaunch::default()
        },
    );
    predictions
        .by_statement
        .values()
        .filter_map(Prediction::figure)
        .collect()
}

/// Of accesses at these offsets from `stride` bytes times the thread's index.
fn neighbours(stride: u32, instruction: &str, offsets: &[u32]) -> Vec<f64> {
    let access = |offset: &u32| instruction.replace("[a]", &format!("[a+{offset}]"));
    factors(&format!(
        "mad.lo.s32 a, t, {stride}, s; {}",
        offsets.iter().map(access).collect::<String>()
    ))
}

#[test]
fn neighbours_are_judged_as_ptxas_merges_them() {
    let load = "ld.shared.f32 f, [a];";
    let store = "st.shared.f32 [a], f;";
    assert_eq!(neighbours(16, load, &[0, 4, 8, 12]), [1.0; 4]);
    assert_eq!(neighbours(16, load, &[0, 4, 12]), [1.0; 3]);
    assert_eq!(neighbours(16, store, &[0, 4, 12]), [2.0, 2.0, 4.0]);
    assert_eq!(neighbours(16, load, &[4, 8]), [4.0; 2]);
    assert_eq!(neighbours(8, load, &[0, 4]), [1.0; 2]);
    assert_eq!(
        neighbours(16, "ld.volatile.shared.f32 f, [a];", &[0, 4]),
        [4.0; 2]
    );
    assert_eq!(
        neighbours(16, "ld.shared.f32 f, [a]; bar.sync 0;", &[0, 4]),
        [4.0; 2]
    );
    assert_eq!(
        neighbours(16, "ld.shared.f32 f, [a]; st.shared.f32 [s], f;", &[0, 4]),
        [4.0, 1.0, 4.0, 1.0]
    );
}

#[test]
fn nothing_is_merged_that_ptxas_cannot_prove_aligned() {
    let loads = "ld.shared.f32 f, [a]; ld.shared.f32 f, [a+4];";
    assert_eq!(
        factors(&format!(
            "shr.u32 eight, w, 4; mad.lo.s32 a, t, eight, s; {loads}"
        )),
        [2.0; 2]
    );
    let after_a_word = ".shared .b32 x; .shared .align 4 .b8 y[4096]; st.shared.b32 [x], t; bar.sync 0; mov.u32 c, y;";
    assert_eq!(
        factors(&format!("{after_a_word} mad.lo.s32 a, t, 8, c; {loads}")),
        [1.0, 2.0, 2.0]
    );
}

#[test]
fn a_simulator_runs_neighbours_as_written() {
    let text = kernel("mad.lo.s32 a, t, 8, s; ld.shared.f32 f, [a]; ld.shared.f32 f, [a+4];");
    let launch = KnownLaunch {
        block: BLOCK,
        is_simulated: true,
        ..KnownLaunch::default()
    };
    assert_eq!(
        describe(&text, &launch),
        "ld.shared.f32 f, [a]; 2\nld.shared.f32 f, [a+4]; 2\n"
    );
}

#[test]
fn rounds_that_ptxas_may_merge_get_no_figure() {
    check(
        BLOCK,
        "mad.lo.s32 a, t, 16, s; mov.u32 i, 0;
         L: ld.shared.f32 f, [a]; add.s32 a, a, 4; add.s32 i, i, 1; setp.lt.u32 q, i, 4; @q bra L;",
        expect![[r#"
            ld.shared.f32 f, [a]; 1..4 by Some(Unrolling)
            @q bra L; 0
        "#]],
    );
}

/// With made-up widths for the loads in a local build. 0 is for one that has no instruction of its
/// own.
fn as_built(body: &str, widths: &[u32]) -> Vec<f64> {
    let text = kernel(body);
    let document = Document::new(&text);
    let loads = document
        .statements(0..document.statement_count())
        .filter(|it| it.text().starts_with("ld.shared"));
    let loads: Vec<_> = loads.map(|load| load.index as u32).collect();
    let built_widths = loads
        .iter()
        .copied()
        .zip(widths.iter().copied())
        .filter(|&(_, width)| width > 0)
        .collect();
    let (_, predictions) = predictions_of(
        &text,
        &KnownLaunch {
            block: BLOCK,
            built_widths,
            ..KnownLaunch::default()
        },
    );
    loads
        .iter()
        .filter_map(|load| predictions.by_statement[load].figure())
        .collect()
}

#[test]
fn a_local_build_overrules_alignment() {
    let loads = [0, 4, 8, 12]
        .map(|offset| format!("ld.shared.f32 f, [a+{offset}];"))
        .concat();
    let aligned = format!("mad.lo.s32 a, t, 16, s; {loads}");
    assert_eq!(as_built(&aligned, &[4; 4]), [4.0; 4]);
    assert_eq!(as_built(&aligned, &[0, 0, 16, 0]), [1.0; 4]);
    assert_eq!(as_built(&aligned, &[4, 4, 8, 0]), [4.0, 4.0, 2.0, 2.0]);
    let unproven = format!("shr.u32 sixteen, w, 3; mad.lo.s32 a, t, sixteen, s; {loads}");
    assert_eq!(
        [as_built(&unproven, &[]), as_built(&unproven, &[16])],
        [[4.0; 4], [1.0; 4]]
    );
}

#[test]
fn a_local_build_tells_whether_rounds_were_merged() {
    let rounds = "mad.lo.s32 a, t, 16, s; mov.u32 i, 0;
        L: ld.shared.f32 f, [a]; add.s32 a, a, 4; add.s32 i, i, 1; setp.lt.u32 q, i, 4; @q bra L;";
    assert_eq!(
        [as_built(rounds, &[4]), as_built(rounds, &[16])],
        [[4.0], [1.0]]
    );
}

#[test]
fn a_copy_has_a_shared_side() {
    check(
        BLOCK,
        "mad.wide.u32 a, t, 16, p; mad.lo.s32 dense, t, 16, s; mad.lo.s32 apart, t, 128, s; mad.wide.u32 c, t, 32, p;
         cp.async.cg.shared.global [dense], [a], 16; cp.async.cg.shared.global [apart], [a], 16;
         cp.async.cg.shared.global [dense], [c], 16;",
        expect![[r#"
            cp.async.cg.shared.global [dense], [a], 16; 16, shared 1
            cp.async.cg.shared.global [apart], [a], 16; 16, shared 8
            cp.async.cg.shared.global [dense], [c], 16; 32, shared 4..8 by Some(Arrival)
        "#]],
    );
}

#[test]
fn wmma_conflicts_by_its_stride() {
    let of = |instruction: &str, stride: u32| factors(&format!("{instruction}, {stride};"));
    let load = "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {x, y}, [s]";
    let store = "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [s], {x, y}";
    // A T4 measures 4 for both with a stride of 32.
    assert_eq!(
        [16, 32, 64, 72].map(|stride| of(load, stride)),
        [[2.0], [4.0], [8.0], [1.0]]
    );
    assert_eq!([32, 40].map(|stride| of(store, stride)), [[4.0], [1.0]]);
    assert_eq!(factors(&format!("{load};")), [2.0]);
    let volta = format!(
        ".version 7.0\n.target sm_70\n{}",
        kernel(&format!("{load}, 64;"))
    );
    assert_eq!(describe(&volta, &KnownLaunch::default()), "");
}

#[test]
fn a_split_is_found_beside_a_bounds_check_and_is_cheap_for_one_lane_or_one_warp() {
    check(
        BLOCK,
        "setp.ge.s32 out, g, n; and.b32 bit, g, 1; setp.eq.b32 odd, bit, 1; or.pred either, out, odd;
         and.pred both, out, odd; @either bra A; mov.u32 x, 1; A: @both bra B; mov.u32 x, 1;
         B: setp.ne.u32 not_first_lane, %laneid, 0; @not_first_lane bra C; mov.u32 x, 1;
         C: setp.ge.u32 past_16, t, 16; @past_16 bra D; mov.u32 x, 1; D: ret;",
        expect![[r#"
            @either bra A; 1 for whole warps
            @both bra B; depends on ld.param.u32 n, [size];
            @not_first_lane bra C; 1 and cheap
            @past_16 bra D; 1 and cheap
        "#]],
    );
}
