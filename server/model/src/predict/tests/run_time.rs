//! Parameters as symbols, loops and calls.

use expect_test::expect;

use super::*;

const TILE: Option<[u32; 3]> = Some([16, 16, 1]);

#[test]
fn lanes_a_stride_apart_get_a_range_until_its_value_is_given() {
    let body = "mul.lo.s32 i, g, n; mad.wide.s32 a, i, 4, p; ld.global.f32 f, [a];";
    check(
        BLOCK,
        body,
        expect![[r#"
        ld.global.f32 f, [a]; 4..32 by stride size for round strides
    "#]],
    );
    for (stride, sectors) in [(1, 4.0), (2, 8.0), (4096, 32.0)] {
        let launch = KnownLaunch {
            block: BLOCK,
            arguments: [(1, stride)].into(),
            ..KnownLaunch::default()
        };
        assert_eq!(
            describe(&kernel(body), &launch),
            format!("ld.global.f32 f, [a]; {sectors}\n")
        );
    }
}

#[test]
fn rows_that_fill_their_sectors_have_a_figure() {
    check(
        TILE,
        "mov.u32 y, %tid.y; mad.lo.s32 i, y, n, t; mad.wide.s32 a, i, 4, p; ld.global.f32 tile, [a];
         ld.global.f32 shifted, [a+4];
         mad.wide.s32 c, i, 1, p; ld.global.u8 half_sectors, [c];
         mad.lo.s32 j, t, n, y; mad.wide.s32 d, j, 4, p; st.global.f32 [d], transposed;
         add.s32 m, n, 2; mad.lo.s32 k, y, m, t; mad.wide.s32 e, k, 4, p; ld.global.f32 padded, [e];",
        expect![[r#"
            ld.global.f32 tile, [a]; 4 for round strides
            ld.global.f32 shifted, [a+4]; 6 for round strides
            ld.global.u8 half_sectors, [c]; 1..2 by stride size for round strides
            st.global.f32 [d], transposed; 4..16 by stride size for round strides
            ld.global.f32 padded, [e]; 4..6 by alignment for round strides
        "#]],
    );
}

#[test]
fn a_broadcast_is_clean() {
    let body =
        "mov.u32 y, %tid.y; mul.lo.s32 i, y, n; mad.wide.s32 a, i, 4, p; ld.global.f32 f, [a];
                mad.wide.s32 c, y, 4096, p; ld.global.f32 f, [c]; ld.global.u8 f, [c];";
    let (_, predictions) = predictions_of(
        &kernel(body),
        &KnownLaunch {
            block: TILE,
            ..KnownLaunch::default()
        },
    );
    let figures: Vec<_> = predictions
        .by_statement
        .values()
        .map(|it| (it.count.exact(), it.factor.exact()))
        .collect();
    assert_eq!(figures, [(Some(2.0), Some(1.0)); 3]);
}

#[test]
fn an_offset_is_not_taken_to_be_round_but_a_step_is() {
    check(
        BLOCK,
        "add.s32 i, g, n; mad.wide.s32 a, i, 4, p; ld.global.f32 f, [a];",
        expect![[r#"
        ld.global.f32 f, [a]; 4..5 by alignment
    "#]],
    );
    check(
        BLOCK,
        "mad.wide.s32 a, g, 4, p; mul.wide.s32 step, n, 4;
         L: ld.global.f32 f, [a]; add.s64 a, a, step; ld.global.u32 more, [p]; setp.ne.s32 q, more, 0; @q bra L;",
        expect![[r#"
            ld.global.f32 f, [a]; 4 for round strides
            ld.global.u32 more, [p]; 1
            @q bra L; 0
        "#]],
    );
}

#[test]
fn a_stride_from_memory_stays_unknown() {
    let body =
        "ld.global.u32 m, [p]; mul.lo.s32 i, t, m; mad.wide.s32 a, i, 4, p; ld.global.f32 f, [a];";
    check(
        BLOCK,
        body,
        expect![[r#"
        ld.global.u32 m, [p]; 1
        ld.global.f32 f, [a]; stride from ld.global.u32 m, [p];
    "#]],
    );
}

#[test]
fn a_pipeline_keeps_its_pattern_in_every_stage() {
    check(
        BLOCK,
        "mov.u32 stage, 0; mad.lo.s32 own, t, 8, s; mov.u32 flipped, own;
         L: mad.lo.s32 a, stage, 2048, own; ld.shared.f32 f, [a]; st.shared.f32 [flipped], f;
         xor.b32 flipped, flipped, 4096; add.s32 next, stage, 1; setp.eq.s32 r, next, 3; selp.b32 stage, 0, next, r;
         sub.s32 n, n, 1; setp.ne.s32 q, n, 0; @q bra L;",
        expect![[r#"
            ld.shared.f32 f, [a]; 2
            st.shared.f32 [flipped], f; 2
            @q bra L; 0
        "#]],
    );
}

#[test]
fn edges_of_an_array_are_left_out_unless_the_launch_is_small() {
    let body = "min.s32 clamped, g, n; mad.wide.s32 a, clamped, 4, p; ld.global.f32 f, [a];
                setp.lt.s32 q, g, n; selp.u32 bit, 1, 0, q; setp.ne.s32 r, bit, 0;
                mad.wide.s32 c, g, 4, p; @r ld.global.f32 f, [c];
                setp.gt.s32 inside, g, 0; @inside ld.global.f32 f, [c+-4]; @!q st.global.f32 [c], tail;";
    check(
        BLOCK,
        body,
        expect![[r#"
        ld.global.f32 f, [a]; 4 for whole warps
        @r ld.global.f32 f, [c]; 1..4 by Some(Guard) for whole warps
        @inside ld.global.f32 f, [c+-4]; 5 for whole warps
        @!q st.global.f32 [c], tail; 1..4 by Some(Lanes)
    "#]],
    );
    let launch = KnownLaunch {
        block: BLOCK,
        grid: Some([2, 1, 1]),
        ..KnownLaunch::default()
    };
    expect![[r#"
        ld.global.f32 f, [a]; depends on ld.param.u32 n, [size];
        @r ld.global.f32 f, [c]; 1..4 by Some(Lanes)
        @inside ld.global.f32 f, [c+-4]; 1..5 by Some(Lanes)
        @!q st.global.f32 [c], tail; 1..4 by Some(Lanes)
    "#]]
    .assert_eq(&describe(&kernel(body), &launch));
}

#[test]
fn an_unrolled_loop_counts_its_rounds_alike_in_a_whole_warp() {
    check(
        BLOCK,
        "sub.s32 left, n, t; div.u32 rounds, left, w; mad.wide.s32 a, t, 4, p;
         L: ld.global.f32 f, [a]; add.s64 a, a, 512; sub.s32 rounds, rounds, 1; setp.ne.s32 q, rounds, 0; @q bra L;
         st.global.f32 [a], f;",
        expect![[r#"
            ld.global.f32 f, [a]; 4 for whole warps
            @q bra L; depends on ld.param.u32 n, [size];
            st.global.f32 [a], f; 4 for whole warps
        "#]],
    );
}

#[test]
fn a_shared_base_that_is_rounded_up_can_be_swizzled() {
    check(
        BLOCK,
        "and.b32 low, s, 1023; sub.s32 gap, 1024, low; add.s32 up, s, gap; setp.ne.s32 q, low, 0;
         selp.b32 base, up, s, q; mad.lo.s32 row, t, 128, base; and.b32 bits, row, 896; shr.u32 key, bits, 3;
         xor.b32 a, row, key; ld.shared.v4.f32 {f, f, f, f}, [a];",
        expect![[r#"
            ld.shared.v4.f32 {f, f, f, f}, [a]; 1
        "#]],
    );
}

#[test]
fn a_device_function_gets_its_callers_lanes() {
    let callee = ".func (.param .b32 out) twice(.param .b32 at) { ld.param.u32 a, [at]; ld.shared.f32 f, [a];
                  mov.u32 t, %tid.x; mad.lo.s32 c, t, 8, a; st.param.b32 [out], c; ret; }";
    let call = "mad.lo.s32 a, t, 8, s; { .param .b32 in; .param .b32 back; st.param.b32 [in+0], a;
                call.uni (back), twice, (in); ld.param.b32 c, [back+0]; } st.shared.f32 [c], f;";
    let launch = KnownLaunch {
        block: BLOCK,
        ..KnownLaunch::default()
    };
    expect![[r#"
        st.shared.f32 [c], f; 4
        ld.shared.f32 f, [a]; 2
    "#]]
    .assert_eq(&describe(&format!("{callee} {}", kernel(call)), &launch));
    let recursive = callee.replace(
        "ret;",
        "{ .param .b32 x; .param .b32 y; call (x), twice, (y); } ret;",
    );
    assert_eq!(
        describe(&format!("{recursive} {}", kernel(call)), &launch)
            .lines()
            .count(),
        2
    );
}

#[test]
fn a_stencil_may_test_both_its_edges_by_one_sign() {
    let stencil = |rest: &str| {
        let body = format!(
            "mov.u32 row, %ctaid.y; add.s32 y, row, -1; add.s32 x, g, -1; or.b32 both, x, y; setp.lt.s32 q, both, 0;
             @q bra E; mad.wide.s32 a, x, 4, p; ld.global.f32 f, [a]; {rest} E: ret;"
        );
        describe(
            &kernel(&body),
            &KnownLaunch {
                block: BLOCK,
                ..KnownLaunch::default()
            },
        )
    };
    assert!(
        stencil("").ends_with("ld.global.f32 f, [a]; 5 for whole warps\n"),
        "{}",
        stencil("")
    );
    let as_index = stencil("mad.wide.s32 c, both, 4, p; st.global.f32 [c], f;");
    assert!(
        as_index.contains("st.global.f32 [c], f; depends on"),
        "{as_index}"
    );
}
