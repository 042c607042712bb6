//! Predictions as the user sees them.

use expect_test::expect;
use serde_json::json;

use crate::client::lines;
use crate::folder::*;

#[test]
fn a_bare_file_gets_predictions_that_follow_edits() {
    let (folder, _) = Folder::bare("k.ptx");
    let (mut client, ptx) = folder.open_with("k.ptx", json!({"blockSize": "32x32"}));
    expect![[r#"
        {
            68: "~32-way bank conflict",
            124: "~diverges",
            182: "~uncoalesced 8×",
            183: "~uncoalesced 8×",
            185: "~uncoalesced 8×",
        }
    "#]]
    .assert_debug_eq(&client.hints(&ptx, 1, 238));
    client.edit(
        &ptx,
        lines(HOTTEST - 2, HOTTEST - 1),
        "mul.wide.s32 %rd3, %r4, 8;\n",
    );
    assert_eq!(client.hint(&ptx, HOTTEST + 1), "~uncoalesced 2×");
}

#[test]
fn hover_draws_a_finding_and_says_what_is_assumed() {
    let (folder, _) = Folder::bare("k.ptx");
    let (mut client, ptx) = folder.open_with(
        "k.ptx",
        json!({"blockSize": "32x32", "hints": {"source": false}}),
    );
    let mut explained = |line| {
        client
            .hover(&ptx, line, 200)
            .split("\n\n---")
            .next()
            .unwrap()
            .to_string()
    };
    expect![[r#"
        **Predicted, not measured:** bank passes per warp: 32, 32× the fewest possible.

        **To fix**: Lanes are 128 bytes apart, so they share their banks. Pad each row of the array tile from 32 to 33 elements.

        ```text
        warp 0 of a block of 32×32
        lane        0     1     2     3     4     5     6     7
        byte        0   128   256   384   512   640   768   896
        banks   █·······························  up to 32 words in one
        ```

        Lanes hit different words of one bank: pad each row by an element, or swizzle the index.

        For blocks of 32×32 threads.

        ====

        **Predicted, not measured:** 32-byte sectors per warp: 32, 8× the fewest possible.

        **To fix**: Lanes are 32 bytes apart and use 4 each. Keep each field in an array of its own, or let neighbouring lanes take neighbouring elements. If a lane uses all 32, and they are aligned, it can also move them as float4 or int4.

        ```text
        warp 0 of a block of 32×32
        lane        0     1     2     3     4     5     6     7
        byte        0    32    64    96   128   160   192   224
        sectors ▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁  by the bytes used
        ```

        Let neighbouring lanes touch neighbouring addresses: split the struct into arrays, or stage through shared memory.

        For blocks of 32×32 threads. Pointer parameters are taken as aligned to 256 bytes.

        ====

        **Predicted, not measured:** 32-byte sectors per warp: 4, the fewest possible.

        For blocks of 32×32 threads. Pointer parameters are taken as aligned to 256 bytes. Each row is taken to start on a sector, as with a row length that is a multiple of 32."#]].assert_eq(&[CONFLICT, HOTTEST, 72].map(&mut explained).join("\n\n====\n\n"));
}

#[test]
fn a_long_kernel_is_analysed_after_the_reply() {
    let folder = Folder::new();
    let padding = "add.s32 %r1, %r1, 0;\n".repeat(2000);
    folder.write(
        "k.ptx",
        tour_file(PTX).replace(
            "mul.wide.s32 %rd3, %r4, 32;",
            &format!("{padding}mul.wide.s32 %rd3, %r4, 32;"),
        ),
    );
    let (mut client, ptx) = folder.open("k.ptx");
    client.take("ptx-lsp/status", |status| status["state"] == "none");
    client.heard.clear();
    assert_eq!(client.hint(&ptx, HOTTEST + 2000), "");
    client.take("workspace/inlayHint/refresh", |_| true);
    assert_eq!(client.hint(&ptx, HOTTEST + 2000), "~uncoalesced 8×");
}

#[test]
fn a_measurement_replaces_the_prediction_on_its_line() {
    let folder = Folder::tour();
    folder.write(
        "before/mine.ptx",
        tour_file(PTX).replace("[%rd4+12]", "[%rd4+16]"),
    );
    let found = folder.json("annotate before/mine.ptx --kernel drift");
    let line = |number: usize| {
        found["lines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|line| line["line"] == number)
            .unwrap()
    };
    assert_eq!(
        (
            &line(HOTTEST)["predicted"]["transactions_per_warp"],
            line(HOTTEST).get("cost")
        ),
        (&json!(32.0), None)
    );
    assert_eq!(
        (
            &line(HOTTEST + 1)["transactions_per_warp"],
            line(HOTTEST + 1).get("predicted")
        ),
        (&json!(32.0), None)
    );
}

#[test]
fn accuracy_lists_what_disagrees() {
    let folder = Folder::tour();
    folder.replace(STATS, "26928768 0 65536 2048", "26928768 0 32768 2048");
    expect![[r#"
        before/tour.sm_70.ptx:68: ld.shared.f32 %f2, [%r21];  predicted 32.00, measured 16.00
        Lines     Measured  Predicted       Right
        shared          10  10 (100%)     9 (90%)
        global           9   9 (100%)    9 (100%)
        memory          19  19 (100%)  18 (94.7%)
        branches         4   4 (100%)    4 (100%)
        exit 0"#]]
    .assert_eq(&folder.run(&format!("accuracy {PTX}")).all());
}

#[test]
fn a_stride_gets_a_range_and_a_figure_once_a_comment_gives_it() {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        ".version 8.0\n.target sm_80\n.address_size 64\n\
         .func get(.param .b64 at) { .reg .b64 a; .reg .f32 f; ld.param.u64 a, [at];\nld.global.f32 f, [a];\nret; }\n\
         .entry k(.param .u64 array, .param .u32 n) {\n.reg .b32 t, m; .reg .b64 p;\n\
         ld.param.u64 p, [array]; ld.param.u32 m, [n]; mov.u32 t, %tid.x; mul.lo.s32 t, t, m; mad.wide.s32 p, t, 4, p;\n\
         { .param .b64 x; st.param.b64 [x], p; call get, (x); }\nret;\n}\n",
    );
    let line = &folder.json("annotate k.ptx --kernel k")["lines"][0];
    assert!(line["predicted"]["coalescing_factor"].is_null());
    assert_eq!(
        (&line["kernel"], &line["predicted"]["coalescing_range"]),
        (&json!("k"), &json!([1.0, 8.0]))
    );
    assert_has(
        folder.run("annotate k.ptx --argument m=2").notes,
        "k.ptx: --argument: there is no parameter m.",
    );
    let (mut client, ptx) = folder.open("k.ptx");
    assert_eq!(client.hint(&ptx, 5), "~uncoalesced up to 8× (stride n)");
    assert_has(client.hover(&ptx, 5, 200), "1× to 8× the fewest sectors");
    client.edit(&ptx, lines(7, 7), "// ptx-lsp: block=64 n=2\n");
    assert_eq!(client.hint(&ptx, 5), "~uncoalesced 2×");
    assert_has(
        client.hover(&ptx, 5, 200),
        "For blocks of 64 threads. With parameter 1 = 2.",
    );
}

#[test]
fn an_assumed_block_is_shown_beside_the_measured_one() {
    let notes = Folder::tour().json(&format!(
        "kernels {PTX} --kernel transpose --block-size 256"
    ))["kernels"][0]["notes"]
        .to_string();
    assert_has(&notes, "assume blocks of 256, but");
    assert_has(&notes, "measured blocks of 32×32 and an occupancy of 100%");
}
